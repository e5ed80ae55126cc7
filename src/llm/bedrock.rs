//! Amazon Bedrock's Converse API.

use serde_json::{Value, json};

use super::message::{Message, ModelResponse, ToolCall, ToolDefinition, ToolResult, Usage};
use super::provider::{Provider, is_cut_short, items, joined_text};

pub struct Bedrock;

impl Provider for Bedrock {
    fn message(&self, message: Message) -> Value {
        match message {
            Message::User(text) => json!({"role": "user", "content": [{"text": text}]}),
            Message::Assistant(text) => json!({"role": "assistant", "content": [{"text": text}]}),
        }
    }

    fn tool(&self, tool: &ToolDefinition) -> Value {
        json!({"toolSpec": {"name": tool.name, "description": tool.description, "inputSchema": {"json": tool.schema}}})
    }

    fn tool_members(&self, tools: &[Value], _several_calls_at_once: bool) -> Value {
        json!({"toolConfig": {"tools": tools}})
    }

    fn read(&self, reply: &Value) -> Option<ModelResponse> {
        let message = reply["output"].get("message").filter(|message| message.is_object())?;
        let calls = items(&message["content"]).filter_map(|block| block.get("toolUse"));
        Some(ModelResponse {
            text: joined_text(items(&message["content"])),
            calls: calls
                .map(|call| ToolCall::from_parts(&call["toolUseId"], &call["name"], &call["input"]))
                .collect(),
            message: message.clone(),
            usage: Usage::from_counts(&reply["usage"]["inputTokens"], &reply["usage"]["outputTokens"]),
            cut_short: is_cut_short(&reply["stopReason"]),
        })
    }

    fn results(&self, results: &[ToolResult]) -> Vec<Value> {
        let mut blocks = Vec::new();
        for result in results {
            let mut block = json!({"toolUseId": result.call.id, "content": [{"text": result.output}]});
            if result.failed {
                block["status"] = "error".into();
            }
            blocks.push(json!({"toolResult": block}));
        }
        vec![json!({"role": "user", "content": blocks})]
    }
}
