//! Nodes that are gone, and clusters that say little or nothing.

use devcluster::double::{Security, Setup, User};
use serde_json::{Value, json};

use super::{Patient, not_checked, subjects};
use crate::support::{Masthand, Mock, NOWHERE, behind_double, eventually, scratch_node, three_nodes};

#[test]
fn a_node_that_left_then_no_manager_then_recovery() {
    let mut nodes = three_nodes();
    let api = nodes[0].api.clone();
    let patient = Patient::new(&api);
    let stats = patient.call("GET", "_nodes/node-3?filter_path=nodes.*.name", Value::Null);
    let id = stats["nodes"].as_object().unwrap().keys().next().unwrap();
    patient.create("only-copy", 0, json!({"routing.allocation.include._name": "node-3"}));
    patient.create("delayed", 1, json!({"routing.allocation.include._name": "node-2,node-3", "unassigned.node_left.delayed_timeout": "1h"}));
    patient.create("everywhere", 2, json!({}));
    patient.set("transient", json!({"cluster.routing.rebalance.enable": "none"}));
    patient.is_healthy();
    patient.call("PUT", "only-copy,delayed/_settings", json!({"routing.allocation.include._name": null}));

    nodes[2].kill();
    let findings = patient
        .await_findings(|findings| matches!(findings, [only] if only["fix"].as_array().unwrap().len() == 4));
    assert_eq!(subjects(&findings[0]), [id, "node-3", "only-copy", "delayed", "everywhere"]);
    assert!(
        findings[0]["cause"].as_str().unwrap().contains("left the cluster")
            && findings[0]["severity"] == "critical"
    );
    let fixes = findings[0]["fix"].as_array().unwrap();
    assert_eq!(
        fixes.iter().map(|fix| fix["loses_data"] == true).collect::<Vec<_>>(),
        [false, false, false, true]
    );
    // Each fix leaves the finding with one fewer.
    for _ in 1..fixes.len() {
        patient.fix(&patient.finding("missing_nodes", "node-3"), 2, "1ms");
    }
    patient.only_finding("missing_nodes", "left the cluster", "node-3");

    nodes[1].kill();
    let findings = patient.await_findings(|findings| {
        findings
            .first()
            .is_some_and(|first| first["summary"].as_str().unwrap().contains("no cluster manager"))
    });
    assert_eq!(findings[0]["severity"], "critical");
    patient.await_findings(|findings| {
        let missing = subjects(&findings[0]);
        missing.contains(&"node-2") && missing.contains(&"node-3") && !missing.contains(&"node-1")
    });
    let report = patient.report();
    assert!(
        not_checked(&report, "pending_tasks").contains("no cluster manager")
            && not_checked(&report, "alerts").is_empty(),
        "{report}"
    );

    nodes[1..].iter_mut().for_each(|node| node.restart().unwrap());
    nodes.iter_mut().for_each(|node| node.wait_until_ready(3).unwrap());
    // OpenSearch can leave a recovery at its first stage for minutes when it begins during the election.
    for (index, replicas) in [("delayed", 0), ("everywhere", 0), ("delayed", 1), ("everywhere", 2)] {
        patient.call("PUT", &format!("{index}/_settings"), json!({"number_of_replicas": replicas}));
    }
    patient.is_healthy();
}

#[test]
fn a_frozen_node_is_named_and_passed_over() {
    let nodes = three_nodes();
    let manager =
        nodes[0].api.ok("GET", "_cat/cluster_manager?format=json", &Value::Null).unwrap()[0]["node"].take();
    let (awake, frozen): (Vec<_>, Vec<_>) = nodes.iter().partition(|node| manager == node.name.as_str());
    let masthand = Masthand::start(&format!("{},{}", frozen[0].api.url(), awake[0].api.url()));
    let console = Masthand::start(awake[0].api.url());
    frozen[0].set_frozen(true).unwrap();
    let (answer, page) = std::thread::scope(|scope| {
        let page = scope.spawn(|| console.api.send("GET", "_masthand/nodes", &Value::Null).unwrap().text);
        (masthand.tool("TriageTool", json!({"timeoutSeconds": 8})), page.join().unwrap())
    });
    frozen[0].set_frozen(false).unwrap();
    assert!(page.contains(&format!("No statistics came from {}.", frozen[0].name)), "{page}");
    assert_eq!(page.matches("high watermark at").count(), 2, "{page}");
    let report = answer.data();
    assert_eq!(
        (&report["findings"][0]["check"], subjects(&report["findings"][0])),
        (&json!("cluster"), vec![&*frozen[0].name]),
        "{report}"
    );
    assert!(not_checked(&report, "heap").contains("1 node gave no statistics"));
    eventually("all are back", || {
        awake[0].api.ok("GET", "_cluster/health?wait_for_nodes=3", &Value::Null).is_ok()
    });
}

#[test]
fn a_shard_whose_files_are_gone_has_no_valid_copy() {
    let mut nodes = three_nodes();
    let api = nodes[0].api.clone();
    let patient = Patient::new(&api);
    patient.create("orders", 0, json!({"routing.allocation.include._name": "node-3"}));
    patient.is_healthy();
    let uuid = patient.call("GET", "_cat/indices/orders?format=json", Value::Null)[0]["uuid"].take();
    nodes[2].kill();
    std::fs::remove_dir_all(nodes[2].folder().join("data/nodes/0/indices").join(uuid.as_str().unwrap()))
        .unwrap();
    nodes[2].restart().unwrap();
    eventually("it is back", || api.ok("GET", "_cluster/health?wait_for_nodes=3", &Value::Null).is_ok());
    let finding = patient.only_finding("unassigned_shards", "No valid shard copy", "orders");
    let last_resort = &finding["fix"][1];
    assert!(
        finding["fix"][0]["method"] == "GET"
            && last_resort["why"].as_str().unwrap().starts_with("LOSES DATA")
    );
    assert_eq!(patient.fix(&finding, 2, "120s")["status"], "succeeded");
    patient.is_healthy();
}

#[test]
fn a_cluster_that_is_down_or_silent_still_gets_a_report() {
    let silent = Mock::silent();
    for (url, words) in [(NOWHERE, "Cannot connect"), (&silent.url, "no answer within")] {
        let report = Masthand::start(url).tool("TriageTool", json!({"timeoutSeconds": 0.5})).data();
        assert_eq!(
            (&report["status"], &report["findings"][0]["check"]),
            (&json!("critical"), &json!("cluster"))
        );
        assert!(
            ["disk", "alerts", "anomalies"].iter().all(|check| not_checked(&report, check).contains(words)),
            "{report}"
        );
    }
}

#[test]
fn a_server_that_is_not_opensearch_is_never_ok() {
    for cluster in [Mock::replying(200, "{}"), Mock::replying(200, "<html>"), Mock::replying(500, "oops")] {
        assert_eq!(Masthand::start(&cluster.url).tool("TriageTool", json!({})).data()["status"], "unknown");
    }
}

#[test]
fn what_the_caller_may_not_see_is_listed_and_is_not_ok() {
    let node = scratch_node();
    let patient = Patient::new(node.api);
    let users = vec![
        User { name: "admin", roles: &["all_access"], backend_roles: &[] },
        User { name: "glance", roles: &["cluster:monitor/health"], backend_roles: &[] },
    ];
    let (mut masthand, _double) =
        behind_double(node.api, Setup::secured(Security { users, ..Security::default() }));
    assert_eq!(masthand.login("admin").tool("TriageTool", json!({})).data()["status"], "ok");
    let report = masthand.login("glance").tool("TriageTool", json!({})).data();
    assert_eq!(report["status"], "unknown");
    assert!(
        ["blocks", "heap", "alerts"]
            .iter()
            .all(|check| not_checked(&report, check).contains("no permissions")),
        "{report}"
    );

    patient.create("spare", 1, json!({}));
    assert_eq!(
        masthand.tool("TriageTool", json!({})).data()["findings"][0]["summary"],
        "The cluster is yellow"
    );
}
