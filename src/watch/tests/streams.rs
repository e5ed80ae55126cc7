//! Habits of clients that are too slow for the drill.

use super::{CLOSED, OPENED, Replay, well};
use crate::triage::facts::ClusterFacts;

/// Makes `orders` take so many writes in the window, and then hold so many documents.
fn orders(writes: u64, documents: u64) -> impl Fn(&mut ClusterFacts) {
    move |facts| {
        let shard = facts.primary("orders");
        shard.work.indexed += writes;
        shard.work.refreshes += 1;
        shard.work.queries += 5;
        shard.documents = documents;
    }
}

fn growing(writes: u64) -> Replay {
    let mut replay = Replay::new();
    for sample in 1..=8 {
        replay.samples(1, orders(writes, sample * writes));
    }
    replay
}

#[test]
fn an_index_with_a_slow_writer_is_missed_when_it_is_made_again() {
    let mut replay = Replay::new();
    for _ in 0..3 {
        replay.samples(1, orders(1, 500)).samples(30, well);
    }
    let created = replay.now.to_string();
    replay.samples(2, |facts| orders(1, 1)(facts.set_on("orders", "index.creation_date", &created)));
    assert_eq!((replay.heard_by("pager"), replay.open_checks()), (vec![OPENED], vec!["lost_documents"]));
}

#[test]
fn updates_after_a_load_are_no_loss_but_writes_that_begin_to_replace_each_other_are() {
    assert_eq!(growing(10_000).samples(20, orders(100, 80_000)).heard_by("chat"), []);
    assert_eq!(growing(100).samples(4, orders(100, 800)).heard_by("pager"), [OPENED]);
}

#[test]
fn an_index_that_is_emptied_is_a_finding_until_it_is_loaded_again() {
    let mut replay = growing(100);
    assert_eq!(replay.samples(1, orders(100, 10)).samples(1, orders(100, 110)).heard_by("pager"), [OPENED]);
    assert_eq!(replay.samples(1, orders(700, 810)).samples(1, orders(100, 910)).heard_by("pager"), [CLOSED]);
}
