//! The shards by node, with what is unassigned, moving or hot, and why.

use std::collections::{BTreeMap, HashMap};

use crate::core::error::Result;
use crate::expr::java::byte_size;
use crate::expr::number::percentage;
use crate::triage::facts::ClusterFacts;
use crate::triage::facts::allocation::{Group, Waiting};
use crate::triage::facts::sample::ShardWork;
use crate::triage::facts::state::CopyState;
use crate::triage::words::{count, shortened};

/// A hot shard is at work for this part of the window, and for this many times as long as the mean of the others that work.
const HOT_SHARE: f64 = 0.1;
const HOT_FACTOR: f64 = 3.0;

/// The one that matters most comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Condition {
    Unassigned,
    Recovering,
    Moving,
    Hot,
    Started,
}

pub struct Shard<'a> {
    pub index: &'a str,
    pub number: u32,
    pub is_primary: bool,
    pub condition: Condition,
    pub bytes: Option<u64>,
    /// This is empty for a shard that is merely started.
    pub why: String,
}

/// The keys are the nodes' names, and `None` has the unassigned shards.
pub type Map<'a> = BTreeMap<Option<&'a str>, Vec<Shard<'a>>>;

fn why_unassigned(group: &Group) -> String {
    let obstacle = match (&group.waiting, group.explanation()) {
        (Waiting::Surplus, _) => "There are more copies than data nodes.".to_owned(),
        (_, Some(explanation)) => {
            let mut verdicts = explanation.node_allocation_decisions.iter().flat_map(|node| &node.deciders);
            let refusal = verdicts
                .clone()
                .find(|one| one.decision == "NO" && one.decider != "same_shard")
                .or(verdicts.next());
            shortened(refusal.map_or(&explanation.allocate_explanation, |verdict| &verdict.explanation))
        }
        (_, None) => "The cluster did not say what is in the way.".to_owned(),
    };
    format!("{}: {obstacle}", group.reason)
}

fn busy_millis(work: ShardWork) -> f64 {
    work.query_millis as f64 + work.index_millis as f64
}

/// Returns the shards of the indexes that are wanted. Each node's are in order of their condition.
pub fn map(facts: &ClusterFacts, is_wanted: impl Fn(&str) -> bool) -> Result<Map<'_>> {
    let state = facts.state.required().map_err(|error| error.during("Cannot list the shards"))?;
    let mut statistics = HashMap::new();
    for node in facts.window().iter().flat_map(|window| window.nodes()) {
        statistics.extend(
            node.shards()
                .map(|(shard, work)| ((node.id, shard.index.as_str(), shard.shard), (shard.bytes, work))),
        );
    }
    let length = facts.window().map_or(f64::INFINITY, |window| window.seconds_of_shards() * 1000.0);
    let working = Vec::from_iter(
        statistics.values().map(|(_, work)| busy_millis(*work)).filter(|millis| *millis > 0.0),
    );
    let total: f64 = working.iter().sum();
    let is_hot = |millis: f64| {
        millis >= HOT_SHARE * length && millis * (working.len() as f64 - 1.0) >= HOT_FACTOR * (total - millis)
    };
    let mut reasons = HashMap::new();
    for group in facts.allocation.optional().into_iter().flat_map(|allocation| &allocation.groups) {
        if !matches!(group.waiting, Waiting::Initializing) {
            let why = why_unassigned(group);
            reasons.extend(
                group
                    .shards
                    .iter()
                    .map(|shard| ((shard.index.as_str(), shard.number, group.primary), why.clone())),
            );
        }
    }
    let mut progress = HashMap::new();
    for recovery in facts.recoveries.optional().into_iter().flatten() {
        let copied = format!(
            " {} of {} is copied to {}.",
            byte_size(recovery.copied_bytes),
            byte_size(recovery.bytes),
            recovery.target
        );
        progress.insert((recovery.index.as_str(), recovery.shard), copied);
    }

    let holds_shards = |id: &String| {
        facts.sample.optional().and_then(|sample| sample.nodes.get(id)).is_none_or(|node| node.holds_shards())
    };
    let mut map = Map::from_iter(
        state
            .nodes
            .iter()
            .filter(|(id, _)| holds_shards(id))
            .map(|(_, node)| (Some(node.name.as_str()), Vec::new())),
    );
    for (index, number, copies) in state.shards().filter(|(index, ..)| is_wanted(index)) {
        let copied = progress.get(&(index, u64::from(number))).map_or("", String::as_str);
        for copy in copies {
            let own = copy.node.as_deref().and_then(|id| statistics.get(&(id, index, number)));
            let work = own.map(|(_, work)| *work).unwrap_or_default();
            let cause = copy.unassigned_info.as_ref().map_or("", |info| &info.reason);
            let (condition, why) = match copy.state {
                CopyState::Unassigned => (
                    Condition::Unassigned,
                    reasons.get(&(index, number, copy.primary)).map_or(cause, String::as_str).to_owned(),
                ),
                CopyState::Initializing => {
                    (Condition::Recovering, format!("It is being made, after {cause}.{copied}"))
                }
                CopyState::Relocating => (
                    Condition::Moving,
                    format!("It is moving, as for a drain, a full disk or balance.{copied}"),
                ),
                CopyState::Started if is_hot(busy_millis(work)) => {
                    let (queries, writes) =
                        (count(work.queries as usize, "query"), count(work.indexed as usize, "write"));
                    (
                        Condition::Hot,
                        format!(
                            "Its {queries} and {writes} took {} of all shards' time.",
                            percentage(busy_millis(work) / total)
                        ),
                    )
                }
                CopyState::Started => (Condition::Started, String::new()),
            };
            let shard = Shard {
                index,
                number,
                is_primary: copy.primary,
                condition,
                bytes: own.map(|(bytes, _)| *bytes),
                why,
            };
            map.entry(copy.node.as_deref().map(|id| state.node_name(id))).or_default().push(shard);
        }
    }
    for shards in map.values_mut() {
        shards.sort_by_key(|shard| shard.condition);
    }
    Ok(map)
}
