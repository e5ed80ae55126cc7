//! How far each numeric field moved between two ranges. The cluster computes the percentiles over every document.

use serde::Serialize;
use serde_json::{Map, json};

use super::fields::{CountableField, ValueType};
use super::ranges::{Ranges, Side};
use crate::core::error::{Error, Result, excerpt};
use crate::core::gap::Notes;

/// Anything smaller than this counts as zero.
const ZERO: f64 = 1e-10;
/// This stands for the log ratio when only one side is zero, or the sign has changed.
const BEYOND_RATIO: f64 = 10.0;

#[derive(Clone, Copy, Serialize)]
pub struct Percentiles {
    pub p50: f64,
    pub p90: f64,
}

pub struct MetricChange {
    pub field: String,
    pub score: f64,
    pub selection: Percentiles,
    pub baseline: Percentiles,
    pub log_ratios: Percentiles,
}

/// Returns the changes, the largest first. There are none if a range is empty.
pub async fn compare(ranges: &Ranges<'_>) -> Result<(Vec<MetricChange>, Notes)> {
    let (fields, mut notes) = numeric_fields(ranges);
    if fields.is_empty() {
        return Err(Error::invalid("The index has no numeric fields."));
    }
    let changes = compare_fields(ranges, &fields, &mut notes).await?;
    Ok((changes, notes))
}

/// Returns the fields that can be compared, with gaps for those that cannot.
pub(super) fn numeric_fields(ranges: &Ranges<'_>) -> (Vec<CountableField>, Notes) {
    ranges.fields.all_countable(&ranges.time_field, &[ValueType::WholeNumber, ValueType::Fraction])
}

pub(super) async fn compare_fields(
    ranges: &Ranges<'_>,
    fields: &[CountableField],
    notes: &mut Notes,
) -> Result<Vec<MetricChange>> {
    let mut aggregations = Map::new();
    for (number, field) in fields.iter().enumerate() {
        let percentiles = json!({"field": field.counted_as, "percents": [50, 90], "keyed": false});
        aggregations.insert(number.to_string(), json!({"percentiles": percentiles}));
    }
    let Some(found) = ranges.aggregate_each(&aggregations.into(), notes).await? else {
        return Ok(Vec::new());
    };

    let mut changes = Vec::new();
    let mut one_sided = Vec::new();
    for (number, field) in fields.iter().enumerate() {
        let percentiles = |side: Side| {
            let values = &found[side.name()][number.to_string()]["values"];
            Some(Percentiles { p50: values[0]["value"].as_f64()?, p90: values[1]["value"].as_f64()? })
        };
        match (percentiles(Side::Selection), percentiles(Side::Baseline)) {
            (Some(selection), Some(baseline)) => changes.push(change(&field.name, selection, baseline)),
            (None, None) => {}
            _ => one_sided.push(field.name.as_str()),
        }
    }
    if !one_sided.is_empty() {
        notes.hint(format!(
            "These fields have values in only one of the ranges: [{}].",
            excerpt(&one_sided.join(", "))
        ));
    } else if changes.is_empty() {
        notes.hint("No document in either range has a value in a numeric field.");
    }
    changes.sort_by(|a, b| b.score.total_cmp(&a.score));
    Ok(changes)
}

/// Returns nothing if both are zero, because such a percentile says nothing about a change.
fn log_ratio(now: f64, before: f64) -> Option<f64> {
    match (now.abs() < ZERO, before.abs() < ZERO) {
        (true, true) => None,
        (false, false) if now / before > 0.0 => Some((now / before).ln().abs()),
        _ => Some(BEYOND_RATIO),
    }
}

pub(super) fn change(field: &str, selection: Percentiles, baseline: Percentiles) -> MetricChange {
    let p50 = log_ratio(selection.p50, baseline.p50);
    let p90 = log_ratio(selection.p90, baseline.p90);
    let score = match (p50, p90) {
        (Some(p50), Some(p90)) => (p50 + p90) / 2.0,
        _ => p50.or(p90).unwrap_or(0.0),
    };
    let log_ratios = Percentiles { p50: p50.unwrap_or(0.0), p90: p90.unwrap_or(0.0) };
    MetricChange { field: field.to_owned(), score, selection, baseline, log_ratios }
}
