//! The tools for monitors, detectors and indexes.

use devcluster::sample::{self, indexes};
use serde_json::{Value, json};

use crate::support::*;

fn json_of(masthand: &Masthand, tool: &str, parameters: Value) -> Answer {
    masthand.tool(tool, with(json!({"format": "json"}), parameters))
}

#[test]
fn monitors() {
    both_ways(sample_node(), |masthand| {
        for (parameters, expected) in [
            (json!({}), "m-checkout m-disk m-backup m-queue m-latency"),
            (json!({"monitorId": "m-disk"}), "m-disk"),
            (json!({"monitorName": "nightly backup"}), "m-backup"),
            (json!({"monitorNamePattern": "*c?"}), "m-latency"),
            (json!({"enabled": "FALSE"}), "m-queue"),
            (json!({"hasTriggers": false}), ""),
            (json!({"indices": "shop-logs", "hasTriggers": true}), "m-checkout m-latency"),
            (json!({"indices": ["*-metrics*"]}), "m-disk m-queue"),
            (
                json!({"sortString": "name.keyword", "sortOrder": "desc", "size": 2, "startIndex": 1}),
                "m-queue m-backup",
            ),
            (json!({"sortString": "monitor.last_update_time", "sortOrder": "desc", "size": 1}), "m-queue"),
        ] {
            assert_eq!(
                json_of(masthand, "SearchMonitorsTool", parameters.clone()).column("id"),
                expected,
                "{parameters}"
            );
        }
        let expected = format!(
            "Monitors=[{{id=m-queue,name=order queue depth,type=query_level_monitor,enabled=false,enabledTime=null,lastUpdateTime={}}}]TotalMonitors=5",
            minutes_ago(20)
        );
        assert_eq!(masthand.tool("SearchMonitorsTool", json!({"size": 1, "startIndex": 3})).text(), expected);
    });
}

#[test]
fn detectors() {
    both_ways(sample_node(), |masthand| {
        for (parameters, expected) in [
            (json!({}), "d-declines d-latency d-disk"),
            (json!({"detectorName": "card-declines"}), "d-declines"),
            (json!({"detectorNamePattern": "c*", "sortOrder": "desc"}), "d-latency d-declines"),
            (json!({"indices": "host-metrics-*"}), "d-disk"),
            (json!({"highCardinality": false, "lastUpdateTime": "now-1d"}), "d-declines"),
            (json!({"running": true, "size": 1}), "d-latency"),
            (json!({"failed": true}), "d-declines"),
            (json!({"failed": false}), "d-latency d-disk"),
            (json!({"disabled": true}), ""),
        ] {
            assert_eq!(
                json_of(masthand, "SearchAnomalyDetectorsTool", parameters.clone()).column("id"),
                expected,
                "{parameters}"
            );
        }
        let expected = format!(
            "AnomalyDetectors=[{{id=d-declines,name=card-declines,type=SINGLE_ENTITY,description=Watches declines,\
             index=[payments],lastUpdateTime={}}}]TotalAnomalyDetectors=3",
            minutes_ago(300)
        );
        assert_eq!(masthand.tool("SearchAnomalyDetectorsTool", json!({"size": 1})).text(), expected);
    });
}

#[test]
fn a_detector_that_says_running_while_storing_errors_has_failed() {
    let node = scratch_node().with_sample();
    node.api
        .load([with(
            sample::result(indexes::RESULTS, "d-disk", *NOW, 0.0),
            json!({"_source": {"error": "no such index"}}),
        )])
        .unwrap();
    both_ways(node.api, |masthand| {
        let failed = json_of(masthand, "SearchAnomalyDetectorsTool", json!({"failed": true}));
        assert_eq!(failed.column("state"), "failed failing");
        assert_eq!(failed.data()["detectors"][1]["error"], "no such index");
    });
}

#[test]
fn a_detector_is_failing_only_after_several_intervals_without_data() {
    let node = scratch_node().with_sample();
    let empty = |minutes| {
        let error = json!({"_source": {"error": "No data in current window between 1 and 2 for d-latency"}});
        with(sample::result(indexes::RESULTS, "d-latency", minutes_ago(minutes), 0.0), error)
    };
    for (minutes, state) in [(5..6, "running"), (1..5, "failing")] {
        node.api.load(minutes.map(empty)).unwrap();
        both_ways(node.api, |masthand| {
            let found =
                json_of(masthand, "SearchAnomalyDetectorsTool", json!({"detectorName": "checkout-latency"}));
            assert_eq!(found.column("state"), state);
        });
    }
}

#[test]
fn no_monitors_or_detectors_is_said_only_when_known() {
    let node = scratch_node();
    let cases = [
        ("SearchMonitorsTool", indexes::MONITORS, "Monitors"),
        ("SearchAnomalyDetectorsTool", indexes::DETECTORS, "AnomalyDetectors"),
    ];
    for (tool, index, name) in cases {
        both_ways(node.api, |masthand| {
            assert_eq!(masthand.tool(tool, json!({})).text(), format!("{name}=[]Total{name}=0"))
        });
        indexes::create(node.api, index).unwrap();
        node.call("POST", &format!("{index}/_close"));
        both_ways(node.api, |masthand| drop(masthand.tool(tool, json!({})).fails(503, "is closed")));
    }
}

#[test]
fn indexes_are_listed_as_the_cluster_sizes_them_and_a_cut_is_said() {
    let masthand = Masthand::start(sample_node().url());
    let row = || {
        let columns = "health,status,index,uuid,pri,rep,docs.count,docs.deleted,store.size,pri.store.size";
        let line =
            sample_node().ok("GET", &format!("_cat/indices/shop-logs?h={columns}"), &Value::Null).unwrap();
        format!("\n1,{}\n", line.as_str().unwrap().split_whitespace().collect::<Vec<_>>().join(","))
    };
    // A flush can change the size between two looks.
    let (before, biggest, after) =
        (row(), masthand.tool("CatIndexTool", json!({"sort": "Store.Size:DESC", "limit": 1})), row());
    assert!(biggest.text().ends_with(&before) || biggest.text().ends_with(&after), "{biggest:?} {before}");
    assert!(biggest.warnings().contains("1 of 3 indexes"));
    assert_eq!(
        json_of(&masthand, "ListIndexTool", json!({"sort": "docs.count:desc", "limit": 1})).column("docs"),
        "720"
    );
    let none = masthand.tool("ListIndexTool", json!({"indices": ["nope*"]})).text();
    assert_eq!(none, r#"There were no results searching the indices parameter [["nope*"]]."#);
    masthand.tool("ListIndexTool", json!({"sort": "colour"})).fails(400, "expected one of index,");
}

#[test]
fn an_index_name_is_never_a_route() {
    let masthand = Masthand::start(sample_node().url());
    masthand.tool("IndexMappingTool", json!({"index": "_flush"})).fails(403, "only reads");
    masthand.tool("IndexMappingTool", json!({"index": "_stats"})).fails(400, "Invalid index name");
    masthand
        .tool("IndexMappingTool", json!({"index": "a/../_stats?x"}))
        .fails(404, "no such index [a/../_stats?x]");
    masthand.tool("SearchIndexTool", json!({"index": [], "query": {}})).fails(400, "at least one index");
    masthand.tool("IndexMappingTool", json!({})).fails(400, "Invalid parameters for tool: IndexMappingTool");
    let mapping = json_of(&masthand, "IndexMappingTool", json!({"index": "shop-*"})).data();
    assert_eq!(mapping["indices"][0]["mappings"]["properties"]["level"]["type"], "keyword");
}

#[test]
fn searches_keep_aggregations_and_totals() {
    let masthand = Masthand::start(sample_node().url());
    let query = json!({"size": 1, "query": {"term": {"level": "${parameters.level}"}}, "aggs": {"hosts": {"cardinality": {"field": "host"}}}});
    let agent = masthand.register(json!([{"type": "SearchIndexTool", "name": "find", "parameters": {"index": "shop-logs", "query": query}}]));
    let run = |more| masthand.execute(&agent, with(json!({"level": "ERROR"}), more));
    let text = run(json!({})).text();
    assert_eq!(text.lines().nth(1), Some(r#"{"total":37,"aggregations":{"hosts":{"value":2}}}"#));
    assert_eq!(run(json!({"format": "json"})).data()["hits"][0]["_source"]["status"], 503);
    assert_eq!(run(json!({"query": r#"{"size": 0}"#})).text(), "{\"total\":720}\n");
    let raw = run(json!({"return_raw_response": true})).entries();
    assert_eq!(
        (&raw[0]["name"], &raw[0]["dataAsMap"]["hits"]["total"]["value"]),
        (&json!("find"), &json!(37))
    );
    assert!(run(json!({"index": "nope*"})).warnings().contains("No open index"));
}

#[test]
fn documents_around_one_include_ties_on_other_shards() {
    let node = scratch_node();
    let line = |index, id, time: i64| json!({"_index": index, "_id": id, "_source": {"at": time}});
    node.api
        .load([
            line("a", "middle", 20),
            line("b", "tie", 20),
            line("a", "1", 5),
            line("b", "2", 10),
            line("a", "3", 30),
            line("b", "4", 40),
        ])
        .unwrap();
    let masthand = Masthand::start(node.api.url());
    let around = |more| {
        masthand.tool(
            "SearchAroundDocumentTool",
            with(json!({"index": "a,b", "doc_id": "middle", "timestamp_field": "at", "count": 2.0}), more),
        )
    };
    assert_eq!(around(json!({"format": "json"})).column("_id"), "1 2 middle tie 3");
    assert_eq!(
        around(json!({"count": 0})).text(),
        r#"[{"_index":"a","_source":{"at":20},"_id":"middle","sort":[20,0],"_score":null}]"#
    );
    around(json!({"doc_id": "nope"})).fails(400, "Document not found: nope");
    around(json!({"timestamp_field": "when"})).fails(400, "the document has no such field");
}

#[test]
fn visualizations() {
    let node = scratch_node();
    let masthand = Masthand::start(node.api.url());
    let find = |parameters| masthand.tool("VisualizationTool", parameters);
    assert!(find(json!({"input": "cpu"})).warnings().contains("no such index [.kibana]"));
    let saved = |kind: &str, id, title| json!({"_index": ".kibana", "_id": format!("{kind}:{id}"), "_source": {"type": kind, kind: {"title": title}}});
    node.api
        .load([
            saved("visualization", 1, "CPU"),
            saved("visualization", 2, "CPU by host"),
            saved("dashboard", 3, "CPU"),
        ])
        .unwrap();
    assert_eq!(find(json!({"input": "cpu"})).text(), "Title,Id\nCPU,1\nCPU by host,2\n");
    assert!(find(json!({"input": "cpu", "size": 1})).warnings().contains("1 of 2"));
    assert_eq!(find(json!({"input": "disk"})).text(), "No Visualization found");
}
