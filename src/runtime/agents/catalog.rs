//! Keeps the registered agents built for many runs.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use moka::sync::Cache;
use serde_json::json;

use super::agent::Agent;
use super::files::AgentFile;
use crate::core::error::Result;
use crate::core::limits::Limits;
use crate::core::owner::Owner;
use crate::core::reloadable::Reloadable;
use crate::resources::Caller;
use crate::resources::agents::{
    AgentFields, AgentPage, Agents, Definition, RegisteredAgent, agent_not_found,
};
use crate::store::{Revision, Store};

/// The cache holds this many bytes of agents' documents, counting [`LEAST_WEIGHT`] more for each.
const CACHE_CAPACITY: u64 = 4 << 20;
/// A built agent takes about this much memory, however short its document is.
const LEAST_WEIGHT: usize = 4096;
/// A replica may go on running an agent for this long after another replica has changed it.
const SHARED_CACHE_LIFETIME: Duration = Duration::from_secs(2);

pub struct Catalog {
    pub registered: Agents,
    from_files: Reloadable<HashMap<String, Arc<Agent>>>,
    built: Cache<String, BuiltAgent>,
    /// This counts the changes to agents, so that a load can notice that it raced with one.
    changes: AtomicU64,
    limits: Limits,
}

pub struct ListedAgent {
    pub id: String,
    pub definition: Definition,
    /// An imported agent may name a tool that masthand lacks, for one.
    pub built: Result<Agent>,
}

#[derive(Clone)]
struct BuiltAgent {
    agent: Arc<Agent>,
    owner: Owner,
    weight: u32,
}

impl Catalog {
    pub fn new(store: Arc<dyn Store>, files: Vec<AgentFile>, limits: Limits) -> Self {
        let mut built =
            Cache::builder().max_capacity(CACHE_CAPACITY).weigher(|_, built: &BuiltAgent| built.weight);
        if store.is_shared() {
            built = built.time_to_live(SHARED_CACHE_LIFETIME);
        }
        let catalog = Self {
            registered: Agents::new(store),
            from_files: Reloadable::default(),
            built: built.build(),
            changes: AtomicU64::new(0),
            limits,
        };
        catalog.set_files(files);
        catalog
    }

    pub fn set_files(&self, files: Vec<AgentFile>) {
        self.registered.set_files(files.iter().map(|file| (file.id.clone(), file.agent.definition.clone())));
        self.from_files.set(HashMap::from_iter(files.into_iter().map(|file| (file.id, file.agent))));
    }

    /// Another replica may have deleted an agent that had this ID, and that is still built here.
    pub(in crate::runtime) async fn insert(
        &self,
        chosen_id: Option<String>,
        definition: &Definition,
        caller: &Caller,
    ) -> Result<String> {
        let _change = chosen_id.as_deref().map(|id| Change { catalog: self, id });
        self.registered.insert(chosen_id.clone(), definition, caller).await
    }

    pub(in crate::runtime) async fn update(
        &self,
        id: &str,
        fields: AgentFields,
        caller: &Caller,
    ) -> Result<Revision> {
        let _change = Change { catalog: self, id };
        let change = |old| Ok(Agent::build(fields.clone().apply_to(old)?, &self.limits)?.definition);
        self.registered.update(id, caller, change).await
    }

    pub async fn delete(&self, id: &str, caller: &Caller) -> Result<Revision> {
        let _change = Change { catalog: self, id };
        self.registered.delete(id, caller).await
    }

    /// Returns one page of the caller's agents, those that cannot be built among them.
    pub async fn list(&self, after: &str, caller: &Caller) -> Result<AgentPage<ListedAgent>> {
        let AgentPage { agents, next } = self.registered.page(after, caller).await?;
        let listed = |RegisteredAgent { id, definition, .. }| ListedAgent {
            id,
            built: Agent::build(definition.clone(), &self.limits),
            definition,
        };
        Ok(AgentPage { agents: agents.into_iter().map(listed).collect(), next })
    }

    pub async fn load(&self, id: &str, caller: &Caller) -> Result<Arc<Agent>> {
        caller.require_stored_access()?;
        if let Some(agent) = self.from_files.get().get(id) {
            return Ok(agent.clone());
        }
        if let Some(built) = self.built.get(id) {
            return if caller.may_use(&built.owner) { Ok(built.agent) } else { Err(agent_not_found(id)) };
        }
        let changes = self.changes.load(Ordering::SeqCst);
        let RegisteredAgent { definition, owner, .. } = self.registered.get(id, caller).await?;
        let weight = u32::try_from(json!(definition).to_string().len() + LEAST_WEIGHT).unwrap_or(u32::MAX);
        let agent = Arc::new(Agent::build(definition, &self.limits)?);
        self.built.insert(id.to_owned(), BuiltAgent { agent: agent.clone(), owner, weight });
        if self.changes.load(Ordering::SeqCst) != changes {
            self.built.invalidate(id);
        }
        Ok(agent)
    }
}

/// Forgets a built agent when a change to it ends, even if it ends because the caller hung up.
struct Change<'a> {
    catalog: &'a Catalog,
    id: &'a str,
}

impl Drop for Change<'_> {
    fn drop(&mut self) {
        self.catalog.changes.fetch_add(1, Ordering::SeqCst);
        self.catalog.built.invalidate(self.id);
    }
}
