//! The Alerting plugin's routes.

use axum::http::Method;
use serde_json::{Value, json};

use super::{Call, Failure, Outcome, hits_of, narrow, remove};

const ALERTS: &str = ".opendistro-alerting-alert*";
const CONFIG: &str = ".opendistro-alerting-config";
const SCHEDULING: &str = "plugins.scheduled_jobs.enabled";

/// `GET monitors/alerts`, which hides lost shards and stops counting at 10,000.
pub async fn alerts(call: &Call<'_>) -> Outcome {
    if call.request.method != Method::GET {
        let error =
            format!("Incorrect HTTP method for uri [{}] and method [POST], allowed: [GET]", call.path);
        return Err(Failure(405, json!({"error": error, "status": 405})));
    }
    call.require("cluster:admin/opendistro/alerting/alerts/get")?;
    call.accept_only(&[
        "sortString",
        "sortOrder",
        "size",
        "startIndex",
        "searchString",
        "severityLevel",
        "alertState",
        "monitorId",
        "workflowIds",
    ])?;
    let order = call.parameter("sortOrder").unwrap_or("asc");
    let body = json!({
        "query": {"bool": {"filter": alert_filters(call)?}},
        "sort": {call.parameter("sortString").unwrap_or("monitor_name.keyword"): order},
        "size": call.number("size", 20)?,
        "from": call.number("startIndex", 0)?,
    });
    let mut reply = call.search(&alert_indexes(call).await, body).await?;
    let alerts: Vec<_> = hits_of(&mut reply).map(listed).collect();
    Ok(json!({"alerts": alerts, "totalAlerts": reply["hits"]["total"]["value"]}))
}

fn alert_filters(call: &Call<'_>) -> Outcome<Vec<Value>> {
    let mut filters = vec![match call.parameter("alertState").unwrap_or("ALL") {
        "ALL" => json!({"bool": {"must_not": {"term": {"state": "AUDIT"}}}}),
        state => json!({"term": {"state": state}}),
    }];
    if let Some(severity) = call.parameter("severityLevel").filter(|severity| *severity != "ALL") {
        filters.push(json!({"term": {"severity": severity}}));
    }
    let workflow = call.parameter("workflowIds").filter(|id| !id.is_empty());
    if let Some(id) = workflow {
        filters.push(json!({"term": {"workflow_id": id}}));
    }
    if let Some(id) = call.parameter("monitorId") {
        filters.push(json!({"term": {"monitor_id": id}}));
        if workflow.is_none() {
            filters.push(json!({"bool": {"must_not": {"wildcard": {"workflow_id": "?*"}}}}));
        }
    }
    if let Some(text) = call.parameter("searchString").filter(|text| !text.trim().is_empty()) {
        let fields = ["monitor_name", "trigger_name"];
        filters.push(json!({"query_string": {"query": text, "fields": fields, "default_operator": "AND"}}));
    }
    if let Some(roles) = call.filtered_to()? {
        filters.push(json!({"terms": {"monitor_user.backend_roles.keyword": roles}}));
    }
    Ok(filters)
}

/// A monitor may keep its alerts in an index of its own.
async fn alert_indexes(call: &Call<'_>) -> String {
    let monitor = match call.parameter("monitorId") {
        Some(id) => stored_monitor(call, id).await.unwrap_or_default(),
        None => Value::Null,
    };
    let custom = monitor["_source"]["monitor"]["data_sources"]["alerts_index"].as_str();
    custom.filter(|index| *index != ".opendistro-alerting-alerts").unwrap_or(ALERTS).to_owned()
}

fn listed(hit: &mut Value) -> Value {
    let mut alert = hit["_source"].take();
    alert["id"] = hit["_id"].take();
    alert["version"] = hit["_version"].take();
    remove(&mut alert, "monitor_user");
    if alert["clusters"].as_array().is_none_or(Vec::is_empty) {
        remove(&mut alert, "clusters");
    }
    alert
}

/// `monitors/_search`, over monitors or, with `?index=`, over alerts.
pub async fn search(call: &Call<'_>) -> Outcome {
    call.require("cluster:admin/opendistro/alerting/monitor/search")?;
    call.accept_only(&["index"])?;
    let index = call.parameter("index").unwrap_or(CONFIG);
    if index != CONFIG && index != ALERTS {
        return Err(Failure::new(400, "illegal_argument_exception", "Invalid index name."));
    }
    let mut body = call.json_body()?;
    remove(&mut body, "_source");
    if index == CONFIG {
        let kinds = json!([{"exists": {"field": "monitor"}}, {"exists": {"field": "workflow"}}]);
        narrow(&mut body, json!({"bool": {"should": kinds}}));
    }
    // Alerts have no such field, so a filtered caller finds none of them here.
    if let Some(roles) = call.filtered_to()? {
        narrow(&mut body, json!({"terms": {"monitor.user.backend_roles.keyword": roles}}));
    }
    let mut reply = match call.search(index, body).await {
        Err(failure) if failure.is("index_not_found_exception") => {
            call.search("no-such-index*", json!({})).await?
        }
        Err(failure) if failure.is("search_phase_execution_exception") => {
            return Err(Failure::new(500, "alerting_exception", "all shards failed"));
        }
        other => other?,
    };
    for hit in hits_of(&mut reply) {
        if let Some(mut job) =
            ["monitor", "workflow"].iter().find_map(|kind| hit["_source"].get(kind).cloned())
        {
            remove(&mut job, "user");
            hit["_source"] = job;
        }
    }
    Ok(reply)
}

/// `GET monitors/{id}`.
pub async fn monitor(call: &Call<'_>, id: &str) -> Outcome {
    call.require("cluster:admin/opendistro/alerting/monitor/get")?;
    let refusal = |status, reason: &str| Failure::new(status, "alerting_exception", reason);
    if call.filtered_to()?.is_some_and(<[_]>::is_empty) {
        return Err(refusal(403, "User doesn't have backend roles configured. Contact administrator"));
    }
    let mut stored = match stored_monitor(call, id).await {
        Err(_) => return Err(refusal(404, "Monitor not found. Backing index is missing.")),
        Ok(Value::Null) => return Err(refusal(404, "Monitor not found.")),
        Ok(stored) => stored,
    };
    let mut monitor = stored["_source"]["monitor"].take();
    if monitor.is_null() {
        return Err(refusal(500, "[node-1][indices:data/read/get[s]]"));
    }
    if !call.shares_a_backend_role(&monitor["user"])? {
        return Err(refusal(403, &format!("Do not have permissions to resource, monitor, with id, {id}")));
    }
    remove(&mut monitor, "user");
    Ok(json!({"_id": id, "_version": stored["_version"], "monitor": monitor}))
}

pub async fn stored_monitor(call: &Call<'_>, id: &str) -> Outcome {
    let reply = call.search(CONFIG, json!({"query": {"ids": {"values": [id]}}})).await?;
    Ok(reply["hits"]["hits"][0].clone())
}

/// `POST monitors/{id}/_acknowledge/alerts`, which takes only active alerts.
pub async fn acknowledge(call: &Call<'_>) -> Outcome {
    call.require("cluster:admin/opendistro/alerting/alerts/ack")?;
    let wanted = json!([{"ids": {"values": call.json_body()?["alerts"]}}, {"term": {"state": "ACTIVE"}}]);
    let mut reply = call.search(ALERTS, json!({"query": {"bool": {"filter": wanted}}})).await?;
    let mut acknowledged = Vec::new();
    for hit in hits_of(&mut reply) {
        call.update(hit, json!({"state": "ACKNOWLEDGED"})).await?;
        acknowledged.push(hit["_id"].clone());
    }
    Ok(json!({"success": acknowledged, "failed": []}))
}

/// `GET stats`. Every enabled job is on time, for as long as jobs are scheduled at all. A workflow
/// last ran when its metadata says so.
pub async fn stats(call: &Call<'_>) -> Outcome {
    call.require("cluster:admin/opendistro/_scheduled_jobs/stats")?;
    let scheduling = call.shared.settings.is_on(SCHEDULING);
    let size = if scheduling { 10_000 } else { 0 };
    // The real scheduler has its jobs in memory, so this must not count as a failed search where there are none.
    let mut stored = call.search(&format!("{CONFIG}*"), json!({"size": size})).await.unwrap_or_default();
    let stored: Vec<_> = hits_of(&mut stored).map(Value::take).collect();
    let mut jobs = json!({});
    for hit in &stored {
        if hit["_source"]["monitor"]["enabled"] != true && hit["_source"]["workflow"]["enabled"] != true {
            continue;
        }
        let mut job = json!({"running_on_time": true});
        let mut metadata = stored.iter().map(|other| &other["_source"]["workflow_metadata"]);
        if let Some(metadata) = metadata.find(|metadata| metadata["workflow_id"] == hit["_id"]) {
            job["last_execution_time"] = metadata["latest_run_time"].clone();
        }
        jobs[hit["_id"].as_str().unwrap_or_default()] = job;
    }
    Ok(json!({
        "_nodes": {"total": 1, "successful": 1, "failed": 0},
        SCHEDULING: scheduling,
        "nodes": {"node-1": {"name": "node-1", "jobs_info": jobs}},
    }))
}
