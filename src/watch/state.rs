//! All that the watcher of one cluster has to remember. It is one record, so a crash cannot leave a
//! finding told but not recorded, or recorded as told with no message waiting.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::baselines::{Baselines, Pauses};
use super::clock::{SampleTime, WatchClock};
use super::incidents::{self, Incidents};
use super::inventory::ChangeId;
use super::options::WatchOptions;
use super::outbox::Outbox;
use crate::history::{Journal, Observation};
use crate::time::{HOUR, MINUTE, Time};
use crate::triage::Mute;
use crate::triage::change::{Change, Kind};
use crate::triage::facts::{ClusterFacts, Fact};
use crate::triage::{self, Coverage, STUCK_AFTER};

const WINDOWS_REMEMBERED: usize = 20;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// This is the ID of the replica that holds the lease, unless the journal has no `running_until`.
    pub holder: String,
    /// The lease ends when it has not been renewed for this long.
    pub lease_millis: Option<u64>,
    /// Records are deleted by this time, which a jump of the machine's clock does not move.
    pub confirmed_time: Option<Time>,
    /// The stored records that are dated after this got their dates from a wrong clock.
    pub misdated_after: Option<Time>,
    /// These changes are in the history, but not yet in the stored inventory. The next watcher will find
    /// them again, and must not record them twice.
    pub ahead_of_inventory: BTreeSet<ChangeId>,
    pub journal: Journal,
    #[serde(alias = "alarms", deserialize_with = "incidents::read_either")]
    pub incidents: Incidents,
    pub outbox: Outbox,
    #[serde(rename = "habits")]
    pauses: Pauses,
    baselines: Baselines,
    /// When each kind of thing was last compared with the inventory.
    pub compared_at: BTreeMap<Kind, Time>,
    /// Each election of a cluster manager raises this.
    term: Option<u64>,
}

impl State {
    /// Returns a clock that goes on from this state. `wall` is what the machine's clock shows at `instant`.
    pub fn clock(&self, retention: Option<Duration>, wall: Time, instant: Instant) -> WatchClock {
        WatchClock::new(self.journal.last_sample, self.confirmed_time, retention, wall, instant)
    }

    /// Records what has happened to the watcher and its clock since the last sample.
    pub fn begin_sample(&mut self, time: SampleTime, options: &WatchOptions) {
        let SampleTime { now, confirmed, jump } = time;
        self.confirmed_time = Some(confirmed);
        let step = self.journal.last_sample.map_or(0, |last| now.millis() - last.millis());
        if step < 0 {
            let limit = now.max(confirmed);
            self.journal.rewind(now, limit);
            self.incidents.clamp_times(limit);
            self.compared_at.values_mut().for_each(|time| *time = now.min(*time));
            self.misdated_after.get_or_insert(limit);
        }
        self.journal.record_clock(now, jump);
        if self.journal.is_interrupted || step > options.longest_step() {
            self.journal.record_absence(now);
        }
    }

    /// Returns the time by which the age of what is remembered is measured.
    pub fn time_for_expiry(&self, now: Time) -> Time {
        self.confirmed_time.map_or(now, |confirmed| confirmed.min(now))
    }

    /// Returns the streams that the next sample has to search, whether or not clients do.
    pub fn streams_to_search(&self) -> BTreeSet<String> {
        self.baselines.streams_to_search(&self.journal.watched)
    }

    /// Takes in one sample.
    pub fn advance(&mut self, facts: &mut ClusterFacts, mutes: &[Mute], options: &WatchOptions) {
        let now = Time::at(facts.gathered_at);
        let is_of_a_node =
            |change: &Change| change.kind == Kind::Node && now.millis() - change.at.millis() <= MINUTE;
        let has_stopped_a_node =
            triage::is_restarting(facts, mutes) && self.journal.recent_changes.iter().any(is_of_a_node);
        self.note_election(facts, has_stopped_a_node);
        let time = self.time_for_expiry(now);
        self.baselines.learn(
            facts,
            &mut self.pauses,
            &self.journal.recent_changes,
            &mut self.journal.watched,
            time,
        );
        let failure = facts.total_failure().cloned();
        let watched = &mut self.journal.watched;
        watched.recent_writes.extend(facts.window().ok().as_ref().map(triage::write_tally));
        watched.recent_writes.drain(..watched.recent_writes.len().saturating_sub(WINDOWS_REMEMBERED));
        watched.patience_for_work = Some(options.overrun.as_millis() as i64);
        watched.failing_receivers = self.outbox.failing_receivers();
        watched.refusal = failure.as_ref().filter(|error| !error.is_silence()).map(ToString::to_string);
        facts.watched = Fact::whole(self.journal.watched_with_changes());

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
        // While the cluster is down, the disks as they were last seen are the best that there is.
        if let Ok(disks) = triage::disk_outlooks(facts) {
            self.journal.disks = disks;
        }

        self.outbox.keep_only(&options.receivers);
        for (receiver, notice) in self.incidents.update(now, &mut self.journal, &observation, options) {
            self.outbox.add(receiver, notice);
        }
    }

    /// The term also rises with every failed attempt, so only a rise that ends with a manager counts.
    fn note_election(&mut self, facts: &ClusterFacts, is_expected: bool) {
        let elections = &mut self.journal.watched.elections;
        elections.retain(|time| facts.gathered_at - time <= HOUR);
        let has_manager = facts.state.optional().is_some_and(|state| state.has_manager());
        if let Some(coordination) = facts.coordination.optional().filter(|_| has_manager) {
            if !is_expected && self.term.is_some_and(|term| term < coordination.term) {
                elections.push(facts.gathered_at);
            }
            self.term = Some(coordination.term);
        }
    }

    /// Joins the stored state to one that was begun from nothing while the store was down.
    pub fn continue_from(&mut self, stored: Self) {
        self.journal.continue_from(stored.journal);
        self.incidents.continue_from(stored.incidents);
        self.outbox.continue_from(stored.outbox);
        (self.pauses, self.baselines) = (stored.pauses, stored.baselines);
    }
}
