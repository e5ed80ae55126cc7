//! The form that runs one agent.

use axum::Extension;
use axum::extract::Request;
use axum::response::{IntoResponse, Redirect, Response};
use indexmap::IndexSet;
use maud::{Markup, html};

use super::steps;
use crate::api::console::controls::{choice, field};
use crate::api::console::parts;
use crate::api::console::runs::{self, Run, Runs, Submission};
use crate::api::console::visit::{Links, Visit};
use crate::api::request::Id;
use crate::core::effect::Effect;
use crate::core::error::{Error, Result, excerpt};
use crate::expr::parameters::Parameters;
use crate::tools::RunParameters;
use crate::views::{Placement, agent_form};

/// The form's field for parameters that have none of their own. No placeholder has this name.
const MORE: &str = "}more";
const CLUSTER: &str = "cluster";

pub async fn show(visit: Visit, Id(id): Id, Extension(runs): Extension<Runs>) -> Response {
    let run = runs.find(&visit, &page_of(&id));
    let placement = match load(&visit, &id).await {
        Ok(placement) => placement,
        // What an agent did is worth seeing after it has been deleted.
        Err(error) if run.is_some() => {
            return visit.page(
                "Agents",
                html! { h1 { "Agents" } p.note { (error.message) } (runs::outcome(&visit, run.as_deref())) },
            );
        }
        Err(error) => return visit.failure("Agents", &error),
    };
    let agent = &placement.agent;
    let content = html! {
        h1 { (agent.definition.name) }
        @if let Some(description) = &agent.definition.description { p { (description) } }
        (form(&visit, &id, &placement, run.as_deref()))
        (runs::outcome(&visit, run.as_deref()))
    };
    visit.page(&agent.definition.name, content)
}

fn page_of(id: &str) -> String {
    format!("agents/{id}")
}

/// A link may fill in fields too, but only the button runs anything.
fn form(visit: &Visit, id: &str, placement: &Placement, run: Option<&Run>) -> Markup {
    let entered = run.map(|run| &run.entered);
    let agent = &placement.agent;
    let value_of = |name: &str| match entered {
        Some(entered) => entered.get(name).map(String::as_str),
        None => visit.given(name),
    };
    let usual_cluster = agent.definition.parameters.get(CLUSTER).map(String::as_str);
    let step_names: Vec<_> = agent.steps.iter().map(|step| step.name()).collect();
    html! {
        form.card.filters method="post" action=(visit.links().to_item("agents", id, &[])) {
            (runs::ticket())
            @for (name, default) in placement.inputs() {
                @let default = default.unwrap_or_default();
                @let hint = agent_form::as_hint(&default);
                @let shown_default = hint.is_none().then_some(default.as_str());
                (field(&name, &name, value_of(&name).or(shown_default), hint.as_ref().unwrap_or(&default)))
            }
            @if visit.has_several_clusters() {
                (choice("Cluster", CLUSTER, visit.given(CLUSTER).or(usual_cluster), &visit.caller.cluster.cluster_names()))
            }
            label.wide {
                "More parameters, one name=value on each line"
                textarea name=(MORE) rows="2" spellcheck="false" { (entered.and_then(|entered| entered.get(MORE)).map_or("", String::as_str)) }
            }
            div.wide {
                @if agent.may_write() { p.note { "This agent may change the cluster." } }
                @for step in placement.pinned_steps() {
                    p.note {
                        "The step " (step.name) @if let Some(name) = step.inner_agent { " of the agent " (name) }
                        " names a cluster of its own: " strong { (step.cluster) } "."
                        @if step.yields_to_its_caller { " A cluster in the step that calls its agent overrules that." }
                        @if step.can_be_overruled {
                            " The choice above overrules that"
                            @if let Some(usual) = usual_cluster { ", unless it is " (usual) }
                            "."
                        }
                    }
                }
            }
            @match visit.caller.cluster.permit.require(Effect::Writes) {
                Err(refusal) if placement.is_bound_to_write() => p.note.wide { (refusal.message) },
                _ => (runs::button(if run.is_some() { "Run again" } else { "Run" }, "Running…", run)),
            }
            span.quiet.small { "Steps: " (step_names.join(", ")) }
        }
    }
}

pub async fn run(
    mut visit: Visit,
    Id(id): Id,
    Extension(runs): Extension<Runs>,
    request: Request,
) -> Response {
    let (submission, placement) = match read(&visit, &id, request).await {
        Ok(read) => read,
        Err(error) => return visit.failure("Agents", &error),
    };
    let parameters = prepare(&mut visit, &placement, &submission.entered);
    let (owner, cluster) = (visit.caller.owner.clone(), visit.given(CLUSTER).map(str::to_owned));
    let agent_id = id.clone();
    let work = async move {
        match parameters {
            Ok((parameters, notes)) => steps::run(&visit, &agent_id, &placement, parameters, notes).await,
            Err(error) => parts::problem(&error),
        }
    };
    let run_id = runs.start(owner, page_of(&id), submission, work).await;
    let links = Links { cluster: cluster.as_deref() };
    Redirect::to(&links.to_item("agents", &id, &[("run", Some(&run_id))])).into_response()
}

async fn read(visit: &Visit, id: &str, request: Request) -> Result<(Submission, Placement)> {
    Ok((Submission::read(visit, request).await?, load(visit, id).await?))
}

async fn load(visit: &Visit, id: &str) -> Result<Placement> {
    let (engine, caller) = (&visit.app.engine, &visit.caller);
    Ok(Placement::of(engine.agents.load(id, caller).await?, engine, caller).await)
}

/// Moves the visit to the chosen cluster, and returns the run's parameters with what has to be said of them.
fn prepare(
    visit: &mut Visit,
    placement: &Placement,
    entered: &Parameters,
) -> Result<(RunParameters, Vec<String>)> {
    let agent = &placement.agent;
    let mut parameters = entered.clone();
    let more = parameters.shift_remove(MORE).unwrap_or_default();
    let selected = parameters.shift_remove(CLUSTER).or(visit.given(CLUSTER).map(str::to_owned));
    let fields = parameters.clone();
    agent_form::drop_defaults(agent, &mut parameters);
    parameters.retain(|name, value| placement.inner_inputs.get(name).and_then(Option::as_ref) != Some(value));
    let mut from_fields = IndexSet::from_iter(parameters.keys().cloned());
    let mut notes = Vec::new();
    for line in more.lines().filter(|line| !line.trim().is_empty()) {
        let Some((name, value)) = line.split_once('=') else {
            return Err(Error::invalid(format!(
                "More parameters are written name=value, unlike [{}].",
                excerpt(line)
            )));
        };
        let name = name.trim();
        if value.trim().is_empty() {
            return Err(Error::invalid(format!(
                "More parameters has no value for [{}]. Nothing was run.",
                excerpt(name)
            )));
        }
        if fields.get(name).is_some_and(|field| !field.trim().is_empty() && field.trim() != value.trim()) {
            notes.push(format!(
                "[{name}] is [{}] from More parameters, and not what its field has.",
                excerpt(value.trim())
            ));
        }
        from_fields.shift_remove(name);
        parameters.insert(name.to_owned(), value.to_owned());
    }
    for value in parameters.values_mut() {
        *value = value.trim().to_owned();
    }
    for (name, _) in parameters.iter().filter(|(_, value)| value.is_empty()) {
        notes.extend(agent_form::left_empty(agent, name)?);
    }
    parameters.retain(|_, value| !value.is_empty());

    let typed = parameters.get(CLUSTER).cloned();
    if let Some(name) = selected.as_ref().or(typed.as_ref()) {
        visit.choose_cluster(name)?;
    }
    if let Some(typed) = typed.filter(|typed| !typed.eq_ignore_ascii_case(visit.cluster())) {
        return Err(Error::invalid(format!(
            "Cluster is [{}], but More parameters has cluster={}. Nothing was run.",
            visit.cluster(),
            excerpt(&typed)
        )));
    }
    let keeps_agents_default = selected.is_none() && agent.definition.parameters.contains_key(CLUSTER);
    if !keeps_agents_default && placement.needs_cluster_parameter(&visit.caller.cluster) {
        parameters.insert(CLUSTER.to_owned(), visit.cluster().to_owned());
    }
    Ok((RunParameters { from_fields, ..parameters.into() }, notes))
}
