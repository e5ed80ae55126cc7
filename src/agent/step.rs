//! One step of a flow: a built tool, and the one place that says which parameter wins.

use std::borrow::Cow;

use super::definition::ToolSpec;
use super::shaping::Shaping;
use crate::error::{Error, Result};
use crate::expr::json;
use crate::expr::template::Template;
use crate::tools::{
    Arguments, Context, Entry, Given, Origin, Parameters, Rendered, Tool, ToolType, is_blank,
};

pub struct Step {
    pub spec: ToolSpec,
    tool: Tool,
}

/// The values that a run brings to every step.
pub struct Scope<'a> {
    pub agent: &'a Parameters,
    pub given: &'a Given,
    /// `<name>.output` of each finished step.
    pub outputs: Parameters,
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
        Ok(Self { spec, tool })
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
        let (output, entries) = shaping.apply(content, self.name(), alone, &mut notes)?;
        Ok(Finished { output, entries, notes })
    }

    /// Each layer outranks the ones before it.
    fn arguments<'a>(&'a self, scope: &'a Scope, notes: &mut Vec<String>) -> Result<Arguments<'a>> {
        let addressed_to = |prefix: &str| -> Cow<Parameters> {
            let own = |(key, value): (&String, &String)| {
                Some((key.strip_prefix(prefix)?.strip_prefix('.')?.to_owned(), value.clone()))
            };
            Cow::Owned(scope.given.parameters.iter().filter_map(own).collect())
        };
        let mut arguments = Arguments::default();
        arguments.inherit_unfilled(scope.given);
        arguments.push(Origin::Fallback, Cow::Borrowed(scope.agent));
        arguments.push(Origin::Registered, Cow::Borrowed(&self.spec.parameters));
        arguments.push(Origin::Given, Cow::Borrowed(&scope.given.parameters));
        arguments.push(Origin::Given, Cow::Borrowed(&scope.outputs));
        arguments.push(Origin::Given, addressed_to(&self.spec.kind));
        arguments.push(Origin::Given, addressed_to(self.name()));
        arguments.push(Origin::Registered, Cow::Borrowed(&self.spec.config));

        let Some(input) = arguments.raw("input") else { return Ok(arguments) };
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
        arguments.push(Origin::Given, Cow::Owned(members));
        Ok(arguments)
    }
}

fn input_members(input: &str) -> Option<Parameters> {
    let members = json::parse_relaxed(Some(input).filter(|text| text.trim_start().starts_with('{'))?)?;
    Some(members.as_object()?.iter().map(|(key, value)| (key.clone(), json::to_text(value))).collect())
}
