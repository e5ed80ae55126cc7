//! Monitors and detectors that are broken in silence, beside those that are only quiet.

use devcluster::double::Double;
use devcluster::sample::indexes::{
    ALERT_HISTORY, DETECTOR_TASKS, DETECTORS, LIVE_ALERTS, LOGS, MONITORS, RESULTS,
};
use devcluster::sample::{alert, result};
use serde_json::{Value, json};

use super::{Patient, about, assert_says, monitor, not_checked, plugins, triage_command};
use crate::support::{Masthand, both_ways, minutes_ago, scratch_node, with};

fn detector(id: &str, state: &str, error: &str) -> Vec<Value> {
    let task = json!({"detector_id": id, "task_type": "REALTIME_SINGLE_ENTITY", "is_latest": true, "state": state, "error": error});
    vec![
        json!({"_index": DETECTORS, "_id": id, "_source": {"name": id, "indices": [LOGS]}}),
        json!({"_index": DETECTOR_TASKS, "_source": task}),
    ]
}

/// Returns a monitor, and a workflow that runs it daily and last did so this many minutes ago.
fn member(id: &str, last_run: i64) -> Vec<Value> {
    let workflow_id = format!("w-{id}");
    let workflow = json!({
        "name": workflow_id, "enabled": true, "schedule": {"period": {"interval": 1, "unit": "DAYS"}},
        "inputs": [{"composite_input": {"sequence": {"delegates": [{"monitor_id": id}]}}}],
    });
    let metadata = json!({"workflow_id": workflow_id, "latest_run_time": minutes_ago(last_run)});
    vec![
        monitor(id, LOGS, json!({"enabled": false})),
        json!({"_index": MONITORS, "_id": workflow_id, "_source": {"workflow": workflow}}),
        json!({"_index": MONITORS, "_id": format!("{workflow_id}-metadata"), "_source": {"workflow_metadata": metadata}}),
    ]
}

fn audit(id: &str, minutes: i64, error: Option<&str>) -> Value {
    let changes = json!({"monitor_id": id, "monitor_name": id, "workflow_id": format!("w-{id}"), "error_message": error});
    alert(&format!("{id}-{minutes}"), "AUDIT", minutes_ago(minutes), changes)
}

fn in_error(id: &str) -> Value {
    alert(
        id,
        "ERROR",
        minutes_ago(900),
        json!({"monitor_id": id, "monitor_name": id, "error_message": "bad script"}),
    )
}

fn failed_result(id: &str, minutes: i64) -> Value {
    with(
        result(RESULTS, id, minutes_ago(minutes), 0.0),
        json!({"_source": {"error": "No data in current window"}}),
    )
}

#[test]
fn blind_spots_are_told_from_quiet_monitoring() {
    let node = scratch_node();
    let double =
        plugins(&node, &[LIVE_ALERTS, ALERT_HISTORY, MONITORS, DETECTORS, DETECTOR_TASKS, RESULTS, LOGS]);
    let patient = Patient::new(&double.api);
    patient.call("PUT", "shop-logs/_alias/current", Value::Null);
    let quiet = [
        vec![monitor("by-alias", "current", json!({})), monitor("remote", "east:logs", json!({}))],
        vec![monitor("off", "gone", json!({"enabled": false})), in_error("off")],
        [
            member("triggers-again", 9),
            vec![audit("triggers-again", 9, Some("boom")), audit("triggers-again", 3, None)],
        ]
        .concat(),
        vec![audit("deleted", 1, Some("boom"))],
        [
            detector("fine", "RUNNING", ""),
            vec![failed_result("fine", 9), result(RESULTS, "fine", minutes_ago(2), 0.0)],
        ]
        .concat(),
        detector("paused", "STOPPED", "No data in current window"),
    ];
    node.api.load(quiet.concat()).unwrap();
    patient.is_healthy();

    let broken = [
        vec![monitor("orphan", "gone-*", json!({})), monitor("erring", LOGS, json!({})), in_error("erring")],
        [member("delegate", 4), vec![audit("delegate", 4, Some("no such field"))]].concat(),
        [detector("pretending", "RUNNING", ""), vec![failed_result("pretending", 1)]].concat(),
        detector("dead", "STOPPED", "Stopped analysis as job failed consecutively"),
        detector("starving", "INIT", "no data"),
    ];
    node.api.load(broken.concat()).unwrap();
    let causes = [
        ("orphan", "gone-* does not exist"),
        ("erring", "bad script"),
        ("delegate", "no such field"),
        ("pretending", "No data"),
        ("dead", "failed consecutively"),
        ("starving", "no data"),
    ];
    both_ways(node.api, |masthand| {
        let report = masthand.tool("TriageTool", json!({"sampleSeconds": 0.05})).data();
        for (name, cause) in causes {
            assert_says(&about(&report, "blind_spots", name)["cause"], cause);
        }
        assert_eq!(report["findings"].as_array().unwrap().len(), causes.len(), "{report:#}");
    });

    // The detector is started again, and the workflow has a later run that leaves no alert.
    patient.apply(about(&patient.report(), "blind_spots", "dead"));
    node.api.load(member("delegate", 2)).unwrap();
    let left = Value::from(patient.await_findings(|findings| findings.len() == causes.len() - 2)).to_string();
    assert!(!left.contains("\"dead\"") && !left.contains("delegate"), "{left}");
}

#[test]
fn monitoring_that_is_switched_off_or_has_its_index_closed() {
    let node = scratch_node();
    assert!(not_checked(&Patient::new(node.api).report(), "blind_spots").contains("plugin is not installed"));
    let double = plugins(&node, &[MONITORS, DETECTORS, DETECTOR_TASKS, LOGS]);
    let patient = Patient::new(&double.api);
    node.api
        .load([vec![monitor("watchful", LOGS, json!({}))], detector("alert", "RUNNING", "")].concat())
        .unwrap();
    assert_eq!(not_checked(&patient.report(), "blind_spots"), "");
    patient.set("persistent", json!({"plugins.scheduled_jobs.enabled": false}));
    patient.is_cured_of("blind_spots", "plugins.scheduled_jobs.enabled is false", "watchful");
    patient.set("persistent", json!({"plugins.anomaly_detection.enabled": false}));
    patient.is_cured_of("blind_spots", "plugins.anomaly_detection.enabled is false", "");
    node.call("POST", &format!("{LOGS}/_close"));
    patient.is_cured_of("blind_spots", "shop-logs is closed", "watchful");
}

/// Returns a monitor that groups by a field, averages another, and has this trigger.
fn bucket_monitor(id: &str, index: &str, [group_by, average]: [&str; 2], script: &str) -> Value {
    let aggregation = json!({
        "composite": {"sources": [{"key": {"terms": {"field": group_by}}}]},
        "aggregations": {"mean": {"avg": {"field": average}}},
    });
    let condition =
        json!({"buckets_path": {"c": "_count"}, "parent_bucket_path": "by", "script": {"source": script}});
    monitor(
        id,
        index,
        json!({
            "monitor_type": "bucket_level_monitor",
            "inputs": [{"search": {"indices": [index], "query": {"size": 0, "aggregations": {"by": aggregation}}}}],
            "triggers": [{"bucket_level_trigger": {"id": "t", "condition": condition}}],
        }),
    )
}

/// Returns the IDs of the monitors that were run since the last call.
fn dry_runs(double: &Double) -> Vec<String> {
    let runs = double.take_seen().into_iter().filter(|seen| seen.uri.contains("/_execute?dryrun=true"));
    let mut ids: Vec<_> = runs.map(|seen| seen.uri.split('/').nth(4).unwrap().to_owned()).collect();
    ids.sort();
    ids
}

#[test]
fn field_capabilities_show_the_bucket_level_monitors_whose_search_fails() {
    let node = scratch_node();
    let double = plugins(&node, &[MONITORS, LOGS]);
    let patient = Patient::new(&double.api);
    for (index, host_type) in
        [("mended-1", "text"), ("mended-2", "keyword"), ("broken-1", "keyword"), ("broken-2", "text")]
    {
        let mappings = json!({"properties": {"host": {"type": host_type}, "took_ms": {"type": "long"}}});
        patient.call("PUT", index, json!({"settings": {"number_of_replicas": 0}, "mappings": mappings}));
    }
    let monitors = [
        ("good", LOGS, ["host", "took_ms"]),
        ("by-text", LOGS, ["message", "took_ms"]),
        ("mean-of-words", LOGS, ["host", "level"]),
        ("misspelt", LOGS, ["hots", "took_ms"]),
        ("on-mended", "mended-*", ["host", "took_ms"]),
        ("on-broken", "broken-*", ["host", "took_ms"]),
    ];
    node.api
        .load(monitors.map(|(id, index, fields)| bucket_monitor(id, index, fields, "params.c > 5")))
        .unwrap();
    let report = json!({"findings": patient.await_findings(|findings| findings.len() == 3)});
    assert_says(&about(&report, "blind_spots", "by-text")["cause"], "message, which is mapped as text");
    assert_says(
        &about(&report, "blind_spots", "mean-of-words")["cause"],
        "avg aggregation cannot run on level",
    );
    assert_says(&about(&report, "blind_spots", "on-broken")["cause"], "text in broken-2");
    let advice = &patient.report()["advice"];
    assert_says(advice, "misspelt aggregates on a field that no index has");
    assert_says(advice, "on-mended cannot search its older indexes");
    assert_eq!(dry_runs(&double), [""; 0]);
}

#[test]
fn a_bad_script_takes_a_dry_run_which_only_the_command_can_ask_for() {
    let node = scratch_node();
    let double = plugins(&node, &[MONITORS, LOGS]);
    let url = double.api.url();
    let patient = Patient::new(&double.api);
    let query_trigger = |script| json!({"triggers": [{"query_level_trigger": {"id": "t", "condition": {"script": {"source": script}}}}]});
    node.api
        .load([
            json!({"_index": LOGS, "_source": {"host": "web-1", "took_ms": 5}}),
            bucket_monitor("good", LOGS, ["host", "took_ms"], "params.c > 5"),
            bucket_monitor("bad", LOGS, ["host", "took_ms"], "params.nope > 5"),
            monitor("query", LOGS, query_trigger("ctx.results[0].hits.total.value > 5")),
            monitor("query-bad", LOGS, query_trigger("ctx.results[0].aggregations.nope.value > 5")),
            monitor("document", LOGS, json!({"monitor_type": "doc_level_monitor"})),
            monitor("disabled", LOGS, json!({"enabled": false})),
        ])
        .unwrap();
    patient.is_healthy();
    assert!(not_checked(&patient.report(), "blind_spots").contains("--dry-run-monitors"));
    // Models and MCP clients reach triage only through the tool.
    Masthand::start(url)
        .tool("TriageTool", json!({"dryRunMonitors": true, "dry_run_monitors": true, "sampleSeconds": 0.05}));
    let refused = triage_command(url, &["--dry-run-monitors", "--read-only"]);
    assert!(refused.code == 3 && refused.err.contains("--read-only"), "{refused:?}");
    assert_eq!(dry_runs(&double), [""; 0]);

    let printed = triage_command(url, &["--dry-run-monitors", "--timeout", "100s"]);
    let report: Value = serde_json::from_str(&printed.out).unwrap();
    assert_says(&about(&report, "blind_spots", "bad")["cause"], "bad trigger script");
    assert_says(&about(&report, "blind_spots", "query-bad")["cause"], "Its trigger fails");
    assert_eq!(report["findings"].as_array().unwrap().len(), 2, "{report:#}");
    assert_eq!(dry_runs(&double), ["bad", "good", "query", "query-bad"]);
}
