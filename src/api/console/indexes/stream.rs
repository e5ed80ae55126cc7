//! One stream: the way of its documents, its indexes and shards, and its history.

use std::collections::BTreeSet;

use axum::response::Response;
use maud::{Markup, html};

use super::{list, read_at, shards};
use crate::api::console::chart::record;
use crate::api::console::history::{self, happenings};
use crate::api::console::parts::{self, badge};
use crate::api::console::visit::Visit;
use crate::api::request::Id;
use crate::core::error::{Error, Result, excerpt};
use crate::triage::facts::ClusterFacts;
use crate::triage::facts::indexes::{INGEST_PIPELINES, SEARCH_PIPELINE};
use crate::triage::words::count;
use crate::views::indexes::{self, Row};

const MOST_INDEXES: usize = 50;

/// What is shown of a stream as it is now, and the names by which its history is chosen.
struct Present {
    name: String,
    names: BTreeSet<String>,
    way: Markup,
    contents: Markup,
}

pub async fn show(visit: Visit, Id(name): Id) -> Response {
    let look = visit.reader().look().await;
    let found = look.as_ref().map_err(Clone::clone).and_then(|look| present(&visit, &look.facts, &name));
    let Present { name, names, way, contents } = match found {
        Ok(present) => present,
        Err(error) => return visit.failure(&name, &error),
    };
    // The watcher's next sample waits for whoever holds its last.
    let read_at = read_at(&look);
    drop(look);
    let past = Box::pin(past(&visit, &name, &names)).await;
    let past = past.unwrap_or_else(|error| html! { p.note { "Its history is not known. " (error.message) } });
    let content =
        html! { (way) (contents) div.heading.rest { h2 { "Over time" } (visit.ranges(None)) } (past) };
    super::page(&visit, &name, html! {}, read_at, Ok(content))
}

/// `name` is that of the stream, or of one of its indexes or aliases.
fn present(visit: &Visit, facts: &ClusterFacts, name: &str) -> Result<Present> {
    let (rows, notes) = indexes::rows(facts)?;
    let is_part = |row: &&Row| {
        row.indexes.iter().any(|index| index.name == name) || row.aliases.iter().any(|alias| alias == name)
    };
    let row = rows.iter().find(|row| row.figures.name == name).or_else(|| rows.iter().find(is_part));
    let row = row.ok_or_else(|| {
        Error::not_found(format!("The cluster lists no stream, index or alias [{}].", excerpt(name)))
    })?;
    let members = BTreeSet::from_iter(row.indexes.iter().map(|index| index.name.as_str()));
    let (way, mut names) = way(facts, row);
    names.extend(members.iter().map(ToString::to_string).chain([row.figures.name.clone()]));

    let mut lines = Vec::from_iter(
        (members.len() > 1)
            .then(|| (html! { strong { "All " (count(members.len(), "index")) } }, &row.figures)),
    );
    lines.extend(row.indexes.iter().rev().take(MOST_INDEXES).map(|index| (html! { (index.name) }, index)));
    let all = visit.links().to(
        "indexes",
        &[("list", Some("indexes")), ("search", Some(&row.figures.name)), ("sort", Some("-age"))],
    );
    let contents = html! {
        h2 { "Indexes" span.hint { " the newest first" } }
        (parts::notes(&notes.sentences()))
        (list::table(|title, _| html! { (title) }, &lines, facts.gathered_at))
        @if members.len() > MOST_INDEXES { p.small { a href=(all) { "All " (members.len()) " indexes" } } }
        h2 { "Shards" }
        (shards::draw(facts, |index| members.contains(index), visit.links(), false)?)
    };
    Ok(Present { name: row.figures.name.clone(), names, way, contents })
}

/// Draws what the stream's requests pass through, and returns the names of all that.
fn way(facts: &ClusterFacts, row: &Row) -> (Markup, BTreeSet<String>) {
    let catalog = facts.catalog();
    let streams = facts.streams(&catalog);
    let Some(stream) = streams.named(&row.figures.name) else { return (html! {}, BTreeSet::new()) };
    let setting = |name: &str| {
        facts.index_settings.optional()?.value(stream.live, name).filter(|name| *name != "_none")
    };
    let pipelines = facts.pipelines.optional();
    let mut ingest = Vec::new();
    for name in INGEST_PIPELINES.into_iter().filter_map(setting) {
        let is_missing = pipelines.is_some_and(|all| !all.0.contains_key(name));
        let called =
            pipelines.into_iter().flat_map(|all| all.reached_from(name)).filter(|other| *other != name);
        ingest.push(html! { code { (name) } @if is_missing { " " (badge("critical", "missing")) } @for other in called { " → " code { (other) } } });
    }
    let code = |name: &str| html! { code { (name) } };
    let making =
        facts.templates.optional().into_iter().flat_map(|all| all.making(stream.name_for_templates()));
    let alias = |name: &&str| {
        let own = facts.aliases.optional().and_then(|all| all.get(*name));
        let options = own.and_then(|own| own.options.get(stream.live)?.split(" (").next());
        html! { code { (name) } @if own.is_some_and(|own| own.write_index.is_some()) { " for writes" } @if let Some(options) = options { " with " (options) } }
    };
    let stages = [
        (
            "Templates",
            Vec::from_iter(making.map(|template| code(&template.name))),
            facts.templates.error().is_none(),
        ),
        ("Ingest pipelines", ingest, facts.index_settings.error().is_none()),
        ("Aliases", Vec::from_iter(stream.aliases.iter().map(alias)), facts.names.error().is_none()),
        ("Live index", vec![code(stream.live)], true),
        (
            "Search pipeline",
            Vec::from_iter(setting(SEARCH_PIPELINE).map(code)),
            facts.index_settings.error().is_none(),
        ),
    ];
    let drawn = html! {
        ol.way aria-label="Its way" {
            @for (title, parts, is_known) in stages {
                li.card {
                    p.quiet.small { (title) }
                    @if parts.is_empty() { p.quiet { @if is_known { "none" } @else { "not known" } } }
                    @for part in parts { p { (part) } }
                }
            }
        }
    };
    (drawn, facts.way_of(stream).into_iter().map(str::to_owned).collect())
}

async fn past(visit: &Visit, stream: &str, names: &BTreeSet<String>) -> Result<Markup> {
    let (mut reading, notes) = history::read_period(visit, Some(stream)).await?;
    reading.changes.retain(|change| names.contains(&change.subject));
    reading.findings.retain(|past| past.finding.subjects.iter().any(|subject| names.contains(subject)));
    Ok(html! {
        (parts::notes(&notes.sentences()))
        (record::draw(&reading, visit.links(), None))
        h2 { "Its changes and incidents" span.hint { " the newest first" } }
        (happenings(&reading, visit.links()))
    })
}
