//! A model that is about to be called, with its rate limit and its interface.

use serde_json::Value;

use super::model::{Model, ModelState};
use super::rate_limit::Limiter;
use super::{Models, Resource, schema};
use crate::connectors::Remote;
use crate::connectors::presets::CONTEXT_TOKENS;
use crate::core::error::{Code, Error, Result};
use crate::expr::parameters::Parameters;
use crate::resources::caller::Caller;
use crate::resources::typed;

/// The ID of the model in the operator's settings.
pub const DEFAULT_MODEL: &str = "default";

pub struct CallableModel {
    pub name: String,
    remote: Remote,
    interface: Parameters,
    limiter: Option<Limiter>,
}

impl Models {
    /// Whether the settings' model seems to be a small one: it is reached without TLS, or has little context.
    pub fn default_is_small(&self) -> bool {
        let Some(Remote { connector, .. }) = &self.settings.default else { return false };
        let context =
            connector.parameters.get(CONTEXT_TOKENS).and_then(|tokens| tokens.parse::<usize>().ok());
        context.is_some_and(|tokens| tokens <= 8192)
            || connector.actions.iter().any(|action| action.url.starts_with("http://"))
    }

    /// Deploys the model if it is not deployed yet.
    pub async fn callable(&self, id: &str, caller: &Caller) -> Result<CallableModel> {
        caller.require_stored_access()?;
        if id == DEFAULT_MODEL {
            let remote = self.settings.default.clone().ok_or_else(|| {
                Error::invalid("There is no default model. Give masthand --llm-url and --llm-model.")
            })?;
            return Ok(CallableModel {
                name: id.to_owned(),
                remote,
                interface: Parameters::new(),
                limiter: None,
            });
        }
        let model: Model = match self.find(Resource::Model, id, caller).await {
            Err(error) if error.code == Code::NotFound => {
                return Err(Error::not_found("Failed to find model"));
            }
            record => typed::read(&record?)?,
        };
        if model.is_enabled == Some(false) {
            return Err(Error::new(Code::Disabled, "Model is disabled."));
        }
        if !model.is_deployed() {
            if !model.deploys_when_called() {
                return Err(Error::invalid("Model not ready yet. Please deploy the model first."));
            }
            self.set_state(id, ModelState::Deployed).await?;
        }
        let remote = match model.connector_id {
            Some(connector_id) => self.remote(&connector_id, caller).await?,
            None => {
                let credential = self.decrypted(model.credential.as_deref(), id)?;
                self.remote_of(model.connector.unwrap_or_default(), credential, self.egress().await?)
            }
        };
        let limiter =
            model.rate_limiter.map(|settings| self.rate_limits.limiter(id, &settings)).transpose()?;
        Ok(CallableModel {
            name: model.name,
            remote,
            interface: model.interface.unwrap_or_default(),
            limiter,
        })
    }
}

impl CallableModel {
    /// Counts a call against the model's rate limit, and returns the connector to make it with.
    pub fn admit_call(&self) -> Result<&Remote> {
        if self.limiter.as_ref().is_some_and(|limiter| limiter.check().is_err()) {
            return Err(Error::new(Code::Throttled, "Request is throttled at model level."));
        }
        Ok(&self.remote)
    }

    pub fn connector_parameter(&self, name: &str) -> Option<&str> {
        self.remote.connector.parameters.get(name).map(String::as_str)
    }

    /// Returns where predictions go, without the query, which may hold a key.
    pub fn url(&self) -> &str {
        let action = self.remote.connector.action("predict");
        action.map_or("", |action| action.url.split('?').next().unwrap_or_default())
    }

    pub fn validate_input(&self, request: &Value) -> Result<()> {
        schema::validate(&self.interface, "input", request)
    }

    pub fn validate_output(&self, reply: &Value) -> Result<()> {
        schema::validate(&self.interface, "output", reply)
    }
}
