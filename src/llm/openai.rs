//! OpenAI's chat completions, which Ollama, llama.cpp and vLLM speak too.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::message::{Message, ModelResponse, ToolCall, ToolDefinition, ToolResult, Usage};
use super::provider::{Provider, StreamAssembler, is_cut_short, items};

pub struct OpenAi;

impl Provider for OpenAi {
    fn message(&self, message: Message) -> Value {
        match message {
            Message::User(text) => json!({"role": "user", "content": text}),
            Message::Assistant(text) => json!({"role": "assistant", "content": text}),
        }
    }

    fn tool(&self, ToolDefinition { name, description, schema, strict }: &ToolDefinition) -> Value {
        let function =
            json!({"name": name, "description": description, "parameters": schema, "strict": strict});
        json!({"type": "function", "function": function})
    }

    fn tool_members(&self, tools: &[Value], several_calls_at_once: bool) -> Value {
        if several_calls_at_once {
            json!({"tools": tools})
        } else {
            json!({"tools": tools, "parallel_tool_calls": false})
        }
    }

    fn read(&self, reply: &Value) -> Option<ModelResponse> {
        let choice = &reply["choices"][0];
        let message = choice.get("message").filter(|message| message.is_object())?;
        let call = |call: &Value| {
            ToolCall::from_parts(&call["id"], &call["function"]["name"], &call["function"]["arguments"])
        };
        Some(ModelResponse {
            text: message["content"].as_str().or(message["refusal"].as_str()).unwrap_or_default().to_owned(),
            calls: items(&message["tool_calls"]).map(call).collect(),
            message: message.clone(),
            usage: Usage::from_counts(&reply["usage"]["prompt_tokens"], &reply["usage"]["completion_tokens"]),
            cut_short: is_cut_short(&choice["finish_reason"]),
        })
    }

    fn results(&self, results: &[ToolResult]) -> Vec<Value> {
        let message = |result: &ToolResult| json!({"role": "tool", "tool_call_id": result.call.id, "content": result.output});
        results.iter().map(message).collect()
    }

    fn start_stream(&self, request: &mut Map<String, Value>) -> Option<Box<dyn StreamAssembler>> {
        request.insert("stream".to_owned(), true.into());
        request.insert("stream_options".to_owned(), json!({"include_usage": true}));
        Some(Box::<Stream>::default())
    }
}

#[derive(Default)]
struct Stream {
    text: String,
    calls: BTreeMap<u64, PartialCall>,
    finish_reason: Option<String>,
    usage: Value,
}

struct PartialCall {
    id: Value,
    name: Value,
    arguments: String,
}

impl StreamAssembler for Stream {
    fn add<'a>(&mut self, chunk: &'a Value) -> Option<&'a str> {
        if chunk["usage"].is_object() {
            self.usage = chunk["usage"].clone();
        }
        let choice = &chunk["choices"][0];
        if let Some(reason) = choice["finish_reason"].as_str() {
            self.finish_reason = Some(reason.to_owned());
        }
        for piece in items(&choice["delta"]["tool_calls"]) {
            // Some servers send each call whole, without an index.
            let index = piece["index"].as_u64().unwrap_or(self.calls.len() as u64);
            let call = self.calls.entry(index).or_insert_with(|| PartialCall {
                id: piece["id"].clone(),
                name: piece["function"]["name"].clone(),
                arguments: String::new(),
            });
            call.arguments.push_str(piece["function"]["arguments"].as_str().unwrap_or_default());
        }
        let words = choice["delta"]["content"].as_str().filter(|words| !words.is_empty())?;
        self.text.push_str(words);
        Some(words)
    }

    fn finish(self: Box<Self>) -> Option<Value> {
        let mut message = json!({"role": "assistant", "content": self.text});
        if !self.calls.is_empty() {
            let whole = |PartialCall { id, name, arguments }| json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}});
            message["tool_calls"] = self.calls.into_values().map(whole).collect();
        }
        Some(
            json!({"choices": [{"finish_reason": self.finish_reason?, "message": message}], "usage": self.usage}),
        )
    }
}
