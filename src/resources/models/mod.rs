//! Connectors, remote models and model groups as stored resources. A credential is a sealed
//! member of its record, which no reply and no search sees.

mod connectors;
mod groups;
mod ready;
mod registry;
mod settings;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

pub use ready::{DEFAULT, Model};
use serde_json::Value;

use crate::connectors::{Egress, Remote};
use crate::core::cipher::Cipher;
use crate::core::error::{Error, Result, excerpt};
use crate::expr::query::{Kind, Mapping};
use crate::resources::Caller;
use crate::store::{Collection, Matches, Record, Revision, Store};

const SEALED: &str = "credential";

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
#[derive(Default)]
pub struct ModelSettings {
    pub cipher: Option<Cipher>,
    /// If set, these beat what an admin sets through the API.
    pub trusted_endpoints: Option<Vec<String>>,
    pub private_endpoints: Option<bool>,
    /// The model named [`DEFAULT`].
    pub default: Option<Remote>,
}

pub struct Models {
    store: Arc<dyn Store>,
    settings: ModelSettings,
    /// Kept for its connections, until what is trusted changes.
    egress: Mutex<Option<Arc<Egress>>>,
    /// When each rate-limited model may next be called.
    next_calls: Arc<Mutex<HashMap<String, Instant>>>,
    /// Held while a change checks one record and writes another.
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

    fn missing(self, id: &str) -> Error {
        Error::not_found(format!(
            "Failed to find {0} with the provided {0} id: {1}",
            self.noun(),
            excerpt(id)
        ))
    }
}

fn now() -> Value {
    jiff::Timestamp::now().as_millisecond().into()
}

fn without_credential(mut record: Record) -> Record {
    record.body.as_object_mut().map(|members| members.shift_remove(SEALED));
    record
}

impl Models {
    pub fn new(store: Arc<dyn Store>, settings: ModelSettings) -> Self {
        Self {
            store,
            settings,
            egress: Mutex::default(),
            next_calls: Arc::default(),
            changing: tokio::sync::Mutex::default(),
        }
    }

    async fn find(&self, resource: Resource, id: &str, caller: &Caller) -> Result<Record> {
        caller.require_stored_access()?;
        self.store
            .get(resource.collection(), id)
            .await?
            .filter(|record| caller.may_use(&record.owner))
            .ok_or_else(|| resource.missing(id))
    }

    async fn find_own(&self, resource: Resource, id: &str, caller: &Caller) -> Result<Record> {
        let record = self.find(resource, id, caller).await?;
        caller.require_owner(&record.owner, &format!("A {}", resource.noun())).map(|()| record)
    }

    async fn change(
        &self,
        resource: Resource,
        id: &str,
        change: impl Fn(&mut Value) -> Result<()>,
    ) -> Result<Revision> {
        let stamped =
            |record: &mut Record| change(&mut record.body).map(|()| record.body["last_updated_time"] = now());
        self.store.update(resource.collection(), id, stamped).await?.ok_or_else(|| resource.missing(id))
    }

    /// The models whose `field` has this value.
    async fn models_with(&self, field: &str, value: &str) -> Result<Vec<Record>> {
        self.store.all(Collection::Models, |model| model.body[field] == value).await
    }

    pub async fn count(&self, resource: Resource) -> Result<usize> {
        Ok(self.store.all(resource.collection(), |_| true).await?.len())
    }

    pub async fn deployed(&self) -> Result<usize> {
        Ok(self.models_with("model_state", registry::DEPLOYED).await?.len())
    }

    pub async fn get(&self, resource: Resource, id: &str, caller: &Caller) -> Result<Value> {
        Ok(without_credential(self.find(resource, id, caller).await?).body)
    }

    pub async fn search(&self, resource: Resource, request: &Value, caller: &Caller) -> Result<Matches> {
        let view = |record: Record| caller.may_use(&record.owner).then(|| without_credential(record));
        self.store.search(resource.collection(), None, (request, MAPPING), view).await
    }

    pub async fn update(
        &self,
        resource: Resource,
        id: &str,
        request: &Value,
        caller: &Caller,
    ) -> Result<Revision> {
        let (changes, _changing) =
            (crate::expr::fields::Fields::of("the request body", request)?, self.changing.lock().await);
        self.find_own(resource, id, caller).await?;
        match resource {
            Resource::Connector => self.update_connector(id, changes).await,
            Resource::Model => self.update_model(id, changes, caller).await,
            Resource::Group => self.update_group(id, changes).await,
        }
    }

    pub async fn delete(&self, resource: Resource, id: &str, caller: &Caller) -> Result<Revision> {
        let _changing = self.changing.lock().await;
        let record = self.find_own(resource, id, caller).await?;
        match resource {
            Resource::Connector => self.require_unused_connector(id).await?,
            Resource::Model => registry::require_undeployed(&record)?,
            Resource::Group => self.require_empty_group(id).await?,
        }
        self.store.delete(resource.collection(), id).await?.ok_or_else(|| resource.missing(id))
    }
}
