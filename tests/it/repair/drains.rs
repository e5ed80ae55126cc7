//! Whether a node can be stopped, and emptying it.

use devcluster::Api;
use serde_json::{Value, json};

use super::{Running, allocation_settings, assert_leaves_nothing, assert_refused, fill, finding_of, text};
use crate::support::{Deployment, Masthand, NOWHERE, eventually, three_nodes};

fn unmet(verdict: &Value) -> Vec<&str> {
    let conditions = verdict["conditions"].as_array().unwrap().iter();
    conditions
        .filter(|condition| condition["holds"] != "yes")
        .map(|condition| text(&condition["name"]))
        .collect()
}

/// Creates `orders`, whose only copy is on node-3 and is free to leave it.
fn fill_third_node(cluster: &Api) {
    fill(cluster, "orders", json!({"number_of_replicas": 0, "routing.allocation.require._name": "node-3"}));
    cluster.ok("PUT", "orders/_settings", &json!({"routing.allocation.require._name": null})).unwrap();
}

#[test]
fn can_stop_names_each_condition_that_fails_and_a_drain_mends_the_first() {
    let nodes = three_nodes();
    let (cluster, deployment) = (&nodes[0].api, Deployment::new(nodes[0].api.url(), "", &[]));
    fill_third_node(cluster);
    fill(cluster, "payments", json!({"number_of_replicas": 1, "number_of_shards": 3}));
    assert_eq!(deployment.run(&["can-stop", "NODE-1"]).code, 0);
    assert_eq!(unmet(&deployment.json(1, &["can-stop", "--zone", "zone-3"])), ["only_copy"]);
    assert!(unmet(&deployment.json(1, &["can-stop", "node-1", "node-2"])).contains(&"quorum"));
    assert!(deployment.run(&["can-stop", "node-4"]).err.contains("no node or zone [node-4]"));
    assert_eq!(Deployment::new(NOWHERE, "", &[]).run(&["can-stop", "node-1"]).code, 3);
    let verdict = Masthand::start(cluster.url()).tool("CanStopTool", json!({"nodes": "node-3"})).data();
    assert_eq!(unmet(&verdict), ["only_copy"]);

    fill(cluster, "pinned", json!({"number_of_replicas": 0, "routing.allocation.require._name": "node-3"}));
    fill(cluster, "everywhere", json!({"number_of_replicas": 2}));
    for (index, obstacle) in
        [("everywhere", "has a copy already"), ("pinned", "index.routing.allocation.require")]
    {
        assert_refused(&deployment, &["drain", "node-3", "--yes"], obstacle);
        assert_eq!(allocation_settings(cluster), json!({}));
        cluster.ok("DELETE", index, &Value::Null).unwrap();
    }

    let run = deployment.json(0, &["drain", "node-3", "--yes"]);
    assert!(!text(&cluster.ok("GET", "_cat/shards?h=node", &Value::Null).unwrap()).contains("node-3"));
    eventually("it can be stopped", || deployment.run(&["can-stop", "node-3"]).code == 0);
    let excluded = |names: &str| json!({"persistent": {"cluster": {"routing": {"allocation": {"exclude": {"_name": names}}}}}});
    cluster.ok("PUT", "_cluster/settings", &excluded("node-3,retired")).unwrap();
    deployment.json(0, &["undo", text(&run["id"])]);
    assert_eq!(allocation_settings(cluster), excluded("retired"));
    deployment.json(0, &["drain", "retired", "--undo", "--yes"]);
    assert_eq!(allocation_settings(cluster), json!({}));
}

#[test]
fn a_drain_that_is_killed_at_any_step_leaves_nothing_behind() {
    let mut nodes = three_nodes();
    let (cluster, deployment) = (&nodes[0].api, Deployment::new(nodes[0].api.url(), "", &[]));
    fill_third_node(cluster);
    // The limit holds for files, and a shard that was never flushed has almost none.
    cluster.ok("POST", "orders/_flush", &Value::Null).unwrap();
    let slow = json!({"transient": {"indices.recovery.max_bytes_per_sec": "10b"}});
    cluster.ok("PUT", "_cluster/settings", &slow).unwrap();
    let start = || Running::start(&deployment, &["drain", "node-3", "--yes"]);
    for moment in ["Step 1 of", "Step 2 of", "still holds"] {
        let mut drain = start();
        let run = drain.run_id();
        drain.await_line(moment);
        drain.process.kill().unwrap();
        assert_leaves_nothing(&deployment, cluster, &run);
    }

    let mut drain = start();
    let run = drain.run_id();
    drain.await_line("still holds");
    assert_refused(&deployment, &["undo", &run], "is under way");
    // A machine that loses power takes the guard along.
    let own_id = drain.process.child.id();
    for task in std::fs::read_dir(format!("/proc/{own_id}/task")).unwrap() {
        for guard in
            std::fs::read_to_string(task.unwrap().path().join("children")).unwrap().split_whitespace()
        {
            assert!(
                std::process::Command::new("sh")
                    .args(["-c", r#"kill -9 "$0""#, guard])
                    .status()
                    .unwrap()
                    .success()
            );
        }
    }
    drain.process.kill().unwrap();
    let finding = finding_of(&deployment, "unfinished_runs");
    assert!(
        text(&finding["summary"]).contains("node-3 in cluster.routing.allocation.exclude._name")
            && text(&finding["cause"]).contains(&run),
        "{finding}"
    );
    deployment.json(0, &["undo", &run]);
    assert_leaves_nothing(&deployment, cluster, &run);
    // A node keeps the debt of such a limit, and would make the next test's recoveries wait for it.
    nodes.clear();
}
