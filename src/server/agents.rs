//! The routes that manage agents.

use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};

use super::Shared;
use super::envelope::write_result;
use super::request::{Body, Caller, Id};
use crate::error::Result;

const INDEX: &str = ".plugins-ml-agent";

pub async fn register(State(app): State<Shared>, _: Caller, body: Body) -> Result<Json<Value>> {
    Ok(Json(json!({"agent_id": app.engine.agents.register(&body.required()?).await?})))
}

pub async fn get(State(app): State<Shared>, _: Caller, Id(id): Id) -> Result<Json<Value>> {
    Ok(Json(app.engine.agents.get(&id).await?.body))
}

pub async fn delete(State(app): State<Shared>, _: Caller, Id(id): Id) -> Result<Json<Value>> {
    Ok(write_result(INDEX, &id, "deleted", app.engine.agents.delete(&id).await?))
}
