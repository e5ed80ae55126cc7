//! The console: pages that are made on the server. One small script adds refreshing and copying.

mod agents;
mod ask;
mod chart;
mod controls;
mod findings;
mod frame;
mod history;
mod incident;
mod indexes;
mod lists;
mod logs;
mod mutes;
mod nodes;
mod overview;
mod parts;
mod repairs;
mod rows;
mod runs;
mod top;
mod visit;

use axum::extract::Request;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{any, get};
use axum::{Extension, Router};
use http::header::{ACCEPT, CACHE_CONTROL, CONTENT_TYPE};

use super::Shared;
use super::ml_commons::envelope;
use crate::core::error::Error;

const ROOT: &str = "/_masthand/";
const PAGES: [&str; 12] = [
    "alerts",
    "anomalies",
    "logs",
    "history",
    "indexes",
    "shards",
    "top",
    "mutes",
    "runs",
    "nodes",
    "agents",
    "ask",
];
/// These are followed by an ID.
const FOLDERS: [&str; 6] = ["agents", "findings", "incidents", "indexes", "nodes", "runs"];

pub fn routes() -> Router<Shared> {
    let pages = [
        ("alerts", get(lists::alerts)),
        ("anomalies", get(lists::anomalies)),
        ("logs", get(logs::show)),
        ("history", get(history::show)),
        ("indexes", get(indexes::list)),
        ("indexes/{id}", get(indexes::stream)),
        ("shards", get(indexes::shards)),
        ("top", get(top::show)),
        ("mutes", get(mutes::show).post(mutes::change)),
        ("nodes", get(nodes::show)),
        ("findings/{id}", get(findings::show)),
        ("incidents/{id}", get(incident::show)),
        ("nodes/{id}", get(repairs::node)),
        ("runs", get(repairs::list).post(repairs::begin)),
        ("runs/{id}", get(repairs::show).post(repairs::tidy)),
        ("agents", get(agents::list)),
        ("agents/{id}", get(agents::show).post(agents::run)),
        ("ask", get(ask::show).post(ask::run)),
    ];
    let mut router = Router::new();
    for (path, page) in pages {
        router = router.route(&format!("{ROOT}{path}/"), page.clone()).route(&format!("{ROOT}{path}"), page);
    }
    router
        .route("/_masthand", get(to_overview))
        .route(ROOT, get(overview::show))
        .route("/_masthand/style.css", get(|| file("text/css; charset=utf-8", include_str!("style.css"))))
        .route(
            "/_masthand/script.js",
            get(|| file("text/javascript; charset=utf-8", include_str!("script.js"))),
        )
        .route("/_masthand/{*unknown}", any(not_found))
        .layer(Extension(runs::Runs::default()))
}

/// A GET of one of these changes nothing, so a link in a ticket or a chat may lead to it.
pub fn is_page(path: &str) -> bool {
    let Some(page) = path.strip_prefix(ROOT) else { return path == "/_masthand" };
    let page = page.strip_suffix('/').unwrap_or(page);
    match page.split_once('/') {
        Some((folder, id)) => FOLDERS.contains(&folder) && !id.is_empty() && !id.contains('/'),
        None => page.is_empty() || PAGES.contains(&page),
    }
}

async fn to_overview(request: Request) -> Redirect {
    Redirect::permanent(&request.uri().query().map_or(ROOT.to_owned(), |query| format!("{ROOT}?{query}")))
}

/// A browser asks again each time, so that it never pairs an old script with a new release's pages.
async fn file(content_type: &'static str, text: &'static str) -> Response {
    ([(CONTENT_TYPE, content_type), (CACHE_CONTROL, "no-cache")], text).into_response()
}

/// A browser gets a page with the way back, and a program gets OpenSearch's answer.
async fn not_found(request: Request) -> Response {
    let accepted = request.headers().get(ACCEPT).and_then(|types| types.to_str().ok());
    if !accepted.is_some_and(|types| types.contains("text/html")) {
        return envelope::no_handler(&request);
    }
    frame::refusal("No such page", Error::not_found("The console has no page at this address."))
}
