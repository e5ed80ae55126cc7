//! How bad an incident is in one sample, in the respects in which it can get worse.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::triage::{Check, Finding, MISSING_NODES, RECOVERING, Severity, UNREACHABLE};

#[derive(Clone, Serialize, Deserialize)]
pub struct Picture {
    pub severity: Severity,
    pub troubles: BTreeSet<Trouble>,
    /// These nodes are absent or do not answer.
    pub nodes: BTreeSet<String>,
    /// The keys are the IDs of its findings.
    pub extents: BTreeMap<String, Extent>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trouble {
    Writes,
    Searches,
    LostDocuments,
    NoManager,
    Unreachable,
    Overdue,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Extent {
    pub subjects: BTreeSet<String>,
    /// A finding lists only its first subjects, so only their count shows that it has spread further.
    pub count: usize,
}

impl Extent {
    pub fn covers(&self, other: &Self) -> bool {
        other.subjects.is_subset(&self.subjects) && other.count <= self.count
    }

    pub fn extend(&mut self, other: &Self) {
        self.subjects.extend(other.subjects.iter().cloned());
        self.count = self.count.max(other.count);
    }
}

impl Picture {
    pub fn empty(severity: Severity) -> Self {
        Self { severity, troubles: BTreeSet::new(), nodes: BTreeSet::new(), extents: BTreeMap::new() }
    }

    /// `nodes` are the names of all that the cluster has had.
    pub fn of<'a>(findings: impl IntoIterator<Item = &'a Finding>, nodes: &BTreeSet<&String>) -> Self {
        let mut picture = Self::empty(Severity::Warning);
        for finding in findings {
            picture.severity = picture.severity.worse(finding.severity);
            picture.troubles.extend(finding.losses().map(|check| match check {
                Check::FailingSearches | Check::HiddenDocuments => Trouble::Searches,
                Check::LostDocuments => Trouble::LostDocuments,
                _ => Trouble::Writes,
            }));
            let lacks_a_manager = finding.check == Check::Cluster && finding.has_root(MISSING_NODES);
            picture.troubles.extend(lacks_a_manager.then_some(Trouble::NoManager));
            picture.troubles.extend(finding.has_root(UNREACHABLE).then_some(Trouble::Unreachable));
            picture.troubles.extend(finding.is_overdue.then_some(Trouble::Overdue));

            let mut extent = Extent {
                subjects: finding.subjects.iter().cloned().collect(),
                count: finding.subject_count(),
            };
            if finding.is_outage() {
                picture
                    .nodes
                    .extend(extent.subjects.iter().filter(|subject| nodes.contains(subject)).cloned());
            }
            // An absent node is no worse for each index that is created without it.
            if (finding.is_outage() || finding.has_root(RECOVERING)) && finding.losses().next().is_none() {
                extent = Extent::default();
            }
            picture.extents.insert(finding.id.clone(), extent);
        }
        picture
    }

    /// Returns what both pictures show.
    pub fn shared_with(&self, other: &Self) -> Self {
        let mut extents = BTreeMap::new();
        for (id, extent) in &self.extents {
            if let Some(other) = other.extents.get(id) {
                extents.insert(
                    id.clone(),
                    Extent {
                        subjects: &extent.subjects & &other.subjects,
                        count: extent.count.min(other.count),
                    },
                );
            }
        }
        Self {
            severity: self.severity.milder(other.severity),
            troubles: &self.troubles & &other.troubles,
            nodes: &self.nodes & &other.nodes,
            extents,
        }
    }
}
