//! Routine work, such as a rolling restart. What it brings about needs nobody while it gets on and hurts no client.

use std::collections::BTreeMap;

use serde::Serialize;

use super::finding::{Finding, Work};
use crate::time::{MINUTE, span};
use crate::triage::facts::watched::Watched;

pub const USUAL_PATIENCE: i64 = 10 * MINUTE;
/// Clients' writes wait for an election, and fail only after a minute.
const PATIENCE_FOR_A_HANDOVER: i64 = 15_000;
const PATIENCE_FOR_A_BLACKOUT: i64 = 2 * MINUTE;

#[derive(Serialize)]
pub struct InProgress {
    #[serde(flatten)]
    pub finding: Finding,
    /// This says what is being done, such as `a rolling restart`.
    pub work: &'static str,
}

/// How far each piece of work has come, by the key under which the watcher follows it.
pub type Stages = BTreeMap<String, String>;

impl Work {
    /// A restart goes through several findings, and they all share its progress.
    pub const RESTART_KEY: &'static str = "restart";

    fn title(self) -> &'static str {
        match self {
            Self::Restart | Self::Handover | Self::Blackout | Self::Strain => "a rolling restart",
            Self::Recovery => "a recovery",
            Self::Drain => "a drain",
            Self::Shrink => "a shrink",
            Self::Restore => "a restore",
        }
    }

    /// Whether it would leave the cluster at risk if it had been abandoned, which one look cannot rule out.
    fn needs_watching(self) -> bool {
        matches!(self, Self::Restart | Self::Handover | Self::Recovery)
    }
}

/// Moves to `in_progress` each finding of work that is known to be getting on, and returns the others.
/// `watched` is `None` unless a watcher is running.
pub fn set_aside(
    findings: Vec<Finding>,
    watched: Option<&Watched>,
    now: i64,
    in_progress: &mut Vec<InProgress>,
    stages: &mut Stages,
) -> Vec<Finding> {
    let mut kept = Vec::new();
    for mut finding in findings {
        let Some((work, stage)) = finding.work.take() else {
            kept.push(finding);
            continue;
        };
        let key = if work == Work::Restart { Work::RESTART_KEY } else { &finding.id };
        let progress = watched.and_then(|watched| watched.progress.get(key));
        let stalled_for = progress
            .filter(|progress| progress.stages.contains(&stage))
            .map_or(0, |progress| now - progress.at);
        let mut patience = watched.and_then(|watched| watched.patience_for_work).unwrap_or(USUAL_PATIENCE);
        match work {
            Work::Handover => patience = patience.min(PATIENCE_FOR_A_HANDOVER),
            Work::Blackout => patience = patience.min(PATIENCE_FOR_A_BLACKOUT),
            _ => {}
        }
        stages.insert(key.to_owned(), stage);

        let title = work.title();
        let doubt = if stalled_for >= patience {
            finding.is_overdue = true;
            format!("This is part of {title}, which has made no progress for {}.", span(stalled_for))
        } else if watched.is_none() && work.needs_watching() {
            format!(
                "This looks like work in progress: {title}. Only the watcher can tell whether it is getting on."
            )
        } else {
            finding.trim();
            in_progress.push(InProgress { finding, work: title });
            continue;
        };
        finding.evidence.shift_insert(0, doubt);
        kept.push(finding);
    }
    kept
}
