//! `CanStopTool` and `CanUpgradeTool`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::output::{Answer, Content, Output};
use super::{Context, Typed};
use crate::core::effect::Effect;
use crate::core::error::Result;
use crate::core::gap::Notes;
use crate::triage::facts::layout::Layout;
use crate::triage::gates::{self, Verdict};

/// Says whether nodes can be stopped at once, and why not.
#[derive(Deserialize, JsonSchema)]
pub struct CanStop {
    /// Each is a node's name or ID, a zone, or an attribute such as `rack:r1`.
    nodes: Vec<String>,
}

/// Says whether the cluster can be upgraded, and why not.
#[derive(Deserialize, JsonSchema)]
pub struct CanUpgrade {
    /// The version to go to, such as `3.5.0`.
    version: String,
}

impl Typed for CanStop {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let layout = Box::pin(Layout::read(context.cluster)).await;
        Ok(Output::new(
            gates::can_stop(&layout, &gates::select_nodes(&layout.facts, &self.nodes)?)?,
            Notes::default(),
        ))
    }
}

impl Typed for CanUpgrade {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let layout = Box::pin(Layout::read(context.cluster)).await;
        Ok(Output::new(gates::can_upgrade(&layout.facts, &self.version)?, Notes::default()))
    }
}

impl Answer for Verdict {
    fn gist(&self) -> Option<String> {
        Some(self.headline())
    }

    fn text(&self) -> Content {
        Content::Text(self.json(&[]))
    }

    fn json(&self, _notes: &[String]) -> String {
        serde_json::json!(self).to_string()
    }
}
