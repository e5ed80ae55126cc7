//! A question to the settings' model, with the evidence beside its answer.

use axum::Extension;
use axum::extract::Request;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};

use super::parts::{self, badge, time};
use super::runs::{self, MOST_OUTPUT_BYTES, Run, Runs, Submission};
use super::visit::{Links, Visit};
use crate::core::error::{Error, Result};
use crate::expr::parameters::Parameters;
use crate::resources::models::DEFAULT_MODEL;
use crate::runtime::{Event, EventKind, Evidence};
use crate::time::Time;
use crate::tools::{Entry, Reply};

const PAGE: &str = "ask";

pub async fn show(visit: Visit, Extension(runs): Extension<Runs>) -> Response {
    if let Err(error) = visit.app.engine.models.callable(DEFAULT_MODEL, &visit.caller).await {
        return visit.failure("Ask", &error);
    }
    let run = runs.find(&visit, PAGE);
    let asked = run.as_ref().and_then(|run| run.entered.get("question")).map(String::as_str);
    let content = html! {
        h1 { "Ask" span.hint { " the model can only read, and only what you can" } }
        (form(visit.links(), asked.or(visit.given("question")), run.as_deref()))
        (runs::outcome(&visit, run.as_deref()))
    };
    visit.page("Ask", content)
}

/// Draws the box for a question on another page.
pub fn invitation(links: Links) -> Markup {
    html! { section { h3 { "Ask the model" } (form(links, None, None)) } }
}

fn form(links: Links, question: Option<&str>, run: Option<&Run>) -> Markup {
    html! {
        form.filters.question method="post" action=(links.to(PAGE, &[])) {
            (runs::ticket())
            label { "Question" input name="question" value=[question] placeholder="Why is the cluster yellow?" required; }
            (runs::button("Ask", "Asking…", run))
        }
    }
}

pub async fn run(visit: Visit, Extension(runs): Extension<Runs>, request: Request) -> Response {
    let submission = match Submission::read(&visit, request).await {
        Ok(submission) => submission,
        Err(error) => return visit.failure("Ask", &error),
    };
    let question = submission.entered.get("question").map_or("", |text| text.trim()).to_owned();
    let (owner, cluster) = (visit.caller.owner.clone(), visit.given("cluster").map(str::to_owned));
    let work = async move { answer(&visit, question).await.unwrap_or_else(|error| parts::problem(&error)) };
    let id = runs.start(owner, PAGE.to_owned(), submission, work).await;
    Redirect::to(&Links { cluster: cluster.as_deref() }.to(PAGE, &[("run", Some(&id))])).into_response()
}

async fn answer(visit: &Visit, question: String) -> Result<Markup> {
    if question.is_empty() {
        return Err(Error::invalid("Question is empty."));
    }
    let (engine, caller) = (&visit.app.engine, &visit.caller);
    engine.models.callable(DEFAULT_MODEL, caller).await?;
    let agent = engine.assistant(false, caller).await?;
    let parameters = Parameters::from([("question".to_owned(), question)]);

    let mut evidence = Evidence::default();
    let mut outputs = Vec::new();
    let mut room = MOST_OUTPUT_BYTES;
    let mut listener = |event: &Event| {
        if let EventKind::StepEnded(ended) = &event.kind {
            evidence.add_call(ended);
            outputs.push(runs::output(&Entry::text("", &ended.output.text).readable(), &mut room));
        }
    };
    let started = engine.start(PAGE, agent, parameters, caller).await?;
    let outcome = engine.finish(started, caller, Some(&mut listener)).await;
    let triage = engine.briefing(caller).await;
    Ok(html! {
        div.halves {
            section aria-label="Answer" {
                h2 { "Answer" span.hint { " asked of " (visit.cluster()) ", at " (time(Time::now())) " UTC" } }
                (words(outcome))
            }
            section aria-label="Evidence" {
                h2 { "Evidence" span.hint { " what was looked at" } }
                (calls(&evidence, &outputs))
                @match triage {
                    Ok(triage) => div.card {
                        p { strong { "Triage" } " " span.quiet { "which masthand ran itself" } }
                        p { "Its verdict is " strong { (triage.verdict) } "." }
                        p { (triage.headline) }
                        (parts::notes(&triage.notes))
                    },
                    Err(error) => (parts::problem(&error.during("Triage could not be run"))),
                }
            }
        }
    })
}

fn words(outcome: Result<Reply>) -> Markup {
    let reply = match outcome {
        Ok(reply) => reply,
        Err(error) => return parts::problem(&error),
    };
    let answer = reply.entries.last().and_then(|entry| entry.result.as_deref()).unwrap_or_default();
    html! { p.card.answer { (answer) } (parts::notes(&reply.notes.sentences())) }
}

fn calls(evidence: &Evidence, outputs: &[Markup]) -> Markup {
    html! {
        @for (call, output) in evidence.calls.iter().zip(outputs) {
            div.card {
                p { @if call.failed { (badge("critical", "failed")) " " } strong { (call.tool) } " " span.quiet { (call.asked) } }
                p { (call.found) }
                details { summary { "Show all that the tool said" } (output) }
            }
        }
    }
}
