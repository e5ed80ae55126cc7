//! The `[[mute]]` tables of the settings file.

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde::Deserialize;

use crate::time::{self, Time};
use crate::triage::{Check, Mute, Scope};

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MuteTable {
    check: String,
    subject: Option<String>,
    reason: String,
    #[serde(alias = "until", alias = "expiry")]
    expires: Option<String>,
}

pub fn resolve(tables: Vec<MuteTable>) -> Result<Vec<Mute>> {
    let numbered = tables.into_iter().zip(1..);
    numbered
        .map(|(table, number)| table.resolve().with_context(|| format!("[[mute]] number {number}")))
        .collect()
}

impl MuteTable {
    fn resolve(self) -> Result<Mute> {
        let check = Check::typed(&self.check).map_err(anyhow::Error::msg)?;
        ensure!(!self.reason.trim().is_empty(), "its reason is empty");
        let subject = self.subject.map_or("*".to_owned(), |subject| subject.trim().to_owned());
        ensure!(!subject.is_empty(), "its subject is empty. Use * for every subject");
        let expires =
            self.expires.as_deref().map(expiry).transpose()?.map(|expiry| Time::at(expiry.as_millisecond()));
        Ok(Mute { id: None, by: None, scope: Scope::Check { check, subject }, reason: self.reason, expires })
    }
}

/// A time without an offset is in UTC, and a date is the start of that day.
fn expiry(text: &str) -> Result<Timestamp> {
    let text = text.trim();
    ensure!(
        time::length(text).is_err(),
        "[{text}] is a length of time, which would begin anew at each start. Write a date, such as 2027-03-01, \
        or use the command: masthand mute CHECK SUBJECT --for {text}"
    );
    let in_utc = || Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let time = text.parse().ok().or_else(in_utc);
    time.with_context(|| {
        format!("[{text}] is not a date or a time, such as 2027-03-01 or 2027-03-01T08:00:00Z")
    })
}
