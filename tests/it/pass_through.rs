//! Routes that masthand does not serve.

use std::io::{Read, Write};

use devcluster::Api;
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn requests_and_replies_pass_as_they_are() {
    let node = scratch_node();
    let masthand = Masthand::start(node.api.url());
    // Larger than any request that masthand would read itself.
    let bulk = format!("{{\"index\":{{\"_id\":\"a/b\"}}}}\n{{\"n\":1}}{}\n", " ".repeat(11 << 20));
    let request = masthand.api.request("POST", "notes/_bulk?refresh", &"".into()).unwrap();
    assert_eq!(
        Api::finish(request.header("Content-Encoding", "gzip").body(crate::agents::gzip(bulk.as_bytes())))
            .unwrap()
            .status,
        200
    );
    masthand.api.ok("POST", "notes/_bulk?refresh", &bulk.into()).unwrap();

    let none = json!({"query": {"match_none": {}}});
    for (method, uri, body) in [
        ("GET", "/", &Value::Null),
        ("HEAD", "notes", &Value::Null),
        ("GET", "notes/_doc/a%2Fb?_source=false", &Value::Null),
        ("GET", "notes/_count?pretty", &none),
        ("GET", "_cat/indices?h=index&format=yaml", &Value::Null),
        ("GET", "nope/_search", &Value::Null),
        ("PATCH", "_cluster/health", &Value::Null),
        ("POST", "_plugins/_ml/_train/kmeans", &none),
    ] {
        let [direct, relayed] = [node.api, &masthand.api].map(|api| api.send(method, uri, body).unwrap());
        assert_eq!(
            (relayed.status, relayed.headers.get("content-type"), &relayed.text),
            (direct.status, direct.headers.get("content-type"), &direct.text)
        );
    }
}

#[test]
fn a_reply_is_streamed_and_the_callers_headers_travel() {
    let cluster = Mock::silent();
    let masthand = Masthand::start(&cluster.url);
    let request = masthand.api.with_login("ana", "pw").request("GET", "big", &Value::Null).unwrap();
    let asking = std::thread::spawn(|| {
        request.header("X-Opaque-Id", "7").header("Connection", "x-hop").header("X-Hop", "1").send().unwrap()
    });
    let (received, mut connection) = cluster.next();
    assert!(
        received.contains("authorization: Basic YW5hOnB3") && received.contains("x-opaque-id: 7"),
        "{received}"
    );
    assert!(!received.contains("x-hop") && !received.contains("transfer-encoding"), "{received}");

    connection.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nfirst").unwrap();
    let mut response = asking.join().unwrap();
    let mut start = [0; 5];
    response.read_exact(&mut start).unwrap();
    assert_eq!(&start, b"first");
    drop(connection);
    assert!(response.read_to_end(&mut Vec::new()).is_err(), "a reply that was cut off must not look whole");
}

#[test]
fn read_only_covers_it() {
    let masthand = Masthand::start_with(sample_node().url(), &["--read-only"]);
    for (method, uri) in [
        ("PUT", "new"),
        ("GET", "_flush"),
        ("POST", "_search/../new/_doc"),
        ("POST", "_search/scroll/..%2F/x/y"),
    ] {
        Answer(masthand.api.send(method, uri, &Value::Null).unwrap()).fails(403, "--read-only");
    }
    masthand.api.ok("POST", "shop-logs/_count", &json!({})).unwrap();
    masthand.register(json!([]));
}

#[test]
fn faults_get_the_standard_envelope() {
    let cluster = Mock::silent();
    let masthand = Masthand::start_with(&cluster.url, &["--pass-through-timeout", "200ms"]);
    let send =
        |masthand: &Masthand, method, uri| Answer(masthand.api.send(method, uri, &Value::Null).unwrap());
    send(&masthand, "GET", "slow").fails(504, "--pass-through-timeout");
    send(&masthand, "PUT", "slow").fails(500, "A write may have been applied");
    send(&masthand, "GET", "_masthand/nope").fails(400, "no handler found");
    send(&Masthand::start(NOWHERE), "GET", "/").fails(503, "Cannot connect");
}
