//! `DetectorSummaryTool`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::filters::{known, narrowing};
use super::{listed, those_that_are};
use crate::cluster::detectors::{Detector, State};
use crate::core::effect::Effect;
use crate::core::error::Result;
use crate::tools::{Context, Output, Statement, Statements, Topic, Typed};
use crate::triage::words::{count, shortened};

/// Lists the anomaly detectors, and says which are running, which have stopped and why.
#[derive(Deserialize, JsonSchema)]
pub struct DetectorSummary {
    /// A detector's name, for its index and features, or all.
    detector: Option<String>,
}

impl Typed for DetectorSummary {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let detectors = context.cluster.detectors(false).await?;
        let mut summary = Statements::default();
        let names = Vec::from_iter(detectors.items.iter().map(|detector| detector.name.as_str()));
        let wanted = narrowing(self.detector.as_deref())
            .and_then(|wanted| known("detector", wanted, &names, &mut summary.dropped));
        summary.all = match detectors.items.iter().find(|detector| Some(detector.name.as_str()) == wanted) {
            Some(detector) => of_one(detector),
            None => of_all(&detectors.items),
        };
        Ok(Output::new(summary, detectors.notes))
    }
}

fn of_all(detectors: &[Detector]) -> Vec<Statement> {
    let (running, others): (Vec<_>, Vec<_>) =
        detectors.iter().partition(|detector| detector.state == Some(State::Running));
    let running = Vec::from_iter(running.iter().map(|detector| &detector.name));
    let explained =
        Vec::from_iter(others.iter().map(|detector| format!("{}, which {}", detector.name, state(detector))));
    let is_known = others.iter().all(|detector| detector.state.is_some());
    let names = listed(detectors.iter().map(|detector| &detector.name));
    let sources = detectors
        .iter()
        .map(|detector| format!("{} watches {}", detector.name, detector.indices.join(" and ")));
    let stopped = those_that_are(
        "detector",
        if is_known { "not running" } else { "not known to be running" },
        &explained,
    )
    .about([Topic::Why, Topic::Message, Topic::Disabled]);
    let statements = [
        Statement::new(format!("Found {}: {names}.", count(detectors.len(), "detector"))).about([
            Topic::Count,
            Topic::Which,
            Topic::Any,
            Topic::Name,
            Topic::Total,
        ]),
        stopped
            .clone()
            .asked_by([Topic::Disabled, Topic::Failure, Topic::Problem, Topic::Health, Topic::State])
            .sequel(),
        those_that_are("detector", if is_known { "running" } else { "known to be running" }, &running)
            .asked_by([Topic::Enabled, Topic::Active]),
        stopped.asked_by([Topic::All]).asked_by([Topic::Enabled, Topic::Active]).sequel(),
        Statement::new(format!("Of the detectors, {}.", listed(sources)))
            .asked_by([Topic::Source, Topic::Index])
            .about([Topic::Which]),
    ];
    statements.map(|statement| statement.of(Topic::Detector)).into()
}

fn of_one(detector: &Detector) -> Vec<Statement> {
    let says = |words: String| {
        Statement::new(format!("The detector {} {words}.", detector.name))
            .about([Topic::Detector, Topic::Which])
    };
    let features = listed(detector.feature_attributes.iter().map(|feature| &feature.feature_name));
    let mut statements = vec![
        says(state(detector))
            .about([Topic::Enabled, Topic::Disabled, Topic::State, Topic::Health, Topic::Active])
            .about([Topic::Failure, Topic::Problem, Topic::Why, Topic::Message, Topic::Any]),
        says(format!("watches {}", listed(&detector.indices))).asked_by([Topic::Source, Topic::Index]),
        says(format!("has these features: {features}")).asked_by([Topic::Field]).about([Topic::Source]),
    ];
    statements
        .extend(detector.detector_type.iter().map(|kind| says(format!("is {kind}")).asked_by([Topic::Type])));
    statements
}

fn state(detector: &Detector) -> String {
    let state = match detector.state {
        _ if detector.stopped_by_operator => "was stopped by someone",
        Some(State::Running) => "is running",
        Some(State::Failed | State::Failing) => "has failed",
        Some(State::Initializing) => "is still starting",
        Some(State::Disabled) => "has stopped",
        None => "is in an unknown state",
    };
    match detector.error.as_ref().filter(|_| !detector.stopped_by_operator) {
        Some(error) => format!("{state} ({})", shortened(error)),
        None => state.to_owned(),
    }
}
