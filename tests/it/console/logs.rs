//! The log comparison, as an alert or an anomaly leads to it.

use devcluster::sample::indexes::{DETECTORS, MONITORS, RESULTS};
use devcluster::sample::{MINUTE, result};
use serde_json::json;

use super::Page;
use crate::support::{Masthand, minutes_ago, sample_node, scratch_node, with};

#[test]
fn one_click_compares_the_index_and_window_of_yesterdays_anomaly() {
    let node = scratch_node();
    let start = minutes_ago(26 * 60);
    let detector = json!({"name": "api", "indices": ["api-*"], "time_field": "seen"});
    node.create(DETECTORS, [json!({"_index": DETECTORS, "_id": "d", "_source": detector})]);
    let ten_minutes = json!({"_source": {"data_end_time": start + 10 * MINUTE}});
    node.create(RESULTS, [with(result(RESULTS, "d", start, 0.9), ten_minutes)]);
    let mappings = json!({"properties": {"seen": {"type": "date"}, "billed": {"type": "date"}, "zone": {"type": "keyword"}}});
    node.api.ok("PUT", "api-1", &json!({"mappings": mappings})).unwrap();
    // There is a line every 3 seconds, for an hour before the anomaly and for 20 minutes from its start.
    let line = |n: i64| {
        let (message, zone, took) = match (n.div_euclid(200), n.rem_euclid(20)) {
            (1, _) => ("all is quiet again".to_owned(), "a", 10),
            (0, 0..5) => (format!("connection to replica {n} refused"), "b", 900),
            (0, 5..15) | (_, 0) => (format!("retrying request {}", n.abs()), "b", 900),
            (..0, 1..5) => ("cache warmed successfully today".to_owned(), "a", 10),
            _ => (format!("served page {} in time", n.abs()), "a", 10),
        };
        let source =
            json!({"seen": start + 1 + n * 3000, "billed": 0, "msg": message, "zone": zone, "took": took});
        json!({"_index": "api-1", "_source": source})
    };
    node.api.load((-1200..400).map(line)).unwrap();
    let masthand = Masthand::start(node.api.url());

    let page = Page::open(&masthand, &Page::open(&masthand, "anomalies").link("Logs"));
    page.says("of api")
        .says("Window 10 min 200 lines")
        .says("1,200 lines")
        .lacks("quiet again")
        .lacks("first half");
    assert_eq!(
        page.section("New patterns").rows(),
        ["connection to replica <*> refused Example connection to replica 0 refused 0% 0 lines 25% 50 lines"]
    );
    assert_eq!(
        page.section("Grown patterns").rows(),
        ["retrying request <*> Example retrying request 5 5% 60 lines 50% 100 lines 10 times as often"]
    );
    assert_eq!(
        page.section("Vanished patterns").rows(),
        ["cache warmed successfully today 20% 240 lines 0% 0 lines"]
    );
    page.section("Fields that moved").says("b 5% 75%").says("took 10 → 900");

    let query =
        json!({"query": {"bool": {"filter": [{"range": {"seen": {"from": "{{period_end}}||-1m"}}}]}}});
    let monitor =
        json!({"name": "api errors", "inputs": [{"search": {"indices": ["api-*"], "query": query}}]});
    node.create(MONITORS, [json!({"_index": MONITORS, "_id": "m", "_source": {"monitor": monitor}})]);
    Page::open(&masthand, &format!("logs?monitor=m&since={start}"))
        .says("by seen")
        .says("connection to replica");

    let during = format!("since={start}&until={}", start + 10 * MINUTE);
    let only_refusals =
        Page::open(&masthand, &format!("logs?index=api-1&time_field=seen&{during}&filter=msg = 'refused'"));
    only_refusals
        .says("Grown patterns none")
        .lacks("as far as")
        .section("New patterns")
        .says("connection to replica");
    Page::open(&masthand, &format!("logs?index=gone,api-1&time_field=seen&{during}&filter=zone = 'a'"))
        .says("There is no index [gone]")
        .says("New patterns none, as far as could be seen")
        .says("those of the field msg");
}

#[test]
fn an_alert_leads_to_the_lines_that_came_just_before_it() {
    let masthand = Masthand::start(sample_node().url());
    let logs_of = |monitor: &str| {
        Page::open(&masthand, &Page::open(&masthand, &format!("alerts?monitor={monitor}")).link("Logs"))
    };
    logs_of("m-checkout").section("New just before the window").says("no space left on device");
    logs_of("m-canary").says("has been deleted").says("Name the index");
    logs_of("m-backup").says("no such index [backup-runs]");
    logs_of("orders at risk").says("no such index [queue-metrics]");
    for (query, words) in [
        ("since=3d&until=2d", "The baseline has no lines"),
        ("since=40m&baseline=1d", "The first half of the baseline has no lines"),
        ("since=40m", "Baseline 2 h 40 min"),
        ("since=40m&time_field=when", "for Time field"),
        ("since=40m&filter=what", "for Filter"),
        ("since=40m&baseline=10m", "Baseline from has to be earlier"),
        ("since=2h&filter=level = 'ERROR'", "no space left"),
    ] {
        Page::open(&masthand, &format!("logs?index=shop-logs&{query}")).says(words);
    }
}
