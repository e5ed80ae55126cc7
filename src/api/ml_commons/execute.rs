//! The routes that run an agent or a tool. Once the body has parsed, failures use the envelope of
//! executions.

use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use http::Uri;
use serde::Deserialize;
use serde_json::{Value, json};
use serde_with::serde_as;

use super::envelope::{execution_failure, with_notes};
use super::inference;
use crate::api::Shared;
use crate::api::request::{Body, Id, Query, Sender};
use crate::core::error::{Error, Result};
use crate::expr::lenient::{self, TextMap};
use crate::expr::parameters::Parameters;
use crate::resources::Caller;
use crate::tools::Reply;

pub async fn agent(
    State(app): State<Shared>,
    Sender(session): Sender,
    Id(id): Id,
    uri: Uri,
    body: Body,
) -> Result<Response> {
    let in_background = Query::checked(&uri, &["async"])?.flag("async")?;
    let parameters = parameters(body)?;
    let run = async {
        let parameters = parameters.ok_or_else(|| Error::invalid("Agent input data can not be empty."))?;
        let caller = app.admission.admit(session).await?;
        if !in_background {
            return respond(app.engine.run_agent(&id, parameters.into(), &caller).await, &caller);
        }
        let (task_id, response) = app.engine.start_task(id, parameters, caller).await?;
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
    let parameters = parameters(body)?;
    let run = async {
        let parameters = parameters.ok_or_else(|| Error::invalid("Tool input data can not be empty."))?;
        let caller = app.admission.admit(session).await?;
        respond(app.engine.run_tool(&tool, parameters, &caller).await, &caller)
    };
    Ok(run.await.unwrap_or_else(execution_failure))
}

#[serde_as]
#[derive(Deserialize)]
struct ExecuteRequest {
    #[serde_as(as = "Option<TextMap>")]
    parameters: Option<Parameters>,
    input: Option<Value>,
}

/// Returns `None` if the request has neither `parameters` nor `input`.
pub fn parameters(body: Body) -> Result<Option<Parameters>> {
    let body = body.required()?;
    let request: ExecuteRequest = lenient::read(&body)?;
    let mut parameters = request.parameters.unwrap_or_default();
    match request.input {
        None => return Ok(body.get("parameters").map(|_| parameters)),
        Some(Value::String(question)) => parameters.insert("question".to_owned(), question),
        Some(_) => {
            return Err(Error::invalid(
                "A top-level [input] must be a string. masthand takes no content blocks or messages.",
            ));
        }
    };
    Ok(Some(parameters))
}

fn respond(outcome: Result<Reply>, caller: &Caller) -> Result<Response> {
    let reply = outcome.map_err(|error| caller.cluster.permit.discourage_retry(error))?;
    Ok(with_notes(inference::response(reply.entries), &reply.notes.sentences()))
}
