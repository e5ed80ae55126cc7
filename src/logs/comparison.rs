//! The patterns of one range's failures, and how often each pattern occurs in two ranges.

use serde_json::{Value, json};

use super::fields::{ANALYSED_TYPES, TEXT_TYPES};
use super::mining::{self, FAILURE_WORDS};
use super::patterns::{PatternLines, by_pattern};
use super::ranges::{Ranges, Side};
use super::sample::Sample;
use crate::core::error::{Error, Result};
use crate::core::gap::{Gap, Notes};
use crate::core::work;

/// Upstream's analysis uses this many words in one place, which is fewer than its pattern tool does.
pub(super) const THRESHOLD: usize = 3;
pub const MOST_LINES: usize = 10_000;

/// The patterns among the lines that tell of a failure, the commonest first.
pub struct Failures {
    pub groups: Vec<PatternLines>,
    /// Each line that was read stands for this many.
    pub weight: f64,
}

/// The same figure for both ranges.
#[derive(Clone, Copy, Default)]
pub struct Pair<T> {
    pub selection: T,
    pub baseline: T,
}

impl<T: Copy> Pair<T> {
    fn of(self, side: Side) -> T {
        match side {
            Side::Selection => self.selection,
            Side::Baseline => self.baseline,
        }
    }
}

pub struct Frequencies {
    pub patterns: Vec<Frequency>,
    pub totals: Pair<u64>,
}

pub struct Frequency {
    pub pattern: String,
    pub tells_of_failure: bool,
    /// These are estimates where `weights` are above 1.
    pub counts: Pair<f64>,
    /// Each line that was read of this pattern's kind, failure or other, stands for this many.
    pub weights: Pair<f64>,
}

/// Lines with their weight in a sample.
struct Stratum {
    texts: Vec<String>,
    total: u64,
    weight: f64,
}

/// One range's lines. Those that tell of a failure are drawn apart, so that a flood of ordinary
/// lines cannot crowd them out of the sample.
struct Lines {
    failing: Stratum,
    ordinary: Stratum,
    notes: Notes,
}

impl Lines {
    async fn draw(
        ranges: &Ranges<'_>,
        side: Side,
        field: &str,
        most_failing: usize,
        most_ordinary: usize,
    ) -> Result<Self> {
        let stored = ranges.fields.name_in_documents(field);
        let draw = |occurrence: &str, most| {
            let filter = json!([ranges.query(side), {"exists": {"field": field}}]);
            let query = json!({"bool": {"filter": filter, occurrence: failure_query(ranges, field)}});
            Sample::draw(&ranges.source, json!({"query": query, "_source": [stored]}), most)
        };
        let (failing, ordinary) =
            tokio::try_join!(draw("must", most_failing), draw("must_not", most_ordinary))?;
        let mut notes = Notes::default();
        let mut stratum = |sample: Sample, kind: &str| {
            let texts = sample.texts(stored);
            if texts.is_empty() && !sample.documents.is_empty() {
                let problem = "it can be searched, but the documents' source does not hold it";
                return Err(Error::bad_parameter("logFieldName", field, problem));
            }
            if sample.is_partial() && !texts.is_empty() {
                notes.gap(Gap::Capped(format!(
                    "Figures are estimated from a random sample of {} of the {} {kind} lines in the {} range.",
                    texts.len(),
                    sample.total,
                    side.name()
                )));
            }
            let weight = sample.weight();
            notes.append(sample.notes);
            Ok(Stratum { texts, total: sample.total, weight })
        };
        Ok(Self { failing: stratum(failing, "failure")?, ordinary: stratum(ordinary, "other")?, notes })
    }

    fn total(&self) -> u64 {
        self.failing.total + self.ordinary.total
    }
}

fn failure_query(ranges: &Ranges<'_>, field: &str) -> Value {
    if ranges.fields.has_type(field, ANALYSED_TYPES) {
        return json!({"match": {field: FAILURE_WORDS}});
    }
    // A keyword is not cut into words, so short words are left out: they occur inside harmless ones.
    let words = FAILURE_WORDS.split(' ').filter(|word| word.len() > 4 || *word == "fail");
    let holds = |word| json!({"wildcard": {field: {"value": format!("*{word}*"), "case_insensitive": true}}});
    json!({"bool": {"should": words.map(holds).collect::<Vec<_>>()}})
}

pub async fn failures(ranges: &Ranges<'_>, field: &str) -> Result<(Failures, Notes)> {
    ranges.fields.require("logFieldName", field, TEXT_TYPES)?;
    let lines = Lines::draw(ranges, Side::Selection, field, MOST_LINES, 0).await?;
    let total = lines.total();
    let mut notes = ranges.account_for(|_| total, &[field]).await?;
    if lines.failing.total == 0 && total > 0 {
        notes.hint(format!("None of the {total} lines has a word such as error or failed. Give a baseline to see what is new."));
    }
    notes.append(lines.notes);
    let groups = by_pattern(lines.failing.texts, THRESHOLD).await?;
    Ok((Failures { groups, weight: lines.failing.weight }, notes))
}

/// Reads up to `most_lines` failures and as many other lines from each range.
pub async fn frequencies(
    ranges: &Ranges<'_>,
    field: &str,
    most_lines: usize,
) -> Result<(Frequencies, Notes)> {
    ranges.fields.require("logFieldName", field, TEXT_TYPES)?;
    let draw = |side| Lines::draw(ranges, side, field, most_lines, most_lines);
    let (selection, baseline) = tokio::try_join!(draw(Side::Selection), draw(Side::Baseline))?;
    let totals = Pair { selection: selection.total(), baseline: baseline.total() };
    let mut notes = ranges.account_for(|side| totals.of(side), &[field]).await?;
    notes.append(selection.notes.clone());
    notes.append(baseline.notes.clone());
    let patterns = work::run(move |stop| count_patterns(&selection, &baseline, stop)).await?;
    Ok((Frequencies { patterns, totals }, notes))
}

/// The ranges are mined together, so that one event has one pattern in both.
fn count_patterns(selection: &Lines, baseline: &Lines, stop: &work::Stop) -> Result<Vec<Frequency>> {
    struct Line<'a> {
        text: &'a str,
        side: Side,
        is_failure: bool,
        weight: f64,
    }
    let mut lines = Vec::new();
    for (side, range) in [(Side::Selection, selection), (Side::Baseline, baseline)] {
        for (is_failure, stratum) in [(true, &range.failing), (false, &range.ordinary)] {
            lines.extend(stratum.texts.iter().map(|text| Line {
                text,
                side,
                is_failure,
                weight: stratum.weight,
            }));
        }
    }
    let mut frequencies = Vec::new();
    for group in mining::group(lines.iter().map(|line| line.text), THRESHOLD, stop)? {
        let members = || group.lines.iter().map(|line| &lines[*line]);
        let count =
            |side| members().filter(|line| line.side == side).fold(0.0, |sum, line| sum + line.weight);
        let tells_of_failure = members().all(|line| line.is_failure);
        let weight =
            |range: &Lines| if tells_of_failure { range.failing.weight } else { range.ordinary.weight };
        frequencies.push(Frequency {
            counts: Pair { selection: count(Side::Selection), baseline: count(Side::Baseline) },
            weights: Pair { selection: weight(selection), baseline: weight(baseline) },
            tells_of_failure,
            pattern: group.pattern,
        });
    }
    Ok(frequencies)
}
