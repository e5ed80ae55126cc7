//! Decides who is told of a finding, and when. The history has every blip, but people hear only of what lasts.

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
/// These two are counted in samples.
const FIRST_WAIT_FOR_SPREAD: u32 = 8;
const LONGEST_WAIT_FOR_SPREAD: u32 = 128;
/// A finding that stays away for this many intervals is no longer taken to flap.
const INTERVALS_TO_FORGIVE: i64 = 120;

/// The keys are the findings' IDs.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Alarms {
    active: IndexMap<String, Alarm>,
    closed: BTreeMap<String, Closed>,
}

#[derive(Serialize, Deserialize)]
struct Alarm {
    finding: Finding,
    /// What could not be seen when the finding last was.
    #[serde(rename = "sight")]
    coverage: Coverage,
    opened: Time,
    is_muted: bool,
    sightings: u32,
    /// How many samples in a row have shown it gone, and the time of the first.
    absences: u32,
    gone_at: Option<Time>,
    relapses: usize,
    /// The keys are the receivers' names.
    told: BTreeMap<String, Told>,
}

#[derive(Serialize, Deserialize)]
struct Closed {
    at: Time,
    relapses: usize,
}

/// What one receiver has heard of a finding.
#[derive(Serialize, Deserialize)]
struct Told {
    first_check: Check,
    severity: Severity,
    checks: BTreeSet<Check>,
    subjects: BTreeSet<String>,
    /// Only this shows a spread to subjects past those that are listed.
    most_subjects: usize,
    /// In how many sightings in a row it has been milder than `severity`.
    milder_for: u32,
    /// News of more subjects waits for this sighting, and the next such news for twice as long.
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
        let memory = INTERVALS_TO_FORGIVE * options.interval.as_millis() as i64;
        self.closed.retain(|_, closed| now.millis() - closed.at.millis() < memory);
        let mut notices = Vec::new();
        // An episode that is open but was not seen is hidden by a gap, and so counts neither way.
        for (id, episode) in journal.open.iter().filter(|(_, episode)| episode.latest.at == now) {
            let finding = &episode.latest.finding;
            let alarm = self.active.entry(id.clone()).or_insert_with(|| Alarm {
                finding: finding.clone(),
                coverage: Coverage::default(),
                opened: episode.opened,
                is_muted: false,
                sightings: 0,
                absences: 0,
                gone_at: None,
                relapses: self.closed.get(id).map_or(0, |closed| closed.relapses + 1),
                told: BTreeMap::new(),
            });
            let before = std::mem::replace(&mut alarm.finding, finding.clone());
            alarm.coverage = episode.coverage.clone();
            alarm.is_muted = episode.muted.is_some();
            alarm.sightings = alarm.sightings.saturating_add(1);
            (alarm.absences, alarm.gone_at) = (0, None);
            if alarm.sightings >= SAMPLES_TO_OPEN && !alarm.is_muted {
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
                alarm.gone_at.get_or_insert(now);
            }
            if alarm.absences < SAMPLES_TO_CLOSE[alarm.relapses.min(SAMPLES_TO_CLOSE.len() - 1)] {
                self.active.insert(id, alarm);
                continue;
            }
            if !alarm.told.is_empty() {
                self.closed.insert(id, Closed { at: now, relapses: alarm.relapses });
            }
            for (receiver, told) in &alarm.told {
                let notice = alarm.notice(Event::Closed, alarm.gone_at.unwrap_or(now), told);
                notices
                    .push((receiver.clone(), Notice { caveat: caveat(&alarm.finding, journal), ..notice }));
            }
        }
        notices
    }

    /// Returns what a receiver has been told of and is not over. What has been muted since counts as over.
    pub fn standing(&self, receiver: &str, now: Time) -> Vec<Notice> {
        let of_alarm = |alarm: &Alarm| {
            let event = if alarm.is_muted { Event::Closed } else { Event::Opened };
            Some(alarm.notice(event, now, alarm.told.get(receiver)?))
        };
        self.active.values().filter_map(of_alarm).collect()
    }

    pub fn continue_from(&mut self, stored: Self) {
        for (id, alarm) in stored.active {
            if self.active.get(&id).is_none_or(|own| own.told.is_empty()) {
                self.active.insert(id, alarm);
            }
        }
    }
}

impl Alarm {
    /// Only what both this sighting and the one `before` show counts as news.
    fn news_for(&mut self, receiver: &Receiver, before: &Finding, now: Time) -> Option<Notice> {
        let finding = &self.finding;
        if finding.is_about_receiver(&receiver.name) {
            return None;
        }
        let lasting = finding.severity.milder(before.severity);
        let is_wanted = !receiver.least_severity.is_worse_than(lasting);
        let (event, mut told) = match self.told.remove(&receiver.name) {
            None if !is_wanted => return None,
            None => (Some(Event::Opened), Told::nothing_of(finding)),
            Some(mut told) => {
                let is_news = told.is_outdated_by(finding, before, self.sightings) && is_wanted;
                (is_news.then_some(Event::Changed), told)
            }
        };
        let notice = event.map(|event| {
            let former_severity = Some(told.severity).filter(|told| finding.severity.is_worse_than(*told));
            told.catch_up(finding, event, self.sightings);
            Notice { former_severity, ..self.notice(event, now, &told) }
        });
        self.told.insert(receiver.name.clone(), told);
        notice
    }

    fn notice(&self, event: Event, at: Time, told: &Told) -> Notice {
        Notice {
            id: new_id(),
            event,
            at,
            opened: self.opened,
            finding: self.finding.clone(),
            first_check: told.first_check,
            highest_severity: told.severity,
            former_severity: None,
            caveat: None,
        }
    }
}

impl Told {
    fn nothing_of(finding: &Finding) -> Self {
        Self {
            first_check: finding.check,
            severity: finding.severity,
            checks: BTreeSet::new(),
            subjects: BTreeSet::new(),
            most_subjects: 0,
            milder_for: 0,
            next_spread: 0,
            wait_for_spread: FIRST_WAIT_FOR_SPREAD,
        }
    }

    /// Whether the finding has become more severe, or severe again, or has a new effect or a new subject.
    fn is_outdated_by(&mut self, finding: &Finding, before: &Finding, sighting: u32) -> bool {
        let lasting = finding.severity.milder(before.severity);
        let has_relapsed = lasting == self.severity && self.milder_for >= SAMPLES_TO_EASE;
        self.milder_for =
            if self.severity.is_worse_than(lasting) { self.milder_for.saturating_add(1) } else { 0 };
        let has_new_check =
            checks_of(finding).intersection(&checks_of(before)).any(|check| !self.checks.contains(check));
        let mut lasting_subjects = finding.subjects.intersection(&before.subjects);
        let has_new_subject = lasting_subjects.any(|subject| !self.subjects.contains(subject))
            || finding.subject_count().min(before.subject_count()) > self.most_subjects;
        let has_spread = has_new_subject && sighting >= self.next_spread;
        lasting.is_worse_than(self.severity) || has_relapsed || has_new_check || has_spread
    }

    fn catch_up(&mut self, finding: &Finding, event: Event, sighting: u32) {
        self.severity = self.severity.worse(finding.severity);
        self.checks.extend(checks_of(finding));
        self.subjects.extend(finding.subjects.iter().cloned());
        self.most_subjects = self.most_subjects.max(finding.subject_count());
        if event == Event::Changed {
            self.next_spread = sighting.saturating_add(self.wait_for_spread);
            self.wait_for_spread = (2 * self.wait_for_spread).min(LONGEST_WAIT_FOR_SPREAD);
        }
    }
}

/// Returns why the end of a finding is not a recovery, if it is not.
fn caveat(ended: &Finding, journal: &Journal) -> Option<String> {
    if let Some(name) = ended.runbook() {
        let is_checked = journal.watched.runbooks.iter().any(|runbook| runbook.name == name);
        return (!is_checked)
            .then(|| "Its runbook is no longer run, so the fault may well remain.".to_owned());
    }
    let open = journal.open.values().map(|episode| &episode.latest.finding);
    let related = open.filter(|open| ended.subjects.iter().any(|subject| open.is_about(subject)));
    let worst = related.min_by_key(|open| open.severity)?;
    Some(format!("What it affected still has a finding: {}", worst.summary))
}

fn checks_of(finding: &Finding) -> BTreeSet<Check> {
    finding.effects.iter().map(|effect| effect.check).chain([finding.check]).collect()
}
