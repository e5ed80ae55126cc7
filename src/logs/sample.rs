//! Fetches documents: all that match if they are few enough, and otherwise a random sample.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::source::Source;
use crate::core::error::Result;
use crate::core::gap::Notes;
use crate::expr::json::to_text;
use crate::time::TimeRange;

pub struct Sample {
    /// These are the hits' `_source`s.
    pub documents: Vec<Value>,
    /// This many documents matched.
    pub total: u64,
    pub notes: Notes,
}

impl Sample {
    /// Unless `body` has a `sort` of its own, each match is equally likely to be drawn. The seed is
    /// fixed, so that asking twice gives one answer.
    pub async fn draw(source: &Source<'_>, mut body: Value, size: usize) -> Result<Self> {
        let is_random = body.get("sort").is_none();
        if is_random {
            let query = body.get("query").cloned().unwrap_or_else(|| json!({"match_all": {}}));
            let random = json!({"seed": 1, "field": "_seq_no"});
            body["query"] =
                json!({"function_score": {"query": query, "random_score": random, "boost_mode": "replace"}});
        }
        body["size"] = size.into();
        body["track_total_hits"] = true.into();
        body["seq_no_primary_term"] = true.into();
        let (mut reply, notes) = source.search(&body).await?;
        let mut hits = match reply.pointer_mut("/hits/hits").map(Value::take) {
            Some(Value::Array(hits)) => hits,
            _ => Vec::new(),
        };
        if is_random {
            hits.sort_by_cached_key(|hit| (to_text(&hit["_index"]), hit["_seq_no"].as_u64()));
        }
        let documents =
            hits.iter_mut().map(|hit| hit.get_mut("_source").map(Value::take).unwrap_or_default()).collect();
        Ok(Self { documents, total: reply["hits"]["total"]["value"].as_u64().unwrap_or(0), notes })
    }

    pub fn is_partial(&self) -> bool {
        self.total > self.documents.len() as u64
    }

    /// Returns how many matches each document stands for.
    pub fn weight(&self) -> f64 {
        self.total.max(1) as f64 / self.documents.len().max(1) as f64
    }

    pub fn texts(&self, field: &str) -> Vec<String> {
        self.documents.iter().filter_map(|document| text_at(document, field)).collect()
    }

    /// Returns the top-level field that holds the most text. Times do not count, because one can be
    /// longer than a short message.
    pub fn wordiest_field(&self) -> Option<String> {
        let mut lengths: IndexMap<&String, usize> = IndexMap::new();
        for (name, value) in self.documents.iter().filter_map(Value::as_object).flatten() {
            if let Some(text) = value.as_str().filter(|text| text.parse::<TimeRange>().is_err()) {
                *lengths.entry(name).or_default() += text.len();
            }
        }
        lengths.into_iter().max_by_key(|(_, length)| *length).map(|(name, _)| name.clone())
    }
}

/// Returns a field's value. The dots of its name may be nesting or part of a key.
pub fn text_at(document: &Value, field: &str) -> Option<String> {
    if let Some(value) = document.get(field).filter(|value| !value.is_null()) {
        return Some(to_text(value));
    }
    field.match_indices('.').find_map(|(dot, _)| text_at(document.get(&field[..dot])?, &field[dot + 1..]))
}
