//! Reads the cluster's explanation of a shard down to its root causes.

use super::rules::Rule;
use crate::triage::checks::disk;
use crate::triage::facts::ClusterFacts;
use crate::triage::facts::allocation::{Explanation, Group, Verdict, Waiting};
use crate::triage::report::{MISSING_NODES, RECOVERING};
use crate::triage::words::shortened;

/// These deciders keep a shard to the one kind of node that can hold it, so no setting lifts them.
const BY_KIND_OF_NODE: [&str; 2] = ["target_pool", "search_replica_allocation"];
/// These only say that the shard has to wait for another.
const WAITING: [&str; 3] = ["replica_after_primary_active", "snapshot_in_progress", "resize"];

#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    /// It holds the number of nodes that can take the shard.
    TooFewNodes(usize),
    NoDataNodes,
    NodeLeft,
    NoValidCopy,
    Corruption,
    FailedRestore,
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
    /// Returns the root, which findings of other checks share if they have the same cause.
    pub fn root(&self) -> String {
        match self {
            Self::TooFewNodes(_) => "too few nodes".to_owned(),
            Self::NoDataNodes => "no data nodes".to_owned(),
            Self::NodeLeft => MISSING_NODES.to_owned(),
            Self::NoValidCopy => "no valid copy".to_owned(),
            Self::Corruption => "corruption".to_owned(),
            Self::FailedRestore => "failed restore".to_owned(),
            Self::Rule(rule) => rule.root(),
            Self::Disk => disk::ROOT.to_owned(),
            Self::RetriesUsedUp(_) => "retries used up".to_owned(),
            Self::Decider { name, .. } => format!("decider {name}"),
            Self::Recovering => RECOVERING.to_owned(),
            Self::Unexplained(_) => "unexplained shards".to_owned(),
        }
    }
}

/// Returns each cause with its evidence. There are several when each would stop the shard by itself.
pub fn of(group: &Group, facts: &ClusterFacts) -> Vec<(Cause, Vec<String>)> {
    let data_nodes = facts.health.optional().map(|health| health.number_of_data_nodes);
    let only = |cause| vec![(cause, Vec::new())];
    if let Some(error) = group.corruption.clone().filter(|_| group.restored_from.is_none()) {
        return vec![(Cause::Corruption, vec![error])];
    }
    let explanation = match &group.waiting {
        _ if data_nodes == Some(0) => return only(Cause::NoDataNodes),
        Waiting::Initializing => return only(Cause::Recovering),
        Waiting::Surplus => return only(Cause::TooFewNodes(data_nodes.unwrap_or(1))),
        Waiting::NotAsked => {
            return only(Cause::Unexplained("The cluster was not asked about these.".to_owned()));
        }
        Waiting::Explained(explanation) => match explanation.required() {
            Ok(explanation) => explanation,
            Err(error) => return only(Cause::Unexplained(shortened(&error.message))),
        },
    };
    let summary = explanation.allocate_explanation.clone();
    let details = &explanation.unassigned_info.details;
    match explanation.can_allocate.as_str() {
        "no_valid_shard_copy" if !group.primary => only(Cause::Unexplained(summary)),
        "no_valid_shard_copy" if group.departed_node.is_some() || details.is_empty() => {
            vec![(Cause::NoValidCopy, vec![summary])]
        }
        "no_valid_shard_copy" => vec![(Cause::NoValidCopy, vec![summary, details.clone()])],
        "allocation_delayed" => vec![(Cause::Recovering, vec![summary])],
        "throttled" => {
            vec![(Rule::against_recoveries(facts).map_or(Cause::Recovering, Cause::Rule), vec![summary])]
        }
        "no" => refusals(group, explanation, facts),
        // That includes a shard which has started since the state was read.
        _ => only(Cause::Recovering),
    }
}

fn refusals(group: &Group, explanation: &Explanation, facts: &ClusterFacts) -> Vec<(Cause, Vec<String>)> {
    let index = group.shards.first().map_or("", |shard| &shard.index);
    let mut candidates = Vec::new();
    let mut nodes_with_a_copy = 0;
    let mut wrong_kind = None;
    for node in &explanation.node_allocation_decisions {
        let verdicts: Vec<_> = node.deciders.iter().filter(|verdict| verdict.decision == "NO").collect();
        if let Some(verdict) =
            verdicts.iter().find(|verdict| BY_KIND_OF_NODE.contains(&verdict.decider.as_str()))
        {
            wrong_kind = Some((node.node_name.as_str(), vec![*verdict]));
        } else if verdicts.iter().any(|verdict| has_a_copy(verdict)) {
            nodes_with_a_copy += 1;
        } else if !verdicts.is_empty() {
            candidates.push((node.node_name.as_str(), verdicts));
        }
    }
    // The node that comes nearest shows the least that has to change. A node that a filter rules out
    // is in another tier on purpose, so it comes last.
    let is_filtered = |verdicts: &[&Verdict]| verdicts.iter().any(|verdict| verdict.decider == "filter");
    let nearest =
        candidates.into_iter().min_by_key(|(node, verdicts)| (is_filtered(verdicts), verdicts.len(), *node));
    let Some((node, verdicts)) = nearest.or(wrong_kind.filter(|_| nodes_with_a_copy == 0)) else {
        return vec![(
            Cause::TooFewNodes(nodes_with_a_copy.max(1)),
            vec![explanation.allocate_explanation.clone()],
        )];
    };
    let has_given_up =
        |verdict: &&Verdict| matches!(verdict.decider.as_str(), "restore_in_progress" | "max_retry");
    if group.restored_from.is_some() && verdicts.iter().any(has_given_up) {
        return vec![(Cause::FailedRestore, vec![innermost_failure(explanation)])];
    }
    let cause = |verdict: &Verdict| match verdict.decider.as_str() {
        "disk_threshold" | "warm_disk_threshold" => Cause::Disk,
        "max_retry" => Cause::RetriesUsedUp(innermost_failure(explanation)),
        name if WAITING.contains(&name) => Cause::Recovering,
        name => match Rule::behind(verdict, index, facts) {
            Some(rule) => Cause::Rule(rule),
            None => Cause::Decider { name: name.to_owned(), words: shortened(&verdict.explanation) },
        },
    };
    verdicts
        .into_iter()
        .map(|verdict| (cause(verdict), vec![format!("{node}: {}", verdict.explanation)]))
        .collect()
}

fn has_a_copy(verdict: &Verdict) -> bool {
    verdict.decider == "same_shard" && !verdict.explanation.contains("same_shard.host")
}

fn innermost_failure(explanation: &Explanation) -> String {
    let details = &explanation.unassigned_info.details;
    shortened(details.rsplit("nested: ").next().unwrap_or(details))
}
