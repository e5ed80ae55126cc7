//! The HTTP surface: ML Commons' routes, shapes and errors over the engine.

mod agents;
mod envelope;
mod execute;
mod origin;
mod request;

use std::sync::Arc;

use axum::extract::Request;
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use serde_json::json;
use tokio::net::TcpListener;
use tower_http::decompression::RequestDecompressionLayer;

use crate::agent::Engine;
use crate::cluster::Cluster;
pub use origin::HostPolicy;

pub struct App {
    pub engine: Engine,
    pub cluster: Arc<Cluster>,
    pub hosts: HostPolicy,
}

type Shared = Arc<App>;

/// Serves until `shutdown` resolves and the requests in flight have been answered.
pub async fn serve(
    app: App,
    listener: TcpListener,
    shutdown: impl Future<Output = ()> + Send + 'static,
) -> std::io::Result<()> {
    let listener =
        axum::serve::ListenerExt::tap_io(listener, |connection| drop(connection.set_nodelay(true)));
    axum::serve(listener, router(Arc::new(app))).with_graceful_shutdown(shutdown).await
}

fn router(app: Shared) -> Router {
    let routes = Router::new()
        .route(
            "/_masthand/health",
            get(async || Json(json!({"status": "ok", "version": env!("CARGO_PKG_VERSION")}))),
        )
        .route("/_plugins/_ml/agents/_register", post(agents::register))
        .route("/_plugins/_ml/agents/{id}", get(agents::get).delete(agents::delete))
        .route("/_plugins/_ml/agents/{id}/_execute", post(execute::agent))
        .route("/_plugins/_ml/tools/_execute/{type}", post(execute::tool))
        .layer(RequestDecompressionLayer::new().pass_through_unaccepted(true))
        .fallback(no_handler)
        .with_state(app.clone());
    // Around the routes rather than on them, because the router adds `Allow` last of all.
    Router::new()
        .fallback_service(routes)
        .layer(middleware::from_fn(envelope::explain_wrong_method))
        .layer(middleware::from_fn_with_state(app, origin::guard))
}

async fn no_handler(request: Request) -> Response {
    envelope::no_handler(&request)
}
