//! Finds keys and parameters that nothing reads, which are most likely misspelt.
//!
//! Each gets a note. In a file and on the command line, one that
//! was meant for a step that may write is refused, because it may have been meant to stop it.

use serde_json::Value;

use super::agent::Agent;
use crate::core::effect::Effect;
use crate::core::error::{Code, Error, Result, excerpt, nearest};
use crate::core::gap::Notes;
use crate::expr::parameters::Parameters;
use crate::expr::template::Template;
use crate::resources::agents::{AGENT_KEYS, LLM_KEYS, MEMORY_KEYS, MODEL_KEYS, STEP_KEYS};
use crate::runtime::Engine;
use crate::runtime::steps::scope::input_members;
use crate::runtime::steps::shaping::SHAPING_PARAMETERS;
use crate::runtime::steps::step::Step;

/// Notes go into headers, which clients limit.
const MOST_COMPLAINTS: usize = 20;
/// The parameters that a run itself reads.
const RUN_PARAMETERS: [&str; 8] = [
    "question",
    "selected_tools",
    "memory_id",
    "memory_container_id",
    "parent_interaction_id",
    "regenerate_interaction_id",
    "message_history_limit",
    "disable_trace",
];

/// Checks every key of an agent's file, and every parameter of its steps.
pub fn in_file(request: &Value, agent: &Agent) -> Result<Notes> {
    let mut notes = Notes::default();
    report(unknown_outer_keys(request), false, &mut notes)?;
    for (position, step) in agent.steps.iter().enumerate() {
        let place = format!("step [{}]", step.name());
        let mut complaints = unknown_keys(&request["tools"][position], STEP_KEYS, &place);
        let known = known_to(step, &agent.definition.parameters);
        complaints.extend(unknown_parameters(step, &names_in(step.spec.registered()), &known, &place));
        report(complaints, step.tool.effect() == Effect::Writes, &mut notes)?;
    }
    let complaints = agent.unknown_parameters(&names_in(&agent.definition.parameters));
    report(complaints, agent.may_write(), &mut notes)?;
    Ok(notes)
}

/// Checks only the keys of an agent that is sent to the API, and refuses nothing.
pub fn in_request(request: &Value) -> Notes {
    let mut complaints = unknown_outer_keys(request);
    for step in request["tools"].as_array().into_iter().flatten() {
        let name = step["name"].as_str().or(step["type"].as_str()).unwrap_or_default();
        complaints.extend(unknown_keys(step, STEP_KEYS, &format!("step [{name}]")));
    }
    let mut notes = Notes::default();
    for complaint in complaints.into_iter().take(MOST_COMPLAINTS) {
        notes.hint(complaint);
    }
    notes
}

fn unknown_outer_keys(request: &Value) -> Vec<String> {
    let levels = [
        (request, AGENT_KEYS, "the agent"),
        (&request["llm"], LLM_KEYS, "[llm]"),
        (&request["model"], MODEL_KEYS, "[model]"),
        (&request["memory"], MEMORY_KEYS, "[memory]"),
    ];
    levels.into_iter().flat_map(|(object, keys, place)| unknown_keys(object, keys, place)).collect()
}

impl Agent {
    /// Checks the parameters that someone typed for a run.
    pub fn check_typed_parameters(&self, parameters: &Parameters) -> Result<Notes> {
        let given = names_in(parameters);
        let mut complaints = self.unknown_parameters(&given);
        for name in given.iter().filter(|name| self.is_fixed(name)) {
            complaints.push(format!("The parameter [{name}] is fixed in the agent, so a run cannot set it."));
        }
        let mut notes = Notes::default();
        report(complaints, self.may_write(), &mut notes).map(|()| notes)
    }

    /// Whether every step that knows this parameter read it at registration.
    fn is_fixed(&self, name: &String) -> bool {
        let is_fixed_in = |step: &Step| {
            step.tool.fixed_parameters().contains(&name.as_str()) && !step.placeholders().contains(name)
        };
        let is_read_by = |step: &Step| {
            step.tool.takes_any_parameter() || known_to(step, &self.definition.parameters).contains(name)
        };
        self.steps.iter().any(is_fixed_in)
            && self.steps.iter().all(|step| is_fixed_in(step) || !is_read_by(step))
    }

    fn unknown_parameters(&self, given: &[String]) -> Vec<String> {
        // A model's connector, or an inner agent, may read a parameter of any name.
        let takes_any = self.agent_type.is_led_by_model()
            || self.steps.iter().any(|step| step.tool.takes_any_parameter());
        let mut known: Vec<String> = RUN_PARAMETERS.map(str::to_owned).into();
        for step in &self.steps {
            for name in known_to(step, &self.definition.parameters) {
                known.extend([
                    format!("{}.{name}", step.name()),
                    format!("{}.{name}", step.spec.type_name),
                    name,
                ]);
            }
        }
        let known = || known.iter().map(String::as_str);
        let unknown = given.iter().filter(|name| !known().any(|known| known == *name));
        let suspect = unknown.filter(|name| !takes_any || known().any(|known| is_slip_for(name, known)));
        suspect.map(|name| complaint("parameter", name, "the agent", known())).collect()
    }
}

impl Engine {
    /// Checks the parameters that someone typed for one tool.
    pub fn check_typed_parameters(&self, tool: &str, parameters: &Parameters) -> Result<Notes> {
        let mut notes = Notes::default();
        let step = Step::for_one_call(tool, parameters.clone(), &self.limits)?;
        let known = known_to(&step, &Parameters::new());
        let complaints = unknown_parameters(&step, &names_in(parameters), &known, tool);
        report(complaints, step.tool.effect() == Effect::Writes, &mut notes).map(|()| notes)
    }
}

/// Returns the names that a step reads: as parameters, or to fill its placeholders and its agent's.
fn known_to(step: &Step, agent_parameters: &Parameters) -> Vec<String> {
    let parameters = step.tool.parameter_names().chain(SHAPING_PARAMETERS).chain(["input", "question"]);
    let mut known: Vec<_> = parameters.map(str::to_owned).chain(step.placeholders()).collect();
    for text in agent_parameters.values() {
        known.extend(Template::parse(text).slots().map(|slot| slot.name.clone()));
    }
    known
}

/// Returns the parameters' names, with those of the members of a JSON `input`.
fn names_in<'a>(parameters: impl IntoIterator<Item = (&'a String, &'a String)>) -> Vec<String> {
    let mut names = Vec::new();
    for (name, value) in parameters {
        names.push(name.clone());
        if name == "input" {
            names.extend(input_members(value).unwrap_or_default().into_keys());
        }
    }
    names
}

fn unknown_parameters(step: &Step, given: &[String], known: &[String], place: &str) -> Vec<String> {
    let known = || known.iter().map(String::as_str);
    let unknown = given.iter().filter(|name| !known().any(|known| known == *name));
    let suspect = unknown
        .filter(|name| !step.tool.takes_any_parameter() || known().any(|known| is_slip_for(name, known)));
    suspect.map(|name| complaint("parameter", name, place, known())).collect()
}

fn unknown_keys(object: &Value, known: &[&str], place: &str) -> Vec<String> {
    let keys = object.as_object().into_iter().flat_map(|members| members.keys());
    let unknown = keys.filter(|key| !known.contains(&key.as_str()));
    unknown.map(|key| complaint("key", key, place, known.iter().copied())).collect()
}

/// Where any name may have a use, only one that is a single keystroke from a long known name is suspect.
fn is_slip_for(given: &str, known: &str) -> bool {
    known.len() >= 5 && strsim::damerau_levenshtein(&excerpt(given), known) == 1
}

fn complaint<'a>(
    what: &str,
    name: &str,
    place: &str,
    known: impl Iterator<Item = &'a str> + Clone,
) -> String {
    let sentence = format!("The {what} [{}] means nothing to {place}.", excerpt(name));
    // A name is often the tail of the one that was meant, as `filter` is of `response_filter`.
    let plain = known.filter(|known| !known.contains('.') || name.contains('.'));
    let by_tail = || plain.clone().find(|known| nearest(name, known.rsplit('_').next()).is_some());
    match nearest(name, plain.clone()).or_else(by_tail) {
        Some(meant) => format!("{sentence} Did you mean [{meant}]?"),
        None => format!(
            "{sentence} It knows [{}].",
            plain.collect::<indexmap::IndexSet<_>>().into_iter().collect::<Vec<_>>().join(", ")
        ),
    }
}

fn report(complaints: Vec<String>, may_write: bool, notes: &mut Notes) -> Result<()> {
    if may_write && !complaints.is_empty() {
        let reason =
            "Nothing was run, because it may write and this may have been meant to change what it does.";
        return Err(Error::new(Code::BadParameter, format!("{} {reason}", complaints.join(" "))));
    }
    for complaint in complaints {
        notes.hint(complaint);
    }
    Ok(())
}
