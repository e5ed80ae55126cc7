//! Whether the cluster answers, has a manager, and has all of its nodes.

use indexmap::IndexSet;

use crate::cluster::hosting::Hosting;
use crate::core::error::Result;
use crate::core::gap::Gap;
use crate::time::{MINUTE, span};
use crate::triage::case::Case;
use crate::triage::facts::ClusterFacts;
use crate::triage::facts::sample::Sample;
use crate::triage::remedy::Remedy;
use crate::triage::report::{Finding, Harm, MISSING_NODES, ReportBuilder, SILENT_NODES, UNREACHABLE};
use crate::triage::words::{count, some_of};

pub const ELECTIONS: &str = "elections";
/// A voter that has never joined is listed under this, followed by its name.
const PLACEHOLDER: &str = "{bootstrap-placeholder}-";
const RECENT_RESTART_MILLIS: u64 = 10 * MINUTE.unsigned_abs();
/// Nodes that start within this long of each other were started together.
const STARTED_TOGETHER_MILLIS: u64 = 15_000;

pub fn availability(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    if let Some(error) =
        facts.health.error().filter(|error| error.is_silence() && facts.state.error().is_some())
    {
        let finding = Finding::critical("The cluster cannot be reached", &error.message);
        report.add(UNREACHABLE, finding.causing([Harm::FailsWrites, Harm::FailsSearches]));
    }
    if facts.platform.hosting == Hosting::AmazonServerless {
        let remark = "This is Amazon OpenSearch Serverless, which shows no nodes, shards or settings. Its health is in CloudWatch.";
        report.remarks.push(remark.to_owned());
    }
    let state = facts.state.required()?;
    let silent = Vec::from_iter(facts.sample.optional().into_iter().flat_map(Sample::unresponsive));
    let silent_names = silent.iter().map(|id| state.node_name(id));
    if !state.has_manager() {
        let cause = "Too few of the nodes that can be the cluster manager are running, or they cannot reach each other. \
            Start the missing nodes with their data. The other nodes' logs name them, after \"cluster-manager not discovered\". \
            If they have a manager, only the node that was asked has been dropped, as when its data folder is read-only.";
        let finding = Finding::critical("The cluster has no cluster manager, so it takes no writes", cause)
            .about(silent_names)
            .about(describe_absent(facts, &absent_voters(facts)))
            .shown_by([
                "The rest of this report is the last state that the node which was asked had heard of.",
            ])
            .fixed_by([Remedy::look(
                "/_cluster/health?local=true",
                "Start the missing nodes. This shows when there is a manager again.",
            )])
            .causing([Harm::FailsWrites, Harm::FailsSearches]);
        report.add(MISSING_NODES, finding);
    } else if !silent.is_empty() {
        let cause = "They are in the cluster's state but gave no statistics. They may be stopped, cut off, or paused for garbage collection.";
        let finding = Finding::critical(format!("No answer from {}", count(silent.len(), "node")), cause);
        report
            .add(SILENT_NODES, finding.about(silent_names).causing([Harm::FailsWrites, Harm::FailsSearches]));
    }
    // Without statistics, a silent node would have gone unnoticed.
    let slow = &facts.sample.required()?.slow;
    if !slow.is_empty() {
        let names = some_of(slow.iter().map(|id| state.node_name(id)));
        report.gap(Gap::Skipped(format!("{names} answers, but was too slow with its statistics.")));
    }
    Ok(())
}

/// Returns the IDs of the nodes that vote for the cluster manager, but are not in the cluster.
pub fn absent_voters(facts: &ClusterFacts) -> Vec<&str> {
    let Some((coordination, state)) = facts.coordination.optional().zip(facts.state.optional()) else {
        return Vec::new();
    };
    coordination.voters.iter().filter(|id| !state.nodes.contains_key(*id)).map(String::as_str).collect()
}

/// Returns the IDs of the nodes that have left shards behind or that vote, and are not in the cluster.
pub fn absent_nodes(facts: &ClusterFacts) -> Vec<&str> {
    let groups = facts.allocation.optional().into_iter().flat_map(|allocation| &allocation.groups);
    let absent: IndexSet<_> =
        groups.filter_map(|group| group.departed_node.as_deref()).chain(absent_voters(facts)).collect();
    Vec::from_iter(absent)
}

/// Returns the names of absent nodes where the watcher has seen them, and otherwise their IDs. A node's
/// name leaves with it, but the list that the cluster was first formed from often still has it.
pub fn describe_absent<'a>(facts: &'a ClusterFacts, ids: &[&'a str]) -> IndexSet<&'a str> {
    let names = facts.watched.optional().map(|watched| &watched.node_names);
    let describe = |id: &&'a str| {
        let told = facts.outsiders.optional().and_then(|outsiders| outsiders.get(*id));
        told.or(names.and_then(|names| names.get(*id)))
            .map_or(id.trim_start_matches(PLACEHOLDER), String::as_str)
    };
    let mut described: IndexSet<_> = ids.iter().map(describe).collect();
    let Some((settings, state)) = facts.settings.optional().zip(facts.state.optional()) else {
        return described;
    };
    let lists = settings.under("cluster.initial_");
    let founders: IndexSet<_> = lists.values().flat_map(|list| list.split(',')).collect();
    let (present, absent): (Vec<&str>, Vec<&str>) =
        founders.into_iter().partition(|name| state.nodes.values().any(|node| node.name == *name));
    let voters = absent_voters(facts);
    // The list may have addresses instead, or nodes that were replaced long ago.
    if !present.is_empty() && absent.len() == voters.len() && voters.iter().all(|voter| ids.contains(voter)) {
        described.extend(absent);
    }
    described
}

/// Says how absent nodes get back. One that the cluster has dropped may well be running.
pub fn way_back(facts: &ClusterFacts, ids: &[&str]) -> &'static str {
    if facts.outsiders.optional().is_some_and(|outsiders| ids.iter().any(|id| outsiders.contains_key(*id))) {
        "It is running and answers, so it was dropped. Check that its data folder can be written, as \"health check failed\" in its log \
        would say, and that it reaches the other nodes. It then joins by itself."
    } else {
        "If it is stopped, start it with its data. If it is running, check that its data folder can be written, and that it reaches the other nodes."
    }
}

/// Returns the first fix for anything that absent nodes cause.
pub fn bring_back(facts: &ClusterFacts, ids: &[&str]) -> Remedy {
    Remedy::look(
        "/_cat/nodes?v",
        format!("{} That loses nothing. This shows when it has joined.", way_back(facts, ids)),
    )
}

pub fn missing_voters(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    let coordination = facts.coordination.required()?;
    let state = facts.state.required()?;
    let absent = absent_voters(facts);
    if absent.is_empty() || !state.has_manager() {
        return Ok(());
    }
    let voters = coordination.voters.len();
    let to_spare = (voters - absent.len()).saturating_sub(voters / 2 + 1);
    let margin =
        if to_spare == 0 { "one more loss stops the cluster" } else { "the cluster still has a majority" };
    let nodes = describe_absent(facts, &absent);
    let summary =
        format!("{} of the {voters} nodes that elect the cluster manager left: {margin}", absent.len());
    let cause = format!("The node {} left the cluster. {}", some_of(&nodes), way_back(facts, &absent));
    report.add_effect(
        MISSING_NODES,
        MISSING_NODES,
        Finding::warning(summary, cause).about(nodes).fixed_by([bring_back(facts, &absent)]),
    );
    Ok(())
}

pub fn elections(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    let window = facts.window()?;
    let Some((before, after)) = window.earlier.term.zip(window.latest.term) else { return Ok(()) };
    let elections = after.saturating_sub(before) as usize;
    let cause = "A manager that misses its peers' checks is replaced. Look for long garbage collections on it, and at the network.";
    let summary = format!("{} of a cluster manager in {:?}", count(elections, "election"), window.length());
    let finding =
        Finding::warning(summary, cause).shown_by([format!("The term rose from {before} to {after}.")]);
    match elections {
        0 => {}
        1 => report.advise(ELECTIONS, finding),
        _ => report.add_effect(MISSING_NODES, ELECTIONS, finding),
    }
    Ok(())
}

/// Returns each node that started lately, in a cluster that was there before it, with its uptime.
pub fn restarted_lately(facts: &ClusterFacts) -> Vec<(&str, i64)> {
    let Some(sample) = facts.sample.optional() else { return Vec::new() };
    let longest_uptime = sample.nodes.values().filter_map(|node| node.uptime_millis).max().unwrap_or(0);
    let first_index = facts
        .index_settings
        .optional()
        .and_then(|settings| settings.iter().filter_map(|(index, _)| settings.created(index)).min());
    let mut restarted = Vec::new();
    for node in sample.nodes.values() {
        let Some(uptime) = node.uptime_millis.filter(|uptime| *uptime < RECENT_RESTART_MILLIS) else {
            continue;
        };
        let started = sample.at.saturating_sub(uptime as i64);
        if uptime + STARTED_TOGETHER_MILLIS < longest_uptime
            || first_index.is_some_and(|created| created < started)
        {
            restarted.push((node.name.as_str(), uptime as i64));
        }
    }
    restarted
}

pub fn restarts(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    facts.sample.required()?;
    for (node, uptime) in restarted_lately(facts) {
        let cause = "If nobody restarted or added it, look in its log and the system's for a crash or an out-of-memory kill.";
        let advice = Finding::warning("A node restarted or joined lately", cause);
        report.advise(
            "restarts",
            advice.about([node]).shown_by([format!("{node} started {} ago.", span(uptime))]),
        );
    }
    Ok(())
}

pub fn quorum(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    let sample = facts.sample.required()?;
    let eligible: Vec<_> =
        sample.nodes.values().filter(|node| node.may_be_manager()).map(|node| &node.name).collect();
    if eligible.len() < 3 && sample.silent.is_empty() && absent_voters(facts).is_empty() {
        let summary = format!("Only {} can be the cluster manager", count(eligible.len(), "node"));
        let cause = "An election takes a majority, so the cluster outlives the loss of any one node only if three have the role cluster_manager.";
        report.advise("quorum", Finding::warning(summary, cause).about(eligible));
    }
    Ok(())
}
