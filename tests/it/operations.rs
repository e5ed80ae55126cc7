//! Watching masthand itself: readiness, metrics, request IDs and the audit log.

use devcluster::Api;
use devcluster::double::{Double, Setup};
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn readiness_rests_on_the_store_and_reports_the_cluster() {
    let ready = |flags: &[&str]| {
        Masthand::start_with(NOWHERE, flags).api.send("GET", "_masthand/ready", &Value::Null).unwrap()
    };
    assert_eq!(ready(&[]).json(), json!({"ready": true, "store": "reachable", "cluster": "unreachable"}));
    assert_eq!(ready(&["--store", NOWHERE]).status, 503);
}

#[test]
fn metrics_count_routes_and_tools() {
    let masthand = Masthand::start(sample_node().url());
    masthand.alerts(json!({})).ok();
    masthand.alerts(json!({"size": 0})).ok();
    let text = masthand.api.send("GET", "_masthand/metrics", &Value::Null).unwrap().text;
    for line in [
        r#"masthand_tool_calls_total{tool="SearchAlertsTool",status="200"} 2"#,
        r#"masthand_http_requests_total{route="/_plugins/_ml/tools/_execute/{type}",status="200"} 2"#,
        r#"masthand_tool_call_duration_seconds_count{tool="SearchAlertsTool"} 2"#,
        "masthand_runs_in_progress 0",
    ] {
        assert!(text.contains(line), "{text}");
    }
}

#[test]
fn each_tool_call_is_one_audit_line_under_the_requests_id() {
    let double = Double::start(sample_node().url(), Setup::secured(crate::secured::security())).unwrap();
    let mut masthand = Masthand::start_with(double.api.url(), &["--log-format", "json"]);
    let first = with(dynamic("GET", "shop-logs/_count?routing=${text}"), json!({"name": "count"}));
    let agent = masthand.login("admin").register(json!([first, dynamic("GET", "missing/_doc/1")]));
    double.take_seen();
    let request = masthand.api.request(
        "POST",
        &format!("_plugins/_ml/agents/{agent}/_execute"),
        &json!({"parameters": {"text": "private"}}),
    );
    let reply = Api::finish(request.unwrap().header("X-Request-Id", "trace-7")).unwrap();
    assert_eq!(reply.headers["x-request-id"], "trace-7");
    assert!(double.take_seen().iter().all(|seen| seen.headers["x-opaque-id"] == "trace-7"));

    let log = masthand.stop();
    let lines = log
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .filter(|line| line["target"] == "audit");
    let essence = |line: Value| {
        assert!(
            line["took_ms"].is_number() && line["agent"] == agent && line["span"]["request_id"] == "trace-7",
            "{line}"
        );
        json!(["who", "tool", "method", "route", "status"].map(|field| &line[field]))
    };
    // The two steps run side by side, so either may end first.
    let mut calls: Vec<_> = lines.map(essence).collect();
    calls.sort_by_key(|call| call[4].as_u64());
    assert_eq!(
        json!(calls),
        json!([
            ["admin", "DynamicTool", "GET", "/shop-logs/_count", 200],
            ["admin", "DynamicTool", "GET", "/missing/_doc/1", 404]
        ])
    );
    assert!(!log.contains("private"), "{log}");
}

#[test]
fn writes_that_pass_through_and_calls_to_models_are_audited() {
    let cluster = Mock::replying(200, "{}");
    let (masthand, model) = model::with_model(&cluster.url, &["--log-format", "json"]);
    masthand.api.ok("GET", "logs/_search", &Value::Null).unwrap();
    masthand.api.ok("DELETE", "logs", &Value::Null).unwrap();
    model.expect([model::says("Hello.")]);
    masthand.ml("POST", "models/default/_predict", json!({"parameters": {"prompt": "Hi."}})).ok();

    let mut calls = Vec::new();
    for line in masthand.stop().lines() {
        let line: Value = serde_json::from_str(line).unwrap();
        if line["target"] == "audit" {
            calls.push(json!(["method", "route", "writes"].map(|field| &line[field])));
        }
    }
    assert_eq!(calls, [json!(["DELETE", "/logs", true]), json!(["POST", "/v1/chat/completions", false])]);
}
