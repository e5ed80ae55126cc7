//! One thing that is wrong, with its cause and its fixes. Advice has the same shape.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::core::id::of_content;
use crate::triage::change::{Change, Kind};
use crate::triage::check::Check;
use crate::triage::remedy::{Fix, Remedy};
use crate::triage::words::shortened;

const MOST_SUBJECTS: usize = 20;
const MOST_EVIDENCE: usize = 6;
const MOST_EFFECTS: usize = 8;
const CRITICAL_LOSS: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Critical,
    Warning,
}

impl Severity {
    pub fn critical_if(condition: bool) -> Self {
        if condition { Self::Critical } else { Self::Warning }
    }

    /// `share` is the part of a stream's documents, from 0 to 1, that is refused, dropped or hidden.
    pub fn of_loss(share: f64) -> Self {
        Self::critical_if(share >= CRITICAL_LOSS)
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Critical => "critical",
            Self::Warning => "warning",
        }
    }

    pub fn is_worse_than(self, other: Self) -> bool {
        self < other
    }

    pub fn worse(self, other: Self) -> Self {
        self.min(other)
    }

    pub fn milder(self, other: Self) -> Self {
        self.max(other)
    }
}

/// What a fault can do to clients. It ties a symptom to the findings that can explain it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Harm {
    FailsWrites,
    /// It turns writes away before they reach a shard, if anyone writes there at all.
    TurnsWritesAway,
    FailsSearches,
    /// Documents of its subjects are not stored, cannot be found or are gone, while no other stream need suffer.
    LosesDocuments,
    /// It keeps threads busy, so that other work slows down, queues and is rejected.
    TakesThreads,
    TakesHeap,
}

/// The kinds of routine work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Work {
    Restart,
    /// This is the moment of a restart in which a node stops answering, or another manager is elected.
    Handover,
    /// The only node whose address is known is being restarted.
    Blackout,
    /// This is the load on nodes that stand in for another, or that have just started.
    Strain,
    Recovery,
    Drain,
    Shrink,
    Restore,
}

/// Everything that follows from absent nodes has this root, since they tend to leave together.
pub const MISSING_NODES: &str = "missing nodes";
pub const SILENT_NODES: &str = "silent nodes";
pub const RECOVERING: &str = "recovering";
pub const UNREACHABLE: &str = "unreachable";

/// Returns the ID of the finding that has this root.
pub(super) fn id_of(root: &str) -> String {
    of_content(root)[..12].to_owned()
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    /// It stays the same for as long as the cause does, whatever the counts and times in the text.
    pub id: String,
    pub check: Check,
    pub severity: Severity,
    pub summary: String,
    pub cause: String,
    pub subjects: IndexSet<String>,
    /// This is set only when not all subjects are listed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subjects_total: Option<usize>,
    pub evidence: IndexSet<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub effects: Vec<Consequence>,
    /// This is how `remedies` are shown and stored.
    pub fix: Vec<Fix>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub investigate: Option<Investigation>,
    /// What changed just before it began, and touches it. Only the watcher's history knows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
    /// Whether clients' requests fail or their documents go missing, or would if they sent any.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub harms_clients: bool,
    /// Whether it is routine work that has stopped getting on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_overdue: bool,
    /// The routine work that it is part of, with a text that changes whenever that work gets on.
    #[serde(skip)]
    pub work: Option<(Work, String)>,
    /// The IDs that the findings listed under this one would have by themselves.
    #[serde(skip)]
    pub folded_ids: Vec<String>,
    /// The names of the pipelines, templates and the like that the requests of its subjects pass through.
    #[serde(skip)]
    pub on_its_way: BTreeSet<String>,
    #[serde(skip)]
    pub(super) unlisted_subjects: IndexSet<String>,
    /// Each check that contributed, with the subjects that a mute has to match.
    #[serde(skip)]
    pub(super) parts: Vec<(Check, IndexSet<String>)>,
    #[serde(skip)]
    pub(super) own_subjects: IndexSet<String>,
    #[serde(skip)]
    pub(super) remedies: Vec<Remedy>,
    #[serde(skip)]
    pub(super) harms: Vec<Harm>,
}

/// What another check found that follows from a finding's cause.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Consequence {
    pub check: Check,
    pub summary: String,
}

/// Tools that can say more, and the parameters to give each of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Investigation {
    pub tools: Vec<String>,
    pub parameters: Value,
}

impl Finding {
    pub fn new(severity: Severity, summary: impl Into<String>, cause: impl Into<String>) -> Self {
        Self {
            id: String::new(),
            check: Check::default(),
            severity,
            summary: summary.into(),
            cause: cause.into(),
            subjects: IndexSet::new(),
            subjects_total: None,
            evidence: IndexSet::new(),
            effects: Vec::new(),
            fix: Vec::new(),
            investigate: None,
            changes: Vec::new(),
            harms_clients: false,
            is_overdue: false,
            work: None,
            folded_ids: Vec::new(),
            on_its_way: BTreeSet::new(),
            unlisted_subjects: IndexSet::new(),
            parts: Vec::new(),
            own_subjects: IndexSet::new(),
            remedies: Vec::new(),
            harms: Vec::new(),
        }
    }

    /// Returns the finding with which receivers are tested.
    pub fn made_up(severity: Severity, summary: &str, cause: &str) -> Self {
        Self { id: "test".to_owned(), check: Check::Test, ..Self::new(severity, summary, cause) }
    }

    pub fn warning(summary: impl Into<String>, cause: impl Into<String>) -> Self {
        Self::new(Severity::Warning, summary, cause)
    }

    pub fn critical(summary: impl Into<String>, cause: impl Into<String>) -> Self {
        Self::new(Severity::Critical, summary, cause)
    }

    /// Adds the things that are at fault. The finding is muted only if mutes match all of them.
    pub fn about(mut self, subjects: impl IntoIterator<Item = impl Into<String>>) -> Self {
        for subject in subjects.into_iter().map(Into::into) {
            self.own_subjects.insert(subject.clone());
            self.subjects.insert(subject);
        }
        self
    }

    /// Adds subjects that are only touched, such as a monitor's indexes. A mute need not match them.
    pub fn involving(mut self, subjects: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.subjects.extend(subjects.into_iter().map(Into::into));
        self
    }

    pub fn shown_by(mut self, evidence: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.evidence.extend(evidence.into_iter().map(|line| shortened(line.as_ref())));
        self
    }

    /// Adds alternatives, the safest first.
    pub fn fixed_by(mut self, remedies: impl IntoIterator<Item = Remedy>) -> Self {
        self.remedies.extend(remedies);
        self
    }

    /// Puts remedies before the others, apart from any that it has already.
    pub fn prefer(&mut self, remedies: Vec<Remedy>) {
        let is_new = |remedy: &Remedy| self.remedies.iter().all(|known| !known.starts_like(remedy));
        let new = Vec::from_iter(remedies.into_iter().filter(is_new));
        self.remedies.splice(0..0, new);
    }

    pub fn because(self, cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), ..self }
    }

    pub fn causing(mut self, harms: impl IntoIterator<Item = Harm>) -> Self {
        self.harms.extend(harms);
        self.harms_clients |=
            self.harms.iter().any(|harm| !matches!(harm, Harm::TakesThreads | Harm::TakesHeap));
        self
    }

    /// Marks it as routine work, unless it harms clients. `stage` has to change whenever the work gets on.
    pub fn part_of(mut self, work: Work, stage: String) -> Self {
        self.work = (!self.harms_clients).then_some((work, stage));
        self
    }

    pub fn has_root(&self, root: &str) -> bool {
        self.id == id_of(root)
    }

    /// Whether it says that nodes are absent or do not answer.
    pub fn is_outage(&self) -> bool {
        [MISSING_NODES, SILENT_NODES, UNREACHABLE].into_iter().any(|root| self.has_root(root))
    }

    /// Returns the checks that saw clients lose something, among its own and those of its effects.
    pub fn losses(&self) -> impl Iterator<Item = Check> {
        self.effects.iter().map(|effect| effect.check).chain([self.check]).filter(|check| check.is_a_loss())
    }

    /// Returns the alternatives in the order of `fix`. A finding that was read from the store has none.
    pub fn remedies(&self) -> &[Remedy] {
        &self.remedies
    }

    /// Returns the subjects as one line.
    pub fn affected(&self) -> String {
        let listed = Vec::from_iter(self.subjects.iter().map(String::as_str)).join(", ");
        match self.subjects_total {
            Some(total) => format!("{listed} and {} more", total.saturating_sub(self.subjects.len())),
            None => listed,
        }
    }

    pub fn is_about(&self, subject: &str) -> bool {
        self.subjects.contains(subject) || self.unlisted_subjects.contains(subject)
    }

    pub fn subject_count(&self) -> usize {
        self.subjects_total.unwrap_or(self.subjects.len())
    }

    /// Returns every check that contributed to it.
    pub fn checks(&self) -> impl Iterator<Item = Check> {
        self.parts.iter().map(|(check, _)| *check).chain([self.check])
    }

    /// Whether it says that this receiver takes no notifications, which there is no use in telling it.
    pub fn is_about_receiver(&self, name: &str) -> bool {
        self.check == Check::Notifications && self.is_about(name)
    }

    /// Returns the name of the operator's runbook that found it, if one did.
    pub fn runbook(&self) -> Option<&str> {
        self.subjects.first().filter(|_| self.check == Check::Runbooks).map(String::as_str)
    }

    pub fn is_touched_by(&self, change: &Change) -> bool {
        let mut texts = self.evidence.iter().chain([&self.cause]);
        match change.kind {
            // A setting is no subject. A finding names one that it rests on, unless it does not know its cause.
            Kind::ClusterSetting => {
                matches!(self.check, Check::FailingWrites | Check::FailingSearches | Check::Canary)
                    || texts.any(|text| text.contains(&change.subject))
            }
            Kind::ClusterManager => {
                self.checks().any(|check| matches!(check, Check::Cluster | Check::ManagerElections))
            }
            _ => self.is_about(&change.subject) || self.on_its_way.contains(&change.subject),
        }
    }

    /// Takes in another sign of the same cause.
    pub(super) fn merge(&mut self, other: Self) {
        if other.cause != self.cause {
            self.evidence.insert(other.cause.clone());
        }
        self.absorb(other);
    }

    /// Takes in something that follows from this finding's cause.
    pub(super) fn add_effect(&mut self, other: Self) {
        let effect = Consequence { check: other.check, summary: other.summary.clone() };
        if !self.effects.contains(&effect) {
            self.effects.push(effect);
        }
        self.absorb(other);
    }

    fn absorb(&mut self, mut other: Self) {
        self.severity = self.severity.min(other.severity);
        self.harms_clients |= other.harms_clients;
        self.work = other.work.and(self.work.take());
        self.subjects.extend(other.subjects);
        self.evidence.extend(other.evidence);
        self.folded_ids.extend(other.folded_ids);
        self.parts.extend(other.parts);
        self.harms.extend(other.harms);
        other.remedies.retain(|remedy| !self.remedies.contains(remedy));
        self.remedies.extend(other.remedies);
    }

    /// Cuts the lists to a length that a person or a model can take in, and says how much was cut.
    pub(super) fn trim(&mut self) {
        self.subjects_total = Some(self.subjects.len()).filter(|total| *total > MOST_SUBJECTS);
        self.unlisted_subjects = self.subjects.split_off(self.subjects.len().min(MOST_SUBJECTS));
        if self.evidence.len() > MOST_EVIDENCE + 1 {
            let more = self.evidence.split_off(MOST_EVIDENCE).len();
            self.evidence.insert(format!("and {more} more"));
        }
        if self.effects.len() > MOST_EFFECTS + 1 {
            let more = self.effects.split_off(MOST_EFFECTS).len();
            self.effects.push(Consequence { check: self.check, summary: format!("and {more} more") });
        }
    }
}
