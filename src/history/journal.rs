//! The open end of one cluster's history: all that is still going on, and how far the record reaches.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::entry::Entry;
use super::episode::Episode;
use super::gap::TimedGap;
use super::observation::Observation;
use crate::time::{MINUTE, Time, span};
use crate::triage::change::{Action, Change, Kind};
use crate::triage::facts::watched::Watched;
use crate::triage::{DiskOutlook, Finding, Report};

/// A change is "just before" a finding if it is at most this much older.
pub const LEAD_UP_MILLIS: i64 = 15 * MINUTE;
/// No lease is this long, so one that ends later was written while the clock was ahead.
const LONGEST_LEASE: i64 = 5 * MINUTE;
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
    /// This has the ID of the incident for each finding of one that is open, even if that finding has ended.
    pub incidents: BTreeMap<String, String>,
    /// This is set while some check cannot see everything.
    #[serde(rename = "blind_spell")]
    pub open_gap: Option<TimedGap>,
    /// This is set while the samples are not dated by the machine's clock.
    pub clock_gap: Option<TimedGap>,
    /// This is when the watcher stopped, from when its absence is recorded until its next report is.
    #[serde(skip)]
    absent_since: Option<Time>,
    pub recent_changes: Vec<Change>,
    pub watched: Watched,
    pub disks: Vec<DiskOutlook>,
    /// Entries are saved here first, together with the state that they follow from, so a crash loses none.
    pub unwritten: Vec<Entry>,
}

impl Journal {
    pub fn is_running(&self, now: Time) -> bool {
        self.running_until.is_some_and(|until| (0..=LONGEST_LEASE).contains(&(until.millis() - now.millis())))
    }

    /// Records that nothing was seen between the last sample and `now`.
    pub fn record_absence(&mut self, now: Time) {
        self.is_interrupted = false;
        let Some(start) = self.last_sample else { return };
        self.end_open_gap(start);
        self.unwritten.push(Entry::Gap(TimedGap::not_running(start, Some(now))));
        self.absent_since = Some(start);
        self.last_sample = Some(now);
    }

    /// `jump` is how far the machine's clock is ahead of `now`, if the two disagree.
    pub fn record_clock(&mut self, now: Time, jump: Option<i64>) {
        let Some(jump) = jump else {
            let ended = self.clock_gap.take().map(|gap| TimedGap { end: Some(now.max(gap.start)), ..gap });
            return self.unwritten.extend(ended.map(Entry::Gap));
        };
        let reason = format!(
            "The machine's clock jumped {} {}, so the times in this period may be wrong.",
            span(jump.abs()),
            if jump > 0 { "ahead" } else { "back" }
        );
        let start = self.last_sample.unwrap_or(now);
        self.clock_gap.get_or_insert(TimedGap::could_not_see(start, reason, BTreeSet::new()));
    }

    /// Follows a clock that has been set back to `now`. Times after `limit` are known to be wrong.
    pub fn rewind(&mut self, now: Time, limit: Time) {
        for episode in self.open.values_mut() {
            episode.clamp_times(limit);
        }
        for entry in &mut self.unwritten {
            entry.clamp_times(limit);
        }
        let gaps = [&mut self.open_gap, &mut self.clock_gap].into_iter().flatten().map(|gap| &mut gap.start);
        let marks = [&mut self.recorded_since, &mut self.last_sample, &mut self.last_good_sample];
        let changes = self.recent_changes.iter_mut().map(|change| &mut change.at);
        for time in marks.into_iter().flatten().chain(gaps).chain(changes) {
            *time = now.min(*time);
        }
        for time in self.watched.blind_since.values_mut().chain(&mut self.watched.elections) {
            *time = now.millis().min(*time);
        }
    }

    /// Puts the journal that was stored before this one, which was begun while the store was down.
    pub fn continue_from(&mut self, stored: Self) {
        if let Some(start) = stored.last_sample {
            for gap in [stored.open_gap, stored.clock_gap].into_iter().flatten() {
                self.unwritten.push(Entry::Gap(TimedGap { end: Some(start), ..gap }));
            }
            match self.recorded_since {
                Some(end) => self.unwritten.push(Entry::Gap(TimedGap::not_running(start, Some(end)))),
                // The first sample is still to come, and will record the absence.
                None => self.last_sample = Some(start),
            }
        }
        self.recorded_since = stored.recorded_since.or(self.recorded_since);
        self.is_secured |= stored.is_secured;
        self.unwritten.extend(stored.unwritten);
        self.open.extend(stored.open);
        self.watched.deviations.extend(stored.watched.deviations);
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

    /// Returns what the checks need to know of the past.
    pub fn watched_with_changes(&self) -> Watched {
        let of_findings = self.open.values().flat_map(|episode| &episode.latest.finding.changes);
        Watched {
            changes: of_findings.chain(&self.recent_changes).cloned().collect(),
            opened: self.open.iter().map(|(id, episode)| (id.clone(), episode.opened.millis())).collect(),
            ..self.watched.clone()
        }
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
        let reason = "More happened than could be stored, so part of it is lost.";
        self.unwritten.extend(start.map(|start| Entry::Gap(TimedGap::no_record(start, end, reason))));
    }

    /// Opens, updates and closes episodes. `failure` says why the cluster told nothing at all.
    pub fn record_report(&mut self, now: Time, observation: &Observation, failure: Option<&str>) {
        let report = observation.report;
        let mut seen = BTreeSet::new();
        for finding in report.all_findings() {
            if failure.is_none() && self.restates_an_open_finding(finding, observation) {
                continue;
            }
            let mute = report.muted.iter().find(|muted| !muted.is_advice && muted.finding.id == finding.id);
            let work = report.in_progress.iter().find(|work| work.finding.id == finding.id);
            let mut finding = finding.clone();
            finding.changes = self.changes_before(&finding);
            seen.insert(finding.id.clone());
            let opened_not_before = self.unseen_since(&finding);
            let episode = self
                .open
                .entry(finding.id.clone())
                .or_insert_with(|| Episode { opened_not_before, ..Episode::open(now, finding.clone()) });
            let coverage = observation.coverage.when_finding(&finding);
            episode.see(now, finding, coverage);
            episode.muted = mute.map(|mute| mute.reason.clone());
            episode.work = work.map(|work| work.work.to_owned());
            episode.is_routine &= work.is_some();
        }
        for (id, mut episode) in std::mem::take(&mut self.open) {
            if seen.contains(&id) || observation.may_hide(&episode.latest.finding, &episode.coverage) {
                self.open.insert(id, episode);
            } else {
                let last_seen = episode.latest.at;
                let was_unseen = self.absent_since.is_some() || Some(last_seen) != self.last_sample;
                episode.closed_not_before = was_unseen.then_some(last_seen);
                episode.closed = Some(now);
                episode.clamp_times(now);
                self.unwritten.push(Entry::Finding(episode.into()));
            }
        }
        self.watched.follow_work(&report.stages, now.millis());
        self.record_gaps(now, report, failure);
        self.limit_unwritten();
        self.recorded_since.get_or_insert(now);
        self.last_sample = Some(now);
        self.absent_since = None;
    }

    pub fn assign_incidents(&mut self, incidents: BTreeMap<String, String>) {
        for (id, episode) in &mut self.open {
            episode.incident = incidents.get(id).cloned().or(episode.incident.take());
        }
        self.incidents = incidents;
    }

    /// Returns the open episodes that an ID stands for, the worst first. The ID of an incident stands for all of
    /// its findings, and so does that of a finding which has given way to others.
    pub fn open_episodes(&self, id: &str) -> Vec<&Episode> {
        if let Some(episode) = self.open.get(id) {
            return vec![episode];
        }
        let incident = self.incidents.get(id).map_or(id, String::as_str);
        let mut episodes: Vec<_> =
            self.open.values().filter(|episode| episode.incident.as_deref() == Some(incident)).collect();
        episodes.sort_by_key(|episode| (!episode.needs_someone(), episode.latest.finding.severity));
        episodes
    }

    /// Returns when the gap began that may have hidden a new finding until this sample, if there was one.
    fn unseen_since(&self, finding: &Finding) -> Option<Time> {
        let affects_it = |gap: &&TimedGap| gap.checks.is_empty() || gap.checks.contains(&finding.check);
        self.absent_since.or(self.open_gap.as_ref().filter(affects_it).map(|gap| gap.start))
    }

    /// Returns a finding's last episode, if that has ended and has not been written yet.
    pub fn ended_episode(&self, id: &str) -> Option<&Episode> {
        self.unwritten.iter().rev().find_map(|entry| match entry {
            Entry::Finding(episode) if episode.latest.finding.id == id => Some(&**episode),
            _ => None,
        })
    }

    /// Returns why the end of a finding is not a recovery, if it is not.
    pub fn caveat_on_ending(&self, ended: &Finding, opened: Time) -> Option<String> {
        if let Some(name) = ended.runbook() {
            let is_run = self.watched.runbooks.iter().any(|runbook| runbook.name == name);
            return (!is_run)
                .then(|| "Its runbook is no longer run, so the fault may well remain.".to_owned());
        }
        let removes_it = |change: &&Change| {
            change.kind == Kind::Cluster
                || (change.action == Action::Deleted && ended.is_about(&change.subject))
        };
        let since_it_opened = self.recent_changes.iter().filter(|change| change.at > opened);
        if let Some(change) = since_it_opened.rev().find(removes_it) {
            return Some(format!("This may be the only reason that it ended: {}", change.summary));
        }
        let open = self.open.values().map(|episode| &episode.latest.finding);
        let related = open.filter(|open| ended.subjects.iter().any(|subject| open.is_about(subject)));
        let worst = related.min_by_key(|open| open.severity)?;
        Some(format!("What it affected still has a finding: {}", worst.summary))
    }

    /// A check that lacks a fact may word a known fault more vaguely, and so give it another ID.
    fn restates_an_open_finding(&self, finding: &Finding, observation: &Observation) -> bool {
        let is_listed = |id: &String| observation.report.all_findings().any(|listed| listed.id == *id);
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

    fn record_gaps(&mut self, now: Time, report: &Report, failure: Option<&str>) {
        let hiding_gaps = report.hiding_gaps();
        let blind_since = &mut self.watched.blind_since;
        blind_since.retain(|check, _| hiding_gaps.contains_key(check));
        for check in hiding_gaps.keys() {
            blind_since.entry(*check).or_insert(now.millis());
        }
        let checks = if failure.is_some() { BTreeSet::new() } else { hiding_gaps.keys().copied().collect() };
        if hiding_gaps.is_empty() || self.open_gap.as_ref().is_some_and(|gap| gap.checks != checks) {
            self.end_open_gap(now);
        }
        if !hiding_gaps.is_empty() && self.open_gap.is_none() {
            let of_blind_checks =
                report.not_checked.iter().filter(|gap| hiding_gaps.contains_key(&gap.check));
            let reasons: BTreeSet<_> = of_blind_checks.map(|gap| gap.reason.as_str()).collect();
            let reason = failure.map_or_else(|| Vec::from_iter(reasons).join(" "), str::to_owned);
            // Nothing is known of the time since the sample before, either.
            let start = self.last_sample.unwrap_or(now);
            self.open_gap = Some(TimedGap::could_not_see(start, reason, checks));
        }
    }

    fn end_open_gap(&mut self, end: Time) {
        if let Some(gap) = self.open_gap.take() {
            self.unwritten.push(Entry::Gap(TimedGap { end: Some(end), ..gap }));
        }
    }

    /// Returns the changes that touch a finding, the likeliest cause first.
    pub(super) fn changes_before(&self, finding: &Finding) -> Vec<Change> {
        let open = self.open.get(&finding.id);
        let mut changes = open.map(|episode| episode.latest.finding.changes.clone()).unwrap_or_default();
        for change in self.recent_changes.iter().filter(|change| finding.is_touched_by(change)) {
            if !changes.contains(change) {
                changes.push(change.clone());
            }
        }
        let began = open.map(|episode| episode.opened);
        changes.sort_by_key(|change| {
            let is_later = began.is_some_and(|began| change.at > began);
            let nearness = if is_later { change.at.millis() } else { -change.at.millis() };
            (change.is_routine(), is_later, change.action != Action::Left, nearness)
        });
        changes.truncate(MOST_CHANGES_OF_A_FINDING);
        changes
    }
}
