//! One finding, from the first sample that showed it to the first that showed it gone.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use crate::time::{Time, TimeRange};
use crate::triage::{Coverage, Finding};

/// A finding whose subjects keep changing would otherwise grow without end.
const MOST_VERSIONS: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Event {
    Opened,
    Changed,
    Closed,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Episode {
    /// This is `None` in formats 2 and 3.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub incident: Option<String>,
    pub opened: Time,
    pub closed: Option<Time>,
    /// This is set if the finding was first seen after a gap, and is when that gap began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opened_not_before: Option<Time>,
    /// This is set if the finding ended while it could not be seen, and is when it was last seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closed_not_before: Option<Time>,
    /// The finding as it opened, and as it was after each change.
    pub versions: Vec<Version>,
    pub omitted_versions: usize,
    /// The finding as it was last seen.
    pub latest: Version,
    /// The reason of the mute that covered it then.
    pub muted: Option<String>,
    /// The routine work that it was part of then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub work: Option<String>,
    /// Whether it has been routine work from its start.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_routine: bool,
    /// These are the gaps that existed when the finding was last seen. It was found despite them, so
    /// they cannot be hiding it now.
    #[serde(rename = "sight")]
    pub coverage: Coverage,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Version {
    pub at: Time,
    pub finding: Finding,
}

impl Episode {
    pub fn open(at: Time, finding: Finding) -> Self {
        let first = Version { at, finding };
        Self {
            incident: None,
            opened: at,
            closed: None,
            opened_not_before: None,
            closed_not_before: None,
            versions: vec![first.clone()],
            omitted_versions: 0,
            latest: first,
            muted: None,
            work: None,
            is_routine: true,
            coverage: Coverage::default(),
        }
    }

    /// Records that a report has the finding. Counts and times in its text do not make a change.
    pub fn see(&mut self, at: Time, finding: Finding, coverage: Coverage) {
        self.coverage = coverage;
        let before = &self.latest.finding;
        let has_changed = !finding.losses().eq(before.losses())
            || (finding.severity, &finding.check, &finding.subjects, finding.subjects_total)
                != (before.severity, &before.check, &before.subjects, before.subjects_total);
        self.latest = Version { at, finding };
        if has_changed {
            self.versions.push(self.latest.clone());
        }
        if self.versions.len() > MOST_VERSIONS {
            let second_is_worst = std::ptr::eq(self.worst(), &self.versions[1].finding);
            self.versions.remove(if second_is_worst { 2 } else { 1 });
            self.omitted_versions += 1;
        }
    }

    pub fn belongs_to(&self, incident: &str) -> bool {
        self.incident.as_deref() == Some(incident)
    }

    /// Whether it was neither muted nor routine work when it was last seen.
    pub fn needs_someone(&self) -> bool {
        self.muted.is_none() && self.work.is_none()
    }

    /// Moves each of its times that is after `limit` back to that.
    pub fn clamp_times(&mut self, limit: Time) {
        let optional = [&mut self.closed, &mut self.opened_not_before, &mut self.closed_not_before];
        let versions = self.versions.iter_mut().chain([&mut self.latest]).map(|version| &mut version.at);
        for time in optional.into_iter().flatten().chain(versions).chain([&mut self.opened]) {
            *time = limit.min(*time);
        }
    }

    /// Returns the finding as it was when it first reached its highest severity and its widest extent.
    pub fn worst(&self) -> &Finding {
        let findings = self.versions.iter().map(|version| &version.finding);
        findings
            .min_by_key(|finding| (finding.severity, Reverse(finding.subject_count())))
            .unwrap_or(&self.latest.finding)
    }

    /// Returns the finding at its worst within a range of time.
    pub fn worst_in(&self, range: TimeRange) -> &Finding {
        let current = self.versions.iter().rposition(|version| version.at.millis() <= range.first);
        let versions = self.versions.iter().skip(current.unwrap_or(0)).chain([&self.latest]);
        let within = versions.filter(|version| version.at.millis() <= range.last);
        // Of several that are equally severe, the last has the newest counts.
        let worst = within.map(|version| &version.finding).rev().min_by_key(|finding| finding.severity);
        worst.unwrap_or(&self.latest.finding)
    }
}
