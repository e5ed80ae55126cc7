//! What a person needs to know to run an agent: what it asks for, where it runs, and its errors in those terms.

use indexmap::{IndexMap, IndexSet};

use crate::cluster::Session;
use crate::core::error::Error;
use crate::expr::parameters::Parameters;
use crate::expr::template::{FillError, Piece, Template};
use crate::resources::agents::ToolSpec;
use crate::runtime::Agent;

/// Returns the parameters to ask for, each with its default. The cluster is chosen apart from them.
pub fn inputs(agent: &Agent) -> IndexMap<String, Option<String>> {
    let mut inputs = IndexMap::new();
    for name in agent.inputs().into_iter().chain(required_by_tools(agent)) {
        let default = agent.definition.parameters.get(&name).cloned().or_else(|| {
            // A field can show only one default, so it shows none if the steps disagree.
            let written = defaults_in_placeholders(agent, &name);
            written.first().filter(|_| written.len() == 1).cloned().flatten()
        });
        inputs.insert(name, default);
    }
    inputs.shift_remove("cluster");
    inputs
}

/// Leaves out the fields that still have their default, so that the agent's own order of precedence
/// applies. A default only fills placeholders, so one that a tool needs for itself has to be given.
pub fn drop_defaults(agent: &Agent, entered: &mut Parameters) {
    let (inputs, required) = (inputs(agent), required_by_tools(agent));
    entered.retain(|name, value| {
        required.contains(name) || inputs.get(name).and_then(Option::as_ref) != Some(value)
    });
}

/// Returns the parameters that a tool cannot do without, and that its step leaves to the caller.
fn required_by_tools(agent: &Agent) -> IndexSet<String> {
    let mut names = IndexSet::new();
    // In a conversational agent, the model gives the tools their parameters.
    for step in agent.steps.iter().filter(|_| !agent.agent_type.is_led_by_model()) {
        let is_open = |name: &&str| registered(&step.spec, name).is_none();
        if is_open(&"input") {
            names.extend(step.tool.tool_type.required().filter(is_open).map(str::to_owned));
        }
    }
    names
}

/// Returns each default that the steps' placeholders of this name have, and `None` for having none.
fn defaults_in_placeholders(agent: &Agent, name: &str) -> IndexSet<Option<String>> {
    let mut defaults = IndexSet::new();
    for (_, text) in agent.steps.iter().flat_map(|step| step.spec.registered()) {
        let template = Template::parse_with_bare_names(text);
        defaults.extend(template.slots().filter(|slot| slot.name == name).map(|slot| slot.default.clone()));
    }
    defaults
}

/// Returns a text with each placeholder as its bare name, or `None` if it has no placeholder.
pub fn as_formula(text: &str) -> Option<String> {
    let template = Template::parse(text);
    template.slots().next()?;
    Some(filled(&template, |name| Some(name.to_owned())))
}

/// Returns the cluster that a step's author wrote into it.
pub fn own_cluster(step: &ToolSpec) -> Option<&String> {
    registered(step, "cluster").filter(|name| as_formula(name).is_none())
}

/// Whether a form's choice can overrule a step's own cluster, because a placeholder has to be given it.
pub fn can_be_overruled(agent: &Agent, step: &ToolSpec) -> bool {
    asks_for_cluster(agent) && !step.config.contains_key("cluster")
}

/// Whether a run is given the chosen cluster as a parameter, as well as a session on it. The parameter
/// also reaches the agents that this one calls, but it would overrule a step's own cluster, or a model's.
pub fn needs_cluster_parameter(agent: &Agent, chosen: &Session) -> bool {
    let has_other_choices = agent.agent_type.is_led_by_model()
        || agent.steps.iter().any(|step| own_cluster(&step.spec).is_some());
    if !has_other_choices {
        return asks_for_cluster(agent) || !chosen.is_on_default_cluster();
    }
    let usual = agent.definition.parameters.get("cluster");
    asks_for_cluster(agent) && !usual.is_some_and(|usual| usual.eq_ignore_ascii_case(chosen.cluster_name()))
}

/// Whether a placeholder names the cluster, in a step or in one of the agent's own parameters.
fn asks_for_cluster(agent: &Agent) -> bool {
    let names_it = |text: &String| Template::parse(text).slots().any(|slot| slot.name == "cluster");
    !defaults_in_placeholders(agent, "cluster").is_empty()
        || agent.definition.parameters.values().any(names_it)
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
