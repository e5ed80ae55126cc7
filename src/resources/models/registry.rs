//! Registers, changes and deploys remote models. Deploying one only guards it against changes.

use serde::Deserialize;
use serde_json::json;
use serde_with::serde_as;

use super::connectors::StoredConnector;
use super::model::{Model, ModelFields, ModelState};
use super::{Models, Resource, on_cluster};
use crate::connectors::{Connector, Credential, presets};
use crate::core::error::{Code, Error, Result};
use crate::core::gap::Notes;
use crate::expr::lenient::{Text, TextMap};
use crate::expr::parameters::Parameters;
use crate::llm::Interface;
use crate::resources::caller::Caller;
use crate::resources::typed;
use crate::store::Revision;
use crate::time::now_in_millis;

/// An agent's `model`: a provider's model, for which masthand makes the connector.
#[serde_as]
#[derive(Clone, Deserialize)]
pub struct ProviderModel {
    #[serde_as(as = "Option<Text>")]
    model_id: Option<String>,
    #[serde_as(as = "Option<Text>")]
    model_provider: Option<String>,
    #[serde_as(as = "Option<TextMap>")]
    pub model_parameters: Option<Parameters>,
    #[serde_as(as = "Option<TextMap>")]
    credential: Option<Parameters>,
}

impl ProviderModel {
    pub fn interface(&self) -> Result<Interface> {
        required("model_id", &self.model_id)?;
        presets::provider(required("model_provider", &self.model_provider)?)
    }

    /// Returns the part that is stored with the agent, which leaves out the credential.
    pub fn names(self) -> Option<Parameters> {
        let names = [("model_id", self.model_id), ("model_provider", self.model_provider)];
        let given: Parameters =
            names.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect();
        (!given.is_empty()).then_some(given)
    }
}

fn required<'a>(name: &str, value: &'a Option<String>) -> Result<&'a str> {
    let given = value.as_deref().filter(|text| !text.trim().is_empty());
    given.ok_or_else(|| Error::invalid(format!("{name} must be provided")))
}

impl Models {
    /// Returns the new ID, with notes on what will not work as it was written.
    pub async fn register(
        &self,
        chosen_id: Option<String>,
        mut fields: ModelFields,
        caller: &Caller,
    ) -> Result<(String, Notes)> {
        caller.require_author()?;
        if !fields.function_name.as_ref().is_some_and(|name| name.eq_ignore_ascii_case("remote")) {
            return Err(Error::new(
                Code::Unsupported,
                "masthand hosts no models, and the cluster did not take this one. For a remote model, set function_name to remote.",
            ));
        }
        let mut notes = fields.ignored_parts();
        let own_connector = match fields.connector.take() {
            Some(connector) => {
                let credential = connector.credential().unwrap_or_default();
                Some((Connector::new(connector)?, credential))
            }
            None => None,
        };
        let id = self.insert_model(chosen_id, fields, own_connector.clone(), caller).await?;
        if let Some((connector, credential)) = own_connector {
            notes.append(
                self.remote_of(connector, credential, self.egress().await?).obstacles(&caller.cluster).await,
            );
        }
        if caller.cluster.has_ml_commons().await {
            notes.hint(
                "The cluster's own ML Commons does not know this model, so ingest pipelines and neural queries \
                 cannot use it. To leave models with the cluster, start masthand with --models cluster.",
            );
        }
        Ok((id, notes))
    }

    /// Registers a model for an agent's `model`, and returns its ID.
    pub async fn register_for_agent(&self, model: &ProviderModel, caller: &Caller) -> Result<String> {
        caller.require_author()?;
        let name = required("model_id", &model.model_id)?;
        let credential = Credential::from(model.credential.clone().unwrap_or_default());
        let options = model.model_parameters.clone().unwrap_or_default();
        let connector = presets::connector(model.interface()?, name, &options, &credential)?;
        let name =
            format!("Model for an agent: {}", name.replace(|letter: char| !letter.is_alphanumeric(), "-"));
        if self.settings.are_left_with_cluster {
            let mut connector = json!(connector);
            connector["credential"] = json!(model.credential);
            let request = json!({"name": name, "function_name": "remote", "connector": connector});
            return on_cluster::register(&request, &caller.cluster).await;
        }
        self.insert_model(
            None,
            ModelFields { name: Some(name), ..ModelFields::default() },
            Some((connector, credential)),
            caller,
        )
        .await
    }

    pub async fn deploy(&self, id: &str, caller: &Caller) -> Result<()> {
        self.find(Resource::Model, id, caller).await?;
        self.set_state(id, ModelState::Deployed).await
    }

    /// Returns whether the model was deployed.
    pub async fn undeploy(&self, id: &str, caller: &Caller) -> Result<bool> {
        if !typed::read::<Model>(&self.find_own(Resource::Model, id, caller).await?)?.is_deployed() {
            return Ok(false);
        }
        self.set_state(id, ModelState::Undeployed).await.map(|()| true)
    }

    pub async fn count_deployed(&self) -> Result<usize> {
        Ok(self.ids_where(Resource::Model, Model::is_deployed).await?.len())
    }

    pub(super) async fn set_state(&self, id: &str, model_state: ModelState) -> Result<()> {
        let change = |model| Ok(Model { model_state, last_updated_time: now_in_millis(), ..model });
        self.change(Resource::Model, id, change).await.map(drop)
    }

    async fn insert_model(
        &self,
        chosen_id: Option<String>,
        fields: ModelFields,
        own_connector: Option<(Connector, Credential)>,
        caller: &Caller,
    ) -> Result<String> {
        let group_id = fields.model_group_id.clone();
        let mut model = Model::new(fields)?;
        let _changing = self.changing.lock().await;
        let id = self.free_id(Resource::Model, chosen_id).await?;
        match (&model.connector_id, own_connector) {
            (Some(connector_id), _) => self.require_predicting(connector_id, caller).await?,
            (None, Some((connector, credential))) => {
                connector.action("predict")?;
                let stored = self.checked_and_encrypted(connector, credential, &id, &self.egress().await?)?;
                model.connector = Some(stored.connector);
                model.credential = stored.credential;
            }
            (None, None) => {
                return Err(Error::invalid(
                    "You must provide connector content when creating a remote model without connector id!",
                ));
            }
        }
        let group_id = match group_id {
            Some(id) => self.find(Resource::Group, &id, caller).await?.id,
            None => self.group_for(&model.name, caller).await?,
        };
        let membership = self.join_group(group_id).await?;
        model.model_group_id = membership.group_id;
        model.model_version = membership.version.to_string();
        self.create(Resource::Model, id, json!(model), caller).await
    }

    pub(super) async fn update_model(
        &self,
        id: &str,
        changes: ModelFields,
        caller: &Caller,
    ) -> Result<Revision> {
        if let Some(connector_id) = &changes.connector_id {
            self.require_predicting(connector_id, caller).await?;
        }
        let membership = match &changes.model_group_id {
            Some(group_id) => {
                Some(self.join_group(self.find(Resource::Group, group_id, caller).await?.id).await?)
            }
            None => None,
        };
        let egress = self.egress().await?;
        let change = |mut model: Model| {
            let switches = if model.connector.is_some() {
                changes.connector_id.is_some()
            } else {
                changes.connector.is_some()
            };
            if switches {
                return Err(Error::invalid(
                    "A model cannot switch between a connector of its own and a connector_id.",
                ));
            }
            if let Some(connector_changes) = changes.connector.clone()
                && let Some(connector) = model.connector.take()
            {
                let stored = StoredConnector { connector, credential: model.credential.take() };
                let changed = self.with_changes(stored, connector_changes, id, &egress)?;
                model.connector = Some(changed.connector);
                model.credential = changed.credential;
            }
            if let Some(membership) = membership.clone() {
                model.model_group_id = membership.group_id;
                model.model_version = membership.version.to_string();
            }
            model.updated(changes.clone())
        };
        self.change(Resource::Model, id, change).await
    }
}
