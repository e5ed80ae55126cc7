//! Applies mutes and maintenance windows. A mute never hides more than it names.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::finding::{Finding, Severity, UNREACHABLE};
use crate::expr::glob;
use crate::time::Time;
use crate::triage::Check;
use crate::triage::words::some_of;

/// An operator's decision that something is known and needs nobody.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Mute {
    /// A mute in the settings file has neither of these two.
    pub id: Option<String>,
    pub by: Option<String>,
    #[serde(flatten)]
    pub scope: Scope,
    pub reason: String,
    pub expires: Option<Time>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Scope {
    /// `subject` is a name, or a pattern with `*`.
    Check { check: Check, subject: String },
    /// `given` is the ID of the finding or the incident that was named.
    Findings { given: String, findings: Vec<KnownFinding> },
    /// This covers every warning about the cluster, or about one node, that harms no client.
    Maintenance { node: Option<String> },
}

/// A finding as it was when it was muted. The mute does not cover one that has become worse than that.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KnownFinding {
    id: String,
    summary: String,
    severity: Severity,
    subjects: BTreeSet<String>,
    subjects_total: Option<usize>,
    is_outage: bool,
    losses: BTreeSet<Check>,
}

#[derive(Serialize)]
pub struct Muted {
    #[serde(flatten)]
    pub finding: Finding,
    pub reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires: Option<String>,
    #[serde(skip)]
    pub is_advice: bool,
}

impl From<&Finding> for KnownFinding {
    fn from(finding: &Finding) -> Self {
        Self {
            id: finding.id.clone(),
            summary: finding.summary.clone(),
            severity: finding.severity,
            subjects: finding.subjects.iter().cloned().collect(),
            subjects_total: finding.subjects_total,
            is_outage: finding.is_outage(),
            losses: finding.losses().collect(),
        }
    }
}

impl KnownFinding {
    fn covers(&self, finding: &Finding, nodes: &BTreeSet<&str>) -> bool {
        let is_a_node = |subject: &&String| nodes.contains(subject.as_str());
        let mut new_subjects = finding.subjects.iter().filter(|subject| !self.subjects.contains(*subject));
        let has_spread = match self.subjects_total {
            // Each new index has a replica that waits for an absent node, and that is no news.
            _ if self.is_outage
                && !finding.harms_clients
                && self.subjects.iter().any(|subject| is_a_node(&subject)) =>
            {
                new_subjects.any(|subject| is_a_node(&subject))
            }
            Some(total) => finding.subjects.len() > total,
            // Which nodes saw a failure differs from one sample to the next.
            None => new_subjects.any(|subject| {
                !is_a_node(&subject) || finding.parts.iter().any(|(_, own)| own.contains(subject))
            }),
        };
        // A node that gives no answer goes on to leave, which is another finding about the same thing.
        let is_the_same = self.id == finding.id
            || (self.is_outage && finding.is_outage() && !finding.has_root(UNREACHABLE));
        let has_new_loss = finding.losses().any(|check| !self.losses.contains(&check));
        is_the_same && !finding.severity.is_worse_than(self.severity) && !has_spread && !has_new_loss
    }
}

impl Scope {
    /// Returns words such as `blocks on logs-*`.
    pub fn described(&self) -> String {
        match self {
            Self::Check { check, subject } => format!("{check} on {subject}"),
            Self::Findings { given, findings } => {
                format!("{given} ({})", some_of(findings.iter().map(|known| &known.summary)))
            }
            Self::Maintenance { node: Some(node) } => format!("maintenance of {node}"),
            Self::Maintenance { node: None } => "maintenance".to_owned(),
        }
    }

    fn covers_whole(&self, finding: &Finding, is_advice: bool, nodes: &BTreeSet<&str>) -> bool {
        match self {
            Self::Check { .. } => false,
            Self::Findings { findings, .. } => findings.iter().any(|known| known.covers(finding, nodes)),
            Self::Maintenance { node } => {
                let is_of_the_cluster = |check: Check| {
                    !check.is_about_monitoring()
                        && !matches!(check, Check::Runbooks | Check::Notifications | Check::Watcher)
                };
                let named = Vec::from_iter(
                    finding.subjects.iter().filter(|subject| nodes.contains(subject.as_str())),
                );
                let is_mild = finding.severity == Severity::Warning && !finding.harms_clients;
                !is_advice
                    && is_mild
                    && is_of_the_cluster(finding.check)
                    && node.as_ref().is_none_or(|node| named == [node])
            }
        }
    }

    fn covers_part(&self, of_check: Check, name: &str) -> bool {
        matches!(self, Self::Check { check, subject } if *check == of_check && glob::matches(subject, name))
    }
}

impl Mute {
    pub fn has_expired(&self, now: Time) -> bool {
        self.expires.is_some_and(|expiry| expiry <= now)
    }

    /// Whether the text is its ID, or what it was set for.
    pub fn answers_to(&self, name: &str) -> bool {
        let is_its_target = match &self.scope {
            Scope::Check { check, .. } => check.name().eq_ignore_ascii_case(name),
            Scope::Findings { given, findings } => {
                findings.iter().map(|known| &known.id).chain([given]).any(|id| id.eq_ignore_ascii_case(name))
            }
            Scope::Maintenance { .. } => name.eq_ignore_ascii_case("maintenance"),
        };
        is_its_target || self.id.as_ref().is_some_and(|id| id.eq_ignore_ascii_case(name))
    }

    fn hiding(&self, mut finding: Finding, is_advice: bool) -> Muted {
        finding.trim();
        let reason = match self.scope {
            Scope::Maintenance { .. } => format!("{}: {}", self.scope.described(), self.reason),
            _ => self.reason.clone(),
        };
        Muted { finding, reason, expires: self.expires.map(|expiry| expiry.to_string()), is_advice }
    }
}

/// Returns the mutes that have not expired by `now`, and remarks on those in the settings file that have.
pub fn in_force<'a>(mutes: &'a [Mute], now: i64, remarks: &mut Vec<String>) -> Vec<&'a Mute> {
    let (expired, in_force): (Vec<_>, Vec<_>) =
        mutes.iter().partition(|mute| mute.has_expired(Time::at(now)));
    for mute in expired.into_iter().filter(|mute| mute.id.is_none()) {
        remarks.extend(
            mute.expires.map(|expiry| format!("The mute of {} expired at {expiry}.", mute.scope.described())),
        );
    }
    in_force
}

/// Moves each finding that is wholly muted to `muted`, and returns the others. `nodes` are the names of all that are known.
pub fn set_aside(
    findings: Vec<Finding>,
    is_advice: bool,
    mutes: &[&Mute],
    nodes: &BTreeSet<&str>,
    muted: &mut Vec<Muted>,
) -> Vec<Finding> {
    let mut kept = Vec::new();
    for mut finding in findings {
        if let Some(mute) = mutes.iter().find(|mute| mute.scope.covers_whole(&finding, is_advice, nodes)) {
            muted.push(mute.hiding(finding, is_advice));
            continue;
        }
        let mut first_match = None;
        let mut unmatched = Vec::new();
        for (check, subjects) in &finding.parts {
            // Only the pattern `*` matches a finding that has no subject.
            let subjects: Vec<_> =
                if subjects.is_empty() { vec![""] } else { subjects.iter().map(String::as_str).collect() };
            for subject in subjects {
                match mutes.iter().find(|mute| mute.scope.covers_part(*check, subject)) {
                    Some(mute) => _ = first_match.get_or_insert(*mute),
                    None => unmatched.push(format!("{check} {subject}").trim_end().to_owned()),
                }
            }
        }
        match first_match {
            None => kept.push(finding),
            Some(mute) if unmatched.is_empty() => muted.push(mute.hiding(finding, is_advice)),
            Some(_) => {
                let line = format!("Part of this is muted, but not {}.", some_of(unmatched));
                finding.evidence.shift_insert(0, line);
                kept.push(finding);
            }
        }
    }
    kept
}
