//! What the settings say about the watcher.

use std::time::Duration;

use super::receivers::{Endpoint, Links, Receiver};
use super::runbooks::Runbook;

pub struct WatchOptions {
    pub interval: Duration,
    /// What has not arrived this long after a sample began has failed.
    pub timeout: Duration,
    /// Routine work is a finding once it has made no progress for this long.
    pub overrun: Duration,
    /// The history is kept for ever if this is `None`.
    pub retention: Option<Duration>,
    pub receivers: Vec<Receiver>,
    pub heartbeat: Option<Endpoint>,
    pub links: Links,
    pub runbooks: Vec<Runbook>,
    pub has_canary: bool,
    pub verify_backup_every: Option<Duration>,
}

impl WatchOptions {
    /// Returns how far apart two samples can be, in milliseconds, if the watcher never stops.
    pub(super) fn longest_step(&self) -> i64 {
        (self.interval + self.timeout).saturating_mul(2).as_millis() as i64
    }
}
