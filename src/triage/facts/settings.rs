//! The cluster's settings, with the layer that each comes from.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::probe::Probe;
use crate::core::error::Result;
use crate::expr::json::to_text;
use crate::time::{DAY, HOUR, MINUTE};

pub const ALLOCATION_SWITCH: &str = "cluster.routing.allocation.enable";
pub const EXCLUDE: &str = "cluster.routing.allocation.exclude.";

/// Only these are kept. Others, such as the addresses of remote clusters, have no place in a capture.
const KEPT: [&str; 19] = [
    "admission_control.transport.mode",
    "action.",
    "archived.",
    "cluster.blocks.",
    "cluster.default.index.refresh_interval",
    "cluster.ignore_dot_indexes",
    "cluster.initial_",
    "cluster.max_",
    "cluster.routing.",
    "discovery.type",
    "indexing_pressure.",
    "indices.breaker.",
    "indices.recovery.max_bytes_per_sec",
    "indices.replication.max_bytes_per_sec",
    "knn.circuit_breaker.triggered",
    "network.breaker.",
    "search.allow_expensive_queries",
    "search.max_open_",
    "shard_indexing_pressure.enabled",
];
/// An archived setting can be anything, so its value is hidden if its name has one of these words.
const SECRET_WORDS: [&str; 7] = ["password", "secret", "token", "key", "credential", "auth", "url"];

/// Settings by their dotted names. A list is written with commas.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "BTreeMap<String, Value>")]
pub struct Flat(pub BTreeMap<String, String>);

impl From<BTreeMap<String, Value>> for Flat {
    fn from(settings: BTreeMap<String, Value>) -> Self {
        let mut flat = BTreeMap::new();
        for (name, value) in settings {
            let text = match value {
                Value::Null => continue,
                _ if name.starts_with("archived.") && SECRET_WORDS.iter().any(|word| name.contains(word)) => {
                    "(hidden)".to_owned()
                }
                Value::Array(items) => items.iter().map(to_text).collect::<Vec<_>>().join(","),
                other => to_text(&other),
            };
            flat.insert(name, text);
        }
        Self(flat)
    }
}

impl Flat {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Returns the settings that start with `prefix` and are not empty.
    pub fn under<'a>(&'a self, prefix: &str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let found = self.0.iter().filter(move |(name, value)| name.starts_with(prefix) && !value.is_empty());
        found.map(|(name, value)| (name.as_str(), value.as_str()))
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ClusterSettings {
    pub transient: Flat,
    pub persistent: Flat,
    /// These include what `opensearch.yml` sets.
    pub defaults: Flat,
}

impl ClusterSettings {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.transient.get(name).or(self.persistent.get(name)).or(self.defaults.get(name))
    }

    /// Returns the settings in force that start with `prefix` and are not empty.
    pub fn under(&self, prefix: &str) -> BTreeMap<&str, &str> {
        let layers = [&self.defaults, &self.persistent, &self.transient];
        let names = layers.into_iter().flat_map(|layer| layer.under(prefix)).map(|(name, _)| name);
        names.filter_map(|name| Some((name, self.get(name).filter(|value| !value.is_empty())?))).collect()
    }

    /// Returns each layer of the settings API that holds a setting, with its value. The first one wins.
    pub fn layers_of(&self, name: &str) -> Vec<(&'static str, &str)> {
        let layers = [("transient", &self.transient), ("persistent", &self.persistent)];
        layers.into_iter().filter_map(|(layer, settings)| Some((layer, settings.get(name)?))).collect()
    }

    /// Returns the value of the switch that operators turn off for a rolling restart, if it is off.
    pub fn allocation_switch(&self) -> Option<String> {
        Some(self.get(ALLOCATION_SWITCH)?.to_ascii_lowercase()).filter(|value| value != "all")
    }

    /// Whether someone has set it through the API, as opposed to in `opensearch.yml` or not at all.
    pub fn is_set(&self, name: &str) -> bool {
        !self.layers_of(name).is_empty()
    }
}

/// Reads a size as OpenSearch writes it, such as `40mb` or `1.5g`.
pub fn parse_bytes(text: &str) -> Option<f64> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
    let power = "bkmgtp".find(unit.chars().next()?)?;
    Some(number.trim().parse::<f64>().ok()? * 1024f64.powi(power as i32))
}

/// Reads a time as OpenSearch writes it, such as `30s`, in milliseconds. One that is switched off, with -1, never ends.
pub fn parse_millis(text: &str) -> Option<i64> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let units = [("ms", 1), ("s", 1000), ("m", MINUTE), ("h", HOUR), ("d", DAY)];
    let length = units.into_iter().find(|(name, _)| *name == unit).map_or(0, |(_, length)| length);
    let number: i64 = number.trim().parse().ok()?;
    Some(if number < 0 { i64::MAX } else { number.saturating_mul(length) })
}

pub(super) async fn read(probe: &Probe) -> Result<ClusterSettings> {
    let mut settings: ClusterSettings = probe
        .get(
            "_cluster/settings?local=true&include_defaults=true&flat_settings=true&filter_path=transient,persistent,\
             defaults.action*,defaults.admission*,defaults.cluster*,defaults.discovery*,defaults.ind*,defaults.network*,\
             defaults.search*,defaults.plugins*enabled",
        )
        .await?;
    for layer in [&mut settings.transient, &mut settings.persistent, &mut settings.defaults] {
        layer.0.retain(|name, _| {
            let is_plugin_switch = name.starts_with("plugins.") && name.ends_with("enabled");
            is_plugin_switch || KEPT.iter().any(|prefix| name.starts_with(prefix))
        });
    }
    Ok(settings)
}
