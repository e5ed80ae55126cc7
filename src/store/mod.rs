//! Durable JSON documents in named collections. The store does not know what they mean.

mod backend;
pub mod cipher;
mod cursor;
mod opensearch;
mod record;
mod search;
mod selection;
mod shortlist;
mod sqlite;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use backend::Change;
pub use backend::Store;
pub use cursor::Cursor;
pub use opensearch::OpenSearch;
pub use record::{Collection, RawRecord, Record, Revision};
pub use search::{Matches, SearchRequest, Unstored};
pub use selection::{LISTING_LENGTH, Order, PAGE_BYTES, Position, Selection};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
pub use shortlist::{Shortlist, Window};
pub use sqlite::Sqlite;

use crate::core::error::{Error, Result};

impl dyn Store {
    pub async fn get(&self, collection: Collection, id: &str) -> Result<Option<Record>> {
        self.read_one(collection, id).await?.map(|raw| raw.parse()).transpose()
    }

    /// Returns those of the IDs that have a record.
    pub async fn existing(&self, collection: Collection, ids: &[String]) -> Result<HashSet<String>> {
        let mut existing = HashSet::new();
        for batch in ids.chunks(LISTING_LENGTH) {
            existing.extend(self.read(collection, batch.to_vec()).await?.into_iter().map(|record| record.id));
        }
        Ok(existing)
    }

    pub fn select(&self, selection: Selection) -> Cursor<'_> {
        Cursor::new(self, selection)
    }

    /// Counts records without reading them.
    pub async fn count(&self, selection: Selection) -> Result<usize> {
        let mut cursor = self.select(selection);
        let mut count = 0;
        while let Some(listing) = cursor.next_listing().await? {
            count += listing.len();
        }
        Ok(count)
    }

    /// Stores a record, or returns `None` if its ID is taken.
    pub async fn create(&self, collection: Collection, record: &Record) -> Result<Option<Revision>> {
        self.write_one(collection, Change::Create(record.to_raw())).await
    }

    /// Stores a record over the given revision, or as a new one without that. Returns `None` if the
    /// store holds anything else under its ID.
    pub async fn put(
        &self,
        collection: Collection,
        record: RawRecord,
        over: Option<Revision>,
    ) -> Result<Option<Revision>> {
        let change = match over {
            Some(revision) => Change::Replace(RawRecord { revision, ..record }),
            None => Change::Create(record),
        };
        self.write_one(collection, change).await
    }

    /// Stores a record that has a new ID, and returns that ID.
    pub async fn insert(&self, collection: Collection, record: Record) -> Result<String> {
        match self.create(collection, &record).await? {
            Some(_) => Ok(record.id),
            None => Err(Error::internal("The new ID is taken. Try again.")),
        }
    }

    /// Stores records in batches, skipping those whose IDs are taken. Returns how many it stored.
    pub async fn create_all(&self, collection: Collection, records: Vec<RawRecord>) -> Result<usize> {
        let mut stored = 0;
        let mut batch = Vec::new();
        let mut bytes = 0;
        for record in records {
            if batch.len() == LISTING_LENGTH || bytes + record.body.len() > PAGE_BYTES {
                stored += self.write_batch(collection, std::mem::take(&mut batch)).await?;
                bytes = 0;
            }
            bytes += record.body.len();
            batch.push(Change::Create(record));
        }
        Ok(stored + self.write_batch(collection, batch).await?)
    }

    /// Changes a record's body, starting over whenever another write gets in between. Returns `None`
    /// if there is no such record.
    pub async fn update(
        &self,
        collection: Collection,
        id: &str,
        change: impl Fn(&mut Record) -> Result<()>,
    ) -> Result<Option<Revision>> {
        while let Some(mut record) = self.get(collection, id).await? {
            change(&mut record)?;
            if let Some(revision) = self.write_one(collection, Change::Replace(record.to_raw())).await? {
                return Ok(Some(revision));
            }
        }
        Ok(None)
    }

    /// Does the same as `update`, with the body as the type that the collection holds.
    pub async fn update_typed<Body: Serialize + DeserializeOwned>(
        &self,
        collection: Collection,
        id: &str,
        change: impl Fn(&mut Body),
    ) -> Result<Option<Revision>> {
        let change_record = |record: &mut Record| {
            let mut body = record.typed()?.body;
            change(&mut body);
            record.body = json!(body);
            Ok(())
        };
        self.update(collection, id, change_record).await
    }

    /// Returns `None` if there is no such record.
    pub async fn delete(&self, collection: Collection, id: &str) -> Result<Option<Revision>> {
        self.write_one(collection, Change::Delete(id.to_owned())).await
    }

    /// Deletes records in batches, and returns how many of them there were.
    pub async fn delete_all(&self, collection: Collection, ids: &[String]) -> Result<usize> {
        let mut deleted = 0;
        for batch in ids.chunks(LISTING_LENGTH) {
            deleted +=
                self.write_batch(collection, batch.iter().cloned().map(Change::Delete).collect()).await?;
        }
        Ok(deleted)
    }

    /// Deletes the selected records without reading them, and returns how many there were.
    pub async fn delete_selected(&self, selection: Selection) -> Result<usize> {
        let collection = selection.collection;
        let mut cursor = self.select(selection);
        let mut deleted = 0;
        while let Some(listing) = cursor.next_listing().await? {
            let ids: Vec<_> = listing.into_iter().map(|listed| listed.position.id).collect();
            deleted += self.delete_all(collection, &ids).await?;
        }
        Ok(deleted)
    }

    async fn write_one(&self, collection: Collection, change: Change) -> Result<Option<Revision>> {
        Ok(self.write(collection, vec![change]).await?.pop().flatten())
    }

    /// Returns how many of the changes had an effect.
    async fn write_batch(&self, collection: Collection, changes: Vec<Change>) -> Result<usize> {
        if changes.is_empty() {
            return Ok(0);
        }
        Ok(self.write(collection, changes).await?.iter().flatten().count())
    }
}
