//! How many of all that was found have each value of a field, as the cluster counts them.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

use crate::expr::json::to_text;

const LISTED: usize = 10;
const OTHERS: &str = "(others)";

#[derive(Debug, Default, Serialize)]
pub struct Counts(IndexMap<String, IndexMap<String, u64>>);

/// Each pair is a name for the counts, and the field to count by.
pub(super) fn aggregations(fields: &[(&str, &str)]) -> Value {
    fields.iter().map(|(name, field)| (*name, json!({"terms": {"field": field, "size": 500}}))).collect()
}

impl Counts {
    /// Adds up the [`aggregations`] of several searches, and keeps the most frequent values.
    pub(super) fn of<'a>(
        replies: impl IntoIterator<Item = &'a Value>,
        label: impl Fn(String) -> String,
    ) -> Self {
        let mut all = Self::default();
        for (name, terms) in replies.into_iter().filter_map(Value::as_object).flatten() {
            let counts = all.0.entry(name.clone()).or_default();
            for bucket in terms["buckets"].as_array().into_iter().flatten() {
                *counts.entry(label(to_text(&bucket["key"]))).or_default() +=
                    bucket["doc_count"].as_u64().unwrap_or(0);
            }
            *counts.entry(OTHERS.to_owned()).or_default() +=
                terms["sum_other_doc_count"].as_u64().unwrap_or(0);
        }
        for counts in all.0.values_mut() {
            let uncounted = counts.shift_remove(OTHERS).unwrap_or(0);
            counts.sort_by(|_, a, _, b| b.cmp(a));
            let unlisted: u64 = counts.drain(LISTED.min(counts.len())..).map(|(_, count)| count).sum();
            let others = uncounted + unlisted;
            if others > 0 {
                counts.insert(OTHERS.to_owned(), others);
            }
        }
        all
    }

    /// Returns the values of one field with their counts, the most frequent first.
    pub fn by(&self, name: &str) -> impl Iterator<Item = (&String, &u64)> {
        self.0.get(name).into_iter().flatten()
    }

    pub fn is_empty(&self) -> bool {
        self.0.values().all(IndexMap::is_empty)
    }
}
