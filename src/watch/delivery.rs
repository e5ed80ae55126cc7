//! Sends one receiver its messages, until each has arrived.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::lease::Lease;
use super::outbox::Round;
use super::receivers::{Failure, Links, Notice, Receiver};
use crate::time::Time;

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// One wrong header must not silence a receiver for days.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

pub struct Delivery<'a> {
    pub receiver: &'a Receiver,
    pub links: &'a Links,
    pub lease: &'a Lease<'a>,
}

impl Delivery<'_> {
    /// `sampled` changes after each sample, which may have added messages.
    pub async fn run(self, mut sampled: watch::Receiver<()>) {
        let backoff = ExponentialBuilder::new()
            .with_min_delay(FIRST_RETRY)
            .with_max_delay(LONGEST_RETRY)
            .without_max_times();
        let mut pauses = backoff.build();
        let mut round = Round::default();
        loop {
            let outcome = self.send_all(&mut round).await;
            if let Err(Failure { retry_after: Some(pause), .. }) = outcome {
                // The round goes on after the pause, or the message that was refused would come first for ever.
                sleep(pause.clamp(FIRST_RETRY, LONGEST_RETRY_AFTER)).await;
                continue;
            }
            let had_refusals = std::mem::take(&mut round).had_refusals();
            if outcome.is_err() || had_refusals {
                // Each sample brings another round, so a receiver that is back hears no later than it usually would.
                if outcome.is_err() {
                    sampled.mark_unchanged();
                }
                let _ = timeout(pauses.next().unwrap_or(LONGEST_RETRY), sampled.changed()).await;
            } else {
                pauses = backoff.build();
                if sampled.changed().await.is_err() {
                    return;
                }
            }
        }
    }

    /// Goes on past a message that is refused. Fails if the receiver is unavailable, or asks for a pause.
    async fn send_all(&self, round: &mut Round) -> Result<(), Failure> {
        let Self { receiver, links, lease } = self;
        let cluster = lease.election.cluster;
        loop {
            let _sending = lease.sending.read().await;
            let notices = lease.confirm().await.state.outbox.next(&receiver.name, round);
            let Some(first) = notices.first() else { break };
            if let Err(failure) = receiver.send(cluster, &notices, links).await {
                let may_go_on = self.record_failure(&notices, &failure, round).await;
                if !may_go_on || failure.retry_after.is_some() {
                    return Err(failure);
                }
                continue;
            }
            let mut leased = lease.lock().await;
            leased.state.outbox.delivered(&receiver.name, &notices);
            // A store that is down would hold up every message by its time-out. The next sample saves again.
            if leased.failure.is_none() {
                lease.save(&mut leased).await;
            }
            tracing::info!(cluster, receiver = receiver.name, event = ?first.event, finding = first.finding.id, "notified");
        }
        if receiver.needs_repeats() { self.repeat(round).await } else { Ok(()) }
    }

    async fn repeat(&self, round: &mut Round) -> Result<(), Failure> {
        let Self { receiver, links, lease } = self;
        let notices = lease.confirm().await.state.incidents.to_repeat(&receiver.name, Time::now());
        if !notices.is_empty()
            && let Err(failure) = receiver.send(lease.election.cluster, &notices, links).await
        {
            self.record_failure(&[], &failure, round).await;
            return Err(failure);
        }
        lease.lock().await.state.outbox.delivered(&receiver.name, &[]);
        Ok(())
    }

    /// Returns whether other messages are worth trying.
    async fn record_failure(&self, sent: &[Notice], failure: &Failure, round: &mut Round) -> bool {
        let (cluster, receiver) = (self.lease.election.cluster, &self.receiver.name);
        tracing::warn!(cluster, receiver, reason = failure.reason, "cannot notify, and will try again");
        self.lease.lock().await.state.outbox.failed(receiver, sent, failure, Time::now(), round)
    }
}
