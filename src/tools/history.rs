//! `HistoryTool`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::output::{Answer, Content, Output, with_notes};
use super::paging::Count;
use super::{Context, Typed};
use crate::core::effect::Effect;
use crate::core::error::{Code, Error, Result};
use crate::history::{Period, Question, Reading};
use crate::time::Time;

const USUAL_SIZE: u32 = 500;

/// Says what went wrong and what was changed in the past, when the watcher could not see, and when disks will fill.
#[derive(Deserialize, JsonSchema)]
pub struct ReadHistory {
    /// Where the period starts, such as `now-2h` or `03:00`. Default: 24 hours before its end.
    since: Option<String>,
    /// Where the period ends. Default `now`.
    until: Option<String>,
    /// One moment instead of a period, such as `03:10`. It comes with the changes of the 15 minutes before it.
    at: Option<String>,
    /// The ID of one incident instead of a period. It comes with the changes of the 15 minutes before it.
    incident: Option<String>,
    /// The most entries of each list, which are its newest. Default 500.
    size: Option<Count>,
    /// Whether to add each node's disk, heap, CPU, rates, latency and failures over time. Default false.
    series: Option<bool>,
    /// A stream's name, as `masthand indexes` shows it. The series are then that stream's.
    stream: Option<String>,
}

impl Typed for ReadHistory {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let Self { since, until, at, incident, size, series, stream } = self;
        let incident = incident.map(|id| id.trim().to_lowercase());
        let cluster = context.cluster.cluster_name();
        let mut period = Period::parse(since.as_deref(), until.as_deref(), at.as_deref(), Time::now())?;
        let journal = context.host.journal(context.cluster).await?;
        if let Some(id) = &incident {
            if since.or(until).or(at).is_some() {
                return Err(Error::new(
                    Code::BadParameter,
                    "[incident] has a period of its own, so it does not go with [since], [until] or [at].",
                ));
            }
            period = context.host.history().period_of_incident(cluster, journal.as_ref(), id).await?;
        }
        let question = Question {
            cluster,
            period,
            most: size.map_or(USUAL_SIZE, |size| size.0) as usize,
            with_series: series.unwrap_or(false),
            stream: stream.as_deref().map(str::trim),
            incident: incident.as_deref(),
        };
        let (reading, notes) = context.host.history().read(journal, &question).await?;
        Ok(Output::new(reading, notes))
    }
}

impl Answer for Reading {
    fn gist(&self) -> Option<String> {
        Some(format!(
            "findings: {}, changes: {}, gaps: {}",
            self.findings.len(),
            self.changes.len(),
            self.gaps.len()
        ))
    }

    fn text(&self) -> Content {
        Content::Text(self.json(&[]))
    }

    fn json(&self, notes: &[String]) -> String {
        with_notes(serde_json::json!(self), notes)
    }
}
