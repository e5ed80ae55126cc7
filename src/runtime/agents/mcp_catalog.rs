//! The tools and agents that an outside model is offered, and its calls to them.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::agent::Agent;
use super::catalog::ListedAgent;
use crate::core::effect::Effect;
use crate::core::error::{Error, Result, excerpt};
use crate::core::work;
use crate::expr::json::{Printer, Style};
use crate::expr::parameters::Parameters;
use crate::llm::ToolDefinition;
use crate::resources::Caller;
use crate::resources::agents::ToolSpec;
use crate::runtime::Engine;
use crate::runtime::steps::runner::Runner;
use crate::runtime::steps::scope::model_arguments;
use crate::runtime::steps::step::Step;
use crate::tools::{self, Entry, REGISTRY, RunParameters, budget};

/// This stands between an agent's name and its ID, in the name of its tool.
const SEPARATOR: &str = "__";
const LONGEST_AGENT_NAME: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub enum McpCatalog {
    /// The catalog holds every tool that only reads, and every agent.
    Everything,
    /// The catalog holds what was registered through upstream's MCP routes.
    Registered,
}

pub struct OfferedTool {
    pub definition: ToolDefinition,
    pub may_write: bool,
}

impl Engine {
    /// Fails if a tool that is being registered for MCP could not be run.
    pub fn check_mcp_tool(&self, spec: ToolSpec) -> Result<()> {
        tools::named(&spec.type_name).ok_or_else(|| Error::validation("Unrecognized tool in request"))?;
        Step::build(spec, &self.limits).map(drop)
    }

    /// Returns one page of a catalog, and the cursor of the next.
    pub async fn offered_tools(
        &self,
        catalog: McpCatalog,
        cursor: Option<&str>,
        caller: &Caller,
    ) -> Result<(Vec<OfferedTool>, Option<String>)> {
        if catalog == McpCatalog::Registered {
            let registered = self.mcp_tools.list(caller).await?;
            let steps =
                registered.iter().filter_map(|tool| Step::build(tool.spec().ok()?, &self.limits).ok());
            return Ok((steps.map(|step| offer_step(&step, false)).collect(), None));
        }
        let mut offered = if cursor.is_none() { self.built_in_tools(caller)? } else { Vec::new() };
        if caller.require_stored_access().is_err() {
            return Ok((offered, None));
        }
        let page = self.agents.list(cursor.unwrap_or_default(), caller).await?;
        offered.extend(page.agents.iter().map(offer_agent));
        Ok((offered, page.next))
    }

    /// Returns the output within a model's budget, or `None` if the catalog has no tool of that name.
    pub async fn call_offered_tool(
        &self,
        catalog: McpCatalog,
        name: &str,
        arguments: &str,
        caller: &Caller,
    ) -> Result<Option<String>> {
        let step = if catalog == McpCatalog::Registered {
            let Some(tool) = self.mcp_tools.get(name, caller).await? else { return Ok(None) };
            Step::build(tool.spec()?, &self.limits)?
        } else if let Some(tool_type) = tools::named(name).filter(|tool_type| tool_type.offered) {
            self.built_in_step(tool_type.name)?
        } else {
            let Some((_, id)) = name.split_once(SEPARATOR) else { return Ok(None) };
            return self.call_agent(id, arguments, caller).await.map(Some);
        };
        let _slot = self.take_slot()?;
        let (output, _) =
            self.stats.tools.count(Runner::new(self, caller).run_alone(&step, Some(arguments))).await?;
        Ok(Some(output.text))
    }

    async fn call_agent(&self, id: &str, arguments: &str, caller: &Caller) -> Result<String> {
        let request =
            RunParameters { without_model: Some(Parameters::new()), ..model_arguments(arguments)?.into() };
        let reply = self.run_agent(id, request.into(), caller).await?;
        let size = reply.entries.iter().map(Entry::size).sum();
        let outputs = work::linear(size, || outputs_by_name(&reply.entries, size));
        let advice = "Call the tools one by one.";
        Ok(budget::fit(&outputs, &reply.notes.sentences(), advice, self.limits.model_budget))
    }

    pub(in crate::runtime) fn built_in_step(&self, tool: &str) -> Result<Step> {
        let config = Parameters::from([("format".to_owned(), "json".to_owned())]);
        Step::build(ToolSpec { type_name: tool.to_owned(), config, ..ToolSpec::default() }, &self.limits)
    }

    pub(in crate::runtime) fn built_in_tools(&self, caller: &Caller) -> Result<Vec<OfferedTool>> {
        let clusters = caller.cluster.cluster_names();
        let mut tools = Vec::new();
        for tool_type in REGISTRY.iter().filter(|tool_type| tool_type.offered) {
            let mut tool = offer_step(&self.built_in_step(tool_type.name)?, true);
            if clusters.len() > 1 {
                tool.definition.schema["properties"]["cluster"] = json!({"type": "string", "enum": clusters});
            }
            tools.push(tool);
        }
        Ok(tools)
    }
}

/// Returns a JSON object of the entries, which have about `size` bytes.
fn outputs_by_name(entries: &[Entry], size: usize) -> String {
    let mut out = Printer::unlimited(Style::SOURCE, size);
    let mut names = HashSet::new();
    out.push("{");
    for (position, Entry { name, result, data }) in entries.iter().enumerate() {
        if names.insert(name) {
            out.push_name(name);
        } else {
            out.push_name(&format!("{name} {position}"));
        }
        match result {
            // An output that is JSON goes in as data, so that it can be cut by rows.
            Some(text) => out.push_structure_or_string(text),
            None => out.push(data.as_deref().unwrap_or("null")),
        }
    }
    out.push("}");
    out.into_text()
}

fn offer_step(step: &Step, brief: bool) -> OfferedTool {
    OfferedTool { definition: step.definition(brief), may_write: step.tool.effect() == Effect::Writes }
}

/// An agent that cannot be built is offered with the reason, so that nobody takes it for deleted.
fn offer_agent(ListedAgent { id, definition, built }: &ListedAgent) -> OfferedTool {
    let agent_name = &definition.name;
    let words =
        agent_name.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut name = words.collect::<Vec<_>>().join("_");
    name.truncate(LONGEST_AGENT_NAME);
    let properties: Value =
        built.iter().flat_map(Agent::inputs).map(|name| (name, json!({"type": "string"}))).collect();
    let definition = ToolDefinition {
        name: format!("{}{SEPARATOR}{id}", name.trim_end_matches('_')),
        description: match built {
            Ok(_) => {
                definition.description.clone().unwrap_or_else(|| format!("Runs the agent \"{agent_name}\"."))
            }
            Err(error) => format!("The agent \"{agent_name}\" cannot run. {}", excerpt(&error.message)),
        },
        schema: json!({"type": "object", "properties": properties}),
        strict: false,
    };
    OfferedTool { definition, may_write: built.as_ref().is_ok_and(Agent::may_write) }
}
