//! The session through which facts are read, with the deadline that they share.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::sample::OWN_SEARCHES;
use crate::cluster::{Body, Request, Session};
use crate::core::error::{Code, Error, Result};
use crate::expr::uri;

/// OpenSearch refuses a request line over 4 KB.
const LONGEST_LIST: usize = 3000;
/// Of the many requests that a long list of names takes, this many are under way together.
pub const REQUESTS_AT_ONCE: usize = 4;

pub struct Probe {
    pub session: Session,
    allowed: Duration,
    deadline: Instant,
}

impl Probe {
    pub fn new(session: &Session, allowed: Duration) -> Self {
        Self { session: session.failing_over_within(allowed), allowed, deadline: Instant::now() + allowed }
    }

    pub async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::time::timeout_at(self.deadline, Box::pin(work)).await.unwrap_or_else(|_| {
            Err(Error::new(Code::Timeout, format!("The cluster gave no answer within {:?}.", self.allowed)))
        })
    }

    pub async fn get<T: DeserializeOwned>(&self, target: impl Into<String>) -> Result<T> {
        self.in_time(self.session.fetch(Request::get(target))).await
    }

    /// Does the same for a type that takes no more memory than its JSON does.
    pub async fn get_large<T: DeserializeOwned>(&self, target: impl Into<String>) -> Result<T> {
        self.in_time(self.session.fetch_summary(Request::get(target))).await
    }

    /// Whether it is still worth beginning one of many reads, of which not all are needed.
    pub fn has_time(&self) -> bool {
        Instant::now() + self.allowed / 3 < self.deadline
    }

    /// Sends each body to its indexes, all in one request. A search that failed on any shard gives `None`.
    pub async fn search_each(&self, searches: Vec<(Vec<&str>, Value)>) -> Result<Vec<Option<Value>>> {
        if searches.is_empty() {
            return Ok(Vec::new());
        }
        let mut lines = String::new();
        for (indexes, mut body) in searches {
            body["stats"] = json!([OWN_SEARCHES]);
            lines += &format!("{}\n{body}\n", json!({"index": indexes, "ignore_unavailable": true}));
        }
        // The default would let these take every search thread of a small cluster at once.
        let request = Request::new(http::Method::POST, "_msearch?max_concurrent_searches=2", None);
        let mut reply: Value =
            self.in_time(self.session.fetch(Request { body: Some(Body::Lines(lines)), ..request })).await?;
        let responses = reply.get_mut("responses").and_then(Value::as_array_mut).map(std::mem::take);
        let responses =
            responses.ok_or_else(|| Error::new(Code::BadReply, "The reply to _msearch has no responses."))?;
        Ok(responses
            .into_iter()
            .map(|one| Some(one).filter(|one| one["_shards"]["failed"] == 0 && one["timed_out"] != true))
            .collect())
    }

    /// Returns the parameter that keeps one silent node from costing the answers of all the others.
    pub fn node_timeout(&self) -> String {
        self.node_timeout_of(0.2)
    }

    /// `share` is the part of the whole deadline that each node gets.
    pub fn node_timeout_of(&self, share: f64) -> String {
        format!("timeout={}ms", self.allowed.mul_f64(share).as_millis().max(1))
    }
}

/// Joins names into as few comma-separated path segments as fit in a request line each.
pub fn name_lists<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut lists: Vec<String> = Vec::new();
    for name in names.into_iter().filter_map(uri::segment) {
        match lists.last_mut() {
            Some(list) if list.len() + name.len() < LONGEST_LIST => list.extend([",", &name]),
            _ => lists.push(name),
        }
    }
    lists
}
