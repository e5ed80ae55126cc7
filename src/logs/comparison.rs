//! The patterns of one range's failures, and how often each pattern occurs in two ranges.

use super::fields::TEXT_TYPES;
use super::mining;
use super::ranges::{Ranges, Side};
use super::strata::{self, Stratum, THRESHOLD};
use crate::core::error::Result;
use crate::core::gap::Notes;
use crate::core::work::{self, Stop};

pub const MOST_LINES: usize = 10_000;

/// A pattern among the lines that tell of a failure.
pub struct Failure {
    pub pattern: String,
    /// This is an estimate if not all lines were read.
    pub count: f64,
    pub lines: Vec<String>,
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
    /// This is one of its lines, from the selection if that has any.
    pub example: String,
    pub tells_of_failure: bool,
    /// These are estimates where `weights` are above 1.
    pub counts: Pair<f64>,
    /// Each line that was read, of those among which this pattern lies, stands for this many.
    pub weights: Pair<f64>,
}

struct Line<'a> {
    text: &'a str,
    side: Side,
    stratum: &'a Stratum,
}

impl Line<'_> {
    fn tells_of_failure(&self) -> bool {
        self.stratum.has_failure_words || mining::tells_of_failure(self.text)
    }

    fn weight(&self) -> f64 {
        self.stratum.weight(self.side)
    }
}

fn lines_of(strata: &[Stratum]) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    for side in [Side::Selection, Side::Baseline] {
        for stratum in strata {
            lines.extend(stratum.texts(side).iter().map(|text| Line { text, side, stratum }));
        }
    }
    lines
}

async fn read(
    ranges: &Ranges<'_>,
    field: &str,
    most_lines: usize,
) -> Result<(Vec<Stratum>, Pair<u64>, Notes)> {
    ranges.fields.require("logFieldName", field, TEXT_TYPES)?;
    let (strata, sampling_notes) = strata::draw(ranges, field, most_lines).await?;
    let total = |side| strata.iter().map(|stratum| stratum.total(side)).sum();
    let totals = Pair { selection: total(Side::Selection), baseline: total(Side::Baseline) };
    let mut notes = ranges.account_for(|side| totals.of(side), &[field]).await?;
    notes.append(sampling_notes);
    Ok((strata, totals, notes))
}

/// Returns the patterns of the failures in a selection that has no baseline, the commonest first.
pub async fn failures(ranges: &Ranges<'_>, field: &str) -> Result<(Vec<Failure>, Notes)> {
    let (strata, Pair { selection: total, .. }, mut notes) = read(ranges, field, MOST_LINES).await?;
    let failures = work::run(move |stop| group_failures(&strata, stop)).await?;
    if failures.is_empty() && total > 0 {
        notes.hint(format!("No word such as error or failed was found in the {total} lines. Give a baseline to see what is new."));
    }
    Ok((failures, notes))
}

fn group_failures(strata: &[Stratum], stop: &Stop) -> Result<Vec<Failure>> {
    let mut lines = lines_of(strata);
    lines.retain(Line::tells_of_failure);
    let mut failures = Vec::new();
    for group in mining::group(lines.iter().map(|line| line.text), THRESHOLD, stop)? {
        let members = || group.lines.iter().map(|line| &lines[*line]);
        failures.push(Failure {
            count: members().map(Line::weight).sum(),
            lines: members().map(|line| line.text.to_owned()).collect(),
            pattern: group.pattern,
        });
    }
    failures.sort_by(|a, b| b.count.total_cmp(&a.count));
    Ok(failures)
}

/// Reads up to `most_lines` of each kind of line from each range.
pub async fn frequencies(
    ranges: &Ranges<'_>,
    field: &str,
    most_lines: usize,
) -> Result<(Frequencies, Notes)> {
    let (strata, totals, notes) = read(ranges, field, most_lines).await?;
    let patterns = work::run(move |stop| count_patterns(&strata, stop)).await?;
    Ok((Frequencies { patterns, totals }, notes))
}

/// The ranges are mined together, so that one event has one pattern in both.
fn count_patterns(strata: &[Stratum], stop: &Stop) -> Result<Vec<Frequency>> {
    let lines = lines_of(strata);
    let mut frequencies = Vec::new();
    for group in mining::group(lines.iter().map(|line| line.text), THRESHOLD, stop)? {
        let members = || group.lines.iter().map(|line| &lines[*line]);
        let count =
            |side| members().filter(|line| line.side == side).fold(0.0, |sum, line| sum + line.weight());
        let weight = |side| members().map(|line| line.stratum.weight(side)).fold(1.0, f64::max);
        frequencies.push(Frequency {
            counts: Pair { selection: count(Side::Selection), baseline: count(Side::Baseline) },
            weights: Pair { selection: weight(Side::Selection), baseline: weight(Side::Baseline) },
            tells_of_failure: members().all(Line::tells_of_failure),
            example: members()
                .min_by_key(|line| line.side != Side::Selection)
                .map_or("", |line| line.text)
                .to_owned(),
            pattern: group.pattern,
        });
    }
    Ok(frequencies)
}
