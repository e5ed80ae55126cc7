//! `AnomalySummaryTool`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::filters::{Recent, meant, narrowing};
use super::{Summary, first_line, listed, ranking};
use crate::cluster::anomalies::{Anomaly, AnomalyQuery, WORST_FIRST};
use crate::cluster::counts::Counts;
use crate::cluster::detectors::{Detector, State};
use crate::cluster::search::Page;
use crate::core::effect::Effect;
use crate::core::error::Result;
use crate::core::gap::Gap;
use crate::expr::json::to_text;
use crate::tools::{Context, Output, Typed};
use crate::triage::words::count;

/// Counts the anomalies, and gives the highest grade and the worst anomaly.
#[derive(Deserialize, JsonSchema)]
pub struct AnomalySummary {
    /// A detector's name, or all.
    detector: Option<String>,
    /// 0, unless the question names a grade.
    min_grade: Option<f64>,
    /// Only if the question names a time span: its length. Otherwise all.
    period: Option<String>,
}

impl Typed for AnomalySummary {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let mut remarks = Vec::new();
        let recent = Recent::read(self.period.as_deref(), &mut remarks);
        let detectors = context.cluster.detectors(false).await;
        let known = detectors.as_ref().map_or(&[][..], |found| &found.items);
        let mut detector = None;
        if let Some(wanted) = narrowing(self.detector.as_deref()) {
            let name = meant(wanted, known.iter().map(|detector| detector.name.as_str()));
            detector = known.iter().find(|known| known.id == wanted || Some(known.name.as_str()) == name);
            if detectors.is_err() {
                remarks.push("The detectors could not be listed, so this covers every detector.".to_owned());
            } else if detector.is_none() {
                remarks.push(format!(
                    "No single detector is known as [{wanted}], so this covers every detector."
                ));
            }
        }
        let mut min_grade = self.min_grade.unwrap_or(0.0);
        if !(0.0..=1.0).contains(&min_grade) {
            remarks.push("Grades go from 0 to 1, so this covers every grade.".to_owned());
            min_grade = 0.0;
        }
        let query = AnomalyQuery {
            detector: detector.map(|detector| detector.id.clone()),
            min_grade,
            from: recent.start,
            ..worst_anomaly()
        };
        let mut found = context.cluster.anomalies(&query).await?;

        let mut headline = format!("Found {}", count(found.total as usize, "anomaly"));
        headline.extend((min_grade > 0.0).then(|| format!(" with a grade of at least {min_grade}")));
        headline.extend(detector.map(|detector| format!(" from the detector {}", detector.name)));
        // A filter that the model made up must not make it look as if there were none.
        if found.total == 0 && (detector.is_some() || min_grade > 0.0 || recent.start.is_some()) {
            let all = context.cluster.anomalies(&worst_anomaly()).await?;
            remarks.extend((all.total > 0).then(|| format!("Without a filter there are {}.", all.total)));
            found.notes.append(all.notes);
        }
        // A detector that does not run finds nothing, which must not read as "all is well".
        let asked_about = known.iter().filter(|known| detector.is_none_or(|wanted| wanted.id == known.id));
        let mut warning = not_running(asked_about);
        if found.total == 0 {
            remarks.extend(warning.take());
        }
        let mut lines = vec![first_line(format!("{headline}{}.", recent.words), remarks)];
        lines.extend(by_detector(&found.counts).filter(|_| detector.is_none()));
        lines.extend(found.items.first().map(highest));
        lines.extend(warning);
        if let Err(error) = &detectors {
            found.notes.gap(Gap::MissingDetails(error.message.clone()));
        }
        found.notes.append(detectors.map(|found| found.notes).unwrap_or_default());
        Ok(Output::new(Summary(lines), found.notes))
    }
}

fn not_running<'a>(detectors: impl Iterator<Item = &'a Detector>) -> Option<String> {
    let stopped = detectors.filter(|detector| detector.state != Some(State::Running));
    let names: Vec<_> = stopped.map(|detector| &detector.name).collect();
    (!names.is_empty()).then(|| format!("Not known to be running: {}.", listed(names)))
}

fn highest(anomaly: &Anomaly) -> String {
    let grade = anomaly.grade.as_ref().map_or("unknown".to_owned(), ToString::to_string);
    let mut line = format!(
        "The worst anomaly has grade {grade}, from {}",
        anomaly.detector_name.as_ref().unwrap_or(&anomaly.detector_id)
    );
    line.extend(anomaly.entity.iter().map(|(field, value)| format!(", on {field} {}", to_text(value))));
    line.extend(anomaly.data_start_time.map(|time| format!(", at {} UTC", time.to_the_second())));
    line + "."
}

/// Asks for the anomaly with the highest grade, and for the counts of all.
pub(super) fn worst_anomaly() -> AnomalyQuery {
    AnomalyQuery { counted: true, ..AnomalyQuery::new(WORST_FIRST, Page { from: 0, size: 1 }) }
}

/// Returns no line if there are no anomalies.
pub(super) fn by_detector(counts: &Counts) -> Option<String> {
    ranking("detector", "anomalies", counts.by("detector").map(|(name, number)| (name.as_str(), *number)))
}
