//! `DataDistributionTool`. Every share is counted by the cluster, over the whole range.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Analysed;
use super::ranges::{BASELINE, Comparison, Field, Kind, Ranges, SELECTION};
use crate::core::error::Result;
use crate::expr::java;
use crate::expr::json::to_text;
use crate::tools::output::Output;
use crate::tools::{Context, Typed};

const MOST_IDS: f64 = 30.0;
/// A numeric field with more distinct values is cut into bins.
const MOST_NUMBERS: f64 = 10.0;
const BINS: usize = 5;
const LISTED: usize = 10;

/// Finds the fields whose values are spread differently in a time range than in a baseline.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct DataDistribution(Comparison);

impl Typed for DataDistribution {
    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let (ranges, most) = self.0.open(context.cluster).await?;
        let (fields, mut notes) = ranges.fields(|_| true);
        let (overview, search_notes) =
            ranges.aggregate_each(&fields.iter().enumerate().flat_map(survey).collect()).await?;
        notes.append(search_notes);

        let plans: Vec<_> =
            fields.iter().enumerate().filter_map(|(n, field)| Plan::of(n, field, &overview)).collect();
        let aggregations: Map<_, _> = plans.iter().flat_map(|plan| plan.aggregations(&ranges)).collect();
        let (counted, _) = ranges.aggregate(aggregations.into()).await?;
        let mut spreads: Vec<_> = plans
            .iter()
            .map(|plan| plan.spread(&counted, &overview))
            .filter(|spread| spread.divergence > 0.0)
            .collect();
        spreads.sort_by(|a, b| b.divergence.total_cmp(&a.divergence));
        let listed: Value =
            spreads.iter().take(most).map(|spread| spread.to_json(ranges.has_baseline())).collect();
        let name = if ranges.has_baseline() { "comparisonAnalysis" } else { "singleAnalysis" };
        Ok(Analysed::output(json!({name: listed}), Vec::new(), notes))
    }
}

/// Aggregations are named by the field's position, because their names cannot hold every character.
fn survey((n, field): (usize, &Field)) -> Vec<(String, Value)> {
    let of_field = json!({"field": field.counted_as});
    let extent = (field.kind != Kind::Label).then(|| (format!("extent{n}"), json!({"stats": of_field})));
    [(format!("distinct{n}"), json!({"cardinality": of_field}))].into_iter().chain(extent).collect()
}

/// How one field is to be counted.
struct Plan<'a> {
    n: usize,
    field: &'a Field,
    /// The bounds of the bins, both ends included.
    bins: Option<Vec<f64>>,
}

struct Spread<'a> {
    field: &'a str,
    divergence: f64,
    /// Each value with its share of the selection and of the baseline.
    shares: Vec<(String, f64, f64)>,
}

impl<'a> Plan<'a> {
    /// `None` for a field that has no values, or nearly as many as there are documents.
    fn of(n: usize, field: &'a Field, overview: &Value) -> Option<Self> {
        let of_each = |name: &str, part: &str| {
            [SELECTION, BASELINE].map(|range| overview[range][format!("{name}{n}")][part].as_f64())
        };
        let [distinct, distinct_before] = of_each("distinct", "value").map(|count| count.unwrap_or(0.0));
        let most = match field.kind {
            _ if field.name.to_ascii_lowercase().ends_with("id") => MOST_IDS,
            Kind::Label => (overview[SELECTION]["doc_count"].as_f64()? / 4.0).max(5.0),
            _ => f64::INFINITY,
        };
        // A field that the selection has lost altogether is a change too.
        if !(1.0..=most).contains(&if distinct > 0.0 { distinct } else { distinct_before }) {
            return None;
        }
        let lowest = of_each("extent", "min").into_iter().flatten().reduce(f64::min);
        let highest = of_each("extent", "max").into_iter().flatten().reduce(f64::max);
        let extent = lowest.zip(highest).filter(|_| distinct.max(distinct_before) > MOST_NUMBERS);
        let bins = extent.map(|(low, high)| {
            (0..=BINS).map(|step| low + (high - low) / BINS as f64 * step as f64).collect()
        });
        Some(Self { n, field, bins })
    }

    fn aggregations(&self, ranges: &Ranges) -> Vec<(String, Value)> {
        let (field, by_range) = (&self.field.counted_as, ranges.split(&json!({})));
        let Some(bounds) = &self.bins else {
            // The commonest values of each range, each counted in both.
            let commonest = |(range, _): (&str, Value)| {
                let terms =
                    json!({"field": field, "size": 2 * LISTED, "shard_size": 200, "order": {range: "desc"}});
                (format!("{range}{}", self.n), json!({"terms": terms, "aggs": by_range}))
            };
            return ranges.queries().into_iter().map(commonest).collect();
        };
        let bins = (0..BINS).map(|bin| json!({"key": label(bounds, bin), "from": (bin > 0).then(|| bounds[bin]), "to": (bin + 1 < BINS).then(|| bounds[bin + 1])}));
        vec![(
            format!("{SELECTION}{}", self.n),
            json!({"range": {"field": field, "ranges": bins.collect::<Vec<_>>()}, "aggs": by_range}),
        )]
    }

    fn spread(&self, counted: &Value, overview: &Value) -> Spread<'a> {
        let buckets = [SELECTION, BASELINE]
            .into_iter()
            .filter_map(|range| counted[format!("{range}{}", self.n)]["buckets"].as_array())
            .flatten();
        let mut by_value: BTreeMap<String, [f64; 2]> = BTreeMap::new();
        for bucket in buckets {
            let share = |range| {
                bucket[range]["doc_count"]
                    .as_f64()
                    .zip(overview[range]["doc_count"].as_f64())
                    .map_or(0.0, |(part, all)| part / all)
            };
            // With many values, a shard may have left one out of one of the two lists.
            let known = by_value.entry(self.spelled(bucket)).or_default();
            *known = [known[0].max(share(SELECTION)), known[1].max(share(BASELINE))];
        }
        let mut shares: Vec<_> = by_value
            .into_iter()
            .map(|(value, [now, before])| (value, now, before))
            .filter(|(_, now, before)| now + before > 0.0)
            .collect();
        shares.sort_by(|a, b| b.1.max(b.2).total_cmp(&a.1.max(a.2)));
        let divergence = shares.iter().map(|(_, now, before)| (now - before).abs()).fold(0.0, f64::max);
        shares.truncate(LISTED);
        Spread { field: &self.field.name, divergence, shares }
    }

    fn spelled(&self, bucket: &Value) -> String {
        match bucket["key"].as_f64().filter(|_| self.field.kind == Kind::Fraction) {
            // A float is widened on its way here, which adds digits that nobody wrote.
            Some(number) if f64::from(number as f32) == number => {
                java::double((number as f32).to_string().parse().unwrap_or(number))
            }
            _ => to_text(bucket.get("key_as_string").unwrap_or(&bucket["key"])),
        }
    }
}

/// With one decimal, or as many as it takes to tell the bins apart.
fn label(bounds: &[f64], bin: usize) -> String {
    let decimals = (-(bounds[1] - bounds[0]).log10()).ceil().clamp(1.0, 12.0);
    let scale = 10f64.powf(decimals);
    let [from, to] = [bounds[bin], bounds[bin + 1]]
        .map(|bound| format!("{:.*}", decimals as usize, (bound * scale).round() / scale));
    format!("{from}-{to}")
}

impl Spread<'_> {
    fn to_json(&self, compared: bool) -> Value {
        let rounded = |share: f64| (share * 100.0).round() / 100.0;
        let changes = self.shares.iter().map(|(value, now, before)| {
            json!({"value": value, "selectionPercentage": rounded(*now), "baselinePercentage": compared.then(|| rounded(*before))})
        });
        json!({"field": self.field, "divergence": self.divergence, "topChanges": changes.collect::<Vec<_>>()})
    }
}
