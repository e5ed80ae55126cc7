//! Alerts, anomalies, the timeline, and monitoring that has gone blind.

use devcluster::double::{Double, Setup};
use devcluster::sample::indexes::{self, DETECTOR_TASKS, DETECTORS, LIVE_ALERTS, MONITORS, RESULTS};
use devcluster::sample::{alert, result};
use serde_json::{Value, json};

use super::{Patient, not_checked, subjects};
use crate::support::{both_ways, minutes_ago, sample_node, scratch_node, with};

fn about<'a>(report: &'a Value, check: &str, subject: &str) -> &'a Value {
    let mut found = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["check"] == check && subjects(finding).contains(&subject));
    let first = found.next().unwrap_or_else(|| panic!("nothing about {subject}: {report}"));
    assert_eq!(found.next(), None, "{subject} has two findings");
    first
}

#[test]
fn the_sample_incident() {
    both_ways(sample_node(), |masthand| {
        let report = masthand.tool("TriageTool", json!({"since": minutes_ago(60)})).data();
        assert_eq!(about(&report, "alerts", "checkout 5xx rate")["severity"], "critical");
        about(&report, "alerts", "orders at risk");
        about(&report, "blind_spots", "nightly backup");
        assert!(
            about(&report, "blind_spots", "card-declines")["cause"]
                .as_str()
                .unwrap()
                .contains("no such index [payments]")
        );

        let latency = about(&report, "anomalies", "checkout-latency");
        assert!(
            latency["cause"].as_str().unwrap().starts_with("p99_ms was 2480 instead of 210"),
            "{latency:#}"
        );
        let answers: Vec<_> = latency["investigate"]["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| {
                masthand.tool(tool.as_str().unwrap(), latency["investigate"]["parameters"].clone()).text()
            })
            .collect();
        assert!(
            answers[0].contains("has no space left on device")
                && answers[1].contains("ERROR")
                && answers[2].contains("took_ms"),
            "{answers:#?}"
        );

        let incident = |index: &str| {
            report["timeline"]
                .as_array()
                .unwrap()
                .iter()
                .find(|incident| incident["indices"][0] == index)
                .unwrap()
        };
        assert_eq!(
            (&incident("shop-logs")["alerts"], &incident("shop-logs")["anomalies"]),
            (&json!(["search latency", "checkout 5xx rate"]), &json!(["checkout-latency"]))
        );
        assert_eq!(incident("host-metrics-*")["anomalies"], json!(["disk-wait-by-host"]));
        assert_eq!(incident("payments")["alerts"], json!([]));
    });
}

fn monitor(id: &str, index: &str, enabled: bool) -> Value {
    let monitor = json!({"name": id, "enabled": enabled, "last_update_time": minutes_ago(9000), "inputs": [{"search": {"indices": [index]}}]});
    json!({"_index": MONITORS, "_id": id, "_source": {"monitor": monitor}})
}

fn detector(id: &str, state: &str, error: &str) -> [Value; 2] {
    let task = json!({"detector_id": id, "task_type": "REALTIME_SINGLE_ENTITY", "is_latest": true, "state": state, "error": error});
    [
        json!({"_index": DETECTORS, "_id": id, "_source": {"name": id, "indices": ["shop-logs"]}}),
        json!({"_index": DETECTOR_TASKS, "_source": task}),
    ]
}

fn audit(id: &str, minutes: i64, error: Option<&str>) -> Value {
    alert(
        &format!("{id}-{minutes}"),
        "AUDIT",
        minutes_ago(minutes),
        json!({"monitor_id": id, "monitor_name": id, "workflow_id": "w", "error_message": error}),
    )
}

#[test]
fn blind_spots_are_told_from_quiet_monitoring() {
    let node = scratch_node();
    let patient = Patient::new(node.api);
    indexes::create_all(node.api).unwrap();
    patient.call("PUT", "shop-logs/_alias/current", Value::Null);
    let failed_result = |id, minutes| {
        with(
            result(RESULTS, id, minutes_ago(minutes), 0.0),
            json!({"_source": {"error": "No data in current window"}}),
        )
    };
    let quiet = [
        monitor("by-alias", "current", true),
        monitor("by-pattern", "shop-*,later-*", true),
        monitor("remote", "east:logs", true),
        monitor("off", "gone", false),
    ];
    let mended = [
        audit("mended", 9, Some("boom")),
        audit("mended", 3, None),
        audit("long-ago", 5000, Some("boom")),
        failed_result("fine", 9),
        result(RESULTS, "fine", minutes_ago(2), 0.0),
        result(RESULTS, "fine", minutes_ago(300), 0.9),
    ];
    node.api
        .load(
            [&quiet[..], &mended, &detector("fine", "RUNNING", ""), &detector("paused", "STOPPED", "")]
                .concat(),
        )
        .unwrap();
    patient.is_healthy();
    assert!(patient.report()["remarks"].to_string().contains("long-ago last failed"));

    let broken = [
        monitor("orphan", "gone-*", true),
        audit("delegate", 4, Some("no such field")),
        failed_result("pretending", 1),
    ];
    let in_error = alert(
        "e",
        "ERROR",
        minutes_ago(900),
        json!({"monitor_id": "erring", "monitor_name": "erring", "error_message": "bad script"}),
    );
    node.api
        .load(
            [
                &broken[..],
                &[in_error],
                &detector("pretending", "RUNNING", ""),
                &detector("dead", "STOPPED", "too many failures"),
                &detector("starving", "INIT", "no data"),
            ]
            .concat(),
        )
        .unwrap();
    both_ways(node.api, |masthand| {
        let report = masthand.tool("TriageTool", json!({})).data();
        let causes = [
            ("orphan", "gone-* does not exist"),
            ("delegate", "no such field"),
            ("erring", "bad script"),
            ("pretending", "No data"),
            ("dead", "too many failures"),
            ("starving", "no data"),
        ];
        causes.iter().for_each(|(name, cause)| {
            assert!(about(&report, "blind_spots", name)["cause"].as_str().unwrap().contains(cause))
        });
        assert_eq!(report["findings"].as_array().unwrap().len(), causes.len());
    });
}

#[test]
fn scheduled_jobs_that_are_switched_off() {
    let node = scratch_node();
    assert!(not_checked(&Patient::new(node.api).report(), "blind_spots").contains("plugin is not installed"));
    let double = Double::start(node.api.url(), Setup::plugins()).unwrap();
    let patient = Patient::new(&double.api);
    indexes::create_all(node.api).unwrap();
    node.api.load([monitor("watchful", "shop-logs", true)]).unwrap();
    assert_eq!(patient.report()["not_checked"], json!([]));
    patient.set("persistent", json!({"plugins.scheduled_jobs.enabled": false}));
    patient.is_cured_of("blind_spots", "plugins.scheduled_jobs.enabled is false", "watchful");
}

#[test]
fn an_anomaly_that_is_stored_twice_counts_once() {
    let node = scratch_node();
    let patient = Patient::new(node.api);
    let found = result(RESULTS, "deleted", minutes_ago(1), 0.5);
    node.create(RESULTS, [found.clone(), with(found, json!({"_source": {"task_id": "again"}}))]);
    assert!(
        patient.only_finding("anomalies", "grade 0.5", "deleted")["summary"]
            .as_str()
            .unwrap()
            .contains("1 anomaly in")
    );
}

#[test]
fn alerts_that_cannot_be_read_are_not_ok() {
    let node = scratch_node();
    let patient = Patient::new(node.api);
    node.create(LIVE_ALERTS, [alert("a", "ACTIVE", minutes_ago(1), json!({}))]);
    node.call("POST", &format!("{LIVE_ALERTS}/_close"));
    patient.await_findings(<[Value]>::is_empty);
    let report = patient.report();
    assert!(
        report["status"] == "unknown" && not_checked(&report, "alerts").contains("is closed"),
        "{report}"
    );
}

#[test]
fn a_storm_of_alerts_stays_short() {
    let node = scratch_node();
    let patient = Patient::new(node.api);
    let firing = |n| {
        alert(
            &format!("a{n}"),
            "ACTIVE",
            minutes_ago(5),
            json!({"monitor_name": format!("m{}", n % 60), "severity": if n == 299 { "1" } else { "3" }}),
        )
    };
    node.create(LIVE_ALERTS, (0..300).map(firing));
    let report = patient.report();
    assert_eq!(
        (&report["status"], &report["findings"][0]["subjects"]),
        (&json!("critical"), &json!(["m59"]))
    );
    assert!(report.to_string().len() < 8000 && not_checked(&report, "alerts").contains("of 300"), "{report}");
}
