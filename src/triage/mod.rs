//! Triage: facts about a cluster go in, and ranked findings come out. Only `facts` talks to the
//! cluster, and it changes nothing.

pub mod capture;
mod case;
pub mod change;
mod check;
mod checks;
pub mod facts;
pub mod gates;
pub mod remedy;
mod report;
#[cfg(test)]
pub mod testing;
pub mod words;

use std::time::Duration;

use case::Case;
pub use check::Check;
pub use checks::disk::{room_before_high_watermark, room_for_shards, watermark_passed};
pub use checks::routine::{stage, stage_of_recovery};
pub use checks::trends::{DiskOutlook, disk_outlooks};
pub use checks::writes::tally as write_tally;
use facts::ClusterFacts;
pub use remedy::Fix;
use report::ReportBuilder;
pub use report::{
    Coverage, Finding, InProgress, MISSING_NODES, Mute, Muted, RECOVERING, Report, Scope, Severity, Status,
    UNREACHABLE, USUAL_PATIENCE,
};

use crate::time::Time;

/// How long a task may run before it counts as stuck, unless the caller says otherwise.
pub const STUCK_AFTER: Duration = Duration::from_secs(300);

/// Whether someone has said that nodes are about to stop, by switching allocation off or with a maintenance window.
pub fn is_restarting(facts: &ClusterFacts, mutes: &[Mute]) -> bool {
    let is_maintenance = |mute: &Mute| {
        matches!(mute.scope, Scope::Maintenance { .. }) && !mute.has_expired(Time::at(facts.gathered_at))
    };
    facts.is_allocation_switched_off() || mutes.iter().any(is_maintenance)
}

/// Runs every check. The same facts always give the same report.
pub fn examine(facts: &ClusterFacts, stuck: Duration, mutes: &[Mute]) -> Report {
    let case = Case::new(facts, stuck);
    let mut report = ReportBuilder::default();
    for check in Check::all() {
        report.begin(check);
        if let Err(error) = checks::run(check, &case, &mut report) {
            report.unread(&error);
        }
    }
    report.revise_findings(|finding| {
        checks::streams::suspects::name_the_change(&case, finding);
        checks::top_clients::name_them(&case, finding);
        checks::routine::put_down_to_a_restart(&case, is_restarting(facts, mutes), finding);
    });
    report.revise_advice(|advice| checks::top_clients::name_them(&case, advice));
    report.finish(facts, mutes)
}
