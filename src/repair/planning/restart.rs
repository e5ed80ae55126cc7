//! The plan for a rolling restart, or for the rest of one that was cut off.

use serde_json::{Value, json};

use super::refusal;
use crate::core::error::Result;
use crate::repair::Repairs;
use crate::repair::plan::{Act, Change, Job, Plan, Program, Step, StepState};
use crate::repair::run::{Run, Status};
use crate::repair::target::{Call, Target, Values};
use crate::time::{DAY, Time};
use crate::triage::facts::layout::Layout;
use crate::triage::facts::settings::{ALLOCATION_SWITCH, ClusterSettings};
use crate::triage::facts::state::{CopyState, Member, State};
use crate::triage::gates::{ROOM, TEMPORARY, can_stop};
use crate::triage::remedy::Risk;
use crate::triage::words::first_of;

const RUNS_SEARCHED: usize = 50;

struct Turn {
    id: String,
    name: String,
    ephemeral_id: String,
}

/// Returns the turns of an earlier run that have not been taken: those of nodes that are down, or still the same process.
fn turns_left(run: &Run, state: &State) -> Vec<Turn> {
    let mut turns = Vec::new();
    for step in run.plan.steps.iter().filter(|step| step.state != StepState::Done) {
        if let Act::Restart { node_id, node, ephemeral_id, .. } = &step.act
            && state.nodes.get(node_id).is_none_or(|now| now.ephemeral_id.as_ref() == Some(ephemeral_id))
        {
            turns.push(Turn { id: node_id.clone(), name: node.clone(), ephemeral_id: ephemeral_id.clone() });
        }
    }
    turns
}

/// Another command has other work to do on every node, unless it takes the place of one that failed or hung.
fn is_resumed_by(run: &Run, command: &Option<Program>) -> bool {
    let is_cut_off = |step: &Step| matches!(step.act, Act::Restart { .. }) && step.state == StepState::Begun;
    match (&run.plan.job, command) {
        (Job::Restart { command: Some(earlier), .. }, Some(command)) if earlier.digest != command.digest => {
            run.plan.steps.iter().any(is_cut_off)
        }
        _ => true,
    }
}

fn tolerated_by(run: &Run) -> Option<usize> {
    run.plan.steps.iter().find_map(|step| match step.act {
        Act::AwaitRecovery { tolerated } => Some(tolerated),
        _ => None,
    })
}

/// Returns the step that switches the allocation of replicas off for a while, in the layer that wins.
fn allocation_pause(settings: &ClusterSettings) -> Step {
    let winner = settings.layers_of(ALLOCATION_SWITCH).first().copied();
    let layer = winner.map_or("persistent", |(layer, _)| layer);
    let body = |value: Value| json!({layer: {ALLOCATION_SWITCH: value}});
    let values = |value: Value| Values::from([("cluster".to_owned(), body(value))]);
    let change = Change {
        target: Target::ClusterSettings { settings: vec![(layer.to_owned(), ALLOCATION_SWITCH.to_owned())] },
        before: values(winner.map(|(_, old)| old).into()),
        after: Some(values("primaries".into())),
        is_temporary: true,
    };
    let call = Call::new("PUT", "/_cluster/settings", body("primaries".into()));
    Step::new(Act::Request(call), "Keeps its shards from being copied while it is away.").changing(change)
}

/// Fails before the first node is touched if some node could never be stopped.
fn require_stoppable(layout: &Layout, turns: &[Turn]) -> Result<()> {
    for turn in turns {
        let verdict = can_stop(layout, &[turn.id.clone()].into())?;
        if let Some(condition) =
            verdict.unmet().find(|condition| condition.name != ROOM && !TEMPORARY.contains(&condition.name))
        {
            let remedy = condition.remedy.as_deref().unwrap_or_default();
            return Err(refusal(
                format!(
                    "{} cannot be stopped ({}). {} {remedy}",
                    turn.name, condition.name, condition.detail
                )
                .trim_end(),
            ));
        }
    }
    Ok(())
}

impl Repairs<'_> {
    async fn unfinished_restart(&self, cluster_uuid: &str) -> Result<Option<Run>> {
        let runs = self.runs_on(cluster_uuid, RUNS_SEARCHED).await?;
        let last = runs.into_iter().find(|run| matches!(run.plan.job, Job::Restart { .. }));
        Ok(last.filter(|run| {
            run.status != Status::Succeeded && Time::now().millis() - run.started.millis() < DAY
        }))
    }

    pub(super) async fn plan_restart(
        &self,
        job: &Job,
        command: &Option<Program>,
        is_anew: bool,
        cluster_uuid: &str,
    ) -> Result<Plan> {
        let layout = Layout::read(self.session).await;
        let facts = &layout.facts;
        let (state, settings, sample) =
            (facts.state.required()?, facts.settings.required()?, facts.sample.required()?);
        if let Some(value) = settings.allocation_switch() {
            return Err(refusal(format!(
                "{ALLOCATION_SWITCH} is {value}, so someone else is at work, or has left it behind."
            )));
        }
        let earlier = self
            .unfinished_restart(cluster_uuid)
            .await?
            .filter(|run| !is_anew && is_resumed_by(run, command));
        let mut turns = match &earlier {
            Some(run) => turns_left(run, state),
            None => {
                let turn = |(id, node): (&String, &Member)| Turn {
                    id: id.clone(),
                    name: node.name.clone(),
                    ephemeral_id: node.ephemeral_id.clone().unwrap_or_default(),
                };
                state.nodes.iter().map(turn).collect()
            }
        };
        if earlier.is_none() {
            require_stoppable(&layout, &turns)?;
        }
        // The managers come last and the elected one after them, so that there is one election, and an upgrade has no older node left to join.
        turns.sort_by_cached_key(|turn| {
            let may_be_manager = sample.nodes.get(&turn.id).is_some_and(|node| node.may_be_manager());
            (
                state.nodes.contains_key(&turn.id),
                state.cluster_manager_node.as_ref() == Some(&turn.id),
                may_be_manager,
                turn.name.clone(),
            )
        });
        let unassigned = state
            .shards()
            .flat_map(|(.., copies)| copies)
            .filter(|copy| copy.state == CopyState::Unassigned)
            .count();
        let tolerated = earlier.as_ref().and_then(tolerated_by).unwrap_or(unassigned);
        let recovery =
            || Step::new(Act::AwaitRecovery { tolerated }, "Waits until the shards have recovered.");

        let mut steps = Vec::new();
        for Turn { id, name, ephemeral_id } in &turns {
            let restart = |command: Option<Program>| Act::Restart {
                node_id: id.clone(),
                node: name.clone(),
                ephemeral_id: ephemeral_id.clone(),
                command,
            };
            if !state.nodes.contains_key(id) {
                steps.extend([
                    Step::new(
                        restart(None),
                        format!("Waits for {name}, which is down. Start it if it is not starting."),
                    ),
                    recovery(),
                ]);
                continue;
            }
            // A program would take such a name for an option.
            if command.is_some() && name.starts_with('-') {
                return Err(refusal(format!(
                    "The name of the node [{name}] starts with a dash. Restart without --with."
                )));
            }
            let how = if command.is_some() {
                format!("Restarts {name}")
            } else {
                format!("Asks you to restart {name}")
            };
            steps.extend([
                Step::new(
                    Act::AwaitSafeToStop { node_id: id.clone() },
                    format!("Waits until {name} can be stopped."),
                ),
                allocation_pause(settings),
                Step::new(
                    restart(command.clone()),
                    format!("{how} in a maintenance window, and waits until it has joined."),
                ),
                Step::new(Act::PutBack, "Switches allocation on again."),
                recovery(),
            ]);
        }
        if steps.is_empty() {
            steps.push(recovery());
        }
        let names = if turns.is_empty() {
            "no more nodes".to_owned()
        } else {
            first_of(10, turns.iter().map(|turn| &turn.name))
        };
        let mut plan = Plan::new(job.clone(), format!("Restart {names}"), Risk::Irreversible, steps);
        plan.notes.extend(earlier.map(|run| format!("This resumes {}, and leaves out the nodes that have been restarted since. --anew takes them all.", run.id)));
        Ok(plan)
    }
}
