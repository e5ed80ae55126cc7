//! Blocks, limits, tasks and snapshots.

use serde_json::{Value, json};

use super::Patient;
use crate::support::scratch_node;

#[test]
fn each_block_on_an_index() {
    let node = scratch_node();
    let patient = Patient::new(node.api);
    ["orders", "bystander"].iter().for_each(|index| patient.create(index, 0, json!({})));
    for block in ["read_only", "read_only_allow_delete", "read", "write", "metadata"] {
        let setting = format!("index.blocks.{block}");
        patient.call("PUT", "orders/_settings", json!({&setting: true}));
        assert_eq!(super::not_checked(&patient.report(), "field_limit"), "");
        assert_eq!(
            patient.is_cured_of("blocks", &format!("{setting} is true"), "orders")["subjects"],
            json!(["orders"])
        );
    }
}

#[test]
fn each_block_on_the_cluster() {
    let node = scratch_node();
    let patient = Patient::new(node.api);
    for (layer, block) in
        [("persistent", "read_only"), ("transient", "read_only_allow_delete"), ("persistent", "create_index")]
    {
        let setting = format!("cluster.blocks.{block}");
        patient.set(layer, json!({&setting: true}));
        patient.is_cured_of("blocks", &format!("{setting} is true"), "");
    }
}

#[test]
fn the_shard_limit() {
    let node = scratch_node();
    let patient = Patient::new(node.api);
    patient.create("orders", 0, json!({"number_of_shards": 4}));
    patient.set("persistent", json!({"cluster.max_shards_per_node": 5}));
    patient.is_healthy();
    patient.create("one-more", 0, json!({}));
    assert_eq!(node.api.send("PUT", "too-many", &Value::Null).unwrap().status, 400);
    assert_eq!(
        patient.is_cured_of("shard_limit", "cluster.max_shards_per_node=5", "")["severity"],
        "critical"
    );
}

#[test]
fn the_field_limit_counts_as_the_cluster_does() {
    let node = scratch_node();
    let patient = Patient::new(node.api);
    patient.create("wide", 0, json!({"mapping.total_fields.limit": 6}));
    patient.call("POST", "wide/_doc", json!({"user": {"name": "x"}}));
    patient.is_healthy();
    patient.call("POST", "wide/_doc", json!({"a": 1, "b": 2, "c": 3}));
    assert_eq!(node.api.send("POST", "wide/_doc", &json!({"d": 4})).unwrap().status, 400);
    patient.is_cured_of(
        "field_limit",
        "index.mapping.total_fields.limit=6, and the mapping has 6 fields",
        "wide",
    );
    patient.call("POST", "wide/_doc", json!({"d": 4}));
}

#[test]
fn a_task_that_will_not_end() {
    let node = scratch_node();
    let patient = Patient::new(node.api);
    ["source", "copy"].iter().for_each(|index| patient.create(index, 0, json!({})));
    node.api.load((0..5).map(|n| json!({"_index": "source", "_source": {"n": n}}))).unwrap();
    let body = json!({"source": {"index": "source", "size": 1}, "dest": {"index": "copy"}});
    let task =
        patient.call("POST", "_reindex?wait_for_completion=false&requests_per_second=0.001", body)["task"]
            .take();
    patient.is_cured_of("stuck_tasks", "requests_per_second=0.001", task.as_str().unwrap());
}

#[test]
fn changes_that_wait_for_the_manager() {
    let node = scratch_node();
    let patient = Patient::new(node.api);
    let is_pending = || {
        patient
            .masthand
            .tool("TriageTool", json!({"stuckSeconds": 0.02}))
            .text()
            .contains("waiting for the cluster manager")
    };
    crate::support::eventually("the set-up has been applied", || !is_pending());
    std::thread::scope(|scope| {
        let flood = scope.spawn(|| node.create_many(150, json!({"number_of_replicas": 0})));
        assert!(std::iter::from_fn(|| (!flood.is_finished()).then(is_pending)).any(|seen| seen));
    });
}

#[test]
fn a_snapshot_that_failed() {
    let node = scratch_node();
    let patient = Patient::new(node.api);
    patient.call("PUT", "_snapshot/backups", json!({"type": "fs", "settings": {"location": "backups"}}));
    patient.create("orders", 0, json!({}));
    let snapshot = |name: &str, body| {
        patient.call("PUT", &format!("_snapshot/backups/{name}?wait_for_completion=true"), body)
    };
    snapshot("z-first", json!({}));
    patient.is_healthy();

    patient.create("lost", 0, json!({"routing.allocation.enable": "none"}));
    assert_eq!(snapshot("nightly", json!({"partial": true}))["snapshot"]["state"], "PARTIAL");
    let findings = patient.await_findings(|findings| findings.len() == 2);
    assert_eq!(
        (&findings[1]["check"], &findings[1]["fix"]),
        (&json!("snapshots"), &json!([])),
        "a retry would fail too"
    );
    patient.apply(&findings[0]);
    snapshot("of-something-else", json!({"indices": "orders"}));
    let finding = patient.is_cured_of("snapshots", "primary shard is not allocated", "nightly");
    assert_eq!(finding["subjects"], json!(["backups", "nightly", "lost"]));
}
