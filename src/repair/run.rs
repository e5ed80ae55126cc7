//! The record of one run. Each step is in it before that step is sent.

use serde::{Deserialize, Serialize};

use super::Repairs;
use super::plan::{Job, Plan, Step, StepState};
use crate::core::error::{Error, Result, excerpt};
use crate::store::{Collection, Order, Record, Selection};
use crate::time::Time;
use crate::triage::change::{Action, Change, Kind};
use crate::triage::remedy::Risk;

#[derive(Clone, Serialize, Deserialize)]
pub struct Run {
    pub id: String,
    pub cluster: String,
    pub by: String,
    pub status: Status,
    /// This says how far it has come, and in the end how it went.
    pub message: String,
    pub started: Time,
    pub ended: Option<Time>,
    /// This is the incident that its finding was part of, if the watcher knew one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub incident: Option<String>,
    /// This is the ID of the maintenance window that it has open.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub maintenance: Option<String>,
    pub plan: Plan,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Running,
    /// For a fix, this means that the finding is gone.
    Succeeded,
    Failed,
    /// It was stopped or killed before its end.
    Interrupted,
}

impl Status {
    pub fn word(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Interrupted => "interrupted",
        }
    }
}

impl Run {
    pub fn has_taken_every_step(&self) -> bool {
        self.plan.steps.iter().all(|step| matches!(step.state, StepState::Done | StepState::PutBack))
    }

    /// Returns the positions of the steps that have to be put back if the run ends now. Half a sequence is no
    /// remedy, so that is all of them until the last has been taken.
    pub(super) fn steps_to_put_back(&self) -> Vec<usize> {
        let is_whole = self.has_taken_every_step();
        let is_owed = |step: &Step| {
            step.may_be_in_force()
                && step.change.as_ref().is_some_and(|change| change.is_temporary || !is_whole)
        };
        self.plan
            .steps
            .iter()
            .enumerate()
            .filter(|(_, step)| is_owed(step))
            .map(|(position, _)| position)
            .collect()
    }

    /// Says what would be left behind if the run were killed now.
    pub fn left_behind(&self) -> Vec<String> {
        let changes = self
            .steps_to_put_back()
            .into_iter()
            .filter_map(|position| self.plan.steps[position].change.as_ref());
        let settings = changes.map(|change| {
            change
                .after
                .as_ref()
                .map_or("a change that was cut off".to_owned(), |after| change.described(after))
        });
        settings.chain(self.maintenance.iter().map(|_| "a maintenance window".to_owned())).collect()
    }

    /// Whether an undo may have anything to put back.
    pub fn may_be_undone(&self) -> bool {
        let is_in_force = |step: &Step| step.may_be_in_force() && step.change.is_some();
        !self.is_final() && self.plan.steps.iter().any(is_in_force)
    }

    /// Whether it has done something that cannot be taken back, so that to take back the rest would only do harm.
    pub(super) fn is_final(&self) -> bool {
        let is_a_fix = matches!(self.plan.job, Job::Fix { .. } | Job::Undo { .. });
        is_a_fix
            && self.has_taken_every_step()
            && matches!(self.plan.risk, Risk::Irreversible | Risk::MayLoseData)
    }
}

impl Repairs<'_> {
    pub async fn run(&self, id: &str) -> Result<Run> {
        let id = id.trim().to_lowercase();
        let missing = || {
            Error::not_found(format!(
                "This store has no run [{}]. A run of the server's is in the server's store.",
                excerpt(&id)
            ))
        };
        self.store.read_one(Collection::Runs, &id).await?.ok_or_else(missing)?.parse_as()
    }

    /// Returns the newest runs on the cluster that has this UUID.
    pub(super) async fn runs_on(&self, cluster_uuid: &str, most: usize) -> Result<Vec<Run>> {
        let mut cursor = self
            .store
            .select(Selection::of(Collection::Runs).children_of(cluster_uuid).in_order(Order::NewestFirst));
        let mut runs = Vec::new();
        while runs.len() < most
            && let Some(record) = cursor.next().await?
        {
            runs.push(record.typed()?.body);
        }
        Ok(runs)
    }

    pub async fn recent_runs(&self, most: usize) -> Result<Vec<Run>> {
        self.runs_on(&self.cluster_uuid().await?, most).await
    }

    /// Returns false if a run has that ID already.
    pub(super) async fn create(&self, run: &Run) -> Result<bool> {
        let record =
            Record { parent: Some(run.plan.cluster_uuid.clone()), ..Record::with_id(run.id.clone(), run)? };
        Ok(self.store.put(Collection::Runs, record, None).await?.is_some())
    }

    pub(super) async fn store(&self, run: &Run) -> Result<()> {
        self.store
            .update_typed(Collection::Runs, &run.id, |stored: &mut Run| stored.clone_from(run))
            .await
            .map(drop)
    }

    /// Adds the start or the end of a run to the history. The run's own record matters more, so a failure is only logged.
    pub(super) async fn record(&self, run: &Run) {
        let (action, summary) = match run.status {
            Status::Running => {
                (Action::Created, format!("{} began the run {}: {}", run.by, run.id, run.plan.title))
            }
            status => {
                (Action::Changed, format!("The run {} ended as {}. {}", run.id, status.word(), run.message))
            }
        };
        let new = serde_json::json!({"by": run.by, "status": run.status, "incident": run.incident});
        let change = Change {
            at: Time::now(),
            not_before: None,
            kind: Kind::Run,
            subject: run.id.clone(),
            action,
            field: None,
            old: Default::default(),
            new,
            summary,
        };
        if let Err(error) = self.history.record(&run.cluster, change).await {
            tracing::warn!(run = run.id, %error, "cannot add a run to the history");
        }
    }
}
