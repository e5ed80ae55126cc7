//! The agent behind `masthand ask`, which needs no set-up.

use std::sync::Arc;

use serde_json::{Value, json};

use super::agent::{Agent, Guidance};
use crate::core::error::Result;
use crate::expr::lenient;
use crate::expr::parameters::Parameters;
use crate::llm::ToolDefinition;
use crate::resources::Caller;
use crate::resources::agents::AgentFields;
use crate::resources::models::DEFAULT_MODEL;
use crate::runtime::Engine;
use crate::tools::searchable_names;

/// The summaries, under the names that a model sees.
const SUMMARIES: [(&str, &str); 8] = [
    ("diagnose_cluster", "ProblemSummaryTool"),
    ("get_nodes", "NodeSummaryTool"),
    ("count_alerts", "AlertSummaryTool"),
    ("get_anomalies", "AnomalySummaryTool"),
    ("get_monitors", "MonitorSummaryTool"),
    ("get_detectors", "DetectorSummaryTool"),
    ("get_index", "IndexSummaryTool"),
    ("count_documents", "DocumentSummaryTool"),
];
/// It holds nothing that changes, so that a local server can keep it and the tools in its cache.
const SYSTEM_PROMPT: &str = "You answer questions about an OpenSearch cluster. Call a tool to get the facts. \
Then answer in one or two sentences, with the numbers and names from its result. If a tool fails or has notes, say so.";
/// Ollama's default, on most machines.
const CONTEXT_OF_A_SMALL_MODEL: usize = 4096;
const MOST_TURNS_OF_A_SMALL_MODEL: usize = 4;
const MOST_INDEXES_NAMED: usize = 16;

/// What triage found before a question.
pub struct Briefing {
    /// This is what the model is told: the cluster's health, and the first of its own problems.
    pub headline: String,
    /// This is triage's status with its worst finding, which may be an alert.
    pub verdict: String,
}

impl Engine {
    /// Returns the settings' model with the tools that only read. A small one is offered only the
    /// summaries, unless it is to have `all_tools`.
    pub async fn assistant(&self, all_tools: bool, caller: &Caller) -> Result<Arc<Agent>> {
        let is_small = self.models.default_is_small();
        let clusters = caller.cluster.cluster_names();
        let is_for_small_model = is_small && !all_tools;
        // The names are only a help. If the cluster cannot give them, a tool will say why.
        let mut indexes = if is_for_small_model && clusters.len() == 1 {
            searchable_names(&caller.cluster).await.unwrap_or_default()
        } else {
            Vec::new()
        };
        if indexes.len() > MOST_INDEXES_NAMED {
            indexes.clear();
        }
        let mut steps = Vec::new();
        for (name, tool) in SUMMARIES {
            let ToolDefinition { mut schema, mut description, .. } =
                self.built_in_step(tool)?.definition(false);
            if schema["properties"].get("index").is_some() && !indexes.is_empty() {
                schema["properties"]["index"] =
                    json!({"type": "string", "enum": ([&indexes[..], &["all".to_owned()]].concat())});
                if tool == "DocumentSummaryTool" {
                    description += &format!(" The indexes are {}.", indexes.join(", "));
                }
            }
            if clusters.len() > 1 {
                schema["properties"]["cluster"] = json!({"type": "string", "enum": clusters});
            }
            steps.push(json!({"type": tool, "name": name, "description": description, "config": {"format": "text"}, "attributes": {"input_schema": schema}}));
        }
        for tool in self.built_in_tools(caller)? {
            let attributes = json!({"input_schema": tool.definition.schema});
            steps.push(
                json!({"type": tool.definition.name, "config": {"format": "json"}, "attributes": attributes}),
            );
        }
        let mut parameters = json!({"system_prompt": SYSTEM_PROMPT});
        if is_for_small_model {
            // A small model would repeat the briefing in place of an answer.
            parameters["prompt"] = "${parameters.question}".into();
            parameters["max_iteration"] = MOST_TURNS_OF_A_SMALL_MODEL.into();
        } else {
            parameters["prompt"] = "${parameters.briefing:-}${parameters.question}".into();
            parameters["inject_datetime"] = true.into();
        }
        let request = json!({"name": "ask", "type": "conversational", "llm": {"model_id": DEFAULT_MODEL}, "parameters": parameters, "tools": steps});
        let mut agent =
            Agent::build(lenient::read::<AgentFields>(&request)?.into_definition()?, &self.limits)?;
        agent.guidance = Guidance {
            offered_steps: is_for_small_model.then_some(SUMMARIES.len()),
            insists_on_tools: true,
            is_for_small_model,
            context_tokens: is_small.then_some(CONTEXT_OF_A_SMALL_MODEL),
        };
        Ok(agent.into())
    }

    /// Runs triage before a question. Returns `None` if that fails.
    pub async fn briefing(&self, caller: &Caller) -> Option<Briefing> {
        let (json, _) = self.ask_tool("ProblemSummaryTool", Parameters::new(), caller).await.ok()?;
        let answer: Value = serde_json::from_str(&json).ok()?;
        let text_of = |value: &Value| value.as_str().map(str::to_owned);
        Some(Briefing { headline: text_of(&answer["summary"][0])?, verdict: text_of(&answer["verdict"])? })
    }
}
