//! The messages that wait for each receiver, in the order in which they are to arrive.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::receivers::{Failure, FailureKind, Notice, Receiver};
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
/// A receiver that asks for a longer pause than this is reported at once.
const LONGEST_UNREPORTED_PAUSE: Duration = Duration::from_secs(60);
/// A receiver that refuses everything must not get its whole backlog in every round.
const MOST_RETRIES_IN_A_ROUND: usize = 3;
/// A message is given up after this many refusals, if its finding has ended and the receiver has taken a later one.
const REFUSALS_TO_GIVE_UP: u32 = 120;

/// The keys are the receivers' names.
#[derive(Default, Serialize, Deserialize)]
pub struct Outbox(BTreeMap<String, Queue>);

#[derive(Default, Serialize, Deserialize)]
struct Queue {
    /// These messages are older than `notices`, and are set aside so that they do not block them.
    #[serde(default)]
    refused: Vec<Refused>,
    notices: Vec<Notice>,
    /// The message that is being tried has this many notices. A message that has been sent once must not
    /// gain findings, because the receiver may drop it as a repeat of the same ID.
    in_message: Option<usize>,
    /// This is set while the receiver is unavailable.
    failure: Option<Failures>,
}

#[derive(Serialize, Deserialize)]
struct Refused {
    notices: Vec<Notice>,
    failures: Failures,
    /// Whether the next attempt leaves out the details.
    is_brief: bool,
    /// Whether the receiver has taken a later message.
    is_overtaken: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct Failures {
    since: Time,
    attempts: u32,
    reason: String,
}

/// One pass over a receiver's messages, in which each is tried once at most.
#[derive(Default)]
pub struct Round {
    /// These are the IDs of the messages that were refused in this round.
    refused: BTreeSet<String>,
    retries: usize,
}

impl Round {
    pub fn had_refusals(&self) -> bool {
        self.retries > 0 || !self.refused.is_empty()
    }
}

impl Outbox {
    pub fn add(&mut self, receiver: String, notice: Notice) {
        let queue = self.0.entry(receiver.clone()).or_default();
        queue.notices.push(notice);
        if queue.all().count() > MOST_WAITING && queue.drop_oldest_episode() {
            tracing::warn!(receiver, "the outbox is full, so a finding that is over is left to the history");
        }
    }

    /// Forgets the messages for receivers that the settings no longer have.
    pub fn keep_only(&mut self, receivers: &[Receiver]) {
        self.0.retain(|name, queue| {
            let is_known = receivers.iter().any(|receiver| receiver.name == *name);
            let count = queue.all().count();
            if !is_known && count > 0 {
                tracing::warn!(
                    receiver = name,
                    count,
                    "dropped the messages of a receiver that is no longer set"
                );
            }
            is_known
        });
    }

    pub fn waiting(&self) -> usize {
        self.0.values().map(|queue| queue.all().count()).sum()
    }

    /// Returns what goes into a receiver's next message, which is nothing once the round is over.
    pub fn next(&mut self, receiver: &str, round: &Round) -> Vec<Notice> {
        let Some(queue) = self.0.get_mut(receiver) else { return Vec::new() };
        if let Some(Refused { notices, is_brief, .. }) = queue.next_retry(round) {
            return if *is_brief { notices.iter().map(Notice::brief).collect() } else { notices.clone() };
        }
        let Some(alike) = queue.notices.chunk_by(|a, b| a.event == b.event).next() else { return Vec::new() };
        let length = if alike.len() > MOST_SENT_SINGLY { alike.len().min(LARGEST_GROUP) } else { 1 };
        alike.iter().take(*queue.in_message.get_or_insert(length)).cloned().collect()
    }

    /// `sent` is empty if the receiver took a repeat, or if there was nothing to send.
    pub fn delivered(&mut self, receiver: &str, sent: &[Notice]) {
        let Some(queue) = self.0.get_mut(receiver) else { return };
        queue.failure = None;
        if sent.is_empty() {
            return;
        }
        let position = queue.position_of_refused(sent);
        if position.is_none() {
            queue.in_message = None;
        }
        let older = position.unwrap_or(queue.refused.len());
        for refused in &mut queue.refused[..older] {
            refused.is_overtaken = true;
            // An opening that arrived after its ending would leave the finding open at the receiver.
            for outdated in
                refused.notices.extract_if(.., |old| sent.iter().any(|new| new.incident() == old.incident()))
            {
                let (event, finding) = (outdated.event, outdated.finding.id);
                tracing::warn!(
                    receiver,
                    ?event,
                    finding,
                    "a refused message was replaced by later news of its finding"
                );
            }
        }
        queue.retain(|notice| !is_among(notice, sent));
    }

    /// `sent` is empty if a repeat failed. Returns whether other messages are worth trying.
    pub fn failed(
        &mut self,
        receiver: &str,
        sent: &[Notice],
        failure: &Failure,
        now: Time,
        round: &mut Round,
    ) -> bool {
        let queue = self.0.entry(receiver.to_owned()).or_default();
        let no_failures = Failures { since: now, attempts: 0, reason: String::new() };
        let position = queue.position_of_refused(sent);
        let is_outage = match failure.kind {
            FailureKind::ServerError => position.is_none() && !queue.holds_up_news(sent),
            kind => kind == FailureKind::Unavailable,
        };
        if is_outage || sent.is_empty() {
            queue.failure.get_or_insert(no_failures).add(failure);
            return false;
        }
        let ended = |one: &Notice| {
            queue.all().any(|other| other.event == Event::Closed && other.finding.id == one.finding.id)
        };
        let is_over = sent.iter().all(ended);
        round.retries += usize::from(position.is_some());
        let position = position.unwrap_or_else(|| {
            let notices = queue.notices.extract_if(.., |notice| is_among(notice, sent)).collect();
            queue.refused.push(Refused {
                notices,
                failures: no_failures,
                is_brief: false,
                is_overtaken: false,
            });
            queue.in_message = None;
            queue.refused.len() - 1
        });
        let refused = &mut queue.refused[position];
        refused.failures.add(failure);
        round.refused.extend(refused.notices.first().map(|first| first.id.clone()));
        if is_over && refused.is_overtaken && refused.failures.attempts >= REFUSALS_TO_GIVE_UP {
            for Notice { event, finding, .. } in refused.notices.drain(..) {
                tracing::error!(
                    receiver,
                    ?event,
                    finding = finding.id,
                    reason = failure.reason,
                    "gave up a message"
                );
            }
        } else if failure.kind == FailureKind::BadContent && refused.notices.len() > 1 {
            let notices = refused.notices.split_off(refused.notices.len() / 2);
            let second_half = Refused { notices, failures: refused.failures.clone(), ..*refused };
            queue.refused.insert(position + 1, second_half);
        } else if failure.kind == FailureKind::BadContent {
            // The two forms take turns, because the refusal may have had nothing to do with the details.
            refused.is_brief = !refused.is_brief;
        }
        queue.refused.retain(|refused| !refused.notices.is_empty());
        true
    }

    pub fn failing_receivers(&self) -> Vec<FailingReceiver> {
        let mut failing = Vec::new();
        for (name, queue) in &self.0 {
            let mut all = queue.failure.iter().chain(queue.refused.iter().map(|refused| &refused.failures));
            if let Some(failures) = all.find(|failures| failures.attempts >= FAILURES_FOR_A_FINDING) {
                failing.push(FailingReceiver {
                    name: name.clone(),
                    since: failures.since.millis(),
                    reason: failures.reason.clone(),
                    waiting: queue.all().count(),
                    misses_critical: queue.all().any(|notice| notice.highest_severity == Severity::Critical),
                });
            }
        }
        failing
    }

    pub fn continue_from(&mut self, stored: Self) {
        for (receiver, older) in stored.0 {
            let queue = self.0.entry(receiver).or_default();
            let newer = std::mem::take(&mut queue.refused).into_iter().flat_map(|refused| refused.notices);
            queue.notices.splice(0..0, older.notices.into_iter().chain(newer));
            (queue.refused, queue.in_message) = (older.refused, older.in_message);
        }
    }
}

impl Queue {
    fn all(&self) -> impl Iterator<Item = &Notice> {
        self.refused.iter().flat_map(|refused| &refused.notices).chain(&self.notices)
    }

    fn retain(&mut self, is_kept: impl Fn(&Notice) -> bool) {
        self.notices.retain(&is_kept);
        self.refused.retain_mut(|refused| {
            refused.notices.retain(&is_kept);
            !refused.notices.is_empty()
        });
    }

    /// Whether a message has failed again and again, while news of another finding waits behind it.
    fn holds_up_news(&self, sent: &[Notice]) -> bool {
        let is_news = |later: &Notice| {
            later.event != Event::Closed && sent.iter().all(|own| own.finding.id != later.finding.id)
        };
        self.failure.as_ref().is_some_and(|failures| failures.attempts >= FAILURES_FOR_A_FINDING)
            && self.notices.iter().any(is_news)
    }

    fn position_of_refused(&self, sent: &[Notice]) -> Option<usize> {
        self.refused.iter().position(|refused| refused.notices.iter().any(|notice| is_among(notice, sent)))
    }

    /// The oldest goes first, so that a receiver which is back gets them in order. After a refusal, the
    /// others take turns.
    fn next_retry(&self, round: &Round) -> Option<&Refused> {
        if !round.had_refusals() {
            return self.refused.first();
        }
        let is_untried =
            |refused: &&Refused| refused.notices.iter().all(|notice| !round.refused.contains(&notice.id));
        let least_tried =
            self.refused.iter().filter(is_untried).min_by_key(|refused| refused.failures.attempts);
        least_tried.filter(|_| round.retries < MOST_RETRIES_IN_A_ROUND)
    }

    /// Drops the messages of the oldest finding that both began and ended unheard. Returns whether there was one.
    fn drop_oldest_episode(&mut self) -> bool {
        let episode_of = |notice: &Notice| (notice.incident().to_owned(), notice.opened);
        let of_event = |event| self.all().filter(move |notice| notice.event == event).map(episode_of);
        let ended: BTreeSet<_> = of_event(Event::Closed).collect();
        let Some(oldest) = of_event(Event::Opened).find(|episode| ended.contains(episode)) else {
            return false;
        };
        self.retain(|notice| episode_of(notice) != oldest);
        true
    }
}

impl Failures {
    fn add(&mut self, failure: &Failure) {
        self.attempts = self.attempts.saturating_add(1);
        if failure.retry_after.is_some_and(|pause| pause > LONGEST_UNREPORTED_PAUSE) {
            self.attempts = self.attempts.max(FAILURES_FOR_A_FINDING);
        }
        self.reason.clone_from(&failure.reason);
    }
}

fn is_among(notice: &Notice, others: &[Notice]) -> bool {
    others.iter().any(|other| other.id == notice.id)
}
