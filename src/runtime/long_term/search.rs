//! Searches long-term memories by meaning. Every candidate is compared, so the result is exact.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::{Value, json};
use serde_with::{DisplayFromStr, PickFirst, serde_as};
use unicode_segmentation::UnicodeSegmentation;

use super::OpenContainer;
use crate::core::error::{Error, Result};
use crate::core::gap::Notes;
use crate::expr::lenient::{Text, TextMap};
use crate::expr::parameters::Parameters;
use crate::resources::Caller;
use crate::resources::containers::{Container, MemoryType};
use crate::runtime::Engine;
use crate::store::Record;

const MOST_RESULTS: usize = 10_000;

#[serde_as]
#[derive(Deserialize)]
pub struct MeaningSearch {
    #[serde_as(as = "Option<Text>")]
    query: Option<String>,
    #[serde_as(as = "Option<PickFirst<(_, DisplayFromStr)>>")]
    k: Option<usize>,
    #[serde_as(as = "Option<TextMap>")]
    namespace: Option<Parameters>,
    #[serde_as(as = "Option<TextMap>")]
    tags: Option<Parameters>,
    filter: Option<Value>,
    #[serde_as(as = "Option<PickFirst<(_, DisplayFromStr)>>")]
    min_score: Option<f64>,
    #[serde_as(as = "Option<PickFirst<(_, DisplayFromStr)>>")]
    bm25_weight: Option<f64>,
    #[serde_as(as = "Option<PickFirst<(_, DisplayFromStr)>>")]
    neural_weight: Option<f64>,
}

/// Memories with their scores, the best first.
pub type Found = Vec<(Record, f64)>;

impl MeaningSearch {
    /// Returns how much of a hybrid search's score comes from shared words.
    fn weight_of_words(&self) -> Result<f64> {
        let words = self.bm25_weight.or(self.neural_weight.map(|meaning| 1.0 - meaning)).unwrap_or(0.5);
        let meaning = self.neural_weight.unwrap_or(1.0 - words);
        if !(0.0..=1.0).contains(&words) || !(0.999..=1.001).contains(&(words + meaning)) {
            return Err(Error::invalid(
                "[bm25_weight] and [neural_weight] are from 0 to 1, and must sum to 1.",
            ));
        }
        Ok(words)
    }
}

impl Engine {
    /// A hybrid search also scores the share of the query's words that a memory has.
    pub async fn search_by_meaning(
        &self,
        container: &Record<Container>,
        search: MeaningSearch,
        is_hybrid: bool,
        caller: &Caller,
    ) -> Result<(Found, Notes)> {
        let weight = if is_hybrid { search.weight_of_words()? } else { 0.0 };
        let query = search.query.filter(|query| !query.trim().is_empty());
        let query = query.ok_or_else(|| Error::validation("[query] is required"))?;
        let most = search.k.unwrap_or(10);
        if !(1..=MOST_RESULTS).contains(&most) {
            return Err(Error::bad_parameter(
                "k",
                &most.to_string(),
                format!("expected 1 to {MOST_RESULTS}"),
            ));
        }
        let mut filter = filter_of("namespace", &search.namespace.unwrap_or_default());
        filter.extend(filter_of("tags", &search.tags.unwrap_or_default()));
        let notes = self.containers.missing_inferences(&container.id, &filter, caller).await?;
        filter.extend(search.filter);

        let open = OpenContainer { engine: self, container, caller };
        let asked = words_in(&query);
        let embedding = self.as_run(open.embed_one(query)).await?;
        let score = |memory: &Record| {
            let shared =
                asked.intersection(&words_in(memory.body["memory"].as_str().unwrap_or_default())).count();
            let meaning = similarity(&embedding, &memory.body["memory_embedding"])?;
            let score = weight * shared as f64 / asked.len().max(1) as f64 + (1.0 - weight) * meaning;
            search.min_score.is_none_or(|least| score >= least).then_some(score)
        };
        Ok((open.best(&filter, most, score).await?, notes))
    }
}

impl OpenContainer<'_> {
    /// Returns the best of the caller's memories that pass `filter` and get a score, without their embeddings.
    pub(super) async fn best(
        &self,
        filter: &[Value],
        most: usize,
        score: impl Fn(&Record) -> Option<f64>,
    ) -> Result<Found> {
        let mut best = Found::new();
        let offer = |mut memory: Record| {
            let Some(score) = score(&memory) else { return };
            if let Some(members) = memory.body.as_object_mut() {
                members.shift_remove("memory_embedding");
            }
            best.insert(best.partition_point(|(_, other)| *other >= score), (memory, score));
            best.truncate(most);
        };
        let query = json!({"bool": {"filter": filter}});
        self.engine
            .containers
            .visit_matches(&self.container.id, MemoryType::LongTerm, &query, self.caller, offer)
            .await?;
        Ok(best)
    }
}

pub(super) fn filter_of(field: &str, values: &Parameters) -> Vec<Value> {
    values.iter().map(|(key, value)| json!({"term": {format!("{field}.{key}"): value}})).collect()
}

/// Scores two vectors by their cosine, from 0 to 1 as k-NN does, and two sets of weights by their dot product.
pub(super) fn similarity(query: &Value, memory: &Value) -> Option<f64> {
    if let (Value::Object(asked), Value::Object(held)) = (query, memory) {
        let products =
            asked.iter().filter_map(|(token, weight)| Some(weight.as_f64()? * held.get(token)?.as_f64()?));
        return Some(products.sum());
    }
    let dot = |left: &[Value], right: &[Value]| -> f64 {
        left.iter().zip(right).filter_map(|(left, right)| Some(left.as_f64()? * right.as_f64()?)).sum()
    };
    let (query, memory) = (query.as_array()?, memory.as_array()?);
    let lengths = (dot(query, query) * dot(memory, memory)).sqrt();
    Some(if lengths > 0.0 { (1.0 + dot(query, memory) / lengths) / 2.0 } else { 0.0 })
}

fn words_in(text: &str) -> HashSet<String> {
    text.unicode_words().map(str::to_lowercase).collect()
}
