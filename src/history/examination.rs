//! Triage that someone asks for, with what the watcher knows added to it.

use std::time::Duration;

use super::journal::Journal;
use crate::core::mute::Mute;
use crate::time::Time;
use crate::triage::facts::ClusterFacts;
use crate::triage::{self, Report};

/// Runs triage on facts that the watcher did not gather, with what it knows if they are of its cluster.
pub fn examine(mut facts: ClusterFacts, journal: Option<Journal>, stuck: Duration, mutes: &[Mute]) -> Report {
    let uuid = facts.state.optional().and_then(|state| state.cluster_uuid.as_ref());
    let Some(mut journal) = journal.filter(|journal| uuid.is_some() && uuid == journal.cluster_uuid.as_ref())
    else {
        return triage::examine(&facts, stuck, mutes);
    };
    let now = Time::at(facts.gathered_at);
    if journal.is_running(now) {
        facts.watched = journal.watched.clone();
    } else {
        // Names stay true after the watcher has stopped. What it last saw going on may not.
        facts.watched.node_names = journal.watched.node_names.clone();
        journal.open.clear();
    }
    journal.forget_changes_before_lead_up(now);
    let mut report = triage::examine(&facts, stuck, mutes);
    for finding in &mut report.findings {
        finding.changes = journal.changes_before(finding);
    }
    report
}
