//! The checks of what plugins do: Alerting and Anomaly Detection.

mod alerts;
mod anomalies;
mod blind_spots;
mod timeline;

use super::Check;
use crate::cluster::search::Found;
use crate::core::error::Result;
use crate::core::gap::Gap;
use crate::triage::case::Case;
use crate::triage::report::{Finding, ReportBuilder, Severity};

pub const CHECKS: &[Check] = &[
    Check::for_faults("alerts", alerts::check),
    Check::for_faults("anomalies", anomalies::check),
    Check::for_faults("blind_spots", blind_spots::check),
    Check::for_risks("timeline", timeline::check),
];

/// Returns what was found, if anything could be, and records every gap in it.
fn seen<'a, T>(report: &mut ReportBuilder, found: &'a Result<Found<T>>) -> &'a [T] {
    match found {
        Ok(found) => {
            for gap in found.notes.gaps().filter(|gap| !matches!(gap, Gap::PluginAbsent(_))) {
                report.gap(gap.clone());
            }
            &found.items
        }
        Err(error) => {
            report.unread(error);
            &[]
        }
    }
}
