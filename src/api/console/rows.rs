//! A table of alerts or of anomalies. Each row leads to its source's other rows, and to its logs.

use maud::{Markup, html};
use serde_json::Value;

use super::parts::{badge, bar, typed_time};
use super::visit::Links;
use crate::time::{MINUTE, Time};
use crate::views::Subject;

/// An alert can end in the run after it began, and a shorter window has too few lines to compare.
const SHORTEST_WINDOW: i64 = MINUTE;

/// `link_to_source` returns the address of the list that has only the monitor or detector of that ID.
pub fn table(
    subject: Subject,
    items: &[Value],
    links: Links,
    link_to_source: impl Fn(&str) -> String,
) -> Markup {
    let cell = |column: &str, text: &str, item: &Value| match column {
        "State" => badge(&text.to_ascii_lowercase(), text),
        "Grade" => {
            html! { span.grade { strong { (text) } (bar("anomaly", item["grade"].as_f64().unwrap_or(0.0), None)) } }
        }
        "Monitor" | "Detector" => {
            html! { a href=(link_to_source(source_id(item).unwrap_or(text))) { (text) } }
        }
        _ => html! { (text) },
    };
    html! {
        div.card.flush {
            table.rows {
                thead { tr { @for column in subject.columns() { th scope="col" { (column) } } th scope="col" { "Compare" } } }
                tbody {
                    @for item in items {
                        tr {
                            @for (column, text) in subject.columns().iter().zip(subject.row(item)) {
                                td.short[text.len() <= 16] data-label=(column) { @if !text.is_empty() { (cell(column, &text, item)) } }
                            }
                            td.short data-label="Compare" { @if let Some(address) = logs_of(subject, item, links) { a href=(address) { "Logs" } } }
                        }
                    }
                }
            }
        }
    }
}

/// A link goes by ID, because older alerts keep the name that their monitor had then.
fn source_id(item: &Value) -> Option<&str> {
    ["detector_id", "monitor_id", "workflow_id"].iter().find_map(|field| item[field].as_str())
}

fn logs_of(subject: Subject, item: &Value, links: Links) -> Option<String> {
    let id = source_id(item)?;
    let (start, end) = subject.period(item)?;
    Some(link_to_logs(links, subject, id, start.millis(), end.map(Time::millis)))
}

/// Returns the address of the log comparison for a monitor's or a detector's own indexes, in a window that may still be open.
pub fn link_to_logs(links: Links, subject: Subject, source_id: &str, start: i64, end: Option<i64>) -> String {
    let since = typed_time(start);
    let until = end.map(|end| typed_time(end.max(start.saturating_add(SHORTEST_WINDOW))));
    links.to(
        "logs",
        &[(subject.source_field(), Some(source_id)), ("since", Some(&since)), ("until", until.as_deref())],
    )
}
