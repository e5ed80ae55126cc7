//! `SearchIndexTool`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Indexes;
use super::hits::{html_safe, printed};
use crate::core::effect::Effect;
use crate::core::error::Result;
use crate::tools::output::{Answer, Content, Entry};
use crate::tools::{Context, Output, Typed};

/// Searches indexes with the query DSL, and gives the hits and aggregations.
#[derive(Deserialize, JsonSchema)]
pub struct SearchIndex {
    /// Names, aliases or patterns.
    index: Indexes,
    /// A whole search body, such as `{"query": {"match_all": {}}, "size": 3}`, as an object or as text.
    query: SearchBody,
    /// Give the cluster's whole reply, as `dataAsMap`.
    return_raw_response: Option<bool>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct SearchBody(pub Map<String, Value>);

impl TryFrom<String> for SearchBody {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match crate::expr::json::parse_strict(&text) {
            Ok(Value::Object(body)) => Ok(Self(body)),
            // Models like to quote the body once more.
            Ok(Value::String(inner)) => Self::try_from(inner),
            Ok(_) => Err("expected a search body, which is a JSON object".to_owned()),
            Err(error) => Err(format!("expected a search body in JSON: {error}")),
        }
    }
}

impl JsonSchema for SearchBody {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "SearchBody".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "object"})
    }
}

impl Typed for SearchIndex {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let mut body = self.query.0;
        body.entry("track_total_hits").or_insert(true.into());
        let capped = body.contains_key("terminate_after");
        let (mut reply, notes) =
            context.cluster.search_indexes::<Value>(&self.index.search_target()?, &body.into()).await?;
        if let Some(relation) = reply.pointer_mut("/hits/total/relation").filter(|_| capped) {
            *relation = "gte".into();
        }
        let raw_as = self.return_raw_response.unwrap_or(false).then(|| context.step.to_owned());
        Ok(Output::new(Searched { reply, raw_as }, notes))
    }
}

struct Searched {
    reply: Value,
    /// The name of the entry, if the whole reply is wanted.
    raw_as: Option<String>,
}

impl Searched {
    /// The total, and whatever the reply holds besides hits.
    fn summary(&self) -> Value {
        let total = &self.reply["hits"]["total"];
        let mut summary = json!({"total": total["value"]});
        if total["relation"] == "gte" {
            summary["total_is_lower_bound"] = true.into();
        }
        for name in ["aggregations", "suggest"] {
            if let Some(part) = self.reply.get(name) {
                summary[name] = part.clone();
            }
        }
        summary
    }
}

impl Answer for Searched {
    fn text(&self) -> Content {
        if let Some(name) = &self.raw_as {
            return Content::Entries(vec![Entry::data(name, self.reply.clone())]);
        }
        let members = ["_index", "_source", "_id", "_score", "highlight", "fields", "inner_hits"];
        let mut lines: Vec<_> = self.reply["hits"]["hits"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|hit| printed(hit, &members))
            .collect();
        // An empty text has to mean that nothing matched, which `size: 0` does not.
        let summary = self.summary();
        let unlisted = lines.is_empty() && summary["total"] != 0;
        if unlisted || summary.get("aggregations").or(summary.get("suggest")).is_some() {
            lines.push(summary);
        }
        Content::Text(lines.iter().map(|line| html_safe(line) + "\n").collect())
    }

    fn json(&self, notes: &[String]) -> String {
        let mut answer = self.summary();
        answer["hits"] = self.reply["hits"]["hits"].clone();
        crate::tools::output::with_notes(
            if self.raw_as.is_some() { self.reply.clone() } else { answer },
            notes,
        )
    }
}
