//! Each limit is refused by its name.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::*;

fn steps(count: usize) -> Value {
    (0..count).map(|n| json!({"type": "ReadFromScratchPadTool", "name": n})).collect()
}

fn nested(depth: usize) -> Value {
    format!(r#"{{"parameters":{{"a":{}{}}}}}"#, "[".repeat(depth), "]".repeat(depth)).into()
}

fn filter(depth: usize) -> Value {
    json!({"method": "GET", "uri": "/", "response_filter": format!("$[?({}@.a{})]", "(".repeat(depth), ")".repeat(depth))})
}

fn repeating(times: usize, value: usize) -> Value {
    json!({"method": "POST", "uri": "_search", "request_body": {"a": "${v}".repeat(times)}, "v": "x".repeat(value)})
}

#[test]
fn each_has_a_default() {
    let cluster = Mock::silent();
    let masthand = Masthand::start(&cluster.url);
    let register = masthand.api.request("POST", "_plugins/_ml/agents/_register", &Value::Null).unwrap();
    let bomb = register.header("Content-Encoding", "gzip").body(crate::agents::gzip(&vec![b' '; 20 << 20]));
    Answer(devcluster::Api::finish(bomb).unwrap()).fails(413, "--max-request-size");
    let tiny_values = format!("[{}0]", "0,".repeat(1_000_000));
    masthand.ml("POST", "agents/_register", tiny_values.into()).fails(413, "--max-request-size");
    masthand.ml("POST", "tools/_execute/ListIndexTool", nested(100_000)).fails(400, "--max-depth");
    masthand.tool("DynamicTool", filter(200)).fails(400, "--max-depth");
    masthand.try_register(steps(25_000)).fails(400, "at most 100 steps (--max-steps)");
    masthand.tool("DynamicTool", repeating(1000, 1 << 20)).fails(400, "--max-template-size");
    std::thread::scope(|scope| {
        let asking = scope.spawn(|| masthand.health());
        let (_, mut connection) = cluster.next();
        connection.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        while connection.write_all(&[b' '; 1 << 16]).is_ok() {}
        asking.join().unwrap().fails(400, "100 MB (--max-reply-size)");
    });
}

#[test]
fn each_can_be_set() {
    let flags =
        "--max-request-size 4kb --max-depth 8 --max-steps 2 --max-template-size 1KB --max-reply-size 100";
    let masthand = Masthand::start_with(sample_node().url(), &flags.split(' ').collect::<Vec<_>>());
    masthand.tool("DynamicTool", repeating(1, 5000)).fails(413, "--max-request-size");
    masthand.ml("POST", "tools/_execute/ListIndexTool", nested(8)).fails(400, "limit of 8");
    masthand.tool("DynamicTool", filter(9)).fails(400, "--max-depth");
    masthand.try_register(steps(3)).fails(400, "at most 2 steps");
    masthand.tool("DynamicTool", repeating(20, 100)).fails(400, "--max-template-size");
    masthand.health().fails(400, "--max-reply-size");
}

#[test]
fn runs_beyond_the_limit_are_told_to_come_back() {
    let cluster = Mock::silent();
    let masthand = Masthand::start_with(&cluster.url, &["--max-runs", "1"]);
    let pad = || masthand.tool("ReadFromScratchPadTool", json!({}));
    std::thread::scope(|scope| {
        scope.spawn(|| masthand.health());
        let _held = cluster.next();
        let refused = pad();
        refused.fails(429, "--max-runs");
        assert_eq!(refused.0.headers["retry-after"], "1");
    });
    pad().ok();
}

#[test]
fn a_run_has_one_deadline() {
    let cluster = Mock::silent();
    let masthand = Masthand::start_with(&cluster.url, &["--run-timeout", "1s"]);
    masthand.run(json!([dynamic("GET", "slow")]), json!({})).fails(504, "--run-timeout");
    masthand.run(json!([dynamic("PUT", "slow")]), json!({})).fails(500, "A write may have been applied");
}

#[test]
fn slow_and_idle_clients_starve_nobody_and_are_dropped() {
    let masthand = Masthand::start_with(sample_node().url(), &["--client-timeout", "3s", "--max-runs", "1"]);
    let head = "POST /_plugins/_ml/tools/_execute/ListIndexTool HTTP/1.1\r\nHost: localhost\r\n";
    let beginnings = [String::new(), head.to_owned(), format!("{head}Content-Length: 9\r\n\r\n{{")];
    let connect = |beginning: &String| {
        let mut connection = TcpStream::connect(masthand.api.url().trim_start_matches("http://")).unwrap();
        connection.write_all(beginning.as_bytes()).unwrap();
        connection.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
        connection
    };
    let stalled: Vec<_> = beginnings.iter().cycle().take(300).map(connect).collect();
    assert_eq!(masthand.health().text(), "devcluster");
    let last_words = stalled.into_iter().map(|mut connection| {
        let mut said = String::new();
        connection.read_to_string(&mut said).map(|_| said).unwrap()
    });
    assert_eq!(last_words.filter(|said| said.contains("--client-timeout")).count(), 100);
}

#[test]
fn a_client_that_stops_reading_is_dropped() {
    let cluster = Mock::silent();
    let masthand = Masthand::start_with(&cluster.url, &["--client-timeout", "1s"]);
    let mut client = TcpStream::connect(masthand.api.url().trim_start_matches("http://")).unwrap();
    client.write_all(b"GET /endless HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    let (_, mut upstream) = cluster.next();
    upstream.set_write_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
    upstream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 99999999999\r\n\r\n").unwrap();
    // masthand lets go of the cluster's reply when it drops the client.
    let ended = std::io::copy(&mut std::io::repeat(b'x'), &mut upstream).unwrap_err();
    assert!(matches!(ended.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset), "{ended}");
}

#[test]
fn a_uri_that_is_too_long_is_the_callers_mistake() {
    let cluster = Mock::replying(200, "{}");
    let masthand = Masthand::start(&cluster.url);
    let parameters = json!({"method": "GET", "uri": "logs/_search?q=${text}", "text": "a".repeat(70_000)});
    masthand.tool("DynamicTool", parameters).fails(400, "The URI is longer than");
}
