//! The model document, as it is stored and returned, and the requests that register and change it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use serde_with::{serde_as, skip_serializing_none};

use super::access::AccessFields;
use super::guardrails::Guardrails;
use super::{rate_limit, schema};
use crate::connectors::{BatchLimits, Connector, ConnectorFields, require_plain_text};
use crate::core::error::{Code, Error, Result};
use crate::core::gap::Notes;
use crate::expr::lenient::{Object, Text, TextMap, Unread};
use crate::expr::parameters::{Parameters, parse_flag};
use crate::time::now_in_millis;

#[skip_serializing_none]
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Model {
    pub name: String,
    pub model_group_id: String,
    pub algorithm: String,
    pub model_version: String,
    pub model_state: ModelState,
    pub created_time: i64,
    pub last_updated_time: i64,
    pub is_hidden: bool,
    pub description: Option<String>,
    /// A model has either this or a `connector` of its own.
    pub connector_id: Option<String>,
    pub is_enabled: Option<bool>,
    /// The JSON Schemas of a prediction's `input` and `output`.
    pub interface: Option<Parameters>,
    pub rate_limiter: Option<Parameters>,
    pub deploy_setting: Option<Map<String, Value>>,
    pub guardrails: Option<Guardrails>,
    pub batch_inference_config: Option<Map<String, Value>>,
    pub provisioned_by: Option<String>,
    /// The encrypted credential of the model's own connector.
    pub credential: Option<String>,
    pub connector: Option<Connector>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum ModelState {
    #[default]
    Registered,
    Deployed,
    Undeployed,
}

#[serde_as]
#[derive(Clone, Default, Deserialize)]
pub struct ModelFields {
    #[serde_as(as = "Option<Text>")]
    pub name: Option<String>,
    #[serde_as(as = "Option<Text>")]
    pub function_name: Option<String>,
    #[serde_as(as = "Option<Text>")]
    pub description: Option<String>,
    #[serde_as(as = "Option<Text>")]
    pub model_group_id: Option<String>,
    #[serde_as(as = "Option<Text>")]
    pub connector_id: Option<String>,
    #[serde_as(as = "Option<Object>")]
    pub connector: Option<ConnectorFields>,
    #[serde_as(as = "Option<Text>")]
    pub is_enabled: Option<String>,
    #[serde_as(as = "Option<TextMap>")]
    pub interface: Option<Parameters>,
    #[serde_as(as = "Option<TextMap>")]
    pub rate_limiter: Option<Parameters>,
    #[serde_as(as = "Option<Object>")]
    pub deploy_setting: Option<Map<String, Value>>,
    #[serde_as(as = "Option<Object>")]
    pub guardrails: Option<Guardrails>,
    #[serde_as(as = "Option<Object>")]
    pub batch_inference_config: Option<Map<String, Value>>,
    #[serde_as(as = "Option<Text>")]
    pub provisioned_by: Option<String>,
    #[serde(flatten)]
    pub(super) access: AccessFields,
    #[serde(flatten)]
    pub unread: Unread,
}

impl ModelFields {
    /// Returns a note on each part of the request that has no effect.
    pub(super) fn ignored_parts(&self) -> Notes {
        let mut notes = self.connector.as_ref().map(ConnectorFields::ignored_parts).unwrap_or_default();
        self.unread.add_note("a model", &mut notes);
        if let Some(guardrails) = &self.guardrails {
            guardrails.note_ignored_parts(&mut notes);
        }
        if let Some(config) = &self.batch_inference_config {
            BatchLimits::unread(config).add_note("[batch_inference_config]", &mut notes);
        }
        notes
    }
}

impl Model {
    pub fn new(fields: ModelFields) -> Result<Self> {
        if fields.name.is_none() {
            return Err(Error::invalid("model name is null"));
        }
        let model = Self { algorithm: "REMOTE".to_owned(), ..Self::default() }.updated(fields)?;
        Ok(Self { created_time: model.last_updated_time, ..model })
    }

    /// Applies the fields that concern no other record.
    pub fn updated(self, changes: ModelFields) -> Result<Self> {
        require_plain_text("Model", changes.name.as_deref(), changes.description.as_deref())?;
        changes.access.require_public()?;
        if let Some(config) = &changes.batch_inference_config {
            BatchLimits::parse(config)?;
        }
        if let Some(limiter) = &changes.rate_limiter {
            rate_limit::quota(limiter)?;
        }
        if let Some(interface) = &changes.interface {
            schema::require_usable(interface)?;
        }
        Ok(Self {
            name: changes.name.unwrap_or(self.name),
            description: changes.description.or(self.description),
            connector_id: changes.connector_id.or(self.connector_id),
            is_enabled: changes.is_enabled.as_deref().map(parse_flag).transpose()?.or(self.is_enabled),
            interface: changes.interface.or(self.interface),
            rate_limiter: changes.rate_limiter.or(self.rate_limiter),
            deploy_setting: changes.deploy_setting.or(self.deploy_setting),
            guardrails: changes.guardrails.map(Guardrails::checked).transpose()?.or(self.guardrails),
            batch_inference_config: changes.batch_inference_config.or(self.batch_inference_config),
            provisioned_by: changes.provisioned_by.or(self.provisioned_by),
            last_updated_time: now_in_millis(),
            ..self
        })
    }

    pub fn is_deployed(&self) -> bool {
        self.model_state == ModelState::Deployed
    }

    pub fn deploys_when_called(&self) -> bool {
        let switch = self.deploy_setting.as_ref().and_then(|setting| setting.get("is_auto_deploy_enabled"));
        switch != Some(&Value::Bool(false))
    }

    pub fn require_undeployed(&self) -> Result<()> {
        if self.is_deployed() {
            let message = "Model cannot be deleted in deploying or deployed state. Try undeploy model first then delete";
            return Err(Error::new(Code::Rejected, message));
        }
        Ok(())
    }
}
