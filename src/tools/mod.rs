//! The tools. Each is one module and one line in [`REGISTRY`]: typed parameters in, data out.

mod agent;
mod alerts;
mod anomalies;
mod arguments;
pub mod budget;
mod detectors;
mod dynamic;
mod indexes;
mod logs;
mod models;
mod monitors;
mod offer;
mod output;
mod paging;
mod parse;
#[cfg(test)]
mod reference;
mod scratchpad;
mod triage;

use std::marker::PhantomData;
use std::sync::LazyLock;

pub use arguments::{Arguments, Given, Origin};
use async_trait::async_trait;
pub use offer::without_reserved;
pub use output::{Content, Entry, Rendered, Reply};
use output::{Format, Output};
pub use parse::list;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
pub use scratchpad::Pad;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::cluster::Session;
use crate::connectors::Values;
use crate::core::error::Result;
pub use crate::expr::fields::{Parameters, is_blank};

pub static REGISTRY: LazyLock<Vec<ToolType>> = LazyLock::new(|| {
    vec![
        ToolType::typed::<alerts::SearchAlerts>("SearchAlertsTool").offered(),
        ToolType::typed::<anomalies::SearchAnomalyResults>("SearchAnomalyResultsTool").offered(),
        ToolType::custom::<dynamic::Definition>("DynamicTool", dynamic::build),
        ToolType::typed::<triage::Triage>("TriageTool").offered(),
        ToolType::typed::<dynamic::ReadApi>("ReadApiTool").offered(),
        ToolType::typed::<monitors::SearchMonitors>("SearchMonitorsTool").offered(),
        ToolType::typed::<detectors::SearchAnomalyDetectors>("SearchAnomalyDetectorsTool").offered(),
        ToolType::typed::<indexes::list::ListIndex>("ListIndexTool").offered(),
        ToolType::typed::<indexes::list::ListIndex>("CatIndexTool"),
        ToolType::typed::<indexes::mapping::IndexMapping>("IndexMappingTool").offered(),
        ToolType::typed::<indexes::search::SearchIndex>("SearchIndexTool").offered(),
        ToolType::typed::<indexes::around::SearchAroundDocument>("SearchAroundDocumentTool").offered(),
        ToolType::typed::<indexes::visualizations::FindVisualizations>("VisualizationTool").offered(),
        ToolType::typed::<logs::patterns::LogPatterns>("LogPatternTool").offered(),
        ToolType::typed::<logs::analysis::LogPatternAnalysis>("LogPatternAnalysisTool").offered(),
        ToolType::typed::<logs::distribution::DataDistribution>("DataDistributionTool").offered(),
        ToolType::typed::<logs::metrics::MetricChange>("MetricChangeAnalysisTool").offered(),
        ToolType::custom::<agent::Nested>("AgentTool", |_| Ok(Box::new(agent::AgentTool))),
        ToolType::custom::<models::Model>("MLModelTool", |_| Ok(Box::new(models::ModelTool))),
        ToolType::custom::<models::Connector>("ConnectorTool", |_| Ok(Box::new(models::ConnectorTool))),
        ToolType::custom::<scratchpad::Write>("WriteToScratchPadTool", |_| {
            Ok(Box::new(scratchpad::WriteTool))
        }),
        ToolType::typed::<scratchpad::Read>("ReadFromScratchPadTool"),
    ]
});

/// What a tool may use while it runs.
pub struct Context<'a> {
    pub cluster: &'a Session,
    pub host: &'a dyn Host,
    /// The name that the tool goes by in this run.
    pub step: &'a str,
    /// Whether a model will read the output.
    pub for_model: bool,
    pub pad: &'a Pad,
}

/// Reaches what is registered, for a tool, as the same caller.
#[async_trait]
pub trait Host: Sync {
    async fn run_agent(&self, id: &str, given: Given) -> Result<Reply>;
    async fn predict(&self, model: &str, values: &Values) -> Result<Value>;
    async fn call_connector(&self, id: &str, action: &str, values: &Values) -> Result<Value>;
}

/// A tool whose parameter struct is all there is to it.
trait Typed: DeserializeOwned + JsonSchema + Send + 'static {
    fn run(self, context: &Context<'_>) -> impl Future<Output = Result<Output>> + Send;
}

/// A tool that has been built from its registered parameters.
#[async_trait]
trait Runnable: Send + Sync {
    async fn run(&self, arguments: &Arguments<'_>, context: &Context<'_>) -> Result<Output>;

    /// Whether the tool has a use of its own for a name that is otherwise a [`Common`] parameter.
    fn claims(&self, _name: &str) -> bool {
        false
    }

    fn may_write(&self) -> bool {
        false
    }

    /// Whether it only reads from the cluster, and sees other steps' outputs only through placeholders.
    fn is_plain_read(&self) -> bool {
        false
    }

    /// The parameters to offer a model, if they are not those of the tool's type.
    fn inputs(&self) -> Option<Vec<String>> {
        None
    }
}

struct Stateless<T>(PhantomData<fn() -> T>);

#[async_trait]
impl<T: Typed> Runnable for Stateless<T> {
    async fn run(&self, arguments: &Arguments<'_>, context: &Context<'_>) -> Result<Output> {
        parse::all::<T>(arguments)?.run(context).await
    }

    fn is_plain_read(&self) -> bool {
        true
    }
}

type Build = fn(&Arguments) -> Result<Box<dyn Runnable>>;

pub struct ToolType {
    pub name: &'static str,
    /// The JSON Schema of the tool's parameters, whose `description` is the tool's.
    pub schema: Value,
    /// Whether it needs no set-up and only reads, and so is offered to any model.
    pub offered: bool,
    build: Build,
}

impl ToolType {
    fn typed<T: Typed>(name: &'static str) -> Self {
        Self::custom::<T>(name, |registered| {
            parse::check_given::<T>(registered)?;
            Ok(Box::new(Stateless::<T>(PhantomData)))
        })
    }

    fn custom<T: JsonSchema>(name: &'static str, build: Build) -> Self {
        Self { name, schema: schema_of::<T>(), offered: false, build }
    }

    fn offered(self) -> Self {
        Self { offered: true, ..self }
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        REGISTRY.iter().find(|kind| kind.name == name)
    }

    pub fn all_names() -> String {
        REGISTRY.iter().map(|kind| kind.name).collect::<Vec<_>>().join(", ")
    }

    pub fn required(&self) -> impl Iterator<Item = &str> {
        self.schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    /// The schema with the parameters that every tool takes.
    pub fn full_schema(&self) -> Value {
        let mut schema = self.schema.clone();
        for (name, property) in schema_of::<Common>()["properties"].as_object().into_iter().flatten() {
            schema["properties"][name] = property.clone();
        }
        schema
    }

    /// Checks the parameters that are known so far. Missing ones may still come with a request.
    pub fn build(&'static self, registered: &Arguments) -> Result<Tool> {
        let tool = Tool { kind: self, built: (self.build)(registered)? };
        parse::check_given::<Common>(&tool.unclaimed(registered))?;
        Ok(tool)
    }
}

/// The parameters that every tool takes.
#[derive(Deserialize, JsonSchema)]
struct Common {
    /// `text` is upstream's wording and the default; `json` is the same answer as data.
    format: Option<Format>,
    /// The cluster to ask, by its name in the settings. The one that `--cluster` names is `default`.
    cluster: Option<String>,
}

pub struct Tool {
    pub kind: &'static ToolType,
    built: Box<dyn Runnable>,
}

impl Tool {
    pub async fn run(&self, arguments: &Arguments<'_>, context: &Context<'_>) -> Result<Rendered> {
        let common: Common = parse::all(&self.unclaimed(arguments))?;
        let elsewhere = common.cluster.map(|name| context.cluster.on(&name)).transpose()?;
        let context = &Context { cluster: elsewhere.as_ref().unwrap_or(context.cluster), ..*context };
        let output = self.built.run(arguments, context).await?;
        Ok(match common.format {
            None if context.for_model => output.render_for_model(),
            format => output.render(format.unwrap_or(Format::Text)),
        })
    }

    pub fn may_write(&self) -> bool {
        self.built.may_write()
    }

    pub fn is_plain_read(&self) -> bool {
        self.built.is_plain_read()
    }

    fn unclaimed<'a>(&self, arguments: &'a Arguments) -> Arguments<'a> {
        arguments.without(["format", "cluster"].into_iter().filter(|name| self.built.claims(name)))
    }
}

fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    let mut schema = schema.to_value();
    unwrap_description(&mut schema);
    for property in schema
        .get_mut("properties")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flat_map(|all| all.values_mut())
    {
        unwrap_description(property);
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

/// Descriptions are doc comments, wrapped for the source file.
fn unwrap_description(schema: &mut Value) {
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = text.replace('\n', " ");
    }
}
