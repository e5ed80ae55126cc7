//! The routes that run an agent or a tool.

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use http::StatusCode;
use serde_json::json;

use super::Shared;
use super::envelope::{execution_failure, with_notes};
use super::request::{Body, Caller, Id};
use crate::agent::Reply;
use crate::agent::fields::Fields;
use crate::cluster::Session;
use crate::error::{Error, Result};
use crate::tools::Parameters;

pub async fn agent(State(app): State<Shared>, caller: Caller, Id(id): Id, body: Body) -> Result<Response> {
    let outcome = match parameters(body)? {
        Some(parameters) => app.engine.run_agent(&id, &parameters, &caller.cluster).await,
        None => Err(Error::invalid("Agent input data can not be empty.")),
    };
    Ok(respond(outcome, &caller.cluster))
}

pub async fn tool(State(app): State<Shared>, caller: Caller, Id(kind): Id, body: Body) -> Result<Response> {
    let outcome = match parameters(body)? {
        Some(parameters) => app.engine.run_tool(&kind, parameters, &caller.cluster).await,
        None => Err(Error::invalid("Tool input data can not be empty.")),
    };
    Ok(respond(outcome, &caller.cluster))
}

fn parameters(body: Body) -> Result<Option<Parameters>> {
    let body = body.required()?;
    let fields = Fields::of("the request body", &body)?;
    if fields.get("input").is_some() {
        return Err(Error::invalid(
            r#"A top-level [input] is for LLM agents. Send {"parameters": {...}} instead."#,
        ));
    }
    fields.mentions("parameters").then(|| fields.parameters("parameters")).transpose()
}

fn respond(outcome: Result<Reply>, cluster: &Session) -> Response {
    match outcome {
        Ok(reply) => {
            with_notes(Json(json!({"inference_results": [{"output": reply.entries}]})), &reply.notes)
        }
        Err(mut error) => {
            // Clients send the request again on these, which would repeat the write.
            if cluster.may_have_written() && matches!(error.status.as_u16(), 502..=504) {
                error.status = StatusCode::INTERNAL_SERVER_ERROR;
                error.message.push_str(" A write may have been applied: check before running this again.");
            }
            execution_failure(error)
        }
    }
}
