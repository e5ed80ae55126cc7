//! `AgentTool`: another agent as a step.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::output::{Answer, Content, Entry};
use super::{Arguments, Context, Output, Runnable, parse};
use crate::core::error::{Error, Result};
use crate::core::gap::Notes;

/// These steer the outer run or this step. Handed on, they would steer the inner agent too, and
/// `agent_id` would make it call itself.
const OUTER_ONLY: [&str; 7] = [
    "agent_id",
    "selected_tools",
    "output_filter",
    "output_processors",
    "return_data_as_map",
    "parent_interaction_id",
    "regenerate_interaction_id",
];

/// Runs another registered agent with this step's parameters, and gives its output.
#[derive(Deserialize, JsonSchema)]
pub struct Nested {
    /// The agent to run.
    #[schemars(required)]
    agent_id: Option<String>,
}

pub(super) struct AgentTool;

#[async_trait]
impl Runnable for AgentTool {
    async fn run(&self, arguments: &Arguments<'_>, context: &Context<'_>) -> Result<Output> {
        let Nested { agent_id } = parse::all(arguments)?;
        let id = agent_id.ok_or_else(|| Error::invalid("Agent ID cannot be null or empty"))?;
        let addressed_here = |name: &str| {
            ["AgentTool", context.step]
                .iter()
                .any(|step| name.strip_prefix(step).is_some_and(|rest| rest.starts_with('.')))
        };
        // The members of a JSON `input` are among the parameters already.
        let unpacked = |name: &str| {
            name == "input" && arguments.raw(name).is_some_and(|input| input.trim_start().starts_with('{'))
        };
        let request = arguments
            .hand_over(|name| !OUTER_ONLY.contains(&name) && !addressed_here(name) && !unpacked(name))?;
        let reply = context.host.run_agent(&id, request).await?;
        let mut notes = Notes::default();
        for note in reply.notes {
            notes.hint(note);
        }
        Ok(Output::new(Entries(reply.entries), notes))
    }

    fn claims(&self, name: &str) -> bool {
        name == "format"
    }

    fn may_write(&self) -> bool {
        true
    }

    fn inputs(&self) -> Option<Vec<String>> {
        Some(vec!["question".to_owned()])
    }
}

struct Entries(Vec<Entry>);

impl Answer for Entries {
    fn text(&self) -> Content {
        Content::Entries(self.0.clone())
    }

    fn json(&self, _notes: &[String]) -> String {
        Entry::envelope(&self.0).to_string()
    }
}
