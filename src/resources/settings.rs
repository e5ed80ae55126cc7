//! The cluster settings of ML Commons that masthand honours. They are kept in its own store,
//! because a cluster without the plugin refuses them.

use serde_json::{Value, json};

use crate::core::error::Result;
use crate::store::{Collection, Record, Store};

const RECORD_ID: &str = "ml_commons";

pub struct SettingChange<'a> {
    /// This is `persistent` or `transient`.
    pub layer: &'a str,
    /// The setting's name, without `plugins.ml_commons.`.
    pub name: &'a str,
    pub value: Value,
}

/// The stored settings, by layer and then by name.
pub struct StoredSettings(Value);

impl StoredSettings {
    pub async fn read(store: &(dyn Store + 'static)) -> Result<Self> {
        let record = store.get(Collection::Settings, RECORD_ID).await?;
        Ok(Self(record.map_or(Value::Null, |record| record.body)))
    }

    pub async fn save(store: &(dyn Store + 'static), changes: &[SettingChange<'_>]) -> Result<()> {
        let empty = Record { id: RECORD_ID.to_owned(), ..Record::new(json!({})) };
        store.create(Collection::Settings, &empty).await?;
        let change = |record: &mut Record| {
            for SettingChange { layer, name, value } in changes {
                record.body[layer][name] = value.clone();
            }
            Ok(())
        };
        store.update(Collection::Settings, RECORD_ID, change).await.map(drop)
    }

    pub fn in_force(&self, name: &str) -> &Value {
        let transient = &self.0["transient"][name];
        if transient.is_null() { &self.0["persistent"][name] } else { transient }
    }
}
