//! The body of an execution: its `parameters`, and an `input` that is text, blocks of content or messages.

use serde::Deserialize;
use serde_json::Value;
use serde_with::serde_as;

use crate::core::error::{Error, Result, excerpt};
use crate::expr::lenient::{self, Text, TextMap};
use crate::expr::parameters::Parameters;
use crate::llm::chat::ChatCall;
use crate::llm::{Block, ChatMessage, Media, MediaKind, MediaSource, Role};
use crate::runtime::RunRequest;

#[serde_as]
#[derive(Deserialize)]
struct ExecuteRequest {
    #[serde_as(as = "Option<TextMap>")]
    parameters: Option<Parameters>,
    input: Option<Value>,
    /// Upstream's documentation puts this here, and its code among the parameters.
    #[serde_as(as = "Option<Text>")]
    context_management_name: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct InputMessage {
    role: String,
    #[serde(default)]
    content: Value,
    #[serde(default, alias = "tool_calls")]
    tool_calls: Vec<ChatCall>,
    #[serde(alias = "tool_call_id")]
    tool_call_id: Option<String>,
}

/// Returns `None` if the body has neither `parameters` nor `input`.
pub fn read(body: &Value) -> Result<Option<RunRequest>> {
    let request: ExecuteRequest = lenient::read(body)?;
    if request.input.is_none() && body.get("parameters").is_none() {
        return Ok(None);
    }
    let mut parameters = request.parameters.unwrap_or_default();
    if let Some(name) = request.context_management_name {
        parameters.entry("context_management_name".to_owned()).or_insert(name);
    }
    let mut messages = Vec::new();
    match request.input {
        None => {}
        Some(Value::String(question)) => _ = parameters.insert("question".to_owned(), question),
        Some(Value::Array(items)) if !items.is_empty() => messages = conversation(&items)?,
        Some(_) => {
            return Err(Error::invalid("[input] is a string, or a list of content blocks or of messages."));
        }
    }
    Ok(Some(RunRequest { messages, ..parameters.into() }))
}

/// Does the same for a tool or a model, which take no messages.
pub fn parameters(body: &Value) -> Result<Option<Parameters>> {
    match read(body)? {
        Some(request) if !request.messages.is_empty() => {
            Err(Error::invalid("Here a top-level [input] must be a string."))
        }
        request => Ok(request.map(|request| request.parameters.values)),
    }
}

fn conversation(items: &[Value]) -> Result<Vec<ChatMessage>> {
    match items.iter().filter(|item| item.get("role").is_some()).count() {
        0 => Ok(vec![ChatMessage::of_blocks(Role::User, items.iter().map(block).collect::<Result<_>>()?)]),
        count if count == items.len() => items.iter().map(message).collect(),
        _ => Err(Error::invalid("[input] holds either content blocks or messages, and not both.")),
    }
}

fn message(written: &Value) -> Result<ChatMessage> {
    let InputMessage { role, content, tool_calls, tool_call_id } = lenient::read(written)?;
    let role = Role::named(&role)
        .ok_or_else(|| Error::bad_parameter("role", &role, "expected user, assistant, system or tool"))?;
    let content = match content {
        Value::Null if !tool_calls.is_empty() => Vec::new(),
        Value::String(text) => vec![Block::Text { text }],
        Value::Array(blocks) => blocks.iter().map(block).collect::<Result<_>>()?,
        _ => return Err(Error::invalid("A message's [content] is a string or a list of blocks.")),
    };
    Ok(ChatMessage { role, content, tool_calls, tool_call_id })
}

fn block(written: &Value) -> Result<Block> {
    let unusable =
        |why: &str| Error::invalid(format!("The content block {} {why}.", excerpt(&written.to_string())));
    let word = |value: &Value| value.as_str().unwrap_or_default().trim().to_ascii_lowercase();
    let kind = match word(&written["type"]).as_str() {
        "text" | "" => {
            let text = written["text"].as_str().ok_or_else(|| unusable("has no [text]"))?;
            return Ok(Block::Text { text: text.to_owned() });
        }
        "image" => MediaKind::Image,
        "video" => MediaKind::Video,
        "document" => MediaKind::Document,
        _ => return Err(unusable("is not of the type text, image, video or document")),
    };
    // Upstream's code reads `source`, and its documentation names the member after the type.
    let source = written.get("source").unwrap_or(&written[kind.name()]);
    let format = word(&source["format"]);
    let Some(data) = source["data"].as_str().filter(|_| !format.is_empty()).map(str::to_owned) else {
        return Err(unusable("needs a [source] with [type], [format] and [data]"));
    };
    let source = match word(&source["type"]).as_str() {
        "base64" => MediaSource::Base64 { format, data },
        "url" => MediaSource::Url { format, data },
        _ => return Err(unusable("has a source whose [type] is neither base64 nor url")),
    };
    Ok(Block::Media(Media { kind, source }))
}
