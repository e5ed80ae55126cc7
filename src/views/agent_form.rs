//! What a person needs to know to run an agent: what it asks for, where it runs, and its errors in those terms.

use indexmap::IndexMap;

use crate::core::error::Error;
use crate::expr::parameters::Parameters;
use crate::expr::template::{FillError, Piece, Template};
use crate::resources::agents::ToolSpec;
use crate::runtime::Agent;

/// Returns the parameters to ask for, each with its default. The cluster is chosen apart from them.
pub fn inputs(agent: &Agent) -> IndexMap<String, Option<String>> {
    let defaults = &agent.definition.parameters;
    let mut inputs: IndexMap<_, _> = agent.inputs().into_iter().map(|name| (name, None)).collect();
    // In a conversational agent, the model gives the tools their parameters.
    for step in agent.steps.iter().filter(|_| !agent.agent_type.is_led_by_model()) {
        let is_open = |name: &&str| registered(&step.spec, name).is_none();
        let with_default = step.tool.parameter_names().filter(|name| defaults.contains_key(*name));
        let required = step.tool.tool_type.required().filter(|_| is_open(&"input"));
        for name in required.filter(is_open) {
            inputs.entry(name.to_owned()).or_default();
        }
        for name in with_default.filter(is_open) {
            inputs.entry(name.to_owned()).or_default();
        }
        for (_, text) in step.spec.registered() {
            for slot in Template::parse_with_bare_names(text).slots() {
                if let Some(default @ None) = inputs.get_mut(&slot.name) {
                    default.clone_from(&slot.default);
                }
            }
        }
    }
    for (name, default) in &mut inputs {
        if let Some(value) = defaults.get(name) {
            *default = Some(value.clone());
        }
    }
    inputs.shift_remove("cluster");
    inputs
}

/// Returns a text with each placeholder as its bare name, or `None` if it has no placeholder.
pub fn as_formula(text: &str) -> Option<String> {
    let template = Template::parse(text);
    template.slots().next()?;
    Some(filled(&template, |name| Some(name.to_owned())))
}

/// Returns the cluster that a step's author wrote into it, which a form's choice leaves alone.
pub fn own_cluster<'a>(agent: &Agent, step: &'a ToolSpec) -> Option<&'a String> {
    let outranked = step.parameters.get("cluster").filter(|_| !asks_for_cluster(agent));
    step.config.get("cluster").or(outranked).filter(|name| as_formula(name).is_none())
}

/// Whether a run is given the chosen cluster as a parameter, as well as a session on it. The parameter
/// also reaches the agents that this one calls, but it would overrule a step's own cluster, or a model's.
pub fn needs_cluster_parameter(agent: &Agent, is_default_cluster: bool) -> bool {
    let has_other_choices = agent.agent_type.is_led_by_model()
        || agent.steps.iter().any(|step| own_cluster(agent, &step.spec).is_some());
    asks_for_cluster(agent) || !(is_default_cluster || has_other_choices)
}

fn asks_for_cluster(agent: &Agent) -> bool {
    agent.definition.parameters.contains_key("cluster") || agent.inputs().contains("cluster")
}

/// Returns the cluster that a step is sent to by name, in a run with these parameters. The order is
/// that of `runtime/scope.rs`. Any other step runs on the session's cluster.
pub fn cluster_of(agent: &Agent, step: &ToolSpec, given: &Parameters) -> Option<String> {
    let defaults = &agent.definition.parameters;
    let addressed = |prefix: &str| given.get(&format!("{prefix}.cluster"));
    let layers = [
        step.config.get("cluster"),
        addressed(step.effective_name()),
        addressed(&step.type_name),
        given.get("cluster"),
        step.parameters.get("cluster"),
        defaults.get("cluster"),
    ];
    let template = Template::parse(layers.into_iter().flatten().next()?);
    Some(filled(&template, |name| given.get(name).or(defaults.get(name)).cloned()))
        .filter(|name| !name.is_empty())
}

/// Returns an error that names the agent's own parameters, where it named those of a tool that they fill.
pub fn in_own_terms(agent: &Agent, mut error: Error) -> Error {
    let failed = agent.steps.iter().find(|step| Some(step.name()) == error.step.as_deref());
    for (parameter, text) in failed.into_iter().flat_map(|step| step.spec.registered()) {
        let template = Template::parse(text);
        if let [only] = Vec::from_iter(template.slots())[..]
            && !only.name.contains('.')
        {
            error.message = error.message.replace(&format!("[{parameter}]"), &format!("[{}]", only.name));
        }
    }
    for name in agent.inputs() {
        let for_a_program = Error::from(FillError::Unfilled(name.clone())).message;
        error.message =
            error.message.replace(&for_a_program, &format!("[{name}] has no value, and needs one"));
    }
    error
}

fn registered<'a>(step: &'a ToolSpec, name: &str) -> Option<&'a String> {
    step.config.get(name).or(step.parameters.get(name))
}

fn filled(template: &Template, value_of: impl Fn(&str) -> Option<String>) -> String {
    let mut text = String::new();
    for piece in &template.pieces {
        match piece {
            Piece::Literal(literal) => text += literal,
            Piece::Slot(slot) => text += &value_of(&slot.name).or(slot.default.clone()).unwrap_or_default(),
        }
    }
    text
}
