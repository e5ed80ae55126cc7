//! The history on one axis: gaps, changes, findings, and the nodes' series beneath them.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use maud::{Markup, html};

use super::{Axis, series};
use crate::api::console::parts::{along, typed_time};
use crate::api::console::visit::Links;
use crate::history::{PastFinding, Reading};
use crate::time::Time;
use crate::triage::change::Change;
use crate::triage::words::{count, first_of};
use crate::views::history::{time_of, whole_blindness};

/// Any further findings share one lane.
const MOST_LANES: usize = 12;
const KEYS: [(&str, &str); 5] = [
    ("critical", "critical"),
    ("warning", "warning"),
    ("muted", "muted or routine"),
    ("change", "change"),
    ("gap", "gap"),
];

pub fn draw(reading: &Reading, links: Links, marked: Option<i64>) -> Markup {
    let axis = Axis { start: reading.since.millis(), end: reading.until.millis(), marked };
    html! {
        figure.card {
            (axis.caption("Record", &KEYS))
            // The script turns a click on a plot into the moment under it.
            div.chart data-moments=(links.to("history", &[])) data-start=(axis.start) data-end=(axis.end) {
                @if !reading.gaps.is_empty() { (gaps(axis, reading)) }
                (changes(axis, &reading.changes, links))
                (findings(axis, &reading.findings, links))
                (axis.scale())
                (series::draw(axis, reading))
            }
        }
    }
}

pub fn link_to_moment(links: Links, time: Time) -> String {
    links.to("history", &[("at", Some(&typed_time(time.millis())))])
}

pub fn link_to_episode(links: Links, past: &PastFinding, time: Time) -> String {
    links.to_item("findings", &past.finding.id, &[("at", Some(&typed_time(time.millis())))])
}

fn gaps(axis: Axis, reading: &Reading) -> Markup {
    let marks = html! {
        @for gap in &reading.gaps {
            @let (x, width) = axis.extent(gap.start.millis(), gap.end.map(Time::millis));
            rect.gap x=(x) width=(width) y="4" height="16" { title { (whole_blindness(gap)) } }
        }
    };
    axis.lane(html! { "Gaps " span.count { (reading.gaps.len()) } }, &count(reading.gaps.len(), "gap"), marks)
}

fn changes(axis: Axis, changes: &[Change], links: Links) -> Markup {
    let mut by_time: BTreeMap<Time, Vec<&str>> = BTreeMap::new();
    for change in changes {
        by_time.entry(change.at).or_default().push(&change.summary);
    }
    let marks = html! {
        @for (time, summaries) in by_time {
            a href=(link_to_moment(links, time)) tabindex="-1" {
                title { (time.to_the_second()) " UTC: " (first_of(5, summaries)) }
                circle.change cx=(along(axis.place(time.millis()))) cy="12" r="5" {}
            }
        }
    };
    axis.lane(html! { "Changes " span.count { (changes.len()) } }, &count(changes.len(), "change"), marks)
}

fn findings(axis: Axis, findings: &[PastFinding], links: Links) -> Markup {
    let mut by_id: IndexMap<&str, Vec<&PastFinding>> = IndexMap::new();
    for past in findings {
        by_id.entry(&past.finding.id).or_default().push(past);
    }
    let mut lanes: Vec<_> = by_id.into_values().collect();
    lanes.sort_by_key(|episodes| episodes.iter().map(|past| (past.is_quiet(), past.finding.severity)).min());
    let mut others = lanes.split_off(lanes.len().min(MOST_LANES));
    // They share a lane, in which the last bar hides the rest.
    others.reverse();
    lanes.sort_by_key(|episodes| episodes.first().map(|past| past.opened));
    let bars = |episodes: &[&PastFinding]| html! { @for past in episodes { (bar(axis, past, links)) } };
    html! {
        @for episodes in &lanes {
            @if let Some(latest) = episodes.last() {
                @let label = html! { a href=(link_to_episode(links, latest, latest.opened)) { (latest.finding.summary) } };
                (axis.lane(label, &latest.finding.summary, bars(episodes)))
            }
        }
        @if !others.is_empty() {
            @let name = count(others.len(), "other finding");
            (axis.lane(html! { (name) }, &name, bars(&others.concat())))
        }
    }
}

fn bar(axis: Axis, past: &PastFinding, links: Links) -> Markup {
    let (x, width) = axis.extent(past.opened.millis(), past.closed.map(Time::millis));
    let tone = if past.is_quiet() { "muted" } else { past.finding.severity.word() };
    let end = past.ending().map_or("now".to_owned(), time_of);
    html! {
        a href=(link_to_episode(links, past, past.opened)) tabindex="-1" {
            title { (past.finding.summary) ", from " (past.opened.to_the_second()) " UTC to " (end) }
            rect class=(tone) x=(x) width=(width) y="6" height="12" rx="3" {}
        }
    }
}
