//! An operator's decision that a finding of triage is known and needs nobody.

use jiff::Timestamp;

#[derive(Debug, Clone)]
pub struct Mute {
    pub check: String,
    /// A name, or a pattern with `*`.
    pub subject: String,
    pub reason: String,
    pub expires: Option<Timestamp>,
}
