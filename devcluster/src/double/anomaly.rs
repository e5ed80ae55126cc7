//! The Anomaly Detection plugin's routes.

use serde_json::json;

use super::{Call, Failure, Outcome, hits_of, narrow};

pub const DETECTORS: &str = ".opendistro-anomaly-detectors";
pub const RESULTS: &str = ".opendistro-anomaly-results*";
pub const TASKS: &str = ".opendistro-anomaly-detection-state";

/// The three search routes. None of them says why a search failed.
pub async fn search(call: &Call<'_>, action: &str, indexes: &str) -> Outcome {
    call.require(&format!("cluster:admin/opendistro/ad/{action}/search"))?;
    call.require_system_index_permission(indexes)?;
    call.accept_only(&[])?;
    let mut body = call.json_body()?;
    if indexes == DETECTORS && call.security().resource_sharing {
        narrow(&mut body, json!({"match_none": {}}));
    }
    if let Some(roles) = call.filtered_to()? {
        if body.get("query").is_some_and(|query| query.get("bool").is_none()) {
            let reason = "Search API does not support queries other than BoolQuery";
            return Err(Failure::new(500, "status_exception", reason));
        }
        let own = json!({"terms": {"user.backend_roles.keyword": roles}});
        narrow(&mut body, json!({"nested": {"path": "user", "query": own}}));
    }
    match call.search(indexes, body).await {
        Err(failure) if failure.is("search_phase_execution_exception") => {
            Err(Failure::new(500, "status_exception", "Fail to search"))
        }
        other => other,
    }
}

/// `GET detectors/{id}`.
pub async fn detector(call: &Call<'_>, id: &str) -> Outcome {
    call.require("cluster:admin/opendistro/ad/detectors/get")?;
    let reply = call.search(DETECTORS, json!({"query": {"ids": {"values": [id]}}})).await.unwrap_or_default();
    let stored = &reply["hits"]["hits"][0];
    if stored.is_null() {
        return Err(Failure::new(404, "status_exception", &format!("Can't find config with id: {id}")));
    }
    if !call.shares_a_backend_role(&stored["_source"]["user"])? {
        let reason = format!("User does not have permissions to access config: {id}");
        return Err(Failure::new(403, "status_exception", &reason));
    }
    Ok(json!({"_id": id, "_version": stored["_version"], "anomaly_detector": stored["_source"]}))
}

/// `POST detectors/{id}/_start`.
pub async fn start(call: &Call<'_>, id: &str) -> Outcome {
    call.require("cluster:admin/opendistro/ad/detector/jobmanagement")?;
    let mut tasks = call.search(TASKS, json!({"query": {"term": {"detector_id": id}}})).await?;
    for task in hits_of(&mut tasks) {
        call.update(task, json!({"state": "CREATED", "error": ""})).await?;
    }
    Ok(json!({"_id": id}))
}
