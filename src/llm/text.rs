//! The text protocol, for models without function calling: the prompt describes the tools, and the
//! model answers with a JSON object.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::message::{ModelResponse, ToolCall, ToolDefinition};
use super::provider::cut_short;
use crate::expr::json::to_text;

/// The templates that an agent's parameters of the same names replace.
pub const TEMPLATES: [(&str, &str); 5] = [
    ("prompt", "${parameters.prompt.prefix}\n\n${parameters.prompt.suffix}"),
    (
        "prompt.prefix",
        "You answer questions about an OpenSearch cluster. Rely on the tools, and say so when one fails.",
    ),
    (
        "prompt.suffix",
        "Tools:\n${parameters.tool_descriptions}\n${parameters.prompt.format_instruction}\n\n\
 ${parameters.context:-}${parameters.examples:-}${parameters.opensearch_indices:-}${parameters.chat_history:-}\n\
 Question: ${parameters.question}\n\n${parameters.scratchpad}",
    ),
    (
        "prompt.format_instruction",
        "Reply with one JSON object and nothing else. To use a tool:\n\
 {\"thought\": \"why\", \"action\": \"its name\", \"action_input\": {\"parameter\": \"value\"}}\n\
 To answer:\n{\"thought\": \"why\", \"final_answer\": \"the answer\"}",
    ),
    (
        "prompt.tool_response",
        "You used ${parameters.tool_name} with ${parameters.tool_input}. It gave:\n${parameters.observation}",
    ),
];

pub fn descriptions(tools: &[ToolDefinition]) -> String {
    tools
        .iter()
        .map(|tool| format!("- {}: {} Input: {}\n", tool.name, tool.description, tool.schema))
        .collect()
}

/// Returns a reply without the reasoning that some models write before it, which may hold drafts that they
/// have dropped. Some servers put the opening tag into the prompt, so that only the closing one comes back.
pub fn without_reasoning(reply: &str) -> &str {
    for tag in ["think", "thinking", "reasoning"] {
        if let Some(inside) = reply.trim_start().strip_prefix(&format!("<{tag}>")) {
            return inside.split_once(&format!("</{tag}>")).map_or("", |(_, answer)| answer.trim_start());
        }
    }
    reply.split_once("\n</think>\n").map_or(reply, |(_, answer)| answer.trim_start())
}

/// Returns the first JSON object in text, which may be fenced or have prose around it.
pub fn first_object(text: &str) -> Option<Value> {
    let from = |(start, _): (usize, &str)| {
        serde_json::Deserializer::from_str(&text[start..]).into_iter().next()?.ok()
    };
    text.match_indices('{').take(8).find_map(from)
}

/// Reads a connector's reply. Whatever neither asks for a tool nor gives `final_answer` is the answer itself.
pub fn read(reply: &Value) -> ModelResponse {
    let only_response =
        reply.as_object().filter(|members| members.len() == 1).and_then(|members| members.get("response"));
    let from_ollama =
        reply.get("response").or(reply.pointer("/message/content")).filter(|_| reply["done"].is_boolean());
    let raw = without_reasoning(&to_text(only_response.or(from_ollama).unwrap_or(reply))).to_owned();
    let decides = |object: &Value| !object["action"].is_null() || !object["final_answer"].is_null();
    let object = first_object(&raw).filter(decides).unwrap_or_else(|| salvage(&raw));
    let given = |name| object.get(name).filter(|value| !value.is_null() && **value != "");
    let (text, calls) = match (given("final_answer"), given("action")) {
        (Some(answer), _) => (to_text(answer), Vec::new()),
        (None, Some(tool)) => {
            (String::new(), vec![ToolCall::from_parts(&Value::Null, tool, &object["action_input"])])
        }
        (None, None) => (raw.clone(), Vec::new()),
    };
    ModelResponse {
        text,
        calls,
        message: raw.into(),
        usage: None,
        cut_short: cut_short(&reply["done_reason"]),
    }
}

/// Recovers what it can from broken JSON. Models most often leave a raw newline or quote inside the answer.
fn salvage(text: &str) -> Value {
    static MEMBER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)"final_answer"\s*:\s*"(?<answer>.*)"|"action"\s*:\s*"(?<tool>[^"]*)"(.*?"action_input"\s*:(?<input>.*))?"#).expect("a fixed pattern")
    });
    let Some(found) = MEMBER.captures(text) else { return Value::Null };
    let part = |name| found.name(name).map(|part| part.as_str());
    let input = part("input").map(|rest| {
        serde_json::Deserializer::from_str(rest)
            .into_iter()
            .next()
            .and_then(Result::ok)
            .unwrap_or(Value::from(rest))
    });
    serde_json::json!({"final_answer": part("answer"), "action": part("tool"), "action_input": input})
}
