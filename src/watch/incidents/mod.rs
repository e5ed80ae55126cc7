//! Gathers findings into incidents, and decides who is notified of each, and when. The history has every
//! finding, but receivers get only the incidents that last.

mod format_3;
mod incident;
mod picture;
mod told;

use std::collections::{BTreeMap, BTreeSet};

pub use format_3::read_either;
use incident::{Incident, Kinship};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::options::WatchOptions;
use super::receivers::Notice;
use crate::history::{Episode, Event, Journal, Observation};
use crate::time::Time;

/// A finding that stays away for this many intervals is no longer taken to flap.
const FLAP_WINDOW_INTERVALS: i64 = 120;
const SAMPLES_TO_REPEAT_AN_ENDING: u32 = 30;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Incidents {
    /// No finding is a member of two of these.
    open: Vec<Incident>,
    /// The keys are the IDs of the findings of incidents that have just ended.
    closed: BTreeMap<String, Closed>,
    /// These endings are still being repeated, to the receivers that need that.
    endings: Vec<Ending>,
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

impl Incidents {
    /// Gives each of the journal's open episodes its incident. Returns the messages that the last sample calls
    /// for, each with its receiver's name.
    pub fn update(
        &mut self,
        now: Time,
        journal: &mut Journal,
        observation: &Observation,
        options: &WatchOptions,
    ) -> Vec<(String, Notice)> {
        let memory = FLAP_WINDOW_INTERVALS * options.interval.as_millis() as i64;
        self.closed.retain(|_, closed| now.millis() - closed.at.millis() < memory);
        self.endings.retain_mut(|ending| {
            ending.samples_left = ending.samples_left.saturating_sub(1);
            ending.samples_left > 0
        });
        self.gather(now, journal);

        let nodes: BTreeSet<_> = journal.watched.node_names.values().collect();
        let mut notices = Vec::new();
        for incident in &mut self.open {
            notices.extend(incident.news(now, &nodes, &options.receivers));
        }
        notices.sort_by_key(|(_, notice)| (notice.event != Event::Opened, notice.finding.severity));

        // Endings come last, so that one fault which turns into another never looks like a recovery.
        for mut incident in std::mem::take(&mut self.open) {
            incident.count_absences(now, journal, observation);
            if incident.is_over() {
                notices.extend(self.close(&incident, now, journal, options));
            } else {
                self.open.push(incident);
            }
        }
        let members = self
            .open
            .iter()
            .flat_map(|incident| incident.members.keys().map(|id| (id.clone(), incident.id.clone())));
        journal.assign_incidents(members.collect());
        notices
    }

    /// Puts each finding that the sample showed into an incident.
    fn gather(&mut self, now: Time, journal: &Journal) {
        // An episode that is open but was not seen is hidden by a gap, and so counts neither way.
        let mut seen: IndexMap<&String, &Episode> =
            journal.open.iter().filter(|(_, episode)| episode.latest.at == now).collect();
        // Causes come first, so that there is an incident for their symptoms to join.
        seen.sort_by_cached_key(|_, episode| {
            (!episode.latest.finding.is_outage(), episode.latest.finding.check.is_a_symptom())
        });
        for incident in &mut self.open {
            incident.begin_sample(now, |id| seen.contains_key(id));
        }
        for (id, episode) in seen {
            let finding = &episode.latest.finding;
            // A symptom's first sample may not show what it is about. Until it has paged, it can still join its cause.
            if self.open.iter().any(|incident| incident.kinship(finding, now) == Some(Kinship::Certain)) {
                self.open.retain(|incident| !incident.is_untold_and_only(finding));
            }
            let kin =
                self.open.iter_mut().filter_map(|incident| Some((incident.kinship(finding, now)?, incident)));
            match kin.min_by_key(|(kinship, _)| *kinship) {
                Some((kinship, incident)) => incident.take_in(episode, kinship, now),
                None => {
                    let mut incident =
                        Incident::new(now, self.closed.get(id).map_or(0, |closed| closed.relapses + 1));
                    incident.take_in(episode, Kinship::Certain, now);
                    self.open.push(incident);
                }
            }
        }
    }

    fn close(
        &mut self,
        incident: &Incident,
        now: Time,
        journal: &Journal,
        options: &WatchOptions,
    ) -> Vec<(String, Notice)> {
        let endings = incident.endings(now, journal);
        if !endings.is_empty() {
            for id in incident.members.keys() {
                self.closed.insert(id.clone(), Closed { at: now, relapses: incident.relapses });
            }
        }
        for (receiver, notice) in &endings {
            if options.receivers.iter().any(|known| known.name == *receiver && known.needs_repeats()) {
                let (receiver, notice) = (receiver.clone(), notice.clone());
                self.endings.push(Ending { receiver, notice, samples_left: SAMPLES_TO_REPEAT_AN_ENDING });
            }
        }
        endings
    }

    /// Returns the incidents that a receiver knows to be open, and those that have just ended or been muted.
    pub fn to_repeat(&self, receiver: &str, now: Time) -> Vec<Notice> {
        let open: Vec<_> = self.open.iter().filter_map(|incident| incident.repeat(receiver, now)).collect();
        let endings = self.endings.iter().filter(|ending| ending.receiver == receiver);
        let mut notices: Vec<_> = endings.map(|ending| ending.notice.clone()).collect();
        // The repeat of an ending must not end a finding that has come back.
        notices.retain(|ended| open.iter().all(|notice| notice.finding.id != ended.finding.id));
        notices.extend(open);
        notices
    }

    /// Moves each time that is after `limit` back to that.
    pub fn clamp_times(&mut self, limit: Time) {
        for incident in &mut self.open {
            incident.clamp_times(limit);
        }
        for closed in self.closed.values_mut() {
            closed.at = closed.at.min(limit);
        }
    }

    /// Takes in the incidents that were stored before these, which were begun while the store was down.
    pub fn continue_from(&mut self, stored: Self) {
        self.endings.extend(stored.endings);
        for incident in stored.open {
            let overlaps = |own: &Incident| own.members.keys().any(|id| incident.members.contains_key(id));
            // One that only a receiver of before knows of has to be kept, or that receiver would never hear its end.
            self.open.retain(|own| !overlaps(own) || !own.told.is_empty());
            match self.open.iter_mut().find(|own| overlaps(own)) {
                Some(own) => own.superseded.push(incident),
                None => self.open.push(incident),
            }
        }
    }
}
