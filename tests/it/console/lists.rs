//! The lists of alerts and anomalies, and their charts.

use devcluster::double::{Security, Setup, User};
use devcluster::sample::indexes::{LIVE_ALERTS, RESULTS};
use devcluster::sample::{MINUTE, alert, result};
use serde_json::json;

use super::Page;
use crate::support::{
    Masthand, Printed, behind_double, both_ways, command, minutes_ago, sample_node, scratch_node, with,
};

fn clock(millis: i64) -> String {
    jiff::Timestamp::from_millisecond(millis).unwrap().strftime("%F %T").to_string()
}

#[test]
fn a_monitor_is_filtered_by_its_exact_name_or_id_and_paged_with_its_position() {
    let node = scratch_node();
    let mut alerts = Vec::new();
    for (id, monitor, trigger) in [
        ("m-pay", "payments errors", "t"),
        ("m-stage", "payments errors staging", "t"),
        ("m-gate", "gateway", "upstream payments errors"),
    ] {
        let names = json!({"monitor_id": id, "monitor_name": monitor, "trigger_name": trigger});
        alerts.extend((0..250).map(|n| alert(&format!("{id}{n}"), "ACTIVE", minutes_ago(n), names.clone())));
    }
    node.create(LIVE_ALERTS, alerts);
    both_ways(node.api, |masthand| {
        for query in ["monitor=payments errors", "monitor=m-pay", "search=m-pay"] {
            let page = Page::open(masthand, &format!("alerts?{query}"));
            page.says("1–50 of 250 alerts").says("payments errors 250").lacks("staging");
        }
        Page::open(masthand, "alerts?search=payments errors").says("of 750 alerts").says("gateway 250");
        let first = Page::open(masthand, "alerts?monitor=m-pay");
        assert!(
            first.link("payments errors").contains("monitor=m-pay")
                && !first.html.contains("monitor=payments")
        );
        Page::open(masthand, &first.link("Next")).says("51–100 of 250 alerts");
        Page::open(masthand, &first.link("Last")).says("201–250 of 250 alerts").lacks("Next");
        let beyond = Page::open(masthand, "alerts?monitor=m-pay&skip=99999");
        Page::open(masthand, &beyond.says("past the end").link("Previous")).says("201–250");
        Page::open(masthand, &Page::open(masthand, "alerts?skip=x").link("First")).says("1–50 of 750");
    });
}

#[test]
fn a_slip_in_a_filter_is_named_in_the_forms_own_words() {
    let masthand = Masthand::start(sample_node().url());
    for (address, words) in [
        ("alerts?monitor=chekout 5xx rate", "Did you mean the monitor [checkout 5xx rate]?"),
        ("alerts?search=chekout 5xx rate", "Did you mean the monitor [checkout 5xx rate]?"),
        ("alerts?monitor=zzz", "No monitor that this caller can see has the ID or name [zzz]"),
        ("alerts?monitor=orders at risk", "1–1 of 1 alert"),
        ("alerts?monitor=order queue depth", "Show audit alerts"),
        ("alerts?monitor=w-orders", "1–1 of 1 alert"),
        ("alerts?search=zzz (", "Words is not a valid query"),
        ("alerts?state=firing", "for State: expected one of all, active"),
        ("anomalies?detector=Checkout latency", "Did you mean the detector [checkout-latency]?"),
        ("anomalies?grade=70", "for Lowest grade: expected a number from 0 to 1"),
        ("alerts?until=0", "for Until: that is 1970"),
        ("history?at=90", "for At: a length of time needs its unit"),
    ] {
        Page::open(&masthand, address).says(words).lacks("parameter");
    }
    for page in ["?", "alerts?", "anomalies?", "history?", "logs?index=shop-logs&"] {
        Page::open(&masthand, &format!("{page}since=90"))
            .says("[90] for Since: a length of time needs its unit");
        Page::open(&masthand, &format!("{page}since=2999-01-01")).says("for Since: that is in the future");
    }
    for page in ["alerts?", "anomalies?", "history?", "logs?index=shop-logs&"] {
        Page::open(&masthand, &format!("{page}since=1h&until=2h")).says("Since is after Until");
    }
    for since in ["2h", "2 hours ago", &clock(minutes_ago(120)), &clock(minutes_ago(120))[11..16]] {
        Page::open(&masthand, &format!("anomalies?since={since}")).says("1–4 of 4 anomalies");
    }
    let refused = Printed::by(command().args(["alerts", "--since", "90", "--cluster", sample_node().url()]));
    assert!(refused.code == 2 && refused.err.contains("for --since: a length of time"), "{refused:?}");
}

#[test]
fn anomalies_keep_every_grade_and_digit_and_sort_by_grade() {
    let node = scratch_node();
    let mut results: Vec<_> =
        (1..=398).map(|n| result(RESULTS, "d", minutes_ago(n + 1), 0.3 + (n % 50) as f64 / 100.0)).collect();
    let tiny = json!({"_source": {
        "feature_data": [{"feature_id": "f", "feature_name": "error_ratio", "data": 0.00004}],
        "expected_values": [{"likelihood": 1.0, "value_list": [{"feature_id": "f", "data": 0.000001}]}],
    }});
    results.push(with(result(RESULTS, "twice", minutes_ago(300), 0.2), json!({"_source": {"task_id": "t"}})));
    results.push(with(result(RESULTS, "twice", minutes_ago(300), 0.97), tiny));
    node.create(RESULTS, results);
    both_ways(node.api, |masthand| {
        let both = Page::open(masthand, "anomalies?detector=twice&sort=grade");
        let rows = both.says("1–2 of 2 anomalies").says("highest grade 0.97").rows();
        assert!(rows[0].starts_with("0.97") && rows[0].contains("real time"), "{rows:?}");
        assert!(rows[1].starts_with("0.20") && rows[1].contains("historical"), "{rows:?}");
        both.says("error_ratio 0.00004 (expected 0.000001)");
        Page::open(masthand, "anomalies?found_by=historical").says("1–1 of 1 anomaly");
        assert!(Page::open(masthand, "anomalies?sort=grade").says("of 400").rows()[0].starts_with("0.97"));
    });
    let printed =
        Printed::by(command().args(["anomalies", "--sort", "grade", "-n", "1", "--cluster", node.api.url()]));
    assert!(
        printed.out.contains("0.97") && printed.out.contains("0.00004 (expected 0.000001)"),
        "{printed:?}"
    );
}

#[test]
fn a_storm_is_drawn_whole_and_can_be_paged_past_ten_thousand() {
    let node = scratch_node();
    // Two alerts begin in each second, and the oldest 3,600 are one monitor's.
    let start = |n: i64| minutes_ago(2) - n / 2 * 1000;
    let numbered = |n: i64| {
        let monitor = if n >= 6520 { "old".to_owned() } else { format!("m{}", n % 15) };
        let names = json!({"monitor_id": monitor, "monitor_name": monitor, "trigger_name": format!("#{n}")});
        alert(&format!("{n:05}"), "ACTIVE", start(n), names)
    };
    node.create(LIVE_ALERTS, (0..10_120).map(numbered));
    let graded = |n: i64| result(RESULTS, "d", minutes_ago(2) - n * MINUTE, 1.0 - n as f64 / 20_000.0);
    node.create(RESULTS, (0..10_020).map(graded));
    let (masthand, _double) = behind_double(node.api, Setup::plugins());

    let first = Page::open(&masthand, "alerts?since=2h");
    first
        .says(&format!("old: 3600 active alerts from {} UTC", clock(start(10_119))))
        .says("6 other monitors");
    let drawn = first.all(r#"aria-label="[^"]*, alerts: (\d+)""#);
    assert_eq!(drawn.iter().map(|count| count.parse::<u64>().unwrap()).sum::<u64>(), 10_120);
    Page::open(&masthand, "anomalies").says("d 10,020");

    let straddling = Page::open(&masthand, "alerts?skip=9975");
    let expected: Vec<_> = (9975..10_025).map(|n| n.to_string()).collect();
    assert_eq!(straddling.says("9,976–10,025 of 10,120 alerts").all(r">#(\d+)<"), expected);
    Page::open(&masthand, &first.link("Last")).says("10,101–10,120 of 10,120").says("#10119");
    assert_eq!(Page::open(&masthand, "alerts?sort=oldest&skip=10118").all(r">#(\d+)<"), ["0", "1"]);
    for sort in ["newest", "grade"] {
        let rows = Page::open(&masthand, &format!("anomalies?sort={sort}&skip=10019")).rows();
        assert!(rows.len() == 1 && rows[0].contains(&clock(minutes_ago(10_021))[..16]), "{rows:?}");
    }

    // Alerting runs no aggregations for a caller whom it filters, and counts to 10,000.
    let users = vec![User {
        name: "shop",
        roles: &["alerting_read_access", "cluster_monitor"],
        backend_roles: &["shop"],
    }];
    let security = Security { users, filter_by_backend_roles: true, ..Security::default() };
    let (mut filtered, _double) = behind_double(node.api, Setup::secured(security));
    filtered.login("shop");
    let last = Page::open(&filtered, "alerts?skip=9950&monitor=");
    Page::open(&filtered, &last.says("at least 10000").link("Go on with older")).says("1–50 of 122 alerts");
}
