//! One incident: its findings, and the account of it to paste into a post-mortem.

use axum::response::Response;
use maud::{Markup, html};

use super::chart::record::{self, link_to_episode};
use super::parts::{self, badge, status_badge, time};
use super::visit::Visit;
use crate::api::request::Id;
use crate::core::error::Result;
use crate::history::Reading;
use crate::views::post_mortem;

pub async fn show(visit: Visit, Id(id): Id) -> Response {
    match content(&visit, &id).await {
        Ok(content) => visit.page(&format!("Incident {id}"), content),
        Err(error) => visit.failure("Incident", &error),
    }
}

async fn content(visit: &Visit, id: &str) -> Result<Markup> {
    let given = [("incident", Some(id)), ("series", Some("true"))];
    let (reading, notes) = visit.reader().ask::<Reading>("HistoryTool", &given).await?;
    let links = visit.links();
    let worst_open =
        reading.findings.iter().filter(|past| past.closed.is_none()).map(|past| past.finding.severity).min();
    Ok(html! {
        div class={ "verdict " (worst_open.map_or("muted", |severity| severity.word())) } {
            h1 {
                @match worst_open { Some(severity) => (status_badge(severity)), None => (badge("completed", "ended")) }
                " Incident " (id)
            }
            p.quiet { "On " strong { (visit.cluster()) } }
        }
        (parts::notes(&notes.sentences()))
        h2 { "Its findings" }
        ul.card.lines {
            @for past in &reading.findings {
                li {
                    span.when { (time(past.opened)) } " "
                    @if past.work_in_progress.is_some() { (badge("muted", "work in progress")) } @else { (status_badge(past.finding.severity)) }
                    " " a href=(link_to_episode(links, past, past.opened)) { (past.finding.summary) }
                    @if past.closed.is_none() { " " strong { "Still open." } }
                }
            }
        }
        (record::draw(&reading, links, None))
        h2 { "Post-mortem" span.hint { " in Markdown" } }
        div.card.fix {
            div.actions { button type="button" data-copy="markdown" hidden { "Copy the post-mortem" } }
            pre.output data-text="markdown" tabindex="0" { (post_mortem::markdown(id, &reading, &notes.sentences())) }
        }
    })
}
