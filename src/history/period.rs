//! The time that a question to the history is about.

use super::journal::LEAD_UP_MILLIS;
use crate::core::error::{Code, Error, Result};
use crate::time::{DAY, Time, TimeRange};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Period {
    pub range: TimeRange,
    /// Whether one moment was asked about, as opposed to a range.
    pub is_moment: bool,
}

impl Period {
    /// Reads the parameters as a person wrote them. A period never reaches into the future.
    pub fn parse(since: Option<&str>, until: Option<&str>, at: Option<&str>, now: Time) -> Result<Self> {
        let clock = now.timestamp();
        let now = now.millis();
        let moment = |name: &str, text: &str, start: Option<&str>| {
            TimeRange::typed_end(text, start, clock)
                .map_err(|problem| Error::bad_parameter(name, text, problem))
        };
        let refused = |message: &str| Err(Error::new(Code::BadParameter, message));
        let range = match at {
            Some(_) if since.is_some() || until.is_some() => {
                return refused("[at] asks about one moment, so it does not go with [since] or [until].");
            }
            Some(at) => {
                let TimeRange { first, last } = moment("at", at, None)?;
                TimeRange { first, last: last.min(now) }
            }
            None => {
                let first = since.map(|text| moment("since", text, None)).transpose()?;
                let last = until.map(|text| moment("until", text, since)).transpose()?;
                let last = last.map_or(now, |moment| moment.last.min(now));
                TimeRange { first: first.map_or(last - DAY, |moment| moment.first), last }
            }
        };
        if range.first > now {
            return refused("That time is in the future. Times are in UTC unless they have an offset.");
        }
        if range.first > range.last {
            return refused("[since] is after [until], so nothing could match. Swap them.");
        }
        Ok(Self { range, is_moment: at.is_some() })
    }

    /// Returns the range whose changes and gaps are listed. A moment comes with what led up to it.
    pub fn with_lead_up(&self) -> TimeRange {
        let lead_up = if self.is_moment { LEAD_UP_MILLIS } else { 0 };
        TimeRange { first: self.range.first - lead_up, ..self.range }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn millis(text: &str) -> i64 {
        text.parse::<jiff::Timestamp>().unwrap().as_millisecond()
    }

    #[test]
    fn a_time_of_day_is_the_last_one_and_covers_its_minute() {
        let now = Time::at(millis("2026-03-02T09:00:00Z"));
        for (text, first, length) in [
            ("03:10", "2026-03-02T03:10:00Z", 60_000),
            (" 3:10z", "2026-03-02T03:10:00Z", 60_000),
            ("23:59:30", "2026-03-01T23:59:30Z", 1000),
            ("01:10+02:00", "2026-03-01T23:10:00Z", 60_000),
            ("03:10-05:00", "2026-03-02T08:10:00Z", 60_000),
        ] {
            let period = Period::parse(None, None, Some(text), now).unwrap();
            assert_eq!((period.range.first, period.range.milliseconds()), (millis(first), length), "{text}");
        }
    }

    #[test]
    fn a_time_of_day_that_ends_a_period_follows_its_start() {
        let now = millis("2026-03-02T04:24:00Z");
        let last =
            |since, until| Period::parse(Some(since), Some(until), None, Time::at(now)).unwrap().range.last;
        assert_eq!(last("04:00", "05:00"), now);
        assert_eq!(last("23:00", "01:00"), millis("2026-03-02T01:00:59.999Z"));
    }

    #[test]
    fn a_period_that_could_only_be_empty_is_refused() {
        let refusal = |since, until, at| Period::parse(since, until, at, Time::now()).unwrap_err().message;
        assert!(refusal(Some("1h"), Some("2h"), None).contains("is after"));
        assert!(refusal(None, None, Some("now+1h")).contains("future"));
        assert!(refusal(Some("1h"), None, Some("03:10")).contains("does not go with"));
        assert!(refusal(Some("24"), None, None).contains("such as 24h"));
        assert!(refusal(None, None, Some("25:10")).contains("[at]"));
    }
}
