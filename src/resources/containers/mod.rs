//! Memory containers, which hold sessions, working memories, long-term memories and their history.

mod configuration;
mod documents;
mod expiry;
mod memories;
mod pending;
mod policy;
mod session_thread;

use std::sync::Arc;

pub use configuration::{Configuration, Strategy};
pub use documents::{HistoryEntry, LongTermMemory, MemoryType, NewSession, WorkingMemory};
pub use expiry::{Plan, Plans, PolicySource, Reason};
pub use pending::PendingInference;
pub use policy::RetentionSettings;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use serde_with::{serde_as, skip_serializing_none};

use super::caller::Caller;
use super::{imported, typed};
use crate::cluster::Identity;
use crate::core::error::{Code, Error, Result, excerpt};
use crate::core::id;
use crate::core::owner::Owner;
use crate::expr::lenient::{self, List, Object, Text};
use crate::expr::query::{Kind, Mapping};
use crate::store::{Collection, Matches, Record, Revision, SearchRequest, Selection, Store, Unstored};
use crate::time::now_in_millis;

const ID_LABEL: &str = "memory container id";
const MAPPING: Mapping = &[
    ("name", Kind::Text),
    ("description", Kind::Text),
    ("backend_roles", Kind::Keyword),
    ("created_time", Kind::Date),
    ("last_updated_time", Kind::Date),
    ("configuration", Kind::Flat),
    ("owner", Kind::Flat),
];

#[skip_serializing_none]
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Container {
    name: String,
    description: Option<String>,
    /// Only a user of a secured cluster is named.
    owner: Option<Creator>,
    created_time: i64,
    last_updated_time: i64,
    pub configuration: Configuration,
    backend_roles: Option<Vec<String>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Creator {
    name: String,
    backend_roles: Vec<String>,
    roles: Vec<String>,
}

/// A request to create or change a container.
#[serde_as]
#[derive(Deserialize)]
pub struct ContainerFields {
    #[serde_as(as = "Option<Text>")]
    name: Option<String>,
    #[serde_as(as = "Option<Text>")]
    description: Option<String>,
    #[serde_as(as = "Option<List<Text>>")]
    backend_roles: Option<Vec<String>>,
    #[serde_as(as = "Option<Object>")]
    pub configuration: Option<Configuration>,
    memory_container_id: Option<Value>,
}

#[derive(Clone)]
pub struct Containers {
    store: Arc<dyn Store>,
    pub(super) schedule: Arc<expiry::Schedule>,
}

impl ContainerFields {
    /// Returns the models that it names, each with upstream's word for its part.
    pub fn models(&self) -> Vec<(&'static str, &str)> {
        let Some(configuration) = &self.configuration else { return Vec::new() };
        let named = [("LLM", &configuration.llm_id), ("Embedding", &configuration.embedding_model_id)];
        named.into_iter().filter_map(|(part, id)| Some((part, id.as_deref()?))).collect()
    }

    pub fn chosen_id(&self) -> Result<Option<String>> {
        id::chosen(self.memory_container_id.as_ref(), ID_LABEL)
    }

    /// Returns the container that it describes, which is not stored yet.
    pub fn to_container(&self) -> Result<Container> {
        let now = now_in_millis();
        Ok(Container {
            name: self.name.clone().ok_or_else(|| Error::invalid("name is null"))?,
            description: self.description.clone(),
            owner: None,
            created_time: now,
            last_updated_time: now,
            configuration: self.configuration.clone().unwrap_or_default().checked()?,
            backend_roles: self.backend_roles.clone(),
        })
    }
}

impl Containers {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { store, schedule: Arc::default() }
    }

    pub async fn create(
        &self,
        mut container: Container,
        chosen_id: Option<String>,
        caller: &Caller,
    ) -> Result<String> {
        caller.require_author()?;
        if matches!(caller.owner, Owner::User(_))
            && let Identity::User(user) = &*caller.cluster.identity().await?
        {
            let (backend_roles, roles) = (user.backend_roles.clone(), user.roles.clone());
            container.owner = Some(Creator { name: user.user_name.clone(), backend_roles, roles });
        }
        let record = caller.record(json!(container));
        let Some(id) = chosen_id else { return self.store.insert(Collection::Containers, record).await };
        // One of masthand's would hide the cluster's container that has the same ID.
        let is_the_clusters =
            !self.is_own(&id).await? && caller.cluster.ml_commons_has("memory_containers", &id).await;
        if self.store.read_one(Collection::Containers, &id).await?.is_none() {
            self.require_no_contents(&id).await?;
        }
        let record = Record { id, ..record };
        if is_the_clusters || self.store.create(Collection::Containers, &record).await?.is_none() {
            return Err(id::already_exists(&record.id, ID_LABEL));
        }
        Ok(record.id)
    }

    pub async fn get(&self, id: &str, caller: &Caller) -> Result<Record<Container>> {
        self.find(id, caller).await?.ok_or_else(|| not_found(id))
    }

    /// Does the same for the routes of a container's memories, on which upstream words the error differently.
    pub async fn open(&self, id: &str, caller: &Caller) -> Result<Record<Container>> {
        self.find(id, caller).await?.ok_or_else(|| Error::not_found("Memory container not found"))
    }

    async fn find(&self, id: &str, caller: &Caller) -> Result<Option<Record<Container>>> {
        caller.require_stored_access()?;
        let record = self.store.get(Collection::Containers, id).await?;
        let Some(record) = record.filter(|record| caller.may_use(&record.owner)) else { return Ok(None) };
        let container = record.typed()?;
        if caller.owns(&container.owner) || is_shared_with(&container, &backend_roles_of(caller).await?) {
            return Ok(Some(container));
        }
        Err(Error::forbidden(
            "A memory container is open only to its creator, admins, and holders of its backend_roles.",
        ))
    }

    /// The records that the cluster has found are ranked together with masthand's own, unless they were imported.
    pub async fn search(
        &self,
        body: &Value,
        mut of_cluster: Vec<Unstored>,
        caller: &Caller,
    ) -> Result<Matches> {
        let ids: Vec<_> = of_cluster.iter().map(|found| found.record.id.clone()).collect();
        let imported = imported::marked(&*self.store, Collection::Containers, &ids).await?;
        of_cluster.retain(|found| !imported.contains(&found.record.id));
        let backend_roles = backend_roles_of(caller).await?;
        let visible = |record: Record| {
            let is_shared =
                || record.typed().is_ok_and(|container| is_shared_with(&container, &backend_roles));
            let is_open = caller.owns(&record.owner) || (caller.may_use(&record.owner) && is_shared());
            is_open.then_some(record)
        };
        let selection = Selection::of(Collection::Containers);
        let request =
            SearchRequest { selection, body, mapping: MAPPING, time_limit: caller.cluster.limits().run_time };
        self.store.search_with(of_cluster, request, visible).await
    }

    pub async fn update(&self, id: &str, request: &Value, caller: &Caller) -> Result<Revision> {
        let changes: ContainerFields = lenient::read(request)?;
        caller.require_owner(&self.get(id, caller).await?.owner, "A memory container")?;
        let change = |old: Container| {
            Ok(Container {
                name: changes.name.clone().unwrap_or(old.name),
                description: changes.description.clone().or(old.description),
                backend_roles: changes.backend_roles.clone().or(old.backend_roles),
                configuration: old
                    .configuration
                    .updated(changes.configuration.clone().unwrap_or_default(), &request["configuration"])?,
                last_updated_time: now_in_millis(),
                ..old
            })
        };
        let updated = self.store.update(Collection::Containers, id, |record| typed::change(record, change));
        updated.await?.ok_or_else(|| not_found(id))
    }

    /// Its memories go first, so that it is still there to be deleted again if this is cut short. Those of
    /// other types stay in the store, where an export still has them.
    pub async fn delete(&self, id: &str, with_memories: &[MemoryType], caller: &Caller) -> Result<Revision> {
        let container = self.get(id, caller).await?;
        caller.require_owner(&container.owner, "A memory container")?;
        if !with_memories.is_empty() {
            self.require_own_prefix(&container).await?;
        }
        // A container that an earlier release imported has no mark yet.
        imported::mark(&*self.store, Collection::Containers, &[id.to_owned()]).await?;
        self.delete_contents(id, with_memories).await?;
        let revision = self.store.delete(Collection::Containers, id).await?;
        // A run may have added more meanwhile.
        self.delete_contents(id, with_memories).await?;
        revision.ok_or_else(|| not_found(id))
    }

    /// Upstream deletes whole indexes here, and its callers expect this refusal when another container shares them.
    async fn require_own_prefix(&self, container: &Record<Container>) -> Result<()> {
        let prefix = container.body.configuration.index_prefix();
        let mut cursor = self.store.select(Selection::of(Collection::Containers));
        while let Some(other) = cursor.next().await? {
            if other.id != container.id
                && other.typed::<Container>()?.body.configuration.index_prefix() == prefix
            {
                let message = format!(
                    "Cannot delete memory indices as multiple containers share the index prefix '{prefix}'. Please \
                     delete the container without index deletion, or use delete_by_query API for data cleanup."
                );
                return Err(Error::new(Code::InUse, message));
            }
        }
        Ok(())
    }

    /// Whether masthand has or had this container, so that the cluster must not answer for it.
    pub async fn is_own(&self, id: &str) -> Result<bool> {
        Ok(self.store.read_one(Collection::Containers, id).await?.is_some()
            || imported::is_marked(&*self.store, Collection::Containers, id).await?)
    }

    /// Whether the cluster may have containers that searches have to leave out.
    pub async fn may_hide_any(&self) -> Result<bool> {
        imported::has_marks(&*self.store, Collection::Containers).await
    }
}

/// Where there are no users there are no backend roles either, so such a container is everyone's.
fn is_shared_with(container: &Record<Container>, backend_roles: &[String]) -> bool {
    let Container { owner, backend_roles: own_roles, .. } = &container.body;
    let roles = own_roles
        .as_ref()
        .filter(|roles| !roles.is_empty())
        .or(owner.as_ref().map(|owner| &owner.backend_roles));
    !matches!(container.owner, Owner::User(_))
        || roles.into_iter().flatten().any(|role| backend_roles.contains(role))
}

async fn backend_roles_of(caller: &Caller) -> Result<Vec<String>> {
    if caller.is_admin() || !matches!(caller.owner, Owner::User(_)) {
        return Ok(Vec::new());
    }
    Ok(match &*caller.cluster.identity().await? {
        Identity::User(user) => user.backend_roles.clone(),
        Identity::Unsecured => Vec::new(),
    })
}

fn not_found(id: &str) -> Error {
    Error::not_found(format!(
        "Failed to find memory container with the provided memory container id: {}",
        excerpt(id)
    ))
}
