//! Alerts and anomalies on a cluster with the Security plugin.

use devcluster::double::{Double, Security, Setup, User};
use serde_json::json;

use crate::support::*;

const READ: &[&str] = &["alerting_read_access", "anomaly_read_access"];
const READ_MORE: &[&str] = &["alerting_read_access", "anomaly_read_access", "cluster_monitor", "readall"];

/// The role that `docs/guides/security.md` gives.
pub const SMALLEST_ROLE: &[&str] = &[
    "cluster:admin/opendistro/alerting/alerts/get",
    "cluster:admin/opendistro/alerting/monitor/search",
    "cluster:admin/opendistro/alerting/monitor/get",
    "cluster:admin/opendistro/ad/detector/search",
    "cluster:admin/opendistro/ad/detectors/get",
    "cluster:admin/opendistro/ad/result/search",
    "cluster:admin/opendistro/ad/tasks/search",
    "cluster:monitor/state",
    "indices:data/read/search on opensearch-ad-plugin-result-*",
];

pub fn security() -> Security {
    let user = |name, roles, backend_roles| User { name, roles, backend_roles };
    Security {
        users: vec![
            user("admin", &["all_access"], &["admin"]),
            user("reader", READ, &[]),
            user("shop", READ_MORE, &["shop"]),
            user("shop-reader", READ, &["shop"]),
            user("platform", READ, &["platform"]),
            user("both", READ_MORE, &["shop", "platform"]),
            user("lister", &["cluster:admin/opendistro/alerting/alerts/get"], &["shop"]),
            user("readall", &["readall"], &[]),
            user("monitor", &["cluster_monitor"], &[]),
            user("smallest", SMALLEST_ROLE, &[]),
        ],
        ..Security::default()
    }
}

fn secured(security: Security) -> (Masthand, Double) {
    behind_double(sample_node(), Setup::secured(security))
}

fn filtered() -> (Masthand, Double) {
    secured(Security { filter_by_backend_roles: true, ..security() })
}

#[test]
fn every_call_carries_the_callers_credentials_and_none_is_logged() {
    let (mut masthand, double) = filtered();
    masthand.login("shop").alerts(json!({"monitorId": "nope"})).ok();
    masthand.anomalies(json!({})).ok();
    masthand.tool("DynamicTool", json!({"method": "GET", "uri": "_cluster/health"})).ok();
    let token = "c2hvcDpjb3JyZWN0IGhvcnNl";
    assert!(double.take_seen().iter().all(|seen| seen.headers["authorization"] == format!("Basic {token}")));
    drop(double);
    assert!(!masthand.alerts(json!({})).0.text.contains(token));
    assert!(!masthand.stop().contains(token));
}

#[test]
fn a_refusal_is_passed_on_and_never_bypassed() {
    let (mut masthand, double) = secured(security());
    let anonymous = masthand.alerts(json!({}));
    anonymous.fails(401, "Authorization header");
    assert_eq!(anonymous.0.headers["www-authenticate"], r#"Basic realm="OpenSearch Security""#);

    masthand.login("readall").alerts(json!({})).fails(403, "no permissions for");
    masthand.anomalies(json!({})).fails(403, "no permissions for");
    assert!(double.take_seen().iter().all(|seen| !seen.uri.starts_with("/.opendistro")));
}

#[test]
fn an_admin_sees_everything_although_direct_searches_show_nothing() {
    let (mut masthand, _double) = filtered();
    let answers = [masthand.login("admin").alerts(json!({})), masthand.anomalies(json!({}))];
    assert_eq!(answers.each_ref().map(|answer| answer.data()["total"].clone()), [7, 5]);
    assert_eq!(answers.map(|answer| answer.warnings()), ["", ""]);
}

#[test]
fn a_team_sees_its_own_and_is_told_so() {
    let (mut masthand, _double) = filtered();
    let alerts = masthand.login("platform").alerts(json!({}));
    assert_eq!(alerts.column("id"), "a-disk a-backup");
    assert!(alerts.warnings().contains("visible to [platform]"), "{alerts:?}");
    assert!(masthand.alerts(json!({"alertState": "ACTIVE"})).warnings().contains("visible to [platform]"));
    assert_eq!(masthand.anomalies(json!({})).column("detector_id"), "d-disk");
    masthand.alerts(json!({"monitorId": "m-checkout"})).fails(403, "Do not have permissions");
    masthand.anomalies(json!({"detectorId": "d-latency"})).fails(403, "does not have permissions");

    let anomalies = masthand.login("shop").anomalies(json!({}));
    assert_eq!(anomalies.column("grade"), "0.75 0.61 0.92 0.4");
    assert_eq!(anomalies.data()["notes"], json!(["Anomaly Detection shows only what is visible to [shop]."]));
}

#[test]
fn every_filter_means_the_same_on_the_route_that_filtered_callers_use() {
    let (mut masthand, _double) = filtered();
    masthand.login("both");
    for (parameters, expected) in crate::alerts::filters() {
        assert_eq!(masthand.alerts(parameters.clone()).column("id"), expected, "{parameters}");
    }
}

#[test]
fn a_filtered_caller_without_a_team_gets_an_error_rather_than_nothing() {
    let (mut masthand, _double) = filtered();
    masthand.login("reader").alerts(json!({})).fails(403, "has no backend role");
    masthand.anomalies(json!({})).fails(403, "has no backend role");
}

#[test]
fn an_unreadable_custom_index_is_a_note_or_with_nothing_else_an_error() {
    for refuse_silently in [false, true] {
        let (mut masthand, _double) = secured(Security { refuse_silently, ..security() });
        let partial = masthand.login("reader").anomalies(json!({}));
        assert_eq!(partial.data()["total"], 4);
        assert!(
            partial.warnings().contains("[opensearch-ad-plugin-result-payments] was not read"),
            "{partial:?}"
        );
        masthand.anomalies(json!({"detectorId": "d-declines"})).fails(403, "not everything could be read");
        assert_eq!(masthand.anomalies(json!({"detectorId": "d-disk"})).warnings(), "");
    }
}

#[test]
fn what_a_caller_may_not_check_is_said() {
    let (mut masthand, _double) = secured(security());
    let none = masthand.login("reader").alerts(json!({"severityLevel": 4}));
    assert!(none.warnings().contains("Could not check for closed indexes"), "{none:?}");
    let listed = masthand.login("lister").alerts(json!({"searchString": "var/lib ("}));
    assert_eq!(listed.column("id"), "a-disk");
    assert!(listed.warnings().contains("Could not check for lost shards"), "{listed:?}");
}

#[test]
fn without_the_plugins_direct_reads_are_opt_in_and_never_say_none() {
    let double =
        Double::start(sample_node().url(), Setup { security: Some(security()), ..Setup::default() }).unwrap();
    Masthand::start(double.api.url()).login("admin").alerts(json!({})).fails(501, "--direct-reads");
    let mut masthand = Masthand::start_with(double.api.url(), &["--direct-reads"]);
    assert_eq!(masthand.login("admin").alerts(json!({})).data()["total"], 7);
    masthand.alerts(json!({"severityLevel": 4})).fails(403, "the answer is unknown");
}

#[test]
fn each_kind_of_user_gets_everything_or_an_error_under_each_setting() {
    let totals = |setup: Setup| {
        let (mut masthand, _double) = behind_double(sample_node(), setup);
        let total = |answer: Answer| {
            if answer.0.status == 200 {
                answer.data()["total"].to_string()
            } else {
                answer.0.status.to_string()
            }
        };
        let users = ["admin", "reader", "readall", "monitor"];
        users
            .map(|user| {
                format!(
                    "{}/{}",
                    total(masthand.login(user).alerts(json!({}))),
                    total(masthand.anomalies(json!({})))
                )
            })
            .join(" ")
    };
    let stock = "7/5 7/4 403/403 403/403";
    assert_eq!(totals(Setup::secured(security())), stock);
    assert_eq!(totals(Setup { protected_prefix: None, ..Setup::secured(security()) }), stock);
    for (security, expected) in [
        (Security { refuse_silently: true, ..security() }, stock),
        (Security { resource_sharing: true, ..security() }, "7/5 7/4 403/403 403/403"),
        (Security { filter_by_backend_roles: true, ..security() }, "7/5 403/403 403/403 403/403"),
        (Security { system_index_permissions: true, ..security() }, "7/403 7/403 403/403 403/403"),
        (Security { starting: true, ..security() }, "503/503 503/503 503/503 503/503"),
    ] {
        assert_eq!(totals(Setup::secured(security)), expected);
    }
}

#[test]
fn the_smallest_role_gets_whole_answers() {
    let (mut masthand, _double) = secured(security());
    let answers = [
        masthand.login("smallest").alerts(json!({})),
        masthand.alerts(json!({"severityLevel": 4})),
        masthand.anomalies(json!({})),
    ];
    assert_eq!(
        answers.map(|answer| (answer.data()["total"].as_u64().unwrap(), answer.warnings())),
        [7, 0, 5].map(|total| (total, String::new()))
    );
}

#[test]
fn hidden_detectors_are_noted_and_anonymous_callers_own_nothing() {
    let double = Double::start(
        sample_node().url(),
        Setup::secured(Security { resource_sharing: true, allow_anonymous: true, ..security() }),
    )
    .unwrap();
    let mut masthand = Masthand::start_with(double.api.url(), &["--agent-roles", "own_index"]);
    masthand.try_register(json!([])).fails(403, "opendistro_security_anonymous");
    assert!(
        masthand
            .login("admin")
            .tool("SearchAnomalyDetectorsTool", json!({}))
            .warnings()
            .contains("Resource sharing")
    );
    assert!(masthand.login("reader").anomalies(json!({})).warnings().contains("Resource sharing"));
}
