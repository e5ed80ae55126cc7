//! The body of an AG-UI request.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::core::error::{Error, Result, excerpt};
use crate::expr::json::to_text;
use crate::expr::lenient;
use crate::expr::parameters::Parameters;
use crate::llm::chat::ChatCall;
use crate::llm::{Block, ChatMessage, Media, MediaKind, MediaSource, Role, ToolDefinition};
use crate::runtime::{ChatClient, RunRequest};

const MOST_CLIENT_TOOLS: usize = 512;

/// Dashboards leaves out `tools`, `context`, `state` and `forwardedProps` when it has none.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunInput {
    pub thread_id: String,
    pub run_id: String,
    /// Dashboards adds the ID of its active data source, unless that is its own cluster.
    pub data_source_id: Option<String>,
    messages: Vec<InputMessage>,
    tools: Option<Vec<ClientTool>>,
    context: Option<Vec<ContextItem>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct InputMessage {
    #[serde(default)]
    id: Value,
    role: String,
    #[serde(default)]
    content: Value,
    tool_calls: Option<Vec<ChatCall>>,
    tool_call_id: Option<String>,
    /// A client says here why its tool failed.
    error: Option<String>,
}

#[derive(Deserialize)]
struct ClientTool {
    name: String,
    description: Option<String>,
    parameters: Option<Value>,
}

#[derive(Deserialize)]
struct ContextItem {
    description: Option<String>,
    #[serde(default)]
    value: Value,
}

pub fn is_run_input(body: &Value) -> bool {
    ["threadId", "runId", "messages"].iter().all(|name| body.get(name).is_some())
}

impl RunInput {
    pub fn read(body: &Value) -> Result<Self> {
        let input: Self = lenient::read(body)?;
        if input.thread_id.trim().is_empty() {
            return Err(Error::invalid("[threadId] must not be empty."));
        }
        Ok(input)
    }

    pub fn into_request(self) -> Result<RunRequest> {
        let mut messages = Vec::new();
        let mut has_begun = false;
        for message in self.messages {
            // Messages of other roles, such as `activity` and `reasoning`, are only for the client to show.
            let Some(role) = Role::named(&message.role) else { continue };
            has_begun |= role != Role::System;
            if !message.is_notice(has_begun) {
                messages.push(message.into_chat_message(role)?);
            }
        }
        if self.tools.as_ref().is_some_and(|tools| tools.len() > MOST_CLIENT_TOOLS) {
            return Err(Error::invalid(format!("A client may offer at most {MOST_CLIENT_TOOLS} [tools].")));
        }
        let mut client = ChatClient::default();
        for ClientTool { name, description, parameters } in self.tools.into_iter().flatten() {
            let schema = parameters
                .filter(Value::is_object)
                .unwrap_or_else(|| json!({"type": "object", "properties": {}}));
            client.tools.push(ToolDefinition {
                name,
                description: description.unwrap_or_default(),
                schema,
                strict: false,
            });
        }
        for ContextItem { description, value } in self.context.into_iter().flatten() {
            client.context += &format!("- {}: {}\n", description.unwrap_or_default(), to_text(&value));
        }
        if !client.context.is_empty() {
            client.context = format!("What the user has on their screen:\n{}\n", client.context);
        }
        let parameters = Parameters::from([("memory_id".to_owned(), self.thread_id)]);
        Ok(RunRequest { messages, client: Some(client), ..parameters.into() })
    }
}

impl InputMessage {
    /// Dashboards keeps its error lines in the conversation as `system` messages, and sends them back. They
    /// may quote a cluster or a provider, so they must not become instructions.
    fn is_notice(&self, has_begun: bool) -> bool {
        let is_error_line = self.id.as_str().is_some_and(|id| id.starts_with("error-"));
        self.role.trim().eq_ignore_ascii_case("system") && (has_begun || is_error_line)
    }

    fn into_chat_message(self, role: Role) -> Result<ChatMessage> {
        let mut content = match &self.content {
            Value::Null => Vec::new(),
            Value::Array(blocks) => blocks.iter().map(block).collect::<Result<_>>()?,
            other => vec![Block::Text { text: to_text(other) }],
        };
        if let Some(error) = self.error.or_else(|| error_in(&self.content).filter(|_| role == Role::Tool)) {
            content.push(Block::Text { text: format!("The tool failed: {error}") });
        }
        Ok(ChatMessage {
            role,
            content,
            tool_calls: self.tool_calls.unwrap_or_default(),
            tool_call_id: self.tool_call_id,
        })
    }
}

/// Dashboards reports a tool of its own that failed with the result `{"error": "..."}`.
fn error_in(result: &Value) -> Option<String> {
    let members: Map<String, Value> = serde_json::from_str(result.as_str()?).ok()?;
    let is_failure = members.len() == 1 || members.get("success") == Some(&Value::Bool(false));
    members.get("error")?.as_str().filter(|_| is_failure).map(str::to_owned)
}

/// Reads text, the protocol's `binary`, or its newer blocks with a `source`. Anything else is an error,
/// because the model would answer as if it had seen it.
fn block(written: &Value) -> Result<Block> {
    if let Some(text) = written["text"].as_str() {
        return Ok(Block::Text { text: text.to_owned() });
    }
    let source = &written["source"];
    let media_type = written["mimeType"].as_str().or(source["mimeType"].as_str());
    let (family, format) = media_type.and_then(|name| name.split_once('/')).unwrap_or_default();
    let format = format.to_ascii_lowercase();
    let of_source = |source_type: &str| source["value"].as_str().filter(|_| source["type"] == source_type);
    let unusable = || {
        Error::invalid(format!("masthand cannot hand a model the block {}.", excerpt(&written.to_string())))
    };
    let source = match (
        written["data"].as_str().or(of_source("data")),
        written["url"].as_str().or(of_source("url")),
    ) {
        (Some(data), _) => MediaSource::Base64 { format, data: data.to_owned() },
        (None, Some(url)) => MediaSource::Url { format, data: url.to_owned() },
        (None, None) => return Err(unusable()),
    };
    let kind = match if family.is_empty() { written["type"].as_str().unwrap_or_default() } else { family } {
        "image" => MediaKind::Image,
        "video" => MediaKind::Video,
        "application" | "text" | "document" => MediaKind::Document,
        _ => return Err(unusable()),
    };
    Ok(Block::Media(Media { kind, source }))
}
