//! Files that are damaged or gone, under a node that runs.

use std::fs;

use devcluster::Node;
use serde_json::{Value, json};

use super::Patient;
use crate::support::eventually;

fn back_up(patient: &Patient, indexes: &[&str]) {
    for index in indexes {
        patient.create(index, 0, json!({}));
        patient.cluster.load((0..50).map(|n| json!({"_index": index, "_source": {"n": n}}))).unwrap();
    }
    patient.call("PUT", "_snapshot/backups", json!({"type": "fs", "settings": {"location": "backups"}}));
    patient.call("PUT", "_snapshot/backups/nightly-1?wait_for_completion=true", json!({}));
}

#[test]
fn corruption_is_called_that_and_a_lost_repository_is_a_finding() {
    let mut node = Node::start().unwrap();
    let api = node.api.clone();
    let patient = Patient::new(&api);
    back_up(&patient, &["tlog", "cfs"]);
    let is_corrupt = |index: &str| {
        let finding = patient.only_finding("unassigned_shards", "corruption", index);
        let fixes = finding["fix"].as_array().unwrap().clone();
        assert!(fixes[0]["uri"].as_str().unwrap().contains("nightly-1/_restore"), "{finding}");
        assert!(
            fixes.iter().any(|fix| fix["why"].as_str().unwrap().contains("opensearch-shard")),
            "{finding}"
        );
        finding
    };
    let documents = |index: &str| {
        patient.call("GET", &format!("_cluster/health/{index}?wait_for_status=green"), Value::Null);
        patient.call("GET", &format!("{index}/_count"), Value::Null)["count"].take()
    };
    for index in ["tlog", "cfs"] {
        patient.call("POST", &format!("{index}/_close"), Value::Null);
        node.damage(index, index).unwrap();
        patient.call("POST", &format!("{index}/_open?wait_for_active_shards=0"), Value::Null);
        if index == "tlog" {
            assert_eq!(patient.fix(&is_corrupt(index), 2, "120s")["status"], "succeeded");
            assert_eq!(documents(index), 50);
        }
    }
    eventually("the retries were used up", || {
        api.send("GET", "_cluster/allocation/explain", &Value::Null).unwrap().json()["unassigned_info"]["failed_allocation_attempts"]
            == 5
    });
    let restore = patient.fix(&is_corrupt("cfs"), 1, "1ms");
    assert_eq!(documents("restored-cfs"), 50);
    let undo = ["undo", restore["id"].as_str().unwrap()];
    assert!(patient.commands.run(&undo).err.contains("--accept-data-loss restored-cfs"));
    patient.commands.json(0, &[&undo[..], &["--accept-data-loss", "restored-cfs"]].concat());
    assert_eq!(api.send("GET", "restored-cfs", &Value::Null).unwrap().status, 404);
    node.kill();
    node.restart().unwrap();
    is_corrupt("cfs");

    fs::remove_dir_all(node.snapshots_folder().join("backups")).unwrap();
    assert_eq!(patient.finding("snapshots", "The backups in backups are gone")["severity"], "critical");
    assert!(!patient.report().to_string().contains("has no backup"));
}

#[test]
fn an_index_that_was_deleted_and_made_again_by_its_clients() {
    let node = crate::support::scratch_node();
    let patient = Patient::new(node.api).watching(0.5);
    patient.set("persistent", json!({"cluster.default_number_of_replicas": 0}));
    let location = format!("backups-{}", jiff::Timestamp::now().as_millisecond());
    patient.create("orders", 0, json!({}));
    patient.call("POST", "orders/_doc", json!({}));
    patient.call("PUT", "_snapshot/backups", json!({"type": "fs", "settings": {"location": location}}));
    patient.call("PUT", "_snapshot/backups/nightly-1?wait_for_completion=true", json!({}));
    node.call("DELETE", "orders");
    // A snapshot is dated by a clock that moves in steps of 200 ms.
    std::thread::sleep(std::time::Duration::from_millis(500));
    patient.under(super::Traffic::steady(|_| ("orders/_doc", json!({}))), || {
        let finding = patient.is_cured_of("lost_documents", "an older snapshot holds", "orders");
        assert!(finding.to_string().contains("nightly-1"), "{finding}");
    });
    assert_eq!(node.call("GET", "restored-orders/_count")["count"], 1);
}

#[test]
fn a_node_that_was_dropped_is_not_told_to_start_and_a_dangling_index_is_advice() {
    // With tombstones, a node that comes back deletes what was deleted meanwhile.
    let settings = "monitor.fs.health.refresh_interval: 1s\ncluster.indices.tombstones.size: 0\n";
    let mut nodes = Node::start_configured_cluster(3, settings).unwrap();
    let api = nodes[0].api.clone();
    let mut patient = Patient::new(&api);
    // The node that will be dropped is the first to be asked.
    let addresses = Vec::from_iter(nodes.iter().rev().map(|node| node.api.url())).join(",");
    patient.masthand = crate::support::Masthand::start(&addresses);
    patient.create("orders", 2, json!({}));
    patient.is_healthy();

    nodes[2].set_data_writable(false).unwrap();
    let finding = patient.finding("missing_nodes", "It is running and answers");
    assert!(finding.to_string().contains("node-3") && !finding.to_string().contains("tart it"), "{finding}");

    let settings = patient.call("GET", "orders/_settings", Value::Null);
    let uuid = settings["orders"]["settings"]["index"]["uuid"].as_str().unwrap();
    patient.call("DELETE", "orders", Value::Null);
    nodes[2].kill();
    nodes[2].set_data_writable(true).unwrap();
    nodes[2].restart().unwrap();
    eventually("the node joined", || {
        patient.call("GET", "_cluster/health", Value::Null)["number_of_nodes"] == 3
    });
    patient.advice("dangling_indexes", uuid);
}
