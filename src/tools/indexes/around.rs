//! `SearchAroundDocumentTool`.

use futures_util::future::try_join;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Indexes;
use super::hits::{as_upstream_spells, print_hit, print_notes};
use crate::core::effect::Effect;
use crate::core::error::{Error, Result, excerpt};
use crate::core::limits::Limits;
use crate::expr::json::{Printer, RawJson, Style};
use crate::tools::output::{Answer, Content};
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
            context.cluster.search_indexes_raw(&target, &body).await
        };
        let itself = json!({"ids": {"values": [self.doc_id]}});
        let timed = json!({"exists": {"field": self.timestamp_field}});
        let (middle_reply, mut notes) =
            search("asc", json!({"size": 1, "query": {"bool": {"filter": [itself, timed]}}})).await?;
        let Some(middle) = hits_of(&middle_reply).next() else {
            let (untimed, _) = search("asc", json!({"size": 1, "query": itself})).await?;
            if hits_of(&untimed).next().is_some() {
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
        let middle: Place = middle.read().unwrap_or_default();
        let same_document = json!({"bool": {"filter": [itself, {"term": {"_index": middle._index}}]}});
        let beyond = |position: i64| {
            let query = json!({"bool": {"filter": timed, "must_not": same_document}});
            json!({"size": self.count.0, "query": query, "search_after": [middle.sort[0], position]})
        };
        // Another shard may hold a document with this time and position, which counts as later.
        let position = middle.sort[1].as_i64().unwrap_or(0);
        let ((before, gaps_before), (after, gaps_after)) =
            try_join(search("desc", beyond(position)), search("asc", beyond(position - 1))).await?;
        notes.append(gaps_before);
        notes.append(gaps_after);
        let limits = *context.cluster.limits();
        Ok(Output::new(Neighbours { before, middle: middle_reply, after, limits }, notes))
    }
}

/// Where a hit lies among the others.
#[derive(Default, Deserialize)]
struct Place {
    _index: String,
    sort: Value,
}

/// The replies to the three searches, each of which is valid JSON.
struct Neighbours {
    /// These hits are newest first.
    before: String,
    middle: String,
    after: String,
    limits: Limits,
}

/// Returns the hits in a search's reply.
fn hits_of(reply: &str) -> impl Iterator<Item = RawJson<'_>> {
    let hits = RawJson::from_checked(reply).get("hits").and_then(|hits| hits.get("hits"));
    hits.into_iter().flat_map(RawJson::elements)
}

impl Neighbours {
    fn oldest_first(&self) -> Vec<RawJson<'_>> {
        let mut hits: Vec<_> = hits_of(&self.before).collect();
        hits.reverse();
        hits.extend(hits_of(&self.middle).chain(hits_of(&self.after)));
        hits
    }
}

impl Answer for Neighbours {
    fn text(&self) -> Content {
        let hits = self.oldest_first();
        Content::Text(as_upstream_spells(self.size(), &self.limits, |out| {
            out.push("[");
            for hit in &hits {
                out.separate();
                print_hit(*hit, ["_index", "_source", "_id", "sort", "_score"], out);
            }
            out.push("]");
        }))
    }

    fn json(&self, notes: &[String]) -> String {
        let hits = self.oldest_first();
        let mut out = Printer::unlimited(Style::SOURCE, self.size());
        out.push(&format!(r#"{{"total":{},"hits":["#, hits.len()));
        for hit in hits {
            out.separate();
            out.push_json(hit);
        }
        out.push("]");
        print_notes(notes, &mut out);
        out.push("}");
        out.into_text()
    }

    fn size(&self) -> usize {
        self.before.len() + self.middle.len() + self.after.len()
    }
}
