//! Decides who is notified of a finding, and when. The history has every finding, but receivers get only those that last.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::options::WatchOptions;
use super::receivers::{Notice, Receiver};
use crate::core::id::new_id;
use crate::history::{Event, Journal, Observation};
use crate::time::Time;
use crate::triage::{Check, Coverage, Finding, Severity};

const SAMPLES_TO_OPEN: u32 = 2;
/// A finding has to stay away for longer each time that it has come back, so one that flaps stays open.
const SAMPLES_TO_CLOSE: [u32; 3] = [2, 8, 20];
/// A finding that has been milder for this long is news when it gets as severe as it was.
const SAMPLES_TO_EASE: u32 = 20;
/// Both waits are counted in samples.
const FIRST_WAIT_FOR_SPREAD: u32 = 8;
const LONGEST_WAIT_FOR_SPREAD: u32 = 128;
/// A finding that stays away for this many intervals is no longer taken to flap.
const FLAP_WINDOW_INTERVALS: i64 = 120;
const SAMPLES_TO_REPEAT_AN_ENDING: u32 = 30;

/// The keys are the findings' IDs.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Alarms {
    active: IndexMap<String, Alarm>,
    closed: BTreeMap<String, Closed>,
    /// These endings are still being repeated, to the receivers that need that.
    endings: Vec<Ending>,
}

#[derive(Serialize, Deserialize)]
struct Alarm {
    finding: Finding,
    /// These are the gaps that existed when the finding was last seen. It was found despite them, so
    /// they cannot be hiding it now.
    #[serde(rename = "sight")]
    coverage: Coverage,
    opened: Time,
    is_muted: bool,
    #[serde(rename = "sightings")]
    times_seen: u32,
    /// This many samples in a row have shown the finding gone, the first of them at `gone_at`.
    absences: u32,
    gone_at: Option<Time>,
    /// This is set if a gap came before `gone_at`, and is when the finding was last seen.
    #[serde(default)]
    gone_not_before: Option<Time>,
    relapses: usize,
    /// The keys are the receivers' names.
    #[serde(rename = "told")]
    notified: BTreeMap<String, Notified>,
}

#[derive(Serialize, Deserialize)]
struct Ending {
    receiver: String,
    notice: Notice,
    samples_left: u32,
}

#[derive(Serialize, Deserialize)]
struct Closed {
    at: Time,
    relapses: usize,
}

/// This is what one receiver has been sent about a finding.
#[derive(Serialize, Deserialize)]
struct Notified {
    first_check: Check,
    severity: Severity,
    /// This is set if the receiver first got the finding with a milder severity.
    #[serde(default)]
    former_severity: Option<Severity>,
    checks: BTreeSet<Check>,
    subjects: BTreeSet<String>,
    /// A finding lists only its first subjects, so only their count shows that it has spread further.
    most_subjects: usize,
    /// The finding has been milder than `severity` in this many samples in a row.
    milder_for: u32,
    /// A message about more subjects waits until the finding has been seen this often. Each wait is twice the last.
    next_spread: u32,
    wait_for_spread: u32,
}

impl Alarms {
    /// Returns the messages that the journal's last sample calls for, each with its receiver's name.
    pub fn update(
        &mut self,
        now: Time,
        journal: &Journal,
        observation: &Observation,
        options: &WatchOptions,
    ) -> Vec<(String, Notice)> {
        let memory = FLAP_WINDOW_INTERVALS * options.interval.as_millis() as i64;
        self.closed.retain(|_, closed| now.millis() - closed.at.millis() < memory);
        self.endings.retain_mut(|ending| {
            ending.samples_left = ending.samples_left.saturating_sub(1);
            ending.samples_left > 0
        });
        let mut notices = Vec::new();
        // An episode that is open but was not seen is hidden by a gap, and so counts neither way.
        for (id, episode) in journal.open.iter().filter(|(_, episode)| episode.latest.at == now) {
            let finding = &episode.latest.finding;
            let alarm = self.active.entry(id.clone()).or_insert_with(|| Alarm {
                finding: finding.clone(),
                coverage: Coverage::default(),
                opened: episode.opened,
                is_muted: false,
                times_seen: 0,
                absences: 0,
                gone_at: None,
                gone_not_before: None,
                relapses: self.closed.get(id).map_or(0, |closed| closed.relapses + 1),
                notified: BTreeMap::new(),
            });
            let before = std::mem::replace(&mut alarm.finding, finding.clone());
            alarm.coverage = episode.coverage.clone();
            alarm.is_muted = !episode.needs_someone();
            alarm.times_seen = alarm.times_seen.saturating_add(1);
            (alarm.absences, alarm.gone_at) = (0, None);
            if alarm.times_seen >= SAMPLES_TO_OPEN && !alarm.is_muted {
                for receiver in &options.receivers {
                    notices.extend(
                        alarm.news_for(receiver, &before, now).map(|notice| (receiver.name.clone(), notice)),
                    );
                }
            }
        }
        notices.sort_by_key(|(_, notice)| (notice.event != Event::Opened, notice.finding.severity));

        // Endings come last, so that one fault which turns into another never looks like a recovery.
        for (id, mut alarm) in std::mem::take(&mut self.active) {
            if !journal.open.contains_key(&id) && !observation.may_hide(&alarm.finding, &alarm.coverage) {
                alarm.absences += 1;
                if alarm.gone_at.is_none() {
                    alarm.gone_at = Some(now);
                    alarm.gone_not_before =
                        journal.ended_episode(&id).and_then(|ended| ended.closed_not_before);
                }
            }
            if alarm.absences < SAMPLES_TO_CLOSE[alarm.relapses.min(SAMPLES_TO_CLOSE.len() - 1)] {
                self.active.insert(id, alarm);
                continue;
            }
            if !alarm.notified.is_empty() {
                self.closed.insert(id, Closed { at: now, relapses: alarm.relapses });
            }
            for (receiver, notified) in &alarm.notified {
                let notice = Notice {
                    not_before: alarm.gone_not_before,
                    caveat: journal.caveat_on_ending(&alarm.finding, alarm.opened),
                    ..alarm.notice(Event::Closed, alarm.gone_at.unwrap_or(now), notified)
                };
                if options.receivers.iter().any(|known| known.name == *receiver && known.needs_repeats()) {
                    self.endings.push(Ending {
                        receiver: receiver.clone(),
                        notice: notice.clone(),
                        samples_left: SAMPLES_TO_REPEAT_AN_ENDING,
                    });
                }
                notices.push((receiver.clone(), notice));
            }
        }
        notices
    }

    /// Returns the findings that a receiver knows to be open, and those that have just ended or been muted.
    pub fn to_repeat(&self, receiver: &str, now: Time) -> Vec<Notice> {
        let mut open = Vec::new();
        for alarm in self.active.values() {
            let event = if alarm.is_muted { Event::Closed } else { Event::Opened };
            open.extend(alarm.notified.get(receiver).map(|notified| alarm.notice(event, now, notified)));
        }
        let endings = self.endings.iter().filter(|ending| ending.receiver == receiver);
        let mut notices: Vec<_> = endings.map(|ending| ending.notice.clone()).collect();
        // The repeat of an ending must not end a finding that has come back.
        notices.retain(|ended| open.iter().all(|notice| notice.finding.id != ended.finding.id));
        notices.extend(open);
        notices
    }

    /// Moves each time that is after `limit` back to that.
    pub fn clamp_times(&mut self, limit: Time) {
        for alarm in self.active.values_mut() {
            let optional = [&mut alarm.gone_at, &mut alarm.gone_not_before].into_iter().flatten();
            for time in optional.chain([&mut alarm.opened]) {
                *time = limit.min(*time);
            }
        }
        for closed in self.closed.values_mut() {
            closed.at = closed.at.min(limit);
        }
    }

    pub fn continue_from(&mut self, stored: Self) {
        self.endings.extend(stored.endings);
        for (id, alarm) in stored.active {
            if self.active.get(&id).is_none_or(|own| own.notified.is_empty()) {
                self.active.insert(id, alarm);
            }
        }
    }
}

impl Alarm {
    /// Only what both this sample and the one `before` show counts as news.
    fn news_for(&mut self, receiver: &Receiver, before: &Finding, now: Time) -> Option<Notice> {
        let finding = &self.finding;
        if finding.is_about_receiver(&receiver.name) {
            return None;
        }
        let lasting = finding.severity.milder(before.severity);
        let is_wanted = !receiver.least_severity.is_worse_than(lasting);
        let (event, mut notified) = match self.notified.remove(&receiver.name) {
            None if !is_wanted => return None,
            None => (Some(Event::Opened), Notified::nothing_of(finding)),
            Some(mut notified) => {
                let is_news = notified.is_outdated_by(finding, before, self.times_seen) && is_wanted;
                (is_news.then_some(Event::Changed), notified)
            }
        };
        let notice = event.map(|event| {
            notified.catch_up(finding, event, self.times_seen);
            self.notice(event, now, &notified)
        });
        self.notified.insert(receiver.name.clone(), notified);
        notice
    }

    fn notice(&self, event: Event, at: Time, notified: &Notified) -> Notice {
        Notice {
            id: new_id(),
            event,
            at,
            opened: self.opened,
            finding: self.finding.clone(),
            first_check: notified.first_check,
            highest_severity: notified.severity,
            former_severity: notified.former_severity,
            not_before: None,
            caveat: None,
        }
    }
}

impl Notified {
    fn nothing_of(finding: &Finding) -> Self {
        Self {
            first_check: finding.check,
            severity: finding.severity,
            former_severity: None,
            checks: BTreeSet::new(),
            subjects: BTreeSet::new(),
            most_subjects: 0,
            milder_for: 0,
            next_spread: 0,
            wait_for_spread: FIRST_WAIT_FOR_SPREAD,
        }
    }

    /// Whether the finding has become more severe, or severe again, or has a new effect or a new subject.
    fn is_outdated_by(&mut self, finding: &Finding, before: &Finding, sample: u32) -> bool {
        let lasting = finding.severity.milder(before.severity);
        let has_relapsed = lasting == self.severity && self.milder_for >= SAMPLES_TO_EASE;
        self.milder_for =
            if self.severity.is_worse_than(lasting) { self.milder_for.saturating_add(1) } else { 0 };
        let has_new_check =
            checks_of(finding).intersection(&checks_of(before)).any(|check| !self.checks.contains(check));
        let mut lasting_subjects = finding.subjects.intersection(&before.subjects);
        let has_new_subject = lasting_subjects.any(|subject| !self.subjects.contains(subject))
            || finding.subject_count().min(before.subject_count()) > self.most_subjects;
        let has_spread = has_new_subject && sample >= self.next_spread;
        lasting.is_worse_than(self.severity) || has_relapsed || has_new_check || has_spread
    }

    fn catch_up(&mut self, finding: &Finding, event: Event, sample: u32) {
        if finding.severity.is_worse_than(self.severity) {
            self.former_severity = Some(self.severity);
        }
        self.severity = self.severity.worse(finding.severity);
        self.checks.extend(checks_of(finding));
        self.subjects.extend(finding.subjects.iter().cloned());
        self.most_subjects = self.most_subjects.max(finding.subject_count());
        if event == Event::Changed {
            self.next_spread = sample.saturating_add(self.wait_for_spread);
            self.wait_for_spread = (2 * self.wait_for_spread).min(LONGEST_WAIT_FOR_SPREAD);
        }
    }
}

fn checks_of(finding: &Finding) -> BTreeSet<Check> {
    finding.effects.iter().map(|effect| effect.check).chain([finding.check]).collect()
}
