//! Nodes whose CPU is used up, and work that falls on one node or one shard.

use std::collections::BTreeMap;

use super::overload::hot_threads;
use crate::core::error::Result;
use crate::triage::case::Case;
use crate::triage::facts::ClusterFacts;
use crate::triage::facts::counters::Counter;
use crate::triage::facts::window::NodeWindow;
use crate::triage::report::{Finding, Harm, ReportBuilder};

const BUSY_PERCENT: f64 = 80.0;
const BUSY_HOST_PERCENT: u64 = 90;
/// A hot node is at least this busy, and this many times as busy as its peers.
const HOT_PERCENT: f64 = 40.0;
const HOT_NODE_FACTOR: f64 = 1.8;
/// Chance alone makes a few writes uneven, so a hot shard takes more of them, and a larger factor.
const HOT_SHARD_WRITES: u64 = 30;
const HOT_SHARD_FACTOR: u64 = 3;
/// A task that has run for this long shows that the load did not begin with the window.
const LASTING_MILLIS: i64 = 3000;

/// Returns how much of its processors the node's own process used, over the whole window if possible.
fn percent_used(facts: &ClusterFacts, node: &NodeWindow) -> Option<f64> {
    let processors = facts.node_info.optional().and_then(|all| all.get(node.id)?.processors);
    match (node.growth(Counter::ProcessClock), processors) {
        (elapsed @ 1.., Some(processors)) => Some(
            (100.0 * node.growth(Counter::CpuMillis) as f64 / (elapsed as f64 * processors as f64))
                .min(100.0),
        ),
        _ => node.latest.process_cpu_percent.map(|percent| percent as f64),
    }
}

pub fn saturation(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    let window = report.window(facts)?;
    report.read(&facts.node_info);
    let mut tasks = report.read(&facts.running_tasks).into_iter().flat_map(|running| &running.tasks);
    let has_costly_task = tasks
        .any(|task| task.running_millis >= LASTING_MILLIS && task.cpu_millis >= LASTING_MILLIS as u64 / 2);
    for node in window.nodes() {
        let used = percent_used(facts, &node).unwrap_or(0.0);
        let host = node.earlier.host_cpu_percent.min(node.latest.host_cpu_percent).unwrap_or(0);
        let evidence = format!(
            "{}: the process used {used:.0}% of its CPU, and the whole host at least {host}%",
            node.name()
        );
        if used >= BUSY_PERCENT {
            let cause = "Searches, indexing or merges take all the CPU that there is. Stop the costliest work, or add nodes.";
            let finding = Finding::warning("A node's CPU is used up", cause)
                .about([node.name()])
                .shown_by([evidence])
                .fixed_by([hot_threads()]);
            // One busy second harms nobody, unless work is waiting or it has gone on for longer.
            let is_waiting = |pool| {
                [node.earlier, node.latest]
                    .iter()
                    .all(|stats| stats.pools.get(pool).is_some_and(|pool| pool.queue >= 5))
            };
            if has_costly_task
                || is_waiting("search")
                || is_waiting("write")
                || window.length().as_secs() >= 5
            {
                report.add_symptom(Harm::TakesThreads, "cpu", finding.causing([Harm::TakesThreads]));
            } else {
                report.advise("cpu", finding);
            }
        } else if host >= BUSY_HOST_PERCENT {
            let cause = "Other processes on the host take CPU that the node may need.";
            report.advise(
                "host cpu",
                Finding::warning("A node's host has no CPU to spare", cause)
                    .about([node.name()])
                    .shown_by([evidence]),
            );
        }
    }
    Ok(())
}

pub fn hot_spots(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    let window = facts.window()?;
    let loads: Vec<_> = window.nodes().filter_map(|node| Some((node, percent_used(facts, &node)?))).collect();
    for (node, used) in loads.iter().filter(|(node, used)| *used >= HOT_PERCENT && node.latest.holds_shards())
    {
        let peers =
            loads.iter().filter(|(other, _)| other.id != node.id && other.latest.roles == node.latest.roles);
        let peers: Vec<_> = peers.map(|(_, used)| *used).collect();
        let mean = peers.iter().sum::<f64>() / peers.len().max(1) as f64;
        if !peers.is_empty() && *used >= mean * HOT_NODE_FACTOR {
            let cause = "It may hold more of the busy shards than its peers. index.routing.allocation.total_shards_per_node spreads an index.";
            let evidence = format!("{}: {used:.0}% CPU, against {mean:.0}% on its peers", node.name());
            report.advise(
                "hot node",
                Finding::warning("One node does much more work than its peers", cause)
                    .about([node.name()])
                    .shown_by([evidence]),
            );
        }
    }

    let mut writes_by_index: BTreeMap<&str, Vec<(u64, u32, &str)>> = BTreeMap::new();
    for node in window.nodes() {
        for (shard, work) in node.shards().filter(|(shard, _)| shard.primary) {
            writes_by_index.entry(&shard.index).or_default().push((work.indexed, shard.shard, node.name()));
        }
    }
    for (index, mut shards) in writes_by_index {
        shards.sort_unstable();
        let [.., (second, ..), (most, number, node)] = shards[..] else { continue };
        if most >= HOT_SHARD_WRITES && most >= second.saturating_mul(HOT_SHARD_FACTOR) {
            let cause = "Most documents have the same routing value or ID, so the other shards cannot share the work.";
            let evidence = format!(
                "{index}[{number}] on {node} took {most} writes in {:?}, and no other shard more than {second}",
                window.length()
            );
            let advice = Finding::warning("One shard takes most of an index's writes", cause);
            report.advise("hot shard", advice.about([index]).involving([node]).shown_by([evidence]));
        }
    }
    Ok(())
}
