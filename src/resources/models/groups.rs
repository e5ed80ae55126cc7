//! Model groups, which number the versions of a model.

use serde_json::{Value, json};

use super::{Models, Resource, now};
use crate::connectors::require_plain_text;
use crate::core::error::{Code, Error, Result};
use crate::expr::fields::Fields;
use crate::resources::Caller;
use crate::store::{Collection, Revision};

impl Models {
    async fn group_named(&self, name: &str) -> Result<Option<String>> {
        Ok(self
            .store
            .all(Collection::ModelGroups, |group| group.body["name"] == name)
            .await?
            .pop()
            .map(|group| group.id))
    }

    async fn require_free_name(&self, name: &str, except: &str) -> Result<()> {
        match self.group_named(name).await?.filter(|id| id != except) {
            Some(id) => Err(Error::invalid(format!(
                "The name you provided is already being used by a model group with ID: {id}."
            ))),
            None => Ok(()),
        }
    }

    pub async fn register_group(&self, request: &Value, caller: &Caller) -> Result<String> {
        caller.require_author()?;
        let fields = Fields::of("the request body", request)?;
        let name = fields.text("name")?.ok_or_else(|| Error::invalid("model group name is null"))?;
        require_plain_text("Model group", fields)?;
        if fields.text("access_mode")?.is_some_and(|mode| !mode.eq_ignore_ascii_case("public"))
            || fields.get("backend_roles").is_some()
        {
            return Err(Error::invalid(
                "You cannot specify model access control parameters: everyone who may use agents may use a model.",
            ));
        }
        let _changing = self.changing.lock().await;
        self.require_free_name(&name, "").await?;
        self.insert_group(&name, fields.text("description")?, caller).await
    }

    async fn insert_group(&self, name: &str, description: Option<String>, caller: &Caller) -> Result<String> {
        let mut group = json!({"name": name, "latest_version": 0, "access": "public", "created_time": now(), "last_updated_time": now()});
        description.into_iter().for_each(|text| group["description"] = text.into());
        self.store.insert(Collection::ModelGroups, caller.record(group)).await
    }

    /// The group's ID and its new latest version. Without an ID, the group is the one named like the model.
    pub(super) async fn join_group(
        &self,
        id: Option<String>,
        model_name: &str,
        caller: &Caller,
    ) -> Result<(String, u64)> {
        let id = match id {
            Some(id) => self.find(Resource::Group, &id, caller).await?.id,
            None => match self.group_named(model_name).await? {
                Some(id) => id,
                None => self.insert_group(model_name, None, caller).await?,
            },
        };
        let version = std::sync::atomic::AtomicU64::new(0);
        self.change(Resource::Group, &id, |group| {
            let next = group["latest_version"].as_u64().unwrap_or(0) + 1;
            version.store(next, std::sync::atomic::Ordering::Relaxed);
            group["latest_version"] = next.into();
            Ok(())
        })
        .await?;
        Ok((id, version.into_inner()))
    }

    pub(super) async fn update_group(&self, id: &str, changes: Fields<'_>) -> Result<Revision> {
        require_plain_text("Model group", changes)?;
        if let Some(name) = changes.text("name")? {
            self.require_free_name(&name, id).await?;
        }
        self.change(Resource::Group, id, |group| {
            for field in ["name", "description"] {
                changes.text(field)?.into_iter().for_each(|text| group[field] = text.into());
            }
            Ok(())
        })
        .await
    }

    pub(super) async fn require_empty_group(&self, id: &str) -> Result<()> {
        if self.models_with("model_group_id", id).await?.is_empty() {
            return Ok(());
        }
        Err(Error::new(Code::InUse, "Cannot delete the model group when it has associated model versions"))
    }
}
