//! What a run would do, step by step. A person approves exactly this.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::target::{Call, Target, Values};
use crate::core::error::{Code, Error, Result};
use crate::core::id::of_content;
use crate::triage::remedy::{Indexes, Risk};
use crate::triage::words::{first_of, shortened};

/// What a person asks for. A plan is made from it anew before it is run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Job {
    /// `option` counts the finding's remedies from 1.
    Fix {
        finding: String,
        option: usize,
    },
    Undo {
        run: String,
    },
    Drain {
        node: String,
    },
    EndDrain {
        node: String,
    },
    /// Without `is_anew`, a restart that was cut off is resumed.
    Restart {
        command: Option<Program>,
        is_anew: bool,
    },
    /// Without `indexes`, and unless `all` is set, the smallest are taken.
    VerifyBackup {
        repository: Option<String>,
        snapshot: Option<String>,
        indexes: Vec<String>,
        all: bool,
    },
}

/// A command that restarts a node. Its arguments may hold a password, so they are never stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Program {
    pub name: String,
    #[serde(skip)]
    pub arguments: Vec<String>,
    /// This tells it from the same program with other arguments.
    pub digest: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub job: Job,
    pub title: String,
    pub cluster_uuid: String,
    pub risk: Risk,
    /// These are for the person to weigh before approving.
    pub notes: Vec<String>,
    /// A plan is stale if these notes change, although its requests stay the same.
    #[serde(skip)]
    pub(super) assumptions: Vec<String>,
    /// The person has to name each of these indexes.
    pub loses_data_of: Indexes,
    pub steps: Vec<Step>,
    /// This changes whenever a request or a value that it replaces does, and not with the wording.
    pub digest: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Step {
    pub why: String,
    #[serde(flatten)]
    pub act: Act,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
    /// This says how it is undone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undo: Option<String>,
    pub state: StepState,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "act", rename_all = "snake_case")]
pub enum Act {
    Request(Call),
    /// Only a person can take this step. `look` is a URI that shows how it went.
    ByHand {
        look: String,
    },
    /// This puts back all that earlier steps have set for the run's own sake.
    PutBack,
    AwaitEmpty {
        node_id: String,
    },
    AwaitSafeToStop {
        node_id: String,
    },
    /// The node has been restarted once it has another `ephemeral_id`. Without a command, a person restarts it.
    Restart {
        node_id: String,
        node: String,
        ephemeral_id: String,
        command: Option<Program>,
    },
    /// `tolerated` copies were unassigned before the run began.
    AwaitRecovery {
        tolerated: usize,
    },
    CompareCopy {
        index: String,
        copy: String,
    },
}

/// What a request changes, as far as that can be put back.
#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    pub target: Target,
    pub before: Values,
    /// Until the request has been sent, this is what it is meant to write, if that is known. Then it is what it wrote.
    pub after: Option<Values>,
    /// Whether the run sets it only for its own sake, and so always puts it back.
    pub is_temporary: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepState {
    Planned,
    /// It may or may not have taken effect.
    Begun,
    Done,
    /// The cluster refused it, so it changed nothing.
    Refused,
    PutBack,
}

impl Step {
    pub fn new(act: Act, why: impl Into<String>) -> Self {
        Self { why: why.into(), act, change: None, undo: None, state: StepState::Planned }
    }

    pub fn changing(self, change: Change) -> Self {
        let undo = if change.is_temporary {
            "The run puts that back by itself."
        } else {
            "masthand undo puts that back, unless someone has changed it since."
        };
        Self { change: Some(change), undo: Some(undo.to_owned()), ..self }
    }

    /// Whether what it changed may still be in force.
    pub fn may_be_in_force(&self) -> bool {
        matches!(self.state, StepState::Begun | StepState::Done)
    }
}

impl Program {
    pub fn new(name: String, arguments: Vec<String>) -> Self {
        Self { digest: of_content(&json!((&name, &arguments)).to_string()), name, arguments }
    }
}

impl Change {
    /// Fails if the target is `now` as it was before the request, although that was meant to change it.
    pub(super) fn require_an_effect(&self, call: &Call, now: &Values) -> Result<()> {
        if *now != self.before || self.after.as_ref().is_none_or(|meant| meant == now) {
            return Ok(());
        }
        let (method, uri, still) = (&call.method, shortened(&call.uri), self.described(now));
        Err(Error::new(
            Code::Failed,
            format!("The cluster acknowledged {method} {uri}, but nothing changed. It still has {still}."),
        ))
    }

    /// Returns some of the target's parts with these values, on one line.
    pub fn described(&self, values: &Values) -> String {
        first_of(5, values.iter().map(|(part, value)| self.target.described(part, value)))
    }
}

impl Plan {
    pub(super) fn new(job: Job, title: String, risk: Risk, steps: Vec<Step>) -> Self {
        Self {
            job,
            title,
            cluster_uuid: String::new(),
            risk,
            notes: Vec::new(),
            assumptions: Vec::new(),
            loses_data_of: Indexes::new(),
            steps,
            digest: String::new(),
        }
    }

    pub(super) fn sealed(mut self, cluster_uuid: String) -> Self {
        let steps = Vec::from_iter(self.steps.iter().map(|step| (&step.act, &step.change)));
        self.digest = of_content(
            &json!((&cluster_uuid, self.risk, &self.loses_data_of, &self.assumptions, steps)).to_string(),
        );
        self.cluster_uuid = cluster_uuid;
        self
    }

    /// Whether it does more than wait for a person.
    pub fn changes_anything(&self) -> bool {
        self.steps.iter().any(|step| !matches!(step.act, Act::ByHand { .. }))
    }
}
