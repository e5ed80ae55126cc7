//! Readers for fields of the plugins' documents, which vary by release and by who wrote them.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

use crate::expr::{java, json};

/// A time stored as epoch milliseconds or as ISO 8601.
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
            Value::String(text) => text.parse::<crate::expr::time::Moment>().ok().map(|moment| moment.first),
            number => number.as_f64().map(|millis| millis as i64),
        };
        let time = millis.and_then(|millis| Timestamp::from_millisecond(millis).ok());
        time.map(Self).ok_or_else(|| de::Error::custom(format!("{stored} is not a time")))
    }
}

impl std::fmt::Display for Time {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&java::instant(self.0))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Reads a string, or a number stored in a keyword field.
pub fn text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(match Value::deserialize(deserializer)? {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => json::to_text(&other),
    })
}
