//! One piece of news about an incident, for one receiver.

use serde::{Deserialize, Serialize};

use crate::core::id::new_id;
use crate::history::Event;
use crate::time::Time;
use crate::triage::words::shortened;
use crate::triage::{Check, Finding, Fix, Severity};

const MOST_FIXES: usize = 5;

#[derive(Clone, Serialize, Deserialize)]
pub struct Notice {
    /// It is the same in every attempt, so a receiver can tell a repeat.
    pub id: String,
    /// This is `None` in a message that formats 2 or 3 left waiting.
    #[serde(default)]
    pub incident: Option<String>,
    pub event: Event,
    pub at: Time,
    /// This is set if the finding ended during a gap, at some time from this one to `at`.
    #[serde(default)]
    pub not_before: Option<Time>,
    pub opened: Time,
    /// This says most about the incident now, but keeps the ID of the finding that the receiver heard of first.
    pub finding: Finding,
    /// These are the summaries of the incident's other findings.
    #[serde(default)]
    pub related: Vec<String>,
    /// The receiver knows the incident by this check and by `highest_severity`, whatever it has become since.
    pub first_check: Check,
    pub highest_severity: Severity,
    /// This is set if the receiver first got the finding with a milder severity.
    pub former_severity: Option<Severity>,
    /// This is set if an ending should not be taken for a recovery, or a change for a turn for the worse.
    pub caveat: Option<String>,
}

impl Notice {
    pub fn for_test(severity: Severity) -> Self {
        let finding = Finding::made_up(
            severity,
            "This is a test from masthand. Nothing is wrong.",
            "Someone ran masthand test-notify.",
        );
        let now = Time::now();
        Self {
            id: new_id(),
            incident: None,
            related: Vec::new(),
            event: Event::Opened,
            at: now,
            not_before: None,
            opened: now,
            first_check: finding.check,
            finding,
            highest_severity: severity,
            former_severity: None,
            caveat: None,
        }
    }

    pub fn incident(&self) -> &str {
        self.incident.as_ref().unwrap_or(&self.finding.id)
    }

    /// Returns the notice with little more than its summary, for a receiver that has refused all of it.
    pub fn brief(&self) -> Self {
        let Finding { id, check, severity, summary, .. } = &self.finding;
        let cause = "The receiver refused the full message. masthand history has the details.";
        let mut finding = Finding::new(*severity, shortened(summary), cause);
        (finding.id, finding.check) = (id.clone(), *check);
        Self { finding, related: Vec::new(), ..self.clone() }
    }

    /// Returns words such as `between 2026-03-02 03:10:01 and 2026-03-02 03:40:00 UTC`, if a gap hid the time.
    pub(super) fn uncertain_time(&self) -> Option<String> {
        Some(format!("between {} and {} UTC", self.not_before?.to_the_second(), self.at.to_the_second()))
    }

    /// Returns what a person needs beyond the summary, as lines of plain text.
    pub(super) fn details(&self) -> Vec<String> {
        let finding = &self.finding;
        let mut lines = Vec::from_iter(self.uncertain_time().map(|time| format!("It ended {time}.")));
        lines.extend(self.caveat.clone());
        lines.push(finding.cause.clone());
        lines.extend(
            finding
                .changes
                .iter()
                .map(|change| format!("{} UTC: {}", change.at.to_the_second(), change.summary)),
        );
        lines.extend(finding.effects.iter().map(|effect| format!("Effect: {}", effect.summary)));
        lines.extend(self.related.iter().map(|summary| format!("Also: {summary}")));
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
        lines.iter().filter(|line| !line.is_empty()).map(|line| one_line(line)).collect()
    }
}

/// With a line break or a change of direction, a name could pass for a line of the message.
pub(super) fn one_line(text: &str) -> String {
    let is_separator_or_override =
        |letter| matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace(|letter: char| letter.is_control() || is_separator_or_override(letter), " ")
}
