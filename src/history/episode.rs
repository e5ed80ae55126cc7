//! One finding, from the first sample that showed it to the first that showed it gone.

use serde::{Deserialize, Serialize};

use crate::time::Time;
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
    pub opened: Time,
    pub closed: Option<Time>,
    /// The finding as it opened, and as it was after each change.
    pub versions: Vec<Version>,
    pub omitted_versions: usize,
    /// The finding as it was last seen.
    pub latest: Version,
    /// The reason of the mute that covered it then.
    pub muted: Option<String>,
    /// What could not be seen when the finding last was.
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
            opened: at,
            closed: None,
            versions: vec![first.clone()],
            omitted_versions: 0,
            latest: first,
            muted: None,
            coverage: Coverage::default(),
        }
    }

    /// Records that a report has the finding. Counts and times in its text do not make a change.
    pub fn see(&mut self, at: Time, finding: Finding, coverage: Coverage) {
        self.coverage = coverage;
        let before = &self.latest.finding;
        let has_changed = (finding.severity, &finding.check, &finding.subjects, finding.subjects_total)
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

    /// Returns the finding as it was when it first reached its highest severity.
    pub fn worst(&self) -> &Finding {
        let findings = self.versions.iter().map(|version| &version.finding);
        findings.min_by_key(|finding| finding.severity).unwrap_or(&self.latest.finding)
    }

    /// Returns the finding as it was when it last changed before a time.
    pub fn as_of(&self, time: Time) -> &Finding {
        let mut all = self.versions.iter().chain([&self.latest]);
        &all.rfind(|version| version.at <= time).unwrap_or(&self.latest).finding
    }
}
