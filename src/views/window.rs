//! The range of time that someone asks about, and errors in the words that they asked in.

use crate::core::error::{Code, Error, Result};
use crate::time::{Time, TimeRange};

/// Whether the person filled in a form or typed flags, which decides what a message calls their input.
#[derive(Clone, Copy, PartialEq)]
pub enum Voice {
    Form,
    Flags,
}

impl Voice {
    pub fn pick<'a>(self, label: &'a str, flag: &'a str) -> &'a str {
        if self == Self::Form { label } else { flag }
    }
}

/// Both ends are included, and are epoch milliseconds. A missing one is open.
#[derive(Clone, Copy, Default)]
pub struct Window {
    pub since: Option<i64>,
    pub until: Option<i64>,
}

impl Window {
    /// Refuses a range that could only ever be empty, because that would look like good news.
    pub fn read(since: Option<&str>, until: Option<&str>, voice: Voice) -> Result<Self> {
        let (since_name, until_name) = (voice.pick("Since", "--since"), voice.pick("Until", "--until"));
        let now = Time::now();
        let mut window = Self::default();
        if let Some(text) = since {
            window.since = Some(Self::start(since_name, text, now)?);
        }
        if let Some(text) = until {
            let last = TimeRange::typed_end(text, since, now.timestamp())
                .map_err(|problem| invalid(until_name, text, &problem))?
                .last;
            if last == 0 {
                return Err(invalid(until_name, text, "that is 1970. Leave it out to mean now"));
            }
            window.until = Some(last);
        }
        if window.since.zip(window.until).is_some_and(|(first, last)| first > last) {
            let message = format!("{since_name} is after {until_name}, so nothing could match. Swap them.");
            return Err(Error::new(Code::BadParameter, message));
        }
        Ok(window)
    }

    /// Reads a time at which something starts. `name` is what the person knows the field by.
    pub fn start(name: &str, text: &str, now: Time) -> Result<i64> {
        let first =
            TimeRange::typed(text, now.timestamp()).map_err(|problem| invalid(name, text, &problem))?.first;
        if first > now.millis() {
            return Err(invalid(
                name,
                text,
                "that is in the future. Times are in UTC unless they have an offset",
            ));
        }
        Ok(first)
    }
}

pub(super) fn invalid(name: &str, value: &str, problem: &str) -> Error {
    let error = Error::bad_parameter(name, value, problem);
    Error { message: reworded(&error.message, &[(name, name)]), ..error }
}

/// Replaces the names of a tool's parameters in a message. Each pair is a parameter and what the person calls it.
pub fn reworded(message: &str, names: &[(&str, &str)]) -> String {
    let mut message = message.to_owned();
    for (parameter, name) in names {
        message = message.replace(&format!("for parameter [{parameter}]"), &format!("for {name}"));
        message = message.replace(&format!("[{parameter}]"), name);
    }
    message
}
