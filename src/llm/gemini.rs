//! Gemini's `generateContent`.

use serde_json::{Value, json};

use super::message::{Message, ModelResponse, ToolCall, ToolDefinition, ToolResult, Usage};
use super::provider::{Provider, is_cut_short, items, joined_text};

pub struct Gemini;

impl Provider for Gemini {
    fn message(&self, message: Message) -> Value {
        match message {
            Message::User(text) => json!({"role": "user", "parts": [{"text": text}]}),
            Message::Assistant(text) => json!({"role": "model", "parts": [{"text": text}]}),
        }
    }

    fn tool(&self, tool: &ToolDefinition) -> Value {
        json!({"name": tool.name, "description": tool.description, "parameters": accepted_schema(&tool.schema)})
    }

    fn tool_members(&self, tools: &[Value], _several_calls_at_once: bool) -> Value {
        json!({"tools": [{"functionDeclarations": tools}], "toolConfig": {"functionCallingConfig": {"mode": "AUTO"}}})
    }

    fn read(&self, reply: &Value) -> Option<ModelResponse> {
        let candidate = &reply["candidates"][0];
        let content = candidate.get("content").filter(|content| content.is_object())?;
        let calls = items(&content["parts"]).filter_map(|part| part.get("functionCall"));
        let usage = &reply["usageMetadata"];
        Some(ModelResponse {
            text: joined_text(items(&content["parts"]).filter(|part| part["thought"] != true)),
            calls: calls
                .map(|call| ToolCall::from_parts(&call["id"], &call["name"], &call["args"]))
                .collect(),
            message: content.clone(),
            usage: Usage::from_counts(&usage["promptTokenCount"], &usage["candidatesTokenCount"]),
            cut_short: is_cut_short(&candidate["finishReason"]),
        })
    }

    fn results(&self, results: &[ToolResult]) -> Vec<Value> {
        let mut parts = Vec::new();
        for result in results {
            let member = if result.failed { "error" } else { "text" };
            let mut response = json!({"name": result.call.name, "response": {member: result.output}});
            if let Some(id) = &result.call.id {
                response["id"] = id.as_str().into();
            }
            parts.push(json!({"functionResponse": response}));
        }
        vec![json!({"role": "user", "parts": parts})]
    }
}

/// Gemini refuses a schema with members that it does not know.
fn accepted_schema(schema: &Value) -> Value {
    match schema {
        Value::Object(members) => members
            .iter()
            .filter(|(name, _)| !["additionalProperties", "$schema"].contains(&name.as_str()))
            .map(|(name, member)| (name.clone(), accepted_schema(member)))
            .collect(),
        Value::Array(all) => all.iter().map(accepted_schema).collect(),
        scalar => scalar.clone(),
    }
}
