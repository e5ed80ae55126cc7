//! Points, ranges and lengths of time. As a plain number, each is in milliseconds.

mod instant;
mod range;
mod typed;

pub use instant::{Time, now_in_millis};
pub use range::TimeRange;
pub use typed::{ago, is_time_of_day, length};

pub const MINUTE: i64 = 60_000;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;
pub const WEEK: i64 = 7 * DAY;

/// Returns words such as `45 s`, `12 min`, `3 h` or `2 days`.
pub fn span(millis: i64) -> String {
    match millis.max(0) / 1000 {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}
