//! An alert as the Alerting plugin stores and lists it.

use serde::Deserialize;
use serde_json::Value;
use serde_with::{As, DefaultOnNull};

use crate::cluster::stored::text;
use crate::time::Time;

/// No field is required, because one odd document must not hide the rest.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Alert {
    #[serde(deserialize_with = "text")]
    pub id: String,
    pub version: Option<i64>,
    #[serde(with = "As::<DefaultOnNull>")]
    pub schema_version: i64,
    #[serde(deserialize_with = "text")]
    pub monitor_id: String,
    #[serde(deserialize_with = "text")]
    pub monitor_name: String,
    pub monitor_version: Option<i64>,
    pub monitor_user: Option<MonitorUser>,
    #[serde(deserialize_with = "text")]
    pub workflow_id: String,
    #[serde(deserialize_with = "text")]
    pub workflow_name: String,
    #[serde(deserialize_with = "text")]
    pub trigger_id: String,
    #[serde(deserialize_with = "text")]
    pub trigger_name: String,
    #[serde(with = "As::<DefaultOnNull>")]
    pub finding_ids: Vec<String>,
    #[serde(with = "As::<DefaultOnNull>")]
    pub related_doc_ids: Vec<String>,
    #[serde(deserialize_with = "text")]
    pub state: String,
    #[serde(deserialize_with = "text")]
    pub severity: String,
    pub start_time: Option<Time>,
    pub end_time: Option<Time>,
    pub last_notification_time: Option<Time>,
    pub acknowledged_time: Option<Time>,
    pub error_message: Option<String>,
    #[serde(with = "As::<DefaultOnNull>")]
    pub alert_history: Vec<PastError>,
    #[serde(with = "As::<DefaultOnNull>")]
    pub action_execution_results: Vec<ActionResult>,
    pub agg_alert_content: Option<Bucket>,
    pub execution_id: Option<String>,
    #[serde(with = "As::<DefaultOnNull>")]
    pub associated_alert_ids: Vec<String>,
    #[serde(with = "As::<DefaultOnNull>")]
    pub clusters: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct MonitorUser {
    #[serde(deserialize_with = "text")]
    pub name: String,
    #[serde(with = "As::<DefaultOnNull>")]
    pub backend_roles: Vec<String>,
    #[serde(with = "As::<DefaultOnNull>")]
    pub roles: Vec<String>,
    #[serde(with = "As::<DefaultOnNull>")]
    pub custom_attribute_names: Vec<String>,
    pub user_requested_tenant: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct PastError {
    pub timestamp: Option<Time>,
    #[serde(deserialize_with = "text")]
    pub message: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ActionResult {
    #[serde(deserialize_with = "text")]
    pub action_id: String,
    pub last_execution_time: Option<Time>,
    #[serde(with = "As::<DefaultOnNull>")]
    pub throttled_count: i64,
}

/// The group that a bucket-level monitor raised the alert for.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Bucket {
    pub parent_bucket_path: Option<String>,
    #[serde(with = "As::<DefaultOnNull>")]
    pub bucket_keys: Vec<Value>,
    pub bucket: Value,
}
