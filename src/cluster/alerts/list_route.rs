//! `GET _plugins/_alerting/monitors/alerts`: the only route that shows alerts to a caller who is
//! filtered by backend role. It takes few filters, hides lost shards and stops counting at 10,000.

use serde::Deserialize;

use super::document::Alert;
use super::query::{AlertQuery, Interpretation};
use crate::cluster::clause::Clause;
use crate::cluster::search::{Found, MAX_WINDOW};
use crate::cluster::{Request, Session};
use crate::core::error::Result;
use crate::core::gap::{Gap, Notes};
use crate::expr::uri::query_value;

const ROUTE: &str = "_plugins/_alerting/monitors/alerts";

#[derive(Deserialize)]
struct Listing {
    alerts: Vec<Alert>,
    #[serde(rename = "totalAlerts")]
    total: u64,
}

pub async fn list(session: &Session, query: &AlertQuery, meaning: &Interpretation) -> Result<Found<Alert>> {
    let filters = query.filters(meaning);
    let mut target = format!(
        "{ROUTE}?alertState={}&sortString={}&sortOrder={}&size={}&startIndex={}",
        query.state.unwrap_or("ALL"),
        query.sort.field,
        query.sort.order(),
        query.page.size,
        query.page.from,
    );
    if !filters.is_empty() {
        target += &format!("&searchString={}", query_value(&Clause::All(filters).to_lucene()));
    }
    let mut listing: Listing = session.fetch(Request::get(&target)).await?;
    // Naming the monitor hides its workflow alerts, but is the only way into its custom alert index.
    if let Some(monitor) = query.monitor.as_ref().filter(|_| listing.total == 0) {
        let id = meaning.monitors_so_named.iter().flatten().next().unwrap_or(monitor);
        listing = session.fetch(Request::get(format!("{target}&monitorId={}", query_value(id)))).await?;
    }
    let mut notes = Notes::default();
    if listing.total >= MAX_WINDOW.into() {
        notes.gap(Gap::Capped(
            "There are at least 10000 alerts: Alerting counts no further for this caller.".to_owned(),
        ));
    }
    if query.counted && listing.total > listing.alerts.len() as u64 {
        let sentence = "Alerting gives this caller no counts. Ask for each state or severity with size 0.";
        notes.gap(Gap::MissingDetails(sentence.to_owned()));
    }
    Ok(Found { total: listing.total, ..Found::whole(listing.alerts, notes) })
}

/// Fails unless the text parses by itself. Among other filters, `a) OR (b` would parse and widen them.
pub async fn require_parsable(session: &Session, text: &str) -> Result<()> {
    session
        .send(Request::get(format!("{ROUTE}?size=0&searchString={}", query_value(text))))
        .await?
        .success()
        .map(drop)
}
