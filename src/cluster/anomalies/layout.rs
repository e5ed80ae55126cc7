//! Where a caller's anomaly results are.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::IgnoredAny;
use serde_json::json;

use super::RESULTS;
use crate::cluster::detectors::Detector;
use crate::cluster::facts::Reading;
use crate::cluster::watched::Family;
use crate::error::{Error, Result};
use crate::expr::uri;

/// A flattened copy holds the same results again.
const FLATTENED: &str = "_flattened_";
const ALL_CUSTOM: &str = "opensearch-ad-plugin-result-*,-opensearch-ad-plugin-result-*_flattened_*";

/// Without the plugin, one search covers default and custom indexes alike.
const ALL_RESULTS: Family = Family {
    pattern: ".opendistro-anomaly-results*,opensearch-ad-plugin-result-*,-opensearch-ad-plugin-result-*_flattened_*",
    ..RESULTS
};

pub struct Layout {
    pub main: &'static Family,
    pub detectors: BTreeMap<String, Detector>,
    /// Why the detectors are missing, if they could not be listed.
    pub detectors_error: Option<Error>,
    pub custom: Vec<CustomIndex>,
    /// Whether `custom` rests on the list of detectors.
    pub custom_needs_detectors: bool,
}

pub struct CustomIndex {
    /// Already escaped.
    pub name: String,
    /// Teams can share an index, so a restricted caller reads only their own detectors' results.
    pub only_detectors: Option<Vec<String>>,
}

impl Reading<'_> {
    pub(super) async fn anomaly_layout(&self) -> Result<Arc<Layout>> {
        self.recall_or_learn(&self.facts().anomaly_layout, "layout", async {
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
            let at_once = !restricted && self.knows_absent(RESULTS.plugin);
            if !restricted && !at_once && self.any_custom_index(&detectors).await {
                custom.push(CustomIndex { name: ALL_CUSTOM.to_owned(), only_detectors: None });
            }
            Ok(Layout {
                main: if at_once { &ALL_RESULTS } else { &RESULTS },
                detectors,
                detectors_error,
                custom,
                custom_needs_detectors: restricted,
            })
        })
        .await
    }

    /// A failure counts as yes, so that the real search reports it.
    async fn any_custom_index(&self, detectors: &BTreeMap<String, Detector>) -> bool {
        let nothing = json!({"size": 0, "query": {"match_none": {}}});
        detectors.values().any(|detector| detector.result_index.is_some())
            || !self
                .search_directly::<IgnoredAny>(ALL_CUSTOM, &nothing)
                .await
                .is_ok_and(|hits| hits.shards == 0)
    }
}
