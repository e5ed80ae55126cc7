//! `McpStreamableHttpTool` and `McpSseTool`: a tool of one of the agent's MCP connectors, as a flow's step.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::output::{Answer, Content, Output, with_notes};
use super::{Arguments, Context, Runnable, parse};
use crate::core::effect::Effect;
use crate::core::error::Result;
use crate::core::gap::Notes;
use crate::expr::template::Origin;

/// Calls the tool that has this step's name, on the servers in the agent's `mcp_connectors`.
#[derive(Deserialize, JsonSchema)]
pub struct CallMcpTool {
    /// The tool's arguments, as a JSON object.
    input: Option<String>,
}

pub(super) struct McpTool;

#[async_trait]
impl Runnable for McpTool {
    /// Whether a tool only reads is known only once its server has been asked.
    fn effect(&self) -> Effect {
        Effect::Writes
    }

    async fn run(&self, arguments: &Arguments<'_>, context: &Context<'_>) -> Result<Output> {
        let CallMcpTool { input } = parse::all(arguments)?;
        let mut candidates = arguments.variables.candidates("mcp_connectors");
        let registered =
            candidates.find(|(origin, _)| matches!(origin, Origin::Author | Origin::AgentDefault));
        let connectors = registered.map(|(_, listed)| listed);
        let content = context
            .host
            .call_mcp_tool(connectors, context.step, input.as_deref().unwrap_or("{}"), context.cluster)
            .await?;
        Ok(Output::new(Returned(content), Notes::default()))
    }

    /// The step's name chooses the tool, and a model cannot change that.
    async fn write_target(&self, _: &Arguments<'_>, _: &Context<'_>) -> Result<Option<String>> {
        Ok(None)
    }

    /// The members of `input` are among the parameters, and are the server's to read.
    fn claims(&self, name: &str) -> bool {
        name == "cluster" || name == "format"
    }

    fn takes_any_parameter(&self) -> bool {
        true
    }

    fn is_on_mcp_server(&self) -> bool {
        true
    }
}

struct Returned(String);

impl Answer for Returned {
    fn text(&self) -> Content {
        Content::Text(self.0.clone())
    }

    fn json(&self, notes: &[String]) -> String {
        with_notes(json!({"content": self.0}), notes)
    }
}
