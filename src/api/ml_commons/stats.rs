//! Upstream's statistics, for masthand as the one node.

use std::collections::HashMap;

use axum::Json;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use serde_json::{Map, Value, json};

use crate::api::Shared;
use crate::api::request::Member;
use crate::core::error::{Error, Result};
use crate::resources::models::Resource;
use crate::runtime::Counter;

pub async fn get(
    State(app): State<Shared>,
    _: Member,
    path: Result<Path<HashMap<String, String>>, PathRejection>,
) -> Result<Json<Value>> {
    let Path(path) = path.map_err(|rejection| Error::invalid(rejection.body_text()))?;
    let (agents, tools) = (&app.engine.stats.agents, &app.engine.stats.tools);
    let models = &app.engine.models;
    // masthand has no system indexes, breakers or JVM. Those are listed for clients that read them.
    let overall = [
        ("ml_model_count", json!(models.count(Resource::Model).await?)),
        ("ml_connector_count", json!(models.count(Resource::Connector).await?)),
        ("ml_model_index_status", json!("non-existent")),
        ("ml_connector_index_status", json!("non-existent")),
        ("ml_config_index_status", json!("non-existent")),
        ("ml_task_index_status", json!("non-existent")),
        ("ml_controller_index_status", json!("non-existent")),
    ];
    let of_node = [
        ("ml_request_count", json!(agents.started() + tools.started())),
        ("ml_failure_count", json!(agents.failed() + tools.failed())),
        ("ml_executing_task_count", json!(agents.running() + tools.running())),
        ("ml_deployed_model_count", json!(models.count_deployed().await?)),
        ("ml_circuit_breaker_trigger_count", json!(0)),
        ("ml_jvm_heap_usage", json!(0)),
    ];

    let mut names: Vec<_> =
        path.get("names").map_or(Vec::new(), |names| names.split(',').map(str::to_ascii_lowercase).collect());
    // Upstream gives these two together.
    if names.iter().any(|name| name == "ml_model_count") {
        names.push("ml_connector_count".to_owned());
    }
    if names.iter().any(|name| !overall.iter().chain(&of_node).any(|(known, _)| known == name)) {
        return Err(Error::invalid("Wrong ML cluster level stat"));
    }
    let chosen = |stats: &[(&str, Value)]| -> Map<String, Value> {
        let wanted =
            stats.iter().filter(|(name, _)| names.is_empty() || names.iter().any(|asked| asked == name));
        wanted.map(|(name, value)| ((*name).to_owned(), value.clone())).collect()
    };
    let (mut reply, mut node) = (chosen(&overall), chosen(&of_node));
    let id = &app.engine.node_id;
    let is_asked = path
        .get("nodes")
        .is_none_or(|nodes| nodes.split(',').any(|node| [id, "_all", "_local"].contains(&node)));
    if is_asked && !node.is_empty() {
        let execute = |runs: &Counter| json!({"execute": {"ml_action_request_count": runs.started(), "ml_action_failure_count": runs.failed()}});
        let algorithms = if names.is_empty() {
            json!({"agent": execute(agents), "tool": execute(tools)})
        } else {
            json!({})
        };
        node.extend([("algorithms".to_owned(), algorithms), ("models".to_owned(), json!({}))]);
        reply.insert("nodes".to_owned(), json!({id: node}));
    }
    Ok(Json(reply.into()))
}
