//! What the cluster is working on, and what waits for its manager.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::probe::Probe;
use super::state::{State, require_manager};
use crate::core::error::{Result, excerpt};

#[derive(Serialize, Deserialize)]
pub struct PendingTask {
    pub source: String,
    pub time_in_queue_millis: i64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct RunningTasks {
    /// A task's children are not listed, but count towards its cost.
    pub tasks: Vec<Task>,
    pub silent_nodes: usize,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Task {
    pub node: String,
    pub number: u64,
    pub action: String,
    pub description: String,
    pub running_millis: i64,
    pub cancellable: bool,
    pub cancelled: bool,
    /// The `X-Opaque-Id` header of the request that started it.
    pub opaque_id: Option<String>,
    pub cpu_millis: u64,
    pub allocated_bytes: u64,
    /// Every node answered, and each thread that has worked for it or its children is done.
    pub is_idle: bool,
    /// How much longer a throttled task sleeps, and the rate that it is throttled to.
    pub asleep_millis: i64,
    pub requests_per_second: f64,
}

impl Task {
    pub fn id(&self) -> String {
        format!("{}:{}", self.node, self.number)
    }

    pub fn is_search(&self) -> bool {
        self.action.starts_with("indices:data/read/")
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct RawTask {
    node: String,
    id: u64,
    pub action: String,
    pub description: String,
    running_time_in_nanos: u64,
    cancellable: bool,
    cancelled: bool,
    parent_task_id: Option<String>,
    pub headers: Value,
    status: Value,
    resource_stats: Value,
}

impl RawTask {
    pub fn id(&self) -> String {
        format!("{}:{}", self.node, self.id)
    }

    pub fn cpu_millis(&self) -> u64 {
        self.resource_stats["total"]["cpu_time_in_nanos"].as_u64().unwrap_or(0) / 1_000_000
    }
}

impl From<&RawTask> for Task {
    fn from(raw: &RawTask) -> Self {
        let mut task = Self {
            node: raw.node.clone(),
            number: raw.id,
            action: raw.action.clone(),
            running_millis: (raw.running_time_in_nanos / 1_000_000) as i64,
            cancellable: raw.cancellable,
            cancelled: raw.cancelled,
            opaque_id: raw.headers["X-Opaque-Id"].as_str().map(str::to_owned),
            asleep_millis: raw.status["throttled_until_millis"].as_i64().unwrap_or(0),
            requests_per_second: raw.status["requests_per_second"].as_f64().unwrap_or(0.0),
            ..Self::default()
        };
        task.description = if task.is_search() {
            excerpt(&raw.description).into_owned()
        } else {
            without_quotes(&raw.description)
        };
        task
    }
}

/// A write's description can go on to quote its document or script, or the query and the user for a remote cluster.
pub(super) fn without_quotes(whole: &str) -> String {
    let mut description = whole;
    for marker in ["source[", "doc[", "Script{", "script[", " query=", " username="] {
        description = description.split(marker).next().unwrap_or_default();
    }
    let mut text = excerpt(description).into_owned();
    let is_a_cut_reindex = whole.starts_with("reindex from") && description.len() < whole.len();
    if let Some((_, destination)) = whole.rsplit_once(" to [").filter(|_| is_a_cut_reindex) {
        text += &format!("… to [{}", excerpt(destination));
    }
    text
}

pub(super) async fn read_pending(probe: &Probe, state: Option<&State>) -> Result<Vec<PendingTask>> {
    #[derive(Deserialize)]
    struct Reply {
        tasks: Vec<PendingTask>,
    }
    require_manager(state)?;
    Ok(probe.get::<Reply>("_cluster/pending_tasks").await?.tasks)
}

/// Returns the running tasks, and how many nodes did not list theirs. `filter` is added to the query.
pub(super) async fn list(probe: &Probe, filter: &str) -> Result<(Vec<RawTask>, usize)> {
    #[derive(Deserialize)]
    struct Reply {
        tasks: Vec<RawTask>,
        #[serde(default)]
        node_failures: Vec<Value>,
    }
    let reply: Reply =
        probe.get(format!("_tasks?detailed=true&group_by=none&{}{filter}", probe.node_timeout())).await?;
    Ok((reply.tasks, reply.node_failures.len()))
}

pub(super) async fn read_running(probe: &Probe) -> Result<RunningTasks> {
    let (all, silent_nodes) = list(probe, "").await?;
    let mut tasks = Vec::new();
    for (root, members) in families(&all).into_values() {
        let mut task = Task::from(root);
        task.is_idle = silent_nodes == 0 && holds_no_thread(&members);
        for member in members {
            let allocated = member.resource_stats["total"]["memory_in_bytes"].as_u64().unwrap_or(0);
            task.cpu_millis = task.cpu_millis.saturating_add(member.cpu_millis());
            task.allocated_bytes = task.allocated_bytes.saturating_add(allocated);
        }
        tasks.push(task);
    }
    // A task that has only just begun is no finding, and its description may quote a query.
    tasks.retain(|task| task.running_millis >= 500 || task.asleep_millis > 0);
    Ok(RunningTasks { tasks, silent_nodes })
}

/// A node that does not track its tasks' threads reports no executions either, which proves nothing.
fn holds_no_thread(family: &[&RawTask]) -> bool {
    family.iter().all(|task| {
        let threads = &task.resource_stats["thread_info"];
        threads["thread_executions"].as_u64() > Some(0) && threads["active_threads"] == 0
    })
}

/// Returns each task without a running parent, by its ID, with its whole family.
pub(super) fn families(all: &[RawTask]) -> IndexMap<String, (&RawTask, Vec<&RawTask>)> {
    let by_id: HashMap<_, _> = all.iter().map(|task| (task.id(), task)).collect();
    let mut families = IndexMap::new();
    for task in all {
        let ancestors =
            std::iter::successors(Some(task), |task| by_id.get(task.parent_task_id.as_ref()?).copied());
        // The bound only guards against a reply in which tasks are each other's parents.
        let root = ancestors.take(16).last().unwrap_or(task);
        families.entry(root.id()).or_insert((root, Vec::new())).1.push(task);
    }
    families
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{RawTask, holds_no_thread};

    fn with_threads(executions: u64, active: u64) -> RawTask {
        let threads = json!({"thread_executions": executions, "active_threads": active});
        RawTask { resource_stats: json!({"thread_info": threads}), ..RawTask::default() }
    }

    #[test]
    fn a_task_is_idle_only_if_its_whole_family_is_known_to_be() {
        let done = with_threads(2, 0);
        assert!(holds_no_thread(&[&done]));
        for child in [with_threads(1, 1), with_threads(0, 0), RawTask::default()] {
            assert!(!holds_no_thread(&[&done, &child]));
        }
    }
}
