//! The session through which facts are read, with the deadline that they share.

use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio::time::Instant;

use crate::cluster::{Request, Session};
use crate::core::error::{Code, Error, Result};
use crate::expr::uri;

/// OpenSearch refuses a request line over 4 KB.
const LONGEST_LIST: usize = 3000;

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

    /// Returns the parameter that keeps one silent node from costing the answers of all the others.
    pub fn node_timeout(&self) -> String {
        format!("timeout={}ms", (self.allowed.as_millis() / 5).max(1))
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
