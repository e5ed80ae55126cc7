//! Whether a fix has worked. It has only when its finding is gone, and no other has taken its place.

use std::time::Duration;

use super::{Execution, USUAL_PATIENCE};
use crate::core::error::{Code, Error, Result};
use crate::repair::planning::Goal;
use crate::triage::facts::layout::Layout;
use crate::triage::remedy::Outcome;
use crate::triage::{Coverage, Finding, RECOVERING, Report, stage_of_recovery};

/// The cluster looks at its disks only every 30 seconds.
const PATIENCE: Duration = Duration::from_secs(45);
/// The watcher needs a few samples to see that a stream has recovered.
const PATIENCE_WITH_THE_WATCHER: Duration = Duration::from_secs(120);
/// One look can fall between two failures.
const CLEAN_LOOKS: usize = 2;

/// Returns why the goal has not been reached, unless it has.
fn obstacle(goal: &Goal, report: &Report, coverage: &Coverage) -> Option<String> {
    let own = &goal.finding;
    let is_the_same = |other: &&Finding| other.id == own.id || other.folded_ids.contains(&own.id);
    if let Some(finding) = report.all_findings().chain(&report.advice).find(is_the_same) {
        return Some(format!("The finding is still there: {}.", finding.summary));
    }
    let is_a_successor = |other: &&Finding| {
        let is_new = !goal.known.contains(&other.id) || other.has_root(RECOVERING);
        is_new
            && (own.folded_ids.contains(&other.id)
                || other.subjects.iter().any(|subject| own.is_about(subject)))
    };
    if let Some(finding) = report.all_findings().find(is_a_successor) {
        return Some(format!("The finding has given way to another: {}.", finding.summary));
    }
    let gaps = report.gaps.get(&own.check).map_or(&[][..], Vec::as_slice);
    let has_new_gap = gaps.len() > goal.gaps && gaps.iter().any(|gap| gap.may_hide_results());
    let is_hidden = has_new_gap || coverage.may_hide(own, &goal.coverage, report);
    is_hidden.then(|| {
        let reason = gaps
            .first()
            .map(ToString::to_string)
            .or(report.not_checked.first().map(|gap| gap.reason.clone()));
        format!("It cannot be seen whether the finding is gone. {}", reason.unwrap_or_default())
    })
}

impl Execution<'_> {
    pub(super) async fn await_cure(&mut self, goal: &Goal) -> Result<String> {
        let mut wait = self.wait(match goal.outcome {
            _ if !self.run.plan.changes_anything() => USUAL_PATIENCE,
            Outcome::FindingRemains | Outcome::PartRemains(_) => Duration::ZERO,
            Outcome::FindingIsGone if goal.finding.check.needs_the_watcher() => PATIENCE_WITH_THE_WATCHER,
            Outcome::FindingIsGone => PATIENCE,
        });
        let mut clean_looks = 0;
        while clean_looks < CLEAN_LOOKS {
            let (report, coverage) = self.repairs.surroundings.look().await;
            let Some(obstacle) = obstacle(goal, &report, &coverage) else {
                clean_looks += 1;
                continue;
            };
            clean_looks = 0;
            let stage = stage_of_recovery(&Layout::read(self.repairs.session).await.facts);
            self.go_on(&mut wait, Some(stage), obstacle.clone()).await.map_err(|error| match error.code {
                Code::Timeout if self.run.plan.changes_anything() => {
                    Error::new(Code::Failed, format!("It was applied. {obstacle}"))
                }
                _ => error,
            })?;
        }
        Ok("The finding is gone.".to_owned())
    }
}
