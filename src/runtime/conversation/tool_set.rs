//! The tools that a model may call in one run: the agent's own, those of its MCP connectors, and its client's.

use serde_json::{Map, Value};

use super::Conversation;
use super::mcp_sources::McpSource;
use crate::connectors::McpClient;
use crate::core::effect::Effect;
use crate::core::error::{Error, Result, excerpt};
use crate::core::gap::{Gap, Notes};
use crate::llm::{ToolCall, ToolDefinition};
use crate::runtime::steps::gate;
use crate::runtime::steps::runner::StepCall;
use crate::runtime::steps::scope::Scope;
use crate::runtime::steps::shaping::StepOutput;
use crate::runtime::steps::step::Step;
use crate::tools::{Scratchpad, budget};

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
    Client,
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

impl ResolvedCall<'_> {
    /// Whether the client is to make the call. One whose arguments it could not read fails here instead.
    pub fn is_for_client(&self) -> bool {
        matches!(self.source, Some(Source::Client))
            && serde_json::from_str::<Map<String, Value>>(self.arguments).is_ok()
    }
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
            // Its connector offers the same tool, with the schema that the step lacks.
            if step.tool.is_on_mcp_server() {
                continue;
            }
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
        for source in
            McpSource::parse_all(agent.definition.parameters.get("mcp_connectors").map(String::as_str))?
        {
            if let Err(error) = set.add_tools_of(&source).await {
                let activity =
                    format!("The tools of the MCP connector [{}] are missing", source.mcp_connector_id);
                notes.gap(Gap::Unread(error.during(activity)));
            }
        }
        for definition in &conversation.opening.client.tools {
            set.add_unless_known(definition.clone(), Effect::Reads, Source::Client);
        }
        Ok(set)
    }

    async fn add_tools_of(&mut self, source: &McpSource) -> Result<()> {
        let runner = self.conversation.runner;
        let (client, tools) = source.connect(runner).await?;
        for tool in tools.into_iter().filter(|tool| runner.caller.cluster.permit.allows(tool.effect)) {
            self.add_unless_known(tool.definition, tool.effect, Source::Mcp(self.mcp_clients.len()));
        }
        self.mcp_clients.push(client);
        Ok(())
    }

    fn add_unless_known(&mut self, definition: ToolDefinition, effect: Effect, source: Source<'a>) {
        if self.tools.iter().any(|known| known.own_name == definition.name) {
            return;
        }
        let own_name = definition.name.clone();
        let definition =
            definition.portable(|name| self.tools.iter().any(|known| known.definition.name == name));
        self.tools.push(AvailableTool { definition, own_name, effect, source });
    }

    pub fn definitions(&self) -> Vec<ToolDefinition> {
        self.tools.iter().map(|tool| tool.definition.clone()).collect()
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
                    agent_model: agent.model_id(),
                    step,
                    scope: &scope,
                    scratchpad: &self.scratchpad,
                    alone: false,
                };
                runner.call(call).await
            }
            Some(Source::Mcp(client)) => {
                let session = gate::session_for(&runner.caller.cluster, call.effect);
                let client = &self.mcp_clients[client];
                let audit = runner.admit(Some(agent_id), &call.name, client.tool_type(), &session)?;
                let work = client.call(&call.name, call.effect, call.arguments, &session.permit);
                let output = audit.record(work).await?;
                let output =
                    budget::fit(&output, &[], "Ask about less at a time.", runner.limits().model_budget);
                Ok((StepOutput::plain(&call.name, output), Notes::default()))
            }
            Some(Source::Client) => Err(Error::invalid("The arguments are not a JSON object.")),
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
