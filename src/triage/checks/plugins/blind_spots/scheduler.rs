//! Whether Alerting runs its monitors at all, and on time.

use std::collections::BTreeSet;

use crate::core::gap::Gap;
use crate::triage::case::Case;
use crate::triage::checks::plugins::{is_off, switch_on};
use crate::triage::facts::Fact;
use crate::triage::facts::plugins::alerting::Scheduler;
use crate::triage::remedy::Risk;
use crate::triage::report::{Finding, ReportBuilder};
use crate::triage::words::count;

const SWITCH: &str = "plugins.scheduled_jobs.enabled";

pub fn check(case: &Case, report: &mut ReportBuilder) {
    let fact = &case.facts.plugins.alerting.scheduler;
    if matches!(fact, Fact::NotApplicable) {
        let sentence = "Whether monitors are being run: the Alerting plugin is not installed.";
        return report.gap(Gap::PluginAbsent(sentence.to_owned()));
    }
    if fact.optional().map_or(is_off(&case.facts.settings, SWITCH), |scheduler| !scheduler.enabled) {
        switched_off(case, report);
    } else if let Some(scheduler) = report.read(fact) {
        late_jobs(case, scheduler, report);
    }
}

fn switched_off(case: &Case, report: &mut ReportBuilder) {
    let alerting = &case.facts.plugins.alerting;
    let running = alerting.running_monitors();
    let finding = Finding::critical(
        "Scheduled jobs are switched off, so no monitor runs",
        format!("{SWITCH} is false."),
    )
    .about(running.values().map(|monitor| &monitor.name))
    .fixed_by([switch_on(Risk::Reversible, &case.facts.settings, SWITCH, "Switches them on again.")]);
    if running.is_empty() && alerting.monitors.complete().is_some() {
        report.advise(SWITCH, finding);
    } else {
        report.add(SWITCH, finding);
    }
}

fn late_jobs(case: &Case, scheduler: &Scheduler, report: &mut ReportBuilder) {
    if scheduler.node_counts.failed > 0 {
        let nodes = count(scheduler.node_counts.failed, "node");
        report.gap(Gap::Skipped(format!("Alerting's statistics lack {nodes}, whose monitors may be late.")));
    }
    let late: BTreeSet<_> =
        scheduler.jobs().filter(|(_, job)| !job.running_on_time).map(|(id, _)| id).collect();
    if late.is_empty() {
        return;
    }
    let alerting = &case.facts.plugins.alerting;
    let names = late.iter().map(|id| match (alerting.monitor(id), alerting.workflow(id)) {
        (Some(monitor), _) => monitor.name.as_str(),
        (_, Some(workflow)) => workflow.name.as_str(),
        _ => id,
    });
    let cause = "The scheduler reports running_on_time=false. The node that runs them may be overloaded.";
    let summary = format!("{} did not run on time", count(late.len(), "monitor"));
    report.add("late monitors", Finding::warning(summary, cause).about(names));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::triage::checks::plugins::testing::*;
    use crate::triage::report::{Severity, Status};

    #[test]
    fn statistics_that_fail_or_lack_a_node_rule_out_ok() {
        let mut facts = monitored();
        facts.is_quiet("blind_spots");
        facts.scheduler().node_counts.failed = 1;
        assert_eq!(facts.report().status, Status::Unknown);
        facts.plugins.alerting.scheduler = refused();
        facts.set(SWITCH, "true");
        assert_eq!(facts.report().status, Status::Unknown);
        facts.set(SWITCH, "false").only_finding("blind_spots", "switched off");
    }

    #[test]
    fn switching_jobs_off_is_critical_only_if_a_monitor_should_run() {
        let mut facts = monitored();
        facts.scheduler().enabled = false;
        assert_eq!(facts.only_finding("blind_spots", "errors").severity, Severity::Critical);
        facts.monitor().enabled = false;
        facts.advice("blind_spots", "switched off");
    }

    #[test]
    fn a_late_workflow_is_named() {
        let mut facts = with_workflow();
        facts.last_ran("w", 0).running_on_time = false;
        facts.only_finding("blind_spots", "nightly");
    }
}
