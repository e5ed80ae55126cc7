//! The Alerting plugin's monitors.

use serde_json::{Value, json};

use super::facts::Reading;
use super::search::Hit;
use super::watched::{Family, Plugin};
use crate::error::Result;

const MONITORS: Family = Family {
    plugin: Plugin::Alerting,
    route: "_plugins/_alerting/monitors/_search",
    pattern: ".opendistro-alerting-config",
};

pub struct Monitor {
    pub id: String,
    /// Where it keeps its alerts, if not with everyone else's.
    pub custom_alert_index: Option<String>,
}

impl From<Hit<Value>> for Monitor {
    fn from(hit: Hit<Value>) -> Self {
        // Stored monitors are wrapped; the plugin unwraps those that it can parse.
        let monitor = hit.source.get("monitor").unwrap_or(&hit.source);
        let index = monitor["data_sources"]["alerts_index"].as_str();
        let custom_alert_index =
            index.filter(|name| !name.starts_with(".opendistro-alerting-alert")).map(str::to_owned);
        Self { id: hit.id, custom_alert_index }
    }
}

impl Reading<'_> {
    /// The monitors that have this ID or exactly this name.
    pub async fn monitors_by_id_or_name(&self, wanted: &str) -> Result<Vec<Monitor>> {
        let either = json!([{"ids": {"values": [wanted]}}, {"term": {"monitor.name.keyword": wanted}}]);
        let body = json!({"size": 1000, "query": {"bool": {"should": either}}});
        let searched = self.search_family::<Value>(&MONITORS, &body).await?;
        Ok(searched.hits.hits.into_iter().map(Monitor::from).collect())
    }
}
