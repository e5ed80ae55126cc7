//! How data is cut into shards, and how those are spread over the nodes.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use crate::core::error::Result;
use crate::expr::java::byte_size;
use crate::triage::case::Case;
use crate::triage::facts::indexes::is_internal;
use crate::triage::facts::sample::NodeStats;
use crate::triage::remedy::{Remedy, Risk};
use crate::triage::report::{Finding, ReportBuilder};
use crate::triage::words::count;

const GIB: u64 = 1 << 30;
const SHARDS_PER_GIB_OF_HEAP: u64 = 25;
const MANY: usize = 50;
const LARGEST_SHARD: u64 = 50 * GIB;
const MOST_DOCUMENTS: u64 = 200_000_000;
/// A node is out of balance if it is off the mean by this share, and by these amounts.
const IMBALANCE: f64 = 0.2;
const IMBALANCE_SHARDS: f64 = 2.0;
const IMBALANCE_BYTES: f64 = (10 * GIB) as f64;

pub fn replicas(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    let settings = facts.index_settings.required()?;
    if facts.health.required()?.number_of_data_nodes < 2 {
        return Ok(());
    }
    let mut indexes = BTreeSet::new();
    for (index, own) in settings.iter() {
        let has_a_copy_elsewhere =
            settings.is_remote(index) || own.get("index.remote_store.enabled") == Some("true");
        if own.get("index.number_of_replicas") == Some("0") && !has_a_copy_elsewhere && !is_internal(index) {
            indexes.insert(index);
        }
    }
    if !indexes.is_empty() {
        let cause = "index.number_of_replicas is 0, so the loss of one node makes them red, and can lose their documents.";
        let fixes = Remedy::index_settings(
            Risk::Reversible,
            facts,
            &indexes,
            json!({"index.number_of_replicas": 1}),
            "Adds a replica, which doubles their disk use.",
        );
        let advice = Finding::warning(format!("No replica for {}", count(indexes.len(), "index")), cause);
        report.advise("no replica", advice.fixed_by(fixes).about(indexes));
    }
    Ok(())
}

pub fn shard_count(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    let sample = facts.sample.required()?;
    for node in sample.nodes.values() {
        let Some(heap) = node.heap_bytes else { continue };
        let advised = (heap.saturating_mul(SHARDS_PER_GIB_OF_HEAP) / GIB).max(SHARDS_PER_GIB_OF_HEAP);
        if node.shards.len() as u64 > advised {
            let cause = format!(
                "Each shard costs heap, and about {SHARDS_PER_GIB_OF_HEAP} fit in a GB. Delete or shrink old indexes, or add heap."
            );
            let evidence =
                format!("{}: {} shards in {} of heap", node.name, node.shards.len(), byte_size(heap));
            let advice = Finding::warning("A node holds too many shards for its heap", cause);
            report.advise("shards per heap", advice.about([&node.name]).shown_by([evidence]));
        }
    }

    #[derive(Default)]
    struct Size {
        shards: usize,
        documents: u64,
        bytes: u64,
    }
    let mut sizes: BTreeMap<&str, Size> = BTreeMap::new();
    let is_open = |index: &str| !facts.state.optional().is_some_and(|state| state.is_closed(index));
    for shard in sample.primaries().filter(|shard| !is_internal(&shard.index) && is_open(&shard.index)) {
        let size = sizes.entry(&shard.index).or_default();
        size.shards += 1;
        size.documents = size.documents.saturating_add(shard.documents);
        size.bytes = size.bytes.saturating_add(shard.bytes);
    }
    let empty: Vec<_> =
        sizes.iter().filter(|(_, size)| size.documents == 0).map(|(index, _)| *index).collect();
    if empty.len() >= MANY {
        let cause =
            "An empty shard costs heap too. Delete them, and roll over by size instead of by age alone.";
        report.advise(
            "empty indexes",
            Finding::warning(format!("{} indexes are empty", empty.len()), cause).about(empty),
        );
    }
    sizes.retain(|_, size| size.documents > 0 && size.shards > 1 && size.bytes / (size.shards as u64) < GIB);
    let tiny: usize = sizes.values().map(|size| size.shards).sum();
    if tiny >= MANY {
        let summary =
            format!("{} are cut into {tiny} primary shards of under 1 GB", count(sizes.len(), "index"));
        let cause = "Fewer, larger shards search faster and cost less heap. Lower index.number_of_shards in their templates.";
        report.advise("tiny shards", Finding::warning(summary, cause).about(sizes.into_keys()));
    }
    Ok(())
}

pub fn shard_size(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    for shard in facts.sample.required()?.primaries() {
        if shard.bytes > LARGEST_SHARD || shard.documents > MOST_DOCUMENTS {
            let cause = "A shard over 50 GB or 200 million documents is slow to search, move and recover. Roll over sooner, or split the index.";
            let evidence = format!(
                "{}[{}]: {}, {} documents",
                shard.index,
                shard.shard,
                byte_size(shard.bytes),
                shard.documents
            );
            report.advise(
                "large shards",
                Finding::warning("Shards are too large", cause).about([&shard.index]).shown_by([evidence]),
            );
        }
    }
    Ok(())
}

pub fn balance(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    let sample = facts.sample.required()?;
    if facts.state.required()?.is_moving_shards() {
        return Ok(());
    }
    // Nodes are peers if they have the same roles, and no index's filter tells them apart.
    let mut tier_attributes = BTreeSet::new();
    for (_, own) in facts.index_settings.required()?.iter() {
        tier_attributes
            .extend(own.under("index.routing.allocation.").filter_map(|(name, _)| name.rsplit('.').next()));
    }
    let mut tiers: BTreeMap<_, Vec<&NodeStats>> = BTreeMap::new();
    for node in sample.nodes.values().filter(|node| node.holds_shards()) {
        let attributes: Vec<_> = tier_attributes.iter().map(|name| node.attributes.get(*name)).collect();
        let data_roles: Vec<_> =
            node.roles.iter().filter(|role| ["data", "search", "warm"].contains(&role.as_str())).collect();
        tiers.entry((data_roles, attributes)).or_default().push(node);
    }
    let shards = |node: &NodeStats| node.shards.len() as f64;
    let bytes = |node: &NodeStats| node.shards.iter().map(|shard| shard.bytes as f64).sum::<f64>();
    for peers in tiers.values() {
        let mean = |amount: &dyn Fn(&NodeStats) -> f64| {
            peers.iter().map(|peer| amount(peer)).sum::<f64>() / peers.len() as f64
        };
        let (mean_shards, mean_bytes) = (mean(&shards), mean(&bytes));
        let is_off =
            |amount: f64, mean: f64, least: f64| (amount - mean).abs() >= least.max(mean * IMBALANCE);
        for node in peers.iter().filter(|node| {
            is_off(shards(node), mean_shards, IMBALANCE_SHARDS)
                || is_off(bytes(node), mean_bytes, IMBALANCE_BYTES)
        }) {
            let cause = "Rebalancing may be switched off, a filter or a full disk may hold shards back, or the shards differ much in size.";
            let evidence = format!(
                "{}: {}, {}",
                node.name,
                count(node.shards.len(), "shard"),
                byte_size(bytes(node) as u64)
            );
            let advice = Finding::warning("Shards are spread unevenly over the nodes", cause);
            report.advise("balance", advice.about([&node.name]).shown_by([evidence]));
        }
    }
    Ok(())
}
