//! A cluster that is down, slow, refusing or not a cluster at all.

mod other_products;

use std::io::Write;

use serde_json::json;

use crate::support::*;

fn every_tool_fails(masthand: &Masthand, status: u16, words: &str) {
    masthand.alerts(json!({})).fails(status, words);
    masthand.anomalies(json!({})).fails(status, words);
    masthand.tool("DynamicTool", json!({"method": "GET", "uri": "_cluster/health"})).fails(status, words);
}

#[test]
fn down() {
    let masthand = Masthand::start(NOWHERE);
    every_tool_fails(&masthand, 503, "Check that it is running");
    assert_eq!(masthand.api.ok("GET", "_masthand/health", &json!(null)).unwrap()["status"], "ok");
}

#[test]
fn silent() {
    let cluster = Mock::silent();
    every_tool_fails(
        &Masthand::start_with(&cluster.url, &["--cluster-timeout", "300ms"]),
        504,
        "--cluster-timeout",
    );
}

#[test]
fn stalled_in_the_middle_of_a_reply() {
    let cluster = Mock::silent();
    let masthand = Masthand::start_with(&cluster.url, &["--cluster-timeout", "1s"]);
    std::thread::scope(|scope| {
        let asking = scope.spawn(|| masthand.alerts(json!({})));
        let (_, mut connection) = cluster.next();
        connection.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n{").unwrap();
        asking.join().unwrap().fails(504, "timed out");
    });
}

#[test]
fn cut_off_overloaded_or_redirecting() {
    let rejected =
        json!({"error": {"type": "rejected_execution_exception", "reason": "queue is full"}, "status": 429});
    for (cluster, status, words) in [
        (Mock::answering("HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n{\"hits\":"), 502, "broke"),
        (Mock::replying(429, &rejected.to_string()), 429, "queue is full. The cluster is overloaded"),
        (Mock::replying(503, "OpenSearch Security not initialized."), 503, "Security not initialized"),
        (
            Mock::answering(&format!(
                "HTTP/1.1 302 Found\r\nConnection: close\r\nLocation: {NOWHERE}\r\n\r\n"
            )),
            502,
            "follows no redirects",
        ),
    ] {
        every_tool_fails(&Masthand::start(&cluster.url), status, words);
    }
}

#[test]
fn something_else_answers_200() {
    for body in ["<html>Sign in</html>", "{}", ""] {
        let cluster = Mock::replying(200, body);
        let masthand = Masthand::start(&cluster.url);
        masthand.alerts(json!({})).fails(502, "names OpenSearch itself");
        masthand.anomalies(json!({})).fails(502, "names OpenSearch itself");
    }
}

#[test]
fn after_a_write_no_status_invites_a_retry() {
    let cluster = Mock::answering("");
    let write = json!([dynamic("POST", "notes/_doc")]);
    Masthand::start(&cluster.url).run(write.clone(), json!({})).fails(500, "A write may have been applied");
    Masthand::start(NOWHERE).run(write, json!({})).fails(503, "Cannot connect");
}

#[test]
fn reads_move_on_from_a_dead_node_and_a_write_is_sent_once() {
    let start = |first: &str| {
        let healthy = Mock::replying(200, "fine");
        (Masthand::start(&format!("{first},{}", healthy.url)), healthy)
    };
    let call = |masthand: &Masthand, method| {
        masthand.tool("DynamicTool", json!({"method": method, "uri": "notes/_doc"}))
    };
    let hanging_up = Mock::answering("");
    for (first, method) in [(NOWHERE, "GET"), (NOWHERE, "POST"), (&hanging_up.url, "GET")] {
        assert_eq!(call(&start(first).0, method).text(), "fine");
    }
    let (masthand, healthy) = start(&hanging_up.url);
    call(&masthand, "POST").fails(500, "A write may have been applied");
    assert!(healthy.is_idle());
    assert_eq!(masthand.api.ok("POST", "notes/_doc", &json!({})).unwrap(), "fine");
}

#[test]
fn a_real_node_frozen_killed_and_restarted() {
    let mut nodes = three_nodes();
    let alone = Masthand::start_with(nodes[2].api.url(), &["--cluster-timeout", "3s"]);
    let with_a_spare = Masthand::start_with(
        &format!("{},{}", nodes[2].api.url(), nodes[0].api.url()),
        &["--cluster-timeout", "3s"],
    );
    let name = |masthand: &Masthand| {
        masthand.tool("DynamicTool", json!({"method": "GET", "uri": "/", "response_filter": "$.name"}))
    };
    eventually("both answer", || name(&alone).0.status == 200 && name(&with_a_spare).0.status == 200);

    nodes[2].set_frozen(true).unwrap();
    let answers = (alone.alerts(json!({})), name(&with_a_spare));
    nodes[2].kill();
    let while_down = alone.anomalies(json!({}));
    nodes[2].restart().unwrap();
    nodes[2].wait_until_ready(3).unwrap();

    answers.0.fails(504, "--cluster-timeout");
    assert_eq!(answers.1.text(), "node-1");
    while_down.fails(503, "Check that it is running");
    eventually("it answers again", || name(&alone).0.status == 200);
}
