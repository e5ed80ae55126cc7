//! The Anomaly Detection plugin's detectors, and whether they are working.

use std::collections::BTreeMap;

use futures_util::future::BoxFuture;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_with::{As, DefaultOnNull};

use super::failure;
use super::index_faults::{Bearing, Fault};
use super::lookup::CachedLookup;
use super::plugin::{ANOMALY_RESULTS, DETECTOR_TASKS, DETECTORS};
use super::plugin_indexes::{PluginHits, is_index_fault};
use super::search::{Found, MAX_WINDOW};
use super::session::Session;
use super::stored::text;
use crate::core::error::{Error, Result, excerpt};
use crate::core::gap::{Gap, Notes};
use crate::expr::uri;
use crate::time::Time;

/// A healthy detector stores an error for an interval without documents. It is failing after this many in a row.
const EMPTY_INTERVALS: usize = 5;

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
    #[serde(with = "As::<DefaultOnNull>")]
    pub indices: Vec<String>,
    #[serde(skip_serializing)]
    pub time_field: Option<String>,
    pub last_update_time: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result_index: Option<String>,
    #[serde(deserialize_with = "As::<DefaultOnNull>::deserialize", skip_serializing)]
    pub feature_attributes: Vec<Feature>,
    /// The state of its real-time detection, unless that could not be read.
    #[serde(skip_deserializing)]
    pub state: Option<State>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Whether its operator stopped it, in which case any error is left over from before.
    #[serde(skip)]
    pub stopped_by_operator: bool,
    #[serde(skip)]
    pub state_since: Option<Time>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Feature {
    pub feature_id: String,
    pub feature_name: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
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
    last_update_time: Option<Time>,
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
    /// Returns every detector that the caller can see. If the caller may not read their states, that
    /// is an error when `states_needed`, and otherwise a note.
    pub fn detectors(&self, states_needed: bool) -> BoxFuture<'_, Result<Found<Detector>>> {
        Box::pin(async move {
            let lookup = CachedLookup::new(self).afresh();
            let read = async {
                let searched = lookup.search_detectors().await?;
                let mut notes = lookup.gaps_in(DETECTORS.plugin, &searched).await?;
                if lookup.security_setting_is_on("resource_sharing_enabled").await? {
                    let sentence =
                        "Resource sharing is on, which hides detectors that are not shared with the caller.";
                    notes.gap(Gap::PartialView(sentence.to_owned()));
                }
                let mut detectors = by_id(searched)?;
                match lookup.add_states(&mut detectors).await {
                    Ok(gaps) => notes.append(gaps),
                    Err(error) if error.is_forbidden() && !states_needed => {
                        notes.gap(Gap::MissingDetails(format!("States are incomplete: {error}")));
                    }
                    Err(error) => return Err(error),
                }
                Ok::<_, Error>(Found::whole(detectors.into_values().collect(), notes))
            };
            read.await.map_err(|error| error.during("Cannot read the detectors"))
        })
    }
}

/// Whether a result's error says only that the detector's index had no documents in that interval.
fn is_empty_interval(result_error: &str) -> bool {
    result_error.starts_with("No data in current window")
}

fn by_id(searched: PluginHits<Detector>) -> Result<BTreeMap<String, Detector>> {
    let hits = searched.hits.require_whole("detectors")?;
    Ok(hits.into_iter().map(|hit| (hit.id.clone(), Detector { id: hit.id, ..hit.source })).collect())
}

impl CachedLookup<'_> {
    /// Returns every detector that the caller can see, by ID and without its state.
    pub(super) async fn detectors(&self) -> Result<BTreeMap<String, Detector>> {
        by_id(self.search_detectors().await?)
    }

    async fn search_detectors(&self) -> Result<PluginHits<Detector>> {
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
        self.search_plugin(&DETECTORS, &body).await
    }

    fn add_states<'a>(
        &'a self,
        detectors: &'a mut BTreeMap<String, Detector>,
    ) -> BoxFuture<'a, Result<Notes>> {
        Box::pin(async move {
            if detectors.is_empty() {
                return Ok(Notes::default());
            }
            let latest = json!([{"term": {"is_latest": true}}, {"prefix": {"task_type": "REALTIME"}}]);
            let body = json!({
                "query": {"bool": {"filter": latest}},
                "size": MAX_WINDOW,
                "track_total_hits": true,
                "_source": ["detector_id", "state", "error", "last_update_time"],
            });
            let searched = self.search_plugin::<Task>(&DETECTOR_TASKS, &body).await?;
            let tasks = searched.hits.require_whole("detector tasks")?;
            let tasks: BTreeMap<_, _> =
                tasks.iter().map(|hit| (&hit.source.detector_id, &hit.source)).collect();

            // A detector that says it is running gets no state until its newest result has been read.
            let mut running_by_index: BTreeMap<Option<String>, Vec<String>> = BTreeMap::new();
            for detector in detectors.values_mut() {
                let task = tasks.get(&detector.id);
                detector.error = task.map(|task| task.error.clone()).filter(|error| !error.is_empty());
                detector.state_since = task.and_then(|task| task.last_update_time);
                detector.stopped_by_operator =
                    task.is_some_and(|task| task.state == "STOPPED" && !failure::is_self_stop(&task.error));
                match task.map_or(State::Disabled, |task| task.state()) {
                    State::Running => {
                        let index = detector.result_index.as_deref().and_then(uri::segment);
                        running_by_index.entry(index).or_default().push(detector.id.clone());
                    }
                    state => detector.state = Some(state),
                }
            }
            let mut notes = searched.notes;
            for (index, ids) in running_by_index {
                let mut errors = match self.errors_of_newest_results(index.as_deref(), &ids).await {
                    Err(error) if is_index_fault(&error) => {
                        let names = ids.iter().filter_map(|id| Some(detectors.get(id)?.name.as_str()));
                        let names = Vec::from_iter(names).join(", ");
                        notes.gap(Gap::Unread(
                            error.during(format!("Cannot tell whether [{}] is failing", excerpt(&names))),
                        ));
                        BTreeMap::new()
                    }
                    errors => errors?,
                };
                for id in &ids {
                    let Some(detector) = detectors.get_mut(id) else { continue };
                    detector.state = Some(State::Running);
                    if let Some(error) = errors.remove(id) {
                        detector.state = Some(State::Failing);
                        detector.error = Some(error);
                    }
                }
            }
            Ok(notes)
        })
    }

    /// Returns the error of each detector whose newest real-time result is one.
    async fn errors_of_newest_results(
        &self,
        custom_index: Option<&str>,
        ids: &[String],
    ) -> Result<BTreeMap<String, String>> {
        let by_time = |field: &str| json!({field: {"order": "desc", "unmapped_type": "date"}});
        let newest = json!({"top_hits": {"size": EMPTY_INTERVALS, "sort": [by_time("execution_end_time"), by_time("data_start_time")], "_source": ["error"]}});
        let body = json!({
            "size": 0,
            "query": {"bool": {"filter": {"terms": {"detector_id": ids}}, "must_not": {"exists": {"field": "task_id"}}}},
            "aggs": {"detectors": {"terms": {"field": "detector_id", "size": ids.len()}, "aggs": {"newest": newest}}},
        });
        // The newest results are not in an index that has been rolled over.
        let bearings = |fault: &Fault| {
            if fault.written_before.is_some() { Bearing::CannotMatch } else { Bearing::Needed }
        };
        let hits = match custom_index {
            Some(index) => {
                let searched = self.search_result_index::<IgnoredAny>(index, &body, &bearings).await;
                searched.map_err(|error| error.during(format!("Index [{index}] was not read")))?.0
            }
            None => self.search_plugin_despite(&ANOMALY_RESULTS, &body, &bearings).await?.hits,
        };
        let mut errors = BTreeMap::new();
        for bucket in hits.aggregations["detectors"]["buckets"].as_array().into_iter().flatten() {
            let results = bucket["newest"]["hits"]["hits"].as_array().into_iter().flatten();
            let newest: Vec<_> =
                results.map(|hit| hit["_source"]["error"].as_str().unwrap_or_default()).collect();
            if let (Some(id), Some(error)) = (bucket["key"].as_str(), newest.first())
                && !error.is_empty()
                && !(is_empty_interval(error) && newest.contains(&""))
            {
                errors.insert(id.to_owned(), (*error).to_owned());
            }
        }
        Ok(errors)
    }
}
