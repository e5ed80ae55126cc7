//! Durable JSON documents in named collections. The store does not know what they mean.

mod opensearch;
mod search;
mod sqlite;
#[cfg(test)]
mod tests;

use async_trait::async_trait;
pub use opensearch::OpenSearch;
pub use search::Matches;
use serde_json::Value;
pub use sqlite::Sqlite;

use crate::core::error::{Error, Result};
use crate::core::id::new_id;
use crate::core::owner::Owner;

/// The names are part of the stored format.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Collection {
    Agents,
    Tasks,
    Memories,
    Messages,
    Connectors,
    Models,
    ModelGroups,
    McpTools,
    Settings,
}

impl Collection {
    pub const ALL: [Self; 9] = [
        Self::Agents,
        Self::Tasks,
        Self::Memories,
        Self::Messages,
        Self::Connectors,
        Self::Models,
        Self::ModelGroups,
        Self::McpTools,
        Self::Settings,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Agents => "agents",
            Self::Tasks => "tasks",
            Self::Memories => "memories",
            Self::Messages => "messages",
            Self::Connectors => "connectors",
            Self::Models => "models",
            Self::ModelGroups => "model-groups",
            Self::McpTools => "mcp-tools",
            Self::Settings => "settings",
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Record {
    pub id: String,
    /// The record of another collection that this one belongs to.
    pub parent: Option<String>,
    pub owner: Owner,
    /// Epoch microseconds.
    pub created: i64,
    pub revision: Revision,
    pub body: Value,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Revision {
    /// Counts the writes to one record.
    pub version: i64,
    /// Counts the writes to the store.
    pub seq_no: i64,
    pub primary_term: i64,
}

impl Record {
    /// A record that is not stored yet, with a new ID in the style of upstream's.
    pub fn new(body: Value) -> Self {
        let created = jiff::Timestamp::now().as_microsecond();
        Self {
            id: new_id(),
            parent: None,
            owner: Owner::Operator,
            created,
            revision: Revision::default(),
            body,
        }
    }
}

/// Every write is durable, and visible to every read, by the time that it returns.
#[async_trait]
pub trait Store: Send + Sync {
    /// Whether other servers may be writing to it too.
    fn is_shared(&self) -> bool;

    async fn get(&self, collection: Collection, id: &str) -> Result<Option<Record>>;

    /// `None` if the ID is taken.
    async fn create(&self, collection: Collection, record: &Record) -> Result<Option<Revision>>;

    /// `None` if there is no such record.
    async fn delete(&self, collection: Collection, id: &str) -> Result<Option<Revision>>;

    /// Writes a record's body. `None` if the stored one is no longer at the record's revision.
    async fn replace(&self, collection: Collection, record: &Record) -> Result<Option<Revision>>;

    async fn delete_children(&self, collection: Collection, parent: &str) -> Result<()>;

    /// Some of the records whose IDs come after `after`, in order of ID. Empty at the end.
    async fn scan(&self, collection: Collection, parent: Option<&str>, after: &str) -> Result<Vec<Record>>;
}

impl dyn Store {
    /// Stores a record that has a new ID, and returns that ID.
    pub async fn insert(&self, collection: Collection, record: Record) -> Result<String> {
        self.create(collection, &record)
            .await?
            .map(|_| record.id)
            .ok_or_else(|| Error::internal("The new ID is taken. Try again."))
    }

    /// Changes a record, starting over whenever another write gets in between. `None` if there is
    /// no such record.
    pub async fn update(
        &self,
        collection: Collection,
        id: &str,
        change: impl Fn(&mut Record) -> Result<()>,
    ) -> Result<Option<Revision>> {
        while let Some(mut record) = self.get(collection, id).await? {
            change(&mut record)?;
            if let Some(revision) = self.replace(collection, &record).await? {
                return Ok(Some(revision));
            }
        }
        Ok(None)
    }

    /// Every record that is `wanted`, oldest first.
    pub async fn all(&self, collection: Collection, wanted: impl Fn(&Record) -> bool) -> Result<Vec<Record>> {
        let mut found = Vec::new();
        self.for_each(collection, None, |record| found.extend(wanted(&record).then_some(record))).await?;
        found.sort_by_key(|record| record.created);
        Ok(found)
    }

    /// Visits every record, holding only a batch at a time.
    pub async fn for_each(
        &self,
        collection: Collection,
        parent: Option<&str>,
        mut visit: impl FnMut(Record),
    ) -> Result<()> {
        let mut after = String::new();
        loop {
            let batch = self.scan(collection, parent, &after).await?;
            let Some(last) = batch.last() else { return Ok(()) };
            after = last.id.clone();
            batch.into_iter().for_each(&mut visit);
        }
    }
}
