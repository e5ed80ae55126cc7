//! The store for replicas: one index for each collection, on any OpenSearch cluster.

mod document;
mod encryption;
mod index;
mod migration;

use std::collections::BTreeMap;

use async_trait::async_trait;
use serde_json::{Value, json};

use self::document::Document;
use self::encryption::Encryption;
use self::index::{Index, Operation, id_in_url};
use self::migration::migrate;
use super::backend::{Change, Store};
use super::cipher::Cipher;
use super::record::{Collection, RawRecord, Revision};
use super::selection::{Listed, Order, Selection};
use crate::cluster::{Clusters, Options, Session};
use crate::core::error::{Error, Result};

/// `--max-reply-size` is for tools. Whatever the store accepted has to be readable again.
const LARGEST_REPLY: usize = 1 << 30;

pub struct OpenSearch {
    session: Session,
    encryption: Encryption,
}

impl OpenSearch {
    /// Makes no connection. With a `cipher`, confidential records are encrypted as they are written.
    pub fn new(mut options: Options, cipher: Option<Cipher>) -> anyhow::Result<Self> {
        options.limits.reply_size = LARGEST_REPLY;
        let session = Clusters::new(options, BTreeMap::new())?.session(None, None);
        Ok(Self { session, encryption: Encryption::new(cipher) })
    }

    fn index(&self, collection: Collection) -> Index<'_> {
        Index::new(&self.session, collection.name())
    }

    fn operation(&self, collection: Collection, change: Change) -> Result<Operation> {
        Ok(match change {
            Change::Create(record) if id_in_url(&record.id).is_none() => {
                return Err(Error::bad_parameter("id", &record.id, "it cannot be stored"));
            }
            Change::Create(record) => Operation::Create(self.encryption.encode(collection, record)?),
            Change::Replace(record) => Operation::Replace(Document {
                revision: record.revision,
                source: self.encryption.encode(collection, record)?,
            }),
            Change::Delete(id) => Operation::Delete(id),
        })
    }
}

#[async_trait]
impl Store for OpenSearch {
    fn is_shared(&self) -> bool {
        true
    }

    async fn prepare(&self) -> Result<()> {
        self.encryption.check_key(&self.session).await?;
        for collection in Collection::ALL {
            migrate(&self.index(collection)).await?;
        }
        Ok(())
    }

    async fn read_one(&self, collection: Collection, id: &str) -> Result<Option<RawRecord>> {
        let document = self.index(collection).get(id).await?;
        document.map(|document| self.encryption.decode(collection, document)).transpose()
    }

    async fn read(&self, collection: Collection, ids: Vec<String>) -> Result<Vec<RawRecord>> {
        let documents = self.index(collection).get_all(&ids).await?;
        documents.into_iter().map(|document| self.encryption.decode(collection, document)).collect()
    }

    async fn list(&self, selection: &Selection) -> Result<Vec<Listed>> {
        let index = self.index(selection.collection);
        if selection.order != Order::ById || selection.created.is_some() || selection.owner.is_some() {
            migrate(&index).await?;
        }
        index.list(listing_search(selection)).await
    }

    async fn write(&self, collection: Collection, changes: Vec<Change>) -> Result<Vec<Option<Revision>>> {
        if collection.is_confidential() && !changes.iter().all(|change| matches!(change, Change::Delete(_))) {
            self.encryption.register_key(&self.session).await?;
        }
        let operations = changes.into_iter().map(|change| self.operation(collection, change));
        self.index(collection).write(&operations.collect::<Result<Vec<_>>>()?).await
    }
}

fn listing_search(selection: &Selection) -> Value {
    let mut filters = Vec::new();
    if let Some(parent) = &selection.parent {
        filters.push(json!({"term": {"parent": parent}}));
    }
    if let Some(owner) = &selection.owner {
        filters.push(match owner.to_stored() {
            Some(owner) => json!({"term": {"owner": owner}}),
            None => json!({"bool": {"must_not": {"exists": {"field": "owner"}}}}),
        });
    }
    if let Some(created) = &selection.created {
        filters.push(json!({"range": {"created": {"gte": created.start, "lt": created.end}}}));
    }
    // An empty index of the first release is never migrated, so it has no mapping for `created`.
    let by_time = |order| json!([{"created": {"order": order, "unmapped_type": "long"}}, {"id": order}]);
    let sort = match selection.order {
        Order::ById => json!(["id"]),
        Order::OldestFirst => by_time("asc"),
        Order::NewestFirst => by_time("desc"),
    };
    let mut search = json!({"query": {"bool": {"filter": filters}}, "sort": sort});
    if let Some(after) = &selection.after {
        search["search_after"] = match selection.order {
            Order::ById => json!([after.id]),
            Order::OldestFirst | Order::NewestFirst => json!([after.created, after.id]),
        };
    }
    search
}
