//! The ways in which a call to an outside service fails.

use std::time::Duration;

use http::HeaderMap;
use http::header::RETRY_AFTER;

use crate::core::error::{Code, Error};
use crate::core::limits::{self, Limits};

/// One failed try at a call.
pub struct Failure {
    pub error: Error,
    /// How long the service asked to be left alone.
    pub retry_after: Option<Duration>,
    /// Whether the caller has been given part of an answer, which another try would repeat.
    pub has_streamed: bool,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, retry_after: None, has_streamed: false }
    }
}

/// The header holds seconds, or a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    if let Ok(seconds) = text.parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
    jiff::Timestamp::now().duration_until(date).try_into().ok()
}

pub fn reply_too_large(limits: &Limits) -> Error {
    let limit = limits::size(limits.reply_size);
    Error::new(
        Code::RemoteUnreachable,
        format!("The remote service's reply is larger than {limit} (--max-reply-size)."),
    )
}

/// A refusal by the rules on where calls may go keeps its own words.
pub fn unreachable_service(error: &(dyn std::error::Error + 'static)) -> Error {
    let mut cause = error;
    loop {
        if let Some(refusal) = cause.downcast_ref::<Error>() {
            return refusal.clone();
        }
        match cause.source() {
            Some(deeper) => cause = deeper,
            None => {
                return Error::new(
                    Code::RemoteUnreachable,
                    format!("Error communicating with remote model: {cause}"),
                );
            }
        }
    }
}
