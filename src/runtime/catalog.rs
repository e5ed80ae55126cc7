//! The registered agents: stored durably, and built once for many runs.

use crate::core::owner::Owner;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use moka::sync::Cache;
use serde_json::{Value, json};

use super::files::AgentFiles;
use super::flow::Agent;
use crate::core::error::{Error, Result, excerpt};
use crate::expr::query::{Kind, Mapping};
use crate::resources::Caller;
use crate::resources::agents::definition::Definition;
use crate::store::Collection::Agents;
use crate::store::{Matches, Record, Revision, Store};

/// Counted in bytes of the agents' documents, with [`LEAST_WEIGHT`] more for each.
const CACHE_CAPACITY: u64 = 4 << 20;
/// A built agent takes about this much, however short its document is.
const LEAST_WEIGHT: usize = 4096;

/// How long a replica may go on running an agent that another replica has changed.
const SHARED_CACHE_LIFETIME: std::time::Duration = std::time::Duration::from_secs(2);

const LISTED: usize = 50;

const MAPPING: Mapping = &[
    ("name", Kind::Text),
    ("type", Kind::Keyword),
    ("description", Kind::Text),
    ("app_type", Kind::Keyword),
    ("is_hidden", Kind::Keyword),
    ("created_time", Kind::Date),
    ("last_updated_time", Kind::Date),
    ("llm", Kind::Flat),
    ("tools", Kind::Flat),
    ("parameters", Kind::Flat),
    ("memory", Kind::Flat),
];

pub struct Catalog {
    store: Arc<dyn Store>,
    /// These outrank stored agents, and cannot be changed.
    files: AgentFiles,
    built: Cache<String, Built>,
    /// Lets a load notice that it raced with a change.
    changes: AtomicU64,
}

#[derive(Clone)]
struct Built {
    agent: Arc<Agent>,
    owner: Owner,
    size: u32,
}

fn missing(id: &str) -> Error {
    Error::not_found(format!("Failed to find agent with the provided agent id: {}", excerpt(id)))
}

impl Catalog {
    pub fn new(store: Arc<dyn Store>, files: AgentFiles) -> Self {
        let built = Cache::builder().max_capacity(CACHE_CAPACITY).weigher(|_, built: &Built| built.size);
        let built =
            if store.is_shared() { built.time_to_live(SHARED_CACHE_LIFETIME).build() } else { built.build() };
        Self { store, files, built, changes: AtomicU64::new(0) }
    }

    /// Returns the new ID, and a note if the agent is of a kind that cannot be run.
    pub async fn register(&self, request: &Value, caller: &Caller) -> Result<(String, Option<String>)> {
        caller.require_author()?;
        let agent = Agent::build(Definition::parse(request)?)?;
        let id = self.store.insert(Agents, caller.record(json!(agent.definition))).await?;
        Ok((id, agent.require_runnable().err().map(|error| error.message)))
    }

    fn require_stored(&self, id: &str) -> Result<()> {
        if self.files.0.contains_key(id) {
            return Err(Error::forbidden(format!(
                "The agent [{id}] comes from a file in --agents. Change the file, and restart."
            )));
        }
        Ok(())
    }

    pub async fn get(&self, id: &str, caller: &Caller) -> Result<Record> {
        if let Some(record) = self.files.0.get(id) {
            return Ok(record.clone());
        }

        self.store
            .get(Agents, id)
            .await?
            .filter(|record| caller.may_use(&record.owner))
            .ok_or_else(|| missing(id))
    }

    pub async fn update(&self, id: &str, request: &Value, caller: &Caller) -> Result<Revision> {
        self.require_stored(id)?;
        let _change = Change(self, id);
        let updated = self.store.update(Agents, id, |record| {
            caller.require_owner(&record.owner, "An agent")?;
            record.body =
                json!(Agent::build(stored_definition(record.body.take())?.updated(request)?)?.definition);
            Ok(())
        });
        updated.await?.ok_or_else(|| Error::not_found(format!("Failed to get agent with ID {}", excerpt(id))))
    }

    pub async fn delete(&self, id: &str, caller: &Caller) -> Result<Revision> {
        self.require_stored(id)?;
        let missing = || Error::not_found("Fail to find ml agent");
        caller.require_owner(&self.store.get(Agents, id).await?.ok_or_else(missing)?.owner, "An agent")?;
        let _change = Change(self, id);
        self.store.delete(Agents, id).await?.ok_or_else(missing)
    }

    pub async fn search(&self, request: &Value, caller: &Caller) -> Result<Matches> {
        let view = |record: Record| caller.may_use(&record.owner).then_some(record);
        self.store.search_with(self.files.0.values().cloned(), Agents, None, (request, MAPPING), view).await
    }

    /// Some of the agents that the caller can run, and the ID after which there may be more.
    pub async fn runnable(
        &self,
        after: &str,
        caller: &Caller,
    ) -> Result<(Vec<(String, Arc<Agent>)>, Option<String>)> {
        let mut batch = self.store.scan(Agents, None, after).await?;
        let next = batch.get(LISTED).and(batch.get(LISTED - 1)).map(|last| last.id.clone());
        batch.truncate(LISTED);
        batch.splice(..0, self.files.0.values().filter(|_| after.is_empty()).cloned());
        let built = batch.into_iter().filter(|record| caller.may_use(&record.owner)).filter_map(|record| {
            let agent = stored_definition(record.body).and_then(Agent::build).ok()?;
            agent.require_runnable().is_ok().then(|| (record.id, Arc::new(agent)))
        });
        Ok((built.collect(), next))
    }

    pub async fn load(&self, id: &str, caller: &Caller) -> Result<Arc<Agent>> {
        if let Some(built) = self.built.get(id) {
            return caller.may_use(&built.owner).then_some(built.agent).ok_or_else(|| missing(id));
        }
        let changes = self.changes.load(Ordering::SeqCst);
        let Record { body, owner, .. } = self.get(id, caller).await?;
        let size = u32::try_from(body.to_string().len() + LEAST_WEIGHT).unwrap_or(u32::MAX);
        let agent = Arc::new(Agent::build(stored_definition(body)?)?);
        self.built.insert(id.to_owned(), Built { agent: agent.clone(), owner, size });
        if self.changes.load(Ordering::SeqCst) != changes {
            self.built.invalidate(id);
        }
        Ok(agent)
    }
}

/// Forgets a built agent when a change to it ends, even if it ends because the caller hung up.
struct Change<'a>(&'a Catalog, &'a str);

impl Drop for Change<'_> {
    fn drop(&mut self) {
        self.0.changes.fetch_add(1, Ordering::SeqCst);
        self.0.built.invalidate(self.1);
    }
}

fn stored_definition(body: Value) -> Result<Definition> {
    serde_json::from_value(body)
        .map_err(|error| Error::internal(format!("The stored agent cannot be read: {error}")))
}
