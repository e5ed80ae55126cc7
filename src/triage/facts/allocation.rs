//! The shards that are not serving, in groups that must share a cause. The cluster is asked to
//! explain one shard of each group, so the number of calls does not grow with the shards.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::fact::Fact;
use super::indexes::IndexSettings;
use super::probe::Probe;
use super::state::{CopyState, Health, RecoverySource, ShardCopy, State, Unassigned, require_manager};
use crate::cluster::Request;
use crate::core::error::{Code, Result};
use crate::triage::words::shortened;

pub const MOST_EXPLANATIONS: usize = 40;
/// A shard that fails on a truncated segment keeps its lock, so each later attempt has only this for its error.
pub const LEFT_LOCKED: &str = "lock already held for [closing shard]";

#[derive(Serialize, Deserialize)]
pub struct Allocation {
    pub groups: Vec<Group>,
    pub stale_copies: Fact<Vec<StaleCopy>>,
}

/// An outdated copy of a lost primary.
#[derive(Serialize, Deserialize)]
pub struct StaleCopy {
    pub shard: ShardId,
    pub node_id: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ShardId {
    pub index: String,
    pub number: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Group {
    pub primary: bool,
    /// Why the copies became unassigned, such as `INDEX_CREATED`.
    pub reason: String,
    /// When the first of them did, in epoch milliseconds.
    pub since: Option<i64>,
    /// The ID of the node that held these copies, if it has not come back.
    pub departed_node: Option<String>,
    pub restored_from: Option<RecoverySource>,
    /// This is the error with which a copy failed, if that says that its files are damaged.
    #[serde(default)]
    pub corruption: Option<String>,
    /// A shard is listed once for each of its copies.
    pub shards: Vec<ShardId>,
    pub waiting: Waiting,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Waiting {
    Initializing,
    /// There are more copies than data nodes.
    Surplus,
    Explained(Fact<Explanation>),
    /// There were too many groups to ask about each.
    NotAsked,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Explanation {
    pub can_allocate: String,
    pub allocate_explanation: String,
    pub unassigned_info: Unassigned,
    pub node_allocation_decisions: Vec<NodeDecision>,
}

#[derive(Serialize, Deserialize)]
pub struct NodeDecision {
    pub node_id: String,
    pub node_name: String,
    #[serde(default)]
    pub deciders: Vec<Verdict>,
    #[serde(default, skip_serializing)]
    store: Value,
}

#[derive(Serialize, Deserialize)]
pub struct Verdict {
    pub decider: String,
    pub decision: String,
    pub explanation: String,
}

impl Group {
    pub fn explanation(&self) -> Option<&Explanation> {
        match &self.waiting {
            Waiting::Explained(explanation) => explanation.optional(),
            _ => None,
        }
    }

    /// Whether these are primaries of which no node has a valid copy.
    pub fn is_lost(&self) -> bool {
        self.primary
            && (self.corruption.is_some()
                || self.explanation().is_some_and(|why| why.can_allocate == "no_valid_shard_copy"))
    }
}

/// What copies have to share to be in one group. Primaries sort first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct GroupKey<'a> {
    replica: bool,
    departed_node: Option<&'a str>,
    reason: &'a str,
    restored_from: Option<&'a RecoverySource>,
    is_corrupt: bool,
    obstacle: Obstacle<'a>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Obstacle<'a> {
    Initializing,
    Surplus,
    Unknown { status: &'a str, settings: Vec<(&'a str, &'a str)>, index: Option<&'a str> },
}

/// Returns the innermost of a failure's errors that says that a file is damaged.
fn corruption_in(details: &str) -> Option<String> {
    let is_damage = |error: &&str| {
        ["CorruptIndexException", "TranslogCorruptedException", "TruncatedTranslogException"]
            .iter()
            .any(|name| error.starts_with(name))
    };
    let is_left_locked = |error: &&str| error.contains(LEFT_LOCKED);
    let errors = || details.rsplit("nested: ");
    errors().find(is_damage).or_else(|| errors().find(is_left_locked)).map(shortened)
}

fn departed_node<'a>(info: &'a Unassigned, state: &State) -> Option<&'a str> {
    let id = info.details.strip_prefix("node_left")?.trim_matches([' ', '[', ']']);
    Some(id).filter(|id| !state.nodes.contains_key(*id))
}

fn unknown_obstacle<'a>(
    index: &'a str,
    copy: &'a ShardCopy,
    settings: Option<&'a IndexSettings>,
) -> Obstacle<'a> {
    let reason = copy.unassigned_info.as_ref().map_or("", |info| &info.reason);
    let status = copy.unassigned_info.as_ref().map_or("", |info| &info.allocation_status);
    let Some(own) = settings.and_then(|settings| settings.of(index)) else {
        return Obstacle::Unknown { status, settings: Vec::new(), index: Some(index) };
    };
    let bearing = ["index.routing.allocation.", "index.allocation.", "index.number_of_", "index.store.type"];
    // A failure has its cause in the index itself.
    let has_failed =
        reason == "ALLOCATION_FAILED" || (status == "no_valid_shard_copy" && reason != "NODE_LEFT");
    Obstacle::Unknown {
        status,
        settings: bearing.iter().flat_map(|prefix| own.under(prefix)).collect(),
        index: has_failed.then_some(index),
    }
}

fn grouped(state: &State, data_nodes: Option<usize>, settings: Option<&IndexSettings>) -> Vec<Group> {
    let mut groups: BTreeMap<GroupKey, Group> = BTreeMap::new();
    for (index, number, copies) in state.shards() {
        let has_primary = copies.iter().any(|copy| copy.primary && copy.is_serving());
        let ordinary = copies.iter().filter(|copy| !copy.search_only).count();
        let mut surplus =
            data_nodes.filter(|nodes| *nodes > 0).map_or(0, |nodes| ordinary.saturating_sub(nodes));
        for copy in copies.iter().filter(|copy| !copy.is_serving()) {
            let (obstacle, waiting) = if copy.state == CopyState::Initializing {
                (Obstacle::Initializing, Waiting::Initializing)
            } else if !copy.primary && !copy.search_only && surplus > 0 {
                surplus -= 1;
                (Obstacle::Surplus, Waiting::Surplus)
            } else if !copy.primary && !has_primary {
                // It only waits for its primary, which is in a group of its own.
                continue;
            } else {
                (unknown_obstacle(index, copy, settings), Waiting::NotAsked)
            };
            let info = copy.unassigned_info.as_deref();
            let corruption = info.and_then(|info| corruption_in(&info.details)).filter(|_| copy.primary);
            let key = GroupKey {
                is_corrupt: corruption.is_some(),
                replica: !copy.primary,
                departed_node: info.and_then(|info| departed_node(info, state)),
                reason: info.map_or("", |info| &info.reason),
                restored_from: copy.recovery_source.as_deref().filter(|source| !source.snapshot.is_empty()),
                obstacle,
            };
            let group = groups.entry(key).or_insert_with_key(|key| Group {
                primary: copy.primary,
                reason: key.reason.to_owned(),
                since: None,
                departed_node: key.departed_node.map(str::to_owned),
                restored_from: key.restored_from.cloned(),
                corruption,
                shards: Vec::new(),
                waiting,
            });
            let since = info.and_then(|info| info.at.parse::<jiff::Timestamp>().ok());
            group.since = group.since.into_iter().chain(since.map(|time| time.as_millisecond())).min();
            group.shards.push(ShardId { index: index.to_owned(), number });
        }
    }
    groups.into_values().collect()
}

pub(super) async fn read(
    probe: &Probe,
    state: &Fact<State>,
    health: Option<&Health>,
    settings: Option<&IndexSettings>,
) -> Result<Allocation> {
    let state = state.required()?;
    let mut groups = grouped(state, health.map(|health| health.number_of_data_nodes), settings);
    let mut requests = Vec::new();
    for group in &mut groups {
        if matches!(group.waiting, Waiting::NotAsked) && requests.len() < MOST_EXPLANATIONS {
            requests.push(explain(probe, state, group));
        }
    }
    join_all(requests).await;
    groups.retain(|group| !group.shards.is_empty());
    let stale_copies =
        if groups.iter().any(Group::is_lost) { read_stale_copies(probe).await } else { Ok(Vec::new()) };
    Ok(Allocation { groups, stale_copies: stale_copies.into() })
}

async fn explain(probe: &Probe, state: &State, group: &mut Group) {
    while let Some(shard) = group.shards.first().cloned() {
        let body = json!({"index": shard.index, "shard": shard.number, "primary": group.primary});
        let explanation = probe.in_time(async {
            require_manager(Some(state))?;
            probe.session.fetch(Request::post("_cluster/allocation/explain", &body)).await
        });
        match explanation.await {
            // The index has been deleted since the state was read.
            Err(error) if error.code == Code::IndexMissing => {
                group.shards.retain(|other| other.index != shard.index)
            }
            explanation => {
                group.waiting = Waiting::Explained(explanation.into());
                // After a restart, only the mark that a node left beside the files says that they are damaged.
                let nodes = group.explanation().into_iter().flat_map(|why| &why.node_allocation_decisions);
                let mut errors = nodes.map(|node| &node.store["store_exception"]).filter(|_| group.is_lost());
                let marked = errors.find(|error| error["type"] == "corrupt_index_exception");
                let marked = marked.and_then(|error| error["reason"].as_str()).map(shortened);
                group.corruption = group.corruption.take().or(marked);
                return;
            }
        }
    }
}

async fn read_stale_copies(probe: &Probe) -> Result<Vec<StaleCopy>> {
    let reply: Value = probe.get("_shard_stores?status=red&expand_wildcards=all").await?;
    let mut copies = Vec::new();
    for (index, of_index) in reply["indices"].as_object().into_iter().flatten() {
        for (number, shard) in of_index["shards"].as_object().into_iter().flatten() {
            let stores = shard["stores"].as_array().into_iter().flatten().filter_map(Value::as_object);
            // Beside its other members, a store has one that is named after its node.
            let mut members = stores.filter(|store| !store.contains_key("store_exception")).flatten();
            if let Some((node_id, _)) = members.find(|(_, member)| member.get("name").is_some())
                && let Ok(number) = number.parse()
            {
                copies.push(StaleCopy {
                    shard: ShardId { index: index.clone(), number },
                    node_id: node_id.clone(),
                });
            }
        }
    }
    Ok(copies)
}
