//! The Alerting plugin's workflows, which run monitors on a schedule of their own.

use serde_json::{Value, json};

use super::lookup::CachedLookup;
use super::plugin::MONITORS;
use super::search::{Found, Hit, MAX_WINDOW};
use super::session::Session;
use crate::core::error::{Error, Result};

pub struct Workflow {
    pub id: String,
    pub name: String,
    pub enabled: bool,
    pub schedule: Value,
    /// The IDs of the monitors that it runs. Their own `enabled` does not matter to it.
    pub members: Vec<String>,
}

impl From<Hit<Value>> for Workflow {
    fn from(hit: Hit<Value>) -> Self {
        // Stored workflows are wrapped; the plugin unwraps those that it can parse.
        let stored = hit.source.get("workflow").unwrap_or(&hit.source);
        let delegates = &stored["inputs"][0]["composite_input"]["sequence"]["delegates"];
        let delegates = delegates.as_array().into_iter().flatten();
        Self {
            id: hit.id,
            name: stored["name"].as_str().unwrap_or_default().to_owned(),
            enabled: stored["enabled"] == true,
            schedule: stored["schedule"].clone(),
            members: delegates.filter_map(|member| member["monitor_id"].as_str()).map(Into::into).collect(),
        }
    }
}

impl Session {
    /// Returns every workflow that the caller can see.
    pub async fn workflows(&self) -> Result<Found<Workflow>> {
        let lookup = CachedLookup::new(self).afresh();
        let body =
            json!({"query": {"exists": {"field": "workflow"}}, "size": MAX_WINDOW, "track_total_hits": true});
        let read = async {
            let searched = lookup.search_plugin::<Value>(&MONITORS, &body).await?;
            let notes = lookup.gaps_in(MONITORS.plugin, &searched).await?;
            let hits = searched.hits.require_whole("workflows")?;
            Ok::<_, Error>(Found::whole(hits.into_iter().map(Workflow::from).collect(), notes))
        };
        read.await.map_err(|error| error.during("Cannot read the workflows"))
    }
}
