//! What every check is given.

use std::time::Duration;

use super::facts::ClusterFacts;
use super::facts::series::Catalog;
use super::facts::streams::Streams;

/// Times are epoch milliseconds.
pub struct Case<'a> {
    pub facts: &'a ClusterFacts,
    pub catalog: Catalog<'a>,
    pub streams: Streams<'a>,
    /// When the facts were gathered. A check never reads the clock.
    pub now: i64,
    /// Where recent alerts and anomalies begin.
    pub since: i64,
    /// How long a task may run before it counts as stuck.
    pub stuck: Duration,
}

impl<'a> Case<'a> {
    pub fn new(facts: &'a ClusterFacts, stuck: Duration) -> Self {
        let catalog = facts.catalog();
        Self {
            facts,
            streams: facts.streams(&catalog),
            catalog,
            now: facts.gathered_at,
            since: facts.since,
            stuck,
        }
    }

    /// Whether a watcher is running, which knows better what a single look can only guess.
    pub fn is_watched(&self) -> bool {
        self.facts.running_watcher().is_some()
    }

    /// Returns a check's own limit on waiting, in milliseconds, unless the caller asked for a shorter one.
    pub fn patience(&self, usual: Duration) -> i64 {
        usual.min(self.stuck).as_millis() as i64
    }
}
