//! Says why a search found nothing, so that a slip in a filter is not taken for a quiet index.

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::fields::{ANALYSED_TYPES, Fields, ValueType};
use super::query_fields::{Comparison, QueryFields};
use super::source::Source;
use crate::core::error::{Error, Result, excerpt};
use crate::core::gap::Notes;
use crate::expr::json::to_text;

/// A note tells of this many fields at most, however many a filter names.
const MOST_FIELDS: usize = 3;
const MOST_VALUES: usize = 8;
/// Each shard looks at this many documents for examples of a field's values.
const DOCUMENTS_FOR_EXAMPLES: usize = 10_000;

/// A caller's filter, held against the fields that the indexes have.
pub struct FilterCheck<'a> {
    /// Messages call the filter this: `filter` or `query`.
    pub noun: &'static str,
    pub named: QueryFields,
    pub fields: &'a Fields,
}

impl FilterCheck<'_> {
    /// Returns a sentence for each field that the filter names and the indexes lack.
    pub fn missing_fields(&self) -> Vec<String> {
        let missing = self.named.keys().filter(|name| !self.fields.has(name)).take(MOST_FIELDS);
        let sentence = |name: &String| {
            let suggestion = self.fields.suggest(name);
            format!(
                "The {} names the field [{}], which the index does not have. {suggestion}",
                self.noun,
                excerpt(name)
            )
        };
        missing.map(sentence).collect()
    }

    /// Fails if a filter that matched none of so many documents names a missing field, because its
    /// empty answer then says nothing about the logs.
    pub fn require_fields(&self, documents: u64) -> Result<()> {
        let missing = self.missing_fields().join(" ");
        if missing.is_empty() || documents == 0 {
            return Ok(());
        }
        Err(Error::invalid(format!("The {} matched none of {documents} documents. {missing}", self.noun)))
    }

    /// Says that the filter matched none of the `documents` that `among` finds in `place`, and what
    /// its fields hold there.
    pub async fn explain(
        &self,
        source: &Source<'_>,
        among: &Value,
        documents: u64,
        place: &str,
    ) -> Result<Notes> {
        let countable = self.named.keys().filter_map(|name| self.fields.countable(name));
        let labels: Vec<_> =
            countable.filter(|field| field.value_type == ValueType::Label).take(MOST_FIELDS).collect();
        let mut aggregations = Map::new();
        for (position, field) in labels.iter().enumerate() {
            let terms = json!({"field": field.counted_as, "size": MOST_VALUES, "execution_hint": "map"});
            aggregations.insert(position.to_string(), json!({"terms": terms}));
        }
        let body = json!({"size": 0, "query": among, "terminate_after": DOCUMENTS_FOR_EXAMPLES, "aggs": aggregations});
        let (reply, mut notes) = source.search(&body).await?;

        let mut sentences =
            vec![format!("The {} matched none of the {documents} documents in {place}.", self.noun)];
        for (position, field) in labels.iter().enumerate() {
            let buckets =
                reply["aggregations"][position.to_string()]["buckets"].as_array().into_iter().flatten();
            let values: Vec<_> = buckets
                .map(|bucket| to_text(bucket.get("key_as_string").unwrap_or(&bucket["key"])))
                .collect();
            if !values.is_empty() {
                sentences.push(format!(
                    "Values of [{}] there include [{}].",
                    field.name,
                    excerpt(&values.join(", "))
                ));
            }
        }
        let is_exact_on_text = |(name, comparison): &(&String, &Comparison)| {
            **comparison == Comparison::Exact && self.fields.has_type(name, ANALYSED_TYPES)
        };
        if let Some((name, _)) = self.named.iter().find(is_exact_on_text) {
            sentences.push(format!(
                "The field [{name}] is text, which is usually indexed as lower-case words, so try [match_phrase] on it."
            ));
        }
        notes.hint(sentences.join(" "));
        Ok(notes)
    }
}

/// Returns a sentence on when the indexes' first and last documents are from. It tells an index that
/// fell silent from a range or a time field that was mistaken.
pub async fn time_span(source: &Source<'_>, time_field: &str, notes: &mut Notes) -> Result<String> {
    let field = json!({"field": time_field});
    let (reply, gaps) =
        source.search(&json!({"size": 0, "aggs": {"min": {"min": field}, "max": {"max": field}}})).await?;
    notes.append(gaps);
    let time =
        |end: &str| Timestamp::from_millisecond(reply["aggregations"][end]["value"].as_f64()? as i64).ok();
    Ok(match time("min").zip(time("max")) {
        Some((first, last)) => {
            format!("By [{time_field}], the index has documents from {first:.0} to {last:.0}.")
        }
        None => format!("No document of the index has a time in [{time_field}]."),
    })
}
