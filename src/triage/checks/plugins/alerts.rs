//! Alerts that are firing, as one finding for each monitor.

use indexmap::{IndexMap, IndexSet};

use super::{Case, Finding, ReportBuilder, Severity};
use crate::cluster::alerts::Alert;
use crate::core::error::Result;
use crate::expr::json::to_text;
use crate::triage::words::{count, some_of, span};

/// A workflow's own alert belongs to no monitor.
pub fn source_of(alert: &Alert) -> &str {
    [&alert.monitor_name, &alert.workflow_name, &alert.monitor_id]
        .into_iter()
        .find(|name| !name.is_empty())
        .unwrap_or(&alert.id)
}

pub fn check(Case { facts, now, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    let active = super::seen(report, &facts.plugins.monitoring.active);
    if let Some(found) =
        facts.plugins.monitoring.active.as_ref().ok().filter(|found| found.total > active.len() as u64)
    {
        report.gap(crate::core::gap::Gap::Capped(format!(
            "Only the {} most severe of {} active alerts were read.",
            active.len(),
            found.total
        )));
    }
    let mut by_source: IndexMap<_, Vec<&Alert>> = IndexMap::new();
    active.iter().for_each(|alert| by_source.entry(source_of(alert)).or_default().push(alert));
    for (source, alerts) in by_source {
        let triggers: IndexSet<_> = alerts
            .iter()
            .map(|alert| format!("\"{}\" (severity {})", alert.trigger_name, alert.severity))
            .collect();
        let evidence = alerts.iter().map(|alert| {
            let since = alert
                .start_time
                .map_or(String::new(), |start| format!(" for {}", span(now - start.millis())));
            let keys = alert.agg_alert_content.as_ref().map_or(String::new(), |bucket| {
                format!(", on {}", some_of(bucket.bucket_keys.iter().map(to_text)))
            });
            format!("Alert {} has been active{since}{keys}", alert.id)
        });
        let severity = Severity::critical_if(alerts.iter().any(|alert| alert.severity == "1"));
        let finding = Finding::new(
            severity,
            format!("{source}: {}", count(alerts.len(), "active alert")),
            format!("Triggered by {}.", some_of(triggers)),
        );
        report.add(format!("alerts of {source}"), finding.about([source]).shown_by(evidence));
    }
    let recent = facts.plugins.monitoring.recent.iter().flat_map(|found| &found.items);
    let acknowledged: IndexSet<_> = recent
        .filter(|alert| alert.state == "ACKNOWLEDGED" && alert.end_time.is_none())
        .map(source_of)
        .collect();
    if !acknowledged.is_empty() {
        report.remarks.push(format!("Acknowledged, but not over: {}.", some_of(acknowledged)));
    }
    Ok(())
}
