//! The cluster settings of ML Commons that masthand honours. They are kept in its own store,
//! because a cluster without the plugin refuses them.

use std::sync::{Arc, PoisonError};

use serde_json::{Value, json};

use super::Models;
use crate::connectors::{DEFAULT_ENDPOINTS, Egress, Trust};
use crate::core::error::{Code, Error, Result};
use crate::expr::fields::parse_flag;
use crate::expr::json::to_text;
use crate::store::Collection::Settings;
use crate::store::Record;

const ID: &str = "ml_commons";
const ENDPOINTS: &str = "trusted_connector_endpoints_regex";
const PRIVATE: &str = "connector.private_ip_enabled";
const SWITCHES: [&str; 3] = [PRIVATE, "mcp_server_enabled", "mcp_connector_enabled"];

impl Models {
    /// The value to store for a setting, named without its prefix. `None` if it has no effect here.
    pub fn checked_setting(&self, name: &str, value: &Value) -> Result<Option<Value>> {
        let overruled = (name == ENDPOINTS && self.settings.trusted_endpoints.is_some())
            || (name == PRIVATE && self.settings.private_endpoints.is_some());
        Ok(match value {
            _ if overruled || (name != ENDPOINTS && !SWITCHES.contains(&name)) => None,
            Value::Null => Some(Value::Null),
            _ if name != ENDPOINTS => Some(parse_flag(&to_text(value))?.into()),
            _ => {
                let endpoints = value
                    .as_array()
                    .map_or_else(|| vec![to_text(value)], |all| all.iter().map(to_text).collect());
                Some(json!(Egress::new(Trust { endpoints, private_addresses: false })?.trust.endpoints))
            }
        })
    }

    /// Each change is a layer (`persistent` or `transient`), a name and a checked value.
    pub async fn save_settings(&self, changes: &[(&str, &str, Value)]) -> Result<()> {
        self.store.create(Settings, &Record { id: ID.to_owned(), ..Record::new(json!({})) }).await?;
        let change = |record: &mut Record| {
            changes.iter().for_each(|(layer, name, value)| record.body[layer][name] = value.clone());
            Ok(())
        };
        self.store.update(Settings, ID, change).await.map(drop)
    }

    async fn in_force<const N: usize>(&self, names: [&str; N]) -> Result<[Value; N]> {
        let layers = self.store.get(Settings, ID).await?.map(|record| record.body).unwrap_or_default();
        Ok(names.map(|name| {
            ["transient", "persistent"]
                .iter()
                .map(|layer| &layers[layer][name])
                .find(|value| !value.is_null())
                .cloned()
                .unwrap_or_default()
        }))
    }

    /// Unlike upstream's, these features are on until they are switched off.
    pub async fn require_switched_on(&self, switch: &str, feature: &str) -> Result<()> {
        if self.in_force([switch]).await? != [false] {
            return Ok(());
        }
        let message = format!(
            "{feature} is not enabled. To enable, please update the setting plugins.ml_commons.{switch}"
        );
        Err(Error::new(Code::Failed, message))
    }

    pub(super) async fn egress(&self) -> Result<Arc<Egress>> {
        let [endpoints, private] = self.in_force([ENDPOINTS, PRIVATE]).await?;
        let endpoints =
            self.settings.trusted_endpoints.clone().or_else(|| serde_json::from_value(endpoints).ok());
        let trust = Trust {
            endpoints: endpoints.unwrap_or_else(|| DEFAULT_ENDPOINTS.map(str::to_owned).into()),
            private_addresses: self.settings.private_endpoints.unwrap_or(private == true),
        };
        let mut kept = self.egress.lock().unwrap_or_else(PoisonError::into_inner);
        match kept.as_ref().filter(|egress| egress.trust == trust) {
            Some(egress) => Ok(egress.clone()),
            None => Ok(kept.insert(Arc::new(Egress::new(trust)?)).clone()),
        }
    }
}
