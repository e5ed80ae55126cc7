//! `SearchIndexTool`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::Indexes;
use super::hits::{as_upstream_spells, print_hit, print_notes};
use crate::core::effect::Effect;
use crate::core::error::{Code, Error, Result};
use crate::core::limits::Limits;
use crate::expr::json::{Printer, RawJson, Style};
use crate::tools::output::{Answer, Content, Entry};
use crate::tools::{Context, Output, Typed};

const CLAUSES: &str = "bool boosting constant_score dis_max exists function_score fuzzy geo_bounding_box geo_distance \
    geo_shape has_child has_parent hybrid ids intervals knn match match_all match_bool_prefix match_none match_phrase \
    match_phrase_prefix more_like_this multi_match nested neural prefix query_string range regexp script script_score \
    simple_query_string term terms terms_set wildcard";
const DATE_ADVICE: &str = r#"Write the date in that format, or as now-1h, or add "format": "strict_date_optional_time" to the range."#;

/// Searches indexes with the query DSL, for hits and aggregations.
#[derive(Deserialize, JsonSchema)]
pub struct SearchIndex {
    /// Names, aliases or patterns.
    index: Indexes,
    /// A search body, such as `{"query": {"match": {"level": "ERROR"}}, "size": 3}`, or just its query clause.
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
            Ok(Value::Object(body)) => Ok(Self(with_query(body))),
            // Models like to quote the body once more.
            Ok(Value::String(inner)) => Self::try_from(inner),
            Ok(_) => Err("expected a search body, which is a JSON object".to_owned()),
            Err(error) => Err(format!("expected a search body in JSON: {error}")),
        }
    }
}

/// Puts a clause that stands where `query` should under that key. No member of a search body has one of these names.
fn with_query(mut body: Map<String, Value>) -> Map<String, Value> {
    let clause = body.keys().find(|name| CLAUSES.split(' ').any(|clause| clause == *name)).cloned();
    if let Some(name) = clause.filter(|_| !body.contains_key("query")) {
        let clause = body.shift_remove(&name);
        body.insert("query".to_owned(), serde_json::json!({name: clause}));
    }
    body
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
        let ends_early = body.contains_key("terminate_after");
        let target = self.index.search_target()?;
        let advised = |error: Error| match error.code {
            Code::BadDate => Error { message: format!("{}. {DATE_ADVICE}", error.message), ..error },
            _ => error,
        };
        let (reply, notes) =
            context.cluster.search_indexes_raw(&target, &body.into()).await.map_err(advised)?;
        let raw_as = self.return_raw_response.unwrap_or(false).then(|| context.step.to_owned());
        Ok(Output::new(SearchResult { reply, ends_early, raw_as, limits: *context.cluster.limits() }, notes))
    }
}

struct SearchResult {
    /// The cluster's reply, which is valid JSON.
    reply: String,
    /// With `terminate_after`, the cluster calls a total exact although it stopped counting.
    ends_early: bool,
    /// The name of the entry, if the whole reply is wanted.
    raw_as: Option<String>,
    limits: Limits,
}

/// The parts of a reply that an answer is made from.
#[derive(Default, Deserialize)]
struct Parts<'a> {
    #[serde(borrow, default)]
    hits: HitList<'a>,
    aggregations: Option<&'a RawValue>,
    suggest: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct HitList<'a> {
    #[serde(borrow)]
    total: Option<&'a RawValue>,
    hits: Option<&'a RawValue>,
}

impl<'a> Parts<'a> {
    fn total(&self, name: &str) -> Option<RawJson<'a>> {
        RawJson::from(self.hits.total?).get(name)
    }

    fn hits(&self) -> RawJson<'a> {
        self.hits.hits.map_or(RawJson::NULL, RawJson::from)
    }
}

impl SearchResult {
    fn parts(&self) -> Parts<'_> {
        serde_json::from_str(&self.reply).unwrap_or_default()
    }

    /// Prints the members that give the total, and whatever the reply holds besides hits.
    fn print_summary(&self, parts: &Parts, out: &mut Printer) {
        out.push_name("total");
        out.push_json(parts.total("value").unwrap_or(RawJson::NULL));
        if parts.total("relation").is_some_and(|relation| self.ends_early || relation.is("gte")) {
            out.push_name("total_is_lower_bound");
            out.push("true");
        }
        for (name, part) in [("aggregations", parts.aggregations), ("suggest", parts.suggest)] {
            if let Some(part) = part {
                out.push_name(name);
                out.push_json(part.into());
            }
        }
    }

    fn whole_reply(&self, notes: &[String]) -> String {
        let root = RawJson::from_checked(&self.reply);
        let mut out = Printer::unlimited(Style::SOURCE, self.reply.len());
        out.push("{");
        for (name, member) in root.members() {
            out.push_raw_name(name);
            if self.ends_early && name.is("hits") {
                print_as_lower_bound(member, &["total", "relation"], &mut out);
            } else {
                out.push_json(member);
            }
        }
        print_notes(notes, &mut out);
        out.push("}");
        out.into_text()
    }
}

/// Prints a value with `gte` in place of what `path` leads to.
fn print_as_lower_bound(value: RawJson, path: &[&str], out: &mut Printer) {
    let Some((next, rest)) = path.split_first() else { return out.push_string("gte") };
    if !value.is_object() {
        return out.push_json(value);
    }
    out.push("{");
    for (name, member) in value.members() {
        out.push_raw_name(name);
        if name.is(next) {
            print_as_lower_bound(member, rest, out);
        } else {
            out.push_json(member);
        }
    }
    out.push("}");
}

impl Answer for SearchResult {
    fn gist(&self) -> Option<String> {
        Some(format!("documents: {}", self.parts().total("value")?.as_number()?))
    }

    fn text(&self) -> Content {
        if let Some(name) = &self.raw_as {
            return Content::Entries(vec![Entry::raw_data(name, self.whole_reply(&[]))]);
        }
        let parts = self.parts();
        // An empty text has to mean that nothing matched, which `size: 0` does not.
        let has_unlisted_hits = parts.hits().elements().next().is_none()
            && parts.total("value").and_then(RawJson::as_number) != Some(0.0);
        Content::Text(as_upstream_spells(self.reply.len(), &self.limits, |out| {
            for hit in parts.hits().elements() {
                print_hit(
                    hit,
                    ["_index", "_source", "_id", "_score", "highlight", "fields", "inner_hits"],
                    out,
                );
                out.push("\n");
            }
            if has_unlisted_hits || parts.aggregations.is_some() || parts.suggest.is_some() {
                out.push("{");
                self.print_summary(&parts, out);
                out.push("}\n");
            }
        }))
    }

    fn json(&self, notes: &[String]) -> String {
        if self.raw_as.is_some() {
            return self.whole_reply(notes);
        }
        let parts = self.parts();
        let mut out = Printer::unlimited(Style::SOURCE, self.reply.len());
        out.push("{");
        self.print_summary(&parts, &mut out);
        out.push_name("hits");
        out.push_json(parts.hits());
        print_notes(notes, &mut out);
        out.push("}");
        out.into_text()
    }

    fn size(&self) -> usize {
        self.reply.len()
    }
}
