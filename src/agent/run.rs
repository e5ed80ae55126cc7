//! One run of an agent, from opening its conversation to recording how it ended.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;

use super::flow::Agent;
use super::memory::Turn;
use super::{Caller, Engine};
use crate::error::{Error, Result};
use crate::tools::{Agents, Context, Given, Reply};

const MAX_DEPTH: usize = 8;
/// Depth alone would not stop agents that each call many others.
const MAX_STEPS_IN_ALL: usize = 1000;

/// What the agents of one request share, as seen from one level of nesting.
pub struct Runner<'a> {
    engine: &'a Engine,
    caller: &'a Caller,
    depth: usize,
    steps_taken: Arc<AtomicUsize>,
}

/// A run whose agent exists and whose memory, if any, is ready.
pub struct Run {
    agent: Arc<Agent>,
    given: Given,
    pub turn: Option<Turn>,
}

impl<'a> Runner<'a> {
    pub fn new(engine: &'a Engine, caller: &'a Caller) -> Self {
        Self { engine, caller, depth: 0, steps_taken: Arc::default() }
    }

    pub fn next_step(&'a self, step: &'a str) -> Result<Context<'a>> {
        if self.steps_taken.fetch_add(1, Ordering::Relaxed) >= MAX_STEPS_IN_ALL {
            return Err(Error::invalid(format!(
                "A run may take at most {MAX_STEPS_IN_ALL} steps, nested agents included."
            )));
        }
        Ok(Context { cluster: &self.caller.cluster, agents: self, step })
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
        Ok(Run { agent, given, turn })
    }

    /// Runs to the end, or until `interrupt` gives the error to stop with.
    pub async fn finish(&self, run: Run, interrupt: impl Future<Output = Error>) -> Result<Reply> {
        let Run { agent, given, mut turn } = run;
        let outcome = tokio::select! {
            biased;
            error = interrupt => Err(error),
            outcome = agent.run(&given, self, |step| turn.iter_mut().for_each(|turn| turn.observe(&step))) => outcome,
        };
        match turn {
            Some(turn) => Box::pin(self.engine.memories.close_turn(turn, outcome, self.caller)).await,
            None => outcome,
        }
    }

    pub async fn run_to_end(&self, id: &str, given: Given) -> Result<Reply> {
        self.finish(self.prepare(id, given).await?, std::future::pending()).await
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
            .run_to_end(id, given)
            .await
    }
}
