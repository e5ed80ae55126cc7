//! The mutes and maintenance windows in force, and the forms that set and end them.

use axum::extract::Request;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};

use super::controls::{choice, field};
use super::runs::Submission;
use super::visit::{Links, Visit};
use crate::core::error::Result;
use crate::triage::Check;
use crate::views::muting::{Muting, Wish, described};

const PAGE: &str = "mutes";

async fn muting(visit: &Visit) -> Result<Muting<'_>> {
    Muting::open(&visit.app.engine, &visit.caller, visit.caller.person()).await
}

pub async fn show(visit: Visit) -> Response {
    match content(&visit).await {
        Ok(content) => visit.page("Mutes", content),
        Err(error) => visit.failure("Mutes", &error),
    }
}

async fn content(visit: &Visit) -> Result<Markup> {
    let muting = muting(visit).await?;
    let (mutes, links) = (muting.list().await?, visit.links());
    let checks = Vec::from_iter(Check::all().map(Check::name));
    Ok(html! {
        h1 { "Mutes" }
        @if !muting.is_watched() { p.note { "No watcher is running for this cluster, so a mute changes only what triage says." } }
        @if mutes.is_empty() { p.card.empty { "Nothing is muted." } }
        @for mute in &mutes {
            form.card.filters method="post" action=(links.to(PAGE, &[])) {
                span { (described(mute)) }
                @if let Some(id) = &mute.id { button.plain name="end" value=(id) { "End it" } }
            }
        }
        h2 { "Maintenance" span.hint { " silences the warnings that harm no client" } }
        (form(links, "30m", "Begin maintenance", html! {
            input type="hidden" name="maintenance" value="true";
            (field("Node", "node", None, "the whole cluster"))
        }))
        h2 { "Mute a check" span.hint { " a finding's own page can mute just that one" } }
        (form(links, "2h", "Mute", html! { (choice("Check", "check", None, &checks)) (field("Subject", "subject", None, "a name, or logs-*")) }))
    })
}

/// Draws the form that mutes one finding.
pub fn for_finding(links: Links, id: &str) -> Markup {
    form(links, "2h", "Mute", html! { input type="hidden" name="id" value=(id); })
}

fn form(links: Links, usual_length: &str, label: &str, target: Markup) -> Markup {
    html! {
        form.card.filters method="post" action=(links.to(PAGE, &[])) {
            (target)
            (field("For", "for", Some(usual_length), "2h, 3d"))
            (field("Reason", "reason", None, "for the history"))
            button { (label) }
        }
    }
}

pub async fn change(visit: Visit, request: Request) -> Response {
    match carry_out(&visit, request).await {
        Ok(()) => Redirect::to(&visit.links().to(PAGE, &[])).into_response(),
        Err(error) => visit.failure("Mutes", &error),
    }
}

async fn carry_out(visit: &Visit, request: Request) -> Result<()> {
    let muting = muting(visit).await?;
    let entered = Submission::read(visit, request).await?.entered;
    let given = |name: &str| entered.get(name).cloned();
    if let Some(id) = given("end") {
        return muting.end(&id).await.map(drop);
    }
    let wish = Wish {
        id: given("id"),
        check: given("check"),
        subject: given("subject"),
        maintenance: given("maintenance").is_some(),
        node: given("node"),
        length: given("for"),
        reason: given("reason"),
    };
    muting.add(wish).await.map(drop)
}
