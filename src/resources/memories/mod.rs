//! Conversations: a memory holds messages, and a message's traces are messages too.

mod messages;
mod recorder;
mod thread;

use std::cmp::Reverse;
use std::sync::Arc;

use jiff::Timestamp;
pub use messages::{Content, Message, Structured};
pub use recorder::{Outcome, Question, Recorder};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
pub use thread::{MemoryThread, Thread, message_not_found};

use crate::core::error::{Code, Error, Result, excerpt};
use crate::expr::query::{Kind, Mapping};
use crate::resources::{Caller, imported};
use crate::store::{
    Collection, Matches, Record, Revision, SearchRequest, Selection, Shortlist, Store, Window,
};

const MAPPING: Mapping = &[
    ("name", Kind::Text),
    ("user", Kind::Keyword),
    ("application_type", Kind::Keyword),
    ("create_time", Kind::Date),
    ("updated_time", Kind::Date),
    ("additional_info", Kind::Flat),
];

/// Whatever a client or a run wants to keep with a memory or a message.
pub type Info = Map<String, Value>;

/// A memory as it is stored, and as searches see it. Its times are in ISO 8601.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    pub create_time: String,
    /// A new message counts as an update.
    pub updated_time: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub application_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub additional_info: Option<Info>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// The number of a chat's next message. It is never shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_number: Option<i64>,
}

#[derive(Default)]
pub struct NewMemory {
    /// An AG-UI client chooses the ID itself.
    pub id: Option<String>,
    pub name: Option<String>,
    pub application_type: Option<String>,
    pub additional_info: Option<Info>,
}

#[derive(Clone)]
pub struct Memories {
    store: Arc<dyn Store>,
}

impl Memory {
    fn updated(&self) -> Option<Timestamp> {
        self.updated_time.parse().ok()
    }

    fn is_unchanged_since(&self, cutoff: Timestamp) -> bool {
        self.updated().is_some_and(|updated| updated < cutoff)
    }
}

impl Memories {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { store }
    }

    pub async fn create(&self, new: NewMemory, caller: &Caller) -> Result<Record<Memory>> {
        let time = now();
        let memory = Memory {
            create_time: time.clone(),
            updated_time: time,
            name: unless_empty(new.name),
            application_type: unless_empty(new.application_type),
            additional_info: new.additional_info,
            user: unless_empty(caller.owner.name()),
            next_number: None,
        };
        let mut record = caller.record(json!(memory));
        if let Some(id) = new.id {
            record.id = id;
        }
        match self.store.create(Collection::Memories, &record).await? {
            Some(_) => Ok(record.with_body(memory)),
            None => self.get(&record.id, caller).await,
        }
    }

    /// Someone else's memory is not found, so that IDs reveal nothing.
    pub async fn get(&self, id: &str, caller: &Caller) -> Result<Record<Memory>> {
        match self.store.get(Collection::Memories, id).await? {
            Some(record) if caller.owns(&record.owner) => record.typed(),
            _ => {
                let kind = (Collection::Memories, "memory");
                Err(imported::with_advice(&*self.store, not_found("Memory", id), kind, id, caller).await)
            }
        }
    }

    /// Lists the caller's memories, the most recently updated first.
    pub async fn list(&self, window: Window, caller: &Caller) -> Result<Vec<Record<Memory>>> {
        let mut shortlist = Shortlist::new(window, Reverse::cmp);
        let mut cursor = self.store.select(caller.own_records(Collection::Memories));
        while let Some(record) = cursor.next().await? {
            let updated = record.typed::<Memory>()?.body.updated();
            shortlist.offer(record, Reverse(updated));
        }
        shortlist.into_page(&*self.store, Collection::Memories).await
    }

    pub async fn search(&self, body: &Value, caller: &Caller) -> Result<Matches> {
        let selection = caller.own_records(Collection::Memories);
        let time_limit = caller.cluster.limits().run_time;
        let view = |mut record: Record| {
            record.body.as_object_mut()?.shift_remove("next_number");
            Some(record)
        };
        self.store.search(SearchRequest { selection, body, mapping: MAPPING, time_limit }, view).await
    }

    /// Replaces the name, and adds to `additional_info` key by key.
    pub async fn update(
        &self,
        id: &str,
        name: Option<&str>,
        info: Option<&Info>,
        caller: &Caller,
    ) -> Result<Revision> {
        self.get(id, caller).await?;
        self.change(id, |memory| {
            if let Some(name) = name {
                memory.name = Some(name.to_owned());
            }
            merge_info(&mut memory.additional_info, info);
        })
        .await
    }

    async fn change(&self, id: &str, change: impl Fn(&mut Memory)) -> Result<Revision> {
        let updated = self.store.update_typed(Collection::Memories, id, |memory: &mut Memory| {
            change(memory);
            memory.updated_time = now();
        });
        updated.await?.ok_or_else(|| not_found("Memory", id))
    }

    pub async fn delete(&self, id: &str, caller: &Caller) -> Result<()> {
        self.get(id, caller).await?;
        self.delete_with_messages(id).await
    }

    async fn delete_with_messages(&self, id: &str) -> Result<()> {
        // The messages go first, so that a memory is still there to be deleted again if this is cut short.
        self.store.delete_selected(messages_of(id)).await?;
        self.store.delete(Collection::Memories, id).await?;
        // A run may have added more meanwhile.
        self.store.delete_selected(messages_of(id)).await.map(drop)
    }

    /// Deletes the memories that were last updated before `cutoff`, and returns how many there were.
    pub async fn expire(&self, cutoff: Timestamp) -> Result<usize> {
        let old_enough = Selection::of(Collection::Memories).created_in(i64::MIN..cutoff.as_microsecond());
        let mut cursor = self.store.select(old_enough);
        let mut deleted = 0;
        while let Some(listed) = cursor.next().await? {
            if !listed.typed::<Memory>().is_ok_and(|memory| memory.body.is_unchanged_since(cutoff)) {
                continue;
            }
            // Deleting a page of memories takes a while, and someone may have come back to this one.
            if let Some(current) = self.store.get(Collection::Memories, &listed.id).await?
                && current.revision == listed.revision
            {
                self.delete_with_messages(&listed.id).await?;
                deleted += 1;
            }
        }
        Ok(deleted)
    }
}

fn messages_of(memory_id: &str) -> Selection {
    Selection::of(Collection::Messages).children_of(memory_id)
}

fn not_found(what: &str, id: &str) -> Error {
    Error::new(Code::MemoryNotFound, format!("{what} [{}] not found", excerpt(id)))
}

fn now() -> String {
    Timestamp::now().to_string()
}

fn unless_empty(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

fn merge_info(stored: &mut Option<Info>, more: Option<&Info>) {
    if let Some(more) = more {
        stored.get_or_insert_default().extend(more.clone());
    }
}
