//! The tools that a model may call in one run: the agent's own, and those of its MCP connectors.

use std::time::{Duration, Instant};

use indexmap::IndexMap;
use regex::RegexSet;
use serde::Deserialize;

use super::Conversation;
use crate::connectors::McpClient;
use crate::core::error::{Error, Result, excerpt};
use crate::core::limits;
use crate::llm::{Call, ToolOffer};
use crate::runtime::step::{Finished, ModelCall, Scope, Step};
use crate::tools::{Pad, budget};

/// An item of an agent's `mcp_connectors`.
#[derive(Deserialize)]
struct McpSource {
    mcp_connector_id: String,
    #[serde(default)]
    tool_filters: Vec<String>,
    #[serde(default)]
    tool_descriptions: Vec<IndexMap<String, String>>,
}

enum Source<'a> {
    Own(&'a Step),
    /// By the position of its client.
    Lent(usize),
}

pub struct ToolSet<'a> {
    conversation: &'a Conversation<'a>,
    tools: Vec<(ToolOffer, Source<'a>)>,
    clients: Vec<McpClient>,
    pad: Pad,
}

pub struct Outcome {
    pub name: String,
    pub result: Result<String>,
    pub notes: Vec<String>,
    pub returned: bool,
    pub took: Duration,
}

impl<'a> ToolSet<'a> {
    /// A connector that fails is left out, with a note.
    pub async fn gather(conversation: &'a Conversation<'a>, notes: &mut Vec<String>) -> Result<Self> {
        let own = conversation.agent.selected(&conversation.given.parameters, notes)?;
        let tools = own.into_iter().map(|step| (step.offer(false), Source::Own(step))).collect();
        let mut tool_set = Self { conversation, tools, clients: Vec::new(), pad: Pad::default() };
        let listed =
            conversation.agent.definition.parameters.get("mcp_connectors").map_or("[]", String::as_str);
        for lender in serde_json::from_str::<Vec<McpSource>>(listed)
            .map_err(|error| Error::bad_parameter("mcp_connectors", listed, error))?
        {
            if let Err(error) = tool_set.borrow_from(&lender).await {
                notes.push(format!(
                    "The tools of the MCP connector [{}] are missing: {error}",
                    lender.mcp_connector_id
                ));
            }
        }
        Ok(tool_set)
    }

    async fn borrow_from(&mut self, lender: &McpSource) -> Result<()> {
        let filters = RegexSet::new(lender.tool_filters.iter().map(|pattern| format!("^(?:{pattern})$")))
            .map_err(|error| Error::invalid(error.to_string()))?;
        let runner = self.conversation.runner;
        let client = runner.engine.models.mcp_client(&lender.mcp_connector_id, runner.caller).await?;
        for mut lent in client.tools().await? {
            let name = &lent.offer.name;
            let wanted = (filters.is_empty() || filters.is_match(name))
                && (lent.only_reads
                    || runner.caller.cluster.permit.allows(crate::core::effect::Effect::Writes));
            if wanted && self.tools.iter().all(|(offer, _)| offer.name != *name) {
                let described =
                    lender.tool_descriptions.iter().find_map(|descriptions| descriptions.get(name));
                lent.offer.description = described.cloned().unwrap_or(lent.offer.description);
                self.tools.push((lent.offer, Source::Lent(self.clients.len())));
            }
        }
        self.clients.push(client);
        Ok(())
    }

    pub fn offers(&self) -> Vec<ToolOffer> {
        self.tools.iter().map(|(offer, _)| offer.clone()).collect()
    }

    /// Models dress a name up, as in `functions.SearchIndexTool`.
    fn find(&self, asked: &str) -> Option<&(ToolOffer, Source<'a>)> {
        let folded = asked.to_lowercase();
        let contained = || {
            self.tools
                .iter()
                .filter(|(offer, _)| folded.contains(&offer.name.to_lowercase()))
                .max_by_key(|(offer, _)| offer.name.len())
        };
        self.tools.iter().find(|(offer, _)| offer.name == asked).or_else(contained)
    }

    pub async fn call(&self, call: &Call) -> Outcome {
        let (started, found) = (Instant::now(), self.find(&call.name));
        let Conversation { id, agent, given, runner, .. } = *self.conversation;
        let name = found.map_or_else(|| excerpt(&call.name).into_owned(), |(offer, _)| offer.name.clone());
        let (mut notes, mut returned) = (Vec::new(), false);
        let result = match found {
            Some((_, Source::Own(step))) => {
                let scope = Scope {
                    model_call: Some(ModelCall { arguments: &call.arguments, pad: &self.pad }),
                    ..Scope::new(&agent.definition.parameters, given)
                };
                returned = step.spec.include_output_in_agent_response;
                runner.call(Some(id), step, &scope, false).await.map(
                    |Finished { output, notes: its, .. }| {
                        notes = its;
                        output
                    },
                )
            }
            Some((_, Source::Lent(client))) => {
                runner
                    .audited(
                        Some(id),
                        (&name, "McpStreamableHttpTool"),
                        &runner.caller.cluster.for_step(),
                        self.call_lent(*client, &name, call),
                    )
                    .await
            }
            None => {
                let names: Vec<_> = self.tools.iter().map(|(offer, _)| offer.name.as_str()).collect();
                Err(Error::invalid(format!("there is no such tool. The tools are [{}]", names.join(", "))))
            }
        };
        Outcome { name, result, notes, returned, took: started.elapsed() }
    }

    async fn call_lent(&self, client: usize, name: &str, call: &Call) -> Result<String> {
        let arguments = serde_json::from_str(&call.arguments)
            .map_err(|_| Error::invalid("The arguments are not a JSON object."))?;
        Ok(budget::fit(
            &self.clients[client].call(name, arguments).await?,
            &[],
            "Ask about less at a time.",
            limits::get().model_budget,
        ))
    }
}
