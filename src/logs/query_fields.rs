//! Finds the fields that a query in the DSL searches. A type of query that is not known here names none.

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;
use serde_json::Value;

/// These queries are written `{"type": {"field": ...}}`, and compare their value with whole terms.
const EXACT_QUERIES: [&str; 8] =
    ["term", "terms", "terms_set", "prefix", "wildcard", "regexp", "fuzzy", "span_term"];
/// These are written in the same way, and analyse their value or compare it by order.
const OTHER_FIELD_QUERIES: [&str; 9] = [
    "match",
    "match_phrase",
    "match_phrase_prefix",
    "match_bool_prefix",
    "intervals",
    "range",
    "knn",
    "neural",
    "neural_sparse",
];
/// These may stand beside the field's name.
const OPTIONS: [&str; 3] = ["boost", "_name", "value_type"];
/// These members of a compound query hold a query, or a list of them.
const INNER_QUERIES: [&str; 9] =
    ["must", "must_not", "should", "filter", "query", "queries", "clauses", "positive", "negative"];

/// The fields by name, in the order of their first use, each with whether it is compared with whole terms.
pub type QueryFields = IndexMap<String, Comparison>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Comparison {
    Exact,
    /// The value is analysed, or compared by order.
    Analysed,
    /// The field, which may be an object, only has to exist.
    Presence,
    /// The field may be one of several in its query.
    Other,
}

pub fn query_fields(query: &Value) -> QueryFields {
    let mut fields = QueryFields::new();
    collect(query, &mut fields);
    fields
}

fn collect(query: &Value, fields: &mut QueryFields) {
    for item in query.as_array().into_iter().flatten() {
        collect(item, fields);
    }
    for (query_type, body) in query.as_object().into_iter().flatten() {
        let is_exact = EXACT_QUERIES.contains(&query_type.as_str());
        if is_exact || OTHER_FIELD_QUERIES.contains(&query_type.as_str()) {
            let names = body.as_object().into_iter().flat_map(|members| members.keys());
            for name in names.filter(|name| !OPTIONS.contains(&name.as_str())) {
                fields.insert(name.clone(), if is_exact { Comparison::Exact } else { Comparison::Analysed });
            }
            continue;
        }
        for name in names_in_options(query_type, body) {
            fields.entry(name).or_insert(if query_type == "exists" {
                Comparison::Presence
            } else {
                Comparison::Other
            });
        }
        for member in INNER_QUERIES {
            collect(&body[member], fields);
        }
    }
}

fn names_in_options(query_type: &str, body: &Value) -> Vec<String> {
    let mut values = vec![&body["field"], &body["default_field"], &body["fields"]];
    values.extend(body["fields"].as_array().into_iter().flatten());
    if query_type == "nested" {
        values.push(&body["path"]);
    }
    let without_boost = |name: &str| name.split('^').next().unwrap_or(name).to_owned();
    let mut names: Vec<_> = values.into_iter().filter_map(Value::as_str).map(without_boost).collect();
    if query_type == "query_string" {
        names.extend(names_in_query_string(body["query"].as_str().unwrap_or_default()));
    }
    names
}

fn names_in_query_string(text: &str) -> impl Iterator<Item = String> {
    // Phrases, ranges, regular expressions and escapes are matched only to pass over the colons in them.
    static PART: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#""(?:[^"\\]|\\.)*"|[\[{][^\]}]*[\]}]|/[^/]*/|_exists_:([\w@.-]+)|([\w@][\w@.-]*)\s*:|(?:[\w@]|\\.)(?:[\w@.-]|\\.)*"#;
        Regex::new(pattern).expect("the pattern is fixed")
    });
    PART.captures_iter(text).filter_map(|part| Some(part.get(1).or(part.get(2))?.as_str().to_owned()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn fields_are_found_at_any_depth_and_values_are_not_taken_for_them() {
        let query = json!({"bool": {
            "filter": [{"terms": {"a": ["x"], "boost": 2}}, {"range": {"b": {"gte": 1}}}],
            "must_not": {"nested": {"path": "c", "query": {"exists": {"field": "c.d"}}}},
            "should": [
                {"multi_match": {"query": "no:field", "fields": ["e^2"]}},
                {"match": {"query": {"query": "term"}}},
                {"query_string": {"query": r#"f:(1 OR 2) -g.h:"x:y" i:[10:00 TO *] j\:k _exists_:l m : 1"#}},
                {"script": {"script": {"params": {"term": {"z": 1}}}}},
            ],
        }});
        let mut names: Vec<_> = query_fields(&query).into_keys().collect();
        names.sort();
        assert_eq!(names, ["a", "b", "c", "c.d", "e", "f", "g.h", "i", "l", "m", "query"]);
    }
}
