//! Alerts that are firing, as one finding for each monitor or workflow.

use std::cmp::Reverse;

use indexmap::{IndexMap, IndexSet};
use jiff::Timestamp;

use super::log_lines;
use crate::cluster::alerts::{AlertExample, AlertGroup};
use crate::core::error::Result;
use crate::time::span;
use crate::triage::case::Case;
use crate::triage::facts::plugins::alerting::{is_firing, source_of};
use crate::triage::remedy::{Action, Outcome, Remedy, Risk};
use crate::triage::report::{Finding, ReportBuilder, Severity};
use crate::triage::words::{count, shortened, some_of};

pub fn check(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let alerting = &case.facts.plugins.alerting;
    let Some(open) = report.read(&alerting.open_alerts) else { return Ok(()) };
    // The error of a monitor that has been disabled is over, and a remark of another check.
    let is_current = |alerts: &&AlertGroup| alerts.state == "ACTIVE" || !alerting.has_stopped(alerts);
    let mut firing: Vec<_> = open.iter().filter(|alerts| is_firing(alerts)).filter(is_current).collect();
    firing.sort_by_key(|alerts| (&alerts.severity, failed_action(alerts).is_none(), Reverse(alerts.count)));

    let mut by_source: IndexMap<_, Vec<&AlertGroup>> = IndexMap::new();
    for alerts in firing {
        let id = if alerts.monitor_id.is_empty() { &alerts.workflow_id } else { &alerts.monitor_id };
        by_source.entry((id, source_of(alerts))).or_default().push(alerts);
    }
    for ((id, source), groups) in by_source {
        let lines = log_lines::evidence(case, report, id);
        report.add(format!("alerts of {id} {source}"), finding(case, source, &groups, lines));
    }

    let acknowledged: IndexSet<_> =
        open.iter().filter(|alerts| alerts.state == "ACKNOWLEDGED").map(source_of).collect();
    if !acknowledged.is_empty() {
        report.remarks.push(format!("Acknowledged, but not over: {}.", some_of(acknowledged)));
    }
    Ok(())
}

/// A workflow's alert stays `ACTIVE` when its action fails, so the state does not tell.
fn failed_action(alerts: &AlertGroup) -> Option<&str> {
    alerts.newest.iter().find(|alert| alert.action_failed)?.error.as_deref()
}

fn finding(case: &Case, source: &str, groups: &[&AlertGroup], log_lines: Vec<String>) -> Finding {
    let total = groups.iter().fold(0, |total: usize, alerts| total.saturating_add(alerts.count as usize));
    let triggers: IndexSet<_> = groups
        .iter()
        .map(|alerts| format!("\"{}\" (severity {})", alerts.trigger_name, alerts.severity))
        .collect();
    let mut summary = format!("{source}: {}", count(total, "active alert"));
    let mut cause = format!("Triggered by {}.", some_of(triggers));
    if let Some(error) = groups.iter().find_map(|alerts| failed_action(alerts)) {
        summary += ", and nobody was told";
        cause += &format!(" Its notification was not sent. {}", shortened(error));
    }

    if let Some(alerts) =
        groups.iter().find(|alerts| case.facts.plugins.alerting.is_orphaned(case.facts, alerts))
    {
        return left_by_deleted_monitor(&alerts.monitor_id, summary, &cause).about([source]);
    }
    let mut evidence = Vec::new();
    let stopped = groups.iter().find(|alerts| case.facts.plugins.alerting.has_stopped(alerts));
    if stopped.is_some() {
        evidence.push("What raised it no longer runs, so it will not end by itself.".to_owned());
    }
    let examples: Vec<_> = groups.iter().flat_map(|alerts| &alerts.newest).collect();
    let first_start = groups.iter().filter_map(|alerts| alerts.first_start).min();
    match (&examples[..], first_start) {
        ([only], _) if total == 1 => evidence.push(described(case, only)),
        (_, Some(start)) => {
            let time = Timestamp::from_millisecond(start).unwrap_or_default();
            evidence
                .push(format!("The first began {} ago, at {time:.0}", span(case.now.saturating_sub(start))));
        }
        _ => {}
    }
    evidence.extend(log_lines);
    evidence.extend(examples.iter().take(3).map(|alert| described(case, alert)));

    let severity = Severity::critical_if(groups.iter().any(|alerts| alerts.severity == "1"));
    let fixes = stopped.map(|alerts| acknowledgements(alerts, total)).unwrap_or_default();
    Finding::new(severity, summary, cause).about([source]).shown_by(evidence).fixed_by(fixes)
}

fn left_by_deleted_monitor(monitor_id: &str, summary: String, triggers: &str) -> Finding {
    let cause = format!(
        "Its monitor was deleted, so nothing will end them, and they say nothing about the present. {triggers}"
    );
    let why =
        "Deletes these alerts. A request to acknowledge them would hang, because their monitor is gone.";
    Finding::warning(format!("{summary} of a deleted monitor"), cause).fixed_by([Remedy::new(
        Risk::MayLoseData,
        Action::DeleteAlerts(monitor_id.to_owned()),
        why,
    )])
}

fn described(case: &Case, alert: &AlertExample) -> String {
    let mut line = format!("Alert {} has been active", alert.id);
    if let Some(start) = alert.start {
        line += &format!(" for {}", span(case.now.saturating_sub(start)));
    }
    if !alert.bucket_keys.is_empty() {
        line += &format!(", on {}", some_of(&alert.bucket_keys));
    }
    line
}

/// `total` counts the alerts of all of the monitor's triggers. The plugin's own route needs the ID of each.
fn acknowledgements(alerts: &AlertGroup, total: usize) -> Vec<Remedy> {
    let is_workflow = alerts.monitor_id.is_empty();
    let owner_id = if is_workflow { &alerts.workflow_id } else { &alerts.monitor_id };
    let alert_ids: Vec<_> = alerts.newest.iter().map(|alert| alert.id.clone()).collect();
    let why =
        |number| format!("Acknowledges {number} of {total}. Do so once you know that the trouble is over.");
    let mut remedies = Vec::new();
    let left = total.saturating_sub(alert_ids.len());
    if left > 0 {
        let action = Action::AcknowledgeAllAlerts { owner_id: owner_id.clone(), is_workflow };
        remedies.push(Remedy::new(Risk::Irreversible, action, why(total)));
    }
    let why = why(alert_ids.len());
    let action = Action::AcknowledgeAlerts { owner_id: owner_id.clone(), is_workflow, alert_ids };
    remedies
        .push(Remedy::new(Risk::Irreversible, action, why).ending_with(Outcome::leaving(left, "more alert")));
    remedies
}

#[cfg(test)]
mod tests {
    use crate::core::gap::Gap;
    use crate::triage::checks::plugins::testing::*;
    use crate::triage::report::{Severity, Status};

    #[test]
    fn a_severity_1_alert_whose_action_failed_is_critical() {
        let mut facts = monitored();
        facts.raise("ERROR", Some(FAILED_ACTION)).severity = "1".to_owned();
        let finding = facts.only_finding("alerts", "nobody was told");
        assert_eq!(finding.severity, Severity::Critical);
        assert!(finding.cause.contains("no such channel"));

        facts.open_alerts()[0].severity = "3".to_owned();
        assert_eq!(facts.only_finding("alerts", "nobody was told").severity, Severity::Warning);
        facts.monitor().enabled = false;
        facts.is_quiet("alerts");
    }

    #[test]
    fn a_workflows_alert_whose_action_failed_says_so_although_it_is_active() {
        let mut facts = with_workflow();
        let alerts = facts.raise("ACTIVE", Some(FAILED_ACTION));
        alerts.monitor_id.clear();
        alerts.workflow_id = "w".to_owned();
        assert!(facts.only_finding("alerts", "nobody was told").fix.is_empty());
    }

    #[test]
    fn the_id_outlasts_a_change_of_count_and_state() {
        let mut facts = monitored();
        facts.raise("ACTIVE", None);
        let id = facts.only_finding("alerts", "1 active alert").id;
        facts.raise("ERROR", Some(FAILED_ACTION)).count = 249;
        assert_eq!(facts.only_finding("alerts", "250 active alerts").id, id);
    }

    #[test]
    fn the_alerts_of_a_deleted_monitor_say_so_and_can_be_cleared() {
        let mut facts = monitored();
        let alerts = facts.raise("ACTIVE", None);
        (alerts.severity, alerts.monitor_id) = ("1".to_owned(), "gone".to_owned());
        let finding = facts.only_finding("alerts", "Its monitor was deleted");
        assert_eq!(finding.severity, Severity::Warning);
        assert_eq!(
            finding.fix[0].uri,
            "/.opendistro-alerting-alerts/_delete_by_query?refresh=true&conflicts=proceed"
        );
    }

    #[test]
    fn the_fix_for_a_disabled_monitor_covers_all_of_its_alerts() {
        let mut facts = monitored();
        facts.raise("ACTIVE", None).count = 10_493;
        facts.monitor().enabled = false;
        assert!(
            facts.only_finding("alerts", "no longer runs").fix[0]
                .why
                .starts_with("Acknowledges 10493 of 10493.")
        );
    }

    #[test]
    fn an_acknowledged_alert_is_only_a_remark() {
        let mut facts = monitored();
        facts.raise("ACKNOWLEDGED", None);
        facts.is_quiet("alerts");
        assert!(facts.report().remarks.concat().contains("Acknowledged, but not over: errors"));
    }

    #[test]
    fn a_gap_that_may_hide_an_alert_rules_out_ok() {
        for (gap, status) in [
            (Gap::PartialView("One team.".to_owned()), Status::Unknown),
            (Gap::Capped("The first 10000.".to_owned()), Status::Unknown),
            (Gap::MissingDetails("No names.".to_owned()), Status::Ok),
        ] {
            let mut facts = monitored();
            facts.plugins.alerting.open_alerts = crate::triage::facts::Fact::Read(Vec::new(), vec![gap]);
            assert_eq!(facts.report().status, status);
        }
    }
}
