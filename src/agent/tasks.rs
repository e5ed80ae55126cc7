//! Runs that go on in the background, and the stored tasks that report on them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use http::StatusCode;
use serde_json::{Value, json};
use tokio::sync::{Semaphore, oneshot};
use tokio::task::JoinHandle;

use super::run::{Run, Runner};
use super::{Caller, Engine};
use crate::error::{Error, Result};
use crate::expr::query::{Kind, Mapping};
use crate::store::Collection::Tasks as TASKS;
use crate::store::{Matches, Record, Revision, Store};
use crate::tools::{Entry, Given, Parameters, Reply};

const MAX_RUNNING: u32 = 256;
/// Upstream's state for an agent's task, right up until it ends.
const UNFINISHED: &str = "CREATED";
const CANCELLED: &str = "task_cancelled_exception";

const MAPPING: Mapping = &[
    ("task_type", Kind::Keyword),
    ("function_name", Kind::Keyword),
    ("state", Kind::Keyword),
    ("worker_node", Kind::Keyword),
    ("is_async", Kind::Keyword),
    ("create_time", Kind::Date),
    ("last_update_time", Kind::Date),
    ("response", Kind::Flat),
];

pub struct Tasks {
    store: Arc<dyn Store>,
    node_id: String,
    running: Mutex<HashMap<String, Handle>>,
    places: Arc<Semaphore>,
}

/// Cancels a run, and waits for it.
type Handle = (oneshot::Sender<()>, JoinHandle<()>);

impl Engine {
    /// Starts an agent in the background. Returns the task's ID and what is known of its response.
    pub async fn start_task(
        self: &Arc<Self>,
        agent: String,
        parameters: Parameters,
        caller: Caller,
    ) -> Result<(String, Value)> {
        let engine = self.clone();
        // Detached, so that a caller who hangs up cannot leave a stored task that nothing runs.
        let starting = tokio::spawn(async move {
            let place = engine.tasks.places.clone().try_acquire_owned().map_err(|_| {
                Error::with_status(
                    StatusCode::TOO_MANY_REQUESTS,
                    format!("The limit of {MAX_RUNNING} running tasks is reached. Try again shortly."),
                )
            })?;
            let run = Runner::new(&engine, &caller)
                .prepare(&agent, Given { parameters, unfilled: Vec::new() })
                .await?;
            let response = run.turn.as_ref().map_or(
                json!({}),
                |turn| json!({"memory_id": turn.memory_id, "parent_interaction_id": turn.message_id}),
            );
            let id = engine.tasks.create(&response, &caller).await?;

            let (cancel, cancelled) = oneshot::channel();
            let work = engine.clone().work(id.clone(), run, caller, cancelled);
            // Locked first, so that a quick run cannot try to remove its entry before it is there.
            let mut running = engine.tasks.running();
            running.insert(id.clone(), (cancel, tokio::spawn(async move { drop((work.await, place)) })));
            Ok((id, response))
        });
        starting.await.map_err(|error| Error::internal(error.to_string()))?
    }

    async fn work(self: Arc<Self>, id: String, run: Run, caller: Caller, cancelled: oneshot::Receiver<()>) {
        let interrupt = async {
            let _ = cancelled.await;
            Error::new(StatusCode::CONFLICT, CANCELLED, "The task was cancelled.")
        };
        let outcome = self.stats.agents.count(Runner::new(&self, &caller).finish(run, interrupt)).await;
        if let Err(error) = self.tasks.record_end(&id, outcome).await {
            tracing::error!(task = id, %error, "a task's result could not be stored");
        }
        self.tasks.running().remove(&id);
    }
}

fn missing() -> Error {
    Error::not_found("Failed to find task")
}

impl Tasks {
    pub fn new(store: Arc<dyn Store>, node_id: String) -> Self {
        Self {
            store,
            node_id,
            running: Mutex::default(),
            places: Arc::new(Semaphore::new(MAX_RUNNING as usize)),
        }
    }

    fn running(&self) -> MutexGuard<'_, HashMap<String, Handle>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Resolves once no task is running.
    pub async fn drained(&self) {
        drop(self.places.acquire_many(MAX_RUNNING).await);
    }

    async fn create(&self, response: &Value, caller: &Caller) -> Result<String> {
        let now = jiff::Timestamp::now().as_millisecond();
        let task = json!({
            "task_type": "AGENT_EXECUTION",
            "function_name": "AGENT",
            "state": UNFINISHED,
            "worker_node": [self.node_id],
            "create_time": now,
            "last_update_time": now,
            "is_async": true,
            "response": response,
        });
        self.store.insert(TASKS, caller.record(task)).await
    }

    async fn record_end(&self, id: &str, outcome: Result<Reply>) -> Result<()> {
        let updated = self.store.update(TASKS, id, |Record { body: task, .. }| {
            match &outcome {
                Ok(reply) => {
                    task["state"] = "COMPLETED".into();
                    task["response"]["inference_results"] =
                        Entry::envelope(&reply.entries)["inference_results"].take();
                    if !reply.notes.is_empty() {
                        task["response"]["notes"] = json!(reply.notes);
                    }
                }
                Err(error) => {
                    fail(task, if error.kind == CANCELLED { "CANCELLED" } else { "FAILED" }, &error.message)
                }
            }
            task["last_update_time"] = jiff::Timestamp::now().as_millisecond().into();
            Ok(())
        });
        updated.await.map(drop)
    }

    /// The task as the caller sees it. One that an earlier process left unfinished has failed.
    fn view(&self, mut record: Record, caller: &Caller) -> Option<Record> {
        if record.body["state"] == UNFINISHED && record.body["worker_node"][0] != self.node_id {
            fail(
                &mut record.body,
                "FAILED",
                "masthand stopped while the task was running. Some of its steps may have run.",
            );
        }
        caller.owns(record.owner.as_deref()).then_some(record)
    }

    pub async fn get(&self, id: &str, caller: &Caller) -> Result<Value> {
        self.store
            .get(TASKS, id)
            .await?
            .and_then(|record| self.view(record, caller))
            .map(|record| record.body)
            .ok_or_else(missing)
    }

    pub async fn search(&self, request: &Value, caller: &Caller) -> Result<Matches> {
        self.store.search(TASKS, None, (request, MAPPING), |record| self.view(record, caller)).await
    }

    /// Returns once the run has stopped: its call to the cluster is dropped, and no step follows.
    pub async fn cancel(&self, id: &str, caller: &Caller) -> Result<()> {
        self.get(id, caller).await.map_err(|error| {
            if error.status == StatusCode::NOT_FOUND { Error::not_found("Fail to find task") } else { error }
        })?;
        let stopped = self.stop(id).await;
        match self.get(id, caller).await?["state"].as_str() {
            Some("CANCELLED") if stopped => Ok(()),
            state => Err(Error::invalid(format!(
                "The task cannot be cancelled: it has ended as {}.",
                state.unwrap_or_default()
            ))),
        }
    }

    /// A task that is still running is cancelled first.
    pub async fn delete(&self, id: &str, caller: &Caller) -> Result<Revision> {
        self.get(id, caller).await?;
        self.stop(id).await;
        self.store.delete(TASKS, id).await?.ok_or_else(missing)
    }

    async fn stop(&self, id: &str) -> bool {
        let Some((cancel, work)) = self.running().remove(id) else { return false };
        let _ = cancel.send(());
        work.await.is_ok()
    }
}

fn fail(task: &mut Value, state: &str, message: &str) {
    task["state"] = state.into();
    task["response"]["error_message"] = message.into();
}
