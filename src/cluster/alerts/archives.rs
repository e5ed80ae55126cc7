//! Which of Alerting's indexes can hold the alerts that a query wants.

use super::query::AlertQuery;
use crate::cluster::index_faults::{Bearing, Fault};

const LIVE: &str = ".opendistro-alerting-alerts";
const HISTORY: &str = ".opendistro-alerting-alert-history-";
/// These alerts move to the history without an end, so they count as open for ever.
const ONLY_ACKNOWLEDGED: &str =
    "It is older than the range, so it could only add acknowledged alerts of document-level monitors.";

impl AlertQuery {
    pub(super) fn bearing_of(&self, fault: &Fault) -> Bearing {
        if fault.index == LIVE && matches!(self.state, Some("COMPLETED" | "DELETED")) {
            return Bearing::CannotMatch;
        }
        if !fault.index.starts_with(HISTORY) {
            return Bearing::Needed;
        }
        match self.state {
            Some("ACTIVE") => Bearing::CannotMatch,
            Some("ACKNOWLEDGED") => Bearing::MayMatch,
            None if fault.predates(self.from) => Bearing::Marginal(ONLY_ACKNOWLEDGED),
            Some(_) if fault.predates(self.from) => Bearing::CannotMatch,
            _ => Bearing::MayMatch,
        }
    }
}
