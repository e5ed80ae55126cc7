//! Puts back what a run set for its own sake: at its end, or after it was killed.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{Execution, PAUSE};
use crate::cluster::Request;
use crate::core::error::{Code, Result};
use crate::repair::Repairs;
use crate::repair::ledger::{Ledger, Lock};
use crate::repair::plan::{Act, Job, StepState};
use crate::repair::planning::{Reversal, reversal};
use crate::repair::run::{Run, Status};

/// The cluster may be electing a manager, or the only node whose address is known may be starting.
const PATIENCE: Duration = Duration::from_secs(120);

impl Execution<'_> {
    /// At the run's end, this also takes back a sequence that is only half done. Returns a sentence for each
    /// value that is left alone, because it is no longer the one that the run wrote.
    pub(super) async fn put_back(&mut self, is_the_end: bool) -> Result<Vec<String>> {
        let mut positions = self.run.steps_to_put_back();
        let is_temporary = |position: &usize| {
            self.run.plan.steps[*position].change.as_ref().is_some_and(|change| change.is_temporary)
        };
        positions.retain(|position| is_the_end || is_temporary(position));
        let (began, patience) = (Instant::now(), self.repairs.patience.unwrap_or(PATIENCE));
        let conflicts = loop {
            match self.put_back_steps(&positions).await {
                Err(error) if error.status.is_server_error() && began.elapsed() <= patience => {
                    sleep(PAUSE).await
                }
                outcome => break outcome?,
            }
        };
        for position in positions {
            self.run.plan.steps[position].state = StepState::PutBack;
        }
        Ok(conflicts)
    }

    async fn put_back_steps(&self, positions: &[usize]) -> Result<Vec<String>> {
        let steps = Vec::from_iter(positions.iter().map(|position| &self.run.plan.steps[*position]));
        if steps.is_empty() {
            return Ok(Vec::new());
        }
        // A store that is down must not keep a setting on the cluster, so only a lock that is known to be lost stops this.
        if let Some(lock) = self.lock {
            match lock.confirm(&self.run.id, &self.run.left_behind()).await {
                Err(error) if error.code == Code::InUse => return Err(error),
                _ => {}
            }
        }
        let session = self.repairs.session;
        if steps.iter().any(|step| step.state == StepState::Begun) {
            // The request may still be in the manager's queue, and would then undo the undoing.
            session.send(Request::get("_cluster/health?wait_for_events=languid&timeout=10s")).await?;
        }
        let changes = Vec::from_iter(steps.iter().filter_map(|step| step.change.as_ref()));
        let Reversal { steps, conflicts } = reversal(session, &changes).await?;
        for step in steps {
            if let (Act::Request(call), Some(change)) = (&step.act, &step.change) {
                self.send(call).await?;
                change.require_an_effect(call, &change.target.read(session).await?)?;
            }
        }
        Ok(conflicts)
    }
}

impl Repairs<'_> {
    /// Puts back what runs that were cut off have left on the cluster, and returns those runs. It fails if one is still under way.
    pub async fn tidy_up(&self, is_wanted: impl Fn(&Run) -> bool) -> Result<Vec<Run>> {
        let ledger = Ledger::read(self.history).await?;
        let mut tidied = Vec::new();
        for id in ledger.runs_on(&self.cluster_uuid().await?).left_behind.keys() {
            let run = self.run(id).await?;
            if is_wanted(&run) {
                tidied.push(self.tidy_up_after(run, false).await?);
            }
        }
        Ok(tidied)
    }

    /// Does that for the runs whose leftovers a job would stumble over.
    pub async fn tidy_up_before(&self, job: &Job) -> Result<Vec<Run>> {
        match job {
            Job::Fix { .. } => Ok(Vec::new()),
            Job::Undo { run: id } => self.tidy_up(|run| run.id.eq_ignore_ascii_case(id.trim())).await,
            Job::Drain { .. } | Job::EndDrain { .. } | Job::Restart { .. } | Job::VerifyBackup { .. } => {
                self.tidy_up(|_| true).await
            }
        }
    }

    /// Ends a run that was cut off. Unless it is known to be dead, its lock is waited out first.
    pub async fn tidy_up_after(&self, run: Run, is_known_dead: bool) -> Result<Run> {
        self.require_writing()?;
        let dead_run = is_known_dead.then_some(run.id.as_str());
        let lock =
            Lock::acquire(self.store.clone(), &run.plan.cluster_uuid, None, &self.person, dead_run).await?;
        let tidy = async {
            // Someone else may have done this while the lock was awaited.
            let mut execution = Execution { repairs: self, run: self.run(&run.id).await?, lock: Some(&lock) };
            match execution.run.status {
                Status::Running => execution.end(Status::Interrupted, "It was cut off.".to_owned()).await,
                _ if execution.run.left_behind().is_empty() => execution.save().await?,
                status => {
                    execution.end(status, "It had ended without putting everything back.".to_owned()).await
                }
            }
            Ok(execution.run)
        };
        let outcome = Box::pin(tidy).await;
        lock.release().await;
        outcome
    }
}
