//! One sample's report, with how much the sample covered.

use crate::triage::{Coverage, Finding, Report};

pub struct Observation<'a> {
    pub report: &'a Report,
    pub coverage: Coverage,
}

impl Observation<'_> {
    /// Whether it could lack a finding for a reason other than the finding's end.
    pub fn may_hide(&self, finding: &Finding, last_seen: &Coverage) -> bool {
        self.coverage.may_hide(finding, last_seen, self.report)
    }
}
