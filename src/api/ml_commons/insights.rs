//! The routes of index insight.

use axum::Json;
use axum::extract::{Path, State};
use axum::response::Response;
use serde_json::{Value, json};

use super::envelope::with_notes;
use crate::api::Shared;
use crate::api::request::{Body, Member};
use crate::core::error::{Error, Result};
use crate::expr::json::to_text;
use crate::expr::parameters::{Parameters, parse_flag};
use crate::resources::models::Feature;

pub async fn get(
    State(app): State<Shared>,
    Member(caller): Member,
    Path((index, task_type)): Path<(String, String)>,
) -> Result<Response> {
    let parameters = Parameters::from([("indexName".to_owned(), index), ("taskType".to_owned(), task_type)]);
    let (insight, notes) = app.engine.ask_tool("IndexInsightTool", parameters, &caller).await?;
    let insight: Value =
        serde_json::from_str(&insight).map_err(|error| Error::internal(error.to_string()))?;
    Ok(with_notes(Json(json!({"index_insight": insight})), &notes.sentences()))
}

pub async fn config(State(app): State<Shared>, _: Member) -> Result<Json<Value>> {
    Ok(Json(json!({"is_enable": app.engine.models.is_switched_on(Feature::IndexInsight).await?})))
}

pub async fn configure(State(app): State<Shared>, Member(caller): Member, body: Body) -> Result<Json<Value>> {
    if !caller.is_admin() {
        return Err(Error::forbidden("Only an admin may switch index insight on or off."));
    }
    app.engine.models.switch_index_insight(parse_flag(&to_text(&body.required()?["is_enable"]))?).await?;
    Ok(Json(json!({"acknowledged": true})))
}
