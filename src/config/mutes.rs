//! The `[[mute]]` tables of the settings file.

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde::Deserialize;

use crate::core::error::nearest;
use crate::triage::{Check, Mute};

#[derive(Deserialize)]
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
        let name = self.check.trim().to_lowercase();
        let Some(check) = Check::named(&name) else {
            match nearest(&name, Check::all().map(Check::name)) {
                Some(nearest) => bail!("there is no check [{name}]. Did you mean [{nearest}]?"),
                None => bail!(
                    "there is no check [{name}]. The checks are {}",
                    Vec::from_iter(Check::all().map(Check::name)).join(", ")
                ),
            }
        };
        ensure!(!self.reason.trim().is_empty(), "its reason is empty");
        let subject = self.subject.map_or("*".to_owned(), |subject| subject.trim().to_owned());
        ensure!(!subject.is_empty(), "its subject is empty. Use * for every subject");
        Ok(Mute {
            check,
            subject,
            reason: self.reason,
            expires: self.expires.as_deref().map(expiry).transpose()?,
        })
    }
}

/// A time without an offset is in UTC, and a date is the start of that day.
fn expiry(text: &str) -> Result<Timestamp> {
    let text = text.trim();
    let in_utc = || Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let time = text.parse().ok().or_else(in_utc);
    time.with_context(|| {
        format!("[{text}] is not a date or a time, such as 2027-03-01 or 2027-03-01T08:00:00Z")
    })
}
