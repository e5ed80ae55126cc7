//! The routes for memory containers and the memories in them.

mod retention;

use std::time::Instant;

use axum::extract::{FromRequestParts, Path, RawPathParams, Request, State};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use http::Uri;
use http::request::Parts;
use serde::Deserialize;
use serde_json::{Value, json};

use super::envelope::{scored_result, search_result, with_notes, write_result};
use super::fallback::{Standing, search_both, search_merged};
use super::path;
use crate::api::Shared;
use crate::api::request::{Body, Id, Member, Query, Sender};
use crate::core::error::{Code, Error, Result, excerpt};
use crate::expr::lenient;
use crate::resources::Caller;
use crate::resources::containers::{Container, ContainerFields, MemoryType, WorkingMemory};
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
        .route(&route("_retention/_execute"), post(retention::execute))
        .route(&route("_retention/_dry_run"), post(retention::dry_run_of_all))
        .route(&route("{id}/_retention/_dry_run"), post(retention::dry_run))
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
        .route_layer(middleware::from_fn_with_state(app.clone(), final_if_own))
}

/// The cluster still has the original of an imported container. It must neither answer for what was deleted
/// here, nor be sent a second delete.
async fn final_if_own(
    State(app): State<Shared>,
    segments: RawPathParams,
    request: Request,
    next: Next,
) -> Result<Response> {
    let mut response = next.run(request).await;
    let id = segments.iter().find_map(|(name, value)| (name == "id").then_some(value));
    if let Some(id) = id
        && response.status().is_client_error()
        && app.engine.containers.is_own(id).await?
    {
        response.extensions_mut().insert(Standing::Final);
    }
    Ok(response)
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

/// Returns a note for each member of a request that is not among the `known` ones.
fn notes_on_unknown(given: &Value, known: impl Fn(&str) -> bool) -> Vec<String> {
    let members = given.as_object().into_iter().flatten();
    let unknown = members.filter(|(name, value)| !value.is_null() && !known(name));
    unknown.map(|(name, _)| format!("[{}] has no effect on masthand.", excerpt(name))).collect()
}

fn notes_on_container(request: &Value, fields: &ContainerFields) -> Vec<String> {
    let known = ["name", "description", "backend_roles", "configuration", "memory_container_id"];
    let configuration = json!(fields.configuration);
    let mut notes = notes_on_unknown(request, |name| known.contains(&name));
    notes.extend(notes_on_unknown(&request["configuration"], |name| configuration.get(name).is_some()));
    notes
}

async fn create(State(app): State<Shared>, Member(caller): Member, body: Body) -> Result<Response> {
    let request = required(body)?;
    let fields: ContainerFields = lenient::read(&request)?;
    let (container, chosen_id) = (fields.to_container()?, fields.chosen_id()?);
    app.engine.require_models(&fields, &caller).await?;
    let id = app.engine.containers.create(container, chosen_id, &caller).await?;
    let reply = Json(json!({"memory_container_id": id, "status": "created"}));
    Ok(with_notes(reply, &notes_on_container(&request, &fields)))
}

async fn read(State(app): State<Shared>, Member(caller): Member, Id(id): Id) -> JsonReply {
    Ok(Json(json!(app.engine.containers.get(&id, &caller).await?.body)))
}

async fn search(State(app): State<Shared>, Member(caller): Member, body: Body) -> Result<Response> {
    let body = required_search(body)?;
    let search = |of_cluster| app.engine.containers.search(&body, of_cluster, &caller);
    if app.engine.containers.may_hide_any().await? {
        return search_merged("memory_containers", INDEX, &body, search, &caller).await;
    }
    search_both("memory_containers", INDEX, &body, search, &caller).await
}

async fn update(
    State(app): State<Shared>,
    Member(caller): Member,
    Id(id): Id,
    body: Body,
) -> Result<Response> {
    let request = required(body)?;
    let fields: ContainerFields = lenient::read(&request)?;
    app.engine.containers.get(&id, &caller).await?;
    app.engine.require_models(&fields, &caller).await?;
    let revision = app.engine.containers.update(&id, &request, &caller).await?;
    let reply = without_refresh(write_result(INDEX, &id, "updated", revision));
    Ok(with_notes(reply, &notes_on_container(&request, &fields)))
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
    let request = required(body)?;
    let memory: WorkingMemory = lenient::read(&request)?;
    let read = json!(memory);
    let mut notes = notes_on_unknown(&request, |name| read.get(name).is_some() || name == "pinned");
    let added = app.engine.add_memory(&id, memory, caller).await?;
    notes.extend(added.notes.sentences());
    let reply = match added.session_id {
        Some(session_id) => json!({"session_id": session_id, "working_memory_id": added.id}),
        None => json!({"working_memory_id": added.id}),
    };
    Ok(with_notes(Json(reply), &notes))
}

async fn create_session(State(app): State<Shared>, memories: Memories, body: Body) -> JsonReply {
    memories.require_type(MemoryType::Sessions)?;
    let session = lenient::read(&required(body)?)?;
    let (id, is_new) =
        app.engine.containers.create_session(&memories.container, session, &memories.caller).await?;
    Ok(Json(json!({"session_id": id, "status": if is_new { "created" } else { "exists" }})))
}

async fn read_memory(State(app): State<Shared>, memories: Memories) -> JsonReply {
    Ok(Json(memories.named(&app).await?.body))
}

async fn update_memory(State(app): State<Shared>, memories: Memories, body: Body) -> JsonReply {
    let Memories { caller, container, memory_type, memory_id } = &memories;
    let revision =
        app.engine.update_memory(container, *memory_type, memory_id, &required(body)?, caller).await?;
    Ok(write_result(&memories.index(), memory_id, "updated", revision))
}

async fn delete_memory(State(app): State<Shared>, memories: Memories) -> JsonReply {
    let memory = memories.named(&app).await?;
    let revision = app.engine.containers.delete_memory(memories.memory_type, &memory).await?;
    Ok(without_refresh(write_result(&memories.index(), &memories.memory_id, "deleted", revision)))
}

async fn search_memories(State(app): State<Shared>, memories: Memories, body: Body) -> Result<Response> {
    let started = Instant::now();
    let Memories { caller, container, memory_type, .. } = &memories;
    let containers = &app.engine.containers;
    let search = required_search(body)?;
    // These come first, or an inference that ends meanwhile would be in neither the hits nor the notes.
    let notes = match memory_type {
        MemoryType::LongTerm => containers.missing_inferences(&container.id, &[], caller).await?.sentences(),
        _ => Vec::new(),
    };
    let matches = containers.search_memories(&container.id, *memory_type, &search, caller).await?;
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
