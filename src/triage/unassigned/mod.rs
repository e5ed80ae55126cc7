//! Shards that are not serving: one finding for each cause, however many shards share it.

mod cause;
mod rules;

use std::collections::BTreeSet;

use cause::Cause;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::fix::Fix;
use super::words::{count, shortened, some_of};
use super::{Case, Finding, ReportBuilder, Severity, disk, known};
use crate::core::error::Result;
use crate::triage::facts::{ClusterFacts, Group, Waiting};

/// For one request that gives up lost shards. Giving up more should take more than one look.
const MOST_COMMANDS: usize = 20;

pub fn check(Case { vitals, .. }: &Case, sheet: &mut ReportBuilder) -> Result<()> {
    let mut by_cause: IndexMap<Cause, Affected> = IndexMap::new();
    for group in vitals.allocation.iter().flat_map(|allocation| &allocation.groups) {
        if let Waiting::Explained(Err(error)) = &group.waiting {
            sheet.could_not_check(error);
        }
        for (cause, evidence) in cause::of(group, vitals) {
            let affected = by_cause.entry(cause).or_default();
            affected.groups.push(group);
            affected.evidence.extend(evidence);
        }
    }
    for (cause, affected) in &by_cause {
        sheet.add(cause.root(), affected.finding(cause, vitals));
    }
    rules::switched_off(vitals, sheet);
    // Whatever else could not be read, a cluster that is not green is never called ok.
    if let Some(health) = vitals
        .health
        .as_ref()
        .ok()
        .filter(|health| health.status != "green" && !sheet.has_findings() && by_cause.is_empty())
    {
        let cause =
            "Which shards are missing, and why, could not be read. GET _cluster/allocation/explain says.";
        sheet.add(
            "health",
            Finding::new(
                Severity::critical_if(health.status == "red"),
                format!("The cluster is {}", health.status),
                cause,
            ),
        );
    }
    known(&vitals.allocation).map(drop)
}

#[derive(Default)]
struct Affected<'a> {
    groups: Vec<&'a Group>,
    evidence: Vec<String>,
}

fn indexes_of<'a>(groups: impl IntoIterator<Item = &'a &'a Group>) -> BTreeSet<&'a str> {
    groups.into_iter().flat_map(|group| &group.shards).map(|(index, _)| index.as_str()).collect()
}

impl Affected<'_> {
    fn copies(&self, primary: bool) -> usize {
        self.groups.iter().filter(|group| group.primary == primary).map(|group| group.shards.len()).sum()
    }

    /// `2 primary shards and 1 replica of 2 indexes`.
    fn extent(&self) -> String {
        let kinds = [(self.copies(true), "primary shard"), (self.copies(false), "replica")];
        let kinds: Vec<_> = kinds
            .into_iter()
            .filter(|(copies, _)| *copies > 0)
            .map(|(copies, kind)| count(copies, kind))
            .collect();
        format!("{} of {}", kinds.join(" and "), count(indexes_of(&self.groups).len(), "index"))
    }

    fn finding(&self, cause: &Cause, vitals: &ClusterFacts) -> Finding {
        let indexes = indexes_of(&self.groups);
        // A new index is yellow, not red, while its first shards start.
        let is_red = vitals.health.as_ref().map_or(true, |health| health.status == "red");
        let severity =
            Severity::critical_if(self.copies(true) > 0 && (is_red || *cause != Cause::Recovering));
        let unassigned = |why: &str, cause: String| {
            Finding::new(severity, format!("{} unassigned: {why}", self.extent()), cause)
        };
        let finding = match cause {
            Cause::TooFewNodes(nodes) => {
                let replicas: BTreeSet<_> = indexes
                    .iter()
                    .filter_map(|index| {
                        vitals.index_settings.as_ref().ok()?.value(index, "index.number_of_replicas")
                    })
                    .collect();
                let replicas = if replicas.is_empty() {
                    format!("over {}", nodes.saturating_sub(1))
                } else {
                    some_of(replicas)
                };
                let cause = format!(
                    "index.number_of_replicas is {replicas}, but the cluster has {}, and copies of a shard never share a node.",
                    count(*nodes, "data node")
                );
                unassigned("too few nodes", cause).fixed_by([fewer_replicas(
                    vitals,
                    &indexes,
                    *nodes,
                    "Or add data nodes, and keep the spare copies.",
                )])
            }
            Cause::NoDataNodes => unassigned(
                "no data nodes",
                "No node of the cluster has the role data. Start the data nodes.".to_owned(),
            ),
            Cause::NodeLeft(id) => {
                let only_copy = if self.copies(true) > 0 {
                    " It has the only valid copy of the primary shards."
                } else {
                    ""
                };
                let cause = format!(
                    "The node with the ID {id} left the cluster (NODE_LEFT).{only_copy} Start it again, and its shards recover."
                );
                unassigned("a node left", cause).about([id]).fixed_by(self.without_the_node(vitals))
            }
            Cause::NoValidCopy => {
                let cause = "No valid shard copy is on any node: each is missing, outdated or corrupt. Bring back a node that has one, or restore a snapshot.";
                unassigned("no valid copy", cause.to_owned()).fixed_by(give_up(vitals, &self.groups))
            }
            Cause::Rule(rule) => {
                unassigned(rule.title, rule.to_string()).fixed_by(rule.lifted(vitals, &indexes))
            }
            Cause::Disk => match disk::full_disks(vitals) {
                Ok(Some(full)) => unassigned("disk watermark", full.cause),
                _ => {
                    unassigned("disk watermark", shortened(self.evidence.first().map_or("", String::as_str)))
                }
            },
            Cause::RetriesUsedUp(failure) => {
                let why = "Tries again, which works once the cause of the failure is gone.";
                unassigned(
                    "retries used up",
                    format!("Allocation failed until index.allocation.max_retries was reached: {failure}"),
                )
                .fixed_by([Fix::new(
                    "POST",
                    "/_cluster/reroute?retry_failed=true&filter_path=acknowledged",
                    None,
                    why,
                )])
            }
            Cause::Decider { name, words } => {
                unassigned(&format!("refused by the decider {name}"), words.clone())
            }
            Cause::Recovering => Finding::new(
                severity,
                format!("{} recovering", self.extent()),
                "Nothing holds them back. GET _cat/recovery?active_only shows the progress.",
            ),
            Cause::Unexplained(why) => unassigned("cause unknown", why.clone()),
        };
        let mut subjects: IndexSet<_> =
            indexes_of(self.groups.iter().filter(|group| group.primary)).into_iter().collect();
        subjects.extend(indexes);
        finding.about(subjects).shown_by(&self.evidence)
    }

    /// What to do if the node is gone for good.
    fn without_the_node(&self, vitals: &ClusterFacts) -> Vec<Fix> {
        let (lost, replicas): (Vec<_>, Vec<_>) = self.groups.iter().partition(|group| group.primary);
        let (surplus, delayed): (Vec<_>, Vec<_>) =
            replicas.into_iter().partition(|group: &&Group| matches!(group.waiting, Waiting::Surplus));
        let mut fixes = Vec::new();
        if !delayed.is_empty() {
            let why = "Only if the node will not be back soon: copies the replicas to other nodes now. Remove the setting afterwards.";
            fixes.push(Fix::index_settings(
                vitals,
                &indexes_of(&delayed),
                json!({"index.unassigned.node_left.delayed_timeout": "0"}),
                why,
            ));
        }
        if let Some(health) = vitals.health.as_ref().ok().filter(|_| !surplus.is_empty()) {
            fixes.push(fewer_replicas(
                vitals,
                &indexes_of(&surplus),
                health.number_of_data_nodes,
                "Only if the node will not be back.",
            ));
        }
        fixes.extend(give_up(vitals, &lost));
        fixes
    }
}

fn fewer_replicas(vitals: &ClusterFacts, indexes: &BTreeSet<&str>, nodes: usize, caveat: &str) -> Fix {
    let mut body = json!({"index.number_of_replicas": nodes.saturating_sub(1)});
    let expands = |index: &&str| {
        vitals.index_settings.as_ref().is_ok_and(|all| {
            all.value(index, "index.auto_expand_replicas").is_some_and(|range| range != "false")
        })
    };
    if indexes.iter().any(expands) {
        body["index.auto_expand_replicas"] = false.into();
    }
    Fix::index_settings(
        vitals,
        indexes,
        body,
        &format!("Asks for no more copies than there are nodes. {caveat}"),
    )
}

/// Starts lost primaries from an outdated copy, or else empty. Not offered unless it is known which
/// have such a copy.
fn give_up(vitals: &ClusterFacts, groups: &[&Group]) -> Option<Fix> {
    let stale_copies = vitals.allocation.as_ref().ok()?.stale_copies.as_ref().ok()?;
    let mut commands: Vec<Value> = Vec::new();
    for group in groups {
        let Waiting::Explained(Ok(explanation)) = &group.waiting else { return None };
        let nodes = explanation.node_allocation_decisions.iter().map(|node| &node.node_id).cycle();
        commands.extend(group.shards.iter().zip(nodes).map(|(shard, any_node)| {
            let (command, node) = stale_copies
                .get(shard)
                .map_or(("allocate_empty_primary", any_node), |node| ("allocate_stale_primary", node));
            json!({command: {"index": shard.0, "shard": shard.1, "node": node, "accept_data_loss": true}})
        }));
    }
    let rest = if commands.len() > MOST_COMMANDS { " Run triage again for the other shards." } else { "" };
    commands.truncate(MOST_COMMANDS);
    let why = format!(
        "The last resort: a stale primary lacks the latest writes, and an empty one lacks every document.{rest}"
    );
    (!commands.is_empty()).then(|| {
        Fix::new(
            "POST",
            "/_cluster/reroute?filter_path=acknowledged",
            Some(json!({"commands": commands})),
            why,
        )
        .losing_data()
    })
}
