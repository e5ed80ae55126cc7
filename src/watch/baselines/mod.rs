//! What is usual for each stream, and where a sample departs from that. Times are in milliseconds.

mod backups;
mod indexes;
mod level;
mod names;
mod pauses;
mod sources;
mod traffic;

use std::collections::BTreeSet;
use std::mem::discriminant;

pub use pauses::Pauses;
use serde::{Deserialize, Serialize};

use crate::time::{DAY, HOUR, Time};
use crate::triage::change::{self, Change};
use crate::triage::facts::ClusterFacts;
use crate::triage::facts::deviation::{Deviation, Kind};
use crate::triage::facts::series::Catalog;
use crate::triage::facts::streams::Streams;
use crate::triage::facts::watched::Watched;
use crate::triage::facts::window::Window;
use crate::triage::write_tally;

/// The state is saved with every sample, so it holds no more of each kind of baseline than this.
const MOST_KEPT: usize = 2000;
/// A change explains what begins within this many samples of it.
const SAMPLES_AFTER_A_CHANGE: i64 = 4;
/// What has been so for this long is the new usual, unless the samples go on showing it by themselves.
const LONGEST_DEVIATION: i64 = DAY;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Baselines {
    traffic: traffic::Baselines,
    names: names::Baselines,
    indexes: indexes::Baselines,
    sources: sources::Baselines,
    backup: backups::Baseline,
}

/// One sample, in which every node answered.
struct Look<'a> {
    facts: &'a ClusterFacts,
    catalog: &'a Catalog<'a>,
    streams: &'a Streams<'a>,
    window: Window<'a>,
    failed_writes: u64,
    length: i64,
    now: i64,
    recent_changes: &'a [Change],
}

impl Look<'_> {
    fn rate(&self, count: u64) -> f64 {
        count as f64 * 1000.0 / self.length as f64
    }

    fn rate_of_shards(&self, count: u64) -> f64 {
        count as f64 / self.window.seconds_of_shards()
    }

    /// Whether a client that was last seen at this time can be taken to be still at work.
    fn is_lately(&self, time: i64) -> bool {
        self.now - time < HOUR.max(20 * self.length)
    }

    /// Whether something has just changed that the requests to this alias or stream pass through.
    fn follows_a_change_to(&self, name: &str, fits: impl Fn(change::Kind) -> bool) -> bool {
        let is_recent =
            |change: &&Change| self.now - change.at.millis() < SAMPLES_AFTER_A_CHANGE * self.length;
        let changes =
            Vec::from_iter(self.recent_changes.iter().filter(is_recent).filter(|change| fits(change.kind)));
        !changes.is_empty()
            && self.streams.touched_by(name).into_iter().any(|stream| {
                let way = self.facts.way_of(stream);
                changes.iter().any(|change| way.contains(change.subject.as_str()))
            })
    }
}

/// A subject has one deviation of each kind at most.
struct Deviations<'a> {
    all: &'a mut Vec<Deviation>,
    now: i64,
}

impl Deviations<'_> {
    fn position(&self, subject: &str, kind: &Kind) -> Option<usize> {
        self.all
            .iter()
            .position(|one| one.subject == subject && discriminant(&one.kind) == discriminant(kind))
    }

    fn has(&self, subject: &str, kind: &Kind) -> bool {
        self.position(subject, kind).is_some()
    }

    /// Starts, updates or ends the subject's deviation of this kind.
    fn set(&mut self, subject: &str, kind: Kind, holds: bool) {
        match (self.position(subject, &kind), holds) {
            (Some(position), true) => self.all[position].kind = kind,
            (Some(position), false) => drop(self.all.remove(position)),
            (None, true) if self.all.len() < MOST_KEPT => {
                self.all.push(Deviation { subject: subject.to_owned(), since: self.now, kind })
            }
            (None, _) => {}
        }
    }
}

impl Baselines {
    /// A sample that lacks a node or a list of names teaches nothing, and ends no deviation.
    pub fn learn(
        &mut self,
        facts: &ClusterFacts,
        pauses: &mut Pauses,
        recent_changes: &[Change],
        watched: &mut Watched,
        now: Time,
    ) {
        let (Ok(window), Some(state)) = (facts.window(), facts.state.optional()) else { return };
        let is_whole = window.latest.silent.is_empty() && window.earlier.silent.is_empty();
        // Without these, a series would fall apart into its indexes, and lose its baseline.
        let knows_series = facts.names.optional().is_some() && facts.aliases.optional().is_some();
        if !is_whole || !knows_series || !state.is_settled() {
            return;
        }
        let catalog = facts.catalog();
        let streams = facts.streams(&catalog);
        let length = window.length().as_millis() as i64;
        let look = Look {
            facts,
            catalog: &catalog,
            streams: &streams,
            failed_writes: write_tally(&window).failed,
            window,
            length,
            now: facts.gathered_at,
            recent_changes,
        };
        // A lost backup does not become usual.
        watched.deviations.retain(|one| {
            now.millis() - one.since < LONGEST_DEVIATION || matches!(one.kind, Kind::BackupGone { .. })
        });
        let deviations = &mut Deviations { all: &mut watched.deviations, now: look.now };
        self.traffic.learn(&look, deviations);
        self.indexes.learn(&look, &self.traffic, deviations);
        self.names.learn(&look, &self.traffic, deviations);
        self.sources.learn(&look, deviations);
        self.backup.learn(&look, deviations);
        pauses.learn(&look, now, |stream| self.traffic.is_read(stream) || self.names.is_current(stream));
        watched.silences = pauses.silences();
    }

    /// Returns the streams that the next sample has to search, whether or not clients do.
    pub fn streams_to_search(&self, watched: &Watched) -> BTreeSet<String> {
        let deviating = watched.deviations.iter().map(|deviation| deviation.subject.clone());
        self.sources.due().chain(self.names.deviating(watched)).chain(deviating).collect()
    }
}

/// Whether a change of this kind can keep a stream's documents from being stored, or alter them.
fn shapes_writes(kind: change::Kind) -> bool {
    use change::Kind::{ComponentTemplate, IndexTemplate, Pipeline, Template};
    matches!(kind, Pipeline | IndexTemplate | ComponentTemplate | Template)
}

/// Whether a change of this kind can keep stored documents from a stream's readers.
fn shapes_searches(kind: change::Kind) -> bool {
    matches!(kind, change::Kind::Alias | change::Kind::SearchPipeline | change::Kind::IndexSetting)
}
