//! Blocks, limits and snapshots.

use jiff::Timestamp;

use super::{DAY, GIB};
use crate::triage::facts::ClusterFacts;
use crate::triage::facts::indexes::Named;
use crate::triage::facts::snapshots::{ShardFailure, Snapshot};
use crate::triage::report::Severity;
use crate::triage::testing::healthy;

/// Adds these indexes, and puts a write block on one of them.
fn with_block(blocked: &str, others: &[&str]) -> ClusterFacts {
    let mut facts = healthy();
    for index in others.iter().chain([&blocked]) {
        facts.set_on(index, "index.number_of_replicas", "1");
    }
    facts.block(blocked, "8");
    facts
}

fn daily(days_from_now: i64) -> String {
    let time = Timestamp::from_millisecond(healthy().gathered_at + days_from_now * DAY).unwrap();
    format!("app-{}", time.strftime("%Y.%m.%d"))
}

#[test]
fn a_block_on_the_live_index_of_any_series_is_critical() {
    let live = [
        with_block("logs-000003", &[]),
        with_block(".ds-metrics-000002", &[]),
        with_block(&daily(0), &[&daily(-1), &daily(1)]),
        with_block("events-000010", &["events-000009"]),
    ];
    for facts in live {
        assert_eq!(facts.only_finding("blocks", "1 live write index").severity, Severity::Critical);
    }
    assert_eq!(with_block("orders", &[]).only_finding("blocks", "orders").severity, Severity::Warning);
}

#[test]
fn a_block_on_an_old_index_of_any_series_is_no_finding() {
    with_block(".ds-metrics-000001", &[]).is_quiet("blocks");
    with_block(&daily(-1), &[&daily(0)]).is_quiet("blocks");
    with_block("events-000009", &["events-000010"]).is_quiet("blocks");
    with_block("sales_2021-03", &[]).is_quiet("blocks");
    with_block("small", &[]).set_on("small", "index.resize.source.name", "large").is_quiet("blocks");
    healthy().block("logs-000002", "5").block("logs-000001", "12").is_quiet("blocks");

    let mut by_number = with_block("graylog_9", &["graylog_10"]);
    by_number.advice("blocks", "may be on purpose");
    by_number
        .names
        .edit()
        .aliases
        .push(Named { name: "deflector".to_owned(), indices: vec!["graylog_10".to_owned()] });
    by_number.is_quiet("blocks");
}

#[test]
fn a_block_on_an_index_that_only_looks_retired_is_advice() {
    with_block("mail-archive", &[]).advice("blocks", "mail-archive");
    with_block("tenant-1001", &["tenant-1002"]).advice("blocks", "tenant-1001");
    let mut split = with_block("users-big", &[]);
    split
        .names
        .edit()
        .aliases
        .push(Named { name: "users".to_owned(), indices: vec!["users-big".to_owned()] });
    split.set_on("users-big", "index.resize.source.name", "users-small").advice("blocks", "users-big");
    split.set_on("users-big", "index.default_pipeline", "gone").only_finding("pipelines", "gone");
}

#[test]
fn a_block_on_reads_is_a_finding_even_on_an_old_index() {
    healthy().block("logs-000001", "7").only_finding("blocks", "stops searches");
}

#[test]
fn searchable_snapshots_have_a_shard_limit_of_their_own() {
    let mut facts = healthy();
    facts.node("node-3").roles.insert("warm".to_owned());
    facts.set("cluster.max_shards_per_node", "8").only_finding("shard_limit", "of 24 shards");
    facts.set_on("orders", "index.store.type", "remote_snapshot").is_quiet("shard_limit");
    facts
        .set("cluster.max_remote_capable_shards_per_node", "4")
        .only_finding("shard_limit", "4 of 4 searchable snapshot shards");
}

#[test]
fn limits_of_fields_and_documents_matter_only_where_writes_go() {
    let mut facts = healthy();
    facts.mappings.edit().indexes.get_mut("logs-000001").unwrap().fields = 1000;
    facts.primary("logs-000001").documents = 2_000_000_000;
    facts.is_quiet("field_limit");
    facts.mappings.edit().indexes.get_mut("logs-000003").unwrap().fields = 900;
    facts.only_finding("field_limit", "logs-000003: 900 of 1000");

    let mut facts = healthy();
    facts.primary("orders").documents = 2_000_000_000;
    facts.only_finding("document_limit", "orders[0]");
}

#[test]
fn the_disks_of_search_and_warm_nodes_count_and_that_of_a_manager_does_not() {
    let full = |role: &str| {
        let mut facts = healthy();
        let node = facts.node("node-3");
        node.roles = [role.to_owned()].into();
        node.disk.as_mut().unwrap().free = GIB / 2;
        facts
    };
    for role in ["data", "search", "warm"] {
        assert_eq!(
            full(role).only_finding("disk", "node-3").fix[0].method,
            "GET",
            "no watermark leaves room"
        );
    }
    full("cluster_manager").is_quiet("disk");
}

#[test]
fn archived_settings() {
    let finding =
        healthy().set("archived.old.thing", "3").only_finding("archived_settings", "archived.old.thing=3");
    assert_eq!(finding.fix[0].body, Some(serde_json::json!({"persistent": {"archived.old.thing": null}})));
    healthy().set_on("orders", "archived.index.old", "1").only_finding("archived_settings", "orders");
}

#[test]
fn a_failed_snapshot_counts_until_a_later_one_holds_what_it_missed() {
    let mut facts = healthy();
    let snapshot = |name: &str, state: &str, start_time_in_millis| Snapshot {
        name: name.to_owned(),
        state: state.to_owned(),
        start_time_in_millis,
        indices: ["orders".to_owned()].into(),
        ..Snapshot::default()
    };
    let now = facts.gathered_at;
    let failures = vec![ShardFailure { index: "orders".to_owned(), reason: "node left".to_owned() }];
    facts.repositories.edit()[0]
        .snapshots
        .edit()
        .push(Snapshot { failures, ..snapshot("nightly-2", "PARTIAL", now - 2) });
    facts.only_finding("snapshots", "node left");
    facts.repositories.edit()[0].snapshots.edit().push(snapshot("nightly-3", "SUCCESS", now - 1));
    facts.is_quiet("snapshots");
}
