//! A checked agent, and the runner of its steps.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use indexmap::IndexSet;

use super::event::{Event, Observer, StepEnded};
use super::run::Runner;
use super::schedule;
use super::step::{Scope, Step};
use crate::core::error::{Error, Result};
use crate::core::limits;
use crate::resources::agents::definition::{Definition, Kind};
use crate::tools::{self, Given, Parameters, Reply};

/// Of one flow's steps, so that a long flow does not flood the cluster.
const MOST_AT_ONCE: usize = 8;

/// An agent that passed validation, with its tools built.
pub struct Agent {
    pub definition: Definition,
    pub kind: Kind,
    pub steps: Vec<Step>,
    used_by_all: HashSet<String>,
}

impl Agent {
    pub fn build(definition: Definition) -> Result<Self> {
        let kind = definition.kind()?;
        require_few_enough(definition.tools.len())?;
        let steps = definition
            .tools
            .iter()
            .map(|spec| Step::build(spec.clone()).map_err(|error| error.in_step(spec.effective_name())));
        let used_by_all = schedule::steps_named_in(definition.parameters.values());
        Ok(Self { steps: steps.collect::<Result<_>>()?, used_by_all, kind, definition })
    }

    pub fn require_runnable(&self) -> Result<()> {
        match self.kind {
            Kind::Flow | Kind::ConversationalFlow | Kind::Conversational => Ok(()),
            Kind::OnlyStored => Err(Error::invalid(format!(
                "masthand stores agents of type [{}] but cannot run them. It runs flow, conversational_flow and conversational.",
                self.definition.kind
            ))),
        }
    }

    /// The parameters that a caller is expected to give.
    pub fn inputs(&self) -> IndexSet<String> {
        let converses = self.kind == Kind::Conversational;
        let placeholders = self
            .steps
            .iter()
            .flat_map(Step::placeholders)
            .filter(|name| !converses && !name.contains('.') && name != "chat_history");
        (converses || self.definition.has_memory())
            .then(|| "question".to_owned())
            .into_iter()
            .chain(placeholders)
            .collect()
    }

    pub fn may_write(&self) -> bool {
        self.steps.iter().any(|step| step.tool.may_write())
            || self.definition.parameters.contains_key("mcp_connectors")
    }

    pub async fn run_flow(
        &self,
        id: &str,
        given: &Given,
        runner: &Runner<'_>,
        observe: Observer<'_>,
    ) -> Result<Reply> {
        let mut reply = Reply::default();
        let steps = self.selected(&given.parameters, &mut reply.notes)?;
        if steps.is_empty() {
            return Err(Error::invalid("no tool configured"));
        }
        let alone = steps.len() == 1 && self.kind == Kind::Flow;
        let mut scope = Scope::new(&self.definition.parameters, given);
        let mut remaining = &steps[..];
        while !remaining.is_empty() {
            let group;
            (group, remaining) = remaining.split_at(schedule::side_by_side(remaining, &self.used_by_all));
            let mut calls = Vec::new();
            for step in group {
                calls.push(Box::pin(timed(runner.call(Some(id), step, &scope, alone))));
            }
            // Results come in the order of the steps, so the first failure is the one that it would be.
            let mut results = stream::iter(calls).buffered(MOST_AT_ONCE);
            let (mut outputs, mut left) = (Parameters::new(), group.iter());
            while let Some(((outcome, took), step)) = results.next().await.zip(left.next()) {
                let finished = outcome.map_err(|error| error.in_step(step.name()))?;
                let returned =
                    step.spec.include_output_in_agent_response || left.len() + remaining.len() == 0;
                observe(&Event::StepEnded(StepEnded {
                    name: step.name(),
                    input: None,
                    output: &finished.output,
                    failed: false,
                    returned,
                    alone,
                    took,
                }));
                if returned {
                    reply.entries.extend(finished.entries);
                }
                outputs.extend(
                    (!finished.notes.is_empty())
                        .then(|| (format!("{}.notes", step.name()), finished.notes.join(" "))),
                );
                reply.notes.extend(finished.notes);
                outputs.insert(format!("{}.output", step.name()), finished.output);
            }
            drop(results);
            scope.outputs.extend(outputs);
            scope.outputs_from_model = runner.has_asked_a_model();
        }
        Ok(reply)
    }

    pub fn selected(&self, request: &Parameters, notes: &mut Vec<String>) -> Result<Vec<&Step>> {
        Ok(match crate::expr::fields::given(request, "selected_tools") {
            None => self.steps.iter().collect(),
            Some(text) => {
                let names =
                    tools::list(text).map_err(|why| Error::bad_parameter("selected_tools", text, why))?;
                require_few_enough(names.len())?;
                let find = |name: &String| {
                    let step = self.steps.iter().find(|step| step.name() == name);
                    notes.extend(step.is_none().then(|| {
                        format!("[selected_tools] names [{name}], which is not a step of this agent.")
                    }));
                    step
                };
                names.iter().filter_map(find).collect()
            }
        })
    }
}

async fn timed<T>(work: impl Future<Output = T>) -> (T, Duration) {
    let started = Instant::now();
    (work.await, started.elapsed())
}

pub fn require_few_enough(steps: usize) -> Result<()> {
    let most = limits::get().steps;
    if steps > most {
        return Err(Error::invalid(format!(
            "An agent can have at most {most} steps (--max-steps), and this has {steps}."
        )));
    }
    Ok(())
}
