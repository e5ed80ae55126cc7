//! What a model's server sends in place of a reply.

use serde_json::Value;

use crate::core::error::{Code, Error, Result};

/// Returns the HTTP status that an error inside a stream would have had before the stream began.
pub fn error_status(error: &Value) -> u16 {
    if let Some(code @ 400..600) = error["code"].as_u64() {
        return code as u16;
    }
    match error["type"].as_str().unwrap_or_default() {
        "rate_limit_error" | "throttlingException" => 429,
        "overloaded_error" | "serviceUnavailableException" => 503,
        "invalid_request_error" | "validationException" => 400,
        _ => 502,
    }
}

/// Reads a successful reply that is not one JSON value. Plain text stays as it is.
pub fn read_other_than_json(text: String) -> Result<Value> {
    let start =
        text.trim_start_matches('\u{feff}').trim_start().chars().take(500).collect::<String>().to_lowercase();
    if start.starts_with('<')
        && ["<!doctype html", "<html", "<head", "<body"].iter().any(|tag| start.contains(tag))
    {
        let message =
            "The model's URL answered with a web page, such as a proxy's login. Check the URL and the key.";
        return Err(Error::new(Code::BadReply, message));
    }
    let lines: Result<Vec<Value>, _> = serde_json::Deserializer::from_str(&text).into_iter().collect();
    match lines {
        Ok(lines) if lines.first().is_some_and(|first| first["done"].is_boolean()) => {
            joined_from_ollama(lines)
        }
        _ => Ok(text.into()),
    }
}

/// Ollama's own routes send a line of JSON for each token, unless the request says `"stream": false`.
fn joined_from_ollama(mut lines: Vec<Value>) -> Result<Value> {
    let mut last = lines.pop().unwrap_or_default();
    if last["done"] != true {
        let reason = last["error"].as_str().unwrap_or("it gave no reason");
        return Err(Error::new(
            Code::BadReply,
            format!("The model's stream ended before its answer did: {reason}."),
        ));
    }
    lines.push(last.clone());
    for pointer in ["/response", "/message/content"] {
        if let Some(text) = last.pointer_mut(pointer) {
            *text =
                lines.iter().filter_map(|line| line.pointer(pointer)?.as_str()).collect::<String>().into();
        }
    }
    Ok(last)
}
