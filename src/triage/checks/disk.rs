//! Disks against the watermarks.

use std::collections::BTreeSet;

use serde_json::json;

use crate::core::error::Result;
use crate::expr::java::byte_size;
use crate::time::span;
use crate::triage::case::Case;
use crate::triage::facts::ClusterFacts;
use crate::triage::facts::sample::{Disk, Sample};
use crate::triage::facts::settings::{ClusterSettings, parse_bytes};
use crate::triage::facts::state::block;
use crate::triage::remedy::{Precondition, Remedy, Risk};
use crate::triage::report::{Finding, Harm, ReportBuilder, Severity};
use crate::triage::words::{count, some_of};

pub const ROOT: &str = "disk";
pub const LARGEST_INDEXES: &str =
    "/_cat/indices?v&expand_wildcards=all&s=store.size:desc&h=index,store.size,creation.date.string";
const ENFORCED: &str = "cluster.routing.allocation.disk.threshold_enabled";
const FLOOD_BLOCK: &str = "index.blocks.read_only_allow_delete";
/// With less than this free, moving the watermarks would only let the disk fill up.
const LEAST_TO_SPARE: u64 = 1 << 30;
const FORECAST_SECONDS: f64 = 7.0 * 86_400.0;

struct Watermark {
    setting: &'static str,
    stock: &'static str,
    name: &'static str,
    effect: &'static str,
}

const WATERMARKS: [Watermark; 3] = [
    Watermark {
        setting: "cluster.routing.allocation.disk.watermark.low",
        stock: "85%",
        name: "low watermark",
        effect: "no more replicas go there",
    },
    Watermark {
        setting: "cluster.routing.allocation.disk.watermark.high",
        stock: "90%",
        name: "high watermark",
        effect: "no shard goes there",
    },
    Watermark {
        setting: "cluster.routing.allocation.disk.watermark.flood_stage",
        stock: "95%",
        name: "flood stage",
        effect: "writes get blocked",
    },
];
const HIGH: usize = 1;
const FLOOD: usize = 2;

impl Watermark {
    fn value<'a>(&self, settings: &'a ClusterSettings) -> &'a str {
        settings.get(self.setting).unwrap_or(self.stock)
    }
}

/// Returns the bytes that can still be written before a watermark, which is a share that may be
/// used or a size that has to stay free. It is negative past the watermark.
fn room_before(disk: Disk, watermark: &str) -> Option<f64> {
    let share = match watermark.trim().strip_suffix('%') {
        Some(percent) => percent.trim().parse::<f64>().ok().map(|percent| percent / 100.0),
        None => watermark.trim().parse().ok(),
    };
    let has_to_stay_free =
        share.map(|share| disk.total as f64 * (1.0 - share)).or_else(|| parse_bytes(watermark))?;
    Some(disk.free as f64 - has_to_stay_free)
}

pub fn room_before_high_watermark(disk: Disk, settings: &ClusterSettings) -> Option<f64> {
    room_before(disk, WATERMARKS[HIGH].value(settings))
}

/// Returns how many bytes of shards the cluster would still put on a disk.
pub fn room_for_shards(disk: Disk, settings: &ClusterSettings) -> u64 {
    if settings.get(ENFORCED) == Some("false") {
        return disk.free;
    }
    room_before_low_watermark(disk, settings).map_or(disk.free, |room| room as u64)
}

pub fn room_before_low_watermark(disk: Disk, settings: &ClusterSettings) -> Option<f64> {
    room_before(disk, WATERMARKS[0].value(settings))
}

fn is_past(disk: Disk, watermark: &str) -> bool {
    room_before(disk, watermark).is_some_and(|room| room < 0.0)
}

/// Returns the highest watermark that a disk is past. Where they are not enforced, only the last matters.
fn level(disk: Disk, settings: &ClusterSettings) -> Option<usize> {
    let lowest = if settings.get(ENFORCED) == Some("false") { FLOOD } else { 0 };
    (lowest..=FLOOD).rev().find(|level| is_past(disk, WATERMARKS[*level].value(settings)))
}

/// Returns the name of the highest watermark that a disk is past, such as `flood stage`.
pub fn watermark_passed(disk: Disk, settings: &ClusterSettings) -> Option<&'static str> {
    level(disk, settings).map(|level| WATERMARKS[level].name)
}

/// Returns the name and the disk of each node that holds shards.
pub fn disks(sample: &Sample) -> impl Iterator<Item = (&str, Disk)> {
    let nodes = sample.nodes.values().filter(|node| node.holds_shards());
    nodes.filter_map(|node| Some((node.name.as_str(), node.disk?)))
}

pub fn is_past_high_watermark(facts: &ClusterFacts) -> bool {
    let Some((sample, settings)) = facts.sample.optional().zip(facts.settings.optional()) else {
        return false;
    };
    disks(sample).any(|(_, disk)| level(disk, settings) >= Some(HIGH))
}

pub fn full_disks(facts: &ClusterFacts) -> Result<Option<Finding>> {
    let sample = facts.sample.required()?;
    let settings = facts.settings.required()?;
    let full: Vec<_> =
        disks(sample).filter_map(|(node, disk)| Some((node, disk, level(disk, settings)?))).collect();
    let Some(worst) = full.iter().map(|(.., level)| *level).max() else { return Ok(None) };
    let watermark = &WATERMARKS[worst];
    let effect = if settings.get(ENFORCED) == Some("false") {
        "nothing stops it from filling up"
    } else {
        watermark.effect
    };
    let summary =
        format!("Low disk space on {}: past the {}, {effect}", count(full.len(), "node"), watermark.name);
    let fullest = full.iter().filter(|(.., level)| *level == worst).map(|(node, ..)| node);
    let cause = format!(
        "The disk of {} is past {}={}.",
        some_of(fullest),
        watermark.setting,
        watermark.value(settings)
    );
    let mut finding = Finding::new(Severity::critical_if(worst >= HIGH), summary, cause)
        .about(full.iter().map(|(node, ..)| *node))
        .fixed_by([make_room(sample, settings)]);
    if worst > 0 {
        let lower =
            WATERMARKS[..worst].iter().map(|lower| format!("{}={}", lower.setting, lower.value(settings)));
        finding = with_blocks(facts, finding.shown_by([Vec::from_iter(lower).join(", ")]));
    }
    Ok(Some(finding.shown_by(full.iter().map(|(node, disk, _)| {
        let used = 100.0 - 100.0 * disk.free as f64 / disk.total as f64;
        format!("{node}: {used:.1}% used, {} free of {}", byte_size(disk.free), byte_size(disk.total))
    }))))
}

/// Adds the blocks that the cluster has set because of the full disks.
fn with_blocks(facts: &ClusterFacts, mut finding: Finding) -> Finding {
    let Some(state) = facts.state.optional() else { return finding };
    if state.blocks.global.contains_key(block::CREATE_INDEX) {
        finding = finding
            .shown_by(["No index can be created: cluster.blocks.create_index is true."])
            .causing([Harm::FailsWrites]);
    }
    let blocked = state.blocks.indices.keys().map(String::as_str);
    let flooded: BTreeSet<_> =
        blocked.filter(|index| state.has_block(index, block::FLOOD) && !facts.is_ultrawarm(index)).collect();
    if flooded.is_empty() {
        return finding;
    }
    let why = "Lets writes in again without waiting for the cluster to notice.";
    finding
        .shown_by([format!(
            "Writes to {} are blocked: {FLOOD_BLOCK} is true.",
            count(flooded.len(), "index")
        )])
        .fixed_by(
            Remedy::index_settings(Risk::Reversible, facts, &flooded, json!({FLOOD_BLOCK: null}), why)
                .map(|remedy| remedy.only_if(Precondition::DisksHaveRoom)),
        )
        .involving(flooded)
        .causing([Harm::FailsWrites])
}

/// The three are changed together, because the cluster refuses a mix of shares and sizes.
fn make_room(sample: &Sample, settings: &ClusterSettings) -> Remedy {
    if !disks(sample).any(|(_, disk)| is_past(disk, WATERMARKS[0].stock)) {
        let stock = WATERMARKS.iter().map(|watermark| (watermark.setting, watermark.stock));
        return Remedy::reset(
            Risk::Reversible,
            settings,
            stock,
            "Restores the stock watermarks, which every disk is within.",
        );
    }
    let Some(free) = disks(sample).map(|(_, disk)| disk.free).min().filter(|free| *free >= LEAST_TO_SPARE)
    else {
        let why = "Add disk, or delete indexes that are not needed. This lists the largest first.";
        return Remedy::look(LARGEST_INDEXES, why);
    };
    // Free space changes by the second, and a plan that changed with it would always be stale.
    let free: u64 = 1 << free.ilog2();
    let parts = WATERMARKS.iter().zip([2, 3, 4]);
    let sizes =
        parts.map(|(watermark, part)| (watermark.setting, format!("{}mb", (free / part) >> 20).into()));
    Remedy::set(
        Risk::Reversible,
        settings,
        sizes,
        "Only buys time: delete indexes or add disk, then remove these settings.",
    )
}

/// Free space swings with every merge, so growth is taken from the documents written and their mean size.
pub fn forecast(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    let window = facts.window()?;
    let high = WATERMARKS[HIGH].value(facts.settings.required()?);
    // The watcher's trend knows of deletions too, so it takes the place of this guess.
    let has_trend =
        |node: &str| facts.watched.optional().is_some_and(|watched| watched.disk_trends.contains_key(node));
    for node in window.nodes().filter(|node| !has_trend(node.name())) {
        let Some(room) = node.latest.disk.and_then(|disk| room_before(disk, high)).filter(|room| *room > 0.0)
        else {
            continue;
        };
        let shards = node.shards().filter(|(shard, _)| shard.documents >= 100);
        let written =
            shards.map(|(shard, work)| work.indexed as f64 * shard.bytes as f64 / shard.documents as f64);
        let per_second = written.sum::<f64>() / window.length().as_secs_f64();
        if room < per_second * FORECAST_SECONDS {
            let cause = "This assumes that writes go on as they did while they were watched, and that nothing is deleted. \
                Check that old indexes expire, or add disk.";
            let evidence = format!(
                "{}: {} left before {high}, which lasts {} at {} a second",
                node.name(),
                byte_size(room as u64),
                span((room / per_second * 1000.0) as i64),
                byte_size(per_second as u64)
            );
            let advice = Finding::warning("A disk will reach the high watermark within a week", cause);
            report.advise("disk forecast", advice.about([node.name()]).shown_by([evidence]));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn watermarks_are_read_in_each_spelling() {
        let disk = Disk { free: 12 << 30, total: 100 << 30 };
        for past in ["85%", "87.9%", "0.85", "13gb", "12289MB", "0.5t", "13 GB"] {
            assert!(is_past(disk, past), "{past}");
        }
        for within in ["90%", "0.9", "1", "12gb", "500m", "1b", ""] {
            assert!(!is_past(disk, within), "{within}");
        }
    }
}
