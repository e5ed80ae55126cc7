//! What each provider's module has to supply.

use serde_json::Value;

use super::message::{Message, ModelResponse, ToolDefinition, ToolResult};

pub trait Provider: Sync {
    fn message(&self, message: Message) -> Value;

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

    /// Changes a request to ask for a stream. It returns `None` if replies only come whole.
    fn start_stream(
        &self,
        _request: &mut serde_json::Map<String, Value>,
    ) -> Option<Box<dyn StreamAssembler>> {
        None
    }
}

/// Puts a streamed reply together into the one that the provider would have sent whole.
pub trait StreamAssembler: Send {
    /// Returns the words that the chunk adds to the answer.
    fn add<'a>(&mut self, chunk: &'a Value) -> Option<&'a str>;

    /// Returns `None` if the stream never said that the reply had ended.
    fn finish(self: Box<Self>) -> Option<Value>;
}

/// Returns the items of a list, or none if it is not one.
pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Joins the `text` of a message's parts.
pub(super) fn joined_text<'a>(parts: impl Iterator<Item = &'a Value>) -> String {
    parts.filter_map(|part| part["text"].as_str()).collect()
}

/// Whether a reason for stopping means that the answer is not whole. Servers that speak another
/// provider's format pass their own model's reasons on, so one list serves them all.
pub(super) fn is_cut_short(reason: &Value) -> bool {
    let reasons =
        ["length", "max_tokens", "content_filter", "content_filtered", "safety", "guardrail_intervened"];
    reason.as_str().is_some_and(|reason| reasons.iter().any(|known| known.eq_ignore_ascii_case(reason)))
}
