//! Samples a large cluster without the shards of its retired indexes, which are most of them and do nothing.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;

use super::counters::Counter;
use super::probe::{Probe, REQUESTS_AT_ONCE, name_lists};
use super::sample::{OWN_SEARCHES, Sample, ShardStats, ShardWork};
use super::shard_stats::{INDEX_METRICS, OF_SHARDS, RawShard};
use super::state::State;
use super::window::Window;
use super::{ClusterFacts, sampling};
use crate::time::now_in_millis;

/// This is about what one shard adds to the nodes' statistics.
const BYTES_OF_A_SHARD: usize = 500;
/// Shards are left out once they would make up this part of `--max-reply-size`.
const WORTH_LEAVING_OUT: usize = 20;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reply {
    indices: BTreeMap<String, OfIndex>,
}

#[derive(Deserialize)]
struct OfIndex {
    shards: BTreeMap<u32, Vec<RawShard>>,
}

fn operations(work: ShardWork) -> u64 {
    work.indexed.saturating_add(work.deleted).saturating_add(work.queries).saturating_add(work.failed_queries)
}

/// Returns the indexes that are closed or retired, and did nothing in the last window.
pub(super) fn indexes(facts: &ClusterFacts) -> BTreeSet<String> {
    let (Ok(window), Some(state)) = (facts.window(), facts.state.optional()) else { return BTreeSet::new() };
    let catalog = facts.catalog();
    let mut idle = BTreeSet::new();
    for (index, work) in window.work_by_index() {
        if operations(work) == 0 && (state.is_closed(index) || !catalog.may_take_writes(index)) {
            idle.insert(index.to_owned());
        }
    }
    idle
}

pub(super) fn is_worth_it(probe: &Probe, earlier: &Sample, idle: &BTreeSet<String>) -> bool {
    let (all, left_out) =
        (earlier.shards().count(), earlier.shards().filter(|shard| idle.contains(&shard.index)).count());
    2 * left_out > all && left_out * BYTES_OF_A_SHARD > probe.session.limits().reply_size / WORTH_LEAVING_OUT
}

/// Returns `None` if anything is in doubt, and the whole sample has to be read after all.
pub(super) async fn sample_without(
    probe: &Probe,
    earlier: &Sample,
    idle: &BTreeSet<String>,
    state: &State,
) -> Option<Sample> {
    // The indexes' statistics would wait for a node that is frozen.
    let mut sample =
        sampling::read_nodes_alone(probe).await.ok().filter(|sample| sample.silent.is_empty())?;
    // Deletes of missing documents are told from failures by the shards' counters, which must then be of the same moment.
    let of_nodes = Window { earlier, latest: &sample };
    if of_nodes.growth(Counter::WritesRefused) > 0 && of_nodes.growth(Counter::Deleted) > 0 {
        return None;
    }
    let mut serving = HashMap::new();
    for (index, number, copies) in state.shards() {
        for copy in copies.iter().filter(|copy| copy.is_serving()) {
            serving.extend(copy.node.as_deref().map(|node| ((index, number, node, copy.primary), false)));
        }
    }
    let mut active = BTreeSet::from_iter(
        state.routing_table.indices.keys().map(String::as_str).filter(|index| !idle.contains(*index)),
    );
    for (id, node) in &earlier.nodes {
        for shard in node.shards.iter().filter(|shard| idle.contains(&shard.index)) {
            if let Some(is_known) =
                serving.get_mut(&(shard.index.as_str(), shard.shard, id.as_str(), shard.primary))
            {
                *is_known = true;
            }
        }
    }
    // An idle index whose shard has moved or become the primary is read too.
    active.extend(serving.iter().filter(|(_, is_known)| !**is_known).map(|((index, ..), _)| *index));
    for (id, node) in &mut sample.nodes {
        let is_carried = |shard: &&ShardStats| {
            let index = shard.index.as_str();
            !active.contains(index) && serving.contains_key(&(index, shard.shard, id.as_str(), shard.primary))
        };
        let before = earlier.nodes.get(id).into_iter().flat_map(|node| &node.shards);
        node.shards = before.filter(is_carried).cloned().collect();
    }

    let fields = Vec::from_iter(
        OF_SHARDS.iter().chain(&["routing.node"]).map(|path| format!("indices.*.shards.*.{path}")),
    )
    .join(",");
    let query = format!(
        "level=shards&groups={OWN_SEARCHES}&ignore_unavailable=true&forbid_closed_indices=false&filter_path={fields}"
    );
    let mut requests = Vec::new();
    for list in name_lists(active) {
        requests.push(probe.get_large::<Reply>(format!("{list}/_stats/{INDEX_METRICS}?{query}")));
    }
    let asked = now_in_millis();
    let mut replies = stream::iter(requests).buffer_unordered(REQUESTS_AT_ONCE);
    while let Some(reply) = replies.try_next().await.ok()? {
        for (index, OfIndex { shards }) in reply.indices {
            for (number, copies) in shards {
                for copy in copies {
                    sample.nodes.get_mut(copy.node())?.shards.push(copy.into_stats(&index, number));
                }
            }
        }
    }
    sample.delay_of_shards = (asked.midpoint(now_in_millis()) - sample.at).max(0);

    for node in sample.nodes.values_mut() {
        node.shards.sort_by(|a, b| (&a.index, a.shard).cmp(&(&b.index, b.shard)));
        node.shards.shrink_to_fit();
    }

    // The nodes count the work of all their shards, so theirs is more if an idle index has woken up.
    let window = Window { earlier, latest: &sample };
    let mut of_nodes = ShardWork::default();
    for node in window.nodes() {
        of_nodes = of_nodes.plus(node.latest.work?.since(node.earlier.work?));
    }
    let of_shards = window.work_by_index().into_values().fold(ShardWork::default(), ShardWork::plus);
    let explains = |count: fn(ShardWork) -> u64| {
        // The nodes and the shards are read a moment apart, so their counts differ a little.
        count(of_nodes) <= count(of_shards).saturating_add(count(of_shards) / 50)
    };
    let is_explained = explains(|work| work.indexed)
        && explains(|work| work.deleted)
        && explains(|work| work.queries)
        && explains(|work| work.failed_queries)
        && explains(|work| work.query_millis);
    (is_explained && sample.shards().count() >= serving.len()).then_some(sample)
}
