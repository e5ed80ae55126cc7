//! How long each index or series usually goes without a document. Times are in milliseconds, and count
//! only while the watcher could see.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::time::{DAY, MINUTE, Time};
use crate::triage::facts::ClusterFacts;
use crate::triage::facts::indexes::is_internal;
use crate::triage::facts::watched::Silence;

/// One more day than a week, so that the last weekend is always among them.
const DAYS_REMEMBERED: i64 = 8;
const FEWEST_ACTIVE_SAMPLES: u32 = 20;
const MOST_STREAMS: usize = 2000;

/// The keys are the names of series, or of indexes that belong to none.
#[derive(Default, Serialize, Deserialize)]
pub struct Baselines(BTreeMap<String, Baseline>);

#[derive(Default, Serialize, Deserialize)]
struct Baseline {
    /// The time from its first document to its last.
    age: i64,
    active_samples: u32,
    /// The time since its last document.
    quiet: i64,
    /// The longest pause that ended on each of the last days, by the day's number since the epoch.
    pauses: BTreeMap<i64, i64>,
    /// The day on which it last came back from a silence.
    last_outage: Option<i64>,
}

impl Baseline {
    fn longest_pause(&self) -> i64 {
        self.pauses.values().copied().max().unwrap_or(0)
    }

    fn is_silent(&self) -> bool {
        // A stream that never pauses still gets some minutes for its shipper to restart.
        let allowed = (3 * self.longest_pause()).max((10 * self.longest_pause()).min(10 * MINUTE));
        self.active_samples >= FEWEST_ACTIVE_SAMPLES && self.quiet > allowed
    }

    fn resume(&mut self, window: i64, today: i64) {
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
        self.quiet = 0;
    }
}

impl Baselines {
    pub fn learn(&mut self, facts: &ClusterFacts, now: Time) {
        let (Ok(window), Some(state)) = (facts.window(), facts.state.optional()) else { return };
        let is_whole = window.latest.silent.is_empty() && window.earlier.silent.is_empty();
        // Without these, a series would fall apart into its indexes, and lose its baseline.
        let knows_series = facts.names.optional().is_some() && facts.aliases.optional().is_some();
        if !is_whole || !knows_series || !state.is_settled() {
            return;
        }
        let catalog = facts.catalog();
        let mut stream_of = BTreeMap::new();
        for series in &catalog.series {
            stream_of.extend(series.members.iter().map(|index| (*index, series.name.as_str())));
        }
        let work = window.work_by_index();
        let mut is_active: BTreeMap<&str, bool> = BTreeMap::new();
        for index in state.routing_table.indices.keys().map(String::as_str) {
            if !is_internal(index) && !state.is_closed(index) {
                let stream = stream_of.get(index).unwrap_or(&index);
                *is_active.entry(stream).or_default() |= work.get(index).is_some_and(|work| work.indexed > 0);
            }
        }

        // An index that was loaded once and then left alone has no baseline.
        self.0.retain(|stream, baseline| {
            is_active.contains_key(stream.as_str()) && (baseline.age >= DAY || baseline.quiet < DAY)
        });
        let length = window.length().as_millis() as i64;
        for (stream, is_active) in is_active {
            if is_active && (self.0.len() < MOST_STREAMS || self.0.contains_key(stream)) {
                self.0.entry(stream.to_owned()).or_default().resume(length, now.millis() / DAY);
            } else if let Some(baseline) = self.0.get_mut(stream) {
                baseline.quiet += length;
            }
        }
    }

    pub fn silences(&self) -> Vec<Silence> {
        let silent = self.0.iter().filter(|(_, baseline)| baseline.is_silent());
        silent
            .map(|(stream, baseline)| Silence {
                is_busy: false,
                stream: stream.clone(),
                length: baseline.quiet,
                longest_pause: baseline.longest_pause(),
                habit: baseline.age,
            })
            .collect()
    }
}
