//! The log lines that go with an alert or an anomaly, as evidence.

use crate::logs::PatternCount;
use crate::triage::case::Case;
use crate::triage::facts::Fact;
use crate::triage::report::ReportBuilder;

/// Together these leave a finding room for evidence of its own.
const MOST_NEW: usize = 3;
const MOST_VANISHED: usize = 2;

/// `id` is a monitor's or a detector's. Without lines for it, this records why logs were not compared.
pub fn evidence(case: &Case, report: &mut ReportBuilder, id: &str) -> Vec<String> {
    let Fact::Read(compared, gaps) = &case.facts.plugins.log_changes else { return Vec::new() };
    let Some(changes) = compared.iter().find(|changes| changes.noticed_by.iter().any(|other| other == id))
    else {
        for gap in gaps {
            report.gap(gap.clone());
        }
        return Vec::new();
    };
    let indexes = changes.indexes.join(",");
    let about = if changes.estimated { "about " } else { "" };
    let mut lines = Vec::new();
    for PatternCount { pattern, count } in changes.new.iter().take(MOST_NEW) {
        lines.push(format!("New in {indexes} ({about}{count}x): {pattern}"));
    }
    for PatternCount { pattern, count } in changes.vanished.iter().take(MOST_VANISHED) {
        lines.push(format!("Vanished from {indexes} ({about}{count}x before): {pattern}"));
    }
    lines
}
