//! The time that a question to the history is about.

use jiff::civil::Time as TimeOfDay;
use jiff::tz::Offset;

use super::journal::LEAD_UP_MILLIS;
use crate::cluster::stored::Time;
use crate::core::error::{Code, Error, Result};
use crate::expr::time::{Moment, ago};

const DAY: i64 = 86_400_000;

/// Both ends are included, and are epoch milliseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Period {
    pub first: i64,
    pub last: i64,
    /// Whether one moment was asked about, as opposed to a range.
    pub is_moment: bool,
}

impl Period {
    /// Reads the parameters as a person wrote them. A period never reaches into the future.
    pub fn parse(since: Option<&str>, until: Option<&str>, at: Option<&str>, now: Time) -> Result<Self> {
        let now = now.millis();
        let refused = |message: &str| Err(Error::new(Code::BadParameter, message));
        let period = match at {
            Some(_) if since.is_some() || until.is_some() => {
                return refused("[at] asks about one moment, so it does not go with [since] or [until].");
            }
            Some(at) => {
                let Moment { first, last } = moment("at", at, now)?;
                Self { first, last: last.min(now), is_moment: true }
            }
            None => {
                let first = since.map(|text| moment("since", text, now)).transpose()?;
                // A time of day that ends a period is the first one after its start, which may be ahead.
                let today = since.and_then(|text| last_time_of_day(text.trim(), now));
                let end = today
                    .zip(until)
                    .and_then(|(start, text)| last_time_of_day(text.trim(), start.first + DAY - 1));
                let last = end.map(Ok).or(until.map(|text| moment("until", text, now))).transpose()?;
                let last = last.map_or(now, |moment| moment.last.min(now));
                Self { first: first.map_or(last - DAY, |moment| moment.first), last, is_moment: false }
            }
        };
        // The word `now` is read a moment later than `now` was.
        if period.first > now + 1000 {
            return refused("That time is in the future. Times are in UTC unless they have an offset.");
        }
        if period.first.min(now) > period.last {
            return refused("[since] is after [until], so nothing could match. Swap them.");
        }
        Ok(Self { first: period.first.min(now), ..period })
    }

    /// Returns where changes and gaps are listed from. A moment comes with what led up to it.
    pub fn lead_up(&self) -> i64 {
        if self.is_moment { self.first - LEAD_UP_MILLIS } else { self.first }
    }
}

fn moment(name: &str, text: &str, now: i64) -> Result<Moment> {
    if let Some(moment) = last_time_of_day(text.trim(), now) {
        return Ok(moment);
    }
    if text.trim().parse::<u32>().is_ok_and(|number| (1..1000).contains(&number)) {
        return Err(Error::bad_parameter(
            name,
            text,
            format!("a length of time with its unit, such as {}h", text.trim()),
        ));
    }
    let problem = |why: String| Error::bad_parameter(name, text, format!("{why}, or else 24h or 03:10"));
    ago(text).parse().map_err(problem)
}

/// Reads `03:10`, `3:10:30` or `05:10+02:00` as the last time that a clock showed it.
fn last_time_of_day(text: &str, now: i64) -> Option<Moment> {
    let text = text.trim_end_matches(['Z', 'z']);
    let (clock, zone) = text.split_at(text.find(['+', '-']).unwrap_or(text.len()));
    let numbers: Vec<i8> = clock.trim().split(':').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let (time, length) = match numbers[..] {
        [hour, minute] => (TimeOfDay::new(hour, minute, 0, 0).ok()?, 60_000),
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
    Some(Moment { first, last: first + length - 1 })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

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
            assert_eq!((period.first, period.last + 1 - period.first), (millis(first), length), "{text}");
        }
    }

    #[test]
    fn a_time_of_day_that_ends_a_period_follows_its_start() {
        let now = millis("2026-03-02T04:24:00Z");
        let last = |since, until| Period::parse(Some(since), Some(until), None, Time::at(now)).unwrap().last;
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

    proptest! {
        #![proptest_config(crate::expr::seeded())]
        #[test]
        fn a_time_of_day_is_always_within_the_last_day(text in "[0-9]{1,2}:[0-9]{2}([-+][0-9:]{0,5})?") {
            let now = millis("2026-03-02T09:00:00Z");
            if let Some(moment) = last_time_of_day(&text, now) {
                prop_assert!((now - DAY + 1..=now).contains(&moment.first));
            }
        }
    }
}
