//! `SearchAroundDocumentTool`.

use futures_util::future::try_join;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Indexes;
use super::hits::{html_safe, printed};
use crate::core::effect::Effect;
use crate::core::error::{Error, Result, excerpt};
use crate::tools::output::{Answer, Content, listing};
use crate::tools::paging::Count;
use crate::tools::{Context, Output, Typed};

/// Gives a document with those just before and after it in time, oldest first.
#[derive(Deserialize, JsonSchema)]
pub struct SearchAroundDocument {
    /// Names, aliases or patterns.
    index: Indexes,
    /// The ID of the document in the middle.
    doc_id: String,
    /// The field that orders the documents, such as `@timestamp`.
    timestamp_field: String,
    /// How many documents to give on each side.
    count: Count,
}

impl Typed for SearchAroundDocument {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let target = self.index.search_target()?;
        let search = async |order: &str, mut body: Value| {
            body["sort"] =
                json!([{&self.timestamp_field: {"order": order, "unmapped_type": "date"}}, {"_doc": order}]);
            let (mut reply, notes) = context.cluster.search_indexes::<Value>(&target, &body).await?;
            let hits = serde_json::from_value::<Vec<Value>>(reply["hits"]["hits"].take()).unwrap_or_default();
            Ok::<_, Error>((hits, notes))
        };
        let itself = json!({"ids": {"values": [self.doc_id]}});
        let timed = json!({"exists": {"field": self.timestamp_field}});
        let (mut found, mut notes) =
            search("asc", json!({"size": 1, "query": {"bool": {"filter": [itself, timed]}}})).await?;
        let Some(middle) = found.pop() else {
            let (untimed, _) = search("asc", json!({"size": 1, "query": itself})).await?;
            if !untimed.is_empty() {
                return Err(Error::bad_parameter(
                    "timestamp_field",
                    &self.timestamp_field,
                    "the document has no such field",
                ));
            }
            notes.judge(true)?;
            let mut sentences = vec![format!("Document not found: {}", excerpt(&self.doc_id))];
            sentences.extend(notes.sentences());
            return Err(Error::invalid(sentences.join(". ")));
        };
        let same_document = json!({"bool": {"filter": [itself, {"term": {"_index": middle["_index"]}}]}});
        let beyond = |position: i64| {
            let query = json!({"bool": {"filter": timed, "must_not": same_document}});
            json!({"size": self.count.0, "query": query, "search_after": [middle["sort"][0], position]})
        };
        // Another shard may hold a document with this time and position, which counts as later.
        let position = middle["sort"][1].as_i64().unwrap_or(0);
        let ((before, gaps_before), (after, gaps_after)) =
            try_join(search("desc", beyond(position)), search("asc", beyond(position - 1))).await?;
        notes.append(gaps_before);
        notes.append(gaps_after);
        Ok(Output::new(Neighbours(before.into_iter().rev().chain([middle]).chain(after).collect()), notes))
    }
}

struct Neighbours(Vec<Value>);

impl Answer for Neighbours {
    fn text(&self) -> Content {
        Content::Text(html_safe(
            &self.0.iter().map(|hit| printed(hit, &["_index", "_source", "_id", "sort", "_score"])).collect(),
        ))
    }

    fn json(&self, notes: &[String]) -> String {
        listing(self.0.len() as u64, "hits", &self.0, notes)
    }
}
