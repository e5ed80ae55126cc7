//! The times in a reply's headers.

use std::time::Duration;

use http::header::{DATE, HeaderMap, RETRY_AFTER};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;

/// Returns the time by the server's own clock.
pub fn date(headers: &HeaderMap) -> Option<Timestamp> {
    DateTimeParser::new().parse_timestamp(headers.get(DATE)?.as_bytes()).ok()
}

/// The header holds seconds, or a date by the server's clock.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    if let Ok(seconds) = text.parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let until = DateTimeParser::new().parse_timestamp(text).ok()?;
    date(headers).unwrap_or_else(Timestamp::now).duration_until(until).try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_is_in_seconds_or_runs_to_a_date_by_the_servers_clock() {
        for (text, seconds) in
            [("60", Some(60)), ("Mon, 02 Mar 2026 03:12:00 GMT", Some(120)), ("soon", None)]
        {
            let headers = HeaderMap::from_iter([
                (DATE, "Mon, 02 Mar 2026 03:10:00 GMT".parse().unwrap()),
                (RETRY_AFTER, text.parse().unwrap()),
            ]);
            assert_eq!(retry_after(&headers), seconds.map(Duration::from_secs), "{text}");
        }
    }
}
