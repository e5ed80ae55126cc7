//! Applies a connector's `input_processors`, `response_filter` and `output_processors`.

use serde_json::{Value, json};

use super::payload::Payload;
use crate::core::error::{Error, Result};
use crate::core::limits::Limits;
use crate::core::work;
use crate::expr::json::{self, RawJson};
use crate::expr::jsonpath::{JsonPath, Miss, Selection};
use crate::expr::pattern::CompileBudget;
use crate::expr::processors::Chain;

pub async fn process_request(body: String, payload: &Payload<'_>, limits: &Limits) -> Result<String> {
    match payload.get("input_processors") {
        Some(settings) => run_chain(body, "input_processors", settings, *limits).await,
        None => Ok(body),
    }
}

/// Returns the filtered and processed reply, which is always an object: any other value becomes its `response`.
pub async fn process_reply(mut reply: Value, payload: &Payload<'_>, limits: &Limits) -> Result<Value> {
    if let Some(source) = payload.get("response_filter")
        && let Some(part) = select(reply.to_string(), "response_filter", source, *limits).await?
    {
        reply = part;
    }
    if let Some(settings) = payload.get("output_processors") {
        let text = run_chain(json::to_text(&reply), "output_processors", settings, *limits).await?;
        reply = json::parse_tree(&text)?.filter(Value::is_array).unwrap_or_else(|| text.into());
    }
    if let Some(text) = reply.as_str()
        && let Some(inside @ Value::Object(_)) = json::parse_tree(text)?
    {
        return Ok(inside);
    }
    Ok(if reply.is_object() { reply } else { json!({"response": reply}) })
}

/// Returns `None` if the path selects nothing. `parameter` is the one that gave the path.
pub async fn select(
    reply: String,
    parameter: &'static str,
    source: &str,
    limits: Limits,
) -> Result<Option<Value>> {
    let mut budget = CompileBudget::default();
    let path = JsonPath::parse(source, &limits, &mut budget);
    budget.require_memory()?;
    let path = path.map_err(|why| Error::bad_parameter(parameter, source, why))?;
    work::run_unless_quick(reply.len(), move |stop| {
        match path.select(RawJson::from_checked(&reply), &limits, stop) {
            Ok(Selection::Text(text)) => Ok(Some(text.into())),
            Ok(Selection::Json(text)) => json::parse_tree(&text),
            Err(Miss::Aborted(error)) => Err(error.during(format!("The {parameter} cannot be applied"))),
            Err(Miss::NoSuchPath | Miss::WrongType(_)) => Ok(None),
        }
    })
    .await
}

async fn run_chain(text: String, parameter: &str, settings: &str, limits: Limits) -> Result<String> {
    let unusable = |why: String| Error::bad_parameter(parameter, settings, why);
    let parsed = json::parse_tree(settings)?.ok_or_else(|| unusable("expected a JSON array".to_owned()))?;
    let mut budget = CompileBudget::default();
    let chain = Chain::parse(&parsed, &limits, &mut budget);
    budget.require_memory()?;
    let chain = chain.map_err(unusable)?;
    let outcome = work::run_unless_quick(text.len(), move |stop| chain.run(&text, &limits, stop)).await;
    outcome.map_err(|error| error.during(format_args!("The {parameter} failed")))
}
