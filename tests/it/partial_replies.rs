//! Replies that hold only part of the truth, each of which has to come with a note or an error.

mod remotes;

use devcluster::double::{Double, Security, Setup};
use devcluster::sample::{self, indexes};
use serde_json::{Value, json};

use crate::support::*;

fn get(masthand: &Masthand, uri: &str) -> Answer {
    masthand.tool("DynamicTool", json!({"method": "GET", "uri": uri}))
}

#[track_caller]
fn is_noted(answer: &Answer, words: &str) {
    assert!(answer.warnings().contains(words), "wanted a note with [{words}], got {answer:?}");
}

#[test]
fn a_search_string_that_is_not_a_query() {
    both_ways(sample_node(), |masthand| {
        is_noted(
            &masthand.alerts(json!({"searchString": "state:ACTIVE AND (severity:1"})),
            "not a valid query",
        );
    });
}

#[test]
fn a_cluster_without_the_plugins() {
    let node = scratch_node();
    let masthand = Masthand::start(node.api.url());
    for tool in
        ["SearchAlertsTool", "SearchMonitorsTool", "SearchAnomalyResultsTool", "SearchAnomalyDetectorsTool"]
    {
        is_noted(&masthand.tool(tool, json!({})), "not installed");
    }
}

#[test]
fn statistics_without_a_shard() {
    let failure = json!({"reason": {"type": "io_exception", "reason": "disk gone"}});
    let shards = json!({"total": 2, "successful": 1, "failed": 1, "failures": [failure]});
    let cluster = Mock::replying(200, &json!({"_shards": shards}).to_string());
    is_noted(&get(&Masthand::start(&cluster.url), "logs/_stats"), "1 of 2 shards failed");

    let node = scratch_node();
    let masthand = Masthand::start(node.api.url());
    node.call("PUT", "logs");
    assert_eq!(get(&masthand, "logs/_stats").warnings(), "", "a replica without a node hides nothing");
    node.lose_shard("logs");
    is_noted(&get(&masthand, "logs/_stats"), "lost shards of [logs]");
}

#[test]
fn a_search_that_skipped_a_remote_cluster() {
    let searched = |found: usize| {
        let reply = json!({
            "timed_out": false,
            "_shards": {"total": 1, "successful": 1},
            "_clusters": {"total": 2, "successful": 1, "skipped": 1},
            "hits": {"total": {"value": found}, "hits": []},
        });
        let cluster = Mock::replying(200, &reply.to_string());
        let masthand = Masthand::start(&cluster.url);
        let by_tool = masthand.tool("SearchIndexTool", json!({"index": "logs", "query": {"size": 0}}));
        [get(&masthand, "logs,eu:logs/_search"), by_tool]
    };
    for answer in searched(5) {
        is_noted(&answer, "1 of 2 clusters did not answer");
    }
    for answer in searched(0) {
        answer.fails(503, "1 of 2 clusters did not answer");
    }
}

#[test]
fn a_reply_that_hides_or_only_hints_at_what_it_lacks() {
    let no_shards = json!({"_shards": {"total": 0, "successful": 0}, "hits": {"hits": []}});
    for (uri, reply, words) in [
        ("logs/_stats?filter_path=_all", json!({"_all": {}}), "leaves out _shards"),
        (
            "eu:logs/_search?filter_path=hits.total",
            json!({"hits": {"total": {"value": 0}}}),
            "skipped remote cluster",
        ),
        ("logs/_search", no_shards.clone(), "No open index"),
        ("_msearch", json!({"responses": [no_shards]}), "names no open index"),
        ("logs/_delete_by_query", json!({"timed_out": true, "deleted": 3}), "only part of it was done"),
    ] {
        let cluster = Mock::replying(200, &reply.to_string());
        is_noted(&get(&Masthand::start(&cluster.url), uri), words);
    }
}

#[test]
fn a_refused_check_for_closed_indexes() {
    let (mut masthand, _double) = behind_double(sample_node(), Setup::secured(crate::secured::security()));
    let nothing = json!({"index": "shop-*", "query": {"query": {"match_none": {}}}});
    is_noted(
        &masthand.login("readall").tool("SearchIndexTool", nothing),
        "Could not check for closed indexes",
    );
}

#[test]
fn fields_that_are_refused_in_silence_are_not_a_missing_index() {
    let (masthand, double) = behind_double(sample_node(), Setup::plugins());
    double.stage("/shop-logs/_field_caps", 200, json!({"indices": [], "fields": {}}));
    let range =
        json!({"index": "shop-logs", "selectionTimeRangeStart": "now-1d", "selectionTimeRangeEnd": "now"});
    masthand.tool("DataDistributionTool", range).fails(403, "indices:data/read/field_caps*");
}

#[test]
fn models_of_a_cluster_that_cannot_answer() {
    let cluster = Mock::replying(503, r#"{"error": {"type": "x", "reason": "busy"}}"#);
    let masthand = Masthand::start(&cluster.url);
    for route in ["models/_search", "connectors/_search", "model_groups/_search"] {
        is_noted(&masthand.ml("POST", route, json!({"query": {"match_all": {}}})), "could not be asked");
    }
}

#[test]
fn documents_around_one_beside_a_closed_index() {
    let node = scratch_node();
    let line = |index| json!({"_index": index, "_id": index, "_source": {"at": 1}});
    node.api.load([line("logs-1"), line("logs-2")]).unwrap();
    node.call("POST", "logs-1/_close");
    let around = json!({"index": "logs-*", "doc_id": "logs-2", "timestamp_field": "at", "count": 1});
    is_noted(&Masthand::start(node.api.url()).tool("SearchAroundDocumentTool", around), "[logs-1]");
}

#[test]
fn a_count_of_a_pattern_beside_a_closed_index() {
    let node = scratch_node();
    node.api.load(["logs-1", "logs-2"].map(|index| json!({"_index": index, "_source": {}}))).unwrap();
    node.call("POST", "logs-1/_close");
    let masthand = Masthand::start(node.api.url());
    is_noted(&get(&masthand, "logs-*/_count"), "Closed indexes were not searched: [logs-1]");
    assert_eq!(get(&masthand, "logs-*/_count?expand_wildcards=open").warnings(), "");
}

#[test]
fn a_failing_step_keeps_the_notes_of_earlier_ones() {
    let masthand = Masthand::start(sample_node().url());
    let slip = json!({"type": "SearchAlertsTool", "parameters": {"monitorId": "m-chekout"}});
    let answer = masthand.run(json!([slip, dynamic("GET", "missing/_doc/1")]), json!({}));
    answer.fails(404, "missing");
    is_noted(&answer, "m-chekout");
    assert!(answer.0.json()["error"]["notes"][0].as_str().unwrap().contains("m-chekout"));
}

#[test]
fn a_failing_detector_whose_results_are_refused_in_silence_is_not_running() {
    let node = scratch_node().with_sample();
    let detectors =
        Masthand::start(node.api.url()).tool("SearchAnomalyDetectorsTool", json!({"format": "json"})).data();
    let is_custom = |detector: &&Value| detector.to_string().contains("opensearch-ad-plugin-result");
    let custom = detectors["detectors"].as_array().unwrap().iter().find(is_custom).expect("a custom index");
    let start = json!({"script": "ctx._source.state = 'RUNNING'; ctx._source.error = ''"});
    node.api
        .ok("POST", &format!("{}/_update_by_query?refresh=true", indexes::DETECTOR_TASKS), &start)
        .unwrap();
    let result = sample::result(indexes::CUSTOM_RESULTS, custom["id"].as_str().unwrap(), *NOW, 0.0);
    node.api.load([with(result, json!({"_source": {"error": "no such index"}}))]).unwrap();

    let security = Security { refuse_silently: true, ..crate::secured::security() };
    let double = Double::start(node.api.url(), Setup::secured(security)).unwrap();
    let mut masthand = Masthand::start(double.api.url());
    let running = json!({"running": true, "format": "json"});
    masthand
        .login("reader")
        .tool("SearchAnomalyDetectorsTool", running)
        .fails(403, "indices:data/read/search");
}
