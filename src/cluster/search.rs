//! Searches of masthand's own making, which fail rather than shrink when part of the data was not searched.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::counts::Counts;
use super::coverage::{RemoteClusters, Shards};
use super::request::Request;
use super::session::Session;
use crate::core::error::{Error, Result};
use crate::core::gap::{Gap, Notes};

/// The furthest that `from` and `size` reach by OpenSearch's default.
pub const MAX_WINDOW: u32 = 10_000;

/// What a read found: one page, the true total, and what the reader should know about both.
#[derive(Debug)]
pub struct Found<T> {
    pub total: u64,
    pub items: Vec<T>,
    pub notes: Notes,
    /// The counts are empty unless they were asked for.
    pub counts: Counts,
}

impl<T> Found<T> {
    pub fn whole(items: Vec<T>, notes: Notes) -> Self {
        Self { total: items.len() as u64, items, notes, counts: Counts::default() }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Page {
    pub from: u32,
    pub size: u32,
}

impl Page {
    pub fn of<T>(self, all: Vec<T>) -> Vec<T> {
        all.into_iter().skip(self.from as usize).take(self.size as usize).collect()
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Sort {
    pub field: &'static str,
    /// The field's type, which keeps an index without the field from failing the search.
    pub kind: &'static str,
    pub descending: bool,
}

impl Sort {
    pub fn order(&self) -> &'static str {
        if self.descending { "desc" } else { "asc" }
    }

    pub fn to_json(self) -> Value {
        serde_json::json!({self.field: {"order": self.order(), "unmapped_type": self.kind}})
    }
}

pub struct Hits<T, Aggregations = Value> {
    pub total: u64,
    pub hits: Vec<Hit<T>>,
    /// How many shards were searched. With none, the search says nothing about any document.
    pub shards: u32,
    pub aggregations: Aggregations,
}

#[derive(Deserialize)]
pub struct Hit<T> {
    #[serde(rename = "_id")]
    pub id: String,
    #[serde(rename = "_version")]
    pub version: Option<i64>,
    #[serde(rename = "_seq_no")]
    pub seq_no: Option<i64>,
    #[serde(rename = "_primary_term")]
    pub primary_term: Option<i64>,
    #[serde(rename = "_score")]
    pub score: Option<f64>,
    #[serde(rename = "_source")]
    pub source: T,
    #[serde(default)]
    pub sort: Vec<Value>,
}

impl<T> Hits<T> {
    /// Returns the hits of a search that was meant to fetch everything, or fails if it could not.
    pub fn require_whole(self, what: &str) -> Result<Vec<Hit<T>>> {
        if self.total > self.hits.len() as u64 {
            let message = format!("there are {} {what}, and masthand reads at most {MAX_WINDOW}", self.total);
            return Err(Error::invalid(message));
        }
        Ok(self.hits)
    }

    pub fn none() -> Self {
        Self { total: 0, hits: Vec::new(), shards: 0, aggregations: Value::Null }
    }
}

/// The reply to a `top_hits` aggregation.
#[derive(Deserialize)]
pub(super) struct TopHits<T> {
    hits: HitList<T>,
}

impl<T> TopHits<T> {
    pub fn into_hits(self) -> Vec<Hit<T>> {
        self.hits.hits
    }
}

#[derive(Deserialize)]
struct SearchReply<T, Aggregations> {
    timed_out: bool,
    _shards: Shards,
    _clusters: Option<RemoteClusters>,
    hits: HitList<T>,
    aggregations: Option<Aggregations>,
}

#[derive(Deserialize)]
struct HitList<T> {
    total: Total,
    #[serde(default = "Vec::new")]
    hits: Vec<Hit<T>>,
}

#[derive(Deserialize)]
struct Total {
    value: u64,
}

impl Session {
    pub async fn search<T: DeserializeOwned>(&self, target: &str, body: &Value) -> Result<Hits<T>> {
        let Hits { total, hits, shards, aggregations } = self.aggregate(target, body).await?;
        Ok(Hits { total, hits, shards, aggregations: aggregations.unwrap_or_default() })
    }

    /// Does the same with aggregations of a known shape. A search of no shards has none.
    pub(super) async fn aggregate<T: DeserializeOwned, Aggregations: DeserializeOwned>(
        &self,
        target: &str,
        body: &Value,
    ) -> Result<Hits<T, Option<Aggregations>>> {
        self.fetch::<SearchReply<T, Aggregations>>(Request::post(target, body)).await?.into_hits()
    }

    /// Searches although shards are lost. The caller has to know which they are, and to account for them.
    pub(super) async fn search_remaining_shards<T: DeserializeOwned>(
        &self,
        target: &str,
        body: &Value,
    ) -> Result<Hits<T>> {
        let mut reply: SearchReply<T, Value> = self.fetch(Request::post(target, body)).await?;
        reply._shards.successful = reply._shards.total.saturating_sub(reply._shards.failed);
        let Hits { total, hits, shards, aggregations } = reply.into_hits()?;
        Ok(Hits { total, hits, shards, aggregations: aggregations.unwrap_or_default() })
    }
}

impl<T, Aggregations> SearchReply<T, Aggregations> {
    fn into_hits(self) -> Result<Hits<T, Option<Aggregations>>> {
        let Self { timed_out, _shards: shards, _clusters: clusters, hits, aggregations } = self;
        shards.require_all(timed_out)?;
        if let Some(Gap::Unread(error)) = clusters.and_then(|clusters| clusters.gap()) {
            return Err(error);
        }
        Ok(Hits { total: hits.total.value, hits: hits.hits, shards: shards.total, aggregations })
    }
}
