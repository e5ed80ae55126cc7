//! The settings that switch features on and off, and that say where connectors may go.

use std::sync::{Arc, PoisonError};

use serde_json::{Value, json};

use super::Models;
use crate::connectors::{DEFAULT_ENDPOINTS, Egress, Trust};
use crate::core::error::{Code, Error, Result};
use crate::expr::json::to_text;
use crate::expr::parameters::parse_flag;
use crate::resources::settings::{SettingChange, StoredSettings};

const TRUSTED_ENDPOINTS: &str = "trusted_connector_endpoints_regex";
const PRIVATE_ADDRESSES: &str = "connector.private_ip_enabled";
const MCP_SERVER: &str = "mcp_server_enabled";
/// Upstream has a route for this switch, rather than a setting.
const INDEX_INSIGHT: &str = "index_insight_config";
const AGENTIC_MEMORY: &str = "agentic_memory_enabled";
const MCP_CONNECTOR: &str = "mcp_connector_enabled";

/// Unlike upstream's, these features are on until they are switched off.
#[derive(Clone, Copy)]
pub enum Feature {
    McpServer,
    McpConnector,
    IndexInsight,
    AgenticMemory,
}

impl Models {
    /// Returns the value to store for a setting, or `None` if the setting has no effect here.
    pub fn checked_setting(&self, name: &str, value: &Value) -> Result<Option<Value>> {
        let is_honoured = match name {
            TRUSTED_ENDPOINTS => self.settings.trusted_endpoints.is_none(),
            PRIVATE_ADDRESSES => self.settings.private_endpoints.is_none(),
            MCP_SERVER | MCP_CONNECTOR | AGENTIC_MEMORY => true,
            _ => false,
        };
        if !is_honoured {
            return Ok(None);
        }
        if value.is_null() {
            return Ok(Some(Value::Null));
        }
        if name != TRUSTED_ENDPOINTS {
            return Ok(Some(parse_flag(&to_text(value))?.into()));
        }
        let endpoints =
            value.as_array().map_or_else(|| vec![to_text(value)], |all| all.iter().map(to_text).collect());
        Ok(Some(json!(Egress::new(Trust { endpoints, private_addresses: false })?.trust.endpoints)))
    }

    pub async fn save_settings(&self, changes: &[SettingChange<'_>]) -> Result<()> {
        StoredSettings::save(&*self.store, changes).await
    }

    pub async fn switch_index_insight(&self, is_on: bool) -> Result<()> {
        self.save_settings(&[SettingChange { layer: "persistent", name: INDEX_INSIGHT, value: is_on.into() }])
            .await
    }

    pub async fn is_switched_on(&self, feature: Feature) -> Result<bool> {
        let switch = match feature {
            Feature::McpServer => MCP_SERVER,
            Feature::McpConnector => MCP_CONNECTOR,
            Feature::IndexInsight => INDEX_INSIGHT,
            Feature::AgenticMemory => AGENTIC_MEMORY,
        };
        Ok(*StoredSettings::read(&*self.store).await?.in_force(switch) != false)
    }

    pub async fn require_switched_on(&self, feature: Feature) -> Result<()> {
        if self.is_switched_on(feature).await? {
            return Ok(());
        }
        let by_setting = |subject: &str, switch: &str| {
            format!("{subject} not enabled. To enable, please update the setting plugins.ml_commons.{switch}")
        };
        let message = match feature {
            Feature::AgenticMemory => {
                return Err(Error::new(
                    Code::Disabled,
                    by_setting("The Agentic Memory APIs are", AGENTIC_MEMORY),
                ));
            }
            Feature::McpServer => by_setting("The MCP server is", MCP_SERVER),
            Feature::McpConnector => by_setting("The MCP connector is", MCP_CONNECTOR),
            Feature::IndexInsight => {
                format!("Index insight is not enabled. To enable, PUT _plugins/_ml/{INDEX_INSIGHT}.")
            }
        };
        Err(Error::new(Code::Failed, message))
    }

    pub(super) async fn egress(&self) -> Result<Arc<Egress>> {
        let stored = StoredSettings::read(&*self.store).await?;
        let stored_endpoints = || serde_json::from_value(stored.in_force(TRUSTED_ENDPOINTS).clone()).ok();
        let endpoints = self.settings.trusted_endpoints.clone().or_else(stored_endpoints);
        let trust = Trust {
            endpoints: endpoints.unwrap_or_else(|| DEFAULT_ENDPOINTS.map(str::to_owned).into()),
            private_addresses: self
                .settings
                .private_endpoints
                .unwrap_or(*stored.in_force(PRIVATE_ADDRESSES) == true),
        };
        let mut kept = self.egress.lock().unwrap_or_else(PoisonError::into_inner);
        match kept.as_ref().filter(|egress| egress.trust == trust) {
            Some(egress) => Ok(egress.clone()),
            None => Ok(kept.insert(Arc::new(Egress::new(trust)?)).clone()),
        }
    }
}
