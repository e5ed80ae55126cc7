//! Runs that go on in the background, and the stored tasks that report on them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use http::StatusCode;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tracing::Instrument;

use super::Engine;
use super::RenderEntries;
use super::run::Run;
use super::runner::{Runner, deadline};
use crate::core::error::{Code, Error, Result};
use crate::expr::parameters::Parameters;
use crate::expr::query::{Kind, Mapping};
use crate::resources::Caller;
use crate::store::Collection::Tasks as TASKS;
use crate::store::{Matches, Record, Revision, Store};
use crate::tools::Reply;

/// Upstream's state for an agent's task, right up until it ends.
const UNFINISHED: &str = "CREATED";

/// With a shared store, a running task reads its record this often, to learn of a cancellation.
const WATCH: Duration = Duration::from_secs(1);
/// It renews `last_update_time` when that is this old, and counts as lost at three times that.
const HEARTBEAT_MILLIS: i64 = 5000;
/// A member of a stored task that is never shown.
const CANCEL_REQUESTED: &str = "cancel_requested";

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

pub struct Tasks {
    store: Arc<dyn Store>,
    node_id: String,
    running: Mutex<HashMap<String, Handle>>,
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
        let starting = tokio::spawn(
            async move {
                let place = engine.take_slot()?;
                let built = engine.agents.load(&agent, &caller).await?;
                let run = Runner::new(&engine, &caller).prepare(&agent, built, parameters.into()).await?;
                let response = run.turn.as_ref().map_or(
                    json!({}),
                    |turn| json!({"memory_id": turn.memory_id, "parent_interaction_id": turn.message_id}),
                );
                let id = engine.tasks.create(&response, &caller).await?;

                let (cancel, cancelled) = oneshot::channel();
                let work = engine.clone().work(id.clone(), run, caller, cancelled).in_current_span();
                // Locked first, so that a quick run cannot try to remove its entry before it is there.
                let mut running = engine.tasks.running();
                running.insert(id.clone(), (cancel, tokio::spawn(async move { drop((work.await, place)) })));
                Ok((id, response))
            }
            .in_current_span(),
        );
        starting.await.map_err(|error| Error::internal(error.to_string()))?
    }

    async fn work(self: Arc<Self>, id: String, run: Run, caller: Caller, cancelled: oneshot::Receiver<()>) {
        let interrupt = async {
            tokio::select! {
                error = deadline(&self.limits) => return error,
                _ = cancelled => {}
                () = self.tasks.watch(&id), if self.tasks.store.is_shared() => {}
            }
            Error::new(Code::Cancelled, "The task was cancelled.")
        };
        let outcome = self.stats.agents.count(Runner::new(&self, &caller).finish(run, None, interrupt)).await;
        if let Err(error) = self.tasks.record_end(&id, outcome, self.render_entries).await {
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
        Self { store, node_id, running: Mutex::default() }
    }

    fn running(&self) -> MutexGuard<'_, HashMap<String, Handle>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn create(&self, response: &Value, caller: &Caller) -> Result<String> {
        let time = now();
        let task = json!({
            "task_type": "AGENT_EXECUTION",
            "function_name": "AGENT",
            "state": UNFINISHED,
            "worker_node": [self.node_id],
            "create_time": time,
            "last_update_time": time,
            "is_async": true,
            "response": response,
        });
        self.store.insert(TASKS, caller.record(task)).await
    }

    /// Upstream registers and deploys models as tasks. Here they have ended before anyone can ask.
    pub async fn record_done(&self, kind: &str, model_id: &str, caller: &Caller) -> Result<String> {
        let time = now();
        let task = json!({
            "model_id": model_id, "task_type": kind, "function_name": "REMOTE", "state": "COMPLETED",
            "worker_node": [self.node_id], "create_time": time, "last_update_time": time, "is_async": false,
        });
        self.store.insert(TASKS, caller.record(task)).await
    }

    async fn record_end(&self, id: &str, outcome: Result<Reply>, render: RenderEntries) -> Result<()> {
        let updated = self.store.update(TASKS, id, |Record { body: task, .. }| {
            match &outcome {
                Ok(reply) => {
                    task["state"] = "COMPLETED".into();
                    task["response"]["inference_results"] =
                        render(&reply.entries)["inference_results"].take();
                    if !reply.notes.is_empty() {
                        task["response"]["notes"] = json!(reply.notes.sentences());
                    }
                }
                Err(error) => fail(
                    task,
                    if error.code == Code::Cancelled { "CANCELLED" } else { "FAILED" },
                    &error.message,
                ),
            }
            task["last_update_time"] = now().into();
            Ok(())
        });
        updated.await.map(drop)
    }

    /// The task as the caller sees it. One whose server has gone has failed.
    fn view(&self, mut record: Record, caller: &Caller) -> Option<Record> {
        if record.body["state"] == UNFINISHED
            && record.body["worker_node"][0] != self.node_id
            && !(self.store.is_shared() && age(&record.body) < 3 * HEARTBEAT_MILLIS)
        {
            fail(
                &mut record.body,
                "FAILED",
                "masthand stopped while the task was running. Some of its steps may have run.",
            );
        }
        record.body.as_object_mut().map(|task| task.shift_remove(CANCEL_REQUESTED));
        caller.owns(&record.owner).then_some(record)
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
        let stopped = self.stop(id).await || self.stop_elsewhere(id, caller).await?;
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

    /// Asks the replica that runs a task to stop it, and waits for that.
    async fn stop_elsewhere(&self, id: &str, caller: &Caller) -> Result<bool> {
        let is_running = async || Ok::<_, Error>(self.get(id, caller).await?["state"] == UNFINISHED);
        if !self.store.is_shared() || !is_running().await? {
            return Ok(false);
        }
        self.set(id, CANCEL_REQUESTED, true.into()).await?;
        // This ends: the task either stops, or its replica has gone and it soon counts as failed.
        while is_running().await? {
            tokio::time::sleep(WATCH / 5).await;
        }
        Ok(true)
    }

    /// Shows other replicas that the task is alive. Resolves when one cancels or deletes it.
    async fn watch(&self, id: &str) {
        loop {
            tokio::time::sleep(WATCH).await;
            match self.store.get(TASKS, id).await {
                Ok(None) => return,
                Ok(Some(task)) if task.body[CANCEL_REQUESTED] == true => return,
                Ok(Some(task)) if age(&task.body) >= HEARTBEAT_MILLIS => {
                    drop(self.set(id, "last_update_time", now().into()).await)
                }
                _ => {}
            }
        }
    }

    async fn set(&self, id: &str, member: &str, value: Value) -> Result<()> {
        let change = |record: &mut Record| {
            record.body[member] = value.clone();
            Ok(())
        };
        self.store.update(TASKS, id, change).await.map(drop)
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

fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

fn age(task: &Value) -> i64 {
    now().saturating_sub(task["last_update_time"].as_i64().unwrap_or(0))
}
