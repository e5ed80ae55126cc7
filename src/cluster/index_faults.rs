//! The indexes of a plugin that are closed or have lost a shard, and what each means to one question.

use jiff::civil::Date;
use jiff::tz::Offset;

use super::index_state::{IndexState, IndexStates, require_searchable};
use crate::core::error::{Error, Result};
use crate::core::gap::{Gap, Notes};
use crate::time::DAY;

/// An index that cannot be searched whole.
pub struct Fault {
    pub index: String,
    pub state: IndexState,
    pub error: Error,
    /// If a newer index has taken over its writes, all that it holds is older than this, in epoch milliseconds.
    pub written_before: Option<i64>,
}

/// What an index that cannot be searched means to a question.
pub enum Bearing {
    /// An answer without it would mislead.
    Needed,
    /// It may hold matches, so an answer without it is partial.
    MayMatch,
    /// It holds nothing that the asker is likely to want, and this sentence says what it may hold.
    Marginal(&'static str),
    CannotMatch,
}

pub type Bearings<'a> = &'a (dyn Fn(&Fault) -> Bearing + Sync);

pub fn all_needed(_: &Fault) -> Bearing {
    Bearing::Needed
}

impl Fault {
    pub fn all_among(states: &IndexStates) -> Vec<Self> {
        let mut faults = Vec::new();
        for (index, &state) in states {
            if let Err(error) = require_searchable(&IndexStates::from([(index.clone(), state)])) {
                let written_before = written_before(index, states);
                faults.push(Self { index: index.clone(), state, error, written_before });
            }
        }
        faults
    }

    /// Whether it stopped being written before a range of time starts.
    pub fn predates(&self, from: Option<i64>) -> bool {
        self.written_before.zip(from).is_some_and(|(end, from)| end <= from)
    }

    /// Returns the name that it shares with the indexes before and after it, if it is one of such a series.
    pub fn series(&self) -> Option<&str> {
        Generation::of(&self.index).map(|generation| generation.series)
    }
}

/// Returns the notes on an answer that leaves these indexes out, or fails if one of them is needed.
pub fn weigh(faults: &[Fault], bearing_of: Bearings) -> Result<Notes> {
    let mut notes = Notes::default();
    for fault in faults {
        match bearing_of(fault) {
            Bearing::Needed => return Err(fault.error.clone()),
            Bearing::MayMatch => notes.gap(Gap::Unread(fault.error.clone())),
            Bearing::Marginal(sentence) => notes.hint(format!("{} {sentence}", fault.error)),
            Bearing::CannotMatch => {}
        }
    }
    Ok(notes)
}

/// The parts of a name such as `results-history-2026.01.31-000002`, which has the day on which the
/// plugin rolled over to that index.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Generation<'a> {
    series: &'a str,
    day: Date,
    number: u64,
}

impl<'a> Generation<'a> {
    fn of(index: &'a str) -> Option<Self> {
        let (series, rest) = index.rsplit_once("-history-")?;
        let (day, number) = rest.split_once('-')?;
        Some(Self { series, day: Date::strptime("%Y.%m.%d", day).ok()?, number: number.parse().ok()? })
    }
}

/// Returns the end of the day on which the next index of the series began.
fn written_before(index: &str, states: &IndexStates) -> Option<i64> {
    let own = Generation::of(index)?;
    let all = states.keys().filter_map(|name| Generation::of(name));
    let next = all.filter(|other| other.series == own.series && *other > own).min()?;
    Some(Offset::UTC.to_timestamp(next.day.at(0, 0, 0, 0)).ok()?.as_millisecond() + DAY)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_archive_ends_on_the_day_when_the_next_of_its_own_series_begins() {
        let names = [
            "a-history-1970.01.01-1",
            "a-history-1970.01.01-000002",
            "a-history-1970.01.05-000003",
            "a-history-by-hand",
            "b-history-1970.01.09-1",
        ];
        let states = names.map(|name| (name.to_owned(), IndexState::Closed)).into();
        let ends = names.map(|name| written_before(name, &states));
        assert_eq!(ends, [Some(DAY), Some(5 * DAY), None, None, None]);
    }
}
