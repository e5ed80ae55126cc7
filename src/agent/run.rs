//! One run of an agent, from opening its conversation to recording how it ended.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use async_trait::async_trait;
use http::StatusCode;

use super::audit::Audit;
use super::flow::Agent;
use super::memory::Turn;
use super::step::{Finished, Scope, Step};
use super::{Caller, Engine};
use crate::error::{Error, Result};
use crate::limits;
use crate::tools::{Agents, Context, Given, Parameters, Reply};

const MAX_DEPTH: usize = 8;
/// Depth alone would not stop agents that each call many others.
const STEPS_IN_ALL_PER_STEP_ALLOWED: usize = 10;

/// What the agents of one request share, as seen from one level of nesting.
pub struct Runner<'a> {
    engine: &'a Engine,
    caller: &'a Caller,
    depth: usize,
    steps_taken: Arc<AtomicUsize>,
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
    Error::new(
        StatusCode::GATEWAY_TIMEOUT,
        "timeout_exception",
        format!("The run timed out after {allowed:?} (--run-timeout)."),
    )
}

impl<'a> Runner<'a> {
    pub fn new(engine: &'a Engine, caller: &'a Caller) -> Self {
        Self { engine, caller, depth: 0, steps_taken: Arc::default() }
    }

    /// Every tool call of every surface goes through here.
    pub async fn call(
        &self,
        agent: Option<&str>,
        step: &Step,
        scope: &Scope<'_>,
        alone: bool,
    ) -> Result<Finished> {
        let most = limits::get().steps.saturating_mul(STEPS_IN_ALL_PER_STEP_ALLOWED);
        if self.steps_taken.fetch_add(1, Ordering::Relaxed) >= most {
            return Err(Error::invalid(format!(
                "A run may take at most {most} steps, nested agents included (ten times --max-steps)."
            )));
        }
        let (session, name) = (self.caller.cluster.for_step(), step.name());
        let mut audit = Audit {
            caller: self.caller,
            metrics: &self.engine.metrics,
            agent,
            step: name,
            tool: &step.spec.kind,
            session: &session,
            started: Instant::now(),
            status: None,
        };
        let outcome = step.run(scope, &Context { cluster: &session, agents: self, step: name }, alone).await;
        audit.status = Some(outcome.as_ref().map_or_else(|error| error.status.as_u16(), |_| 200));
        outcome
    }

    /// Runs one tool for a caller who is also its author.
    pub async fn run_tool(&self, kind: &str, parameters: Parameters) -> Result<Reply> {
        let step = Step::for_one_call(kind, parameters)?;
        let scope = Scope { agent: &Parameters::new(), given: &Given::default(), outputs: Parameters::new() };
        let Finished { entries, notes, .. } = tokio::select! {
            error = deadline() => return Err(error),
            outcome = self.call(None, &step, &scope, true) => outcome?,
        };
        Ok(Reply { entries, notes })
    }

    pub async fn prepare(&self, id: &str, mut given: Given) -> Result<Run> {
        self.caller.require_stored_access()?;
        let agent = self.engine.agents.load(id, self.caller).await?;
        agent.require_runnable()?;
        let turn = match agent.definition.has_memory() {
            true => Some(
                Box::pin(self.engine.memories.open_turn(&agent, &mut given.parameters, self.caller)).await?,
            ),
            false => None,
        };
        Ok(Run { id: id.to_owned(), agent, given, turn })
    }

    /// Runs to the end, or until `interrupt` gives the error to stop with.
    pub async fn finish(&self, run: Run, interrupt: impl Future<Output = Error>) -> Result<Reply> {
        let Run { id, agent, given, mut turn } = run;
        let outcome = tokio::select! {
            biased;
            error = interrupt => Err(error),
            outcome = agent.run(&id, &given, self, |step| turn.iter_mut().for_each(|turn| turn.observe(&step))) => outcome,
        };
        match turn {
            Some(turn) => Box::pin(self.engine.memories.close_turn(turn, outcome, self.caller)).await,
            None => outcome,
        }
    }

    pub async fn run_agent(&self, id: &str, given: Given) -> Result<Reply> {
        self.finish(self.prepare(id, given).await?, deadline()).await
    }
}

#[async_trait]
impl Agents for Runner<'_> {
    async fn run(&self, id: &str, given: Given) -> Result<Reply> {
        if self.depth >= MAX_DEPTH {
            return Err(Error::invalid(format!(
                "Agents may nest at most {MAX_DEPTH} deep. Check whether [{id}] calls itself."
            )));
        }
        Runner { depth: self.depth + 1, steps_taken: self.steps_taken.clone(), ..*self }
            .run_agent(id, given)
            .await
    }
}
