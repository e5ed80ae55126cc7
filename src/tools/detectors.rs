//! `SearchAnomalyDetectorsTool`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::monitors::hints_on_names;
use super::output::{Answer, Content, listing};
use super::paging::{self, Count, Order, Time};
use super::{Context, Output, Typed};
use crate::cluster::detectors::{Detector, State};
use crate::core::effect::Effect;
use crate::core::error::Result;
use crate::expr::glob;
use crate::expr::java::{list, nullable};

/// Lists anomaly detectors, and can pick out those that have stopped working.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SearchAnomalyDetectors {
    /// Only the detector with exactly this name.
    detector_name: Option<String>,
    /// Only detectors whose name fits this pattern, with `*` and `?`.
    detector_name_pattern: Option<String>,
    /// Only detectors configured with one of these index names or patterns.
    indices: Option<Vec<String>>,
    /// Only detectors with, or without, category fields.
    high_cardinality: Option<bool>,
    /// Only detectors changed at or after this time.
    last_update_time: Option<Time>,
    /// Only detectors that are, or are not, running in real time.
    running: Option<bool>,
    /// Only detectors that have, or have not, failed or are storing errors.
    failed: Option<bool>,
    /// Only detectors that are, or are not, stopped or still starting.
    disabled: Option<bool>,
    /// Default `name.keyword`.
    sort_string: Option<Field>,
    /// Default `asc`.
    sort_order: Option<Order>,
    /// How many detectors to list. Default 20.
    size: Option<Count>,
    /// How many detectors to skip. Default 0.
    start_index: Option<Count>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
enum Field {
    #[serde(rename = "name.keyword")]
    Name,
    #[serde(rename = "last_update_time")]
    Updated,
    #[serde(rename = "detector_type")]
    Kind,
}

impl SearchAnomalyDetectors {
    fn selects(&self, detector: &Detector) -> bool {
        let updated = detector.last_update_time.map(|time| time.millis());
        self.detector_name.as_ref().is_none_or(|name| *name == detector.name)
            && self
                .detector_name_pattern
                .as_ref()
                .is_none_or(|pattern| glob::matches(pattern, &detector.name))
            && glob::any_match(self.indices.as_deref().unwrap_or_default(), &detector.indices)
            && self
                .high_cardinality
                .is_none_or(|wanted| wanted == (detector.detector_type.as_deref() == Some("MULTI_ENTITY")))
            && self.last_update_time.is_none_or(|since| updated >= Some(since.moment.first))
            && detector.state.is_none_or(|state| self.selects_state(state))
    }

    /// The states asked for with `true` are added up. With none, those given as `false` are left out.
    fn selects_state(&self, state: State) -> bool {
        // Upstream reads this one pair as "everything that is not running".
        let disabled =
            self.disabled.or((self.running == Some(false) && self.failed == Some(true)).then_some(true));
        let flags = [
            (self.running, matches!(state, State::Running | State::Failing)),
            (self.failed, matches!(state, State::Failed | State::Failing)),
            (disabled, matches!(state, State::Disabled | State::Initializing)),
        ];
        match flags.iter().any(|(flag, _)| *flag == Some(true)) {
            true => flags.contains(&(Some(true), true)),
            false => !flags.contains(&(Some(false), true)),
        }
    }
}

impl Typed for SearchAnomalyDetectors {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        glob::require_short(self.detector_name_pattern.iter().chain(self.indices.iter().flatten()))?;
        let page = paging::page(self.start_index, self.size)?;
        let mut found =
            context.cluster.detectors(self.running.or(self.failed).or(self.disabled).is_some()).await?;
        let names = Vec::from_iter(found.items.iter().map(|detector| detector.name.as_str()));
        found.notes.append(hints_on_names(
            "detector",
            self.detector_name.as_deref(),
            self.detector_name_pattern.as_deref(),
            &names,
        ));
        let mut detectors: Vec<_> =
            found.items.into_iter().filter(|detector| self.selects(detector)).collect();
        // A detector that is not known to be failing may be among the failed.
        if self.failed == Some(true) {
            found.notes.judge(detectors.is_empty())?;
        }
        let order = self.sort_order.unwrap_or(Order::Asc);
        match self.sort_string.unwrap_or(Field::Name) {
            Field::Name => order.sort(&mut detectors, |detector| Some(detector.name.clone())),
            Field::Updated => order.sort(&mut detectors, |detector| detector.last_update_time),
            Field::Kind => order.sort(&mut detectors, |detector| detector.detector_type.clone()),
        }
        Ok(Output::new(
            Detectors { total: detectors.len() as u64, detectors: page.of(detectors) },
            found.notes,
        ))
    }
}

struct Detectors {
    total: u64,
    detectors: Vec<Detector>,
}

impl Answer for Detectors {
    fn gist(&self) -> Option<String> {
        Some(format!("detectors: {}. It did not look for anomalies.", self.total))
    }

    fn text(&self) -> Content {
        let printed = self.detectors.iter().map(|detector| {
            format!(
                "{{id={},name={},type={},description={},index={},lastUpdateTime={}}}",
                detector.id,
                detector.name,
                nullable(detector.detector_type.as_ref()),
                nullable(detector.description.as_ref()),
                list(&detector.indices),
                nullable(detector.last_update_time.map(|time| time.millis())),
            )
        });
        Content::Text(format!(
            "AnomalyDetectors=[{}]TotalAnomalyDetectors={}",
            printed.collect::<String>(),
            self.total
        ))
    }

    fn json(&self, notes: &[String]) -> String {
        listing(self.total, "detectors", &self.detectors, notes)
    }
}
