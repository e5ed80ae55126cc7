//! Starts a run from an approved plan, and shows how it goes. A run has an address of its own, so a reload repeats nothing.

use axum::extract::Request;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use tokio::sync::oneshot;
use tracing::Instrument;

use super::{plan, repairs};
use crate::api::console::parts::{badge, time};
use crate::api::console::runs::Submission;
use crate::api::console::visit::Visit;
use crate::api::request::Id;
use crate::core::error::{Error, Result};
use crate::repair::{Approval, Job, Ledger, Run, Status, Ticket};

fn to_run(visit: &Visit, id: &str) -> Response {
    Redirect::to(&visit.links().to_item("runs", id, &[])).into_response()
}

async fn read_form(visit: &Visit, request: Request) -> Result<(Job, Approval)> {
    let entered = Submission::read(visit, request).await?.entered;
    let given = |name: &str| entered.get(name).map_or("", String::as_str);
    let job = serde_json::from_str(given("job"))
        .map_err(|_| Error::invalid("The form has no plan. Open the plan again."))?;
    if matches!(job, Job::Restart { .. }) {
        return Err(Error::forbidden("A restart runs a command, so only masthand restart can start one."));
    }
    let accepts_loss_of = given("accept_data_loss").split([' ', ',']).map(str::to_owned).collect();
    Ok((job, Approval { ticket: given("ticket").parse::<Ticket>()?, accepts_loss_of }))
}

/// The run goes on if the browser goes away, so that a sequence is not cut off halfway.
pub async fn begin(visit: Visit, request: Request) -> Response {
    let (job, approval) = match read_form(&visit, request).await {
        Ok(form) => form,
        Err(error) => return visit.failure("Nothing was changed", &error),
    };
    let (respond, response) = oneshot::channel();
    let work = async move {
        let repairs = match repairs(&visit).await {
            Ok(repairs) => repairs,
            Err(error) => return drop(respond.send(visit.failure("Nothing was changed", &error))),
        };
        let id = approval.ticket.run_id();
        // A second click leads to the run that the first one started.
        if repairs.has_begun(&id).await {
            return drop(respond.send(to_run(&visit, &id)));
        }
        match Box::pin(repairs.begin(&job, &approval)).await {
            Ok(begun) => {
                drop(respond.send(to_run(&visit, &id)));
                visit.app.engine.finish_repair(&repairs, begun).await;
            }
            Err(_) if repairs.has_begun(&id).await => drop(respond.send(to_run(&visit, &id))),
            Err(error) => drop(respond.send(visit.failure("Nothing was changed", &error))),
        }
    };
    tokio::spawn(work.in_current_span());
    response.await.unwrap_or_else(|_| Error::internal("The run ended before it had begun.").into_response())
}

/// Puts back what a run that was cut off has left behind.
pub async fn tidy(visit: Visit, Id(id): Id) -> Response {
    let tidied = async { repairs(&visit).await?.tidy_up(|run| run.id == id).await };
    match Box::pin(tidied).await {
        Ok(_) => to_run(&visit, &id),
        Err(error) => visit.failure("Nothing was put back", &error),
    }
}

pub async fn show(visit: Visit, Id(id): Id) -> Response {
    match Box::pin(content(&visit, &id)).await {
        Ok(content) => visit.page(&format!("Run {id}"), content),
        Err(error) => visit.failure("Run", &error),
    }
}

/// A run that was killed could not record that, so the ledger has to tell.
pub fn status(run: &Run, ledger: &Ledger) -> Status {
    let is_dead = run.plan.changes_anything() && !ledger.is_running(&run.plan.cluster_uuid, &run.id);
    if run.status == Status::Running && is_dead { Status::Interrupted } else { run.status }
}

fn tone(status: Status) -> &'static str {
    match status {
        Status::Running => "advice",
        Status::Succeeded => "ok",
        Status::Failed => "critical",
        Status::Interrupted => "warning",
    }
}

pub fn status_badge(status: Status) -> Markup {
    badge(tone(status), status.word())
}

async fn content(visit: &Visit, id: &str) -> Result<Markup> {
    let repairs = repairs(visit).await?;
    // The ledger is read first, so that a run which ends meanwhile is not taken for dead.
    let ledger = Ledger::read(repairs.history).await?;
    let run = repairs.run(id).await?;
    if !run.cluster.eq_ignore_ascii_case(visit.cluster()) {
        return Err(Error::not_found(format!("That run is not of the cluster [{}].", visit.cluster())));
    }
    let (status, links, left) = (status(&run, &ledger), visit.links(), run.left_behind());
    let mut undo = None;
    if status != Status::Running && left.is_empty() && run.may_be_undone() {
        undo = Some(plan::for_job(visit, &Job::Undo { run: run.id.clone() }, "Undo").await);
    }
    Ok(html! {
        @if status == Status::Running { meta http-equiv="refresh" content="2"; }
        div class={ "verdict " (tone(status)) } {
            h1 { (status_badge(status)) " " (run.plan.title) }
            p role="status" { (run.message) }
            p.quiet {
                "Run " code { (run.id) } ", approved by " strong { (run.by) } " at " (time(run.started)) " UTC."
                @if let Some(incident) = &run.incident { " " a href=(links.to_item("incidents", incident, &[])) { "Incident " (incident) } "." }
            }
        }
        @if status != Status::Running && !left.is_empty() {
            form.card.filters method="post" action=(links.to_item("runs", &run.id, &[])) {
                span { "It has left behind " (left.join(", ")) "." }
                button data-busy="Putting it back" { "Put it back" }
            }
        }
        h2 { "Steps" }
        div.card { (plan::steps(&run.plan)) }
        @if let Some(undo) = undo { h2 { "Undo" } (undo) }
    })
}
