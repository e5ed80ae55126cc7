//! The tools and agents that an outside model is offered, and its calls to them.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::Engine;
use super::flow::Agent;
use super::mcp_tools::registered_step;
use super::run::Runner;
use super::step::{Step, model_arguments};
use crate::core::error::Result;
use crate::core::limits;
use crate::expr::fields::Parameters;
use crate::expr::json::parse_structure;
use crate::llm::ToolOffer;
use crate::resources::Caller;
use crate::resources::agents::definition::ToolSpec;
use crate::store::Collection::McpTools;
use crate::tools::{Entry, Given, REGISTRY, budget};

/// Between an agent's name and its ID, in the name of its tool.
const SEPARATOR: &str = "__";

static BUILT_IN: LazyLock<Vec<Step>> = LazyLock::new(|| {
    let config = Parameters::from([("format".to_owned(), "json".to_owned())]);
    let specs = REGISTRY.iter().filter(|kind| kind.offered).map(|kind| ToolSpec {
        kind: kind.name.to_owned(),
        config: config.clone(),
        ..ToolSpec::default()
    });
    specs.filter_map(|spec| Step::build(spec).ok()).collect()
});

#[derive(Clone, Copy, PartialEq)]
pub enum McpCatalog {
    /// Every tool that only reads, and every agent.
    Everything,
    /// What was registered through upstream's MCP routes.
    Registered,
}

pub struct Offer {
    pub tool: ToolOffer,
    pub only_reads: bool,
}

fn of_step(step: &Step, brief: bool) -> Offer {
    Offer { tool: step.offer(brief), only_reads: !step.tool.may_write() }
}

fn of_agent(id: &str, agent: &Agent) -> Offer {
    let definition = &agent.definition;
    let words: Vec<_> = definition
        .name
        .split(|letter: char| !letter.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let mut name = words.join("_");
    name.truncate(40);
    let properties: Value =
        agent.inputs().into_iter().map(|name| (name, json!({"type": "string"}))).collect();
    let tool = ToolOffer {
        name: format!("{}{SEPARATOR}{id}", name.trim_end_matches('_')),
        description: definition
            .description
            .clone()
            .unwrap_or_else(|| format!("Runs the agent \"{}\".", definition.name)),
        schema: json!({"type": "object", "properties": properties}),
        strict: false,
    };
    Offer { tool, only_reads: !agent.may_write() }
}

impl Engine {
    /// The definition of an agent that needs no set-up: the settings' model, with every tool that only reads.
    pub fn assistant(caller: &Caller) -> Value {
        let described = |step: &Step| json!({"type": step.name(), "config": step.spec.config, "attributes": {"input_schema": Self::built_in(step, caller).tool.schema}});
        json!({
            "name": "ask", "type": "conversational", "llm": {"model_id": crate::resources::models::DEFAULT},
            "parameters": {"inject_datetime": true}, "tools": BUILT_IN.iter().map(described).collect::<Vec<_>>(),
        })
    }

    fn built_in(step: &Step, caller: &Caller) -> Offer {
        let (mut offer, clusters) = (of_step(step, true), caller.cluster.cluster_names());
        if clusters.len() > 1 {
            offer.tool.schema["properties"]["cluster"] = json!({"type": "string", "enum": clusters});
        }
        offer
    }

    /// One page, and the cursor of the next.
    pub async fn offers(
        &self,
        catalog: McpCatalog,
        cursor: Option<&str>,
        caller: &Caller,
    ) -> Result<(Vec<Offer>, Option<String>)> {
        if catalog == McpCatalog::Registered {
            let steps =
                self.mcp_tools(caller).await?.into_iter().filter_map(|tool| registered_step(&tool).ok());
            return Ok((steps.map(|step| of_step(&step, false)).collect(), None));
        }
        let mut offers: Vec<_> =
            BUILT_IN.iter().filter(|_| cursor.is_none()).map(|step| Self::built_in(step, caller)).collect();
        if caller.require_stored_access().is_err() {
            return Ok((offers, None));
        }
        let (agents, next) = self.agents.runnable(cursor.unwrap_or_default(), caller).await?;
        offers.extend(agents.iter().map(|(id, agent)| of_agent(id, agent)));
        Ok((offers, next))
    }

    /// The output, within a model's budget. `None` if nothing on the catalog has that name.
    pub async fn call_offer(
        &self,
        catalog: McpCatalog,
        name: &str,
        arguments: &str,
        caller: &Caller,
    ) -> Option<Result<String>> {
        let run = async |step: &Step| {
            let _place = self.take_place()?;
            Ok(self
                .stats
                .tools
                .count(Runner::new(self, caller).run_tool(step, Some(arguments)))
                .await?
                .output)
        };
        if catalog == McpCatalog::Registered {
            let stored = self.store.get(McpTools, name).await.transpose()?;
            return Some(async { run(&registered_step(&stored?.body)?).await }.await);
        }
        match (BUILT_IN.iter().find(|step| step.name() == name), name.split_once(SEPARATOR)) {
            (Some(step), _) => Some(run(step).await),
            (None, Some((_, id))) => Some(self.call_agent(id, arguments, caller).await),
            (None, None) => None,
        }
    }

    async fn call_agent(&self, id: &str, arguments: &str, caller: &Caller) -> Result<String> {
        let given = Given { from_model: true, ..model_arguments(arguments)?.into() };
        let reply = self.run_agent(id, given, caller).await?;
        let mut outputs = serde_json::Map::new();
        for Entry { name, result, data } in reply.entries {
            // An output that is JSON goes in as data, so that it can be cut by rows.
            let parsed = result.map(|text| parse_structure(&text).unwrap_or(text.into()));
            let name = if outputs.contains_key(&name) { format!("{name} {}", outputs.len()) } else { name };
            outputs.insert(name, parsed.or(data).unwrap_or_default());
        }
        Ok(budget::fit(
            &json!(outputs).to_string(),
            &reply.notes,
            "Call the tools one by one.",
            limits::get().model_budget,
        ))
    }
}
