//! Runs in the background.

use std::io::{Read, Write};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

fn start(masthand: &Masthand, agent: &str, parameters: Value) -> String {
    masthand
        .ml("POST", &format!("agents/{agent}/_execute?async=true"), json!({"parameters": parameters}))
        .id("task_id")
}

fn task(masthand: &Masthand, id: &str) -> Answer {
    masthand.ml("GET", &format!("tasks/{id}"), Value::Null)
}

fn two_calls() -> Value {
    json!([with(dynamic("GET", "first"), json!({"name": "first"})), dynamic("PUT", "second")])
}

#[test]
fn cancelling_drops_the_call_and_runs_no_further_step() {
    let cluster = Mock::silent();
    let masthand = Masthand::start(&cluster.url);
    let agent = json!({"name": "a", "type": "conversational_flow", "memory": {"type": "conversation_index"}, "tools": two_calls()});
    let id = start(
        &masthand,
        &masthand.ml("POST", "agents/_register", agent).id("agent_id"),
        json!({"question": "q"}),
    );
    let (_, mut connection) = cluster.next();
    assert_eq!(task(&masthand, &id).ok()["state"], "CREATED");

    assert_eq!(
        masthand.ml("POST", &format!("tasks/{id}/_cancel"), Value::Null).ok(),
        json!({"status": "OK"})
    );
    assert_eq!(connection.read(&mut [0]).unwrap(), 0, "masthand hangs up on the cluster");
    let cancelled = task(&masthand, &id).ok();
    assert_eq!(cancelled["state"], "CANCELLED");
    let message = masthand.ml(
        "GET",
        &format!("memory/message/{}", cancelled["response"]["parent_interaction_id"].as_str().unwrap()),
        Value::Null,
    );
    assert_eq!(message.ok()["response"], "Agent execution failed: The task was cancelled.");
    masthand.ml("POST", &format!("tasks/{id}/_cancel"), Value::Null).fails(400, "ended as CANCELLED");
    masthand.stop();
    assert!(cluster.is_idle());
}

#[test]
fn a_caller_who_hangs_up_cancels_their_run() {
    let cluster = Mock::silent();
    let masthand = Masthand::start_with(&cluster.url, &["--cluster-timeout", "1h"]);
    let route = format!("/_plugins/_ml/agents/{}/_execute", masthand.register(two_calls()));
    let mut caller = std::net::TcpStream::connect(masthand.api.url().trim_start_matches("http://")).unwrap();
    let body = r#"{"parameters":{}}"#;
    write!(caller, "POST {route} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    let (_, mut connection) = cluster.next();
    drop(caller);
    assert_eq!(connection.read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_task_outlives_a_shutdown_but_fails_after_a_kill() {
    let (cluster, folder) = (Mock::silent(), TempDir::new().unwrap());
    let serve = || Masthand::start_with(&cluster.url, &["--data-dir", folder.path().to_str().unwrap()]);
    let mut masthand = serve();
    let agent = masthand.register(json!([dynamic("GET", "slow")]));
    let finished = start(&masthand, &agent, json!({}));
    let (_, mut connection) = cluster.next();
    masthand.process.terminate().unwrap();
    assert!(masthand.log.lock().unwrap().iter().any(|line| line.contains("shutting down")));
    connection.write_all(Mock::http(200, "late").as_bytes()).unwrap();
    assert!(masthand.process.child.wait().unwrap().success());

    let killed = start(&serve(), &agent, json!({}));
    let masthand = serve();
    assert_eq!(
        task(&masthand, &finished).ok()["response"]["inference_results"][0]["output"][0]["result"],
        "late"
    );
    let failed = masthand.ml("POST", "tasks/_search", json!({"query": {"term": {"state": "FAILED"}}})).ok();
    assert_eq!(failed["hits"]["total"]["value"], 1);
    assert_eq!(failed["hits"]["hits"][0]["_id"], killed);
}

#[test]
fn a_task_that_ends_while_the_store_is_down_is_stored_once_it_is_back() {
    let node = scratch_node();
    let cluster = Mock::silent();
    let serve =
        || Masthand::start_with(&cluster.url, &["--store", node.api.url(), "--cluster-timeout", "1h"]);
    let masthand = serve();
    let agent = masthand.register(json!([dynamic("GET", "slow")]));
    let finished = start(&masthand, &agent, json!({}));
    let (_, mut connection) = cluster.next();
    let cancelled = start(&masthand, &agent, json!({}));
    let _waiting = cluster.next();
    let cancel = |id: &str| masthand.ml("POST", &format!("tasks/{id}/_cancel"), Value::Null);
    let block_writes = |on: bool| {
        node.api.ok("PUT", "masthand-tasks/_settings", &json!({"index.blocks.write": on})).unwrap();
    };

    block_writes(true);
    connection.write_all(Mock::http(200, "late").as_bytes()).unwrap();
    eventually("its own server shows the end", || task(&masthand, &finished).id("state") == "COMPLETED");
    cancel(&finished).fails(400, "ended as COMPLETED");
    cancel(&cancelled).ok();

    block_writes(false);
    let other = serve();
    eventually("the result is stored", || task(&other, &finished).0.text.contains("late"));
    eventually("the cancellation is stored", || task(&other, &cancelled).id("state") == "CANCELLED");
}

#[test]
fn retention_spares_a_task_that_is_still_running() {
    let cluster = Mock::silent();
    let masthand = Masthand::start_with(&cluster.url, &["--retention", "1s", "--cluster-timeout", "1h"]);
    let running = start(&masthand, &masthand.register(json!([dynamic("GET", "slow")])), json!({}));
    let ended = start(&masthand, &masthand.register(json!([{"type": "ReadFromScratchPadTool"}])), json!({}));
    let stored = |id: &str| {
        masthand.ml("POST", "tasks/_search", json!({"query": {"ids": {"values": [id]}}})).ok()["hits"]["total"]
            ["value"]
            == 1
    };
    eventually("the task that ended is deleted", || !stored(&ended));
    assert!(stored(&running));
}

#[test]
fn a_tasks_notes_are_kept() {
    let masthand = Masthand::start(sample_node().url());
    let id = start(
        &masthand,
        &masthand.register(json!([{"type": "SearchAlertsTool"}])),
        json!({"monitorId": "nope"}),
    );
    let ended =
        std::iter::repeat_with(|| task(&masthand, &id)).find(|task| task.ok()["state"] != "CREATED").unwrap();
    assert!(ended.warnings().contains("No monitor"), "{ended:?}");
}

#[test]
fn a_task_of_the_clusters_own_ml_commons_is_found_too() {
    let cluster = Mock::replying(200, r#"{"task_type":"REGISTER_MODEL"}"#);
    assert_eq!(task(&Masthand::start(&cluster.url), "theirs").ok()["task_type"], "REGISTER_MODEL");
    task(&Masthand::start(NOWHERE), "theirs").fails(404, "Failed to find task");
}

#[test]
fn stats_count_runs_and_failures() {
    let masthand = Masthand::start(NOWHERE);
    masthand.run(json!([{"type": "ReadFromScratchPadTool"}]), json!({})).ok();
    masthand.alerts(json!({})).fails(503, "Cannot connect");
    let stats = masthand.ml("GET", "_local/stats/ml_request_count,ml_failure_count", Value::Null).ok();
    let node = stats["nodes"].as_object().unwrap().values().next().unwrap();
    assert_eq!((&node["ml_request_count"], &node["ml_failure_count"]), (&json!(2), &json!(1)));
}
