//! A filter that can be written as query DSL or as Lucene query text, because one of Alerting's
//! routes takes only text. Writing both from one value keeps them the same filter.

use serde_json::{Value, json};

#[derive(Debug, Clone)]
pub enum Clause {
    OneOf(&'static str, Vec<String>),
    /// The field is at or after this time, in epoch milliseconds.
    From(&'static str, i64),
    Until(&'static str, i64),
    Exists(&'static str),
    /// Lucene query text that is known, or about to be proved, to parse by itself.
    Query(&'static [&'static str], String),
    Not(Box<Clause>),
    Any(Vec<Clause>),
    All(Vec<Clause>),
}

impl Clause {
    pub fn is(field: &'static str, value: &str) -> Self {
        Self::OneOf(field, vec![value.to_owned()])
    }

    pub fn negated(self) -> Self {
        Self::Not(Box::new(self))
    }

    pub fn to_dsl(&self) -> Value {
        let all = |clauses: &[Self]| clauses.iter().map(Self::to_dsl).collect::<Vec<_>>();
        match self {
            Self::OneOf(field, values) => json!({"terms": {*field: values}}),
            Self::From(field, millis) => {
                json!({"range": {*field: {"gte": millis, "format": "epoch_millis"}}})
            }
            Self::Until(field, millis) => {
                json!({"range": {*field: {"lte": millis, "format": "epoch_millis"}}})
            }
            Self::Exists(field) => json!({"exists": {"field": field}}),
            Self::Query(fields, text) => {
                json!({"query_string": {"query": text, "fields": fields, "default_operator": "AND"}})
            }
            Self::Not(clause) => json!({"bool": {"must_not": clause.to_dsl()}}),
            Self::Any(clauses) => json!({"bool": {"should": all(clauses), "minimum_should_match": 1}}),
            Self::All(clauses) => json!({"bool": {"filter": all(clauses)}}),
        }
    }

    pub fn to_lucene(&self) -> String {
        let joined = |clauses: &[Self], operator| {
            clauses.iter().map(Self::to_lucene).collect::<Vec<_>>().join(operator)
        };
        // As a date, since a short number would be read as a year.
        let date = |millis| {
            jiff::Timestamp::from_millisecond(millis).map_or("*".to_owned(), |time| format!("\"{time:.3}\""))
        };
        match self {
            Self::OneOf(field, values) => {
                format!(
                    "{field}:({})",
                    values.iter().map(|value| phrase(value)).collect::<Vec<_>>().join(" OR ")
                )
            }
            Self::From(field, millis) => format!("{field}:[{} TO *]", date(*millis)),
            Self::Until(field, millis) => format!("{field}:[* TO {}]", date(*millis)),
            Self::Exists(field) => format!("_exists_:{field}"),
            Self::Query(_, text) => format!("({text})"),
            Self::Not(clause) => format!("(*:* AND NOT {})", clause.to_lucene()),
            Self::Any(clauses) => format!("({})", joined(clauses, " OR ")),
            Self::All(clauses) if clauses.is_empty() => "*:*".to_owned(),
            Self::All(clauses) => format!("({})", joined(clauses, " AND ")),
        }
    }
}

/// Returns text as a Lucene phrase, in which nothing is syntax.
pub fn phrase(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}
