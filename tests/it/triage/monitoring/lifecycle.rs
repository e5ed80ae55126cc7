//! Lifecycle and snapshot policies, and the plugins whose replies are only staged.

use devcluster::sample::indexes::LIFECYCLE;
use serde_json::{Value, json};

use super::{Patient, assert_says, plugins};
use crate::support::{minutes_ago, scratch_node};

const ALIAS_SETTING: &str = "index.plugins.index_state_management.rollover_alias";

fn stored(id: &str, kind: &str, document: Value) -> Value {
    json!({"_index": LIFECYCLE, "_id": id, "_source": {kind: document}})
}

fn at_rollover(index: &str, step_status: &str) -> Value {
    let has_failed = step_status == "failed";
    stored(
        index,
        "managed_index",
        json!({
            "policy_id": "logs", "enabled": !has_failed,
            "action": {"name": "rollover", "failed": has_failed, "start_time": minutes_ago(9000)},
            "step": {"step_status": step_status},
            "info": {"message": format!("Missing rollover_alias index setting [index={index}]")},
        }),
    )
}

#[test]
fn each_failed_rollover_gets_the_repair_that_lets_it_through() {
    let node = scratch_node();
    let double = plugins(&node, &[LIFECYCLE]);
    let patient = Patient::new(&double.api);
    let create = |index: &str, aliases: Value| {
        patient.call("PUT", index, json!({"settings": {"number_of_replicas": 0}, "aliases": aliases}));
    };
    create("unnamed-000001", json!({"unnamed": {"is_write_index": true}}));
    create("aliasless-000001", json!({}));
    create("manual-000001", json!({"manual": {"is_write_index": false}}));
    create("manual-000002", json!({"manual": {"is_write_index": true}}));
    for (index, alias) in
        [("aliasless-000001", "aliasless"), ("manual-000001", "manual"), ("manual-000002", "manual")]
    {
        patient.call("PUT", &format!("{index}/_settings"), json!({ALIAS_SETTING: alias}));
    }
    // The plugin lists twenty indexes unless it is asked for more, and these come first.
    let waiting = (0..25).map(|n| at_rollover(&format!("a-{n}"), "condition_not_met"));
    node.api.load(waiting.chain([at_rollover("manual-000002", "condition_not_met")])).unwrap();
    patient.is_healthy();

    let failed = ["aliasless-000001", "manual-000001", "unnamed-000001"];
    node.api.load(failed.map(|index| at_rollover(index, "failed"))).unwrap();
    let finding = patient.only_finding("lifecycle", "Missing rollover_alias", "unnamed-000001");
    assert_eq!(finding["subjects"], json!(failed));
    for step in finding["fix"].as_array().unwrap() {
        patient.call(step["method"].as_str().unwrap(), step["uri"].as_str().unwrap(), step["body"].clone());
    }
    patient.is_healthy();
    double.run_lifecycle().unwrap();
    patient.is_healthy();
    let explained = patient.call("GET", "_plugins/_ism/explain?size=100", Value::Null);
    assert_eq!(failed.map(|index| &explained[index]["step"]["step_status"]), ["completed"; 3]);
    node.call("GET", "unnamed-000002,aliasless-000002");

    patient.set("persistent", json!({"plugins.index_state_management.enabled": false}));
    patient.is_cured_of("lifecycle", "plugins.index_state_management.enabled is false", "a-0");
}

#[test]
fn a_snapshot_policy_without_its_repository() {
    let node = scratch_node();
    let double = plugins(&node, &[LIFECYCLE]);
    let patient = Patient::new(&double.api);
    let explained = |status: &str| {
        let creation =
            json!({"trigger": {"time": minutes_ago(-600)}, "latest_execution": {"status": status}});
        stored("metadata", "sm_metadata", json!({"name": "nightly", "enabled": true, "creation": creation}))
    };
    let definition = json!({"name": "nightly", "snapshot_config": {"repository": "gone"}});
    node.api.load([stored("nightly", "sm_policy", definition), explained("FAILED")]).unwrap();
    patient.only_finding("snapshot_policies", "The repository gone does not exist", "nightly");
    node.call("DELETE", &format!("{LIFECYCLE}/_doc/metadata?refresh=true"));
    patient.is_healthy();
}

/// Only 3.x lets an index be created with a date in the past.
#[test]
fn an_index_that_is_older_than_its_policy() {
    let node = scratch_node();
    let double = plugins(&node, &[LIFECYCLE]);
    let patient = Patient::new(&double.api);
    let policy = json!({"policy_id": "keep", "ism_template": [{"index_patterns": ["old-*"], "priority": 1}]});
    node.api.load([stored("keep", "policy", policy)]).unwrap();
    patient.create("old-1", 0, json!({"creation_date": minutes_ago(600)}));
    patient.is_healthy();
    let unmanaged = || {
        let report = patient.report();
        report["advice"]
            .as_array()
            .unwrap()
            .iter()
            .find(|advice| advice["check"] == "unmanaged_indexes")
            .cloned()
    };
    patient.apply(&unmanaged().unwrap());
    assert_eq!(unmanaged(), None);
}

/// The replies have the shapes in OpenSearch's documentation.
#[test]
fn vector_memory_and_costly_queries_are_read_where_their_plugins_answer() {
    let node = scratch_node();
    let double = plugins(&node, &[]);
    let patient = Patient::new(&double.api);
    let cache = json!({
        "graph_memory_usage_percentage": 99.5, "cache_capacity_reached": true,
        "indices_in_cache": {"faces": {"graph_memory_usage": 2, "graph_memory_usage_percentage": 99.5, "graph_count": 2}},
    });
    double.stage(
        "/_plugins/_knn/stats/",
        200,
        json!({"circuit_breaker_triggered": true, "nodes": {"n1": cache}}),
    );
    let query = json!({
        "id": "q1", "timestamp": minutes_ago(3), "indices": ["orders"], "labels": {"X-Opaque-Id": "weekly-report"},
        "measurements": {"latency": {"number": 45_000, "count": 1, "aggregationType": "NONE"}},
    });
    double.stage("/_insights/top_queries", 200, json!({"top_queries": [query]}));
    let finding = patient.only_finding("vector_memory", "k-NN's breaker", "n1");
    assert_eq!(finding["fix"][0]["uri"], "/_plugins/_knn/clear_cache/faces");
    assert_says(&patient.report()["advice"], "weekly-report");
}

#[test]
fn a_failure_among_more_managed_indexes_than_the_plugin_lists() {
    let node = scratch_node();
    node.create(
        LIFECYCLE,
        (0..10_000).map(|n| {
            stored(&format!("a-{n}"), "managed_index", json!({"policy_id": "logs", "enabled": true}))
        }),
    );
    crate::support::create(node.api, "z-000001");
    crate::support::create(node.api, "z-unmanaged");
    node.api.load([at_rollover("z-000001", "failed")]).unwrap();
    let (masthand, double) = crate::support::behind_double(node.api, devcluster::double::Setup::plugins());
    let report = masthand.tool("TriageTool", json!({"sampleSeconds": 0.05, "timeoutSeconds": 100})).data();
    super::about(&report, "lifecycle", "z-000001");
    assert_eq!(super::not_checked(&report, "lifecycle"), "");
    assert!(
        double
            .take_seen()
            .iter()
            .any(|seen| seen.uri.contains("/explain/") && seen.uri.contains("z-unmanaged"))
    );
}
