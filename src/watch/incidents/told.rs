//! What one receiver has been sent about an incident, and so what would be news to it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::picture::{Picture, Trouble};
use crate::time::{MINUTE, Time};
use crate::triage::{Check, Finding, Severity};

/// The effects of a node that comes or goes take this long to show and to pass.
pub const SETTLING: i64 = 5 * MINUTE;
/// An incident that has been milder for this long is news when it gets as severe as it was.
const SAMPLES_TO_EASE: u32 = 20;
/// Both waits are counted in samples.
const FIRST_WAIT_FOR_SPREAD: u32 = 8;
const LONGEST_WAIT_FOR_SPREAD: u32 = 128;

#[derive(Clone, Copy, PartialEq)]
pub enum News {
    Opened,
    Worse,
    Unmuted,
}

#[derive(Serialize, Deserialize)]
pub struct Told {
    /// The receiver knows the incident by the ID and the check of the finding that it heard of first.
    pub first_id: String,
    pub first_check: Check,
    pub severity: Severity,
    /// This is set if the receiver first got the incident with a milder severity.
    pub former_severity: Option<Severity>,
    /// When it was last sent anything.
    pub at: Time,
    pub known: Picture,
    /// These findings have been muted since then.
    pub muted: BTreeSet<String>,
    /// The incident has been milder than `severity` in this many samples in a row.
    milder_for: u32,
    /// A message about more subjects waits until the incident has been seen this often. Each wait is twice the last.
    next_spread: u32,
    wait_for_spread: u32,
}

impl Told {
    pub fn nothing_of(finding: &Finding, now: Time) -> Self {
        Self {
            first_id: finding.id.clone(),
            first_check: finding.check,
            severity: finding.severity,
            former_severity: None,
            at: now,
            known: Picture::empty(finding.severity),
            muted: BTreeSet::new(),
            milder_for: 0,
            next_spread: 0,
            wait_for_spread: FIRST_WAIT_FOR_SPREAD,
        }
    }

    /// `lasting` is what the last two samples both showed.
    pub fn news_in(&mut self, lasting: &Picture, is_outage: bool, sample: u32, now: Time) -> Option<News> {
        let has_relapsed = lasting.severity == self.severity && self.milder_for >= SAMPLES_TO_EASE;
        self.milder_for =
            if self.severity.is_worse_than(lasting.severity) { self.milder_for.saturating_add(1) } else { 0 };

        // Whoever has just been paged for a node expects what follows from it, and hears only of what outlasts that.
        let is_settling = is_outage && now.millis() - self.at.millis() <= SETTLING;
        let mut has_spread = false;
        for (id, extent) in &lasting.extents {
            let known = self.known.extents.entry(id.clone()).or_insert_with(|| extent.clone());
            if is_settling {
                known.extend(extent);
            }
            has_spread |= !known.covers(extent) && sample >= self.next_spread;
        }
        // To learn which node it is does not make it worse.
        if self.known.nodes.is_empty() {
            self.known.nodes.clone_from(&lasting.nodes);
        }
        let mut new_troubles = lasting.troubles.difference(&self.known.troubles);
        let has_new_trouble = new_troubles.any(|trouble| !is_settling || *trouble == Trouble::Unreachable);
        let has_new_node = !lasting.nodes.is_subset(&self.known.nodes);

        if lasting.severity.is_worse_than(self.severity)
            || has_relapsed
            || has_spread
            || has_new_trouble
            || has_new_node
        {
            return Some(News::Worse);
        }
        lasting.extents.keys().any(|id| self.muted.contains(id)).then_some(News::Unmuted)
    }

    pub fn catch_up(&mut self, current: &Picture, news: News, sample: u32, now: Time) {
        if current.severity.is_worse_than(self.severity) {
            self.former_severity = Some(self.severity);
        }
        self.severity = self.severity.worse(current.severity);
        self.at = now;
        self.known.troubles.extend(&current.troubles);
        self.known.nodes.extend(current.nodes.iter().cloned());
        for (id, extent) in &current.extents {
            self.known.extents.entry(id.clone()).or_default().extend(extent);
            self.muted.remove(id);
        }
        if news == News::Worse {
            self.next_spread = sample.saturating_add(self.wait_for_spread);
            self.wait_for_spread = (2 * self.wait_for_spread).min(LONGEST_WAIT_FOR_SPREAD);
        }
    }
}
