//! The plan for one of a finding's remedies.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::refusal;
use crate::core::error::{Code, Error, Result, excerpt};
use crate::repair::Repairs;
use crate::repair::plan::{Act, Job, Plan, Step};
use crate::repair::target::{Call, Target, Values, as_stored};
use crate::triage::remedy::{Action, Indexes, Outcome, Remedy, Rename, Risk};
use crate::triage::words::{count, some_of};
use crate::triage::{Check, Coverage, Finding, Report};

/// What a fix has to achieve, with how the cluster looked before it.
pub struct Goal {
    pub finding: Finding,
    pub incident: Option<String>,
    pub outcome: Outcome,
    pub coverage: Coverage,
    /// Advice has no coverage, so this counts the gaps of the finding's check.
    pub gaps: usize,
    /// These are the IDs of all that triage listed.
    pub known: BTreeSet<String>,
}

impl Repairs<'_> {
    pub(super) async fn plan_fix(&self, id: &str, option: usize) -> Result<(Plan, Goal)> {
        let id = id.trim().to_lowercase();
        let (report, coverage) = self.surroundings.look().await;
        // A store that cannot be read is a gap in the report already, and only keeps an incident's ID from being understood.
        let journal = self.history.journal(self.session.cluster_name()).await.unwrap_or_default();
        let episodes = Vec::from_iter(journal.iter().flat_map(|journal| journal.open_episodes(&id)));
        let listed =
            |id: &String| report.all_findings().chain(&report.advice).find(|finding| finding.id == *id);
        let of_the_incident = || episodes.iter().find_map(|episode| listed(&episode.latest.finding.id));
        let finding = listed(&id).or_else(of_the_incident).ok_or_else(|| not_listed(&id, &report))?;
        let remedy = chosen(finding, option)?;
        let goal = Goal {
            finding: finding.clone(),
            incident: episodes.first().and_then(|episode| episode.incident.clone()),
            outcome: remedy.outcome.clone(),
            coverage: coverage.when_finding(finding),
            gaps: report.gaps.get(&finding.check).map_or(0, Vec::len),
            known: report.all_findings().chain(&report.advice).map(|finding| finding.id.clone()).collect(),
        };
        Ok((self.plan_remedy(finding, option).await?, goal))
    }

    /// Returns the plan for a finding that triage has just given.
    pub async fn plan_for(&self, finding: &Finding, option: usize) -> Result<Plan> {
        Ok(self.plan_remedy(finding, option).await?.sealed(self.cluster_uuid().await?))
    }

    async fn plan_remedy(&self, finding: &Finding, option: usize) -> Result<Plan> {
        let remedy = chosen(finding, option)?;
        let mut steps = Vec::new();
        for step in &remedy.steps {
            for action in step.action.in_batches() {
                steps.push(self.step_of(&action, &step.why, remedy.risk).await?);
            }
        }
        let job = Job::Fix { finding: finding.id.clone(), option };
        let mut plan = Plan::new(job, format!("Fix \"{}\"", finding.summary), remedy.risk, steps);
        plan.assumptions.extend(remedy.preconditions.iter().map(ToString::to_string));
        plan.notes.clone_from(&plan.assumptions);
        match &remedy.outcome {
            Outcome::FindingIsGone => {}
            Outcome::PartRemains(rest) => {
                plan.notes.push(format!("This leaves {rest}, so the finding will remain."))
            }
            Outcome::FindingRemains => plan.notes.push("This alone does not end the finding.".to_owned()),
        }
        if finding.remedies().len() > 1 {
            plan.notes.push(format!(
                "This is option {option} of {}. The safest come first.",
                finding.remedies().len()
            ));
        }
        if remedy.may_lose_data() {
            plan.loses_data_of = remedy.steps.iter().flat_map(|step| step.action.indexes()).collect();
            // A remedy that names no index, such as switching lifecycle policies on, still needs a typed word.
            if plan.loses_data_of.is_empty() {
                plan.loses_data_of.insert("_all".to_owned());
            }
        }
        Ok(plan)
    }

    async fn step_of(&self, action: &Action, why: &str, risk: Risk) -> Result<Step> {
        let request = action.request(None).filter(|request| request.names_left_out == 0);
        let request =
            request.ok_or_else(|| refusal("A name in this remedy cannot be written in a request."))?;
        let call = Call::new(request.method, request.uri, request.body);
        if matches!(action, Action::Look(_)) {
            return Ok(Step::new(Act::ByHand { look: call.uri }, why));
        }
        let is_final = matches!(risk, Risk::Irreversible | Risk::MayLoseData);
        let Some((target, after)) = target_of(action) else {
            return Ok(Step {
                undo: Some(undo_by_hand(action, is_final).to_owned()),
                ..Step::new(Act::Request(call), why)
            });
        };
        let step = self.step_that_changes(call, target, after, why).await?;
        let undo = if is_final {
            Some("That is put back only if the run stops before its last step.".to_owned())
        } else {
            step.undo.clone()
        };
        Ok(Step { undo, ..step })
    }
}

fn chosen(finding: &Finding, option: usize) -> Result<&Remedy> {
    let remedies = finding.remedies();
    if remedies.is_empty() {
        let advice = if finding.check == Check::UnfinishedRuns {
            ""
        } else {
            "Triage has no request to suggest for it. "
        };
        return Err(refusal(format!("{}. {advice}{}", finding.summary, finding.cause)));
    }
    let unknown = || {
        Error::new(
            Code::BadParameter,
            format!(
                "There is no option {option}. The finding has {}, counted from 1.",
                count(remedies.len(), "option")
            ),
        )
    };
    option.checked_sub(1).and_then(|position| remedies.get(position)).ok_or_else(unknown)
}

fn not_listed(id: &str, report: &Report) -> Error {
    let others =
        Vec::from_iter(report.findings.iter().map(|finding| format!("{} ({})", finding.id, finding.summary)));
    let now = if others.is_empty() {
        format!("{}.", report.headline())
    } else {
        format!("It lists {}.", some_of(others))
    };
    Error::not_found(format!("Triage does not list [{}] now. {now}", excerpt(id)))
}

/// Returns what an action changes, if that can be put back, with the values that it writes, if those are known.
fn target_of(action: &Action) -> Option<(Target, Option<Values>)> {
    let each = |indexes: &Indexes, value: Value| {
        Some(indexes.iter().map(|index| (index.clone(), value.clone())).collect())
    };
    Some(match action {
        Action::ChangeClusterSettings(changes) => {
            let settings =
                changes.iter().map(|change| (change.layer.to_owned(), change.name.clone())).collect();
            let written = as_stored(&action.request(None)?.body?);
            (Target::ClusterSettings { settings }, Some([("cluster".to_owned(), written)].into()))
        }
        Action::ChangeIndexSettings { indexes, values, .. } => (
            Target::IndexSettings { indexes: indexes.clone(), names: values.keys().cloned().collect() },
            each(indexes, as_stored(&json!(values))),
        ),
        Action::Open(indexes) => {
            (Target::IndexStates { indexes: indexes.clone() }, each(indexes, "open".into()))
        }
        Action::Close(indexes) => {
            (Target::IndexStates { indexes: indexes.clone() }, each(indexes, "close".into()))
        }
        Action::Restore(restore) if matches!(restore.rename, Some(Rename::WithPrefix(_))) => {
            (Target::NewIndexes { indexes: restore.targets() }, None)
        }
        Action::SetWriteIndex { alias, .. } | Action::PointAlias { alias, .. } => {
            (Target::Alias { name: alias.clone() }, None)
        }
        Action::PutTemplate { route, name, .. } => {
            (Target::Template { route: (*route).to_owned(), name: name.clone() }, None)
        }
        Action::ClearVotingExclusions => {
            (Target::VotingExclusions, Some([("cluster".to_owned(), json!([]))].into()))
        }
        _ => return None,
    })
}

fn undo_by_hand(action: &Action, is_final: bool) -> &'static str {
    match action {
        Action::StartDetector(_) => "Stop the detector by hand.",
        Action::AttachPolicy { .. } => {
            "Remove the policy by hand. That does not bring back what it has deleted by then."
        }
        Action::TakeSnapshot { .. } => "Delete the snapshot by hand. masthand deletes no backup.",
        Action::MoveShards(_) => "The cluster may move them back when it evens out its shards.",
        _ if is_final => "This cannot be undone.",
        _ => "This leaves nothing to undo.",
    }
}
