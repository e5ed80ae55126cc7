//! The sample's monitors, and alerts in every state.

use serde_json::{Value, json};

use super::indexes::{ALERT_HISTORY, LIVE_ALERTS, LOGS, MONITORS};
use super::{MINUTE, owner};

struct Monitor {
    id: &'static str,
    name: &'static str,
    trigger: &'static str,
    severity: &'static str,
    team: &'static str,
    index: &'static str,
}

const fn monitor(
    id: &'static str,
    name: &'static str,
    trigger: &'static str,
    severity: &'static str,
    team: &'static str,
    index: &'static str,
) -> Monitor {
    Monitor { id, name, trigger, severity, team, index }
}

const CHECKOUT: Monitor =
    monitor("m-checkout", "checkout 5xx rate", "over 2% for 5 minutes", "1", "shop", LOGS);
const DISK: Monitor = monitor("m-disk", "disk /var/lib (db)", "above 90%", "2", "platform", "host-metrics-*");
const LATENCY: Monitor = monitor("m-latency", "search latency", "p99 above 800 ms", "3", "shop", LOGS);
const BACKUP: Monitor =
    monitor("m-backup", "nightly backup", "no success in 26 hours", "2", "platform", "backup-runs");
const QUEUE: Monitor = monitor("m-queue", "order queue depth", "above 5000", "4", "shop", "queue-metrics");
/// Deleted since it fired, so only its alert remains.
const CANARY: Monitor = monitor("m-canary", "canary errors", "any error", "5", "shop", LOGS);

/// An alert with every stored field, in the index where its state belongs. `changes` replaces
/// fields of the document.
pub fn alert(id: &str, state: &str, start_time: i64, changes: Value) -> Value {
    let mut source = json!({
        // Stale in real documents too: the true values are the hit's `_id` and `_version`.
        "id": "", "version": -1,
        "schema_version": 5, "monitor_id": "m-1", "monitor_name": "monitor", "monitor_version": 1,
        "workflow_id": "", "workflow_name": "", "monitor_user": owner("shop"),
        "trigger_id": "t-1", "trigger_name": "trigger", "execution_id": format!("run-{id}"),
        "finding_ids": [], "related_doc_ids": [], "associated_alert_ids": [],
        "state": state, "severity": "1", "error_message": null, "alert_history": [], "action_execution_results": [],
        "start_time": start_time, "last_notification_time": start_time, "end_time": null, "acknowledged_time": null,
    });
    for (field, value) in changes.as_object().into_iter().flatten() {
        source[field] = value.clone();
    }
    let live = matches!(state, "ACTIVE" | "ACKNOWLEDGED" | "ERROR");
    json!({"_index": if live { LIVE_ALERTS } else { ALERT_HISTORY }, "_id": id, "_source": source})
}

impl Monitor {
    fn alert(&self, id: &str, state: &str, start_time: i64, mut changes: Value) -> Value {
        changes["monitor_id"] = self.id.into();
        changes["monitor_name"] = self.name.into();
        changes["monitor_user"] = owner(self.team);
        changes["trigger_id"] = format!("t-{}", self.id).into();
        changes["trigger_name"] = self.trigger.into();
        changes["severity"] = self.severity.into();
        alert(id, state, start_time, changes)
    }

    fn document(&self, enabled: bool, updated: i64) -> Value {
        let trigger =
            json!({"id": format!("t-{}", self.id), "name": self.trigger, "severity": self.severity});
        json!({"_index": MONITORS, "_id": self.id, "_source": {"monitor": {
            "type": "monitor", "name": self.name, "monitor_type": "query_level_monitor", "user": owner(self.team),
            "enabled": enabled, "enabled_time": enabled.then_some(updated), "last_update_time": updated,
            "schedule": {"period": {"interval": 1, "unit": "MINUTES"}},
            "inputs": [{"search": {"indices": [self.index], "query": {"size": 0}}}],
            "triggers": [{"query_level_trigger": trigger}],
        }}})
    }
}

pub fn documents(now: i64) -> Vec<Value> {
    let ago = |minutes: i64| now - minutes * MINUTE;
    let missing_index = "Failed fetching inputs:\nIndexNotFoundException[no such index [backup-runs]]";
    let last_month = ago(30 * 24 * 60);
    vec![
        CHECKOUT.document(true, last_month),
        DISK.document(true, last_month),
        LATENCY.document(true, last_month),
        BACKUP.document(true, last_month),
        QUEUE.document(false, ago(20)),
        json!({"_index": MONITORS, "_id": "w-orders", "_source": {"workflow": {
            "type": "workflow", "name": "orders at risk", "enabled": true, "user": owner("shop"),
            "schedule": {"period": {"interval": 1, "unit": "MINUTES"}},
            "inputs": [{"composite_input": {"sequence": {"delegates": [{"order": 1, "monitor_id": QUEUE.id}]}}}],
        }}}),
        CHECKOUT.alert("a-checkout", "ACTIVE", ago(33), json!({
            "last_notification_time": ago(1),
            "action_execution_results": [{"action_id": "page-oncall", "last_execution_time": ago(33), "throttled_count": 31}],
        })),
        DISK.alert("a-disk", "ACKNOWLEDGED", ago(41), json!({
            "acknowledged_time": ago(25),
            "agg_alert_content": {
                "parent_bucket_path": "composite_agg",
                "bucket_keys": ["db-2"],
                "bucket": {"key": {"host": "db-2"}, "doc_count": 5, "used": {"value": 97.5}},
            },
        })),
        BACKUP.alert("a-backup", "ERROR", ago(600), json!({
            "error_message": missing_index,
            "alert_history": [{"timestamp": ago(2), "message": missing_index}],
        })),
        LATENCY.alert("a-latency", "COMPLETED", ago(38), json!({"end_time": ago(12)})),
        CHECKOUT.alert("a-checkout-old", "COMPLETED", ago(1500), json!({"end_time": ago(1490)})),
        CANARY.alert("a-canary", "DELETED", ago(3000), json!({"last_notification_time": ago(2900)})),
        QUEUE.alert("a-queue", "AUDIT", ago(30), json!({"workflow_id": "w-orders"})),
        // A workflow's own alert belongs to no monitor.
        alert("a-orders", "ACTIVE", ago(29), json!({
            "monitor_id": "", "monitor_name": "", "workflow_id": "w-orders", "workflow_name": "orders at risk",
            "trigger_name": "errors and a backlog", "associated_alert_ids": ["a-queue"],
        })),
    ]
}
