//! The one place that says which parameter wins, for a step and for a request to a model.

use std::borrow::Cow;

use crate::core::error::{Error, Result};
use crate::core::gap::Notes;
use crate::core::id::new_number;
use crate::core::limits::Limits;
use crate::expr::json;
use crate::expr::parameters::{Parameters, given};
use crate::expr::template::{Expansion, Origin, Purpose, Slot, Template, Variables};
use crate::resources::agents::{Definition, ToolSpec};
use crate::tools::{self, Arguments, RunParameters, without_reserved};

/// The values that a run brings to each of its steps.
pub struct Scope<'a> {
    /// The agent's own parameters.
    agent: &'a Parameters,
    request: &'a RunParameters,
    /// The `<name>.output` and `<name>.notes` of the steps that have ended.
    outputs: Parameters,
    /// The same of the steps that a model may have had a hand in. They all come after the others.
    model_outputs: Parameters,
    /// The arguments as a model wrote them, if a model is calling the step.
    pub model_call: Option<&'a str>,
}

impl<'a> Scope<'a> {
    pub fn new(agent: &'a Parameters, request: &'a RunParameters) -> Self {
        Self {
            agent,
            request,
            outputs: Parameters::new(),
            model_outputs: Parameters::new(),
            model_call: None,
        }
    }

    /// Makes outputs available to later steps. Once a model has been asked, any output may repeat its words.
    pub fn add_outputs(&mut self, outputs: Parameters, has_asked_a_model: bool) {
        if has_asked_a_model || self.request.without_model.is_some() {
            self.model_outputs.extend(outputs);
        } else {
            self.outputs.extend(outputs);
        }
    }

    /// Returns a step's arguments. If a model had a hand in them, they come with a second set that
    /// leaves its choices out, which the gate compares them with.
    pub fn arguments(
        &'a self,
        step: &'a ToolSpec,
        limits: &Limits,
        notes: &mut Notes,
    ) -> Result<Arguments<'a>> {
        let mut arguments = self.layered(step, true, limits, notes)?;
        if self.model_call.is_some() || self.request.without_model.is_some() || !self.model_outputs.is_empty()
        {
            let mut without_model = self.layered(step, false, limits, &mut Notes::default())?;
            without_model.stand_in = Some(new_number());
            arguments.without_model = Some(Box::new(without_model));
        }
        Ok(arguments)
    }

    /// Each layer outranks the ones before it.
    fn layered(
        &'a self,
        step: &'a ToolSpec,
        with_model: bool,
        limits: &Limits,
        notes: &mut Notes,
    ) -> Result<Arguments<'a>> {
        let by_caller = self.request.without_model.as_ref().unwrap_or(&self.request.values);
        let by_model = if with_model { self.chosen_by_outer_model() } else { Parameters::new() };

        let mut variables = Variables::new(limits.template_size);
        variables.unfilled = self.request.unfilled.clone();
        variables.push(Origin::AgentDefault, Cow::Borrowed(self.agent));
        let (from_fields, others) = self.split_off_fields(by_caller, step);
        let is_open =
            |name: &&String| step.registered().all(|(own, text)| own != *name || text.contains("${"));
        let handed_on = from_fields.keys().filter(is_open).cloned().collect();
        variables.push(Origin::Caller, Cow::Owned(from_fields));
        variables.push(Origin::Author, Cow::Borrowed(&step.parameters));
        variables.push(Origin::Caller, others);
        variables.push(Origin::Model, Cow::Owned(by_model.clone()));
        if let Some(written) = self.model_call.filter(|_| with_model) {
            variables.push(Origin::Model, Cow::Owned(self.chosen_in_call(written, step)?));
        }
        variables.push(Origin::Step, Cow::Borrowed(&self.outputs));
        if with_model {
            variables.push(Origin::Model, Cow::Borrowed(&self.model_outputs));
        }
        for prefix in [step.type_name.as_str(), step.effective_name()] {
            variables.push(Origin::Caller, Cow::Owned(addressed_to(prefix, by_caller)));
            variables.push(Origin::Model, Cow::Owned(addressed_to(prefix, &by_model)));
        }
        variables.push(Origin::Author, Cow::Borrowed(&step.config));

        let mut arguments = Arguments::from(variables);
        arguments.from_fields = handed_on;
        self.unpack_input(&mut arguments, step, notes)?;
        Ok(arguments)
    }

    /// Returns the values of a form's fields that a step may see, and the caller's other values. A field that is
    /// there for one step's placeholder must not become an optional parameter of another step's tool.
    fn split_off_fields(&self, values: &'a Parameters, step: &ToolSpec) -> (Parameters, Cow<'a, Parameters>) {
        if self.request.from_fields.is_empty() {
            return (Parameters::new(), Cow::Borrowed(values));
        }
        let (mut fields, others): (Parameters, Parameters) =
            values.clone().into_iter().partition(|(name, _)| self.request.from_fields.contains(name));
        let texts = step.registered().map(|(_, text)| text).chain(step.when.iter().map(|when| &when.value));
        let placeholders_in = |text: &String| {
            Vec::from_iter(Template::parse_with_bare_names(text).slots().map(|slot| slot.name.clone()))
        };
        let mut placeholders = Vec::from_iter(texts.flat_map(placeholders_in));
        placeholders.extend(Vec::from_iter(
            placeholders.iter().filter_map(|name| self.agent.get(name)).flat_map(placeholders_in),
        ));
        if let Some(tool) = tools::named(&step.type_name) {
            let is_optional = |name: &str| {
                tool.parameter_names.contains(&name) && tool.required().all(|required| required != name)
            };
            fields.retain(|name, _| name == "question" || !is_optional(name) || placeholders.contains(name));
        }
        (fields, Cow::Owned(others))
    }

    /// Adds the members of a JSON `input` as the last layer.
    fn unpack_input(&self, arguments: &mut Arguments, step: &ToolSpec, notes: &mut Notes) -> Result<()> {
        // The members of a model's own `input` are among its arguments already, where they cannot outrank `config`.
        let Some((origin, input)) = arguments.winner("input").filter(|(origin, _)| *origin != Origin::Model)
        else {
            return Ok(());
        };
        let is_template = origin.makes_template(input);
        let input = if is_template {
            // As upstream does, this leaves a placeholder without a value in place. A tool that reads it fails.
            let expansion = Expansion::new(&arguments.variables, Purpose::Tool);
            let lookup = |slot: &Slot| expansion.value_or_placeholder(slot, &["input"]);
            let filled = Template::parse(input).fill(&lookup, arguments.variables.size_limit)?;
            let missing = expansion.into_missing();
            arguments.variables.unfilled.extend(missing);
            filled
        } else {
            input.to_owned()
        };
        let members = input_members(&input);
        if members.is_none() && input.trim_start().starts_with('{') {
            let name = step.effective_name();
            notes.hint(format!(
                "The input of step [{name}] is not valid JSON, so none of its members were used."
            ));
        }
        let mut members = members.unwrap_or_default();
        members.entry("input".to_owned()).or_insert(input);
        if self.model_call.is_some() || self.request.without_model.is_some() {
            members.retain(|name, _| name == "input" || !step.config.contains_key(name));
        }
        let may_hold_model_values =
            is_template && arguments.variables.layers().any(|(origin, _)| origin == Origin::Model);
        arguments
            .variables
            .push(if may_hold_model_values { Origin::Model } else { Origin::Caller }, Cow::Owned(members));
        Ok(())
    }

    /// Returns the request's parameters that a model chose: one that called this agent, or an outer one.
    fn chosen_by_outer_model(&self) -> Parameters {
        let Some(without_model) = &self.request.without_model else { return Parameters::new() };
        let chosen =
            self.request.values.iter().filter(|(name, value)| without_model.get(*name) != Some(value));
        chosen.map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    /// Returns a model's arguments as parameters. What the request gave stands, except for the question.
    fn chosen_in_call(&self, written: &str, step: &ToolSpec) -> Result<Parameters> {
        let mut chosen = model_arguments(written)?;
        let input = chosen.shift_remove("input").unwrap_or_else(|| written.to_owned());
        chosen.retain(|name, _| name == "question" || !self.request.values.contains_key(name));
        chosen.entry("question".to_owned()).or_insert_with(|| input.clone());
        if !step.parameters.contains_key("input") {
            chosen.insert("input".to_owned(), input);
        }
        Ok(chosen)
    }
}

/// The parameters of a conversational agent's requests to its model. The request outranks the
/// agent's own parameters, which outrank those of its `llm`.
#[derive(Clone, Copy)]
pub struct ModelScope<'a> {
    pub agent: &'a Definition,
    pub request: &'a RunParameters,
}

impl<'a> ModelScope<'a> {
    pub fn option(self, name: &str) -> Option<&'a str> {
        self.registered().chain([&self.request.values]).rev().find_map(|layer| given(layer, name))
    }

    /// Adds the parameters over the defaults that `variables` holds.
    pub fn add_to(self, variables: &mut Variables<'a>) {
        variables.unfilled = self.request.unfilled.clone();
        for layer in self.registered() {
            variables.push(Origin::Author, Cow::Borrowed(layer));
        }
        variables.push_with_prompts(&self.request.values);
    }

    fn registered(self) -> impl DoubleEndedIterator<Item = &'a Parameters> {
        self.agent.llm.iter().map(|llm| &llm.parameters).chain([&self.agent.parameters])
    }
}

/// Returns the parameters that are written `<prefix>.<name>`, under their own names.
fn addressed_to(prefix: &str, parameters: &Parameters) -> Parameters {
    let own = |(key, value): (&String, &String)| {
        Some((key.strip_prefix(prefix)?.strip_prefix('.')?.to_owned(), value.clone()))
    };
    parameters.iter().filter_map(own).collect()
}

/// Returns the members that a model may set, with those of a JSON `input` among them. Plain text is an `input`.
pub fn model_arguments(written: &str) -> Result<Parameters> {
    let mut members = match input_members(written) {
        Some(members) => members,
        None if written.trim_start().starts_with('{') => {
            return Err(Error::invalid("The arguments are not valid JSON."));
        }
        None => Parameters::from([("input".to_owned(), written.to_owned())]),
    };
    let inner = members.get("input").and_then(|input| input_members(input));
    members.extend(inner.unwrap_or_default());
    Ok(without_reserved(members))
}

/// Returns the members of an `input` that is a JSON object.
pub fn input_members(input: &str) -> Option<Parameters> {
    if !input.trim_start().starts_with('{') {
        return None;
    }
    let members = json::parse_relaxed(input)?;
    Some(members.as_object()?.iter().map(|(key, value)| (key.clone(), json::to_text(value))).collect())
}
