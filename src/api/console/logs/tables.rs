//! A comparison of logs as tables with bars.

use std::cmp::Reverse;

use maud::{Markup, html};

use crate::api::console::parts::{bar, time};

use crate::core::error::excerpt;
use crate::expr::number::{grouped, percentage, readable};
use crate::logs::comparison::Pair;
use crate::logs::distribution::Spread;
use crate::logs::metrics::MetricChange;
use crate::logs::shifts::{PatternShift, Shifts, Trend};
use crate::time::{MINUTE, Time, TimeRange, span};
use crate::triage::words::{count, noun_for, shortened_to};

/// Any further patterns are folded away.
const UNFOLDED_PATTERNS: usize = 20;
const LONGEST_PATTERN: usize = 400;
const LONGEST_EXAMPLE: usize = 4000;
const MOST_FIELDS: usize = 12;
const MOST_VALUES: usize = 6;
/// Each is a trend with its heading, its tone, and whether it is worth saying that there are none.
const TRENDS: [(Trend, &str, &str, bool); 5] = [
    (Trend::New, "New patterns", "critical", true),
    (Trend::PerhapsNew, "Perhaps new: not in the sample of the baseline", "warning", false),
    (Trend::Grown, "Grown patterns", "warning", true),
    (Trend::Vanished, "Vanished patterns", "anomaly", true),
    (Trend::Shrunk, "Shrunk patterns", "change", false),
];

pub fn volumes(shifts: &Shifts, window: TimeRange, baseline: TimeRange) -> Markup {
    let tile = |name: &str, tone: &str, period: TimeRange, documents: u64| {
        html! {
            div class={ "card tile " (tone) } {
                p { strong { (name) } " " span.quiet { (length_of(period)) } }
                p { span.figure { (grouped(documents)) } " " (noun_for(documents as usize, "line")) ", " (readable(documents as f64 * 60_000.0 / period.milliseconds() as f64)) " a minute" }
                p.quiet.small { (time(Time::at(period.first))) " to " (time(Time::at(period.last))) " UTC, by " code { (shifts.time_field) } }
            }
        }
    };
    html! {
        div.tiles {
            (tile("Baseline", "muted", baseline, shifts.documents.baseline))
            (tile("Window", "change", window, shifts.documents.selection))
        }
    }
}

/// Two lengths are compared here, so hours are not rounded down as they are in a finding.
fn length_of(period: TimeRange) -> String {
    match period.milliseconds() / MINUTE {
        minutes @ 120..2880 if minutes % 60 > 0 => format!("{} h {} min", minutes / 60, minutes % 60),
        _ => span(period.milliseconds()),
    }
}

/// `wider` is the address of the same comparison with the lead-up in its window.
pub fn patterns(shifts: &Shifts, is_partial: bool, wider: &str) -> Markup {
    let Some(text_field) = &shifts.text_field else {
        return html! { p.note { "These documents have no field of text, so there are no patterns to compare." } };
    };
    let with = |trend| Vec::from_iter(shifts.patterns.iter().filter(|shift| shift.trend == trend));
    let mut others = with(Trend::Steady);
    others.sort_by(|a, b| b.lines.selection.total_cmp(&a.lines.selection));
    if shifts.patterns.iter().all(|shift| shift.lines.baseline == 0.0 && shift.trend == Trend::Steady) {
        return html! {
            p.problem { "The baseline has no lines, so nothing can be told to be new. Choose another time." }
            @if !others.is_empty() { h2 { "Patterns in the window" } (pattern_table(&others, "change", "Window")) }
        };
    }
    html! {
        @for (trend, heading, tone, is_always_shown) in TRENDS {
            @let listed = with(trend);
            @if !listed.is_empty() {
                section aria-label=(heading) { h2 { (heading) span.hint { " " (listed.len()) } } (pattern_table(&listed, tone, "Window")) }
            } @else if is_always_shown {
                h2.quiet { (heading) span.hint { " none" @if is_partial { ", as far as could be seen" } } }
            }
        }
        @if !shifts.new_just_before.is_empty() {
            section aria-label="New just before the window" {
                h2 { "New just before the window" span.hint { " first seen in the 15 minutes that led up to it" } }
                (pattern_table(&Vec::from_iter(&shifts.new_just_before), "critical", "Lead-up"))
                p.small { a href=(wider) { "Start the window 15 minutes earlier" } }
            }
        }
        @if !others.is_empty() {
            details.rest { summary { (count(others.len(), "other pattern")) " with no clear change" } (pattern_table(&others, "change", "Window")) }
        }
        p.quiet.small { "The patterns are those of the field " code { (text_field) } "." }
    }
}

fn pattern_table(patterns: &[&PatternShift], tone: &str, period: &str) -> Markup {
    let (first, rest) = patterns.split_at(patterns.len().min(UNFOLDED_PATTERNS));
    html! {
        (pattern_rows(first, tone, period))
        @if !rest.is_empty() { details { summary { (count(rest.len(), "lesser pattern")) } (pattern_rows(rest, tone, period)) } }
    }
}

/// A long pattern keeps its end, because that is where a line has its cause.
fn pattern(shift: &PatternShift) -> Markup {
    html! {
        code { (shortened_to(LONGEST_PATTERN, &shift.pattern)) }
        @if shift.example != shift.pattern || shift.pattern.len() > LONGEST_PATTERN {
            details.small { summary { "Example" } pre.output tabindex="0" { (shortened_to(LONGEST_EXAMPLE, &shift.example)) } }
        }
    }
}

fn pattern_rows(patterns: &[&PatternShift], tone: &str, period: &str) -> Markup {
    let cell = |tone: &str, share: f64, lines: f64| {
        html! {
            div { strong { (percentage(share)) } " " span.quiet.small { (count(lines.round() as usize, "line")) } (bar(tone, share, None)) }
        }
    };
    html! {
        div.card.flush {
            table.rows.shares {
                thead { tr { th scope="col" { "Pattern" } th scope="col" { "Baseline" } th scope="col" { (period) } } }
                tbody {
                    @for shift in patterns {
                        tr {
                            td.whole { (pattern(shift)) }
                            td data-label="Baseline" { (cell("muted", shift.shares.baseline, shift.lines.baseline)) }
                            td data-label=(period) { div { (cell(tone, shift.shares.selection, shift.lines.selection)) (growth(shift)) } }
                        }
                    }
                }
            }
        }
    }
}

/// A pattern can grow while its share stays the same, and the two counts are of times of different lengths.
fn growth(shift: &PatternShift) -> Markup {
    let Some(factor) = shift.rate_factor.filter(|_| shift.trend == Trend::Grown) else { return html! {} };
    let decimals = usize::from(factor < 9.95);
    html! { div.quiet.small { (format!("{factor:.decimals$}")) " times as often" } }
}

pub fn fields(shifts: &Shifts) -> Markup {
    let Pair { selection, baseline } = shifts.documents;
    html! {
        section aria-label="Fields that moved" {
            h2 { "Fields that moved" span.hint { " each value's share of the lines" } }
            @if selection == 0 || baseline == 0 {
                p.note { "Fields were not compared, because that needs lines in both the window and the baseline." }
            } @else if shifts.values.is_empty() && shifts.numbers.is_empty() {
                p.card.empty { "No value's share moved by 5 points, and no number by a fifth." }
            }
            div.fields { @for spread in shifts.values.iter().take(MOST_FIELDS) { (value_table(spread)) } }
            (rest(shifts.values.len(), MOST_FIELDS, "field"))
            @if !shifts.numbers.is_empty() { (number_table(&shifts.numbers)) }
            @for sentence in &shifts.fields_left_out { p.quiet.small { (sentence) } }
        }
    }
}

fn value_table(spread: &Spread) -> Markup {
    // Of a value that rose and one that fell by as much, the one that rose comes first.
    let rank = |shares: &Pair<f64>| {
        let gain = ((shares.selection - shares.baseline) * 1e6).round() as i64;
        Reverse((gain.abs(), gain))
    };
    let mut values: Vec<_> = spread.shares.iter().collect();
    values.sort_by_key(|(_, shares)| rank(shares));
    html! {
        div.card.flush {
            table.values {
                thead { tr { th scope="col" { code { (spread.field) } } th scope="col" { "Baseline" } th scope="col" { "Window" } } }
                tbody {
                    @for (value, shares) in values.iter().take(MOST_VALUES) {
                        tr {
                            td { (excerpt(value)) }
                            td { (percentage(shares.baseline)) (bar("muted", shares.baseline, None)) }
                            td { strong { (percentage(shares.selection)) } (bar("change", shares.selection, None)) }
                        }
                    }
                    @if values.len() > MOST_VALUES { tr { td.quiet.small colspan="3" { "Its other values moved less." } } }
                }
            }
        }
    }
}

fn number_table(numbers: &[MetricChange]) -> Markup {
    let movement = |before: f64, now: f64| {
        html! {
            span {
                (readable(before)) " → " strong { (readable(now)) }
                @if before != 0.0 && before != now { " " span.quiet { (format!("{:+.0}%", (now - before) / before.abs() * 100.0)) } }
            }
        }
    };
    html! {
        div.card.flush {
            table.rows {
                thead { tr { th scope="col" { "Number" } th scope="col" { "Median" } th scope="col" { "90th percentile" } } }
                tbody {
                    @for change in numbers.iter().take(MOST_FIELDS) {
                        tr {
                            td.whole { code { (change.field) } }
                            td data-label="Median" { (movement(change.baseline.p50, change.selection.p50)) }
                            td data-label="90th percentile" { (movement(change.baseline.p90, change.selection.p90)) }
                        }
                    }
                }
            }
        }
        (rest(numbers.len(), MOST_FIELDS, "number"))
    }
}

fn rest(total: usize, most: usize, noun: &str) -> Markup {
    html! { @if total > most { p.quiet.small { "The list leaves out " (count(total - most, &format!("lesser {noun}"))) "." } } }
}
