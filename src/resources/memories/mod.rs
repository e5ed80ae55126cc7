//! Conversations: a memory holds messages, and a message's traces are messages too.

mod messages;

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use crate::core::error::{Code, Error, Result, excerpt};
use crate::expr::fields::Fields;
use crate::expr::query::{Kind, Mapping};
use crate::resources::Caller;
use crate::store::Collection::{Memories as MEMORIES, Messages as MESSAGES};
use crate::store::{Matches, Record, Revision, Store};

const MAPPING: Mapping = &[
    ("name", Kind::Text),
    ("user", Kind::Keyword),
    ("application_type", Kind::Keyword),
    ("create_time", Kind::Date),
    ("updated_time", Kind::Date),
    ("additional_info", Kind::Flat),
];

pub struct Memories {
    pub store: Arc<dyn Store>,
}

/// Which part of a list is wanted.
#[derive(Clone, Copy)]
pub struct Window {
    pub skip: usize,
    pub take: usize,
}

pub fn not_found(what: &str, id: &str) -> Error {
    Error::new(Code::MemoryNotFound, format!("{what} [{}] not found", excerpt(id)))
}

fn now() -> Value {
    Timestamp::now().to_string().into()
}

/// Adds `additional_info` to a document, key by key.
fn merge_info(document: &mut Value, info: &Map<String, Value>) {
    let mut merged = document["additional_info"].as_object().cloned().unwrap_or_default();
    merged.extend(info.clone());
    document["additional_info"] = merged.into();
}

/// The named fields that have a value, after `start`.
fn with_fields(mut start: Value, document: &Value, names: &[&str]) -> Value {
    for name in names.iter().filter(|name| !document[name].is_null() && document[name] != "") {
        start[name] = document[name].clone();
    }
    start
}

fn shown(record: &Record) -> Value {
    let body = &record.body;
    let always = json!({"memory_id": record.id, "create_time": body["create_time"], "updated_time": body["updated_time"], "name": body["name"]});
    with_fields(always, body, &["user", "additional_info"])
}

impl Memories {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { store }
    }

    pub async fn create(&self, request: &Value, caller: &Caller) -> Result<String> {
        let fields = Fields::of("the request body", request)?;
        let time = now();
        let given = json!({
            "name": fields.text("name")?,
            "application_type": fields.text("application_type")?,
            "additional_info": fields.members("additional_info")?,
            "user": caller.owner.name(),
        });
        let body = with_fields(
            json!({"create_time": time, "updated_time": time}),
            &given,
            &["name", "application_type", "additional_info", "user"],
        );
        self.store.insert(MEMORIES, caller.record(body)).await
    }

    /// Someone else's memory is not found, so that IDs reveal nothing.
    pub async fn find(&self, id: &str, caller: &Caller) -> Result<Record> {
        self.store
            .get(MEMORIES, id)
            .await?
            .filter(|record| caller.owns(&record.owner))
            .ok_or_else(|| not_found("Memory", id))
    }

    pub async fn get(&self, id: &str, caller: &Caller) -> Result<Value> {
        Ok(shown(&self.find(id, caller).await?))
    }

    /// Most recently changed first.
    pub async fn list(&self, window: Window, caller: &Caller) -> Result<Vec<Value>> {
        let mut own = Vec::new();
        self.store
            .for_each(MEMORIES, None, |record| own.extend(caller.owns(&record.owner).then_some(record)))
            .await?;
        own.sort_by_cached_key(|record| {
            std::cmp::Reverse(
                record.body["updated_time"].as_str().and_then(|time| time.parse::<Timestamp>().ok()),
            )
        });
        Ok(own.iter().skip(window.skip).take(window.take).map(shown).collect())
    }

    pub async fn update(&self, id: &str, request: &Value, caller: &Caller) -> Result<Revision> {
        let fields = Fields::of("the request body", request)?;
        let (name, info) = (fields.text("name")?, fields.members("additional_info")?);
        self.find(id, caller).await?;
        self.touch(id, |memory| {
            name.iter().for_each(|name| memory["name"] = name.as_str().into());
            info.iter().for_each(|info| merge_info(memory, info));
        })
        .await
    }

    async fn touch(&self, id: &str, change: impl Fn(&mut Value)) -> Result<Revision> {
        let updated = self.store.update(MEMORIES, id, |record| {
            change(&mut record.body);
            record.body["updated_time"] = now();
            Ok(())
        });
        updated.await?.ok_or_else(|| not_found("Memory", id))
    }

    pub async fn delete(&self, id: &str, caller: &Caller) -> Result<()> {
        self.find(id, caller).await?;
        // Messages first: if this is cut short, the memory is still there to be deleted again.
        self.store.delete_children(MESSAGES, id).await?;
        self.store.delete(MEMORIES, id).await?;
        // Those that a run added meanwhile.
        self.store.delete_children(MESSAGES, id).await
    }

    pub async fn search(&self, request: &Value, caller: &Caller) -> Result<Matches> {
        let view = |record: Record| caller.owns(&record.owner).then_some(record);
        self.store.search(MEMORIES, None, (request, MAPPING), view).await
    }
}
