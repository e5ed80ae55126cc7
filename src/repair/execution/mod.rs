//! Takes a run's steps. Each is recorded before it is sent.

mod backup;
mod cure;
mod nodes;
mod tidying;

use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::Repairs;
use super::approval::Begun;
use super::ledger::Lock;
use super::plan::{Act, Job, StepState};
use super::planning::Goal;
use super::run::{Run, Status};
use super::target::Call;
use crate::core::error::{Code, Error, Result};
use crate::time::{Time, span};
use crate::triage::words::{first_of, shortened};

/// This is how long a wait for the cluster may see no progress, unless the person says otherwise.
const USUAL_PATIENCE: Duration = Duration::from_secs(600);
/// The store may be on the cluster whose nodes are being restarted.
const PATIENCE_WITH_THE_STORE: Duration = Duration::from_secs(120);
const PAUSE: Duration = Duration::from_millis(500);

struct Execution<'a> {
    repairs: &'a Repairs<'a>,
    run: Run,
    lock: Option<&'a Lock>,
}

/// A wait that goes on for as long as things get on.
struct Wait {
    patience: Duration,
    stage: String,
    progressed: Instant,
    looked: Instant,
}

impl Repairs<'_> {
    /// Takes the run to its end, and puts back what it has to. `stop` cuts it short.
    pub async fn finish(&self, Begun { run, goal, lock }: Begun, stop: impl Future<Output = ()>) -> Run {
        let mut execution = Execution { repairs: self, run, lock: lock.as_ref() };
        let (status, message) = tokio::select! {
            outcome = Box::pin(execution.work(goal.as_ref())) => match outcome {
                Ok(message) => (Status::Succeeded, message),
                Err(error) => (Status::Failed, error.message),
            },
            () = stop => (Status::Interrupted, "It was stopped.".to_owned()),
        };
        Box::pin(execution.end(status, message)).await;
        let run = execution.run;
        if let Some(lock) = lock {
            lock.release().await;
        }
        run
    }
}

impl Execution<'_> {
    /// Returns what to say of a run that has succeeded.
    async fn work(&mut self, goal: Option<&Goal>) -> Result<String> {
        let mut findings = Vec::new();
        for position in 0..self.run.plan.steps.len() {
            let steps = &self.run.plan.steps;
            self.say(format!("Step {} of {}: {}", position + 1, steps.len(), steps[position].why));
            let outcome = Box::pin(self.take_step(position)).await;
            if let Err(error) = &outcome {
                self.note_failed_check(position, error).await;
            }
            findings.extend(outcome?);
            self.run.plan.steps[position].state = StepState::Done;
            self.save().await?;
        }
        let plan = &self.run.plan;
        match (goal, &plan.job) {
            (Some(goal), _) => Box::pin(self.await_cure(goal)).await,
            (_, Job::Undo { .. }) if !plan.notes.is_empty() => {
                Err(Error::new(Code::InUse, format!("Only part of it is undone. {}", plan.notes.join(" "))))
            }
            (_, Job::Undo { .. }) if plan.steps.is_empty() => {
                Ok("Nothing of that run is left to undo.".to_owned())
            }
            (_, Job::Undo { .. }) => Ok("It is undone.".to_owned()),
            (_, Job::Drain { node }) => {
                Ok(format!("{node} is empty, and takes no shards until this run is undone."))
            }
            (_, Job::EndDrain { node }) => Ok(format!("{node} takes shards again.")),
            (_, Job::VerifyBackup { .. }) => self.note_passed_check(findings).await,
            (_, Job::Restart { .. } | Job::Fix { .. }) => {
                let nodes =
                    if findings.is_empty() { "no further node".to_owned() } else { first_of(10, findings) };
                Ok(format!("It restarted {nodes}, and the shards have recovered. {}", plan.notes.join(" "))
                    .trim_end()
                    .to_owned())
            }
        }
    }

    /// Returns what the step found out, if that is worth telling in the end.
    async fn take_step(&mut self, position: usize) -> Result<Option<String>> {
        // A run's own earlier requests may have changed what a later one replaces.
        let is_as_planned = !self.run.plan.steps[..position]
            .iter()
            .any(|step| step.may_be_in_force() && matches!(step.act, Act::Request(_)));
        let step = &mut self.run.plan.steps[position];
        if let Some(change) = &mut step.change {
            let now = change.target.read(self.repairs.session).await?;
            if is_as_planned && now != change.before {
                let message = format!(
                    "Someone else is at work: the cluster now has {}, unlike in the plan.",
                    change.described(&now)
                );
                return Err(Error::new(Code::InUse, message));
            }
            change.before = now;
        }
        step.state = StepState::Begun;
        let act = step.act.clone();
        self.save().await?;
        match act {
            Act::Request(call) => self.request(position, &call).await?,
            Act::ByHand { .. } => {}
            Act::PutBack => {
                if let Some(conflict) = self.put_back(false).await?.pop() {
                    return Err(Error::new(Code::InUse, conflict));
                }
            }
            Act::AwaitEmpty { node_id } => self.await_empty(&node_id).await?,
            Act::AwaitSafeToStop { node_id } => self.await_safe_to_stop(&node_id).await?,
            Act::Restart { node_id, node, ephemeral_id, command } => {
                self.restart(&node_id, &node, &ephemeral_id, command.as_ref()).await?;
                return Ok(Some(node));
            }
            Act::AwaitRecovery { tolerated } => self.await_recovery(tolerated).await?,
            Act::CompareCopy { index, copy } => return self.compare_copy(&index, &copy).await.map(Some),
        }
        Ok(None)
    }

    async fn request(&mut self, position: usize, call: &Call) -> Result<()> {
        let sent = self.send(call).await;
        let step = &mut self.run.plan.steps[position];
        if let Err(error) = sent {
            // After any other failure, the request may have arrived.
            if error.status.is_client_error() {
                step.state = StepState::Refused;
            }
            return Err(error.during(format!("{} {} failed", call.method, shortened(&call.uri))));
        }
        let Some(change) = &mut step.change else { return Ok(()) };
        let now = change.target.read(self.repairs.session).await?;
        change.require_an_effect(call, &now)?;
        // Whatever else a setting is by now, that is someone else's doing.
        if change.after.is_none() || !change.target.is_a_setting() {
            change.after = Some(now);
        }
        Ok(())
    }

    /// Sends a request as the person, through their permit and into the audit log.
    async fn send(&self, call: &Call) -> Result<()> {
        let session = self.repairs.session.for_step();
        let reply = session.fetch::<Value>(call.request()?).await;
        self.repairs.surroundings.audit(
            &self.run.id,
            &session.permit,
            reply.as_ref().map_or_else(|error| error.status.as_u16(), |_| 200),
        );
        // The plugins and the `_by_query` routes answer 200, and list what failed.
        let reply = reply?;
        let failures = [&reply["failed_indices"], &reply["failures"], &reply["node_failures"]];
        match failures.into_iter().find_map(|failures| failures.get(0)) {
            Some(failure) => Err(Error::new(Code::BadReply, shortened(&failure.to_string()))),
            None => Ok(()),
        }
    }

    /// The ledger comes first, so that whatever the run's record says may be in force is also a finding.
    async fn save(&self) -> Result<()> {
        let began = Instant::now();
        loop {
            let save = async {
                if let Some(lock) = self.lock {
                    lock.confirm(&self.run.id, &self.run.left_behind()).await?;
                }
                self.repairs.store(&self.run).await
            };
            match save.await {
                Err(error)
                    if error.code == Code::StoreUnavailable && began.elapsed() < PATIENCE_WITH_THE_STORE =>
                {
                    sleep(PAUSE).await
                }
                outcome => return outcome,
            }
        }
    }

    fn say(&mut self, message: String) {
        if message != self.run.message {
            (self.repairs.listener)(&message);
            self.run.message = message;
        }
    }

    fn wait(&self, usual: Duration) -> Wait {
        Wait {
            patience: self.repairs.patience.unwrap_or(usual),
            stage: String::new(),
            progressed: Instant::now(),
            looked: Instant::now(),
        }
    }

    /// Tells what is still awaited, and pauses. Fails once `stage` has stayed the same for too long.
    async fn go_on(&mut self, wait: &mut Wait, stage: Option<String>, awaited: String) -> Result<()> {
        if let Some(stage) = stage.filter(|stage| *stage != wait.stage) {
            (wait.stage, wait.progressed) = (stage, Instant::now());
        }
        if wait.progressed.elapsed() >= wait.patience {
            return Err(Error::new(
                Code::Timeout,
                format!("{awaited} Nothing has got on for {}.", span(wait.patience.as_millis() as i64)),
            ));
        }
        if awaited != self.run.message {
            self.say(awaited);
            self.save().await?;
        }
        // A cluster that is slow to answer gets as long a rest.
        sleep(wait.looked.elapsed().clamp(PAUSE, 10 * PAUSE)).await;
        wait.looked = Instant::now();
        Ok(())
    }

    async fn end(&mut self, mut status: Status, mut message: String) {
        let left = self.run.left_behind();
        let put_back = self.put_back(true).await;
        let closed = self.end_maintenance().await;
        match put_back.and_then(|conflicts| closed.map(|()| conflicts)) {
            Ok(conflicts) if !conflicts.is_empty() => message += &format!(" {}", conflicts.join(" ")),
            Ok(_) if left.is_empty() => {}
            Ok(_) => message += " All that it had set is put back.",
            Err(error) => {
                status = if status == Status::Succeeded { Status::Failed } else { status };
                message += &format!(
                    " It could not put back {}: {error} Run masthand undo {}.",
                    self.run.left_behind().join(", "),
                    self.run.id
                );
            }
        }
        (self.run.status, self.run.message, self.run.ended) = (status, message, Some(Time::now()));
        if let Err(error) = self.save().await {
            self.run.message += &format!(" Its end could not be recorded: {error}");
        }
        self.repairs.record(&self.run).await;
    }
}
