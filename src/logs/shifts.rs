//! All that differs between a window and the time before it, for a person to read: patterns, values and numbers.

use super::changes::{EXPECTED_SIGHTINGS, find_text_field, usual_baseline, usual_time_field};
use super::comparison::{Frequencies, Frequency, MOST_LINES, Pair, frequencies};
use super::distribution::{self, Distribution, Spread};
use super::fields::TIME_TYPES;
use super::filter::Filter;
use super::metrics::{self, MetricChange};
use super::ranges::{Periods, Ranges, Side, open_those_that_exist};
use crate::cluster::Session;
use crate::core::error::{Error, Result};
use crate::core::gap::{Gap, Notes};
use crate::time::{MINUTE, TimeRange};

/// A fault writes its first lines some time before a monitor or a detector notices it.
pub const LEAD_UP_MILLIS: i64 = 15 * MINUTE;
const MOST_LINES_OF_THE_LEAD_UP: usize = 2000;
/// A value has moved if its share of the documents has changed by this much.
const LEAST_DIVERGENCE: f64 = 0.05;
/// A number has moved if its median and its 90th percentile have changed by about a fifth.
const LEAST_SCORE: f64 = 0.18;
/// A pattern with this share of the baseline is most of the log, so its share stays put whatever it does.
const DOMINANT_SHARE: f64 = 0.9;

pub struct ShiftQuestion<'a> {
    /// These are names, aliases or patterns, with commas between them.
    pub indexes: &'a str,
    pub window: TimeRange,
    pub baseline: TimeRange,
    /// Each of these two is chosen if it is not given.
    pub time_field: Option<&'a str>,
    pub text_field: Option<&'a str>,
    pub filter: Filter,
}

pub struct Shifts {
    pub time_field: String,
    /// This is `None` if the documents have no field of text, and so no patterns.
    pub text_field: Option<String>,
    pub documents: Pair<u64>,
    /// Failures come first, and then the largest changes.
    pub patterns: Vec<PatternShift>,
    /// These are new in the lead-up to the window, which is where a cause often is.
    pub new_just_before: Vec<PatternShift>,
    /// The fields that moved the most come first in both.
    pub values: Vec<Spread>,
    pub numbers: Vec<MetricChange>,
    /// These sentences name the fields that could not be counted.
    pub fields_left_out: Vec<String>,
}

pub struct PatternShift {
    pub pattern: String,
    pub example: String,
    pub trend: Trend,
    pub tells_of_failure: bool,
    pub lines: Pair<f64>,
    /// Its lines a minute in the window, as a multiple of those in the baseline, if it has any there.
    pub rate_factor: Option<f64>,
    /// Its share of each range's lines, from 0 to 1.
    pub shares: Pair<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trend {
    New,
    /// It is not in the sample of the baseline, but is rare enough for that to be chance.
    PerhapsNew,
    Grown,
    Vanished,
    Shrunk,
    /// It changed no more than chance explains, or there was nothing to compare it with.
    Steady,
}

pub async fn compare(session: &Session, question: ShiftQuestion<'_>) -> Result<(Shifts, Notes)> {
    let ShiftQuestion { indexes, window, baseline, time_field, text_field, filter } = question;
    let mut notes = Notes::default();
    let (source, fields) = open_those_that_exist(session, indexes, &mut notes).await?;
    let Some(time_field) = time_field.or_else(|| usual_time_field(&fields)).map(str::to_owned) else {
        return Err(Error::invalid(format!(
            "[{indexes}] has no field with a date, so it has no times to compare."
        )));
    };
    fields.require("timeField", &time_field, TIME_TYPES)?;
    let periods = Periods { selection: window, baseline: Some(baseline) };
    let mut ranges = Ranges { source, fields, time_field: time_field.clone(), periods, filter };
    let text_field = match text_field {
        Some(given) => Some(given.to_owned()),
        None => find_text_field(&ranges).await?,
    };

    let documents = Pair {
        selection: ranges.source.count(&ranges.query(Side::Selection), &mut notes).await?,
        baseline: ranges.source.count(&ranges.query(Side::Baseline), &mut notes).await?,
    };
    let (Distribution { spreads: mut values, mut left_out }, more_notes) =
        distribution::compare(&ranges).await?;
    notes.append(more_notes);
    values.retain(|spread| spread.divergence >= LEAST_DIVERGENCE);
    let numbers = moved_numbers(&ranges, &mut notes, &mut left_out).await?;
    if documents.baseline > 0 && is_half_empty(&mut ranges, baseline, &mut notes).await? {
        notes.hint(
            "The first half of the baseline has no lines. If the logs do not go back that far, its lines \
             a minute are too low, and a pattern may only seem to have grown. Start the baseline later.",
        );
    }
    let mut patterns = Vec::new();
    let mut new_just_before = Vec::new();
    if let Some(field) = &text_field {
        let (found, more_notes) = frequencies(&ranges, field, MOST_LINES).await?;
        notes.append(more_notes);
        patterns = pattern_shifts(found, window, baseline);
        // If the baseline has lines and the filter matches none of them, all that it matches now is new.
        if documents.baseline == 0
            && ranges.source.count(&ranges.during(Side::Baseline), &mut notes).await? > 0
        {
            for shift in &mut patterns {
                shift.trend = Trend::New;
            }
        }

        let lead_up = TimeRange { first: window.first.saturating_sub(LEAD_UP_MILLIS), last: baseline.last };
        let earlier = usual_baseline(lead_up);
        ranges.periods = Periods { selection: lead_up, baseline: Some(earlier) };
        // Its own notes would speak of ranges that the reader did not ask about.
        let (found, of_lead_up) = frequencies(&ranges, field, MOST_LINES_OF_THE_LEAD_UP).await?;
        if of_lead_up.gaps().any(|gap| matches!(gap, Gap::Capped(_))) {
            let sentence = "The time before the window was sampled, so a rare pattern that was new just before it may be missing.";
            notes.gap(Gap::MissingDetails(sentence.to_owned()));
        }
        new_just_before = pattern_shifts(found, lead_up, earlier);
        new_just_before.retain(|shift| shift.trend == Trend::New);
    }
    let fields_left_out = left_out.sentences();
    let shifts = Shifts {
        time_field,
        text_field,
        documents,
        patterns,
        new_just_before,
        values,
        numbers,
        fields_left_out,
    };
    Ok((shifts, notes))
}

/// A young index, or one that keeps only a few days, leaves the start of a baseline empty.
async fn is_half_empty(ranges: &mut Ranges<'_>, baseline: TimeRange, notes: &mut Notes) -> Result<bool> {
    let first_half = TimeRange { last: baseline.first.midpoint(baseline.last), ..baseline };
    let asked = std::mem::replace(&mut ranges.periods, Periods { selection: first_half, baseline: None });
    let query = ranges.query(Side::Selection);
    ranges.periods = asked;
    Ok(ranges.source.count(&query, notes).await? == 0)
}

async fn moved_numbers(
    ranges: &Ranges<'_>,
    notes: &mut Notes,
    left_out: &mut Notes,
) -> Result<Vec<MetricChange>> {
    let (fields, uncountable) = metrics::numeric_fields(ranges);
    left_out.append(uncountable);
    if fields.is_empty() {
        return Ok(Vec::new());
    }
    let mut changes = metrics::compare_fields(ranges, &fields, notes).await?;
    changes.retain(|change| change.score >= LEAST_SCORE);
    Ok(changes)
}

fn pattern_shifts(found: Frequencies, window: TimeRange, baseline: TimeRange) -> Vec<PatternShift> {
    let window_to_baseline = window.milliseconds() as f64 / baseline.milliseconds() as f64;
    let mut shifts = Vec::new();
    for frequency in found.patterns {
        shifts.push(PatternShift {
            trend: trend(&frequency, found.totals, window_to_baseline),
            shares: Pair {
                selection: frequency.counts.selection / found.totals.selection.max(1) as f64,
                baseline: frequency.counts.baseline / found.totals.baseline.max(1) as f64,
            },
            lines: frequency.counts,
            rate_factor: (frequency.counts.baseline > 0.0)
                .then(|| frequency.counts.selection / (frequency.counts.baseline * window_to_baseline)),
            tells_of_failure: frequency.tells_of_failure,
            pattern: frequency.pattern,
            example: frequency.example,
        });
    }
    let change = |shift: &PatternShift| (shift.shares.selection - shift.shares.baseline).abs();
    shifts.sort_by(|a, b| b.tells_of_failure.cmp(&a.tells_of_failure).then(change(b).total_cmp(&change(a))));
    shifts
}

/// A pattern has to move both in its share and in its rate. Its share alone falls when another
/// pattern floods the log, and its rate alone rises with the traffic. The rate is enough for a
/// pattern that is most of the log, and for a failure that has grown.
fn trend(frequency: &Frequency, totals: Pair<u64>, window_to_baseline: f64) -> Trend {
    let Frequency { counts, weights, .. } = frequency;
    if totals.baseline == 0 {
        return Trend::Steady;
    }
    if counts.baseline == 0.0 {
        // In a whole baseline one absence is proof. A sample of it can miss a rare line.
        let expected = counts.selection / window_to_baseline / weights.baseline;
        let is_certain = weights.baseline <= 1.0 || expected >= EXPECTED_SIGHTINGS;
        return if is_certain { Trend::New } else { Trend::PerhapsNew };
    }
    let by_rate = counts.baseline * window_to_baseline;
    let share = counts.baseline / totals.baseline as f64;
    let by_share = if share >= DOMINANT_SHARE { by_rate } else { share * totals.selection as f64 };
    let (fewest, most) = (by_rate.min(by_share), by_rate.max(by_share));
    let weight = weights.selection.max(1.0);
    // A count varies by about its square root.
    let is_beyond_chance =
        |expected: f64| (counts.selection - expected).abs() >= 3.0 * (expected * weight).sqrt();
    if counts.selection == 0.0 {
        return if most / weight >= EXPECTED_SIGHTINGS { Trend::Vanished } else { Trend::Steady };
    }
    let fails_more =
        frequency.tells_of_failure && counts.selection >= 2.0 * by_rate && is_beyond_chance(by_rate);
    if fails_more
        || (counts.selection >= 2.0 * fewest && counts.selection >= 1.1 * most && is_beyond_chance(most))
    {
        Trend::Grown
    } else if counts.selection <= most / 2.0 && counts.selection <= fewest / 1.1 && is_beyond_chance(fewest) {
        Trend::Shrunk
    } else {
        Trend::Steady
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_moves_only_if_its_share_and_its_rate_both_do() {
        // The baseline is four times as long as the window, and has 4,000 lines.
        for (before, now, lines_now, expected) in [
            (0.0, 1.0, 1000, Trend::New),
            (40.0, 100.0, 1000, Trend::Grown),
            (2400.0, 6000.0, 6400, Trend::Grown),
            (400.0, 0.0, 1000, Trend::Vanished),
            (400.0, 20.0, 1000, Trend::Shrunk),
            (4.0, 0.0, 1000, Trend::Steady),
            (4.0, 2.0, 1000, Trend::Steady),
            (400.0, 100.0, 9000, Trend::Steady),
            (400.0, 500.0, 5000, Trend::Steady),
            (4000.0, 90_000.0, 90_000, Trend::Grown),
            (4000.0, 10.0, 10, Trend::Shrunk),
            (4000.0, 1500.0, 1500, Trend::Steady),
        ] {
            let frequency = Frequency {
                pattern: String::new(),
                example: String::new(),
                tells_of_failure: false,
                counts: Pair { selection: now, baseline: before },
                weights: Pair { selection: 1.0, baseline: 1.0 },
            };
            let totals = Pair { selection: lines_now, baseline: 4000 };
            assert_eq!(trend(&frequency, totals, 0.25), expected, "{before} to {now} of {lines_now}");
        }
    }

    #[test]
    fn neither_a_flood_of_failures_nor_a_rare_new_line_passes_for_steady() {
        let failure = |before, now, baseline_weight| Frequency {
            pattern: String::new(),
            example: String::new(),
            tells_of_failure: true,
            counts: Pair { selection: now, baseline: before },
            weights: Pair { selection: 1.0, baseline: baseline_weight },
        };
        let totals = Pair { selection: 50_000, baseline: 4000 };
        assert_eq!(trend(&failure(2000.0, 25_000.0, 1.0), totals, 0.25), Trend::Grown);
        assert_eq!(trend(&failure(2000.0, 600.0, 1.0), totals, 0.25), Trend::Steady);
        assert_eq!(trend(&failure(0.0, 2.0, 50.0), totals, 0.25), Trend::PerhapsNew);
    }
}
