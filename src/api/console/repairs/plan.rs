//! A plan, with the form that approves it.

use maud::{Markup, html};
use serde_json::json;

use super::repairs;
use crate::api::console::parts::{self, badge};
use crate::api::console::visit::{Visit, in_time};
use crate::core::error::Result;
use crate::repair::{Job, Plan, Repairs, StepState, Ticket};
use crate::triage::Finding;
use crate::views::plan as view;

pub fn steps(plan: &Plan) -> Markup {
    html! {
        ol.plan {
            @for step in &plan.steps {
                li {
                    @match step.state {
                        StepState::Planned => {}
                        StepState::Begun => { (badge("warning", "begun")) " " }
                        StepState::Done => { (badge("ok", "done")) " " }
                        StepState::Refused => { (badge("critical", "refused")) " " }
                        StepState::PutBack => { (badge("muted", "put back")) " " }
                    }
                    (step.why)
                    @if let Some(request) = view::request(step) { pre.output tabindex="0" { (request) } }
                    @if let Some(text) = view::consequences(step) { p.quiet.small { (text) } }
                }
            }
        }
    }
}

/// Draws the button that runs this very plan, once.
fn approval(visit: &Visit, repairs: &Repairs, plan: &Plan, label: &str) -> Markup {
    if let Err(refusal) = repairs.require_writing() {
        return html! { p.note { (refusal.message) } };
    }
    html! {
        form.filters method="post" action=(visit.links().to("runs", &[])) {
            input type="hidden" name="job" value=(json!(plan.job)) autocomplete="off";
            input type="hidden" name="ticket" value=(Ticket::new(&repairs.person, plan)) autocomplete="off";
            @if !plan.loses_data_of.is_empty() {
                label.wide {
                    "To accept the loss of data, type " (Vec::from_iter(plan.loses_data_of.iter().map(String::as_str)).join(" "))
                    input name="accept_data_loss" required autocomplete="off" autocapitalize="none" spellcheck="false";
                }
            }
            button data-busy="Starting" { (label) }
        }
    }
}

fn draw(visit: &Visit, repairs: &Repairs, plan: &Plan, label: &str) -> Markup {
    html! {
        p { @if !plan.loses_data_of.is_empty() { (badge("critical", "danger")) " " } strong { (view::risk(plan)) } @for note in &plan.notes { " " (note) } }
        (steps(plan))
        (approval(visit, repairs, plan, label))
    }
}

/// Draws a job's plan, or why it cannot be done.
pub async fn for_job(visit: &Visit, job: &Job, label: &str) -> Markup {
    let drawn = async {
        let repairs = repairs(visit).await?;
        Ok(draw(visit, &repairs, &Box::pin(repairs.plan(job)).await?, label))
    };
    let drawn: Result<Markup> = drawn.await;
    html! { div.card { (drawn.unwrap_or_else(|error| parts::problem(&error))) } }
}

/// Draws the plan of each of a finding's remedies, in their order. Only an admin gets any.
pub async fn for_finding(visit: &Visit, finding: &Finding) -> Vec<Markup> {
    let Ok(repairs) = repairs(visit).await else { return Vec::new() };
    let drawn = async |option| match in_time(Box::pin(repairs.plan_for(finding, option))).await {
        Ok(plan) => {
            draw(visit, &repairs, &plan, if plan.changes_anything() { "Apply" } else { "Wait for it" })
        }
        Err(error) => parts::problem(&error.during("No plan could be made")),
    };
    futures_util::future::join_all((1..=finding.remedies().len()).map(drawn)).await
}
