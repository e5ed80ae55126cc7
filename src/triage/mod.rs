//! Triage: facts about a cluster in, ranked findings out. Each check is a module and a line in
//! [`CHECKS`]. Nothing here talks to the cluster, and no fix is ever run.

mod alerts;
mod anomalies;
mod blind_spots;
mod blocks;
mod capacity;
mod disk;
pub mod facts;
mod fix;
mod membership;
mod pressure;
mod report;
mod snapshots;
mod tasks;
mod timeline;
mod unassigned;
mod words;

use std::time::Duration;

use report::{Cluster, ReportBuilder};
pub use report::{Finding, Report, Severity, Status};

use crate::core::error::{Error, Result};
use crate::triage::facts::ClusterFacts;

/// What the checks are given.
pub struct Case<'a> {
    pub vitals: &'a ClusterFacts,
    /// Epoch milliseconds.
    pub now: i64,
    pub since: i64,
    /// How long a task may run before it counts as stuck.
    pub stuck: Duration,
}

/// A check that fails is listed as not checked, along with whatever it found before.
type Check = fn(&Case, &mut ReportBuilder) -> Result<()>;

/// Among findings of one severity this is the order, with causes before their effects.
const CHECKS: [(&str, Check); 16] = [
    ("cluster", membership::check),
    ("blocks", blocks::check),
    ("unassigned_shards", unassigned::check),
    ("disk", disk::check),
    ("breakers", pressure::breakers),
    ("rejections", pressure::rejections),
    ("heap", pressure::heap),
    ("shard_limit", capacity::shards),
    ("field_limit", capacity::fields),
    ("pending_tasks", tasks::pending),
    ("stuck_tasks", tasks::stuck),
    ("snapshots", snapshots::check),
    ("alerts", alerts::check),
    ("anomalies", anomalies::check),
    ("blind_spots", blind_spots::check),
    ("timeline", timeline::check),
];

pub fn examine(case: &Case) -> Report {
    let mut sheet = ReportBuilder::default();
    for (name, check) in CHECKS {
        sheet.check = name;
        if let Err(error) = check(case, &mut sheet) {
            sheet.could_not_check(&error);
        }
    }
    let cluster = case.vitals.health.as_ref().ok().map(|health| Cluster {
        name: health.cluster_name.clone(),
        health: health.status.clone(),
        nodes: health.number_of_nodes,
    });
    sheet.into_report(cluster)
}

/// A fact that a check cannot do without.
fn known<T>(fact: &Result<T>) -> Result<&T> {
    fact.as_ref().map_err(Error::clone)
}
