//! The routes for memory containers and the memories in them.

use std::time::Instant;

use axum::extract::{FromRequestParts, Path, Request, State};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use http::Uri;
use http::request::Parts;
use serde::Deserialize;
use serde_json::{Value, json};

use super::envelope::{scored_result, search_result, with_notes, write_result};
use super::fallback::{Standing, search_both};
use super::path;
use crate::api::Shared;
use crate::api::request::{Body, Id, Member, Query, Sender};
use crate::core::error::{Code, Error, Result};
use crate::expr::lenient;
use crate::resources::Caller;
use crate::resources::containers::{Container, ContainerFields, MemoryType};
use crate::resources::models::Feature;
use crate::store::Record;
use crate::tools::list;

const INDEX: &str = ".plugins-ml-am-memory-container";

type JsonReply = Result<Json<Value>>;

pub fn routes(app: &Shared) -> Router<Shared> {
    let route = |rest: &str| path(&format!("memory_containers/{rest}"));
    Router::new()
        .route(&route("_create"), post(create))
        .route(&route("_search"), get(search).post(search))
        .route(&route("{id}"), get(read).put(update).delete(delete))
        .route(&route("{id}/memories"), post(add_memory))
        .route(&route("{id}/memories/{type}"), post(create_session))
        .route(&route("{id}/memories/{type}/_search"), get(search_memories).post(search_memories))
        .route(
            &route("{id}/memories/{type}/_semantic_search"),
            get(search_by_meaning).post(search_by_meaning),
        )
        .route(&route("{id}/memories/{type}/_hybrid_search"), get(search_by_meaning).post(search_by_meaning))
        .route(&route("{id}/memories/{type}/_delete_by_query"), post(delete_by_query))
        .route(
            &route("{id}/memories/{type}/{memory}"),
            get(read_memory).put(update_memory).delete(delete_memory),
        )
        .route_layer(middleware::from_fn_with_state(app.clone(), unless_switched_off))
}

async fn unless_switched_off(State(app): State<Shared>, request: Request, next: Next) -> Result<Response> {
    app.engine.models.require_switched_on(Feature::AgenticMemory).await?;
    Ok(next.run(request).await)
}

/// One type of memory in a container that is open to the caller, and one memory if the route names one.
struct Memories {
    caller: Caller,
    container: Record<Container>,
    memory_type: MemoryType,
    memory_id: String,
}

#[derive(Deserialize)]
struct Segments {
    id: String,
    r#type: String,
    #[serde(default)]
    memory: String,
}

impl FromRequestParts<Shared> for Memories {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &Shared) -> Result<Self> {
        let Member(caller) = Member::from_request_parts(parts, app).await?;
        let Path(segments): Path<Segments> = Path::from_request_parts(parts, app)
            .await
            .map_err(|rejection| Error::invalid(rejection.body_text()))?;
        let memory_type = MemoryType::named(&segments.r#type)?;
        let container = app.engine.containers.open(&segments.id, &caller).await?;
        Ok(Self { caller, container, memory_type, memory_id: segments.memory })
    }
}

impl Memories {
    fn index(&self) -> String {
        self.container.body.configuration.index_name(self.memory_type.name())
    }

    async fn named(&self, app: &Shared) -> Result<Record> {
        app.engine
            .containers
            .memory(&self.container.id, self.memory_type, &self.memory_id, &self.caller)
            .await
    }

    fn require_type(&self, wanted: MemoryType) -> Result<()> {
        if self.memory_type == wanted {
            return Ok(());
        }
        Err(Error::invalid(format!("This route is for memories of the type {}.", wanted.name())))
    }
}

/// These routes word a missing body in two ways of their own.
fn required(Body(body): Body) -> Result<Value> {
    body.ok_or_else(|| Error::invalid("Request body is required"))
}

fn required_search(Body(body): Body) -> Result<Value> {
    body.ok_or_else(|| Error::new(Code::BodyMissing, "request body or source parameter is required"))
}

fn without_refresh(Json(mut result): Json<Value>) -> Json<Value> {
    if let Some(members) = result.as_object_mut() {
        members.shift_remove("forced_refresh");
    }
    Json(result)
}

async fn create(State(app): State<Shared>, Member(caller): Member, body: Body) -> JsonReply {
    let fields: ContainerFields = lenient::read(&required(body)?)?;
    let container = fields.to_container()?;
    app.engine.require_models(&fields, &caller).await?;
    let id = app.engine.containers.create(container, &caller).await?;
    Ok(Json(json!({"memory_container_id": id, "status": "created"})))
}

async fn read(State(app): State<Shared>, Member(caller): Member, Id(id): Id) -> JsonReply {
    Ok(Json(json!(app.engine.containers.get(&id, &caller).await?.body)))
}

async fn search(State(app): State<Shared>, Member(caller): Member, body: Body) -> Result<Response> {
    let body = required_search(body)?;
    let search = |of_cluster| app.engine.containers.search(&body, of_cluster, &caller);
    search_both("memory_containers", INDEX, &body, search, &caller).await
}

async fn update(State(app): State<Shared>, Member(caller): Member, Id(id): Id, body: Body) -> JsonReply {
    let fields: ContainerFields = lenient::read(&required(body)?)?;
    app.engine.containers.get(&id, &caller).await?;
    app.engine.require_models(&fields, &caller).await?;
    let revision = app.engine.containers.update(&id, &fields, &caller).await?;
    Ok(without_refresh(write_result(INDEX, &id, "updated", revision)))
}

async fn delete(State(app): State<Shared>, sender: Sender, Id(id): Id, uri: Uri) -> JsonReply {
    let query = Query::checked(&uri, &["delete_all_memories", "delete_memories"])?;
    let listed = query.get("delete_memories").unwrap_or_default();
    let names = list(listed).map_err(|why| Error::bad_parameter("delete_memories", listed, why))?;
    let mut types = names.iter().map(|name| MemoryType::named(name)).collect::<Result<Vec<_>>>()?;
    if query.flag("delete_all_memories")? {
        types = MemoryType::ALL.into();
    }
    let caller = sender.into_member(&app).await?;
    Ok(write_result(INDEX, &id, "deleted", app.engine.containers.delete(&id, &types, &caller).await?))
}

async fn add_memory(
    State(app): State<Shared>,
    Member(caller): Member,
    Id(id): Id,
    body: Body,
) -> Result<Response> {
    let added = app.engine.add_memory(&id, lenient::read(&required(body)?)?, caller).await?;
    let reply = match added.session_id {
        Some(session_id) => json!({"session_id": session_id, "working_memory_id": added.id}),
        None => json!({"working_memory_id": added.id}),
    };
    Ok(with_notes(Json(reply), &added.notes.sentences()))
}

async fn create_session(State(app): State<Shared>, memories: Memories, body: Body) -> JsonReply {
    memories.require_type(MemoryType::Sessions)?;
    let session = lenient::read(&required(body)?)?;
    let (id, is_new) =
        app.engine.containers.create_session(&memories.container, session, &memories.caller).await?;
    Ok(Json(json!({"session_id": id, "status": if is_new { "created" } else { "exists" }})))
}

/// An imported container's original may still have a memory that was deleted here, so the cluster is not asked.
fn final_reply(reply: JsonReply) -> Response {
    (Extension(Standing::Final), reply).into_response()
}

async fn read_memory(State(app): State<Shared>, memories: Memories) -> Response {
    final_reply(memories.named(&app).await.map(|memory| Json(memory.body)))
}

async fn update_memory(State(app): State<Shared>, memories: Memories, body: Body) -> Result<Response> {
    let Memories { caller, container, memory_type, memory_id } = &memories;
    let updated =
        app.engine.update_memory(container, *memory_type, memory_id, &required(body)?, caller).await;
    Ok(final_reply(updated.map(|revision| write_result(&memories.index(), memory_id, "updated", revision))))
}

async fn delete_memory(State(app): State<Shared>, memories: Memories) -> Response {
    let delete = async {
        let memory = memories.named(&app).await?;
        let revision = app.engine.containers.delete_memory(memories.memory_type, &memory).await?;
        Ok(without_refresh(write_result(&memories.index(), &memories.memory_id, "deleted", revision)))
    };
    final_reply(delete.await)
}

async fn search_memories(State(app): State<Shared>, memories: Memories, body: Body) -> Result<Response> {
    let started = Instant::now();
    let Memories { caller, container, memory_type, .. } = &memories;
    let containers = &app.engine.containers;
    let matches =
        containers.search_memories(&container.id, *memory_type, &required_search(body)?, caller).await?;
    let notes = match memory_type {
        MemoryType::LongTerm => containers.failed_inferences(&container.id, &[], caller).await?.sentences(),
        _ => Vec::new(),
    };
    Ok(with_notes(search_result(&memories.index(), matches, started), &notes))
}

async fn search_by_meaning(
    State(app): State<Shared>,
    memories: Memories,
    uri: Uri,
    body: Body,
) -> Result<Response> {
    let started = Instant::now();
    memories.require_type(MemoryType::LongTerm)?;
    let search = lenient::read(&required(body)?)?;
    let is_hybrid = uri.path().ends_with("_hybrid_search");
    let (found, notes) =
        app.engine.search_by_meaning(&memories.container, search, is_hybrid, &memories.caller).await?;
    Ok(with_notes(scored_result(&memories.index(), found, started), &notes.sentences()))
}

async fn delete_by_query(State(app): State<Shared>, memories: Memories, body: Body) -> JsonReply {
    let started = Instant::now();
    let body = required(body)?;
    let query = body.get("query").ok_or_else(|| Error::validation("Query is required"))?;
    let Memories { caller, container, memory_type, .. } = &memories;
    let deleted = app.engine.containers.delete_by_query(&container.id, *memory_type, query, caller).await?;
    Ok(Json(json!({
        "took": started.elapsed().as_millis(),
        "timed_out": false,
        "total": deleted,
        "updated": 0,
        "created": 0,
        "deleted": deleted,
        "batches": deleted.min(1),
        "version_conflicts": 0,
        "noops": 0,
        "retries": {"bulk": 0, "search": 0},
        "throttled_millis": 0,
        "requests_per_second": -1.0,
        "throttled_until_millis": 0,
        "failures": [],
    })))
}
