//! Holds the double's Security to recordings of the real plugin. See `recordings.rs`.

use devcluster::double::{Double, Security, Setup, User};
use devcluster::sample::{self, indexes};
use serde_json::{Value, json};

use crate::recordings::read_json;
use crate::secured::SMALLEST_ROLE;
use crate::support::*;

const MONITOR: &str = "e_uSrqIBqcq1doT8FE2U";
const DETECTOR: &str = "nf6PrqIBNiyt58Ywqr6R";
const CUSTOM: &str = "opensearch-ad-plugin-result-team-a";

/// The recorded cluster's teams, and what each had.
fn load(node: &Scratch) {
    let team = |team: &str| json!({"name": team, "backend_roles": [team]});
    let alert = |id, state, owner, monitor| {
        sample::alert(id, state, 0, json!({"monitor_user": team(owner), "monitor_id": monitor}))
    };
    let monitor = |id, owner| json!({"_index": indexes::MONITORS, "_id": id, "_source": {"monitor": {"user": team(owner)}}});
    let detector =
        |id, owner| json!({"_index": indexes::DETECTORS, "_id": id, "_source": {"user": team(owner)}});
    let anomaly =
        |index, owner| with(sample::result(index, "d", 0, 1.0), json!({"_source": {"user": team(owner)}}));
    node.create(
        indexes::LIVE_ALERTS,
        [
            alert("1", "ACTIVE", "team-a", MONITOR),
            alert("2", "ACTIVE", "admin", "m2"),
            alert("3", "ACTIVE", "team-b", "m3"),
        ],
    );
    node.create(indexes::ALERT_HISTORY, [alert("4", "COMPLETED", "team-a", "m4")]);
    node.call("PUT", &format!("{}/_alias/.opendistro-alerting-alert-history-write", indexes::ALERT_HISTORY));
    node.create(
        indexes::MONITORS,
        [
            monitor(MONITOR, "team-a"),
            monitor("m2", "admin"),
            monitor("m3", "team-b"),
            monitor("m4", "team-a"),
        ],
    );
    node.create(
        indexes::DETECTORS,
        [detector(DETECTOR, "team-a"), detector("d2", "team-b"), detector("d3", "team-a")],
    );
    node.create(
        indexes::RESULTS,
        ["team-a", "team-a", "team-b", "team-b"].map(|owner| anomaly(indexes::RESULTS, owner)),
    );
    node.create(CUSTOM, [anomaly(CUSTOM, "team-a"), anomaly(CUSTOM, "team-a")]);
    node.api.ok("PUT", "yellow", &json!({"settings": {"number_of_replicas": 1}})).unwrap();
}

fn users() -> Vec<User> {
    const READ: &[&str] = &["alerting_read_access", "anomaly_read_access"];
    let user = |name, roles, backend_roles| User { name, roles, backend_roles };
    vec![
        user("admin", &["all_access"], &["admin"]),
        user("wildcard-admin", &["*"], &[]),
        user("reader", READ, &[]),
        user("ana", READ, &["team-a"]),
        user("bob", READ, &["team-b"]),
        user("ana-custom", &["indices:data/read/search on opensearch-ad-plugin-result-*"], &["team-a"]),
        user("bob-readall", &["alerting_read_access", "readall"], &["team-b"]),
        user("readall", &["readall"], &[]),
        user("monitor", &["cluster_monitor"], &[]),
        user("system-reader", &["readall", "system:admin/system_index"], &[]),
        user("smallest", SMALLEST_ROLE, &[]),
        user("smallest-system", &["anomaly_read_access", "system:admin/system_index"], &[]),
    ]
}

/// The settings that an exchange was recorded under.
fn setup(about: &str) -> Setup {
    let settings = about.rsplit_once('[').unwrap().1;
    let has = |words| settings.contains(words);
    let security = Security {
        users: users(),
        filter_by_backend_roles: has("filter_by_backend_roles"),
        refuse_silently: has("do_not_fail_on_forbidden_empty"),
        system_index_permissions: has("system index permissions"),
        resource_sharing: has("resource sharing"),
        allow_anonymous: has("anonymous"),
        starting: has("still starting"),
        certificate_user: None,
    };
    let stock = Setup::secured(security);
    Setup {
        plugins: !has("no other plugin"),
        protected_prefix: stock
            .protected_prefix
            .filter(|_| !has("system indexes off") && !has("uninstalled")),
        security: stock.security.filter(|_| !has("no Security") && !has("disabled")),
        certificates: None,
    }
}

/// The parts of a reply that masthand reads.
fn essence(status: u64, reply: &Value) -> Value {
    let refused = reply["error"]["reason"]
        .as_str()
        .and_then(|reason| reason.split_once(" and User"))
        .map(|(action, _)| action);
    json!({
    "status": status, "text": reply.as_str().filter(|_| status != 200), "cause": reply["error"]["type"], "refused": refused,
    "who": [reply["user_name"].as_str().filter(|_| reply.get("roles").is_some()), reply["backend_roles"]],
    "totals": [reply["hits"]["total"]["value"], reply["totalAlerts"], reply["count"]],
    "shards": reply["hits"].is_object().then(|| &reply["_shards"]["total"]),
    "switches": [reply["not_fail_on_forbidden_enabled"], reply["resource_sharing_enabled"]],
    "filter": reply["persistent"]["plugins.alerting.filter_by_backend_roles"],
    })
}

#[test]
#[ignore = "needs the recordings"]
fn the_double_refuses_and_hides_as_the_real_plugin_did() {
    let node = scratch_node();
    load(&node);
    let recorded = read_json("security-routes.json");
    let (mut held, mut differences) = (0, Vec::new());
    for exchange in recorded.as_array().unwrap() {
        let (about, request) = (exchange["about"].as_str().unwrap(), &exchange["request"]);
        let (uri, who) =
            (request["uri"].as_str().unwrap(), exchange["user"].as_str().unwrap().split(' ').next().unwrap());
        // masthand uses none of these routes or accounts, and the double drops no single index from a list.
        let unused_route =
            ["/_ml/", "permission_check", "whoami", "_security/health"].iter().any(|part| uri.contains(part));
        let partial_list = about.contains("do_not_fail_on_forbidden") && uri.contains("_stats");
        if unused_route
            || partial_list
            || about.contains("no monitor made yet")
            || ["admin-certificate", "web-only", "history-only"].contains(&who)
        {
            continue;
        }
        let double = Double::start(node.api.url(), setup(about)).unwrap();
        let api = if who == "none" { double.api.clone() } else { double.api.with_login(who, User::PASSWORD) };
        let reply = api.send(request["method"].as_str().unwrap(), uri, &request["body"]).unwrap();
        let (real, doubled) = (
            essence(exchange["status"].as_u64().unwrap(), &exchange["reply"]),
            essence(reply.status.into(), &reply.json()),
        );
        if real != doubled {
            differences.push(format!("{about}\n  real:   {real}\n  double: {doubled}"));
        }
        held += 1;
    }
    assert!(
        differences.is_empty() && held > 0,
        "{} of {held} differ:\n{}",
        differences.len(),
        differences.join("\n")
    );
    println!(
        "the double matches {held} of {} recorded Security exchanges; it does not play the rest",
        recorded.as_array().unwrap().len()
    );
}
