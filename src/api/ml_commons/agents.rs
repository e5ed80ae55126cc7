//! The routes that manage agents.

use std::time::Instant;

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use serde_json::{Value, json};

use super::envelope::{search_result, with_notes, write_result};
use crate::api::Shared;
use crate::api::request::{Body, Id, Member};
use crate::core::error::Result;

const INDEX: &str = ".plugins-ml-agent";

pub async fn register(State(app): State<Shared>, Member(caller): Member, body: Body) -> Result<Response> {
    let (id, note) = app.engine.register_agent(body.required()?, &caller).await?;
    Ok(with_notes(Json(json!({"agent_id": id})), note.as_slice()))
}

pub async fn get(State(app): State<Shared>, Member(caller): Member, Id(id): Id) -> Result<Json<Value>> {
    Ok(Json(app.engine.agents.get(&id, &caller).await?.body))
}

pub async fn update(
    State(app): State<Shared>,
    Member(caller): Member,
    Id(id): Id,
    body: Body,
) -> Result<Json<Value>> {
    Ok(write_result(INDEX, &id, "updated", app.engine.update_agent(&id, body.required()?, &caller).await?))
}

pub async fn delete(State(app): State<Shared>, Member(caller): Member, Id(id): Id) -> Result<Json<Value>> {
    Ok(write_result(INDEX, &id, "deleted", app.engine.agents.delete(&id, &caller).await?))
}

pub async fn search(State(app): State<Shared>, Member(caller): Member, body: Body) -> Result<Json<Value>> {
    let started = Instant::now();
    Ok(search_result(INDEX, app.engine.agents.search(&body.required()?, &caller).await?, started))
}
