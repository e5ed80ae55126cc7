//! What each provider's module has to supply.

use serde_json::{Map, Value, json};
use url::Url;

use super::message::{Media, Message, ModelResponse, ToolCall, ToolDefinition, ToolResult};

pub trait Provider: Sync {
    fn message(&self, message: Message) -> Value;

    /// Returns a block of a user's message, or `None` if the provider takes no such thing. `position` tells
    /// the blocks of one message apart.
    fn media(&self, media: &Media, position: usize) -> Option<Value>;

    fn message_with_media(&self, text: &str, blocks: Vec<Value>) -> Value;

    /// Returns an assistant's message that is not at hand as the provider sent it.
    fn message_with_calls(&self, text: &str, calls: &[ToolCall]) -> Value;

    fn tool(&self, tool: &ToolDefinition) -> Value;

    /// Returns the members of a request that offer these tools, of which there is at least one.
    fn tool_members(&self, tools: &[Value], several_calls_at_once: bool) -> Value;

    /// Returns what the system prompt has to add, for a model that cannot be offered tools otherwise.
    fn tool_instructions(&self, _tools: &[Value]) -> String {
        String::new()
    }

    /// Returns `None` if the reply is not in this provider's format.
    fn read(&self, reply: &Value) -> Option<ModelResponse>;

    /// Returns the messages that answer a turn's calls.
    fn results(&self, results: &[ToolResult]) -> Vec<Value>;

    /// Changes a request to ask for a stream. Returns false if the reply can only come whole.
    fn ask_for_stream(&self, request: &mut Map<String, Value>, url: &mut Url) -> bool;

    fn assembler(&self) -> Box<dyn StreamAssembler>;
}

/// Puts a streamed reply together into the one that the provider would have sent whole.
pub trait StreamAssembler: Send {
    /// Returns the words that the chunk adds to the answer.
    fn add(&mut self, chunk: &Value) -> String;

    /// Returns `None` if the stream never said that the reply had ended.
    fn finish(self: Box<Self>) -> Option<Value>;
}

/// Returns the items of a list, or none if it is not one.
pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Returns `blocks` after a block of text. Providers refuse one that is blank, so that is left out.
pub(super) fn after_text(text: &str, block: Value, blocks: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let text_block = if text.trim().is_empty() { None } else { Some(block) };
    text_block.into_iter().chain(blocks).collect()
}

/// Joins the `text` of a message's parts.
pub(super) fn joined_text<'a>(parts: impl Iterator<Item = &'a Value>) -> String {
    parts.filter_map(|part| part["text"].as_str()).collect()
}

/// Returns the reason for stopping, unless it is known to mean that the reply is whole. Providers keep
/// adding reasons, and servers that speak another's format pass their own on, so one list serves all.
pub(super) fn cut_short(reason: &Value) -> Option<String> {
    let whole = [
        "",
        "stop",
        "end_turn",
        "stop_sequence",
        "eos",
        "eos_token",
        "tool_calls",
        "tool_use",
        "function_call",
    ];
    reason
        .as_str()
        .filter(|reason| !whole.iter().any(|known| known.eq_ignore_ascii_case(reason)))
        .map(str::to_owned)
}

/// Returns the arguments of a streamed call. They stay text if they are not JSON, and the call then fails.
pub(super) fn streamed_input(json: String) -> Value {
    if json.is_empty() { json!({}) } else { serde_json::from_str(&json).unwrap_or(json.into()) }
}

/// Returns a message's blocks as they can be sent back. Anthropic and Bedrock refuse blank text, and
/// arguments that are not an object, although their own models write both.
pub(super) fn replayable_blocks(content: &Value, pointer_to_arguments: &str) -> Value {
    let Some(mut blocks) = content.as_array().cloned() else { return content.clone() };
    blocks.retain(|block| block["text"].as_str().is_none_or(|text| !text.trim().is_empty()));
    for arguments in blocks.iter_mut().filter_map(|block| block.pointer_mut(pointer_to_arguments)) {
        if !arguments.is_object() {
            *arguments = json!({});
        }
    }
    blocks.into()
}
