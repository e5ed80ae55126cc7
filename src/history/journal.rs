//! The open end of one cluster's history: all that is still going on, and how far the record reaches.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::entry::{BlindSpell, Entry, SpellKind};
use super::episode::Episode;
use super::observation::Observation;
use crate::time::{MINUTE, Time};
use crate::triage::change::{Action, Change};
use crate::triage::facts::watched::Watched;
use crate::triage::words::shortened;
use crate::triage::{DiskOutlook, Finding, Report};

/// A change is "just before" a finding if it is at most this much older.
pub const LEAD_UP_MILLIS: i64 = 15 * MINUTE;
const MOST_RECENT_CHANGES: usize = 200;
const MOST_UNWRITTEN: usize = 20_000;
const MOST_CHANGES_OF_A_FINDING: usize = 6;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Journal {
    pub cluster_uuid: Option<String>,
    /// Whether the cluster has users, as far as the watcher last knew.
    pub is_secured: bool,
    pub recorded_since: Option<Time>,
    pub last_sample: Option<Time>,
    /// The last sample in which the cluster gave its state and its nodes' statistics.
    pub last_good_sample: Option<Time>,
    /// A watcher that has not written again by this time has stopped.
    pub running_until: Option<Time>,
    /// Whether a watcher has started, but has not yet recorded the time in which none ran.
    pub is_interrupted: bool,
    /// The keys are the findings' IDs.
    pub open: IndexMap<String, Episode>,
    pub blind_spell: Option<BlindSpell>,
    pub recent_changes: Vec<Change>,
    pub watched: Watched,
    pub disks: Vec<DiskOutlook>,
    /// Entries are saved here first, together with the state that they follow from, so a crash loses none.
    pub unwritten: Vec<Entry>,
}

impl Journal {
    pub fn is_running(&self, now: Time) -> bool {
        self.running_until.is_some_and(|until| now <= until)
    }

    /// Records that nothing was seen between the last sample and `now`.
    pub fn record_absence(&mut self, now: Time) {
        self.is_interrupted = false;
        let Some(start) = self.last_sample else { return };
        self.end_blind_spell(start);
        self.unwritten.push(Entry::Gap(BlindSpell::not_running(start, Some(now))));
        self.last_sample = Some(now);
    }

    pub fn record_changes(&mut self, now: Time, changes: Vec<Change>) {
        self.recent_changes.extend(changes.iter().cloned());
        self.forget_changes_before_lead_up(now);
        self.recent_changes.drain(..self.recent_changes.len().saturating_sub(MOST_RECENT_CHANGES));
        self.unwritten.extend(changes.into_iter().map(Entry::Change));
    }

    pub(super) fn forget_changes_before_lead_up(&mut self, now: Time) {
        self.recent_changes.retain(|change| now.millis() - change.at.millis() <= LEAD_UP_MILLIS);
    }

    /// Returns the names of the nodes that have left lately. Some may be back.
    pub fn departed_lately(&self) -> BTreeSet<String> {
        let departures = self.recent_changes.iter().filter(|change| change.action == Action::Left);
        departures.map(|change| change.subject.clone()).collect()
    }

    /// Keeps the state small enough to be saved once the store is back. What is dropped becomes a gap.
    fn limit_unwritten(&mut self) {
        if self.unwritten.len() <= MOST_UNWRITTEN {
            return;
        }
        let dropped: Vec<_> = self.unwritten.drain(..MOST_UNWRITTEN / 2).collect();
        let (start, end) = (dropped.iter().map(Entry::start).min(), dropped.iter().map(Entry::end).max());
        let reason = "More happened than could be stored, so part of it is lost.".to_owned();
        let spell = start.map(|start| BlindSpell {
            kind: SpellKind::NoRecord,
            start,
            end,
            reason,
            checks: BTreeSet::new(),
        });
        self.unwritten.extend(spell.map(Entry::Gap));
    }

    /// Opens, updates and closes episodes. `failure` says why the cluster told nothing at all.
    pub fn record_report(&mut self, now: Time, observation: &Observation, failure: Option<&str>) {
        let report = observation.report;
        let muted = report.muted.iter().filter(|muted| !muted.is_advice);
        let muted = muted.map(|muted| (&muted.finding, Some(&muted.reason)));
        let mut seen = BTreeSet::new();
        for (finding, mute) in report.findings.iter().map(|finding| (finding, None)).chain(muted) {
            if failure.is_none() && self.restates_an_open_finding(finding, observation) {
                continue;
            }
            let mut finding = finding.clone();
            finding.changes = self.changes_before(&finding);
            seen.insert(finding.id.clone());
            let episode =
                self.open.entry(finding.id.clone()).or_insert_with(|| Episode::open(now, finding.clone()));
            let coverage = observation.coverage.when_finding(&finding);
            episode.see(now, finding, coverage);
            episode.muted = mute.cloned();
        }
        for (id, mut episode) in std::mem::take(&mut self.open) {
            if seen.contains(&id) || observation.may_hide(&episode.latest.finding, &episode.coverage) {
                self.open.insert(id, episode);
            } else {
                episode.closed = Some(now);
                self.unwritten.push(Entry::Finding(episode.into()));
            }
        }
        self.record_blindness(now, report, failure);
        self.limit_unwritten();
        self.recorded_since.get_or_insert(now);
        self.last_sample = Some(now);
    }

    /// A check that lacks a fact may word a known fault more vaguely, and so give it another ID.
    fn restates_an_open_finding(&self, finding: &Finding, observation: &Observation) -> bool {
        let is_listed = |id: &String| observation.report.findings.iter().any(|listed| listed.id == *id);
        let mut hidden = Vec::new();
        for (id, Episode { latest, coverage, .. }) in &self.open {
            let known = &latest.finding;
            let is_alike = known.check == finding.check && !finding.severity.is_worse_than(known.severity);
            if is_alike && !is_listed(id) && observation.may_hide(known, coverage) {
                hidden.push(known);
            }
        }
        let is_known = |subject: &String| hidden.iter().any(|known| known.is_about(subject));
        !self.open.contains_key(&finding.id)
            && finding.subjects_total.is_none()
            && !hidden.is_empty()
            && finding.subjects.iter().all(is_known)
    }

    fn record_blindness(&mut self, now: Time, report: &Report, failure: Option<&str>) {
        let hiding_gaps = report.hiding_gaps();
        let blind_since = &mut self.watched.blind_since;
        blind_since.retain(|check, _| hiding_gaps.contains_key(check));
        for check in hiding_gaps.keys() {
            blind_since.entry(*check).or_insert(now.millis());
        }
        let checks = if failure.is_some() { BTreeSet::new() } else { hiding_gaps.keys().copied().collect() };
        if hiding_gaps.is_empty() || self.blind_spell.as_ref().is_some_and(|spell| spell.checks != checks) {
            self.end_blind_spell(now);
        }
        if !hiding_gaps.is_empty() && self.blind_spell.is_none() {
            let reasons: BTreeSet<_> =
                hiding_gaps.values().flatten().map(|gap| shortened(&gap.to_string())).collect();
            let reason = failure.map_or_else(|| Vec::from_iter(reasons).join(" "), str::to_owned);
            // Nothing is known of the time since the sample before, either.
            let start = self.last_sample.unwrap_or(now);
            self.blind_spell =
                Some(BlindSpell { kind: SpellKind::CouldNotSee, start, end: None, reason, checks });
        }
    }

    fn end_blind_spell(&mut self, end: Time) {
        if let Some(spell) = self.blind_spell.take() {
            self.unwritten.push(Entry::Gap(BlindSpell { end: Some(end), ..spell }));
        }
    }

    /// Returns the changes that led up to a finding, followed by those that have touched it since.
    pub(super) fn changes_before(&self, finding: &Finding) -> Vec<Change> {
        let open = self.open.get(&finding.id);
        let mut changes = open.map(|episode| episode.latest.finding.changes.clone()).unwrap_or_default();
        let newest_known = changes.last().map(|change| change.at);
        let mut touching: Vec<_> =
            self.recent_changes.iter().filter(|change| finding.is_touched_by(change)).collect();
        touching.retain(|change| Some(change.at) > newest_known);
        // The changes that are nearest in time are the likeliest causes.
        let room = MOST_CHANGES_OF_A_FINDING.saturating_sub(changes.len());
        changes.extend(touching.drain(touching.len().saturating_sub(room)..).cloned());
        changes
    }
}
