//! Times as OpenSearch takes them: epoch milliseconds, ISO 8601, or `now-1h`. People may type more than that.

use std::str::FromStr;

use jiff::civil::{Date, DateTime};
use jiff::tz::Offset;
use jiff::{Span, Timestamp};

use serde::{Deserialize, Serialize};

pub(super) const ACCEPTED: &str =
    "expected epoch milliseconds, an ISO 8601 time such as 2025-06-15T15:00:00Z, or now-1h";

/// Both ends are included, and are epoch milliseconds. A time that someone writes is a range too,
/// because `2025-06-15` means the whole day.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct TimeRange {
    pub first: i64,
    pub last: i64,
}

impl FromStr for TimeRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text, Timestamp::now())
    }
}

impl TimeRange {
    pub fn without_ends(self) -> Self {
        Self { first: self.first.saturating_add(1), last: self.last.saturating_sub(1) }
    }

    pub fn milliseconds(self) -> i64 {
        self.last.saturating_sub(self.first).saturating_add(1)
    }

    pub(super) fn parse(text: &str, now: Timestamp) -> Result<Self, String> {
        let text = text.trim();
        if let Ok(number) = text.parse::<f64>() {
            return Self::from_number(number);
        }
        let moment = match text.split_at_checked(3) {
            Some((start, math)) if start.eq_ignore_ascii_case("now") => {
                date_math(&math.replace(' ', ""), now)
            }
            _ => iso(text),
        };
        moment.ok_or_else(|| ACCEPTED.to_owned())
    }

    fn from_number(number: f64) -> Result<Self, String> {
        let millis = number as i64;
        if number < 0.0 || number.fract() != 0.0 || Timestamp::from_millisecond(millis).is_err() {
            return Err(ACCEPTED.to_owned());
        }
        // Read as milliseconds, both of these fall in January 1970 and would silently match nothing.
        if (1_000_000_000..10_000_000_000).contains(&millis) {
            return Err(format!("this looks like epoch seconds; write {millis}000 for milliseconds"));
        }
        if let Some(date) =
            millis.to_string().parse::<Date>().ok().filter(|date| (1970..2200).contains(&date.year()))
        {
            return Err(format!("this looks like a date; write {date}"));
        }
        if (1970..2200).contains(&millis) {
            return Err(format!("this looks like a year; write {millis}-01-01"));
        }
        if let Some(time) = DateTime::strptime("%Y%m%d%H%M%S", millis.to_string())
            .ok()
            .filter(|_| millis > 19_700_000_000_000)
        {
            return Err(format!("this looks like a date; write {time}Z"));
        }
        Ok(Self { first: millis, last: millis })
    }

    fn at(time: Timestamp) -> Self {
        Self { first: time.as_millisecond(), last: time.as_millisecond() }
    }

    pub(super) fn in_utc(time: DateTime) -> Option<Self> {
        Offset::UTC.to_timestamp(time).ok().map(Self::at)
    }

    /// Returns the whole `unit` in which `time` falls.
    fn around(time: DateTime, unit: char) -> Option<Self> {
        let (date, hour, minute) = (time.date(), time.hour(), time.minute());
        let start: DateTime = match unit {
            'y' | 'Y' => date.first_of_year().into(),
            'M' => date.first_of_month().into(),
            'w' | 'W' => {
                date.checked_sub(span(date.weekday().to_monday_zero_offset().into(), 'd')?).ok()?.into()
            }
            'd' | 'D' => date.into(),
            'h' | 'H' => date.at(hour, 0, 0, 0),
            'm' => date.at(hour, minute, 0, 0),
            _ => date.at(hour, minute, time.second(), 0),
        };
        let end = start.checked_add(span(1, unit)?).ok()?;
        Some(Self { first: Self::in_utc(start)?.first, last: Self::in_utc(end)?.first - 1 })
    }
}

/// A time without a zone is UTC, as it is to OpenSearch.
fn iso(text: &str) -> Option<TimeRange> {
    if let Ok(time) = text.parse() {
        return Some(TimeRange::at(time));
    }
    let time = text.parse::<DateTime>().ok().filter(|_| !text.contains('['))?;
    if text.contains(['T', 't', ' ']) { TimeRange::in_utc(time) } else { TimeRange::around(time, 'd') }
}

/// What follows `now`: any number of `+1d` or `-30m`, then perhaps a rounding such as `/d`.
pub(super) fn date_math(mut rest: &str, now: Timestamp) -> Option<TimeRange> {
    let mut time = Offset::UTC.to_datetime(now);
    while rest.starts_with(['+', '-']) {
        let (amount, after) = rest.split_at(rest.find(char::is_alphabetic)?);
        let mut after = after.chars();
        time = time.checked_add(span(amount.parse().ok()?, after.next()?)?).ok()?;
        rest = after.as_str();
    }
    match rest.as_bytes() {
        [] => TimeRange::in_utc(time),
        [b'/', unit] => TimeRange::around(time, char::from(*unit)),
        _ => None,
    }
}

fn span(amount: i64, unit: char) -> Option<Span> {
    let span = Span::new();
    match unit {
        'y' | 'Y' => span.try_years(amount),
        'M' => span.try_months(amount),
        'w' | 'W' => span.try_weeks(amount),
        'd' | 'D' => span.try_days(amount),
        'h' | 'H' => span.try_hours(amount),
        'm' => span.try_minutes(amount),
        's' | 'S' => span.try_seconds(amount),
        _ => return None,
    }
    .ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parse(text: &str) -> Result<TimeRange, String> {
        TimeRange::parse(text, "2025-06-18T15:06:40.4Z".parse().unwrap())
    }

    fn millis(text: &str) -> i64 {
        text.parse::<Timestamp>().unwrap().as_millisecond()
    }

    #[test]
    fn points_in_time() {
        for (text, expected) in [
            ("1750000000000", "2025-06-15T15:06:40Z"),
            ("1.75E12", "2025-06-15T15:06:40Z"),
            ("0", "1970-01-01T00:00:00Z"),
            ("2025-06-15T17:06:40+02:00", "2025-06-15T15:06:40Z"),
            ("2025-06-15 15:06:40", "2025-06-15T15:06:40Z"),
            (" 2025-06-15t15:06z\r\n", "2025-06-15T15:06:00Z"),
            ("now", "2025-06-18T15:06:40.4Z"),
            ("NOW - 1H", "2025-06-18T14:06:40.4Z"),
            ("now-1M+30m", "2025-05-18T15:36:40.4Z"),
        ] {
            assert_eq!(
                parse(text),
                Ok(TimeRange { first: millis(expected), last: millis(expected) }),
                "{text}"
            );
        }
    }

    #[test]
    fn a_date_or_a_rounding_covers_its_whole_period() {
        for (text, first, next) in [
            ("2025-06-15", "2025-06-15T00:00Z", "2025-06-16T00:00Z"),
            ("now-1d/d", "2025-06-17T00:00Z", "2025-06-18T00:00Z"),
            ("now/w", "2025-06-16T00:00Z", "2025-06-23T00:00Z"),
            ("now/M", "2025-06-01T00:00Z", "2025-07-01T00:00Z"),
        ] {
            assert_eq!(parse(text), Ok(TimeRange { first: millis(first), last: millis(next) - 1 }), "{text}");
        }
    }

    #[test]
    fn ambiguous_and_wrong_times_are_refused() {
        assert!(parse("1750000000").unwrap_err().contains("1750000000000"));
        assert!(parse("20250615").unwrap_err().contains("2025-06-15"));
        assert!(parse("2027").unwrap_err().contains("2027-01-01"));
        assert!(parse("20250615150640").unwrap_err().contains("2025-06-15T15:06:40Z"));
        for text in
            ["-5", "1.5", "1e30", "NaN", "01/02/2025", "yesterday", "now-1", "now-1x", "now/x", "now-99999y"]
        {
            assert_eq!(parse(text), Err(ACCEPTED.to_owned()), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::expr::seeded())]
        #[test]
        fn every_spelling_of_a_time_agrees(millis in 10_000_000_000i64..4_000_000_000_000) {
            let iso = Timestamp::from_millisecond(millis).unwrap().to_string();
            prop_assert_eq!(parse(&iso), parse(&millis.to_string()));
        }

        #[test]
        fn date_math_never_gives_a_backward_period(math in "([-+/][0-9]{0,20}[yMwdhmsé]?){0,3}") {
            if let Ok(moment) = parse(&format!("now{math}")) {
                prop_assert!(moment.first <= moment.last);
            }
        }
    }
}
