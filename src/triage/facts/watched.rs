//! The facts that take time to learn, and that only the watcher has. Times are epoch milliseconds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::deviation::Deviation;
use crate::core::gap::Unmet;
use crate::time::MINUTE;
use crate::triage::change::Change;
use crate::triage::check::Check;

const STAGES_REMEMBERED: usize = 32;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Watched {
    /// The name of each node that has been in the cluster lately, by its ID.
    pub node_names: BTreeMap<String, String>,
    /// When a cluster manager was elected, within the last hour.
    pub elections: Vec<i64>,
    pub silences: Vec<Silence>,
    pub deviations: Vec<Deviation>,
    /// Why the canary did not come through, if it is switched on and did not.
    pub canary_failure: Option<String>,
    /// How writes fared in each of the last samples, the oldest first.
    pub recent_writes: Vec<WriteTally>,
    /// The keys are the nodes' names.
    pub disk_trends: BTreeMap<String, DiskTrend>,
    pub runbooks: Vec<RunbookResult>,
    pub failing_receivers: Vec<FailingReceiver>,
    /// Why the watcher's own requests are refused, if all of them are.
    pub refusal: Option<String>,
    /// Since when each of the watcher's checks has seen less than everything.
    pub blind_since: BTreeMap<Check, i64>,
    pub store_failure: Option<String>,
    /// Whether the watcher knows only one address of the cluster, and so is blind while that node is down.
    pub has_one_address: bool,
    /// How routine work is getting on. The keys are those of a report's `stages`.
    pub progress: BTreeMap<String, Progress>,
    /// Routine work overruns when it has made no progress for this long.
    pub patience_for_work: Option<i64>,
    /// Why some kinds of change could not be looked for. That is no gap in anyone else's triage, so it is not stored.
    #[serde(skip)]
    pub unseen_changes: Vec<String>,
    /// The journal has these changes already, and fills them in for each report. They are the recent ones, and those of open findings.
    #[serde(skip)]
    pub changes: Vec<Change>,
    /// It also says when each open finding began, by its ID.
    #[serde(skip)]
    pub opened: BTreeMap<String, i64>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Progress {
    /// These are the last stages that it has been at. A return to one, as of a node that keeps crashing, is no progress.
    pub stages: Vec<String>,
    /// When it reached the last of them.
    pub at: i64,
    pub last_seen: i64,
}

impl Watched {
    /// Takes in the stages that a sample showed. Work is forgotten only after a minute, because one sample may miss it.
    pub fn follow_work(&mut self, stages: &BTreeMap<String, String>, now: i64) {
        for (key, stage) in stages {
            let progress = self.progress.entry(key.clone()).or_default();
            if !progress.stages.contains(stage) {
                progress.stages.drain(..progress.stages.len().saturating_sub(STAGES_REMEMBERED));
                progress.stages.push(stage.clone());
                progress.at = now;
            }
            (progress.at, progress.last_seen) = (progress.at.min(now), now);
        }
        self.progress.retain(|_, progress| (0..=MINUTE).contains(&(now - progress.last_seen)));
    }

    /// Removes what runbooks' steps answered, which may quote documents.
    pub fn forget_outputs(&mut self) {
        for unmet in self.runbooks.iter_mut().flat_map(|runbook| &mut runbook.unmet) {
            unmet.actual = "something else".to_owned();
        }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct WriteTally {
    pub failed: u64,
    pub total: u64,
}

/// An index or a series that has gone without documents for much longer than it ever did.
#[derive(Clone, Serialize, Deserialize)]
pub struct Silence {
    pub stream: String,
    pub length: i64,
    pub longest_pause: i64,
    /// For how long it was seen to take documents.
    pub habit: i64,
    /// Whether it was a live feed that never paused, which takes only minutes to know.
    #[serde(default)]
    pub is_busy: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct DiskTrend {
    /// The bytes by which its use grows from one day to the next, after that day's deletions.
    pub daily_growth: i64,
    /// The most bytes that it held in the last day.
    pub peak: i64,
    /// The bytes between its lowest and its highest use, on a usual day.
    pub daily_swing: i64,
    /// How long a record this rests on.
    pub observed: i64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RunbookResult {
    pub name: String,
    pub is_critical: bool,
    pub unmet: Vec<Unmet>,
    /// Why some of its expectations could not be judged.
    pub unjudged: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FailingReceiver {
    pub name: String,
    pub since: i64,
    pub reason: String,
    pub waiting: usize,
    /// Whether a critical finding is among the messages that wait.
    pub misses_critical: bool,
}
