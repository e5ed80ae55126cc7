//! The routes that register tools for upstream's MCP endpoint.

use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};

use crate::api::Shared;
use crate::api::request::{Body, Member};
use crate::core::error::{Error, Result};
use crate::resources::models::Feature;

pub async fn list(State(app): State<Shared>, Member(caller): Member) -> Result<Json<Value>> {
    app.engine.models.require_switched_on(Feature::McpServer).await?;
    Ok(Json(json!({"tools": app.engine.mcp_tools.list(&caller).await?})))
}

pub async fn register(State(app): State<Shared>, Member(caller): Member, body: Body) -> Result<Json<Value>> {
    let engine = &app.engine;
    engine.models.require_switched_on(Feature::McpServer).await?;
    engine.mcp_tools.register(body.read()?, &caller, &|spec| engine.check_mcp_tool(spec)).await?;
    Ok(done(&app, "created"))
}

pub async fn update(State(app): State<Shared>, Member(caller): Member, body: Body) -> Result<Json<Value>> {
    let engine = &app.engine;
    engine.models.require_switched_on(Feature::McpServer).await?;
    engine.mcp_tools.update(body.read()?, &caller, &|spec| engine.check_mcp_tool(spec)).await?;
    Ok(done(&app, "updated"))
}

pub async fn remove(State(app): State<Shared>, Member(caller): Member, body: Body) -> Result<Json<Value>> {
    app.engine.models.require_switched_on(Feature::McpServer).await?;
    let names: Vec<String> = serde_json::from_value(body.required()?)
        .map_err(|_| Error::invalid("The body must be a list of the tools' names."))?;
    app.engine.mcp_tools.remove(&names, &caller).await?;
    Ok(done(&app, "removed"))
}

/// Upstream reports the outcome for each node.
fn done(app: &Shared, outcome: &str) -> Json<Value> {
    Json(json!({&app.engine.node_id: {outcome: true}}))
}
