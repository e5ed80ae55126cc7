//! The report, and the sheet on which checks write it.

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fix::Fix;
use super::timeline::Incident;
use super::words::{count, shortened};
use crate::cluster::search::Found;
use crate::core::error::{Code, Error, Result};
use crate::core::gap::Gap;

const MOST_SUBJECTS: usize = 20;
const MOST_EVIDENCE: usize = 4;
const MOST_FINDINGS_OF_A_CHECK: usize = 8;

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<Cluster>,
    pub findings: Vec<Finding>,
    pub not_checked: Vec<NotChecked>,
    pub timeline: Vec<Incident>,
    /// Worth knowing, though nothing is wrong now.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<String>,
}

impl Report {
    pub fn headline(&self) -> String {
        let found = match (self.findings.len(), self.status) {
            (0, Status::Ok) => "Nothing wrong was found".to_owned(),
            (0, _) => "Not everything could be checked".to_owned(),
            (findings, _) => count(findings, "finding"),
        };
        let about = |cluster: &Cluster| {
            format!(" in {} ({}, {})", cluster.name, cluster.health, count(cluster.nodes, "node"))
        };
        found + &self.cluster.as_ref().map(about).unwrap_or_default()
    }

    /// Each reason for not checking, once, after the checks that share it.
    pub fn gaps(&self) -> Vec<(String, &str)> {
        let mut by_reason: IndexMap<&str, Vec<&str>> = IndexMap::new();
        self.not_checked.iter().for_each(|gap| by_reason.entry(&gap.reason).or_default().push(&gap.check));
        by_reason.into_iter().map(|(reason, checks)| (checks.join(", "), reason)).collect()
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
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

#[derive(Serialize, Deserialize)]
pub struct Cluster {
    pub name: String,
    pub health: String,
    pub nodes: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Critical,
    Warning,
}

impl Severity {
    pub(super) fn critical_if(condition: bool) -> Self {
        if condition { Self::Critical } else { Self::Warning }
    }
}

impl From<Severity> for Status {
    fn from(severity: Severity) -> Self {
        if severity == Severity::Critical { Self::Critical } else { Self::Warning }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Finding {
    pub check: String,
    pub severity: Severity,
    pub summary: String,
    pub cause: String,
    pub subjects: IndexSet<String>,
    /// Set when not all are listed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subjects_total: Option<usize>,
    pub evidence: IndexSet<String>,
    pub fix: Vec<Fix>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub investigate: Option<Investigation>,
}

/// Tools that can say more, and the parameters to give each of them.
#[derive(Serialize, Deserialize)]
pub struct Investigation {
    pub tools: Vec<String>,
    pub parameters: Value,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct NotChecked {
    pub check: String,
    pub reason: String,
}

impl Finding {
    pub fn affected(&self) -> String {
        let more = self
            .subjects_total
            .map(|total| format!(" and {} more", total.saturating_sub(self.subjects.len())));
        Vec::from_iter(self.subjects.iter().cloned()).join(", ") + &more.unwrap_or_default()
    }

    pub(super) fn new(severity: Severity, summary: impl Into<String>, cause: impl Into<String>) -> Self {
        Self {
            check: String::new(),
            severity,
            summary: summary.into(),
            cause: cause.into(),
            subjects: IndexSet::new(),
            subjects_total: None,
            evidence: IndexSet::new(),
            fix: Vec::new(),
            investigate: None,
        }
    }

    pub(super) fn about(mut self, subjects: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.subjects.extend(subjects.into_iter().map(Into::into));
        self
    }

    pub(super) fn shown_by(mut self, evidence: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.evidence.extend(evidence.into_iter().map(|line| shortened(line.as_ref())));
        self
    }

    pub(super) fn fixed_by(mut self, fixes: impl IntoIterator<Item = Fix>) -> Self {
        self.fix.extend(fixes);
        self
    }

    /// Takes in another sign of the same root cause.
    fn absorb(&mut self, other: Self) {
        self.severity = self.severity.min(other.severity);
        self.subjects.extend(other.subjects);
        self.evidence.extend((other.cause != self.cause).then_some(other.cause));
        self.evidence.extend(other.evidence);
        let new: Vec<_> = other.fix.into_iter().filter(|fix| !self.fix.contains(fix)).collect();
        self.fix.extend(new);
    }

    fn trim(&mut self) {
        self.subjects_total = Some(self.subjects.len()).filter(|total| *total > MOST_SUBJECTS);
        self.subjects.truncate(MOST_SUBJECTS);
        if self.evidence.len() > MOST_EVIDENCE + 1 {
            let more = self.evidence.split_off(MOST_EVIDENCE).len();
            self.evidence.insert(format!("and {more} more"));
        }
        self.fix.sort_by_key(|fix| fix.loses_data);
    }
}

#[derive(Default)]
pub(super) struct ReportBuilder {
    /// The check that is writing.
    pub check: &'static str,
    /// By root cause.
    findings: IndexMap<String, Finding>,
    not_checked: Vec<NotChecked>,
    /// Whether an error hid something, which rules out `ok`.
    blinded: bool,
    pub timeline: Vec<Incident>,
    pub remarks: Vec<String>,
}

impl ReportBuilder {
    /// Findings with the same `root` become one, in the words of the first.
    pub fn add(&mut self, root: impl Into<String>, finding: Finding) {
        match self.findings.entry(root.into()) {
            indexmap::map::Entry::Occupied(mut first) => first.get_mut().absorb(finding),
            indexmap::map::Entry::Vacant(place) => {
                _ = place.insert(Finding { check: self.check.to_owned(), ..finding })
            }
        }
    }

    pub fn has_findings(&self) -> bool {
        self.findings.values().any(|finding| finding.check == self.check)
    }

    /// Something that is out of sight by design, such as what an absent plugin would know.
    pub fn left_out(&mut self, reason: &str) {
        let entry = NotChecked { check: self.check.to_owned(), reason: shortened(reason) };
        if !self.not_checked.contains(&entry) {
            self.not_checked.push(entry);
        }
    }

    pub fn could_not_check(&mut self, error: &Error) {
        self.blinded |= error.code != Code::PluginAbsent;
        self.left_out(&error.message);
    }

    /// What was found, if anything could be, with every limit to it written down.
    pub fn seen<'a, T>(&mut self, found: &'a Result<Found<T>>) -> &'a [T] {
        match found {
            Ok(found) => {
                for gap in found.notes.gaps().filter(|gap| !matches!(gap, Gap::PluginAbsent(_))) {
                    self.left_out(&gap.to_string());
                }
                &found.items
            }
            Err(error) => {
                self.could_not_check(error);
                &[]
            }
        }
    }

    pub fn into_report(self, cluster: Option<Cluster>) -> Report {
        let mut ranked: Vec<_> = self.findings.into_values().collect();
        ranked.sort_by_key(|finding| finding.severity);
        let (mut findings, mut overflow): (Vec<Finding>, IndexMap<_, Vec<_>>) = Default::default();
        for finding in ranked {
            match findings.iter().filter(|listed| listed.check == finding.check).count() {
                MOST_FINDINGS_OF_A_CHECK.. => {
                    overflow.entry(finding.check.clone()).or_default().push(finding)
                }
                _ => findings.push(finding),
            }
        }
        findings.extend(overflow.into_iter().map(|(check, rest)| {
            let severity = rest.iter().map(|finding| finding.severity).min().unwrap_or(Severity::Warning);
            let summary = format!("{} of the check {check}", count(rest.len(), "more finding"));
            let finding = Finding::new(
                severity,
                summary,
                "Each has its own cause. They are listed once there are fewer.",
            );
            Finding { check, ..finding.about(rest.into_iter().flat_map(|finding| finding.subjects)) }
        }));
        findings.sort_by_key(|finding| finding.severity);
        findings.iter_mut().for_each(Finding::trim);
        let without_findings = if self.blinded { Status::Unknown } else { Status::Ok };
        Report {
            status: findings.first().map_or(without_findings, |worst| worst.severity.into()),
            cluster,
            findings,
            not_checked: self.not_checked,
            timeline: self.timeline,
            remarks: self.remarks,
        }
    }
}
