//! Runs that go on in the background, and how they are stopped.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::watch;
use tracing::Instrument;

use super::request::RunRequest;
use super::run::{Audience, Run};
use crate::core::error::{Code, Error, Result};
use crate::core::memory;
use crate::expr::json::parse_tree;
use crate::resources::Caller;
use crate::resources::tasks::{Ending, Instruction, LOST_AFTER, State, TaskResponse};
use crate::runtime::Engine;
use crate::runtime::steps::runner::{Runner, deadline};
use crate::store::Revision;
use crate::tools::Reply;

/// With a shared store, a running task reads its record this often, to learn of a cancellation.
const CHECK_IN: Duration = Duration::from_secs(1);

/// The tasks that this server is running, by ID. A run stops when it is sent `true`, and drops its
/// receiver once it has ended.
#[derive(Default)]
pub struct RunningTasks(Mutex<HashMap<String, watch::Sender<bool>>>);

impl RunningTasks {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, watch::Sender<bool>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Stops a task and waits for it to end. Returns `false` if it is not running here.
    async fn stop(&self, id: &str) -> bool {
        let Some(cancel) = self.lock().get(id).cloned() else { return false };
        cancel.send_replace(true);
        cancel.closed().await;
        true
    }
}

impl Engine {
    /// Starts an agent in the background. Returns the task's ID and what is known of its response.
    pub async fn start_task(
        self: &Arc<Self>,
        agent: String,
        request: RunRequest,
        caller: Caller,
    ) -> Result<(String, TaskResponse)> {
        let engine = self.clone();
        // This is detached, so that a caller who hangs up cannot leave a stored task that nothing runs.
        let starting = async move {
            let slot = engine.take_slot()?;
            let built = engine.agents.load(&agent, &caller).await?;
            let run = Runner::new(&engine, &caller).prepare(&agent, built, request).await?;
            let mut response = TaskResponse::default();
            if let Some((memory_id, message_id)) = run.memory_ids() {
                response.memory_id = Some(memory_id.to_owned());
                response.parent_interaction_id = message_id.map(str::to_owned);
            }
            let id = engine.tasks.create(response.clone(), &caller).await?;
            let (cancel, cancelled) = watch::channel(false);
            engine.running_tasks.lock().insert(id.clone(), cancel);
            let work = engine.run_task(id.clone(), run, caller, cancelled);
            let holding_the_slot = async move {
                work.await;
                drop(slot);
            };
            tokio::spawn(memory::carry(holding_the_slot.in_current_span()));
            Ok((id, response))
        };
        tokio::spawn(memory::carry(starting.in_current_span()))
            .await
            .map_err(|error| Error::internal(error.to_string()))?
    }

    async fn run_task(
        self: Arc<Self>,
        id: String,
        run: Run,
        caller: Caller,
        mut cancelled: watch::Receiver<bool>,
    ) {
        let interrupt = async {
            tokio::select! {
                error = deadline(&self.limits) => return error,
                _ = cancelled.changed() => {}
                () = self.stopped_by_another_replica(&id), if self.tasks.are_shared() => {}
            }
            Error::new(Code::Cancelled, "The task was cancelled.")
        };
        let outcome = self
            .stats
            .agents
            .count(Runner::new(&self, &caller).finish(run, Audience::Nobody, interrupt))
            .await;
        let ending = match outcome {
            Ok(reply) => Ending { notes: reply.notes.sentences(), outcome: self.stored_results(&reply) },
            Err(error) => Ending { notes: error.notes.to_vec(), outcome: Err(error) },
        };
        let saved = self.tasks.end(&id, ending).await;

        // Whoever cancels the task waits for its run, but not for a store that is down.
        self.running_tasks.lock().remove(&id);
        drop(cancelled);
        if let Err(error) = saved {
            tracing::warn!(task = id, %error, "a task has ended, and its result is kept until the store accepts it");
            self.tasks.keep_saving(&id).await;
        }
    }

    fn stored_results(&self, reply: &Reply) -> Result<Value> {
        match parse_tree(&(self.render_entries)(&reply.entries))? {
            Some(mut envelope) => Ok(envelope["inference_results"].take()),
            None => Err(Error::invalid("The result nests too deep to be stored.")),
        }
    }

    /// Keeps the task's heartbeat going until then. A store that is down does not stop the task.
    async fn stopped_by_another_replica(&self, id: &str) {
        loop {
            tokio::time::sleep(CHECK_IN).await;
            if let Ok(Instruction::Stop) = self.tasks.check_in(id).await {
                return;
            }
        }
    }

    /// Returns once the run has stopped: its call to the cluster is dropped, and no step follows.
    pub async fn cancel_task(&self, id: &str, caller: &Caller) -> Result<()> {
        let mut state = match self.tasks.get(id, caller).await {
            // Upstream words this route's error differently from the others'.
            Err(error) if error.code == Code::NotFound => return Err(Error::not_found("Fail to find task")),
            task => task?.state,
        };
        if state == State::Running {
            if !self.running_tasks.stop(id).await {
                self.tasks.request_cancel(id).await?;
            }
            state = self.final_state(id, caller).await?;
            if state == State::Cancelled {
                return Ok(());
            }
        }
        Err(Error::invalid(format!("The task cannot be cancelled: it has ended as {}.", state.name())))
    }

    /// Waits for a task that was told to stop. If its replica has gone, it soon counts as failed.
    async fn final_state(&self, id: &str, caller: &Caller) -> Result<State> {
        let patience = LOST_AFTER + 2 * CHECK_IN;
        let ended = async {
            loop {
                let state = self.tasks.get(id, caller).await?.state;
                if state != State::Running {
                    return Ok(state);
                }
                tokio::time::sleep(CHECK_IN / 5).await;
            }
        };
        tokio::time::timeout(patience, ended).await.unwrap_or_else(|_| {
            let message = format!(
                "The task was told to stop, but has not ended within {patience:?}. Read it again later."
            );
            Err(Error::new(Code::Timeout, message))
        })
    }

    /// A task that is still running is cancelled first.
    pub async fn delete_task(&self, id: &str, caller: &Caller) -> Result<Revision> {
        self.tasks.require_own(id, caller).await?;
        self.running_tasks.stop(id).await;
        self.tasks.delete(id, caller).await
    }
}
