//! The routes for tasks.

use std::time::Instant;

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use serde_json::{Value, json};

use super::envelope::{search_result, with_notes, write_result};
use crate::api::Shared;
use crate::api::request::{Body, Id, Member};
use crate::core::error::Result;

const INDEX: &str = ".plugins-ml-task";

pub async fn get(State(app): State<Shared>, Member(caller): Member, Id(id): Id) -> Result<Response> {
    let task = app.engine.tasks.get(&id, &caller).await?;
    let notes: Vec<String> = serde_json::from_value(task["response"]["notes"].clone()).unwrap_or_default();
    Ok(with_notes(Json(task), &notes))
}

pub async fn delete(State(app): State<Shared>, Member(caller): Member, Id(id): Id) -> Result<Json<Value>> {
    Ok(write_result(INDEX, &id, "deleted", app.engine.tasks.delete(&id, &caller).await?))
}

pub async fn cancel(State(app): State<Shared>, Member(caller): Member, Id(id): Id) -> Result<Json<Value>> {
    app.engine.tasks.cancel(&id, &caller).await.map(|()| Json(json!({"status": "OK"})))
}

pub async fn search(State(app): State<Shared>, Member(caller): Member, body: Body) -> Result<Json<Value>> {
    let started = Instant::now();
    Ok(search_result(INDEX, app.engine.tasks.search(&body.required()?, &caller).await?, started))
}
