//! The routes that run an agent or a tool. Once the body has parsed, failures use the envelope of
//! executions.

use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use http::Uri;
use serde_json::{Value, json};

use super::envelope::{execution_failure, with_notes};
use super::{inference, input};
use crate::api::request::{Body, Id, Query, Sender};
use crate::api::{Shared, ag_ui};
use crate::core::error::{Error, Result};
use crate::resources::Caller;
use crate::tools::{Entry, MessageEnding, Reply};

pub async fn agent(
    State(app): State<Shared>,
    Sender(session): Sender,
    Id(id): Id,
    uri: Uri,
    body: Body,
) -> Result<Response> {
    let in_background = Query::checked(&uri, &["async"])?.flag("async")?;
    let body = body.required()?;
    if ag_ui::is_run_input(&body) {
        return Err(Error::invalid(format!(
            "AG-UI agents require streaming execution. Please use the streaming endpoint: POST {}/stream",
            uri.path()
        )));
    }
    let request = input::read(&body)?;
    let run = async {
        let request = request.ok_or_else(|| Error::invalid("Agent input data can not be empty."))?;
        let caller = app.admission.admit(session).await?;
        if !in_background {
            return respond(app.engine.run_agent(&id, request, &caller).await, &caller);
        }
        let (task_id, response) = Box::pin(app.engine.start_task(id, request, caller)).await?;
        let mut started = json!({"task_id": task_id, "status": "RUNNING"});
        if response.memory_id.is_some() {
            started["response"] = json!(response);
        }
        Ok(Json(started).into_response())
    };
    Ok(run.await.unwrap_or_else(execution_failure))
}

/// Upstream takes `async` here and ignores it.
pub async fn tool(
    State(app): State<Shared>,
    Sender(session): Sender,
    Id(tool): Id,
    uri: Uri,
    body: Body,
) -> Result<Response> {
    Query::checked(&uri, &["async"])?;
    let parameters = input::parameters(&body.required()?)?;
    let run = async {
        let parameters = parameters.ok_or_else(|| Error::invalid("Tool input data can not be empty."))?;
        let caller = app.admission.admit(session).await?;
        respond(app.engine.run_tool(&tool, parameters, &caller).await, &caller)
    };
    Ok(run.await.unwrap_or_else(execution_failure))
}

fn respond(outcome: Result<Reply>, caller: &Caller) -> Result<Response> {
    let Reply { entries, notes, ending } =
        outcome.map_err(|error| caller.cluster.permit.discourage_retry(error))?;
    let body = match ending {
        Some(ending) => Json(message(&entries, ending)).into_response(),
        None => inference::response(entries),
    };
    Ok(with_notes(body, &notes.sentences()))
}

/// Returns the reply of a `conversational_v2` agent, which has no `inference_results`.
fn message(entries: &[Entry], MessageEnding { is_unfinished, usage }: MessageEnding) -> Value {
    let result_of = |name: &str| entries.iter().find(|entry| entry.name == name)?.result.as_deref();
    let total = usage.input_tokens.saturating_add(usage.output_tokens);
    json!({
        "stop_reason": if is_unfinished { "max_iterations" } else { "end_turn" },
        "message": {"content": [{"text": result_of("response")}], "role": "assistant"},
        "memory_id": result_of("memory_id"),
        "metrics": {"total_usage": {"inputTokens": usage.input_tokens, "outputTokens": usage.output_tokens, "totalTokens": total}},
    })
}
