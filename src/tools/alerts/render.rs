//! Alerts as upstream prints them, and as JSON.

use std::fmt::Write;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value, json};

use crate::cluster::alerts::{Alert, Bucket, MonitorUser};
use crate::cluster::counts::Counts;
use crate::expr::java::{self, list, nullable};
use crate::tools::output::{Answer, Content, counted_listing};

pub struct Alerts {
    pub total: u64,
    pub alerts: Vec<Alert>,
    pub counts: Counts,
}

impl Answer for Alerts {
    fn gist(&self) -> Option<String> {
        Some(format!("alerts: {}", self.total))
    }

    fn text(&self) -> Content {
        Content::Text(format!(
            "Alerts=[{}]TotalAlerts={}",
            self.alerts.iter().map(printed).collect::<String>(),
            self.total
        ))
    }

    fn json(&self, notes: &[String]) -> String {
        counted_listing(
            self.total,
            "alerts",
            self.alerts.iter().map(summary).collect::<Vec<_>>(),
            &self.counts,
            notes,
        )
    }

    fn overview(&self) -> Option<&Counts> {
        (self.total > self.alerts.len() as u64).then_some(&self.counts)
    }
}

/// Prints the specification's fields in its order, then `clusters` if there are any.
fn printed(alert: &Alert) -> String {
    let errors = alert.alert_history.iter().map(|error| {
        format!(
            "AlertError(timestamp={}, message={})",
            nullable(error.timestamp),
            without_addresses(&error.message)
        )
    });
    let actions = alert.action_execution_results.iter().map(|action| {
        let (id, time, throttled) =
            (&action.action_id, nullable(action.last_execution_time), action.throttled_count);
        format!("ActionExecutionResult(actionId={id}, lastExecutionTime={time}, throttledCount={throttled})")
    });
    let fields: [(&str, &dyn std::fmt::Display); 25] = [
        ("id", &alert.id),
        ("version", &alert.version.unwrap_or(-1)),
        ("schemaVersion", &alert.schema_version),
        ("monitorId", &alert.monitor_id),
        ("workflowId", &alert.workflow_id),
        ("workflowName", &alert.workflow_name),
        ("monitorName", &alert.monitor_name),
        ("monitorVersion", &alert.monitor_version.unwrap_or(-1)),
        ("monitorUser", &nullable(alert.monitor_user.as_ref().map(printed_owner))),
        ("triggerId", &alert.trigger_id),
        ("triggerName", &alert.trigger_name),
        ("findingIds", &list(&alert.finding_ids)),
        ("relatedDocIds", &list(&alert.related_doc_ids)),
        ("state", &alert.state),
        ("startTime", &nullable(alert.start_time)),
        ("endTime", &nullable(alert.end_time)),
        ("lastNotificationTime", &nullable(alert.last_notification_time)),
        ("acknowledgedTime", &nullable(alert.acknowledged_time)),
        ("errorMessage", &nullable(alert.error_message.as_ref())),
        ("errorHistory", &list(errors)),
        ("severity", &alert.severity),
        ("actionExecutionResults", &list(actions)),
        ("aggregationResultBucket", &nullable(alert.agg_alert_content.as_ref().map(printed_bucket))),
        ("executionId", &nullable(alert.execution_id.as_ref())),
        ("associatedAlertIds", &list(&alert.associated_alert_ids)),
    ];
    let mut text = String::with_capacity(1024);
    for (name, value) in fields {
        text.extend([if text.is_empty() { "Alert(" } else { ", " }, name, "="]);
        // Writing to a string cannot fail.
        let _ = write!(text, "{value}");
    }
    if !alert.clusters.is_empty() {
        text.extend([", clusters=", &list(&alert.clusters)]);
    }
    text + ")"
}

fn printed_owner(owner: &MonitorUser) -> String {
    format!(
        "User[name={}, backend_roles={}, roles={}, custom_attribute_names={}, user_requested_tenant={}]",
        owner.name,
        list(&owner.backend_roles),
        list(&owner.roles),
        list(&owner.custom_attribute_names),
        nullable(owner.user_requested_tenant.as_ref()),
    )
}

fn printed_bucket(bucket: &Bucket) -> String {
    format!(
        "AggregationResultBucket(parentBucketPath={}, bucketKeys={}, bucket={})",
        nullable(bucket.parent_bucket_path.as_ref()),
        list(bucket.bucket_keys.iter().map(java::value)),
        java::hashed_value(&bucket.bucket),
    )
}

/// Alerting masks addresses whenever it reads an error's history.
fn without_addresses(message: &str) -> std::borrow::Cow<'_, str> {
    static ADDRESS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[0-9]{1,3}(\.[0-9]{1,3}){3}").expect("a fixed pattern"));
    ADDRESS.replace_all(message, "x.x.x.x")
}

/// Returns the fields that an operator needs, leaving out those without a value.
fn summary(alert: &Alert) -> Map<String, Value> {
    let bucket = alert.agg_alert_content.as_ref();
    let fields = [
        ("id", json!(alert.id)),
        ("state", json!(alert.state)),
        ("severity", json!(alert.severity)),
        ("monitor_id", json!(alert.monitor_id)),
        ("monitor_name", json!(alert.monitor_name)),
        ("workflow_id", json!(alert.workflow_id)),
        ("workflow_name", json!(alert.workflow_name)),
        ("trigger_id", json!(alert.trigger_id)),
        ("trigger_name", json!(alert.trigger_name)),
        ("start_time", json!(alert.start_time)),
        ("end_time", json!(alert.end_time)),
        ("acknowledged_time", json!(alert.acknowledged_time)),
        ("last_notification_time", json!(alert.last_notification_time)),
        ("error_message", json!(alert.error_message)),
        ("bucket_keys", json!(bucket.map(|bucket| &bucket.bucket_keys))),
        ("bucket", json!(bucket.map(|bucket| &bucket.bucket))),
        ("related_doc_ids", json!(alert.related_doc_ids)),
        ("associated_alert_ids", json!(alert.associated_alert_ids)),
        ("clusters", json!(alert.clusters)),
    ];
    let is_empty =
        |value: &Value| value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty);
    fields
        .into_iter()
        .filter(|(_, value)| !is_empty(value))
        .map(|(name, value)| (name.to_owned(), value))
        .collect()
}
