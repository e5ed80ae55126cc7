//! Triage under the Security plugin.

use devcluster::double::{Double, Security, Setup, User};
use devcluster::sample::alert;
use devcluster::sample::indexes::{LIVE_ALERTS, LOGS, MONITORS};
use serde_json::{Value, json};

use super::{Patient, about, assert_says, not_checked, plugins};
use crate::first_minutes::actions_for;
use crate::support::{Masthand, behind_double, minutes_ago, scratch_node};

const PLUGIN_CHECKS: [&str; 5] = ["alerts", "anomalies", "blind_spots", "lifecycle", "snapshot_policies"];

/// Returns the role that `init` writes. The double has one name for most actions of OpenSearch's own routes.
fn written_role(url: &str) -> &'static [&'static str] {
    let actions = actions_for(Double::start(url, Setup::plugins()).unwrap().api.url(), &[]);
    Vec::from_iter(actions.into_iter().map(|action| &*action.leak()).chain(["indices:admin/any"])).leak()
}

fn secured(url: &str, filter_by_backend_roles: bool) -> (Masthand, Double) {
    let users = vec![
        User { name: "admin", roles: &["all_access"], backend_roles: &[] },
        User { name: "reader", roles: written_role(url), backend_roles: &["shop"] },
        // This role may do everything, but the plugins do not take it for an admin's.
        User { name: "shop", roles: &["*"], backend_roles: &["shop"] },
    ];
    let double = Double::start(
        url,
        Setup::secured(Security { users, filter_by_backend_roles, ..Security::default() }),
    );
    let double = double.unwrap();
    (Masthand::start(double.api.url()), double)
}

fn report_for(masthand: &mut Masthand, user: &str) -> Value {
    masthand.login(user).tool("TriageTool", json!({"sampleSeconds": 0.05, "timeoutSeconds": 100})).data()
}

#[test]
fn the_written_role_sees_all_that_the_plugins_know() {
    let node = scratch_node().with_sample();
    let (mut masthand, _double) = secured(node.api.url(), false);
    let report = report_for(&mut masthand, "reader");
    about(&report, "blind_spots", "card-declines");
    assert_eq!(PLUGIN_CHECKS.map(|check| not_checked(&report, check)), [""; 5]);
}

#[test]
fn field_capabilities_that_are_refused_in_silence_are_a_gap() {
    let node = scratch_node().with_sample();
    let monitor = json!({"name": "by host", "enabled": true, "monitor_type": "bucket_level_monitor", "inputs": [{"search": {
        "indices": [LOGS], "query": {"aggregations": {"hosts": {"terms": {"field": "message"}}}},
    }}]});
    node.api.load([json!({"_index": MONITORS, "_id": "by-host", "_source": {"monitor": monitor}})]).unwrap();
    let role = written_role(node.api.url());
    let without_asterisk = Vec::from_iter(role.iter().map(|action| action.trim_end_matches('*')));
    let users = vec![
        User { name: "reader", roles: role, backend_roles: &[] },
        User { name: "narrow", roles: without_asterisk.leak(), backend_roles: &[] },
    ];
    let (mut masthand, _double) =
        behind_double(node.api, Setup::secured(Security { users, ..Security::default() }));
    about(&report_for(&mut masthand, "reader"), "blind_spots", "by host");
    assert!(not_checked(&report_for(&mut masthand, "narrow"), "blind_spots").contains("field_caps*"));
}

#[test]
fn with_system_index_permissions_the_documented_grants_reach_ok_and_a_closed_index_still_shows() {
    let node = scratch_node();
    plugins(&node, &[LIVE_ALERTS, MONITORS]);
    Patient::new(node.api).is_healthy();
    let roles = &[
        "all_access",
        "system:admin/system_index on .opendistro-anomaly-results*",
        "system:admin/system_index on .opendistro-anomaly-detectors",
        "system:admin/system_index on .opendistro-anomaly-detection-state",
    ];
    let users = vec![User { name: "admin", roles, backend_roles: &[] }];
    let security = Security { users, system_index_permissions: true, ..Security::default() };
    let (mut masthand, _double) = behind_double(node.api, Setup::secured(security));
    let report = report_for(&mut masthand, "admin");
    assert_eq!(report["status"], "ok", "{report}");

    node.call("POST", &format!("{LIVE_ALERTS}/_close"));
    assert!(not_checked(&report_for(&mut masthand, "admin"), "alerts").contains("closed"));
}

#[test]
fn one_teams_view_is_never_ok_and_its_storm_is_counted_whole() {
    let node = scratch_node();
    plugins(&node, &[LIVE_ALERTS, MONITORS]);
    Patient::new(node.api).is_healthy();
    let (mut masthand, _double) = secured(node.api.url(), true);
    let report = report_for(&mut masthand, "admin");
    assert!(
        report["status"] == "ok" && not_checked(&report, "node_certificates").contains("admin certificate"),
        "{report}"
    );

    let of_others = json!({"monitor_user": {"backend_roles": ["platform"]}});
    node.api.load([alert("theirs", "ACTIVE", minutes_ago(5), of_others)]).unwrap();
    let report = report_for(&mut masthand, "shop");
    assert!(
        report["status"] == "unknown" && not_checked(&report, "alerts").contains("visible to [shop]"),
        "{report}"
    );

    node.api.load((0..250).map(|n| alert(&format!("a{n}"), "ACTIVE", minutes_ago(5), json!({})))).unwrap();
    assert_says(
        &about(&report_for(&mut masthand, "shop"), "alerts", "monitor")["summary"],
        "250 active alerts",
    );
}

#[test]
fn no_fix_is_offered_that_security_would_refuse() {
    let node = scratch_node();
    plugins(&node, &[MONITORS, LOGS, ".opensearch-alerting-queries-000001"]);
    let patient = Patient::new(node.api);
    patient.call("PUT", "*/_settings?expand_wildcards=all", json!({"number_of_replicas": 1}));
    patient.settle();
    let (mut masthand, double) = secured(node.api.url(), false);
    let admin = double.api.with_login("admin", User::PASSWORD);
    let report = report_for(&mut masthand, "admin");
    for fix in about(&report, "unassigned_shards", MONITORS)["fix"].as_array().unwrap() {
        admin.ok(fix["method"].as_str().unwrap(), fix["uri"].as_str().unwrap(), &fix["body"]).unwrap();
    }
    let report = report_for(&mut masthand, "admin");
    let left = about(&report, "unassigned_shards", MONITORS);
    assert_eq!((&left["subjects"], &left["fix"]), (&json!([MONITORS]), &json!([])));
    assert_says(&left["evidence"], "admin certificate");
}
