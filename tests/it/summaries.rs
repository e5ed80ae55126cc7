//! The tools that answer in sentences, and how forgiving they and `SearchIndexTool` are of a small model.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn the_first_line_has_the_total() {
    let masthand = Masthand::start(sample_node().url());
    for (tool, parameters, start) in [
        ("AlertSummaryTool", json!({}), "Found 7 alerts."),
        (
            "AlertSummaryTool",
            json!({"state": "Active", "severity": "all", "monitor": "checkout"}),
            "Found 1 active alert from",
        ),
        ("AnomalySummaryTool", json!({"detector": "*", "min_grade": 0}), "Found 5 anomalies."),
        (
            "AnomalySummaryTool",
            json!({"detector": "Checkout Latency", "min_grade": "0.8"}),
            "Found 1 anomaly with",
        ),
        (
            "DocumentSummaryTool",
            json!({"index": "shop-logs", "filter": "level:error AND status>=500"}),
            "Found 37 documents",
        ),
        ("IndexSummaryTool", json!({"index": "shop-logs"}), "shop-logs has 7 fields: @timestamp (date), "),
        ("MonitorSummaryTool", json!({}), "Found 5 monitors: "),
        ("DetectorSummaryTool", json!({}), "Found 3 detectors: "),
        ("NodeSummaryTool", json!({}), "The cluster devcluster has 1 node"),
        ("ProblemSummaryTool", json!({}), "The cluster's health is green, and the first of its "),
    ] {
        let text = masthand.run(json!([{"type": tool}]), parameters).text();
        assert!(text.starts_with(start), "{text}");
    }
}

#[test]
fn a_filter_that_was_made_up_does_not_look_like_nothing() {
    let masthand = Masthand::start(sample_node().url());
    for (tool, parameters, words) in [
        ("AlertSummaryTool", json!({"monitor": "my monitor"}), "covers every monitor. Found 7 alerts."),
        ("AlertSummaryTool", json!({"severity": "4"}), "Without a filter there are 7 alerts"),
        ("AlertSummaryTool", json!({"state": "active", "monitor": "order queue"}), "there are 7 alerts"),
        (
            "AlertSummaryTool",
            json!({"period": "1s"}),
            "Found 0 alerts that started in the last 1 s. 4 alerts had started earlier",
        ),
        (
            "AnomalySummaryTool",
            json!({"period": "1s"}),
            "there are 5. Not known to be running: card-declines.",
        ),
        (
            "AlertSummaryTool",
            json!({"monitor": "nightly", "period": "1s", "state": "active"}),
            "that monitor has 1 alert",
        ),
        (
            "AlertSummaryTool",
            json!({"monitor": "disk", "state": "active"}),
            "Not counted: 1 alert, acknowledged",
        ),
        ("AnomalySummaryTool", json!({"max_grade": 0.61}), "Found 2 anomalies with a grade of at most 0.61."),
        ("DocumentSummaryTool", json!({"index": "shop-logs", "filter": "level:loud"}), "it has 720"),
    ] {
        let text = masthand.run(json!([{"type": tool}]), parameters).text();
        assert!(text.contains(words), "{text}");
    }
    masthand.tool("DocumentSummaryTool", json!({"index": "nope"})).fails(404, "The indexes are ");
}

#[test]
fn all_indexes_include_data_streams_whatever_their_time_field() {
    let node = scratch_node();
    let template = json!({"index_patterns": ["stream"], "data_stream": {}});
    node.api.ok("PUT", "_index_template/stream", &template).unwrap();
    let now = jiff::Timestamp::now().to_string();
    node.api.ok("POST", "stream/_doc?refresh", &json!({"@timestamp": now})).unwrap();
    node.api.ok("POST", "plain/_doc?refresh", &json!({"placed": now})).unwrap();
    let parameters = json!({"index": "all", "period": "1h"});
    let text = Masthand::start(node.api.url()).tool("DocumentSummaryTool", parameters).text();
    assert!(text.contains("Found 2 documents in all indexes") && text.contains("plain (1)"), "{text}");
}

#[test]
fn conditions_count_what_they_say_or_are_refused() {
    let masthand = Masthand::start(sample_node().url());
    let count =
        |filter| masthand.tool("DocumentSummaryTool", json!({"index": "shop-logs", "filter": filter}));
    for (filter, documents) in [
        ("service:search OR service:catalog", 480),
        ("service:(search OR catalog)", 480),
        ("level=ERROR, service=checkout", 37),
        ("-level:INFO", 37),
        ("NOT level:INFO", 37),
        ("level<>INFO", 37),
        ("message:spac*", 37),
        ("message:*", 720),
        ("no space left", 37),
    ] {
        let text = count(filter).text();
        assert!(text.contains(&format!("Found {documents} documents")), "{text}");
    }
    for filter in ["status:[500 TO 599]", "status=>5", "colour:red"] {
        count(filter).fails(400, "Call it again");
    }
}

#[test]
fn a_condition_sees_nested_fields_and_takes_a_path_as_it_is() {
    let node = scratch_node();
    let properties = json!({"path": {"type": "keyword"}, "items": {"type": "nested"}});
    node.api.ok("PUT", "carts", &json!({"mappings": {"properties": properties}})).unwrap();
    node.api
        .ok("POST", "carts/_doc?refresh", &json!({"path": r"logs\today", "items": [{"price": 5}]}))
        .unwrap();
    let masthand = Masthand::start(node.api.url());
    for (filter, found) in [("items.price:>4", 1), ("NOT items.price:5", 0), (r"path:logs\today", 1)] {
        let text = masthand.tool("DocumentSummaryTool", json!({"index": "carts", "filter": filter})).text();
        assert!(text.contains(&format!("Found {found} document")), "{text}");
    }
}

#[test]
fn no_summary_says_none_of_a_cluster_that_is_down() {
    let masthand = Masthand::start(NOWHERE);
    for kind in ["Alert", "Anomaly", "Detector", "Document", "Index", "Monitor", "Node", "Problem"] {
        let step = json!({"type": format!("{kind}SummaryTool")});
        assert_eq!(masthand.run(json!([step]), json!({"index": "a"})).0.status, 503, "{kind}");
    }
}

#[test]
fn a_search_takes_a_bare_clause_and_advises_on_dates() {
    let masthand = Masthand::start(sample_node().url());
    let search =
        |query: Value| masthand.tool("SearchIndexTool", json!({"index": "shop-logs", "query": query}));
    assert_eq!(search(json!({"term": {"level": "ERROR"}, "size": 0})).data()["total"], 37);
    search(json!({"range": {"@timestamp": {"gte": "02/03/2026"}}}))
        .fails(400, "Write the date in that format");
}
