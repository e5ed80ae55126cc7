//! The agents, and for each a form that runs it and shows what every step gave.

use std::time::Duration;

use axum::extract::Request;
use axum::response::Response;
use maud::{Markup, html};

use super::page::{self, Visit};
use crate::api::request::{self, Id};
use crate::core::error::{Error, Result};
use crate::expr::parameters::Parameters;
use crate::expr::uri;
use crate::resources::agents::AgentPage;
use crate::runtime::{Agent, Event, EventKind, StepEnded};
use crate::tools::Entry;

/// The form's field for parameters that have none of their own. No placeholder has this name.
const MORE: &str = "}more";

pub async fn list(visit: Visit) -> Response {
    let listed = visit.app.engine.agents.runnable(visit.given("after").unwrap_or_default(), &visit.caller);
    let AgentPage { agents, next } = match listed.await {
        Ok(listed) => listed,
        Err(error) => return page::failed("Agents", error),
    };
    let content = html! {
        h1 { "Agents" }
        @if agents.is_empty() { p { "None is registered. Register one through the API, or start masthand with " code { "--agents DIR" } "." } }
        @for (id, agent) in &agents {
            div.card {
                a href=(visit.link(&format!("/_masthand/agents/{}", uri::query_value(id)), &[])) { strong { (agent.definition.name) } }
                " " span.quiet { (agent.definition.type_name) " · " (id) }
                @if let Some(description) = &agent.definition.description { div { (description) } }
            }
        }
        @if next.is_some() { p.pager { a href=(visit.link("", &[("after", next.as_deref())])) { "More" } } }
    };
    visit.page("Agents", content)
}

pub async fn form(visit: Visit, Id(id): Id) -> Response {
    let cluster = visit.given("cluster").map(|name| (MORE.to_owned(), format!("cluster={name}")));
    show(&visit, &id, &cluster.into_iter().collect(), html! {}).await
}

async fn show(visit: &Visit, id: &str, entered: &Parameters, outcome: Markup) -> Response {
    match visit.app.engine.agents.load(id, &visit.caller).await {
        Ok(agent) => visit.page(&agent.definition.name, html! { (fields(&agent, entered)) (outcome) }),
        Err(error) => page::failed("Agents", error),
    }
}

fn fields(agent: &Agent, entered: &Parameters) -> Markup {
    html! {
        h1 { (agent.definition.name) }
        @if let Some(description) = &agent.definition.description { p { (description) } }
        p.quiet { "Steps: " (agent.steps.iter().map(|step| step.name()).collect::<Vec<_>>().join(", ")) }
        @if agent.may_write() { p.note { "This agent may change the cluster." } }
        form.filters method="post" {
            @for name in agent.inputs() {
                label { (name) input name=(name) value=[entered.get(&name)] placeholder=[agent.definition.parameters.get(&name)]; }
            }
            label.wide { "More parameters, one name=value on each line" textarea name=(MORE) rows="2" { (entered.get(MORE).map_or("", String::as_str)) } }
            button { "Run" }
        }
    }
}

/// A field that was left empty gives no parameter, so that a default can apply.
fn parameters(entered: &Parameters) -> Result<Parameters> {
    let mut parameters = entered.clone();
    for line in
        parameters.shift_remove(MORE).unwrap_or_default().lines().filter(|line| !line.trim().is_empty())
    {
        let (name, value) = line
            .split_once('=')
            .ok_or_else(|| Error::invalid(format!("A parameter is written name=value, unlike [{line}].")))?;
        parameters.insert(name.trim().to_owned(), value.trim().to_owned());
    }
    parameters.retain(|_, value| !value.is_empty());
    Ok(parameters)
}

pub async fn run(visit: Visit, Id(id): Id, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    let entered: Parameters = match request::read(&parts.headers, body, &visit.app.engine.limits).await {
        Ok(bytes) => url::form_urlencoded::parse(&bytes).into_owned().collect(),
        Err(error) => return page::failed("Agents", error),
    };
    let engine = &visit.app.engine;
    let mut steps: Vec<(Entry, Option<Duration>)> = Vec::new();
    let mut listener = |event: &Event| match &event.kind {
        EventKind::StepEnded(ended) => {
            let name = match ended {
                StepEnded { failed: true, step, .. } => format!("{} (failed)", step.name),
                StepEnded { skipped: true, step, .. } => format!("{} (skipped)", step.name),
                StepEnded { step, .. } => step.name.clone(),
            };
            steps.push((Entry::text(name, &ended.output.text), Some(ended.took)));
        }
        EventKind::Answered(answer) => steps.push((Entry::text("answer", answer), None)),
        _ => {}
    };
    let run = async {
        let agent = engine.agents.load(&id, &visit.caller).await?;
        let started = engine.start(&id, agent, parameters(&entered)?, &visit.caller).await?;
        engine.finish(started, &visit.caller, Some(&mut listener)).await
    };
    let outcome = run.await;
    let shown = html! {
        h2 { "Result" }
        @match &outcome {
            Ok(reply) => (page::notes(&reply.notes.sentences())),
            Err(error) => (page::problem(&visit.caller.cluster.permit.discourage_retry(error.clone()))),
        }
        @for (entry, took) in &steps {
            details.card.step open {
                summary { strong { (entry.name) } @if let Some(took) = took { " " span.quiet { (format!("{:.1} ms", took.as_secs_f64() * 1000.0)) } } }
                pre tabindex="0" { (entry.readable()) }
            }
        }
    };
    show(&visit, &id, &entered, shown).await
}
