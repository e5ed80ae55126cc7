//! The cluster's settings, with the layer that each comes from.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::Probe;
use crate::core::error::Result;
use crate::expr::json::to_text;

/// Settings by their dotted names. A list is written with commas.
#[derive(Default, Deserialize)]
#[serde(from = "BTreeMap<String, Value>")]
pub struct Flat(BTreeMap<String, String>);

impl From<BTreeMap<String, Value>> for Flat {
    fn from(settings: BTreeMap<String, Value>) -> Self {
        let text = |value: Value| match value {
            Value::Array(items) => items.iter().map(to_text).collect::<Vec<_>>().join(","),
            other => to_text(&other),
        };
        let set = settings.into_iter().filter(|(_, value)| !value.is_null());
        Self(set.map(|(name, value)| (name, text(value))).collect())
    }
}

impl Flat {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The settings that start with `prefix` and are not empty.
    pub fn under<'a>(&'a self, prefix: &str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let found = self.0.iter().filter(move |(name, value)| name.starts_with(prefix) && !value.is_empty());
        found.map(|(name, value)| (name.as_str(), value.as_str()))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ClusterSettings {
    transient: Flat,
    persistent: Flat,
    /// These include what `opensearch.yml` sets.
    defaults: Flat,
}

impl ClusterSettings {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.transient.get(name).or(self.persistent.get(name)).or(self.defaults.get(name))
    }

    pub fn under(&self, prefix: &str) -> BTreeMap<&str, &str> {
        let layers = [&self.defaults, &self.persistent, &self.transient];
        let names = layers.into_iter().flat_map(|layer| layer.under(prefix)).map(|(name, _)| name);
        names.filter_map(|name| Some((name, self.get(name).filter(|value| !value.is_empty())?))).collect()
    }

    /// The layers of the settings API that hold a setting, the one that wins first.
    pub fn layers_of(&self, name: &str) -> Vec<&'static str> {
        let layers = [("transient", &self.transient), ("persistent", &self.persistent)];
        layers.into_iter().filter(|(_, layer)| layer.get(name).is_some()).map(|(layer, _)| layer).collect()
    }
}

impl Probe {
    pub(super) async fn settings(&self) -> Result<ClusterSettings> {
        self.get(
            "_cluster/settings?local=true&include_defaults=true&flat_settings=true\
             &filter_path=transient,persistent,defaults.cluster*,defaults.plugins*enabled",
        )
        .await
    }
}
