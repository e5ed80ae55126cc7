//! `LogPatternAnalysisTool`.

use futures_util::future::try_join_all;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::filter::Filter;
use super::lines::Sample;
use super::ranges::{Periods, Ranges};
use super::{Analysed, in_background, mining, patterns, traces};
use crate::core::error::Result;
use crate::core::gap::Notes;
use crate::tools::indexes::Indexes;
use crate::tools::output::Output;
use crate::tools::paging::Time;
use crate::tools::{Context, Typed};

pub(super) const THRESHOLD: usize = 3;
pub(super) const MOST_LINES: usize = 10_000;
const LEAST_LIFT: f64 = 3.0;
const LISTED: usize = 10;
const TEXT_TYPES: [&str; 4] = ["text", "match_only_text", "keyword", "wildcard"];
const FAILURE_WORDS: &str = "abort aborted bug cannot conflict corrupt corrupted crash crashed critical deadlock denied died down \
    emergency err error errors exceeded exception fail failed failing fails failure fatal fault forbidden invalid killed missing oom \
    overflow panic refused rejected severe stacktrace terminated timed timeout traceback unable unauthorized unavailable unexpected \
    unhandled unreachable";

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
    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let selection = (self.selection_time_range_start, self.selection_time_range_end);
        let periods =
            Periods::new(selection, (self.base_time_range_start, self.base_time_range_end))?.exclusive();
        let ranges =
            Ranges::open(context.cluster, &self.index, self.time_field, periods, self.filter).await?;
        let field = self.log_field_name.unwrap_or_else(|| "message".to_owned());
        ranges.require_field("logFieldName", &field, &TEXT_TYPES)?;
        match (ranges.has_baseline(), self.trace_field_name) {
            (false, _) => failures(&ranges, &field).await,
            (true, None) => differences(&ranges, &field).await,
            (true, Some(trace_field)) => traces::compare(&ranges, &field, &trace_field).await,
        }
    }
}

/// One range's lines. Those that tell of a failure are drawn apart, so that a flood of ordinary
/// lines cannot crowd them out of the sample.
struct Lines {
    range: &'static str,
    failing: Sample,
    ordinary: Sample,
}

impl Lines {
    async fn draw(ranges: &Ranges<'_>, field: &str, most_ordinary: usize) -> Result<Vec<Self>> {
        let failure = match ranges.countable(field).is_some_and(|countable| countable.counted_as == field) {
            // A keyword is not cut into words.
            true => {
                let holds = |word| json!({"wildcard": {field: {"value": format!("*{word}*"), "case_insensitive": true}}});
                json!({"bool": {"should": FAILURE_WORDS.split(' ').filter(|word| word.len() > 4 || *word == "fail").map(holds).collect::<Vec<_>>()}})
            }
            false => json!({"match": {field: FAILURE_WORDS}}),
        };
        let draw = async |(range, query): (&'static str, Value)| {
            let part = |occurrence: &str, most| {
                let query =
                    json!({"bool": {"filter": [query, {"exists": {"field": field}}], occurrence: failure}});
                Sample::draw(
                    ranges.cluster,
                    &ranges.target,
                    json!({"query": query, "_source": [field]}),
                    most,
                )
            };
            let (failing, ordinary) =
                tokio::try_join!(part("must", MOST_LINES), part("must_not", most_ordinary))?;
            Ok(Self { range, failing, ordinary })
        };
        try_join_all(ranges.queries().into_iter().map(draw)).await
    }

    fn total(&self) -> u64 {
        self.failing.total + self.ordinary.total
    }

    fn emptiness(&self) -> Option<String> {
        (self.total() == 0).then(|| format!("The {} range has no log lines at all.", self.range))
    }
}

fn sampling(sample: &Sample, kind: &str, range: &str) -> Option<String> {
    let (read, total) = (sample.documents.len(), sample.total);
    sample.is_partial().then(|| format!("Figures are estimated from a random sample of {read} of the {total} {kind} lines in the {range} range."))
}

async fn failures(ranges: &Ranges<'_>, field: &str) -> Result<Output> {
    let (mut insights, mut caveats, mut notes) = (Vec::new(), Vec::new(), Notes::default());
    for lines in Lines::draw(ranges, field, 0).await? {
        caveats.extend(lines.emptiness().or(sampling(&lines.failing, "failure", lines.range)));
        let (texts, weight) = (lines.failing.texts(field), lines.failing.weight());
        let groups = in_background(move || patterns::grouped(texts, THRESHOLD)).await?;
        insights.extend(groups.iter().take(5).map(|(pattern, lines)| {
            json!({"pattern": pattern, "count": (lines.len() as f64 * weight).round(), "sampleLogs": lines.iter().take(5).collect::<Vec<_>>()})
        }));
        notes = lines.failing.notes;
        if groups.is_empty() && lines.ordinary.total > 0 {
            notes.hint(format!("None of the {} lines has a word such as error or failed. Give a baseline to see what is new.", lines.ordinary.total));
        }
    }
    Ok(Analysed::output(json!({"logInsights": insights}), caveats, notes))
}

async fn differences(ranges: &Ranges<'_>, field: &str) -> Result<Output> {
    let both = Lines::draw(ranges, field, MOST_LINES).await?;
    let mut caveats: Vec<_> = both.iter().filter_map(Lines::emptiness).collect();
    // Each line with its range's position, and how many lines of that range it stands for.
    let mut weighted = Vec::new();
    for (side, lines) in both.iter().enumerate() {
        for (kind, sample) in [("failure", &lines.failing), ("other", &lines.ordinary)] {
            caveats.extend(sampling(sample, kind, lines.range));
            weighted.extend(sample.texts(field).into_iter().map(|text| (text, side, sample.weight())));
        }
    }
    // Mined together, so that one kind of line has one pattern in both ranges.
    let mut shares = in_background(move || {
        let mut counts: IndexMap<String, [f64; 2]> = IndexMap::new();
        let patterns = mining::collapsed_patterns(weighted.iter().map(|(text, ..)| text.as_str()), THRESHOLD);
        patterns
            .into_iter()
            .zip(&weighted)
            .for_each(|(pattern, (_, side, weight))| counts.entry(pattern).or_default()[*side] += weight);
        counts
    })
    .await?;
    for (side, lines) in both.iter().enumerate() {
        shares.values_mut().for_each(|share| share[side] /= lines.total().max(1) as f64);
    }

    let lift = |now: f64, before: f64| (now > 0.0 && before > 0.0).then(|| now.max(before) / now.min(before));
    let top = |rank: &dyn Fn(f64, f64) -> Option<f64>| {
        let mut ranked: Vec<_> = shares
            .iter()
            .filter_map(|(pattern, [now, before])| Some((rank(*now, *before)?, pattern, *now, *before)))
            .collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let described = |(_, pattern, now, before)| json!({"pattern": pattern, "base": before, "selection": now, "lift": lift(now, before)});
        ranked.into_iter().take(LISTED).map(described).collect::<Vec<_>>()
    };
    let shifted = top(&|now, before| lift(now, before).filter(|lift| *lift > LEAST_LIFT));
    let new = top(&|now, before| (before == 0.0).then_some(now));
    let vanished = top(&|now, before| (now == 0.0).then_some(before));
    let mut data = json!({"patternMapDifference": ([shifted, new].concat())});
    if !vanished.is_empty() {
        data["vanishedPatterns"] = vanished.into();
    }
    Ok(Analysed::output(
        data,
        caveats,
        both.into_iter().next().map_or(Notes::default(), |lines| lines.failing.notes),
    ))
}
