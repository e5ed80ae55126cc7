//! What would put a finding right. Triage only shows a remedy, as the `fix` list that it renders to. `repair` applies one.

mod action;
mod fix;
mod patterns;
mod refusals;
mod settings;

use std::fmt;

pub use action::{Action, Indexes, Move, Primary, Rename, Restore};
pub use fix::{Fix, offered, render};
pub use refusals::is_protected;
use serde::{Deserialize, Serialize};

use super::words::{count, first_of};

/// A whole sequence of steps. The remedies of one finding are alternatives.
#[derive(Clone, Debug, PartialEq)]
pub struct Remedy {
    pub risk: Risk,
    pub preconditions: Vec<Precondition>,
    pub steps: Vec<Step>,
    pub outcome: Outcome,
}

/// The worst that a remedy can do. There is no default, and one that is unknown is `MayLoseData`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Risk {
    ChangesNothing,
    /// What it changes can be put back as it was.
    Reversible,
    /// It cannot be undone, but every document is kept.
    Irreversible,
    MayLoseData,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub action: Action,
    pub why: String,
}

/// What has to hold before the first step, and that only a person can know.
#[derive(Clone, Debug, PartialEq)]
pub enum Precondition {
    NodeWillNotReturn,
    NoCopyWillReturn,
    CauseIsGone,
    NotSetOnPurpose,
    MaintenanceIsOver,
    DisksHaveRoom,
    /// No snapshot holds these indexes.
    NotNeeded(Indexes),
}

/// What holds after the last step, if the remedy has worked.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    FindingIsGone,
    /// The finding is gone but for this part, such as `3 more indexes`.
    PartRemains(String),
    /// The remedy only prepares another, or gathers evidence.
    FindingRemains,
}

impl Outcome {
    /// Returns the outcome of a remedy that leaves this many for another round, such as 3 and `more index`.
    pub fn leaving(number: usize, noun: &str) -> Self {
        if number == 0 { Self::FindingIsGone } else { Self::PartRemains(count(number, noun)) }
    }
}

pub fn owned(indexes: impl IntoIterator<Item = impl ToString>) -> Indexes {
    indexes.into_iter().map(|index| index.to_string()).collect()
}

impl Step {
    pub fn new(action: Action, why: impl Into<String>) -> Self {
        Self { action, why: why.into() }
    }
}

impl Remedy {
    pub fn new(risk: Risk, action: Action, why: impl Into<String>) -> Self {
        Self::of_steps(risk, vec![Step::new(action, why)])
    }

    pub fn of_steps(risk: Risk, steps: Vec<Step>) -> Self {
        Self { risk, preconditions: Vec::new(), steps, outcome: Outcome::FindingIsGone }
    }

    /// Returns a remedy whose step only a person can take. Reading `uri` shows the result.
    pub fn look(uri: impl Into<String>, why: impl Into<String>) -> Self {
        Self::new(Risk::ChangesNothing, Action::Look(uri.into()), why)
    }

    pub fn followed_by(mut self, steps: impl IntoIterator<Item = Step>) -> Self {
        self.steps.extend(steps);
        self
    }

    pub fn starts_like(&self, other: &Self) -> bool {
        self.steps.first().map(|step| &step.action) == other.steps.first().map(|step| &step.action)
    }

    pub fn only_if(mut self, precondition: Precondition) -> Self {
        self.preconditions.push(precondition);
        self
    }

    pub fn ending_with(self, outcome: Outcome) -> Self {
        Self { outcome, ..self }
    }

    pub fn may_lose_data(&self) -> bool {
        self.risk == Risk::MayLoseData
    }
}

impl fmt::Display for Precondition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::NodeWillNotReturn => "Do this only if the node will not be back.",
            Self::NoCopyWillReturn => "Do this only if no copy comes back.",
            Self::CauseIsGone => "It works only once the cause of the failure is gone.",
            Self::NotSetOnPurpose => "Check first that no policy or person set it on purpose.",
            Self::MaintenanceIsOver => "Check first that whoever set it, for a restart or a move, is done.",
            Self::DisksHaveRoom => "Make room on the disks first.",
            Self::NotNeeded(indexes) => {
                return write!(formatter, "Do this only if nobody needs {} again.", first_of(20, indexes));
            }
        })
    }
}
