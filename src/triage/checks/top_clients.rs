//! Names who is behind the load that a finding is about.

use crate::expr::number::percentage;
use crate::triage::case::Case;
use crate::triage::check::Check;
use crate::triage::facts::load::{self, Request, UNNAMED};
use crate::triage::report::Finding;

pub fn name_them(Case { facts, .. }: &Case, finding: &mut Finding) {
    let is_about_load =
        |check| matches!(check, Check::Cpu | Check::Queues | Check::Rejections | Check::SlowSearches);
    let Some(load) = facts.load.optional().filter(|_| finding.checks().any(is_about_load)) else { return };
    let is_relevant = |request: &&Request| {
        let Some(names) = facts.names.optional().filter(|_| finding.check == Check::SlowSearches) else {
            return true;
        };
        request
            .indexes
            .split(',')
            .flat_map(|pattern| names.resolve(pattern.trim()))
            .any(|index| finding.is_about(index))
    };
    let clients = load::shares(load.requests.values().filter(is_relevant), |request| &request.client);
    let Some(top) = clients.first() else { return };
    let client = if top.name == UNNAMED { "one without an X-Opaque-Id".to_owned() } else { top.name.clone() };
    let line = format!(
        "The top client is {client}, with {} of the requests' time, on {}: {}",
        percentage(top.share),
        top.indexes,
        top.shape
    );
    finding.evidence.shift_insert(0, line);
}
