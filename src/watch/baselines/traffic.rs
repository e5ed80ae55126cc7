//! How much each stream usually stores and is searched, and how much of each pipeline's input is stored.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::level::Level;
use super::{Deviations, Look, MOST_KEPT, shapes_writes};
use crate::triage::change;
use crate::triage::facts::counters::Counter;
use crate::triage::facts::deviation::Kind;
use crate::triage::facts::flow::Flows;

/// A rate under this share of the usual one has fallen.
const FALLEN: f64 = 0.85;
/// A pipeline's yield has fallen if it is lower by this much, and is back within half of that.
const YIELD_MARGIN: f64 = 0.15;
/// A yield is judged only by at least this many documents.
const FEWEST_DOCUMENTS: f64 = 5.0;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Baselines {
    streams: BTreeMap<String, Rates>,
    /// The keys are the pipelines' names.
    yields: BTreeMap<String, Level>,
    failed_writes: Level,
    failed_searches: Level,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Rates {
    stored: Level,
    queries: Level,
    /// One search is at most this many queries.
    shards: u64,
}

impl Baselines {
    pub fn is_read(&self, stream: &str) -> bool {
        self.streams.get(stream).and_then(|rates| rates.queries.usual()).is_some_and(|usual| usual > 0.0)
    }

    pub fn usual_stored(&self, stream: &str) -> Option<f64> {
        self.streams.get(stream)?.stored.usual()
    }

    pub fn learn(&mut self, look: &Look, deviations: &mut Deviations) {
        for stream in
            look.streams.iter().filter(|stream| stream.traffic.stored > 0 || stream.traffic.queries > 0)
        {
            if self.streams.len() < MOST_KEPT {
                self.streams.entry(stream.name.clone()).or_default();
            }
        }
        let fallen = self.learn_rates(look, deviations);
        self.learn_yields(look, &fallen, deviations);
        self.streams.retain(|_, rates| !rates.stored.is_zero() || !rates.queries.is_zero());
    }

    /// Returns the streams that store less than they used to.
    fn learn_rates(&mut self, look: &Look, deviations: &mut Deviations) -> Vec<String> {
        let failed_writes = look.rate(look.failed_writes);
        let failed_searches = look.rate(
            look.window
                .growth(Counter::SearchesRefused)
                .saturating_add(look.window.growth(Counter::SearchesBroken)),
        );
        let more_failed_writes = failed_writes - self.failed_writes.usual().unwrap_or(0.0);
        let more_failed_searches = failed_searches - self.failed_searches.usual().unwrap_or(0.0);
        let (mut fallen, mut has_failing_writes, mut has_failing_searches) = (Vec::new(), false, false);
        for (name, rates) in &mut self.streams {
            // A stream that is gone has no traffic.
            let traffic = look.streams.named(name).map(|stream| stream.traffic).unwrap_or_default();
            rates.shards = rates.shards.max(traffic.primaries);

            let (usual, now) = (rates.stored.usual().unwrap_or(0.0), look.rate_of_shards(traffic.stored));
            let has_fallen = now < usual * FALLEN;
            // A small dip of a busy stream must not be taken for the failures of a quiet one.
            let accounts_for_them = now < usual / 2.0 || usual - now >= more_failed_writes / 2.0;
            let with_more_failures =
                has_fallen && more_failed_writes >= (usual - now) / 2.0 && accounts_for_them;
            deviations.set(name, Kind::FewerStored { usual, now, with_more_failures }, has_fallen);
            fallen.extend(has_fallen.then(|| name.clone()));
            has_failing_writes |= with_more_failures;
            if !with_more_failures {
                rates.stored.learn(now);
            }

            let (usual, now) = (rates.queries.usual().unwrap_or(0.0), look.rate_of_shards(traffic.queries));
            let are_failing =
                now < usual * 0.6 && more_failed_searches >= (usual - now) / rates.shards.max(1) as f64 / 2.0;
            deviations.set(name, Kind::FewerSearches { usual, now }, are_failing);
            has_failing_searches |= are_failing;
            if !are_failing {
                rates.queries.learn(now);
            }
        }
        if !has_failing_writes {
            self.failed_writes.learn(failed_writes);
        }
        if !has_failing_searches {
            self.failed_searches.learn(failed_searches);
        }
        fallen
    }

    /// What a filter lets through varies with its input, so a partial fall counts only just after a change.
    fn learn_yields(&mut self, look: &Look, fallen: &[String], deviations: &mut Deviations) {
        let flows = Flows::new(&look.window, look.facts.index_settings.optional(), look.streams);
        let is_in_use = |name: &str| flows.0.get(name).is_some_and(|flow| !flow.streams.is_empty());
        self.yields.retain(|name, _| is_in_use(name));
        deviations.all.retain(|one| !matches!(one.kind, Kind::LowerYield { .. }) || is_in_use(&one.subject));
        let is_a_cause = |kind| shapes_writes(kind) || kind == change::Kind::IndexSetting;
        for (name, flow) in &flows.0 {
            let passed = flow.growth.passed() as f64;
            let Some(stored) = flow.stored(look.streams).filter(|_| passed >= FEWEST_DOCUMENTS) else {
                continue;
            };
            let level = self.yields.entry((*name).to_owned()).or_default();
            // Before a stream had this pipeline, all of its documents were stored.
            let (usual, now) = (level.usual().unwrap_or(1.0), (stored as f64 / passed).min(1.0));
            let kind = Kind::LowerYield { usual, now };
            let holds = if deviations.has(name, &kind) {
                now < usual - YIELD_MARGIN / 2.0 || stored == 0
            } else {
                let has_stopped =
                    stored == 0 && level.usual().is_some() && usual * passed >= 2.0 * FEWEST_DOCUMENTS;
                let is_felt = flow.streams.iter().any(|stream| fallen.iter().any(|one| one == stream));
                let follows_a_change =
                    || flow.streams.iter().any(|stream| look.follows_a_change_to(stream, is_a_cause));
                is_felt && (has_stopped || (now < usual - YIELD_MARGIN && follows_a_change()))
            };
            deviations.set(name, kind, holds);
            if !holds {
                level.learn(now);
            }
        }
    }
}
