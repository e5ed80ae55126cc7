//! A gap that lasted for a range of time.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::core::gap::Gap;
use crate::time::{Time, TimeRange};
use crate::triage::Check;

/// A fault in this time may have gone unseen.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct TimedGap {
    pub gap: Gap,
    pub start: Time,
    /// This is `None` while the gap lasts.
    pub end: Option<Time>,
    /// This is empty if the gap affected every check.
    pub checks: BTreeSet<Check>,
}

impl TimedGap {
    /// The time lies beyond what the store holds.
    pub fn no_record(start: Time, end: Option<Time>, reason: &str) -> Self {
        Self { gap: Gap::Capped(reason.to_owned()), start, end, checks: BTreeSet::new() }
    }

    pub fn not_running(start: Time, end: Option<Time>) -> Self {
        let gap = Gap::Skipped("The watcher was not running.".to_owned());
        Self { gap, start, end, checks: BTreeSet::new() }
    }

    pub fn could_not_see(start: Time, reason: String, checks: BTreeSet<Check>) -> Self {
        Self { gap: Gap::Unchecked(reason), start, end: None, checks }
    }

    pub fn is_no_record(&self) -> bool {
        matches!(self.gap, Gap::Capped(_))
    }

    pub fn overlaps(&self, range: TimeRange) -> bool {
        self.start.millis() <= range.last && self.end.is_none_or(|end| end.millis() >= range.first)
    }
}

/// The store and the JSON that users see both have this form.
#[derive(Serialize, Deserialize)]
struct Stored {
    kind: Kind,
    start: Time,
    end: Option<Time>,
    reason: String,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    checks: BTreeSet<Check>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    NoRecord,
    NotRunning,
    CouldNotSee,
}

impl From<TimedGap> for Stored {
    fn from(TimedGap { gap, start, end, checks }: TimedGap) -> Self {
        let kind = match gap {
            Gap::Capped(_) => Kind::NoRecord,
            Gap::Skipped(_) => Kind::NotRunning,
            _ => Kind::CouldNotSee,
        };
        Self { kind, start, end, reason: gap.to_string(), checks }
    }
}

impl From<Stored> for TimedGap {
    fn from(Stored { kind, start, end, reason, checks }: Stored) -> Self {
        let gap = match kind {
            Kind::NoRecord => Gap::Capped(reason),
            Kind::NotRunning => Gap::Skipped(reason),
            Kind::CouldNotSee => Gap::Unchecked(reason),
        };
        Self { gap, start, end, checks }
    }
}
