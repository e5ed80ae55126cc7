//! Parameter types that the search tools share: counts, orders and times.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::cluster::search::{MAX_WINDOW, Page, Sort};
use crate::core::error::{Code, Error, Result};
use crate::core::gap::Notes;
use crate::time::{MINUTE, TimeRange, is_time_of_day, now_in_millis};

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "u64")]
pub struct Count(pub u32);

impl TryFrom<u64> for Count {
    type Error = String;

    fn try_from(count: u64) -> Result<Self, String> {
        let count = u32::try_from(count).ok().filter(|count| *count <= MAX_WINDOW);
        count.map(Self).ok_or_else(|| format!("expected a whole number from 0 to {MAX_WINDOW}"))
    }
}

pub fn page(start_index: Option<Count>, size: Option<Count>) -> Result<Page> {
    let (from, size) = (start_index.map_or(0, |count| count.0), size.map_or(20, |count| count.0));
    if from + size > MAX_WINDOW {
        return Err(Error::new(
            Code::BadParameter,
            format!(
                "[startIndex] plus [size] is {}, and the cluster pages no further than {MAX_WINDOW}. \
             Narrow the search, or reverse [sortOrder].",
                from + size
            ),
        ));
    }
    Ok(Page { from, size })
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    #[serde(alias = "ascending")]
    Asc,
    #[serde(alias = "descending")]
    Desc,
}

impl Order {
    /// Sorts stably, putting the items that lack the key last in either direction.
    pub fn sort<T, K: Ord>(self, items: &mut [T], key: impl Fn(&T) -> Option<K>) {
        items.sort_by(|a, b| match (key(a), key(b)) {
            (Some(a), Some(b)) if self == Self::Desc => b.cmp(&a),
            (Some(a), Some(b)) => a.cmp(&b),
            (a, b) => a.is_none().cmp(&b.is_none()),
        });
    }
}

/// A field that can be sorted on, and its type in the plugin's mapping.
#[derive(Clone, Copy)]
pub struct SortField(pub &'static str, pub &'static str);

impl SortField {
    /// The name is checked here, because the plugins answer a bad sort with a 500 that names no cause.
    pub fn among(fields: &[Self], name: &str) -> Result<Self, String> {
        fields.iter().find(|field| field.0.eq_ignore_ascii_case(name)).copied().ok_or_else(|| {
            format!("expected one of {}", fields.iter().map(|field| field.0).collect::<Vec<_>>().join(", "))
        })
    }

    pub fn in_order(self, order: Order) -> Sort {
        Sort { field: self.0, kind: self.1, descending: order == Order::Desc }
    }
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Time {
    pub moment: TimeRange,
    is_time_of_day: bool,
}

impl TryFrom<String> for Time {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Ok(Self {
            moment: TimeRange::typed(&text, jiff::Timestamp::now())?,
            is_time_of_day: is_time_of_day(&text),
        })
    }
}

/// Reads `sortFrom` as a value of the field that a list is sorted by. A time is in epoch milliseconds.
pub fn sort_start(text: Option<&str>, sort: Sort) -> Result<Option<f64>> {
    let Some(text) = text else { return Ok(None) };
    let value = match sort.kind {
        "date" => TimeRange::typed(text, jiff::Timestamp::now())
            .map(|moment| if sort.descending { moment.last } else { moment.first } as f64),
        "double" => {
            text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or("expected a number".into())
        }
        _ => Err(format!("it goes with a sort by a time or a number, and [{}] is neither", sort.field)),
    };
    value.map(Some).map_err(|problem| Error::bad_parameter("sortFrom", text, problem))
}

/// Returns a note on a range that has not begun. A minute is allowed for a caller whose clock is ahead.
pub fn future_start(name: &str, from: Option<i64>) -> Notes {
    let mut notes = Notes::default();
    if from.is_some_and(|from| from > now_in_millis() + MINUTE) {
        notes.hint(format!("[{name}] is in the future. Times are in UTC unless they have an offset."));
    }
    notes
}

/// Returns the bounds of a range in epoch milliseconds. A backward range could only ever find nothing.
pub fn range(start: (&str, Option<Time>), end: (&str, Option<Time>)) -> Result<(Option<i64>, Option<i64>)> {
    let mut until = end.1.map(|time| time.moment.last);
    // After a time of day, another is the first that follows it.
    if let (Some(from), Some(to)) = (start.1, end.1)
        && from.is_time_of_day
        && to.is_time_of_day
    {
        until = Some(to.moment.as_end_after(from.moment, jiff::Timestamp::now()).last);
    }
    match (start.1.map(|time| time.moment.first), until) {
        (Some(from), Some(until)) if from > until => Err(Error::new(
            Code::BadParameter,
            format!("[{}] is after [{}], so nothing could match. Swap them.", start.0, end.0),
        )),
        bounds => Ok(bounds),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_of_day_ends_a_range_after_its_start_whatever_the_time_is_now() {
        let time = |text: &str| Some(Time::try_from(text.to_owned()).unwrap());
        for (start, end, hours) in [("00:00", "12:00", 12), ("12:00", "00:00", 12), ("23:00", "01:00", 2)] {
            let (from, until) = range(("start", time(start)), ("end", time(end))).unwrap();
            assert_eq!((until.unwrap() - from.unwrap()) / 3_600_000, hours);
        }
        let ago = |minutes| {
            time(
                &(jiff::Timestamp::now() - jiff::SignedDuration::from_mins(minutes))
                    .strftime("%R")
                    .to_string(),
            )
        };
        assert!(range(("start", ago(3)), ("end", ago(60))).unwrap_err().message.contains("Swap them"));
    }
}
