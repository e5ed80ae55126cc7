//! The messages that wait for each receiver, in the order in which they are to arrive.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::receivers::{Notice, Receiver};
use crate::history::Event;
use crate::time::Time;
use crate::triage::Severity;
use crate::triage::facts::watched::FailingReceiver;

/// More messages of one kind in a row than this are a storm, and go as one.
const MOST_SENT_SINGLY: usize = 5;
const LARGEST_GROUP: usize = 100;
/// The outbox is saved with every sample, so it cannot be allowed to grow for weeks.
const MOST_WAITING: usize = 500;
const FAILURES_FOR_A_FINDING: u32 = 3;

/// The keys are the receivers' names.
#[derive(Default, Serialize, Deserialize)]
pub struct Outbox(BTreeMap<String, Queue>);

#[derive(Default, Serialize, Deserialize)]
struct Queue {
    notices: Vec<Notice>,
    /// How many of them the message has that is being tried. It must not grow, or a receiver would take it for a repeat.
    in_message: Option<usize>,
    failure: Option<Failure>,
}

#[derive(Serialize, Deserialize)]
struct Failure {
    since: Time,
    attempts: u32,
    reason: String,
}

impl Outbox {
    pub fn add(&mut self, receiver: String, notice: Notice) {
        let notices = &mut self.0.entry(receiver.clone()).or_default().notices;
        notices.push(notice);
        if notices.len() > MOST_WAITING && drop_oldest_episode(notices) {
            tracing::warn!(receiver, "the outbox is full, so a finding that is over is left to the history");
        }
    }

    /// Forgets the messages for receivers that the settings no longer have.
    pub fn keep_only(&mut self, receivers: &[Receiver]) {
        self.0.retain(|name, _| receivers.iter().any(|receiver| receiver.name == *name));
    }

    pub fn waiting(&self) -> usize {
        self.0.values().map(|queue| queue.notices.len()).sum()
    }

    /// Returns what goes into a receiver's next message.
    pub fn next(&mut self, receiver: &str) -> Vec<Notice> {
        let Some(Queue { notices, in_message, .. }) = self.0.get_mut(receiver) else { return Vec::new() };
        let Some(alike) = notices.chunk_by(|a, b| a.event == b.event).next() else { return Vec::new() };
        let length = if alike.len() > MOST_SENT_SINGLY { alike.len().min(LARGEST_GROUP) } else { 1 };
        alike.iter().take(*in_message.get_or_insert(length)).cloned().collect()
    }

    pub fn delivered(&mut self, receiver: &str, sent: &[Notice]) {
        if let Some(queue) = self.0.get_mut(receiver) {
            queue.notices.retain(|notice| sent.iter().all(|sent| sent.id != notice.id));
            (queue.in_message, queue.failure) = (None, None);
        }
    }

    pub fn failed(&mut self, receiver: &str, reason: String, now: Time) {
        if let Some(queue) = self.0.get_mut(receiver) {
            let (since, attempts) =
                queue.failure.take().map_or((now, 0), |earlier| (earlier.since, earlier.attempts));
            queue.failure = Some(Failure { since, attempts: attempts.saturating_add(1), reason });
        }
    }

    pub fn failing_receivers(&self) -> Vec<FailingReceiver> {
        let mut failing = Vec::new();
        for (name, Queue { notices, failure, .. }) in &self.0 {
            if let Some(failure) =
                failure.as_ref().filter(|failure| failure.attempts >= FAILURES_FOR_A_FINDING)
            {
                failing.push(FailingReceiver {
                    name: name.clone(),
                    since: failure.since.millis(),
                    reason: failure.reason.clone(),
                    waiting: notices.len(),
                    misses_critical: notices
                        .iter()
                        .any(|notice| notice.highest_severity == Severity::Critical),
                });
            }
        }
        failing
    }

    pub fn continue_from(&mut self, stored: Self) {
        for (receiver, queue) in stored.0 {
            self.0.entry(receiver).or_default().notices.splice(0..0, queue.notices);
        }
    }
}

/// Drops the messages of the oldest finding that both began and ended unheard. Returns whether there was one.
fn drop_oldest_episode(notices: &mut Vec<Notice>) -> bool {
    let episode_of = |notice: &Notice| (notice.finding.id.clone(), notice.opened);
    let of_event = |event| notices.iter().filter(move |notice| notice.event == event).map(episode_of);
    let ended: Vec<_> = of_event(Event::Closed).collect();
    let Some(oldest) = of_event(Event::Opened).find(|episode| ended.contains(episode)) else { return false };
    notices.retain(|notice| episode_of(notice) != oldest);
    true
}
