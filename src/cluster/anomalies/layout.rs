//! Where a caller's anomaly results are.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::IgnoredAny;
use serde_json::json;

use crate::cluster::detectors::Detector;
use crate::cluster::index_faults::{Bearing, Fault};
use crate::cluster::lookup::CachedLookup;
use crate::cluster::plugin::{ANOMALY_RESULTS, PluginIndexes};
use crate::core::error::{Error, Result};
use crate::expr::uri;

/// A flattened copy holds the same results again.
const FLATTENED: &str = "_flattened_";
const CUSTOM_PREFIX: &str = "opensearch-ad-plugin-result-";
const ALL_CUSTOM: &str = "opensearch-ad-plugin-result-*,-opensearch-ad-plugin-result-*_flattened_*";

/// Without the plugin, one search covers default and custom indexes alike.
const ALL_RESULTS: PluginIndexes = PluginIndexes {
    pattern: ".opendistro-anomaly-results*,opensearch-ad-plugin-result-*,-opensearch-ad-plugin-result-*_flattened_*",
    ..ANOMALY_RESULTS
};

pub struct Layout {
    pub main: &'static PluginIndexes,
    pub detectors: BTreeMap<String, Detector>,
    /// Why the detectors are missing, if they could not be listed.
    pub detectors_error: Option<Error>,
    pub custom: Vec<CustomIndex>,
    /// Whether `custom` rests on the list of detectors.
    pub custom_needs_detectors: bool,
}

pub struct CustomIndex {
    /// The name is already escaped.
    pub name: String,
    /// Teams can share an index, so a restricted caller reads only their own detectors' results.
    pub only_detectors: Option<Vec<String>>,
}

impl Layout {
    /// `wanted` are the IDs of the detectors that a question is about, and `from` is where its range starts.
    pub fn bearing_of(&self, fault: &Fault, wanted: Option<&[String]>, from: Option<i64>) -> Bearing {
        if fault.predates(from) {
            return Bearing::CannotMatch;
        }
        // A detector's result index cannot be changed, but nothing tells where a deleted one wrote.
        let detectors: Option<Vec<_>> =
            wanted.and_then(|ids| ids.iter().map(|id| self.detectors.get(id)).collect());
        if fault.index.starts_with(CUSTOM_PREFIX) {
            let may_match =
                detectors.is_none_or(|all| all.iter().any(|detector| self.may_write_to(detector, fault)));
            return if may_match { Bearing::MayMatch } else { Bearing::CannotMatch };
        }
        match detectors {
            Some(all) if all.iter().all(|detector| detector.result_index.is_some()) => Bearing::CannotMatch,
            _ if fault.written_before.is_some() => Bearing::MayMatch,
            _ => Bearing::Needed,
        }
    }

    /// A detector names an index, or an alias of the plugin's series, or an alias that its owner made.
    fn may_write_to(&self, detector: &Detector, fault: &Fault) -> bool {
        let Some(own) = detector.result_index.as_deref() else { return false };
        let name = fault.series().unwrap_or(&fault.index);
        let is_anothers = fault.series().is_some()
            || self.detectors.values().any(|other| other.result_index.as_deref() == Some(name));
        own == name || own == fault.index || !is_anothers
    }
}

impl CachedLookup<'_> {
    pub(super) async fn anomaly_layout(&self) -> Result<Arc<Layout>> {
        self.cached_or_fetch("layout", async {
            let restricted = self.identity().await?.restricted_user().is_some();
            let (detectors, detectors_error) = match self.detectors().await {
                Ok(detectors) => (detectors, None),
                Err(error) => (BTreeMap::new(), Some(error)),
            };
            let mut by_index: BTreeMap<String, Vec<String>> = BTreeMap::new();
            for (id, detector) in &detectors {
                let name =
                    detector.result_index.as_deref().filter(|name| restricted || name.contains(FLATTENED));
                if let Some(name) = name.and_then(uri::segment) {
                    by_index.entry(name).or_default().push(id.clone());
                }
            }
            let mut custom: Vec<_> = by_index
                .into_iter()
                .map(|(name, ids)| CustomIndex { name, only_detectors: Some(ids) })
                .collect();
            // The pattern also finds the results of detectors that have been deleted.
            let one_search_covers_all = !restricted && self.knows_absent(ANOMALY_RESULTS.plugin);
            if !restricted && !one_search_covers_all && self.any_custom_index(&detectors).await {
                custom.push(CustomIndex { name: ALL_CUSTOM.to_owned(), only_detectors: None });
            }
            Ok(Layout {
                main: if one_search_covers_all { &ALL_RESULTS } else { &ANOMALY_RESULTS },
                detectors,
                detectors_error,
                custom,
                custom_needs_detectors: restricted,
            })
        })
        .await
    }

    /// Whether any custom result index exists. A failure counts as yes, so that the real search reports it.
    async fn any_custom_index(&self, detectors: &BTreeMap<String, Detector>) -> bool {
        let nothing = json!({"size": 0, "query": {"match_none": {}}});
        detectors.values().any(|detector| detector.result_index.is_some())
            || !self
                .search_directly::<IgnoredAny>(ALL_CUSTOM, &nothing)
                .await
                .is_ok_and(|hits| hits.shards == 0)
    }
}
