//! The condition that narrows an analysis: query DSL, or comparisons such as `status >= 500`.

use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::expr::json::parse_relaxed;

const EXPECTED: &str =
    "expected a query clause, a list of clauses, or comparisons such as level = 'error' and status >= 500";

/// Clauses that all have to hold.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Filter(#[schemars(with = "String")] pub(super) Vec<Value>);

impl TryFrom<String> for Filter {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let clauses = match parse_relaxed(&text) {
            Some(Value::Array(items)) => items.into_iter().map(clause).collect(),
            Some(one) => clause(one).map(|clause| vec![clause]),
            None => comparisons(&text),
        };
        clauses.map(Self).ok_or(EXPECTED)
    }
}

/// Accepts a clause, a search body around one, or either of those as text.
fn clause(item: Value) -> Option<Value> {
    let item = match item {
        Value::String(text) => parse_relaxed(&text)?,
        other => other,
    };
    let Value::Object(mut members) = item else { return None };
    Some(members.remove("query").unwrap_or_else(|| members.into()))
}

/// Reads comparisons that are joined by `and`, which is nearly always enough of PPL. Anything more is refused.
fn comparisons(mut rest: &str) -> Option<Vec<Value>> {
    static COMPARISON: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?x)
            ^\s* `?(?<field>[\w@.-]+)`?
            \s* (?<operator>!=|>=|<=|=|>|<)
            \s* (?: '(?<single>[^'\\]*)' | "(?<double>[^"\\]*)" | (?<bare>-?[0-9.]+|(?i:true|false)) )
            \s* (?: (?<and>\s(?i:and)\s) | $ )
        "#;
        Regex::new(pattern).expect("the pattern is fixed")
    });
    let mut clauses = Vec::new();
    loop {
        let found = COMPARISON.captures(rest)?;
        let field = &found["field"];
        let value = match found.name("single").or(found.name("double")) {
            Some(quoted) => quoted.as_str().to_owned(),
            None => found.name("bare")?.as_str().to_ascii_lowercase(),
        };
        let equal = json!({"match_phrase": {field: value}});
        let bound = |name: &str| json!({"range": {field: {name: value}}});
        clauses.push(match &found["operator"] {
            "=" => equal,
            "!=" => json!({"bool": {"filter": {"exists": {"field": field}}, "must_not": equal}}),
            ">" => bound("gt"),
            ">=" => bound("gte"),
            "<" => bound("lt"),
            _ => bound("lte"),
        });
        if found.name("and").is_none() {
            return Some(clauses);
        }
        rest = &rest[found.get_match().end()..];
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(text: &str) -> Result<Value, &'static str> {
        Filter::try_from(text.to_owned()).map(|filter| filter.0.into())
    }

    #[test]
    fn each_spelling_gives_clauses() {
        let term = json!([{"term": {"a": "it's"}}]);
        for text in
            [r#"{"term":{"a":"it's"}}"#, r#"{"query":{"term":{"a":"it's"}}}"#, r#"["{term:{a:\"it's\"}}"]"#]
        {
            assert_eq!(read(text).unwrap(), term);
        }
        assert_eq!(
            read("a='x and y' AND b >= 5").unwrap(),
            json!([{"match_phrase": {"a": "x and y"}}, {"range": {"b": {"gte": "5"}}}])
        );
    }

    #[test]
    fn what_is_not_understood_is_refused() {
        for text in ["a = 1 or b = 2", "a = 1 and ", "a = b", "like(a, 'x%')", "a = 1 | stats count()", "[1]"]
        {
            assert_eq!(read(text), Err(EXPECTED), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::expr::seeded())]
        #[test]
        fn a_quoted_value_stays_a_value(value in "[^'\\\\]*") {
            prop_assert_eq!(read(&format!("a = '{value}'")).unwrap(), json!([{"match_phrase": {"a": value}}]));
        }
    }
}
