//! Applies the mutes in the settings. A mute never hides more than it names.

use jiff::Timestamp;
use serde::Serialize;

use super::finding::Finding;
use crate::expr::glob;
use crate::triage::Check;
use crate::triage::words::some_of;

/// An operator's decision that a finding is known and needs nobody.
#[derive(Debug, Clone)]
pub struct Mute {
    pub check: Check,
    /// This is a name, or a pattern with `*`.
    pub subject: String,
    pub reason: String,
    pub expires: Option<Timestamp>,
}

#[derive(Serialize)]
pub struct Muted {
    #[serde(flatten)]
    pub finding: Finding,
    pub reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires: Option<String>,
    #[serde(skip)]
    pub is_advice: bool,
}

/// Returns the mutes that have not expired by `now`, and remarks on the others.
pub fn in_force<'a>(mutes: &'a [Mute], now: i64, remarks: &mut Vec<String>) -> Vec<&'a Mute> {
    let mut in_force = Vec::new();
    for mute in mutes {
        match mute.expires {
            Some(expiry) if expiry.as_millisecond() <= now => {
                remarks.push(format!("The mute of {} on {} expired at {expiry}.", mute.check, mute.subject));
            }
            _ => in_force.push(mute),
        }
    }
    in_force
}

/// Moves each finding that is wholly muted to `muted`, and returns the others.
pub fn set_aside(
    findings: Vec<Finding>,
    is_advice: bool,
    mutes: &[&Mute],
    muted: &mut Vec<Muted>,
) -> Vec<Finding> {
    let mut kept = Vec::new();
    for mut finding in findings {
        let mut first_match = None;
        let mut unmatched = Vec::new();
        for (check, subjects) in &finding.parts {
            // Only the pattern `*` matches a finding that has no subject.
            let subjects: Vec<_> =
                if subjects.is_empty() { vec![""] } else { subjects.iter().map(String::as_str).collect() };
            for subject in subjects {
                match mutes.iter().find(|mute| mute.check == *check && glob::matches(&mute.subject, subject))
                {
                    Some(mute) => _ = first_match.get_or_insert(*mute),
                    None => unmatched.push(format!("{check} {subject}").trim_end().to_owned()),
                }
            }
        }
        match first_match {
            None => kept.push(finding),
            Some(mute) if unmatched.is_empty() => {
                finding.trim();
                let expires = mute.expires.map(|expiry| expiry.to_string());
                muted.push(Muted { finding, reason: mute.reason.clone(), expires, is_advice });
            }
            Some(_) => {
                let line = format!("Part of this is muted, but not {}.", some_of(unmatched));
                finding.evidence.shift_insert(0, line);
                kept.push(finding);
            }
        }
    }
    kept
}
