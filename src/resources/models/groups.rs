//! Model groups, which number the versions of a model.

use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_with::{serde_as, skip_serializing_none};

use super::access::AccessFields;
use super::model::Model;
use super::{Models, Resource};
use crate::connectors::require_plain_text;
use crate::core::error::{Code, Error, Result};
use crate::core::gap::Notes;
use crate::core::id::new_id;
use crate::expr::lenient::{Text, Unread};
use crate::resources::caller::Caller;
use crate::store::Revision;
use crate::time::now_in_millis;

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
struct Group {
    name: String,
    latest_version: u64,
    access: String,
    created_time: i64,
    last_updated_time: i64,
    description: Option<String>,
}

#[serde_as]
#[derive(Deserialize)]
pub struct GroupFields {
    #[serde_as(as = "Option<Text>")]
    name: Option<String>,
    #[serde_as(as = "Option<Text>")]
    description: Option<String>,
    #[serde(flatten)]
    access: AccessFields,
    #[serde(flatten)]
    unread: Unread,
}

impl GroupFields {
    pub(super) fn ignored_parts(&self) -> Notes {
        let mut notes = Notes::default();
        self.unread.add_note("a model group", &mut notes);
        notes
    }
}

/// A model's place in a group.
#[derive(Clone)]
pub(super) struct Membership {
    pub group_id: String,
    pub version: u64,
}

impl Models {
    /// Returns the group's ID, with notes on what has no effect.
    pub async fn register_group(
        &self,
        chosen_id: Option<String>,
        fields: GroupFields,
        caller: &Caller,
    ) -> Result<(String, Notes)> {
        caller.require_author()?;
        let notes = fields.ignored_parts();
        let name = fields.name.ok_or_else(|| Error::invalid("model group name is null"))?;
        require_plain_text("Model group", Some(&name), fields.description.as_deref())?;
        fields.access.require_public()?;
        let _changing = self.changing.lock().await;
        let id = self.free_id(Resource::Group, chosen_id).await?;
        self.require_free_name(&name, None).await?;
        Ok((self.insert_group(id, name, fields.description, caller).await?, notes))
    }

    /// Returns the ID of the group that is named like a model, which is made if there is none.
    pub(super) async fn group_for(&self, model_name: &str, caller: &Caller) -> Result<String> {
        match self.group_named(model_name).await? {
            Some(id) => Ok(id),
            None => self.insert_group(new_id(), model_name.to_owned(), None, caller).await,
        }
    }

    /// Takes the group's next version.
    pub(super) async fn join_group(&self, group_id: String) -> Result<Membership> {
        let version = AtomicU64::new(0);
        let count_up = |group: Group| {
            let latest_version = group.latest_version + 1;
            version.store(latest_version, Ordering::Relaxed);
            Ok(Group { latest_version, last_updated_time: now_in_millis(), ..group })
        };
        self.change(Resource::Group, &group_id, count_up).await?;
        Ok(Membership { group_id, version: version.into_inner() })
    }

    pub(super) async fn update_group(&self, id: &str, changes: GroupFields) -> Result<Revision> {
        require_plain_text("Model group", changes.name.as_deref(), changes.description.as_deref())?;
        changes.access.require_public()?;
        if let Some(name) = &changes.name {
            self.require_free_name(name, Some(id)).await?;
        }
        let change = |group: Group| {
            Ok(Group {
                name: changes.name.clone().unwrap_or(group.name),
                description: changes.description.clone().or(group.description),
                last_updated_time: now_in_millis(),
                ..group
            })
        };
        self.change(Resource::Group, id, change).await
    }

    pub(super) async fn require_empty_group(&self, id: &str) -> Result<()> {
        if self.ids_where(Resource::Model, |model: &Model| model.model_group_id == id).await?.is_empty() {
            return Ok(());
        }
        Err(Error::new(Code::InUse, "Cannot delete the model group when it has associated model versions"))
    }

    async fn group_named(&self, name: &str) -> Result<Option<String>> {
        Ok(self.ids_where(Resource::Group, |group: &Group| group.name == name).await?.pop())
    }

    async fn require_free_name(&self, name: &str, own_id: Option<&str>) -> Result<()> {
        match self.group_named(name).await? {
            Some(id) if own_id != Some(&id) => Err(Error::invalid(format!(
                "The name you provided is already being used by a model group with ID: {id}."
            ))),
            _ => Ok(()),
        }
    }

    async fn insert_group(
        &self,
        id: String,
        name: String,
        description: Option<String>,
        caller: &Caller,
    ) -> Result<String> {
        let now = now_in_millis();
        let access = "public".to_owned();
        let group =
            Group { name, latest_version: 0, access, created_time: now, last_updated_time: now, description };
        self.create(Resource::Group, id, json!(group), caller).await
    }
}
