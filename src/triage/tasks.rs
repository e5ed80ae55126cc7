//! Work that waits for the cluster manager, or does not end.

use std::collections::HashSet;
use std::time::Duration;

use super::fix::Fix;
use super::words::{count, span};
use super::{Case, Finding, ReportBuilder, Severity, known};
use crate::core::error::{Error, Result};
use crate::expr::uri;
use crate::triage::facts::Task;

/// By then most requests to the cluster manager have timed out.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// Long by nature. `[c]` marks the tasks that run for as long as their node does.
const LONG_LIVED: [&str; 6] =
    ["[c]", "internal:", "forcemerge", "cluster:admin/snapshot/", "cluster:monitor/", "/replication"];

pub fn pending(Case { vitals, stuck, .. }: &Case, sheet: &mut ReportBuilder) -> Result<()> {
    let queue = known(&vitals.pending)?;
    let oldest = queue.iter().max_by_key(|task| task.time_in_queue_millis);
    if let Some(oldest) =
        oldest.filter(|task| task.time_in_queue_millis >= LONGEST_WAIT.min(*stuck).as_millis() as i64)
    {
        let summary = format!(
            "{} waiting for the cluster manager, the oldest for {}",
            count(queue.len(), "change"),
            span(oldest.time_in_queue_millis)
        );
        let cause = "The cluster manager applies changes more slowly than they arrive, or a node is slow to acknowledge them.";
        sheet.add(
            "pending tasks",
            Finding::new(Severity::Warning, summary, cause)
                .shown_by([oldest].into_iter().chain(queue).map(|task| &task.source)),
        );
    }
    Ok(())
}

pub fn stuck(Case { vitals, stuck, .. }: &Case, sheet: &mut ReportBuilder) -> Result<()> {
    let running = known(&vitals.tasks)?;
    if !running.node_failures.is_empty() {
        sheet.could_not_check(&Error::internal(format!(
            "{} did not list tasks.",
            count(running.node_failures.len(), "node")
        )));
    }
    let id = |task: &Task| format!("{}:{}", task.node, task.id);
    let ids: HashSet<_> = running.tasks.iter().map(id).collect();
    let is_child = |task: &Task| task.parent_task_id.as_ref().is_some_and(|parent| ids.contains(parent));
    for task in running
        .tasks
        .iter()
        .filter(|task| !is_child(task) && !LONG_LIVED.iter().any(|kind| task.action.contains(kind)))
    {
        let age = (task.running_time_in_nanos / 1_000_000) as i64;
        let asleep = task.status["throttled_until_millis"].as_i64().unwrap_or(0);
        if age.saturating_add(asleep) < stuck.as_millis() as i64 {
            continue;
        }
        let cause = match (task.cancelled, asleep) {
            (true, _) => "It was cancelled, but has not stopped.".to_owned(),
            (_, 1..) => format!(
                "It is throttled by requests_per_second={}, and sleeps for {} more.",
                task.status["requests_per_second"],
                span(asleep)
            ),
            _ => format!(
                "It has not ended within {}. GET _tasks/{} shows whether it gets on.",
                span(stuck.as_millis() as i64),
                id(task)
            ),
        };
        let why = "Stops it. What it has written or deleted so far stays so.";
        let cancel = uri::segment(&id(task))
            .filter(|_| task.cancellable && !task.cancelled)
            .map(|id| Fix::new("POST", format!("/_tasks/{}/_cancel", id.replace("%3A", ":")), None, why));
        let node = vitals
            .state
            .as_ref()
            .ok()
            .and_then(|state| state.nodes.get(&task.node))
            .map_or(&task.node, |node| &node.name);
        let finding = Finding::new(
            Severity::Warning,
            format!("The task {} has been running for {}", task.action, span(age)),
            cause,
        );
        sheet.add(
            id(task),
            finding
                .about([node.clone(), id(task)])
                .shown_by(Some(&task.description).filter(|text| !text.is_empty()))
                .fixed_by(cancel),
        );
    }
    Ok(())
}
