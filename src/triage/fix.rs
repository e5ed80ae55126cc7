//! Requests that put a finding right. They are shown, and can be sent as they stand.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::expr::uri;
use crate::triage::facts::{ClusterFacts, ClusterSettings};

/// A longer list of indexes is written with wildcards.
const SHORT_LIST: usize = 400;
/// Well within the 4 KB that OpenSearch allows a request line.
const LONGEST_LIST: usize = 3000;

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Fix {
    pub method: String,
    pub uri: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<Value>,
    pub why: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub loses_data: bool,
}

impl Fix {
    pub fn new(method: &str, uri: impl Into<String>, body: Option<Value>, why: impl Into<String>) -> Self {
        Self { method: method.to_owned(), uri: uri.into(), body, why: why.into(), loses_data: false }
    }

    pub fn losing_data(self) -> Self {
        Self { why: format!("LOSES DATA. {}", self.why), loses_data: true, ..self }
    }

    /// Writes each value in the layer that wins.
    pub fn set<'a>(
        settings: &ClusterSettings,
        values: impl IntoIterator<Item = (&'a str, Value)>,
        why: &str,
    ) -> Self {
        let mut body = json!({});
        for (name, value) in values {
            body[settings.layers_of(name).first().unwrap_or(&"persistent")][name] = value;
        }
        Self::new("PUT", "/_cluster/settings", Some(body), why)
    }

    /// Removes settings from every layer. One from `opensearch.yml` is overridden with its stock value.
    pub fn reset<'a>(
        settings: &ClusterSettings,
        stock: impl IntoIterator<Item = (&'a str, &'a str)>,
        why: &str,
    ) -> Self {
        let mut body = json!({});
        for (name, value) in stock {
            let layers = settings.layers_of(name);
            if layers.is_empty() && settings.get(name) != Some(value) {
                body["persistent"][name] = value.into();
            }
            layers.into_iter().for_each(|layer| body[layer][name] = Value::Null);
        }
        Self::new("PUT", "/_cluster/settings", Some(body), why)
    }

    pub fn index_settings(vitals: &ClusterFacts, indexes: &BTreeSet<&str>, body: Value, why: &str) -> Self {
        let mut parts: Vec<_> = indexes.iter().map(|index| (*index).to_owned()).collect();
        if let Ok(names) = &vitals.names
            && parts.iter().map(String::len).sum::<usize>() > SHORT_LIST
        {
            parts = cover(indexes, &names.all().filter(|name| !indexes.contains(name)).collect());
        }
        let (mut list, mut why) = (String::new(), why.to_owned());
        for part in parts.iter().filter_map(|part| uri::segment(part)) {
            if list.len() + part.len() > LONGEST_LIST {
                why.push_str(" Not every index fits in one request: run triage again for the rest.");
                break;
            }
            list.extend([if list.is_empty() { "" } else { "," }, &part]);
        }
        let options = if list.contains('*') { "?expand_wildcards=all" } else { "" };
        Self::new("PUT", format!("/{list}/_settings{options}"), Some(body), why)
    }
}

/// Names and `prefix*` patterns that match all of `wanted` and none of `others`. Each pattern is as
/// long as it can be, so that it is unlikely to match an index that is created later.
fn cover(wanted: &BTreeSet<&str>, others: &BTreeSet<&str>) -> Vec<String> {
    let is_safe = |prefix: &str| {
        !prefix.is_empty() && !others.range(prefix..).next().is_some_and(|other| other.starts_with(prefix))
    };
    let mut runs: Vec<(&str, bool)> = Vec::new();
    for name in wanted {
        match runs.last_mut().map(|run| (shared_start(run.0, name), run)) {
            Some((shared, run)) if is_safe(shared) => *run = (shared, true),
            _ => runs.push((name, false)),
        }
    }
    runs.into_iter().map(|(start, several)| format!("{start}{}", if several { "*" } else { "" })).collect()
}

fn shared_start<'a>(a: &'a str, b: &str) -> &'a str {
    &a[..a.chars().zip(b.chars()).take_while(|(a, b)| a == b).map(|(letter, _)| letter.len_utf8()).sum()]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::expr::glob;

    #[test]
    fn a_series_becomes_one_pattern() {
        let wanted = BTreeSet::from(["logs-01", "logs-02", "logs-13", "orders"]);
        assert_eq!(cover(&wanted, &BTreeSet::from(["logins"])), ["logs-*", "orders"]);
        assert_eq!(cover(&wanted, &BTreeSet::from(["logs-all"])), ["logs-0*", "logs-13", "orders"]);
    }

    proptest! {
        #![proptest_config(crate::expr::seeded())]
        #[test]
        fn patterns_match_exactly_the_wanted_names(names in prop::collection::btree_map("[abé]{1,4}", any::<bool>(), 0..30)) {
            let side = |side| names.iter().filter(|(_, wanted)| **wanted == side).map(|(name, _)| name.as_str()).collect();
            let patterns = cover(&side(true), &side(false));
            for (name, wanted) in &names {
                prop_assert_eq!(patterns.iter().any(|pattern| glob::matches(pattern, name)), *wanted);
            }
        }
    }
}
