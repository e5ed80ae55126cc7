//! Reads the cluster's explanation of a shard down to its root causes.

use super::rules::Rule;
use crate::triage::disk;
use crate::triage::facts::{ClusterFacts, Explanation, Group, Verdict, Waiting};
use crate::triage::words::shortened;

#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    /// Holds the number of data nodes.
    TooFewNodes(usize),
    NoDataNodes,
    /// Holds the node's ID. Its name left with it.
    NodeLeft(String),
    NoValidCopy,
    Rule(Rule),
    Disk,
    RetriesUsedUp(String),
    Decider {
        name: String,
        words: String,
    },
    Recovering,
    Unexplained(String),
}

impl Cause {
    /// Shared with findings of other checks that have the same cause.
    pub fn root(&self) -> String {
        match self {
            Self::Disk => disk::ROOT.to_owned(),
            other => format!("{other:?}"),
        }
    }
}

/// Each cause with its evidence. There are several when each would stop the shard by itself.
pub fn of(group: &Group, vitals: &ClusterFacts) -> Vec<(Cause, Vec<String>)> {
    let data_nodes = vitals.health.as_ref().ok().map(|health| health.number_of_data_nodes);
    let or_departure = |cause| group.departed_node.clone().map_or(cause, Cause::NodeLeft);
    let explanation = match &group.waiting {
        _ if data_nodes == Some(0) => return vec![(Cause::NoDataNodes, Vec::new())],
        Waiting::Initializing => return vec![(Cause::Recovering, Vec::new())],
        Waiting::Surplus => {
            return vec![(or_departure(Cause::TooFewNodes(data_nodes.unwrap_or(1))), Vec::new())];
        }
        Waiting::Explained(Err(error)) => {
            return vec![(or_departure(Cause::Unexplained(shortened(&error.message))), Vec::new())];
        }
        Waiting::Explained(Ok(explanation)) => explanation,
    };
    let said = || vec![explanation.allocate_explanation.clone()];
    let index = group.shards.first().map_or("", |(index, _)| index);
    match explanation.can_allocate.as_str() {
        "no_valid_shard_copy" if !group.primary => {
            vec![(Cause::Unexplained(explanation.allocate_explanation.clone()), Vec::new())]
        }
        "no_valid_shard_copy" => {
            let failure =
                Some(explanation.unassigned_info.details.clone()).filter(|details| !details.is_empty());
            vec![(or_departure(Cause::NoValidCopy), said().into_iter().chain(failure).collect())]
        }
        "allocation_delayed" => vec![(or_departure(Cause::Recovering), said())],
        "throttled" => {
            vec![(Rule::against_recoveries(vitals).map_or(Cause::Recovering, Cause::Rule), said())]
        }
        "no" => match nearest_miss(explanation) {
            Some((node, verdicts)) => {
                let departure = group
                    .departed_node
                    .as_ref()
                    .map(|id| format!("They were on the node with the ID {id}, which left."));
                let cause = |verdict: &Verdict| {
                    let evidence =
                        [format!("{node}: {}", verdict.explanation)].into_iter().chain(departure.clone());
                    (from_verdict(verdict, explanation, index, vitals), evidence.collect())
                };
                verdicts.into_iter().map(cause).collect()
            }
            None => {
                vec![(or_departure(Cause::TooFewNodes(explanation.node_allocation_decisions.len())), said())]
            }
        },
        // That includes a shard which has started since the state was read.
        _ => vec![(Cause::Recovering, Vec::new())],
    }
}

/// Of the nodes without a copy, the one with the fewest refusals: the least that has to change.
fn nearest_miss(explanation: &Explanation) -> Option<(&str, Vec<&Verdict>)> {
    let has_a_copy = |verdict: &&Verdict| {
        verdict.decider == "same_shard" && !verdict.explanation.contains("same_shard.host")
    };
    let refusals = explanation.node_allocation_decisions.iter().map(|node| {
        (
            node.node_name.as_str(),
            node.deciders.iter().filter(|verdict| verdict.decision == "NO").collect::<Vec<_>>(),
        )
    });
    let candidates =
        refusals.filter(|(_, verdicts)| !verdicts.is_empty() && !verdicts.iter().any(has_a_copy));
    candidates.min_by_key(|(node, verdicts)| (verdicts.len(), *node))
}

fn from_verdict(verdict: &Verdict, explanation: &Explanation, index: &str, vitals: &ClusterFacts) -> Cause {
    match verdict.decider.as_str() {
        "disk_threshold" => Cause::Disk,
        "max_retry" => {
            let details = &explanation.unassigned_info.details;
            Cause::RetriesUsedUp(shortened(details.rsplit("nested: ").next().unwrap_or(details)))
        }
        name => Rule::behind(verdict, index, vitals).map_or_else(
            || Cause::Decider { name: name.to_owned(), words: shortened(&verdict.explanation) },
            Cause::Rule,
        ),
    }
}
