//! The routes for tasks.

use std::time::Instant;

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use serde_json::{Value, json};

use super::envelope::{search_result, with_notes, write_result};
use crate::api::Shared;
use crate::api::request::{Body, Id, Member, Reader};
use crate::core::error::Result;

/// This is the index in which upstream keeps tasks, and which its replies name.
const INDEX: &str = ".plugins-ml-task";

pub async fn get(State(app): State<Shared>, Reader(caller): Reader, Id(id): Id) -> Result<Response> {
    let task = app.engine.tasks.get(&id, &caller).await?;
    let notes = task.response.as_ref().map(|response| response.notes.clone()).unwrap_or_default();
    Ok(with_notes(Json(task), &notes))
}

pub async fn delete(State(app): State<Shared>, Member(caller): Member, Id(id): Id) -> Result<Json<Value>> {
    let revision = app.engine.delete_task(&id, &caller).await?;
    Ok(write_result(INDEX, &id, "deleted", revision))
}

pub async fn cancel(State(app): State<Shared>, Member(caller): Member, Id(id): Id) -> Result<Json<Value>> {
    app.engine.cancel_task(&id, &caller).await?;
    Ok(Json(json!({"status": "OK"})))
}

pub async fn search(State(app): State<Shared>, Reader(caller): Reader, body: Body) -> Result<Json<Value>> {
    let started = Instant::now();
    let matches = app.engine.tasks.search(&body.required()?, &caller).await?;
    Ok(search_result(INDEX, matches, started))
}
