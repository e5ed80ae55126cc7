//! Requests that put a finding right. They are only shown, and can be sent as they stand.

mod patterns;
pub mod refusals;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::facts::ClusterFacts;
use super::facts::settings::ClusterSettings;
use super::words::{count, some_of};
use crate::expr::uri;

/// A longer list of indexes is written with wildcards.
const SHORT_LIST: usize = 400;
/// This is well within the 4 KB that OpenSearch allows a request line.
const LONGEST_LIST: usize = 3000;
/// The blocks that also refuse a change of settings, by their numbers.
const SETTINGS_BLOCKS: [(&str, &str); 2] = [("5", "index.blocks.read_only"), ("9", "index.blocks.metadata")];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fix {
    pub method: String,
    pub uri: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<Value>,
    pub why: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub loses_data: bool,
    /// Whether it is the next step of the fix before it, as opposed to an alternative.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub continues: bool,
    /// The indexes that the Security plugin protects, which is why the request would be refused.
    #[serde(skip)]
    protected_indexes: Vec<String>,
}

impl Fix {
    pub fn new(method: &str, uri: impl Into<String>, body: Option<Value>, why: impl Into<String>) -> Self {
        Self {
            method: method.to_owned(),
            uri: uri.into(),
            body,
            why: why.into(),
            loses_data: false,
            continues: false,
            protected_indexes: Vec::new(),
        }
    }

    /// Returns a fix that changes nothing, for when the first step is one that only a person can take.
    pub fn look(uri: impl Into<String>, why: impl Into<String>) -> Self {
        Self::new("GET", uri, None, why)
    }

    pub fn losing_data(self) -> Self {
        Self { why: format!("LOSES DATA. {}", self.why), loses_data: true, ..self }
    }

    /// Makes one fix of several requests, which are to be sent in order.
    pub fn steps(requests: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let numbered = requests.into_iter().enumerate();
        numbered.map(|(position, request)| Self { continues: position > 0, ..request }).collect()
    }

    /// Writes each cluster setting in the layer that wins, and says what it replaces.
    pub fn set<'a>(
        settings: &ClusterSettings,
        values: impl IntoIterator<Item = (&'a str, Value)>,
        why: &str,
    ) -> Self {
        let mut body = json!({});
        let mut replaced = Vec::new();
        for (name, value) in values {
            let winner = settings.layers_of(name).first().copied();
            body[winner.map_or("persistent", |(layer, _)| layer)][name] = value;
            if let Some((_, old)) = winner {
                replaced.push(format!("{name}={old}"));
            }
        }
        Self::new("PUT", "/_cluster/settings", Some(body), with_old_values(why, "replaces", &replaced))
    }

    /// Removes cluster settings from every layer, and says what they were. One that comes from
    /// `opensearch.yml` is overridden with the stock value that it is paired with.
    pub fn reset<'a>(
        settings: &ClusterSettings,
        stock: impl IntoIterator<Item = (&'a str, &'a str)>,
        why: &str,
    ) -> Self {
        let mut body = json!({});
        let mut removed = Vec::new();
        for (name, stock_value) in stock {
            for (layer, old) in settings.layers_of(name) {
                body[layer][name] = Value::Null;
                removed.push(format!("{name}={old} ({layer})"));
            }
            if let Some(old) = settings.get(name).filter(|old| !settings.is_set(name) && *old != stock_value)
            {
                body["persistent"][name] = stock_value.into();
                removed.push(format!("{name}={old} (opensearch.yml)"));
            }
        }
        Self::new("PUT", "/_cluster/settings", Some(body), with_old_values(why, "removes", &removed))
    }

    /// Splits a change of cluster settings into one request for each layer. A blocked cluster takes
    /// only a request with a single setting in it.
    pub fn layer_by_layer(self) -> Vec<Self> {
        let layers = self.body.iter().filter_map(Value::as_object).flatten();
        Self::steps(layers.map(|(layer, values)| {
            Self::new(&self.method, &self.uri, Some(json!({layer: values})), &self.why)
        }))
    }

    /// Changes the settings of indexes, and says what they were. An index whose block would refuse
    /// that has the block lifted first, and put back afterwards.
    pub fn index_settings(
        facts: &ClusterFacts,
        indexes: &BTreeSet<&str>,
        body: Value,
        why: &str,
    ) -> Vec<Self> {
        let (protected, indexes): (BTreeSet<&str>, BTreeSet<&str>) =
            indexes.iter().partition(|index| refusals::is_protected(&facts.platform, index));
        let names: Vec<_> = body.as_object().into_iter().flat_map(|settings| settings.keys()).collect();
        let mut old_values = BTreeSet::new();
        if let Some(settings) = facts.index_settings.optional() {
            for (index, name) in indexes.iter().flat_map(|index| names.iter().map(move |name| (index, name)))
            {
                if let Some(old) = settings.value(index, name) {
                    old_values.insert(format!("{name}={old}"));
                }
            }
        }
        let change = |indexes: &BTreeSet<&str>, body: Value, why: &str| {
            Self::on_indexes(facts, "PUT", indexes, "_settings", Some(body), why)
        };
        let mut steps = Vec::new();
        if !indexes.is_empty() {
            steps.push(change(
                &indexes,
                body.clone(),
                &with_old_values(why, "replaces", &Vec::from_iter(old_values)),
            ));
        }
        let lifts_a_block = names.iter().any(|name| name.starts_with("index.blocks."));
        for (number, block) in SETTINGS_BLOCKS {
            let mut blocked = indexes.clone();
            blocked
                .retain(|index| facts.state.optional().is_some_and(|state| state.has_block(index, number)));
            if !blocked.is_empty() && !lifts_a_block {
                steps.insert(
                    0,
                    change(
                        &blocked,
                        json!({block: null}),
                        &format!("Lifts {block}, which refuses the next step."),
                    ),
                );
                steps.push(change(
                    &blocked,
                    json!({block: true}),
                    &format!("Puts {block} back. Leave this out if it is to stay lifted."),
                ));
            }
        }
        let mut fixes = Self::steps(steps);
        if !protected.is_empty() {
            fixes.push(change(&protected, body, why));
        }
        fixes
    }

    /// Returns a request to `/INDEXES/route`.
    pub fn on_indexes(
        facts: &ClusterFacts,
        method: &str,
        indexes: &BTreeSet<&str>,
        route: &str,
        body: Option<Value>,
        why: &str,
    ) -> Self {
        let mut parts: Vec<_> = indexes.iter().map(|index| (*index).to_owned()).collect();
        if let Some(names) = facts.names.optional()
            && parts.iter().map(String::len).sum::<usize>() > SHORT_LIST
        {
            parts = patterns::cover(indexes, &names.all().filter(|name| !indexes.contains(name)).collect());
        }
        let mut list = String::new();
        let mut why = why.to_owned();
        for (position, part) in parts.iter().filter_map(|part| uri::segment(part)).enumerate() {
            if list.len() + part.len() > LONGEST_LIST {
                let rest = count(parts.len() - position, "more name");
                why += &format!(" One request cannot hold {rest}: run triage again for those.");
                break;
            }
            list.extend([if list.is_empty() { "" } else { "," }, &part]);
        }
        let mut uri = format!("/{list}/{route}");
        if list.contains('*') {
            uri += if route.contains('?') { "&expand_wildcards=all" } else { "?expand_wildcards=all" };
        }
        let protected = indexes.iter().filter(|index| refusals::is_protected(&facts.platform, index));
        Self {
            protected_indexes: protected.map(|index| (*index).to_owned()).collect(),
            ..Self::new(method, uri, body, why)
        }
    }
}

fn with_old_values(why: &str, verb: &str, old_values: &[String]) -> String {
    if old_values.is_empty() { why.to_owned() } else { format!("{why} It {verb} {}.", some_of(old_values)) }
}
