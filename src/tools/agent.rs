//! `AgentTool`: another agent as a step.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::output::{Answer, Content, Entry};
use super::{Arguments, Context, Output, Runnable, parse};
use crate::core::effect::Effect;
use crate::core::error::{Error, Result};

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
pub struct RunAgent {
    /// The agent to run.
    #[schemars(required)]
    agent_id: Option<String>,
}

pub(super) struct AgentTool;

#[async_trait]
impl Runnable for AgentTool {
    /// The inner agent can be changed at any time, so it may always write.
    fn effect(&self) -> Effect {
        Effect::Writes
    }

    async fn run(&self, arguments: &Arguments<'_>, context: &Context<'_>) -> Result<Output> {
        let RunAgent { agent_id } = parse::all(arguments)?;
        let id = agent_id.ok_or_else(|| Error::invalid("Agent ID cannot be null or empty"))?;
        let is_for_inner_agent = |arguments: &Arguments, name: &str| {
            let is_addressed_to =
                |step: &str| name.strip_prefix(step).is_some_and(|rest| rest.starts_with('.'));
            // The members of a JSON `input` are among the parameters already.
            let is_unpacked = name == "input"
                && arguments.raw(name).is_some_and(|input| input.trim_start().starts_with('{'));
            !(OUTER_ONLY.contains(&name)
                || is_addressed_to("AgentTool")
                || is_addressed_to(context.step)
                || is_unpacked)
        };
        let parameters = arguments.hand_over(&is_for_inner_agent)?;
        let reply = context.host.run_agent(&id, parameters).await?;
        let as_text = context.host.entries_as_text(&reply.entries);
        Ok(Output::new(InnerReply { entries: reply.entries, as_text }, reply.notes))
    }

    /// Each step of the inner agent goes through the gate itself, and is told which values a model chose.
    async fn write_target(&self, _: &Arguments<'_>, _: &Context<'_>) -> Result<Option<String>> {
        Ok(None)
    }

    fn claims(&self, name: &str) -> bool {
        name == "format"
    }

    fn takes_any_parameter(&self) -> bool {
        true
    }

    fn inputs(&self) -> Option<Vec<String>> {
        Some(vec!["question".to_owned()])
    }
}

struct InnerReply {
    entries: Vec<Entry>,
    as_text: String,
}

impl Answer for InnerReply {
    fn text(&self) -> Content {
        Content::Entries(self.entries.clone())
    }

    fn into_content(self: Box<Self>) -> Content {
        Content::Entries(self.entries)
    }

    fn json(&self, _notes: &[String]) -> String {
        self.as_text.clone()
    }
}
