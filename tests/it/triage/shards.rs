//! Unassigned shards, by cause.

use devcluster::Node;
use devcluster::double::Setup;
use serde_json::{Value, json};

use super::{Patient, subjects};
use crate::support::{behind_double, scratch_node, three_nodes};

const CHECK: &str = "unassigned_shards";

#[test]
fn a_healthy_cluster_has_no_finding() {
    let node = scratch_node();
    let patient = Patient::new(node.api);
    patient.is_healthy();
    patient.create("orders", 0, json!({"number_of_shards": 3, "routing.allocation.require._name": "node-1"}));
    patient.create("archive", 0, json!({}));
    patient.call("POST", "archive/_close", Value::Null);
    patient.is_healthy();
    assert_eq!(patient.report()["cluster"], json!({"name": "devcluster", "health": "green", "nodes": 1}));
}

#[test]
fn too_few_nodes_is_one_finding_however_many_shards() {
    let node = scratch_node();
    let patient = Patient::new(node.api);
    node.create_many(80, json!({"number_of_replicas": 1}));
    patient.create("many-more", 0, json!({"number_of_shards": 2}));
    patient.create("expanding", 2, json!({"auto_expand_replicas": "2-3"}));
    let finding = patient.only_finding(
        CHECK,
        "index.number_of_replicas is 1, 2, but the cluster has 1 data node",
        "expanding",
    );
    assert_eq!((&finding["severity"], &finding["subjects_total"]), (&json!("warning"), &json!(81)));
    assert!(!finding["fix"][0]["uri"].as_str().unwrap().contains("many-*"), "that would take in many-more");

    let (masthand, double) = behind_double(node.api, Setup::plugins());
    // A busy machine adds findings and gaps of its own to the report, so only this one is measured.
    let report = masthand.tool("TriageTool", json!({})).data();
    let listed = super::entry(&report["findings"], CHECK, "").unwrap().to_string();
    assert!(listed.len() < 2000, "{} bytes: {listed}", listed.len());
    assert!(double.take_seen().iter().all(|seen| !seen.uri.contains("allocation/explain")));
    patient.cure(&finding);
    patient.is_healthy();
}

#[test]
fn shards_with_one_cause_cost_one_explanation() {
    let node = scratch_node();
    let patient = Patient::new(node.api);
    node.create_many(
        30,
        json!({"number_of_replicas": 0, "number_of_shards": 3, "routing.allocation.require.rack": "r9"}),
    );
    patient.settle();
    let (masthand, double) = behind_double(node.api, Setup::plugins());
    assert_eq!(masthand.tool("TriageTool", json!({})).data()["status"], "critical");
    assert_eq!(double.take_seen().iter().filter(|seen| seen.uri.contains("allocation/explain")).count(), 1);
    let finding = patient.is_cured_of(CHECK, "index.routing.allocation.require.rack=r9", "many-0");
    assert_eq!(finding["summary"], "90 primary shards of 30 indexes unassigned: an allocation filter");
}

#[test]
fn settings_that_keep_shards_off_nodes() {
    let node = scratch_node();
    let patient = Patient::new(node.api);
    let of_the_cluster = [
        ("transient", "enable", "none"),
        ("persistent", "enable", "none"),
        ("persistent", "exclude._name", "node-1"),
        ("transient", "include.rack", "r1,r2"),
        ("persistent", "total_shards_per_node", "1"),
        ("persistent", "awareness.attributes", "rack"),
        ("transient", "node_initial_primaries_recoveries", "0"),
    ];
    for (layer, name, value) in of_the_cluster {
        let setting = format!("cluster.routing.allocation.{name}");
        patient.set(layer, json!({&setting: value}));
        patient.create("orders", 0, json!({"number_of_shards": 2}));
        patient.is_cured_of(CHECK, &format!("{setting}={value}"), "orders");
        node.call("DELETE", "orders");
    }
    for (name, value) in [("enable", "none"), ("exclude._name", "node-*"), ("total_shards_per_node", "1")] {
        let setting = format!("index.routing.allocation.{name}");
        patient.create("orders", 0, json!({"number_of_shards": 2, &setting: value}));
        assert_eq!(
            patient.is_cured_of(CHECK, &format!("{setting}={value}"), "orders")["severity"],
            "critical"
        );
        node.call("DELETE", "orders");
    }
}

#[test]
fn allocation_that_was_left_off_is_found_before_it_does_harm() {
    let node = scratch_node();
    let patient = Patient::new(node.api);
    ["transient", "persistent"]
        .iter()
        .for_each(|layer| patient.set(layer, json!({"cluster.routing.allocation.enable": "primaries"})));
    assert_eq!(
        patient.is_cured_of(CHECK, "cluster.routing.allocation.enable=primaries", "")["severity"],
        "warning"
    );
}

#[test]
fn several_causes_are_told_apart_and_ranked() {
    let node = scratch_node();
    let patient = Patient::new(node.api);
    patient.create("spare", 1, json!({}));
    patient.create("frozen", 1, json!({}));
    patient.call("PUT", "frozen/_settings", json!({"blocks.read_only": true}));
    patient.set("persistent", json!({"cluster.routing.allocation.enable": "none"}));
    patient.create("racked", 0, json!({"routing.allocation.require.rack": "r9"}));

    let findings = patient.await_findings(|findings| findings.len() == 4);
    let told: Vec<_> = findings
        .iter()
        .map(|finding| (finding["summary"].as_str().unwrap().rsplit(": ").next().unwrap(), subjects(finding)))
        .collect();
    assert_eq!(told[0].1, ["frozen"]);
    assert!(
        told[1..3].contains(&("an allocation filter", vec!["racked"]))
            && told[1..3].contains(&("allocation is switched off", vec!["racked"])),
        "{told:?}"
    );
    assert_eq!(told[3], ("too few nodes", vec!["frozen", "spare"]));
    // Each fix works while the other faults are still there.
    for finding in findings.iter().rev() {
        patient.apply(finding);
    }
    patient.is_healthy();
}

#[test]
fn a_full_disk_is_one_finding_with_all_that_it_causes() {
    let node = scratch_node();
    let patient = Patient::new(node.api);
    patient.create("orders", 0, json!({}));
    patient.set("transient", json!({"cluster.routing.allocation.disk.threshold_enabled": true, "cluster.info.update.interval": "10s"}));
    // Otherwise the cluster takes a minute to lift the blocks that it has set.
    patient.set("transient", json!({"cluster.routing.allocation.disk.reroute_interval": "0s"}));
    patient.watermarks("transient", ["900tb", "2b", "1b"]);
    assert_eq!(patient.only_finding("disk", "watermark.low=900tb", "node-1")["severity"], "warning");

    // A new primary is placed whatever the low watermark says, but not above the high one.
    patient.create("parked", 0, json!({"routing.allocation.enable": "none"}));
    patient.watermarks("transient", ["900tb", "800tb", "1b"]);
    patient.await_findings(|findings| json!(findings).to_string().contains("cluster.blocks.create_index"));
    patient.call("PUT", "parked/_settings", json!({"routing.allocation.enable": null}));
    patient.only_finding(CHECK, "watermark.high=800tb", "parked");

    patient.watermarks("transient", ["900tb", "800tb", "700tb"]);
    patient.await_findings(|findings| findings.iter().any(|finding| subjects(finding).contains(&"orders")));
    let finding = patient.only_finding(CHECK, "watermark.flood_stage=700tb", "node-1");
    assert!(
        subjects(&finding).contains(&"parked")
            && finding["evidence"].to_string().contains("read_only_allow_delete"),
        "{finding}"
    );
    patient.apply(&finding);
    patient.is_healthy();
}

#[test]
fn retries_that_are_used_up() {
    let nodes = three_nodes();
    let patient = Patient::new(&nodes[0].api);
    let manager = patient.call("GET", "_cat/cluster_manager?format=json", Value::Null)[0]["node"].take();
    let (managing, others): (Vec<_>, Vec<_>) = nodes.iter().partition(|node| manager == node.name.as_str());
    let supply = |node: &Node| std::fs::write(node.folder().join("config/noise.txt"), "the").unwrap();

    // The manager has the file and accepts the index, but the node that has to hold it does not.
    supply(managing[0]);
    let filter = json!({"type": "stop", "stopwords_path": "noise.txt"});
    patient.create(
        "words",
        0,
        json!({"analysis.filter.noise": filter, "routing.allocation.require._name": others[0].name}),
    );
    let finding = patient.only_finding(CHECK, "index.allocation.max_retries", "words");
    assert!(finding["cause"].as_str().unwrap().contains("stopwords_path"), "{finding}");

    supply(others[0]);
    patient.cure(&finding);
    patient.is_healthy();
}

#[test]
fn any_other_decider_is_quoted() {
    let node = scratch_node();
    let patient = Patient::new(node.api);
    patient.set("transient", json!({"cluster.routing.allocation.load_awareness": {"provisioned_capacity": 10, "skew_factor": 0, "flat_skew": 2, "allow_unassigned_primaries": false}}));
    patient.create("orders", 0, json!({"number_of_shards": 6}));
    let finding = patient.only_finding(CHECK, "too many shards", "orders");
    assert!(
        finding["summary"].as_str().unwrap().ends_with("the decider load_awareness")
            && finding["fix"] == json!([])
    );
}

#[test]
fn forced_awareness_and_a_filter_that_leaves_one_node() {
    let nodes = three_nodes();
    let patient = Patient::new(&nodes[0].api);
    patient.create("orders", 2, json!({}));
    patient.is_healthy();
    patient.create("pinned", 1, json!({"routing.allocation.include._name": "node-2"}));
    patient.is_cured_of(CHECK, "index.routing.allocation.include._name=node-2", "pinned");

    patient.call("DELETE", "orders,pinned", Value::Null);
    patient.set("persistent", json!({"cluster.routing.allocation.same_shard.host": true}));
    patient.create("hosted", 1, json!({}));
    patient.is_cured_of(CHECK, "same_shard.host=true", "hosted");

    patient.call("DELETE", "hosted", Value::Null);
    patient.set("persistent", json!({"cluster.routing.allocation.awareness": {"attributes": "site", "force.site.values": "north,south"}}));
    patient.create("spread", 1, json!({}));
    patient.is_cured_of(CHECK, "awareness.force.site.values=north,south", "spread");
}
