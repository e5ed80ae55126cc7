//! How each field's values are spread in two ranges. The cluster counts every document.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::comparison::Pair;
use super::fields::{CountableField, ValueType};
use super::ranges::{Ranges, Side};
use crate::core::error::Result;
use crate::core::gap::Notes;
use crate::expr::java;
use crate::expr::json::to_text;

/// A field whose name ends in `id` is left out if it has more distinct values than this.
const MOST_IDS: f64 = 30.0;
/// A numeric field with more distinct values than this is cut into bins.
pub(super) const MOST_NUMBERS: f64 = 10.0;
pub(super) const BINS: usize = 5;
const MOST_VALUES: usize = 10;

pub struct Distribution {
    /// The field that changed the most comes first. There are none if a range is empty.
    pub spreads: Vec<Spread>,
    /// These gaps name the fields that could not be counted.
    pub left_out: Notes,
}

pub struct Spread {
    pub field: String,
    /// This is the largest change in any value's share.
    pub divergence: f64,
    /// These are the commonest values, each with its share of either range.
    pub shares: Vec<(String, Pair<f64>)>,
}

impl Spread {
    pub(super) fn of(field: &str, by_value: BTreeMap<String, Pair<f64>>) -> Self {
        let larger = |share: &Pair<f64>| share.selection.max(share.baseline);
        let mut shares: Vec<_> = by_value.into_iter().filter(|(_, share)| larger(share) > 0.0).collect();
        shares.sort_by(|(_, a), (_, b)| larger(b).total_cmp(&larger(a)));
        let divergence =
            shares.iter().map(|(_, share)| (share.selection - share.baseline).abs()).fold(0.0, f64::max);
        shares.truncate(MOST_VALUES);
        Self { field: field.to_owned(), divergence, shares }
    }
}

pub async fn compare(ranges: &Ranges<'_>) -> Result<(Distribution, Notes)> {
    let every_type = [ValueType::Label, ValueType::WholeNumber, ValueType::Fraction];
    let (fields, left_out) = ranges.fields.all_countable(&ranges.time_field, &every_type);
    let mut notes = Notes::default();
    let Some(survey) = ranges.aggregate_each(&survey_aggregations(&fields), &mut notes).await? else {
        return Ok((Distribution { spreads: Vec::new(), left_out }, notes));
    };

    let plans: Vec<_> =
        fields.iter().enumerate().filter_map(|(number, field)| Plan::of(number, field, &survey)).collect();
    let aggregations: Map<_, _> = plans.iter().flat_map(|plan| plan.aggregations(ranges)).collect();
    let counted = ranges.aggregate(aggregations.into(), &mut notes).await?;
    let mut spreads: Vec<_> = plans.iter().map(|plan| plan.spread(&counted, &survey)).collect();
    spreads.retain(|spread| spread.divergence > 0.0);
    spreads.sort_by(|a, b| b.divergence.total_cmp(&a.divergence));
    Ok((Distribution { spreads, left_out }, notes))
}

/// Aggregations are named by the field's number, because their names cannot hold every character.
fn survey_aggregations(fields: &[CountableField]) -> Value {
    let mut aggregations = Map::new();
    for (number, field) in fields.iter().enumerate() {
        let of_field = json!({"field": field.counted_as});
        aggregations.insert(format!("distinct{number}"), json!({"cardinality": of_field}));
        if field.value_type != ValueType::Label {
            aggregations.insert(format!("extent{number}"), json!({"stats": of_field}));
        }
    }
    aggregations.into()
}

/// How one field is to be counted.
struct Plan<'a> {
    number: usize,
    field: &'a CountableField,
    /// These are the bounds of the bins, both ends included.
    bins: Option<Vec<f64>>,
}

impl<'a> Plan<'a> {
    /// Returns nothing for a field that has no values, or nearly as many as there are documents.
    fn of(number: usize, field: &'a CountableField, survey: &Value) -> Option<Self> {
        let of_each_side = |aggregation: &str, figure: &str| {
            [Side::Selection, Side::Baseline]
                .map(|side| survey[side.name()][format!("{aggregation}{number}")][figure].as_f64())
        };
        let [distinct_now, distinct_before] =
            of_each_side("distinct", "value").map(|count| count.unwrap_or(0.0));
        let documents = survey[Side::Selection.name()]["doc_count"].as_f64()?;
        let most = most_distinct(&field.name, field.value_type != ValueType::Label, documents);
        // A field that the selection has lost altogether is a change too.
        let distinct = if distinct_now > 0.0 { distinct_now } else { distinct_before };
        if !(1.0..=most).contains(&distinct) {
            return None;
        }
        let lowest = of_each_side("extent", "min").into_iter().flatten().reduce(f64::min);
        let highest = of_each_side("extent", "max").into_iter().flatten().reduce(f64::max);
        let extent = lowest.zip(highest).filter(|_| distinct_now.max(distinct_before) > MOST_NUMBERS);
        let bins = extent.map(|(low, high)| bin_bounds(low, high));
        Some(Self { number, field, bins })
    }

    fn aggregation_name(&self, side: Side) -> String {
        format!("{}{}", side.name(), self.number)
    }

    fn aggregations(&self, ranges: &Ranges) -> Vec<(String, Value)> {
        let field = &self.field.counted_as;
        let by_side = ranges.for_each_side(&json!({}));
        let Some(bounds) = &self.bins else {
            // The commonest values of each range are counted in both.
            let commonest = |side: &Side| {
                let terms = json!({"field": field, "size": 2 * MOST_VALUES, "shard_size": 200, "order": {side.name(): "desc"}});
                (self.aggregation_name(*side), json!({"terms": terms, "aggs": by_side}))
            };
            return ranges.sides().iter().map(commonest).collect();
        };
        let mut bins = Vec::new();
        for bin in 0..BINS {
            // The outer bins are open, so that rounding cannot leave a value out.
            let from = (bin > 0).then(|| bounds[bin]);
            let to = (bin + 1 < BINS).then(|| bounds[bin + 1]);
            bins.push(json!({"key": bin_label(bounds, bin), "from": from, "to": to}));
        }
        vec![(
            self.aggregation_name(Side::Selection),
            json!({"range": {"field": field, "ranges": bins}, "aggs": by_side}),
        )]
    }

    fn spread(&self, counted: &Value, survey: &Value) -> Spread {
        let lists = [Side::Selection, Side::Baseline]
            .map(|side| counted[self.aggregation_name(side)]["buckets"].as_array());
        let mut by_value: BTreeMap<String, Pair<f64>> = BTreeMap::new();
        for bucket in lists.into_iter().flatten().flatten() {
            let share = |side: Side| {
                let documents = |of: &Value| of[side.name()]["doc_count"].as_f64();
                documents(bucket).zip(documents(survey)).map_or(0.0, |(part, all)| part / all)
            };
            // With many values, a shard may have left one out of one of the two lists.
            let known = by_value.entry(self.spelling(bucket)).or_default();
            known.selection = known.selection.max(share(Side::Selection));
            known.baseline = known.baseline.max(share(Side::Baseline));
        }
        Spread::of(&self.field.name, by_value)
    }

    fn spelling(&self, bucket: &Value) -> String {
        match bucket["key"].as_f64().filter(|_| self.field.value_type == ValueType::Fraction) {
            // A float is widened on its way here, which adds digits that nobody wrote.
            Some(number) if f64::from(number as f32) == number => {
                java::double((number as f32).to_string().parse().unwrap_or(number))
            }
            _ => to_text(bucket.get("key_as_string").unwrap_or(&bucket["key"])),
        }
    }
}

/// Returns how many distinct values a field may have and still be worth counting.
pub(super) fn most_distinct(field: &str, is_numeric: bool, documents: f64) -> f64 {
    if field.to_ascii_lowercase().ends_with("id") {
        MOST_IDS
    } else if is_numeric {
        f64::INFINITY
    } else {
        (documents / 4.0).max(5.0)
    }
}

pub(super) fn bin_bounds(low: f64, high: f64) -> Vec<f64> {
    (0..=BINS).map(|step| low + (high - low) / BINS as f64 * step as f64).collect()
}

/// A label has one decimal, or as many as it takes to tell the bins apart.
pub(super) fn bin_label(bounds: &[f64], bin: usize) -> String {
    let decimals = (-(bounds[1] - bounds[0]).log10()).ceil().clamp(1.0, 12.0);
    let scale = 10f64.powf(decimals);
    let written = |bound: f64| format!("{:.*}", decimals as usize, (bound * scale).round() / scale);
    format!("{}-{}", written(bounds[bin]), written(bounds[bin + 1]))
}
