//! What a database has to provide. Everything else that a store does is built on this.

use async_trait::async_trait;

use super::record::{Collection, RawRecord, Revision};
use super::selection::{Listed, Selection};
use crate::core::error::Result;

pub enum Change {
    /// This has no effect if the ID is taken.
    Create(RawRecord),
    /// This writes the body. It has no effect unless the stored record is at the given one's revision.
    Replace(RawRecord),
    /// This has no effect if no record has the ID.
    Delete(String),
}

/// Every write is durable, and visible to every read, by the time that it returns.
#[async_trait]
pub trait Store: Send + Sync {
    /// Whether other servers may be writing to it too.
    fn is_shared(&self) -> bool;

    /// Brings what earlier releases stored up to date, and checks that this server can read it. No
    /// other method needs it to have been called.
    async fn prepare(&self) -> Result<()>;

    async fn read_one(&self, collection: Collection, id: &str) -> Result<Option<RawRecord>>;

    /// Returns those of the records that exist, in the order of `ids`.
    async fn read(&self, collection: Collection, ids: Vec<String>) -> Result<Vec<RawRecord>>;

    /// Lists the first `LISTING_LENGTH` records of a selection.
    async fn list(&self, selection: &Selection) -> Result<Vec<Listed>>;

    /// Applies a batch of changes, and returns for each the new revision, or `None` if it had no
    /// effect. After an error, any of the changes may have been applied.
    async fn write(&self, collection: Collection, changes: Vec<Change>) -> Result<Vec<Option<Revision>>>;
}
