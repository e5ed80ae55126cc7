//! The indexes that a draft is for: what a model is told of them, and the checks of a search against them.

use indexmap::IndexSet;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::drafting::{refused, refused_by_cluster};
use super::scopes::{self, Scope};
use crate::cluster::remotes::Placed;
use crate::cluster::{Request, Session};
use crate::core::error::{Code, Result, excerpt};
use crate::core::gap::{Gap, Notes};
use crate::expr::json::to_text;
use crate::logs::{ANALYSED_TYPES, Comparison, Fields, Source, query_fields};
use crate::tools::budget;
use crate::tools::indexes::{Indexes, remote_mapping};

const LONGEST_SAMPLE_VALUE: usize = 250;
const METADATA_FIELDS: [&str; 6] = ["_id", "_index", "_routing", "_seq_no", "_ignored", "_doc_count"];

pub struct Target<'a> {
    pub session: &'a Session,
    /// The indexes as one escaped path segment.
    segment: &'a str,
    pub fields: Fields,
}

#[derive(Deserialize)]
struct Validation {
    valid: bool,
    error: Option<String>,
    #[serde(default)]
    explanations: Vec<Value>,
}

impl<'a> Target<'a> {
    pub async fn open(session: &'a Session, indexes: &'a Indexes) -> Result<Self> {
        let source = Source::new(session, &indexes.written, &indexes.segment)?;
        let fields = Fields::read(&source).await?.require_index(&source)?;
        Ok(Self { session, segment: &indexes.segment, fields })
    }

    /// Returns each index's mapping by its name.
    pub async fn mappings(&self) -> Result<Map<String, Value>> {
        let Placed { local, remote } = Placed::of(self.segment);
        let mut by_index: Map<String, Value> = Map::new();
        if !local.is_empty() {
            by_index = self.session.fetch(Request::get(format!("{local}/_mapping"))).await?;
        }
        for described in by_index.values_mut() {
            *described = described["mappings"].take();
        }
        if !remote.is_empty() {
            let mappings = remote_mapping::read(self.session, &remote).await?;
            by_index.extend(mappings.into_iter().map(|(index, mapping)| (index, mapping.into())));
        }
        by_index.sort_keys();
        Ok(by_index)
    }

    /// Returns one document with its values as short text, or nothing if there is none.
    pub async fn sample(&self) -> Result<Map<String, Value>> {
        let search = json!({"size": 1, "track_total_hits": false});
        let (reply, _): (Value, _) =
            self.session.search_indexes(&format!("{}/_search", self.segment), &search).await?;
        let members = reply["hits"]["hits"][0]["_source"].as_object().into_iter().flatten();
        Ok(members.map(|(name, value)| (name.clone(), shortened(value).into())).collect())
    }

    /// Cuts a description of the indexes to what a model may be given.
    pub fn fit(&self, description: &str) -> String {
        budget::fit(
            description,
            &[],
            "The indexes have more fields than these.",
            self.session.limits().model_budget,
        )
    }

    pub fn listed_fields(&self) -> String {
        let lines: Vec<_> =
            self.fields.with_types().into_iter().map(|(name, types)| format!("- {name}: {types}")).collect();
        self.fit(&lines.join("\n"))
    }

    /// A search on a field that the indexes lack finds nothing, and the cluster does not say why.
    pub fn require_field(&self, name: &str) -> Result<()> {
        if self.fields.has(name) || METADATA_FIELDS.contains(&name) {
            return Ok(());
        }
        Err(refused(format!("The indexes have no field [{}]. {}", excerpt(name), self.fields.suggest(name))))
    }

    /// Returns why a clause in the scope of `path` sees no values of a field, if it sees none.
    fn out_of_reach(&self, name: &str, path: Option<&str>) -> Option<String> {
        let own_path =
            if self.fields.has_type(name, &["nested"]) { Some(name) } else { self.fields.nested_path(name) };
        if own_path == path || name.contains('*') || METADATA_FIELDS.contains(&name) {
            return None;
        }
        Some(match own_path {
            Some(own) => format!(
                "[{}] is inside the nested field [{own}], so only a nested query or aggregation with that path sees it.",
                excerpt(name)
            ),
            None => format!(
                "[{}] is not a nested field, so a nested query or aggregation does not see it.",
                excerpt(name)
            ),
        })
    }

    /// A mapping can copy a nested field's values to the whole document, which the list of fields does not show.
    async fn copies_nested_values(&self) -> Result<bool> {
        let mappings = json!(self.mappings().await?).to_string();
        Ok([r#""include_in_root":true"#, r#""include_in_parent":true"#]
            .iter()
            .any(|flag| mappings.contains(flag)))
    }

    /// A field that is one of several in its clause only gets a note, because the others may match.
    async fn check_fields(&self, scope: &Scope, derived: &Value, notes: &mut Notes) -> Result<()> {
        let mut aggregated = IndexSet::new();
        add_aggregated_fields(&scope.aggregations, &mut aggregated);
        let searched = query_fields(&scope.queries);
        for name in searched.keys().chain(&aggregated).filter(|name| derived.get(name).is_none()) {
            self.require_field(name)?;
            let comparison = searched.get(name).copied();
            if let Some(problem) = self.out_of_reach(name, scope.path.as_deref()) {
                if comparison != Some(Comparison::Other) && !self.copies_nested_values().await? {
                    return Err(refused(problem));
                }
                notes.gap(Gap::Unchecked(format!("Unless the mapping copies its values, {problem}")));
            }
            if matches!(comparison, Some(Comparison::Exact | Comparison::Analysed))
                && self.fields.holds_only_fields(name)
            {
                return Err(refused(format!(
                    "[{name}] is an object, so search one of the fields inside it."
                )));
            }
            if comparison == Some(Comparison::Exact) && self.fields.has_type(name, ANALYSED_TYPES) {
                notes.gap(Gap::Unchecked(format!(
                    "The search compares the text field [{name}] with a whole term, which usually finds only one lower-case word."
                )));
            }
        }
        Ok(())
    }

    /// Checks a search body's fields, and has the cluster check the rest. Returns what was checked.
    pub async fn check_search(&self, body: &Value, notes: &mut Notes) -> Result<Vec<String>> {
        for scope in scopes::of_search(body) {
            self.check_fields(&scope, &body["derived"], notes).await?;
        }
        // A document may hold a field that is not mapped, so asking for one is not refused.
        for name in returned_fields(body) {
            if body["derived"].get(name).is_none() && self.require_field(name).is_err() {
                notes.gap(Gap::Unchecked(format!(
                    "The search asks for the field [{}], which is not among those that can be searched.",
                    excerpt(name)
                )));
            }
        }
        let mut checks = vec!["the fields that it searches are in the mapping".to_owned()];
        match self.validate(body).await.map_err(refused_by_cluster) {
            Ok(()) => checks.push("the cluster accepts it as a search".to_owned()),
            Err(problem) if problem.code == Code::DraftRefused => return Err(problem),
            Err(error) => {
                notes.gap(Gap::Unchecked(format!("The cluster could not check the search: {error}")))
            }
        }
        Ok(checks)
    }

    /// The route for validation takes only a query and local indexes, so the rest is tried on one document of each shard.
    async fn validate(&self, body: &Value) -> Result<()> {
        let is_local = Placed::of(self.segment).remote.is_empty();
        if let Some(query) = body.get("query").filter(|_| is_local && body.get("derived").is_none()) {
            let request = Request::post(
                format!("{}/_validate/query?explain=true", self.segment),
                &json!({"query": query}),
            );
            let Validation { valid, error, explanations } = self.session.fetch(request).await?;
            if !valid {
                let on_shard = explanations.iter().find_map(|shard| shard["error"].as_str());
                let why = error.as_deref().or(on_shard).unwrap_or("it gives no reason");
                return Err(refused(format!("The cluster refuses the query: {}", excerpt(why))));
            }
        }
        let mut trial = body.clone();
        trial["terminate_after"] = 1.into();
        self.session
            .send(Request::post(format!("{}/_search", self.segment), &trial))
            .await?
            .success()
            .map(drop)
    }
}

pub fn shortened(value: &Value) -> String {
    let text = to_text(value);
    match text.char_indices().nth(LONGEST_SAMPLE_VALUE) {
        Some((end, _)) => format!("[truncated]{}", &text[..end]),
        None => text,
    }
}

/// Returns the fields that a search wants of each hit.
fn returned_fields(body: &Value) -> Vec<&str> {
    let mut names = Vec::new();
    for listed in [&body["_source"], &body["_source"]["includes"], &body["fields"]] {
        for entry in listed.as_array().map_or(std::slice::from_ref(listed), Vec::as_slice) {
            names.extend(entry.as_str().or(entry["field"].as_str()));
        }
    }
    names
}

fn add_aggregated_fields(aggregations: &Value, names: &mut IndexSet<String>) {
    match aggregations {
        Value::Array(items) => items.iter().for_each(|item| add_aggregated_fields(item, names)),
        Value::Object(members) => {
            for (key, member) in members {
                match (key.as_str(), member) {
                    ("field", Value::String(name)) => _ = names.insert(name.clone()),
                    ("filter", query) => names.extend(query_fields(query).into_keys()),
                    ("filters", Value::Object(options)) if options.contains_key("filters") => {
                        let named = options["filters"].as_object().into_iter().flat_map(Map::values);
                        for query in named.chain(options["filters"].as_array().into_iter().flatten()) {
                            names.extend(query_fields(query).into_keys());
                        }
                    }
                    ("params" | "meta", _) => {}
                    _ => add_aggregated_fields(member, names),
                }
            }
        }
        _ => {}
    }
}
