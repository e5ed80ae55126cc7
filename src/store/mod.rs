//! Durable JSON documents in named collections. The store does not know what they mean.

mod sqlite;
#[cfg(test)]
mod tests;

use async_trait::async_trait;
use serde_json::Value;

use crate::error::Result;
pub use sqlite::Sqlite;

/// The names are part of the stored format.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Collection {
    Agents,
}

impl Collection {
    pub fn name(self) -> &'static str {
        match self {
            Self::Agents => "agents",
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Record {
    pub id: String,
    /// The record of another collection that this one belongs to.
    pub parent: Option<String>,
    /// Who created it, if anyone is known.
    pub owner: Option<String>,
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
}

impl Record {
    /// A record that is not stored yet, with a new ID in the style of upstream's.
    pub fn new(body: Value) -> Self {
        // Letters and digits only: a leading `_` would read as a route, and `-` as a flag.
        let id = nanoid::nanoid!(20, &nanoid::alphabet::SAFE[2..]);
        let created = jiff::Timestamp::now().as_microsecond();
        Self { id, parent: None, owner: None, created, revision: Revision::default(), body }
    }
}

/// Every write is durable, and visible to every read, by the time that it returns.
#[async_trait]
pub trait Store: Send + Sync {
    async fn get(&self, collection: Collection, id: &str) -> Result<Option<Record>>;

    /// `None` if the ID is taken.
    async fn create(&self, collection: Collection, record: &Record) -> Result<Option<Revision>>;

    /// `None` if there is no such record.
    async fn delete(&self, collection: Collection, id: &str) -> Result<Option<Revision>>;
}
