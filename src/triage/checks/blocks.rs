//! Blocks on the cluster and on indexes.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::{disk, routine};
use crate::core::error::Result;
use crate::triage::case::Case;
use crate::triage::facts::series::Role;
use crate::triage::facts::state::{Block, block};
use crate::triage::remedy::{Precondition, Remedy, Risk};
use crate::triage::report::{Finding, Harm, ReportBuilder, Severity, Work};
use crate::triage::words::count;

/// Closed indexes, searchable snapshots, search-only indexes and the followers of cross-cluster replication
/// are meant to be as they are.
const BY_DESIGN: [&str; 5] = [block::CLOSED, "13", "14", "20", "1000"];

struct IndexBlock {
    number: &'static str,
    setting: &'static str,
    stops: &'static str,
    harm: Harm,
    severity: Severity,
}

/// The first two also stop changes to settings, so they have to be lifted before any other fix.
const INDEX_BLOCKS: [IndexBlock; 5] = [
    IndexBlock {
        number: "5",
        setting: "index.blocks.read_only",
        stops: "writes and changes to settings",
        harm: Harm::FailsWrites,
        severity: Severity::Critical,
    },
    IndexBlock {
        number: "9",
        setting: "index.blocks.metadata",
        stops: "reading and changing settings",
        harm: Harm::FailsSearches,
        severity: Severity::Critical,
    },
    IndexBlock {
        number: block::FLOOD,
        setting: "index.blocks.read_only_allow_delete",
        stops: "writes",
        harm: Harm::FailsWrites,
        severity: Severity::Critical,
    },
    IndexBlock {
        number: "7",
        setting: "index.blocks.read",
        stops: "searches",
        harm: Harm::FailsSearches,
        severity: Severity::Warning,
    },
    IndexBlock {
        number: block::WRITE,
        setting: "index.blocks.write",
        stops: "writes",
        harm: Harm::FailsWrites,
        severity: Severity::Warning,
    },
];

pub fn check(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let blocks = &case.facts.state.required()?.blocks;
    let disk_is_full = disk::is_past_high_watermark(case.facts);
    for (number, block) in &blocks.global {
        // These two have causes with findings of their own.
        if number != block::NO_MANAGER && !(number == block::CREATE_INDEX && disk_is_full) {
            report.add(format!("cluster block {number}"), on_the_cluster(case, number, block));
        }
    }

    let mut by_number: BTreeMap<(&str, &str), BTreeSet<&str>> = BTreeMap::new();
    for (index, own) in &blocks.indices {
        for (number, block) in
            own.iter().filter(|(number, _)| *number != block::FLOOD || !case.facts.is_ultrawarm(index))
        {
            by_number.entry((number, &block.description)).or_default().insert(index);
        }
    }
    for ((number, description), indexes) in by_number {
        if BY_DESIGN.contains(&number) || (number == block::FLOOD && disk_is_full) {
            continue;
        }
        match INDEX_BLOCKS.iter().find(|block| block.number == number) {
            Some(block) => on_indexes(case, block, description, indexes, report),
            None => {
                let finding =
                    Finding::warning(format!("A block on {}", count(indexes.len(), "index")), description);
                report.add(format!("index block {number}"), finding.about(indexes));
            }
        }
    }
    Ok(())
}

fn on_the_cluster(case: &Case, number: &str, block: &Block) -> Finding {
    let (summary, setting) = match number {
        block::CREATE_INDEX => ("No index can be created", Some("cluster.blocks.create_index")),
        "6" => ("The whole cluster is blocked", Some("cluster.blocks.read_only")),
        "13" => ("The whole cluster is blocked", Some("cluster.blocks.read_only_allow_delete")),
        _ => ("The whole cluster is blocked", None),
    };
    let cause = setting.map_or_else(|| block.description.clone(), |setting| format!("{setting} is true."));
    let lift = |(setting, settings)| Remedy::lift_cluster_block(settings, setting);
    Finding::critical(summary, cause)
        .shown_by([format!("{}: blocks {}", block.description, block.levels.join(", "))])
        .fixed_by(setting.zip(case.facts.settings.optional()).map(lift))
        .causing([Harm::FailsWrites])
}

fn on_indexes(
    case: &Case,
    block: &IndexBlock,
    description: &str,
    indexes: BTreeSet<&str>,
    report: &mut ReportBuilder,
) {
    let IndexBlock { setting, stops, .. } = block;
    let origin = if block.number == block::FLOOD {
        " A full disk sets it, but none is known to be full now."
    } else {
        ""
    };
    let describe = |severity, which: String, indexes: &BTreeSet<&str>| {
        let lift = Remedy::index_settings(
            Risk::Reversible,
            case.facts,
            indexes,
            json!({*setting: null}),
            "Lifts the block.",
        );
        Finding::new(
            severity,
            format!("A block stops {stops} on {which}"),
            format!("{setting} is true.{origin}"),
        )
        .about(indexes.iter().copied())
        .shown_by([description])
        .fixed_by(lift.map(|remedy| remedy.only_if(Precondition::NotSetOnPurpose)))
    };
    // A block on writes is judged by whether the index is meant to take any.
    let role = |index: &str| {
        if block.harm == Harm::FailsWrites { case.catalog.role(index) } else { Role::Standalone }
    };
    let (to_shrink, indexes): (BTreeSet<&str>, BTreeSet<&str>) = indexes.into_iter().partition(|index| {
        block.number == block::WRITE
            && role(index) != Role::Retired
            && routine::is_ready_to_shrink(case, index)
    });
    if !to_shrink.is_empty() {
        let which = format!("{}, which is being prepared for a shrink", count(to_shrink.len(), "index"));
        let finding = describe(Severity::Warning, which, &to_shrink);
        report.add("shrink", finding.part_of(Work::Shrink, routine::stage_of(case.facts, &to_shrink)));
    }
    let with_role =
        |wanted| BTreeSet::from_iter(indexes.iter().copied().filter(|index| role(index) == wanted));

    let live = with_role(Role::Live);
    if !live.is_empty() {
        let finding = describe(Severity::Critical, count(live.len(), "live write index"), &live);
        report.add(format!("{setting} on live indexes"), finding.causing([block.harm]));
    }
    let standalone = with_role(Role::Standalone);
    if !standalone.is_empty() {
        // Such a block may be on purpose, so it is not blamed for writes that fail at other indexes' shards.
        let harm = if block.harm == Harm::FailsWrites { Harm::TurnsWritesAway } else { block.harm };
        let finding = describe(block.severity, count(standalone.len(), "index"), &standalone);
        report.add(*setting, finding.causing([harm]));
    }
    let older = with_role(Role::MaybeRetired);
    if !older.is_empty() {
        let which = format!("{}, which may be on purpose", count(older.len(), "index"));
        report.advise(format!("{setting} on older indexes"), describe(Severity::Warning, which, &older));
    }
}
