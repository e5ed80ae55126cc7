//! A checked agent, and the runner that takes its steps in order.

use super::definition::Definition;
use super::step::{Scope, Step};
use crate::error::{Error, Result};
use crate::tools::{self, Context, Entry, Parameters};

const MAX_STEPS: usize = 100;

/// An agent that passed validation, with its tools built.
pub struct Agent {
    pub definition: Definition,
    steps: Vec<Step>,
}

/// The result of a run.
#[derive(Default)]
pub struct Reply {
    pub entries: Vec<Entry>,
    /// The ways in which it is, or may be, partial.
    pub notes: Vec<String>,
}

impl Agent {
    pub fn build(definition: Definition) -> Result<Self> {
        if !definition.kind.eq_ignore_ascii_case("flow") {
            return Err(Error::invalid("Invalid Agent Type"));
        }
        require_few_enough(definition.tools.len())?;
        let steps = definition
            .tools
            .iter()
            .map(|spec| Step::build(spec.clone()).map_err(|error| error.in_step(spec.effective_name())));
        Ok(Self { steps: steps.collect::<Result<_>>()?, definition })
    }

    pub async fn run(&self, request: &Parameters, context: &Context<'_>) -> Result<Reply> {
        let mut reply = Reply::default();
        let steps = self.selected(request, &mut reply.notes)?;
        let mut scope = Scope { agent: &self.definition.parameters, request, outputs: Parameters::new() };
        for (position, step) in steps.iter().enumerate() {
            let finished = step
                .run(&scope, context, steps.len() == 1)
                .await
                .map_err(|error| error.in_step(step.name()))?;
            if step.spec.include_output_in_agent_response || position + 1 == steps.len() {
                reply.entries.extend(finished.entries);
            }
            reply.notes.extend(finished.notes);
            scope.outputs.insert(format!("{}.output", step.name()), finished.output);
        }
        Ok(reply)
    }

    fn selected(&self, request: &Parameters, notes: &mut Vec<String>) -> Result<Vec<&Step>> {
        let steps: Vec<_> =
            match request.get("selected_tools").filter(|text| !matches!(text.trim(), "" | "null")) {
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
    if steps > MAX_STEPS {
        return Err(Error::invalid(format!(
            "An agent can have at most {MAX_STEPS} steps, and this has {steps}."
        )));
    }
    Ok(())
}
