//! Collects what the checks find, and turns it into the report.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use indexmap::map::Entry;

use super::finding::{Finding, Harm, Severity, id_of};
use super::incident::Incident;
use super::{Cluster, NotChecked, Report, Status, muting, work};
use crate::core::error::{Error, Result};
use crate::core::gap::{Completeness, Gap, Notes};
use crate::triage::Mute;
use crate::triage::check::Check;
use crate::triage::facts::sample::Sample;
use crate::triage::facts::window::Window;
use crate::triage::facts::{ClusterFacts, Fact};
use crate::triage::remedy;
use crate::triage::words::{count, shortened};

const MOST_OF_A_CHECK: usize = 8;

/// The keys of `findings` and `advice` are roots. A root names a cause, and has no count or time in
/// it, because a finding's `id` is made from it.
#[derive(Default)]
pub struct ReportBuilder {
    check: Check,
    findings: IndexMap<String, Finding>,
    advice: IndexMap<String, Finding>,
    gaps: BTreeMap<Check, Vec<Gap>>,
    not_checked: Vec<NotChecked>,
    first_silence: Option<String>,
    pub timeline: Vec<Incident>,
    pub remarks: Vec<String>,
}

impl ReportBuilder {
    /// Says which check the calls that follow come from.
    pub fn begin(&mut self, check: Check) {
        self.check = check;
    }

    /// Adds something that needs someone now. Findings with one root become one, in the words of the first.
    pub fn add(&mut self, root: impl Into<String>, finding: Finding) {
        let finding = self.signed(finding);
        insert(&mut self.findings, root.into(), finding);
    }

    /// Adds a standing risk, which leaves the status alone.
    pub fn advise(&mut self, root: impl Into<String>, advice: Finding) {
        let advice = Finding { harms_clients: false, ..self.signed(advice) };
        insert(&mut self.advice, root.into(), advice);
    }

    /// Lists a finding under the finding whose root is `cause`. Without one, it stands alone under `root`.
    pub fn add_effect(&mut self, cause: &str, root: impl Into<String>, effect: Finding) {
        let effect = self.signed(effect);
        match self.findings.get_mut(cause) {
            Some(finding) => {
                finding.folded_ids.push(id_of(&root.into()));
                finding.add_effect(effect);
            }
            None => insert(&mut self.findings, root.into(), effect),
        }
    }

    /// Adds the cause of a finding that was added earlier under the same root, and lists that one under it.
    pub fn add_cause(&mut self, root: &str, cause: Finding) {
        let cause = self.signed(cause);
        match self.findings.get_mut(root) {
            Some(earlier) if earlier.check != cause.check => {
                let effect = std::mem::replace(earlier, cause);
                earlier.add_effect(effect);
            }
            _ => insert(&mut self.findings, root.to_owned(), cause),
        }
    }

    /// Lists a finding under the worst finding so far that does this harm, or else alone under `root`.
    pub fn add_symptom(&mut self, harm: Harm, root: impl Into<String>, symptom: Finding) {
        let root = root.into();
        let cause = self.cause_of(harm).unwrap_or_default().to_owned();
        if cause == root { self.add(root, symptom) } else { self.add_effect(&cause, root, symptom) }
    }

    /// Returns the root of the worst finding so far that does this harm.
    pub fn cause_of(&self, harm: Harm) -> Option<&str> {
        let causes = self.findings.iter().filter(|(_, finding)| finding.harms.contains(&harm));
        causes.min_by_key(|(_, finding)| finding.severity).map(|(root, _)| root.as_str())
    }

    /// Returns the root of the worst finding so far that harms clients, and that shares a subject with this one.
    pub fn cause_touching(&self, effect: &Finding) -> Option<&str> {
        let is_related = |finding: &Finding| {
            (!finding.harms.is_empty() || finding.check.is_a_loss())
                && effect.subjects.iter().any(|subject| finding.is_about(subject))
        };
        let causes = self.findings.iter().filter(|(_, finding)| is_related(finding));
        causes.min_by_key(|(_, finding)| finding.severity).map(|(root, _)| root.as_str())
    }

    /// `revise` is given each finding once all checks have run, with its ID.
    pub fn revise_findings(&mut self, revise: impl Fn(&mut Finding)) {
        for (root, finding) in &mut self.findings {
            finding.id = id_of(root);
            revise(finding);
        }
    }

    pub fn revise_advice(&mut self, revise: impl Fn(&mut Finding)) {
        self.advice.values_mut().for_each(revise);
    }

    /// Records what the check could not see. The kind of gap says whether that rules out `ok`.
    pub fn gap(&mut self, gap: Gap) {
        // A cluster that drops out fails every read in flight, each in words of its own.
        let reason = match &gap {
            Gap::Unread(error) if error.is_silence() => {
                self.first_silence.get_or_insert(error.message.clone()).clone()
            }
            _ => gap.to_string(),
        };
        let may_hide_a_fault = gap.may_hide_results() && !self.check.only_advises();
        let entry = NotChecked { check: self.check, reason: shortened(&reason), may_hide_a_fault };
        // One failed read would otherwise be repeated for every kind of advice.
        let is_listed = self.not_checked.iter().any(|listed| {
            listed.reason == entry.reason && (listed.check == entry.check || self.check.only_advises())
        });
        if !is_listed {
            self.not_checked.push(entry);
        }
        self.gaps.entry(self.check).or_default().push(gap);
    }

    /// Returns why a check that has run may have missed a fault, if it may have.
    pub fn hiding_gap(&self, check: Check) -> Option<&Gap> {
        self.gaps.get(&check)?.iter().find(|gap| gap.may_hide_results())
    }

    /// Returns as much of a fact as was read, and records all that was not.
    pub fn read<'a, T>(&mut self, fact: &'a Fact<T>) -> Option<&'a T> {
        for gap in fact.gaps() {
            self.gap(gap);
        }
        fact.optional()
    }

    /// Records a read that failed.
    pub fn unread(&mut self, error: &Error) {
        self.gap(Gap::of_failure(error.clone()));
    }

    /// Returns the nodes' latest statistics. A node that did not answer is recorded as a gap.
    pub fn sample<'a>(&mut self, facts: &'a ClusterFacts) -> Result<&'a Sample> {
        let sample = facts.sample.required()?;
        self.note_silent_nodes(sample);
        Ok(sample)
    }

    /// Returns what the nodes did between the samples. A node that missed either is recorded as a gap.
    pub fn window<'a>(&mut self, facts: &'a ClusterFacts) -> Result<Window<'a>> {
        let window = facts.window()?;
        self.note_silent_nodes(window.latest);
        self.note_silent_nodes(window.earlier);
        Ok(window)
    }

    fn note_silent_nodes(&mut self, sample: &Sample) {
        if !sample.silent.is_empty() {
            self.gap(Gap::Skipped(format!("{} gave no statistics.", count(sample.silent.len(), "node"))));
        }
    }

    fn signed(&self, mut finding: Finding) -> Finding {
        finding.check = self.check;
        finding.harms_clients |=
            self.check.is_a_loss() || matches!(self.check, Check::Rejections | Check::Backpressure);
        finding.parts = vec![(self.check, std::mem::take(&mut finding.own_subjects))];
        finding
    }

    pub fn finish(mut self, facts: &ClusterFacts, mutes: &[Mute]) -> Report {
        let in_force = muting::in_force(mutes, facts.gathered_at, &mut self.remarks);
        let mut muted = Vec::new();
        let rendered = |by_root: IndexMap<String, Finding>| {
            let mut all = Vec::new();
            for (root, mut finding) in by_root {
                finding.id = id_of(&root);
                finding.remedies =
                    remedy::offered(std::mem::take(&mut finding.remedies), facts, &mut finding.evidence);
                finding.fix = remedy::render(&finding.remedies, facts);
                all.push(finding);
            }
            all
        };
        let (mut in_progress, mut stages) = (Vec::new(), work::Stages::new());
        let (watched, nodes) = (facts.running_watcher(), facts.node_names());
        let findings = work::set_aside(
            rendered(self.findings),
            watched,
            facts.gathered_at,
            &mut in_progress,
            &mut stages,
        );
        let findings = ranked(muting::set_aside(findings, false, &in_force, &nodes, &mut muted));
        let advice = ranked(muting::set_aside(rendered(self.advice), true, &in_force, &nodes, &mut muted));
        let cluster = facts.health.optional().map(|health| Cluster {
            name: health.cluster_name.clone(),
            health: health.status.clone(),
            nodes: health.number_of_nodes,
        });
        let mut report = Report {
            status: Status::Unknown,
            age_millis: None,
            cluster,
            findings,
            not_checked: self.not_checked,
            timeline: self.timeline,
            advice,
            muted,
            in_progress,
            stages,
            remarks: self.remarks,
            gaps: self.gaps,
            is_secured: facts.platform.is_secured,
            total_failure: facts.total_failure().cloned(),
        };
        let gaps: Notes = report.hiding_gaps().into_values().flatten().collect();
        report.status = match report.findings.first() {
            Some(worst) => worst.severity.into(),
            None if matches!(gaps.judge(true), Ok(Completeness::Complete)) => Status::Ok,
            None => Status::Unknown,
        };
        report
    }
}

fn insert(by_root: &mut IndexMap<String, Finding>, root: String, finding: Finding) {
    match by_root.entry(root) {
        Entry::Occupied(mut first) => first.get_mut().merge(finding),
        Entry::Vacant(place) => _ = place.insert(finding),
    }
}

/// Puts the most severe first, and folds a check's findings past the first few into one.
fn ranked(mut all: Vec<Finding>) -> Vec<Finding> {
    all.sort_by_key(|finding| finding.severity);
    let mut listed: Vec<Finding> = Vec::new();
    let mut overflow: IndexMap<Check, Vec<Finding>> = IndexMap::new();
    for finding in all {
        if listed.iter().filter(|other| other.check == finding.check).count() < MOST_OF_A_CHECK {
            listed.push(finding);
        } else {
            overflow.entry(finding.check).or_default().push(finding);
        }
    }
    for (check, rest) in overflow {
        let severity = rest.iter().map(|finding| finding.severity).min().unwrap_or(Severity::Warning);
        let summary = format!("{} of the check {check}", count(rest.len(), "more finding"));
        let cause = "Each has its own cause. They are listed once there are fewer.";
        let mut finding = Finding::new(severity, summary, cause);
        for one in rest {
            finding.harms_clients |= one.harms_clients;
            finding.folded_ids.extend(one.folded_ids.into_iter().chain([one.id]));
            finding = finding.about(one.subjects).shown_by([one.summary]);
        }
        listed.push(Finding { id: id_of(&format!("more of {check}")), check, ..finding });
    }
    listed.sort_by_key(|finding| finding.severity);
    for finding in &mut listed {
        finding.trim();
    }
    listed
}
