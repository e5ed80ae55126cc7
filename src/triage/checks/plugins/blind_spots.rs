//! Monitoring that is broken while nothing says so. Silence from it is not good news.

use std::collections::BTreeSet;

use super::alerts::source_of;
use super::{Case, Finding, ReportBuilder, Severity};
use crate::cluster::alerts::Alert;
use crate::cluster::detectors::State;
use crate::cluster::monitors::Monitor;
use crate::core::error::Result;
use crate::expr::uri;
use crate::triage::facts::ClusterFacts;
use crate::triage::facts::plugins::Scheduler;
use crate::triage::facts::settings::ClusterSettings;
use crate::triage::fix::Fix;
use crate::triage::words::{count, shortened, some_of, span};

const SCHEDULED_JOBS: &str = "plugins.scheduled_jobs.enabled";
const DETECTION: &str = "plugins.anomaly_detection.enabled";
/// A workflow that runs daily has failed again within this long, if it is still broken.
const A_DAY_AND_A_BIT: i64 = 25 * 3_600_000;

pub fn check(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let monitors = super::seen(report, &case.facts.plugins.monitoring.monitors);
    switches(case.facts, monitors, report);
    missing_indexes(case.facts, monitors, report);
    failing_monitors(case, monitors, report);
    failing_detectors(case.facts, report);
    Ok(())
}

fn switches(facts: &ClusterFacts, monitors: &[Monitor], report: &mut ReportBuilder) {
    let unknown = ClusterSettings::default();
    let settings = facts.settings.optional().unwrap_or(&unknown);
    let switched_off = |setting, summary| {
        Finding::new(Severity::Critical, summary, format!("{setting} is false.")).fixed_by([Fix::set(
            settings,
            [(setting, true.into())],
            "Switches it on again.",
        )])
    };
    let scheduler = facts.plugins.monitoring.scheduler.as_ref().ok().and_then(Option::as_ref);
    match scheduler
        .map(|scheduler| scheduler.enabled)
        .or(settings.get(SCHEDULED_JOBS).map(|value| value != "false"))
    {
        Some(false) => {
            let enabled = monitors.iter().filter(|monitor| monitor.enabled).map(|monitor| &monitor.name);
            report.add(
                SCHEDULED_JOBS,
                switched_off(SCHEDULED_JOBS, "Scheduled jobs are switched off, so no monitor runs")
                    .about(enabled),
            );
        }
        Some(true) if scheduler.is_none() => report.gap(crate::core::gap::Gap::Unchecked(
            "Whether monitors run on time: GET _plugins/_alerting/stats gave no answer.".to_owned(),
        )),
        Some(true) => {}
        None => match &facts.plugins.monitoring.scheduler {
            Err(error) => report.unread(error),
            Ok(_) => report.gap(crate::core::gap::Gap::PluginAbsent(
                "Whether monitors are being run: the Alerting plugin is not installed.".to_owned(),
            )),
        },
    }
    let late: BTreeSet<_> = scheduler.into_iter().flat_map(Scheduler::late).collect();
    if !late.is_empty() {
        let names = late
            .iter()
            .map(|id| monitors.iter().find(|monitor| monitor.id == *id).map_or(*id, |monitor| &monitor.name));
        let cause = "The scheduler reports running_on_time=false. The node that runs them may be overloaded.";
        report.add(
            "late monitors",
            Finding::new(
                Severity::Warning,
                format!("{} not run on time", count(late.len(), "monitor")),
                cause,
            )
            .about(names),
        );
    }
    if settings.get(DETECTION) == Some("false")
        && facts.plugins.monitoring.detectors.as_ref().map_or(true, |found| found.total > 0)
    {
        report.add(
            DETECTION,
            switched_off(DETECTION, "Anomaly Detection is switched off, so no detector runs"),
        );
    }
}

/// Why a search of these indexes cannot see anything, if it cannot. Needs the cluster's names.
fn unsearchable(facts: &ClusterFacts, indexes: &[String]) -> Option<(String, Vec<String>)> {
    let names = facts.names.optional()?;
    let is_open = |index: &&str| !facts.state.optional().is_some_and(|state| state.is_closed(index));
    // Other clusters' indexes and date math cannot be looked up here.
    let is_local = |name: &&str| !name.contains([':', '<']);
    let sources: Vec<_> = indexes
        .iter()
        .flat_map(|list| list.split(','))
        .map(str::trim)
        .filter(|name| !name.starts_with('-'))
        .collect();
    let empty: Vec<_> = sources
        .iter()
        .copied()
        .filter(is_local)
        .filter(|name| !names.resolve(name).iter().any(is_open))
        .collect();
    // One missing name fails the search. A pattern without matches only adds nothing to it.
    let blind =
        empty.iter().any(|name| !name.contains('*')) || (!empty.is_empty() && empty.len() == sources.len());
    let state =
        if empty.iter().all(|name| names.resolve(name).is_empty()) { "does not exist" } else { "is closed" };
    blind.then(|| {
        (format!("Its index {} {state}.", some_of(&empty)), empty.into_iter().map(str::to_owned).collect())
    })
}

fn missing_indexes(facts: &ClusterFacts, monitors: &[Monitor], report: &mut ReportBuilder) {
    for monitor in monitors.iter().filter(|monitor| monitor.enabled && !monitor.indices.is_empty()) {
        if let Some(error) = facts.names.error() {
            return report.unread(&error.clone().during("Whether the monitors' indexes exist"));
        }
        if let Some((cause, indexes)) = unsearchable(facts, &monitor.indices) {
            let finding = Finding::new(
                Severity::Warning,
                format!("The monitor {} has nothing to watch", monitor.name),
                cause,
            );
            report.add(format!("monitor {}", monitor.id), finding.about([&monitor.name]).about(indexes));
        }
    }
}

fn failing_monitors(Case { facts, now, since, .. }: &Case, monitors: &[Monitor], report: &mut ReportBuilder) {
    let root = |alert: &Alert| {
        format!(
            "monitor {}",
            if alert.monitor_id.is_empty() { &alert.workflow_id } else { &alert.monitor_id }
        )
    };
    let failure =
        |alert: &Alert| shortened(alert.error_message.as_deref().unwrap_or("The alert gives no reason."));
    for alert in
        super::seen(report, &facts.plugins.monitoring.errors).iter().filter(|alert| alert.end_time.is_none())
    {
        let finding = Finding::new(
            Severity::Warning,
            format!("The monitor {} fails when it runs", source_of(alert)),
            failure(alert),
        );
        report.add(
            root(alert),
            finding
                .about([source_of(alert)])
                .shown_by([format!("Alert {} is in the state ERROR.", alert.id)]),
        );
    }

    let (audits, mut judged) = (super::seen(report, &facts.plugins.monitoring.audits), BTreeSet::new());
    for alert in super::seen(report, &facts.plugins.monitoring.failed_audits)
        .iter()
        .filter(|alert| judged.insert(&alert.monitor_id))
    {
        let has_run_since = |other: &Alert| {
            other.monitor_id == alert.monitor_id
                && other.start_time > alert.start_time
                && other.error_message.is_none()
        };
        let monitor = monitors.iter().find(|monitor| monitor.id == alert.monitor_id);
        if audits.iter().any(has_run_since)
            || monitor.is_some_and(|monitor| monitor.last_update_time > alert.start_time)
        {
            continue;
        }
        let failed_at = alert.start_time.map_or(*now, |time| time.millis());
        let when = format!(
            "in the workflow {}, {} ago",
            if alert.workflow_name.is_empty() { &alert.workflow_id } else { &alert.workflow_name },
            span(now - failed_at)
        );
        if failed_at < (now - A_DAY_AND_A_BIT).min(*since) {
            report.remarks.push(format!("The monitor {} last failed {when}.", source_of(alert)));
            continue;
        }
        let finding = Finding::new(
            Severity::Warning,
            format!("The monitor {} failed {when}", source_of(alert)),
            failure(alert),
        );
        report.add(
            root(alert),
            finding.about([source_of(alert)]).shown_by([format!(
                "Only the AUDIT alert {} records it, and those are not listed by default.",
                alert.id
            )]),
        );
    }
}

fn failing_detectors(facts: &ClusterFacts, report: &mut ReportBuilder) {
    for detector in super::seen(report, &facts.plugins.monitoring.detectors) {
        let gone = unsearchable(facts, &detector.indices);
        let how = match (detector.state, &detector.error, &gone) {
            (Some(State::Failing), ..) => "says RUNNING, but its newest result is an error",
            (Some(State::Failed), ..) => "has stopped with an error",
            (Some(State::Initializing), Some(_), _) => "cannot finish starting",
            (Some(State::Running | State::Initializing), _, Some(_)) => "has nothing to watch",
            _ => continue,
        };
        let (missing, indexes) = gone.unzip();
        let cause = detector.error.as_deref().or(missing.as_deref()).unwrap_or("Its task gives no reason.");
        let can_start = detector.state == Some(State::Failed)
            && missing.is_none()
            && facts.plugins.monitoring.has_anomaly_plugin;
        let start = uri::segment(&detector.id).filter(|_| can_start).map(|id| {
            Fix::new(
                "POST",
                format!("/_plugins/_anomaly_detection/detectors/{id}/_start"),
                None,
                "Starts it again, which works once the cause is gone.",
            )
        });
        let finding = Finding::new(
            Severity::Warning,
            format!("The detector {} {how}", detector.name),
            shortened(cause),
        )
        .about([&detector.name])
        .about(indexes.into_iter().flatten())
        .shown_by(missing.as_ref().filter(|_| detector.error.is_some()));
        report.add(format!("detector {}", detector.id), finding.fixed_by(start));
    }
}
