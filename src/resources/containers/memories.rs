//! Stores, reads and searches the memories in a container. Anyone but an admin sees only their own.

use std::sync::atomic::{AtomicI64, Ordering};

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::documents::{MAPPING, MemoryType, NewSession, WorkingMemory};
use super::{Container, Containers};
use crate::core::error::{Code, Error, Result};
use crate::core::id::new_id;
use crate::core::owner::Owner;
use crate::resources::caller::Caller;
use crate::store::{Collection, Matches, Record, Revision, SearchRequest, Selection};
use crate::time::now_in_millis;

const LONGEST_SESSION_ID: usize = 256;

impl MemoryType {
    /// Returns the record under which a memory's document is stored. A client chooses a session's ID, so
    /// that is unique only within its container. A working memory's parent is its session, so that a run
    /// finds its history without reading other sessions.
    pub fn record(self, container_id: &str, id: &str, owner: Owner, document: Value) -> Record {
        let parent = match self {
            Self::Working => {
                within(container_id, document["namespace"]["session_id"].as_str().unwrap_or_default())
            }
            _ => container_id.to_owned(),
        };
        Record { id: self.stored_id(container_id, id), parent: Some(parent), owner, ..Record::new(document) }
    }

    fn stored_id(self, container_id: &str, id: &str) -> String {
        if self == Self::Sessions { within(container_id, id) } else { id.to_owned() }
    }

    pub(super) fn selection(self, container_id: &str) -> Selection {
        let all = Selection::of(self.collection());
        if self == Self::Working { all } else { all.children_of(container_id) }
    }

    /// Returns a search of the memories that the caller may see.
    fn search<'a>(self, container_id: &str, body: &'a Value, caller: &Caller) -> SearchRequest<'a> {
        let owner = caller.own_records(self.collection()).owner;
        let selection = Selection { owner, ..self.selection(container_id) };
        SearchRequest { selection, body, mapping: MAPPING, time_limit: caller.cluster.limits().run_time }
    }

    /// Returns a new memory's record: its own `fields`, and those that every memory has.
    pub(super) fn new_record(
        self,
        container_id: &str,
        id: &str,
        owner: &Owner,
        fields: &impl Serialize,
    ) -> Record {
        let mut document = json!(fields);
        document["memory_container_id"] = container_id.into();
        if let Some(name) = owner.name() {
            document["owner_id"] = name.into();
        }
        if let Some(size) = document["namespace"].as_object().map(Map::len).filter(|_| self != Self::Sessions)
        {
            document["namespace_size"] = size.into();
        }
        document["created_time"] = now_in_millis().into();
        if self != Self::History {
            document["last_updated_time"] = document["created_time"].clone();
        }
        self.record(container_id, id, owner.clone(), document)
    }
}

pub(super) fn within(container_id: &str, session_id: &str) -> String {
    format!("{container_id}:{session_id}")
}

/// Returns the ID of the container that a record is stored under. No container's ID has a colon.
pub(super) fn container_of<Body>(record: &Record<Body>) -> &str {
    let parent = record.parent.as_deref().unwrap_or_default();
    parent.split_once(':').map_or(parent, |(container_id, _)| container_id)
}

pub(super) fn is_in(container_id: &str, memory: &Record) -> bool {
    memory.body["memory_container_id"] == container_id
}

impl Containers {
    /// Returns the session's ID, and whether it is new. One that the caller has already is left as it is.
    pub async fn create_session(
        &self,
        container: &Record<Container>,
        session: NewSession,
        caller: &Caller,
    ) -> Result<(String, bool)> {
        if !container.body.configuration.keeps_sessions() {
            return Err(Error::invalid("Session is disabled for this container"));
        }
        let id = session.session_id.clone().filter(|id| !id.trim().is_empty()).unwrap_or_else(new_id);
        if id.len() > LONGEST_SESSION_ID {
            return Err(Error::bad_parameter(
                "session_id",
                &id,
                format!("expected at most {LONGEST_SESSION_ID} bytes"),
            ));
        }
        let record = MemoryType::Sessions.new_record(&container.id, &id, &caller.owner, &session);
        if self.store.create(MemoryType::Sessions.collection(), &record).await?.is_some() {
            return Ok((id, true));
        }
        match self.stored_memory(&container.id, MemoryType::Sessions, &id).await? {
            Some(existing) if caller.owns(&existing.owner) => Ok((id, false)),
            _ => Err(Error::forbidden("That session ID is taken in this container. Choose another.")),
        }
    }

    /// Stores a working memory, and renews or creates the session that it names. Returns its ID.
    pub async fn add_working(
        &self,
        container: &Record<Container>,
        memory: &WorkingMemory,
        caller: &Caller,
    ) -> Result<String> {
        if let Some(id) = memory.session_id().filter(|_| container.body.configuration.keeps_sessions()) {
            let mut namespace = memory.namespace.clone().unwrap_or_default();
            namespace.shift_remove("session_id");
            let namespace = (!namespace.is_empty()).then_some(namespace);
            let session = NewSession { session_id: Some(id.to_owned()), namespace, ..NewSession::default() };
            if let (_, false) = self.create_session(container, session, caller).await? {
                self.renew_session(&container.id, id).await?;
            }
        }
        self.add(&container.id, MemoryType::Working, memory, caller).await
    }

    /// Stores a memory of any type but a session, and returns its ID.
    pub async fn add(
        &self,
        container_id: &str,
        memory_type: MemoryType,
        fields: &impl Serialize,
        caller: &Caller,
    ) -> Result<String> {
        let record = memory_type.new_record(container_id, &new_id(), &caller.owner, fields);
        self.store.insert(memory_type.collection(), record).await
    }

    /// Someone else's memory is not found, so that IDs reveal nothing.
    pub async fn memory(
        &self,
        container_id: &str,
        memory_type: MemoryType,
        id: &str,
        caller: &Caller,
    ) -> Result<Record> {
        let record = self.stored_memory(container_id, memory_type, id).await?;
        record.filter(|record| caller.owns(&record.owner)).ok_or_else(not_found)
    }

    pub(super) async fn stored_memory(
        &self,
        container_id: &str,
        memory_type: MemoryType,
        id: &str,
    ) -> Result<Option<Record>> {
        let record =
            self.store.get(memory_type.collection(), &memory_type.stored_id(container_id, id)).await?;
        Ok(record.filter(|record| is_in(container_id, record)))
    }

    /// Replaces each of the named members whole.
    pub async fn update_memory(
        &self,
        memory_type: MemoryType,
        memory: &Record,
        changes: &Map<String, Value>,
    ) -> Result<Revision> {
        let change = |record: &mut Record| {
            for (name, member) in changes {
                record.body[name] = member.clone();
            }
            // Pinning leaves a memory's age as it is.
            if changes.keys().any(|name| name != "pinned") {
                record.body["last_updated_time"] = now_in_millis().into();
            }
            Ok(())
        };
        self.store.update(memory_type.collection(), &memory.id, change).await?.ok_or_else(not_found)
    }

    /// Dashboards lists sessions by when they were last used. Returns when the session was created, in epoch
    /// microseconds, or `None` if it is gone.
    pub(super) async fn renew_session(&self, container_id: &str, id: &str) -> Result<Option<i64>> {
        let created = AtomicI64::new(0);
        let renew = |record: &mut Record| {
            created.store(record.created, Ordering::Relaxed);
            record.body["last_updated_time"] = now_in_millis().into();
            Ok(())
        };
        let revision = self.store.update(Collection::Sessions, &within(container_id, id), renew).await?;
        Ok(revision.map(|_| created.into_inner()))
    }

    /// A session takes its working memories with it.
    pub async fn delete_memory(&self, memory_type: MemoryType, memory: &Record) -> Result<Revision> {
        let revision = match memory_type {
            MemoryType::Sessions => self.delete_session(&memory.id).await?,
            _ => self.store.delete(memory_type.collection(), &memory.id).await?,
        };
        revision.ok_or_else(not_found)
    }

    pub async fn search_memories(
        &self,
        container_id: &str,
        memory_type: MemoryType,
        body: &Value,
        caller: &Caller,
    ) -> Result<Matches> {
        let request = memory_type.search(container_id, body, caller);
        self.store.search(request, |record| is_in(container_id, &record).then_some(record)).await
    }

    /// Calls `visit` with each of the caller's memories that match a query.
    pub async fn visit_matches(
        &self,
        container_id: &str,
        memory_type: MemoryType,
        query: &Value,
        caller: &Caller,
        mut visit: impl FnMut(Record),
    ) -> Result<()> {
        let body = json!({"query": query});
        let request = memory_type.search(container_id, &body, caller);
        let visit_own = |record| {
            if is_in(container_id, &record) {
                visit(record);
            }
        };
        self.store.visit_matches(request, visit_own).await
    }

    /// Returns how many memories were deleted.
    pub async fn delete_by_query(
        &self,
        container_id: &str,
        memory_type: MemoryType,
        query: &Value,
        caller: &Caller,
    ) -> Result<usize> {
        let mut ids = Vec::new();
        self.visit_matches(container_id, memory_type, query, caller, |record| ids.push(record.id)).await?;
        self.delete_memories(memory_type, &ids).await
    }

    /// Deletes memories by their stored IDs, and returns how many there were.
    pub(super) async fn delete_memories(&self, memory_type: MemoryType, ids: &[String]) -> Result<usize> {
        if memory_type != MemoryType::Sessions {
            return self.store.delete_all(memory_type.collection(), ids).await;
        }
        let mut deleted = 0;
        for id in ids {
            deleted += usize::from(self.delete_session(id).await?.is_some());
        }
        Ok(deleted)
    }

    /// The conversation goes first, so that the session is still there to be deleted again if this is cut short.
    async fn delete_session(&self, stored_id: &str) -> Result<Option<Revision>> {
        let conversation = Selection::of(Collection::WorkingMemories).children_of(stored_id);
        self.store.delete_selected(conversation.clone()).await?;
        let revision = self.store.delete(Collection::Sessions, stored_id).await?;
        // A run may have added more meanwhile.
        self.store.delete_selected(conversation).await?;
        Ok(revision)
    }

    /// Deletes a container's memories of these types, whoever owns them.
    pub(super) async fn delete_contents(&self, container_id: &str, types: &[MemoryType]) -> Result<()> {
        for memory_type in types {
            let ids = self.stored_ids(container_id, *memory_type).await?;
            self.store.delete_all(memory_type.collection(), &ids).await?;
        }
        Ok(())
    }

    /// A new container would otherwise inherit the memories that a deleted one left under the same ID.
    pub(super) async fn require_no_contents(&self, container_id: &str) -> Result<()> {
        for memory_type in MemoryType::ALL {
            if !self.stored_ids(container_id, memory_type).await?.is_empty() {
                let message = format!(
                    "The container '{container_id}' was deleted without delete_all_memories=true, so its memories are still stored. Choose another ID."
                );
                return Err(Error::new(Code::InUse, message));
            }
        }
        Ok(())
    }

    async fn stored_ids(&self, container_id: &str, memory_type: MemoryType) -> Result<Vec<String>> {
        let mut ids = Vec::new();
        let mut cursor = self.store.select(memory_type.selection(container_id));
        while let Some(page) = cursor.next_page().await? {
            ids.extend(page.into_iter().filter(|raw| container_of(raw) == container_id).map(|raw| raw.id));
        }
        Ok(ids)
    }

    /// Returns a working memory with its container, whoever owns them, unless either has been deleted.
    pub async fn working_memory(
        &self,
        container_id: &str,
        id: &str,
    ) -> Result<Option<(Record<Container>, Record)>> {
        let Some(container) = self.store.get(Collection::Containers, container_id).await? else {
            return Ok(None);
        };
        let Some(memory) = self.stored_memory(container_id, MemoryType::Working, id).await? else {
            return Ok(None);
        };
        Ok(Some((container.typed()?, memory)))
    }
}

fn not_found() -> Error {
    Error::not_found("Memory not found")
}
