//! The registered agents: those in the store, and those that come from files.

mod definition;
mod fields;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use definition::{AgentType, Definition, EXECUTOR_ID, MemoryKind, ToolSpec};
pub use fields::{AGENT_KEYS, AgentFields, LLM_KEYS, MEMORY_KEYS, MODEL_KEYS, STEP_KEYS, StepFields};
use futures_util::future::BoxFuture;
use serde_json::{Value, json};

use super::caller::Caller;
use super::{imported, typed};
use crate::core::error::{Error, Result, excerpt};
use crate::core::id::{already_exists, new_id};
use crate::core::owner::Owner;
use crate::core::reloadable::Reloadable;
use crate::expr::query::{Kind, Mapping};
use crate::store::{
    Collection, Matches, Position, Record, Revision, SearchRequest, Selection, Store, Unstored,
};

const AGENTS_ON_A_PAGE: usize = 50;
const KIND: (Collection, &str) = (Collection::Agents, "agents");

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

pub struct Agents {
    store: Arc<dyn Store>,
    /// The agents from files, by ID. They outrank stored agents, and cannot be changed.
    from_files: Reloadable<BTreeMap<String, Record>>,
    /// This is held from checking an agent's owner to deleting it. Otherwise a repeated delete could
    /// meet someone else's new agent under the same ID.
    deleting: tokio::sync::Mutex<()>,
}

pub struct RegisteredAgent {
    pub id: String,
    pub owner: Owner,
    pub definition: Definition,
}

/// Some of the agents, and the ID after which there may be more.
pub struct AgentPage<T> {
    pub agents: Vec<T>,
    pub next: Option<String>,
}

/// Keys are masked before a query is matched, so that no query can guess at them.
fn without_secrets(record: Record) -> Record {
    match serde_json::from_value::<Definition>(record.body.clone()) {
        Ok(definition) => Record { body: json!(definition.without_secrets()), ..record },
        Err(_) => record,
    }
}

pub fn agent_not_found(id: &str) -> Error {
    Error::not_found(format!("Failed to find agent with the provided agent id: {}", excerpt(id)))
}

impl Agents {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { store, from_files: Reloadable::default(), deleting: tokio::sync::Mutex::default() }
    }

    pub fn set_files(&self, from_files: impl IntoIterator<Item = (String, Definition)>) {
        let record = |(id, definition): (String, Definition)| {
            (id.clone(), Record { id, ..Record::new(json!(definition)) })
        };
        self.from_files.set(BTreeMap::from_iter(from_files.into_iter().map(record)));
    }

    pub fn in_files(&self) -> Vec<Record> {
        self.from_files.get().values().cloned().collect()
    }

    /// Returns the new agent's ID.
    pub async fn insert(
        &self,
        chosen_id: Option<String>,
        definition: &Definition,
        caller: &Caller,
    ) -> Result<String> {
        caller.require_author()?;
        let record = Record { id: chosen_id.unwrap_or_else(new_id), ..caller.record(json!(definition)) };
        if self.from_files.get().contains_key(&record.id)
            || self.store.create(Collection::Agents, &record).await?.is_none()
        {
            return Err(already_exists(&record.id, "agent id"));
        }
        Ok(record.id)
    }

    pub fn get<'a>(&'a self, id: &'a str, caller: &'a Caller) -> BoxFuture<'a, Result<RegisteredAgent>> {
        Box::pin(async move {
            caller.require_stored_access()?;
            let record = match self.from_files.get().get(id) {
                Some(record) => Some(record.clone()),
                None => self.store.get(Collection::Agents, id).await?,
            };
            match record.filter(|record| caller.may_use(&record.owner)) {
                Some(record) => registered(record),
                None => Err(imported::with_advice(&*self.store, agent_not_found(id), KIND, id, caller).await),
            }
        })
    }

    /// Fails unless the agent exists and the caller may change it.
    pub async fn require_changeable(&self, id: &str, caller: &Caller) -> Result<()> {
        self.require_stored(id)?;
        caller.require_owner(&self.get(id, caller).await?.owner, "An agent")
    }

    /// `change` is called again if another write gets in between.
    pub async fn update(
        &self,
        id: &str,
        caller: &Caller,
        change: impl Fn(Definition) -> Result<Definition>,
    ) -> Result<Revision> {
        self.require_stored(id)?;
        let updated = self.store.update(Collection::Agents, id, |record| {
            caller.require_owner(&record.owner, "An agent")?;
            typed::change(record, &change)
        });
        updated.await?.ok_or_else(|| Error::not_found(format!("Failed to get agent with ID {}", excerpt(id))))
    }

    pub async fn delete(&self, id: &str, caller: &Caller) -> Result<Revision> {
        self.require_stored(id)?;
        let deleting = self.deleting.lock().await;
        let missing = || Error::not_found("Fail to find ml agent");
        let Some(record) = self.store.get(Collection::Agents, id).await? else {
            drop(deleting);
            return Err(imported::with_advice(&*self.store, missing(), KIND, id, caller).await);
        };
        caller.require_owner(&record.owner, "An agent")?;
        self.store.delete(Collection::Agents, id).await?.ok_or_else(missing)
    }

    pub async fn search(&self, request: &Value, caller: &Caller) -> Result<Matches> {
        let visible = |record: Record| {
            (caller.may_use(&record.owner) && !self.is_outranked(&record)).then(|| without_secrets(record))
        };
        let from_files = self.in_files().into_iter().map(without_secrets);
        let from_files = from_files.map(|record| Unstored { record, score: None }).collect();
        let selection = Selection::of(Collection::Agents);
        let time_limit = caller.cluster.limits().run_time;
        let request = SearchRequest { selection, body: request, mapping: MAPPING, time_limit };
        self.store.search_with(from_files, request, visible).await
    }

    /// Returns the agents whose IDs come after `after`. The first page starts with those from files.
    pub async fn page(&self, after: &str, caller: &Caller) -> Result<AgentPage<RegisteredAgent>> {
        caller.require_stored_access()?;
        let mut stored = Vec::new();
        let position = Position { created: 0, id: after.to_owned() };
        let mut cursor =
            self.store.select(Selection { after: Some(position), ..Selection::of(Collection::Agents) });
        while stored.len() <= AGENTS_ON_A_PAGE
            && let Some(record) = cursor.next().await?
        {
            stored.push(record);
        }
        let has_more = stored.len() > AGENTS_ON_A_PAGE;
        stored.truncate(AGENTS_ON_A_PAGE);
        let next = stored.last().filter(|_| has_more).map(|last| last.id.clone());

        let from_files = self.in_files().into_iter().filter(|_| after.is_empty());
        stored.retain(|record| !self.is_outranked(record));
        let visible = from_files.chain(stored).filter(|record| caller.may_use(&record.owner));
        Ok(AgentPage { agents: visible.filter_map(|record| registered(record).ok()).collect(), next })
    }

    /// Whether a file has since taken a stored agent's ID, so that the stored one can never run.
    fn is_outranked(&self, agent: &Record) -> bool {
        self.from_files.get().get(&agent.id).is_some_and(|file| file.created != agent.created)
    }

    fn require_stored(&self, id: &str) -> Result<()> {
        if self.from_files.get().contains_key(id) {
            return Err(Error::forbidden(format!(
                "The agent [{id}] comes from a file in --agents. Change the file, and send the server SIGHUP."
            )));
        }
        Ok(())
    }
}

fn registered(record: Record) -> Result<RegisteredAgent> {
    Ok(RegisteredAgent { definition: typed::read(&record)?, id: record.id, owner: record.owner })
}
