//! A checked agent, and the runner that takes its steps in order.

use super::definition::{Definition, Kind};
use super::run::Runner;
use super::step::{Scope, Step};
use crate::error::{Error, Result};
use crate::limits;
use crate::tools::{self, Given, Parameters, Reply};

/// An agent that passed validation, with its tools built.
pub struct Agent {
    pub definition: Definition,
    pub kind: Kind,
    steps: Vec<Step>,
}

/// Emitted as each step ends, so that a later failure loses nothing of it.
pub struct StepEnded<'a> {
    pub name: &'a str,
    pub output: &'a str,
    /// Whether its output is part of the reply.
    pub returned: bool,
    pub alone: bool,
}

impl Agent {
    pub fn build(definition: Definition) -> Result<Self> {
        let kind = definition.kind()?;
        require_few_enough(definition.tools.len())?;
        let steps = definition
            .tools
            .iter()
            .map(|spec| Step::build(spec.clone()).map_err(|error| error.in_step(spec.effective_name())));
        Ok(Self { steps: steps.collect::<Result<_>>()?, kind, definition })
    }

    pub fn require_runnable(&self) -> Result<()> {
        match self.kind {
            Kind::Flow | Kind::ConversationalFlow => Ok(()),
            Kind::Llm => Err(Error::invalid(format!(
                "masthand stores agents of type [{}] but cannot run them. It runs flow and conversational_flow.",
                self.definition.kind
            ))),
        }
    }

    pub async fn run(
        &self,
        id: &str,
        given: &Given,
        runner: &Runner<'_>,
        mut observe: impl FnMut(StepEnded),
    ) -> Result<Reply> {
        let mut reply = Reply::default();
        let steps = self.selected(&given.parameters, &mut reply.notes)?;
        let alone = steps.len() == 1 && self.kind == Kind::Flow;
        let mut scope = Scope { agent: &self.definition.parameters, given, outputs: Parameters::new() };
        for (position, step) in steps.iter().enumerate() {
            let finished = runner
                .call(Some(id), step, &scope, alone)
                .await
                .map_err(|error| error.in_step(step.name()))?;
            let returned = step.spec.include_output_in_agent_response || position + 1 == steps.len();
            observe(StepEnded { name: step.name(), output: &finished.output, returned, alone });
            if returned {
                reply.entries.extend(finished.entries);
            }
            reply.notes.extend(finished.notes);
            scope.outputs.insert(format!("{}.output", step.name()), finished.output);
        }
        Ok(reply)
    }

    fn selected(&self, request: &Parameters, notes: &mut Vec<String>) -> Result<Vec<&Step>> {
        let steps: Vec<_> = match super::fields::given(request, "selected_tools") {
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
        };
        if steps.is_empty() { Err(Error::invalid("no tool configured")) } else { Ok(steps) }
    }
}

fn require_few_enough(steps: usize) -> Result<()> {
    let most = limits::get().steps;
    if steps > most {
        return Err(Error::invalid(format!(
            "An agent can have at most {most} steps (--max-steps), and this has {steps}."
        )));
    }
    Ok(())
}
