//! Makes the plan for each kind of job. Planning changes nothing.

mod backup;
mod drain;
mod fix;
mod restart;
mod undo;

pub(super) use fix::Goal;
use serde_json::Value;
pub(super) use undo::{Reversal, reversal};

use super::Repairs;
use super::ledger::Ledger;
use super::plan::{Act, Change, Job, Plan, Step};
use super::target::{Call, Target, Values};
use crate::cluster::Request;
use crate::core::error::{Code, Error, Result};

/// Returns the error that says why a job cannot be done as the cluster is now.
fn refusal(message: impl Into<String>) -> Error {
    Error::new(Code::InUse, message)
}

impl Repairs<'_> {
    pub async fn plan(&self, job: &Job) -> Result<Plan> {
        Ok(self.plan_with_goal(job).await?.0)
    }

    pub(super) async fn plan_with_goal(&self, job: &Job) -> Result<(Plan, Option<Goal>)> {
        let uuid = self.cluster_uuid().await?;
        if matches!(job, Job::Drain { .. } | Job::Restart { .. } | Job::VerifyBackup { .. }) {
            self.require_nothing_left_behind(&uuid).await?;
        }
        let (plan, goal) = match job {
            Job::Fix { finding, option } => {
                let (plan, goal) = Box::pin(self.plan_fix(finding, *option)).await?;
                (plan, Some(goal))
            }
            Job::Undo { run } => (Box::pin(self.plan_undo(job, run, &uuid)).await?, None),
            Job::Drain { node } => (Box::pin(self.plan_drain(job, node)).await?, None),
            Job::EndDrain { node } => (Box::pin(self.plan_end_of_drain(job, node)).await?, None),
            Job::Restart { command, is_anew } => {
                (Box::pin(self.plan_restart(job, command, *is_anew, &uuid)).await?, None)
            }
            Job::VerifyBackup { repository, snapshot, indexes, all } => {
                let choice = backup::Choice { repository, snapshot, indexes, all: *all };
                (Box::pin(self.plan_backup_check(choice, &uuid)).await?, None)
            }
        };
        Ok((plan.sealed(uuid), goal))
    }

    pub(super) async fn cluster_uuid(&self) -> Result<String> {
        let reply: Value = self.session.fetch(Request::get("_cluster/state/version?local=true")).await?;
        let uuid = reply["cluster_uuid"].as_str().filter(|uuid| *uuid != "_na_");
        uuid.map(str::to_owned).ok_or_else(|| {
            Error::new(Code::NoClusterManager, "The node that was asked has not joined a cluster yet.")
        })
    }

    /// A plan that was made over another run's leftovers would take them for the values to go back to.
    async fn require_nothing_left_behind(&self, cluster_uuid: &str) -> Result<()> {
        match Ledger::read(self.history).await?.runs_on(cluster_uuid).left_behind.first_key_value() {
            Some((run, left)) => Err(refusal(format!(
                "The run {run} has yet to put back {}. Wait for it, or if it was cut off: masthand undo {run}",
                left.join(", ")
            ))),
            None => Ok(()),
        }
    }

    /// Returns a step that sends a request, with what its target is now.
    async fn step_that_changes(
        &self,
        call: Call,
        target: Target,
        after: Option<Values>,
        why: impl Into<String>,
    ) -> Result<Step> {
        let before = target.read(self.session).await?;
        Ok(Step::new(Act::Request(call), why).changing(Change { target, before, after, is_temporary: false }))
    }
}
