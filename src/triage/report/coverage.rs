//! How much one look at a cluster covered. It tells a finding that has ended from one that can no longer be seen.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Report;
use super::finding::Finding;
use crate::core::gap::Gap;
use crate::triage::check::Check;
use crate::triage::facts::ClusterFacts;
use crate::triage::words::shortened;

/// The watcher stores this with each open finding.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Coverage {
    /// These are only the gaps that may hide a fault.
    gaps: BTreeMap<Check, Vec<StoredGap>>,
    /// Checks also use facts that they can do without, so any of these may hide a finding.
    unread_facts: BTreeSet<String>,
    /// A node that gives no statistics shows none of its faults.
    unheard_nodes: BTreeSet<String>,
    #[serde(skip)]
    unjudged_runbooks: BTreeSet<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
enum StoredGap {
    Typed(Gap),
    /// Formats 2 and 3 kept only the sentence.
    Sentence(String),
}

impl StoredGap {
    /// Whether both leave the same thing unseen. The wording of an error or a cap may have a count or a time in it.
    fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Typed(Gap::Unread(one)), Self::Typed(Gap::Unread(other))) => one.code == other.code,
            (Self::Typed(Gap::Capped(_)), Self::Typed(Gap::Capped(_))) => true,
            _ => self.sentence() == other.sentence(),
        }
    }

    fn sentence(&self) -> String {
        match self {
            Self::Typed(gap) => shortened(&gap.to_string()),
            Self::Sentence(sentence) => sentence.clone(),
        }
    }
}

impl Coverage {
    /// `departed` are the nodes that have left lately. A short window, such as the first after a start,
    /// misses what fails only now and then.
    pub fn of(report: &Report, facts: &ClusterFacts, departed: BTreeSet<String>, is_short: bool) -> Self {
        let mut unheard_nodes = departed;
        if let Some((state, sample)) = facts.state.optional().zip(facts.sample.optional()) {
            unheard_nodes.retain(|name| sample.nodes.values().all(|node| node.name != *name));
            unheard_nodes.extend(sample.silent.iter().map(|id| state.node_name(id).to_owned()));
        }
        let mut unread_facts: BTreeSet<_> = facts.unread_shared_facts().map(str::to_owned).collect();
        if is_short {
            unread_facts.insert("window".to_owned());
        }
        let runbooks = facts.watched.optional().into_iter().flat_map(|watched| &watched.runbooks);
        let unjudged = runbooks.filter(|runbook| runbook.unjudged.is_some());
        let stored = |gaps: Vec<Gap>| gaps.into_iter().map(StoredGap::Typed).collect();
        Self {
            gaps: report.hiding_gaps().into_iter().map(|(check, gaps)| (check, stored(gaps))).collect(),
            unread_facts,
            unheard_nodes,
            unjudged_runbooks: unjudged.map(|runbook| runbook.name.clone()).collect(),
        }
    }

    /// Returns the part that bears on a finding. It was found despite these gaps, so they cannot hide it later.
    pub fn when_finding(&self, finding: &Finding) -> Self {
        let of_check = |check| (check, self.gaps.get(&check).cloned().unwrap_or_default());
        Self { gaps: finding.checks().map(of_check).collect(), ..self.clone() }
    }

    /// Whether this look, with its `report`, could lack a finding for a reason other than its end.
    /// `last_seen` is what [`Self::when_finding`] returned the last time that the finding was there.
    pub fn may_hide(&self, finding: &Finding, last_seen: &Self, report: &Report) -> bool {
        let mut has_new_gap = last_seen.gaps.iter().any(|(check, known)| self.has_gap_beyond(*check, known));
        // A runbook makes its own requests, so only its own failure can hide what it found.
        if let Some(runbook) = finding.runbook() {
            has_new_gap &= self.unjudged_runbooks.contains(runbook);
        }
        // What the watcher knows of its own receivers does not come from the cluster.
        let lacks_new_fact =
            finding.check != Check::Notifications && !self.unread_facts.is_subset(&last_seen.unread_facts);
        let mut newly_unheard = self.unheard_nodes.difference(&last_seen.unheard_nodes);
        has_new_gap
            || lacks_new_fact
            || newly_unheard.any(|node| finding.is_about(node))
            || report.all_findings().any(|other| other.folded_ids.contains(&finding.id))
    }

    /// Each known gap accounts for only one gap, so a second failure of the same kind is new.
    fn has_gap_beyond(&self, check: Check, known: &[StoredGap]) -> bool {
        let mut unmatched = Vec::from_iter(known);
        for gap in self.gaps.get(&check).into_iter().flatten() {
            match unmatched.iter().position(|known| known.is_like(gap)) {
                Some(position) => _ = unmatched.swap_remove(position),
                None => return true,
            }
        }
        false
    }
}
