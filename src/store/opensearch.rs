//! The store for replicas: one index for each collection, on any OpenSearch cluster.

use crate::core::owner::Owner;
use async_trait::async_trait;
use http::{Method, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Collection, Record, Revision, Store};
use crate::cluster::{Reply, Request, Session};
use crate::core::error::{Code, Error, Result};
use crate::expr::uri;

/// Kept in each document, so that a release can tell what a newer one wrote.
const FORMAT: u32 = 1;

pub struct OpenSearch(pub Session);

#[derive(Serialize, Deserialize)]
struct Source {
    format: u32,
    id: String,
    parent: Option<String>,
    owner: Option<String>,
    created: i64,
    /// JSON as text, which the cluster neither maps nor reorders.
    body: String,
}

#[derive(Deserialize)]
struct Stored {
    #[serde(flatten)]
    written: Written,
    _source: Value,
}

#[derive(Deserialize)]
struct Written {
    _version: i64,
    _seq_no: i64,
    _primary_term: i64,
}

impl From<Written> for Revision {
    fn from(written: Written) -> Self {
        Self { version: written._version, seq_no: written._seq_no, primary_term: written._primary_term }
    }
}

impl TryFrom<Stored> for Record {
    type Error = Error;

    fn try_from(stored: Stored) -> Result<Self> {
        if stored._source["format"].as_u64() > Some(FORMAT.into()) {
            return Err(Error::internal(
                "The store holds a record from a newer masthand. Upgrade this replica.",
            ));
        }
        let unreadable = |error| Error::internal(format!("A stored record cannot be read: {error}"));
        let Source { id, parent, owner, created, body, .. } =
            serde_json::from_value(stored._source).map_err(unreadable)?;
        Ok(Self {
            id,
            parent,
            owner: Owner::from_stored(owner.as_deref()),
            created,
            revision: stored.written.into(),
            body: serde_json::from_str(&body).map_err(unreadable)?,
        })
    }
}

fn alias(collection: Collection) -> String {
    format!("masthand-{}", collection.name())
}

/// The store's failures are never the caller's fault, whatever their status.
fn store_failed(error: Error) -> Error {
    let status = if error.status.is_client_error() && error.status != StatusCode::TOO_MANY_REQUESTS {
        StatusCode::SERVICE_UNAVAILABLE
    } else {
        error.status
    };
    Error { status, challenge: None, ..error.during("masthand's store failed") }
}

impl OpenSearch {
    async fn send(&self, method: Method, target: String, body: Option<&Value>) -> Result<Reply> {
        let session = self.0.for_request();
        session
            .send(Request::new(method, target, body))
            .await
            .map_err(|error| store_failed(session.permit.discourage_retry(error)))
    }

    /// `None` for an ID that no record can have.
    fn document(collection: Collection, id: &str) -> Option<String> {
        Some(format!("{}/_doc/{}", alias(collection), uri::segment(id).filter(|_| id.len() <= 512)?))
    }

    /// `None` if the condition does not hold. `require_alias` keeps the cluster from making the
    /// index itself, with a mapping of its own.
    async fn put(
        &self,
        collection: Collection,
        record: &Record,
        condition: &str,
    ) -> Result<Option<Revision>> {
        let Record { id, parent, owner, created, .. } = record.clone();
        let document = Self::document(collection, &id)
            .ok_or_else(|| Error::bad_parameter("id", &id, "it cannot be stored"))?;
        let source = json!(Source {
            format: FORMAT,
            id,
            parent,
            owner: owner.to_stored(),
            created,
            body: record.body.to_string()
        });
        let put = || {
            self.send(
                Method::PUT,
                format!("{document}?{condition}&refresh=true&require_alias=true"),
                Some(&source),
            )
        };
        let mut reply = put().await?;
        if reply.status == StatusCode::NOT_FOUND {
            self.create_index(collection).await?;
            reply = put().await?;
        }
        if reply.status == StatusCode::CONFLICT { Ok(None) } else { revision(reply).map(Some) }
    }

    async fn create_index(&self, collection: Collection) -> Result<()> {
        let keyword = json!({"type": "keyword"});
        let index = json!({
            "settings": {"number_of_shards": 1, "auto_expand_replicas": "0-2"},
            "mappings": {"dynamic": false, "properties": {"id": keyword, "parent": keyword}},
            "aliases": {alias(collection): {}},
        });
        match self.send(Method::PUT, format!("{}-{FORMAT}", alias(collection)), Some(&index)).await?.success()
        {
            Err(error) if error.code != Code::IndexExists => Err(store_failed(error)),
            _ => Ok(()),
        }
    }
}

fn revision(reply: Reply) -> Result<Revision> {
    reply.success().and_then(|reply| reply.json::<Written>()).map(Revision::from).map_err(store_failed)
}

#[async_trait]
impl Store for OpenSearch {
    fn is_shared(&self) -> bool {
        true
    }

    async fn get(&self, collection: Collection, id: &str) -> Result<Option<Record>> {
        let Some(document) = Self::document(collection, id) else { return Ok(None) };
        let reply = self.send(Method::GET, document, None).await?;
        if reply.status == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        reply.success().and_then(|reply| reply.json::<Stored>()).map_err(store_failed)?.try_into().map(Some)
    }

    async fn create(&self, collection: Collection, record: &Record) -> Result<Option<Revision>> {
        self.put(collection, record, "op_type=create").await
    }

    async fn replace(&self, collection: Collection, record: &Record) -> Result<Option<Revision>> {
        let Revision { seq_no, primary_term, .. } = record.revision;
        self.put(collection, record, &format!("if_seq_no={seq_no}&if_primary_term={primary_term}")).await
    }

    async fn delete(&self, collection: Collection, id: &str) -> Result<Option<Revision>> {
        let Some(document) = Self::document(collection, id) else { return Ok(None) };
        let reply = self.send(Method::DELETE, format!("{document}?refresh=true"), None).await?;
        if reply.status == StatusCode::NOT_FOUND { Ok(None) } else { revision(reply).map(Some) }
    }

    async fn delete_children(&self, collection: Collection, parent: &str) -> Result<()> {
        let target = format!(
            "{}/_delete_by_query?refresh=true&conflicts=proceed&ignore_unavailable=true",
            alias(collection)
        );
        let query = json!({"query": {"term": {"parent": parent}}});
        self.send(Method::POST, target, Some(&query)).await?.success().map(drop).map_err(store_failed)
    }

    async fn scan(&self, collection: Collection, parent: Option<&str>, after: &str) -> Result<Vec<Record>> {
        let query = parent.map_or(json!({"match_all": {}}), |parent| json!({"term": {"parent": parent}}));
        let body = json!({"query": query, "sort": "id", "search_after": [after], "size": 200, "version": true, "seq_no_primary_term": true});
        let reply = self
            .0
            .for_request()
            .search_indexes::<Value>(&format!("{}/_search", alias(collection)), &body)
            .await;
        let mut reply = match reply {
            Err(error) if error.code == Code::IndexMissing => return Ok(Vec::new()),
            other => other.map_err(store_failed)?.0,
        };
        let hits: Vec<Stored> = serde_json::from_value(reply["hits"]["hits"].take())
            .map_err(|error| Error::internal(error.to_string()))?;
        hits.into_iter().map(Record::try_from).collect()
    }
}
