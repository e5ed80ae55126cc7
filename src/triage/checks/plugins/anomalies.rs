//! Recent anomalies, as one finding for each detector, with the way to look into each.

use jiff::Timestamp;
use serde_json::json;

use super::log_lines;
use crate::core::error::Result;
use crate::expr::json::to_text;
use crate::expr::number::{rounded, rounded_apart};
use crate::time::{MINUTE, Time, span};
use crate::triage::case::Case;
use crate::triage::facts::plugins::detection::{Anomaly, Detector};
use crate::triage::report::{Finding, Investigation, ReportBuilder};
use crate::triage::words::count;

const TOOLS: [&str; 3] = ["LogPatternAnalysisTool", "DataDistributionTool", "MetricChangeAnalysisTool"];
const SHORTEST_BASELINE: i64 = 30 * MINUTE;
const MOST_DESCRIBED: usize = 3;

pub fn check(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let detection = &case.facts.plugins.detection;
    for anomalies in report.read(&detection.anomalies).into_iter().flatten() {
        let [worst, others @ ..] = &anomalies.worst[..] else { continue };
        let detector = detection.detector(&anomalies.detector_id);
        let summary = format!(
            "{}: {} in the last {}",
            anomalies.detector_name,
            count(anomalies.count as usize, "anomaly"),
            span(case.now.saturating_sub(case.since))
        );
        let mut finding = Finding::warning(summary, described(worst))
            .about([&anomalies.detector_name])
            .involving(detector.iter().flat_map(|detector| &detector.indices))
            .shown_by(log_lines::evidence(case, report, &anomalies.detector_id))
            .shown_by(others.iter().take(MOST_DESCRIBED).map(described));
        finding.investigate = detector.and_then(|detector| investigation(detector, anomalies.period?));
        report.add(format!("anomalies of {}", anomalies.detector_id), finding);
    }
    Ok(())
}

fn described(anomaly: &Anomaly) -> String {
    let mut parts = Vec::new();
    for feature in &anomaly.features {
        parts.push(match &feature.expected {
            Some(expected) => {
                let (actual, expected) = rounded_apart(&feature.actual, expected);
                format!("{} was {actual} instead of {expected}", feature.name)
            }
            None => format!("{} was {}", feature.name, rounded(&feature.actual)),
        });
    }
    for (name, value) in &anomaly.entity {
        parts.push(format!("on {name}={}", to_text(value)));
    }
    if let Some((start, _)) = anomaly.period {
        parts.push(format!("at {}", Time::at(start)));
    }
    parts.push(format!("grade {}", rounded(&json!(anomaly.grade))));
    parts.join(", ")
}

/// Aims the log tools at the anomalies' window, with the time before it as the baseline.
fn investigation(detector: &Detector, (start, end): (i64, i64)) -> Option<Investigation> {
    let time = |millis| Timestamp::from_millisecond(millis).ok().map(|time| time.to_string());
    let baseline = end.saturating_sub(start).max(SHORTEST_BASELINE);
    let mut parameters = json!({
        "index": detector.indices.join(","),
        "selectionTimeRangeStart": time(start)?,
        "selectionTimeRangeEnd": time(end)?,
        "baselineTimeRangeStart": time(start - baseline)?,
        "baselineTimeRangeEnd": time(start - 1)?,
    });
    if let Some(field) = detector.time_field.as_deref().filter(|field| *field != "@timestamp") {
        parameters["timeField"] = field.into();
    }
    Some(Investigation { tools: TOOLS.map(str::to_owned).into(), parameters })
}

#[cfg(test)]
mod tests {
    use crate::triage::checks::plugins::testing::*;

    #[test]
    fn a_detectors_anomalies_are_one_finding_that_says_where_to_look() {
        let mut facts = monitored();
        facts.is_quiet("anomalies");
        facts.detect(20, 10).count = 700;
        let finding = facts.only_finding("anomalies", "latency: 700 anomalies");
        assert_eq!(finding.investigate.unwrap().parameters["index"], "logs");
    }
}
