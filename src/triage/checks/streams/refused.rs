//! Which streams the failures belong to that the nodes count only as a whole.

use std::collections::BTreeMap;

use super::percent;
use crate::triage::case::Case;
use crate::triage::facts::deviation::Kind;
use crate::triage::facts::flow::Flows;
use crate::triage::facts::streams::Traffic;
use crate::triage::facts::window::Window;
use crate::triage::report::Finding;

/// A node measures a document's request as this much larger than its entry in the translog.
const REQUEST_OVERHEAD: f64 = 165.0;
/// The estimate from bytes is rough, so a smaller loss than this is taken for its error.
const LEAST_SHARE_BY_BYTES: f64 = 0.2;

/// A stream that loses requests.
pub struct Victim {
    pub share: f64,
    evidence: String,
}

/// The keys are the streams' names.
pub type Victims = BTreeMap<String, Victim>;

pub fn worst_share(victims: &Victims) -> f64 {
    victims.values().map(|victim| victim.share).fold(0.0, f64::max)
}

pub fn naming(case: &Case, victims: &Victims, mut finding: Finding) -> Finding {
    for (name, victim) in victims {
        finding = finding.involving([name]).shown_by([format!("{name}: {}", victim.evidence)]);
        finding =
            finding.involving(case.streams.named(name).into_iter().flat_map(|stream| stream.known_as()));
    }
    finding
}

/// Returns the share of the bytes that arrived at an index and that no operation accounts for.
fn lost_by_bytes(traffic: Traffic, harmless: u64, failed: u64) -> Option<f64> {
    let applied = traffic.stored.saturating_add(traffic.deleted) as f64;
    if applied == 0.0 {
        return (traffic.arrived_bytes > 0 && harmless == 0).then_some(1.0);
    }
    let size = traffic.translog_bytes as f64 / applied + REQUEST_OVERHEAD;
    let share = 1.0 - (applied + harmless as f64) * size / traffic.arrived_bytes.max(1) as f64;
    // A flush empties a shard's translog, which then looks like a loss that the failures are too few for.
    let is_possible = share * applied <= (1.0 - share) * 4.0 * failed as f64;
    Some(share).filter(|share| traffic.translog_bytes > 0 && is_possible && *share >= LEAST_SHARE_BY_BYTES)
}

/// `failed` is `None` if the nodes do not count these failures. `missed_updates` of the window found no document.
pub fn of_writes(case: &Case, window: &Window, failed: Option<u64>, missed_updates: u64) -> Victims {
    let mut victims = Victims::new();
    for deviation in case.facts.watched.optional().into_iter().flat_map(|watched| &watched.deviations) {
        if let Kind::FewerStored { usual, now, with_more_failures } = deviation.kind
            && (with_more_failures || (failed.is_none() && now < usual * 0.75))
        {
            let evidence =
                format!("it stores {now:.1} documents a second, where it used to store {usual:.1}.");
            victims.insert(deviation.subject.clone(), Victim { share: 1.0 - now / usual, evidence });
        }
    }
    let Some(failed) = failed else { return victims };
    for stream in case.streams.iter() {
        let harmless =
            stream.traffic.conflicts.saturating_add(stream.traffic.missed_lookups.min(missed_updates));
        if let Some(share) = lost_by_bytes(stream.traffic, harmless, failed) {
            let evidence = format!("about {} of what arrives at its shards is not stored.", percent(share));
            victims.insert(stream.name.clone(), Victim { share, evidence });
        }
    }
    if victims.is_empty() {
        for (name, flow) in Flows::new(window, case.facts.index_settings.optional(), &case.streams).0 {
            let (passed, stored) = (flow.growth.passed(), flow.stored(&case.streams).unwrap_or(0));
            let lost = passed.saturating_sub(stored);
            if let [stream] = Vec::from_iter(flow.streams)[..]
                && lost.abs_diff(failed) <= failed / 4
            {
                let evidence =
                    format!("its pipeline {name} passed {passed} documents, and {stored} were stored.");
                victims.insert(
                    stream.to_owned(),
                    Victim { share: lost as f64 / passed.max(1) as f64, evidence },
                );
            }
        }
    }
    victims
}

pub fn of_searches(case: &Case) -> Victims {
    let mut victims = Victims::new();
    for deviation in case.facts.watched.optional().into_iter().flat_map(|watched| &watched.deviations) {
        if let Kind::FewerSearches { usual, now } = deviation.kind {
            let evidence =
                format!("its shards answer {now:.1} queries a second, where they used to answer {usual:.1}.");
            victims.insert(deviation.subject.clone(), Victim { share: 1.0 - now / usual, evidence });
        }
    }
    victims
}
