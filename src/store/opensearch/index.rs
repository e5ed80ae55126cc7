//! The requests to one index of the store. Only OpenSearch's own word counts as "not found", because
//! a proxy in front of it can answer 404 too.

use std::collections::HashMap;

use http::{Method, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::document::{Document, Hit, Source, mappings};
use crate::cluster::coverage::Shards;
use crate::cluster::{Body, Reply, Request, Session};
use crate::core::error::{Code, Error, Result};
use crate::expr::uri;
use crate::store::record::Revision;
use crate::store::selection::{LISTING_LENGTH, Listed, PAGE_BYTES, Position};

/// A document that does not say how large it is counts as this large, so that a page has only a few.
const UNKNOWN_BYTES: usize = PAGE_BYTES / 16;

/// OpenSearch refuses a longer ID.
const LONGEST_ID: usize = 512;

pub struct Index<'a> {
    session: &'a Session,
    alias: String,
}

pub enum Operation {
    Create(Source),
    Replace(Document),
    Delete(String),
}

#[derive(Deserialize)]
struct SearchReply<T> {
    timed_out: bool,
    _shards: Shards,
    hits: Hits<T>,
}

#[derive(Deserialize)]
struct Hits<T> {
    hits: Vec<T>,
}

#[derive(Deserialize)]
struct ListingHit {
    fields: ListingFields,
}

#[derive(Deserialize)]
struct ListingFields {
    id: [String; 1],
    created: Option<[i64; 1]>,
    bytes: Option<[usize; 1]>,
}

#[derive(Deserialize)]
struct BulkReply {
    items: Vec<BulkItem>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum BulkItem {
    Create(Outcome),
    Index(Outcome),
    Delete(Outcome),
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Outcome {
    status: u16,
    error: Option<Value>,
    _version: i64,
    _seq_no: i64,
    _primary_term: i64,
}

/// Returns the ID as a part of a URL, unless no document could be fetched by it.
pub fn id_in_url(id: &str) -> Option<String> {
    if id.len() > LONGEST_ID { None } else { uri::segment(id) }
}

impl<'a> Index<'a> {
    pub fn new(session: &'a Session, name: &str) -> Self {
        Self { session, alias: format!("masthand-{name}") }
    }

    pub async fn get(&self, id: &str) -> Result<Option<Document>> {
        let Some(id) = id_in_url(id) else { return Ok(None) };
        let reply = self.send(Request::get(format!("{}/_doc/{id}", self.alias))).await?;
        if reply.status == StatusCode::NOT_FOUND
            && reply.json::<Value>().is_ok_and(|body| body["found"] == false)
        {
            return Ok(None);
        }
        unless_index_is_missing::<Hit>(reply)?.map(Document::try_from).transpose()
    }

    /// Returns those of the documents that exist, in the order of `ids`.
    pub async fn get_all(&self, ids: &[String]) -> Result<Vec<Document>> {
        let search = json!({
            "query": {"ids": {"values": ids}},
            "size": ids.len(),
            "version": true,
            "seq_no_primary_term": true,
        });
        let mut found = HashMap::new();
        for hit in self.search::<Hit>(&search).await? {
            let document = Document::try_from(hit)?;
            found.insert(document.source.id.clone(), document);
        }
        Ok(ids.iter().filter_map(|id| found.remove(id)).collect())
    }

    /// Runs a search for the positions and sizes of documents. It reads none of their bodies.
    pub async fn list(&self, mut search: Value) -> Result<Vec<Listed>> {
        search["size"] = LISTING_LENGTH.into();
        search["track_total_hits"] = false.into();
        search["stored_fields"] = "_none_".into();
        search["docvalue_fields"] = json!(["id", "created", "bytes"]);
        let mut listing = Vec::new();
        for ListingHit { fields } in self.search(&search).await? {
            let [id] = fields.id;
            let [created] = fields.created.unwrap_or_default();
            let [bytes] = fields.bytes.unwrap_or([UNKNOWN_BYTES]);
            listing.push(Listed { position: Position { created, id }, bytes });
        }
        Ok(listing)
    }

    /// Asks the primary shard, because under segment replication a replica lags behind it.
    async fn search<T: DeserializeOwned>(&self, search: &Value) -> Result<Vec<T>> {
        let request = Request::post(format!("{}/_search?preference=_primary", self.alias), search);
        let Some(reply) = unless_index_is_missing::<SearchReply<T>>(self.send(request).await?)? else {
            return Ok(Vec::new());
        };
        reply._shards.require_all(reply.timed_out).map_err(store_failed)?;
        // The Security plugin can be set to answer a forbidden search in this way.
        if reply._shards.total == 0 {
            let message = format!(
                "No shard of [{}] was searched. Check the rights of the store's account.",
                self.alias
            );
            return Err(store_failed(Error::new(Code::StoreUnavailable, message)));
        }
        Ok(reply.hits.hits)
    }

    /// Returns each operation's new revision, or `None` if it had no effect.
    pub async fn write(&self, operations: &[Operation]) -> Result<Vec<Option<Revision>>> {
        let mut outcomes = self.bulk(operations).await?;
        let index_is_missing =
            outcomes.iter().all(|outcome| outcome.status == 404 && outcome.error.is_some());
        if index_is_missing {
            if !operations.iter().any(|operation| matches!(operation, Operation::Create(_))) {
                return Ok(vec![None; operations.len()]);
            }
            self.create().await?;
            outcomes = self.bulk(operations).await?;
        }
        outcomes.into_iter().map(Outcome::into_revision).collect()
    }

    async fn bulk(&self, operations: &[Operation]) -> Result<Vec<Outcome>> {
        // `require_alias` keeps the cluster from creating the index itself, with mappings of its own.
        let target = format!("{}/_bulk?refresh=true&require_alias=true", self.alias);
        let lines = operations.iter().map(Operation::to_lines).collect();
        let request = Request { body: Some(Body::Lines(lines)), ..Request::new(Method::POST, target, None) };
        let reply = self.send(request).await?.success().map_err(store_failed)?;
        let BulkReply { items } = reply.json().map_err(store_failed)?;
        if items.len() != operations.len() {
            return Err(store_failed(Error::new(
                Code::BadReply,
                "Its reply does not account for every write.",
            )));
        }
        let outcomes = items.into_iter().map(|item| match item {
            BulkItem::Create(outcome) | BulkItem::Index(outcome) | BulkItem::Delete(outcome) => outcome,
        });
        Ok(outcomes.collect())
    }

    async fn create(&self) -> Result<()> {
        let index = json!({
            "settings": {"number_of_shards": 1, "auto_expand_replicas": "0-2"},
            "mappings": mappings(),
            "aliases": {&self.alias: {}},
        });
        let request = Request::new(Method::PUT, format!("{}-1", self.alias), Some(&index));
        match self.send(request).await?.success() {
            Err(error) if error.code != Code::IndexExists => Err(store_failed(error)),
            _ => Ok(()),
        }
    }

    pub async fn update_mappings(&self) -> Result<()> {
        let request = Request::new(Method::PUT, format!("{}/_mapping", self.alias), Some(&mappings()));
        self.send(request).await?.success().map(drop).map_err(store_failed)
    }

    async fn send(&self, request: Request) -> Result<Reply> {
        let session = self.session.for_request();
        session.send(request).await.map_err(|error| store_failed(session.permit.discourage_retry(error)))
    }
}

impl Operation {
    fn to_lines(&self) -> String {
        match self {
            Self::Create(source) => format!("{}\n{}\n", json!({"create": {"_id": source.id}}), json!(source)),
            Self::Replace(Document { revision, source }) => {
                let condition = json!({"_id": source.id, "if_seq_no": revision.seq_no, "if_primary_term": revision.primary_term});
                format!("{}\n{}\n", json!({"index": condition}), json!(source))
            }
            Self::Delete(id) => format!("{}\n", json!({"delete": {"_id": id}})),
        }
    }
}

impl Outcome {
    fn into_revision(self) -> Result<Option<Revision>> {
        match (self.status, self.error) {
            (200 | 201, None) => Ok(Some(Revision {
                version: self._version,
                seq_no: self._seq_no,
                primary_term: self._primary_term,
            })),
            (404, None) | (409, _) => Ok(None),
            (status, error) => {
                let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
                let error = error.unwrap_or_default();
                let reason = error["reason"].as_str().unwrap_or("A write was refused without a reason.");
                Err(store_failed(Error::relayed(status, reason)))
            }
        }
    }
}

/// Parses a successful reply. An index is missing until the first record is written to it.
fn unless_index_is_missing<T: DeserializeOwned>(reply: Reply) -> Result<Option<T>> {
    match reply.success() {
        Err(error) if error.code == Code::IndexMissing => Ok(None),
        other => other.and_then(|reply| reply.json()).map(Some).map_err(store_failed),
    }
}

/// The store's refusals are not the caller's fault, so they must not reach the caller as a 403 or a 404.
fn store_failed(error: Error) -> Error {
    if error.status == StatusCode::PAYLOAD_TOO_LARGE {
        return Error::new(
            Code::TooLarge,
            "The record is larger than masthand's store accepts in one request.",
        );
    }
    let error = error.during("masthand's store failed");
    if error.status.is_client_error() && error.status != StatusCode::TOO_MANY_REQUESTS {
        return Error::new(Code::StoreUnavailable, error.message);
    }
    Error { code: Code::StoreUnavailable, ..error }
}
