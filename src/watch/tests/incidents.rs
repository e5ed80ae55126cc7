//! One page for each incident, none for routine work, and what mutes and maintenance hide.

use serde_json::json;

use super::{CHANGED, CLOSED, OPENED, Replay, disk_with, well};
use crate::core::error::{Code, Error};
use crate::history::Event;
use crate::triage::Scope;
use crate::triage::facts::counters::Counter;
use crate::triage::facts::settings::ALLOCATION_SWITCH;
use crate::triage::facts::{ClusterFacts, Fact};
use crate::triage::testing::healthy;
use crate::watch::outbox::Round;

fn replay() -> Replay {
    let mut replay = Replay::new();
    let facts = healthy();
    let nodes = facts.state.optional().unwrap().nodes.iter();
    replay.state.journal.watched.node_names =
        nodes.map(|(id, node)| (id.clone(), node.name.clone())).collect();
    replay
}

fn frozen(facts: &mut ClusterFacts) {
    let id = facts.node_id("node-3");
    facts.sample.edit().nodes.remove(&id);
    facts.sample.edit().silent.push(id);
}

fn add_replica(facts: &mut ClusterFacts, departed: Option<String>) {
    let waiting = json!({"explained": {"read": {"can_allocate": "allocation_delayed"}}});
    let group = json!({"primary": false, "reason": "NODE_LEFT", "departed_node": departed, "waiting": waiting, "shards": [{"index": "orders", "number": 0}]});
    facts.allocation.edit().groups.push(serde_json::from_value(group).unwrap());
}

fn without(name: &'static str) -> impl Fn(&mut ClusterFacts) {
    move |facts| {
        let id = facts.node_id(name);
        facts.sample.edit().nodes.remove(&id);
        facts.state.edit().nodes.remove(&id);
        add_replica(facts, Some(id));
    }
}

fn recovering(facts: &mut ClusterFacts) {
    add_replica(facts, None);
}

fn restarting(name: &'static str) -> impl Fn(&mut ClusterFacts) {
    move |facts| {
        facts.set(ALLOCATION_SWITCH, "primaries");
        without(name)(facts);
    }
}

fn failing_writes(facts: &mut ClusterFacts) {
    facts.grow(Counter::WritesBroken, 170).grow(Counter::WritesSucceeded, 830);
}

fn blocked(indexes: &'static [&str]) -> impl Fn(&mut ClusterFacts) {
    move |facts| indexes.iter().for_each(|index| _ = facts.block(index, "7"))
}

#[test]
fn a_frozen_node_is_one_page_from_its_silence_to_its_recovery() {
    let mut replay = replay();
    replay.samples(2, frozen);
    let opening = replay.state.outbox.next("chat", &Round::default()).remove(0);
    assert_eq!(replay.samples(30, without("node-3")).samples(3, recovering).heard_by("chat"), [OPENED]);
    let ending = replay.samples(2, well).state.outbox.next("chat", &Round::default()).remove(0);
    assert_eq!(
        (ending.event, ending.incident(), &ending.finding.id),
        (Event::Closed, opening.incident(), &opening.finding.id)
    );
    assert_eq!(replay.heard_by("pager"), [OPENED, CLOSED]);
}

#[test]
fn a_second_node_and_a_harm_that_lasts_are_news() {
    let mut replay = replay();
    replay.samples(3, without("node-3")).samples(3, |facts| {
        without("node-3")(facts);
        without("node-2")(facts);
    });
    assert_eq!(replay.heard_by("chat"), [OPENED, CHANGED]);

    // The failures go on long after the node is back, so they have a cause of their own.
    let mut replay = self::replay();
    assert_eq!(replay.samples(2, frozen).samples(5, failing_writes).heard_by("pager"), [OPENED]);
    assert_eq!(replay.samples(15, failing_writes).heard_by("pager"), [CLOSED, OPENED]);
}

#[test]
fn the_loss_of_the_whole_cluster_is_news_however_bad_it_was() {
    let mut replay = replay();
    replay.samples(2, frozen).samples(2, |facts| {
        let error = || Error::new(Code::Unreachable, "No.");
        (facts.state, facts.health, facts.sample) =
            (Fact::Failed(error()), Fact::Failed(error()), Fact::Failed(error()));
    });
    assert_eq!(replay.heard_by("pager"), [OPENED, CHANGED]);
}

#[test]
fn a_mute_does_not_cover_a_loss_that_is_put_down_to_its_finding() {
    let mut replay = replay();
    replay.samples(2, frozen).heard_by("chat");
    let finding = &replay.state.journal.open[0].latest.finding;
    let scope = Scope::Findings { given: finding.id.clone(), findings: vec![finding.into()] };
    replay.mute(scope, 99).samples(2, frozen).samples(2, without("node-3"));
    assert!(replay.state.journal.open.values().all(|episode| episode.muted.is_some()));
    replay.samples(2, |facts| {
        frozen(facts);
        failing_writes(facts);
    });
    assert_eq!(replay.heard_by("chat"), [CHANGED]);
}

#[test]
fn an_unrelated_fault_during_an_outage_is_an_incident_of_its_own() {
    let mut replay = replay();
    replay.samples(2, without("node-3")).samples(2, |facts| {
        without("node-3")(facts);
        blocked(&["orders"])(facts);
    });
    assert_eq!(replay.heard_by("chat"), [OPENED, OPENED]);
}

#[test]
fn a_symptom_that_names_its_subject_only_in_its_second_sample_is_no_second_page() {
    let rejecting = |facts: &mut ClusterFacts| {
        facts.node("node-2").pools.get_mut("search").unwrap().rejected += 3;
    };
    let mut replay = replay();
    replay.samples(2, rejecting).samples(1, |facts| {
        rejecting(facts);
        failing_writes(facts);
    });
    replay.samples(2, |facts| {
        rejecting(facts);
        failing_writes(facts);
        *facts.node("node-2").counters.entry(Counter::WritesBroken).or_default() += 10;
    });
    assert_eq!(replay.heard_by("chat"), [OPENED, CHANGED]);
    assert_eq!(replay.samples(2, well).heard_by("chat"), [CLOSED]);
}

#[test]
fn two_episodes_of_one_finding_are_two_incidents() {
    let mut replay = replay();
    let mut incident = |indexes| {
        let opening =
            replay.samples(2, blocked(indexes)).state.outbox.next("chat", &Round::default()).remove(0);
        replay.samples(10, well).heard_by("chat");
        (opening.incident().to_owned(), opening.finding.id)
    };
    let (first, second) = (incident(&["orders"]), incident(&["archive-2024"]));
    assert!(first.0 != second.0 && first.1 == second.1);
}

#[test]
fn a_rolling_restart_pages_only_if_it_stalls_or_hurts() {
    let mut replay = replay();
    for node in ["node-1", "node-2", "node-3"] {
        replay.samples(15, restarting(node)).samples(3, recovering).samples(1, well);
    }
    assert_eq!(replay.samples(3, well).heard_by("chat"), []);

    assert_eq!(replay.samples(20, restarting("node-1")).heard_by("chat"), []);
    assert_eq!(replay.samples(3, restarting("node-1")).heard_by("chat"), [OPENED]);

    let mut replay = self::replay();
    replay.samples(2, restarting("node-2")).samples(2, |facts| {
        restarting("node-2")(facts);
        failing_writes(facts);
    });
    assert_eq!(replay.heard_by("pager"), [OPENED]);
}

#[test]
fn a_node_that_keeps_crashing_makes_no_progress() {
    let mut replay = replay();
    for _ in 0..6 {
        replay
            .samples(3, restarting("node-1"))
            .samples(2, |facts| _ = facts.set(ALLOCATION_SWITCH, "primaries"));
    }
    assert_eq!(replay.heard_by("chat"), [OPENED]);
}

#[test]
fn a_drain_and_a_shrink_page_only_when_they_stall() {
    let plants: [fn(&mut ClusterFacts); 2] = [
        |facts| {
            let id = facts.set("cluster.routing.allocation.exclude._name", "node-1").node_id("node-1");
            let orders = facts.state.edit().routing_table.indices.get_mut("orders").unwrap();
            orders.shards.values_mut().for_each(|copies| copies[0].node = Some(id.clone()));
        },
        |facts| {
            _ = facts.block("orders", "8").set_on(
                "orders",
                "index.routing.allocation.require._name",
                "node-1",
            )
        },
    ];
    for plant in plants {
        let mut replay = replay();
        assert_eq!(replay.samples(20, plant).heard_by("chat"), []);
        assert!(
            replay.state.journal.open.values().all(|episode| episode.work.is_some())
                && replay.open_checks().len() == 1,
            "{}",
            json!(replay.state.journal.open)
        );
        assert_eq!(replay.samples(3, plant).heard_by("chat"), [OPENED]);
    }
}

#[test]
fn maintenance_hides_its_node_until_it_ends_and_never_harm() {
    let of = |node: &str| Scope::Maintenance { node: Some(node.to_owned()) };
    let mut replay = replay();
    assert_eq!(replay.mute(of("node-3"), 40).samples(39, without("node-3")).heard_by("chat"), []);
    assert_eq!(replay.samples(1, without("node-3")).heard_by("chat"), [OPENED]);

    assert_eq!(
        self::replay().mute(of("node-2"), 40).samples(2, without("node-3")).heard_by("chat"),
        [OPENED]
    );
    let everything = || Scope::Maintenance { node: None };
    assert_eq!(self::replay().mute(everything(), 40).samples(9, disk_with(12)).heard_by("chat"), []);
    assert_eq!(self::replay().mute(everything(), 40).samples(2, failing_writes).heard_by("chat"), [OPENED]);
    assert_eq!(self::replay().mute(everything(), 40).samples(4, frozen).heard_by("chat"), [OPENED]);
}

#[test]
fn a_muted_finding_pages_again_when_its_mute_ends_or_it_spreads() {
    let muted = || {
        let mut replay = replay();
        replay.samples(2, blocked(&["orders"])).heard_by("chat");
        let finding = &replay.state.journal.open[0].latest.finding;
        let scope = Scope::Findings { given: finding.id.clone(), findings: vec![finding.into()] };
        assert_eq!(replay.mute(scope, 10).samples(5, blocked(&["orders"])).heard_by("chat"), []);
        replay
    };
    assert_eq!(muted().samples(30, blocked(&["orders"])).heard_by("chat"), [CHANGED]);
    assert_eq!(muted().samples(2, blocked(&["orders", "archive-2024"])).heard_by("chat"), [CHANGED]);
}

#[test]
fn an_alarm_of_format_3_goes_on_as_an_incident() {
    let mut replay = replay();
    let finding = replay.samples(2, disk_with(8)).state.journal.open[0].latest.finding.clone();
    replay.heard_by("chat");
    let told = json!({"first_check": "disk", "severity": "critical", "checks": ["disk"], "subjects": ["node-1"], "most_subjects": 1,
        "milder_for": 0, "next_spread": 0, "wait_for_spread": 8});
    let alarm = json!({"finding": finding, "sight": {}, "opened": replay.now, "is_muted": false, "sightings": 2, "absences": 0,
        "gone_at": null, "relapses": 0, "told": {"chat": told}});
    let mut stored = json!(replay.state);
    stored.as_object_mut().unwrap().remove("incidents");
    stored["alarms"] = json!({"active": {&finding.id: alarm}, "closed": {}});
    replay.state = serde_json::from_value(stored).unwrap();
    assert_eq!(replay.samples(3, disk_with(8)).samples(2, well).heard_by("chat"), [CLOSED]);
}
