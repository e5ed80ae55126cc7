//! The steps of a drain and of a rolling restart.

use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;

use super::{Execution, USUAL_PATIENCE};
use crate::core::error::{Code, Error, Result};
use crate::expr::java::byte_size;
use crate::repair::plan::Program;
use crate::time::{MINUTE, Time};
use crate::triage::facts::ClusterFacts;
use crate::triage::facts::layout::Layout;
use crate::triage::facts::state::{CopyState, ShardCopy, State};
use crate::triage::gates::{ROOM, can_stop};
use crate::triage::words::count;
use crate::triage::{Scope, stage, stage_of_recovery};

/// The run closes the window itself, so this matters only if its machine dies.
const LONGEST_MAINTENANCE: i64 = 90 * MINUTE;
/// A command that hangs would keep allocation switched off for ever.
const LONGEST_COMMAND: Duration = Duration::from_secs(3600);

/// What is still awaited, with a text that changes as that gets on.
struct Pending {
    awaited: String,
    stage: String,
}

fn settled(facts: &ClusterFacts) -> Result<&State> {
    let no_manager = || Error::new(Code::NoClusterManager, "The cluster has no cluster manager.");
    Some(facts.state.required()?).filter(|state| state.is_settled()).ok_or_else(no_manager)
}

impl Execution<'_> {
    /// Looks at the cluster until nothing is pending. A look that fails is no progress, and no end either.
    async fn await_layout(&mut self, pending: impl Fn(&Layout) -> Result<Option<Pending>>) -> Result<()> {
        let mut wait = self.wait(USUAL_PATIENCE);
        loop {
            match pending(&Box::pin(Layout::read(self.repairs.session)).await) {
                Ok(None) => return Ok(()),
                Ok(Some(Pending { awaited, stage })) => self.go_on(&mut wait, Some(stage), awaited).await?,
                Err(error) => self.go_on(&mut wait, None, error.message).await?,
            }
        }
    }

    pub(super) async fn await_empty(&mut self, id: &str) -> Result<()> {
        self.await_layout(|Layout { facts, .. }| {
            let state = settled(facts)?;
            // A node that has died holds no shard either, but has not handed them over.
            let name = &state
                .nodes
                .get(id)
                .ok_or_else(|| Error::new(Code::Unreachable, "The node has left the cluster."))?
                .name;
            let is_left = |copy: &ShardCopy| copy.node.as_deref() == Some(id);
            let left = state.shards().flat_map(|(.., copies)| copies).filter(|copy| is_left(copy)).count();
            let on_the_node = facts
                .sample
                .optional()
                .and_then(|sample| sample.nodes.get(id))
                .into_iter()
                .flat_map(|node| &node.shards);
            let bytes = byte_size(on_the_node.map(|shard| shard.bytes).fold(0, u64::saturating_add));
            let copied = byte_size(
                facts
                    .recoveries
                    .optional()
                    .into_iter()
                    .flatten()
                    .map(|one| one.copied_bytes)
                    .fold(0, u64::saturating_add),
            );
            let awaited = format!(
                "{name} still holds {} ({bytes}), and {copied} of those on their way is copied.",
                count(left, "shard")
            );
            Ok((left > 0).then(|| Pending { awaited, stage: stage(facts, |_, copy| is_left(copy)) }))
        })
        .await
    }

    pub(super) async fn await_safe_to_stop(&mut self, id: &str) -> Result<()> {
        self.await_layout(|layout| {
            let verdict = can_stop(layout, &[id.to_owned()].into())?;
            let unmet = verdict.unmet().find(|condition| condition.name != ROOM);
            Ok(unmet.map(|condition| Pending {
                awaited: format!("It waits for the condition {}: {}", condition.name, condition.detail),
                stage: stage_of_recovery(&layout.facts),
            }))
        })
        .await
    }

    pub(super) async fn restart(
        &mut self,
        id: &str,
        name: &str,
        ephemeral_id: &str,
        command: Option<&Program>,
    ) -> Result<()> {
        self.begin_maintenance(name).await?;
        match command {
            Some(program) => run_command(program, name).await?,
            None => {
                self.say(format!("Restart {name} now. The run goes on by itself once it has joined again."))
            }
        }
        self.await_layout(|Layout { facts, .. }| {
            let awaited = match settled(facts)?.nodes.get(id) {
                Some(node) if node.ephemeral_id.as_deref() != Some(ephemeral_id) => return Ok(None),
                Some(_) => format!("{name} has not stopped yet."),
                None => format!("{name} is down, and has not joined again yet."),
            };
            Ok(Some(Pending { stage: awaited.clone(), awaited }))
        })
        .await
    }

    pub(super) async fn await_recovery(&mut self, tolerated: usize) -> Result<()> {
        self.await_layout(|Layout { facts, .. }| {
            let state = settled(facts)?;
            let in_state = |wanted| {
                state.shards().flat_map(|(.., copies)| copies).filter(|copy| copy.state == wanted).count()
            };
            let left =
                in_state(CopyState::Initializing) + in_state(CopyState::Unassigned).saturating_sub(tolerated);
            let awaited = format!("{} yet to recover.", count(left, "shard copy"));
            Ok((left > 0).then(|| Pending { awaited, stage: format!("{left} {}", stage_of_recovery(facts)) }))
        })
        .await?;
        self.end_maintenance().await
    }

    /// A window that a person has open for the node is theirs to end.
    async fn begin_maintenance(&mut self, node: &str) -> Result<()> {
        let (history, now) = (self.repairs.history, Time::now());
        let scope = Scope::Maintenance { node: Some(node.to_owned()) };
        if history
            .mutes(&self.run.cluster)
            .await?
            .iter()
            .any(|mute| mute.scope == scope && !mute.has_expired(now))
        {
            return Ok(());
        }
        let (reason, until) =
            (format!("the rolling restart {}", self.run.id), Time::at(now.millis() + LONGEST_MAINTENANCE));
        self.run.maintenance =
            history.add_mute(&self.run.cluster, scope, &reason, until, &self.run.by).await?.id;
        self.save().await
    }

    pub(super) async fn end_maintenance(&mut self) -> Result<()> {
        if let Some(id) = &self.run.maintenance {
            self.repairs.history.end_mutes(&self.run.cluster, id, &self.repairs.person).await?;
        }
        self.run.maintenance = None;
        Ok(())
    }
}

/// The node's name is the last argument, and no shell ever sees it.
async fn run_command(Program { name: program, arguments, .. }: &Program, node: &str) -> Result<()> {
    let mut command = Command::new(program);
    // Standard output is for the run's own result.
    command.args(arguments).arg(node).stdin(Stdio::null()).stdout(std::io::stderr()).kill_on_drop(true);
    for secret in ["MASTHAND_PASSWORD", "MASTHAND_TOKEN", "MASTHAND_SECRET_KEY", "MASTHAND_LLM_KEY"] {
        command.env_remove(secret);
    }
    let overdue = |_| Error::new(Code::Timeout, format!("The command for {node} was ended after an hour."));
    match tokio::time::timeout(LONGEST_COMMAND, command.status()).await.map_err(overdue)? {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(Error::new(
            Code::Failed,
            format!("The command failed for {node}, with {status}. No further node was touched."),
        )),
        Err(error) => Err(Error::new(Code::Failed, format!("The command {program} cannot be run: {error}."))),
    }
}
