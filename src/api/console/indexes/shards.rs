//! The map of shards by node. It is for seeing, and changes go through remedies.

use std::collections::BTreeMap;

use axum::response::Response;
use maud::{Markup, html};

use crate::api::console::parts::{self, badge};
use crate::api::console::visit::{Links, Visit};
use crate::core::error::Result;
use crate::expr::java::byte_size;
use crate::expr::number::grouped;
use crate::triage::facts::ClusterFacts;
use crate::triage::words::{count, first_of};
use crate::views::indexes::Choice;
use crate::views::shards::{self, Condition, Map, Shard};

/// A page draws about this many shards, however many there are.
const MOST_DRAWN: usize = 3000;
const MOST_REASONS: usize = 30;
const KEYS: [(&str, &str); 5] = [
    ("critical", "unassigned"),
    ("warning", "recovering or moving"),
    ("anomaly", "hot"),
    ("error", "primary"),
    ("muted", "replica"),
];

pub async fn show(visit: Visit) -> Response {
    let look = visit.reader().look().await;
    let content = look.as_ref().map_err(Clone::clone).and_then(|look| {
        let choice = Choice::read(visit.given("search"), None, "Sort")?;
        draw(&look.facts, |index| choice.fits(index), visit.links(), true)
    });
    super::page(
        &visit,
        "Shards",
        visit.filters(visit.field("Index", "search", "a word, or logs-*"), "Show"),
        super::read_at(&look),
        content,
    )
}

fn tone(shard: &Shard) -> &'static str {
    match shard.condition {
        Condition::Unassigned => "critical",
        Condition::Recovering | Condition::Moving => "warning",
        Condition::Hot => "anomaly",
        Condition::Started if shard.is_primary => "error",
        Condition::Started => "muted",
    }
}

fn name(shard: &Shard) -> String {
    format!("{}[{}] {}", shard.index, shard.number, if shard.is_primary { "primary" } else { "replica" })
}

pub fn draw(
    facts: &ClusterFacts,
    is_wanted: impl Fn(&str) -> bool,
    links: Links,
    with_empty_nodes: bool,
) -> Result<Markup> {
    let mut map = shards::map(facts, is_wanted)?;
    map.retain(|_, shards| with_empty_nodes || !shards.is_empty());
    let most = (MOST_DRAWN / map.len().max(1)).max(20);
    let mut notes = Vec::new();
    if facts.state.optional().is_some_and(|state| !state.is_settled()) {
        notes.push("There is no cluster manager, so this map may be out of date or incomplete.".to_owned());
    }
    if facts.window().map_or(true, |window| !window.latest.silent.is_empty()) {
        notes.push("Not every node gave statistics, so sizes and hot shards may be missing.".to_owned());
    }
    Ok(html! {
        (parts::notes(&notes))
        (reasons(&map, links))
        p.legend { @for (tone, word) in KEYS { span class={ "key " (tone) } { (word) } } }
        div.fields { @for (node, shards) in &map { (card(*node, shards, most, links)) } }
    })
}

/// Lists the shards that are not merely started. Those with one reason share a line.
fn reasons(map: &Map, links: Links) -> Markup {
    let mut by_reason: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (node, shards) in map {
        for shard in shards.iter().take_while(|shard| shard.condition != Condition::Started) {
            by_reason.entry((shard.condition, &shard.why, *node)).or_default().push(shard);
        }
    }
    html! {
        @if !by_reason.is_empty() {
            ul.card.lines {
                @for ((condition, why, node), shards) in by_reason.iter().take(MOST_REASONS) {
                    li {
                        (badge(tone(shards[0]), (*condition).into())) " " strong { (first_of(5, shards.iter().map(|shard| name(shard)))) }
                        @if let Some(node) = node { " on " (node) } ". " (why)
                    }
                }
                @if by_reason.len() > MOST_REASONS { li.quiet { "The list leaves out " (by_reason.len() - MOST_REASONS) " more. Narrow it by an index." } }
                li.quiet.small { a href=(links.to("", &[])) { "The overview" } " has the fixes." }
            }
        }
    }
}

fn card(node: Option<&str>, shards: &[Shard], most: usize, links: Links) -> Markup {
    let bytes = shards.iter().filter_map(|shard| shard.bytes).reduce(u64::saturating_add);
    html! {
        section.card aria-label=(node.unwrap_or("Unassigned")) {
            p {
                @if let Some(node) = node { a href=(links.to_item("nodes", node, &[])) { strong { (node) } } } @else { strong { "Unassigned" } }
                " " span.quiet { (count(shards.len(), "shard")) @if let Some(bytes) = bytes { ", " (byte_size(bytes)) } }
            }
            div.shards {
                @for shard in shards.iter().take(most) {
                    @let size = shard.bytes.map_or(String::new(), |bytes| format!(", {}", byte_size(bytes)));
                    a class=(tone(shard)) href=(links.to_item("indexes", shard.index, &[])) tabindex="-1" title={ (name(shard)) (size) ". " (shard.why) } {}
                }
                @if shards.len() > most { span.quiet.small { "and " (grouped((shards.len() - most) as u64)) " more" } }
            }
        }
    }
}
