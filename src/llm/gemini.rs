//! Gemini's `generateContent`.

use serde_json::{Map, Value, json};
use url::Url;

use super::gemini_schema;
use super::message::{
    Media, MediaSource, Message, ModelResponse, ToolCall, ToolDefinition, ToolResult, Usage,
};
use super::provider::{Provider, StreamAssembler, after_text, cut_short, items, joined_text};

pub struct Gemini;

impl Provider for Gemini {
    fn message(&self, message: Message) -> Value {
        match message {
            Message::User(text) => json!({"role": "user", "parts": [{"text": text}]}),
            Message::Assistant(text) => json!({"role": "model", "parts": [{"text": text}]}),
        }
    }

    fn media(&self, media: &Media, _position: usize) -> Option<Value> {
        Some(match &media.source {
            MediaSource::Base64 { data, .. } => {
                json!({"inlineData": {"mimeType": media.media_type(), "data": data}})
            }
            MediaSource::Url { data, .. } => {
                json!({"fileData": {"mimeType": media.media_type(), "fileUri": data}})
            }
        })
    }

    fn message_with_media(&self, text: &str, blocks: Vec<Value>) -> Value {
        json!({"role": "user", "parts": after_text(text, json!({"text": text}), blocks)})
    }

    fn message_with_calls(&self, text: &str, calls: &[ToolCall]) -> Value {
        // A stored call has lost its signature. Gemini 3 refuses it without this stand-in.
        let part = |call: &ToolCall| {
            let call = json!({"id": call.id, "name": call.name, "args": call.arguments_as_object()});
            json!({"functionCall": call, "thoughtSignature": "skip_thought_signature_validator"})
        };
        json!({"role": "model", "parts": after_text(text, json!({"text": text}), calls.iter().map(part))})
    }

    fn tool(&self, tool: &ToolDefinition) -> Value {
        let mut declaration = json!({"name": tool.name, "description": tool.description});
        let parameters = gemini_schema::accepted(&tool.schema);
        // Gemini refuses an object without properties.
        if parameters["properties"].as_object().is_some_and(|properties| !properties.is_empty()) {
            declaration["parameters"] = parameters;
        }
        declaration
    }

    fn tool_members(&self, tools: &[Value], _several_calls_at_once: bool) -> Value {
        json!({"tools": [{"functionDeclarations": tools}], "toolConfig": {"functionCallingConfig": {"mode": "AUTO"}}})
    }

    fn read(&self, reply: &Value) -> Option<ModelResponse> {
        let candidate = &reply["candidates"][0];
        let content = &candidate["content"];
        // A reply that was blocked has a reason and no content.
        let reason = candidate.get("finishReason").unwrap_or(&reply["promptFeedback"]["blockReason"]);
        if !content.is_object() && reason.is_null() {
            return None;
        }
        let calls = items(&content["parts"]).filter_map(|part| part.get("functionCall"));
        let usage = &reply["usageMetadata"];
        Some(ModelResponse {
            text: words(items(&content["parts"])),
            calls: calls
                .map(|call| ToolCall::from_parts(&call["id"], &call["name"], &call["args"]))
                .collect(),
            message: content.clone(),
            usage: Usage::from_counts(&usage["promptTokenCount"], &usage["candidatesTokenCount"]),
            cut_short: cut_short(reason),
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

    fn ask_for_stream(&self, _request: &mut Map<String, Value>, url: &mut Url) -> bool {
        let Some(model) = url.path().strip_suffix(":generateContent") else { return false };
        url.set_path(&format!("{model}:streamGenerateContent"));
        url.query_pairs_mut().append_pair("alt", "sse");
        true
    }

    fn assembler(&self) -> Box<dyn StreamAssembler> {
        Box::<Stream>::default()
    }
}

fn words<'a>(parts: impl Iterator<Item = &'a Value>) -> String {
    joined_text(parts.filter(|part| part["thought"] != true))
}

/// Each chunk is a reply with the next parts. They are kept apart, because a signature belongs to one part.
#[derive(Default)]
struct Stream {
    parts: Vec<Value>,
    finish_reason: Option<Value>,
    usage: Value,
}

impl StreamAssembler for Stream {
    fn add(&mut self, chunk: &Value) -> String {
        let candidate = &chunk["candidates"][0];
        if let Some(reason) = candidate.get("finishReason").or(chunk["promptFeedback"].get("blockReason")) {
            self.finish_reason = Some(reason.clone());
        }
        if let Some(usage) = chunk.get("usageMetadata") {
            self.usage = usage.clone();
        }
        let parts = || items(&candidate["content"]["parts"]);
        self.parts.extend(parts().filter(|part| **part != json!({"text": ""})).cloned());
        words(parts())
    }

    fn finish(self: Box<Self>) -> Option<Value> {
        let candidate =
            json!({"content": {"role": "model", "parts": self.parts}, "finishReason": self.finish_reason?});
        Some(json!({"candidates": [candidate], "usageMetadata": self.usage}))
    }
}
