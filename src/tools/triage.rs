//! `TriageTool`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::output::{Answer, Content, Output};
use super::paging::Time;
use super::{Context, Typed};
use crate::core::effect::Effect;
use crate::core::error::Result;
use crate::core::gap::Notes;
use crate::triage::facts::GatherOptions;
use crate::triage::{self, Report};

/// Says what is wrong with the cluster, why, and which request would fix it. Start here.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Triage {
    /// Where recent anomalies and the timeline begin. Default `now-1h`.
    since: Option<Time>,
    /// How long the nodes' counters are watched for failing writes and searches. Default 1.
    sample_seconds: Option<Seconds>,
    /// The deadline for gathering facts. What has not arrived by then is listed as not checked. Default 10.
    timeout_seconds: Option<Seconds>,
    /// How long a task may run before it counts as stuck. Default 300.
    stuck_seconds: Option<Seconds>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub(super) struct Seconds(#[schemars(with = "f64")] pub Duration);

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        if !(0.001..=1e6).contains(&seconds) {
            return Err("expected seconds, from 0.001 to 1000000");
        }
        Ok(Self(Duration::from_secs_f64(seconds)))
    }
}

impl Typed for Triage {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let options = GatherOptions::new(
            self.since.map(|time| time.moment.first),
            self.sample_seconds.map(|seconds| seconds.0),
            self.timeout_seconds.map(|seconds| seconds.0),
            context.cluster.limits(),
        )?;
        let stuck = self.stuck_seconds.map_or(triage::STUCK_AFTER, |seconds| seconds.0);
        let report = context.host.triage(context.cluster, &options, stuck).await;
        Ok(Output::new(report, Notes::default()))
    }
}

impl Answer for Report {
    fn gist(&self) -> Option<String> {
        let worst = self.findings.first().map_or(String::new(), |finding| format!(". {}", finding.summary));
        Some(format!("{}: {}{worst}", self.status.word(), self.headline()))
    }

    fn text(&self) -> Content {
        Content::Text(self.json(&[]))
    }

    fn json(&self, _notes: &[String]) -> String {
        serde_json::json!(self).to_string()
    }
}
