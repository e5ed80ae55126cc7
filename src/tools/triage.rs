//! `TriageTool`.

use crate::core::gap::Notes;
use crate::triage::facts::ClusterFacts;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::output::{Answer, Content, Output};
use super::paging::Time;
use super::{Context, Typed};
use crate::core::error::{Error, Result};

use crate::triage::{self, Case, Report};

/// Says what is wrong with the cluster, why, and which request would fix it. Start here.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Triage {
    /// Where recent anomalies and the timeline begin. Default `now-1h`.
    since: Option<Time>,
    /// The deadline for gathering facts. What has not arrived by then is listed as not checked. Default 10.
    timeout_seconds: Option<Seconds>,
    /// How long a task may run before it counts as stuck. Default 300.
    stuck_seconds: Option<Seconds>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
struct Seconds(#[schemars(with = "f64")] Duration);

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        (0.001..=1e6)
            .contains(&seconds)
            .then(|| Self(Duration::from_secs_f64(seconds)))
            .ok_or("expected seconds, from 0.001 to 1000000")
    }
}

impl Typed for Triage {
    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let now = jiff::Timestamp::now().as_millisecond();
        let since = self.since.map_or(now - 3_600_000, |time| time.0.first);
        if since > now {
            return Err(Error::invalid("[since] is in the future, so no anomaly could be found."));
        }
        // The run's own deadline would leave no report at all.
        let allowed = self
            .timeout_seconds
            .map_or(Duration::from_secs(10), |seconds| seconds.0)
            .min(context.cluster.limits().run_time.mul_f64(0.9));
        let vitals = Box::pin(ClusterFacts::gather(context.cluster, since, allowed)).await;
        let stuck = self.stuck_seconds.map_or(Duration::from_secs(300), |seconds| seconds.0);
        Ok(Output::new(triage::examine(&Case { vitals: &vitals, now, since, stuck }), Notes::default()))
    }
}

impl Answer for Report {
    fn text(&self) -> Content {
        Content::Text(self.json(&[]))
    }

    fn json(&self, _notes: &[String]) -> String {
        serde_json::json!(self).to_string()
    }
}
