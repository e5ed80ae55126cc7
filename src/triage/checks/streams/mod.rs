//! Follows each stream from arrival to backup. A loss between two stages is a finding, whatever its cause.

pub mod dropped;
pub mod hidden;
pub mod lost;
pub mod refused;
pub mod sources;
pub mod suspects;

use crate::triage::case::Case;
use crate::triage::facts::deviation::Deviation;
use crate::triage::report::{Finding, Harm, ReportBuilder};

/// Returns what the watcher has noticed, and records it if that cannot be read.
fn deviations<'a>(case: &'a Case, report: &mut ReportBuilder) -> &'a [Deviation] {
    report.read(&case.facts.watched).map_or(&[], |watched| &watched.deviations)
}

/// Adds the other names of the streams that a name is part of.
fn with_streams(case: &Case, name: &str, finding: Finding) -> Finding {
    finding.involving(case.streams.touched_by(name).into_iter().flat_map(|stream| stream.known_as()))
}

/// Adds a loss under the finding that already explains a harm to the same stream, or else alone under `root`.
fn add_loss(report: &mut ReportBuilder, root: String, loss: Finding) {
    let loss = loss.causing([Harm::LosesDocuments]);
    match report.cause_touching(&loss).map(str::to_owned) {
        Some(cause) if cause != root => report.add_effect(&cause, root, loss),
        _ => report.add(root, loss),
    }
}

fn percent(share: f64) -> String {
    format!("{:.0}%", share.clamp(0.0, 1.0) * 100.0)
}
