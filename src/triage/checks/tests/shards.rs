//! Unassigned shards and absent nodes, and the order of their fixes.

use serde_json::{Value, json};

use super::{GIB, MINUTE};
use crate::cluster::hosting::Hosting;
use crate::triage::facts::ClusterFacts;
use crate::triage::report::{Finding, Severity};
use crate::triage::testing::{healthy, refused};

const CHECK: &str = "unassigned_shards";
const ENABLE: &str = "cluster.routing.allocation.enable";

/// Adds a group of one copy of an index's first shard. `fields` replace those of a replica that has just been added.
fn unassign(facts: &mut ClusterFacts, index: &str, fields: Value) {
    let mut group = json!({"primary": false, "reason": "REPLICA_ADDED", "since": facts.gathered_at, "shards": [{"index": index, "number": 0}]});
    group.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    facts.allocation.edit().groups.push(serde_json::from_value(group).unwrap());
}

/// Returns the cluster's explanation, with each node's name and the deciders that refuse it.
fn explained(can_allocate: &str, nodes: &[(&str, &[&str])]) -> Value {
    let verdict = |decider: &&str| {
        let setting = if *decider == "enable" {
            format!("{ENABLE}=primaries")
        } else {
            "index.routing.allocation.require".to_owned()
        };
        json!({"decider": decider, "decision": "NO", "explanation": format!("because of [{setting}]")})
    };
    let node = |(name, deciders): &(&str, &[&str])| json!({"node_id": name, "node_name": name, "deciders": Vec::from_iter(deciders.iter().map(verdict))});
    json!({"explained": {"read": {"can_allocate": can_allocate, "node_allocation_decisions": Vec::from_iter(nodes.iter().map(node))}}})
}

/// Takes `node-3` out of the cluster, and returns its ID.
fn lose_a_node(facts: &mut ClusterFacts) -> String {
    let id = facts.node_id("node-3");
    facts.state.edit().nodes.remove(&id);
    facts.sample.edit().nodes.remove(&id);
    facts.health.edit().number_of_data_nodes = 2;
    id
}

/// The snapshot `nightly-1` holds the index.
fn with_lost_primary(index: &str) -> ClusterFacts {
    let mut facts = healthy();
    let id = lose_a_node(&mut facts);
    let waiting = explained("no_valid_shard_copy", &[("node-1", &[])]);
    unassign(
        &mut facts,
        index,
        json!({"primary": true, "reason": "NODE_LEFT", "departed_node": id, "waiting": waiting}),
    );
    facts.repositories.edit()[0].snapshots.edit()[0].indices.insert(index.to_owned());
    facts
}

fn routes(finding: &Finding) -> Vec<&str> {
    finding.fix.iter().map(|fix| fix.uri.split('?').next().unwrap()).collect()
}

#[test]
fn shards_that_are_being_created_or_closed_are_no_finding() {
    let mut facts = healthy();
    facts.health.edit().status = "red".to_owned();
    unassign(
        &mut facts,
        "orders",
        json!({"primary": true, "reason": "INDEX_CREATED", "waiting": "initializing"}),
    );
    unassign(
        &mut facts,
        "orders",
        json!({"primary": true, "reason": "INDEX_CLOSED", "waiting": explained("awaiting_info", &[])}),
    );
    unassign(&mut facts, "orders", json!({"waiting": explained("throttled", &[])}));
    facts.is_quiet(CHECK);
    facts.allocation.edit().groups[2].since = Some(facts.gathered_at - 20 * MINUTE);
    facts.only_finding(CHECK, "1 replica of 1 index recovering");
}

#[test]
fn a_lost_primary_is_waited_for_then_restored_and_only_then_given_up() {
    let finding = with_lost_primary("orders").only_finding(CHECK, "nightly-1 in backups, from 3 min ago");
    assert_eq!(
        routes(&finding),
        [
            "/_cat/nodes",
            "/_snapshot/backups/nightly-1/_restore",
            "/orders/_close",
            "/_snapshot/backups/nightly-1/_restore",
            "/_cluster/reroute"
        ]
    );
    let marks: Vec<_> = finding.fix.iter().map(|fix| (fix.continues, fix.loses_data)).collect();
    assert_eq!(marks, [(false, false), (false, false), (false, true), (true, true), (false, true)]);
    assert_eq!(finding.fix[1].body.as_ref().unwrap()["rename_replacement"], "restored-$1");
    assert!(finding.severity == Severity::Critical && finding.subjects.contains("node-3"));

    let finding = with_lost_primary(".ds-metrics-000002").only_finding(CHECK, "nightly-1");
    assert_eq!(routes(&finding)[2..4], ["/metrics/_rollover", "/.ds-metrics-000002/_close"]);
    let finding = with_lost_primary("orders")
        .set_on("orders", "index.remote_store.enabled", "true")
        .only_finding(CHECK, "remote store");
    assert_eq!(routes(&finding), ["/_cat/nodes", "/_remotestore/_restore", "/_cluster/reroute"]);
}

#[test]
fn a_remote_store_that_is_written_late_may_lack_data() {
    let mut facts = with_lost_primary("orders");
    facts.set_on("orders", "index.remote_store.enabled", "true");
    assert!(!facts.only_finding(CHECK, "remote store").fix[1].loses_data);
    facts.set_on("orders", "index.translog.durability", "ASYNC");
    assert!(facts.only_finding(CHECK, "remote store").fix[1].loses_data);
}

#[test]
fn a_snapshot_that_cannot_help_is_not_offered() {
    let mut facts = with_lost_primary("orders");
    let created = facts.gathered_at.to_string();
    let finding =
        facts.set_on("orders", "index.creation_date", &created).only_finding(CHECK, "No snapshot was found");
    assert_eq!(routes(&finding), ["/_cat/nodes", "/_cluster/reroute"]);
    facts.repositories = refused();
    facts.only_finding(CHECK, "Not every snapshot could be read");
}

#[test]
fn in_a_rolling_restart_the_finding_is_the_node_and_the_setting_stays() {
    let mut facts = healthy();
    let id = lose_a_node(facts.set(ENABLE, "primaries"));
    let waiting = explained("no", &[("node-1", &["enable", "same_shard"]), ("node-2", &["enable"])]);
    unassign(&mut facts, "orders", json!({"reason": "NODE_LEFT", "departed_node": id, "waiting": waiting}));
    unassign(&mut facts, "logs-000003", json!({"reason": "INDEX_CREATED", "waiting": waiting}));
    unassign(
        &mut facts,
        "logs-000001",
        json!({"reason": "NODE_LEFT", "departed_node": id, "waiting": "surplus"}),
    );
    let during = facts.only_finding(CHECK, "Leave it until the node is back");
    assert_eq!((during.severity, routes(&during)), (Severity::Warning, vec!["/_cat/nodes"]));

    facts.allocation.edit().groups.clear();
    assert_eq!(facts.only_finding("missing_nodes", "one more loss stops the cluster").id, during.id);

    let mut back = healthy();
    back.set(ENABLE, "primaries").node("node-3").uptime_millis = Some(40_000);
    assert_eq!(routes(&back.only_finding(CHECK, "node-3 started 40 s ago")), ["/_cluster/settings"]);
}

#[test]
fn a_full_hot_node_is_blamed_before_a_filtered_cold_one() {
    let mut facts = healthy();
    facts.set_on("orders", "index.routing.allocation.require.temp", "hot");
    let nodes: [(&str, &[&str]); 3] =
        [("cold", &["filter"]), ("hot-1", &["same_shard"]), ("hot-2", &["disk_threshold"])];
    unassign(&mut facts, "orders", json!({"waiting": explained("no", &nodes[..2])}));
    facts.only_finding(CHECK, "an allocation filter");

    facts.allocation.edit().groups.clear();
    unassign(&mut facts, "orders", json!({"waiting": explained("no", &nodes)}));
    facts.node("node-2").disk.as_mut().unwrap().free = 20 * GIB;
    let finding = facts.only_finding(CHECK, "The disk of node-2");
    assert_eq!(routes(&finding), ["/_cluster/reroute", "/_cluster/settings", "/logs-000001,logs-000002"]);
}

#[test]
fn a_warm_node_is_no_place_for_a_replica() {
    let mut facts = healthy();
    unassign(
        &mut facts,
        "orders",
        json!({"waiting": explained("no", &[("hot", &["same_shard"]), ("warm", &["target_pool"])])}),
    );
    facts.only_finding(CHECK, "the cluster has 1 data node");
}

#[test]
fn a_read_only_index_is_unblocked_for_its_fix_and_blocked_again() {
    let mut facts = healthy();
    unassign(facts.block("logs-000001", "5"), "logs-000001", json!({"waiting": "surplus"}));
    let bodies: Value =
        facts.only_finding(CHECK, "too few nodes").fix.into_iter().filter_map(|fix| fix.body).collect();
    assert_eq!(
        bodies,
        json!([{"index.blocks.read_only": null}, {"index.number_of_replicas": 2}, {"index.blocks.read_only": true}])
    );
}

#[test]
fn what_security_would_refuse_is_not_offered() {
    let mut facts = healthy();
    unassign(&mut facts, "orders", json!({"waiting": "surplus"}));
    unassign(&mut facts, ".opendistro-alerting-config", json!({"waiting": "surplus"}));
    assert_eq!(
        routes(&facts.only_finding(CHECK, "too few")),
        ["/.opendistro-alerting-config,orders/_settings"]
    );
    facts.platform.is_secured = true;
    assert_eq!(routes(&facts.only_finding(CHECK, "with the admin certificate")), ["/orders/_settings"]);
}

#[test]
fn what_amazon_would_refuse_is_not_offered() {
    let mut facts = with_lost_primary("orders");
    facts.platform.hosting = Hosting::AmazonDomain;
    assert_eq!(routes(&facts.only_finding(CHECK, "refuses /_cluster/reroute")).len(), 4);

    let mut facts = healthy();
    facts.platform.hosting = Hosting::AmazonDomain;
    assert_eq!(facts.set(ENABLE, "none").only_finding(CHECK, "refuses a change of").fix, []);
    let finding =
        facts.set(ENABLE, "all").set("cluster.max_shards_per_node", "5").only_finding("shard_limit", "=5");
    assert_eq!(routes(&finding), ["/_cluster/settings"]);
}

#[test]
fn primaries_that_are_lost_to_one_kind_of_cause_are_all_counted() {
    let mut facts = healthy();
    for index in ["orders", "archive-2024"] {
        let waiting = json!({"explained": {"failed": crate::core::error::Error::internal(index)}});
        unassign(
            &mut facts,
            index,
            json!({"primary": true, "reason": "ALLOCATION_FAILED", "waiting": waiting}),
        );
    }
    assert!(facts.report().findings[0].summary.starts_with("2 primary shards of 2 indexes"));
}
