//! Blocks on the cluster and on indexes.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::fix::Fix;
use super::words::count;
use super::{Case, Finding, ReportBuilder, Severity, disk, known};
use crate::core::error::Result;
use crate::triage::facts::ClusterFacts;

const CREATE_INDEX: &str = "cluster.blocks.create_index";
const FLOOD: &str = "index.blocks.read_only_allow_delete";

pub fn check(Case { vitals, .. }: &Case, sheet: &mut ReportBuilder) -> Result<()> {
    let blocks = &known(&vitals.state)?.blocks;
    for (number, block) in &blocks.global {
        let setting = match number.as_str() {
            // No cluster manager, which has a finding of its own.
            "2" => continue,
            "6" => Some("cluster.blocks.read_only"),
            "10" if disk::is_past_high_watermark(vitals) => continue,
            "10" => Some(CREATE_INDEX),
            "13" => Some("cluster.blocks.read_only_allow_delete"),
            _ => None,
        };
        let effect = if setting == Some(CREATE_INDEX) {
            "No index can be created"
        } else {
            "The whole cluster is blocked"
        };
        let cause =
            setting.map_or_else(|| block.description.clone(), |setting| format!("{setting} is true."));
        let lift = |(setting, settings)| Fix::reset(settings, [(setting, "false")], "Lifts the block.");
        let finding = Finding::new(Severity::Critical, effect, cause)
            .shown_by([format!("{}: blocks {}", block.description, block.levels.join(", "))])
            .fixed_by(setting.zip(vitals.settings.as_ref().ok()).map(lift));
        sheet.add(format!("cluster block {number}"), finding);
    }

    let mut alike: BTreeMap<_, BTreeSet<&str>> = BTreeMap::new();
    for (index, own) in &blocks.indices {
        own.iter().for_each(|(number, block)| {
            _ = alike.entry((number.as_str(), &block.description)).or_default().insert(index)
        });
    }
    for ((number, description), indexes) in alike {
        // The first three also stop changes to settings, so they have to be lifted before any other fix.
        let (setting, effect, severity) = match number {
            "5" => ("index.blocks.read_only", "writes and changes to settings", Severity::Critical),
            "9" => ("index.blocks.metadata", "reading and changing settings", Severity::Critical),
            "12" if disk::is_past_high_watermark(vitals) => continue,
            "12" => (FLOOD, "writes", Severity::Critical),
            "7" => ("index.blocks.read", "searches", Severity::Warning),
            "8" => ("index.blocks.write", "writes", Severity::Warning),
            // Closed indexes, searchable snapshots and search-only indexes are meant to be as they are.
            "4" | "13" | "14" | "20" => continue,
            _ => {
                let finding = Finding::new(
                    Severity::Warning,
                    format!("A block on {}", count(indexes.len(), "index")),
                    description,
                );
                sheet.add(format!("index block {number}"), finding.about(indexes));
                continue;
            }
        };
        let origin =
            if setting == FLOOD { " A full disk sets it, but none is known to be full now." } else { "" };
        let finding = Finding::new(
            severity,
            format!("A block stops {effect} on {}", count(indexes.len(), "index")),
            format!("{setting} is true.{origin}"),
        );
        let fix = lift(
            vitals,
            &indexes,
            setting,
            "Lifts the block. Check first that no policy or person set it on purpose.",
        );
        sheet.add(setting, finding.shown_by([description]).fixed_by([fix]).about(indexes));
    }
    Ok(())
}

fn lift(vitals: &ClusterFacts, indexes: &BTreeSet<&str>, setting: &str, why: &str) -> Fix {
    Fix::index_settings(vitals, indexes, json!({setting: null}), why)
}

/// Adds to a finding about full disks the blocks that those have caused.
pub fn caused_by_disk(vitals: &ClusterFacts, finding: Finding) -> Finding {
    let Ok(state) = &vitals.state else { return finding };
    let flooded = state.blocks.indices.iter().filter(|(_, blocks)| blocks.contains_key("12"));
    let flooded: BTreeSet<_> = flooded.map(|(index, _)| index.as_str()).collect();
    let finding = finding.shown_by(
        state
            .blocks
            .global
            .contains_key("10")
            .then(|| format!("No index can be created: {CREATE_INDEX} is true.")),
    );
    if flooded.is_empty() {
        return finding;
    }
    let why = "Once there is room, lets writes in again without waiting for the cluster to notice.";
    Finding { severity: Severity::Critical, ..finding }
        .shown_by([format!("Writes to {} are blocked: {FLOOD} is true.", count(flooded.len(), "index"))])
        .fixed_by([lift(vitals, &flooded, FLOOD, why)])
        .about(flooded)
}
