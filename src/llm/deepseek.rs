//! DeepSeek R1 on Bedrock. It takes Bedrock's messages but no tools, so the system prompt describes
//! them, and the model writes its calls as JSON in its text.

use serde_json::{Map, Value, json};
use url::Url;

use super::bedrock::Bedrock;
use super::message::{Media, Message, ModelResponse, ToolCall, ToolDefinition, ToolResult};
use super::provider::{Provider, StreamAssembler, items};
use super::text::{first_object, without_reasoning};

const HOW_TO_CALL: &str = r#"To use tools, reply with only this JSON: {"stop_reason": "tool_use", "tool_calls": [{"id": "1", "tool_name": "its name", "input": {}}]}"#;

pub struct DeepSeek;

impl Provider for DeepSeek {
    fn message(&self, message: Message) -> Value {
        Bedrock.message(message)
    }

    fn media(&self, _media: &Media, _position: usize) -> Option<Value> {
        None
    }

    fn message_with_media(&self, text: &str, blocks: Vec<Value>) -> Value {
        Bedrock.message_with_media(text, blocks)
    }

    fn message_with_calls(&self, _text: &str, calls: &[ToolCall]) -> Value {
        let call = |call: &ToolCall| json!({"id": call.id, "tool_name": call.name, "input": call.arguments_as_object()});
        let written =
            json!({"stop_reason": "tool_use", "tool_calls": calls.iter().map(call).collect::<Value>()});
        self.message(Message::Assistant(&written.to_string()))
    }

    fn tool(&self, tool: &ToolDefinition) -> Value {
        json!({"name": tool.name, "description": tool.description, "input_schema": tool.schema})
    }

    fn tool_members(&self, _tools: &[Value], _several_calls_at_once: bool) -> Value {
        json!({})
    }

    fn tool_instructions(&self, tools: &[Value]) -> String {
        format!("\n{HOW_TO_CALL}\nThe tools: {}", json!(tools))
    }

    fn read(&self, reply: &Value) -> Option<ModelResponse> {
        let response = Bedrock.read(reply)?;
        let Some(written) = first_object(without_reasoning(&response.text)) else { return Some(response) };
        let call = |call: &Value| ToolCall::from_parts(&call["id"], &call["tool_name"], &call["input"]);
        Some(ModelResponse {
            calls: items(&written["tool_calls"]).map(call).collect(),
            message: self.message(Message::Assistant(&response.text)),
            text: written["message"]["content"][0]["text"].as_str().map_or(response.text, str::to_owned),
            ..response
        })
    }

    /// Its text may turn out to be a call, which must not be passed on as words.
    fn ask_for_stream(&self, _request: &mut Map<String, Value>, _url: &mut Url) -> bool {
        false
    }

    fn assembler(&self) -> Box<dyn StreamAssembler> {
        Bedrock.assembler()
    }

    fn results(&self, results: &[ToolResult]) -> Vec<Value> {
        let block = |result: &ToolResult| json!({"text": json!({"tool_call_id": result.call.id, "tool_result": result.output}).to_string()});
        vec![json!({"role": "user", "content": results.iter().map(block).collect::<Value>()})]
    }
}
