//! A point in time, to the millisecond.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

use super::range::TimeRange;

/// It is read from epoch milliseconds or ISO 8601, and written as ISO 8601.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(Timestamp);

impl Time {
    pub fn now() -> Self {
        Self::at(Timestamp::now().as_millisecond())
    }

    /// A time that no calendar has becomes the nearest one that does.
    pub fn at(millis: i64) -> Self {
        let nearest = if millis < 0 { Timestamp::MIN } else { Timestamp::MAX };
        Self(Timestamp::from_millisecond(millis).unwrap_or(nearest))
    }

    /// Returns the time for a person to read, such as `2026-01-01 03:10:00`. It is in UTC.
    pub fn to_the_second(self) -> String {
        self.0.strftime("%F %T").to_string()
    }

    pub fn timestamp(self) -> Timestamp {
        self.0
    }

    pub fn millis(self) -> i64 {
        self.0.as_millisecond()
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = Value::deserialize(deserializer)?;
        let millis = match &stored {
            Value::String(text) => text.parse::<TimeRange>().ok().map(|moment| moment.first),
            number => number.as_f64().map(|millis| millis as i64),
        };
        let time = millis.and_then(|millis| Timestamp::from_millisecond(millis).ok());
        time.map(Self).ok_or_else(|| de::Error::custom(format!("{stored} is not a time")))
    }
}

impl std::fmt::Display for Time {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // This is how Java's `Instant.toString` spells a time, which upstream's replies are held to.
        let time = self.0;
        if time.subsec_nanosecond() == 0 {
            write!(formatter, "{time:.0}")
        } else {
            write!(formatter, "{time:.3}")
        }
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

pub fn now_in_millis() -> i64 {
    Time::now().millis()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instants_have_no_fraction_or_three_digits() {
        let at = |millis| Time::at(millis).to_string();
        assert_eq!(at(1749999960000), "2025-06-15T15:06:00Z");
        assert_eq!(at(1750000000400), "2025-06-15T15:06:40.400Z");
        assert_eq!(at(1750000000007), "2025-06-15T15:06:40.007Z");
    }
}
