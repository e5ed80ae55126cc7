//! The stored tasks that report on work in the background. Nothing here runs that work.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::Caller;
use crate::core::error::{Code, Error, Result};
use crate::expr::query::{Kind, Mapping};
use crate::store::{Collection, Matches, Record, Revision, SearchRequest, Selection, Store};
use crate::time::now_in_millis;

/// In a shared store, a running task renews `last_update_time` this often.
const HEARTBEAT: Duration = Duration::from_secs(5);
/// A task of another replica counts as lost once its heartbeat is this old.
pub const LOST_AFTER: Duration = Duration::from_secs(15);

const MAPPING: Mapping = &[
    ("task_type", Kind::Keyword),
    ("model_id", Kind::Keyword),
    ("function_name", Kind::Keyword),
    ("state", Kind::Keyword),
    ("worker_node", Kind::Keyword),
    ("is_async", Kind::Keyword),
    ("create_time", Kind::Date),
    ("last_update_time", Kind::Date),
    ("response", Kind::Flat),
];

/// A task as it is stored and shown. Its times are in epoch milliseconds.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Task {
    #[serde(skip_serializing_if = "Option::is_none")]
    model_id: Option<String>,
    task_type: TaskType,
    function_name: Function,
    pub state: State,
    worker_node: Vec<String>,
    create_time: i64,
    last_update_time: i64,
    is_async: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub response: Option<TaskResponse>,
    /// Another replica sets this to stop the task. It is never shown.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    cancel_requested: bool,
    /// What a newer replica has added survives a write by this one.
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum TaskType {
    #[default]
    AgentExecution,
    RegisterModel,
    DeployModel,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Function {
    #[default]
    Agent,
    Remote,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum State {
    /// Upstream leaves an agent's task in this state until it ends.
    #[default]
    #[serde(rename = "CREATED")]
    Running,
    Completed,
    Failed,
    Cancelled,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskResponse {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_interaction_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    executor_agent_memory_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    executor_agent_parent_interaction_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    inference_results: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error_message: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

/// How a task's work ended.
pub struct Ending {
    /// The results are kept in the shape in which they are shown.
    pub outcome: Result<Value>,
    pub notes: Vec<String>,
}

/// What the store says to the server that runs a task.
pub enum Instruction {
    Continue,
    /// The task was cancelled or deleted through another replica.
    Stop,
}

pub struct Tasks {
    store: Arc<dyn Store>,
    node_id: String,
    /// The endings that the store has not accepted yet, by task ID.
    unsaved: Mutex<HashMap<String, Arc<Ending>>>,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "CREATED",
            Self::Completed => "COMPLETED",
            Self::Failed => "FAILED",
            Self::Cancelled => "CANCELLED",
        }
    }
}

impl Ending {
    fn failed(message: impl Into<String>) -> Self {
        Self { outcome: Err(Error::internal(message)), notes: Vec::new() }
    }
}

impl Task {
    fn end(&mut self, ending: &Ending) {
        let response = self.response.get_or_insert_default();
        response.notes = ending.notes.clone();
        match &ending.outcome {
            Ok(results) => {
                self.state = State::Completed;
                response.inference_results = Some(results.clone());
                let result_of = |name: &str| {
                    let entry =
                        results[0]["output"].as_array()?.iter().find(|entry| entry["name"] == name)?;
                    entry["result"].as_str().map(str::to_owned)
                };
                response.executor_agent_memory_id = result_of("executor_agent_memory_id");
                response.executor_agent_parent_interaction_id =
                    result_of("executor_agent_parent_interaction_id");
            }
            Err(error) => {
                self.state = if error.code == Code::Cancelled { State::Cancelled } else { State::Failed };
                response.error_message = Some(error.message.clone());
            }
        }
    }

    fn silent_for(&self) -> Duration {
        Duration::from_millis(now_in_millis().saturating_sub(self.last_update_time).max(0).unsigned_abs())
    }
}

impl Tasks {
    pub fn new(store: Arc<dyn Store>, node_id: String) -> Self {
        Self { store, node_id, unsaved: Mutex::default() }
    }

    /// Whether other replicas can see, cancel and run tasks too.
    pub fn are_shared(&self) -> bool {
        self.store.is_shared()
    }

    /// Stores the task of a run that this server is about to start, and returns its ID.
    pub async fn create(&self, response: TaskResponse, caller: &Caller) -> Result<String> {
        let task = Task { is_async: true, response: Some(response), ..self.new_task() };
        self.store.insert(Collection::Tasks, caller.record(json!(task))).await
    }

    /// Upstream registers and deploys models as tasks. Here they have ended before anyone can ask.
    pub async fn create_completed(
        &self,
        task_type: TaskType,
        model_id: &str,
        caller: &Caller,
    ) -> Result<String> {
        let task = Task {
            model_id: Some(model_id.to_owned()),
            task_type,
            function_name: Function::Remote,
            state: State::Completed,
            ..self.new_task()
        };
        self.store.insert(Collection::Tasks, caller.record(json!(task))).await
    }

    fn new_task(&self) -> Task {
        let time = now_in_millis();
        Task {
            worker_node: vec![self.node_id.clone()],
            create_time: time,
            last_update_time: time,
            ..Task::default()
        }
    }

    /// Someone else's task is not found, so that IDs reveal nothing.
    pub async fn get(&self, id: &str, caller: &Caller) -> Result<Task> {
        // This is looked up first, because the ending leaves `unsaved` only after it has been stored.
        let unsaved = self.unsaved().get(id).cloned();
        match self.store.get(Collection::Tasks, id).await? {
            Some(record) if caller.owns(&record.owner) => self.current(&record, unsaved.as_deref()),
            _ => Err(not_found()),
        }
    }

    pub async fn search(&self, body: &Value, caller: &Caller) -> Result<Matches> {
        let unsaved = self.unsaved().clone();
        let view = |record: Record| match self.current(&record, unsaved.get(&record.id).map(Arc::as_ref)) {
            Ok(task) => Some(record.with_body(json!(task))),
            // One odd record must not fail every search, so it is searched as it is stored.
            Err(_) => Some(record),
        };
        let selection = caller.own_records(Collection::Tasks);
        let time_limit = caller.cluster.limits().run_time;
        self.store.search(SearchRequest { selection, body, mapping: MAPPING, time_limit }, view).await
    }

    /// Returns a task as it is to be shown, which its record alone does not tell while it says `Running`.
    fn current(&self, record: &Record, unsaved: Option<&Ending>) -> Result<Task> {
        let mut task = record.typed::<Task>()?.body;
        task.cancel_requested = false;
        if task.state != State::Running {
            return Ok(task);
        }
        let is_here = task.worker_node.contains(&self.node_id);
        let is_on_another_replica = self.are_shared() && task.silent_for() < LOST_AFTER;
        if let Some(ending) = unsaved {
            task.end(ending);
        } else if !is_here && !is_on_another_replica {
            task.end(&Ending::failed(
                "masthand stopped while the task was running. Some of its steps may have run.",
            ));
        }
        Ok(task)
    }

    /// Stores how a task ended. If that fails, this server shows the ending all the same, and
    /// `keep_saving` has to be called.
    pub async fn end(&self, id: &str, ending: Ending) -> Result<()> {
        let saved = self.save(id, &ending).await;
        if saved.is_err() {
            self.unsaved().insert(id.to_owned(), Arc::new(ending));
        }
        saved
    }

    /// Returns once the store has accepted the task's ending, however long that takes.
    pub async fn keep_saving(&self, id: &str) {
        let Some(ending) = self.unsaved().get(id).cloned() else { return };
        let pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(100))
            .with_max_delay(Duration::from_secs(2))
            .without_max_times();
        if (|| self.save(id, &ending)).retry(pauses).await.is_ok() {
            self.unsaved().remove(id);
        }
    }

    async fn save(&self, id: &str, ending: &Ending) -> Result<()> {
        let write = |ending| {
            self.change(id, move |task| {
                task.end(ending);
                task.last_update_time = now_in_millis();
            })
        };
        let too_large = Ending::failed(
            "The run ended, but its result is larger than the store accepts. Narrow it, or run it without async.",
        );
        match write(ending).await {
            Err(error) if error.code == Code::TooLarge => write(&too_large).await,
            other => other,
        }
    }

    /// Shows other replicas that a task is still running, and learns whether one of them has stopped it.
    pub async fn check_in(&self, id: &str) -> Result<Instruction> {
        let Some(record) = self.store.get(Collection::Tasks, id).await? else { return Ok(Instruction::Stop) };
        let task = record.typed::<Task>()?.body;
        if task.cancel_requested {
            return Ok(Instruction::Stop);
        }
        if task.silent_for() >= HEARTBEAT {
            self.change(id, |task| task.last_update_time = now_in_millis()).await?;
        }
        Ok(Instruction::Continue)
    }

    /// Asks the replica that runs a task to stop it.
    pub async fn request_cancel(&self, id: &str) -> Result<()> {
        self.change(id, |task| task.cancel_requested = true).await
    }

    /// A task that has been deleted needs no change, so that is no error.
    async fn change(&self, id: &str, change: impl Fn(&mut Task)) -> Result<()> {
        self.store.update_typed(Collection::Tasks, id, change).await.map(drop)
    }

    /// Fails unless the task exists and is the caller's, whatever its body holds.
    pub async fn require_own(&self, id: &str, caller: &Caller) -> Result<()> {
        match self.store.read_one(Collection::Tasks, id).await? {
            Some(record) if caller.owns(&record.owner) => Ok(()),
            _ => Err(not_found()),
        }
    }

    pub async fn delete(&self, id: &str, caller: &Caller) -> Result<Revision> {
        self.require_own(id, caller).await?;
        self.store.delete(Collection::Tasks, id).await?.ok_or_else(not_found)
    }

    /// Deletes the tasks that ended before `cutoff`, and returns how many there were.
    pub async fn expire(&self, cutoff: Timestamp) -> Result<usize> {
        let old_enough = Selection::of(Collection::Tasks).created_in(i64::MIN..cutoff.as_microsecond());
        let mut cursor = self.store.select(old_enough);
        let mut deleted = 0;
        while let Some(page) = cursor.next_page().await? {
            let mut expired = Vec::new();
            for raw in page {
                if let Ok(task) = self.current(&raw.parse()?, None)
                    && task.state != State::Running
                    && task.last_update_time < cutoff.as_millisecond()
                {
                    expired.push(raw.id);
                }
            }
            deleted += self.store.delete_all(Collection::Tasks, &expired).await?;
        }
        Ok(deleted)
    }

    fn unsaved(&self) -> MutexGuard<'_, HashMap<String, Arc<Ending>>> {
        self.unsaved.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn not_found() -> Error {
    Error::not_found("Failed to find task")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tasks_of_format_1_are_written_back_as_they_were() {
        let start = r#""task_type":"AGENT_EXECUTION","function_name":"AGENT""#;
        let middle = r#""worker_node":["n"],"create_time":1,"last_update_time":2"#;
        for stored in [
            format!(
                r#"{{{start},"state":"CREATED",{middle},"is_async":true,"response":{{}},"cancel_requested":true}}"#
            ),
            format!(
                r#"{{{start},"state":"CANCELLED",{middle},"is_async":true,"response":{{"error_message":"e"}}}}"#
            ),
            format!(
                r#"{{{start},"state":"COMPLETED",{middle},"is_async":true,"response":{{"memory_id":"m","parent_interaction_id":"p","inference_results":[{{"output":[]}}],"notes":["n"]}}}}"#
            ),
            format!(
                r#"{{"model_id":"m","task_type":"DEPLOY_MODEL","function_name":"REMOTE","state":"COMPLETED",{middle},"is_async":false}}"#
            ),
        ] {
            let task: Task = serde_json::from_str(&stored).unwrap();
            assert_eq!(json!(task).to_string(), stored);
            assert_eq!(json!(task.state), task.state.name());
        }
    }
}
