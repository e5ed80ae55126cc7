//! An agent that has passed validation, with its tools built.

use std::collections::HashSet;

use indexmap::IndexSet;

use crate::core::effect::Effect;
use crate::core::error::{Error, Result};
use crate::core::gap::Notes;
use crate::core::limits::Limits;
use crate::expr::parameters::{Parameters, given};
use crate::expr::pattern::CompileBudget;
use crate::resources::agents::{AgentType, Definition, EXECUTOR_ID, ToolSpec};
use crate::runtime::flow::schedule;
use crate::runtime::steps::step::Step;
use crate::tools;

pub struct Agent {
    pub definition: Definition,
    pub agent_type: AgentType,
    pub steps: Vec<Step>,
    /// What every run is told about the definition, such as a key of its file that means nothing.
    pub(in crate::runtime) notes: Notes,
    /// The steps that the agent's own parameters name. Through those, any step may use their output.
    pub(in crate::runtime) used_by_all: HashSet<String>,
    pub(in crate::runtime) guidance: Guidance,
}

/// How a conversational agent's model is worked with, beyond what its definition can say.
#[derive(Default)]
pub struct Guidance {
    /// Whether it is the agent behind `masthand ask`, whose answers are built from what its tools said.
    pub is_assistant: bool,
    /// Whether the model is taken to be a small one, which needs its choices narrowed.
    pub is_for_small_model: bool,
    /// This applies if the model's settings do not say.
    pub context_tokens: Option<usize>,
}

impl Agent {
    pub fn build(definition: Definition, limits: &Limits) -> Result<Self> {
        definition.require_runnable()?;
        let agent_type = definition.agent_type()?;
        require_few_enough(definition.tools.len(), limits)?;
        let mut steps = Vec::new();
        let mut budget = CompileBudget::default();
        for spec in &definition.tools {
            require_usable_conditions(spec, agent_type, &steps)
                .map_err(|error| error.in_step(spec.effective_name()))?;
            steps.push(
                Step::build_within(spec.clone(), limits, &mut budget)
                    .map_err(|error| error.in_step(spec.effective_name()))?,
            );
        }
        let used_by_all = schedule::steps_named_in(definition.parameters.values());
        Ok(Self {
            definition,
            agent_type,
            steps,
            notes: Notes::default(),
            used_by_all,
            guidance: Guidance::default(),
        })
    }

    pub fn model_id(&self) -> Option<&str> {
        self.definition.llm.as_ref().map(|llm| llm.model_id.as_str())
    }

    /// Returns the parameters that a caller is expected to give.
    pub fn inputs(&self) -> IndexSet<String> {
        let mut inputs = IndexSet::new();
        if self.agent_type.is_led_by_model() || self.definition.memory_kind().is_some() {
            inputs.insert("question".to_owned());
        }
        // Otherwise the model fills the steps' placeholders.
        if !self.agent_type.is_led_by_model() {
            let placeholders = self.steps.iter().flat_map(Step::placeholders);
            inputs.extend(placeholders.filter(|name| !name.contains('.') && name != "chat_history"));
        }
        inputs
    }

    /// The tools of an MCP connector, or of a planner's executor, are not known until a run, so they may write.
    pub fn may_write(&self) -> bool {
        self.steps.iter().any(|step| step.tool.effect() == Effect::Writes)
            || self.definition.parameters.contains_key("mcp_connectors")
            || self.definition.parameters.contains_key(EXECUTOR_ID)
    }

    /// Returns the steps that a request's `selected_tools` names, in its order, or else all of them.
    pub(in crate::runtime) fn selected_steps(
        &self,
        request: &Parameters,
        limits: &Limits,
        notes: &mut Notes,
    ) -> Result<Vec<&Step>> {
        let Some(text) = given(request, "selected_tools") else { return Ok(self.steps.iter().collect()) };
        let names = tools::list(text).map_err(|why| Error::bad_parameter("selected_tools", text, why))?;
        require_few_enough(names.len(), limits)?;
        let mut selected = Vec::new();
        for name in names {
            match self.steps.iter().find(|step| step.name() == name) {
                Some(step) => selected.push(step),
                None => {
                    notes.hint(format!("[selected_tools] names [{name}], which is not a step of this agent."))
                }
            }
        }
        Ok(selected)
    }
}

/// A condition that could never be judged would skip its step for ever, or never raise its alarm.
fn require_usable_conditions(spec: &ToolSpec, agent_type: AgentType, earlier: &[Step]) -> Result<()> {
    if agent_type.is_led_by_model() && (spec.when.is_some() || spec.expect.is_some()) {
        return Err(Error::invalid("[when] and [expect] are for flows, whose steps run in a fixed order."));
    }
    for name in schedule::steps_named_in(spec.when.iter().map(|when| &when.value)) {
        if !earlier.iter().any(|step| step.name() == name) {
            return Err(Error::invalid(format!("[when] uses [{name}], which is not an earlier step.")));
        }
    }
    Ok(())
}

pub fn require_few_enough(steps: usize, limits: &Limits) -> Result<()> {
    if steps > limits.steps {
        let message =
            format!("An agent can have at most {} steps (--max-steps), and this has {steps}.", limits.steps);
        return Err(Error::invalid(message));
    }
    Ok(())
}
