//! Sends one receiver its messages, until each has arrived.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::sync::watch;

use super::receivers::{Links, Receiver};
use super::shift::Shift;
use crate::time::Time;

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

/// `sampled` changes after each sample, which may have added messages.
pub async fn serve(receiver: &Receiver, links: &Links, shift: &Shift<'_>, mut sampled: watch::Receiver<()>) {
    let cluster = shift.roster.cluster;
    loop {
        empty_queue(receiver, links, shift, &mut sampled).await;
        if receiver.needs_reminders() {
            let standing = shift.confirm().await.state.alarms.standing(&receiver.name, Time::now());
            if !standing.is_empty()
                && let Err(reason) = receiver.send(cluster, &standing, links).await
            {
                tracing::warn!(cluster, receiver = receiver.name, reason, "cannot repeat the open findings");
            }
        }
        if sampled.changed().await.is_err() {
            return;
        }
    }
}

async fn empty_queue(
    receiver: &Receiver,
    links: &Links,
    shift: &Shift<'_>,
    sampled: &mut watch::Receiver<()>,
) {
    let cluster = shift.roster.cluster;
    let backoff = ExponentialBuilder::new()
        .with_min_delay(FIRST_RETRY)
        .with_max_delay(LONGEST_RETRY)
        .without_max_times();
    let mut pauses = backoff.build();
    loop {
        let sending = shift.sending.read().await;
        let notices = shift.confirm().await.state.outbox.next(&receiver.name);
        let Some(first) = notices.first() else { return };
        match receiver.send(cluster, &notices, links).await {
            Ok(()) => {
                let mut held = shift.lock().await;
                held.state.outbox.delivered(&receiver.name, &notices);
                // A store that is down would hold up every message by its time-out. The next sample saves again.
                if held.failure.is_none() {
                    shift.save(&mut held).await;
                }
                tracing::info!(cluster, receiver = receiver.name, event = ?first.event, finding = first.finding.id, "notified");
                pauses = backoff.build();
            }
            Err(reason) => {
                tracing::warn!(
                    cluster,
                    receiver = receiver.name,
                    reason,
                    "cannot notify, and will try again"
                );
                shift.lock().await.state.outbox.failed(&receiver.name, reason, Time::now());
                drop(sending);
                // It is tried at least once for each sample, so a receiver that is back hears no later than it usually would.
                sampled.mark_unchanged();
                let _ = tokio::time::timeout(pauses.next().unwrap_or(LONGEST_RETRY), sampled.changed()).await;
            }
        }
    }
}
