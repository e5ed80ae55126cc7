//! Fetches log lines: all of them if they are few enough, and otherwise a random sample.

use serde_json::{Value, json};

use crate::cluster::Session;
use crate::core::error::Result;
use crate::core::gap::Notes;
use crate::expr::json::to_text;

pub struct Sample {
    /// Each hit's `_source`.
    pub documents: Vec<Value>,
    /// How many documents matched.
    pub total: u64,
    pub notes: Notes,
}

impl Sample {
    /// Unless `body` has a `sort` of its own, each match is equally likely to be drawn. The seed is
    /// fixed, so that asking twice gives one answer.
    pub async fn draw(cluster: &Session, target: &str, mut body: Value, size: usize) -> Result<Self> {
        let is_random = body.get("sort").is_none();
        if is_random {
            let query = body.get("query").cloned().unwrap_or_else(|| json!({"match_all": {}}));
            body["query"] = json!({"function_score": {"query": query, "random_score": {"seed": 1, "field": "_seq_no"}, "boost_mode": "replace"}});
        }
        body["size"] = size.into();
        body["track_total_hits"] = true.into();
        body["seq_no_primary_term"] = true.into();
        let (mut reply, notes) = cluster.search_indexes::<Value>(target, &body).await?;
        let mut hits: Vec<Value> = serde_json::from_value(reply["hits"]["hits"].take()).unwrap_or_default();
        if is_random {
            hits.sort_by_cached_key(|hit| (to_text(&hit["_index"]), hit["_seq_no"].as_u64()));
        }
        let documents = hits.into_iter().map(|mut hit| hit["_source"].take()).collect();
        Ok(Self { documents, total: reply["hits"]["total"]["value"].as_u64().unwrap_or(0), notes })
    }

    pub fn is_partial(&self) -> bool {
        self.total > self.documents.len() as u64
    }

    /// How many matches each document stands for.
    pub fn weight(&self) -> f64 {
        self.total as f64 / self.documents.len().max(1) as f64
    }

    pub fn texts(&self, field: &str) -> Vec<String> {
        self.documents.iter().filter_map(|document| text_at(document, field)).collect()
    }
}

/// A field's value. The dots of its name may be nesting or part of a key.
pub fn text_at(document: &Value, field: &str) -> Option<String> {
    let nested = || {
        field.match_indices('.').find_map(|(dot, _)| text_at(document.get(&field[..dot])?, &field[dot + 1..]))
    };
    document.get(field).filter(|value| !value.is_null()).map(to_text).or_else(nested)
}
