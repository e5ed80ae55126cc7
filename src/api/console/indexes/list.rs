//! Streams or indexes as a table that can be sorted and searched.

use axum::response::Response;
use maud::{Markup, html};

use crate::api::console::parts::{self, badge};
use crate::api::console::visit::Visit;
use crate::core::error::Result;
use crate::runtime::Look;
use crate::triage::words::count;
use crate::views::indexes::{self, COLUMNS, Choice, Figures, Health, Row};

const PAGE: usize = 50;

pub async fn show(visit: Visit) -> Response {
    let look = visit.reader().look().await;
    let controls = html! {
        (visit.field("Name", "search", "a word, or logs-*"))
        (visit.choice("List", "list", &["streams", "indexes"]))
        (visit.choice("Sort", "sort", &sorts()))
    };
    let content = look.as_ref().map_err(Clone::clone).and_then(|look| results(&visit, look));
    super::page(&visit, "Indexes", visit.filters(controls, "Show"), super::read_at(&look), content)
}

/// The first is the default.
fn sorts() -> Vec<&'static str> {
    let mut words = Vec::from(COLUMNS.map(|(_, word)| word));
    words.sort_by_key(|word| *word != "size");
    words
}

fn results(visit: &Visit, look: &Look) -> Result<Markup> {
    let choice = Choice::read(visit.given("search"), visit.given("sort"), "Sort")?;
    let each_index = visit.given("list").is_some_and(|list| list.eq_ignore_ascii_case("indexes"));
    let (all, notes) = indexes::rows(&look.facts)?;
    let (rows, skip) = (choice.apply(all, each_index), visit.skip()?);
    let pager =
        visit.pager(skip, PAGE as u64, rows.len() as u64, if each_index { "index" } else { "stream" });
    let heading = |title: &str, word: &str| {
        let is_current = visit.given("sort").unwrap_or("size") == word;
        let next = if is_current { format!("-{word}") } else { word.to_owned() };
        html! { a href=(visit.link_with(&[("sort", Some(&next)), ("skip", None)])) aria-current=[(choice.sort == word).then_some("true")] { (title) } }
    };
    let name = |row: &Row| {
        html! {
            a href=(visit.links().to_item("indexes", &row.figures.name, &[])) { (row.figures.name) }
            @if row.indexes.len() > 1 { " " span.quiet.small { (count(row.indexes.len(), "index")) } }
        }
    };
    let shown =
        Vec::from_iter(rows.iter().skip(skip as usize).take(PAGE).map(|row| (name(row), &row.figures)));
    Ok(html! {
        (parts::notes(&notes.sentences()))
        @if rows.is_empty() {
            p.card.empty { @if visit.given("search").is_some() { "No stream, index or alias has such a name." } @else { "The cluster lists no index." } }
        } @else {
            (pager)
            (table(heading, &shown, look.facts.gathered_at))
            @if shown.len() > 10 { (pager) }
            p.quiet.small { "Rates are those of the moment. Growth is estimated from sizes and ages. Failures are those on shards, and include version conflicts." }
        }
    })
}

/// Each row is what its first cell shows, with its figures.
pub fn table(heading: impl Fn(&str, &str) -> Markup, rows: &[(Markup, &Figures)], now: i64) -> Markup {
    let tone = |health| match health {
        Health::Red => "critical",
        Health::Yellow => "warning",
        Health::Green => "ok",
        Health::Closed => "muted",
    };
    html! {
        div.card.flush {
            table.rows.figures {
                thead { tr { @for (title, word) in COLUMNS { th scope="col" { (heading(title, word)) } } } }
                tbody {
                    @for (name, figures) in rows {
                        tr {
                            td.whole { (name) }
                            @for ((title, word), text) in COLUMNS.iter().zip(figures.cells(now)).skip(1) {
                                td.short[*word != "latency"] data-label=(title) { @if *word == "health" { (badge(tone(figures.health), &text)) } @else { (text) } }
                            }
                        }
                    }
                }
            }
        }
    }
}
