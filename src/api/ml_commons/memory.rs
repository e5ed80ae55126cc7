//! The routes for memories, messages and traces.

use std::time::Instant;

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use http::Uri;
use serde_json::{Value, json};

use super::envelope::{search_result, with_notes, write_result};
use crate::api::Shared;
use crate::api::request::{Body, Id, Member, Query, Sender};
use crate::core::error::{Code, Error, Result};
use crate::expr::parameters::parse_whole;
use crate::resources::memories::Window;

const MEMORIES: &str = ".plugins-ml-memory-meta";
const MESSAGES: &str = ".plugins-ml-memory-message";

type Answer = Result<Json<Value>>;

pub async fn create(State(app): State<Shared>, Member(caller): Member, Body(body): Body) -> Result<Response> {
    let mut request = body.unwrap_or(json!({}));
    let dropped = request["name"].is_null() && request.as_object().is_some_and(|members| !members.is_empty());
    if dropped {
        request = json!({});
    }
    let note = dropped.then(|| "Without a [name], the other fields of a new memory are not kept.".to_owned());
    Ok(with_notes(
        Json(json!({"memory_id": app.engine.memories.create(&request, &caller).await?})),
        note.as_slice(),
    ))
}

pub async fn get(State(app): State<Shared>, Member(caller): Member, Id(id): Id) -> Answer {
    Ok(Json(app.engine.memories.get(&id, &caller).await?))
}

pub async fn list(State(app): State<Shared>, sender: Sender, uri: Uri) -> Answer {
    let window = window(&uri)?;
    Ok(page("memories", app.engine.memories.list(window, &sender.into_member(&app).await?).await?, window))
}

pub async fn update(State(app): State<Shared>, Member(caller): Member, Id(id): Id, body: Body) -> Answer {
    Ok(write_result(
        MEMORIES,
        &id,
        "updated",
        app.engine.memories.update(&id, &body.required()?, &caller).await?,
    ))
}

pub async fn delete(State(app): State<Shared>, Member(caller): Member, Id(id): Id) -> Answer {
    app.engine.memories.delete(&id, &caller).await?;
    Ok(Json(json!({"success": true})))
}

pub async fn search(State(app): State<Shared>, Member(caller): Member, body: Body) -> Answer {
    let started = Instant::now();
    Ok(search_result(MEMORIES, app.engine.memories.search(&body.required()?, &caller).await?, started))
}

pub async fn add_message(
    State(app): State<Shared>,
    Member(caller): Member,
    Id(id): Id,
    body: Body,
) -> Answer {
    Ok(Json(json!({"message_id": app.engine.memories.add_message(&id, &body.required()?, &caller).await?})))
}

pub async fn message(State(app): State<Shared>, Member(caller): Member, Id(id): Id) -> Answer {
    Ok(Json(app.engine.memories.message(&id, &caller).await?))
}

pub async fn messages(State(app): State<Shared>, sender: Sender, Id(id): Id, uri: Uri) -> Answer {
    let window = window(&uri)?;
    Ok(page(
        "messages",
        app.engine.memories.messages(&id, window, &sender.into_member(&app).await?).await?,
        window,
    ))
}

pub async fn traces(State(app): State<Shared>, sender: Sender, Id(id): Id, uri: Uri) -> Answer {
    let window = window(&uri)?;
    Ok(page(
        "traces",
        app.engine.memories.traces(&id, window, &sender.into_member(&app).await?).await?,
        window,
    ))
}

pub async fn update_message(
    State(app): State<Shared>,
    Member(caller): Member,
    Id(id): Id,
    body: Body,
) -> Answer {
    Ok(write_result(
        MESSAGES,
        &id,
        "updated",
        app.engine.memories.update_message(&id, &body.required()?, &caller).await?,
    ))
}

pub async fn search_messages(
    State(app): State<Shared>,
    Member(caller): Member,
    Id(id): Id,
    body: Body,
) -> Answer {
    let started = Instant::now();
    Ok(search_result(
        MESSAGES,
        app.engine.memories.search_messages(&id, &body.required()?, &caller).await?,
        started,
    ))
}

fn window(uri: &Uri) -> Result<Window> {
    let query = Query::checked(uri, &["max_results", "next_token"])?;
    let number = |name, default| {
        let parsed = query.get(name).map_or(Ok(default), |text| parse_whole(name, text));
        parsed.map_err(|error| Error::new(Code::BadNumber, error.message))
    };
    match (number("next_token", 0)?, number("max_results", 10)?) {
        (_, 0) => Err(Error::validation("[max_results] must be at least 1")),
        (skip, take) => Ok(Window { skip, take }),
    }
}

/// As upstream, a full page has a `next_token` even if nothing follows it.
fn page(name: &str, items: Vec<Value>, window: Window) -> Json<Value> {
    let mut page = json!({name: items});
    if items.len() == window.take {
        page["next_token"] = (window.skip + window.take).into();
    }
    Json(page)
}
