//! A question that is asked again reaches the cluster in another form, and gets the same answer.

use devcluster::double::{Double, Setup};
use devcluster::sample::indexes::{ALERT_HISTORY, CUSTOM_RESULTS, LIVE_ALERTS, RESULTS};
use devcluster::sample::{self, MINUTE};
use serde_json::{Value, json};

use crate::support::*;

const MANY: i64 = 1200;

/// Many alerts share a name, a time or both, and only a few have an end.
fn alert(state: &str, n: i64) -> Value {
    let monitor = json!({"monitor_name": format!("monitor {}", n % 40), "end_time": (n < 5).then_some(*NOW)});
    let started = *NOW - n / 3 * MINUTE;
    sample::alert(&format!("{state}-{n}"), state, started, monitor)
}

fn anomaly(index: &str, n: i64) -> Value {
    sample::result(index, &format!("d-{}", n % 7), *NOW - n / 3 * MINUTE, (n % 97 + 1) as f64 / 100.0)
}

fn crowded_node() -> Scratch {
    let node = scratch_node();
    node.create(LIVE_ALERTS, (0..MANY).map(|n| alert("ACTIVE", n)));
    node.create(ALERT_HISTORY, (0..MANY).map(|n| alert("COMPLETED", n)));
    node.create(RESULTS, (0..MANY).map(|n| anomaly(RESULTS, n)));
    node.create(CUSTOM_RESULTS, (0..MANY).map(|n| anomaly(CUSTOM_RESULTS, n + 101)));
    node
}

fn cache_hits(node: &Scratch) -> u64 {
    let stats = node.call("GET", "_stats/request_cache?expand_wildcards=all");
    stats["_all"]["total"]["request_cache"]["hit_count"].as_u64().unwrap()
}

/// Asks three times, and requires each answer to be that of a server that has never been asked.
#[track_caller]
fn ask_again(masthand: &Masthand, cluster: &str, tool: &str, parameters: &Value) -> Value {
    let parameters = with(json!({"format": "json"}), parameters.clone());
    let expected = Masthand::start(cluster).tool(tool, parameters.clone()).data();
    for _ in 0..3 {
        assert_eq!(masthand.tool(tool, parameters.clone()).data(), expected, "{parameters}");
    }
    expected
}

#[test]
fn a_repeat_has_the_same_page_in_any_order_and_comes_from_the_clusters_cache() {
    let node = crowded_node();
    let double = Double::start(node.api.url(), Setup::plugins()).unwrap();
    for cluster in [node.api.url(), double.api.url()] {
        let masthand = &Masthand::start(cluster);
        let (alerts, anomalies) = ("SearchAlertsTool", "SearchAnomalyResultsTool");
        for (tool, parameters, is_cached) in [
            (alerts, json!({}), true),
            (alerts, json!({"sortOrder": "desc", "size": 98, "counts": true}), true),
            (alerts, json!({"sortString": "start_time", "alertState": "ACTIVE", "size": 1}), true),
            (alerts, json!({"sortString": "end_time"}), false),
            (alerts, json!({"size": 100}), false),
            (alerts, json!({"startIndex": 20}), false),
            (anomalies, json!({"counts": true}), true),
            (anomalies, json!({"sortString": "anomaly_grade", "sortOrder": "asc"}), true),
            (anomalies, json!({"sortString": "threshold"}), false),
        ] {
            let answer = ask_again(masthand, cluster, tool, &parameters);
            assert!(answer["total"].as_i64() >= Some(MANY));
            // The checks for hidden indexes are cached too, but are made only every few seconds.
            let is_served_from_cache = || {
                let before = cache_hits(&node);
                masthand.tool(tool, parameters.clone()).ok();
                cache_hits(&node) > before
            };
            assert_eq!((0..3).all(|_| is_served_from_cache()), is_cached, "{parameters}");
        }
    }
}

#[test]
fn a_repeat_sees_what_came_and_what_went_and_what_broke() {
    let node = crowded_node();
    let masthand = Masthand::start(node.api.url());
    let alerts = || ask_again(&masthand, node.api.url(), "SearchAlertsTool", &json!({}));
    assert_eq!(alerts()["total"], 2 * MANY);

    node.api.load([sample::alert("first", "ACTIVE", *NOW, json!({"monitor_name": "a"}))]).unwrap();
    assert_eq!(alerts()["alerts"][0]["id"], "first");

    let early = json!({"query": {"range": {"monitor_name.keyword": {"lt": "monitor 2"}}}});
    let route = format!("{LIVE_ALERTS},{ALERT_HISTORY}/_delete_by_query?refresh=true");
    node.api.ok("POST", &route, &early).unwrap();
    assert_eq!(alerts()["alerts"][19]["monitor_name"], "monitor 2");

    // Under this setting, the cluster refuses a range of names.
    let settings = json!({"transient": {"search.allow_expensive_queries": false}});
    node.api.ok("PUT", "_cluster/settings", &settings).unwrap();
    node.api.load([alert("ERROR", 2)]).unwrap();
    assert_eq!(alerts()["alerts"][19]["monitor_name"], "monitor 2");

    ask_again(&masthand, node.api.url(), "SearchAnomalyResultsTool", &json!({}));
    node.lose_shard(RESULTS);
    masthand.anomalies(json!({})).fails(503, RESULTS);
}

#[test]
fn ties_between_shards_keep_their_order_on_a_repeat() {
    let node = scratch_node();
    // Each index has the same times and sequence numbers, but its oldest result differs.
    for (copy, oldest) in [(1, 5000), (2, 9000), (3, 7000)] {
        let index = format!("{RESULTS}{copy}");
        node.create(&index, (0..500).chain([oldest]).map(|n| anomaly(&index, n)));
    }
    let masthand = Masthand::start(node.api.url());
    assert_eq!(ask_again(&masthand, node.api.url(), "SearchAnomalyResultsTool", &json!({}))["total"], 1503);
}
