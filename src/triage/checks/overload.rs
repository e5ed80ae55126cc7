//! Nodes that get more work than they can do: queues, rejections and backpressure.

use crate::core::error::Result;
use crate::time::span;
use crate::triage::case::Case;
use crate::triage::facts::counters::Counter;
use crate::triage::remedy::Remedy;
use crate::triage::report::{Finding, Harm, ReportBuilder, Severity};
use crate::triage::words::some_of;

const QUEUED_POOLS: [&str; 3] = ["search", "write", "management"];
const SHORTEST_QUEUE: i64 = 5;
/// A queue that drains quickly is only advice, and only from this length.
const LONG_QUEUE: i64 = 20;
const LONGEST_WAIT_MILLIS: i64 = 1000;

pub fn hot_threads() -> Remedy {
    Remedy::look("/_nodes/hot_threads", "Shows what the busy threads are doing.")
}

fn harm_of(pool: &str) -> Option<Harm> {
    match pool {
        "write" => Some(Harm::FailsWrites),
        "search" => Some(Harm::FailsSearches),
        _ => None,
    }
}

pub fn rejections(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    let window = report.window(facts)?;
    let mut past = Vec::new();
    for node in window.nodes() {
        for (name, pool) in node.latest.pools.iter().filter(|(_, pool)| pool.rejected > 0) {
            let rejected = node.growth_of(|node| Some(node.pools.get(name)?.rejected));
            if rejected == 0 {
                past.push(format!("{} by {name} on {}", pool.rejected, node.name()));
                continue;
            }
            let cause = format!(
                "More work arrives than the {name} pool can run or queue (thread_pool.{name}.queue_size). Slow the clients down."
            );
            let evidence = format!(
                "{}: {rejected} rejected in {:?}, {} since it started; {} running, {} queued",
                node.name(),
                window.length(),
                pool.rejected,
                pool.active,
                pool.queue
            );
            let severity = Severity::critical_if(harm_of(name).is_some());
            let finding = Finding::new(severity, format!("The {name} thread pool is rejecting work"), cause)
                .about([node.name()])
                .shown_by([evidence])
                .fixed_by([hot_threads()])
                .causing(harm_of(name));
            if name == "search" {
                report.add_symptom(Harm::TakesThreads, "pool search", finding);
            } else {
                report.add(format!("pool {name}"), finding);
            }
        }
    }
    if !past.is_empty() {
        report.remarks.push(format!(
            "Rejections since the nodes started, but none in the {:?} watched: {}.",
            window.length(),
            some_of(past)
        ));
    }
    Ok(())
}

pub fn queues(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    let window = report.window(facts)?;
    for node in window.nodes() {
        for name in QUEUED_POOLS {
            let Some((earlier, latest)) = node.earlier.pools.get(name).zip(node.latest.pools.get(name))
            else {
                continue;
            };
            let lasting = earlier.queue.min(latest.queue);
            if lasting < SHORTEST_QUEUE {
                continue;
            }
            let wait = (window.length().as_millis() as i64).saturating_mul(lasting)
                / node.completed(name).max(1) as i64;
            let cause = format!(
                "Work arrives faster than the {name} pool does it. Once the queue is full, requests are rejected."
            );
            let evidence = format!(
                "{}: {} queued, and then {}; each waits about {}",
                node.name(),
                earlier.queue,
                latest.queue,
                span(wait)
            );
            let finding = Finding::warning(format!("The {name} queue stays filled"), cause)
                .about([node.name()])
                .shown_by([evidence])
                .fixed_by([hot_threads()]);
            let root = format!("pool {name}");
            if wait < LONGEST_WAIT_MILLIS {
                if lasting >= LONG_QUEUE {
                    report.advise(root, finding);
                }
            } else if name == "search" {
                report.add_symptom(Harm::TakesThreads, root, finding);
            } else {
                report.add(root, finding);
            }
        }
    }
    Ok(())
}

pub fn backpressure(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    let window = report.window(facts)?;
    let limit = facts
        .settings
        .optional()
        .and_then(|settings| settings.get("indexing_pressure.memory.limit"))
        .unwrap_or("10%");
    for node in window.nodes() {
        let mut add = |root: &str, counter, finding: Finding| {
            let times = node.growth(counter);
            if times > 0 {
                let evidence = format!("{}: {times} in {:?}", node.name(), window.length());
                report.add(root, finding.about([node.name()]).shown_by([evidence]));
            }
        };
        let cause = format!(
            "Writes in flight need more than indexing_pressure.memory.limit={limit}, or segment replicas are too far behind. \
            Send smaller bulk requests, or fewer at once."
        );
        let finding =
            Finding::critical("Indexing pressure is rejecting writes", cause).causing([Harm::FailsWrites]);
        add("indexing pressure", Counter::IndexingPressureRejections, finding);

        let cause = "The node's CPU or disk is past a limit under admission_control. Slow the clients down, or add nodes.";
        let finding = Finding::critical("Admission control is rejecting requests", cause)
            .causing([Harm::FailsWrites, Harm::FailsSearches]);
        if facts.settings.optional().and_then(|settings| settings.get("admission_control.transport.mode"))
            == Some("enforced")
        {
            add("admission control", Counter::AdmissionRejections, finding);
        }

        let cause = "The node is short of CPU or heap, so it cancels its costliest searches (search_backpressure.mode=enforced). Make them cheaper.";
        let finding = Finding::warning("Search backpressure is cancelling searches", cause)
            .causing([Harm::FailsSearches]);
        if node.latest.enforces_backpressure {
            add("search backpressure", Counter::BackpressureCancellations, finding);
        }
    }
    Ok(())
}
