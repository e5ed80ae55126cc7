//! MCP as stateless streamable HTTP.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Extension, Json, Router};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderValue, StatusCode};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::json;

use super::Handler;
use crate::api::request::{self, Sender};
use crate::api::{Shared, ml_commons};
use crate::core::error::{Code, Result};
use crate::core::memory::Account;
use crate::resources::models::Feature;

use crate::runtime::McpCatalog;

pub fn routes() -> Router<Shared> {
    let endpoint = |catalog| post(exchange).get(no_stream).layer(Extension(catalog));
    Router::new()
        .route("/mcp", endpoint(McpCatalog::Everything))
        .route("/mcp/", endpoint(McpCatalog::Everything))
        .route(&ml_commons::path("mcp"), endpoint(McpCatalog::Registered))
}

/// Refuses to open an event stream, because a stateless server sends only replies.
async fn no_stream() -> StatusCode {
    StatusCode::METHOD_NOT_ALLOWED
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
        app.engine.models.require_switched_on(Feature::McpServer).await?;
    }
    let limits = &app.engine.limits;
    let (mut parts, body) = request.into_parts();
    let bytes = request::read(&parts.headers, body, limits).await?;
    let complaint = match request::parse(&bytes, limits) {
        Ok(message) => (!message.is_object()).then(|| "send one message, as an object".to_owned()),
        Err(error) if error.code == Code::Throttled => return Err(error),
        Err(error) => Some(error.message),
    };
    if let Some(complaint) = complaint {
        let error = json!({"code": -32700, "message": format!("Parse error: {complaint}")});
        return Ok(Json(json!({"jsonrpc": "2.0", "id": null, "error": error})).into_response());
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
        account: Account::current(),
    };
    // masthand's own guard has already checked the host and the origin.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts()
        .with_max_request_body_bytes(limits.request_size);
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
