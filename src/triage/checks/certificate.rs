//! The certificate that the cluster showed to masthand.

use crate::core::error::Result;
use crate::time::{DAY, span};
use crate::triage::case::Case;
use crate::triage::report::{Finding, ReportBuilder};

pub fn check(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let Some(expiry) = case.facts.platform.certificate_expiry else { return Ok(()) };
    let left = expiry.saturating_sub(case.now);
    let cause = "Clients that verify it cannot connect once it has expired. Renew it on every node, and on any proxy in front of them.";
    if left <= 0 {
        let summary = format!("The cluster's TLS certificate expired {} ago", span(left.saturating_neg()));
        report.add("certificate", Finding::critical(summary, cause));
    } else if left < 30 * DAY {
        let finding =
            Finding::warning(format!("The cluster's TLS certificate expires in {}", span(left)), cause);
        if left < 7 * DAY {
            report.add("certificate", finding)
        } else {
            report.advise("certificate", finding)
        }
    }
    Ok(())
}
