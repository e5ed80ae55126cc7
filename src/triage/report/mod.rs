//! The report that triage gives.

mod builder;
mod coverage;
mod finding;
mod incident;
mod muting;
mod work;

use std::collections::BTreeMap;

pub use builder::ReportBuilder;
pub use coverage::Coverage;
pub use finding::{
    Finding, Harm, Investigation, MISSING_NODES, RECOVERING, SILENT_NODES, Severity, UNREACHABLE, Work,
};
pub use incident::Incident;
use indexmap::IndexMap;
pub use muting::{Mute, Muted, Scope};
use serde::Serialize;
pub use work::{InProgress, Stages, USUAL_PATIENCE};

use super::check::Check;
use super::words::count;
use crate::core::error::Error;
use crate::core::gap::Gap;

#[derive(Serialize)]
pub struct Report {
    pub status: Status,
    /// This is set if the cluster was read for someone else, this long before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub age_millis: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<Cluster>,
    /// These need someone now, and set the status.
    pub findings: Vec<Finding>,
    pub not_checked: Vec<NotChecked>,
    pub timeline: Vec<Incident>,
    /// These are standing risks, and leave the status alone.
    pub advice: Vec<Finding>,
    pub muted: Vec<Muted>,
    /// These are part of routine work that is getting on, and leave the status alone.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub in_progress: Vec<InProgress>,
    #[serde(skip)]
    pub stages: Stages,
    /// These are worth knowing, though nothing is wrong now.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<String>,
    /// What each check could not see. `not_checked` is a shorter rendering of this.
    #[serde(skip)]
    pub gaps: BTreeMap<Check, Vec<Gap>>,
    /// Whether the cluster has users, so that a fix has to be sent as one.
    #[serde(skip)]
    pub is_secured: bool,
    /// Why the cluster told nothing of itself, if it did not.
    #[serde(skip)]
    pub total_failure: Option<Error>,
}

impl Report {
    pub fn headline(&self) -> String {
        let mut line = match (self.findings.len(), self.status) {
            (0, Status::Ok) if !self.in_progress.is_empty() && self.muted.is_empty() => {
                "Nothing was found but work in progress".to_owned()
            }
            (0, Status::Ok) if self.muted.is_empty() => "Nothing wrong was found".to_owned(),
            (0, Status::Ok) => "Nothing was found but what is muted".to_owned(),
            (0, _) => "Not everything could be checked".to_owned(),
            (findings, _) => count(findings, "finding"),
        };
        if let Some(Cluster { name, health, nodes }) = &self.cluster {
            line += &format!(" in {name} ({health}, {})", count(*nodes, "node"));
        }
        line
    }

    /// Returns the findings, together with those that are muted or are work in progress.
    pub fn all_findings(&self) -> impl Iterator<Item = &Finding> {
        let muted = self.muted.iter().filter(|muted| !muted.is_advice).map(|muted| &muted.finding);
        self.findings.iter().chain(muted).chain(self.in_progress.iter().map(|work| &work.finding))
    }

    /// Returns the gaps that may hide a fault, for each check that has any.
    pub fn hiding_gaps(&self) -> BTreeMap<Check, Vec<Gap>> {
        let mut hiding: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (check, gaps) in self.gaps.iter().filter(|(check, _)| !check.only_advises()) {
            for gap in gaps.iter().filter(|gap| gap.may_hide_results()) {
                hiding.entry(*check).or_default().push(gap.clone());
            }
        }
        hiding
    }

    /// A caller who is only refused the cluster's health gets no finding that says so.
    pub fn is_unreachable(&self) -> bool {
        let is_outage =
            |finding: &Finding| finding.check == Check::Cluster && finding.severity == Severity::Critical;
        self.cluster.is_none() && self.findings.iter().any(is_outage)
    }

    /// Whether one of the reasons for not checking rules out `ok`.
    pub fn may_hide_a_fault(&self, reason: &str) -> bool {
        self.not_checked.iter().any(|gap| gap.reason == reason && gap.may_hide_a_fault)
    }

    /// Returns each reason for not checking once, after the checks that share it.
    pub fn reasons_for_not_checking(&self) -> Vec<(String, &str)> {
        let mut by_reason: IndexMap<&str, Vec<&str>> = IndexMap::new();
        for gap in &self.not_checked {
            by_reason.entry(&gap.reason).or_default().push(gap.check.name());
        }
        by_reason.into_iter().map(|(reason, checks)| (checks.join(", "), reason)).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    Warning,
    Critical,
    Unknown,
}

impl Status {
    pub fn word(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Warning => "warning",
            Self::Critical => "critical",
            Self::Unknown => "unknown",
        }
    }
}

impl From<Severity> for Status {
    fn from(severity: Severity) -> Self {
        match severity {
            Severity::Critical => Self::Critical,
            Severity::Warning => Self::Warning,
        }
    }
}

#[derive(Serialize)]
pub struct Cluster {
    pub name: String,
    pub health: String,
    pub nodes: usize,
}

#[derive(Serialize)]
pub struct NotChecked {
    pub check: Check,
    pub reason: String,
    #[serde(skip)]
    may_hide_a_fault: bool,
}
