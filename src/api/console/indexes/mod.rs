//! The pages about what the cluster holds: the list of streams, one stream, and the map of shards.

mod list;
mod shards;
mod stream;

use axum::response::Response;
pub use list::show as list;
use maud::{Markup, html};
pub use shards::show as shards;
pub use stream::show as stream;

use super::parts;
use super::visit::Visit;
use crate::core::error::Result;
use crate::runtime::Look;

/// Returns when the facts were read, unless that was for this page.
fn read_at(look: &Result<Look>) -> Option<i64> {
    look.as_ref().ok().filter(|look| look.age().is_some()).map(|look| look.facts.gathered_at)
}

/// Returns a page that refreshes itself, and shows how old its facts are.
fn page(
    visit: &Visit,
    title: &str,
    controls: Markup,
    read_at: Option<i64>,
    content: Result<Markup>,
) -> Response {
    let content = html! {
        div.heading { h1 { (title) } (parts::age_of(read_at)) }
        (controls)
        (parts::live(content.unwrap_or_else(|error| parts::problem(&error))))
    };
    visit.page(title, content)
}
