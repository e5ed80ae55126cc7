//! Standing risks, which are advice and leave the status at `ok`.

use serde_json::{Value, json};

use super::{Patient, Traffic, subjects};
use crate::support::{minutes_ago, scratch_node, three_nodes};

#[test]
fn a_new_node_has_no_backup_no_quorum_and_no_guard_against_wildcards() {
    let node = scratch_node();
    let patient = Patient::new(node.api);
    patient.advice("quorum", "Only 1 node");
    patient.advice("backups", "No snapshot repository");
    let location = format!("empty-{}", jiff::Timestamp::now().as_millisecond());
    patient.call("PUT", "_snapshot/backups", json!({"type": "fs", "settings": {"location": location}}));
    patient.follows_advice("backups", "No repository holds a snapshot");
    patient.follows_advice("wildcard_deletes", "destructive_requires_name");
    patient.set("persistent", json!({"cluster.routing.rebalance.enable": "none"}));
    patient.follows_advice("leftover_settings", "rebalance.enable=none");
}

#[test]
fn a_series_that_is_silent_overdue_and_of_two_types() {
    let node = scratch_node();
    let patient = Patient::new(node.api);
    let alone = json!({"number_of_replicas": 0});
    patient.call(
        "PUT",
        "logs-000001",
        json!({"settings": alone, "aliases": {"logs": {"is_write_index": true}}}),
    );
    let lines = |count: usize, age: i64, status: Value| {
        let time = jiff::Timestamp::from_millisecond(minutes_ago(age)).unwrap().to_string();
        node.api
            .load(vec![json!({"_index": "logs", "_source": {"@timestamp": time, "status": status}}); count])
            .unwrap();
    };
    lines(10, 90, json!(200));
    patient.call("POST", "logs/_rollover", json!({"settings": alone}));
    lines(200, 60, json!("fine"));

    assert!(subjects(&patient.advice("stopped_series", "newest document")).contains(&"logs-000002"));
    patient.advice("field_types", "status");
    patient.call(
        "PUT",
        "_index_template/alone",
        json!({"index_patterns": "logs-*", "template": {"settings": alone}}),
    );
    patient.follows_advice("rollover", "200 documents");
}

#[test]
fn heap_and_disk_that_are_wasted() {
    let node = scratch_node();
    let patient = Patient::new(node.api);
    let mappings = json!({"properties": {"note": {"type": "text", "fielddata": true}}});
    let settings = json!({"number_of_replicas": 0, "merge.policy.deletes_pct_allowed": 50});
    patient.call("PUT", "notes", json!({"settings": settings, "mappings": mappings}));
    node.api.load((0..300).map(|n| json!({"_index": "notes", "_source": {"n": n, "note": "a b"}}))).unwrap();
    patient.call("POST", "notes/_search", json!({"aggs": {"words": {"terms": {"field": "note"}}}}));
    patient.follows_advice("fielddata", "The text field note");

    patient.call(
        "POST",
        "notes/_delete_by_query?refresh=true",
        json!({"query": {"range": {"n": {"lt": 120}}}}),
    );
    patient.apply(&patient.advice("deleted_documents", "deleted beside 180 live"));

    node.create_many(55, json!({"number_of_replicas": 0}));
    patient.advice("shard_count", "55 indexes are empty");
    patient.advice("shard_count", "too many shards for its heap");
}

#[test]
fn one_busy_shard_and_a_disk_that_will_fill() {
    let node = scratch_node();
    let patient = Patient::new(node.api).watching(1.0);
    patient.create("orders", 0, json!({"number_of_shards": 3}));
    let free = patient.call("GET", "_nodes/stats/fs", Value::Null)["nodes"]
        .as_object()
        .unwrap()
        .values()
        .next()
        .unwrap()["fs"]["total"]["available_in_bytes"]
        .as_u64()
        .unwrap();
    // Other tests write to this disk too, so the watermarks stay two gigabytes away.
    let high = format!("{}b", free.saturating_sub(2 << 30));
    patient.watermarks("transient", [&high, &high, "1b"]);
    let bulk = |number: usize| {
        let line = |n: usize| {
            format!(
                "{{\"index\":{{}}}}\n{{\"n\":\"{:x}\"}}\n",
                (number * 100 + n).wrapping_mul(0x9E37_79B9_7F4A_7C15)
            )
        };
        ("orders/_bulk?routing=one&refresh=true", Value::from((0..100).map(line).collect::<String>()))
    };
    patient.under(Traffic::steady(bulk), || {
        patient.advice("hot_spots", "most of an index's writes");
        patient.advice("disk_forecast", "within a week");
    });
}

#[test]
fn no_replica_and_shards_on_one_node() {
    let nodes = three_nodes();
    let patient = Patient::new(&nodes[0].api);
    patient.set("transient", json!({"cluster.routing.rebalance.enable": "none"}));
    patient.create("orders", 0, json!({"number_of_shards": 4, "routing.allocation.require._name": "node-2"}));
    patient.call("PUT", "orders/_settings", json!({"routing.allocation.require._name": null}));
    assert_eq!(subjects(&patient.advice("balance", "unevenly")), ["node-2"]);
    patient.follows_advice("replicas", "No replica for 1 index");
}
