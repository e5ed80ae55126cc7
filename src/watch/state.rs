//! All that the watcher of one cluster has to remember. It is one record, so a crash cannot leave a
//! finding told but not recorded, or recorded as told with no message waiting.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::alarms::Alarms;
use super::habits::Habits;
use super::options::WatchOptions;
use super::outbox::Outbox;
use crate::core::mute::Mute;
use crate::history::{BlindSpell, Entry, Journal, Observation};
use crate::time::{HOUR, Time};
use crate::triage::change::Kind;
use crate::triage::facts::{ClusterFacts, Fact};
use crate::triage::{self, Coverage, STUCK_AFTER};

const WINDOWS_REMEMBERED: usize = 20;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// The ID of the replica that watches, until the journal's `running_until`.
    pub holder: String,
    pub journal: Journal,
    pub alarms: Alarms,
    pub outbox: Outbox,
    habits: Habits,
    /// When each kind of thing was last compared with the inventory.
    pub compared_at: BTreeMap<Kind, Time>,
    /// Each election of a cluster manager raises this.
    term: Option<u64>,
}

impl State {
    /// Takes in one sample.
    pub fn advance(&mut self, facts: &mut ClusterFacts, mutes: &[Mute], options: &WatchOptions) {
        let now = Time::at(facts.gathered_at);
        self.note_election(facts);
        self.habits.learn(facts);
        let failure = facts.total_failure().cloned();
        let watched = &mut self.journal.watched;
        watched.recent_writes.extend(facts.window().ok().as_ref().map(triage::write_tally));
        watched.recent_writes.drain(..watched.recent_writes.len().saturating_sub(WINDOWS_REMEMBERED));
        watched.silences = self.habits.silences();
        watched.failing_receivers = self.outbox.failing_receivers();
        watched.refusal = failure.as_ref().filter(|error| !error.is_silence()).map(ToString::to_string);
        facts.watched = Fact::whole(watched.clone());

        let report = triage::examine(facts, STUCK_AFTER, mutes);
        let is_short = facts.window().is_ok_and(|window| window.length() < options.interval * 3 / 4);
        let observation = Observation {
            report: &report,
            coverage: Coverage::of(&report, facts, self.journal.departed_lately(), is_short),
        };
        self.journal.record_report(now, &observation, failure.as_ref().map(|error| error.message.as_str()));
        if facts.state.optional().is_some() && facts.sample.optional().is_some() {
            self.journal.last_good_sample = Some(now);
        }
        self.journal.disks = triage::disk_outlooks(facts).unwrap_or_default();

        self.outbox.keep_only(&options.receivers);
        for (receiver, notice) in self.alarms.update(now, &self.journal, &observation, options) {
            self.outbox.add(receiver, notice);
        }
    }

    /// The term also rises with every failed attempt, so only a rise that ends with a manager counts.
    fn note_election(&mut self, facts: &ClusterFacts) {
        let elections = &mut self.journal.watched.elections;
        elections.retain(|time| facts.gathered_at - time <= HOUR);
        let has_manager = facts.state.optional().is_some_and(|state| state.has_manager());
        if let Some(coordination) = facts.coordination.optional().filter(|_| has_manager) {
            if self.term.is_some_and(|term| term < coordination.term) {
                elections.push(facts.gathered_at);
            }
            self.term = Some(coordination.term);
        }
    }

    /// Joins the stored state to one that was begun from nothing while the store was down.
    pub fn continue_from(&mut self, stored: Self) {
        let journal = &mut self.journal;
        if let Some(start) = stored.journal.last_sample {
            let spell = stored.journal.blind_spell.map(|spell| BlindSpell { end: Some(start), ..spell });
            journal.unwritten.extend(spell.map(Entry::Gap));
            journal.unwritten.push(Entry::Gap(BlindSpell::not_running(start, journal.recorded_since)));
        }
        journal.recorded_since = stored.journal.recorded_since.or(journal.recorded_since);
        journal.is_secured |= stored.journal.is_secured;
        journal.unwritten.extend(stored.journal.unwritten);
        journal.open.extend(stored.journal.open);
        self.alarms.continue_from(stored.alarms);
        self.outbox.continue_from(stored.outbox);
        self.habits = stored.habits;
    }
}
