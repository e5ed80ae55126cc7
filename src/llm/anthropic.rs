//! Anthropic's Messages API.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};
use url::Url;

use super::message::{
    Media, MediaKind, MediaSource, Message, ModelResponse, ToolCall, ToolDefinition, ToolResult, Usage,
};
use super::provider::{
    Provider, StreamAssembler, after_text, cut_short, items, joined_text, replayable_blocks, streamed_input,
};

pub struct Anthropic;

impl Provider for Anthropic {
    fn message(&self, message: Message) -> Value {
        match message {
            Message::User(text) => json!({"role": "user", "content": text}),
            Message::Assistant(text) => json!({"role": "assistant", "content": text}),
        }
    }

    fn media(&self, media: &Media, _position: usize) -> Option<Value> {
        let source = match &media.source {
            // Only images and PDFs are taken in Base64.
            MediaSource::Base64 { data, .. } if media.media_type().starts_with("text/") => {
                let text = String::from_utf8(BASE64_STANDARD.decode(data).ok()?).ok()?;
                json!({"type": "text", "media_type": "text/plain", "data": text})
            }
            MediaSource::Base64 { data, .. } => {
                json!({"type": "base64", "media_type": media.media_type(), "data": data})
            }
            MediaSource::Url { data, .. } => json!({"type": "url", "url": data}),
        };
        (media.kind != MediaKind::Video).then(|| json!({"type": media.kind.name(), "source": source}))
    }

    fn message_with_media(&self, text: &str, blocks: Vec<Value>) -> Value {
        json!({"role": "user", "content": after_text(text, json!({"type": "text", "text": text}), blocks)})
    }

    fn message_with_calls(&self, text: &str, calls: &[ToolCall]) -> Value {
        let block = |call: &ToolCall| json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments_as_object()});
        json!({"role": "assistant", "content": after_text(text, json!({"type": "text", "text": text}), calls.iter().map(block))})
    }

    fn tool(&self, tool: &ToolDefinition) -> Value {
        json!({"name": tool.name, "description": tool.description, "input_schema": tool.schema})
    }

    fn tool_members(&self, tools: &[Value], _several_calls_at_once: bool) -> Value {
        json!({"tools": tools})
    }

    fn read(&self, reply: &Value) -> Option<ModelResponse> {
        let content = reply.get("content")?;
        let calls = items(content).filter(|block| block["type"] == "tool_use");
        Some(ModelResponse {
            text: content.as_str().map_or_else(|| joined_text(items(content)), str::to_owned),
            calls: calls
                .map(|block| ToolCall::from_parts(&block["id"], &block["name"], &block["input"]))
                .collect(),
            message: json!({"role": "assistant", "content": replayable_blocks(content, "/input")}),
            usage: Usage::from_counts(&reply["usage"]["input_tokens"], &reply["usage"]["output_tokens"]),
            cut_short: cut_short(&reply["stop_reason"]),
        })
    }

    fn results(&self, results: &[ToolResult]) -> Vec<Value> {
        let mut blocks = Vec::new();
        for result in results {
            let mut block =
                json!({"type": "tool_result", "tool_use_id": result.call.id, "content": result.output});
            if result.failed {
                block["is_error"] = true.into();
            }
            blocks.push(block);
        }
        vec![json!({"role": "user", "content": blocks})]
    }

    fn ask_for_stream(&self, request: &mut Map<String, Value>, _url: &mut Url) -> bool {
        request.insert("stream".to_owned(), true.into());
        true
    }

    fn assembler(&self) -> Box<dyn StreamAssembler> {
        Box::<Stream>::default()
    }
}

#[derive(Default)]
struct Stream {
    blocks: BTreeMap<u64, PartialBlock>,
    stop_reason: Option<String>,
    usage: Map<String, Value>,
}

struct PartialBlock {
    block: Value,
    /// The JSON of a tool call's arguments so far.
    input: String,
}

impl StreamAssembler for Stream {
    fn add(&mut self, event: &Value) -> String {
        // The first event counts the tokens read, and the last one those written.
        for usage in [&event["message"]["usage"], &event["usage"]] {
            self.usage.extend(usage.as_object().cloned().unwrap_or_default());
        }
        let delta = &event["delta"];
        if let Some(reason) = delta["stop_reason"].as_str() {
            self.stop_reason = Some(reason.to_owned());
        }
        let Some(index) = event["index"].as_u64() else { return String::new() };
        if event["content_block"].is_object() {
            self.blocks
                .insert(index, PartialBlock { block: event["content_block"].clone(), input: String::new() });
        }
        let Some(PartialBlock { block, input }) = self.blocks.get_mut(&index) else { return String::new() };
        input.push_str(delta["partial_json"].as_str().unwrap_or_default());
        for member in ["text", "thinking", "signature"] {
            match (block.get_mut(member), delta[member].as_str()) {
                (Some(Value::String(so_far)), Some(more)) => so_far.push_str(more),
                (_, Some(first)) => block[member] = first.into(),
                _ => {}
            }
        }
        delta["text"].as_str().unwrap_or_default().to_owned()
    }

    fn finish(self: Box<Self>) -> Option<Value> {
        let mut content = Vec::new();
        for PartialBlock { mut block, input } in self.blocks.into_values() {
            if !input.is_empty() {
                block["input"] = streamed_input(input);
            }
            content.push(block);
        }
        Some(json!({"content": content, "stop_reason": self.stop_reason?, "usage": self.usage}))
    }
}
