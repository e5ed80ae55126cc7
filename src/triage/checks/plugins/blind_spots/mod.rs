//! Monitoring that is broken while nothing says so. Silence from it is not good news.

mod detectors;
mod monitors;
mod scheduler;
mod sources;
mod workflows;

use crate::core::error::Result;
use crate::triage::case::Case;
use crate::triage::report::ReportBuilder;
use sources::Sources;

pub fn check(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let plugins = &case.facts.plugins;
    report.read(&plugins.alerting.monitors);
    report.read(&plugins.alerting.workflows);
    report.read(&plugins.detection.detectors);
    scheduler::check(case, report);
    let sources = Sources::check(case, report);
    monitors::check(case, &sources, report);
    workflows::check(case, &sources, report);
    detectors::check(case, &sources, report);
    Ok(())
}
