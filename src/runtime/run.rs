//! One run of an agent, from opening its conversation to recording how it ended.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Instant;

use async_trait::async_trait;
use serde_json::Value;

use super::Engine;
use super::audit::Audit;
use super::conversation::Conversation;
use super::event::{Event, Observer};
use super::flow::Agent;
use super::step::{Finished, ModelCall, Scope, Step};
use super::turn::Turn;
use crate::cluster::Session;
use crate::connectors::Values;
use crate::core::error::{Code, Error, Result};
use crate::core::limits;
use crate::resources::Caller;
use crate::resources::agents::definition::Kind;
use crate::tools::{Context, Given, Host, Pad, Reply};

const MAX_DEPTH: usize = 8;
/// Depth alone would not stop agents that each call many others.
const STEPS_IN_ALL_PER_STEP_ALLOWED: usize = 10;

/// What the agents of one request share, as seen from one level of nesting.
pub struct Runner<'a> {
    pub engine: &'a Engine,
    pub caller: &'a Caller,
    depth: usize,
    progress: Arc<Progress>,
}

#[derive(Default)]
struct Progress {
    steps: AtomicUsize,
    asked_a_model: AtomicBool,
}

/// A run whose agent exists and whose memory, if any, is ready.
pub struct Run {
    id: String,
    agent: Arc<Agent>,
    given: Given,
    pub turn: Option<Turn>,
}

/// Resolves when a run that starts now has used up its time.
pub async fn deadline() -> Error {
    let allowed = limits::get().run_time;
    tokio::time::sleep(allowed).await;
    Error::new(Code::Timeout, format!("The run timed out after {allowed:?} (--run-timeout)."))
}

impl<'a> Runner<'a> {
    pub fn new(engine: &'a Engine, caller: &'a Caller) -> Self {
        Self { engine, caller, depth: 0, progress: Arc::default() }
    }

    pub fn has_asked_a_model(&self) -> bool {
        self.progress.asked_a_model.load(Ordering::Relaxed)
    }

    /// Every tool call of every surface goes through here, with the session that it uses.
    pub async fn audited<T>(
        &self,
        agent: Option<&str>,
        (step, tool): (&str, &str),
        session: &Session,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let most = limits::get().steps.saturating_mul(STEPS_IN_ALL_PER_STEP_ALLOWED);
        if self.progress.steps.fetch_add(1, Ordering::Relaxed) >= most {
            return Err(Error::invalid(format!(
                "A run may take at most {most} steps, nested agents included (ten times --max-steps)."
            )));
        }
        let mut audit = Audit {
            caller: self.caller,
            metrics: &self.engine.metrics,
            agent,
            step,
            tool,
            session,
            started: Instant::now(),
            status: None,
        };
        let outcome = work.await;
        audit.status = Some(outcome.as_ref().map_or_else(|error| error.status.as_u16(), |_| 200));
        outcome
    }

    pub async fn call(
        &self,
        agent: Option<&str>,
        step: &Step,
        scope: &Scope<'_>,
        alone: bool,
    ) -> Result<Finished> {
        let (session, own_pad) = (self.caller.cluster.for_step(), Pad::default());
        let pad = scope.model_call.as_ref().map(|call| call.pad);
        let context = Context {
            cluster: &session,
            host: self,
            step: step.name(),
            for_model: pad.is_some(),
            pad: pad.unwrap_or(&own_pad),
        };
        self.audited(agent, (step.name(), &step.spec.kind), &session, step.run(scope, &context, alone)).await
    }

    /// Runs one tool by itself. With `arguments`, it is for the model that wrote those.
    pub async fn run_tool(&self, step: &Step, arguments: Option<&str>) -> Result<Finished> {
        let (nothing, pad) = (Given::default(), Pad::default());
        let scope = Scope {
            model_call: arguments.map(|arguments| ModelCall { arguments, pad: &pad }),
            ..Scope::new(&nothing.parameters, &nothing)
        };
        within_deadline(self.call(None, step, &scope, true)).await
    }

    pub async fn prepare(&self, id: &str, given: Given) -> Result<Run> {
        self.caller.require_stored_access()?;
        self.prepare_agent(id, self.engine.agents.load(id, self.caller).await?, given).await
    }

    pub async fn prepare_agent(&self, id: &str, agent: Arc<Agent>, mut given: Given) -> Result<Run> {
        agent.require_runnable()?;
        let turn = match agent.definition.has_memory() {
            true => Some(
                Box::pin(self.engine.memories.open_turn(&agent, &mut given.parameters, self.caller)).await?,
            ),
            false => None,
        };
        Ok(Run { id: id.to_owned(), agent, given, turn })
    }

    /// Runs to the end, or until `interrupt` gives the error to stop with. A `watcher` is told of
    /// each event, and models stream their words for it.
    pub async fn finish(
        &self,
        run: Run,
        mut watcher: Option<Observer<'_>>,
        interrupt: impl Future<Output = Error>,
    ) -> Result<Reply> {
        let Run { id, agent, given, mut turn } = run;
        let (live, history) = (
            watcher.is_some(),
            turn.as_mut().map(|turn| std::mem::take(&mut turn.history)).unwrap_or_default(),
        );
        let mut observe = |event: &Event| {
            turn.iter_mut().for_each(|turn| turn.observe(event));
            watcher.iter_mut().for_each(|watcher| watcher(event));
        };
        let work = async {
            if agent.kind != Kind::Conversational {
                return agent.run_flow(&id, &given, self, &mut observe).await;
            }
            self.progress.asked_a_model.store(true, Ordering::Relaxed);
            let conversation =
                Conversation { id: &id, agent: &agent, given: &given, history: &history, runner: self, live };
            Box::pin(conversation.run(&mut observe)).await
        };
        let outcome = tokio::select! {
            biased;
            error = interrupt => Err(error),
            outcome = work => outcome,
        };
        match turn {
            Some(turn) => Box::pin(self.engine.memories.close_turn(turn, outcome, self.caller)).await,
            None => outcome,
        }
    }
}

pub async fn within_deadline<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::select! {
        error = deadline() => Err(error),
        outcome = work => outcome,
    }
}

#[async_trait]
impl Host for Runner<'_> {
    async fn run_agent(&self, id: &str, given: Given) -> Result<Reply> {
        if self.depth >= MAX_DEPTH {
            return Err(Error::invalid(format!(
                "Agents may nest at most {MAX_DEPTH} deep. Check whether [{id}] calls itself."
            )));
        }
        let inner = Runner { depth: self.depth + 1, progress: self.progress.clone(), ..*self };
        inner.finish(inner.prepare(id, given).await?, None, deadline()).await
    }

    async fn predict(&self, model: &str, values: &Values) -> Result<Value> {
        self.progress.asked_a_model.store(true, Ordering::Relaxed);
        let model = self.engine.models.ready(model, self.caller).await?;
        model.admit_call()?;
        model.remote.call("predict", values).await
    }

    async fn call_connector(&self, id: &str, action: &str, values: &Values) -> Result<Value> {
        self.engine.models.remote(id, self.caller).await?.call(action, values).await
    }
}
