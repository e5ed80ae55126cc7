//! `terms` aggregations, which count the matching documents by a field's values.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::clause::{object, only_options, scalar};
use super::field::{Field, Kind, Scalar};
use super::{Document, Mapping, Refusal, count};

const MAX_AGGREGATIONS: usize = 32;

pub struct Terms {
    name: String,
    field: Field,
    size: usize,
    by_key: bool,
    descending: bool,
}

/// How many documents have each value, for each aggregation of a search.
#[derive(Default)]
pub struct Tally(Vec<HashMap<String, (Scalar, u64)>>);

pub fn parse(aggregations: &Value, mapping: Mapping) -> Result<Vec<Terms>, Refusal> {
    let named = object("aggs", aggregations)?;
    if named.len() > MAX_AGGREGATIONS {
        return Err(Refusal::Value(format!("A search may have at most {MAX_AGGREGATIONS} aggregations")));
    }
    named.iter().map(|(name, spec)| Terms::parse(name, spec, mapping)).collect()
}

impl Terms {
    fn parse(name: &str, spec: &Value, mapping: Mapping) -> Result<Self, Refusal> {
        only_options("aggs", spec, &["terms"])?;
        let terms = &spec["terms"];
        only_options("terms", terms, &["field", "size", "order"])?;
        let field_name = scalar("field", &terms["field"])?;
        let field = Field::new(&field_name, mapping);
        if field.kind == Some(Kind::Text) {
            return Err(Refusal::Value(format!(
                "Text fields cannot be aggregated on: [{field_name}]. Use a keyword field, such as name.keyword."
            )));
        }
        let by_count = json!({"_count": "desc"});
        let order = terms.get("order").unwrap_or(&by_count);
        only_options("order", order, &["_count", "_key"])?;
        let direction = order.get("_key").unwrap_or(&order["_count"]);
        Ok(Self {
            name: name.to_owned(),
            field,
            size: terms.get("size").map_or(Ok(10), |size| count("size", size))?,
            by_key: order.get("_key").is_some(),
            descending: direction.as_str().is_some_and(|word| word.eq_ignore_ascii_case("desc")),
        })
    }

    /// Returns each of the document's values once.
    pub fn values(&self, document: Document) -> Vec<Scalar> {
        let mut values = self.field.values(document);
        values.sort_by(Scalar::compare);
        values.dedup();
        values
    }

    fn result(&self, mut buckets: Vec<(Scalar, u64)>) -> Value {
        buckets.sort_by(|(key, count), (other_key, other_count)| {
            let order = if self.by_key { key.compare(other_key) } else { count.cmp(other_count) };
            if self.descending { order.reverse() } else { order }.then_with(|| key.compare(other_key))
        });
        let others: u64 = buckets.iter().skip(self.size).map(|(_, count)| count).sum();
        let shown = buckets.iter().take(self.size);
        let shown: Value =
            shown.map(|(key, count)| json!({"key": key.to_json(), "doc_count": count})).collect();
        json!({"doc_count_error_upper_bound": 0, "sum_other_doc_count": others, "buckets": shown})
    }
}

impl Tally {
    /// Counts one document, given its values for each aggregation.
    pub(super) fn add(&mut self, values: Vec<Vec<Scalar>>) {
        self.0.resize_with(values.len(), HashMap::new);
        for (buckets, values) in self.0.iter_mut().zip(values) {
            for value in values {
                buckets.entry(value.to_json().to_string()).or_insert((value, 0)).1 += 1;
            }
        }
    }

    pub(super) fn into_results(mut self, aggregations: &[Terms]) -> Map<String, Value> {
        self.0.resize_with(aggregations.len(), HashMap::new);
        let mut results = Map::new();
        for (terms, buckets) in aggregations.iter().zip(self.0) {
            results.insert(terms.name.clone(), terms.result(buckets.into_values().collect()));
        }
        results
    }
}
