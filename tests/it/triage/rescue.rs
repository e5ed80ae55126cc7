//! Lost shards and absent nodes, where the wrong first fix does harm.

use serde_json::{Value, json};

use super::{Patient, option_with, subjects};
use crate::support::{scratch_node, three_nodes};

fn back_up(patient: &Patient, documents: usize) {
    patient.cluster.load((0..documents).map(|n| json!({"_index": "orders", "_source": {"n": n}}))).unwrap();
    let location = format!("backups-{}", jiff::Timestamp::now().as_millisecond());
    patient.call("PUT", "_snapshot/backups", json!({"type": "fs", "settings": {"location": location}}));
    patient.call("PUT", "_snapshot/backups/nightly-1?wait_for_completion=true", json!({"indices": "orders"}));
}

fn documents(patient: &Patient) -> Value {
    patient.call("GET", "orders/_count", Value::Null)["count"].take()
}

#[test]
fn a_lost_primary_is_waited_for_then_restored_whole() {
    let mut nodes = three_nodes();
    let api = nodes[0].api.clone();
    let patient = Patient::new(&api);
    patient.create("orders", 0, json!({"number_of_shards": 3}));
    back_up(&patient, 900);

    nodes[2].kill();
    let finding = patient.finding("missing_nodes", "node-3");
    let fixes = finding["fix"].as_array().unwrap();
    let routes: Vec<_> =
        fixes.iter().map(|fix| fix["uri"].as_str().unwrap().split('?').next().unwrap()).collect();
    assert_eq!(
        routes,
        [
            "/_cat/nodes",
            "/_snapshot/backups/nightly-1/_restore",
            "/orders/_close",
            "/_snapshot/backups/nightly-1/_restore",
            "/_cluster/reroute"
        ]
    );
    assert!(fixes[3]["why"].as_str().unwrap().contains(" ago"));
    // The lost shard may have taken writes since the snapshot, and nothing that is left can tell.
    assert_eq!(
        Vec::from_iter(fixes.iter().map(|fix| fix["loses_data"] == true)),
        [false, false, true, true, true]
    );
    patient.fix(&finding, 2, "1ms");
    patient.call("GET", "_cluster/health/restored-orders?wait_for_status=green", Value::Null);
    assert_eq!(patient.call("GET", "restored-orders/_count", Value::Null)["count"], 900);
    let in_place = patient.finding("missing_nodes", "/orders/_close");
    patient.fix(&in_place, option_with(&in_place, "/orders/_close"), "1ms");

    // The cluster is green again, but one more loss would stop it.
    let report = patient
        .await_report(|report| report["cluster"]["health"] == "green" && report["status"] == "warning");
    assert!(
        report["findings"][0]["summary"].as_str().unwrap().contains("one more loss stops the cluster"),
        "{report}"
    );
    assert_eq!(documents(&patient), 900);

    nodes[2].restart().unwrap();
    patient.is_healthy();
    assert!(subjects(&patient.advice("restarts", "")).contains(&"node-3"));
}

#[test]
fn in_a_rolling_restart_the_setting_stays_until_the_node_is_back() {
    let mut nodes = three_nodes();
    let api = nodes[0].api.clone();
    let patient = Patient::new(&api);
    patient.create("orders", 2, json!({}));
    patient.is_healthy();
    patient.set("persistent", json!({"cluster.routing.allocation.enable": "primaries"}));

    nodes[1].kill();
    let findings =
        patient.await_findings(|findings| matches!(findings, [only] if subjects(only).contains(&"node-2")));
    assert!(findings[0]["fix"].as_array().unwrap().iter().all(|fix| fix["method"] == "GET"), "{findings:?}");

    nodes[1].restart().unwrap();
    let finding = patient.is_cured_of("unassigned_shards", "cluster.routing.allocation.enable=primaries", "");
    assert!(finding["fix"][0]["why"].as_str().unwrap().contains("enable=primaries"), "{finding}");
}

#[test]
fn a_failed_restore_is_closed_and_restored_again() {
    let node = scratch_node();
    let patient = Patient::new(node.api);
    patient.create("orders", 0, json!({"number_of_shards": 2}));
    back_up(&patient, 50);
    node.call("DELETE", "orders");
    patient.set("transient", json!({"cluster.routing.allocation.exclude._name": "node-1"}));
    node.call("POST", "_snapshot/backups/nightly-1/_restore?wait_for_completion=true");
    patient.set("transient", json!({"cluster.routing.allocation.exclude._name": null}));

    patient.is_cured_of("unassigned_shards", "nightly-1 failed", "orders");
    assert_eq!(documents(&patient), 50);
}

#[test]
fn copies_that_a_low_rate_keeps_from_catching_up() {
    let nodes = three_nodes();
    let patient = Patient::new(&nodes[0].api);
    let load = |index: &str| {
        let document = |n: u64| json!({"_index": index, "_source": {"n": n.wrapping_mul(0x9E37_79B9_7F4A_7C15).to_string()}});
        patient.cluster.load((0..500).map(document)).unwrap();
    };
    let choke = || patient.set("transient", json!({"indices.recovery.max_bytes_per_sec": "2kb"}));

    patient.create("orders", 0, json!({}));
    load("orders");
    patient.call("POST", "orders/_flush", Value::Null);
    choke();
    patient.call("PUT", "orders/_settings", json!({"number_of_replicas": 1}));
    patient.is_cured_of("recoveries", "max_bytes_per_sec=2kb", "orders");

    patient.create("segments", 1, json!({"replication.type": "SEGMENT"}));
    patient.is_healthy();
    choke();
    load("segments");
    patient.is_cured_of("replica_lag", "max_bytes_per_sec=2kb", "segments");
}
