//! An agent's `mcp_connectors`: the MCP servers whose tools it may use, and which of those.

use futures_util::future::BoxFuture;
use indexmap::IndexMap;
use regex::RegexSet;
use serde::Deserialize;

use crate::cluster::Session;
use crate::connectors::{McpClient, McpTool};
use crate::core::error::{Code, Error, Result, excerpt};
use crate::runtime::steps::runner::Runner;

const MAX_FILTER_LENGTH: usize = 8 << 10;

#[derive(Deserialize)]
pub struct McpSource {
    pub mcp_connector_id: String,
    #[serde(default)]
    tool_filters: Vec<String>,
    #[serde(default)]
    tool_descriptions: Vec<IndexMap<String, String>>,
}

impl McpSource {
    pub fn parse_all(listed: Option<&str>) -> Result<Vec<Self>> {
        let listed = listed.unwrap_or("[]");
        serde_json::from_str(listed).map_err(|error| Error::bad_parameter("mcp_connectors", listed, error))
    }

    /// Returns a connection to the server, and those of its tools that the filters let through.
    pub fn connect<'a>(&'a self, runner: &'a Runner<'_>) -> BoxFuture<'a, Result<(McpClient, Vec<McpTool>)>> {
        Box::pin(async move {
            // The library limits what it compiles, but not what it parses first.
            if self.tool_filters.iter().map(String::len).sum::<usize>() > MAX_FILTER_LENGTH {
                return Err(Error::invalid(format!(
                    "The tool_filters may have at most {MAX_FILTER_LENGTH} bytes in all."
                )));
            }
            let filters = RegexSet::new(self.tool_filters.iter().map(|pattern| format!("^(?:{pattern})$")));
            let filters = filters.map_err(|error| Error::invalid(error.to_string()))?;
            let client = match runner.engine.models.mcp_client(&self.mcp_connector_id, runner.caller).await {
                Err(mut error) if error.code == Code::NotFound => {
                    error.message +=
                        ". An MCP connector has to be created through masthand, which needs its credential.";
                    return Err(error);
                }
                client => client?,
            };
            let mut tools = client.tools().await?;
            tools.retain(|tool| filters.is_empty() || filters.is_match(&tool.definition.name));
            for McpTool { definition, .. } in &mut tools {
                if let Some(description) =
                    self.tool_descriptions.iter().find_map(|texts| texts.get(&definition.name))
                {
                    definition.description = description.clone();
                }
            }
            Ok((client, tools))
        })
    }
}

impl Runner<'_> {
    /// Calls a tool on the first of the `listed` servers that has one of that name.
    pub async fn call_listed_mcp_tool(
        &self,
        listed: Option<&str>,
        name: &str,
        arguments: &str,
        session: &Session,
    ) -> Result<String> {
        let mut failure = None;
        for source in McpSource::parse_all(listed)? {
            match source.connect(self).await {
                Ok((client, tools)) => {
                    if let Some(tool) = tools.iter().find(|tool| tool.definition.name == name) {
                        return client.call(name, tool.effect, arguments, &session.permit).await;
                    }
                }
                Err(error) => failure = Some(error),
            }
        }
        let unknown =
            format!("None of the agent's [mcp_connectors] offers a tool named [{}].", excerpt(name));
        Err(failure.unwrap_or_else(|| Error::invalid(unknown)))
    }
}
