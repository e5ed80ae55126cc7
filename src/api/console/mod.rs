//! The console: pages made on the server from the tools' own answers, with no script.

mod agents;
mod chart;
mod lists;
mod overview;
mod page;

use axum::Router;
use axum::response::Redirect;
use axum::routing::get;
use http::header::CONTENT_TYPE;

use super::Shared;

const PAGES: [(&str, &str); 4] = [
    ("Overview", "/_masthand/"),
    ("Alerts", "/_masthand/alerts"),
    ("Anomalies", "/_masthand/anomalies"),
    ("Agents", "/_masthand/agents"),
];

pub fn routes() -> Router<Shared> {
    let style = || async { ([(CONTENT_TYPE, "text/css; charset=utf-8")], include_str!("style.css")) };
    Router::new()
        .route("/_masthand", get(|| async { Redirect::permanent("/_masthand/") }))
        .route("/_masthand/", get(overview::show))
        .route("/_masthand/alerts", get(lists::alerts))
        .route("/_masthand/anomalies", get(lists::anomalies))
        .route("/_masthand/agents", get(agents::list))
        .route("/_masthand/agents/{id}", get(agents::form).post(agents::run))
        .route("/_masthand/style.css", get(style))
}

/// A GET of one of these changes nothing, so a link in a ticket or a chat may lead to it.
pub fn is_page(path: &str) -> bool {
    let of_an_agent =
        path.strip_prefix("/_masthand/agents/").is_some_and(|id| !id.is_empty() && !id.contains('/'));
    of_an_agent || path == "/_masthand" || PAGES.iter().any(|(_, page)| *page == path)
}
