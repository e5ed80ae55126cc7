//! The Index Management plugin: lifecycle policies and snapshot policies.
//!
//! Its state is in documents of [`LIFECYCLE`], which tests write. Each has one member, whose value is as
//! the plugin's routes show it: `managed_index`, `policy`, `sm_policy` or `sm_metadata`.

use axum::http::Method;
use serde_json::{Value, json};

use super::{Call, Failure, Outcome, hits_of, remove};
use crate::sample::indexes::LIFECYCLE;

const SWITCH: &str = "plugins.index_state_management.enabled";
const ROLLOVER_ALIAS: &str = "index.plugins.index_state_management.rollover_alias";
const ROLLOVER_SKIP: &str = "index.plugins.index_state_management.rollover_skip";
const MAX_WINDOW: usize = 10_000;

/// Returns the stored documents of one kind, by ID. It fails until the config index exists.
async fn stored(call: &Call<'_>, kind: &str) -> Outcome<Vec<(String, Value)>> {
    let mut reply = call.search(LIFECYCLE, json!({"size": MAX_WINDOW})).await?;
    let mut documents = Vec::new();
    for hit in hits_of(&mut reply) {
        if let Some(document) = hit["_source"].get(kind) {
            documents.push((hit["_id"].as_str().unwrap_or_default().to_owned(), document.clone()));
        }
    }
    documents.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(documents)
}

async fn store(call: &Call<'_>, index: &str, managed: &Value) -> Outcome {
    let target = format!("{LIFECYCLE}/_doc/{index}?refresh=true");
    call.node(Method::PUT, &target, Some(&json!({"managed_index": managed}))).await
}

/// Returns the page that `from` and `size` ask for, and the number of all documents.
async fn page(call: &Call<'_>, kind: &str) -> Outcome<(Vec<(String, Value)>, usize)> {
    let from = call.number("from", 0)?;
    let size = call.number("size", 20)?;
    if from + size > MAX_WINDOW {
        return Err(Failure::new(400, "search_phase_execution_exception", "all shards failed"));
    }
    let all = stored(call, kind).await.unwrap_or_default();
    let total = all.len();
    Ok((all.into_iter().skip(from).take(size).collect(), total))
}

/// `GET _ism/explain`.
pub async fn explain(call: &Call<'_>) -> Outcome {
    call.require("cluster:admin/opendistro/ism/managedindex/explain")?;
    let (listed, total) = page(call, "managed_index").await?;
    let mut reply = json!({});
    for (index, mut managed) in listed {
        if !call.shared.settings.is_on(SWITCH) {
            managed["enabled"] = false.into();
        }
        reply[index] = managed;
    }
    // The plugin's search does not ask for a true total.
    reply["total_managed_indices"] = total.min(MAX_WINDOW).into();
    Ok(reply)
}

/// `GET _ism/explain/{indexes}`, for names without wildcards.
pub async fn explain_named(call: &Call<'_>, indexes: &str) -> Outcome {
    call.require("cluster:admin/opendistro/ism/managedindex/explain")?;
    let names: Vec<_> = indexes.split(',').collect();
    let mut found =
        call.search(LIFECYCLE, json!({"size": MAX_WINDOW, "query": {"ids": {"values": names}}})).await?;
    let mut reply = json!({});
    for name in names {
        reply[name] = json!({"index.plugins.index_state_management.policy_id": null, "enabled": null});
    }
    let mut total = 0;
    for hit in hits_of(&mut found) {
        if let Some((name, managed)) = hit["_id"].as_str().zip(hit["_source"].get("managed_index")) {
            reply[name] = managed.clone();
            total += 1;
        }
    }
    reply["total_managed_indices"] = total.into();
    Ok(reply)
}

/// `GET _ism/policies` and `GET _sm/policies`.
pub async fn policies(call: &Call<'_>, kind: &str, action: &str) -> Outcome {
    call.require(action)?;
    let (listed, total) = page(call, kind).await?;
    let listed: Vec<_> = listed.into_iter().map(|(id, policy)| json!({"_id": id, kind: policy})).collect();
    Ok(json!({"policies": listed, "total_policies": total}))
}

/// `GET _sm/policies/*/_explain`.
pub async fn explain_snapshot_policies(call: &Call<'_>) -> Outcome {
    call.require("cluster:admin/opensearch/snapshot_management/policy/explain")?;
    let Ok(all) = stored(call, "sm_metadata").await else {
        return Err(Failure::new(404, "status_exception", "Snapshot management config index not found"));
    };
    Ok(json!({"policies": all.into_iter().map(|(_, metadata)| metadata).collect::<Vec<_>>()}))
}

/// `POST _ism/retry/{indexes}`. A refusal is a 200 too.
pub async fn retry(call: &Call<'_>, indexes: &str) -> Outcome {
    call.require("cluster:admin/opendistro/ism/managedindex/retry")?;
    let all = stored(call, "managed_index").await.unwrap_or_default();
    let mut updated = 0;
    let mut refused = Vec::new();
    for index in indexes.split(',') {
        let reason = match all.iter().find(|(name, _)| name == index) {
            None => "This index is not being managed.",
            Some((_, managed)) if managed["action"]["failed"] != true => "This index is not in failed state.",
            Some((_, managed)) => {
                store(call, index, &pending_retry(managed.clone())).await?;
                updated += 1;
                continue;
            }
        };
        refused.push(json!({"index_name": index, "reason": reason}));
    }
    Ok(json!({"updated_indices": updated, "failures": !refused.is_empty(), "failed_indices": refused}))
}

/// The index still says `enabled: false` until its next run.
fn pending_retry(mut managed: Value) -> Value {
    managed["action"]["failed"] = false.into();
    managed["action"]["consumed_retries"] = 0.into();
    managed["action"]["start_time"] = Value::Null;
    managed["info"] = json!({"message": "Pending retry of failed managed index"});
    remove(&mut managed, "step");
    managed
}

/// `POST _ism/add/{indexes}`.
pub async fn add(call: &Call<'_>, indexes: &str) -> Outcome {
    call.require("cluster:admin/opendistro/ism/managedindex/add")?;
    let wanted = call.json_body()?["policy_id"].as_str().unwrap_or_default().to_owned();
    if !stored(call, "policy")
        .await
        .unwrap_or_default()
        .iter()
        .any(|(_, policy)| policy["policy_id"] == wanted)
    {
        return Err(Failure::new(404, "status_exception", &format!("Could not find policy={wanted}")));
    }
    for index in indexes.split(',') {
        store(call, index, &json!({"index": index, "policy_id": wanted, "enabled": true})).await?;
    }
    Ok(json!({"updated_indices": indexes.split(',').count(), "failures": false, "failed_indices": []}))
}

/// Runs the rollover of each index that awaits a retry, as the plugin's job would within minutes.
pub async fn run_retried_rollovers(call: &Call<'_>) -> Outcome {
    for (index, mut managed) in stored(call, "managed_index").await? {
        if managed["action"]["name"] != "rollover" || managed.get("step").is_some() {
            continue;
        }
        let (status, message) = roll_over(call, &index).await?;
        managed["step"] = json!({"name": "attempt_rollover", "step_status": status});
        managed["info"] = json!({"message": format!("{message} [index={index}]")});
        managed["enabled"] = true.into();
        store(call, &index, &managed).await?;
    }
    Ok(json!({}))
}

/// Returns the status of the step, and its message.
async fn roll_over(call: &Call<'_>, index: &str) -> Outcome<(&'static str, &'static str)> {
    let settings = &call.shared.settings;
    if settings.of_index(index, ROLLOVER_SKIP).is_some_and(|skip| skip == "true") {
        return Ok(("completed", "Skipped rollover action for"));
    }
    let Some(alias) = settings.of_index(index, ROLLOVER_ALIAS) else {
        return Ok(("failed", "Missing rollover_alias index setting"));
    };
    let holders = call.node(Method::GET, &format!("_alias/{alias}"), None).await.unwrap_or_default();
    let is_sole_holder = holders.as_object().is_some_and(|all| all.len() == 1 && all.contains_key(index));
    if !is_sole_holder && holders[index]["aliases"][&alias]["is_write_index"] != true {
        return Ok(("failed", "Missing alias or not the write index when rollover"));
    }
    let next_index = json!({"settings": {"number_of_replicas": 0}});
    call.node(Method::POST, &format!("{alias}/_rollover"), Some(&next_index)).await?;
    Ok(("completed", "Successfully rolled over index"))
}
