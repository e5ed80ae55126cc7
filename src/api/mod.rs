//! The HTTP surface: ML Commons' routes, shapes and errors over the engine.

mod auth;
mod console;
mod listen;
mod mcp;
mod ml_commons;
mod operations;
mod proxy;
mod request;
mod service;

use std::sync::Arc;

pub use auth::{Admission, Keys};
use axum::routing::{get, post, put};
use axum::{Router, middleware};
use ml_commons::{agents, execute, memory, models, presentation, stats, stream, tasks, tools};
use service::Service;

pub use auth::origin::HostPolicy;
pub use mcp::serve_stdio;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tower_http::decompression::RequestDecompressionLayer;

use crate::cluster::Clusters;
use crate::runtime::Engine;

const ML: &str = "/_plugins/_ml/";

pub struct App {
    pub engine: Arc<Engine>,
    pub admission: Admission,
    pub clusters: Arc<Clusters>,
    pub hosts: HostPolicy,
}

type Shared = Arc<App>;

/// Serves until `shutdown` resolves and the requests in flight have been answered, and the
/// running tasks have ended.
pub async fn serve(
    app: App,
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    shutdown: impl Future<Output = ()>,
) {
    let engine = app.engine.clone();
    listen::accept(listener, tls, Service::new(Arc::new(app)), shutdown).await;
    engine.drained().await;
}

fn ml(route: &str) -> String {
    format!("{ML}{route}")
}

/// Only for masthand's own routes: what passes through is not touched.
fn with_conventions(routes: Router<Shared>) -> Router<Shared> {
    routes
        .route_layer(RequestDecompressionLayer::new().pass_through_unaccepted(true))
        .route_layer(middleware::from_fn(presentation::apply))
}

fn router(app: Shared) -> Router {
    let shared_with_ml_commons = models::routes()
        .route(&ml("tasks/{id}"), get(tasks::get).delete(tasks::delete))
        .route(&ml("tasks/{id}/_cancel"), post(tasks::cancel))
        .route(&ml("tasks/{id}/_cancel_batch"), post(tasks::cancel));
    let own = mcp::routes::all()
        .route("/_masthand/health", get(operations::health))
        .route("/_masthand/ready", get(operations::ready))
        .route("/_masthand/metrics", get(operations::metrics))
        .route(&ml("agents/_register"), post(agents::register))
        .route(&ml("agents/_search"), get(agents::search).post(agents::search))
        .route(&ml("agents/{id}"), put(agents::update).get(agents::get).delete(agents::delete))
        .route(&ml("agents/{id}/_execute"), post(execute::agent))
        .route(&ml("agents/{id}/_execute/stream"), post(stream::agent))
        .route(&ml("tools"), get(tools::list))
        .route(&ml("tools/{type}"), get(tools::get))
        .route(&ml("tools/_execute/{type}"), post(execute::tool))
        .route(&ml("tasks/_search"), get(tasks::search).post(tasks::search))
        .route(&ml("memory"), get(memory::list).post(memory::create))
        .route(&ml("memory/_search"), get(memory::search).post(memory::search))
        .route(&ml("memory/{id}"), get(memory::get).put(memory::update).delete(memory::delete))
        .route(&ml("memory/{id}/messages"), get(memory::messages).post(memory::add_message))
        .route(&ml("memory/{id}/_search"), get(memory::search_messages).post(memory::search_messages))
        .route(&ml("memory/message/{id}"), get(memory::message).put(memory::update_message))
        .route(&ml("memory/message/{id}/traces"), get(memory::traces))
        .route(&ml("stats"), get(stats::get))
        .route(&ml("stats/{names}"), get(stats::get))
        .route(&ml("{nodes}/stats"), get(stats::get))
        .route(&ml("{nodes}/stats/{names}"), get(stats::get));
    with_conventions(shared_with_ml_commons)
        .layer(middleware::from_fn_with_state(app.clone(), proxy::or_the_clusters))
        .merge(with_conventions(own))
        .merge(console::routes())
        .fallback(proxy::relay)
        .layer(middleware::from_fn_with_state(app.clone(), operations::observe))
        .with_state(app)
}
