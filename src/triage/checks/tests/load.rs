//! Nodes under load, and work that is slow.

use super::{DAY, MINUTE};
use crate::triage::facts::ClusterFacts;
use crate::triage::facts::counters::Counter;
use crate::triage::facts::recoveries::{Recovery, ReplicaLag};
use crate::triage::facts::tasks::{PendingTask, Task};
use crate::triage::report::Severity;
use crate::triage::testing::healthy;

fn search(running_millis: i64) -> Task {
    Task {
        node: "abc".to_owned(),
        number: 7,
        action: "indices:data/read/search".to_owned(),
        description: "indices[orders], search_type[QUERY_THEN_FETCH], source[{}]".to_owned(),
        running_millis,
        cancellable: true,
        opaque_id: Some("dashboard-3".to_owned()),
        cpu_millis: running_millis as u64,
        ..Task::default()
    }
}

fn queue(facts: &mut ClusterFacts, length: i64, completed: i64) {
    let id = facts.node_id("node-1");
    facts.earlier_sample.edit().nodes.get_mut(&id).unwrap().pools.get_mut("search").unwrap().queue = length;
    let pool = facts.node("node-1").pools.get_mut("search").unwrap();
    pool.queue = length;
    pool.completed += completed;
}

#[test]
fn a_long_search_with_all_that_it_causes_is_one_finding() {
    let mut facts = healthy();
    facts.running_tasks.edit().tasks = vec![search(29_000)];
    facts.is_quiet("long_searches");
    facts.running_tasks.edit().tasks = vec![search(31_000)];
    queue(facts.grow(Counter::CpuMillis, 5000), 40, 0);
    facts.node("node-1").pools.get_mut("search").unwrap().rejected += 3;
    let finding = facts.only_finding("long_searches", "dashboard-3, and has used 31000 ms of CPU");
    assert_eq!(
        (finding.subjects[0].as_str(), finding.fix[0].uri.as_str()),
        ("orders", "/_tasks/abc:7/_cancel")
    );
    assert_eq!(
        Vec::from_iter(finding.effects.iter().map(|effect| effect.check.name())),
        ["cpu", "rejections", "queues"]
    );
}

#[test]
fn a_cancelled_search_is_advice_once_it_holds_no_thread() {
    let mut facts = healthy();
    facts.running_tasks.edit().tasks = vec![Task { cancelled: true, ..search(44_000) }];
    facts.only_finding("long_searches", "cancelled, but has not stopped");
    facts.running_tasks.edit().tasks[0].is_idle = true;
    facts.advice("long_searches", "holds no thread");
    facts.running_tasks.edit().tasks[0].cancelled = false;
    facts.only_finding("long_searches", "ms of CPU");
}

#[test]
fn other_tasks_may_run_for_longer() {
    let mut facts = healthy();
    let task = |action: &str, minutes| Task { action: action.to_owned(), ..search(minutes * MINUTE) };
    facts.running_tasks.edit().tasks = vec![
        task("indices:data/write/reindex", 4),
        task("indices:admin/forcemerge", 90),
        task("retention_lease_sync", 90),
    ];
    facts.is_quiet("stuck_tasks");
    facts.running_tasks.edit().tasks.push(task("indices:data/write/reindex", 6));
    facts.only_finding("stuck_tasks", "reindex has been running for 6 min");
}

#[test]
fn changes_that_wait_for_the_manager() {
    let mut facts = healthy();
    facts
        .pending_tasks
        .edit()
        .push(PendingTask { source: "put-mapping".to_owned(), time_in_queue_millis: 5000 });
    facts.is_quiet("pending_tasks");
    facts.pending_tasks.edit()[0].time_in_queue_millis = 31_000;
    facts.only_finding("pending_tasks", "put-mapping");
}

#[test]
fn busy_cpu_is_a_finding_only_while_work_waits() {
    let mut facts = healthy();
    facts.grow(Counter::CpuMillis, 500).is_quiet("cpu");
    facts.grow(Counter::CpuMillis, 4000).advice("cpu", "used up");
    facts.advice("hot_spots", "node-1: 100% CPU");
    queue(&mut facts, 8, 500);
    facts.only_finding("cpu", "hot_threads");
}

#[test]
fn a_queue_is_judged_by_how_long_work_waits_in_it() {
    let mut facts = healthy();
    queue(&mut facts, 10, 0);
    facts.only_finding("queues", "search queue stays filled");
    queue(&mut facts, 10, 2000);
    facts.is_quiet("queues");
    queue(&mut facts, 50, 0);
    facts.advice("queues", "50 queued");
}

#[test]
fn a_full_heap_explains_its_garbage_collection() {
    let mut facts = healthy();
    facts.grow(Counter::GcMillis, 50).is_quiet("garbage_collection");
    facts.grow(Counter::GcMillis, 150).advice("garbage_collection", "node-1");
    facts.grow(Counter::OldCollections, 1).only_finding("garbage_collection", "1 full collection");
    let node = facts.node("node-1");
    node.old_generation_bytes = node.heap_bytes.map(|heap| heap / 100 * 96);
    let finding = facts.only_finding("heap", "96%");
    assert_eq!((finding.severity, finding.effects.len()), (Severity::Critical, 1));
}

#[test]
fn a_breakers_limit_is_reset_only_if_it_was_lowered() {
    let tripping = |percent: i64| {
        let mut facts = healthy();
        let node = facts.set("indices.breaker.request.limit", &format!("{percent}%")).node("node-1");
        let breaker = node.breakers.get_mut("request").unwrap();
        breaker.limit_size_in_bytes = node.heap_bytes.unwrap() as i64 / 100 * percent;
        breaker.tripped += 1;
        facts.only_finding("breakers", &format!("indices.breaker.request.limit={percent}%"))
    };
    assert!(tripping(10).fix[0].why.contains("It removes indices.breaker.request.limit=10% (persistent)"));
    assert_eq!(tripping(80).fix, []);
}

#[test]
fn slow_searches_and_slow_or_throttled_indexing() {
    let searched = |queries, millis| {
        let mut facts = healthy();
        facts.primary("orders").work.queries += queries;
        facts.primary("orders").work.query_millis += millis;
        facts
    };
    searched(100, 5000).is_quiet("slow_searches");
    searched(1, 5000).advice("slow_searches", "5000 ms each");
    searched(4, 5000).only_finding("slow_searches", "orders");

    let mut facts = healthy();
    facts.primary("orders").work.indexed += 20;
    facts.is_quiet("slow_indexing");
    facts.primary("orders").work.index_millis += 2000;
    facts.advice("slow_indexing", "100 ms each");
    facts.primary("orders").is_throttled = true;
    facts.only_finding("slow_indexing", "throttled");
}

#[test]
fn copies_that_do_not_catch_up() {
    let mut facts = healthy();
    facts.recoveries.edit().push(Recovery {
        index: "orders".to_owned(),
        running_millis: 30 * MINUTE,
        bytes: 9,
        ..Recovery::default()
    });
    facts.replica_lag.edit().push(ReplicaLag {
        index: "orders".to_owned(),
        millis_behind: MINUTE,
        ..ReplicaLag::default()
    });
    facts.is_quiet("recoveries");
    facts.replica_lag.edit()[0].millis_behind = 6 * MINUTE;
    facts.only_finding("replica_lag", "6 min");
    facts.recoveries.edit()[0].running_millis = 61 * MINUTE;
    facts.only_finding("recoveries", "over an hour");
}

#[test]
fn file_descriptors() {
    let mut facts = healthy();
    facts.node("node-3").most_files = Some(1000);
    facts.is_quiet("file_descriptors");
    facts.node("node-3").open_files = 850;
    facts.only_finding("file_descriptors", "node-3: 850 of 1000");
}

#[test]
fn a_manager_that_keeps_changing() {
    let mut facts = healthy();
    *facts.sample.edit().term.as_mut().unwrap() += 1;
    facts.advice("manager_elections", "1 election");
    *facts.sample.edit().term.as_mut().unwrap() += 3;
    facts.only_finding("manager_elections", "4 elections");
}

#[test]
fn a_certificate_that_expires() {
    let expiring = |days: i64| {
        let mut facts = healthy();
        facts.platform.certificate_expiry = Some(facts.gathered_at + days * DAY);
        facts
    };
    expiring(31).is_quiet("certificate");
    expiring(20).advice("certificate", "in 20 days");
    assert_eq!(expiring(3).only_finding("certificate", "in 3 days").severity, Severity::Warning);
    assert_eq!(expiring(-3).only_finding("certificate", "3 days ago").severity, Severity::Critical);
}
