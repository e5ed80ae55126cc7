//! Requests within the limits on size still cannot take all the memory, or work without end.

use std::io::Write;
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::*;

/// This splits at commas outside quotes, and reads to the end of the text for each comma.
const SLOW_PATTERN: &str = r#",(?=(?:[^"]*"[^"]*")*[^"]*$)"#;

fn reading(more: Value) -> Value {
    with(json!({"method": "GET", "uri": "anything"}), more)
}

fn processed_by(processor: Value) -> Value {
    reading(json!({"output_processors": [processor]}))
}

/// Starts a server on whose cluster each of [`endless_work`] would take hours.
fn start_for_endless_work(flags: &[&str]) -> (Masthand, Mock) {
    let cluster = Mock::replying(200, &format!("[[[[0]]]{}]", ",0".repeat(400_000)));
    (Masthand::start_with(&cluster.url, flags), cluster)
}

fn endless_work() -> [Value; 2] {
    let many = format!("[{}0]", "0,".repeat(400));
    [
        processed_by(json!({"type": "regex_replace", "pattern": SLOW_PATTERN, "replacement": ";"})),
        reading(json!({"response_filter": format!("${}.nothing", many.repeat(4))})),
    ]
}

/// Sends a tool's request, and returns its connection without waiting for the answer.
fn send_without_waiting(masthand: &Masthand, parameters: &Value) -> TcpStream {
    let body = json!({"parameters": parameters}).to_string();
    let mut connection = TcpStream::connect(masthand.api.url().trim_start_matches("http://")).unwrap();
    let head = "POST /_plugins/_ml/tools/_execute/DynamicTool HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json";
    write!(connection, "{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    connection
}

/// Whether any of the server's threads is using a core, or waiting for one.
#[cfg(target_os = "linux")]
fn is_working(masthand: &Masthand) -> bool {
    let threads = std::fs::read_dir(format!("/proc/{}/task", masthand.process.child.id())).unwrap();
    threads.flatten().any(|thread| {
        std::fs::read_to_string(thread.path().join("status")).is_ok_and(|status| status.contains("State:\tR"))
    })
}

#[test]
fn filters_and_processors_cannot_multiply_a_reply() {
    let cluster = Mock::replying(200, &json!(["x".repeat(200_000), vec![0; 1000]]).to_string());
    let masthand = Masthand::start(&cluster.url);
    let repeating = format!("$[{}0]", "0,".repeat(2000));
    let large_default = json!({"type": "jsonpath_filter", "path": "$.no", "default": "x".repeat(200_000)});
    for parameters in [
        reading(json!({"response_filter": repeating})),
        processed_by(json!({"type": "jsonpath_filter", "path": repeating})),
        processed_by(json!({"type": "for_each", "path": "$[1]", "processors": [large_default]})),
        processed_by(json!({"type": "set_field", "path": "$[1][*]", "source_path": "$[0]"})),
        processed_by(json!({"type": "regex_replace", "pattern": "x+", "replacement": "$0".repeat(1000)})),
        processed_by(json!({"type": "regex_capture", "pattern": "(x+)", "groups": vec![1; 1000]})),
    ] {
        masthand.tool("DynamicTool", parameters).fails(400, "--max-template-size");
    }
    masthand
        .tool("ReadApiTool", json!({"uri": "anything", "filter": repeating}))
        .fails(400, "--max-template-size");
    let filtered = json!({"type": "DynamicTool", "name": "last", "parameters": reading(json!({"output_filter": repeating}))});
    masthand.run(json!([dynamic("GET", "first"), filtered]), json!({})).fails(400, "--max-template-size");
}

#[test]
fn an_agents_patterns_cannot_compile_to_any_size() {
    let masthand = Masthand::start(NOWHERE);
    let step = |name: usize, pattern: &str| {
        let processors = vec![json!({"type": "regex_replace", "pattern": pattern}); 100];
        json!({"type": "ListIndexTool", "name": name, "parameters": {"output_processors": processors}})
    };
    masthand.try_register(json!([step(0, "a")])).ok();
    masthand.try_register(json!([step(0, r"\w{1,2000}")])).fails(400, "would compile to more than 64 MB");
    masthand
        .try_register((0..10).map(|name| step(name, "a")).collect())
        .fails(400, "would compile to more than");
    let filter = reading(json!({"response_filter": r"$[?(@.a =~ /\w{1,2000}/)]"}));
    masthand.tool("DynamicTool", filter).fails(400, "would compile to more than");
}

#[test]
#[cfg(target_os = "linux")]
fn the_run_timeout_stops_heavy_work() {
    let (masthand, _cluster) = start_for_endless_work(&["--run-timeout", "2s"]);
    for parameters in endless_work() {
        masthand.tool("DynamicTool", parameters).fails(504, "--run-timeout");
        eventually("the work to stop", || !is_working(&masthand));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn heavy_work_leaves_the_server_answering_and_stops_when_its_caller_hangs_up() {
    let (masthand, cluster) = start_for_endless_work(&["--run-timeout", "1h"]);
    // There is more work than there are async threads.
    let callers = std::thread::available_parallelism().unwrap().get() + 1;
    let work = endless_work();
    let connections: Vec<_> =
        work.iter().cycle().take(callers).map(|work| send_without_waiting(&masthand, work)).collect();
    for _ in 0..callers {
        cluster.next();
    }
    assert_eq!(masthand.tool("DynamicTool", reading(json!({"response_filter": "$[0]"}))).text(), "[[[0]]]");
    assert!(is_working(&masthand));
    drop(connections);
    eventually("the work to stop", || !is_working(&masthand));
}

#[test]
fn heavy_work_does_not_hold_the_exit() {
    let (masthand, cluster) = start_for_endless_work(&["--run-timeout", "1h", "--cluster-timeout", "2s"]);
    let _connections = endless_work().map(|work| {
        let connection = send_without_waiting(&masthand, &work);
        cluster.next();
        connection
    });
    assert!(masthand.stop().contains("still in flight"));
}

#[test]
fn a_long_wildcard_in_a_stored_search_is_stopped() {
    let masthand = Masthand::start_with(NOWHERE, &["--run-timeout", "1s"]);
    masthand.ml("POST", "memory", json!({"name": "a".repeat(1_000_000)})).ok();
    let query = json!({"query": {"wildcard": {"name.keyword": format!("*{}b", "a".repeat(500_000))}}});
    masthand.ml("POST", "memory/_search", query).fails(504, "--run-timeout");
    #[cfg(target_os = "linux")]
    eventually("the search to stop", || !is_working(&masthand));
}

#[test]
fn large_requests_share_one_memory_budget_and_small_ones_pass() {
    let cluster = Mock::silent();
    let masthand = Masthand::start_with(&cluster.url, &["--max-memory", "64MB"]);
    let large = Mock::http(200, &format!(r#"["{}"]"#, "x".repeat(10 << 20)));
    let count = || masthand.tool("DynamicTool", reading(json!({"response_filter": "$.length()"})));
    let count_in = |reply: &str| {
        std::thread::scope(|scope| {
            let asking = scope.spawn(count);
            let _ = cluster.next().1.write_all(reply.as_bytes());
            asking.join().unwrap()
        })
    };
    std::thread::scope(|scope| {
        let first = scope.spawn(count);
        let (_, mut unfinished) = cluster.next();
        // The sockets cannot buffer this much, so masthand has charged for the reply once it is written.
        let (most, rest) = large.as_bytes().split_at(large.len() - 1);
        unfinished.write_all(most).unwrap();

        assert_eq!(count_in(&Mock::http(200, "[1, 2]")).text(), "2");
        let refused = count_in(&large);
        refused.fails(429, "--max-memory");
        assert_eq!(refused.0.headers["retry-after"], "1");

        unfinished.write_all(rest).unwrap();
        assert_eq!(first.join().unwrap().text(), "1");
    });
    assert_eq!(count_in(&large).text(), "1");
}

#[test]
fn what_could_never_fit_the_memory_budget_is_refused_on_every_way_in() {
    let cluster = Mock::replying(200, &json!(["x".repeat(3 << 20)]).to_string());
    let masthand = Masthand::start_with(&cluster.url, &["--max-memory", "8MB"]);
    let too_much = "more than all 8 MB of memory (--max-memory)";
    masthand.tool("DynamicTool", reading(json!({}))).fails(400, too_much);
    masthand.ml("POST", "memory", json!({"name": "x".repeat(3 << 20)})).fails(400, too_much);
    // This text is short, but it is parsed into a tree of many values.
    let query = format!(r#"{{"a": [{}0]}}"#, "0,".repeat(200_000));
    masthand.tool("SearchIndexTool", json!({"index": "logs", "query": query})).fails(400, too_much);

    let over_mcp = |arguments: Value| {
        let call = json!({"name": "ReadApiTool", "arguments": arguments});
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call});
        let request = masthand.api.request("POST", "mcp", &message).unwrap();
        devcluster::Api::finish(request.header("Accept", "application/json, text/event-stream")).unwrap().text
    };
    assert!(over_mcp(json!({"uri": "anything"})).contains(too_much));
    assert!(over_mcp(json!({"uri": "anything", "more": vec![0; 200_000]})).contains("--max-request-size"));

    let agent = masthand.register(json!([dynamic("GET", "anything")]));
    let no_parameters = json!({"parameters": {}});
    let streamed = masthand.ml("POST", &format!("agents/{agent}/_execute/stream"), no_parameters.clone());
    assert!(streamed.0.text.contains(too_much), "{}", streamed.0.text);
    let task =
        masthand.ml("POST", &format!("agents/{agent}/_execute?async=true"), no_parameters).id("task_id");
    eventually("the task to fail", || {
        masthand.ml("GET", &format!("tasks/{task}"), Value::Null).0.text.contains(too_much)
    });
}

#[test]
fn a_reply_of_many_tiny_values_needs_no_tree() {
    let hits = json!([{"_id": "1", "_source": {"values": vec![0; 500_000]}}]);
    let shards = json!({"total": 1, "successful": 1});
    let reply = json!({"timed_out": false, "_shards": shards, "hits": {"total": {"value": 1}, "hits": hits}});
    let cluster = Mock::replying(200, &reply.to_string());
    // The reply has 1 MB, and a tree of it would be charged 50 MB.
    let masthand = Masthand::start_with(&cluster.url, &["--max-memory", "8MB"]);
    let search = |more| masthand.tool("SearchIndexTool", with(json!({"index": "logs", "query": {}}), more));
    assert_eq!(search(json!({})).data()["_source"], hits[0]["_source"]);
    assert_eq!(search(json!({"format": "json"})).data()["hits"], hits);
    assert_eq!(search(json!({"return_raw_response": true})).entries()[0]["dataAsMap"], reply);
    let removal = processed_by(json!({"type": "remove_jsonpath", "paths": ["$..values[1:]"]}));
    assert_eq!(
        masthand.tool("DynamicTool", removal).data()["hits"]["hits"][0]["_source"],
        json!({"values": [0]})
    );
}
