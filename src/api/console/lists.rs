//! The lists of alerts and of anomalies.

use axum::response::Response;
use maud::{Markup, html};

use super::page::{self, Visit};
use crate::views::{Listing, Subject};

const PAGE: u64 = 50;
/// A link to another page of a list repeats these fields of its form.
const FIELDS: [&str; 7] = ["state", "severity", "search", "detector", "grade", "since", "until"];

pub async fn alerts(visit: Visit) -> Response {
    let controls = html! {
        (visit.choice("State", "state", &["all", "active", "acknowledged", "completed", "error", "deleted", "audit"]))
        (visit.choice("Severity", "severity", &["all", "1", "2", "3", "4", "5"]))
        (visit.field("Monitor or trigger", "search", "words"))
    };
    let given = |name| visit.given(name).map(str::to_owned);
    let parameters = vec![
        ("alertState", given("state")),
        ("severityLevel", given("severity")),
        ("searchString", given("search")),
        ("startTime", visit.time("since")),
        ("endTime", visit.time("until")),
        ("sortString", Some("start_time".to_owned())),
        ("sortOrder", Some("desc".to_owned())),
    ];
    list(&visit, "Alerts", Subject::Alerts, controls, parameters).await
}

pub async fn anomalies(visit: Visit) -> Response {
    let controls = html! { (visit.field("Detector", "detector", "name or ID")) (visit.field("Lowest grade", "grade", "0 to 1")) };
    let parameters = vec![
        ("detectorId", visit.given("detector").map(str::to_owned)),
        ("anomalyGradeThreshold", visit.given("grade").map(str::to_owned)),
        ("dataStartTime", visit.time("since")),
        ("dataEndTime", visit.time("until")),
    ];
    list(&visit, "Anomalies", Subject::Anomalies, controls, parameters).await
}

async fn list(
    visit: &Visit,
    title: &str,
    subject: Subject,
    controls: Markup,
    mut parameters: Vec<(&str, Option<String>)>,
) -> Response {
    parameters
        .extend([("size", Some(PAGE.to_string())), ("startIndex", visit.given("skip").map(str::to_owned))]);
    let asked = visit.ask::<Listing>(subject.tool(), parameters).await;
    let content = html! {
        h1 { (title) }
        (visit.filters(html! { (controls) (visit.field("Since", "since", "2h, 7d or a date")) (visit.field("Until", "until", "now")) }))
        @match &asked {
            Err(error) => (page::problem(error)),
            Ok((listing, notes)) => { (page::notes(notes)) (table(visit, subject, listing)) }
        }
    };
    visit.page(title, content)
}

fn table(visit: &Visit, subject: Subject, listing: &Listing) -> Markup {
    let skipped: u64 = visit.given("skip").and_then(|skip| skip.parse().ok()).unwrap_or(0);
    let skipping = |skip: u64| {
        let skip = skip.to_string();
        visit.link(
            "",
            &[&FIELDS.map(|name| (name, visit.given(name)))[..], &[("skip", Some(&*skip))]].concat(),
        )
    };
    let rows: Vec<_> = subject.distinct(listing.items.iter()).collect();
    html! {
        @if !rows.is_empty() {
            div.card.scroll tabindex="0" {
                table {
                    thead { tr { @for column in subject.columns() { th scope="col" { (column) } } } }
                    tbody {
                        @for item in &rows {
                            tr class=[item["state"].as_str().map(str::to_ascii_lowercase)] { @for cell in subject.row(item) { td.short[cell.len() <= 20] { (cell) } } }
                        }
                    }
                }
            }
        }
        p.pager {
            span { (listing.tally(subject)) @if rows.len() < listing.items.len() { "; those that are stored twice are shown once" } "." }
            @if skipped > 0 { a href=(skipping(skipped.saturating_sub(PAGE))) { "Newer" } }
            @if skipped + PAGE < listing.total { a href=(skipping(skipped + PAGE)) { "Older" } }
        }
    }
}
