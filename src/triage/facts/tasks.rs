//! What the cluster is working on, and what waits for its manager.

use serde::Deserialize;
use serde_json::Value;

use super::Probe;
use crate::core::error::Result;

#[derive(Deserialize)]
pub struct PendingTask {
    pub source: String,
    pub time_in_queue_millis: i64,
}

#[derive(Deserialize)]
pub struct RunningTasks {
    pub tasks: Vec<Task>,
    #[serde(default)]
    pub node_failures: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Task {
    pub node: String,
    pub id: u64,
    pub action: String,
    pub description: String,
    pub running_time_in_nanos: u64,
    pub cancellable: bool,
    pub cancelled: bool,
    pub parent_task_id: Option<String>,
    pub status: Value,
}

impl Probe {
    pub(super) async fn pending_tasks(&self) -> Result<Vec<PendingTask>> {
        #[derive(Deserialize)]
        struct Queue {
            tasks: Vec<PendingTask>,
        }
        Ok(self.get::<Queue>("_cluster/pending_tasks").await?.tasks)
    }

    pub(super) async fn running_tasks(&self) -> Result<RunningTasks> {
        self.get(format!(
            "_tasks?detailed=true&group_by=none&{}&filter_path=-tasks.resource_stats",
            self.node_timeout()
        ))
        .await
    }
}
