//! The routes for tasks.

use std::time::Instant;

use axum::Json;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use serde_json::{Value, json};

use super::envelope::{search_result, with_notes, write_result};
use super::request::{Body, Id, Member};
use super::{Shared, pass_through};
use crate::agent::Caller;
use crate::error::Result;

const INDEX: &str = ".plugins-ml-task";

pub async fn get(
    State(app): State<Shared>,
    Member(caller): Member,
    Id(id): Id,
    request: Request,
) -> Result<Response> {
    let answer = app.engine.tasks.get(&id, &caller).await.map(|task| {
        let notes: Vec<String> =
            serde_json::from_value(task["response"]["notes"].clone()).unwrap_or_default();
        with_notes(Json(task), &notes)
    });
    or_the_clusters(answer, &caller, request).await
}

pub async fn delete(
    State(app): State<Shared>,
    Member(caller): Member,
    Id(id): Id,
    request: Request,
) -> Result<Response> {
    let answer = app
        .engine
        .tasks
        .delete(&id, &caller)
        .await
        .map(|revision| write_result(INDEX, &id, "deleted", revision));
    or_the_clusters(answer, &caller, request).await
}

pub async fn cancel(
    State(app): State<Shared>,
    Member(caller): Member,
    Id(id): Id,
    request: Request,
) -> Result<Response> {
    let answer = app.engine.tasks.cancel(&id, &caller).await.map(|()| Json(json!({"status": "OK"})));
    or_the_clusters(answer, &caller, request).await
}

pub async fn search(State(app): State<Shared>, Member(caller): Member, body: Body) -> Result<Json<Value>> {
    let started = Instant::now();
    Ok(search_result(INDEX, app.engine.tasks.search(&body.required()?, &caller).await?, started))
}

/// Registering a model passes through to the cluster's own ML Commons, and the client then polls
/// that task here.
async fn or_the_clusters(
    answer: Result<impl IntoResponse>,
    caller: &Caller,
    request: Request,
) -> Result<Response> {
    let error = match answer.map(IntoResponse::into_response) {
        Err(error) if error.status == StatusCode::NOT_FOUND => error,
        other => return other,
    };
    // Bare, because its query and encoding are applied to the answer on the way out.
    let bare =
        Request::builder().method(request.method()).uri(request.uri().path()).body(axum::body::Body::empty());
    let Ok(bare) = bare else { return Err(error) };
    let asked =
        tokio::time::timeout(std::time::Duration::from_secs(5), pass_through::forward(&caller.cluster, bare))
            .await;
    asked.ok().and_then(Result::ok).filter(|response| response.status().is_success()).ok_or(error)
}
