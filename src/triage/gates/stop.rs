//! Whether some nodes can be stopped at once without harm.

use std::collections::BTreeSet;

use super::{Condition, Obstacle, Verdict, obstacle};
use crate::core::error::{Code, Error, Result, excerpt, nearest};
use crate::expr::java::byte_size;
use crate::triage::checks::disk;
use crate::triage::facts::ClusterFacts;
use crate::triage::facts::indexes::ACTIVE_SHARDS;
use crate::triage::facts::layout::Layout;
use crate::triage::facts::sample::{Sample, ShardStats};
use crate::triage::facts::state::{CopyState, ShardCopy, State};
use crate::triage::words::{count, first_of, some_of};

/// This condition does not matter to a node that is back within minutes.
pub const ROOM: &str = "room";
/// These conditions come to hold by themselves.
pub const TEMPORARY: [&str; 2] = ["recovery", "snapshot"];
const MOST_NAMED: usize = 10;

/// Returns the IDs of the nodes. Each name is a node's name or ID, a zone, or `attribute:value`.
pub fn select_nodes(facts: &ClusterFacts, names: &[String]) -> Result<BTreeSet<String>> {
    let state = facts.state.required()?;
    let mut ids = BTreeSet::new();
    for name in names.iter().map(|name| name.trim()) {
        let having = |fits: &dyn Fn(&str, &str) -> bool| {
            Vec::from_iter(
                state.nodes.iter().filter(|(id, node)| fits(id, &node.name)).map(|(id, _)| id.clone()),
            )
        };
        let (attribute, value) = name.split_once([':', '=']).unwrap_or(("zone", name));
        let has_attribute = |id: &str| {
            state
                .nodes
                .get(id)
                .and_then(|node| node.attributes.get(attribute))
                .is_some_and(|own| own.eq_ignore_ascii_case(value))
        };
        let readings = [
            having(&|id, own| id == name || own == name),
            having(&|_, own| own.eq_ignore_ascii_case(name)),
            having(&|id, _| has_attribute(id)),
        ];
        let Some(found) = readings.into_iter().find(|found| !found.is_empty()) else {
            let all = state.nodes.values().map(|node| node.name.as_str());
            let advice = nearest(name, all.clone()).map_or_else(
                || format!("It has {}.", first_of(MOST_NAMED, all)),
                |own| format!("Did you mean [{own}]?"),
            );
            return Err(Error::new(
                Code::BadParameter,
                format!("The cluster has no node or zone [{}]. {advice}", excerpt(name)),
            ));
        };
        ids.extend(found);
    }
    if ids.is_empty() {
        return Err(Error::new(Code::BadParameter, "Name at least one node or zone."));
    }
    Ok(ids)
}

/// `ids` are those of the nodes that would stop.
pub fn can_stop(layout: &Layout, ids: &BTreeSet<String>) -> Result<Verdict> {
    let facts = &layout.facts;
    let state = facts.state.required()?;
    let stopping = Stopping { facts, state, ids };
    let conditions = vec![
        Condition::judged(
            "only_copy",
            "Each of their shards has a started copy on another node.",
            stopping.only_copy(),
        ),
        Condition::judged("quorum", "The other nodes can elect a cluster manager.", stopping.quorum()),
        Condition::judged(ROOM, "The other nodes have room for their shards.", stopping.room()),
        Condition::judged(
            "recovery",
            "No shard is recovering, or moving to or from them.",
            stopping.recovery(),
        ),
        Condition::judged("snapshot", "No snapshot is being taken.", snapshot(layout)),
        Condition::judged(
            "active_shards",
            "Every index keeps as many copies as its writes wait for.",
            stopping.active_shards(),
        ),
        Condition::judged(
            "ingest",
            "Another node can run the ingest pipelines, if there are any.",
            stopping.ingest(),
        ),
    ];
    Ok(Verdict::of(
        format!("stop {}", first_of(MOST_NAMED, ids.iter().map(|id| state.node_name(id)))),
        conditions,
    ))
}

struct Stopping<'a> {
    facts: &'a ClusterFacts,
    state: &'a State,
    ids: &'a BTreeSet<String>,
}

impl Stopping<'_> {
    fn holds(&self, copy: &ShardCopy) -> bool {
        copy.node.as_ref().is_some_and(|id| self.ids.contains(id))
    }

    /// A node that does not answer is as good as gone already.
    fn remains(&self, id: &String) -> bool {
        let is_unresponsive = self
            .facts
            .sample
            .optional()
            .is_some_and(|sample| sample.unresponsive().any(|silent| silent == id));
        self.state.nodes.contains_key(id) && !self.ids.contains(id) && !is_unresponsive
    }

    /// A copy that only serves searches cannot become the primary.
    fn copies_left(&self, copies: &[ShardCopy]) -> usize {
        copies
            .iter()
            .filter(|copy| {
                copy.is_serving()
                    && !copy.search_only
                    && copy.node.as_ref().is_some_and(|id| self.remains(id))
            })
            .count()
    }

    fn their_shards(&self) -> impl Iterator<Item = (&str, u32, &[ShardCopy])> {
        self.state
            .shards()
            .filter(|(.., copies)| copies.iter().any(|copy| copy.is_serving() && self.holds(copy)))
    }

    fn only_copy(&self) -> Result<Option<Obstacle>> {
        let alone = Vec::from_iter(self.their_shards().filter(|(.., copies)| self.copies_left(copies) == 0));
        if alone.is_empty() {
            // Without statistics, the node that has the other copy may be frozen.
            return self.facts.sample.required().map(|_| None);
        }
        let indexes: BTreeSet<_> = alone.iter().map(|(index, ..)| index).collect();
        let detail = format!(
            "They hold the only copy of {}, in {}.",
            count(alone.len(), "shard"),
            first_of(MOST_NAMED, indexes)
        );
        Ok(obstacle(
            detail,
            "Give those indexes a replica and wait for it, or move the shards away with masthand drain.",
        ))
    }

    fn quorum(&self) -> Result<Option<Obstacle>> {
        if !self.state.is_settled() {
            return Ok(obstacle(
                "The cluster has no quorum even now.",
                "Bring back the missing nodes first.",
            ));
        }
        let voters = &self.facts.coordination.required()?.voters;
        let left = voters.iter().filter(|id| self.remains(id)).count();
        if left * 2 > voters.len() {
            return Ok(None);
        }
        let detail = format!(
            "Only {left} of the {} that elect the cluster manager would be left, and a quorum is over half.",
            count(voters.len(), "node")
        );
        Ok(obstacle(
            detail,
            "Bring back or add nodes that can be the cluster manager. To retire one, exclude it from voting first.",
        ))
    }

    fn room(&self) -> Result<Option<Obstacle>> {
        let (sample, settings) = (self.facts.sample.required()?, self.facts.settings.required()?);
        let others =
            Vec::from_iter(sample.nodes.iter().filter(|(id, node)| node.holds_shards() && self.remains(id)));
        let room: u64 = others
            .iter()
            .filter_map(|(_, node)| node.disk)
            .map(|disk| disk::room_for_shards(disk, settings))
            .sum();
        let mut needed: u64 = 0;
        for shard in self.their_statistics(sample)? {
            let copies = self
                .state
                .routing_table
                .indices
                .get(&shard.index)
                .and_then(|routing| routing.shards.get(&shard.shard));
            // A shard that every other node has already is not copied again.
            if copies.is_some_and(|copies| self.copies_left(copies) < others.len()) {
                needed = needed.saturating_add(shard.bytes);
            }
        }
        if needed <= room {
            return Ok(None);
        }
        let detail = format!(
            "Their shards take {}, and the other nodes have room for {} below the low watermark.",
            byte_size(needed),
            byte_size(room)
        );
        Ok(obstacle(
            detail,
            "Make room or add a node. For a short stop, masthand restart keeps the shards from being copied.",
        ))
    }

    fn their_statistics<'a>(&self, sample: &'a Sample) -> Result<Vec<&'a ShardStats>> {
        let mut shards = Vec::new();
        for id in self.ids {
            let silent = || {
                Error::new(
                    Code::Timeout,
                    format!(
                        "{} gave no statistics, so the size of its shards is not known.",
                        self.state.node_name(id)
                    ),
                )
            };
            shards.extend(&sample.nodes.get(id).ok_or_else(silent)?.shards);
        }
        Ok(shards)
    }

    fn recovery(&self) -> Result<Option<Obstacle>> {
        let mut busy = BTreeSet::new();
        for (index, _, copies) in self.state.shards() {
            let is_theirs = copies.iter().any(|copy| self.holds(copy));
            let is_busy = |copy: &ShardCopy| {
                copy.state == CopyState::Initializing || (is_theirs && copy.state == CopyState::Relocating)
            };
            busy.extend(copies.iter().any(is_busy).then_some(index));
        }
        if busy.is_empty() {
            let names = Vec::from_iter(self.ids.iter().map(|id| self.state.node_name(id)));
            let incoming = self
                .facts
                .recoveries
                .required()?
                .iter()
                .filter(|recovery| names.contains(&recovery.target.as_str()));
            busy.extend(incoming.map(|recovery| recovery.index.as_str()));
        }
        if busy.is_empty() {
            return Ok(None);
        }
        Ok(obstacle(
            format!("A recovery of {} is running.", some_of(busy)),
            "Wait for it. GET _cat/recovery?active_only shows the progress.",
        ))
    }

    fn active_shards(&self) -> Result<Option<Obstacle>> {
        let settings = self.facts.index_settings.required()?;
        let mut starved = BTreeSet::new();
        for (index, _, copies) in self.their_shards() {
            let needed = match settings.value(index, ACTIVE_SHARDS) {
                Some("all") => copies.len(),
                number => number.and_then(|number| number.parse().ok()).unwrap_or(1),
            };
            starved.extend((needed > 1 && self.copies_left(copies) < needed).then_some(index));
        }
        if starved.is_empty() {
            return Ok(None);
        }
        Ok(obstacle(
            format!("Writes to {} wait for more copies than would be left.", some_of(starved)),
            format!("Lower {ACTIVE_SHARDS}, or drain the nodes."),
        ))
    }

    fn ingest(&self) -> Result<Option<Obstacle>> {
        let nodes = &self.facts.sample.required()?.nodes;
        let has_pipelines =
            nodes.values().any(|node| node.ingest_pipelines.as_ref().is_some_and(|all| !all.is_empty()));
        let ingesting =
            Vec::from_iter(nodes.iter().filter(|(_, node)| node.roles.contains("ingest")).map(|(id, _)| id));
        if !has_pipelines || ingesting.is_empty() || ingesting.iter().any(|id| self.remains(id)) {
            return Ok(None);
        }
        Ok(obstacle(
            "No other node has the role ingest, so writes through a pipeline would fail.",
            "Give another node that role.",
        ))
    }
}

fn snapshot(layout: &Layout) -> Result<Option<Obstacle>> {
    let running = layout.running_snapshots.required()?;
    if running.is_empty() {
        return Ok(None);
    }
    Ok(obstacle(
        format!("The snapshot {} is running, and would fail on their shards.", some_of(running)),
        "Wait for it to end.",
    ))
}
