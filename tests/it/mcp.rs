//! The MCP server, and answers that fit a model's context.

use devcluster::sample::indexes::LIVE_ALERTS;
use devcluster::sample::{self};
use serde_json::{Value, json};

use crate::support::*;

fn rpc(masthand: &Masthand, method: &str, params: Value) -> Value {
    let message = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    masthand.api.ok("POST", "mcp", &message).unwrap()["result"].take()
}

fn call(masthand: &Masthand, tool: &str, arguments: Value) -> Value {
    rpc(masthand, "tools/call", json!({"name": tool, "arguments": arguments}))
}

fn text(result: &Value) -> &str {
    result["content"][0]["text"].as_str().unwrap()
}

#[test]
fn the_default_list_only_reads_and_is_under_8_kb() {
    let listed = rpc(&Masthand::start(NOWHERE), "tools/list", json!({}));
    assert!(listed.to_string().len() < 8000, "{} bytes", listed.to_string().len());
    let tools = listed["tools"].as_array().unwrap();
    assert!(tools.len() >= 10);
    assert!(
        tools.iter().all(
            |tool| tool["annotations"]["readOnlyHint"] == true && tool["inputSchema"]["type"] == "object"
        )
    );
}

#[test]
fn the_generic_tool_reads_and_refuses_writes_by_route() {
    let masthand = Masthand::start(sample_node().url());
    let count = call(
        &masthand,
        "ReadApiTool",
        json!({"method": "post", "uri": "/shop-logs/_count", "body": {"query": {"match_all": {}}}, "filter": "$.count"}),
    );
    assert_eq!(count["structuredContent"], json!({"result": 720}));
    for (method, uri) in [("GET", "shop-logs/_flush"), ("POST", "shop-logs/_close"), ("DELETE", "shop-logs")]
    {
        assert_eq!(call(&masthand, "ReadApiTool", json!({"method": method, "uri": uri}))["isError"], true);
    }
}

#[test]
fn a_failure_is_never_an_empty_result() {
    let result = call(&Masthand::start(NOWHERE), "SearchAlertsTool", json!({}));
    assert!(result["isError"] == true && text(&result).contains("Cannot connect"), "{result}");
}

#[test]
fn a_tool_runs_as_its_caller() {
    use devcluster::double::{Security, Setup, User};
    let users = vec![User { name: "nobody", roles: &["own_index"], backend_roles: &[] }];
    let (mut masthand, _double) =
        behind_double(sample_node(), Setup::secured(Security { users, ..Security::default() }));
    assert_eq!(
        masthand
            .api
            .send("POST", "mcp", &json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}))
            .unwrap()
            .status,
        401
    );
    assert!(text(&call(masthand.login("nobody"), "SearchAlertsTool", json!({}))).contains("no permissions"));
}

#[test]
fn too_many_alerts_are_cut_by_rows_and_still_counted() {
    let node = scratch_node();
    let alert =
        |n: i64| sample::alert(&format!("a{n}"), "ACTIVE", n, json!({"severity": (n % 2 + 1).to_string()}));
    node.create(LIVE_ALERTS, (0..500).map(alert));
    both_ways(node.api, |masthand| {
        let result = call(masthand, "SearchAlertsTool", json!({"size": 500}));
        let data = &result["structuredContent"];
        assert!(text(&result).len() <= 16 << 10);
        assert_eq!(data["total"], 500);
        assert_eq!(
            data["counts"],
            json!({"state": {"ACTIVE": 500}, "severity": {"1": 250, "2": 250}, "monitor": {"monitor": 500}})
        );
        assert_eq!(data["truncated"]["cut"][0]["shown"], data["alerts"].as_array().unwrap().len());
        assert!(data["truncated"]["advice"].as_str().unwrap().contains("startIndex"));
    });
}

#[test]
fn anomalies_are_counted_by_detector() {
    both_ways(sample_node(), |masthand| {
        let counts =
            &call(masthand, "SearchAnomalyResultsTool", json!({"size": 1}))["structuredContent"]["counts"];
        assert_eq!(
            counts["detector"],
            json!({"checkout-latency": 3, "disk-wait-by-host": 1, "card-declines": 1})
        );
    });
}

#[test]
fn the_biggest_of_500_indexes_takes_under_2_kb() {
    let node = scratch_node();
    node.api.load([json!({"_index": "big", "_source": {"text": "words"}})]).unwrap();
    // Unassigned, so that making them is quick.
    node.api
        .ok("PUT", "_cluster/settings", &json!({"transient": {"cluster.routing.allocation.enable": "none"}}))
        .unwrap();
    node.create_many(499, json!({"number_of_replicas": 0}));
    let masthand = Masthand::start(node.api.url());
    let result = call(&masthand, "ListIndexTool", json!({"sort": "store.size:desc", "limit": 3}));
    assert!(result.to_string().len() < 2000, "{result}");
    assert_eq!(
        (&result["structuredContent"]["total"], &result["structuredContent"]["indices"][0]["index"]),
        (&json!(500), &json!("big"))
    );
    assert!(text(&call(&masthand, "ListIndexTool", json!({}))).len() <= 16 << 10);
}

#[test]
#[ignore = "needs PYTHON to name a Python that has tests/python/requirements.txt"]
fn the_official_python_client_works_over_http_and_stdio() {
    let folder = tempfile::TempDir::new().unwrap();
    let data_dir = folder.path().to_str().unwrap();
    let masthand = Masthand::start_with(sample_node().url(), &["--data-dir", data_dir]);
    masthand.register(json!([dynamic("GET", "${index}/_count")]));
    crate::python::run(
        "test_mcp",
        &[
            ("MASTHAND_URL", masthand.api.url()),
            ("MASTHAND", env!("CARGO_BIN_EXE_masthand")),
            ("CLUSTER_URL", sample_node().url()),
            ("DATA_DIR", data_dir),
        ],
    );
}
