//! `DetectorSummaryTool`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::anomalies::{by_detector, worst_anomaly};
use super::{Summary, bulleted, listed};
use crate::cluster::detectors::{Detector, State};
use crate::core::effect::Effect;
use crate::core::error::Result;
use crate::tools::{Context, Output, Typed};
use crate::triage::words::{count, shortened};

/// Lists the anomaly detectors, and says which are running, which have stopped and why.
#[derive(Deserialize, JsonSchema)]
pub struct DetectorSummary {}

impl Typed for DetectorSummary {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let query = worst_anomaly();
        let (detectors, anomalies) =
            tokio::try_join!(context.cluster.detectors(false), context.cluster.anomalies(&query))?;
        let mut notes = detectors.notes;
        notes.append(anomalies.notes);

        let is_running = |detector: &&Detector| detector.state == Some(State::Running);
        let (running, others): (Vec<_>, Vec<_>) = detectors.items.iter().partition(is_running);
        let names = |detectors: &[&Detector]| listed(detectors.iter().map(|detector| &detector.name));
        let mut headline = format!("Found {}.", count(detectors.items.len(), "detector"));
        if !running.is_empty() {
            headline += &format!(" Running: {}.", names(&running));
        }
        let (unknown, stopped): (Vec<_>, Vec<_>) =
            others.iter().partition(|detector| detector.state.is_none());
        if !stopped.is_empty() {
            headline += &format!(" Not running: {}.", names(&stopped));
        }
        if !unknown.is_empty() {
            headline += &format!(" In an unknown state: {}.", names(&unknown));
        }
        let mut lines = vec![headline];
        lines.extend(bulleted(others.into_iter().chain(running).map(described)));
        lines.extend(by_detector(&anomalies.counts));
        Ok(Output::new(Summary(lines), notes))
    }
}

fn described(detector: &Detector) -> String {
    let state = match detector.state {
        _ if detector.stopped_by_operator => "is not running: it was stopped",
        Some(State::Running) => "is running",
        Some(State::Failed | State::Failing) => "is not running: it has failed",
        Some(State::Initializing) => "is starting",
        Some(State::Disabled) => "is not running: it has stopped",
        None => "is in an unknown state",
    };
    let error = detector.error.as_ref().filter(|_| !detector.stopped_by_operator);
    let error = error.map_or(String::new(), |error| format!(" ({})", shortened(error)));
    format!("{} {state}{error}. It watches the index {}.", detector.name, listed(&detector.indices))
}
