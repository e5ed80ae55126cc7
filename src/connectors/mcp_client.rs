//! Uses the tools of another MCP server, through a connector.

use http::Method;
use rmcp::model::CallToolRequestParams;
use rmcp::service::RunningService;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceExt};
use serde_json::{Map, Value, json};
use url::Url;

use super::connector::Protocol;
use super::mcp_sse::SseTransport;
use super::payload::Payload;
use super::remote::Remote;
use crate::core::effect::{Call, Effect, Permit};
use crate::core::error::{Code, Error, Result};
use crate::expr::template::Variables;
use crate::llm::ToolDefinition;

/// A connection to an MCP server, which is closed when this is dropped.
pub struct McpClient {
    service: RunningService<RoleClient, ()>,
    remote: Remote,
    url: Url,
}

pub struct McpTool {
    pub definition: ToolDefinition,
    /// A tool counts as a write unless its server marks it as read-only.
    pub effect: Effect,
}

impl Remote {
    pub async fn connect_mcp(self) -> Result<McpClient> {
        let connector = &self.connector;
        let (parameter, usual_path) = match connector.protocol {
            Protocol::McpStreamableHttp => ("endpoint", "mcp/"),
            Protocol::McpSse => ("sse_endpoint", "sse"),
            Protocol::Http | Protocol::AwsSigv4 => {
                return Err(Error::invalid(
                    "The connector's protocol must be mcp_streamable_http or mcp_sse.",
                ));
            }
        };
        let base = connector.url.as_deref().unwrap_or_default().trim_end_matches('/');
        let endpoint =
            connector.parameters.get(parameter).map_or(usual_path, |path| path.trim_start_matches('/'));
        let nothing = Variables::new(self.limits.template_size);
        let payload = Payload::new(connector, &nothing);
        let url = payload.url(&format!("{base}/{endpoint}"))?;
        let headers = payload.headers(&connector.headers, &self.credential)?;
        let client = self.client(&url)?;
        let service = if connector.protocol == Protocol::McpSse {
            ().serve(SseTransport::connect(client, &url, headers, &self.egress, self.limits).await?).await
        } else {
            let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                .custom_headers(headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect());
            config.max_json_response_size = config.max_json_response_size.min(self.limits.reply_size);
            config.max_sse_event_size = config.max_sse_event_size.min(self.limits.reply_size);
            ().serve(StreamableHttpClientTransport::with_client(client, config)).await
        };
        let service = service.map_err(|error| self.mcp_failure(&error))?;
        Ok(McpClient { service, remote: self, url })
    }

    fn mcp_failure(&self, error: &dyn std::error::Error) -> Error {
        Error::new(
            Code::BadReply,
            format!("The MCP server failed: {}", self.credential.redact(error.to_string())),
        )
    }
}

impl McpClient {
    /// Returns the type that upstream gives this server's tools.
    pub fn tool_type(&self) -> &'static str {
        if self.remote.connector.protocol == Protocol::McpSse {
            "McpSseTool"
        } else {
            "McpStreamableHttpTool"
        }
    }

    pub async fn tools(&self) -> Result<Vec<McpTool>> {
        let listed = self.service.list_all_tools().await.map_err(|error| self.remote.mcp_failure(&error))?;
        let mut tools = Vec::new();
        for tool in listed {
            let is_read_only = tool.annotations.as_ref().and_then(|hints| hints.read_only_hint) == Some(true);
            let definition = ToolDefinition {
                schema: tool.schema_as_json_value(),
                name: tool.name.into_owned(),
                description: tool.description.unwrap_or_default().into_owned(),
                strict: false,
            };
            tools.push(McpTool {
                definition,
                effect: if is_read_only { Effect::CallsOutside } else { Effect::Writes },
            });
        }
        Ok(tools)
    }

    /// Returns the result's content as upstream prints it: JSON, without each part's `type`.
    pub async fn call(&self, name: &str, effect: Effect, arguments: &str, permit: &Permit) -> Result<String> {
        let arguments: Map<String, Value> = serde_json::from_str(arguments)
            .map_err(|_| Error::invalid("The arguments are not a JSON object."))?;
        permit.admit(Call {
            effect,
            destination: self.url.host_str().unwrap_or_default().to_owned(),
            method: Method::POST,
            path: self.remote.credential.redact(self.url.path().to_owned()),
        })?;
        let request = CallToolRequestParams::new(name.to_owned()).with_arguments(arguments);
        let result =
            self.service.call_tool(request).await.map_err(|error| self.remote.mcp_failure(&error))?;
        let mut content = json!(result.content);
        for part in content.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
            part.shift_remove("type");
        }
        if let Some(structured) = result.structured_content.filter(|_| result.content.is_empty()) {
            content = json!([{"text": structured.to_string()}]);
        }
        let text = self.remote.credential.redact(content.to_string());
        if result.is_error == Some(true) { Err(Error::invalid(text)) } else { Ok(text) }
    }
}
