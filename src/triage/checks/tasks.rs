//! Work that waits for the cluster manager, or does not end.

use std::time::Duration;

use crate::core::error::Result;
use crate::core::gap::Gap;
use crate::expr::java::byte_size;
use crate::time::span;
use crate::triage::case::Case;
use crate::triage::facts::tasks::Task;
use crate::triage::remedy::{Action, Remedy, Risk};
use crate::triage::report::{Finding, Harm, ReportBuilder, SILENT_NODES};
use crate::triage::words::count;

/// By then most requests to the cluster manager have timed out.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const LONGEST_SEARCH: Duration = Duration::from_secs(30);
/// These are long by nature. `[c]` marks the tasks that run for as long as their node does.
const LONG_LIVED: [&str; 6] =
    ["[c]", "internal:", "forcemerge", "cluster:admin/snapshot/", "cluster:monitor/", "/replication"];
/// A node can leave this upkeep of its shards behind for ever. No client sent it, and it cannot be cancelled.
const UPKEEP: [&str; 2] = ["retention_lease_", "indices:admin/seq_no/"];

pub fn pending(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let queue = case.facts.pending_tasks.required()?;
    let oldest = queue.iter().max_by_key(|task| task.time_in_queue_millis);
    if let Some(oldest) = oldest.filter(|task| task.time_in_queue_millis >= case.patience(LONGEST_WAIT)) {
        let summary = format!(
            "{} waiting for the cluster manager, the oldest for {}",
            count(queue.len(), "change"),
            span(oldest.time_in_queue_millis)
        );
        let cause = "The cluster manager applies changes more slowly than they arrive, or a node is slow to acknowledge them.";
        let sources = [oldest].into_iter().chain(queue).map(|task| &task.source);
        report.add_effect(SILENT_NODES, "pending tasks", Finding::warning(summary, cause).shown_by(sources));
    }
    Ok(())
}

/// Returns the tasks that are expected to end soon.
fn short_lived<'a>(
    case: &'a Case,
    report: &mut ReportBuilder,
) -> Result<impl Iterator<Item = &'a Task> + use<'a>> {
    let running = case.facts.running_tasks.required()?;
    if running.silent_nodes > 0 {
        report.gap(Gap::Skipped(format!("{} did not list tasks.", count(running.silent_nodes, "node"))));
    }
    Ok(running
        .tasks
        .iter()
        .filter(|task| !LONG_LIVED.iter().chain(&UPKEEP).any(|kind| task.action.contains(kind))))
}

fn cancel(task: &Task, why: &str) -> Option<Remedy> {
    let action = Action::CancelTask { node_id: task.node.clone(), number: task.number };
    (task.cancellable && !task.cancelled).then(|| Remedy::new(Risk::Irreversible, action, why))
}

fn node_of<'a>(case: &'a Case, task: &'a Task) -> &'a str {
    case.facts.state.optional().map_or(&task.node, |state| state.node_name(&task.node))
}

pub fn long_searches(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let is_long = |task: &&Task| task.is_search() && task.running_millis >= case.patience(LONGEST_SEARCH);
    for task in short_lived(case, report)?.filter(is_long) {
        // A search is described as `indices[a,b], search_type[...], source[...]`.
        let list = task.description.split_once("indices[").and_then(|(_, rest)| rest.split(']').next());
        let indexes = list.filter(|list| !list.is_empty()).unwrap_or("*");
        let sender =
            task.opaque_id.as_ref().map_or("no X-Opaque-Id".to_owned(), |id| format!("the X-Opaque-Id {id}"));
        let is_left_over = task.cancelled && task.is_idle;
        let state = if is_left_over {
            " It was cancelled and holds no thread, but the node still lists it."
        } else if task.cancelled {
            " It was cancelled, but has not stopped."
        } else {
            ""
        };
        let cause = format!(
            "It was sent with {sender}, and has used {} ms of CPU and allocated {} so far.{state}",
            task.cpu_millis,
            byte_size(task.allocated_bytes),
        );
        let finding = Finding::warning(
            format!("A search of {indexes} has been running for {}", span(task.running_millis)),
            cause,
        )
        .about(indexes.split(','))
        .involving([node_of(case, task), &task.id()])
        .shown_by([&task.description])
        .fixed_by(cancel(task, "Stops the search. Its client gets an error, and may send it again."))
        .causing([Harm::TakesThreads]);
        if is_left_over {
            report.advise(format!("task {}", task.id()), finding);
        } else {
            report.add(format!("task {}", task.id()), finding);
        }
    }
    Ok(())
}

pub fn stuck(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let limit = case.stuck.as_millis() as i64;
    let is_stuck =
        |task: &&Task| !task.is_search() && task.running_millis.saturating_add(task.asleep_millis) >= limit;
    for task in short_lived(case, report)?.filter(is_stuck) {
        let cause = if task.cancelled {
            "It was cancelled, but has not stopped.".to_owned()
        } else if task.asleep_millis > 0 {
            format!(
                "It is throttled by requests_per_second={}, and sleeps for {} more.",
                task.requests_per_second,
                span(task.asleep_millis)
            )
        } else {
            format!(
                "It has not ended within {}. GET _tasks/{} shows whether it gets on.",
                span(limit),
                task.id()
            )
        };
        let finding = Finding::warning(
            format!("The task {} has been running for {}", task.action, span(task.running_millis)),
            cause,
        )
        .involving([node_of(case, task)])
        .about([task.id()])
        .shown_by(Some(&task.description).filter(|text| !text.is_empty()))
        .fixed_by(cancel(task, "Stops it. What it has written or deleted so far stays so."));
        report.add(format!("task {}", task.id()), finding);
    }
    Ok(())
}
