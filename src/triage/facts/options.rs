//! What a caller can choose about the gathering of facts.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::core::error::{Error, Result};
use crate::core::limits::Limits;
use crate::time::{HOUR, now_in_millis};

const WINDOW: Duration = Duration::from_secs(1);
const DEADLINE: Duration = Duration::from_secs(10);
const RECENT_MILLIS: i64 = HOUR;

pub struct GatherOptions {
    /// Where recent alerts and anomalies begin, in epoch milliseconds.
    pub since: i64,
    /// How long the nodes' counters are watched.
    pub window: Duration,
    /// What has not arrived after this long has failed. It includes the window.
    pub deadline: Duration,
    /// Whether the facts may quote documents, such as log lines. Those of a capture may not.
    pub may_quote_documents: bool,
    /// Whether monitors are run without their actions. That can write, so no tool offers it.
    pub dry_run_monitors: bool,
    /// The watcher names here the streams to search even if no client does, and then gets their hosts too.
    pub also_searched: Option<BTreeSet<String>>,
}

impl GatherOptions {
    /// Whether the caller has asked for nothing that the watcher's samples lack.
    pub fn is_usual(&self) -> bool {
        (self.window, self.deadline, self.dry_run_monitors) == (WINDOW, DEADLINE, false)
    }

    /// Fills in what the caller left out, so that the window always fits in the deadline.
    pub fn new(
        since: Option<i64>,
        window: Option<Duration>,
        deadline: Option<Duration>,
        limits: &Limits,
    ) -> Result<Self> {
        let now = now_in_millis();
        let since = since.unwrap_or(now - RECENT_MILLIS);
        if since > now {
            return Err(Error::invalid("[since] is in the future, so no anomaly could be found."));
        }
        let deadline = deadline.unwrap_or(DEADLINE + window.unwrap_or_default().saturating_sub(WINDOW));
        // The run's own deadline would leave no report at all.
        let deadline = deadline.min(limits.run_time.mul_f64(0.9));
        let window = window.unwrap_or(WINDOW.min(deadline / 3));
        if window >= deadline {
            return Err(Error::invalid(format!(
                "A sample of {window:?} does not fit in the deadline of {deadline:?}. Shorten it, or raise the timeout and --run-timeout."
            )));
        }
        Ok(Self {
            since,
            window,
            deadline,
            may_quote_documents: true,
            dry_run_monitors: false,
            also_searched: None,
        })
    }
}
