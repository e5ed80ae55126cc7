//! The few lines that are new in a window of time, or have vanished from it.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::comparison::{Frequency, frequencies};
use super::fields::{ANALYSED_TYPES, DATE_TYPES, Fields, TEXT_TYPES, TIME_TYPES};
use super::filter::Filter;
use super::ranges::{Periods, Ranges, Side, open_those_that_exist};
use super::sample::Sample;
use crate::cluster::Session;
use crate::core::error::{Result, excerpt};
use crate::core::gap::Notes;
use crate::time::{HOUR, TimeRange};

const USUAL_TIME_FIELDS: [&str; 3] = ["@timestamp", "timestamp", "time"];
const USUAL_TEXT_FIELDS: [&str; 8] =
    ["message", "msg", "log", "body", "@message", "short_message", "log.message", "event.original"];
/// The baseline is this many times as long as the window, and lasts at least an hour.
const BASELINE_WINDOWS: i64 = 4;
/// The samples are small, because someone is waiting and only common lines are listed.
const MOST_LINES: usize = 2000;
/// A pattern that should have been read this often is missed by chance only one time in twenty.
pub(super) const EXPECTED_SIGHTINGS: f64 = 3.0;

pub struct ChangeQuestion<'a> {
    /// These are names, aliases or patterns.
    pub indexes: &'a [String],
    pub window: TimeRange,
    /// Without it, a date field is chosen.
    pub time_field: Option<&'a str>,
    /// Without it, a field with a usual name is chosen, or else the one with the most words.
    pub text_field: Option<&'a str>,
    /// At most this many new patterns are listed, and as many vanished ones.
    pub most: usize,
}

/// It holds patterns and no documents. A word that never varied stays in its pattern, even if it is a name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LineChanges {
    pub text_field: String,
    pub time_field: String,
    pub window: TimeRange,
    pub baseline: TimeRange,
    pub lines_in_window: u64,
    pub lines_in_baseline: u64,
    /// Whether the patterns' counts come from a sample.
    pub estimated: bool,
    /// Failures come first, then the commonest. It is empty if the baseline has no lines to compare with.
    pub new: Vec<PatternCount>,
    /// These were common enough in the baseline to be expected in the window. The counts are the baseline's.
    pub vanished: Vec<PatternCount>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PatternCount {
    pub pattern: String,
    pub count: u64,
}

/// Compares a window with the time just before it. Returns nothing for indexes that hold no logs.
pub async fn changes(
    session: &Session,
    question: ChangeQuestion<'_>,
) -> Result<(Option<LineChanges>, Notes)> {
    let mut notes = Notes::default();
    let (source, fields) = open_those_that_exist(session, &question.indexes.join(","), &mut notes).await?;
    let Some(time_field) = question.time_field.or_else(|| usual_time_field(&fields)).map(str::to_owned)
    else {
        return Ok((None, Notes::default()));
    };
    fields.require("timeField", &time_field, TIME_TYPES)?;

    let window = question.window;
    let baseline = usual_baseline(window);
    let periods = Periods { selection: window, baseline: Some(baseline) };
    let ranges = Ranges { source, fields, time_field, periods, filter: Filter::default() };
    let text_field = match question.text_field {
        Some(given) => given.to_owned(),
        None => match find_text_field(&ranges).await? {
            Some(found) => found,
            None => return Ok((None, Notes::default())),
        },
    };

    let (found, more_notes) = frequencies(&ranges, &text_field, MOST_LINES).await?;
    notes.append(more_notes);
    let window_to_baseline = window.milliseconds() as f64 / baseline.milliseconds() as f64;
    let is_new = |pattern: &&Frequency| {
        // In a whole baseline one absence is proof. A sample of it can miss a rare line.
        let expected = pattern.counts.selection / window_to_baseline / pattern.weights.baseline;
        let is_certain = pattern.weights.baseline <= 1.0 || expected >= EXPECTED_SIGHTINGS;
        pattern.counts.baseline == 0.0 && found.totals.baseline > 0 && is_certain
    };
    let has_vanished = |pattern: &&Frequency| {
        let expected = pattern.counts.baseline * window_to_baseline / pattern.weights.selection;
        pattern.counts.selection == 0.0 && expected >= EXPECTED_SIGHTINGS
    };
    let mut new: Vec<_> = found.patterns.iter().filter(is_new).collect();
    new.sort_by(|a, b| b.tells_of_failure.cmp(&a.tells_of_failure).then(count(b).cmp(&count(a))));
    let mut vanished: Vec<_> = found.patterns.iter().filter(has_vanished).collect();
    vanished.sort_by_key(|pattern| std::cmp::Reverse(count(pattern)));

    let listed = |patterns: Vec<&Frequency>| {
        let counted = |found: &Frequency| PatternCount {
            pattern: excerpt(&found.pattern).into_owned(),
            count: count(found),
        };
        patterns.into_iter().take(question.most).map(counted).collect()
    };
    let changes = LineChanges {
        text_field,
        time_field: ranges.time_field,
        window,
        baseline,
        lines_in_window: found.totals.selection,
        lines_in_baseline: found.totals.baseline,
        estimated: found
            .patterns
            .iter()
            .any(|pattern| pattern.weights.selection.max(pattern.weights.baseline) > 1.0),
        new: listed(new),
        vanished: listed(vanished),
    };
    Ok((Some(changes), notes))
}

/// Returns the time just before a window, to compare it with.
pub fn usual_baseline(window: TimeRange) -> TimeRange {
    let length = window.milliseconds().saturating_mul(BASELINE_WINDOWS).max(HOUR);
    TimeRange { first: window.first.saturating_sub(length), last: window.first.saturating_sub(1) }
}

fn count(pattern: &Frequency) -> u64 {
    (pattern.counts.selection + pattern.counts.baseline).round() as u64
}

pub(super) fn usual_time_field(fields: &Fields) -> Option<&str> {
    let dates = fields.of_type(DATE_TYPES);
    USUAL_TIME_FIELDS.into_iter().find(|name| dates.contains(name)).or(dates.first().copied())
}

/// Looks at a few documents, because a mapping often has fields that no document fills.
pub(super) async fn find_text_field(ranges: &Ranges<'_>) -> Result<Option<String>> {
    const DOCUMENTS: usize = 50;
    const LEAST_WORDS_A_LINE: usize = 3;
    let usual: Vec<_> =
        USUAL_TEXT_FIELDS.into_iter().filter(|name| ranges.fields.has_type(name, TEXT_TYPES)).collect();
    let others = ranges.fields.of_type(ANALYSED_TYPES);
    if usual.len() == 1 || (usual.is_empty() && others.is_empty()) {
        return Ok(usual.first().map(|name| (*name).to_owned()));
    }
    let either = json!({"bool": {"should": [ranges.during(Side::Selection), ranges.during(Side::Baseline)]}});
    let sample = Sample::draw(&ranges.source, json!({"query": either}), DOCUMENTS).await?;
    if let Some(filled) = usual.iter().find(|name| !sample.texts(name).is_empty()) {
        return Ok(Some((*filled).to_owned()));
    }
    let words =
        |name: &str| sample.texts(name).iter().map(|text| text.split_whitespace().count()).sum::<usize>();
    let wordiest = others.into_iter().max_by_key(|name| words(name));
    let least = LEAST_WORDS_A_LINE * sample.documents.len().max(1);
    Ok(wordiest.filter(|name| words(name) >= least).or(usual.first().copied()).map(str::to_owned))
}
