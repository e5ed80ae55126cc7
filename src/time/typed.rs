//! The one grammar of the times that people type, in a form, a flag or a tool's parameter.

use std::time::Duration;

use jiff::civil::Time as TimeOfDay;
use jiff::tz::Offset;
use jiff::{Span, SpanRelativeTo, Timestamp};

use super::range::{ACCEPTED as STRICTLY_ACCEPTED, TimeRange, date_math};
use super::{DAY, MINUTE};

const ACCEPTED: &str = "expected epoch milliseconds, a date such as 2025-06-15 or 2025-06-15 15:00, \
    a time of day such as 03:10, or a length of time such as 2h or now-2h";
/// As epoch milliseconds, a smaller number is a time in January 1970, which nobody means.
const LEAST_EPOCH: f64 = 1e9;

impl TimeRange {
    /// Reads all that a stored time may be, and also `2h`, `03:10` and `2025-06-15||-1d`.
    pub fn typed(text: &str, now: Timestamp) -> Result<Self, String> {
        let Some((anchor, math)) = text.split_once("||") else { return without_math(text, now) };
        let anchor = Timestamp::from_millisecond(without_math(anchor, now)?.first).ok();
        let math = math.replace("||", "").replace(' ', "");
        anchor.and_then(|anchor| date_math(&math, anchor)).ok_or_else(|| ACCEPTED.to_owned())
    }

    /// Reads the end of a range. After a time of day, another is the first that follows it.
    pub fn typed_end(text: &str, start: Option<&str>, now: Timestamp) -> Result<Self, String> {
        if let Some(start) = start.and_then(|start| last_time_of_day(start, now.as_millisecond()))
            && let Some(end) = last_time_of_day(text, now.as_millisecond())
        {
            return Ok(end.as_end_after(start, now));
        }
        Self::typed(text, now)
    }

    /// Returns the same time of day, on the first day on which it does not come before `start`. One that
    /// is then still to come, and over half a day later, has more likely been swapped, so it stays as it is.
    pub fn as_end_after(self, start: Self, now: Timestamp) -> Self {
        let first = start.first + (self.first - start.first).rem_euclid(DAY);
        if first > now.as_millisecond() && first - start.first > DAY / 2 {
            return self;
        }
        Self { first, last: first + (self.last - self.first) }
    }
}

/// Reads a length of time in weeks, days or less, in which a day has 24 hours.
pub fn length(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    // Someone who writes 6M for months would otherwise get six minutes.
    if text.ends_with('M') && !text.starts_with('P') {
        return Err(format!(
            "[{text}] could mean months or minutes: write it in days, such as 180d, or with a small m"
        ));
    }
    let span = text.to_lowercase().parse::<Span>().ok();
    match span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()) {
        Some(duration) if duration.is_positive() => Ok(duration.unsigned_abs()),
        _ => Err(format!("[{text}] is not a time in weeks, days or less, such as 30d or 12h")),
    }
}

pub fn is_time_of_day(text: &str) -> bool {
    last_time_of_day(text.trim(), 0).is_some()
}

/// Turns a span such as `2h` into `now-2h`, and leaves anything else as it is.
pub fn ago(text: &str) -> String {
    let span = text.trim().trim_start_matches('-').trim_end_matches("ago").trim_end();
    let relative = format!("now-{span}");
    if span.ends_with(char::is_alphabetic) && relative.parse::<TimeRange>().is_ok() {
        relative
    } else {
        text.to_owned()
    }
}

fn without_math(text: &str, now: Timestamp) -> Result<TimeRange, String> {
    if let Some(moment) = last_time_of_day(text, now.as_millisecond()) {
        return Ok(moment);
    }
    let text = without_utc(text);
    let read = TimeRange::parse(&ago(text), now);
    if read.is_ok() && text.parse::<f64>().is_ok_and(|number| number > 0.0 && number < LEAST_EPOCH) {
        return Err(format!("a length of time needs its unit, such as {text}h or {text}m"));
    }
    match read {
        Err(problem) if problem == STRICTLY_ACCEPTED => {
            spelled_out(text, now).ok_or_else(|| ACCEPTED.to_owned())
        }
        other => other,
    }
}

/// masthand writes `UTC` after its times, and people copy that with them.
fn without_utc(text: &str) -> &str {
    let text = text.trim();
    text.strip_suffix("UTC").or(text.strip_suffix("utc")).unwrap_or(text).trim_end()
}

/// Reads a length such as `90 min`, `2 hours ago` or `1h30m` as the time that long ago.
fn spelled_out(text: &str, now: Timestamp) -> Option<TimeRange> {
    let length = text.to_lowercase();
    // `25:10:00` is a mistaken time of day, though it would also pass for a length.
    if length.contains(':') || length.starts_with('+') {
        return None;
    }
    let length: Span = length.trim_start_matches("last ").parse().ok()?;
    TimeRange::in_utc(Offset::UTC.to_datetime(now).checked_sub(length.abs()).ok()?)
}

/// Reads `03:10`, `3:10:30` or `05:10+02:00` as the last time that a clock showed it.
fn last_time_of_day(text: &str, now: i64) -> Option<TimeRange> {
    let text = without_utc(text).trim_end_matches(['Z', 'z']);
    let (clock, zone) = text.split_at(text.find(['+', '-']).unwrap_or(text.len()));
    let numbers: Vec<i8> = clock.trim().split(':').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let (time, length) = match numbers[..] {
        [hour, minute] => (TimeOfDay::new(hour, minute, 0, 0).ok()?, MINUTE),
        [hour, minute, second] => (TimeOfDay::new(hour, minute, second, 0).ok()?, 1000),
        _ => return None,
    };
    let offset = match zone {
        "" => Offset::UTC,
        _ => jiff::fmt::strtime::parse("%:z", zone).ok()?.offset()?,
    };
    let in_utc =
        time.duration_since(TimeOfDay::midnight()).as_millis() as i64 - i64::from(offset.seconds()) * 1000;
    let first = now - (now - in_utc).rem_euclid(DAY);
    Some(TimeRange { first, last: first + length - 1 })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn now() -> Timestamp {
        "2026-03-02T09:00:00Z".parse().unwrap()
    }

    #[test]
    fn every_way_of_typing_a_time_is_read() {
        for (text, expected) in [
            ("2h", "2026-03-02T07:00:00Z"),
            (" -2H ", "2026-03-02T07:00:00Z"),
            ("now-2h", "2026-03-02T07:00:00Z"),
            ("2 Hours ago", "2026-03-02T07:00:00Z"),
            ("last 90 min", "2026-03-02T07:30:00Z"),
            ("1h30m", "2026-03-02T07:30:00Z"),
            ("1.5h", "2026-03-02T07:30:00Z"),
            ("1M", "2026-02-02T09:00:00Z"),
            ("03:10 UTC", "2026-03-02T03:10:00Z"),
            ("2026-03-01", "2026-03-01T00:00:00Z"),
            ("2026-03-01 03:10:05 UTC", "2026-03-01T03:10:05Z"),
            ("0", "1970-01-01T00:00:00Z"),
            ("2026-03-01 03:10||-1d", "2026-02-28T03:10:00Z"),
            ("15m||-1h||-1h", "2026-03-02T06:45:00Z"),
        ] {
            let expected = expected.parse::<Timestamp>().unwrap().as_millisecond();
            assert_eq!(TimeRange::typed(text, now()).map(|moment| moment.first), Ok(expected), "{text}");
        }
    }

    #[test]
    fn a_bare_number_is_never_a_time_in_1970() {
        assert!(TimeRange::typed("90", now()).unwrap_err().contains("such as 90h or 90m"));
        for text in ["1", "3600", "86400000", "9e1", "90||-1d", "25:10:00", "soon", "2h||x"] {
            assert!(TimeRange::typed(text, now()).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::expr::seeded())]
        #[test]
        fn a_time_of_day_is_always_within_the_last_day(text in "[0-9]{1,2}:[0-9]{2}([-+][0-9:]{0,5})?") {
            let now = now().as_millisecond();
            if let Some(moment) = last_time_of_day(&text, now) {
                prop_assert!((now - DAY + 1..=now).contains(&moment.first));
            }
        }

        #[test]
        fn whatever_is_typed_is_refused_or_is_a_forward_period(
            text in "(now|ago|UTC|\\|\\||[0-9]{1,12}|[-+:/. ]|[hmdMyé]){0,7}"
        ) {
            if let Ok(moment) = TimeRange::typed(&text, now()) {
                prop_assert!(moment.first <= moment.last);
            }
        }
    }
}
