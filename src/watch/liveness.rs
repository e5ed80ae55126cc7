//! Shows the outside that the watcher is alive: in the metrics, and by calling the heartbeat URL.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::time::{Instant, MissedTickBehavior};

use super::options::WatchOptions;
use super::state::State;
use crate::runtime::Metrics;
use crate::time::Time;

/// This shows whether one cluster is being watched, whichever replica holds its lease.
pub struct Liveness<'a> {
    cluster: &'a str,
    metrics: &'a Metrics,
    shown: Mutex<Shown>,
}

#[derive(Default)]
struct Shown {
    /// The keys are checks and severities. One that has had a finding stays, with a count of 0.
    findings: BTreeMap<(String, &'static str), i64>,
    last_sample: Option<Time>,
    /// This is when `last_sample` last changed, by a clock that cannot jump.
    sampled_at: Option<Instant>,
    failing_receivers: usize,
    holds_lease: bool,
}

impl<'a> Liveness<'a> {
    pub fn new(cluster: &'a str, metrics: &'a Metrics) -> Self {
        // A watcher that has never had a good sample has to set off the same alert as one that stopped.
        metrics.watch.set_progress(cluster, 0, 0, 0);
        Self { cluster, metrics, shown: Mutex::default() }
    }

    fn shown(&self) -> MutexGuard<'_, Shown> {
        self.shown.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn show(&self, state: &State, holds_lease: bool) {
        let journal = &state.journal;
        let mut shown = self.shown();
        shown.findings.values_mut().for_each(|count| *count = 0);
        for episode in journal.open.values().filter(|episode| episode.needs_someone()) {
            let finding = &episode.latest.finding;
            *shown.findings.entry((finding.check.name().to_owned(), finding.severity.word())).or_default() +=
                1;
        }
        for ((check, severity), count) in &shown.findings {
            self.metrics.watch.set_findings(self.cluster, check, severity, *count);
        }
        self.metrics.watch.set_progress(
            self.cluster,
            journal.last_good_sample.map_or(0, |time| time.millis() / 1000),
            journal.watched.blind_since.len(),
            state.outbox.waiting(),
        );
        if shown.last_sample != journal.last_sample {
            (shown.last_sample, shown.sampled_at) = (journal.last_sample, Some(Instant::now()));
        }
        shown.failing_receivers = journal.watched.failing_receivers.len();
        shown.holds_lease = holds_lease;
    }
}

/// Never returns. The heartbeat says that a fault would be told, so it stops when a cluster is no longer
/// sampled, or when no receiver can be reached.
pub async fn send_heartbeats(clusters: &[Liveness<'_>], options: &WatchOptions) {
    let Some(endpoint) = &options.heartbeat else { return std::future::pending().await };
    let mut ticks = tokio::time::interval_at(Instant::now() + options.interval / 2, options.interval);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        let is_alive = |liveness: &Liveness| {
            let shown = liveness.shown();
            let is_sampled = shown
                .sampled_at
                .is_some_and(|time| time.elapsed().as_millis() as i64 <= options.longest_step());
            is_sampled && (options.receivers.is_empty() || shown.failing_receivers < options.receivers.len())
        };
        if clusters.iter().any(|liveness| liveness.shown().holds_lease)
            && clusters.iter().all(is_alive)
            && let Err(failure) = endpoint.get().await
        {
            tracing::warn!(reason = failure.reason, "cannot send the heartbeat");
        }
    }
}
