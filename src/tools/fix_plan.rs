//! `FixPlanTool`. A model gets a plan and the place at which a person approves it, and no way to approve it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::output::{Answer, Content, Output};
use super::paging::Count;
use super::{Context, Typed};
use crate::core::effect::Effect;
use crate::core::error::Result;
use crate::core::gap::Notes;
use crate::expr::uri::query_value;
use crate::repair::{Job, Plan};

/// Gives a finding's fix as a plan, with a link to approve it.
#[derive(Deserialize, JsonSchema)]
pub struct FixPlan {
    /// The `id` of a finding.
    id: String,
    /// Which of its fixes, counted from 1. The safest come first. Default 1.
    option: Option<Count>,
}

#[derive(Serialize)]
struct Proposal {
    plan: Plan,
    approve_at: String,
    or_with: String,
}

impl Typed for FixPlan {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let option = self.option.map_or(1, |option| option.0 as usize);
        let plan = context.host.plan(context.cluster, &Job::Fix { finding: self.id.clone(), option }).await?;
        let finding = if let Job::Fix { finding, .. } = &plan.job { finding } else { &self.id };
        let (server, cluster) =
            (context.host.public_url().unwrap_or_default(), query_value(context.cluster.cluster_name()));
        let approve_at = format!("{server}/_masthand/findings/{finding}?cluster={cluster}");
        let on =
            if context.cluster.is_on_default_cluster() { String::new() } else { format!(" --on {cluster}") };
        let or_with = format!("masthand fix {finding} --option {option}{on}");
        Ok(Output::new(Proposal { plan, approve_at, or_with }, Notes::default()))
    }
}

impl Answer for Proposal {
    fn gist(&self) -> Option<String> {
        Some(self.plan.title.clone())
    }

    fn text(&self) -> Content {
        Content::Text(self.json(&[]))
    }

    fn json(&self, _notes: &[String]) -> String {
        serde_json::json!(self).to_string()
    }
}
