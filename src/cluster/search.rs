//! Searches that fail, rather than shrink, when part of the data was not searched.

use http::StatusCode;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::counts::Counts;
use super::facts::Reading;
use super::watched::IndexState;
use super::{Request, Session, reply};
use crate::error::{Error, Result, excerpt};

/// The furthest that `from` and `size` reach by OpenSearch's default.
pub const MAX_WINDOW: u32 = 10_000;

/// What a tool found: one page, the true total, and what the reader should know about both.
#[derive(Debug)]
pub struct Found<T> {
    pub total: u64,
    pub items: Vec<T>,
    pub notes: Vec<String>,
    /// Empty unless they were asked for.
    pub counts: Counts,
}

impl<T> Found<T> {
    pub fn whole(items: Vec<T>, notes: Vec<String>) -> Self {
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
    /// The hits of a search that was meant to fetch everything.
    pub fn require_whole(self, what: &str) -> Result<Vec<Hit<T>>> {
        if self.total > self.hits.len() as u64 {
            return Err(Error::invalid(format!(
                "there are {} {what}, and masthand reads at most {MAX_WINDOW}",
                self.total
            )));
        }
        Ok(self.hits)
    }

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
    /// The whole reply of a search that missed nothing, and how many shards it covered.
    pub async fn search_completely(&self, target: &str, body: &Value) -> Result<(Value, u32)> {
        #[derive(Deserialize)]
        struct Coverage {
            timed_out: bool,
            _shards: Shards,
        }
        let reply = self.send(Request::post(target, body)).await?.success()?;
        let Coverage { timed_out, _shards: shards } = reply.json()?;
        shards.require_all(timed_out)?;
        Ok((reply.json()?, shards.total))
    }

    /// A search that the caller wrote: the whole reply, and notes on why it may be empty.
    pub async fn search_indexes(&self, target: &str, body: &Value) -> Result<(Value, Vec<String>)> {
        let (reply, shards) = self.search_completely(target, body).await?;
        let mut notes = self.notes_on_index_lists().await?;
        notes.extend(self.notes_on_skipped_indexes(target, shards).await);
        if shards > 0
            && target.starts_with('.')
            && reply["hits"]["total"]["value"] == 0
            && self.identity().await?.is_secured()
        {
            notes.push(
                "If this is a system index, the Security plugin hides its documents from searches."
                    .to_owned(),
            );
        }
        Ok((reply, notes))
    }

    /// A pattern passes over closed indexes without a word. `target` starts with the indexes searched.
    pub async fn notes_on_skipped_indexes(&self, target: &str, shards: u32) -> Vec<String> {
        let mut notes = Vec::from_iter(
            (shards == 0).then(|| "No open index that the caller can search has that name.".to_owned()),
        );
        let indexes = target.split('/').next().filter(|first| !first.starts_with('_')).unwrap_or("*");
        if indexes.contains('*')
            && let Ok(states) = Reading::new(self).index_states(indexes).await
        {
            let closed = states.iter().filter(|(name, state)| {
                matches!(state, IndexState::Closed) && (indexes.contains('.') || !name.starts_with('.'))
            });
            let names = closed.map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
            notes.extend(
                (!names.is_empty())
                    .then(|| format!("Closed indexes were not searched: [{}].", excerpt(&names))),
            );
        }
        notes
    }

    pub async fn search<T: DeserializeOwned>(&self, target: &str, body: &Value) -> Result<Hits<T>> {
        let reply: SearchReply<T> = self.fetch(Request::post(target, body)).await?;
        reply._shards.require_all(reply.timed_out)?;
        let SearchReply { _shards: shards, hits, aggregations, .. } = reply;
        Ok(Hits { total: hits.total.value, hits: hits.hits, shards: shards.total, aggregations })
    }
}
