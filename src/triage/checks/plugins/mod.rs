//! The checks of what plugins do.

mod alerts;
mod anomalies;
mod blind_spots;
mod certificates;
mod lifecycle;
mod log_lines;
mod snapshot_policies;
#[cfg(test)]
mod testing;
mod timeline;
mod top_queries;
pub mod vectors;

use super::Check;
use crate::core::gap::Gap;
use crate::triage::facts::Fact;
use crate::triage::facts::plugins::WithGaps;
use crate::triage::facts::settings::ClusterSettings;
use crate::triage::fix::Fix;
use crate::triage::report::ReportBuilder;

pub const CHECKS: &[Check] = &[
    Check::for_faults("node_certificates", certificates::check),
    Check::for_faults("alerts", alerts::check),
    Check::for_faults("anomalies", anomalies::check),
    Check::for_faults("blind_spots", blind_spots::check),
    Check::for_faults("lifecycle", lifecycle::check),
    Check::for_faults("snapshot_policies", snapshot_policies::check),
    Check::for_risks("unmanaged_indexes", lifecycle::unmanaged),
    Check::for_risks("top_queries", top_queries::check),
    Check::for_risks("timeline", timeline::check),
];

/// Returns what was found, if anything could be, and records every gap in it.
fn seen<'a, T>(report: &mut ReportBuilder, fact: &'a Fact<WithGaps<T>>) -> Option<&'a T> {
    match fact {
        Fact::Read(read) => Some(with_gaps_recorded(report, read)),
        Fact::Failed(error) => {
            report.unread(error);
            None
        }
    }
}

/// That a plugin is absent is said once, by the check of its scheduler.
fn with_gaps_recorded<'a, T>(report: &mut ReportBuilder, read: &'a WithGaps<T>) -> &'a T {
    for gap in read.gaps.iter().filter(|gap| !matches!(gap, Gap::PluginAbsent(_))) {
        report.gap(gap.clone());
    }
    &read.found
}

fn is_off(settings: &Fact<ClusterSettings>, switch: &str) -> bool {
    settings.optional().and_then(|settings| settings.get(switch)) == Some("false")
}

fn switch_on(settings: &Fact<ClusterSettings>, switch: &str, why: &str) -> Fix {
    Fix::set(settings.optional().unwrap_or(&ClusterSettings::default()), [(switch, true.into())], why)
}
