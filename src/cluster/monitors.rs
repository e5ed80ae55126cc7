//! The Alerting plugin's monitors.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::lookup::CachedLookup;
use super::plugin::MONITORS;
use super::search::{Found, Hit, MAX_WINDOW};
use super::session::Session;
use crate::core::error::{Error, Result};
use crate::time::Time;

#[derive(Serialize)]
pub struct Monitor {
    pub id: String,
    pub name: String,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub enabled: bool,
    pub enabled_time: Option<Time>,
    pub last_update_time: Option<Time>,
    pub indices: Vec<String>,
    pub triggers: Vec<Trigger>,
    pub schedule: Value,
    /// The aggregations of its search, or null.
    #[serde(skip)]
    pub aggregations: Value,
    /// Its inputs and its triggers' conditions. The actions are left out, since they may hold secrets.
    #[serde(skip)]
    pub logic: Value,
    /// Where it keeps its alerts, if not with everyone else's.
    #[serde(skip)]
    pub custom_alert_index: Option<String>,
    /// Security Analytics keeps monitors of its own in the same index.
    #[serde(skip)]
    belongs_to_alerting: bool,
}

#[derive(Serialize)]
pub struct Trigger {
    name: Value,
    severity: Value,
}

impl Monitor {
    pub fn is_bucket_level(&self) -> bool {
        self.kind.as_deref() == Some("bucket_level_monitor")
    }

    /// Monitors from before there were several kinds name none.
    pub fn is_query_level(&self) -> bool {
        self.kind.as_deref().is_none_or(|kind| kind == "query_level_monitor")
    }
}

/// Returns a monitor's inputs or triggers, each of which is stored under a key that names its kind.
fn unwrapped(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten().map(|item| match item.as_object() {
        Some(members) if members.len() == 1 => members.values().next().unwrap_or(item),
        _ => item,
    })
}

impl From<Hit<Value>> for Monitor {
    fn from(hit: Hit<Value>) -> Self {
        // Stored monitors are wrapped; the plugin unwraps those that it can parse.
        let stored = hit.source.get("monitor").unwrap_or(&hit.source);
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let search = &stored["inputs"][0]["search"]["query"];
        let conditions = unwrapped(&stored["triggers"]).map(|trigger| {
            json!({"name": trigger["name"], "severity": trigger["severity"], "condition": trigger["condition"]})
        });
        Self {
            logic: json!({"inputs": stored["inputs"], "triggers": Vec::from_iter(conditions)}),
            id: hit.id,
            name: text(&stored["name"]).unwrap_or_default(),
            kind: text(&stored["monitor_type"]),
            enabled: stored["enabled"] == true,
            enabled_time: Time::deserialize(&stored["enabled_time"]).ok(),
            last_update_time: Time::deserialize(&stored["last_update_time"]).ok(),
            indices: unwrapped(&stored["inputs"])
                .filter_map(|input| input["indices"].as_array())
                .flatten()
                .filter_map(text)
                .collect(),
            triggers: unwrapped(&stored["triggers"])
                .map(|trigger| Trigger {
                    name: trigger["name"].clone(),
                    severity: trigger["severity"].clone(),
                })
                .collect(),
            schedule: stored["schedule"].clone(),
            aggregations: search.get("aggregations").unwrap_or(&search["aggs"]).clone(),
            custom_alert_index: text(&stored["data_sources"]["alerts_index"])
                .filter(|name| !name.starts_with(".opendistro-alerting-alert")),
            belongs_to_alerting: stored["owner"].is_null() || stored["owner"] == "alerting",
        }
    }
}

impl Session {
    /// Returns every monitor that the caller can see. There are few enough to filter here, and the
    /// cluster cannot search some of their fields.
    pub async fn monitors(&self) -> Result<Found<Monitor>> {
        let lookup = CachedLookup::new(self).afresh();
        let body =
            json!({"query": {"exists": {"field": "monitor"}}, "size": MAX_WINDOW, "track_total_hits": true});
        let read = async {
            let searched = lookup.search_plugin::<Value>(&MONITORS, &body).await?;
            let notes = lookup.gaps_in(MONITORS.plugin, &searched).await?;
            let all = searched.hits.require_whole("monitors")?.into_iter().map(Monitor::from);
            Ok::<_, Error>(Found::whole(all.filter(|monitor| monitor.belongs_to_alerting).collect(), notes))
        };
        read.await.map_err(|error| error.during("Cannot read the monitors"))
    }
}

impl CachedLookup<'_> {
    /// Returns the monitors that have this ID or exactly this name.
    pub async fn monitors_by_id_or_name(&self, wanted: &str) -> Result<Vec<Monitor>> {
        let either = json!([{"ids": {"values": [wanted]}}, {"term": {"monitor.name.keyword": wanted}}]);
        let body = json!({"size": 1000, "query": {"bool": {"should": either}}});
        let searched = self.search_plugin::<Value>(&MONITORS, &body).await?;
        Ok(searched.hits.hits.into_iter().map(Monitor::from).collect())
    }
}
