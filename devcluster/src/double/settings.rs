//! The plugins' cluster and index settings, which the node itself would refuse as unknown. The double
//! keeps them, and adds them to the node's replies that list settings flat.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use axum::http::Method;
use serde_json::{Value, json};

use super::{Call, Outcome};

/// The name under which the cluster's own settings are kept. No index can have it.
const CLUSTER: &str = "_cluster";

type Flat = BTreeMap<String, String>;

#[derive(Default)]
pub struct PluginSettings(Mutex<BTreeMap<String, Flat>>);

impl PluginSettings {
    fn all(&self) -> MutexGuard<'_, BTreeMap<String, Flat>> {
        self.0.lock().expect("no holder panics")
    }

    pub fn of_index(&self, index: &str, name: &str) -> Option<String> {
        self.all().get(index)?.get(name).cloned()
    }

    /// The plugins' switches are on unless they are set to false.
    pub fn is_on(&self, switch: &str) -> bool {
        self.of_index(CLUSTER, switch).is_none_or(|value| value != "false")
    }

    fn update(&self, owner: &str, changes: &Value) {
        let mut all = self.all();
        let settings = all.entry(owner.to_owned()).or_default();
        for (name, value) in changes.as_object().into_iter().flatten() {
            match value {
                Value::Null => settings.remove(name),
                Value::String(text) => settings.insert(name.clone(), text.clone()),
                other => settings.insert(name.clone(), other.to_string()),
            };
        }
    }
}

/// Whether a request changes settings of the plugins. It then has to name them flat, and no others.
pub fn is_update(call: &Call<'_>) -> bool {
    call.request.method == Method::PUT && call.request.body.contains("plugins.")
}

pub fn is_flat_read(call: &Call<'_>) -> bool {
    call.request.method == Method::GET && call.parameter("flat_settings").is_some()
}

/// `PUT _cluster/settings`.
pub fn update_cluster(call: &Call<'_>) -> Outcome {
    call.require_for_core_route()?;
    let body = call.json_body()?;
    call.shared.settings.update(CLUSTER, &body["persistent"]);
    call.shared.settings.update(CLUSTER, &body["transient"]);
    Ok(json!({"acknowledged": true}))
}

/// `PUT {indexes}/_settings`.
pub fn update_indexes(call: &Call<'_>, indexes: &str) -> Outcome {
    call.require_for_core_route()?;
    for index in indexes.split(',') {
        call.shared.settings.update(index, &call.json_body()?);
    }
    Ok(json!({"acknowledged": true}))
}

/// `GET _cluster/settings`.
pub async fn read_cluster(call: &Call<'_>) -> Outcome {
    let mut reply = call.forward_for_json().await?;
    for (name, value) in call.shared.settings.all().get(CLUSTER).into_iter().flatten() {
        reply["persistent"][name] = value.as_str().into();
    }
    Ok(reply)
}

/// `GET {indexes}/_settings`.
pub async fn read_indexes(call: &Call<'_>) -> Outcome {
    let mut reply = call.forward_for_json().await?;
    for (index, settings) in call.shared.settings.all().iter() {
        let Some(listed) = reply.get_mut(index) else { continue };
        for (name, value) in settings {
            listed["settings"][name] = value.as_str().into();
        }
    }
    Ok(reply)
}
