//! Amazon Bedrock's Converse API.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use url::Url;

use super::message::{
    Media, MediaKind, MediaSource, Message, ModelResponse, ToolCall, ToolDefinition, ToolResult, Usage,
};
use super::provider::{
    Provider, StreamAssembler, after_text, cut_short, items, joined_text, replayable_blocks, streamed_input,
};
use crate::core::id::new_number;

pub struct Bedrock;

impl Provider for Bedrock {
    fn message(&self, message: Message) -> Value {
        match message {
            Message::User(text) => json!({"role": "user", "content": [{"text": text}]}),
            Message::Assistant(text) => json!({"role": "assistant", "content": [{"text": text}]}),
        }
    }

    fn media(&self, media: &Media, position: usize) -> Option<Value> {
        let source = match &media.source {
            MediaSource::Base64 { data, .. } => json!({"bytes": data}),
            MediaSource::Url { data, .. } if data.starts_with("s3://") => {
                json!({"s3Location": {"uri": data}})
            }
            MediaSource::Url { .. } => return None,
        };
        let mut block = json!({"format": media.format(), "source": source});
        if media.kind == MediaKind::Document {
            // No two documents of a conversation may have the same name.
            block["name"] = format!("document-{position}-{}", new_number()).into();
        }
        Some(json!({media.kind.name(): block}))
    }

    fn message_with_media(&self, text: &str, blocks: Vec<Value>) -> Value {
        json!({"role": "user", "content": after_text(text, json!({"text": text}), blocks)})
    }

    fn message_with_calls(&self, text: &str, calls: &[ToolCall]) -> Value {
        let block = |call: &ToolCall| json!({"toolUse": {"toolUseId": call.id, "name": call.name, "input": call.arguments_as_object()}});
        json!({"role": "assistant", "content": after_text(text, json!({"text": text}), calls.iter().map(block))})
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
            message: json!({"role": "assistant", "content": replayable_blocks(&message["content"], "/toolUse/input")}),
            usage: Usage::from_counts(&reply["usage"]["inputTokens"], &reply["usage"]["outputTokens"]),
            cut_short: cut_short(&reply["stopReason"]),
        })
    }

    /// Only some models take a result's `status`, so the text alone says that a call failed.
    fn results(&self, results: &[ToolResult]) -> Vec<Value> {
        let block = |result: &ToolResult| json!({"toolResult": {"toolUseId": result.call.id, "content": [{"text": result.output}]}});
        vec![json!({"role": "user", "content": results.iter().map(block).collect::<Value>()})]
    }

    fn ask_for_stream(&self, _request: &mut Map<String, Value>, url: &mut Url) -> bool {
        let is_converse = url.path().ends_with("/converse");
        if is_converse {
            url.set_path(&format!("{}-stream", url.path()));
        }
        is_converse
    }

    fn assembler(&self) -> Box<dyn StreamAssembler> {
        Box::<Stream>::default()
    }
}

#[derive(Default)]
struct Stream {
    blocks: BTreeMap<u64, PartialBlock>,
    stop_reason: Option<Value>,
    usage: Value,
}

#[derive(Default)]
struct PartialBlock {
    /// The ID and the name of a call.
    tool_use: Option<Map<String, Value>>,
    input: String,
    text: String,
    reasoning: String,
    signature: String,
    redacted_reasoning: String,
}

impl PartialBlock {
    fn finish(self) -> Value {
        if let Some(mut call) = self.tool_use {
            call.insert("input".to_owned(), streamed_input(self.input));
            json!({"toolUse": call})
        } else if !self.redacted_reasoning.is_empty() {
            json!({"reasoningContent": {"redactedContent": self.redacted_reasoning}})
        } else if !self.signature.is_empty() {
            json!({"reasoningContent": {"reasoningText": {"text": self.reasoning, "signature": self.signature}}})
        } else if !self.reasoning.is_empty() {
            json!({"reasoningContent": {"reasoningText": {"text": self.reasoning}}})
        } else {
            json!({"text": self.text})
        }
    }
}

impl StreamAssembler for Stream {
    fn add(&mut self, event: &Value) -> String {
        if let Some(reason) = event["messageStop"].get("stopReason") {
            self.stop_reason = Some(reason.clone());
        }
        if let Some(usage) = event["metadata"].get("usage") {
            self.usage = usage.clone();
        }
        let of_block = event.get("contentBlockStart").unwrap_or(&event["contentBlockDelta"]);
        let Some(index) = of_block["contentBlockIndex"].as_u64() else { return String::new() };
        let block = self.blocks.entry(index).or_default();
        if let Some(call) = of_block["start"]["toolUse"].as_object() {
            block.tool_use = Some(call.clone());
        }
        let piece = |pointer| of_block["delta"].pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        block.input += piece("/toolUse/input");
        block.reasoning += piece("/reasoningContent/text");
        block.signature += piece("/reasoningContent/signature");
        block.redacted_reasoning += piece("/reasoningContent/redactedContent");
        block.text += piece("/text");
        piece("/text").to_owned()
    }

    fn finish(self: Box<Self>) -> Option<Value> {
        let content: Value = self.blocks.into_values().map(PartialBlock::finish).collect();
        let message = json!({"role": "assistant", "content": content});
        Some(json!({"output": {"message": message}, "stopReason": self.stop_reason?, "usage": self.usage}))
    }
}
