//! One step of a flow: a built tool, and the one place that says which parameter wins.

use std::borrow::Cow;

use serde_json::Value;

use super::schedule::Dependencies;
use super::shaping::Shaping;
use crate::core::error::{Error, Result};
use crate::core::limits;
use crate::expr::json;
use crate::expr::template::Template;
use crate::llm::ToolOffer;
use crate::resources::agents::definition::ToolSpec;
use crate::tools::{
    Arguments, Context, Entry, Given, Origin, Pad, Parameters, Rendered, Tool, ToolType, budget, is_blank,
    without_reserved,
};

pub struct Step {
    pub spec: ToolSpec,
    pub tool: Tool,
    pub ties: Dependencies,
}

/// The values that a run brings to every step.
pub struct Scope<'a> {
    pub agent: &'a Parameters,
    pub given: &'a Given,
    /// `<name>.output` of each finished step.
    pub outputs: Parameters,
    /// Whether a model may have had a hand in those.
    pub outputs_from_model: bool,
    /// Set when a model is calling the tool, and will read its output.
    pub model_call: Option<ModelCall<'a>>,
}

pub struct ModelCall<'a> {
    pub arguments: &'a str,
    pub pad: &'a Pad,
}

impl<'a> Scope<'a> {
    pub fn new(agent: &'a Parameters, given: &'a Given) -> Self {
        Self { agent, given, outputs: Parameters::new(), outputs_from_model: false, model_call: None }
    }
}

pub struct Finished {
    /// What later steps see as `<name>.output`.
    pub output: String,
    pub entries: Vec<Entry>,
    pub notes: Vec<String>,
}

impl Step {
    pub fn build(spec: ToolSpec) -> Result<Self> {
        let kind = ToolType::named(&spec.kind).ok_or_else(|| {
            Error::invalid(format!("Tool not found: {}. The tools are {}.", spec.kind, ToolType::all_names()))
        })?;
        let mut registered = Arguments::default();
        registered.push(Origin::Registered, Cow::Borrowed(&spec.parameters));
        registered.push(Origin::Registered, Cow::Borrowed(&spec.config));
        let tool = kind.build(&registered)?;
        Shaping::check(&registered)?;
        if let Some(input) = registered.raw("input").filter(|_| !registered.is_template("input")) {
            let members = input_members(input).unwrap_or_default();
            registered.push(Origin::Given, Cow::Owned(members));
            kind.build(&registered)?;
        }
        Ok(Self { ties: Dependencies::of(&spec, &tool), spec, tool })
    }

    pub fn name(&self) -> &str {
        self.spec.effective_name()
    }

    /// A step whose caller is also its author, and so has given all that it needs.
    pub fn for_one_call(kind: &str, mut parameters: Parameters) -> Result<Self> {
        // There is no registration for `input` to outrank, so it may hold the whole definition.
        let members = parameters
            .get("input")
            .filter(|input| !input.contains("${parameters."))
            .and_then(|input| input_members(input));
        parameters.extend(members.into_iter().flatten());
        let required = ToolType::named(kind).into_iter().flat_map(ToolType::required);
        let templated = parameters.get("input").is_some_and(|input| input.contains("${parameters."));
        if let Some(name) = required
            .filter(|_| !templated)
            .find(|name| parameters.get(*name).is_none_or(|text| is_blank(text)))
        {
            return Err(Error::invalid(format!(
                "Invalid parameters for tool: {kind}. Parameter [{name}] is required."
            )));
        }
        Self::build(ToolSpec { kind: kind.to_owned(), parameters, ..ToolSpec::default() })
    }

    pub async fn run(&self, scope: &Scope<'_>, context: &Context<'_>, alone: bool) -> Result<Finished> {
        let mut notes = Vec::new();
        let arguments = self.arguments(scope, &mut notes)?;
        // Read first, so that a bad setting stops the step before it can write.
        let shaping = Shaping::read(&arguments)?;
        let Rendered { content, notes: tool_notes } = self.tool.run(&arguments, context).await?;
        notes.extend(tool_notes);
        let (mut output, entries) = shaping.apply(content, self.name(), alone, &mut notes)?;
        if context.for_model {
            output = budget::fit(&output, &notes, self.tool.advice(), limits::get().model_budget);
        }
        Ok(Finished { output, entries, notes })
    }

    /// How a model is told of this step.
    pub fn offer(&self, brief: bool) -> ToolOffer {
        let attribute = |name| self.spec.attributes.get(name);
        let own_schema = attribute("input_schema")
            .and_then(|text| serde_json::from_str::<Value>(text).ok())
            .filter(Value::is_object);
        // Upstream's default. masthand's own schemas have optional members, which strict mode forbids.
        let strict_by_default = own_schema.is_some() && self.spec.kind.ends_with("ScratchPadTool");
        ToolOffer {
            name: self.name().to_owned(),
            description: self.spec.description.as_deref().unwrap_or(self.tool.description()).to_owned(),
            schema: own_schema.unwrap_or_else(|| {
                self.tool.schema_for_model(&self.spec.config, &self.spec.parameters, brief)
            }),
            strict: attribute("strict").map_or(strict_by_default, |text| text.eq_ignore_ascii_case("true")),
        }
    }

    /// The names of the placeholders in what was registered.
    pub fn placeholders(&self) -> Vec<String> {
        let registered = self
            .spec
            .parameters
            .iter()
            .chain(&self.spec.config)
            .filter(|(name, _)| *name != "output_processors");
        let templates: Vec<_> = registered.map(|(_, text)| Template::parse_with_bare_names(text)).collect();
        templates.iter().flat_map(Template::slots).map(|slot| slot.name.clone()).collect()
    }

    /// Each layer outranks the ones before it.
    fn arguments<'a>(&'a self, scope: &'a Scope, notes: &mut Vec<String>) -> Result<Arguments<'a>> {
        let addressed_to = |prefix: &str| -> Cow<Parameters> {
            let own = |(key, value): (&String, &String)| {
                Some((key.strip_prefix(prefix)?.strip_prefix('.')?.to_owned(), value.clone()))
            };
            Cow::Owned(scope.given.parameters.iter().filter_map(own).collect())
        };
        let origin = |from_model| if from_model { Origin::Model } else { Origin::Given };
        let requested = origin(scope.given.from_model);
        let chosen = scope
            .model_call
            .as_ref()
            .map(|call| self.chosen_by_model(call.arguments, scope.given))
            .transpose()?;
        let models_input = scope.given.from_model || chosen.is_some();

        let mut arguments = Arguments::default();
        arguments.inherit_unfilled(scope.given);
        arguments.push(Origin::Fallback, Cow::Borrowed(scope.agent));
        arguments.push(Origin::Registered, Cow::Borrowed(&self.spec.parameters));
        arguments.push(requested, Cow::Borrowed(&scope.given.parameters));
        arguments.push(Origin::Model, Cow::Owned(chosen.unwrap_or_default()));
        arguments
            .push(origin(scope.outputs_from_model || scope.given.from_model), Cow::Borrowed(&scope.outputs));
        arguments.push(requested, addressed_to(&self.spec.kind));
        arguments.push(requested, addressed_to(self.name()));
        arguments.push(Origin::Registered, Cow::Borrowed(&self.spec.config));

        let Some(input) = arguments.raw("input") else { return Ok(arguments) };
        let authored = [&self.spec.config, &self.spec.parameters]
            .iter()
            .any(|registered| registered.get("input").is_some_and(|own| own == input));
        if models_input && !authored {
            return Ok(arguments);
        }
        let input = match arguments.is_template("input") {
            true => arguments.fill_input(&Template::parse(input))?,
            false => input.to_owned(),
        };
        let members = input_members(&input);
        if members.is_none() && input.trim_start().starts_with('{') {
            notes.push(format!(
                "The input of step [{}] is not valid JSON, so none of its members were used.",
                self.name()
            ));
        }
        let mut members = members.unwrap_or_default();
        members.entry("input".to_owned()).or_insert(input);
        if models_input {
            members.retain(|name, _| name == "input" || !self.spec.config.contains_key(name));
        }
        arguments.push(origin(arguments.has_model_values()), Cow::Owned(members));
        Ok(arguments)
    }

    /// A model's arguments as parameters. What the caller gave stands, except for the question.
    fn chosen_by_model(&self, written: &str, given: &Given) -> Result<Parameters> {
        let mut chosen = model_arguments(written)?;
        let input = chosen.shift_remove("input").unwrap_or_else(|| written.to_owned());
        chosen.retain(|name, _| name == "question" || !given.parameters.contains_key(name));
        chosen.entry("question".to_owned()).or_insert_with(|| input.clone());
        chosen.extend((!self.spec.parameters.contains_key("input")).then(|| ("input".to_owned(), input)));
        Ok(chosen)
    }
}

/// The members that a model may set, with those of a JSON `input` among them. Plain text is an `input`.
pub fn model_arguments(written: &str) -> Result<Parameters> {
    let mut members = match input_members(written) {
        Some(members) => members,
        None if written.trim_start().starts_with('{') => {
            return Err(Error::invalid("The arguments are not valid JSON."));
        }
        None => Parameters::from([("input".to_owned(), written.to_owned())]),
    };
    members.extend(members.get("input").and_then(|input| input_members(input)).into_iter().flatten());
    Ok(without_reserved(members))
}

fn input_members(input: &str) -> Option<Parameters> {
    let members = json::parse_relaxed(Some(input).filter(|text| text.trim_start().starts_with('{'))?)?;
    Some(members.as_object()?.iter().map(|(key, value)| (key.clone(), json::to_text(value))).collect())
}
