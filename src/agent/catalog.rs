//! The registered agents: stored durably, and built once for many runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use moka::sync::Cache;
use serde_json::{Value, json};

use super::definition::Definition;
use super::flow::Agent;
use crate::error::{Error, Result, excerpt};
use crate::store::{Collection, Record, Revision, Store};

/// Counted in bytes of the agents' documents.
const CACHE_CAPACITY: u64 = 4 << 20;

pub struct Catalog {
    store: Arc<dyn Store>,
    built: Cache<String, (Arc<Agent>, u32)>,
    /// Lets a load notice that it raced with a change.
    changes: AtomicU64,
}

impl Catalog {
    pub fn new(store: Arc<dyn Store>) -> Self {
        let built =
            Cache::builder().max_capacity(CACHE_CAPACITY).weigher(|_, (_, size): &(_, u32)| *size).build();
        Self { store, built, changes: AtomicU64::new(0) }
    }

    pub async fn register(&self, request: &Value) -> Result<String> {
        let agent = Agent::build(Definition::parse(request)?)?;
        let record = Record::new(json!(agent.definition));
        self.store
            .create(Collection::Agents, &record)
            .await?
            .ok_or_else(|| Error::internal("The new ID is taken. Try again."))?;
        Ok(record.id)
    }

    pub async fn get(&self, id: &str) -> Result<Record> {
        let missing =
            || Error::not_found(format!("Failed to find agent with the provided agent id: {}", excerpt(id)));
        self.store.get(Collection::Agents, id).await?.ok_or_else(missing)
    }

    pub async fn delete(&self, id: &str) -> Result<Revision> {
        let deleted = self.store.delete(Collection::Agents, id).await;
        self.forget(id);
        deleted?.ok_or_else(|| Error::not_found("Fail to find ml agent"))
    }

    pub async fn load(&self, id: &str) -> Result<Arc<Agent>> {
        if let Some((agent, _)) = self.built.get(id) {
            return Ok(agent);
        }
        let changes = self.changes.load(Ordering::SeqCst);
        let body = self.get(id).await?.body;
        let size = u32::try_from(body.to_string().len()).unwrap_or(u32::MAX);
        let agent = Arc::new(Agent::build(stored_definition(body)?)?);
        self.built.insert(id.to_owned(), (agent.clone(), size));
        if self.changes.load(Ordering::SeqCst) != changes {
            self.built.invalidate(id);
        }
        Ok(agent)
    }

    fn forget(&self, id: &str) {
        self.changes.fetch_add(1, Ordering::SeqCst);
        self.built.invalidate(id);
    }
}

fn stored_definition(body: Value) -> Result<Definition> {
    serde_json::from_value(body)
        .map_err(|error| Error::internal(format!("The stored agent cannot be read: {error}")))
}
