//! Shards that are not serving: one finding for each cause, however many shards share it.

mod cause;
mod rescue;
mod rules;

use std::collections::BTreeSet;

use cause::Cause;
use indexmap::IndexMap;
use rules::Rule;
use serde_json::json;

use super::{disk, membership, routine};
use crate::core::error::Result;
use crate::core::gap::Gap;
use crate::time::{MINUTE, span};
use crate::triage::case::Case;
use crate::triage::facts::ClusterFacts;
use crate::triage::facts::allocation::{Group, LEFT_LOCKED, MOST_EXPLANATIONS, Waiting};
use crate::triage::facts::indexes::SCRATCH_PREFIX;
use crate::triage::remedy::{Action, Precondition, Remedy, Risk};
use crate::triage::report::{Finding, Harm, MISSING_NODES, ReportBuilder, Severity, Work};
use crate::triage::words::{count, shortened, some_of};

/// Shards pass through these on the way to where someone has asked for them.
const ROUTINE_REASONS: [&str; 7] = [
    "INDEX_CREATED",
    "INDEX_CLOSED",
    "INDEX_REOPENED",
    "REPLICA_ADDED",
    "NEW_INDEX_RESTORED",
    "EXISTING_INDEX_RESTORED",
    "REINITIALIZED",
];
/// A shard that has not begun to start after this long is no longer just being created.
const ROUTINE_MILLIS: i64 = 15 * MINUTE;

pub fn check(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let facts = case.facts;
    if let Some(health) = facts
        .health
        .optional()
        .filter(|health| health.status != "green" && facts.allocation.may_hide_results())
    {
        let cause =
            "Which shards are missing, and why, could not be read. GET _cluster/allocation/explain says.";
        let severity = Severity::critical_if(health.status == "red");
        report.add("health", Finding::new(severity, format!("The cluster is {}", health.status), cause));
    }
    let groups = &facts.allocation.required()?.groups;
    let absent = membership::absent_nodes(facts);

    let mut by_cause: IndexMap<Cause, Affected> = IndexMap::new();
    let (mut starting, mut restoring) = (Affected::default(), Affected::default());
    for group in groups {
        match &group.waiting {
            Waiting::Explained(explanation) => _ = report.read(explanation),
            Waiting::NotAsked => {
                report.gap(Gap::Capped(format!(
                    "Only {MOST_EXPLANATIONS} kinds of unassigned shard are looked into at a time."
                )));
            }
            _ => {}
        }
        for (cause, evidence) in cause::of(group, facts) {
            // Only the watcher can tell a restore that waits its turn from one that has stalled.
            let is_restoring = cause == Cause::Recovering
                && group.reason == "NEW_INDEX_RESTORED"
                && (case.is_watched() || is_routine(group, case.now));
            // A check of a backup tells of its own failure.
            if is_restoring || group.shards.iter().all(|shard| shard.index.starts_with(SCRATCH_PREFIX)) {
                restoring.add(group, evidence);
            } else if cause == Cause::Recovering && is_routine(group, case.now) {
                starting.add(group, evidence);
            } else if ends_when_nodes_return(&cause, group, &absent) {
                let affected = by_cause.entry(Cause::NodeLeft).or_default();
                affected.add(group, evidence);
                affected.obstacles.entry(cause).or_default().push(group);
            } else {
                // Causes with one root make one finding, whose summary has to count the shards of them all.
                match by_cause.iter_mut().find(|(known, _)| known.root() == cause.root()) {
                    Some((_, affected)) => affected.add(group, evidence),
                    None => by_cause.entry(cause).or_default().add(group, evidence),
                }
            }
        }
    }
    for (cause, affected) in &by_cause {
        let finding = affected.finding(cause, case, &absent);
        if *cause == Cause::NodeLeft {
            report.add_effect(MISSING_NODES, cause.root(), finding);
        } else {
            report.add(cause.root(), finding);
        }
    }
    if !restoring.groups.is_empty() {
        let indexes = indexes_of(&restoring.groups);
        let cause = "GET _cat/recovery?active_only shows the progress.";
        let finding = Finding::warning(format!("Restoring {}", restoring.extent()), cause)
            .about(indexes.iter().copied());
        report.add("restoring", finding.part_of(Work::Restore, routine::stage_of(facts, &indexes)));
    }
    if !starting.groups.is_empty() {
        report.remarks.push(format!("Being created, opened, closed or restored: {}.", starting.extent()));
    }

    // Left on after a restart, this does no harm until the next index or the next lost node.
    if let Some(rule) = Rule::switched_off(facts.settings.required()?).filter(|_| absent.is_empty()) {
        let summary = "Allocation is switched off, so new or lost shards will stay unassigned";
        let finding = Finding::warning(summary, rule.to_string())
            .shown_by(restarts(facts))
            .part_of(Work::Restart, routine::stage_of_recovery(facts));
        report.add(
            rule.root(),
            finding.fixed_by(rule.lifted(facts, &BTreeSet::new(), Precondition::MaintenanceIsOver)),
        );
    }
    Ok(())
}

fn is_routine(group: &Group, now: i64) -> bool {
    let is_recent = group.since.is_none_or(|since| now.saturating_sub(since) < ROUTINE_MILLIS);
    // Clients were using an index that is restored over, and cannot until its primaries are back.
    let is_outage = group.primary && group.reason == "EXISTING_INDEX_RESTORED";
    ROUTINE_REASONS.contains(&group.reason.as_str())
        && !is_outage
        && (is_recent || matches!(group.waiting, Waiting::Initializing))
}

/// Whether the real cause is that nodes are absent. That also holds for an index which is created
/// in the middle of a rolling restart.
fn ends_when_nodes_return(cause: &Cause, group: &Group, absent: &[&str]) -> bool {
    match cause {
        Cause::FailedRestore | Cause::Corruption | Cause::RetriesUsedUp(_) => false,
        _ if group.departed_node.is_some() => true,
        Cause::Rule(rule) => rule.is_restart_switch() && !absent.is_empty(),
        Cause::TooFewNodes(_) => !absent.is_empty(),
        Cause::NoValidCopy => group.reason == "CLUSTER_RECOVERED" && !absent.is_empty(),
        _ => false,
    }
}

fn restarts(facts: &ClusterFacts) -> Vec<String> {
    let restarted = membership::restarted_lately(facts).into_iter();
    restarted.map(|(node, uptime)| format!("{node} started {} ago.", span(uptime))).collect()
}

#[derive(Default)]
struct Affected<'a> {
    groups: Vec<&'a Group>,
    evidence: Vec<String>,
    /// For absent nodes, this has what keeps their shards from going elsewhere.
    obstacles: IndexMap<Cause, Vec<&'a Group>>,
}

fn indexes_of<'a>(groups: impl IntoIterator<Item = &'a &'a Group>) -> BTreeSet<&'a str> {
    groups.into_iter().flat_map(|group| &group.shards).map(|shard| shard.index.as_str()).collect()
}

impl<'a> Affected<'a> {
    fn add(&mut self, group: &'a Group, evidence: Vec<String>) {
        if !self.groups.iter().any(|other| std::ptr::eq(*other, group)) {
            self.groups.push(group);
        }
        self.evidence.extend(evidence);
    }

    fn copies(&self, primary: bool) -> usize {
        self.groups.iter().filter(|group| group.primary == primary).map(|group| group.shards.len()).sum()
    }

    /// Returns words such as `2 primary shards and 1 replica of 2 indexes`.
    fn extent(&self) -> String {
        let kinds = [(self.copies(true), "primary shard"), (self.copies(false), "replica")];
        let kinds =
            kinds.into_iter().filter(|(copies, _)| *copies > 0).map(|(copies, kind)| count(copies, kind));
        format!(
            "{} of {}",
            Vec::from_iter(kinds).join(" and "),
            count(indexes_of(&self.groups).len(), "index")
        )
    }

    fn unassigned(&self, why: &str, cause: impl Into<String>) -> Finding {
        Finding::new(
            Severity::critical_if(self.copies(true) > 0),
            format!("{} unassigned: {why}", self.extent()),
            cause,
        )
    }

    fn finding(&self, cause: &Cause, case: &Case, absent: &[&str]) -> Finding {
        let facts = case.facts;
        let indexes = indexes_of(&self.groups);
        let mut finding = match cause {
            Cause::TooFewNodes(nodes) => self.too_few_nodes(facts, *nodes),
            Cause::NoDataNodes => self.unassigned(
                "no data nodes",
                "No node of the cluster has the role data. Start the data nodes.",
            ),
            Cause::NodeLeft => self.node_left(case, absent),
            Cause::NoValidCopy => self.no_valid_copy(case),
            Cause::Corruption => self.corrupt(case),
            Cause::FailedRestore => {
                let snapshots: BTreeSet<_> = self
                    .groups
                    .iter()
                    .filter_map(|group| Some(&group.restored_from.as_ref()?.snapshot))
                    .collect();
                let failure = self.evidence.first().map_or("", String::as_str);
                let cause = format!(
                    "The restore from the snapshot {} failed, and cannot be resumed: {failure}",
                    some_of(snapshots)
                );
                self.unassigned("a restore failed", cause)
                    .fixed_by(rescue::of_failed_restores(case, &self.groups))
            }
            Cause::Rule(rule) => self.unassigned(rule.title, rule.to_string()).fixed_by(rule.lifted(
                facts,
                &indexes,
                Precondition::MaintenanceIsOver,
            )),
            Cause::Disk => match disk::full_disks(facts) {
                Ok(Some(full)) => self.unassigned("disk watermark", full.cause),
                _ => self.unassigned(
                    "disk watermark",
                    shortened(self.evidence.first().map_or("", String::as_str)),
                ),
            },
            Cause::RetriesUsedUp(failure) => {
                let retry = Remedy::new(Risk::Reversible, Action::RetryAllocation, "Tries again.")
                    .only_if(Precondition::CauseIsGone);
                let cause =
                    format!("Allocation failed until index.allocation.max_retries was reached: {failure}");
                self.unassigned("retries used up", cause).fixed_by([retry])
            }
            Cause::Decider { name, words } => {
                self.unassigned(&format!("refused by the decider {name}"), words)
            }
            Cause::Recovering => {
                let cause = "Nothing holds them back. GET _cat/recovery?active_only shows the progress.";
                let severity = Severity::critical_if(self.copies(true) > 0);
                Finding::new(severity, format!("{} recovering", self.extent()), cause)
                    .shown_by(restarts(facts))
            }
            Cause::Unexplained(why) => self.unassigned("cause unknown", why),
        };
        if self.copies(true) > 0 {
            finding = finding.causing([Harm::FailsWrites, Harm::FailsSearches]);
        }
        finding = match cause {
            Cause::Recovering => finding.part_of(Work::Recovery, routine::stage_of(facts, &indexes)),
            Cause::Rule(rule) if rule.is_restart_switch() => {
                finding.part_of(Work::Restart, routine::stage_of_recovery(facts))
            }
            Cause::Rule(rule)
                if rule.pins_to_a_node()
                    && indexes.iter().all(|index| routine::is_ready_to_shrink(case, index)) =>
            {
                finding.part_of(Work::Shrink, routine::stage_of(facts, &indexes))
            }
            _ => finding,
        };
        let red_first =
            indexes_of(self.groups.iter().filter(|group| group.primary)).into_iter().chain(indexes);
        finding.about(red_first).shown_by(&self.evidence)
    }

    fn too_few_nodes(&self, facts: &ClusterFacts, nodes: usize) -> Finding {
        let indexes = indexes_of(&self.groups);
        let settings = facts.index_settings.optional();
        let replicas: BTreeSet<_> =
            indexes.iter().filter_map(|index| settings?.value(index, "index.number_of_replicas")).collect();
        let replicas =
            if replicas.is_empty() { format!("over {}", nodes.saturating_sub(1)) } else { some_of(replicas) };
        let cause = format!(
            "index.number_of_replicas is {replicas}, but the cluster has {}, and copies of a shard never share a node.",
            count(nodes, "data node")
        );
        let fixes = fewer_replicas(facts, &indexes, nodes);
        self.unassigned("too few nodes", cause).fixed_by(fixes)
    }

    fn corrupt(&self, case: &Case) -> Finding {
        let mut rescue = rescue::of_corrupt_primaries(case, &self.groups);
        let finding = if self.evidence.iter().all(|error| error.contains(LEFT_LOCKED)) {
            let cause = "A copy failed and kept its lock. That is how corruption of a segment shows, and the node's log then has a \
                CorruptIndexException. Only a restart of the node frees such a lock. A copy that is merely slow to close frees it by itself.";
            let why = "If the log has no corruption: tries again.";
            rescue.remedies.push(
                Remedy::new(Risk::Reversible, Action::RetryAllocation, why)
                    .only_if(Precondition::CauseIsGone),
            );
            self.unassigned("probably corrupt files", cause)
        } else {
            let cause = "Their files are damaged, and no other copy has taken over. To retry does not mend corruption. Check the disk too.";
            self.unassigned("corrupt files", cause)
        };
        finding.shown_by(&self.evidence).shown_by(rescue.evidence).fixed_by(rescue.remedies)
    }

    fn no_valid_copy(&self, case: &Case) -> Finding {
        let cause = "No valid shard copy is on any node: each is missing, outdated or corrupt. \
            Bring back a node that has one, or restore a snapshot.";
        let why = "If a node or a disk that held these shards can come back, start it, which loses nothing. This shows the copies that are left.";
        let rescue = rescue::of_lost_primaries(case, &self.groups);
        self.unassigned("no valid copy", cause)
            .shown_by(rescue.evidence)
            .shown_by(restarts(case.facts))
            .fixed_by([Remedy::look("/_shard_stores?status=red&expand_wildcards=all", why)])
            .fixed_by(rescue.remedies)
    }

    fn node_left(&self, case: &Case, absent: &[&str]) -> Finding {
        let facts = case.facts;
        let nodes = membership::describe_absent(facts, absent);
        let only_copy =
            if self.copies(true) > 0 { " It has the only valid copy of the primary shards." } else { "" };
        let cause = format!(
            "The node {} left the cluster (NODE_LEFT).{only_copy} {} Its shards then recover.",
            some_of(&nodes),
            membership::way_back(facts, absent)
        );
        let title =
            if absent.len() == 1 { "a node left".to_owned() } else { format!("{} nodes left", absent.len()) };
        let mut finding =
            self.unassigned(&title, cause).about(nodes).fixed_by([membership::bring_back(facts, absent)]);
        if let Some(switch) = facts.settings.optional().and_then(Rule::switched_off) {
            // Any other fix would undo the restart's precautions, or could not work under them.
            return finding.shown_by([format!(
                "{} is set, as for a rolling restart. Leave it until the node is back, and remove it then.",
                switch.assignments()
            )]);
        }
        if let Some(lost) = self.obstacles.get(&Cause::NoValidCopy) {
            let rescue = rescue::of_lost_primaries(case, lost);
            finding = finding.shown_by(rescue.evidence).fixed_by(rescue.remedies);
        }
        for (obstacle, groups) in &self.obstacles {
            let indexes = indexes_of(groups);
            finding = finding.fixed_by(match obstacle {
                Cause::TooFewNodes(nodes) => fewer_replicas(facts, &indexes, *nodes)
                    .map(|remedy| remedy.only_if(Precondition::NodeWillNotReturn))
                    .collect(),
                Cause::Rule(rule) => rule.lifted(facts, &indexes, Precondition::NodeWillNotReturn),
                Cause::Recovering => stop_waiting(facts, groups),
                _ => Vec::new(),
            });
        }
        finding
    }
}

fn stop_waiting(facts: &ClusterFacts, groups: &[&Group]) -> Vec<Remedy> {
    let is_delayed =
        |group: &&&Group| group.explanation().is_some_and(|why| why.can_allocate == "allocation_delayed");
    let why = "Copies the replicas to other nodes now, without waiting for the node. Remove the setting afterwards.";
    let body = json!({"index.unassigned.node_left.delayed_timeout": "0"});
    Remedy::index_settings(Risk::Reversible, facts, &indexes_of(groups.iter().filter(is_delayed)), body, why)
        .map(|remedy| remedy.only_if(Precondition::NodeWillNotReturn))
        .collect()
}

fn fewer_replicas(
    facts: &ClusterFacts,
    indexes: &BTreeSet<&str>,
    nodes: usize,
) -> impl Iterator<Item = Remedy> {
    let mut body = json!({"index.number_of_replicas": nodes.saturating_sub(1)});
    let range = |index| facts.index_settings.optional()?.value(index, "index.auto_expand_replicas");
    if indexes.iter().any(|index| range(index).is_some_and(|range| range != "false")) {
        body["index.auto_expand_replicas"] = false.into();
    }
    Remedy::index_settings(
        Risk::Reversible,
        facts,
        indexes,
        body,
        "Asks for no more copies than there are nodes. Adding data nodes instead keeps the spare copies.",
    )
}
