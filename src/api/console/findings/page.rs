//! One finding in full, which is the page that a notification links to.

use axum::response::Response;
use maud::{Markup, html};

use super::lookup::{self, Sighting, Standing};
use super::{fixes, related};
use crate::api::console::chart::record::link_to_moment;
use crate::api::console::parts::{self, badge, status_badge, time};
use crate::api::console::visit::{Links, Visit};
use crate::api::console::{mutes, repairs};
use crate::api::request::Id;
use crate::core::error::{Code, Result};
use crate::core::gap::{Gap, Notes};
use crate::history::{Event, Reading};
use crate::time::{HOUR, Time, span};
use crate::triage::Finding;
use crate::triage::change::Change;
use crate::views::{Window, history};

const MOST_OTHER_CHANGES: usize = 10;

pub async fn show(visit: Visit, Id(id): Id) -> Response {
    match content(&visit, &id).await {
        Ok((title, content)) => visit.page(&title, content),
        Err(error) => visit.failure("Finding", &error),
    }
}

async fn content(visit: &Visit, id: &str) -> Result<(String, Markup)> {
    let now = Time::now();
    let time_of = |label, name| visit.given(name).map(|text| Window::start(label, text, now)).transpose();
    let (since, at) = (time_of("Since", "since")?, time_of("At", "at")?);
    let (reader, links) = (visit.reader(), visit.links());
    let (id, at) = match visit.given("incident") {
        Some(incident) => match lookup::within_incident(&reader, incident, id).await {
            // Someone who may not see the history can still see the finding as it is now.
            Err(error) if error.is_forbidden() || error.code == Code::StoreUnavailable => (id.to_owned(), at),
            found => found?,
        },
        None => (id.to_owned(), at),
    };
    let sighting = lookup::find(&reader, &id, since, at).await?;
    let Sighting { finding, episode, .. } = &sighting;

    let began = episode.as_ref().map(|past| past.opened);
    let start = began.unwrap_or(now).millis() - HOUR;
    let ended = episode.as_ref().and_then(|past| past.closed);
    let window =
        Window { since: Some(since.map_or(start, |since| since.min(start))), until: ended.map(Time::millis) };
    let (plans, lead_up, related) = tokio::join!(
        Box::pin(repairs::for_finding(visit, finding)),
        lookup::lead_up(&reader, began.unwrap_or(now)),
        related::section(&reader, links, finding, window, began.map(Time::millis)),
    );
    let curl = fixes::curl_for(&reader, &visit.caller.owner);
    let (tone, label) = label(&sighting);
    // A later change may be someone's fix, and must not pass for the cause.
    let (before, since_then): (Vec<_>, Vec<_>) =
        finding.changes.iter().partition(|change| began.is_none_or(|began| change.at <= began));
    let content = html! {
        div class={ "verdict " (tone) } {
            h1 { (label) " " (finding.summary) }
            p.quiet { (dateline(visit, &sighting)) }
        }
        (caveats(&sighting, links))
        div.halves {
            div {
                h2 { "Cause" }
                div.card { (cause(finding, links)) }
                h2 { "What changed just before" }
                (changes(&before, began.is_some(), lead_up, links))
                @if !since_then.is_empty() {
                    h2 { "What changed since it opened" }
                    ul.card.lines { @for change in &since_then { (line(change, links)) } }
                }
                (course(&sighting, links))
            }
            div {
                h2 { "Fixes" span.hint { " the safest first" } }
                @if finding.fix.is_empty() { p.card.quiet { "Triage has no request to suggest for this." } }
                @for (position, steps) in fixes::alternatives(&finding.fix).into_iter().enumerate() {
                    div.card {
                        @if let Some(plan) = plans.get(position) {
                            (plan)
                            details { summary { "Send it yourself" } (fixes::steps(steps, &curl)) }
                        } @else {
                            (fixes::steps(steps, &curl))
                        }
                    }
                }
                @if visit.caller.is_admin() && ended.is_none() && !matches!(sighting.standing, Standing::Muted(_)) {
                    h2 { "Mute it" span.hint { " it pages again if it gets worse, or outlasts the mute" } }
                    (mutes::for_finding(links, &finding.id))
                }
            }
        }
        (related)
    };
    Ok((
        finding.summary.clone(),
        html! { div.toolbar { (parts::age_of(sighting.read_at)) } (parts::live(content)) },
    ))
}

/// Returns the page's tone and its badge.
fn label(sighting: &Sighting) -> (&'static str, Markup) {
    let episode = sighting.episode.as_ref();
    let severity = sighting.finding.severity;
    match &sighting.standing {
        _ if episode.is_some_and(|past| past.closed.is_some()) => ("muted", badge("completed", "ended")),
        Standing::Advice => ("advice", badge("advice", "advice")),
        Standing::Muted(_) => ("muted", badge("muted", "muted")),
        Standing::InProgress(_) => ("muted", badge("muted", "in progress")),
        Standing::Open | Standing::NotListed => (severity.word(), status_badge(severity)),
    }
}

fn dateline(visit: &Visit, sighting: &Sighting) -> Markup {
    let finding = &sighting.finding;
    html! {
        "On " strong { (visit.cluster()) }
        @if let Some(past) = &sighting.episode {
            @let length = span(past.closed.unwrap_or(Time::now()).millis() - past.opened.millis());
            @match past.closed {
                Some(closed) => { ", " (finding.severity.word()) " for " (length) ", from " (time(past.opened)) " to " (time(closed)) " UTC" }
                None => { ", first seen by the watcher " (length) " ago, at " (time(past.opened)) " UTC" }
            }
        }
        @if !sighting.is_from_history { ", as of " (time(sighting.read_at.map_or(Time::now(), Time::at))) " UTC" }
        ". Check " code { (finding.check.name()) } ", ID " code { (finding.id) } "."
        @if let Some(incident) = sighting.episode.as_ref().and_then(|past| past.incident.as_ref()) {
            " " a href=(visit.links().to_item("incidents", incident, &[])) { "Incident " (incident) " and its post-mortem" } "."
        }
    }
}

/// Says in what way the page may not be about the cluster as it is now.
fn caveats(sighting: &Sighting, links: Links) -> Markup {
    let past = sighting.episode.as_ref().filter(|_| sighting.is_from_history);
    html! {
        @if let Standing::Muted(reason) = &sighting.standing { p.note { "It is muted: " (reason) } }
        @if let Standing::InProgress(work) = &sighting.standing { p.note { "This is part of " (work) ", which is getting on and hurts no client." } }
        @for reason in &sighting.unchecked_because {
            p.problem { "Triage could not fully check this just now, so it may be going on. " (reason) }
        }
        @if let Some(past) = past {
            @if past.closed.is_none() {
                p.note {
                    "The watcher last saw this at " (time(past.last_seen)) " UTC, and has not seen it end. Triage does not list it for you now, "
                    "so this is the watcher's account. Check that a fix still applies before you send it."
                }
            } @else if matches!(sighting.standing, Standing::NotListed) {
                p.note { "This has ended. Its fixes were for the cluster as it was then, and may do harm now. " a href=(links.to("", &[])) { "See how the cluster is now" } "." }
            } @else {
                p.problem { "This is an earlier episode, and the finding is back. " a href=(links.to_item("findings", &past.finding.id, &[])) { "See it as it is now" } "." }
            }
        }
    }
}

fn cause(finding: &Finding, links: Links) -> Markup {
    html! {
        p.lead { (finding.cause) }
        dl {
            @if !finding.subjects.is_empty() { dt { "Affects" } dd { (finding.affected()) } }
            @if !finding.effects.is_empty() { dt { "Effects" } dd { ul { @for effect in &finding.effects { li { (effect.summary) } } } } }
            @if !finding.evidence.is_empty() { dt { "Evidence" } dd { ul { @for line in &finding.evidence { li { (line) } } } } }
        }
        @if let Some(next) = &finding.investigate {
            @let given = |name: &str| next.parameters[name].as_str();
            @let parameters = [
                ("index", given("index")),
                ("since", given("selectionTimeRangeStart")),
                ("until", given("selectionTimeRangeEnd")),
                ("time_field", given("timeField")),
            ];
            p { a href=(links.to("logs", &parameters)) { "Compare the logs of that time" } }
        }
    }
}

fn line(change: &Change, links: Links) -> Markup {
    html! { li { a.when href=(link_to_moment(links, change.at)) { (time(change.at)) } " " (history::change(change)) } }
}

fn changes(
    touching: &[&Change],
    start_is_known: bool,
    lead_up: Result<(Reading, Notes)>,
    links: Links,
) -> Markup {
    let mut others: Vec<_> = lead_up.iter().flat_map(|(reading, _)| &reading.changes).rev().collect();
    others.retain(|change| !touching.contains(change));
    let period = if start_is_known { "in the 15 minutes before it opened" } else { "in the last 15 minutes" };
    html! {
        div.card {
            @if !touching.is_empty() { ul.lines { @for change in touching { (line(change, links)) } } }
            @if !others.is_empty() {
                p.quiet.small { "These changed " (period) ", but are not known to touch it:" }
                ul.lines { @for change in others.iter().take(MOST_OTHER_CHANGES).rev() { (line(change, links)) } }
            }
            @match &lead_up {
                Err(error) => p.note { "Not known. " (error.message) },
                Ok((reading, notes)) => {
                    @let is_cut = notes.gaps().any(|gap| matches!(gap, Gap::Capped(_)));
                    @if others.len() > MOST_OTHER_CHANGES {
                        p.small { a href=(link_to_moment(links, reading.until)) { @if is_cut { "The newest " } @else { "All " } (others.len()) " changes" } @if is_cut { ", of more" } }
                    }
                    @if touching.is_empty() && others.is_empty() && reading.gaps.is_empty() {
                        p.quiet { "The watcher saw no change " (period) "." }
                    }
                    @for gap in &reading.gaps { p.note { "The record has a gap. " (history::whole_blindness(gap)) } }
                }
            }
        }
    }
}

fn course(sighting: &Sighting, links: Links) -> Markup {
    let Some(past) = sighting.episode.as_ref().filter(|past| past.events.len() > 1) else { return html! {} };
    html! {
        h2 { "How it went" }
        ul.card.lines {
            @for event in &past.events {
                li {
                    a.when href=(link_to_moment(links, event.at)) { (time(event.at)) } " "
                    @if event.event == Event::Closed { (badge("ok", "ended")) } @else { (status_badge(event.severity)) " " (event.summary) }
                }
            }
            @if let Some(omitted) = past.events_omitted { li.quiet { (omitted) " further changes of it were not kept." } }
        }
    }
}
