//! What Anomaly Detection has found, and whether its detectors still run. Times are epoch milliseconds.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cluster::anomalies;
use crate::cluster::detectors::State;
use crate::cluster::lookup::CachedLookup;
use crate::cluster::plugin::Plugin;
use crate::core::error::Result;
use crate::time::Time;
use crate::triage::facts::Fact;
use crate::triage::facts::probe::Probe;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Detection {
    /// Without the plugin, its indexes may still be there to read.
    pub is_installed: bool,
    /// The keys are IDs.
    pub detectors: Fact<BTreeMap<String, Detector>>,
    pub anomalies: Fact<Vec<Anomalies>>,
}

#[derive(Serialize, Deserialize)]
pub struct Detector {
    pub name: String,
    pub indices: Vec<String>,
    pub time_field: Option<String>,
    /// A detector that its operator stopped is `Disabled`, whatever its last error was.
    pub state: State,
    pub error: Option<String>,
    #[serde(default)]
    pub state_since: Option<i64>,
    /// The watcher tells changes by this. A capture does not hold it.
    #[serde(skip)]
    pub definition: Value,
}

/// The recent anomalies of one detector.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Anomalies {
    pub detector_id: String,
    /// This is the ID once the detector is deleted.
    pub detector_name: String,
    pub count: u64,
    /// The start of the earliest, and the end of the latest.
    pub period: Option<(i64, i64)>,
    /// The few with the highest grades, the highest first.
    pub worst: Vec<Anomaly>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Anomaly {
    pub grade: f64,
    /// An anomaly that was noticed late starts before its own interval.
    pub period: Option<(i64, i64)>,
    pub entity: IndexMap<String, Value>,
    pub features: Vec<Feature>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Feature {
    pub name: String,
    pub actual: Value,
    pub expected: Option<Value>,
}

impl Detection {
    pub fn detector(&self, id: &str) -> Option<&Detector> {
        self.detectors.optional()?.get(id)
    }
}

impl From<anomalies::Anomaly> for Anomaly {
    fn from(anomaly: anomalies::Anomaly) -> Self {
        let start = anomaly.approx_anomaly_start_time.into_iter().chain(anomaly.data_start_time).min();
        let features = anomaly.features.into_iter();
        Self {
            grade: anomaly.grade.and_then(|grade| grade.as_f64()).unwrap_or_default(),
            period: period(start, anomaly.data_end_time),
            entity: anomaly.entity,
            features: features
                .map(|one| Feature { name: one.name, actual: one.actual, expected: one.expected })
                .collect(),
        }
    }
}

impl From<anomalies::AnomalyGroup> for Anomalies {
    fn from(group: anomalies::AnomalyGroup) -> Self {
        let name = group.worst.first().and_then(|anomaly| anomaly.detector_name.clone());
        let noticed_late = group.worst.iter().filter_map(|anomaly| anomaly.approx_anomaly_start_time);
        Self {
            detector_name: name.unwrap_or_else(|| group.detector_id.clone()),
            detector_id: group.detector_id,
            count: group.count,
            period: period(noticed_late.chain(group.first_start).min(), group.last_end),
            worst: group.worst.into_iter().map(Anomaly::from).collect(),
        }
    }
}

fn period(start: Option<Time>, end: Option<Time>) -> Option<(i64, i64)> {
    Some((start?.millis(), end.max(start)?.millis()))
}

pub(super) async fn read(probe: &Probe, since: i64) -> Detection {
    let (detectors, anomalies) = tokio::join!(read_detectors(probe), read_anomalies(probe, since));
    Detection {
        is_installed: !CachedLookup::new(&probe.session).knows_absent(Plugin::AnomalyDetection),
        detectors: detectors.unwrap_or_else(Fact::Failed),
        anomalies: anomalies.unwrap_or_else(Fact::Failed),
    }
}

async fn read_detectors(probe: &Probe) -> Result<Fact<BTreeMap<String, Detector>>> {
    let found = probe.in_time(probe.session.detectors(true)).await?;
    let mut by_id = BTreeMap::new();
    for detector in found.items {
        let state = detector.state.filter(|_| !detector.stopped_by_operator).unwrap_or(State::Disabled);
        let features = detector.feature_attributes.iter().map(|feature| &feature.feature_name);
        let summary = Detector {
            definition: json!({
                "name": detector.name,
                "enabled": state != State::Disabled,
                "indices": detector.indices,
                "time_field": detector.time_field,
                "features": Vec::from_iter(features),
                "result_index": detector.result_index,
                "last_update_time": detector.last_update_time,
            }),
            state,
            name: detector.name,
            indices: detector.indices,
            time_field: detector.time_field,
            error: detector.error,
            state_since: detector.state_since.map(Time::millis),
        };
        by_id.insert(detector.id, summary);
    }
    Ok(Fact::noted(by_id, &found.notes))
}

async fn read_anomalies(probe: &Probe, since: i64) -> Result<Fact<Vec<Anomalies>>> {
    let found = probe.in_time(probe.session.anomaly_groups(since)).await?;
    let mut all: Vec<_> = found.items.into_iter().map(Anomalies::from).collect();
    let highest_grade = |anomalies: &Anomalies| anomalies.worst.first().map_or(0.0, |worst| worst.grade);
    all.sort_by(|a, b| highest_grade(b).total_cmp(&highest_grade(a)));
    Ok(Fact::noted(all, &found.notes))
}
