//! MCP as stateless streamable HTTP, and upstream's routes for registering its tools.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderValue, StatusCode};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::{Value, json};

use super::Handler;
use crate::api::request::{self, Body, Member, Sender};
use crate::api::{Shared, ml};
use crate::core::error::Result;
use crate::core::limits;
use crate::runtime::McpCatalog;

pub fn all() -> Router<Shared> {
    let endpoint = |catalog| post(exchange).get(no_stream).layer(Extension(catalog));
    Router::new()
        .route("/mcp", endpoint(McpCatalog::Everything))
        .route("/mcp/", endpoint(McpCatalog::Everything))
        .route(&ml("mcp"), endpoint(McpCatalog::Registered))
        .route(&ml("mcp/tools/_list"), get(list))
        .route(&ml("mcp/tools/_register"), post(register))
        .route(&ml("mcp/tools/_update"), post(update))
        .route(&ml("mcp/tools/_remove"), post(remove))
}

/// A stateless server has nothing to say unasked.
async fn no_stream() -> StatusCode {
    StatusCode::METHOD_NOT_ALLOWED
}

async fn require_enabled(app: &Shared) -> Result<()> {
    app.engine.models.require_switched_on("mcp_server_enabled", "The MCP server").await
}

async fn exchange(
    State(app): State<Shared>,
    Extension(catalog): Extension<McpCatalog>,
    Sender(session): Sender,
    request: Request,
) -> Result<Response> {
    let caller = app.admission.admit(session).await?;
    if catalog == McpCatalog::Registered {
        caller.require_stored_access()?;
        require_enabled(&app).await?;
    }
    let (mut parts, body) = request.into_parts();
    let bytes = request::read(&parts.headers, body).await?;
    let complaint = request::parse(&bytes).map_or_else(
        |error| Some(error.message),
        |message| (!message.is_object()).then(|| "send one message, as an object".to_owned()),
    );
    if let Some(complaint) = complaint {
        return Ok(Json(json!({"jsonrpc": "2.0", "id": null, "error": {"code": -32700, "message": format!("Parse error: {complaint}")}})).into_response());
    }
    // Upstream's clients, and curl, do not say that they accept both.
    parts.headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    if parts.headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).is_some_and(request::is_json) {
        parts.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    }

    let handler = Handler {
        engine: app.engine.clone(),
        caller: caller.into(),
        catalog,
        span: tracing::Span::current(),
    };
    // masthand's own guard has already checked the host and the origin.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts()
        .with_max_request_body_bytes(limits::get().request_size);
    let _cancels_on_hang_up = config.cancellation_token.clone().drop_guard();
    let service = StreamableHttpService::new(
        move || Ok(handler.clone()),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    Ok(service
        .handle(Request::from_parts(parts, axum::body::Body::from(bytes)))
        .await
        .map(axum::body::Body::new))
}

fn done(app: &Shared, what: &str) -> Json<Value> {
    Json(json!({&app.engine.node_id: {what: true}}))
}

async fn list(State(app): State<Shared>, Member(caller): Member) -> Result<Json<Value>> {
    require_enabled(&app).await?;
    Ok(Json(json!({"tools": app.engine.mcp_tools(&caller).await?})))
}

async fn register(State(app): State<Shared>, Member(caller): Member, body: Body) -> Result<Json<Value>> {
    require_enabled(&app).await?;
    app.engine.register_mcp_tools(&body.required()?, &caller).await.map(|()| done(&app, "created"))
}

async fn update(State(app): State<Shared>, Member(caller): Member, body: Body) -> Result<Json<Value>> {
    require_enabled(&app).await?;
    app.engine.update_mcp_tools(&body.required()?, &caller).await.map(|()| done(&app, "updated"))
}

async fn remove(State(app): State<Shared>, Member(caller): Member, body: Body) -> Result<Json<Value>> {
    require_enabled(&app).await?;
    app.engine.remove_mcp_tools(body.required()?, &caller).await.map(|()| done(&app, "removed"))
}
