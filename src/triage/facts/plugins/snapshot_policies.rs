//! The policies of Snapshot Management, and how their last runs went. Times are epoch milliseconds.

use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::{As, DefaultOnNull};

use super::get_if_installed;
use super::lifecycle::Info;
use crate::cluster::search::MAX_WINDOW;
use crate::core::error::Result;
use crate::triage::facts::probe::Probe;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SnapshotPolicy {
    pub name: String,
    pub enabled: bool,
    /// These two come from the policy's definition, and are `None` if that could not be read.
    pub repository: Option<String>,
    pub enabled_time: Option<i64>,
    #[serde(with = "As::<DefaultOnNull>")]
    pub creation: Schedule,
    #[serde(with = "As::<DefaultOnNull>")]
    pub deletion: Schedule,
}

/// A policy takes snapshots on one schedule, and deletes old ones on another.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Schedule {
    pub trigger: Trigger,
    #[serde(with = "As::<DefaultOnNull>")]
    pub latest_execution: Execution,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Trigger {
    /// When the next run is due.
    pub time: Option<i64>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Execution {
    pub status: String,
    pub start_time: Option<i64>,
    #[serde(with = "As::<DefaultOnNull>")]
    pub info: Info,
}

#[derive(Default, Deserialize)]
struct Explained {
    policies: Vec<SnapshotPolicy>,
}

pub(super) async fn read(probe: &Probe) -> Result<Vec<SnapshotPolicy>> {
    let mut policies = match get_if_installed::<Explained>(probe, "_plugins/_sm/policies/*/_explain").await {
        Ok(explained) => explained.policies,
        // The plugin answers so until it has stored its first policy of any kind.
        Err(error) if error.status == StatusCode::NOT_FOUND => Vec::new(),
        Err(error) => return Err(error.during("Cannot read the snapshot policies")),
    };
    if policies.is_empty() {
        return Ok(policies);
    }
    // The definitions only add detail to what the explanations show.
    let listed: Value =
        probe.get(format!("_plugins/_sm/policies?size={MAX_WINDOW}")).await.unwrap_or_default();
    for definition in listed["policies"].as_array().into_iter().flatten().map(|listed| &listed["sm_policy"]) {
        if let Some(policy) = policies.iter_mut().find(|policy| definition["name"] == policy.name) {
            policy.repository = definition["snapshot_config"]["repository"].as_str().map(str::to_owned);
            policy.enabled_time = definition["enabled_time"].as_i64();
        }
    }
    Ok(policies)
}
