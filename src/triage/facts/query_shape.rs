//! A search with its values removed, so that searches which differ only in those count as one, and quote nobody's data.

use serde_json::Value;

use crate::triage::words::shortened_to;

const LONGEST: usize = 600;
/// The cluster writes these into every query, whether or not its client did.
const DEFAULTS: [&str; 17] = [
    "adjust_pure_negative",
    "auto_generate_synonyms_phrase_query",
    "boost",
    "collect_mode",
    "fuzzy_transpositions",
    "ignore_unmapped",
    "include_lower",
    "include_upper",
    "keyed",
    "lenient",
    "max_expansions",
    "min_doc_count",
    "offset",
    "prefix_length",
    "shard_min_doc_count",
    "show_term_doc_count_error",
    "zero_terms_query",
];
/// Even the names inside these are the client's data.
const DOCUMENTS: [&str; 10] =
    ["after", "doc", "document", "documents", "ext", "like", "meta", "params", "query_tokens", "unlike"];

pub fn of(search: &Value) -> String {
    shortened_to(LONGEST, &without_values(search))
}

fn without_values(value: &Value) -> String {
    match value {
        Value::Object(members) => {
            let mut parts = Vec::new();
            for (name, member) in members.iter().filter(|(name, _)| !DEFAULTS.contains(&name.as_str())) {
                match member {
                    Value::String(field) if name == "field" => parts.push(format!("field:{field}")),
                    // The names of a `filters` aggregation's buckets are often the values that they filter for.
                    Value::Object(named) if name == "filters" && !named.contains_key("filters") => {
                        let filters = Value::from_iter(named.values().cloned());
                        parts.push(format!("filters:{}", without_values(&filters)));
                    }
                    _ if DOCUMENTS.contains(&name.as_str()) => parts.push(format!("{name}:?")),
                    _ => parts.push(format!("{name}:{}", without_values(member))),
                }
            }
            format!("{{{}}}", parts.join(","))
        }
        Value::Array(items) => {
            let distinct = indexmap::IndexSet::<String>::from_iter(items.iter().map(without_values));
            format!("[{}]", Vec::from_iter(distinct).join(","))
        }
        _ => "?".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::json;

    use super::*;

    #[test]
    fn names_that_are_the_clients_data_are_left_out() {
        let search = json!({
            "query": {"neural_sparse": {"body": {"query_tokens": {"s3cret": 1.5}}}},
            "aggs": {"by": {"filters": {"filters": {"s3cret": {"term": {"user": "s3cret"}}}}}},
        });
        assert_eq!(
            of(&search),
            "{query:{neural_sparse:{body:{query_tokens:?}}},aggs:{by:{filters:{filters:[{term:{user:?}}]}}}}"
        );
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn no_value_changes_the_shape(text in ".*", number in any::<i64>(), terms in prop::collection::vec(".*", 1..5)) {
            let search = json!({
                "size": number,
                "query": {"bool": {"boost": 1.0, "filter": [
                    {"terms": {"field": terms}},
                    {"script": {"script": {"source": text, "params": {&text: 1, "field": text}}}},
                ]}},
                "aggs": {"users": {"terms": {"field": "user", "include": text}}},
            });
            let filters = "[{terms:{field:[?]}},{script:{script:{source:?,params:?}}}]";
            let expected = format!("{{size:?,query:{{bool:{{filter:{filters}}}}},aggs:{{users:{{terms:{{field:user,include:?}}}}}}}}");
            prop_assert_eq!(of(&search), expected);
        }
    }
}
