//! The MCP server, over standard input and output or over HTTP.

pub mod http;

use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};
use tracing::{Instrument, Span};

use crate::core::error::excerpt;
use crate::core::memory::{self, Account};
use crate::resources::Caller;
use crate::runtime::{Engine, McpCatalog, OfferedTool};

const INSTRUCTIONS: &str = "Tools for an OpenSearch cluster. Times are ISO 8601, epoch milliseconds or now-1h. \
    An answer with notes or truncated is partial, and an error is not an all-clear: say so.";

#[derive(Clone)]
struct Handler {
    engine: Arc<Engine>,
    caller: Arc<Caller>,
    catalog: McpCatalog,
    span: Span,
    /// The library runs a call in a task of its own, which has to count towards its request.
    account: Option<Account>,
}

/// Serves one client, until it closes standard input.
pub async fn serve_stdio(engine: Arc<Engine>, caller: Caller) -> anyhow::Result<()> {
    let handler = Handler {
        engine,
        caller: caller.into(),
        catalog: McpCatalog::Everything,
        span: Span::none(),
        account: None,
    };
    handler.serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(())
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let capabilities = match self.catalog {
            McpCatalog::Everything => ServerCapabilities::builder().enable_tools().build(),
            // Upstream offers these too, with nothing in them.
            McpCatalog::Registered => {
                ServerCapabilities::builder().enable_prompts().enable_resources().enable_tools().build()
            }
        };
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("masthand", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let cursor = page.and_then(|page| page.cursor);
        let (offers, next_cursor) = self
            .engine
            .offered_tools(self.catalog, cursor.as_deref(), &self.caller)
            .await
            .map_err(|error| ErrorData::internal_error(error.message, None))?;
        let described = |OfferedTool { definition, may_write }| {
            let schema = definition.schema.as_object().cloned().unwrap_or_default();
            Tool::new(definition.name, definition.description, schema)
                .with_annotations(ToolAnnotations::new().read_only(!may_write))
        };
        let mut listed = ListToolsResult::with_all_items(offers.into_iter().map(described).collect());
        listed.next_cursor = next_cursor;
        Ok(listed)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = Value::from(request.arguments.unwrap_or_default()).to_string();
        let call = self
            .engine
            .call_offered_tool(self.catalog, &request.name, &arguments, &self.caller)
            .instrument(self.span.clone());
        let outcome = context
            .ct
            .run_until_cancelled(memory::within(self.account.clone(), call))
            .await
            .ok_or_else(|| ErrorData::internal_error("The call was cancelled.", None))?;
        let output = match outcome {
            Ok(Some(output)) => output,
            Ok(None) => {
                return Err(ErrorData::invalid_params(
                    format!("Unknown tool: {}", excerpt(&request.name)),
                    None,
                ));
            }
            Err(error) => {
                let notes: String = error.notes.iter().map(|note| format!("\nNote: {note}")).collect();
                return Ok(CallToolResult::error(vec![ContentBlock::text(error.message + &notes)]).into());
            }
        };
        let structured = (self.catalog == McpCatalog::Everything).then(|| as_object(&output));
        let mut result = CallToolResult::success(vec![ContentBlock::text(output)]);
        result.structured_content = structured;
        Ok(result.into())
    }
}

/// MCP's structured content has to be an object, so any other output goes into one.
fn as_object(output: &str) -> Value {
    let data = serde_json::from_str(output).unwrap_or_else(|_| json!(output));
    if data.is_object() { data } else { json!({"result": data}) }
}
