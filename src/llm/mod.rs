//! The providers' ways of offering tools, asking for them and hearing back. Pure conversions.

mod stream;
#[cfg(test)]
mod tests;
pub mod text;

use serde_json::{Value, json};

use crate::core::error::{Code, Error, Result, excerpt};
use crate::expr::json::to_text;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Interface {
    OpenAi,
    Bedrock,
    /// Bedrock's messages, with calls written as JSON in the model's text.
    DeepSeek,
    Gemini,
    Anthropic,
}

#[derive(Debug, Clone)]
pub struct ToolOffer {
    pub name: String,
    pub description: String,
    pub schema: Value,
    pub strict: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    pub id: Option<String>,
    pub name: String,
    /// As the model wrote them, which need not be JSON.
    pub arguments: String,
}

/// What a model said in one reply. Without calls, its text is the answer.
#[derive(Debug, Default, PartialEq)]
pub struct ModelResponse {
    pub text: String,
    pub calls: Vec<Call>,
    /// To be replayed as it is, since providers sign parts of it.
    pub message: Value,
    /// Tokens read and written.
    pub usage: Option<(u64, u64)>,
    /// It ran out of tokens, or was stopped by a filter.
    pub cut_short: bool,
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn call(id: &Value, name: &Value, arguments: &Value) -> Call {
    let arguments = match arguments {
        Value::Null => "{}".to_owned(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    Call { id: id.as_str().map(str::to_owned), name: to_text(name), arguments }
}

impl Interface {
    pub fn name(self) -> &'static str {
        match self {
            Self::OpenAi => "openai/v1/chat/completions",
            Self::Bedrock => "bedrock/converse/claude",
            Self::DeepSeek => "bedrock/converse/deepseek_r1",
            Self::Gemini => "gemini/v1beta/generatecontent",
            Self::Anthropic => "anthropic/v1/messages",
        }
    }

    pub fn named(name: &str) -> Result<Self> {
        let all = [Self::OpenAi, Self::Bedrock, Self::DeepSeek, Self::Gemini, Self::Anthropic];
        all.into_iter()
            .find(|known| known.name().eq_ignore_ascii_case(name.trim()))
            .ok_or_else(|| Error::invalid("Invalid _llm_interface"))
    }

    pub fn message(self, from_user: bool, text: &str) -> Value {
        let role = if from_user { "user" } else { "assistant" };
        match self {
            Self::OpenAi | Self::Anthropic => json!({"role": role, "content": text}),
            Self::Bedrock | Self::DeepSeek => json!({"role": role, "content": [{"text": text}]}),
            Self::Gemini => {
                json!({"role": if from_user { "user" } else { "model" }, "parts": [{"text": text}]})
            }
        }
    }

    pub fn definition(self, ToolOffer { name, description, schema, strict }: &ToolOffer) -> Value {
        match self {
            Self::OpenAi => {
                json!({"type": "function", "function": {"name": name, "description": description, "parameters": schema, "strict": strict}})
            }
            Self::Bedrock => {
                json!({"toolSpec": {"name": name, "description": description, "inputSchema": {"json": schema}}})
            }
            Self::Gemini => {
                json!({"name": name, "description": description, "parameters": for_gemini(schema)})
            }
            Self::Anthropic | Self::DeepSeek => {
                json!({"name": name, "description": description, "input_schema": schema})
            }
        }
    }

    /// The members of a request that offer tools, each after a comma. `definitions` are joined by commas.
    pub fn tool_configs(self, definitions: &str, several_at_once: bool) -> String {
        match self {
            // Providers refuse an empty list.
            _ if definitions.is_empty() => String::new(),
            Self::OpenAi if !several_at_once => {
                format!(r#", "tools":[{definitions}], "parallel_tool_calls":false"#)
            }
            Self::OpenAi | Self::Anthropic => format!(r#", "tools":[{definitions}]"#),
            Self::Bedrock => format!(r#", "toolConfig":{{"tools":[{definitions}]}}"#),
            Self::Gemini => format!(
                r#", "tools":[{{"functionDeclarations":[{definitions}]}}], "toolConfig":{{"functionCallingConfig":{{"mode":"AUTO"}}}}"#
            ),
            Self::DeepSeek => String::new(),
        }
    }

    pub fn read(self, reply: &Value) -> Result<ModelResponse> {
        let (message, parts, stop, usage) = match self {
            Self::OpenAi => (
                reply["choices"][0]["message"].clone(),
                "tool_calls",
                &reply["choices"][0]["finish_reason"],
                ["usage", "prompt_tokens", "completion_tokens"],
            ),
            Self::Bedrock | Self::DeepSeek => (
                reply["output"]["message"].clone(),
                "content",
                &reply["stopReason"],
                ["usage", "inputTokens", "outputTokens"],
            ),
            Self::Gemini => (
                reply["candidates"][0]["content"].clone(),
                "parts",
                &reply["candidates"][0]["finishReason"],
                ["usageMetadata", "promptTokenCount", "candidatesTokenCount"],
            ),
            Self::Anthropic => (
                reply.get("content").map(|content| json!({"role": "assistant", "content": content})).into(),
                "content",
                &reply["stop_reason"],
                ["usage", "input_tokens", "output_tokens"],
            ),
        };
        if !message.is_object() {
            let complaint = format!(
                "The model's reply is not in the format {}: {}",
                self.name(),
                excerpt(&reply.to_string())
            );
            return Err(Error::new(Code::BadReply, complaint));
        }
        let call_in = |part: &Value| match self {
            Self::OpenAi => {
                Some(call(&part["id"], &part["function"]["name"], &part["function"]["arguments"]))
            }
            Self::Bedrock | Self::DeepSeek => {
                part.get("toolUse").map(|used| call(&used["toolUseId"], &used["name"], &used["input"]))
            }
            Self::Gemini => {
                part.get("functionCall").map(|used| call(&used["id"], &used["name"], &used["args"]))
            }
            Self::Anthropic => {
                (part["type"] == "tool_use").then(|| call(&part["id"], &part["name"], &part["input"]))
            }
        };
        let spoken = || {
            items(&message[parts])
                .filter(|part| part["thought"] != true)
                .filter_map(|part| part["text"].as_str())
                .collect()
        };
        let stop = stop.as_str().unwrap_or_default().to_ascii_lowercase();
        let said = ModelResponse {
            text: message["content"]
                .as_str()
                .or(message["refusal"].as_str())
                .map_or_else(spoken, str::to_owned),
            calls: items(&message[parts]).filter_map(call_in).collect(),
            usage: reply[usage[0]][usage[1]]
                .as_u64()
                .map(|read| (read, reply[usage[0]][usage[2]].as_u64().unwrap_or(0))),
            cut_short: [
                "length",
                "max_tokens",
                "content_filter",
                "content_filtered",
                "safety",
                "guardrail_intervened",
            ]
            .contains(&stop.as_str()),
            message,
        };
        Ok(if self == Self::DeepSeek { with_written_calls(said) } else { said })
    }

    /// The messages that answer a turn's calls. Each result is an output and whether it is a failure.
    pub fn results(self, calls: &[Call], results: &[(String, bool)]) -> Vec<Value> {
        let parts = calls.iter().zip(results).map(|(Call { id, name, .. }, (output, failed))| {
            let (mut part, failure) = match self {
                Self::OpenAi => (json!({"role": "tool", "tool_call_id": id, "content": output}), None),
                Self::Bedrock => (
                    json!({"toolUseId": id, "content": [{"text": output}]}),
                    Some(("status", json!("error"))),
                ),
                Self::DeepSeek => {
                    (json!({"text": json!({"tool_call_id": id, "tool_result": output}).to_string()}), None)
                }
                Self::Gemini => (
                    json!({"name": name, "response": {if *failed { "error" } else { "text" }: output}}),
                    None,
                ),
                Self::Anthropic => (
                    json!({"type": "tool_result", "tool_use_id": id, "content": output}),
                    Some(("is_error", json!(true))),
                ),
            };
            let more = failure
                .filter(|_| *failed)
                .or(id.as_ref().filter(|_| self == Self::Gemini).map(|id| ("id", json!(id))));
            more.into_iter().for_each(|(member, value)| part[member] = value);
            match self {
                Self::Bedrock => json!({"toolResult": part}),
                Self::Gemini => json!({"functionResponse": part}),
                _ => part,
            }
        });
        let parts: Vec<_> = parts.collect();
        match self {
            Self::OpenAi => parts,
            Self::Gemini => vec![json!({"role": "user", "parts": parts})],
            _ => vec![json!({"role": "user", "content": parts})],
        }
    }
}

fn with_written_calls(said: ModelResponse) -> ModelResponse {
    let Some(written) = text::first_object(&said.text) else { return said };
    ModelResponse {
        calls: items(&written["tool_calls"])
            .map(|used| call(&used["id"], &used["tool_name"], &used["input"]))
            .collect(),
        message: Interface::DeepSeek.message(false, &said.text),
        text: written["message"]["content"][0]["text"].as_str().map_or(said.text, str::to_owned),
        ..said
    }
}

/// Gemini refuses a schema with members that it does not know.
fn for_gemini(schema: &Value) -> Value {
    match schema {
        Value::Object(members) => members
            .iter()
            .filter(|(name, _)| !["additionalProperties", "$schema"].contains(&name.as_str()))
            .map(|(name, member)| (name.clone(), for_gemini(member)))
            .collect(),
        Value::Array(all) => all.iter().map(for_gemini).collect(),
        scalar => scalar.clone(),
    }
}
