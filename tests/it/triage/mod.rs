//! Triage, measured on faults that are planted in real clusters.

mod limits;
mod load;
mod monitoring;
mod outages;
mod shards;

use devcluster::Api;
use serde_json::{Value, json};

use crate::support::{Masthand, eventually};

/// A cluster, and masthand in front of it.
struct Patient<'a> {
    cluster: &'a Api,
    masthand: Masthand,
}

impl<'a> Patient<'a> {
    fn new(cluster: &'a Api) -> Self {
        let patient = Self { cluster, masthand: Masthand::start(cluster.url()) };
        // The developer's own disk may be nearly full.
        patient.watermarks("persistent", ["3b", "2b", "1b"]);
        patient
    }

    #[track_caller]
    fn call(&self, method: &str, uri: &str, body: Value) -> Value {
        self.cluster.ok(method, uri, &body).unwrap()
    }

    #[track_caller]
    fn set(&self, layer: &str, settings: Value) {
        self.call("PUT", "_cluster/settings", json!({layer: settings}));
    }

    fn watermarks(&self, layer: &str, [low, high, flood_stage]: [&str; 3]) {
        self.set(layer, json!({"cluster.routing.allocation.disk.watermark": {"low": low, "high": high, "flood_stage": flood_stage}}));
    }

    #[track_caller]
    fn create(&self, index: &str, replicas: usize, settings: Value) {
        let settings = crate::support::with(json!({"number_of_replicas": replicas}), settings);
        self.call("PUT", &format!("{index}?wait_for_active_shards=0"), json!({"settings": settings}));
        self.settle();
    }

    fn settle(&self) {
        self.call(
            "GET",
            "_cluster/health?wait_for_events=languid&wait_for_no_initializing_shards&timeout=60s",
            Value::Null,
        );
    }

    fn report(&self) -> Value {
        self.masthand.tool("TriageTool", json!({"sampleSeconds": 0.05})).data()
    }

    /// Waits for the one finding, and requires these words in its cause and this subject.
    #[track_caller]
    fn only_finding(&self, check: &str, cause: &str, subject: &str) -> Value {
        let fits = |findings: &[Value]| matches!(findings, [only] if only["check"] == check && only["cause"].as_str().unwrap().contains(cause));
        let finding = self.await_findings(fits).remove(0);
        assert!(subject.is_empty() || subjects(&finding).contains(&subject), "{finding}");
        finding
    }

    /// The cluster takes a moment to act on what was planted, or fixed.
    #[track_caller]
    fn await_findings(&self, wanted: impl Fn(&[Value]) -> bool) -> Vec<Value> {
        let mut report = Value::Null;
        for _ in 0..150 {
            report = self.report();
            if wanted(report["findings"].as_array().unwrap()) {
                return report["findings"].as_array().unwrap().clone();
            }
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
        panic!("triage never said what was expected: {report}");
    }

    /// Sends the first fix as it stands.
    #[track_caller]
    fn apply(&self, finding: &Value) {
        let fix = &finding["fix"][0];
        self.call(fix["method"].as_str().expect("a fix"), fix["uri"].as_str().unwrap(), fix["body"].clone());
    }

    #[track_caller]
    fn is_healthy(&self) {
        self.await_findings(<[Value]>::is_empty);
        eventually("the status is ok", || self.report()["status"] == "ok");
    }

    #[track_caller]
    fn is_cured_of(&self, check: &str, cause: &str, subject: &str) -> Value {
        let finding = self.only_finding(check, cause, subject);
        self.apply(&finding);
        self.is_healthy();
        finding
    }
}

fn subjects(finding: &Value) -> Vec<&str> {
    finding["subjects"].as_array().unwrap().iter().map(|subject| subject.as_str().unwrap()).collect()
}

fn not_checked(report: &Value, check: &str) -> String {
    let gaps = report["not_checked"].as_array().unwrap().iter().filter(|gap| gap["check"] == check);
    gaps.map(|gap| gap["reason"].as_str().unwrap()).collect()
}
