//! Recent anomalies, as one finding for each detector, with the way to look into each.

use indexmap::IndexMap;
use jiff::Timestamp;
use serde_json::json;

use super::{Case, Finding, ReportBuilder, Severity};
use crate::cluster::anomalies::Anomaly;
use crate::cluster::detectors::Detector;
use crate::core::error::Result;
use crate::expr::json::to_text;
use crate::triage::report::Investigation;
use crate::triage::words::{count, span};
use crate::views::rounded;

const TOOLS: [&str; 3] = ["LogPatternAnalysisTool", "DataDistributionTool", "MetricChangeAnalysisTool"];
const SHORTEST_BASELINE: i64 = 30 * 60_000;
const DESCRIBED: usize = 3;

pub fn name_of(anomaly: &Anomaly) -> &str {
    anomaly.detector_name.as_ref().unwrap_or(&anomaly.detector_id)
}

pub fn detector_of<'a>(case: &'a Case, anomaly: &Anomaly) -> Option<&'a Detector> {
    case.facts
        .plugins
        .monitoring
        .detectors
        .as_ref()
        .ok()?
        .items
        .iter()
        .find(|detector| detector.id == anomaly.detector_id)
}

/// In epoch milliseconds. An anomaly that was noticed late starts before its own interval.
pub fn period_of(anomaly: &Anomaly) -> Option<(i64, i64)> {
    let start = anomaly.approx_anomaly_start_time.into_iter().chain(anomaly.data_start_time).min()?;
    Some((start.millis(), anomaly.data_end_time.unwrap_or(start).max(start).millis()))
}

pub fn check(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let recent = super::seen(report, &case.facts.plugins.monitoring.anomalies);
    if let Some(found) = case
        .facts
        .plugins
        .monitoring
        .anomalies
        .as_ref()
        .ok()
        .filter(|found| found.total > recent.len() as u64)
    {
        report.gap(crate::core::gap::Gap::Capped(format!(
            "Only the {} highest grades of {} anomalies were read.",
            recent.len(),
            found.total
        )));
    }
    let mut by_detector: IndexMap<_, Vec<&Anomaly>> = IndexMap::new();
    recent.iter().for_each(|anomaly| by_detector.entry(&anomaly.detector_id).or_default().push(anomaly));
    for (id, anomalies) in by_detector {
        let [worst, others @ ..] = &anomalies[..] else { continue };
        let detector = detector_of(case, worst);
        let summary = format!(
            "{}: {} in the last {}",
            name_of(worst),
            count(anomalies.len(), "anomaly"),
            span(case.now - case.since)
        );
        let mut finding = Finding::new(Severity::Warning, summary, described(worst))
            .about([name_of(worst)])
            .about(detector.iter().flat_map(|detector| &detector.indices))
            .shown_by(others.iter().take(DESCRIBED).map(|anomaly| described(anomaly)));
        finding.investigate = detector.and_then(|detector| investigation(detector, &anomalies));
        report.add(format!("anomalies of {id}"), finding);
    }
    Ok(())
}

fn described(anomaly: &Anomaly) -> String {
    let features = anomaly.features.iter().map(|feature| {
        let expected = feature
            .expected
            .as_ref()
            .map_or(String::new(), |expected| format!(" instead of {}", rounded(expected)));
        format!("{} was {}{expected}", feature.name, rounded(&feature.actual))
    });
    let entity = anomaly.entity.iter().map(|(name, value)| format!("on {name}={}", to_text(value)));
    let time = anomaly.data_start_time.map(|time| format!("at {time}"));
    let parts: Vec<_> = features
        .chain(entity)
        .chain(time)
        .chain([format!("grade {}", rounded(&json!(anomaly.grade)))])
        .collect();
    parts.join(", ")
}

/// Compares the anomalies' window with the time before it.
fn investigation(detector: &Detector, anomalies: &[&Anomaly]) -> Option<Investigation> {
    let (start, end) = anomalies
        .iter()
        .filter_map(|anomaly| period_of(anomaly))
        .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
    let time = |millis| Timestamp::from_millisecond(millis).ok().map(|time| time.to_string());
    let mut parameters = json!({
        "index": detector.indices.join(","),
        "selectionTimeRangeStart": time(start)?,
        "selectionTimeRangeEnd": time(end)?,
        "baselineTimeRangeStart": time(start - (end - start).max(SHORTEST_BASELINE))?,
        "baselineTimeRangeEnd": time(start - 1)?,
    });
    if let Some(field) = detector.time_field.as_deref().filter(|field| *field != "@timestamp") {
        parameters["timeField"] = field.into();
    }
    Some(Investigation { tools: TOOLS.map(str::to_owned).into(), parameters })
}
