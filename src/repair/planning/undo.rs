//! The plan that takes a run back.

use std::collections::HashMap;

use super::refusal;
use crate::cluster::Session;
use crate::core::error::Result;
use crate::repair::Repairs;
use crate::repair::plan::{Act, Change, Job, Plan, Step};
use crate::repair::target::{Target, Values};
use crate::triage::remedy::{Indexes, Risk};

/// The steps that put changes back.
#[derive(Default)]
pub struct Reversal {
    pub steps: Vec<Step>,
    /// These sentences tell of the values that are left alone, because someone has changed them since.
    pub conflicts: Vec<String>,
}

/// `changes` are in the order in which they were made. A value is put back only if it is still the one that was written.
pub async fn reversal(session: &Session, changes: &[&Change]) -> Result<Reversal> {
    let mut reversal = Reversal::default();
    // This has the values that the steps so far will have written, since a run may change one thing twice.
    let mut by_then = HashMap::new();
    for change in changes.iter().rev() {
        let target = &change.target;
        let (mut current, mut wanted) = (target.read(session).await?, Values::new());
        for (part, before) in &change.before {
            let value = current.entry(part.clone()).or_default();
            if let Some(written) = by_then.get(&target.slot(part)) {
                value.clone_from(written);
            }
            if value == before {
                continue;
            }
            if change.after.as_ref().and_then(|after| after.get(part)) == Some(value) {
                wanted.insert(part.clone(), before.clone());
                by_then.insert(target.slot(part), before.clone());
            } else {
                reversal.conflicts.push(format!(
                    "Someone has changed what the run wrote, so this is left alone: {}.",
                    target.described(part, value)
                ));
            }
        }
        for (call, target, parts) in target.calls(session, &wanted, &current).await? {
            let only = |values: &Values| {
                Values::from_iter(values.clone().into_iter().filter(|(part, _)| parts.contains(part)))
            };
            let change =
                Change { target, before: only(&current), after: Some(only(&wanted)), is_temporary: false };
            let why = format!("Goes back to {}.", change.described(&only(&wanted)));
            reversal.steps.push(Step::new(Act::Request(call), why).changing(change));
        }
    }
    Ok(reversal)
}

impl Repairs<'_> {
    pub(super) async fn plan_undo(&self, job: &Job, id: &str, cluster_uuid: &str) -> Result<Plan> {
        let run = self.run(id).await?;
        if run.plan.cluster_uuid != cluster_uuid {
            return Err(refusal(format!(
                "The run {} was on another cluster, which it knew as [{}].",
                run.id, run.cluster
            )));
        }
        let in_force = run.plan.steps.iter().filter(|step| step.may_be_in_force());
        let changes = Vec::from_iter(in_force.filter_map(|step| step.change.as_ref()));
        let had_nothing_to_put_back = run.plan.steps.iter().all(|step| step.change.is_none());
        if run.is_final() || had_nothing_to_put_back {
            let how = run
                .plan
                .steps
                .iter()
                .rev()
                .find_map(|step| step.undo.as_deref().filter(|_| step.change.is_none()));
            return Err(refusal(
                format!("masthand cannot undo the run {}. {}", run.id, how.unwrap_or_default()).trim_end(),
            ));
        }
        let Reversal { steps, conflicts } = reversal(self.session, &changes).await?;
        if steps.is_empty() && !conflicts.is_empty() {
            return Err(refusal(conflicts.join(" ")));
        }
        // The nodes forget their counts of writes when a shard moves or restarts, so a restored index may hold new documents.
        let mut loses_data_of = Indexes::new();
        for change in steps.iter().filter_map(|step| step.change.as_ref()) {
            if let Target::NewIndexes { indexes } = &change.target {
                loses_data_of.extend(indexes.iter().cloned());
            }
        }
        let risk = match (steps.is_empty(), loses_data_of.is_empty()) {
            (true, _) => Risk::ChangesNothing,
            (false, true) => Risk::Reversible,
            (false, false) => Risk::MayLoseData,
        };
        Ok(Plan {
            notes: conflicts,
            loses_data_of,
            ..Plan::new(job.clone(), format!("Undo {}: {}", run.id, run.plan.title), risk, steps)
        })
    }
}
