//! `MetricChangeAnalysisTool`. The cluster computes the percentiles, over the whole range.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Analysed;
use super::ranges::{BASELINE, Comparison, Kind, SELECTION};
use crate::core::error::{Error, Result};
use crate::core::gap::Gap;
use crate::tools::output::Output;
use crate::tools::{Context, Typed};

const ZERO: f64 = 1e-10;
/// Stands for the ratio when only one side is zero, or the sign has changed.
const BEYOND_RATIO: f64 = 10.0;

/// Ranks numeric fields by how far their median and 90th percentile moved from a baseline.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct MetricChange(Comparison);

impl Typed for MetricChange {
    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let (ranges, most) = self.0.open(context.cluster).await?;
        if !ranges.has_baseline() {
            return Err(Error::invalid(
                "Parameters [baselineTimeRangeStart] and [baselineTimeRangeEnd] are required",
            ));
        }
        let (fields, mut notes) = ranges.fields(|kind| kind != Kind::Label);
        if fields.is_empty() {
            return Err(Error::invalid("The index has no numeric fields."));
        }
        let percentiles = fields.iter().enumerate().map(|(n, field)| {
            (
                format!("of{n}"),
                json!({"percentiles": {"field": field.counted_as, "percents": [50, 90], "keyed": false}}),
            )
        });
        let (found, search_notes) = ranges.aggregate_each(&percentiles.collect()).await?;
        notes.append(search_notes);

        let (mut changes, mut one_sided) = (Vec::new(), Vec::new());
        for (n, field) in fields.iter().enumerate() {
            let in_range = |range: &str| {
                let values = &found[range][format!("of{n}")]["values"];
                Some([values[0]["value"].as_f64()?, values[1]["value"].as_f64()?])
            };
            match (in_range(SELECTION), in_range(BASELINE)) {
                (Some(now), Some(before)) => changes.push(change(&field.name, now, before)),
                (None, None) => {}
                _ => one_sided.push(field.name.as_str()),
            }
        }
        notes.extend((!one_sided.is_empty()).then(|| {
            Gap::Skipped({
                format!("These fields have values in only one of the ranges: [{}].", one_sided.join(", "))
            })
        }));
        changes.sort_by(|a, b| b.0.total_cmp(&a.0));
        let listed: Value = changes.into_iter().take(most).map(|(_, change)| change).collect();
        Ok(Analysed::output(json!({"percentileAnalysis": listed}), Vec::new(), notes))
    }
}

fn log_ratio(now: f64, before: f64) -> f64 {
    match (now.abs() < ZERO, before.abs() < ZERO) {
        (true, true) => 0.0,
        (false, false) if now / before > 0.0 => (now / before).ln().abs(),
        _ => BEYOND_RATIO,
    }
}

fn change(field: &str, now: [f64; 2], before: [f64; 2]) -> (f64, Value) {
    let ratios = [0, 1].map(|n| log_ratio(now[n], before[n]));
    let moving = [0, 1].iter().filter(|n| before[**n].abs() >= ZERO || now[**n].abs() >= ZERO).count();
    let score = (ratios[0] + ratios[1]) / moving.max(1) as f64;
    let [now, before, ratios] = [now, before, ratios].map(|[p50, p90]| json!({"p50": p50, "p90": p90}));
    (
        score,
        json!({"field": field, "changeScore": score, "selectionPercentiles": now, "baselinePercentiles": before, "logRatios": ratios}),
    )
}
