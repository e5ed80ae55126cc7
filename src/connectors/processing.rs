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
    let path = parse_path(parameter, source, &limits)?;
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

/// Returns what is wrong with the filter and the processors that a call has unless it gives its own.
pub(super) fn mistakes(payload: &Payload<'_>, limits: &Limits) -> Vec<Error> {
    let mut mistakes = Vec::new();
    if let Some(source) = payload.get("response_filter") {
        mistakes.extend(parse_path("response_filter", source, limits).err());
    }
    for parameter in ["input_processors", "output_processors"] {
        mistakes.extend(
            payload.get(parameter).and_then(|settings| parse_chain(parameter, settings, limits).err()),
        );
    }
    mistakes
}

fn parse_path(parameter: &str, source: &str, limits: &Limits) -> Result<JsonPath> {
    let mut budget = CompileBudget::default();
    let path = JsonPath::parse(source, limits, &mut budget);
    budget.require_memory()?;
    path.map_err(|why| Error::bad_parameter(parameter, source, why))
}

fn parse_chain(parameter: &str, settings: &str, limits: &Limits) -> Result<Chain> {
    let unusable = |why: String| Error::bad_parameter(parameter, settings, why);
    let parsed = json::parse_tree(settings)?.ok_or_else(|| unusable("expected a JSON array".to_owned()))?;
    let mut budget = CompileBudget::default();
    let chain = Chain::parse(&parsed, limits, &mut budget);
    budget.require_memory()?;
    chain.map_err(unusable)
}

async fn run_chain(text: String, parameter: &str, settings: &str, limits: Limits) -> Result<String> {
    let chain = parse_chain(parameter, settings, &limits)?;
    let outcome = work::run_unless_quick(text.len(), move |stop| chain.run(&text, &limits, stop)).await;
    outcome.map_err(|error| error.during(format_args!("The {parameter} failed")))
}
