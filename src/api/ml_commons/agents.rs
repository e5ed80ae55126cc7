//! The routes that manage agents.

use std::time::Instant;

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use serde_json::{Value, json};

use super::envelope::{search_result, with_notes, write_result};
use super::fallback::import_advice;
use crate::api::Shared;
use crate::api::request::{Body, Id, Member};
use crate::core::error::Result;
use crate::store::Collection;

const INDEX: &str = ".plugins-ml-agent";

pub async fn register(State(app): State<Shared>, Member(caller): Member, body: Body) -> Result<Response> {
    let (id, notes) = app.engine.register_agent(&body.required()?, &caller).await?;
    Ok(with_notes(Json(json!({"agent_id": id})), &notes.sentences()))
}

pub async fn get(State(app): State<Shared>, Member(caller): Member, Id(id): Id) -> Result<Json<Value>> {
    Ok(Json(json!(app.engine.agents.registered.get(&id, &caller).await?.definition.without_secrets())))
}

pub async fn update(
    State(app): State<Shared>,
    Member(caller): Member,
    Id(id): Id,
    body: Body,
) -> Result<Response> {
    let (revision, notes) = app.engine.update_agent(&id, &body.required()?, &caller).await?;
    Ok(with_notes(write_result(INDEX, &id, "updated", revision), &notes.sentences()))
}

pub async fn delete(State(app): State<Shared>, Member(caller): Member, Id(id): Id) -> Result<Json<Value>> {
    Ok(write_result(INDEX, &id, "deleted", app.engine.agents.delete(&id, &caller).await?))
}

pub async fn search(State(app): State<Shared>, Member(caller): Member, body: Body) -> Result<Response> {
    let started = Instant::now();
    let body = body.required()?;
    let matches = app.engine.agents.registered.search(&body, &caller).await?;
    let advice =
        import_advice(&app, "agents", Collection::Agents, &body, matches.total == 0, &caller).await?;
    Ok(with_notes(search_result(INDEX, matches, started), &advice))
}
