//! The tools that a model may call in one run: the agent's own, and those of its MCP connectors.

use indexmap::IndexMap;
use regex::RegexSet;
use serde::Deserialize;

use super::Conversation;
use crate::connectors::McpClient;
use crate::core::effect::Effect;
use crate::core::error::{Error, Result, excerpt};
use crate::core::gap::{Gap, Notes};
use crate::llm::{ToolCall, ToolDefinition};
use crate::runtime::gate;
use crate::runtime::runner::StepCall;
use crate::runtime::scope::Scope;
use crate::runtime::shaping::StepOutput;
use crate::runtime::step::Step;
use crate::tools::{Scratchpad, budget};

const MAX_FILTER_LENGTH: usize = 8 << 10;

/// An item of an agent's `mcp_connectors`.
#[derive(Deserialize)]
struct McpSource {
    mcp_connector_id: String,
    #[serde(default)]
    tool_filters: Vec<String>,
    #[serde(default)]
    tool_descriptions: Vec<IndexMap<String, String>>,
}

struct AvailableTool<'a> {
    definition: ToolDefinition,
    /// Its name at its source, which not every provider may take.
    own_name: String,
    effect: Effect,
    source: Source<'a>,
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Step(&'a Step),
    /// The tool is on the MCP server whose client has this position.
    Mcp(usize),
}

pub struct ToolSet<'a> {
    conversation: &'a Conversation<'a>,
    tools: Vec<AvailableTool<'a>>,
    mcp_clients: Vec<McpClient>,
    scratchpad: Scratchpad,
}

/// A model's call, with the tool that it means if there is one.
pub struct ResolvedCall<'a> {
    pub name: String,
    pub arguments: &'a str,
    pub effect: Effect,
    /// Whether the output is part of the reply.
    pub is_returned: bool,
    source: Option<Source<'a>>,
}

impl<'a> ToolSet<'a> {
    /// An MCP connector that fails is left out, with a note.
    pub async fn gather(conversation: &'a Conversation<'a>, notes: &mut Notes) -> Result<Self> {
        let Conversation { agent, request, runner, .. } = conversation;
        let mut set = Self {
            conversation,
            tools: Vec::new(),
            mcp_clients: Vec::new(),
            scratchpad: Scratchpad::default(),
        };
        for step in agent.selected_steps(&request.values, runner.limits(), notes)? {
            let definition = step.definition(false);
            let own_name = definition.name.clone();
            let is_taken =
                |name: &str| name != own_name && set.tools.iter().any(|known| known.definition.name == name);
            let definition = definition.portable(is_taken);
            set.tools.push(AvailableTool {
                own_name,
                definition,
                effect: step.tool.effect(),
                source: Source::Step(step),
            });
        }
        let listed = agent.definition.parameters.get("mcp_connectors").map_or("[]", String::as_str);
        let sources: Vec<McpSource> = serde_json::from_str(listed)
            .map_err(|error| Error::bad_parameter("mcp_connectors", listed, error))?;
        for source in sources {
            if let Err(error) = set.add_tools_of(&source).await {
                let activity =
                    format!("The tools of the MCP connector [{}] are missing", source.mcp_connector_id);
                notes.gap(Gap::Unread(error.during(activity)));
            }
        }
        Ok(set)
    }

    async fn add_tools_of(&mut self, source: &McpSource) -> Result<()> {
        // The library limits what it compiles, but not what it parses first.
        if source.tool_filters.iter().map(String::len).sum::<usize>() > MAX_FILTER_LENGTH {
            return Err(Error::invalid(format!(
                "The tool_filters may have at most {MAX_FILTER_LENGTH} bytes in all."
            )));
        }
        let filters = RegexSet::new(source.tool_filters.iter().map(|pattern| format!("^(?:{pattern})$")));
        let filters = filters.map_err(|error| Error::invalid(error.to_string()))?;
        let runner = self.conversation.runner;
        let client = runner.engine.models.mcp_client(&source.mcp_connector_id, runner.caller).await?;
        for mut tool in client.tools().await? {
            let name = &tool.definition.name;
            let is_wanted = filters.is_empty() || filters.is_match(name);
            let is_new = self.tools.iter().all(|known| known.own_name != *name);
            if !(is_wanted && is_new && runner.caller.cluster.permit.allows(tool.effect)) {
                continue;
            }
            if let Some(description) =
                source.tool_descriptions.iter().find_map(|descriptions| descriptions.get(name))
            {
                tool.definition.description = description.clone();
            }
            let source = Source::Mcp(self.mcp_clients.len());
            let own_name = name.clone();
            let definition =
                tool.definition.portable(|name| self.tools.iter().any(|known| known.definition.name == name));
            self.tools.push(AvailableTool { definition, own_name, effect: tool.effect, source });
        }
        self.mcp_clients.push(client);
        Ok(())
    }

    pub fn definitions(&self) -> Vec<ToolDefinition> {
        let offered = self.conversation.agent.guidance.offered_steps.unwrap_or(usize::MAX);
        self.tools.iter().take(offered).map(|tool| tool.definition.clone()).collect()
    }

    pub fn resolve<'c>(&'c self, call: &'c ToolCall) -> ResolvedCall<'c> {
        let tool = self.find(&call.name);
        let source = tool.map(|tool| tool.source);
        ResolvedCall {
            name: tool.map_or_else(|| excerpt(&call.name).into_owned(), |tool| tool.own_name.clone()),
            arguments: &call.arguments,
            effect: tool.map_or(Effect::Reads, |tool| tool.effect),
            is_returned: matches!(source, Some(Source::Step(step)) if step.spec.include_output_in_agent_response),
            source,
        }
    }

    /// A tool that may write has to be named exactly. Models also write `functions.SearchIndexTool` or
    /// `use searchindextool`, which is accepted for any other tool if no second one could be meant.
    fn find(&self, asked: &str) -> Option<&AvailableTool<'a>> {
        if let Some(exact) = self.tools.iter().find(|tool| tool.definition.name == asked) {
            return Some(exact);
        }
        let mut mentioned = self.tools.iter().filter(|tool| mentions(asked, &tool.definition.name));
        mentioned.next().filter(|tool| tool.effect != Effect::Writes && mentioned.next().is_none())
    }

    /// Returns what the model is to be told, and the notes on it.
    pub async fn call(&self, call: &ResolvedCall<'_>) -> Result<(StepOutput, Notes)> {
        let Conversation { agent_id, agent, request, runner, .. } = *self.conversation;
        match call.source {
            Some(Source::Step(step)) => {
                let mut scope = Scope::new(&agent.definition.parameters, request);
                scope.model_call = Some(call.arguments);
                let call = StepCall {
                    agent: Some(agent_id),
                    step,
                    scope: &scope,
                    scratchpad: &self.scratchpad,
                    alone: false,
                };
                runner.call(call).await
            }
            Some(Source::Mcp(client)) => {
                let session = gate::session_for(&runner.caller.cluster, call.effect);
                let audit = runner.admit(Some(agent_id), &call.name, "McpStreamableHttpTool", &session)?;
                let work = async {
                    let arguments = serde_json::from_str(call.arguments)
                        .map_err(|_| Error::invalid("The arguments are not a JSON object."))?;
                    self.mcp_clients[client].call(&call.name, call.effect, arguments, &session.permit).await
                };
                let output = audit.record(work).await?;
                let output =
                    budget::fit(&output, &[], "Ask about less at a time.", runner.limits().model_budget);
                Ok((StepOutput::plain(&call.name, output), Notes::default()))
            }
            None => {
                let names: Vec<_> = self.definitions().into_iter().map(|tool| tool.name).collect();
                Err(Error::invalid(format!("there is no such tool. The tools are [{}]", names.join(", "))))
            }
        }
    }
}

/// Whether `text` holds `name` in any letter case, other than as part of a longer name.
fn mentions(text: &str, name: &str) -> bool {
    let text = text.to_lowercase();
    let continues_a_name = |letter: char| letter.is_alphanumeric() || letter == '_' || letter == '-';
    text.match_indices(&name.to_lowercase()).any(|(start, found)| {
        !text[..start].ends_with(continues_a_name)
            && !text[start + found.len()..].starts_with(continues_a_name)
    })
}
