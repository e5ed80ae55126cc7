//! The Anomaly Detection plugin's detectors, and whether they are working.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Session;
use super::anomalies::RESULTS;
use super::facts::Reading;
use super::search::{Found, MAX_WINDOW};
use super::stored::{Time, or_empty, text};
use super::watched::{Family, Plugin, Searched};
use crate::error::{Error, Result};
use crate::expr::uri;

const DETECTORS: Family = Family {
    plugin: Plugin::AnomalyDetection,
    route: "_plugins/_anomaly_detection/detectors/_search",
    pattern: ".opendistro-anomaly-detectors",
};
const TASKS: Family = Family {
    plugin: Plugin::AnomalyDetection,
    route: "_plugins/_anomaly_detection/detectors/tasks/_search",
    pattern: ".opendistro-anomaly-detection-state",
};

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Detector {
    #[serde(skip_deserializing)]
    pub id: String,
    #[serde(deserialize_with = "text")]
    pub name: String,
    #[serde(rename(serialize = "type"))]
    pub detector_type: Option<String>,
    pub description: Option<String>,
    #[serde(deserialize_with = "or_empty")]
    pub indices: Vec<String>,
    #[serde(skip_serializing)]
    pub time_field: Option<String>,
    pub last_update_time: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result_index: Option<String>,
    #[serde(deserialize_with = "or_empty", skip_serializing)]
    pub feature_attributes: Vec<Feature>,
    /// Of its real-time detection. `None` if that was not read.
    #[serde(skip_deserializing)]
    pub state: Option<State>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Feature {
    pub feature_id: String,
    pub feature_name: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Running,
    /// It says that it is running, but its newest result is an error.
    Failing,
    Failed,
    Initializing,
    Disabled,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Task {
    detector_id: String,
    state: String,
    #[serde(deserialize_with = "text")]
    error: String,
}

impl Task {
    /// A broken detector never says `FAILED`: it stops itself and leaves an error.
    fn state(&self) -> State {
        match self.state.as_str() {
            "CREATED" | "RUNNING" => State::Running,
            "FAILED" | "INIT_FAILURE" | "UNEXPECTED_FAILURE" => State::Failed,
            "STOPPED" if !self.error.is_empty() => State::Failed,
            "INIT" => State::Initializing,
            _ => State::Disabled,
        }
    }
}

impl Session {
    /// Every detector that the caller can see. Unless `states_needed`, a caller who may not read
    /// their states gets them without.
    pub async fn detectors(&self, states_needed: bool) -> Result<Found<Detector>> {
        let reading = Reading::new(self).afresh();
        let read = async {
            let searched = reading.search_detectors().await?;
            let mut notes = reading.notes_on(&DETECTORS, &searched).await?;
            if reading.security_switch("resource_sharing_enabled").await? {
                notes.push(
                    "Resource sharing is on, which hides detectors that are not shared with the caller."
                        .to_owned(),
                );
            }
            let mut detectors = by_id(searched)?;
            match reading.add_states(&mut detectors).await {
                Err(error) if error.is_forbidden() && !states_needed => {
                    notes.push(format!("States are incomplete: {error}"))
                }
                other => other?,
            }
            Ok::<_, Error>(Found::whole(detectors.into_values().collect(), notes))
        };
        read.await.map_err(|error| error.during("Cannot read the detectors"))
    }
}

fn by_id(searched: Searched<Detector>) -> Result<BTreeMap<String, Detector>> {
    let hits = searched.hits.require_whole("detectors")?;
    Ok(hits.into_iter().map(|hit| (hit.id.clone(), Detector { id: hit.id, ..hit.source })).collect())
}

impl Reading<'_> {
    /// Every detector that the caller can see, by ID.
    pub async fn detectors(&self) -> Result<BTreeMap<String, Detector>> {
        by_id(self.search_detectors().await?)
    }

    async fn search_detectors(&self) -> Result<Searched<Detector>> {
        let fields = [
            "name",
            "detector_type",
            "description",
            "indices",
            "time_field",
            "last_update_time",
            "result_index",
            "feature_attributes.feature_id",
            "feature_attributes.feature_name",
        ];
        // The plugin fails a filtered caller's search unless the query is a `bool`.
        let body =
            json!({"query": {"bool": {}}, "size": MAX_WINDOW, "track_total_hits": true, "_source": fields});
        self.search_family(&DETECTORS, &body).await
    }

    async fn add_states(&self, detectors: &mut BTreeMap<String, Detector>) -> Result<()> {
        if detectors.is_empty() {
            return Ok(());
        }
        let latest = json!([{"term": {"is_latest": true}}, {"prefix": {"task_type": "REALTIME"}}]);
        let body = json!({
            "query": {"bool": {"filter": latest}},
            "size": MAX_WINDOW,
            "track_total_hits": true,
            "_source": ["detector_id", "state", "error"],
        });
        let tasks = self.search_family::<Task>(&TASKS, &body).await?.hits.require_whole("detector tasks")?;
        let tasks: BTreeMap<_, _> = tasks.iter().map(|hit| (&hit.source.detector_id, &hit.source)).collect();
        let mut running: BTreeMap<Option<String>, Vec<String>> = BTreeMap::new();
        for detector in detectors.values_mut() {
            let task = tasks.get(&detector.id);
            detector.state = Some(task.map_or(State::Disabled, |task| task.state()));
            detector.error = task.map(|task| task.error.clone()).filter(|error| !error.is_empty());
            if detector.state == Some(State::Running) {
                running
                    .entry(detector.result_index.as_deref().and_then(uri::segment))
                    .or_default()
                    .push(detector.id.clone());
            }
        }
        for (index, ids) in running {
            let newest = self.newest_results(index.as_deref(), &ids).await?;
            for bucket in newest["detectors"]["buckets"].as_array().into_iter().flatten() {
                let error = bucket["newest"]["hits"]["hits"][0]["_source"]["error"]
                    .as_str()
                    .filter(|error| !error.is_empty());
                if let Some((detector, error)) =
                    bucket["key"].as_str().and_then(|id| detectors.get_mut(id)).zip(error)
                {
                    (detector.state, detector.error) = (Some(State::Failing), Some(error.to_owned()));
                }
            }
        }
        Ok(())
    }

    async fn newest_results(&self, custom_index: Option<&str>, ids: &[String]) -> Result<Value> {
        let by_time = |field: &str| json!({field: {"order": "desc", "unmapped_type": "date"}});
        let newest = json!({"top_hits": {"size": 1, "sort": [by_time("execution_end_time"), by_time("data_start_time")], "_source": ["error"]}});
        let body = json!({
            "size": 0,
            "query": {"bool": {"filter": {"terms": {"detector_id": ids}}, "must_not": {"exists": {"field": "task_id"}}}},
            "aggs": {"detectors": {"terms": {"field": "detector_id", "size": ids.len()}, "aggs": {"newest": newest}}},
        });
        let hits = match custom_index {
            Some(index) => self.search_directly::<IgnoredAny>(index, &body).await?,
            None => self.search_family(&RESULTS, &body).await?.hits,
        };
        Ok(hits.aggregations)
    }
}
