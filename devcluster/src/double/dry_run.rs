//! `POST monitors/{id}/_execute?dryrun=true`, which runs a monitor's search and scripts on the node.

use axum::http::Method;
use serde_json::{Value, json};

use super::{Call, Failure, Outcome, alerting};

/// Every trigger says this after the search has failed.
const NO_RESULTS: &str = "Empty list doesn't contain element at index 0.";

/// The reply is a 200 whatever fails, and has only the fields that carry errors.
pub async fn execute(call: &Call<'_>, id: &str) -> Outcome {
    call.require("cluster:admin/opendistro/alerting/monitor/execute")?;
    let stored = alerting::stored_monitor(call, id).await?;
    let Some(monitor) = stored["_source"].get("monitor") else {
        return Err(Failure::new(404, "status_exception", &format!("Can't find monitor with id: {id}")));
    };
    let triggers = monitor["triggers"].as_array().map_or(&[][..], Vec::as_slice);
    let searched = search(call, &monitor["inputs"][0]["search"], triggers).await;

    let mut trigger_results = json!({});
    for wrapped in triggers {
        let trigger = wrapped.get("bucket_level_trigger").unwrap_or(&wrapped["query_level_trigger"]);
        let error = match &searched {
            Err(_) => NO_RESULTS.into(),
            Ok(result) if wrapped.get("query_level_trigger").is_some() => {
                condition_error(call, trigger, result).await
            }
            Ok(_) => Value::Null,
        };
        trigger_results[trigger["id"].as_str().unwrap_or_default()] = json!({"error": error});
    }
    let search_error = searched.err().map(|failure| failure.1["error"]["reason"].clone());
    Ok(json!({"error": null, "input_results": {"error": search_error}, "trigger_results": trigger_results}))
}

/// A bucket-level trigger is part of the search, so a bad script fails the search, with an empty reason.
async fn search(call: &Call<'_>, input: &Value, triggers: &[Value]) -> Outcome {
    let mut body = input["query"].clone();
    for trigger in triggers.iter().filter_map(|wrapped| wrapped.get("bucket_level_trigger")) {
        let condition = &trigger["condition"];
        let parent = condition["parent_bucket_path"].as_str().unwrap_or_default();
        let selector = json!({"buckets_path": condition["buckets_path"], "script": condition["script"]});
        body["aggregations"][parent]["aggregations"][trigger["id"].as_str().unwrap_or_default()] =
            json!({"bucket_selector": selector});
    }
    let indexes: Vec<_> =
        input["indices"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    call.node(Method::POST, &format!("{}/_search", indexes.join(",")), Some(&body)).await
}

async fn condition_error(call: &Call<'_>, trigger: &Value, result: &Value) -> Value {
    let source = trigger["condition"]["script"]["source"].as_str().unwrap_or("false");
    let script = json!({"source": format!("def ctx = params; {source}"), "params": {"results": [result]}});
    match call.node(Method::POST, "_scripts/painless/_execute", Some(&json!({"script": script}))).await {
        Ok(_) => Value::Null,
        Err(failure) => format!("{:#}", failure.1["error"]).into(),
    }
}
