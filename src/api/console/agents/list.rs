//! The agents that the caller may use, by name.

use axum::response::Response;
use maud::{Markup, html};

use crate::api::console::parts::badge;
use crate::api::console::visit::Visit;
use crate::core::error::{Result, excerpt};
use crate::resources::agents::AgentPage;
use crate::runtime::{Agent, ListedAgent};

const PAGE: u64 = 200;

struct Listed {
    id: String,
    name: String,
    type_name: String,
    description: String,
    may_write: bool,
    /// Why the agent cannot run, if it cannot.
    obstacle: Option<String>,
}

pub async fn list(visit: Visit) -> Response {
    match content(&visit).await {
        Ok(content) => visit.page("Agents", content),
        Err(error) => visit.failure("Agents", &error),
    }
}

async fn content(visit: &Visit) -> Result<Markup> {
    let agents = matching(visit, visit.given("search").unwrap_or_default()).await?;
    let after = visit.given("after").and_then(|id| agents.iter().position(|agent| agent.id == id));
    let skip = after.map_or(visit.skip(), |position| Ok(position as u64 + 1))?;
    Ok(html! {
        h1 { "Agents" }
        (visit.filters(visit.field("Search", "search", "name, description or ID"), "Search"))
        @if !agents.is_empty() {
            (visit.pager(skip, PAGE, agents.len() as u64, "agent"))
            div.agents { @for agent in agents.iter().skip(skip as usize).take(PAGE as usize) { (card(visit, agent)) } }
        } @else if visit.given("search").is_some() {
            p.card.empty { "No agent has all of these words. " a href=(visit.links().to("agents", &[])) { "Show all agents" } }
        } @else {
            p.card.empty { "None is registered. Register one through the API, or start masthand with " code { "--agents DIR" } "." }
        }
    })
}

/// The store keeps agents by ID, so all of them are read to be sorted.
async fn matching(visit: &Visit, search: &str) -> Result<Vec<Listed>> {
    let search = search.to_lowercase();
    let mut listed = Vec::new();
    let mut after = Some(String::new());
    while let Some(id) = after {
        let AgentPage { agents, next } = visit.app.engine.agents.list(&id, &visit.caller).await?;
        after = next;
        for ListedAgent { id, definition, built } in agents {
            let description = definition.description.as_deref().unwrap_or_default();
            let text = format!("{} {description} {id}", definition.name).to_lowercase();
            if search.split_whitespace().all(|word| text.contains(word)) {
                listed.push(Listed {
                    id,
                    name: definition.name.clone(),
                    type_name: definition.type_name.clone(),
                    description: excerpt(description).into_owned(),
                    may_write: built.as_ref().is_ok_and(Agent::may_write),
                    obstacle: built.err().map(|error| excerpt(&error.message).into_owned()),
                });
            }
        }
    }
    listed.sort_by_cached_key(|agent| (agent.name.to_lowercase(), agent.id.clone()));
    Ok(listed)
}

fn card(visit: &Visit, agent: &Listed) -> Markup {
    html! {
        article.card {
            h4 {
                a href=(visit.links().to_item("agents", &agent.id, &[])) { (agent.name) }
                @if agent.may_write { " " (badge("warning", "writes")) }
                @if agent.obstacle.is_some() { " " (badge("critical", "cannot run")) }
            }
            @if let Some(obstacle) = &agent.obstacle { p { (obstacle) } }
            @if !agent.description.is_empty() { p { (agent.description) } }
            p.quiet.small { (agent.type_name) " · " (agent.id) }
        }
    }
}
