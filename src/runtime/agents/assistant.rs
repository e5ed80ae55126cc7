//! The agent behind `masthand ask`, which needs no set-up.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::{Value, json};

use super::agent::{Agent, Guidance};
use crate::core::error::{Code, Error, Result};
use crate::expr::json::to_text;
use crate::expr::lenient;
use crate::expr::parameters::Parameters;
use crate::llm::ToolDefinition;
use crate::resources::Caller;
use crate::resources::agents::AgentFields;
use crate::resources::models::DEFAULT_MODEL;
use crate::runtime::Engine;
use crate::runtime::questions::choice::NOTHING_ANSWERS;
use crate::runtime::questions::grounding::{SUMMARIES, SummaryTool};
use crate::tools::searchable_names;

/// It holds nothing that changes, so that a local server can keep it and the tools in its cache.
const PROMPT_OF_A_SMALL_MODEL: &str =
    "You answer questions about an OpenSearch cluster. Call the tool that has the facts.";
const PROMPT_OF_A_CAPABLE_MODEL: &str = "You find the facts for questions about an OpenSearch cluster. Call tools until \
one has given them, and prefer those whose names are in lower case. The user is shown only what the tools said, never your \
own words. So end by copying out, exactly, the lines of those tools that answer the question, the most direct first. If \
another tool has the answer, call it last, with as narrow a filter as you can. If nothing answers, end with: ";
/// A small model is offered only these parameters. The others are read from the question.
const PARAMETERS_OF_A_SMALL_MODEL: [&str; 2] = ["index", "filter"];
/// Ollama's default, on most machines.
const CONTEXT_OF_A_SMALL_MODEL: usize = 4096;
const MOST_INDEXES_NAMED: usize = 16;

/// What triage found before a question.
pub struct Briefing {
    /// This is the cluster's health, and the first of its own problems.
    pub headline: String,
    /// This is triage's status with its worst finding, which may be an alert.
    pub verdict: String,
    /// These say what triage could not see.
    pub notes: Vec<String>,
}

impl Engine {
    /// Returns the settings' model with the tools that only read. A small one is offered only the
    /// summaries, unless it is to have `all_tools`.
    pub fn assistant<'a>(&'a self, all_tools: bool, caller: &'a Caller) -> BoxFuture<'a, Result<Arc<Agent>>> {
        Box::pin(async move {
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
            for SummaryTool { name, tool_type: tool, .. } in SUMMARIES {
                let ToolDefinition { mut schema, mut description, .. } =
                    self.built_in_step(tool)?.definition(false);
                if is_for_small_model
                    && let Some(properties) = schema.get_mut("properties").and_then(Value::as_object_mut)
                {
                    properties.retain(|name, _| PARAMETERS_OF_A_SMALL_MODEL.contains(&name.as_str()));
                }
                if schema["properties"].get("index").is_some() && !indexes.is_empty() {
                    schema["properties"]["index"] =
                        json!({"type": "string", "enum": ([&indexes[..], &["all".to_owned()]].concat())});
                    if tool == "DocumentSummaryTool" {
                        description += &format!(" The indexes are {}.", indexes.join(", "));
                    }
                }
                if clusters.len() > 1 && !is_for_small_model {
                    schema["properties"]["cluster"] = json!({"type": "string", "enum": clusters});
                }
                steps.push(json!({"type": tool, "name": name, "description": description, "config": {"format": "text"}, "attributes": {"input_schema": schema}}));
            }
            let other_tools = if is_for_small_model { Vec::new() } else { self.built_in_tools(caller)? };
            for tool in other_tools {
                let attributes = json!({"input_schema": tool.definition.schema});
                steps.push(
                json!({"type": tool.definition.name, "config": {"format": "json"}, "attributes": attributes}),
            );
            }
            let parameters = if is_for_small_model {
                json!({"system_prompt": PROMPT_OF_A_SMALL_MODEL})
            } else {
                let mut prompt = format!("{PROMPT_OF_A_CAPABLE_MODEL}{NOTHING_ANSWERS}");
                if clusters.len() > 1 {
                    prompt += &format!(
                        "\nUnless another is named, the cluster is {}.",
                        caller.cluster.cluster_name()
                    );
                }
                json!({"system_prompt": prompt, "inject_datetime": true})
            };
            let request = json!({"name": "ask", "type": "conversational", "llm": {"model_id": DEFAULT_MODEL}, "parameters": parameters, "tools": steps});
            let mut agent =
                Agent::build(lenient::read::<AgentFields>(&request)?.into_definition()?, &self.limits)?;
            agent.guidance = Guidance {
                is_assistant: true,
                is_for_small_model,
                context_tokens: is_small.then_some(CONTEXT_OF_A_SMALL_MODEL),
            };
            Ok(agent.into())
        })
    }

    /// Runs triage beside a question, so that an answer about one thing does not hide trouble with another.
    pub async fn briefing(&self, caller: &Caller) -> Result<Briefing> {
        let (json, notes) = self.ask_tool("ProblemSummaryTool", Parameters::new(), caller).await?;
        let answer: Value =
            serde_json::from_str(&json).map_err(|error| Error::new(Code::BadReply, error.to_string()))?;
        Ok(Briefing {
            headline: to_text(&answer["summary"][0]),
            verdict: to_text(&answer["verdict"]),
            notes: notes.sentences(),
        })
    }
}
