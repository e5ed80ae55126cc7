//! A question to the settings' model, with the evidence beside its answer.

use axum::Extension;
use axum::extract::Request;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};

use super::parts::{self, badge, time};
use super::runs::{self, MOST_OUTPUT_BYTES, Runs, Submission};
use super::visit::{Links, Visit};
use crate::core::error::{Error, Result};
use crate::expr::parameters::Parameters;
use crate::resources::models::DEFAULT_MODEL;
use crate::runtime::{Event, EventKind, Evidence};
use crate::time::Time;
use crate::tools::{Entry, Reply};

const PAGE: &str = "ask";
const NO_EVIDENCE: &str =
    "There is no answer, because none of the model's calls to a tool succeeded, or it made none.";

pub async fn show(visit: Visit, Extension(runs): Extension<Runs>) -> Response {
    if let Err(error) = visit.app.engine.models.callable(DEFAULT_MODEL, &visit.caller).await {
        return visit.failure("Ask", &error);
    }
    let run = runs.find(&visit, PAGE);
    let asked = run.as_ref().and_then(|run| run.entered.get("question")).map(String::as_str);
    let content = html! {
        h1 { "Ask" span.hint { " the model can only read, and only what you can" } }
        (form(visit.links(), asked.or(visit.given("question"))))
        (runs::outcome(&visit, run.as_deref()))
    };
    visit.page("Ask", content)
}

/// Draws the box for a question on another page.
pub fn invitation(links: Links) -> Markup {
    html! { section { h3 { "Ask the model" } (form(links, None)) } }
}

fn form(links: Links, question: Option<&str>) -> Markup {
    html! {
        form.filters.question method="post" action=(links.to(PAGE, &[])) {
            (runs::ticket())
            label { "Question" input name="question" value=[question] placeholder="Why is the cluster yellow?" required; }
            button data-busy="Asking…" { "Ask" }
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

async fn answer(visit: &Visit, mut question: String) -> Result<Markup> {
    if question.is_empty() {
        return Err(Error::invalid("Question is empty."));
    }
    let (engine, caller) = (&visit.app.engine, &visit.caller);
    engine.models.callable(DEFAULT_MODEL, caller).await?;
    if visit.has_several_clusters() {
        question += &format!("\n(Unless another is named, this is about the cluster {}.)", visit.cluster());
    }
    let agent = engine.assistant(false, caller).await?;
    let triage = engine.briefing(caller).await;
    let briefing = triage.as_ref().map_or(String::new(), |triage| format!("({})\n", triage.headline));
    let parameters = Parameters::from([("question".to_owned(), question), ("briefing".to_owned(), briefing)]);

    let mut evidence = Evidence::default();
    for text in parameters.values() {
        evidence.add_source(text);
    }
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
    Ok(html! {
        div.halves {
            section aria-label="Answer" {
                h2 { "Answer" span.hint { " about " (visit.cluster()) ", at " (time(Time::now())) " UTC" } }
                (words(outcome, &evidence))
            }
            section aria-label="Evidence" {
                h2 { "Evidence" span.hint { " in masthand's words, not the model's" } }
                (calls(&evidence, &outputs))
                @if let Some(triage) = triage {
                    div.card {
                        p { strong { "Triage" } " " span.quiet { "which masthand ran itself" } }
                        p { "Its verdict is " strong { (triage.verdict) } "." }
                        p { (triage.headline) }
                    }
                }
            }
        }
    })
}

/// Until a tool has succeeded, the model's words cannot be about the cluster, so they are withheld.
fn words(outcome: Result<Reply>, evidence: &Evidence) -> Markup {
    let reply = match outcome {
        Ok(reply) if evidence.has_success() => reply,
        Ok(_) => return parts::problem(&Error::invalid(NO_EVIDENCE)),
        Err(error) => return parts::problem(&error),
    };
    let answer = reply.entries.last().and_then(|entry| entry.result.as_deref()).unwrap_or_default();
    html! { p.card.answer { (answer) } (parts::notes(&reply.notes.without_evidence())) }
}

fn calls(evidence: &Evidence, outputs: &[Markup]) -> Markup {
    html! {
        @for (call, output) in evidence.calls.iter().zip(outputs) {
            div.card {
                p { @if call.failed { (badge("critical", "failed")) " " } strong { (call.tool) } " " span.quiet { (call.asked) } }
                p { (call.found) }
                details { summary { "Show all that the model was given" } (output) }
            }
        }
    }
}
