//! What a person needs to know to run an agent: what it asks for, and its errors in those terms.

use indexmap::{IndexMap, IndexSet};

use crate::core::error::{Error, Result, excerpt};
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

/// Returns a sentence that says which default stands in for an empty field, if one does. Whoever has cleared
/// a default does not mean it, so an agent that may write is refused.
pub fn left_empty(agent: &Agent, name: &str) -> Result<Option<String>> {
    let defaults = match agent.definition.parameters.get(name) {
        Some(default) => vec![default.clone()],
        None => defaults_in_placeholders(agent, name).into_iter().flatten().collect(),
    };
    if defaults.iter().all(|default| default.is_empty()) {
        return Ok(None);
    }
    let was_shown = inputs(agent)
        .get(name)
        .is_some_and(|default| default.as_deref().is_some_and(|text| as_hint(text).is_none()));
    let written =
        defaults.iter().map(|default| format!("[{}]", excerpt(&as_hint(default).unwrap_or(default.clone()))));
    let written = Vec::from_iter(written).join(" or ");
    if was_shown && agent.may_write() {
        return Err(Error::invalid(format!(
            "[{name}] is empty. Give a value, such as its default {written}. Nothing was run."
        )));
    }
    Ok(Some(format!("[{name}] was left empty, so its default {written} was used.")))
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
pub(super) fn defaults_in_placeholders(agent: &Agent, name: &str) -> IndexSet<Option<String>> {
    let mut defaults = IndexSet::new();
    for (_, text) in agent.steps.iter().flat_map(|step| step.spec.registered()) {
        let template = Template::parse_with_bare_names(text);
        defaults.extend(template.slots().filter(|slot| slot.name == name).map(|slot| slot.default.clone()));
    }
    defaults
}

/// Returns a hint at a default that a field could not give back as it is.
pub fn as_hint(default: &str) -> Option<String> {
    as_formula(default).or(default.contains('\n').then(|| default.to_owned()))
}

/// Returns a text with each placeholder as its bare name, or `None` if it has no placeholder.
pub(super) fn as_formula(text: &str) -> Option<String> {
    let template = Template::parse(text);
    template.slots().next()?;
    Some(filled(&template, |name| Some(name.to_owned())))
}

/// Returns an error that names the agent's own parameters, where it named those of a tool that they fill.
pub fn in_own_terms(agent: &Agent, mut error: Error) -> Error {
    let failed = agent.steps.iter().find(|step| Some(step.name()) == error.step.as_deref());
    if let Some(step) = failed {
        error.message = with_own_names(&step.spec, &error.message);
    }
    for name in agent.inputs() {
        let for_a_program = Error::from(FillError::Unfilled(name.clone())).message;
        error.message =
            error.message.replace(&for_a_program, &format!("[{name}] has no value, and needs one"));
    }
    error
}

/// Does the same for any message of one step.
pub fn with_own_names(step: &ToolSpec, message: &str) -> String {
    let mut message = message.to_owned();
    for (parameter, text) in step.registered() {
        let template = Template::parse(text);
        if let [only] = Vec::from_iter(template.slots())[..]
            && !only.name.contains('.')
        {
            message = message.replace(&format!("[{parameter}]"), &format!("[{}]", only.name));
        }
    }
    message
}

pub(super) fn registered<'a>(step: &'a ToolSpec, name: &str) -> Option<&'a String> {
    step.config.get(name).or(step.parameters.get(name))
}

pub(super) fn filled(template: &Template, value_of: impl Fn(&str) -> Option<String>) -> String {
    let mut text = String::new();
    for piece in &template.pieces {
        match piece {
            Piece::Literal(literal) => text += literal,
            Piece::Slot(slot) => text += &value_of(&slot.name).or(slot.default.clone()).unwrap_or_default(),
        }
    }
    text
}
