//! Whether nodes can stop, and whether the cluster can be upgraded.

use crate::triage::facts::layout::Layout;
use crate::triage::facts::state::CopyState;
use crate::triage::facts::{ClusterFacts, Fact};
use crate::triage::gates::{Answer, Verdict, can_stop, can_upgrade, select_nodes};
use crate::triage::testing::{healthy, refused};

fn unmet(verdict: &Verdict) -> (Answer, Vec<&'static str>) {
    (verdict.answer, verdict.unmet().map(|condition| condition.name).collect())
}

/// Each shard has a copy on `node-1` and on `node-2`.
fn stopping(names: &[&str], edit: impl FnOnce(&mut Layout)) -> (Answer, Vec<&'static str>) {
    let mut facts = healthy();
    let ids = ["node-1", "node-2"].map(|name| facts.node_id(name));
    facts.state.edit().routing_table.indices.retain(|index, _| index == "orders");
    let copies = ids.map(|id| serde_json::json!({"state": "STARTED", "primary": false, "node": id}));
    facts.state.edit().routing_table.indices.get_mut("orders").unwrap().shards =
        serde_json::from_value(serde_json::json!({"0": copies})).unwrap();
    let mut layout = Layout { facts, running_snapshots: Fact::whole(Vec::new()) };
    edit(&mut layout);
    let names = Vec::from_iter(names.iter().map(ToString::to_string));
    unmet(&can_stop(&layout, &select_nodes(&layout.facts, &names).unwrap()).unwrap())
}

#[test]
fn each_condition_for_stopping_is_named_when_it_fails() {
    assert_eq!(stopping(&["Node-1"], |_| {}), (Answer::Yes, vec![]));
    assert_eq!(stopping(&["node-1", "node-2"], |_| {}), (Answer::No, vec!["only_copy", "quorum"]));
    let frozen = |layout: &mut Layout| layout.facts.sample.edit().silent = vec![healthy().node_id("node-2")];
    assert_eq!(stopping(&["node-1"], frozen), (Answer::No, vec!["only_copy", "quorum"]));
    let recovering = |layout: &mut Layout| {
        let routing = layout.facts.state.edit().routing_table.indices.get_mut("orders").unwrap();
        routing.shards.get_mut(&0).unwrap()[1].state = CopyState::Initializing;
    };
    assert_eq!(stopping(&["node-1"], recovering), (Answer::No, vec!["only_copy", "recovery"]));
    assert_eq!(
        stopping(&["node-1"], |layout| layout.running_snapshots.edit().push("nightly".into())).1,
        ["snapshot"]
    );
    assert_eq!(
        stopping(&["node-1"], |layout| _ =
            layout.facts.set_on("orders", "index.write.wait_for_active_shards", "all"))
        .1,
        ["active_shards"]
    );
    let large = |layout: &mut Layout| {
        let mut shard = layout.facts.primary("orders").clone();
        shard.bytes = 1 << 60;
        layout.facts.node("node-1").shards = vec![shard];
    };
    assert_eq!(stopping(&["node-1"], large).1, ["room"]);
    assert_eq!(
        stopping(&["node-1"], |layout| layout.running_snapshots = refused()),
        (Answer::Unknown, vec!["snapshot"])
    );
}

#[test]
fn what_blocks_an_upgrade() {
    let on = |version: &str| {
        let mut facts = healthy();
        facts.node_info.edit().values_mut().for_each(|node| node.version = version.to_owned());
        facts
    };
    let to = |facts: &ClusterFacts, version| unmet(&can_upgrade(facts, version).unwrap());
    assert_eq!(to(&on("2.19.1"), " V3.5 "), (Answer::Yes, vec![]));
    assert_eq!(to(&on("3.5.0"), "3.x"), (Answer::Yes, vec![]));
    for (own, target) in [("2.11.0", "3.0.0"), ("1.3.9", "3"), ("3.5.0", "3.4.1")] {
        assert_eq!(to(&on(own), target), (Answer::No, vec!["path"]));
    }
    assert_eq!(to(&on("3.5.0"), "4.0"), (Answer::Unknown, vec!["path"]));

    let mut facts = on("2.19.1");
    facts.set_on("orders", "index.version.created", "7100299").set_on("orders", "index.knn.space_type", "l2");
    assert_eq!(to(&facts, "2.19.4"), (Answer::Yes, vec![]));
    assert_eq!(to(&facts, "3.5.0"), (Answer::No, vec!["old_indexes", "removed_settings"]));
    assert!(can_upgrade(&facts, "newest").is_err());
}
