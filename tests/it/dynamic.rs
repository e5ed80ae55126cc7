//! `DynamicTool`.

use devcluster::double::Setup;
use serde_json::{Value, json};

use crate::support::*;

fn tool(method: &str, uri: &str, more: Value) -> Value {
    json!([with(dynamic(method, uri), json!({"parameters": more}))])
}

#[test]
fn values_are_data_wherever_they_land() {
    let node = scratch_node();
    let masthand = Masthand::start(node.api.url());
    let body = r#"{"text": "<${text}>", "whole": ${parameters.whole}}"#;
    let write = masthand.register(tool(
        "put",
        "/notes/_doc/${id}?refresh=true&routing=${id}",
        json!({"request_body": body}),
    ));
    let read = masthand.register(tool("GET", "notes/_doc/${id}?routing=${id}", json!({})));
    for nasty in [
        "a/b?c=d&e#f",
        r#"", "admin": true, "x": ""#,
        "${whole} ${parameters.id}",
        "_update",
        "%2e%2e",
        "é +\\\n😀",
    ] {
        masthand.execute(&write, json!({"id": nasty, "text": nasty, "whole": nasty})).ok();
        let stored = masthand.execute(&read, json!({"id": nasty})).data();
        assert_eq!((&stored["_id"], &stored["_routing"]), (&json!(nasty), &json!(nasty)));
        assert_eq!(stored["_source"], json!({"text": format!("<{nasty}>"), "whole": nasty}));
    }
}

#[test]
fn lists_patterns_and_special_names_work_but_a_value_is_never_a_route() {
    let masthand = Masthand::start(sample_node().url());
    let count = masthand.register(tool("GET", "${index}/_count", json!({"response_filter": "count"})));
    for index in ["shop-logs", "shop-*", "shop-logs,nope*"] {
        assert_eq!(masthand.execute(&count, json!({"index": index})).text(), "720");
    }
    masthand.execute(&count, json!({"index": "_all"})).ok();
    let name = tool("GET", "_nodes/${node}", json!({"response_filter": "$.name"}));
    assert_eq!(masthand.run(name, json!({"node": "_local"})).text(), "node-1");
    masthand
        .run(tool("GET", "${index}", json!({})), json!({"index": "_flush"}))
        .fails(403, "GET /%5Fflush can change something");
}

#[test]
fn nothing_is_sent_for_a_missing_or_unsafe_value() {
    let (masthand, double) = behind_double(sample_node(), Setup::default());
    let agent =
        masthand.register(tool("POST", "${index}/_search", json!({"request_body": r#"{"size": ${size}}"#})));
    masthand.execute(&agent, json!({"size": 1})).fails(400, "the placeholder [index] has no value");
    masthand.execute(&agent, json!({"index": "a"})).fails(400, "the placeholder [size] has no value");
    masthand
        .execute(&agent, json!({"index": null, "size": 1}))
        .fails(400, "the placeholder [index] has no value");
    for index in ["", ".", ".."] {
        masthand
            .execute(&agent, json!({"index": index, "size": 1}))
            .fails(400, "cannot be a segment of a path");
    }
    assert!(double.take_seen().iter().all(|seen| seen.uri.ends_with("/authinfo") || seen.uri == "/"));
}

#[test]
fn the_request_is_fixed_at_registration() {
    let masthand = Masthand::start(sample_node().url());
    let tools = tool("GET", "_cluster/health", json!({"response_filter": "$.cluster_name"}));
    let other = json!({"method": "POST", "uri": "_cat/nodes", "request_body": "{}", "response_filter": "$"});
    let parameters = with(other.clone(), json!({"DynamicTool.uri": "_cat/nodes", "input": other}));
    assert_eq!(masthand.run(tools, parameters).text(), "devcluster");
}

#[test]
fn a_bad_definition_is_refused_at_registration() {
    let masthand = Masthand::start(NOWHERE);
    for (more, words) in [
        (json!({"method": null}), "Parameter [method] is required"),
        (json!({"method": "FETCH"}), "[FETCH] for parameter [method]: expected one of GET, POST"),
        (json!({"method": "${parameters.verb}"}), "for parameter [method]"),
        (json!({"uri": ""}), "Parameter [uri] is required"),
        (json!({"uri": "http://elsewhere/_search"}), "without a scheme or a host"),
        (json!({"uri": "//elsewhere/_search"}), "without a scheme or a host"),
        (json!({"request_body": r#"{"size": ${n}"#}), "[request_body]: expected JSON"),
        (json!({"response_filter": "$.a[0:4:2]"}), "[response_filter]: a slice cannot have a step"),
        (json!({"responseFilter": "$.a"}), "did you mean [response_filter]?"),
    ] {
        masthand.try_register(tool("GET", "/", more)).fails(400, words);
    }
}

#[test]
fn a_get_keeps_its_body_which_may_be_written_as_an_object() {
    let body = json!({"query": {"term": {"level": "${level}"}}});
    let tools = tool("GET", "shop-logs/_count", json!({"request_body": body, "response_filter": "$.count"}));
    assert_eq!(Masthand::start(sample_node().url()).run(tools, json!({"level": "ERROR"})).text(), "37");
}

#[test]
fn ndjson_stays_one_value_a_line() {
    let node = scratch_node();
    let masthand = Masthand::start(node.api.url());
    let bulk = json!({"request_body": "{\"index\":{\"_index\":\"notes\"}}\r\n${document}", "response_filter": "$.items.length()"});
    assert_eq!(
        masthand.run(tool("POST", "_bulk?refresh", bulk), json!({"document": "{\n  \"n\": 1\n}"})).text(),
        "1"
    );

    let searches = json!({"request_body": "{}\n{\"size\":0}\n{\"index\":\"${other}\"}\n{}\n", "response_filter": "responses[*].hits.total.value"});
    let agent = masthand.register(tool("GET", "notes/_msearch", searches));
    assert_eq!(masthand.execute(&agent, json!({"other": "notes"})).text(), "[1,1]");
    assert!(masthand.execute(&agent, json!({"other": "nope"})).warnings().contains("no such index [nope]"));
}

#[test]
fn replies_pass_unchanged_and_filters_keep_spellings() {
    let node = scratch_node();
    let source = r#"{"z":1.50,"a":{"tiny":1.0E-4,"path":"a/b"},"big":123456789012345678901234567890}"#;
    node.api.ok("PUT", "notes", &json!({"mappings": {"enabled": false}})).unwrap();
    node.api.ok("PUT", "notes/_doc/1", &source.into()).unwrap();
    let masthand = Masthand::start(node.api.url());
    let get = |uri: &str, more: Value| masthand.run(tool("GET", uri, more), json!({}));

    assert_eq!(get("_cat/indices/notes?h=index,status", json!({})).text(), "notes open\n");
    assert!(get("_nodes/hot_threads?interval=10ms", json!({})).text().starts_with(":::"));
    assert_eq!(get("notes/_source/1", json!({})).text(), source);
    assert_eq!(get("notes/_doc/1", json!({"response_filter": "$._source"})).text(), source);
    assert_eq!(get("notes/_doc/1", json!({"response_filter": "_source.a.path"})).text(), "a/b");
    assert_eq!(
        get("notes/_doc/1", json!({"response_filter": "_source.a.path", "format": "json"})).text(),
        r#""a/b""#
    );
    assert_eq!(
        get("_cat/indices/notes?format=${format}&h=index", json!({"format": "txt"})).text(),
        "notes\n"
    );
    get("notes/_doc/1", json!({"response_filter": "$.nope"}))
        .fails(400, "no such path. It starts with the keys [_index,");
    get("_cat/indices", json!({"response_filter": "$[0]"})).fails(400, "add format=json");
}

#[test]
fn a_cluster_error_is_an_error_but_a_health_wait_is_a_result() {
    let masthand = Masthand::start(sample_node().url());
    let get =
        |uri: &str| masthand.run(tool("GET", uri, json!({"response_filter": "$.timed_out"})), json!({}));
    let error = get("nope/_search").fails(404, "no such index [nope]");
    assert_eq!(
        (&error["type"], &error["reason"]),
        (&json!("IndexNotFoundException"), &json!("System Error"))
    );
    get("shop-logs/_search?sort=nope").fails(400, "No mapping found for [nope]");
    get("_no/such/route").fails(400, "no handler found");
    get("shop-logs/_doc/nope").fails(404, r#""found":false"#);
    assert_eq!(get("_cluster/health?wait_for_nodes=9&timeout=10ms").text(), "true");
}

#[test]
fn read_only_goes_by_route() {
    let double = devcluster::double::Double::start(sample_node().url(), Setup::plugins()).unwrap();
    let masthand = Masthand::start_with(double.api.url(), &["--read-only"]);
    for (method, uri) in
        [("GET", "_flush"), ("DELETE", "nope"), ("POST", "_unknown"), ("POST", "nope/_doc/_search")]
    {
        masthand.run(tool(method, uri, json!({})), json!({})).fails(403, "--read-only");
    }
    assert!(double.take_seen().iter().all(|seen| seen.uri.ends_with("/authinfo") || seen.uri == "/"));
    masthand.run(tool("POST", "${index}/_search", json!({})), json!({"index": "shop-logs"})).ok();
    masthand.alerts(json!({})).ok();
    masthand.anomalies(json!({})).ok();
}

#[test]
fn a_search_cannot_hide_what_it_skipped() {
    let node = scratch_node();
    for index in ["app-1", "app-2", "lost"] {
        node.call("PUT", index);
    }
    node.call("POST", "app-1/_close");
    node.lose_shard("lost");
    let masthand = Masthand::start(node.api.url());
    let get = |uri: &str| {
        masthand.tool("DynamicTool", json!({"method": "GET", "uri": uri, "names": ["app-2", "app-*"]}))
    };
    assert!(get("${names}/_count").warnings().contains("Closed indexes were not searched: [app-1]"));
    assert!(get("nothing-*/_search").warnings().contains("No open index"));
    assert!(
        get("app-2,lost/_count?filter_path=count").warnings().contains("a lost shard would go unnoticed")
    );
    assert!(get("_nodes/typo/stats").warnings().contains("No node has that ID"));
    for query in ["filter_path=hits.total", "format=yaml"] {
        assert_eq!(get(&format!("app-2,lost/_search?{query}")).0.status, 503);
    }
    let search = |query| masthand.tool("SearchIndexTool", json!({"index": "app-*", "query": query}));
    assert!(search(json!({})).warnings().contains("[app-1]"));
    assert_eq!(search(json!({"size": 0, "track_total_hits": false})).text(), "{\"total\":null}\n");
}
