//! One step of a flow: a built tool, and the one place that says which parameter wins.

use std::borrow::Cow;

use super::definition::ToolSpec;
use super::fields::parse_flag;
use crate::error::{Error, Result};
use crate::expr::json::{self, Document};
use crate::expr::jsonpath::JsonPath;
use crate::expr::template::Template;
use crate::tools::{Arguments, Content, Context, Entry, Origin, Parameters, Rendered, Tool, ToolType};

pub struct Step {
    pub spec: ToolSpec,
    tool: Tool,
}

/// The values that a run brings to every step.
pub struct Scope<'a> {
    pub agent: &'a Parameters,
    pub request: &'a Parameters,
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
        if !registered.is_template("output_filter") {
            output_filter(&registered)?.transpose()?;
        }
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

    /// A step that runs `alone` answers with its tool's output as it is, under the name `response`.
    pub async fn run(&self, scope: &Scope<'_>, context: &Context<'_>, alone: bool) -> Result<Finished> {
        let mut notes = Vec::new();
        let arguments = self.arguments(scope, &mut notes)?;
        let as_map = !alone
            && arguments
                .raw("return_data_as_map")
                .filter(|text| *text != "null")
                .map_or(Ok(false), parse_flag)?;
        let filter = if alone { None } else { output_filter(&arguments)? };

        let Rendered { content, notes: tool_notes } = self.tool.run(&arguments, context).await?;
        notes.extend(tool_notes);
        let Content::Text(mut output) = content;
        let output_name = || format!("{}.output", self.name());
        let entries = if let Some(filter) = filter {
            match filter.map_err(|error| error.message).and_then(|path| filtered(&output, &path)) {
                Ok(part) => output = part,
                Err(why) => {
                    notes.push(format!("The output_filter of step [{}] was not applied: {why}", self.name()))
                }
            }
            vec![Entry::text(output_name(), &output)]
        } else if as_map {
            let parsed = serde_json::from_str(&output)
                .ok()
                .filter(|value: &serde_json::Value| value.is_object() || value.is_array());
            vec![Entry::data(
                output_name(),
                serde_json::json!({"output": parsed.unwrap_or_else(|| output.as_str().into())}),
            )]
        } else {
            vec![Entry::text(if alone { "response" } else { self.name() }, &output)]
        };
        Ok(Finished { output, entries, notes })
    }

    /// Each layer outranks the ones before it.
    fn arguments<'a>(&'a self, scope: &'a Scope, notes: &mut Vec<String>) -> Result<Arguments<'a>> {
        let addressed_to = |prefix: &str| -> Cow<Parameters> {
            let own = |(key, value): (&String, &String)| {
                Some((key.strip_prefix(prefix)?.strip_prefix('.')?.to_owned(), value.clone()))
            };
            Cow::Owned(scope.request.iter().filter_map(own).collect())
        };
        let mut arguments = Arguments::default();
        arguments.push(Origin::Fallback, Cow::Borrowed(scope.agent));
        arguments.push(Origin::Registered, Cow::Borrowed(&self.spec.parameters));
        arguments.push(Origin::Given, Cow::Borrowed(scope.request));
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

/// The inner error is a path that cannot be read, which fails a registration but not a run.
fn output_filter(arguments: &Arguments) -> Result<Option<Result<JsonPath>>> {
    let text = arguments.filled("output_filter")?.filter(|text| !matches!(text.trim(), "" | "null"));
    Ok(text.map(|text| text.parse().map_err(|why| Error::bad_parameter("output_filter", &text, why))))
}

/// Of an output with one JSON value on each line, upstream reads the first.
fn filtered(output: &str, path: &JsonPath) -> Result<String, String> {
    let document =
        Document::parse(output).or_else(|_| Document::parse(output.lines().next().unwrap_or_default()));
    let document = document.map_err(|_| "the output is not JSON; give the tool \"format\": \"json\"")?;
    path.select(document.root())
        .map(|selection| selection.to_text(&document))
        .map_err(|miss| miss.to_string())
}
