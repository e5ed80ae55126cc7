//! The ways in which a real cluster answers 200 and "nothing" while there is something.

use devcluster::double::Setup;
use devcluster::sample::indexes::{CUSTOM_RESULTS, LIVE_ALERTS, RESULTS};
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_lost_alert_shard() {
    let node = scratch_node().with_sample();
    node.lose_shard(LIVE_ALERTS);
    let body = json!({"query": {"term": {"state": "ACTIVE"}}});
    let trap = node.api.ok("POST", ".opendistro-alerting-alert*/_search", &body).unwrap();
    assert_eq!(trap["hits"]["total"]["value"], 0, "the cluster itself answers 200 and nothing");
    both_ways(node.api, |masthand| {
        masthand.alerts(json!({"alertState": "ACTIVE"})).fails(503, "has lost a shard");
        masthand.alerts(json!({})).fails(503, LIVE_ALERTS);
    });
}

#[test]
fn a_lost_result_shard() {
    for index in [RESULTS, CUSTOM_RESULTS] {
        let node = scratch_node().with_sample();
        node.lose_shard(index);
        both_ways(node.api, |masthand| {
            drop(masthand.anomalies(json!({})).fails(503, &format!("[{index}] has lost a shard")))
        });
    }
}

#[test]
fn an_index_closed_after_a_good_answer() {
    let node = scratch_node().with_sample();
    for (index, tool) in [
        (LIVE_ALERTS, "SearchAlertsTool"),
        (RESULTS, "SearchAnomalyResultsTool"),
        (CUSTOM_RESULTS, "SearchAnomalyResultsTool"),
    ] {
        both_ways(node.api, |masthand| {
            masthand.tool(tool, json!({})).ok();
            node.call("POST", &format!("{index}/_close"));
            masthand.tool(tool, json!({})).fails(503, &format!("[{index}] is closed"));
            masthand
                .tool(tool, json!({"alertState": "ACTIVE", "detectorId": "nope"}))
                .fails(503, "is closed");
            node.call("POST", &format!("{index}/_open?wait_for_active_shards=1"));
            masthand.tool(tool, json!({})).ok();
        });
    }
}

#[test]
fn a_protected_index() {
    let protecting =
        |prefix| behind_double(sample_node(), Setup { protected_prefix: Some(prefix), ..Setup::default() });
    let (masthand, double) = protecting(".opendistro-");
    let trap = double.api.ok("POST", ".opendistro-alerting-alert*/_search", &Value::Null).unwrap();
    assert_eq!(trap["hits"]["total"]["value"], 0, "the cluster itself answers 200 and nothing");
    masthand.alerts(json!({})).fails(403, "is protected");
    masthand.anomalies(json!({})).fails(403, "is protected");

    // The history is visible, and would make a plausible answer.
    protecting(LIVE_ALERTS).0.alerts(json!({})).fails(403, &format!("[{LIVE_ALERTS}] is protected"));
}

#[test]
fn an_index_blocked_for_reading() {
    let node = scratch_node().with_sample();
    let block = |on| {
        node.api
            .ok("PUT", &format!("{LIVE_ALERTS},{RESULTS}/_settings"), &json!({"blocks.read": on}))
            .unwrap()
    };
    block(true);
    both_ways(node.api, |masthand| {
        masthand.alerts(json!({})).fails(403, "blocked by");
        masthand.anomalies(json!({})).fails(403, "blocked by");
    });
}

#[test]
fn a_search_that_timed_out_inside_the_cluster() {
    let reply = json!({"timed_out": true, "_shards": {"total": 1, "successful": 1}, "hits": {"total": {"value": 0}, "hits": []}});
    let cluster = Mock::replying(200, &reply.to_string());
    Masthand::start(&cluster.url).alerts(json!({})).fails(504, "timed out inside the cluster");
}

#[test]
fn alerts_of_ppl_monitors_are_said_to_be_missing() {
    let node = scratch_node();
    node.call("PUT", ".opensearch-alerting-v2-alerts");
    both_ways(node.api, |masthand| assert!(masthand.alerts(json!({})).warnings().contains("PPL monitors")));
}

#[test]
fn a_filter_cannot_hide_a_lost_shard_from_dynamic_tool() {
    let node = scratch_node().with_sample();
    node.lose_shard(LIVE_ALERTS);
    let masthand = Masthand::start(node.api.url());
    let count = |uri| {
        masthand
            .tool("DynamicTool", json!({"method": "GET", "uri": uri, "response_filter": "hits.total.value"}))
    };
    count(".opendistro-alerting-alert*/_search?q=state:ACTIVE").fails(503, "Only 1 of 2 shards answered");
    let partial =
        count(".opendistro-alerting-alert*/_search?q=state:ACTIVE&allow_partial_search_results=true");
    assert_eq!(partial.text(), "0");
    assert!(partial.warnings().contains("Only 1 of 2 shards answered"));
}
