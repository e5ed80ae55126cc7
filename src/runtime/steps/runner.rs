//! Calls steps for one request, through the gate.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::gate::{self, Audit};
use super::scope::Scope;
use super::shaping::{Shaping, StepOutput};
use super::step::Step;
use crate::cluster::Session;
use crate::core::error::{Code, Error, Result};
use crate::core::gap::Notes;
use crate::core::limits::Limits;
use crate::core::memory::Charge;
use crate::core::work::within_run_timeout;
use crate::expr::parameters::Parameters;
use crate::expr::pattern::CompileBudget;
use crate::expr::template::Variables;
use crate::resources::Caller;
use crate::resources::models::CallableModel;
use crate::runtime::Engine;
use crate::runtime::threads::turn::SharedMessage;
use crate::tools::{Context, Rendered, RunParameters, Scratchpad, budget};

const DEEPEST_NESTING: usize = 8;
/// A run may take this many times `--max-steps`, because a limit on depth alone would not stop
/// agents that each call many others.
const STEPS_PER_RUN_FACTOR: usize = 10;
/// Until its run ends, an output is held by its event, by later steps' scope and by the reply.
const OUTPUT_COPIES: usize = 3;

/// What the agents of one request share, as seen from one level of nesting.
pub struct Runner<'a> {
    pub engine: &'a Engine,
    pub caller: &'a Caller,
    /// The message that the agents which this one calls are to answer.
    pub(in crate::runtime) shared_message: Option<Arc<SharedMessage>>,
    depth: usize,
    progress: Arc<Progress>,
}

#[derive(Default)]
struct Progress {
    steps: AtomicUsize,
    has_asked_a_model: AtomicBool,
}

/// One call of a step.
pub struct StepCall<'a> {
    /// The ID of the step's agent, if it has one.
    pub agent: Option<&'a str>,
    /// The ID of that agent's model, if it has one.
    pub agent_model: Option<&'a str>,
    pub step: &'a Step,
    pub scope: &'a Scope<'a>,
    pub scratchpad: &'a Scratchpad,
    /// Whether it is the run's only step, whose output upstream names and shapes differently.
    pub alone: bool,
}

impl<'a> Runner<'a> {
    pub fn new(engine: &'a Engine, caller: &'a Caller) -> Self {
        Self { engine, caller, shared_message: None, depth: 0, progress: Arc::default() }
    }

    /// Returns the runner for an agent that this one's step calls.
    pub fn nested(&self, inner_agent: &str) -> Result<Self> {
        if self.depth >= DEEPEST_NESTING {
            return Err(Error::invalid(format!(
                "Agents may nest at most {DEEPEST_NESTING} deep. Check whether [{inner_agent}] calls itself."
            )));
        }
        Ok(Self { depth: self.depth + 1, ..self.sharing(self.shared_message.clone()) })
    }

    pub(in crate::runtime) fn sharing(&self, shared_message: Option<Arc<SharedMessage>>) -> Self {
        Self { shared_message, progress: self.progress.clone(), ..*self }
    }

    pub fn limits(&self) -> &'a Limits {
        &self.engine.limits
    }

    pub fn has_asked_a_model(&self) -> bool {
        self.progress.has_asked_a_model.load(Ordering::Relaxed)
    }

    /// Records that the run's outputs may repeat a model's words from here on.
    pub fn mark_model_asked(&self) {
        self.progress.has_asked_a_model.store(true, Ordering::Relaxed);
    }

    /// Counts a tool call against the run's limit, and starts its record in the audit log.
    pub fn admit<'s>(
        &'s self,
        agent: Option<&'s str>,
        step: &'s str,
        tool: &'s str,
        session: &'s Session,
    ) -> Result<Audit<'s>> {
        let most = self.limits().steps.saturating_mul(STEPS_PER_RUN_FACTOR);
        if self.progress.steps.fetch_add(1, Ordering::Relaxed) >= most {
            return Err(Error::invalid(format!(
                "A run may take at most {most} steps, nested agents included (ten times --max-steps)."
            )));
        }
        let audit = Audit::new(Some(&self.caller.owner), tool, &session.permit);
        Ok(audit.in_agent(agent).of_step(step, &self.engine.metrics))
    }

    pub async fn call(&self, call: StepCall<'_>) -> Result<(StepOutput, Notes)> {
        let step = call.step;
        let session = gate::session_for(&self.caller.cluster, step.tool.effect());
        let audit = self.admit(call.agent, step.name(), &step.spec.type_name, &session)?;
        audit.record(self.call_admitted(call, &session)).await
    }

    /// Asks a model outside any step, and records that in the audit log.
    pub async fn ask_model(
        &self,
        agent: Option<&str>,
        model: &CallableModel,
        variables: &Variables<'_>,
    ) -> Result<Value> {
        let session = self.caller.cluster.for_step();
        let audit = Audit::new(Some(&self.caller.owner), "_predict", &session.permit).in_agent(agent);
        audit.record(model.ask(variables, &session)).await
    }

    /// Runs one tool by itself. `model_call` holds the arguments if a model wrote them.
    pub async fn run_alone(&self, step: &Step, model_call: Option<&str>) -> Result<(StepOutput, Notes)> {
        let no_defaults = Parameters::new();
        let no_request = RunParameters::default();
        let mut scope = Scope::new(&no_defaults, &no_request);
        scope.model_call = model_call;
        let call = StepCall {
            agent: None,
            agent_model: None,
            step,
            scope: &scope,
            scratchpad: &Scratchpad::default(),
            alone: true,
        };
        within_run_timeout(self.limits().run_time, self.call(call)).await
    }

    async fn call_admitted(&self, call: StepCall<'_>, session: &Session) -> Result<(StepOutput, Notes)> {
        let StepCall { step, scope, scratchpad, alone, agent_model, .. } = call;
        let for_model = scope.model_call.is_some();
        let context =
            Context { cluster: session, host: self, step: step.name(), for_model, agent_model, scratchpad };
        let mut notes = Notes::default();
        let arguments = scope.arguments(&step.spec, self.limits(), &mut notes)?;
        // These come first, so that a bad setting or a model's target stops the step before it can write.
        let mut compiled = CompileBudget::default();
        let shaping = Shaping::read(&arguments, self.limits(), &mut compiled)?;
        gate::require_authors_target(&step.tool, &arguments, &context).await?;

        let Rendered { content, notes: tool_notes, gist, statements } =
            step.tool.run(&arguments, &context).await?;
        notes.append(tool_notes);
        let mut output = shaping.apply(content, &context, alone, &mut notes).await?;
        if for_model {
            output.gist = gist;
            output.statements = statements.map(Box::new);
            output.text =
                budget::fit(&output.text, &notes.sentences(), step.tool.advice(), self.limits().model_budget);
        }
        let mut charge = Charge::default();
        charge.grow(output.text.len() * OUTPUT_COPIES).await?;
        charge.keep();
        Ok((output, notes))
    }
}

/// Resolves with the error to stop with, once a run that starts now has used up its time.
pub async fn deadline(limits: &Limits) -> Error {
    tokio::time::sleep(limits.run_time).await;
    Error::new(Code::Timeout, format!("The run timed out after {:?} (--run-timeout).", limits.run_time))
}

pub async fn timed<T>(work: impl Future<Output = T>) -> (T, Duration) {
    let started = Instant::now();
    (work.await, started.elapsed())
}
