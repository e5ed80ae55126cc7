//! Standing risks, which leave the status alone. The healthy capture is the neighbour of each.

use super::{DAY, GIB, MINUTE};
use crate::triage::facts::ClusterFacts;
use crate::triage::facts::mappings::TypeConflict;
use crate::triage::facts::node_info::NodeInfo;
use crate::triage::facts::sample::ShardStats;
use crate::triage::facts::state::Exclusion;
use crate::triage::testing::healthy;

fn edited(edit: impl FnOnce(&mut ClusterFacts)) -> ClusterFacts {
    let mut facts = healthy();
    edit(&mut facts);
    facts
}

fn with_node_info(edit: impl FnOnce(&mut NodeInfo)) -> ClusterFacts {
    edited(|facts| edit(facts.node_info.edit().values_mut().find(|node| node.name == "node-1").unwrap()))
}

#[test]
fn a_node_that_restarted_lately() {
    edited(|facts| facts.node("node-2").uptime_millis = Some(90_000))
        .advice("restarts", "node-2 started 90 s ago");
    let mut settled = healthy();
    for (node, minutes) in [("node-1", 500), ("node-2", 11), ("node-3", 500)] {
        settled.node(node).uptime_millis = Some(minutes * MINUTE as u64);
    }
    settled.is_quiet("restarts");
}

#[test]
fn a_series_that_has_stopped_receiving_documents() {
    let mut facts = healthy();
    let an_hour_ago = facts.gathered_at - 60 * MINUTE;
    facts.newest_documents.edit().insert(".ds-metrics-000002".to_owned(), an_hour_ago);
    facts.advice("stopped_series", "metrics has stopped receiving documents");
    facts.primary(".ds-metrics-000002").work.indexed += 1;
    facts.is_quiet("stopped_series");

    let mut by_name = healthy();
    by_name.set_on("app-2024.03.01", "index.number_of_replicas", "1").set_on(
        "app-2024.03.02",
        "index.number_of_replicas",
        "1",
    );
    by_name.advice("stopped_series", "app-* has stopped");
}

#[test]
fn a_series_that_has_stopped_rolling_over() {
    edited(|facts| facts.primary("logs-000003").documents = 250).is_quiet("rollover");
    let advice = edited(|facts| facts.primary("logs-000003").documents = 900)
        .advice("rollover", "none before it more than 100");
    assert_eq!(advice.fix[0].uri, "/logs/_rollover");

    let mut facts = healthy();
    for (index, days_ago) in [(".ds-metrics-000001", 6), (".ds-metrics-000002", 5)] {
        let created = facts.gathered_at - days_ago * DAY;
        facts.set_on(index, "index.creation_date", &created.to_string());
    }
    assert_eq!(facts.advice("rollover", "It is 5 days old").fix[0].uri, "/metrics/_rollover");
}

#[test]
fn a_field_with_two_types() {
    let types = [("long", "logs-000001"), ("keyword", "logs-000003")]
        .map(|(name, index)| (name.to_owned(), index.to_owned()));
    let conflict =
        TypeConflict { series: "logs-*".to_owned(), field: "status".to_owned(), types: types.into() };
    edited(|facts| facts.mappings.edit().conflicts.push(conflict))
        .advice("field_types", "status: keyword in logs-000003, long in logs-000001");
}

#[test]
fn a_disk_that_will_fill() {
    let mut facts = healthy();
    facts.primary("orders").documents = 1000;
    facts.primary("orders").bytes = 1_000_000;
    facts.primary("orders").work.indexed += 5;
    facts.is_quiet("disk_forecast");
    facts.primary("orders").work.indexed += 5000;
    facts.advice("disk_forecast", "left before 90%");
    facts.advice("hot_spots", "orders[0]");
}

#[test]
fn no_backup_or_an_old_one() {
    edited(|facts| facts.repositories.edit().clear()).advice("backups", "No snapshot repository");
    edited(|facts| facts.repositories.edit()[0].snapshots.edit().clear()).advice("backups", "no backup");
    edited(|facts| facts.repositories.edit()[0].snapshots.edit()[0].start_time_in_millis -= DAY)
        .is_quiet("backups");
    edited(|facts| facts.repositories.edit()[0].snapshots.edit()[0].start_time_in_millis -= 3 * DAY)
        .advice("backups", "3 days old");

    let mut partly = healthy();
    partly.repositories.edit()[0].unsaved.insert("orders".to_owned());
    partly.is_quiet("backups");
    let created = (partly.gathered_at - 3 * DAY).to_string();
    partly.set_on("orders", "index.creation_date", &created).advice("backups", "No backup holds 1 index");
}

#[test]
fn too_little_to_spare() {
    let mut facts = healthy();
    facts.set_on("orders", "index.number_of_replicas", "0").advice("replicas", "orders");
    facts.health.edit().number_of_data_nodes = 1;
    facts.is_quiet("replicas");
    edited(|facts| _ = facts.node("node-3").roles.remove("cluster_manager")).advice("quorum", "Only 2 nodes");
}

#[test]
fn settings_that_were_left_behind() {
    healthy()
        .set("cluster.routing.allocation.exclude._name", "node-9")
        .advice("leftover_settings", "exclude._name=node-9");
    healthy()
        .set("cluster.routing.rebalance.enable", "none")
        .advice("leftover_settings", "rebalance.enable=none");
    healthy()
        .set("cluster.routing.rebalance.enable", "ALL")
        .set("cluster.routing.allocation.exclude._ip", "")
        .is_quiet("leftover_settings");
    edited(|facts| facts.coordination.edit().exclusions.push(Exclusion::default()))
        .advice("leftover_settings", "Voting exclusions");
    healthy().set("action.destructive_requires_name", "false").advice("wildcard_deletes", "is false");
}

#[test]
fn shards_that_are_too_many_too_large_or_uneven() {
    let with_shards = |index: fn(u32) -> String, documents| {
        let shard = |shard| ShardStats {
            index: index(shard),
            shard,
            primary: true,
            documents,
            ..ShardStats::default()
        };
        edited(|facts| facts.node("node-1").shards.extend((0..60).map(shard)))
    };
    let empty = with_shards(|n| format!("empty-{n}"), 0);
    empty.advice("shard_count", "60 indexes are empty");
    empty.advice("shard_count", "too many shards for its heap");
    empty.advice("balance", "node-1");
    with_shards(|_| "wide".to_owned(), 5).advice("shard_count", "of under 1 GB");
    edited(|facts| facts.primary("orders").bytes = 49 * GIB).is_quiet("shard_size");
    edited(|facts| facts.primary("orders").bytes = 51 * GIB).advice("shard_size", "orders[0]");
}

#[test]
fn tiers_are_not_compared_with_each_other() {
    let mut facts = healthy();
    facts.node("node-3").shards.clear();
    facts.advice("balance", "node-3: 0 shards");
    facts.node("node-3").attributes.insert("temp".to_owned(), "cold".to_owned());
    facts.set_on("orders", "index.routing.allocation.exclude.temp", "cold").is_quiet("balance");
}

#[test]
fn field_data_and_deleted_documents() {
    edited(|facts| facts.node("node-1").fielddata_bytes = 1000).is_quiet("fielddata");
    edited(|facts| facts.node("node-1").fielddata_bytes = GIB / 10).advice("fielddata", "node-1");
    edited(|facts| facts.primary("orders").deleted_documents = 60).is_quiet("deleted_documents");
    edited(|facts| facts.primary("orders").deleted_documents = 200)
        .advice("deleted_documents", "200 deleted beside 200 live");
}

#[test]
fn a_heap_that_is_badly_sized() {
    with_node_info(|node| node.initial_heap_bytes = Some(GIB / 4)).advice("heap_size", "-Xms");
    with_node_info(|node| node.lacks_compressed_pointers = true).advice("heap_size", "compressed pointers");
    edited(|facts| facts.node("node-1").memory_bytes = Some(GIB * 3 / 4)).advice("heap_size", "over half");
    let mut facts = with_node_info(|node| node.locks_memory = true);
    facts.node("node-1").swap_bytes = GIB;
    facts.is_quiet("heap_size");
    facts.node("node-2").swap_bytes = GIB;
    facts.advice("heap_size", "swapped");
}

#[test]
fn an_unfinished_upgrade() {
    with_node_info(|node| _ = node.plugins.insert("analysis-icu".to_owned()))
        .advice("versions", "node-2 lacks analysis-icu");
    let facts = with_node_info(|node| node.version = "2.11.0".to_owned());
    assert_eq!(Vec::from_iter(facts.advice("versions", "2.11.0").subjects), ["node-1"]);
}
