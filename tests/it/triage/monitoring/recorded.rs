//! Triage of the faults that were recorded on the real plugins. See `recordings.rs`.

use devcluster::double::{Double, Security, Setup, User};
use devcluster::sample::indexes::{DETECTOR_TASKS, DETECTORS, LIVE_ALERTS, MONITORS};
use serde_json::{Value, json};

use super::{Patient, about, assert_says, plugins, subjects, triage_command};
use crate::recorded_faults::{Recording, load_lifecycle, load_monitors};
use crate::support::{Masthand, scratch_node};

fn sorted_subjects<'a>(findings: impl IntoIterator<Item = &'a Value>) -> Vec<&'a str> {
    let mut all: Vec<_> = findings.into_iter().flat_map(subjects).collect();
    all.sort_unstable();
    all
}

#[test]
#[ignore = "needs the recordings"]
fn recorded_monitors_and_detectors_are_findings_only_if_they_are_broken() {
    let node = scratch_node();
    let faults = Recording::read("monitoring-faults.json");
    load_monitors(&node, &faults);
    let double = plugins(&node, &[LIVE_ALERTS, DETECTORS, DETECTOR_TASKS]);
    Patient::new(node.api);
    let mut documents = vec![faults.reply("the stored alert")["hits"]["hits"][0].clone()];
    // That alert's monitor is recorded only by its runs, and without one the alert would be a leftover.
    let mut monitor =
        faults.reply("Healthy bucket monitor that does not trigger: the monitor")["monitor"].clone();
    monitor["name"] = "page on errors".into();
    let monitor_id = documents[0]["_source"]["monitor_id"].clone();
    documents.push(json!({"_index": MONITORS, "_id": monitor_id, "_source": {"monitor": monitor}}));
    let disabled = &faults.reply("its alert is unchanged")["alerts"][0];
    documents.push(json!({"_index": LIVE_ALERTS, "_id": disabled["id"], "_source": disabled}));
    for (name, words) in [("paused", "current window: latest task"), ("dead", "was deleted: latest task")] {
        let task = &faults.reply(words)["hits"]["hits"][0]["_source"];
        documents.push(json!({"_index": DETECTOR_TASKS, "_source": task}));
        documents.push(json!({"_index": DETECTORS, "_id": task["detector_id"], "_source": {"name": name}}));
    }
    node.api.load(documents).unwrap();
    double.stage("/_plugins/_alerting/stats", 200, faults.reply("Alerting stats while").clone());

    let printed = triage_command(double.api.url(), &["--dry-run-monitors", "--timeout", "100s"]);
    let report: Value = serde_json::from_str(&printed.out).unwrap();
    assert_eq!(about(&report, "alerts", "page on errors")["severity"], "critical");
    assert_eq!(
        sorted_subjects(report["findings"].as_array().unwrap()),
        ["bucket bad script", "bucket index gone", "bucket remapped", "gone-b", "page on errors", "remap"]
    );
    // This detector stopped itself over a day ago.
    assert!(sorted_subjects(report["advice"].as_array().unwrap()).contains(&"dead"), "{report}");

    let users = vec![User { name: "admin", roles: &["all_access"], backend_roles: &[] }];
    let double =
        Double::start(node.api.url(), Setup::secured(Security { users, ..Security::default() })).unwrap();
    double.stage(
        "/_plugins/_security/api/certificates",
        200,
        faults.reply("with the admin certificate").clone(),
    );
    let report = Masthand::start(double.api.url()).login("admin").tool("TriageTool", json!({})).data();
    assert_says(&report, "is valid until 2027-01-25T19:07:07Z");
}

#[test]
#[ignore = "needs the recordings"]
fn recorded_policies_are_findings_only_if_they_have_failed_or_stalled() {
    let node = scratch_node();
    load_lifecycle(&node, &Recording::read("lifecycle-routes.json"));
    let double = plugins(&node, &[]);
    let patient = Patient::new(&double.api);
    patient.call("PUT", "_snapshot/good", json!({"type": "fs", "settings": {"location": "good"}}));
    let report = patient.report();
    let of_lifecycle =
        report["findings"].as_array().unwrap().iter().filter(|finding| finding["check"] == "lifecycle");
    assert_eq!(
        sorted_subjects(of_lifecycle),
        [
            "noalias-000001",
            "quick-000001",
            "quick-b-000001",
            "quick-c-000001",
            "quick-d-000001",
            "save-1",
            "slow-000001"
        ]
    );
    assert_says(&about(&report, "lifecycle", "save-1")["cause"], "[absent] missing");
    assert_says(&about(&report, "snapshot_policies", "repo-gone")["cause"], "gone does not exist");
    assert_says(&about(&report, "snapshot_policies", "works")["summary"], "overdue");
}
