//! What the cluster is working on, and what waits for its manager.

use std::collections::HashMap;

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
struct RawTask {
    node: String,
    id: u64,
    action: String,
    description: String,
    running_time_in_nanos: u64,
    cancellable: bool,
    cancelled: bool,
    parent_task_id: Option<String>,
    headers: Value,
    status: Value,
    resource_stats: Value,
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

/// A write's description can go on to quote its document or script, or a remote cluster's user.
pub(super) fn without_quotes(mut description: &str) -> String {
    for marker in ["source[", "doc[", "Script{", "script[", " username="] {
        description = description.split(marker).next().unwrap_or_default();
    }
    excerpt(description).into_owned()
}

pub(super) async fn read_pending(probe: &Probe, state: Option<&State>) -> Result<Vec<PendingTask>> {
    #[derive(Deserialize)]
    struct Reply {
        tasks: Vec<PendingTask>,
    }
    require_manager(state)?;
    Ok(probe.get::<Reply>("_cluster/pending_tasks").await?.tasks)
}

pub(super) async fn read_running(probe: &Probe) -> Result<RunningTasks> {
    #[derive(Deserialize)]
    struct Reply {
        tasks: Vec<RawTask>,
        #[serde(default)]
        node_failures: Vec<Value>,
    }
    let reply: Reply =
        probe.get(format!("_tasks?detailed=true&group_by=none&{}", probe.node_timeout())).await?;
    let mut tasks = fold_children(&reply.tasks);
    // A task that has only just begun is no finding, and its description may quote a query.
    tasks.retain(|task| task.running_millis >= 500 || task.asleep_millis > 0);
    Ok(RunningTasks { tasks, silent_nodes: reply.node_failures.len() })
}

/// Returns the tasks without a running parent, each with the cost of its whole family.
fn fold_children(all: &[RawTask]) -> Vec<Task> {
    let id = |task: &RawTask| format!("{}:{}", task.node, task.id);
    let by_id: HashMap<_, _> = all.iter().map(|task| (id(task), task)).collect();
    let mut roots = indexmap::IndexMap::new();
    for task in all {
        let ancestors =
            std::iter::successors(Some(task), |task| by_id.get(task.parent_task_id.as_ref()?).copied());
        // The bound only guards against a reply in which tasks are each other's parents.
        let root = ancestors.take(16).last().unwrap_or(task);
        let family = roots.entry(id(root)).or_insert_with(|| Task::from(root));
        let cost = |name: &str| task.resource_stats["total"][name].as_u64().unwrap_or(0);
        family.cpu_millis = family.cpu_millis.saturating_add(cost("cpu_time_in_nanos") / 1_000_000);
        family.allocated_bytes = family.allocated_bytes.saturating_add(cost("memory_in_bytes"));
    }
    roots.into_values().collect()
}
