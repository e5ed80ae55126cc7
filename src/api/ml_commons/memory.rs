//! The routes for memories, messages and traces.

use std::time::Instant;

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use http::Uri;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use serde_with::serde_as;

use super::envelope::{search_result, with_notes, write_result};
use super::fallback::import_advice;
use crate::api::Shared;
use crate::api::request::{Body, Id, Member, Query, Reader, Sender};
use crate::core::error::{Code, Error, Result};
use crate::expr::lenient::{self, Object, Text, TextMap};
use crate::expr::parameters::{Parameters, parse_integer, parse_whole};
use crate::resources::memories::{Content, Info, Memory, Message, NewMemory};
use crate::store::{Collection, Record, Window};

/// These are the indexes in which upstream keeps memories and messages, and which its replies name.
const MEMORIES: &str = ".plugins-ml-memory-meta";
const MESSAGES: &str = ".plugins-ml-memory-message";

type Answer = Result<Json<Value>>;

#[serde_as]
#[derive(Deserialize)]
struct MemoryFields {
    #[serde_as(as = "Option<Text>")]
    name: Option<String>,
    #[serde_as(as = "Option<Text>")]
    application_type: Option<String>,
    #[serde_as(as = "Option<Object>")]
    additional_info: Option<Info>,
}

#[serde_as]
#[derive(Deserialize)]
struct MessageFields {
    #[serde_as(as = "Option<Text>")]
    input: Option<String>,
    #[serde_as(as = "Option<Text>")]
    prompt_template: Option<String>,
    #[serde_as(as = "Option<Text>")]
    response: Option<String>,
    #[serde_as(as = "Option<Text>")]
    origin: Option<String>,
    #[serde_as(as = "Option<TextMap>")]
    additional_info: Option<Parameters>,
    #[serde_as(as = "Option<Text>")]
    parent_message_id: Option<String>,
    #[serde_as(as = "Option<Text>")]
    trace_number: Option<String>,
}

#[derive(Serialize)]
struct ShownMemory {
    memory_id: String,
    create_time: String,
    updated_time: String,
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    additional_info: Option<Info>,
}

#[derive(Serialize)]
struct ShownMessage {
    memory_id: Option<String>,
    message_id: String,
    create_time: String,
    updated_time: String,
    #[serde(flatten)]
    content: Content,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent_message_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trace_number: Option<i64>,
}

fn show_memory(Record { id, body, .. }: Record<Memory>) -> Value {
    let Memory { create_time, updated_time, name, user, additional_info, .. } = body;
    json!(ShownMemory { memory_id: id, create_time, updated_time, name, user, additional_info })
}

fn show_message(Record { id, parent, body, .. }: Record<Message>) -> Value {
    json!(ShownMessage {
        memory_id: parent,
        message_id: id,
        create_time: body.create_time,
        updated_time: body.updated_time,
        content: body.content.without_empty_text(),
        parent_message_id: body.parent_message_id.filter(|id| !id.is_empty()),
        trace_number: body.trace_number,
    })
}

pub async fn create(State(app): State<Shared>, Member(caller): Member, Body(body): Body) -> Result<Response> {
    let body = body.unwrap_or(json!({}));
    let fields: MemoryFields = lenient::read(&body)?;
    let mut new = NewMemory::default();
    let mut notes = Vec::new();
    if fields.name.is_some() {
        new.name = fields.name;
        new.application_type = fields.application_type;
        new.additional_info = fields.additional_info;
    } else if body != json!({}) {
        notes.push("Without a [name], the other fields of a new memory are not kept.".to_owned());
    }
    let memory = app.engine.memories.create(new, &caller).await?;
    Ok(with_notes(Json(json!({"memory_id": memory.id})), &notes))
}

pub async fn get(State(app): State<Shared>, Reader(caller): Reader, Id(id): Id) -> Answer {
    Ok(Json(show_memory(app.engine.memories.get(&id, &caller).await?)))
}

pub async fn list(State(app): State<Shared>, sender: Sender, uri: Uri) -> Result<Response> {
    let window = window(&uri)?;
    let caller = sender.into_reader(&app).await?;
    let memories = app.engine.memories.list(window, &caller).await?;
    let advice =
        import_advice(&app, "memory", Collection::Memories, &json!({}), memories.is_empty(), &caller).await?;
    Ok(with_notes(page("memories", memories.into_iter().map(show_memory).collect(), window), &advice))
}

pub async fn update(State(app): State<Shared>, Member(caller): Member, Id(id): Id, body: Body) -> Answer {
    let MemoryFields { name, additional_info, .. } = lenient::read(&body.required()?)?;
    let revision =
        app.engine.memories.update(&id, name.as_deref(), additional_info.as_ref(), &caller).await?;
    Ok(write_result(MEMORIES, &id, "updated", revision))
}

pub async fn delete(State(app): State<Shared>, Member(caller): Member, Id(id): Id) -> Answer {
    app.engine.memories.delete(&id, &caller).await?;
    Ok(Json(json!({"success": true})))
}

pub async fn search(State(app): State<Shared>, Reader(caller): Reader, body: Body) -> Result<Response> {
    let started = Instant::now();
    let body = body.required()?;
    let matches = app.engine.memories.search(&body, &caller).await?;
    let advice =
        import_advice(&app, "memory", Collection::Memories, &body, matches.total == 0, &caller).await?;
    Ok(with_notes(search_result(MEMORIES, matches, started), &advice))
}

pub async fn add_message(
    State(app): State<Shared>,
    Member(caller): Member,
    Id(id): Id,
    body: Body,
) -> Answer {
    let fields: MessageFields = lenient::read(&body.required()?)?;
    let content = Content {
        input: fields.input,
        prompt_template: fields.prompt_template,
        response: fields.response,
        origin: fields.origin,
        additional_info: fields.additional_info.map(message_info).filter(|info| !info.is_empty()),
    }
    .without_empty_text();
    let trace_number = fields.trace_number.map(|text| parse_integer("trace_number", &text)).transpose()?;
    if content == Content::default() {
        return Err(Error::invalid(
            "At least one of the following parameters must be non-empty: \
             input, prompt_template, response, origin, additional_info",
        ));
    }

    let mut message = app.engine.memories.get(&id, &caller).await?.new_message(content);
    message.body.parent_message_id = fields.parent_message_id;
    message.body.trace_number = trace_number;
    app.engine.memories.append(&id, std::slice::from_ref(&message)).await?;
    Ok(Json(json!({"message_id": message.id})))
}

pub async fn message(State(app): State<Shared>, Reader(caller): Reader, Id(id): Id) -> Answer {
    Ok(Json(show_message(app.engine.memories.message(&id, &caller).await?)))
}

pub async fn messages(State(app): State<Shared>, sender: Sender, Id(id): Id, uri: Uri) -> Answer {
    let window = window(&uri)?;
    let caller = sender.into_reader(&app).await?;
    let messages = app.engine.memories.messages(&id, window, &caller).await?;
    Ok(page("messages", messages.into_iter().map(show_message).collect(), window))
}

pub async fn traces(State(app): State<Shared>, sender: Sender, Id(id): Id, uri: Uri) -> Answer {
    let window = window(&uri)?;
    let caller = sender.into_reader(&app).await?;
    let traces = app.engine.memories.traces(&id, window, &caller).await?;
    Ok(page("traces", traces.into_iter().map(show_message).collect(), window))
}

pub async fn update_message(
    State(app): State<Shared>,
    Member(caller): Member,
    Id(id): Id,
    body: Body,
) -> Answer {
    let MessageFields { response, additional_info, .. } = lenient::read(&body.required()?)?;
    let info = additional_info.map(message_info);
    let message = app.engine.memories.message(&id, &caller).await?;
    let revision = app.engine.memories.answer(&message, response.as_deref(), info.as_ref()).await?;
    Ok(write_result(MESSAGES, &id, "updated", revision))
}

pub async fn search_messages(
    State(app): State<Shared>,
    Reader(caller): Reader,
    Id(id): Id,
    body: Body,
) -> Answer {
    let started = Instant::now();
    let matches = app.engine.memories.search_messages(&id, &body.required()?, &caller).await?;
    Ok(search_result(MESSAGES, matches, started))
}

/// Upstream turns each value in a message's `additional_info` into text.
fn message_info(texts: Parameters) -> Info {
    texts.into_iter().map(|(key, text)| (key, text.into())).collect()
}

fn window(uri: &Uri) -> Result<Window> {
    let query = Query::checked(uri, &["max_results", "next_token"])?;
    let number = |name, default| match query.get(name) {
        Some(text) => parse_whole(name, text).map_err(|error| Error::new(Code::BadNumber, error.message)),
        None => Ok(default),
    };
    let window = Window { skip: number("next_token", 0)?, take: number("max_results", 10)? };
    if window.take == 0 {
        return Err(Error::validation("[max_results] must be at least 1"));
    }
    Ok(window)
}

/// As in upstream's replies, a full page has a `next_token` even if nothing follows it.
fn page(name: &str, items: Vec<Value>, window: Window) -> Json<Value> {
    let is_full = items.len() == window.take;
    let mut page = json!({name: items});
    if is_full {
        page["next_token"] = window.end().into();
    }
    Json(page)
}
