//! `SearchAlertsTool`, with and without the plugin.

use devcluster::double::Setup;
use devcluster::sample::{self, indexes};
use serde_json::{Value, json};

use crate::support::*;

/// Parameters, and the sample's alerts that they select, oldest first.
pub fn filters() -> Vec<(Value, &'static str)> {
    let all = "a-canary a-checkout-old a-backup a-disk a-latency a-checkout a-orders";
    let cases = [
        (json!({}), all),
        (
            json!({"alertState": "all", "severityLevel": "All", "alertIds": [], "monitorId": null, "searchString": " "}),
            all,
        ),
        (json!({"alertState": "ACTIVE"}), "a-checkout a-orders"),
        (json!({"alertState": " acknowledged\r\n"}), "a-disk"),
        (json!({"alertState": "COMPLETED"}), "a-checkout-old a-latency"),
        (json!({"alertState": "ERROR"}), "a-backup"),
        (json!({"alertState": "AUDIT"}), "a-queue"),
        (json!({"alertState": "DELETED"}), "a-canary"),
        (json!({"severityLevel": "2"}), "a-backup a-disk"),
        (json!({"severityLevel": 5.0}), "a-canary"),
        (json!({"alertIds": ["a-disk", "a-latency", "no\"pe\\"]}), "a-disk a-latency"),
        (json!({"alertIds": "a-disk"}), "a-disk"),
        (json!({"monitorId": "m-checkout"}), "a-checkout-old a-checkout"),
        (json!({"monitorId": "checkout 5xx rate"}), "a-checkout-old a-checkout"),
        (json!({"monitorId": "canary errors"}), "a-canary"),
        (json!({"monitorId": "m-queue", "alertState": "AUDIT"}), "a-queue"),
        (json!({"monitorId": "m-queue", "alertState": "AUDIT", "workflowIds": [""]}), ""),
        (json!({"monitorId": "m-disk", "workflowIds": [""], "monitorIds": ["m-backup"]}), "a-disk"),
        (json!({"monitorIds": ["m-disk", "m-backup"]}), "a-backup a-disk"),
        (json!({"workflowIds": ["w-orders"]}), "a-orders"),
        (json!({"searchString": "checkout"}), "a-checkout-old a-checkout"),
        (json!({"searchString": "check* AND minutes"}), "a-checkout-old a-checkout"),
        (json!({"searchString": "state:ERROR OR latency"}), "a-backup a-latency"),
        (json!({"searchString": "-checkout", "alertState": "COMPLETED"}), "a-latency"),
        (json!({"searchString": "disk /var/lib (db)"}), "a-disk"),
        (json!({"searchString": "var/lib ("}), "a-disk"),
        (json!({"searchString": "\"Nightly"}), "a-backup"),
        (json!({"searchString": "orders at risk"}), "a-orders"),
        (json!({"searchString": "checkout: 5xx"}), "a-checkout-old a-checkout"),
        (json!({"searchString": "x) OR (checkout", "monitorId": "m-disk"}), ""),
        (json!({"startTime": minutes_ago(12)}), "a-backup a-disk a-latency a-checkout a-orders"),
        (json!({"startTime": minutes_ago(12) + 1}), "a-backup a-disk a-checkout a-orders"),
        (json!({"endTime": minutes_ago(600)}), "a-canary a-checkout-old a-backup"),
        (json!({"startTime": minutes_ago(1497), "endTime": minutes_ago(1495)}), "a-checkout-old"),
        (json!({"startTime": minutes_ago(2950), "endTime": "now-1d-2h"}), "a-canary"),
        (json!({"endTime": "2020-01-01"}), ""),
        (
            json!({"startTime": "now-2h", "alertState": "active", "severityLevel": 1, "searchString": "rate", "monitorIds": "m-checkout"}),
            "a-checkout",
        ),
        (json!({"startIndex": 5}), "a-checkout a-orders"),
        (json!({"size": "2", "startIndex": 1.0, "sortOrder": "DESC"}), "a-checkout a-latency"),
    ];
    cases
        .into_iter()
        .map(|(parameters, ids)| (with(json!({"sortString": "start_time"}), parameters), ids))
        .collect()
}

#[test]
fn every_filter_alone_and_combined() {
    both_ways(sample_node(), |masthand| {
        for (parameters, expected) in filters() {
            assert_eq!(masthand.alerts(parameters.clone()).column("id"), expected, "{parameters}");
        }
    });
}

#[test]
fn the_default_order_is_by_monitor_name() {
    both_ways(sample_node(), |masthand| {
        let answer = masthand.alerts(json!({}));
        assert_eq!(
            answer.column("id"),
            "a-orders a-canary a-checkout-old a-checkout a-disk a-backup a-latency"
        );
        assert_eq!(answer.warnings(), "");
        assert_eq!(masthand.alerts(json!({"size": 0, "format": "text"})).text(), "Alerts=[]TotalAlerts=7");
    });
}

#[test]
fn json_has_what_an_operator_needs() {
    let iso = |minutes| jiff::Timestamp::from_millisecond(minutes_ago(minutes)).unwrap().to_string();
    let expected = json!({"total": 1, "alerts": [{
        "id": "a-disk", "state": "ACKNOWLEDGED", "severity": "2", "monitor_id": "m-disk", "monitor_name": "disk /var/lib (db)",
        "trigger_id": "t-m-disk", "trigger_name": "above 90%",
        "start_time": iso(41), "acknowledged_time": iso(25), "last_notification_time": iso(41),
        "bucket_keys": ["db-2"], "bucket": {"key": {"host": "db-2"}, "doc_count": 5, "used": {"value": 97.5}},
    }]});
    both_ways(sample_node(), |masthand| {
        assert_eq!(masthand.alerts(json!({"alertIds": "a-disk"})).data(), expected)
    });
}

#[test]
fn nested_parts_print_as_java_prints_them() {
    let node = scratch_node();
    let changes = json!({
        "monitor_user": null,
        "alert_history": [{"timestamp": 1750000000400i64, "message": "no route to 192.0.2.7:9200"}],
        "action_execution_results": [{"action_id": "act", "last_execution_time": null, "throttled_count": 2}],
        "agg_alert_content": {"parent_bucket_path": "p", "bucket_keys": ["b", 1], "bucket": {"key": {"v": 1e7}, "doc_count": 3}},
        "clusters": ["east", "west"],
    });
    node.create(indexes::LIVE_ALERTS, [sample::alert("a", "ERROR", 0, changes)]);
    both_ways(node.api, |masthand| {
        let text = masthand.alerts(json!({"format": "text"})).text();
        for part in [
            "monitorUser=null, ",
            "errorHistory=[AlertError(timestamp=2025-06-15T15:06:40.400Z, message=no route to x.x.x.x:9200)], ",
            "actionExecutionResults=[ActionExecutionResult(actionId=act, lastExecutionTime=null, throttledCount=2)], ",
            "=AggregationResultBucket(parentBucketPath=p, bucketKeys=[b, 1], bucket={doc_count=3, key={v=1.0E7}}), ",
            "associatedAlertIds=[], clusters=[east, west])]TotalAlerts=1",
        ] {
            assert!(text.contains(part), "{part} is not in {text}");
        }
    });
}

#[test]
fn bad_values_are_named_with_what_is_accepted() {
    let masthand = Masthand::start(NOWHERE);
    for (parameters, words) in [
        (
            json!({"alertState": "FIRING"}),
            "[FIRING] for parameter [alertState]: expected one of ALL, ACTIVE,",
        ),
        (json!({"severityLevel": 9}), "[9] for parameter [severityLevel]: expected one of ALL, 1,"),
        (json!({"size": "many"}), "[many] for parameter [size]: expected a whole number"),
        (json!({"size": -1}), "[-1] for parameter [size]"),
        (json!({"size": 10001}), "from 0 to 10000"),
        (json!({"startIndex": 9990}), "[startIndex] plus [size] is 10010"),
        (json!({"sortOrder": "up"}), "[up] for parameter [sortOrder]"),
        (json!({"sortString": "monitor_name"}), "expected one of monitor_name.keyword,"),
        (json!({"alertIds": {"a": 1}}), "[alertIds]: expected a list"),
        (json!({"startTime": "yesterday"}), "[startTime]: expected epoch milliseconds"),
        (json!({"startTime": "now", "endTime": "now-1h"}), "[startTime] is after [endTime]"),
        (json!({"format": "xml"}), "[format]: expected one of text, json"),
        (json!({"cluster": "prod"}), "[prod] for parameter [cluster]"),
    ] {
        masthand.alerts(parameters).fails(400, words);
    }
}

#[test]
fn totals_are_true_and_pages_are_stable_while_alerts_are_rewritten() {
    let node = scratch_node();
    let alerts = |range: std::ops::Range<usize>| {
        range.map(|n| sample::alert(&format!("{n:05}"), "ACTIVE", 0, json!({})))
    };
    node.create(indexes::LIVE_ALERTS, alerts(0..10_050).rev());
    both_ways(node.api, |masthand| {
        assert_eq!(masthand.alerts(json!({"size": 0})).data()["total"], 10_050);
        assert_eq!(masthand.alerts(json!({})).column("id").split(' ').count(), 20);
        assert_eq!(masthand.alerts(json!({"size": 2})).column("id"), "00000 00001");
        node.api.load(alerts(0..3)).unwrap();
        assert_eq!(masthand.alerts(json!({"size": 2, "startIndex": 2})).column("id"), "00002 00003");
    });
}

#[test]
fn ties_of_any_length_are_paged_by_id_and_load_nothing_into_the_heap() {
    let node = scratch_node();
    let start_of = |n: i64| [3, 4, 10, 100].iter().filter(|end| n >= **end).count() as i64;
    let alerts = || (0..150).map(|n| sample::alert(&format!("{n:03}"), "ACTIVE", start_of(n), json!({})));
    node.create(indexes::LIVE_ALERTS, alerts().rev());
    both_ways(node.api, |masthand| {
        let mut listed = Vec::new();
        for page in 0..22 {
            listed.push(masthand.alerts(json!({"size": 7, "startIndex": 7 * page})).column("id"));
            node.api.load(alerts().skip(page).step_by(3)).unwrap();
        }
        assert_eq!(listed.join(" "), Vec::from_iter((0..150).map(|n| format!("{n:03}"))).join(" "));
    });
    assert!(!node.call("GET", "_cat/fielddata").to_string().contains("_id"));
}

#[test]
fn an_alert_that_two_indexes_hold_shortens_no_page_and_hides_no_other() {
    let node = scratch_node();
    for index in [indexes::LIVE_ALERTS, indexes::ALERT_HISTORY] {
        let copy = |n: i64| {
            let mut alert = sample::alert(&n.to_string(), "ACTIVE", n, json!({}));
            alert["_index"] = index.into();
            alert
        };
        node.create(index, (0..4).map(copy));
    }
    both_ways(node.api, |masthand| {
        let page = |start: u32| masthand.alerts(json!({"size": 3, "startIndex": start})).column("id");
        assert_eq!([page(0), page(3), page(6)], ["0 0 1", "1 2 2", "3 3"]);
    });
}

#[test]
fn names_find_their_alerts_after_a_rename_or_when_they_look_like_a_query() {
    let node = scratch_node().with_sample();
    let renamed = json!({"monitor_id": "m-disk", "monitor_name": "db: disk -prod"});
    let impostor = json!({"monitor_id": "m-other", "monitor_name": "m-backup"});
    node.api
        .load([sample::alert("old", "ACTIVE", 0, renamed), sample::alert("impostor", "ACTIVE", 0, impostor)])
        .unwrap();
    both_ways(node.api, |masthand| {
        assert_eq!(
            masthand.alerts(json!({"monitorId": "disk /var/lib (db)", "alertState": "ACTIVE"})).column("id"),
            "old"
        );
        assert_eq!(masthand.alerts(json!({"searchString": "db: disk -prod"})).column("id"), "old");
        assert_eq!(
            masthand.alerts(json!({"monitorId": "m-backup", "alertState": "ACTIVE"})).column("id"),
            ""
        );
    });
}

#[test]
fn an_unknown_monitor_is_pointed_out() {
    both_ways(sample_node(), |masthand| {
        let answer = masthand.alerts(json!({"monitorId": "m-chekout"}));
        let note = "No monitor that this caller can see has the ID or name [m-chekout].";
        assert_eq!(answer.data(), json!({"total": 0, "alerts": [], "notes": [note]}));
        assert_eq!(answer.warnings(), format!("299 masthand \"{note}\""));
    });
}

#[test]
fn custom_alert_indexes() {
    let node = scratch_node();
    let monitor = json!({"monitor": {"name": "own", "data_sources": {"alerts_index": "team-alerts"}}});
    node.create(indexes::MONITORS, [json!({"_index": indexes::MONITORS, "_id": "m-1", "_source": monitor})]);
    node.create(
        "team-alerts",
        [with(sample::alert("a", "ACTIVE", 0, json!({})), json!({"_index": "team-alerts"}))],
    );
    both_ways(node.api, |masthand| {
        assert_eq!(masthand.alerts(json!({"alertIndex": "team-*"})).column("id"), "a");
        masthand.alerts(json!({"alertIndex": "taem-*"})).fails(404, "no such index [taem-*]");
        assert_eq!(masthand.alerts(json!({"monitorId": "m-1"})).column("id"), "a");
        assert_eq!(masthand.alerts(json!({"monitorId": "own"})).column("id"), "a");
    });
}

#[test]
fn more_ids_than_fit_in_a_url() {
    let ids: Vec<_> = (0..300).map(|n| format!("0fc8e615-7f10-411a-8438-{n:012}")).collect();
    both_ways(sample_node(), |masthand| {
        assert_eq!(masthand.alerts(json!({"alertIds": ids})).data()["total"], 0)
    });
}

#[test]
fn the_usual_answer_costs_one_call_to_the_plugin() {
    let (masthand, double) = behind_double(sample_node(), Setup::plugins());
    // Facts expire, so on a stalled machine any one call may have to learn them again.
    let calls = (0..5).map(|_| {
        masthand.alerts(json!({})).ok();
        double.take_seen().into_iter().map(|seen| seen.uri).collect::<Vec<_>>()
    });
    assert_eq!(
        calls.min_by_key(Vec::len).unwrap(),
        ["/_plugins/_alerting/monitors/_search?index=.opendistro-alerting-alert*"]
    );
}

#[test]
fn an_empty_answer_that_may_be_a_slip_says_so() {
    both_ways(sample_node(), |masthand| {
        assert!(
            masthand
                .alerts(json!({"monitorIds": ["m-chekout"]}))
                .warnings()
                .contains("has the ID [m-chekout]")
        );
        assert!(
            masthand.alerts(json!({"searchString": "state:active"})).warnings().contains("must be exact")
        );
        masthand.alerts(json!({"alertIndex": indexes::LOGS})).fails(400, "documents that are not alerts");
    });
}

#[test]
fn a_blank_value_does_not_lift_a_registered_filter() {
    let masthand = Masthand::start(sample_node().url());
    let agent = masthand
        .register(json!([{"type": "SearchAlertsTool", "parameters": {"alertState": "ERROR", "size": 0}}]));
    for (state, total) in [(Value::Null, 1), (json!(""), 1), (json!("ALL"), 7)] {
        assert_eq!(
            masthand.execute(&agent, json!({"alertState": state})).text(),
            format!("Alerts=[]TotalAlerts={total}")
        );
    }
}
