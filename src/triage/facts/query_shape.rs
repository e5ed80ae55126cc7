//! A search with its values removed, so that searches which differ only in those count as one, and quote nobody's data.

use serde_json::{Map, Value};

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
const DOCUMENTS: [&str; 11] = [
    "after",
    "doc",
    "document",
    "documents",
    "ext",
    "like",
    "meta",
    "order",
    "params",
    "query_tokens",
    "unlike",
];
/// The client names the members of these, and often by the value that each looks for.
const NAMED_PARTS: [&str; 4] = ["aggregations", "aggs", "filters", "suggest"];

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
                    Value::Object(named)
                        if NAMED_PARTS.contains(&name.as_str()) && !is_filters_aggregation(name, named) =>
                    {
                        parts.push(format!("{name}:{}", distinct(named.values())));
                    }
                    _ if DOCUMENTS.contains(&name.as_str()) => parts.push(format!("{name}:?")),
                    _ => parts.push(format!("{name}:{}", without_values(member))),
                }
            }
            format!("{{{}}}", parts.join(","))
        }
        Value::Array(items) => distinct(items.iter()),
        _ => "?".to_owned(),
    }
}

/// This aggregation has its buckets in a member of its own name.
fn is_filters_aggregation(name: &str, members: &Map<String, Value>) -> bool {
    name == "filters" && members.contains_key("filters")
}

fn distinct<'a>(items: impl Iterator<Item = &'a Value>) -> String {
    let shapes = indexmap::IndexSet::<String>::from_iter(items.map(without_values));
    format!("[{}]", Vec::from_iter(shapes).join(","))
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
            "aggs": {
                "s3cret": {"filters": {"filters": {"s3cret": {"term": {"user": "s3cret"}}}}},
                "by": {"terms": {"order": [{"s3cret": "asc"}]}},
            },
        });
        assert_eq!(
            of(&search),
            "{query:{neural_sparse:{body:{query_tokens:?}}},aggs:[{filters:{filters:[{term:{user:?}}]}},{terms:{order:?}}]}"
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
            let expected = format!("{{size:?,query:{{bool:{{filter:{filters}}}}},aggs:[{{terms:{{field:user,include:?}}}}]}}");
            prop_assert_eq!(of(&search), expected);
        }
    }
}
