//! `AnomalySummaryTool`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::filters::{Recent, known, narrowing};
use super::{extremes, listed, with_counts};
use crate::cluster::anomalies::{Anomaly, AnomalyQuery, WORST_FIRST};
use crate::cluster::counts::Counts;
use crate::cluster::detectors::{Detector, State};
use crate::cluster::search::{Page, Sort};
use crate::core::effect::Effect;
use crate::core::error::Result;
use crate::core::gap::{Gap, Notes};
use crate::expr::json::to_text;
use crate::history::series::rounded;
use crate::tools::{Context, Cue, Output, Statement, Statements, Topic, Typed};
use crate::triage::words::noun_for;

const NEWEST_FIRST: Sort = Sort { field: "data_start_time", kind: "date", descending: true };

/// Counts the anomalies, and gives the highest grade and the worst anomaly.
#[derive(Deserialize, JsonSchema)]
pub struct AnomalySummary {
    /// A detector's name, or all.
    detector: Option<String>,
    /// 0, unless the question names a grade.
    min_grade: Option<f64>,
    /// 1, unless the question asks for grades up to another.
    max_grade: Option<f64>,
    /// Only if the question names a time span: its length. Otherwise all.
    period: Option<String>,
}

impl Typed for AnomalySummary {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let (mut summary, mut notes) = (Statements::default(), Notes::default());
        let recent = Recent::read(self.period.as_deref(), &mut summary.dropped);
        let mut wanted = narrowing(self.detector.as_deref());
        let detectors = match context.cluster.detectors(false).await {
            Ok(found) => {
                notes.append(found.notes);
                found.items
            }
            Err(error) => {
                notes.gap(Gap::MissingDetails(error.message));
                let unlisted = "The detectors could not be listed, so";
                summary
                    .dropped
                    .extend(wanted.take().map(|_| format!("{unlisted} this covers every detector.")));
                summary.remarks.push(format!("{unlisted} it is not known whether they are running."));
                Vec::new()
            }
        };
        let detector = wanted.and_then(|wanted| named(wanted, &detectors, &mut summary.dropped));
        // A model that fills in every parameter writes 0 for "no limit".
        let (mut least, mut most) =
            (self.min_grade.unwrap_or(0.0), self.max_grade.filter(|most| *most != 0.0).unwrap_or(1.0));
        if !(0.0 <= least && least <= most && most <= 1.0) {
            summary.dropped.push("Grades go from 0 to 1, so this covers every grade.".to_owned());
            (least, most) = (0.0, 1.0);
        }
        let search = async |min_grade, sort| {
            let detector = detector.map(|detector| detector.id.clone());
            let query = AnomalyQuery { detector, min_grade, from: recent.start, ..first_by(sort) };
            context.cluster.anomalies(&query).await
        };
        let (worst, newest) = tokio::try_join!(search(least, WORST_FIRST), search(least, NEWEST_FIRST))?;
        let mut total = worst.total as usize;
        if most < 1.0 {
            let higher = search(most.next_up(), WORST_FIRST).await?;
            total = total.saturating_sub(higher.total as usize);
            notes.append(higher.notes);
        }

        let mut filters = grades(least, most);
        filters.extend(detector.map(|detector| format!(" from the detector {}", detector.name)));
        filters += &recent.words;
        let headline = Statement::new(format!("Found {total} {}{filters}.", noun_for(total, "anomaly")));
        summary.add(headline.of(Topic::Anomaly).about([Topic::Count, Topic::Any, Topic::Total]));
        // The search has no upper bound, so its hits and counts would include higher grades.
        if most == 1.0 {
            if detector.is_none() {
                summary.all.extend(by_detector(&worst.counts, &detectors, &format!("anomalies{filters}")));
            }
            for anomaly in &worst.items {
                let asked = [Topic::Most, Topic::Grade, Topic::Which, Topic::Value, Topic::Confidence];
                summary.add(described(&format!("worst anomaly{filters}"), anomaly).asked_by(asked));
            }
            for anomaly in &newest.items {
                let asked = [Topic::Newest, Topic::When];
                summary.add(described(&format!("newest anomaly{filters}"), anomaly).asked_by(asked));
            }
        }
        notes.append(worst.notes);
        notes.append(newest.notes);

        // A filter that was made up must not make it look as if there were none.
        if total == 0 && !filters.is_empty() {
            let all = context.cluster.anomalies(&first_by(WORST_FIRST)).await?;
            summary
                .remarks
                .extend((all.total > 0).then(|| format!("Without a filter there are {}.", all.total)));
            notes.append(all.notes);
        }
        // A detector that does not run finds nothing, which must not read as "all is well".
        let asked_about =
            detectors.iter().filter(|known| detector.is_none_or(|wanted| wanted.id == known.id));
        let stopped = asked_about.filter(|detector| detector.state != Some(State::Running));
        let stopped = Vec::from_iter(stopped.map(|detector| &detector.name));
        if !stopped.is_empty() {
            summary.remarks.push(format!("Not known to be running: {}.", listed(stopped)));
        }
        Ok(Output::new(summary, notes))
    }
}

fn named<'a>(wanted: &str, detectors: &'a [Detector], dropped: &mut Vec<String>) -> Option<&'a Detector> {
    detectors.iter().find(|detector| detector.id == wanted).or_else(|| {
        let names = Vec::from_iter(detectors.iter().map(|detector| detector.name.as_str()));
        let name = known("detector", wanted, &names, dropped)?;
        detectors.iter().find(|detector| detector.name == name)
    })
}

/// Asks for the first anomaly in an order, and for the counts of all.
fn first_by(sort: Sort) -> AnomalyQuery {
    AnomalyQuery { counted: true, ..AnomalyQuery::new(sort, Page { from: 0, size: 1 }) }
}

/// A bound that is the nearest number to a round one stands for "above" or "below" that one.
fn grades(least: f64, most: f64) -> String {
    let mut bounds = Vec::new();
    if least > 0.0 {
        let is_exclusive = least.next_down() == rounded(least);
        bounds.push(if is_exclusive {
            format!("above {}", rounded(least))
        } else {
            format!("of at least {least}")
        });
    }
    if most < 1.0 {
        let is_exclusive = most.next_up() == rounded(most);
        bounds.push(if is_exclusive {
            format!("below {}", rounded(most))
        } else {
            format!("of at most {most}")
        });
    }
    if bounds.is_empty() { String::new() } else { format!(" with a grade {}", bounds.join(" and ")) }
}

fn by_detector(counts: &Counts, detectors: &[Detector], things: &str) -> Vec<Statement> {
    let mut counts = Vec::from_iter(counts.by("detector").map(|(name, number)| (name.as_str(), *number)));
    if counts.is_empty() {
        return Vec::new();
    }
    let all = Statement::new(format!("The {things}, by detector: {}.", with_counts(&counts)));
    let mut statements =
        vec![all.asked_by([Topic::Detector, Topic::Each]).about([Topic::Count, Topic::Which])];
    // The last count may be the sum of the detectors that are not listed, which must not be ranked as one.
    let is_detector = |name: &str| detectors.iter().any(|detector| detector.name == name);
    let are_all = counts.last().is_some_and(|(name, _)| is_detector(name));
    if !are_all && counts.len() > 1 {
        counts.pop();
    }
    let extremes = extremes("detector", things, &counts, are_all);
    statements.extend(
        extremes
            .into_iter()
            .map(|statement| statement.asked_by([Topic::Detector]).asked_by([Topic::Frequency])),
    );
    statements.into_iter().map(|statement| statement.of(Topic::Detector)).collect()
}

fn described(which: &str, anomaly: &Anomaly) -> Statement {
    let grade = anomaly.grade.as_ref().map_or("unknown".to_owned(), ToString::to_string);
    let detector = anomaly.detector_name.as_ref().unwrap_or(&anomaly.detector_id);
    let mut text = format!("The {which} has grade {grade}, from {detector}");
    text.extend(anomaly.entity.iter().map(|(field, value)| format!(", on {field} {}", to_text(value))));
    text.extend(anomaly.data_start_time.map(|time| format!(", at {} UTC", time.to_the_second())));
    for feature in &anomaly.features {
        text += &format!(", with {} at {}", feature.name, to_text(&feature.actual));
        text.extend(
            feature.expected.iter().map(|expected| format!(" where {} was expected", to_text(expected))),
        );
    }
    let confidence = anomaly.confidence.as_ref().and_then(|confidence| confidence.as_f64());
    text.extend(confidence.map(|confidence| format!(" (confidence {})", rounded(confidence))));
    let names = anomaly.entity.keys().chain(anomaly.features.iter().map(|feature| &feature.name));
    Statement::new(text + ".")
        .of(Topic::Anomaly)
        .about([Topic::Grade, Topic::Severity, Topic::Value, Topic::Confidence, Topic::When])
        .about([Topic::Which, Topic::Node, Topic::Detector])
        .about(names.cloned().map(Cue::Name))
}
