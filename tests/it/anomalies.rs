//! `SearchAnomalyResultsTool`, with and without the plugin.

use devcluster::double::Setup;
use devcluster::sample::{self, indexes};
use serde_json::json;

use crate::support::*;

#[test]
fn every_filter_alone_and_combined() {
    let all = "0.75 0.61 0.92 1.0 0.4";
    both_ways(sample_node(), |masthand| {
        for (parameters, grades) in [
            (json!({}), all),
            (json!({"anomalyGradeThreshold": 0, "realTime": null, "detectorId": ""}), all),
            (json!({"detectorId": "d-latency"}), "0.75 0.92 0.4"),
            (json!({"detectorId": "d-declines"}), "0.61"),
            (json!({"detectorId": "disk-wait-by-host"}), "1.0"),
            (json!({"realTime": true}), "0.75 0.61 0.92 1.0"),
            (json!({"realTime": "False"}), "0.4"),
            (json!({"anomalyGradeThreshold": 0.75}), "0.75 0.92 1.0"),
            (json!({"anomalyGradeThreshold": "1"}), "1.0"),
            (json!({"dataStartTime": minutes_ago(37)}), "0.75 0.61 0.92"),
            (json!({"dataEndTime": minutes_ago(37) as f64}), "0.92 1.0 0.4"),
            (json!({"dataStartTime": "now-3h", "dataEndTime": minutes_ago(37) - 1}), "1.0"),
            (json!({"dataEndTime": "2020-01-01T00:00:00+01:00"}), ""),
            (json!({"sortOrder": "ASC"}), "0.4 1.0 0.92 0.61 0.75"),
            (json!({"sortString": "anomaly_grade"}), "1.0 0.92 0.75 0.61 0.4"),
            (json!({"sortString": "detector_id", "sortOrder": "asc", "size": 2}), "0.61 1.0"),
            (json!({"sortString": "task_id", "size": 1}), "0.4"),
            (json!({"size": 2, "startIndex": 1}), "0.61 0.92"),
            (json!({"startIndex": 50}), ""),
            (
                json!({"detectorId": "d-latency", "realTime": true, "anomalyGradeThreshold": 0.5, "sortOrder": "asc", "size": 1}),
                "0.92",
            ),
        ] {
            assert_eq!(masthand.anomalies(parameters.clone()).column("grade"), grades, "{parameters}");
        }
        assert_eq!(
            masthand.anomalies(json!({"size": 0, "format": "TEXT"})).text(),
            "AnomalyResults=[]TotalAnomalyResults=5"
        );
    });
}

#[test]
fn json_says_when_what_and_how_far_off() {
    let iso = |minutes| jiff::Timestamp::from_millisecond(minutes_ago(minutes)).unwrap().to_string();
    both_ways(sample_node(), |masthand| {
        let answer = masthand.anomalies(json!({"detectorId": "d-disk"})).data();
        let expected = json!({"total": 1, "anomalies": [{
            "id": answer["anomalies"][0]["id"], "detector_id": "d-disk", "detector_name": "disk-wait-by-host",
            "grade": 1.0, "confidence": 0.9713, "data_start_time": iso(40), "data_end_time": iso(39),
            "entity": {"host": "db-2"},
            "features": [{"name": "io_wait_ms", "actual": 186.0, "expected": 4.0, "contribution": 1.0}],
        }]});
        assert_eq!(answer, expected);
        assert_eq!(masthand.anomalies(json!({"realTime": false})).column("task_id"), "analysis-1");
    });
}

#[test]
fn an_anomaly_noticed_late_shows_the_value_that_was_off() {
    let node = scratch_node();
    let late = json!({"_source": {
        "confidence": 1,
        "feature_data": [{"feature_id": "f", "data": 44.9}],
        "past_values": [{"feature_id": "f", "data": 53.4}],
        "expected_values": [{"likelihood": 1.0, "value_list": [{"feature_id": "f", "data": 45.0}]}],
    }});
    node.create(
        indexes::CUSTOM_RESULTS,
        [with(sample::result(indexes::CUSTOM_RESULTS, "deleted", 0, 0.2), late)],
    );
    both_ways(node.api, |masthand| {
        let anomaly = &masthand.anomalies(json!({"detectorId": "deleted"})).data()["anomalies"][0];
        assert_eq!(
            anomaly["features"],
            json!([{"name": "f", "actual": 53.4, "expected": 45.0, "latest": 44.9}])
        );
        assert_eq!(anomaly["detector_name"], json!(null));
        let text = masthand.anomalies(json!({"format": "text"})).text();
        assert_eq!(text, "AnomalyResults=[{detectorId=deleted,grade=0.2,confidence=1}]TotalAnomalyResults=1");
    });
}

#[test]
fn totals_are_true_and_pages_over_ties_neither_repeat_nor_skip() {
    let node = scratch_node();
    node.create(
        indexes::RESULTS,
        (0..10_040).map(|n| sample::result(indexes::RESULTS, "a", n.min(10_020), 0.5)),
    );
    node.create(
        indexes::CUSTOM_RESULTS,
        (0..20).map(|_| sample::result(indexes::CUSTOM_RESULTS, "b", 10_020, 0.5)),
    );
    both_ways(node.api, |masthand| {
        assert_eq!(masthand.anomalies(json!({"size": 0})).data()["total"], 10_060);
        let pages: Vec<_> = (0..7)
            .map(|page| masthand.anomalies(json!({"size": 7, "startIndex": page * 7})).column("id"))
            .collect();
        assert_eq!(pages.join(" "), masthand.anomalies(json!({"size": 49})).column("id"));
    });
}

#[test]
fn an_empty_answer_does_not_rest_on_remembered_facts() {
    let node = scratch_node();
    let (masthand, _double) = behind_double(node.api, Setup::plugins());
    assert_eq!(masthand.anomalies(json!({})).data()["total"], 0);
    node.create(indexes::CUSTOM_RESULTS, [sample::result(indexes::CUSTOM_RESULTS, "new", 0, 0.5)]);
    assert_eq!(masthand.anomalies(json!({})).data()["total"], 1);
}

#[test]
fn the_usual_answer_costs_one_call() {
    let node = scratch_node();
    node.create(indexes::RESULTS, [sample::result(indexes::RESULTS, "d", 0, 0.5)]);
    for setup in [Setup::plugins(), Setup::default()] {
        let (masthand, double) = behind_double(node.api, setup);
        let calls = (0..5).map(|_| {
            masthand.anomalies(json!({})).ok();
            double.take_seen().len()
        });
        assert_eq!(calls.min(), Some(1));
    }
}

#[test]
fn an_unknown_detector_is_pointed_out() {
    both_ways(sample_node(), |masthand| {
        let answer = masthand.anomalies(json!({"detectorId": "nope"}));
        assert_eq!(
            answer.data()["notes"],
            json!(["No detector that this caller can see has the ID or name [nope]."])
        );
    });
}

#[test]
fn bad_values_are_named_with_what_is_accepted() {
    let masthand = Masthand::start(NOWHERE);
    for (parameters, words) in [
        (json!({"realTime": "yes"}), "[yes] for parameter [realTime]: expected true or false"),
        (json!({"anomalyGradeThreshold": 70}), "expected a number from 0 to 1"),
        (json!({"anomalyGradeThreshold": "NaN"}), "expected a number from 0 to 1"),
        (json!({"anomalyGradeThreshold": "0,5"}), "expected a number, such as 0.5"),
        (json!({"dataEndTime": 1750000000}), "looks like epoch seconds"),
        (json!({"dataStartTime": -1}), "[dataStartTime]: expected epoch milliseconds"),
        (json!({"sortString": "nope"}), "expected one of data_start_time,"),
        (json!({"size": 1.5}), "[1.5] for parameter [size]"),
    ] {
        masthand.anomalies(parameters).fails(400, words);
    }
}
