//! What earlier work has left behind: the results of background tasks, and indexes that are on disk only.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::probe::Probe;
use super::state::State;
use super::tasks::without_quotes;
use crate::core::error::{Code, Error, Result};
use crate::time::{DAY, WEEK};

const RESULTS: &str = ".tasks";
const MOST_RESULTS: usize = 100;

/// A reindex, or an update or a deletion by query, that ran in the background and did not do all of its work.
#[derive(Serialize, Deserialize)]
pub struct FailedTask {
    pub id: String,
    pub description: String,
    pub ended: i64,
    pub done: u64,
    pub total: u64,
    /// This is the type of the first error. Its message may quote a document.
    pub error_type: String,
}

/// Returns those that ended in the last day, unless the same task has succeeded since.
pub(super) async fn read_failed_tasks(probe: &Probe, state: &State, now: i64) -> Result<Vec<FailedTask>> {
    if !state.has_index(RESULTS) {
        return Ok(Vec::new());
    }
    let started = "task.start_time_in_millis";
    let actions =
        ["reindex", "update/byquery", "delete/byquery"].map(|name| format!("indices:data/write/{name}"));
    let search = json!({
        "size": MOST_RESULTS,
        "sort": {started: "desc"},
        "query": {"bool": {"filter": [{"terms": {"task.action": actions}}, {"range": {started: {"gte": now - WEEK}}}]}},
        "_source": ["task", "error.type", "response.failures.cause.type", "response.failures.reason.type"],
    });
    let response = probe.search_each(vec![(vec![RESULTS], search)]).await?.pop().flatten();
    let response = response
        .ok_or_else(|| Error::new(Code::Failed, "The results of background tasks cannot be searched."))?;
    let (mut failed, mut descriptions) = (Vec::new(), Vec::new());
    for hit in response["hits"]["hits"].as_array().into_iter().flatten() {
        let (result, task) = (&hit["_source"], &hit["_source"]["task"]);
        let number = |value: &Value| value.as_u64().unwrap_or(0);
        let failure = &result["response"]["failures"][0];
        let errors = [&result["error"], &failure["cause"], &failure["reason"]];
        let description = task["description"].as_str().unwrap_or_default();
        let ended = number(&task["start_time_in_millis"])
            .saturating_add(number(&task["running_time_in_nanos"]) / 1_000_000) as i64;
        if let Some(error_type) = errors.into_iter().find_map(|error| error["type"].as_str())
            && ended >= now - DAY
            && !descriptions.contains(&description)
        {
            failed.push(FailedTask {
                id: hit["_id"].as_str().unwrap_or_default().to_owned(),
                description: without_quotes(description),
                ended,
                done: ["created", "updated", "deleted"]
                    .iter()
                    .map(|name| number(&task["status"][name]))
                    .fold(0, u64::saturating_add),
                total: number(&task["status"]["total"]),
                error_type: error_type.to_owned(),
            });
        }
        descriptions.push(description);
    }
    Ok(failed)
}

/// An index that a node has on disk, and that the cluster does not know.
#[derive(Serialize, Deserialize)]
pub struct DanglingIndex {
    pub index_name: String,
    pub index_uuid: String,
}

pub(super) async fn read_dangling(probe: &Probe) -> Result<Vec<DanglingIndex>> {
    #[derive(Deserialize)]
    struct Reply {
        dangling_indices: Vec<DanglingIndex>,
    }
    Ok(probe.get::<Reply>("_dangling").await?.dangling_indices)
}
