//! Two replicas that keep their state in OpenSearch.

use std::io::Read;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::storage::{assert_all_stored, try_to_register};
use crate::support::*;

#[test]
fn no_acknowledged_write_is_lost_when_a_replica_and_a_node_are_killed() {
    let mut nodes = three_nodes();
    let store = nodes.iter().map(|node| node.api.url()).collect::<Vec<_>>().join(",");
    let replicas = [(); 2].map(|()| Masthand::start_with(&store, &["--store", &store]));
    let acknowledged = Mutex::new(vec![try_to_register(&replicas[0], "").unwrap()]);
    nodes[0]
        .api
        .ok("GET", "_cluster/health?wait_for_status=green&wait_for_active_shards=3&timeout=60s", &Value::Null)
        .unwrap();
    let more_are_acknowledged = || {
        let before = acknowledged.lock().unwrap().len();
        eventually("writes go on", || acknowledged.lock().unwrap().len() > before + 40);
    };
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        for replica in replicas.iter().cycle().take(6) {
            scope.spawn(|| {
                for _ in (0..5000).take_while(|_| !done.load(Ordering::Relaxed)) {
                    match try_to_register(replica, "") {
                        Some(agent) => acknowledged.lock().unwrap().push(agent),
                        None => std::thread::sleep(std::time::Duration::from_millis(20)),
                    }
                }
            });
        }
        more_are_acknowledged();
        // The hardest node to lose: the one with the primary shard.
        let shards =
            nodes[0].api.ok("GET", "_cat/shards/masthand-agents?format=json&s=prirep", &Value::Null).unwrap();
        let victim = nodes.iter_mut().find(|node| node.name == shards[0]["node"]).unwrap();
        replicas[0].process.kill().unwrap();
        victim.kill();
        more_are_acknowledged();
        done.store(true, Ordering::Relaxed);
        victim.restart().unwrap();
        victim.wait_until_ready(3).unwrap();
    });
    assert_all_stored(&replicas[1], &acknowledged.into_inner().unwrap());
}

#[test]
fn a_list_has_every_fresh_write_under_segment_replication() {
    let nodes = three_nodes();
    let index = json!({
        "settings": {"number_of_replicas": 2, "replication.type": "SEGMENT"},
        "mappings": {"dynamic": false, "properties": {"id": {"type": "keyword"}, "parent": {"type": "keyword"}}},
        "aliases": {"masthand-agents": {}},
    });
    nodes[0].api.ok("PUT", "masthand-agents-1?wait_for_active_shards=all&timeout=2m", &index).unwrap();
    let replicas: Vec<_> =
        nodes.iter().map(|node| Masthand::start_with(NOWHERE, &["--store", node.api.url()])).collect();
    let mut agents = Vec::new();
    for replica in replicas.iter().cycle().take(30) {
        agents.push(try_to_register(replica, "").unwrap());
        assert_all_stored(replica, &agents);
    }
}

#[test]
fn a_change_through_one_replica_reaches_the_other() {
    let node = scratch_node();
    let [one, other] =
        [(); 2].map(|()| Masthand::start_with(node.api.url(), &["--store", node.api.url(), "--read-only"]));
    let saying = |words| json!([{"type": "WriteToScratchPadTool", "parameters": {"notes": words}}]);
    let agent = one.register(saying("old"));
    assert!(other.execute(&agent, json!({})).text().ends_with("old"));
    one.ml("PUT", &format!("agents/{agent}"), json!({"tools": saying("new")})).ok();
    assert!(one.execute(&agent, json!({})).text().ends_with("new"));
    // The documented bound. Waiting longer than it can only help, so a slow machine cannot fail this.
    std::thread::sleep(std::time::Duration::from_millis(2100));
    assert!(other.execute(&agent, json!({})).text().ends_with("new"));
}

#[test]
fn a_task_is_cancelled_from_any_replica_and_fails_with_its_own() {
    let (node, cluster) = (scratch_node(), Mock::silent());
    let [one, other] = [(); 2].map(|()| Masthand::start_with(&cluster.url, &["--store", node.api.url()]));
    let agent = one.register(json!([dynamic("GET", "slow")]));
    let start = || {
        (
            one.ml("POST", &format!("agents/{agent}/_execute?async=true"), json!({"parameters": {}}))
                .id("task_id"),
            cluster.next().1,
        )
    };
    let state = |task: &str| other.ml("GET", &format!("tasks/{task}"), Value::Null).id("state");
    let (task, mut connection) = start();
    assert_eq!(state(&task), "CREATED");
    other.ml("POST", &format!("tasks/{task}/_cancel"), Value::Null).ok();
    assert_eq!((connection.read(&mut [0]).unwrap(), state(&task).as_str()), (0, "CANCELLED"));

    let (task, _connection) = start();
    one.process.kill().unwrap();
    eventually("the task fails", || state(&task) == "FAILED");
}
