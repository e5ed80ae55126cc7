//! OpenAI's chat completions, which Ollama, llama.cpp and vLLM speak too.

use serde_json::{Map, Value, json};
use url::Url;

use super::message::{
    Media, MediaKind, MediaSource, Message, ModelResponse, ToolCall, ToolDefinition, ToolResult, Usage,
};
use super::provider::{Provider, StreamAssembler, after_text, cut_short, items};

pub struct OpenAi;

impl Provider for OpenAi {
    fn message(&self, message: Message) -> Value {
        match message {
            Message::User(text) => json!({"role": "user", "content": text}),
            Message::Assistant(text) => json!({"role": "assistant", "content": text}),
        }
    }

    fn media(&self, media: &Media, position: usize) -> Option<Value> {
        let url = match &media.source {
            MediaSource::Base64 { data, .. } => format!("data:{};base64,{data}", media.media_type()),
            MediaSource::Url { data, .. } => data.clone(),
        };
        match (media.kind, &media.source) {
            (MediaKind::Image, _) => Some(json!({"type": "image_url", "image_url": {"url": url}})),
            (MediaKind::Document, MediaSource::Base64 { format, .. }) => Some(
                json!({"type": "file", "file": {"filename": format!("document-{position}.{format}"), "file_data": url}}),
            ),
            _ => None,
        }
    }

    fn message_with_media(&self, text: &str, blocks: Vec<Value>) -> Value {
        json!({"role": "user", "content": after_text(text, json!({"type": "text", "text": text}), blocks)})
    }

    fn message_with_calls(&self, text: &str, calls: &[ToolCall]) -> Value {
        let call = |call: &ToolCall| json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}});
        replayable(
            &json!({"role": "assistant", "content": text, "tool_calls": calls.iter().map(call).collect::<Value>()}),
        )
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
        let refusal = message["refusal"].as_str().filter(|text| !text.is_empty());
        Some(ModelResponse {
            text: refusal.or(message["content"].as_str()).unwrap_or_default().to_owned(),
            calls: items(&message["tool_calls"]).map(call).collect(),
            message: replayable(message),
            usage: Usage::from_counts(&reply["usage"]["prompt_tokens"], &reply["usage"]["completion_tokens"]),
            cut_short: refusal.map(|_| "refusal".to_owned()).or_else(|| cut_short(&choice["finish_reason"])),
        })
    }

    fn results(&self, results: &[ToolResult]) -> Vec<Value> {
        let message = |result: &ToolResult| json!({"role": "tool", "tool_call_id": result.call.id, "content": result.output});
        results.iter().map(message).collect()
    }

    fn ask_for_stream(&self, request: &mut Map<String, Value>, _url: &mut Url) -> bool {
        request.insert("stream".to_owned(), true.into());
        request.insert("stream_options".to_owned(), json!({"include_usage": true}));
        true
    }

    fn assembler(&self) -> Box<dyn StreamAssembler> {
        Box::<Stream>::default()
    }
}

/// Servers refuse a conversation in which a call's arguments are not JSON, although their own model wrote them.
fn replayable(message: &Value) -> Value {
    let mut message = message.clone();
    for call in message.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten() {
        if let Some(arguments) = call.pointer_mut("/function/arguments")
            && arguments.as_str().is_some_and(|text| serde_json::from_str::<Map<_, _>>(text).is_err())
        {
            *arguments = "{}".into();
        }
    }
    message
}

/// Every member of the deltas is kept, because servers want their own ones back: Gemini its
/// `extra_content` with a signature, and others `reasoning_content`.
#[derive(Default)]
struct Stream {
    message: Map<String, Value>,
    /// Each call comes with the index that its pieces name.
    calls: Vec<(Value, Map<String, Value>)>,
    finish_reason: Option<String>,
    usage: Value,
}

impl Stream {
    fn add_to_call(&mut self, piece: &Value) {
        // Some servers send each call whole, without an index or always with the same one.
        let id = piece["id"].as_str().filter(|id| !id.is_empty());
        let is_same = |(index, call): &(Value, Map<String, Value>)| match id {
            Some(id) => call.get("id").is_some_and(|known| known == id),
            None => *index == piece["index"] && (!index.is_null() || piece["function"]["name"].is_null()),
        };
        let position = self.calls.iter().rposition(is_same).unwrap_or_else(|| {
            self.calls.push((piece["index"].clone(), Map::new()));
            self.calls.len() - 1
        });
        append(&mut self.calls[position].1, piece);
    }
}

/// Texts and lists arrive in pieces, apart from the few that name something.
fn append(whole: &mut Map<String, Value>, delta: &Value) {
    for (name, more) in delta.as_object().into_iter().flatten() {
        match (name.as_str(), whole.get_mut(name), more) {
            ("index" | "tool_calls", ..)
            | (_, _, Value::Null)
            | ("role" | "id" | "type" | "name", Some(_), _) => {}
            (_, Some(Value::String(so_far)), Value::String(more)) => so_far.push_str(more),
            (_, Some(Value::Array(so_far)), Value::Array(more)) => so_far.extend(more.iter().cloned()),
            (_, Some(Value::Object(so_far)), Value::Object(_)) => append(so_far, more),
            _ => _ = whole.insert(name.clone(), more.clone()),
        }
    }
}

impl StreamAssembler for Stream {
    fn add(&mut self, chunk: &Value) -> String {
        if chunk["usage"].is_object() {
            self.usage = chunk["usage"].clone();
        }
        let choice = &chunk["choices"][0];
        if let Some(reason) = choice["finish_reason"].as_str() {
            self.finish_reason = Some(reason.to_owned());
        }
        append(&mut self.message, &choice["delta"]);
        for piece in items(&choice["delta"]["tool_calls"]) {
            self.add_to_call(piece);
        }
        choice["delta"]["content"].as_str().unwrap_or_default().to_owned()
    }

    fn finish(mut self: Box<Self>) -> Option<Value> {
        self.message.entry("role").or_insert("assistant".into());
        self.message.entry("content").or_insert("".into());
        for (_, call) in &mut self.calls {
            call.entry("type").or_insert("function".into());
        }
        if !self.calls.is_empty() {
            self.message
                .insert("tool_calls".to_owned(), self.calls.into_iter().map(|(_, call)| call).collect());
        }
        Some(
            json!({"choices": [{"finish_reason": self.finish_reason?, "message": self.message}], "usage": self.usage}),
        )
    }
}
