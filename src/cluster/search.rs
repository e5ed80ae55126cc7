//! Searches that fail, rather than shrink, when part of the data was not searched.

use http::StatusCode;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Request, Session, reply};
use crate::error::{Error, Result};

/// The furthest that `from` and `size` reach by OpenSearch's default.
pub const MAX_WINDOW: u32 = 10_000;

/// What a tool found: one page, the true total, and what the reader should know about both.
#[derive(Debug)]
pub struct Found<T> {
    pub total: u64,
    pub items: Vec<T>,
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Copy)]
pub struct Page {
    pub from: u32,
    pub size: u32,
}

#[derive(Debug, Clone, Copy)]
pub struct Sort {
    pub field: &'static str,
    /// The field's type, so that an index without the field does not fail the search.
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

pub struct Hits<T> {
    pub total: u64,
    pub hits: Vec<Hit<T>>,
    pub shards: u32,
    pub aggregations: Value,
}

#[derive(Deserialize)]
pub struct Hit<T> {
    #[serde(rename = "_id")]
    pub id: String,
    #[serde(rename = "_version")]
    pub version: Option<i64>,
    #[serde(rename = "_source")]
    pub source: T,
    #[serde(default)]
    pub sort: Vec<Value>,
}

impl<T> Hits<T> {
    pub fn none() -> Self {
        Self { total: 0, hits: Vec::new(), shards: 0, aggregations: Value::Null }
    }
}

#[derive(Deserialize)]
struct SearchReply<T> {
    timed_out: bool,
    _shards: Shards,
    hits: HitList<T>,
    #[serde(default)]
    aggregations: Value,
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

#[derive(Deserialize)]
pub struct Shards {
    pub total: u32,
    successful: u32,
    #[serde(default)]
    failures: Vec<Value>,
}

impl Shards {
    /// A lost shard is counted as neither successful nor failed, so `failed` cannot be relied on.
    pub fn require_all(&self, timed_out: bool) -> Result<()> {
        if timed_out {
            let message = "The search timed out inside the cluster, so its answer is incomplete. \
                           Narrow it, or raise search.default_search_timeout.";
            return Err(Error::new(StatusCode::GATEWAY_TIMEOUT, "timeout_exception", message));
        }
        if self.successful >= self.total {
            return Ok(());
        }
        let shortfall = format!(
            "Only {} of {} shards answered, so the answer is incomplete",
            self.successful, self.total
        );
        let Some(cause) = self.failures.first().map(|failure| &failure["reason"]) else {
            let message = format!("{shortfall}. GET _cluster/allocation/explain says why a shard is lost.");
            return Err(Error::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "no_shard_available_action_exception",
                message,
            ));
        };
        let callers_fault =
            cause["type"] == "query_shard_exception" || cause["type"] == "illegal_argument_exception";
        let status = if callers_fault { StatusCode::BAD_REQUEST } else { StatusCode::SERVICE_UNAVAILABLE };
        Err(reply::from_cause(status, cause).during(shortfall))
    }
}

impl Session {
    pub async fn search<T: DeserializeOwned>(&self, target: &str, body: &Value) -> Result<Hits<T>> {
        let reply: SearchReply<T> = self.fetch(Request::post(target, body)).await?;
        reply._shards.require_all(reply.timed_out)?;
        let SearchReply { _shards: shards, hits, aggregations, .. } = reply;
        Ok(Hits { total: hits.total.value, hits: hits.hits, shards: shards.total, aggregations })
    }
}
