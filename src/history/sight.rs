//! Tells a finding that has ended from one that the watcher can no longer see.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::triage::facts::ClusterFacts;
use crate::triage::{Finding, Report};

/// One sample's report, and what the sample lacked.
pub struct View<'a> {
    pub report: &'a Report,
    /// Checks also make use of facts that they do not require, so any of these may hide a finding.
    unread_facts: BTreeSet<String>,
    /// A node that gives no statistics shows none of its faults.
    unheard_nodes: BTreeSet<String>,
    unjudged_runbooks: BTreeSet<String>,
}

impl<'a> View<'a> {
    /// `departed` are the nodes that have left lately. A short window, such as the first after a start,
    /// misses what fails only now and then.
    pub fn new(report: &'a Report, facts: &ClusterFacts, departed: BTreeSet<String>, is_short: bool) -> Self {
        let state = facts.state.optional();
        let were_read = [
            ("state", state.is_some_and(|state| state.is_settled())),
            ("health", facts.health.optional().is_some()),
            ("coordination", facts.coordination.optional().is_some()),
            ("settings", facts.settings.optional().is_some()),
            ("index settings", facts.index_settings.optional().is_some()),
            ("names", facts.names.optional().is_some()),
            ("window", facts.window().is_ok() && !is_short),
            ("vector memory", facts.plugins.vector_memory.optional().is_some()),
        ];
        let mut unheard_nodes = departed;
        if let Some((state, sample)) = state.zip(facts.sample.optional()) {
            unheard_nodes.retain(|name| sample.nodes.values().all(|node| node.name != *name));
            unheard_nodes.extend(sample.silent.iter().map(|id| state.node_name(id).to_owned()));
        }
        let unread_facts =
            were_read.into_iter().filter(|(_, was_read)| !was_read).map(|(name, _)| name.to_owned());
        let unjudged = facts.watched.runbooks.iter().filter(|runbook| runbook.unjudged.is_some());
        let unjudged_runbooks = unjudged.map(|runbook| runbook.name.clone()).collect();
        Self { report, unread_facts: unread_facts.collect(), unheard_nodes, unjudged_runbooks }
    }
}

/// What was lacking when a finding was last seen, and so evidently does not hide it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Sight {
    /// The keys are the checks that found it.
    gaps: BTreeMap<String, BTreeSet<String>>,
    unread_facts: BTreeSet<String>,
    unheard_nodes: BTreeSet<String>,
}

impl Sight {
    pub fn of(finding: &Finding, view: &View) -> Self {
        let gaps =
            |check: &str| (check.to_owned(), view.report.blind.get(check).cloned().unwrap_or_default());
        Self {
            gaps: finding.checks().map(gaps).collect(),
            unread_facts: view.unread_facts.clone(),
            unheard_nodes: view.unheard_nodes.clone(),
        }
    }

    /// Whether a view that lacks the finding could lack it for a reason other than its end.
    pub fn may_be_hidden(&self, finding: &Finding, view: &View) -> bool {
        let report = view.report;
        let has_new_gap = self
            .gaps
            .iter()
            .any(|(check, known)| report.blind.get(check).is_some_and(|now| !now.is_subset(known)));
        // A runbook makes its own requests, so only its own failure can hide what it found.
        let has_new_gap = has_new_gap
            && (finding.check != "runbooks"
                || view.unjudged_runbooks.iter().any(|name| finding.is_about(name)));
        // What the watcher knows of its own receivers does not come from the cluster.
        let lacks_new_fact =
            finding.check != "notifications" && !view.unread_facts.is_subset(&self.unread_facts);
        let is_of_unheard_node =
            view.unheard_nodes.difference(&self.unheard_nodes).any(|node| finding.is_about(node));
        let mut listed = report.findings.iter().chain(report.muted.iter().map(|muted| &muted.finding));
        has_new_gap
            || lacks_new_fact
            || is_of_unheard_node
            || listed.any(|other| other.folded_ids.contains(&finding.id))
    }
}
