//! The indexes that an analysis reads, as one caller sees them.

use serde_json::{Value, json};

use crate::cluster::Session;
use crate::core::error::{Error, Result};
use crate::core::gap::Notes;

pub struct Source<'a> {
    pub(super) session: &'a Session,
    /// The indexes as the caller named them, for messages.
    pub(super) name: String,
    /// The same as one escaped path segment.
    pub(super) segment: String,
}

impl<'a> Source<'a> {
    pub fn new(session: &'a Session, name: &str, segment: &str) -> Result<Self> {
        // An empty path would search every index.
        if segment.is_empty() {
            return Err(Error::bad_parameter("index", name, "expected at least one index"));
        }
        Ok(Self { session, name: name.to_owned(), segment: segment.to_owned() })
    }

    pub(super) async fn search(&self, body: &Value) -> Result<(Value, Notes)> {
        self.session.search_indexes(&format!("{}/_search", self.segment), body).await
    }

    /// Returns how many documents match, and adds what the search could not see to `notes`.
    pub(super) async fn count(&self, query: &Value, notes: &mut Notes) -> Result<u64> {
        let (reply, gaps) =
            self.search(&json!({"size": 0, "track_total_hits": true, "query": query})).await?;
        notes.append(gaps);
        Ok(reply["hits"]["total"]["value"].as_u64().unwrap_or(0))
    }
}
