//! The plugins' indexes, with the fields that searches can reach.

use anyhow::Result;
use serde_json::{Map, Value, json};

use crate::Api;

pub const LIVE_ALERTS: &str = ".opendistro-alerting-alerts";
pub const ALERT_HISTORY: &str = ".opendistro-alerting-alert-history-2026.01.01-1";
pub const MONITORS: &str = ".opendistro-alerting-config";
pub const DETECTORS: &str = ".opendistro-anomaly-detectors";
pub const DETECTOR_TASKS: &str = ".opendistro-anomaly-detection-state";
pub const RESULTS: &str = ".opendistro-anomaly-results-history-2026.01.01-1";
/// The alias that a detector names as its `result_index`, and the index behind it.
pub const CUSTOM_RESULTS_ALIAS: &str = "opensearch-ad-plugin-result-payments";
pub const CUSTOM_RESULTS: &str = "opensearch-ad-plugin-result-payments-history-2026.01.01-1";
pub const FLATTENED_RESULTS: &str =
    "opensearch-ad-plugin-result-payments_flattened_declines-history-2026.01.01-1";
pub const LIFECYCLE: &str = ".opendistro-ism-config";
pub const LOGS: &str = "shop-logs";

/// Creates every index of the sample, empty.
pub fn create_all(node: &Api) -> Result<()> {
    let names = [
        LIVE_ALERTS,
        ALERT_HISTORY,
        MONITORS,
        DETECTORS,
        DETECTOR_TASKS,
        RESULTS,
        CUSTOM_RESULTS,
        FLATTENED_RESULTS,
        LOGS,
    ];
    names.into_iter().try_for_each(|name| create(node, name))
}

/// Creates an index with the mapping that its name calls for.
pub fn create(node: &Api, name: &str) -> Result<()> {
    let properties = match name {
        MONITORS => monitors(),
        DETECTORS => detectors(),
        LIFECYCLE => json!({}),
        DETECTOR_TASKS => {
            owned(fields(&[("keyword", "detector_id task_type state"), ("boolean", "is_latest")]))
        }
        LOGS => fields(&[
            ("date", "@timestamp"),
            ("keyword", "service level host"),
            ("text", "message"),
            ("long", "status took_ms"),
        ]),
        _ if name.contains("alert") => alerts(),
        _ => results(),
    };
    let aliases = match name {
        RESULTS => json!({".opendistro-anomaly-results": {}}),
        CUSTOM_RESULTS => json!({CUSTOM_RESULTS_ALIAS: {}}),
        _ => json!({}),
    };
    let body = json!({
        "settings": {"number_of_replicas": 0, "hidden": name.starts_with('.')},
        "mappings": {"dynamic": false, "properties": properties},
        "aliases": aliases,
    });
    node.ok("PUT", name, &body).map(drop)
}

/// Field names grouped by type. `words` is text with a `.keyword` twin.
fn fields(groups: &[(&str, &str)]) -> Value {
    let mut properties = Map::new();
    for (kind, names) in groups {
        let mapping = match *kind {
            "words" => {
                json!({"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 256}}})
            }
            kind => json!({"type": kind}),
        };
        properties.extend(names.split(' ').map(|name| (name.to_owned(), mapping.clone())));
    }
    properties.into()
}

fn user() -> Value {
    fields(&[("words", "name backend_roles roles")])
}

fn alerts() -> Value {
    let mut properties = fields(&[
        ("keyword", "monitor_id workflow_id workflow_name trigger_id execution_id state severity"),
        ("words", "monitor_name trigger_name"),
        ("text", "error_message"),
        ("long", "monitor_version"),
        ("date", "start_time end_time last_notification_time acknowledged_time"),
    ]);
    properties["monitor_user"] = json!({"properties": user()});
    properties
}

fn monitors() -> Value {
    let mut job = fields(&[
        ("words", "name"),
        ("keyword", "monitor_type"),
        ("boolean", "enabled"),
        ("date", "enabled_time last_update_time"),
    ]);
    job["user"] = json!({"properties": user()});
    json!({"monitor": {"properties": job}, "workflow": {"properties": job}})
}

/// Anomaly Detection keeps the owner in a nested field.
fn owned(mut properties: Value) -> Value {
    properties["user"] = json!({"type": "nested", "properties": user()});
    properties
}

fn detectors() -> Value {
    owned(fields(&[
        ("words", "name indices"),
        ("keyword", "detector_type result_index"),
        ("date", "last_update_time"),
    ]))
}

fn results() -> Value {
    owned(fields(&[
        ("keyword", "detector_id task_id model_id"),
        ("double", "anomaly_grade anomaly_score confidence threshold"),
        ("date", "data_start_time data_end_time execution_start_time execution_end_time"),
    ]))
}
