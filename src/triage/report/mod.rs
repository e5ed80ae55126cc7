//! The report that triage gives.

mod builder;
mod finding;
mod incident;
mod muting;

use std::collections::{BTreeMap, BTreeSet};

pub use builder::{ReportBuilder, Scope};
pub use finding::{Finding, Harm, Investigation, Severity};
pub use incident::Incident;
use indexmap::IndexMap;
pub use muting::Muted;
use serde::{Deserialize, Serialize};

use super::words::count;

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<Cluster>,
    /// These need someone now, and set the status.
    pub findings: Vec<Finding>,
    pub not_checked: Vec<NotChecked>,
    pub timeline: Vec<Incident>,
    /// These are standing risks, and leave the status alone.
    pub advice: Vec<Finding>,
    pub muted: Vec<Muted>,
    /// These are worth knowing, though nothing is wrong now.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<String>,
    /// The part of `not_checked` that may hide a fault, as each check with its reasons.
    #[serde(skip)]
    pub blind: BTreeMap<String, BTreeSet<String>>,
}

impl Report {
    pub fn headline(&self) -> String {
        let mut line = match (self.findings.len(), self.status) {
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

    /// Returns each reason for not checking once, after the checks that share it.
    pub fn gaps(&self) -> Vec<(String, &str)> {
        let mut by_reason: IndexMap<&str, Vec<&str>> = IndexMap::new();
        for gap in &self.not_checked {
            by_reason.entry(&gap.reason).or_default().push(&gap.check);
        }
        by_reason.into_iter().map(|(reason, checks)| (checks.join(", "), reason)).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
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

#[derive(Serialize, Deserialize)]
pub struct Cluster {
    pub name: String,
    pub health: String,
    pub nodes: usize,
}

#[derive(Serialize, Deserialize)]
pub struct NotChecked {
    pub check: String,
    pub reason: String,
}
