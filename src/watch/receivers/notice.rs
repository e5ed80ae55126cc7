//! One piece of news about a finding, for one receiver.

use serde::{Deserialize, Serialize};

use crate::core::id::new_id;
use crate::history::Event;
use crate::time::Time;
use crate::triage::{Check, Finding, Fix, Severity};

const MOST_FIXES: usize = 5;

#[derive(Clone, Serialize, Deserialize)]
pub struct Notice {
    /// It is the same in every attempt, so a receiver can tell a repeat.
    pub id: String,
    pub event: Event,
    pub at: Time,
    pub opened: Time,
    pub finding: Finding,
    /// These two are what the receiver knows the finding by, whatever it has become since.
    pub first_check: Check,
    pub highest_severity: Severity,
    /// This is set if the news is that the severity has risen.
    pub former_severity: Option<Severity>,
    /// This is set if an ending should not be taken for a recovery.
    pub caveat: Option<String>,
}

impl Notice {
    pub(super) fn for_test(severity: Severity) -> Self {
        let finding = Finding::made_up(
            severity,
            "This is a test from masthand. Nothing is wrong.",
            "Someone ran masthand test-notify.",
        );
        let now = Time::now();
        Self {
            id: new_id(),
            event: Event::Opened,
            at: now,
            opened: now,
            first_check: finding.check,
            finding,
            highest_severity: severity,
            former_severity: None,
            caveat: None,
        }
    }

    /// Returns what a person needs beyond the summary, as lines of plain text.
    pub(super) fn details(&self) -> Vec<String> {
        let finding = &self.finding;
        let mut lines = vec![finding.cause.clone()];
        lines.extend(
            finding
                .changes
                .iter()
                .map(|change| format!("{} UTC: {}", change.at.to_the_second(), change.summary)),
        );
        lines.extend(finding.effects.iter().map(|effect| format!("Effect: {}", effect.summary)));
        if !finding.subjects.is_empty() {
            lines.push(format!("Affects: {}", finding.affected()));
        }
        lines.extend(finding.evidence.iter().cloned());
        for Fix { method, uri, body, why, continues, .. } in finding.fix.iter().take(MOST_FIXES) {
            lines.push(format!("{}: {why}", if *continues { "Then" } else { "Fix" }));
            let body = body.as_ref().map_or(String::new(), |body| format!(" {body}"));
            lines.push(format!("    {method} {uri}{body}"));
        }
        if finding.fix.len() > MOST_FIXES {
            lines.push("masthand triage has further steps.".to_owned());
        }
        lines.retain(|line| !line.is_empty());
        lines
    }
}
