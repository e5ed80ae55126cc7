//! Monitors that fail when they run.

use std::collections::BTreeSet;

use super::Sources;
use crate::cluster::alerts::AlertGroup;
use crate::core::gap::Gap;
use crate::triage::case::Case;
use crate::triage::facts::Fact;
use crate::triage::facts::plugins::alerting::{Alerting, is_firing, source_of};
use crate::triage::facts::plugins::monitor_fields::BadField;
use crate::triage::report::{Finding, ReportBuilder};
use crate::triage::words::{count, shortened, some_of};

const SILENT: &str = "A bucket-level monitor writes no alert when it fails.";

pub fn check<'a>(case: &Case<'a>, sources: &Sources<'a>, report: &mut ReportBuilder) {
    let alerting = &case.facts.plugins.alerting;
    for bad in report.read(&alerting.bad_fields).into_iter().flatten() {
        bad_field(case, bad, report);
    }
    let mut disabled = BTreeSet::new();
    for alerts in
        report.read(&alerting.open_alerts).into_iter().flatten().filter(|alerts| alerts.state == "ERROR")
    {
        if alerting.has_stopped(alerts) {
            disabled.insert(source_of(alerts));
        } else if !is_firing(alerts) && !passed_its_dry_run(alerting, alerts) {
            let summary = format!("The monitor {} fails when it runs", source_of(alerts));
            let evidence =
                alerts.newest.first().map(|alert| format!("Alert {} is in the state ERROR.", alert.id));
            add_failure(
                case,
                sources,
                report,
                alerts,
                Finding::warning(summary, reason(alerts)).shown_by(evidence),
            );
        }
    }
    if !disabled.is_empty() {
        report.remarks.push(format!("In error, but no longer run: {}.", some_of(disabled)));
    }
    dry_runs(case, sources, report);
}

pub fn reason(alerts: &AlertGroup) -> String {
    shortened(
        alerts.newest.iter().find_map(|alert| alert.error.as_deref()).unwrap_or("The alert gives no reason."),
    )
}

/// A monitor that has been mended keeps its error until its next run, which may be a day away.
pub fn passed_its_dry_run(alerting: &Alerting, alerts: &AlertGroup) -> bool {
    alerting.dry_runs.optional().is_some_and(|runs| runs.get(&alerts.monitor_id) == Some(&None))
}

/// Reports the failure that these alerts record.
pub fn add_failure<'a>(
    case: &Case<'a>,
    sources: &Sources<'a>,
    report: &mut ReportBuilder,
    alerts: &AlertGroup,
    failure: Finding,
) {
    let id = if alerts.monitor_id.is_empty() { &alerts.workflow_id } else { &alerts.monitor_id };
    let indexes = case.facts.plugins.alerting.monitor(id).map_or(&[][..], |monitor| &monitor.indices);
    sources.add_failure(case, report, indexes, root(id), failure.about([source_of(alerts)]));
}

fn root(id: &str) -> String {
    format!("monitor {id}")
}

fn bad_field(case: &Case, bad: &BadField, report: &mut ReportBuilder) {
    let Some(monitor) = case.facts.plugins.alerting.monitor(&bad.monitor_id) else { return };
    let BadField { field, aggregation, .. } = bad;
    let name = &monitor.name;
    let indexes = if bad.unfit_in.is_empty() { some_of(&monitor.indices) } else { some_of(&bad.unfit_in) };
    let about_monitor =
        |summary, cause| Finding::warning(summary, cause).about([name]).involving(&monitor.indices);
    let Some(field_type) = &bad.field_type else {
        let summary = format!("The monitor {name} aggregates on a field that no index has");
        let cause = format!(
            "No document in {indexes} has had the field {field}, so its {aggregation} aggregation is empty."
        );
        return report.advise(root(&bad.monitor_id), about_monitor(summary, cause));
    };
    let cause = format!(
        "Its {aggregation} aggregation cannot run on {field}, which is mapped as {field_type} in {indexes}. \
         Point it at a field that suits, such as a keyword sub-field, or correct the mapping."
    );
    // A monitor looks at recent documents, so it gets by without the older indexes of a series.
    let newest = |indexes: &BTreeSet<String>| {
        let created = |index: &String| case.facts.index_settings.optional()?.created(index);
        indexes.iter().map(|index| (created(index), index.clone())).max()
    };
    if newest(&bad.fit_in) > newest(&bad.unfit_in) {
        let summary = format!("The monitor {name} cannot search its older indexes");
        report.advise(root(&bad.monitor_id), about_monitor(summary, cause));
    } else {
        let summary = format!("The monitor {name} fails when it runs");
        report.add(root(&bad.monitor_id), about_monitor(summary, cause).shown_by([SILENT]));
    }
}

fn dry_runs<'a>(case: &Case<'a>, sources: &Sources<'a>, report: &mut ReportBuilder) {
    let alerting = &case.facts.plugins.alerting;
    if matches!(alerting.dry_runs, Fact::NotCollected) {
        let unproven = alerting.running_monitors().values().filter(|monitor| monitor.is_bucket_level).count();
        if unproven > 0 {
            report.gap(Gap::MissingDetails(format!(
                "The trigger scripts of {}: only masthand triage --dry-run-monitors shows a bad one.",
                count(unproven, "bucket-level monitor")
            )));
        }
        return;
    }
    for (id, error) in report.read(&alerting.dry_runs).into_iter().flatten() {
        let (Some(monitor), Some(error)) = (alerting.monitor(id), error) else { continue };
        let mut failure =
            Finding::warning(format!("The monitor {} fails when it runs", monitor.name), shortened(error))
                .about([&monitor.name])
                .shown_by(["A dry run failed."]);
        if monitor.is_bucket_level {
            failure = failure.shown_by([SILENT]);
        }
        sources.add_failure(case, report, &monitor.indices, root(id), failure);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::triage::checks::plugins::testing::*;
    use crate::triage::facts::Fact;

    fn dry_run(facts: &mut ClusterFacts, error: Option<&str>) {
        let found = [("m".to_owned(), error.map(str::to_owned))].into();
        facts.plugins.alerting.dry_runs = Fact::whole(found);
    }

    #[test]
    fn an_error_ends_when_its_monitor_is_disabled_or_passes_a_dry_run() {
        let mut facts = monitored();
        facts.raise("ERROR", Some("Failed evaluating trigger"));
        facts.only_finding("blind_spots", "Failed evaluating trigger");
        facts.monitor().enabled = false;
        facts.is_quiet("blind_spots");
        assert!(facts.report().remarks.concat().contains("no longer run: errors"));
        facts.monitor().enabled = true;
        dry_run(&mut facts, None);
        facts.is_quiet("blind_spots");
    }

    #[test]
    fn a_failed_dry_run_is_a_finding_and_a_missing_one_is_only_said() {
        let mut facts = monitored();
        facts.monitor().is_bucket_level = true;
        facts.is_quiet("blind_spots");
        assert!(facts.report().not_checked.iter().any(|gap| gap.reason.contains("--dry-run-monitors")));
        dry_run(&mut facts, Some("Its search fails"));
        facts.only_finding("blind_spots", "writes no alert");
    }

    #[test]
    fn a_bad_field_is_a_finding_only_where_new_documents_go() {
        let with_field = |field_type: Option<&str>, unfit: &[&str], fit: &[&str]| {
            let mut facts = monitored();
            facts.plugins.alerting.bad_fields.edit().push(BadField {
                monitor_id: "m".to_owned(),
                field: "host".to_owned(),
                aggregation: "terms".to_owned(),
                field_type: field_type.map(str::to_owned),
                unfit_in: unfit.iter().copied().map(str::to_owned).collect(),
                fit_in: fit.iter().copied().map(str::to_owned).collect(),
            });
            facts
        };
        with_field(Some("text"), &[], &[]).only_finding("blind_spots", "mapped as text in logs");
        with_field(Some("text"), &["logs-000003"], &["logs-000002"])
            .only_finding("blind_spots", "in logs-000003");
        with_field(Some("text"), &["logs-000002"], &["logs-000003"]).advice("blind_spots", "older indexes");
        with_field(None, &[], &[]).advice("blind_spots", "no index has");
    }
}
