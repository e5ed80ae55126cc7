//! What is offered to be moved or deleted when a disk is full.

use super::GIB;
use crate::triage::facts::ClusterFacts;
use crate::triage::facts::sample::{Disk, ShardStats};
use crate::triage::testing::healthy;

/// `node-1` is 88% full, and holds 3 GB of each index.
fn full() -> ClusterFacts {
    let mut facts = healthy();
    facts.set("cluster.routing.allocation.disk.threshold_enabled", "true");
    for (level, value) in [("low", "85%"), ("high", "90%"), ("flood_stage", "95%")] {
        facts.set(&format!("cluster.routing.allocation.disk.watermark.{level}"), value);
    }
    let shard = |index: &str| ShardStats { index: index.to_owned(), bytes: 3 * GIB, ..ShardStats::default() };
    for sample in [facts.earlier_sample.edit(), facts.sample.edit()] {
        for node in sample.nodes.values_mut() {
            let is_full = node.name == "node-1";
            node.disk = Some(Disk { free: if is_full { 12 * GIB } else { 50 * GIB }, total: 100 * GIB });
            node.shards = Vec::from_iter(
                ["logs-000003", "logs-000002", "logs-000001", "orders"]
                    .into_iter()
                    .filter(|_| is_full)
                    .map(shard),
            );
        }
    }
    facts
}

#[test]
fn the_oldest_retired_indexes_are_offered_and_never_a_live_one() {
    let mut facts = full();
    let now = facts.gathered_at;
    let snapshot = &mut facts.repositories.edit()[0].snapshots.edit()[0];
    (snapshot.indices, snapshot.start_time_in_millis) = (["logs-000001".to_owned()].into(), now);
    let fixes = facts.only_finding("disk", "low watermark").fix;
    let deletions = Vec::from_iter(fixes.iter().filter(|fix| fix.method == "DELETE" && fix.loses_data));
    assert_eq!(
        Vec::from_iter(deletions.iter().map(|fix| fix.uri.as_str())),
        ["/logs-000001", "/logs-000001,logs-000002"]
    );
    for words in [
        "logs-000001 (3gb, ",
        "in the snapshot nightly-1 of backups); logs-000002",
        "in NO snapshot",
        "up to 6gb, which buys about",
    ] {
        assert!(deletions[1].why.contains(words), "{}", deletions[1].why);
    }

    facts.node("node-1").shards[1].work.indexed += 1;
    assert!(facts.report().findings[0].fix.iter().all(|fix| !fix.uri.contains("logs-000002")));
}

#[test]
fn a_move_to_a_like_node_comes_first() {
    let mut facts = full();
    facts.node("node-2").attributes = facts.node("node-1").attributes.clone();
    let first = facts.only_finding("disk", "low watermark").fix.remove(0);
    assert_eq!(first.body.unwrap()["commands"][1]["move"]["to_node"], facts.node_id("node-2"));
}
