//! The analyses over rows that PPL has returned, which the cluster cannot aggregate for masthand.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::{Map, Value};

use super::comparison::Pair;
use super::distribution::{BINS, MOST_NUMBERS, Spread, bin_bounds, bin_label, most_distinct};
use super::metrics::{MetricChange, Percentiles, change};
use super::patterns::{Patterns, by_pattern};
use super::ranges::Periods;
use crate::cluster::Session;
use crate::core::error::{Error, Result, excerpt};
use crate::core::gap::{Gap, Notes};
use crate::expr::json::to_text;
use crate::expr::ppl;
use crate::time::TimeRange;

type Row = Map<String, Value>;

/// A query in PPL that only reads.
pub struct RowQuery<'a> {
    session: &'a Session,
    commands: Vec<&'a str>,
    most_rows: usize,
}

/// The rows of a selection, and of a baseline if there is one.
pub struct RowRanges {
    selection: Vec<Row>,
    baseline: Vec<Row>,
}

impl<'a> RowQuery<'a> {
    pub fn new(session: &'a Session, query: &'a str, most_rows: usize) -> Result<Self> {
        let commands = ppl::reading_commands(query).map_err(|why| Error::bad_parameter("ppl", query, why))?;
        Ok(Self { session, commands, most_rows })
    }

    /// Groups the lines that the query gives before any `stats`.
    pub async fn patterns(mut self, field: Option<String>, threshold: usize) -> Result<(Patterns, Notes)> {
        let before_stats =
            self.commands.iter().take_while(|command| ppl::first_word(command) != "stats").count();
        self.commands.truncate(before_stats);
        let mut notes = Notes::default();
        let rows = self.run(None, &mut notes).await?;
        if rows.is_empty() {
            return Ok((Patterns::default(), notes));
        }
        let texts = |field: &str| {
            rows.iter().filter_map(|row| Some(row.get(field)?.as_str()?.to_owned())).collect::<Vec<_>>()
        };
        let wordiest = || columns(&rows).into_iter().max_by_key(|name| texts(name).concat().len()).cloned();
        let field = field.or_else(wordiest).unwrap_or_default();
        let lines = texts(&field);
        if lines.is_empty() {
            return Err(Error::invalid(format!(
                "Invalid parameter pattern_field: no row has text in [{}].",
                excerpt(&field)
            )));
        }
        Ok((Patterns { groups: by_pattern(lines, threshold).await?, sampling: None }, notes))
    }

    pub async fn ranges(&self, time_field: &str, periods: Periods, notes: &mut Notes) -> Result<RowRanges> {
        let mut ranges = RowRanges { selection: Vec::new(), baseline: Vec::new() };
        for (name, period, rows) in [
            ("selection", Some(periods.selection), &mut ranges.selection),
            ("baseline", periods.baseline, &mut ranges.baseline),
        ] {
            let Some(period) = period else { continue };
            *rows = self.run(Some(within(time_field, period)?), notes).await?;
            if rows.is_empty() {
                return Err(Error::invalid(format!(
                    "No data found for {name} time range: [ppl] gave no rows for it."
                )));
            }
            for row in rows {
                row.shift_remove(time_field);
            }
        }
        Ok(ranges)
    }

    /// The `condition` comes straight after the source, because a later command may drop its field.
    async fn run(&self, condition: Option<String>, notes: &mut Notes) -> Result<Vec<Row>> {
        let limit = format!("head {}", self.most_rows);
        let mut commands = self.commands.clone();
        if let Some(condition) = &condition {
            commands.insert(1, condition);
        }
        commands.push(&limit);
        let result = self.session.run_ppl(&commands.join(" | ")).await?;
        notes.append(result.notes);
        if result.rows.len() >= self.most_rows {
            notes.gap(Gap::Capped(format!(
                "Only the first {} rows of [ppl] were read, and they are no random sample.",
                self.most_rows
            )));
        }
        Ok(result.rows)
    }
}

fn within(time_field: &str, period: TimeRange) -> Result<String> {
    let field = ppl::quoted_name(time_field)
        .ok_or_else(|| Error::bad_parameter("timeField", time_field, "PPL cannot name it"))?;
    let written = |millis| match Timestamp::from_millisecond(millis) {
        Ok(time) => Ok(time.strftime("%Y-%m-%d %H:%M:%S%.f").to_string()),
        Err(error) => Err(Error::invalid(format!("The time range cannot be written in PPL: {error}"))),
    };
    Ok(format!("where {field} >= '{}' and {field} <= '{}'", written(period.first)?, written(period.last)?))
}

fn columns(rows: &[Row]) -> BTreeSet<&String> {
    rows.iter().flat_map(Map::keys).collect()
}

fn values<'a>(rows: &'a [Row], column: &'a str) -> impl Iterator<Item = &'a Value> {
    rows.iter()
        .filter_map(move |row| row.get(column))
        .filter(|value| !(value.is_null() || value.is_object() || value.is_array()))
}

impl RowRanges {
    /// Returns how each column's values are spread, the one that changed the most first.
    pub fn spreads(&self) -> Vec<Spread> {
        let mut spreads: Vec<_> =
            columns(&self.selection).into_iter().filter_map(|column| self.spread(column)).collect();
        spreads.retain(|spread| spread.divergence > 0.0);
        spreads.sort_by(|a, b| b.divergence.total_cmp(&a.divergence));
        spreads
    }

    fn spread(&self, column: &str) -> Option<Spread> {
        let all = || values(&self.selection, column).chain(values(&self.baseline, column));
        let is_numeric = all().all(Value::is_number);
        let distinct = values(&self.selection, column).map(to_text).collect::<BTreeSet<_>>().len() as f64;
        if distinct > most_distinct(column, is_numeric, self.selection.len() as f64) {
            return None;
        }
        let numbers = || all().filter_map(Value::as_f64);
        let mut bounds = None;
        if is_numeric && distinct > MOST_NUMBERS {
            bounds = Some(bin_bounds(numbers().reduce(f64::min)?, numbers().reduce(f64::max)?));
        }
        let label = |value: &Value| match bounds.as_ref().zip(value.as_f64()) {
            Some((bounds, number)) => {
                bin_label(bounds, bounds[1..BINS].partition_point(|bound| *bound <= number))
            }
            None => to_text(value),
        };
        let mut shares: BTreeMap<String, Pair<f64>> = BTreeMap::new();
        for value in values(&self.selection, column) {
            shares.entry(label(value)).or_default().selection += 1.0;
        }
        for value in values(&self.baseline, column) {
            shares.entry(label(value)).or_default().baseline += 1.0;
        }
        for share in shares.values_mut() {
            share.selection /= self.selection.len() as f64;
            share.baseline /= self.baseline.len().max(1) as f64;
        }
        Some(Spread::of(column, shares))
    }

    /// Returns how far each numeric column moved, the furthest first.
    pub fn metric_changes(&self) -> Result<Vec<MetricChange>> {
        let mut changes = Vec::new();
        for column in columns(&self.selection) {
            if let (Some(now), Some(before)) =
                (percentiles(&self.selection, column), percentiles(&self.baseline, column))
            {
                changes.push(change(column, now, before));
            }
        }
        if changes.is_empty() {
            return Err(Error::invalid("No column of [ppl] has numbers in both ranges."));
        }
        changes.sort_by(|a, b| b.score.total_cmp(&a.score));
        Ok(changes)
    }
}

fn percentiles(rows: &[Row], column: &str) -> Option<Percentiles> {
    let mut numbers: Vec<_> = values(rows, column).filter_map(Value::as_f64).collect();
    numbers.sort_by(f64::total_cmp);
    let last = numbers.len().checked_sub(1)? as f64;
    let at = |share: f64| {
        let rank = share * last;
        let (below, above) = (numbers[rank.floor() as usize], numbers[rank.ceil() as usize]);
        below + (above - below) * rank.fract()
    };
    Some(Percentiles { p50: at(0.5), p90: at(0.9) })
}
