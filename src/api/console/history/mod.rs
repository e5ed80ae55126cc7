//! The history: a period on one axis of time, or one past moment in full.

mod moment;

use axum::response::Response;
use maud::{Markup, html};

use super::chart::activity::Activity;
use super::chart::record::{self, link_to_episode, link_to_moment};
use super::controls::TIME_HINT;
use super::parts::{self, badge, status_badge, time, typed_time};
use super::visit::{Links, Visit};
use crate::core::error::{Error, Result};
use crate::core::gap::Notes;
use crate::history::{Event, Reading};
use crate::time::{MINUTE, Time};
use crate::triage::change::Kind;
use crate::triage::words::some_of;
use crate::views::history::{self as view, Happening};
use crate::views::{Reader, Voice, Window, reworded};

/// A young history is drawn from this long before its start, so that its first sample is not at the edge.
const MARGIN: i64 = MINUTE;

pub async fn show(visit: Visit) -> Response {
    let results = match visit.given("at") {
        Some(at) => moment::content(&visit, at).await,
        None => period(&visit).await,
    };
    if let Err(error) = &results
        && error.is_forbidden()
    {
        return visit.failure("History", error);
    }
    let range = html! { (visit.field("Since", "since", TIME_HINT)) (visit.field("Until", "until", "now")) };
    let content = html! {
        div.heading { h1 { "History" } (visit.ranges(None)) }
        div.toolbar { (visit.filters(range, "Show")) (visit.filters(visit.field("At", "at", TIME_HINT), "Open the moment")) }
        (results.unwrap_or_else(|error| parts::problem(&error)))
    };
    visit.page("History", content)
}

async fn ask(reader: &Reader<'_>, given: &[(&str, Option<&str>)]) -> Result<(Reading, Notes)> {
    let labels = [("since", "Since"), ("until", "Until"), ("at", "At")];
    let asked = reader.ask("HistoryTool", given).await;
    asked.map_err(|error| Error { message: reworded(&error.message, &labels), ..error })
}

async fn read_with_series(
    reader: &Reader<'_>,
    window: Window,
    stream: Option<&str>,
) -> Result<(Reading, Notes)> {
    let (since, until) = (window.since.map(typed_time), window.until.map(typed_time));
    ask(
        reader,
        &[
            ("since", since.as_deref()),
            ("until", until.as_deref()),
            ("series", Some("true")),
            ("stream", stream),
        ],
    )
    .await
}

/// Reads the period that the URL names, with the series of a stream or else of the nodes.
pub(super) async fn read_period(visit: &Visit, stream: Option<&str>) -> Result<(Reading, Notes)> {
    let reader = visit.reader();
    let mut window = Window::read(visit.given("since"), visit.given("until"), Voice::Form)?;
    let (reading, notes) = read_with_series(&reader, window, stream).await?;
    // Unless a start was asked for, a history that is younger than a day fills the chart.
    if window.since.is_none()
        && let Some(first_sample) = start_of_record(&reading)
    {
        window.since = Some(first_sample.millis() - MARGIN);
        return read_with_series(&reader, window, stream).await;
    }
    Ok((reading, notes))
}

async fn period(visit: &Visit) -> Result<Markup> {
    let (reader, links) = (visit.reader(), visit.links());
    let (reading, notes) = read_period(visit, None).await?;
    let window = Window {
        since: Some(reading.since.millis()),
        until: visit.given("until").map(|_| reading.until.millis()),
    };
    let activity = Activity::during(&reader, window).await;
    Ok(html! {
        (parts::notes(&notes.sentences()))
        (record::draw(&reading, links, None))
        (activity.draw("Alerts and anomalies", links, None, &[]))
        h2 { "What happened" span.hint { " the newest first; a time opens that moment" } }
        (happenings(&reading, links))
    })
}

/// Returns when the record begins, if that is within the reading.
fn start_of_record(reading: &Reading) -> Option<Time> {
    let before = reading.gaps.iter().find(|gap| gap.is_no_record() && gap.start == reading.since);
    before?.end.filter(|end| *end < reading.until)
}

pub(super) fn happenings(reading: &Reading, links: Links) -> Markup {
    // A finding or a gap that reaches into the period has its own start and end, which may lie outside it.
    let mut happenings = view::happenings(reading);
    happenings.retain(|(at, happening)| {
        matches!(happening, Happening::Gap(_)) || (reading.since..=reading.until).contains(at)
    });
    happenings.iter_mut().for_each(|(at, _)| *at = reading.since.max(*at));
    let open_before = Vec::from_iter(reading.findings.iter().filter(|past| past.opened < reading.since));
    html! {
        @if happenings.is_empty() && open_before.is_empty() {
            p.card.empty { "The watcher ran throughout this time, and saw no finding and no change." }
        } @else {
            ul.card.lines.happenings {
                @for (at, happening) in happenings.iter().rev() {
                    li { a.when href=(link_to_moment(links, *at)) { (time(*at)) } " " span { (line(happening, links)) } }
                }
                @for past in open_before {
                    li {
                        span.when { "Open at the start" } " "
                        span { (status_badge(past.finding.severity)) " " a href=(link_to_episode(links, past, reading.since)) { (past.finding.summary) } }
                    }
                }
            }
        }
    }
}

fn line(happening: &Happening, links: Links) -> Markup {
    let (past, event) = match happening {
        Happening::Gap(gap) => return html! { (badge("gap", "gap")) " " (view::blindness(gap)) },
        Happening::Change(change) if change.kind == Kind::Run => {
            return html! { (badge("change", "run")) " " a href=(links.to_item("runs", &change.subject, &[])) { (change.summary) } };
        }
        Happening::Change(change) => return html! { (badge("change", "change")) " " (view::change(change)) },
        Happening::Finding(past, event) => (past, event),
    };
    html! {
        @if event.event == Event::Closed { (badge("ok", "ended")) " " }
        @else if past.work_in_progress.is_some() { (badge("muted", "work in progress")) " " }
        @else { (status_badge(event.severity)) " " }
        @if let Some(words) = view::lead_in(past, event) { (words) " " }
        a href=(link_to_episode(links, past, event.at)) { (event.summary) }
        @if !event.subjects.is_empty() { " " span.quiet { (some_of(&event.subjects)) } }
        @if past.muted.is_some() { " " (badge("muted", "muted")) }
        @if event.event == Event::Opened && past.closed.is_none() { " " strong { "Still open." } }
    }
}
