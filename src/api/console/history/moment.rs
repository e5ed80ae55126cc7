//! One past moment: what was wrong, what led up to it, and how the nodes were doing.

use maud::{Markup, html};

use super::{ask, read_with_series};
use crate::api::console::chart::activity::Activity;
use crate::api::console::chart::record::{self, link_to_episode, link_to_moment};
use crate::api::console::parts::{self, badge, status_badge, time};
use crate::api::console::visit::{Links, Visit};
use crate::core::error::Result;
use crate::core::gap::Gap;
use crate::history::{PastFinding, Reading};
use crate::time::{MINUTE, Time};
use crate::views::Window;
use crate::views::history::{self as view, GAUGES};

/// The chart shows this much on either side of the moment.
const SURROUNDINGS: i64 = 30 * MINUTE;
const STEP: i64 = 5 * MINUTE;

pub async fn content(visit: &Visit, at: &str) -> Result<Markup> {
    let (reader, links, now) = (visit.reader(), visit.links(), Time::now());
    Window::start("At", at, now)?;
    let (reading, notes) = ask(&reader, &[("at", Some(at))]).await?;
    let moment = reading.until;
    let window = Window {
        since: Some((moment.millis() - SURROUNDINGS).max(0)),
        until: Some((moment.millis() + SURROUNDINGS).min(now.millis())),
    };
    let (around, activity) =
        tokio::join!(read_with_series(&reader, window, None), Activity::during(&reader, window));
    let (around, notes_around) = around?;
    // The chart draws its gaps, but cannot show what was cut from it.
    let cuts = notes_around.without(|gap| !matches!(gap, Gap::Capped(_)));

    let mut findings: Vec<_> = reading.findings.iter().collect();
    findings.sort_by_key(|past| (past.is_quiet(), past.finding.severity));
    let gaps_then = reading.gaps_in_moment();
    let later = Time::at(moment.millis() + STEP);
    Ok(html! {
        div.heading {
            h2 { "At " (time(moment)) " UTC" }
            nav.pager aria-label="Other moments" {
                a href=(link_to_moment(links, Time::at(moment.millis() - STEP))) { "5 min earlier" }
                @if later <= now { a href=(link_to_moment(links, later)) { "5 min later" } }
            }
        }
        @for gap in &gaps_then { p.card.gap { (badge("gap", "gap")) " Not all that was wrong then is known. " (view::whole_blindness(gap)) } }
        @if findings.is_empty() && gaps_then.is_empty() { p.card.empty { "The watcher had no finding open then." } }
        @for past in findings { (card(past, moment, links)) }
        h2 { "What led up to it" span.hint { " the 15 minutes before" } }
        (parts::notes(&notes.sentences()))
        (lead_up(&reading, links))
        @if gaps_then.iter().all(|gap| !gap.checks.is_empty() || gap.end.is_some_and(|end| end < moment)) { (nodes(&around, moment)) }
        h2 { "Around it" }
        (parts::notes(&cuts.sentences()))
        (record::draw(&around, links, Some(moment.millis())))
        (activity.draw("Alerts and anomalies", links, Some(moment.millis()), &[]))
    })
}

fn card(past: &PastFinding, moment: Time, links: Links) -> Markup {
    let finding = &past.finding;
    let tone = if past.is_quiet() { "muted" } else { finding.severity.word() };
    let open_then = past.closed.map_or(moment, |closed| closed.min(moment));
    html! {
        article class={ "card finding " (tone) } {
            h4 {
                @if past.work_in_progress.is_some() { (badge("muted", "work in progress")) } @else if past.is_quiet() { (badge("muted", "muted")) } @else { (status_badge(finding.severity)) }
                " " a href=(link_to_episode(links, past, open_then)) { (finding.summary) }
            }
            p { (finding.cause) }
            p.quiet.small {
                "From " (time(past.opened))
                @match past.ending() {
                    Some(ending) if ending.not_before.is_some() => { " UTC. It ended " (view::time_of(ending)) " UTC." }
                    Some(ending) => { " to " (time(ending.at)) " UTC." }
                    None => " UTC, and still open.",
                }
                @if !finding.subjects.is_empty() { " Affects " (finding.affected()) "." }
            }
        }
    }
}

fn lead_up(reading: &Reading, links: Links) -> Markup {
    html! {
        @if !reading.changes.is_empty() {
            ul.card.lines {
                @for change in &reading.changes {
                    li { a.when href=(link_to_moment(links, change.at)) { (time(change.at)) } " " (view::change(change)) }
                }
            }
        } @else if reading.gaps.is_empty() {
            p.card.empty { "The watcher saw no change." }
        }
    }
}

/// Lists the last figures that were recorded by then.
fn nodes(around: &Reading, moment: Time) -> Markup {
    let Some(point) = around.series.iter().flatten().rfind(|point| point.at <= moment) else {
        return html! {};
    };
    html! {
        h2 { "The nodes" span.hint { " as recorded at " (time(point.at)) } }
        div.card.flush {
            table.rows {
                thead { tr { th scope="col" { "Node" } @for gauge in &GAUGES { th scope="col" { (gauge.label) } } } }
                tbody {
                    @for (node, measures) in &point.nodes {
                        tr {
                            td data-label="Node" { strong { (node) } }
                            @for gauge in &GAUGES {
                                td.short data-label=(gauge.label) { @if let Some(value) = gauge.read(measures) { (gauge.write(value)) } }
                            }
                        }
                    }
                }
            }
        }
    }
}
