//! What a tool is: a type with a schema, which is built from a step's parameters and then run.

use std::marker::PhantomData;

use async_trait::async_trait;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::arguments::Arguments;
use super::context::Context;
use super::output::{Format, Output, Rendered};
use super::parse;
use crate::core::effect::Effect;
use crate::core::error::Result;
use crate::core::limits::Limits;

/// A tool whose parameter struct is all there is to it.
pub(super) trait Typed: DeserializeOwned + JsonSchema + Send + 'static {
    /// The gate holds the tool to this: one that says it reads is refused any write.
    const EFFECT: Effect;

    fn run(self, context: &Context<'_>) -> impl Future<Output = Result<Output>> + Send;
}

/// A tool that has parameters beyond its struct, such as a prompt and the values for it.
pub(super) trait OpenEnded: DeserializeOwned + JsonSchema + Send + 'static {
    const EFFECT: Effect;
    /// The parameters that a model is offered. The others are the author's set-up.
    const INPUTS: &[&str];

    fn run(
        self,
        arguments: &Arguments<'_>,
        context: &Context<'_>,
    ) -> impl Future<Output = Result<Output>> + Send;
}

/// A tool that has been built from its registered parameters.
#[async_trait]
pub(super) trait Runnable: Send + Sync {
    fn effect(&self) -> Effect;

    async fn run(&self, arguments: &Arguments<'_>, context: &Context<'_>) -> Result<Output>;

    /// Returns what a tool that may write would write to, or `None` if these arguments write
    /// nothing. Unless a tool knows better, every argument is part of its target.
    async fn write_target(
        &self,
        arguments: &Arguments<'_>,
        _context: &Context<'_>,
    ) -> Result<Option<String>> {
        let mut values = arguments.hand_over(&|_, _| true)?.values;
        values.sort_keys();
        Ok(Some(format!("{values:?}")))
    }

    /// Returns about how much memory the regular expressions in its parameters compile to.
    fn compiled_size(&self) -> usize {
        0
    }

    /// Whether the tool has a use of its own for a name that is otherwise a [`Common`] parameter.
    fn claims(&self, _name: &str) -> bool {
        false
    }

    /// Whether it hands parameters of any name on, to an agent, a model or a connector.
    fn takes_any_parameter(&self) -> bool {
        false
    }

    fn is_on_mcp_server(&self) -> bool {
        false
    }

    /// Returns the parameters that are read at registration, and that no run can change.
    fn fixed_parameters(&self) -> &'static [&'static str] {
        &[]
    }

    /// Returns the parameters to offer a model, if they are not those of the tool's type.
    fn inputs(&self) -> Option<Vec<String>> {
        None
    }
}

struct Stateless<T>(PhantomData<fn() -> T>);

#[async_trait]
impl<T: Typed> Runnable for Stateless<T> {
    fn effect(&self) -> Effect {
        T::EFFECT
    }

    async fn run(&self, arguments: &Arguments<'_>, context: &Context<'_>) -> Result<Output> {
        parse::all::<T>(arguments)?.run(context).await
    }
}

struct WithArguments<T>(PhantomData<fn() -> T>);

#[async_trait]
impl<T: OpenEnded> Runnable for WithArguments<T> {
    fn effect(&self) -> Effect {
        T::EFFECT
    }

    async fn run(&self, arguments: &Arguments<'_>, context: &Context<'_>) -> Result<Output> {
        let arguments = arguments.keeping_set_up(T::INPUTS);
        parse::all::<T>(&arguments)?.run(&arguments, context).await
    }

    fn takes_any_parameter(&self) -> bool {
        true
    }

    fn inputs(&self) -> Option<Vec<String>> {
        Some(T::INPUTS.iter().map(|name| (*name).to_owned()).collect())
    }
}

type Build = fn(&Arguments, &Limits) -> Result<Box<dyn Runnable>>;

pub struct ToolType {
    pub name: &'static str,
    /// The JSON Schema of the tool's parameters, whose `description` is the tool's.
    pub schema: Value,
    /// The names of its parameters, with their aliases.
    pub parameter_names: &'static [&'static str],
    /// Whether it needs no set-up and only reads, and so is offered to any model.
    pub offered: bool,
    /// Whether upstream tells a model to keep strictly to a schema that the step brings along.
    pub strict_by_default: bool,
    build: Build,
}

impl ToolType {
    pub(super) fn typed<T: Typed>(name: &'static str) -> Self {
        Self::custom::<T>(name, |registered, _| {
            parse::check_given::<T>(registered)?;
            Ok(Box::new(Stateless::<T>(PhantomData)))
        })
    }

    pub(super) fn open_ended<T: OpenEnded>(name: &'static str) -> Self {
        Self::custom::<T>(name, |registered, _| {
            parse::check_given::<T>(registered)?;
            Ok(Box::new(WithArguments::<T>(PhantomData)))
        })
    }

    pub(super) fn custom<T: JsonSchema + DeserializeOwned>(name: &'static str, build: Build) -> Self {
        Self {
            name,
            schema: schema_of::<T>(),
            parameter_names: parse::field_names::<T>(),
            offered: false,
            strict_by_default: false,
            build,
        }
    }

    pub(super) fn offered(self) -> Self {
        Self { offered: true, ..self }
    }

    pub(super) fn strict_by_default(self) -> Self {
        Self { strict_by_default: true, ..self }
    }

    pub fn required(&self) -> impl Iterator<Item = &str> {
        self.schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    /// Returns the schema with the parameters that every tool takes.
    pub fn full_schema(&self) -> Value {
        let mut schema = self.schema.clone();
        for (name, property) in schema_of::<Common>()["properties"].as_object().into_iter().flatten() {
            schema["properties"][name] = property.clone();
        }
        schema
    }

    /// Checks the parameters that are known so far. Missing ones may still come with a request.
    pub fn build(&'static self, registered: &Arguments, limits: &Limits) -> Result<Tool> {
        let tool = Tool { tool_type: self, built: (self.build)(registered, limits)? };
        parse::check_given::<Common>(&tool.unclaimed(registered))?;
        Ok(tool)
    }
}

/// The parameters that every tool takes.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Common {
    /// `text` is upstream's wording and the default; `json` is the same answer as data.
    format: Option<Format>,
    /// The cluster to ask, by its name in the settings. The one that `--cluster` names is `default`.
    cluster: Option<String>,
}

pub struct Tool {
    pub tool_type: &'static ToolType,
    pub(super) built: Box<dyn Runnable>,
}

impl Tool {
    pub fn effect(&self) -> Effect {
        self.built.effect()
    }

    pub fn compiled_size(&self) -> usize {
        self.built.compiled_size()
    }

    pub fn takes_any_parameter(&self) -> bool {
        self.built.takes_any_parameter()
    }

    pub fn is_on_mcp_server(&self) -> bool {
        self.built.is_on_mcp_server()
    }

    pub fn fixed_parameters(&self) -> &'static [&'static str] {
        self.built.fixed_parameters()
    }

    /// Returns the names of its own parameters and of those that every tool takes.
    pub fn parameter_names(&self) -> impl Iterator<Item = &'static str> {
        self.tool_type.parameter_names.iter().chain(parse::field_names::<Common>()).copied()
    }

    pub async fn run(&self, arguments: &Arguments<'_>, context: &Context<'_>) -> Result<Rendered> {
        let common: Common = parse::all(&self.unclaimed(arguments))?;
        let elsewhere = common.cluster.map(|name| context.cluster.on(&name)).transpose()?;
        let context = &Context { cluster: elsewhere.as_ref().unwrap_or(context.cluster), ..*context };
        let output = self.built.run(arguments, context).await?;
        let gist = if context.for_model { output.gist() } else { None };
        let statements = output.statements().filter(|_| context.for_model).cloned();
        let rendered = match common.format {
            None if context.for_model => output.render_for_model(context.limits().model_budget),
            format => output.render(format.unwrap_or(Format::Text)),
        };
        Ok(Rendered { gist, statements, ..rendered })
    }

    /// Returns what these arguments would write to, cluster included, or `None` if they write nothing.
    pub async fn write_target(
        &self,
        arguments: &Arguments<'_>,
        context: &Context<'_>,
    ) -> Result<Option<String>> {
        if self.effect() != Effect::Writes {
            return Ok(None);
        }
        let Some(target) = self.built.write_target(arguments, context).await? else { return Ok(None) };
        let Common { cluster, .. } = parse::all(&self.unclaimed(arguments).hiding(["format"]))?;
        let session = cluster.map(|name| context.cluster.on(&name)).transpose()?;
        Ok(Some(format!("{} {target}", session.as_ref().unwrap_or(context.cluster).cluster_name())))
    }

    fn unclaimed<'a>(&self, arguments: &'a Arguments) -> Arguments<'a> {
        arguments.hiding(["format", "cluster"].into_iter().filter(|name| self.built.claims(name)))
    }
}

pub(super) fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    let mut schema = schema.to_value();
    join_description_lines(&mut schema);
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    for property in properties.into_iter().flat_map(|properties| properties.values_mut()) {
        join_description_lines(property);
        // Leaving a parameter out is the way to not give it, so `null` is not advertised.
        if let Some([only, _null]) = property["type"].as_array().map(Vec::as_slice) {
            property["type"] = only.clone();
        }
        if let Some(choices) = property.get_mut("enum").and_then(Value::as_array_mut) {
            choices.retain(|choice| !choice.is_null());
        }
    }
    schema
}

/// Descriptions are doc comments, which are wrapped for the source file.
fn join_description_lines(schema: &mut Value) {
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = text.replace('\n', " ");
    }
}
