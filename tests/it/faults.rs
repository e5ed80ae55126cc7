//! A cluster that is down, slow, refusing or not a cluster at all.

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
