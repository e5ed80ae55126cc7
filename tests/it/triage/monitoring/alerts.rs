//! Alerts and anomalies: how they are counted, and the story that goes with them.

use devcluster::sample::indexes::{LIVE_ALERTS, LOGS, MONITORS, RESULTS};
use devcluster::sample::{alert, result};
use serde_json::{Value, json};

use super::{Patient, about, assert_says, monitor, not_checked, plugins};
use crate::support::{Printed, both_ways, command, minutes_ago, sample_node, scratch_node, with};

#[test]
fn the_sample_incident() {
    both_ways(sample_node(), |masthand| {
        let parameters = json!({"since": minutes_ago(60), "sampleSeconds": 0.05, "timeoutSeconds": 100});
        let report = masthand.tool("TriageTool", parameters).data();
        let checkout = about(&report, "alerts", "checkout 5xx rate");
        assert_eq!(checkout["severity"], "critical");
        about(&report, "alerts", "orders at risk");
        about(&report, "blind_spots", "nightly backup");
        assert_says(&about(&report, "blind_spots", "card-declines")["cause"], "no such index [payments]");

        let latency = about(&report, "anomalies", "checkout-latency");
        assert_says(&latency["cause"], "p99_ms was 2480 instead of 210");
        for finding in [checkout, latency] {
            assert_says(&finding["evidence"], "New in shop-logs");
            assert_says(&finding["evidence"], "has no space left on device");
        }
        let next = &latency["investigate"];
        for (tool, words) in
            next["tools"].as_array().unwrap().iter().zip(["no space left", "ERROR", "took_ms"])
        {
            assert_says(
                &masthand.tool(tool.as_str().unwrap(), next["parameters"].clone()).text().into(),
                words,
            );
        }

        let incidents = report["timeline"].as_array().unwrap();
        let incident =
            |index: &str| incidents.iter().find(|incident| incident["indices"][0] == index).unwrap();
        assert_eq!(incident("shop-logs")["alerts"], json!(["search latency", "checkout 5xx rate"]));
        assert_eq!(incident("shop-logs")["anomalies"], json!(["checkout-latency"]));
        assert_eq!(incident("host-metrics-*")["anomalies"], json!(["disk-wait-by-host"]));
        assert_eq!(incident("payments")["alerts"], json!([]));
    });
}

#[test]
fn lines_that_changed_just_before_an_alert_are_shown_but_not_captured() {
    let node = scratch_node();
    let double = plugins(&node, &[LIVE_ALERTS, MONITORS, LOGS]);
    let patient = Patient::new(&double.api);
    let mut documents =
        vec![monitor("m-1", LOGS, json!({})), alert("a", "ACTIVE", minutes_ago(10), json!({}))];
    for minutes in 1..100 {
        let changing =
            if minutes > 12 { "heartbeat from the ledger" } else { "ledger refused the connection" };
        for message in [changing, "request served"] {
            documents.push(
                json!({"_index": LOGS, "_source": {"@timestamp": minutes_ago(minutes), "message": message}}),
            );
        }
    }
    node.api.load(documents).unwrap();
    let report =
        patient.masthand.tool("TriageTool", json!({"sampleSeconds": 0.05, "timeoutSeconds": 100})).data();
    let evidence = &about(&report, "alerts", "monitor")["evidence"];
    assert_says(evidence, "New in shop-logs (12x): ledger refused the connection");
    assert_says(evidence, "before): heartbeat from the ledger");
    assert!(!evidence.to_string().contains("request served"));

    let capture =
        Printed::by(command().args(["capture", "-", "--sample", "50ms", "--cluster", double.api.url()])).out;
    assert!(capture.contains("m-1") && !capture.contains("ledger"));

    double.stage(&format!("/{LOGS}/_search"), 500, json!({"error": "boom"}));
    let report = patient.report();
    about(&report, "alerts", "monitor");
    assert!(not_checked(&report, "alerts").contains("were not compared"), "{report}");
}

#[test]
fn a_storm_is_counted_whole_and_stays_short() {
    let node = scratch_node();
    Patient::new(node.api);
    // Triage looks back one hour, and on a busy machine the run may have begun half an hour ago.
    let now = jiff::Timestamp::now().as_second() * 1000;
    let minutes_ago = |minutes: i64| now - minutes * devcluster::sample::MINUTE;
    // Six monitors have 250 alerts each, and 1,100 more have one each.
    let firing = |n: i64| {
        let name = format!("m{}", if n < 1500 { n % 6 } else { n });
        let changes =
            json!({"monitor_id": name, "monitor_name": name, "severity": if n == 2599 { "1" } else { "3" }});
        alert(&format!("a{n}"), "ACTIVE", minutes_ago(if n == 3 { 90 } else { 5 }), changes)
    };
    node.create(LIVE_ALERTS, (0..2600).map(firing));
    let found = |n: i64| result(RESULTS, "noisy", minutes_ago(30) + n, 0.9);
    let stored_again = |n: i64| with(found(n), json!({"_source": {"task_id": "again"}}));
    let quiet = result(RESULTS, "quiet", minutes_ago(1), 0.1);
    let twice = [quiet.clone(), with(quiet, json!({"_source": {"task_id": "again"}}))];
    node.create(RESULTS, (0..300).map(found).chain((0..40).map(stored_again)).chain(twice));
    both_ways(node.api, |masthand| {
        let report =
            masthand.tool("TriageTool", json!({"sampleSeconds": 0.05, "timeoutSeconds": 100})).data();
        assert_eq!(
            (&report["status"], &report["findings"][0]["subjects"]),
            (&json!("critical"), &json!(["m2599"]))
        );
        let oldest = about(&report, "alerts", "m3");
        assert_eq!(oldest["summary"], "m3: 250 active alerts");
        assert_says(
            &oldest["evidence"][0],
            &jiff::Timestamp::from_millisecond(minutes_ago(90)).unwrap().to_string(),
        );
        assert_says(&report["findings"], "1098 more findings");
        assert_says(&about(&report, "anomalies", "noisy")["summary"], "300 anomalies in");
        assert_says(&about(&report, "anomalies", "quiet")["summary"], "1 anomaly in");
        assert!(report["findings"].to_string().len() < 8000, "{report}");
    });
}

#[test]
fn alerts_that_a_search_for_active_ones_would_miss() {
    let node = scratch_node();
    let double = plugins(&node, &[LIVE_ALERTS, MONITORS, LOGS, "team-alerts"]);
    let patient = Patient::new(&double.api);
    let unsent = json!({"error_message": "Failed running action:\nUnable to find a Notification Channel"});
    node.api.load([monitor("m-1", LOGS, json!({})), alert("a", "ERROR", minutes_ago(5), unsent)]).unwrap();
    assert_eq!(patient.only_finding("alerts", "Notification Channel", "monitor")["severity"], "critical");
    node.api.load([monitor("m-1", LOGS, json!({"enabled": false}))]).unwrap();
    patient.is_healthy();

    node.api.load([alert("left", "ACTIVE", minutes_ago(500), json!({}))]).unwrap();
    let finding = patient.is_cured_of("alerts", "Triggered by", "monitor");
    assert_says(&finding["evidence"], "will not end by itself");

    let apart = alert("b", "ACTIVE", minutes_ago(5), json!({"monitor_id": "apart", "monitor_name": "apart"}));
    let own_index = json!({"data_sources": {"alerts_index": "team-alerts"}});
    node.api
        .load([monitor("apart", LOGS, own_index), with(apart, json!({"_index": "team-alerts"}))])
        .unwrap();
    patient.only_finding("alerts", "Triggered by", "apart");
}

#[test]
fn what_cannot_be_read_is_not_ok() {
    let node = scratch_node();
    let double = plugins(&node, &[]);
    let patient = Patient::new(&double.api);
    patient.is_healthy();
    let is_unknown = |check: &str, words: &str| {
        patient.await_findings(<[Value]>::is_empty);
        let report = patient.report();
        assert!(report["status"] == "unknown" && not_checked(&report, check).contains(words), "{report}");
    };
    node.create(LIVE_ALERTS, [alert("a", "ACKNOWLEDGED", minutes_ago(1), json!({}))]);
    node.create(".opensearch-alerting-v2-alerts", [alert("b", "ACKNOWLEDGED", minutes_ago(1), json!({}))]);
    is_unknown("alerts", "PPL monitors");
    node.call("DELETE", ".opensearch-alerting-v2-alerts");
    node.call("POST", &format!("{LIVE_ALERTS}/_close"));
    is_unknown("alerts", "is closed");
    node.call("DELETE", LIVE_ALERTS);
    double.stage("/_plugins/_alerting/stats", 500, json!({"error": "boom"}));
    is_unknown("blind_spots", "Alerting's statistics");
}
