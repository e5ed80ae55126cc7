//! Registering, changing and deploying remote models. Deploying only guards against changes.

use serde_json::{Value, json};

use super::{Models, Resource, SEALED, now, ready};
use crate::connectors::{Connector, presets, require_plain_text};
use crate::core::error::{Code, Error, Result};
use crate::expr::fields::{Fields, Parameters};
use crate::resources::Caller;
use crate::store::{Collection, Record, Revision};

pub const DEPLOYED: &str = "DEPLOYED";

pub fn require_undeployed(model: &Record) -> Result<()> {
    if model.body["model_state"] != DEPLOYED {
        return Ok(());
    }
    Err(Error::new(
        Code::Rejected,
        "Model cannot be deleted in deploying or deployed state. Try undeploy model first then delete",
    ))
}

/// Copies the fields that registering and updating share.
fn apply(model: &mut Value, fields: Fields) -> Result<()> {
    require_plain_text("Model", fields)?;
    if fields.get("guardrails").is_some() {
        return Err(Error::invalid("masthand cannot enforce [guardrails], so it does not accept them."));
    }
    for name in ["name", "description", "connector_id"] {
        fields.text(name)?.into_iter().for_each(|text| model[name] = text.into());
    }
    if fields.get("is_enabled").is_some() {
        model["is_enabled"] = fields.flag("is_enabled")?.into();
    }
    for name in ["interface", "rate_limiter"].into_iter().filter(|name| fields.get(name).is_some()) {
        model[name] = json!(fields.parameters(name)?);
    }
    fields
        .members("deploy_setting")?
        .into_iter()
        .for_each(|setting| model["deploy_setting"] = json!(setting));
    ready::check(model)
}

impl Models {
    pub async fn register(&self, request: &Value, caller: &Caller) -> Result<String> {
        caller.require_author()?;
        let fields = Fields::of("the request body", request)?;
        if !fields.text("function_name")?.is_some_and(|name| name.eq_ignore_ascii_case("remote")) {
            return Err(Error::new(
                Code::Unsupported,
                "masthand hosts no models, and the cluster did not take this one. For a remote model, set function_name to remote.",
            ));
        }
        let inline = fields
            .object("connector")?
            .map(|inline| Ok::<_, Error>((Connector::parse(inline)?, inline.parameters("credential")?)));
        self.insert_model(fields, inline.transpose()?, caller).await
    }

    async fn insert_model(
        &self,
        fields: Fields<'_>,
        inline: Option<(Connector, Parameters)>,
        caller: &Caller,
    ) -> Result<String> {
        let name = fields.text("name")?.ok_or_else(|| Error::invalid("model name is null"))?;
        let mut record = caller.record(json!({
    "name": name, "model_group_id": null, "algorithm": "REMOTE", "model_version": null, "model_state": "REGISTERED",
    "created_time": now(), "last_updated_time": now(), "is_hidden": false,
}));
        apply(&mut record.body, fields)?;
        let _changing = self.changing.lock().await;
        match (fields.text("connector_id")?, inline) {
            (Some(id), _) => self.require_predicting(&id, caller).await?,
            (None, Some((connector, credential))) => {
                connector.action("predict")?;
                record.body[SEALED] =
                    self.sealed(&connector, &credential, &record.id, &*self.egress().await?)?;
                record.body["connector"] = json!(connector);
            }
            (None, None) => {
                return Err(Error::invalid(
                    "You must provide connector content when creating a remote model without connector id!",
                ));
            }
        }
        let (group, version) = self.join_group(fields.text("model_group_id")?, &name, caller).await?;
        record.body["model_group_id"] = group.into();
        record.body["model_version"] = version.to_string().into();
        self.store.insert(Collection::Models, record).await
    }

    async fn require_predicting(&self, connector_id: &str, caller: &Caller) -> Result<()> {
        let record = self.find(Resource::Connector, connector_id, caller).await?;
        if record.body["actions"].is_null() {
            Err(Error::invalid("Cannot Create a Model from MCP Connector"))
        } else {
            Ok(())
        }
    }

    pub(super) async fn update_model(
        &self,
        id: &str,
        changes: Fields<'_>,
        caller: &Caller,
    ) -> Result<Revision> {
        let (connector_id, inline, egress) =
            (changes.text("connector_id")?, changes.object("connector")?, self.egress().await?);
        if let Some(connector_id) = &connector_id {
            self.require_predicting(connector_id, caller).await?;
        }
        let moved = match changes.text("model_group_id")? {
            Some(group) => Some(self.join_group(Some(group), "", caller).await?),
            None => None,
        };
        self.change(Resource::Model, id, |model| {
            if if model["connector"].is_null() { inline.is_some() } else { connector_id.is_some() } {
                return Err(Error::invalid(
                    "A model cannot switch between a connector of its own and a connector_id.",
                ));
            }
            if let Some(inline) = inline {
                (model["connector"], model[SEALED]) =
                    self.revised(&model["connector"], (id, model), inline, &egress)?;
            }
            if let Some((group, version)) = &moved {
                (model["model_group_id"], model["model_version"]) =
                    (json!(group), json!(version.to_string()));
            }
            apply(model, changes)
        })
        .await
    }

    pub(super) async fn set_state(&self, id: &str, state: &str) -> Result<()> {
        self.change(Resource::Model, id, |model| {
            model["model_state"] = state.into();
            Ok(())
        })
        .await
        .map(drop)
    }

    pub async fn deploy(&self, id: &str, caller: &Caller) -> Result<()> {
        self.find(Resource::Model, id, caller).await?;
        self.set_state(id, DEPLOYED).await
    }

    /// Whether it was deployed.
    pub async fn undeploy(&self, id: &str, caller: &Caller) -> Result<bool> {
        if self.find_own(Resource::Model, id, caller).await?.body["model_state"] != DEPLOYED {
            return Ok(false);
        }
        self.set_state(id, "UNDEPLOYED").await.map(|()| true)
    }

    /// Turns an agent's `model` into a registered model and an `llm`. Nothing is stored unless the
    /// agent passes `check`.
    pub async fn adopt(
        &self,
        mut agent: Value,
        caller: &Caller,
        check: impl Fn(&Value) -> Result<()>,
    ) -> Result<Value> {
        let fields = Fields::of("the request body", &agent)?;
        let Some(model) = fields.object("model")? else { return Ok(agent) };
        let required = |name| {
            model
                .text(name)?
                .filter(|text| !text.trim().is_empty())
                .ok_or_else(|| Error::invalid(format!("{name} must be provided")))
        };
        let (name, interface) = (required("model_id")?, presets::provider(&required("model_provider")?)?);
        let (options, credential, mut parameters) = (
            model.parameters("model_parameters")?,
            model.parameters("credential")?,
            fields.parameters("parameters")?,
        );
        let connector = presets::connector(interface, &name, &options, &credential)?;

        parameters.insert("_llm_interface".to_owned(), interface.name().to_owned());
        agent["parameters"] = json!(parameters);
        agent["llm"] = json!({"model_id": "", "parameters": options});
        check(&agent)?;
        let described = json!({"name": format!("Model for an agent: {}", name.replace(|letter: char| !letter.is_alphanumeric(), "-"))});
        agent["llm"]["model_id"] = self
            .insert_model(Fields::of("the model", &described)?, Some((connector, credential)), caller)
            .await?
            .into();
        Ok(agent)
    }
}
