//! Borrows the tools of another MCP server, through a connector.

use rmcp::model::CallToolRequestParams;
use rmcp::service::RunningService;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceExt};
use serde_json::{Map, Value, json};

use super::{Remote, Values};
use crate::core::error::{Code, Error, Result};
use crate::llm::ToolOffer;

/// Hangs up when it is dropped.
pub struct McpClient {
    service: RunningService<RoleClient, ()>,
    remote: Remote,
}

pub struct LentTool {
    pub offer: ToolOffer,
    /// By its server's own account.
    pub only_reads: bool,
}

impl Remote {
    pub async fn connect_mcp(self) -> Result<McpClient> {
        let connector = &self.connector;
        if connector.protocol != "mcp_streamable_http" {
            return Err(Error::invalid("The connector's protocol must be mcp_streamable_http."));
        }
        let endpoint =
            connector.parameters.get("endpoint").map_or("mcp/", |path| path.trim_start_matches('/'));
        let url = Values::default().url(&format!(
            "{}/{endpoint}",
            connector.url.as_deref().unwrap_or_default().trim_end_matches('/')
        ))?;
        let headers = Values::default().headers(&connector.headers, connector, &self.credential)?;
        let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
            .custom_headers(headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect());
        let transport =
            StreamableHttpClientTransport::with_client(self.egress.client(&url, &self.config())?, config);
        Ok(McpClient {
            service: ().serve(transport).await.map_err(|error| self.mcp_failure(&error))?,
            remote: self,
        })
    }

    fn mcp_failure(&self, error: &dyn std::error::Error) -> Error {
        Error::new(Code::BadReply, format!("The MCP server failed: {}", self.redact(error.to_string())))
    }
}

impl McpClient {
    pub async fn tools(&self) -> Result<Vec<LentTool>> {
        let tools = self.service.list_all_tools().await.map_err(|error| self.remote.mcp_failure(&error))?;
        let lent = tools.into_iter().map(|tool| LentTool {
            only_reads: tool.annotations.as_ref().and_then(|hints| hints.read_only_hint) == Some(true),
            offer: ToolOffer {
                schema: tool.schema_as_json_value(),
                name: tool.name.into_owned(),
                description: tool.description.unwrap_or_default().into_owned(),
                strict: false,
            },
        });
        Ok(lent.collect())
    }

    /// The result's content as upstream prints it: JSON, without each part's `type`.
    pub async fn call(&self, name: &str, arguments: Map<String, Value>) -> Result<String> {
        let request = CallToolRequestParams::new(name.to_owned()).with_arguments(arguments);
        let result =
            self.service.call_tool(request).await.map_err(|error| self.remote.mcp_failure(&error))?;
        let mut content = json!(result.content);
        content
            .as_array_mut()
            .into_iter()
            .flatten()
            .filter_map(Value::as_object_mut)
            .for_each(|part| drop(part.shift_remove("type")));
        let text = self.remote.redact(content.to_string());
        if result.is_error == Some(true) { Err(Error::invalid(text)) } else { Ok(text) }
    }
}
