//! The Anomaly Detection plugin's detectors.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;

use super::facts::Reading;
use super::search::MAX_WINDOW;
use super::stored::{or_empty, text};
use super::watched::{Family, Plugin};
use crate::error::{Error, Result};

const DETECTORS: Family = Family {
    plugin: Plugin::AnomalyDetection,
    route: "_plugins/_anomaly_detection/detectors/_search",
    pattern: ".opendistro-anomaly-detectors",
};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Detector {
    #[serde(deserialize_with = "text")]
    pub name: String,
    pub result_index: Option<String>,
    #[serde(deserialize_with = "or_empty")]
    pub feature_attributes: Vec<Feature>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Feature {
    pub feature_id: String,
    pub feature_name: String,
}

impl Reading<'_> {
    /// Every detector that the caller can see, by ID.
    pub async fn detectors(&self) -> Result<BTreeMap<String, Detector>> {
        // The plugin fails a filtered caller's search unless the query is a `bool`.
        let body = json!({
            "query": {"bool": {}},
            "size": MAX_WINDOW,
            "track_total_hits": true,
            "_source": ["name", "result_index", "feature_attributes.feature_id", "feature_attributes.feature_name"],
        });
        let hits = self.search_family::<Detector>(&DETECTORS, &body).await?.hits;
        if hits.total > MAX_WINDOW.into() {
            return Err(Error::invalid(format!(
                "there are {} detectors, and masthand reads at most {MAX_WINDOW}",
                hits.total
            )));
        }
        Ok(hits.hits.into_iter().map(|hit| (hit.id, hit.source)).collect())
    }
}
