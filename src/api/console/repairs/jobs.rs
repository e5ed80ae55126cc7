//! The week's jobs: stopping or draining a node, verifying a backup and upgrading, and the runs so far.

use axum::response::Response;
use maud::{Markup, html};

use super::run::{status, status_badge};
use super::{plan, repairs};
use crate::api::console::parts::{self, badge, time};
use crate::api::console::visit::Visit;
use crate::api::request::Id;
use crate::core::error::Result;
use crate::repair::{Job, Ledger};
use crate::triage::facts::layout::Layout;
use crate::triage::gates::{self, Answer, Verdict};

const MOST_RUNS: usize = 30;

fn verdict(answer: Result<Verdict>) -> Markup {
    let mark = |answer: Answer| match answer {
        Answer::Yes => badge("ok", "yes"),
        Answer::No => badge("critical", "no"),
        Answer::Unknown => badge("gap", "unknown"),
    };
    match answer {
        Err(error) => parts::problem(&error),
        Ok(verdict) => html! {
            div.card {
                p.lead { (mark(verdict.answer)) " " strong { (verdict.headline()) } }
                ul.lines {
                    @for condition in &verdict.conditions {
                        li { (mark(condition.holds)) " " code { (condition.name) } " " (condition.detail) " " span.quiet { (condition.remedy.as_deref().unwrap_or_default()) } }
                    }
                }
            }
        },
    }
}

/// A plan that loads the cluster is made only when its link is followed.
async fn on_request(visit: &Visit, name: &str, job: Job, invitation: &str, label: &str) -> Markup {
    if visit.given("plan") == Some(name) {
        return plan::for_job(visit, &job, label).await;
    }
    html! { p.card { a href=(visit.link_with(&[("plan", Some(name))])) { (invitation) } } }
}

pub async fn node(visit: Visit, Id(name): Id) -> Response {
    let names = [name.clone()];
    let judge = async |session| {
        let layout = Layout::read(&session).await;
        gates::can_stop(&layout, &gates::select_nodes(&layout.facts, &names)?)
    };
    let answer = visit.reader().read("CanStopTool", judge).await;
    let content = html! {
        h1 { (name) }
        h2 { "Can I stop it?" }
        (verdict(answer))
        @if visit.caller.is_admin() {
            h2 { "Drain it" }
            (on_request(&visit, "drain", Job::Drain { node: name.clone() }, "Show the plan that moves its shards away", "Drain").await)
            (on_request(&visit, "end-drain", Job::EndDrain { node: name.clone() }, "Show the plan that lets it take shards again", "End the drain").await)
        }
    };
    visit.page(&name, content)
}

pub async fn list(visit: Visit) -> Response {
    let mut upgrade = html! {};
    if let Some(version) = visit.given("version") {
        upgrade = verdict(
            visit
                .reader()
                .read("CanUpgradeTool", async |session| {
                    gates::can_upgrade(&Layout::read(&session).await.facts, version)
                })
                .await,
        );
    }
    let backup = Job::VerifyBackup { repository: None, snapshot: None, indexes: Vec::new(), all: false };
    let content = html! {
        h1 { "Runs" }
        @if visit.caller.is_admin() {
            (recent(&visit).await.unwrap_or_else(|error| parts::problem(&error)))
            h2 { "Verify the backup" }
            (on_request(&visit, "backup", backup, "Show the plan that restores the newest snapshot's smallest indexes", "Verify").await)
        }
        h2 { "Can I upgrade?" }
        (visit.filters(visit.field("Version", "version", "3.5.0"), "Check"))
        (upgrade)
        p.quiet { "To ask whether a node can be stopped, or to drain it, open it under " a href=(visit.links().to("nodes", &[])) { "Nodes" } "." }
    };
    visit.page("Runs", content)
}

async fn recent(visit: &Visit) -> Result<Markup> {
    let repairs = repairs(visit).await?;
    let ledger = Ledger::read(repairs.history).await?;
    let runs = repairs.recent_runs(MOST_RUNS).await?;
    Ok(html! {
        @if runs.is_empty() { p.card.empty { "No fix or job has been run on this cluster." } } @else {
            ul.card.lines {
                @for run in runs.iter().take(MOST_RUNS) {
                    li {
                        span.when { (time(run.started)) } " " (status_badge(status(run, &ledger))) " "
                        a href=(visit.links().to_item("runs", &run.id, &[])) { (run.plan.title) } " " span.quiet { (run.by) }
                    }
                }
            }
        }
    })
}
