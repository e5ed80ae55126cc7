//! The routes for context management templates.

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use http::Uri;
use serde_json::{Value, json};

use super::envelope::{with_notes, write_result};
use crate::api::Shared;
use crate::api::request::{Body, Id, Member, Query, Sender};
use crate::core::error::{Error, Result};
use crate::expr::parameters::parse_integer;
use crate::store::Window;

const INDEX: &str = ".plugins-ml-context-management-templates";

pub async fn create(
    State(app): State<Shared>,
    Member(caller): Member,
    Id(name): Id,
    body: Body,
) -> Result<Response> {
    let notes = app.engine.context_templates.create(&name, body.read()?, &caller).await?;
    Ok(with_notes(Json(json!({"context_management_name": name, "status": "created"})), &notes.sentences()))
}

pub async fn get(State(app): State<Shared>, Member(caller): Member, Id(name): Id) -> Result<Json<Value>> {
    Ok(Json(json!(app.engine.context_templates.get(&name, &caller).await?)))
}

pub async fn update(
    State(app): State<Shared>,
    Member(caller): Member,
    Id(name): Id,
    body: Body,
) -> Result<Response> {
    let (revision, notes) = app.engine.context_templates.update(&name, body.read()?, &caller).await?;
    Ok(with_notes(write_result(INDEX, &name, "updated", revision), &notes.sentences()))
}

pub async fn delete(State(app): State<Shared>, Member(caller): Member, Id(name): Id) -> Result<Json<Value>> {
    app.engine.context_templates.delete(&name, &caller).await?;
    Ok(Json(json!({"context_management_name": name, "status": "deleted"})))
}

/// As upstream's does, `total` counts only this page.
pub async fn list(State(app): State<Shared>, sender: Sender, uri: Uri) -> Result<Json<Value>> {
    let query = Query::checked(&uri, &["from", "size"])?;
    let number = |name, default| query.get(name).map_or(Ok(default), |text| parse_integer(name, text));
    let skip = usize::try_from(number("from", 0)?)
        .map_err(|_| Error::invalid("Parameter 'from' must be non-negative"))?;
    let take = usize::try_from(number("size", 10)?).ok().filter(|size| (1..=1000).contains(size));
    let take = take.ok_or_else(|| Error::invalid("Parameter 'size' must be between 1 and 1000"))?;
    let caller = sender.into_member(&app).await?;
    let templates = app.engine.context_templates.list(Window { skip, take }, &caller).await?;
    Ok(Json(json!({"total": templates.len(), "templates": templates})))
}
