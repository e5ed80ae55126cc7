//! States that look like faults and are none, and faults that have to be told once.

use crate::cluster::hosting::Hosting;
use crate::core::error::{Code, Error};
use crate::triage::facts::Fact;
use crate::triage::facts::counters::Counter;
use crate::triage::report::{Severity, Status};
use crate::triage::testing::healthy;

#[test]
fn a_follower_and_a_warm_index_are_blocked_by_design() {
    healthy().block("orders", "1000").is_quiet("blocks");
    healthy()
        .block("orders", "12")
        .set_on("orders", "index.blocks.ultrawarm_allow_delete", "true")
        .is_quiet("blocks");

    let mut facts = healthy();
    facts.block("orders", "12").set_on("orders", "index.routing.allocation.require.box_type", "warm");
    facts.only_finding("blocks", "read_only_allow_delete");
    facts.platform.hosting = Hosting::AmazonDomain;
    facts.is_quiet("blocks");
}

#[test]
fn a_node_that_is_only_slow_with_its_statistics_is_a_gap() {
    let mut facts = healthy();
    let id = facts.node_id("node-2");
    let sample = facts.sample.edit();
    sample.nodes.remove(&id);
    (sample.silent, sample.slow) = (vec![id.clone()], vec![id]);
    assert_eq!(facts.report().status, Status::Unknown);
    facts.sample.edit().slow.clear();
    assert_eq!(facts.report().status, Status::Critical);
}

#[test]
fn writes_that_fail_are_critical_at_well_under_half() {
    for (failed, severity) in [(20, Severity::Warning), (170, Severity::Critical)] {
        let mut facts = healthy();
        facts.grow(Counter::WritesBroken, failed).grow(Counter::WritesSucceeded, 1000 - failed);
        assert_eq!(facts.only_finding("failing_writes", "of 1000").severity, severity);
    }
}

#[test]
fn a_cluster_that_drops_out_in_the_middle_gives_one_reason() {
    let mut facts = healthy();
    let dropped = |activity| Error::new(Code::ConnectionBroke, "The connection broke.").during(activity);
    facts.repositories = Fact::Failed(dropped("Snapshots"));
    facts.recoveries = Fact::Failed(dropped("Recoveries"));
    facts.plugins.alerting.open_alerts = Fact::Failed(dropped("Alerts"));
    let report = facts.report();
    let reasons = report.reasons_for_not_checking();
    assert_eq!(reasons.iter().filter(|(_, reason)| reason.contains("broke")).count(), 1, "{reasons:?}");
}
