//! Applies a connector's `input_processors`, `response_filter` and `output_processors`.

use serde_json::{Value, json};

use super::payload::Payload;
use crate::core::error::{Error, Result};
use crate::expr::json::to_text;
use crate::expr::jsonpath::JsonPath;
use crate::expr::processors::Chain;

pub fn process_request(body: String, payload: &Payload) -> Result<String> {
    run_chain(body, payload, "input_processors")
}

/// Returns the filtered and processed reply, which is always an object: any other value becomes its `response`.
pub fn process_reply(mut reply: Value, payload: &Payload) -> Result<Value> {
    if let Some(source) = payload.get("response_filter") {
        let path: JsonPath =
            source.parse().map_err(|why| Error::bad_parameter("response_filter", source, why))?;
        if let Ok(part) = path.select(&reply).map(|part| part.to_value()) {
            reply = part;
        }
    }
    if payload.get("output_processors").is_some() {
        let text = run_chain(to_text(&reply), payload, "output_processors")?;
        reply = serde_json::from_str::<Vec<Value>>(&text).map_or(text.into(), Value::from);
    }
    if reply.is_object() {
        return Ok(reply);
    }
    let inside =
        reply.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok()).filter(Value::is_object);
    Ok(inside.unwrap_or_else(|| json!({"response": reply})))
}

fn run_chain(text: String, payload: &Payload, parameter: &str) -> Result<String> {
    let Some(settings) = payload.get(parameter) else { return Ok(text) };
    let failed = |why: String| Error::bad_parameter(parameter, settings, why);
    let settings = serde_json::from_str(settings).map_err(|error| failed(error.to_string()))?;
    Chain::parse(&settings).map_err(failed)?.run(text).map_err(|why| failed(why.to_owned()))
}
