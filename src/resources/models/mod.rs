//! Connectors, remote models and model groups. A credential is an encrypted member of its record,
//! which no reply and no search sees.

mod access;
mod callable;
mod connectors;
mod groups;
mod guardrails;
mod model;
mod on_cluster;
mod rate_limit;
mod registry;
mod schema;
mod settings;

use std::sync::{Arc, Mutex};

pub use callable::{CallableModel, DEFAULT_MODEL};
use groups::GroupFields;
use model::ModelFields;
use rate_limit::RateLimits;
pub use registry::ProviderModel;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
pub use settings::Feature;

use super::caller::Caller;
use super::typed;
use crate::connectors::{ConnectorFields, Egress, Remote};
use crate::core::error::{Error, Result, excerpt};
use crate::core::gap::Notes;
use crate::core::id::{already_exists, new_id};
use crate::core::limits::Limits;
use crate::expr::lenient;
use crate::expr::query::{Kind, Mapping};
use crate::store::cipher::Cipher;
use crate::store::{Collection, Matches, Record, Revision, SearchRequest, Selection, Store, Unstored};

const MAPPING: Mapping = &[
    ("name", Kind::Text),
    ("description", Kind::Text),
    ("version", Kind::Keyword),
    ("protocol", Kind::Keyword),
    ("algorithm", Kind::Keyword),
    ("model_group_id", Kind::Keyword),
    ("model_state", Kind::Keyword),
    ("model_version", Kind::Keyword),
    ("connector_id", Kind::Keyword),
    ("is_hidden", Kind::Keyword),
    ("access", Kind::Keyword),
    ("latest_version", Kind::Number),
    ("created_time", Kind::Date),
    ("last_updated_time", Kind::Date),
    ("parameters", Kind::Flat),
    ("actions", Kind::Flat),
    ("connector", Kind::Flat),
];

/// What the operator's own settings say about models.
pub struct ModelSettings {
    pub cipher: Option<Cipher>,
    /// This and `private_endpoints` outrank what an admin sets through the API.
    pub trusted_endpoints: Option<Vec<String>>,
    pub private_endpoints: Option<bool>,
    /// Whether new connectors, models and groups are left with the cluster's own ML Commons.
    pub are_left_with_cluster: bool,
    /// The model that has the ID [`DEFAULT_MODEL`].
    pub default: Option<Remote>,
}

pub struct Models {
    store: Arc<dyn Store>,
    settings: ModelSettings,
    limits: Limits,
    /// This is kept for its connections, until what is trusted changes.
    egress: Mutex<Option<Arc<Egress>>>,
    rate_limits: RateLimits,
    /// This is held while a change checks one record and writes another.
    changing: tokio::sync::Mutex<()>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Resource {
    Connector,
    Model,
    Group,
}

impl Resource {
    fn collection(self) -> Collection {
        match self {
            Self::Connector => Collection::Connectors,
            Self::Model => Collection::Models,
            Self::Group => Collection::ModelGroups,
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Connector => "connector",
            Self::Model => "model",
            Self::Group => "model group",
        }
    }

    fn already_exists(self, id: &str) -> Error {
        already_exists(id, &format!("{} id", self.noun()))
    }

    fn not_found(self, id: &str) -> Error {
        Error::not_found(format!(
            "Failed to find {0} with the provided {0} id: {1}",
            self.noun(),
            excerpt(id)
        ))
    }
}

fn without_credential(mut record: Record) -> Record {
    if let Some(members) = record.body.as_object_mut() {
        members.shift_remove("credential");
    }
    record
}

impl Models {
    pub fn new(store: Arc<dyn Store>, settings: ModelSettings, limits: Limits) -> Self {
        Self {
            store,
            settings,
            limits,
            egress: Mutex::default(),
            rate_limits: RateLimits::default(),
            changing: tokio::sync::Mutex::default(),
        }
    }

    pub async fn count(&self, resource: Resource) -> Result<usize> {
        self.store.count(Selection::of(resource.collection())).await
    }

    pub async fn get(&self, resource: Resource, id: &str, caller: &Caller) -> Result<Value> {
        Ok(without_credential(self.find(resource, id, caller).await?).body)
    }

    pub fn are_left_with_cluster(&self) -> bool {
        self.settings.are_left_with_cluster
    }

    /// The records that the cluster has found are ranked together with masthand's own.
    pub async fn search(
        &self,
        resource: Resource,
        request: &Value,
        of_cluster: Vec<Unstored>,
        caller: &Caller,
    ) -> Result<Matches> {
        let visible = |record: Record| caller.may_use(&record.owner).then(|| without_credential(record));
        let selection = Selection::of(resource.collection());
        let time_limit = caller.cluster.limits().run_time;
        self.store
            .search_with(
                of_cluster,
                SearchRequest { selection, body: request, mapping: MAPPING, time_limit },
                visible,
            )
            .await
    }

    /// Also returns notes on what has no effect.
    pub async fn update(
        &self,
        resource: Resource,
        id: &str,
        request: &Value,
        caller: &Caller,
    ) -> Result<(Revision, Notes)> {
        let _changing = self.changing.lock().await;
        self.find_own(resource, id, caller).await?;
        match resource {
            Resource::Connector => {
                let changes: ConnectorFields = lenient::read(request)?;
                let notes = changes.ignored_parts();
                Ok((self.update_connector(id, changes).await?, notes))
            }
            Resource::Model => {
                let changes: ModelFields = lenient::read(request)?;
                let notes = changes.ignored_parts();
                Ok((self.update_model(id, changes, caller).await?, notes))
            }
            Resource::Group => {
                let changes: GroupFields = lenient::read(request)?;
                let notes = changes.ignored_parts();
                Ok((self.update_group(id, changes).await?, notes))
            }
        }
    }

    pub async fn delete(&self, resource: Resource, id: &str, caller: &Caller) -> Result<Revision> {
        let _changing = self.changing.lock().await;
        let record = self.find_own(resource, id, caller).await?;
        match resource {
            Resource::Connector => self.require_unused_connector(id).await?,
            Resource::Model => typed::read::<model::Model>(&record)?.require_undeployed()?,
            Resource::Group => self.require_empty_group(id).await?,
        }
        self.store.delete(resource.collection(), id).await?.ok_or_else(|| resource.not_found(id))
    }

    /// Returns the ID that the caller chose, or else a new one. A duplicate is refused here before
    /// it has changed any other record, such as a group's count of versions.
    async fn free_id(&self, resource: Resource, chosen: Option<String>) -> Result<String> {
        let Some(id) = chosen else { return Ok(new_id()) };
        match self.store.read_one(resource.collection(), &id).await? {
            Some(_) => Err(resource.already_exists(&id)),
            None => Ok(id),
        }
    }

    /// The store itself refuses an ID that is taken, so of two replicas only one gets it.
    async fn create(&self, resource: Resource, id: String, body: Value, caller: &Caller) -> Result<String> {
        let record = Record { id, ..caller.record(body) };
        match self.store.create(resource.collection(), &record).await? {
            Some(_) => Ok(record.id),
            None => Err(resource.already_exists(&record.id)),
        }
    }

    async fn find(&self, resource: Resource, id: &str, caller: &Caller) -> Result<Record> {
        caller.require_read_access()?;
        let record = self.store.get(resource.collection(), id).await?;
        record.filter(|record| caller.may_use(&record.owner)).ok_or_else(|| resource.not_found(id))
    }

    async fn find_own(&self, resource: Resource, id: &str, caller: &Caller) -> Result<Record> {
        let record = self.find(resource, id, caller).await?;
        caller.require_owner(&record.owner, &format!("A {}", resource.noun())).map(|()| record)
    }

    /// `change` is called again if another write gets in between.
    async fn change<T: Serialize + DeserializeOwned>(
        &self,
        resource: Resource,
        id: &str,
        change: impl Fn(T) -> Result<T>,
    ) -> Result<Revision> {
        let updated = self.store.update(resource.collection(), id, |record| typed::change(record, &change));
        updated.await?.ok_or_else(|| resource.not_found(id))
    }

    /// Returns the IDs of the records that are `wanted`, the oldest first.
    async fn ids_where<T: DeserializeOwned>(
        &self,
        resource: Resource,
        wanted: impl Fn(&T) -> bool,
    ) -> Result<Vec<String>> {
        let mut found = Vec::new();
        let mut cursor = self.store.select(Selection::of(resource.collection()));
        while let Some(record) = cursor.next().await? {
            if typed::read(&record).is_ok_and(|body| wanted(&body)) {
                found.push((record.created, record.id));
            }
        }
        found.sort();
        Ok(found.into_iter().map(|(_, id)| id).collect())
    }
}
