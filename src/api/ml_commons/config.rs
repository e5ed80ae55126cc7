//! The route by which Dashboards finds its agents.

use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};

use crate::api::Shared;
use crate::api::request::{Id, Reader};
use crate::core::error::Result;

/// A document may spell its members in either of two ways. Only the agent's ID is shown of its
/// configuration, because the same index holds ML Commons' master key.
pub async fn get(State(app): State<Shared>, Reader(caller): Reader, Id(id): Id) -> Result<Json<Value>> {
    let stored = app.engine.as_run(caller.cluster.ml_config(&id)).await?;
    let either = |name: &str, other: &str| stored.get(name).or(stored.get(other));
    let mut shown = json!({});
    if let Some(config_type) = either("type", "config_type") {
        shown["type"] = config_type.clone();
    }
    if let Some(configuration) = either("configuration", "ml_configuration") {
        shown["configuration"] =
            configuration.get("agent_id").map_or(json!({}), |id| json!({"agent_id": id}));
    }
    for (name, other) in [("create_time", "create_time"), ("last_update_time", "last_updated_time")] {
        if let Some(time) = either(name, other) {
            shown[name] = time.clone();
        }
    }
    Ok(Json(shown))
}
