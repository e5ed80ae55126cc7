//! `LogPatternAnalysisTool`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::answer::{Analysis, top};
use super::parameters::{DEFAULT_TIME_FIELD, baseline, period, source};
use crate::core::effect::Effect;
use crate::core::error::Result;
use crate::core::gap::Notes;
use crate::logs::comparison::{self, MOST_LINES};
use crate::logs::traces::{self, Trace};
use crate::logs::{Filter, Periods, Ranges};
use crate::time::TimeRange;
use crate::tools::indexes::Indexes;
use crate::tools::output::Output;
use crate::tools::paging::Time;
use crate::tools::{Context, Typed};

/// A pattern is reported when its share of the lines has changed by more than this factor.
const LEAST_LIFT: f64 = 3.0;
const MOST_CHANGES: usize = 10;
const MOST_INSIGHTS: usize = 5;
const MOST_SAMPLE_LINES: usize = 5;
const MOST_TRACES: usize = 20;

/// Says which log patterns are new, or far more or less frequent, in a time range than in a baseline. Without one, gives the commonest failures.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LogPatternAnalysis {
    /// Names, aliases or patterns.
    index: Indexes,
    /// Where the time in question starts, exclusive: `2025-06-15 15:00:00`, ISO 8601 or `now-1h`.
    selection_time_range_start: Time,
    /// Where it ends, exclusive.
    selection_time_range_end: Time,
    /// Where the time to compare it with starts. `baselineTimeRangeStart` is the same.
    #[serde(alias = "baselineTimeRangeStart")]
    base_time_range_start: Option<Time>,
    /// Where that ends. `baselineTimeRangeEnd` is the same.
    #[serde(alias = "baselineTimeRangeEnd")]
    base_time_range_end: Option<Time>,
    /// Default `@timestamp`.
    time_field: Option<String>,
    /// The field with the text. Default `message`.
    log_field_name: Option<String>,
    /// With a baseline, compares whole traces, which this field identifies.
    trace_field_name: Option<String>,
    /// A query clause, a list of them, or comparisons such as `level = 'error' and status >= 500`.
    filter: Option<Filter>,
}

impl Typed for LogPatternAnalysis {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let periods = Periods {
            selection: period("selection", self.selection_time_range_start, self.selection_time_range_end)?
                .without_ends(),
            baseline: baseline("base", self.base_time_range_start, self.base_time_range_end)?
                .map(TimeRange::without_ends),
        };
        let time_field = self.time_field.unwrap_or_else(|| DEFAULT_TIME_FIELD.to_owned());
        let source = source(context.cluster, &self.index)?;
        let ranges = Ranges::open(source, time_field, periods, self.filter.unwrap_or_default()).await?;
        let field = self.log_field_name.as_deref().unwrap_or("message");
        let (data, mut notes) = match &self.trace_field_name {
            _ if !ranges.has_baseline() => insights(&ranges, field).await?,
            None => differences(&ranges, field).await?,
            Some(trace_field) => sequences(&ranges, field, trace_field).await?,
        };
        if self.trace_field_name.is_some() && !ranges.has_baseline() {
            notes.hint("[traceFieldName] was ignored, because traces are compared only with a baseline.");
        }
        Ok(Analysis::output(data, notes, Notes::default()))
    }
}

async fn insights(ranges: &Ranges<'_>, field: &str) -> Result<(Value, Notes)> {
    let (failures, mut notes) = comparison::failures(ranges, field).await?;
    let mut insights = Vec::new();
    for group in top(&failures, MOST_INSIGHTS, "patterns", &mut notes) {
        let count = group.count.round();
        let samples: Vec<_> = group.lines.iter().take(MOST_SAMPLE_LINES).collect();
        insights.push(json!({"pattern": group.pattern, "count": count, "sampleLogs": samples}));
    }
    Ok((json!({"logInsights": insights}), notes))
}

/// One pattern's share of the lines in either range.
#[derive(Serialize)]
struct Difference {
    pattern: String,
    base: f64,
    selection: f64,
    /// This is the larger share over the smaller. A pattern that is in only one range has none.
    lift: Option<f64>,
}

async fn differences(ranges: &Ranges<'_>, field: &str) -> Result<(Value, Notes)> {
    let (found, mut notes) = comparison::frequencies(ranges, field, MOST_LINES).await?;
    let mut shifted = Vec::new();
    let mut new = Vec::new();
    let mut vanished = Vec::new();
    for frequency in found.patterns {
        let base = frequency.counts.baseline / found.totals.baseline.max(1) as f64;
        let selection = frequency.counts.selection / found.totals.selection.max(1) as f64;
        let lift = (base > 0.0 && selection > 0.0).then(|| base.max(selection) / base.min(selection));
        let difference = Difference { pattern: frequency.pattern, base, selection, lift };
        match lift {
            Some(lift) if lift > LEAST_LIFT => shifted.push((lift, difference)),
            Some(_) => {}
            None if base == 0.0 => new.push((selection, difference)),
            None => vanished.push((base, difference)),
        }
    }
    let mut listed = |mut ranking: Vec<(f64, Difference)>, what: &str| -> Vec<Value> {
        ranking.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        top(&ranking, MOST_CHANGES, what, &mut notes)
            .iter()
            .map(|(_, difference)| json!(difference))
            .collect()
    };
    let changed = [listed(shifted, "patterns whose share moved"), listed(new, "new patterns")].concat();
    let mut data = json!({"patternMapDifference": changed});
    if !vanished.is_empty() {
        data["vanishedPatterns"] = listed(vanished, "vanished patterns").into();
    }
    Ok((data, notes))
}

async fn sequences(ranges: &Ranges<'_>, field: &str, trace_field: &str) -> Result<(Value, Notes)> {
    let (kinds, mut notes) = traces::compare(ranges, field, trace_field).await?;
    let mut listed = |traces: &[Trace], what: &str| -> Value {
        let sequence =
            |trace: &Trace| trace.patterns.iter().map(String::as_str).collect::<Vec<_>>().join(" -> ");
        top(traces, MOST_TRACES, what, &mut notes)
            .iter()
            .map(|trace| (trace.id.clone(), sequence(trace)))
            .collect()
    };
    let exceptional = listed(&kinds.exceptional, "exceptional kinds of trace");
    let usual = listed(&kinds.usual, "kinds of trace in the baseline");
    Ok((json!({"EXCEPTIONAL": exceptional, "BASE": usual}), notes))
}
