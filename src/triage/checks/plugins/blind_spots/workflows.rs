//! Monitors that fail inside a workflow. Each failure leaves an `AUDIT` alert for ever, and a good run
//! may leave nothing, so that a failure is over has to be worked out.

use super::Sources;
use super::monitors::{add_failure, passed_its_dry_run, reason};
use crate::cluster::alerts::{AlertExample, AlertGroup};
use crate::time::{HOUR, span};
use crate::triage::case::Case;
use crate::triage::facts::plugins::alerting::{Audits, source_of};
use crate::triage::report::{Finding, ReportBuilder};

/// A run that began less than this long ago may not have written its alert yet.
const RUN_TIME: i64 = 10_000;
/// A workflow on a cron schedule is taken to run at least daily.
const A_DAY_AND_A_BIT: i64 = 25 * HOUR;

enum Verdict {
    StillFails,
    Mended,
    /// Nothing shows whether the workflow has run since.
    LongAgo,
}

pub fn check<'a>(case: &Case<'a>, sources: &Sources<'a>, report: &mut ReportBuilder) {
    let alerting = &case.facts.plugins.alerting;
    let Some(audits) = report.read(&alerting.audits) else { return };
    for failures in audits.failures.iter().filter(|failures| !alerting.has_stopped(failures)) {
        let Some(last) = failures.newest.first() else { continue };
        let failed_at = last.start.unwrap_or(case.now);
        let workflow =
            alerting.workflow(&failures.workflow_id).map_or(&failures.workflow_id, |workflow| &workflow.name);
        let monitor = source_of(failures);
        let when = format!("in the workflow {workflow}, {} ago", span(case.now.saturating_sub(failed_at)));
        match judge(case, audits, failures, last, failed_at) {
            Verdict::Mended => {}
            Verdict::LongAgo => report.remarks.push(format!("The monitor {monitor} last failed {when}.")),
            Verdict::StillFails => {
                let evidence = format!(
                    "Only the AUDIT alert {} records it, and those are not listed by default.",
                    last.id
                );
                let failure =
                    Finding::warning(format!("The monitor {monitor} failed {when}"), reason(failures));
                add_failure(case, sources, report, failures, failure.shown_by([evidence]));
            }
        }
    }
}

fn judge(
    case: &Case,
    audits: &Audits,
    failures: &AlertGroup,
    last: &AlertExample,
    failed_at: i64,
) -> Verdict {
    let alerting = &case.facts.plugins.alerting;
    let is_edited =
        alerting.monitor(&failures.monitor_id).is_some_and(|monitor| monitor.updated > Some(failed_at));
    if is_edited || passed_its_dry_run(alerting, failures) || has_triggered_since(audits, failures, last) {
        return Verdict::Mended;
    }
    let interval = alerting.workflow(&failures.workflow_id).and_then(|workflow| workflow.interval);
    // After this long a whole later run has ended, and a broken monitor would have failed again.
    let next_run_over =
        interval.map(|interval| failed_at.saturating_add(interval.saturating_mul(3) / 2 + RUN_TIME));
    let scheduler = alerting.scheduler.optional();
    match (scheduler.and_then(|scheduler| scheduler.last_run(&failures.workflow_id)), next_run_over) {
        (Some(last_run), _) if last_run <= failed_at => Verdict::StillFails,
        (Some(last_run), _) if case.now.saturating_sub(last_run) > RUN_TIME => Verdict::Mended,
        (Some(last_run), Some(over)) if last_run > over => Verdict::Mended,
        (Some(_), _) => Verdict::StillFails,
        (None, Some(over)) if case.now > over => Verdict::LongAgo,
        (None, None) if failed_at < case.now.saturating_sub(A_DAY_AND_A_BIT).min(case.since) => {
            Verdict::LongAgo
        }
        (None, _) => Verdict::StillFails,
    }
}

/// Another trigger of the monitor can fire in the very run in which one fails, so that run does not count.
fn has_triggered_since(audits: &Audits, failures: &AlertGroup, last: &AlertExample) -> bool {
    let of_monitor = audits.since_failures.iter().filter(|other| other.monitor_id == failures.monitor_id);
    of_monitor.filter_map(|other| other.newest.first()).any(|alert| {
        let is_other_run = alert.execution_id.is_none() || alert.execution_id != last.execution_id;
        alert.error.is_none() && alert.start > last.start && is_other_run
    })
}

#[cfg(test)]
mod tests {
    use crate::triage::checks::plugins::testing::*;

    /// The workflow runs every ten minutes, and its monitor last failed this many minutes ago.
    fn failed(minutes: i64) -> ClusterFacts {
        let mut facts = with_workflow();
        let mut audit = facts.alerts("AUDIT", Some("no such field"), minutes);
        audit.workflow_id = "w".to_owned();
        facts.plugins.alerting.audits.edit().failures.push(audit);
        facts
    }

    #[test]
    fn a_failure_lasts_until_a_later_run_has_ended() {
        let mut facts = failed(10);
        facts.last_ran("w", 11);
        facts.only_finding("blind_spots", "failed in the workflow nightly, 10 min ago");
        facts.last_ran("w", 0);
        facts.only_finding("blind_spots", "no such field");
        facts.last_ran("w", 1);
        facts.is_quiet("blind_spots");

        let mut facts = failed(30);
        facts.last_ran("w", 0);
        facts.is_quiet("blind_spots");
    }

    #[test]
    fn without_the_time_of_the_last_run_the_schedule_decides() {
        failed(12).only_finding("blind_spots", "no such field");
        failed(20).is_quiet("blind_spots");
        for (minutes, findings) in [(20, 1), (26 * 60, 0)] {
            let mut on_cron = failed(minutes);
            on_cron.workflow().interval = None;
            assert_eq!(on_cron.report().findings.len(), findings);
        }
    }

    #[test]
    fn a_good_alert_ends_a_failure_unless_it_is_of_the_same_run() {
        let mut facts = failed(5);
        let good = facts.alerts("AUDIT", None, 4);
        facts.plugins.alerting.audits.edit().since_failures.push(good);
        facts.is_quiet("blind_spots");
        let audits = &mut facts.plugins.alerting.audits.edit();
        audits.since_failures[0].newest[0].execution_id = audits.failures[0].newest[0].execution_id.clone();
        facts.only_finding("blind_spots", "no such field");
    }

    #[test]
    fn a_failure_ends_with_its_monitor_or_its_workflow() {
        let endings: [fn(&mut ClusterFacts); 5] = [
            |facts| facts.plugins.alerting.monitors.edit().clear(),
            |facts| facts.plugins.alerting.workflows.edit().clear(),
            |facts| facts.workflow().enabled = false,
            |facts| facts.workflow().members = vec!["another".to_owned()],
            |facts| facts.monitor().updated = Some(facts.gathered_at),
        ];
        for end in endings {
            let mut facts = failed(5);
            end(&mut facts);
            facts.is_quiet("blind_spots");
        }
    }

    #[test]
    fn a_monitor_that_cannot_be_listed_is_not_taken_for_deleted() {
        let mut facts = failed(5);
        facts.plugins.alerting.monitors = refused();
        facts.plugins.alerting.workflows = refused();
        facts.only_finding("blind_spots", "no such field");
    }
}
