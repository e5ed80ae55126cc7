//! How long each stream, or each of its hosts, usually goes without a document. Times are in milliseconds, and count
//! only while the watcher could see.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Look, MOST_KEPT, shapes_writes};
use crate::time::{DAY, MINUTE, Time};
use crate::triage::facts::watched::Silence;

/// One more day than a week, so that the last weekend is always among them.
const DAYS_REMEMBERED: i64 = 8;
const FEWEST_ACTIVE_SAMPLES: u32 = 20;
/// A busy source is known after this long, if it has paused in no sample.
const SHORTEST_HABIT: i64 = MINUTE;
const FEWEST_BUSY_SAMPLES: u32 = 6;
/// However often samples are taken, a shipper gets this long to restart.
const SHORTEST_SILENCE: i64 = 10_000;
/// A stream is busy if it takes this many documents in each sample, so that none in one is no accident.
const FEWEST_DOCUMENTS: u64 = 10;

/// The keys are the names of series, or of indexes that belong to none.
#[derive(Default, Serialize, Deserialize)]
pub struct Pauses(BTreeMap<String, Baseline>);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Baseline {
    /// The time from its first document to its last.
    age: i64,
    active_samples: u32,
    /// The time since its last document.
    quiet: i64,
    /// The longest pause that ended on each of the last days, by the day's number since the epoch.
    pauses: BTreeMap<i64, i64>,
    /// The day on which it last came back from a silence.
    last_outage: Option<i64>,
    /// This is the length of the last window in which it had a document.
    window: i64,
    /// Whether it is a feed with readers or with current times, and with many documents in its last window.
    is_busy: bool,
    /// Whether its present pause began just after a change on its way.
    follows_a_change: bool,
}

impl Baseline {
    fn longest_pause(&self) -> i64 {
        self.pauses.values().copied().max().unwrap_or(0)
    }

    pub fn quiet(&self) -> i64 {
        self.quiet
    }

    pub fn is_known(&self) -> bool {
        self.age >= SHORTEST_HABIT && self.active_samples >= FEWEST_BUSY_SAMPLES
    }

    pub fn has_just_paused(&self) -> bool {
        self.quiet > 0 && self.quiet < 20 * self.longest_pause()
    }

    /// Whether it has stopped after it was never, or hardly ever, missing from a sample.
    pub fn has_stopped_short(&self) -> bool {
        let usual_pause = (self.longest_pause() - self.window * 3 / 2).max(0);
        self.is_known() && self.quiet >= SHORTEST_SILENCE && self.quiet > 5 * usual_pause
    }

    pub fn pause(&mut self, window: i64) {
        self.quiet += window;
    }

    fn is_silent(&self) -> bool {
        // A stream that is not known to be a busy feed gets some minutes, even if it has never paused.
        let allowed = (3 * self.longest_pause()).max((10 * self.longest_pause()).min(10 * MINUTE));
        self.active_samples >= FEWEST_ACTIVE_SAMPLES && self.quiet > allowed
    }

    pub fn resume(&mut self, window: i64, today: i64) {
        let pause = self.quiet + window;
        // Once a whole week has shown what is usual, an outage becomes part of it only by happening again.
        let is_outage = self.is_silent() && self.age >= DAYS_REMEMBERED * DAY;
        let has_recurred =
            is_outage && self.last_outage.replace(today).is_some_and(|day| today - day <= DAYS_REMEMBERED);
        if !is_outage || has_recurred {
            let longest = self.pauses.entry(today).or_default();
            *longest = pause.max(*longest);
            self.pauses.retain(|day, _| today - day <= DAYS_REMEMBERED);
        }
        self.age += pause;
        self.active_samples = self.active_samples.saturating_add(1);
        (self.quiet, self.window, self.follows_a_change) = (0, window, false);
    }
}

impl Pauses {
    /// `is_a_feed` tells a stream that someone relies on from a load that is meant to end.
    pub(super) fn learn(&mut self, look: &Look, now: Time, is_a_feed: impl Fn(&str) -> bool) {
        // An index that was loaded once and then left alone has no baseline.
        self.0.retain(|stream, baseline| {
            look.streams.named(stream).is_some() && (baseline.age >= DAY || baseline.quiet < DAY)
        });
        for stream in look.streams.iter() {
            let stored = stream.traffic.stored;
            if stored > 0 && (self.0.len() < MOST_KEPT || self.0.contains_key(&stream.name)) {
                let baseline = self.0.entry(stream.name.clone()).or_default();
                baseline.resume(look.length, now.millis() / DAY);
                // The window in which it stops has only some of its documents, so one thin window ends nothing.
                baseline.is_busy =
                    is_a_feed(&stream.name) && (baseline.is_busy || stored >= FEWEST_DOCUMENTS);
            } else if let Some(baseline) = self.0.get_mut(&stream.name) {
                baseline.follows_a_change |=
                    baseline.quiet == 0 && look.follows_a_change_to(&stream.name, shapes_writes);
                baseline.pause(look.length);
            }
        }
    }

    pub(super) fn silences(&self) -> Vec<Silence> {
        let mut silences = Vec::new();
        for (stream, baseline) in &self.0 {
            let is_busy = baseline.is_busy
                && baseline.longest_pause() <= 3 * baseline.window
                && (baseline.has_stopped_short() || baseline.follows_a_change);
            if is_busy || baseline.is_silent() {
                let (length, longest_pause, habit) = (baseline.quiet, baseline.longest_pause(), baseline.age);
                silences.push(Silence { stream: stream.clone(), length, longest_pause, habit, is_busy });
            }
        }
        silences
    }
}
