//! ML Commons' routes, and the shapes of its requests, replies and errors.

mod agents;
mod config;
mod containers;
mod context_management;
pub mod envelope;
mod execute;
mod fallback;
pub mod inference;
mod input;
mod insights;
mod mcp_tools;
mod memory;
mod models;
mod presentation;
pub mod settings;
mod stats;
mod stream;
mod tasks;
mod tools;

use axum::routing::{get, post, put};
use axum::{Router, middleware};
use tower_http::decompression::RequestDecompressionLayer;

use super::Shared;

pub const PREFIX: &str = "/_plugins/_ml/";

pub fn path(route: &str) -> String {
    format!("{PREFIX}{route}")
}

/// Adds what OpenSearch does on every route: gzip, `pretty`, `filter_path` and `format`. What passes
/// through to the cluster is not touched.
pub fn with_conventions(routes: Router<Shared>) -> Router<Shared> {
    routes
        .route_layer(RequestDecompressionLayer::new().pass_through_unaccepted(true))
        .route_layer(middleware::from_fn(presentation::apply))
}

pub fn routes(app: &Shared) -> Router<Shared> {
    let shared_with_the_cluster = models::routes()
        .merge(containers::routes(app))
        .route(&path("tasks/{id}"), get(tasks::get).delete(tasks::delete))
        .route(&path("tasks/{id}/_cancel"), post(tasks::cancel))
        .route(&path("tasks/{id}/_cancel_batch"), post(tasks::cancel));
    let own = Router::new()
        .route(&path("agents/_register"), post(agents::register))
        .route(&path("agents/_search"), get(agents::search).post(agents::search))
        .route(&path("agents/{id}"), put(agents::update).get(agents::get).delete(agents::delete))
        .route(&path("agents/{id}/_execute"), post(execute::agent))
        .route(&path("agents/{id}/_execute/stream"), post(stream::agent))
        .route(&path("config/{id}"), get(config::get))
        .route(&path("context_management"), get(context_management::list))
        .route(
            &path("context_management/{name}"),
            get(context_management::get)
                .post(context_management::create)
                .put(context_management::update)
                .delete(context_management::delete),
        )
        .route(&path("insights/{index}/{type}"), get(insights::get))
        .route(&path("index_insight_config"), get(insights::config).put(insights::configure))
        .route(&path("tools"), get(tools::list))
        .route(&path("tools/{type}"), get(tools::get))
        .route(&path("tools/_execute/{type}"), post(execute::tool))
        .route(&path("tasks/_search"), get(tasks::search).post(tasks::search))
        .route(&path("memory"), get(memory::list).post(memory::create))
        .route(&path("memory/_search"), get(memory::search).post(memory::search))
        .route(&path("memory/{id}"), get(memory::get).put(memory::update).delete(memory::delete))
        .route(&path("memory/{id}/messages"), get(memory::messages).post(memory::add_message))
        .route(&path("memory/{id}/_search"), get(memory::search_messages).post(memory::search_messages))
        .route(&path("memory/message/{id}"), get(memory::message).put(memory::update_message))
        .route(&path("memory/message/{id}/traces"), get(memory::traces))
        .route(&path("mcp/tools/_list"), get(mcp_tools::list))
        .route(&path("mcp/tools/_register"), post(mcp_tools::register))
        .route(&path("mcp/tools/_update"), post(mcp_tools::update))
        .route(&path("mcp/tools/_remove"), post(mcp_tools::remove))
        .route(&path("stats"), get(stats::get))
        .route(&path("stats/{names}"), get(stats::get))
        .route(&path("{nodes}/stats"), get(stats::get))
        .route(&path("{nodes}/stats/{names}"), get(stats::get));
    with_conventions(shared_with_the_cluster)
        .layer(middleware::from_fn_with_state(app.clone(), fallback::or_the_clusters))
        .merge(with_conventions(own))
}
