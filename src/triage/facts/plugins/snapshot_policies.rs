//! The policies of Snapshot Management, and how their last runs went. Times are epoch milliseconds.

use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::{As, DefaultOnNull};

use super::lifecycle::Info;
use crate::cluster::search::MAX_WINDOW;
use crate::core::gap::Gap;
use crate::triage::facts::Fact;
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

pub(super) async fn read(probe: &Probe) -> Fact<Vec<SnapshotPolicy>> {
    let explained = match probe.get::<Explained>("_plugins/_sm/policies/*/_explain").await {
        // The plugin answers so until it has stored its first policy of any kind.
        Err(error) if error.status == StatusCode::NOT_FOUND => Ok(Explained::default()),
        reply => reply,
    };
    let mut fact = Fact::of_plugin(explained).map(|explained| explained.policies);
    if let Fact::Read(policies, gaps) = &mut fact
        && !policies.is_empty()
    {
        match probe.get(format!("_plugins/_sm/policies?size={MAX_WINDOW}")).await {
            Ok(listed) => add_definitions(policies, &listed),
            // A policy whose runs fail is found all the same.
            Err(error) => {
                gaps.push(Gap::MissingDetails(format!("Which repository each policy writes to: {error}")))
            }
        }
    }
    fact.during("Cannot read the snapshot policies")
}

fn add_definitions(policies: &mut [SnapshotPolicy], listed: &Value) {
    for definition in listed["policies"].as_array().into_iter().flatten().map(|listed| &listed["sm_policy"]) {
        if let Some(policy) = policies.iter_mut().find(|policy| definition["name"] == policy.name) {
            policy.repository = definition["snapshot_config"]["repository"].as_str().map(str::to_owned);
            policy.enabled_time = definition["enabled_time"].as_i64();
        }
    }
}
