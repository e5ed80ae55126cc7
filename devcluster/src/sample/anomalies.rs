//! The sample's detectors and their results.

use serde_json::{Value, json};

use super::indexes::{
    CUSTOM_RESULTS, CUSTOM_RESULTS_ALIAS, DETECTOR_TASKS, DETECTORS, FLATTENED_RESULTS, LOGS, RESULTS,
};
use super::{MINUTE, owner};

struct Detector {
    id: &'static str,
    name: &'static str,
    feature: &'static str,
    usual: f64,
    team: &'static str,
    index: &'static str,
}

const LATENCY: Detector = Detector {
    id: "d-latency",
    name: "checkout-latency",
    feature: "p99_ms",
    usual: 210.0,
    team: "shop",
    index: LOGS,
};
const DISK: Detector = Detector {
    id: "d-disk",
    name: "disk-wait-by-host",
    feature: "io_wait_ms",
    usual: 4.0,
    team: "platform",
    index: "host-metrics-*",
};
const DECLINES: Detector = Detector {
    id: "d-declines",
    name: "card-declines",
    feature: "declines",
    usual: 3.0,
    team: "shop",
    index: "payments",
};

/// The least that a stored result holds.
pub fn result(index: &str, detector_id: &str, start_time: i64, grade: f64) -> Value {
    json!({"_index": index, "_source": {
        "detector_id": detector_id, "anomaly_grade": grade, "confidence": 0.99,
        "data_start_time": start_time, "data_end_time": start_time + MINUTE,
    }})
}

impl Detector {
    fn document(&self, updated: i64, more: Value) -> Value {
        let mut source = json!({
            "name": self.name, "description": format!("Watches {}", self.feature), "indices": [self.index],
            "detector_type": "SINGLE_ENTITY", "last_update_time": updated, "user": owner(self.team),
            "feature_attributes": [{"feature_id": format!("f-{}", self.id), "feature_name": self.feature}],
        });
        for (field, value) in more.as_object().into_iter().flatten() {
            source[field] = value.clone();
        }
        json!({"_index": DETECTORS, "_id": self.id, "_source": source})
    }

    fn task(&self, state: &str, error: &str) -> Value {
        json!({"_index": DETECTOR_TASKS, "_source": {
            "detector_id": self.id, "task_type": "REALTIME_SINGLE_ENTITY", "is_latest": true,
            "state": state, "error": error, "user": owner(self.team),
        }})
    }

    fn result(&self, index: &str, start_time: i64, grade: f64, confidence: f64, actual: f64) -> Value {
        let feature = format!("f-{}", self.id);
        let mut document = result(index, self.id, start_time, grade);
        let source = &mut document["_source"];
        source["confidence"] = confidence.into();
        source["user"] = owner(self.team);
        source["feature_data"] =
            json!([{"feature_id": feature, "feature_name": self.feature, "data": actual}]);
        if grade > 0.0 {
            source["relevant_attribution"] = json!([{"feature_id": feature, "data": 1.0}]);
            source["expected_values"] =
                json!([{"likelihood": 1.0, "value_list": [{"feature_id": feature, "data": self.usual}]}]);
        }
        document
    }
}

pub fn documents(now: i64) -> Vec<Value> {
    let ago = |minutes: i64| now - minutes * MINUTE;
    let last_week = ago(7 * 24 * 60);
    let mut disk = DISK.result(RESULTS, ago(40), 1.0, 0.9713, 186.0);
    disk["_source"]["entity"] = json!([{"name": "host", "value": "db-2"}]);
    let mut historical = LATENCY.result(RESULTS, ago(1500), 0.4, 0.00025, 640.0);
    historical["_source"]["task_id"] = "analysis-1".into();
    let mut documents = vec![
        LATENCY.document(last_week, json!({})),
        DISK.document(last_week, json!({"detector_type": "MULTI_ENTITY", "category_field": ["host"]})),
        DECLINES.document(
            ago(300),
            json!({"result_index": CUSTOM_RESULTS_ALIAS, "flatten_custom_result_index": true}),
        ),
        LATENCY.task("RUNNING", ""),
        DISK.task("RUNNING", ""),
        DECLINES.task("STOPPED", "Stopped detector: no such index [payments]"),
        disk,
        LATENCY.result(RESULTS, ago(37), 0.92, 0.9403051246569198, 2480.0),
        LATENCY.result(RESULTS, ago(35), 0.75, 0.94, 1910.0),
        DECLINES.result(CUSTOM_RESULTS, ago(36), 0.61, 0.88, 41.0),
        DECLINES.result(FLATTENED_RESULTS, ago(36), 0.61, 0.88, 41.0),
        historical,
    ];
    // Every interval writes a result, and most are not anomalies.
    documents.extend(
        (41..120)
            .map(|minutes| LATENCY.result(RESULTS, ago(minutes), 0.0, 0.94, 200.0 + (minutes % 20) as f64)),
    );
    documents
}
