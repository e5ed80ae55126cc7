//! The shards that are not serving, in groups that must share a cause. The cluster is asked to
//! explain one shard of each group, so the number of calls does not grow with the shards.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};

use super::state::{CopyState, ShardCopy};
use super::{Health, IndexSettings, Probe, State};
use crate::cluster::Request;
use crate::core::error::{Error, Result};

const MOST_EXPLANATIONS: usize = 40;

pub struct Allocation {
    pub groups: Vec<Group>,
    /// For a lost primary, by index and shard: the ID of a node that has an outdated copy.
    pub stale_copies: Result<BTreeMap<(String, u32), String>>,
}

pub struct Group {
    pub primary: bool,
    /// The ID of the node that held these copies, if it has not come back.
    pub departed_node: Option<String>,
    /// Index and shard number, once for each copy.
    pub shards: Vec<(String, u32)>,
    pub waiting: Waiting,
}

pub enum Waiting {
    Initializing,
    /// There are more copies than data nodes.
    Surplus,
    Explained(Result<Explanation>),
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Explanation {
    pub can_allocate: String,
    pub allocate_explanation: String,
    pub unassigned_info: super::state::Unassigned,
    pub node_allocation_decisions: Vec<NodeDecision>,
}

#[derive(Deserialize)]
pub struct NodeDecision {
    pub node_id: String,
    pub node_name: String,
    #[serde(default)]
    pub deciders: Vec<Verdict>,
}

#[derive(Deserialize)]
pub struct Verdict {
    pub decider: String,
    pub decision: String,
    pub explanation: String,
}

/// What copies have to share to be in one group. Primaries sort first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Likeness<'a> {
    replica: bool,
    departed_node: Option<&'a str>,
    kind: Kind<'a>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Kind<'a> {
    Initializing,
    Surplus,
    Unassigned { reason: &'a str, status: &'a str, settings: Vec<(&'a str, &'a str)>, index: Option<&'a str> },
}

fn departed_node<'a>(copy: &'a ShardCopy, state: &State) -> Option<&'a str> {
    let id = copy.unassigned_info.as_ref()?.details.strip_prefix("node_left")?.trim_matches([' ', '[', ']']);
    Some(id).filter(|id| !state.nodes.contains_key(*id))
}

fn unassigned<'a>(index: &'a str, copy: &'a ShardCopy, settings: Option<&'a IndexSettings>) -> Kind<'a> {
    let (reason, status) =
        copy.unassigned_info.as_ref().map_or(("", ""), |info| (&info.reason, &info.allocation_status));
    let own = settings.and_then(|settings| settings.of(index));
    let bearing = ["index.routing.allocation.", "index.allocation.", "index.number_of_"];
    Kind::Unassigned {
        reason,
        status,
        settings: bearing
            .iter()
            .flat_map(|prefix| own.into_iter().flat_map(|own| own.under(prefix)))
            .collect(),
        // A failure has its cause in the index itself.
        index: (own.is_none()
            || reason == "ALLOCATION_FAILED"
            || status == "no_valid_shard_copy" && reason != "NODE_LEFT")
            .then_some(index),
    }
}

fn grouped<'a>(
    state: &'a State,
    data_nodes: Option<usize>,
    settings: Option<&'a IndexSettings>,
) -> BTreeMap<Likeness<'a>, Vec<(String, u32)>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (index, number, copies) in state.shards() {
        let has_primary = copies.iter().any(|copy| copy.primary && copy.state == CopyState::Serving);
        let ordinary = copies.iter().filter(|copy| !copy.search_only).count();
        let mut surplus =
            data_nodes.filter(|nodes| *nodes > 0).map_or(0, |nodes| ordinary.saturating_sub(nodes));
        for copy in copies.iter().filter(|copy| copy.state != CopyState::Serving) {
            let kind = match copy.state {
                CopyState::Initializing => Kind::Initializing,
                _ if !copy.primary && !copy.search_only && surplus > 0 => {
                    surplus -= 1;
                    Kind::Surplus
                }
                // It only waits for its primary, which is in a group of its own.
                _ if !copy.primary && !has_primary => continue,
                _ => unassigned(index, copy, settings),
            };
            let likeness =
                Likeness { replica: !copy.primary, departed_node: departed_node(copy, state), kind };
            groups.entry(likeness).or_default().push((index.to_owned(), number));
        }
    }
    groups
}

impl Probe {
    pub(super) async fn allocation(
        &self,
        known: &Result<State>,
        health: Option<&Health>,
        settings: Option<&IndexSettings>,
    ) -> Result<Allocation> {
        let state = known.as_ref().map_err(Error::clone)?;
        let alike = grouped(state, health.map(|health| health.number_of_data_nodes), settings);
        let describe = async |(position, (likeness, shards)): (usize, (Likeness<'_>, Vec<(String, u32)>))| {
            let waiting = match (&likeness.kind, shards.first()) {
                (Kind::Initializing, _) => Waiting::Initializing,
                (Kind::Surplus, _) => Waiting::Surplus,
                (_, Some((index, shard))) if position < MOST_EXPLANATIONS => {
                    let body = json!({"index": index, "shard": shard, "primary": !likeness.replica});
                    let ask = self.session.fetch(Request::post("_cluster/allocation/explain", &body));
                    Waiting::Explained(self.ask_manager(known, ask).await)
                }
                _ => Waiting::Explained(Err(Error::invalid(format!(
                    "Only {MOST_EXPLANATIONS} kinds of unassigned shard are looked into at a time."
                )))),
            };
            Group {
                primary: !likeness.replica,
                departed_node: likeness.departed_node.map(str::to_owned),
                shards,
                waiting,
            }
        };
        let mut asking = Vec::new();
        for group in alike.into_iter().enumerate() {
            asking.push(describe(group));
        }
        let groups = join_all(asking).await;
        let is_lost = |group: &Group| matches!(&group.waiting, Waiting::Explained(Ok(why)) if why.can_allocate == "no_valid_shard_copy");
        let stale_copies =
            if groups.iter().any(is_lost) { self.stale_copies().await } else { Ok(BTreeMap::new()) };
        Ok(Allocation { groups, stale_copies })
    }

    async fn stale_copies(&self) -> Result<BTreeMap<(String, u32), String>> {
        let reply: Value = self.get("_shard_stores?status=red&expand_wildcards=all").await?;
        let mut copies = BTreeMap::new();
        for (index, of_index) in reply["indices"].as_object().into_iter().flatten() {
            for (number, shard) in of_index["shards"].as_object().into_iter().flatten() {
                let stores = shard["stores"].as_array().into_iter().flatten().filter_map(Value::as_object);
                // Beside its other members, a store has one that is named after its node.
                let mut sound = stores.filter(|store| !store.contains_key("store_exception")).flatten();
                let node = sound.find(|(_, member)| member.get("name").is_some()).map(|(id, _)| id.clone());
                copies.extend(number.parse().ok().map(|number| (index.clone(), number)).zip(node));
            }
        }
        Ok(copies)
    }
}
