//! The ways in which a real cluster answers 200 and "nothing" while there is something.

use devcluster::double::Setup;
use devcluster::sample::indexes::{
    ALERT_HISTORY, CUSTOM_RESULTS, DETECTOR_TASKS, LIVE_ALERTS, MONITORS, RESULTS,
};
use devcluster::sample::{alert, result};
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
    for (index, detector) in [(RESULTS, None), (CUSTOM_RESULTS, Some("d-declines"))] {
        let node = scratch_node().with_sample();
        node.lose_shard(index);
        both_ways(node.api, |masthand| {
            drop(
                masthand
                    .anomalies(json!({"detectorId": detector}))
                    .fails(503, &format!("[{index}] has lost a shard")),
            )
        });
    }
}

#[test]
fn an_index_closed_after_a_good_answer() {
    let node = scratch_node().with_sample();
    for (index, tool, question) in [
        (LIVE_ALERTS, "SearchAlertsTool", json!({})),
        (RESULTS, "SearchAnomalyResultsTool", json!({})),
        (CUSTOM_RESULTS, "SearchAnomalyResultsTool", json!({"detectorId": "d-declines"})),
    ] {
        both_ways(node.api, |masthand| {
            masthand.tool(tool, json!({})).ok();
            node.call("POST", &format!("{index}/_close"));
            masthand.tool(tool, question.clone()).fails(503, &format!("[{index}] is closed"));
            masthand
                .tool(tool, json!({"alertState": "ACTIVE", "detectorId": "nope"}))
                .fails(503, "is closed");
            node.call("POST", &format!("{index}/_open?wait_for_active_shards=1"));
            masthand.tool(tool, json!({})).ok();
        });
    }
}

#[test]
fn an_archive_of_alerts_matters_only_where_it_may_hold_a_match() {
    let archive = ".opendistro-alerting-alert-history-2025.12.01-1";
    for is_closed in [true, false] {
        let node = scratch_node().with_sample();
        node.create(
            archive,
            [with(alert("old", "COMPLETED", 0, json!({"end_time": 1})), json!({"_index": archive}))],
        );
        if is_closed {
            node.call("POST", &format!("{archive}/_close"));
        } else {
            node.lose_shard(archive);
        }
        both_ways(node.api, |masthand| {
            for (question, total) in [
                (json!({"alertState": "ACTIVE"}), 2),
                (json!({"alertState": "ACTIVE", "severityLevel": 5}), 0),
                (json!({"alertState": "COMPLETED", "startTime": "now-2h"}), 1),
            ] {
                let answer = masthand.alerts(question);
                assert_eq!((answer.data()["total"].take(), answer.warnings()), (json!(total), String::new()));
            }
            let all = masthand.alerts(json!({}));
            assert!(all.data()["total"] == 7 && all.warnings().contains(archive), "{all:?}");
            masthand.alerts(json!({"alertIds": ["old"]})).fails(503, archive);
            let lately = masthand.alerts(json!({"alertIds": ["old"], "startTime": "now-2h"}));
            assert!(lately.data()["total"] == 0 && lately.warnings().contains("older than the range"));
        });
    }
}

#[test]
fn the_newest_history_and_the_live_index_each_hold_only_some_states() {
    let node = scratch_node().with_sample();
    for (index, held, not_held) in
        [(ALERT_HISTORY, "COMPLETED", "ACTIVE"), (LIVE_ALERTS, "ACTIVE", "COMPLETED")]
    {
        node.call("POST", &format!("{index}/_close"));
        both_ways(node.api, |masthand| {
            masthand.alerts(json!({"alertState": held, "startTime": "now-1h"})).fails(503, index);
            let others = masthand.alerts(json!({"alertState": not_held}));
            assert_eq!((others.data()["total"].take(), others.warnings()), (json!(2), String::new()));
        });
        node.call("POST", &format!("{index}/_open?wait_for_active_shards=1"));
    }
}

#[test]
fn one_detectors_closed_index_does_not_block_the_others() {
    let node = scratch_node().with_sample();
    let archive = ".opendistro-anomaly-results-history-2025.12.01-1";
    node.create(archive, [result(archive, "d-disk", 0, 1.0)]);
    let start = json!({"script": "ctx._source.state = 'RUNNING'; ctx._source.error = ''"});
    node.api.ok("POST", &format!("{DETECTOR_TASKS}/_update_by_query?refresh=true"), &start).unwrap();
    node.call("POST", &format!("{CUSTOM_RESULTS},{archive}/_close"));
    both_ways(node.api, |masthand| {
        let other = masthand.anomalies(json!({"detectorId": "d-disk", "dataStartTime": "now-1d"}));
        assert_eq!((other.data()["total"].take(), other.warnings()), (json!(1), String::new()));
        let all = masthand.anomalies(json!({}));
        assert_eq!(all.data()["total"], 4);
        assert!(all.warnings().contains(CUSTOM_RESULTS) && all.warnings().contains(archive), "{all:?}");
        masthand.anomalies(json!({"detectorId": "card-declines"})).fails(503, CUSTOM_RESULTS);

        let detectors = masthand.tool("SearchAnomalyDetectorsTool", json!({"format": "json"}));
        assert_eq!(detectors.data()["total"], 3);
        assert!(detectors.warnings().contains("whether [card-declines] is failing"), "{detectors:?}");
        masthand.tool("SearchAnomalyDetectorsTool", json!({"failed": true})).fails(503, CUSTOM_RESULTS);
    });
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
    node.create(LIVE_ALERTS, [alert("a", "ACTIVE", *NOW, json!({}))]);
    both_ways(node.api, |masthand| {
        let beside_others = masthand.alerts(json!({"alertState": "ACTIVE"}));
        assert!(beside_others.column("id") == "a" && beside_others.warnings().contains("PPL monitors"));
    });
}

#[test]
fn alerts_in_a_monitors_own_index_are_said_to_be_missing() {
    let node = scratch_node().with_sample();
    let monitor = json!({"name": "apart", "data_sources": {"alerts_index": "own-alerts"}});
    node.api.load([json!({"_index": MONITORS, "_source": {"monitor": monitor}})]).unwrap();
    both_ways(node.api, |masthand| {
        assert!(masthand.alerts(json!({})).warnings().contains("[apart] keep their alerts"));
        assert_eq!(masthand.alerts(json!({"monitorId": "m-disk"})).warnings(), "");
    });
}

#[test]
fn words_are_found_inside_names() {
    let node = scratch_node();
    let named = |id, names| alert(id, "ACTIVE", *NOW, names);
    let alerts = [
        named("snake", json!({"monitor_name": "prod_payments_gateway"})),
        named("camel", json!({"monitor_name": "stagingPaymentsGateway", "trigger_name": "db_21"})),
        named("flow", json!({"monitor_name": "", "workflow_name": "Orders_At_Risk"})),
    ];
    node.create(LIVE_ALERTS, alerts);
    let monitor = json!({"monitor": {"name": "prod_payments_gateway"}});
    node.create(MONITORS, [json!({"_index": MONITORS, "_source": monitor})]);
    let saved = json!({"type": "visualization", "visualization": {"title": "prod_payments_gateway"}});
    node.api.load([json!({"_index": "saved", "_source": saved})]).unwrap();
    let visualizations = json!({"index": "saved", "input": "Gateway"});
    both_ways(node.api, |masthand| {
        for (words, ids) in [
            ("gateway", "snake camel"),
            ("GATEWAY prod", "snake"),
            ("payments-gateway db-21", "camel"),
            ("db-2", ""),
            ("risk OR (gate* AND prod)", "flow snake"),
            ("state:ACTIVE AND staging", "camel"),
            ("gateway (prod", "snake"),
        ] {
            assert_eq!(masthand.alerts(json!({"searchString": words})).column("id"), ids, "{words}");
        }
        for answer in [
            masthand.alerts(json!({"monitorId": "gateway"})),
            masthand.tool("SearchMonitorsTool", json!({"monitorName": "gateway"})),
            masthand.tool("SearchMonitorsTool", json!({"monitorNamePattern": "*Gateway*"})),
        ] {
            assert!(answer.warnings().contains("the monitor [prod_payments_gateway]?"), "{answer:?}");
        }
        assert!(masthand.tool("VisualizationTool", visualizations.clone()).text().contains("prod_payments"));
    });

    let settings = json!({"transient": {"search.allow_expensive_queries": false}});
    node.api.ok("PUT", "_cluster/settings", &settings).unwrap();
    both_ways(node.api, |masthand| {
        for answer in [
            masthand.alerts(json!({"searchString": "gateway"})),
            masthand.alerts(json!({"searchString": "gateway ("})),
            masthand.tool("VisualizationTool", visualizations.clone()),
        ] {
            // OpenSearch 2.19 lets some of these queries through in spite of the setting.
            let is_found = answer.ok().to_string().contains("prod_payments_gateway");
            assert!(
                is_found || answer.warnings().contains("not looked for inside longer words"),
                "{answer:?}"
            );
        }
        assert_eq!(masthand.alerts(json!({"searchString": "prod_payments_gateway"})).column("id"), "snake");
    });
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
