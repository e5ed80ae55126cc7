//! Turns a chat completion's request into one for OpenAI's Responses API, and its reply back.

use serde_json::{Map, Value, json};
use url::Url;

use crate::core::error::{Code, Error, Result, excerpt};

/// An assistant's message keeps the items that it was made from under this name. They hold the model's
/// encrypted reasoning, which it needs back with the results of its calls.
const ITEMS: &str = "response_items";

/// Whether this JSON has a message from the Responses API. The quotes of a message's own text are escaped.
pub fn is_continued_in(json: &str) -> bool {
    json.contains(&format!("\"{ITEMS}\":"))
}

/// `url` and `chat` are those of the chat completion. Fields that both APIs spell alike are kept.
pub fn request(url: &Url, chat: Map<String, Value>) -> (Url, Value) {
    // Unlike chat completions, this API stores a conversation unless it is told not to.
    let mut body = json!({"store": false, "include": ["reasoning.encrypted_content"]});
    for (name, value) in chat {
        match name.as_str() {
            "messages" => body["input"] = list(&value).iter().flat_map(items_of).collect(),
            "tools" => {
                body["tools"] =
                    list(&value).iter().map(|tool| flattened(tool, "function", "function")).collect()
            }
            "max_tokens" | "max_completion_tokens" => body["max_output_tokens"] = value,
            "reasoning_effort" => body["reasoning"] = json!({"effort": value}),
            _ => body[name] = value,
        }
    }
    let base = url.path().trim_end_matches("/chat/completions");
    let mut target = url.clone();
    match base.split_once("/openai/deployments/") {
        // Azure has one route for all deployments, which takes no `api-version`.
        Some((prefix, deployment)) => {
            body["model"] = deployment.into();
            target.set_path(&format!("{prefix}/openai/v1/responses"));
            target.set_query(None);
        }
        None => target.set_path(&format!("{base}/responses")),
    }
    (target, body)
}

fn items_of(message: &Value) -> Vec<Value> {
    if let Some(items) = message[ITEMS].as_array() {
        return items.clone();
    }
    let content = &message["content"];
    if message["role"] == "tool" {
        return vec![
            json!({"type": "function_call_output", "call_id": message["tool_call_id"], "output": content}),
        ];
    }
    let mut items = Vec::new();
    let calls = list(&message["tool_calls"]);
    match content {
        Value::Array(parts) => {
            items.push(json!({"role": message["role"], "content": parts.iter().map(part).collect::<Value>()}))
        }
        Value::String(text) if !text.is_empty() || calls.is_empty() => {
            items.push(json!({"role": message["role"], "content": text}))
        }
        _ => {}
    }
    for call in calls {
        let mut item = flattened(call, "function", "function_call");
        item["call_id"] = call["id"].clone();
        items.push(item);
    }
    items
}

fn part(part: &Value) -> Value {
    match part["type"].as_str() {
        Some("text") => json!({"type": "input_text", "text": part["text"]}),
        Some("image_url") => json!({"type": "input_image", "image_url": part["image_url"]["url"]}),
        Some("file") => flattened(part, "file", "input_file"),
        _ => part.clone(),
    }
}

/// Chat completions wrap in one `member` what this API has beside the `type`.
fn flattened(wrapped: &Value, member: &str, type_name: &str) -> Value {
    let mut members = wrapped[member].as_object().cloned().unwrap_or_default();
    members.insert("type".to_owned(), type_name.into());
    members.into()
}

pub fn as_completion(reply: &Value) -> Result<Value> {
    let Some(items) = reply["output"].as_array().filter(|_| reply["error"].is_null()) else {
        let quoted = reply.get("error").filter(|error| !error.is_null()).unwrap_or(reply).to_string();
        return Err(Error::new(Code::BadReply, format!("Its reply holds no answer: {}", excerpt(&quoted))));
    };
    let of_type = |name: &'static str| items.iter().filter(move |item| item["type"] == name);
    let said = |name: &str| -> String {
        let parts = of_type("message").flat_map(|message| list(&message["content"]));
        parts.filter_map(|part| part[name].as_str()).collect()
    };
    let mut message = json!({"role": "assistant", "content": said("text"), "refusal": said("refusal")});
    let call = |item: &Value| {
        let function = json!({"name": item["name"], "arguments": item["arguments"]});
        json!({"id": item["call_id"], "type": "function", "function": function})
    };
    let calls: Vec<Value> = of_type("function_call").map(call).collect();
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
        message[ITEMS] = items.clone().into();
    }
    let finish_reason = match reply["status"].as_str() {
        None | Some("completed") => "stop",
        Some(status) => reply["incomplete_details"]["reason"].as_str().unwrap_or(status),
    };
    let usage = &reply["usage"];
    Ok(json!({
        "choices": [{"message": message, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": usage["input_tokens"], "completion_tokens": usage["output_tokens"]},
    }))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
