//! Runs a `flow` or `conversational_flow` agent: its steps in order, until one fails.

pub mod schedule;

use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;

use super::agents::agent::Agent;
use super::runs::event::{EventKind, EventLog, StepEnded, StepStarted};
use super::steps::runner::{Runner, StepCall, timed};
use super::steps::scope::Scope;
use super::steps::shaping::StepOutput;
use super::steps::step::Step;
use crate::core::effect::Effect;
use crate::core::error::{Error, Result};
use crate::core::gap::Notes;
use crate::expr::parameters::Parameters;
use crate::resources::agents::AgentType;
use crate::tools::{RunParameters, Scratchpad};

pub struct Flow<'a> {
    pub agent_id: &'a str,
    pub agent: &'a Agent,
    pub request: &'a RunParameters,
    pub runner: &'a Runner<'a>,
}

impl Flow<'_> {
    pub async fn run(&self, log: &mut EventLog<'_>) -> Result<()> {
        let mut notes = Notes::default();
        let steps = self.agent.selected_steps(&self.request.values, self.runner.limits(), &mut notes)?;
        log.note(notes);
        if steps.is_empty() {
            return Err(Error::invalid("no tool configured"));
        }
        let alone = steps.len() == 1 && self.agent.agent_type == AgentType::Flow;
        let mut scope = Scope::new(&self.agent.definition.parameters, self.request);
        let mut remaining = &steps[..];
        while !remaining.is_empty() {
            let count =
                schedule::together(remaining.iter().map(|step| &step.dependencies), &self.agent.used_by_all);
            let (group, later) = remaining.split_at(count);
            let outputs = self.run_together(group, later.is_empty(), alone, &scope, log).await?;
            scope.add_outputs(outputs, self.runner.has_asked_a_model());
            remaining = later;
        }
        Ok(())
    }

    /// Returns what later steps see of these. They end in their own order, so the failure that is
    /// reported is the one that running them one by one would have met.
    async fn run_together(
        &self,
        steps: &[&Step],
        is_last_group: bool,
        alone: bool,
        scope: &Scope<'_>,
        log: &mut EventLog<'_>,
    ) -> Result<Parameters> {
        let mut calls = FuturesOrdered::new();
        for (position, step) in steps.iter().enumerate() {
            let reason_to_skip = self.reason_to_skip(step, scope).await;
            let effect = if matches!(reason_to_skip, Ok(None)) { step.tool.effect() } else { Effect::Reads };
            let description =
                StepStarted { name: step.name().to_owned(), input: None, effect, call_id: None };
            let started = log.emit(EventKind::StepStarted(description.clone()));
            let returned =
                step.spec.include_output_in_agent_response || (is_last_group && position + 1 == steps.len());
            calls.push_back(async move {
                let outcome = async {
                    match reason_to_skip? {
                        Some(reason) => Ok(Outcome::skipped(step.name(), &reason)),
                        None => self.call(step, scope, alone).await,
                    }
                };
                (timed(outcome).await, started, description, returned)
            });
        }

        let mut outputs = Parameters::new();
        while let Some(((outcome, took), started, step, returned)) = calls.next().await {
            let Outcome { output, notes, skipped } = match outcome {
                Ok(outcome) => outcome,
                Err(error) => {
                    let output = StepOutput::plain(&step.name, error.message.clone());
                    let error = error.in_step(&step.name);
                    let notes = Notes::default();
                    log.emit(EventKind::StepEnded(StepEnded {
                        started,
                        step,
                        output,
                        notes,
                        failed: true,
                        skipped: false,
                        returned: false,
                        took,
                    }));
                    return Err(error);
                }
            };
            if !is_last_group && !skipped {
                outputs.insert(format!("{}.output", step.name), output.text.clone());
                if !notes.is_empty() {
                    outputs.insert(format!("{}.notes", step.name), notes.sentences().join(" "));
                }
            }
            log.emit(EventKind::StepEnded(StepEnded {
                started,
                step,
                output,
                notes,
                failed: false,
                skipped,
                returned,
                took,
            }));
        }
        Ok(outputs)
    }

    async fn reason_to_skip(&self, step: &Step, scope: &Scope<'_>) -> Result<Option<String>> {
        if step.spec.when.is_none() {
            return Ok(None);
        }
        let arguments = scope.arguments(&step.spec, self.runner.limits(), &mut Notes::default())?;
        step.conditions.reason_to_skip(&arguments).await
    }

    async fn call(&self, step: &Step, scope: &Scope<'_>, alone: bool) -> Result<Outcome> {
        let scratchpad = Scratchpad::default();
        let call = StepCall {
            agent: Some(self.agent_id),
            agent_model: self.agent.model_id(),
            step,
            scope,
            scratchpad: &scratchpad,
            alone,
        };
        let (output, mut notes) = self.runner.call(call).await?;
        if let Some(unmet) = step.conditions.judge(&step.spec, &output.text).await? {
            notes.unmet(unmet);
        }
        Ok(Outcome { output, notes, skipped: false })
    }
}

/// What a step that did not fail leaves.
struct Outcome {
    output: StepOutput,
    notes: Notes,
    skipped: bool,
}

impl Outcome {
    fn skipped(step: &str, reason: &str) -> Self {
        let sentence = format!("Step [{step}] was skipped: {reason}");
        let mut notes = Notes::default();
        notes.hint(&sentence);
        Self { output: StepOutput::plain(step, sentence), notes, skipped: true }
    }
}
