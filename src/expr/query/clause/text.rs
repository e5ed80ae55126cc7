//! The queries that search by words: `match`, the phrase queries and `multi_match`.

use serde_json::{Value, json};

use super::{Clause, field_and_text, minimum_should_match, only_options, scalar};
use crate::expr::query::field::{Field, Kind, Scalar};
use crate::expr::query::{Mapping, Refusal, one_or_many};
use crate::expr::{glob, json};

pub fn parse_match(body: &Value, mapping: Mapping) -> Result<Clause, Refusal> {
    let options = ["query", "operator", "minimum_should_match", "zero_terms_query"];
    let (field, text, spec) = field_and_text("match", body, &options, mapping)?;
    words(field, &text, spec)
}

/// `query_type` is `match_phrase` or `match_phrase_prefix`.
pub fn parse_phrase(query_type: &str, body: &Value, mapping: Mapping) -> Result<Clause, Refusal> {
    let (field, text, _) = field_and_text(query_type, body, &["query"], mapping)?;
    phrase(field, &text, query_type == "match_phrase_prefix")
}

pub fn parse_multi_match(body: &Value, mapping: Mapping) -> Result<Clause, Refusal> {
    let options =
        ["query", "fields", "type", "operator", "minimum_should_match", "zero_terms_query", "tie_breaker"];
    only_options("multi_match", body, &options)?;
    let text = scalar("multi_match", &body["query"])?;
    let fields = boosted_fields(&body["fields"], mapping)?;
    let match_type = body["type"].as_str().unwrap_or("best_fields").to_ascii_lowercase();
    if match_type == "cross_fields" {
        return across_fields(&fields, &text, body);
    }
    let mut alternatives = Vec::new();
    for (field, boost) in fields {
        let clause = match match_type.as_str() {
            "best_fields" | "most_fields" => words(field, &text, body),
            "phrase" => phrase(field, &text, false),
            "phrase_prefix" => phrase(field, &text, true),
            "bool_prefix" => words_with_prefix(field, &text, body),
            other => {
                return Err(Refusal::Shape(format!("[multi_match] does not support the type [{other}]")));
            }
        };
        // Words are no value for a date or a number, so such a field cannot match.
        if let Ok(clause) = clause {
            alternatives.push((clause, boost));
        }
    }
    Ok(Clause::Best(alternatives))
}

/// Whether `terms` stand in a row among `words`. With `is_prefix`, the last term need only start its word.
pub fn has_phrase(words: &[Scalar], terms: &[Scalar], is_prefix: bool) -> bool {
    let Some((last_term, first_terms)) = terms.split_last() else { return false };
    words.windows(terms.len()).any(|row| {
        let ends_well = match (row.last(), last_term) {
            (Some(Scalar::Text(word)), Scalar::Text(start)) if is_prefix => word.starts_with(start),
            (word, _) => word == Some(last_term),
        };
        ends_well && row.starts_with(first_terms)
    })
}

/// Reads names such as `name^3` and `desc*`. Without any, every field is searched.
fn boosted_fields(listed: &Value, mapping: Mapping) -> Result<Vec<(Field, f64)>, Refusal> {
    let everything = json!("*");
    let is_empty = listed.is_null() || listed.as_array().is_some_and(Vec::is_empty);
    let mut fields = Vec::new();
    for written in one_or_many(if is_empty { &everything } else { listed }) {
        let written = json::to_text(written);
        let (name, boost) = written.split_once('^').unwrap_or((&written, "1"));
        let boost = boost
            .parse()
            .map_err(|_| Refusal::Value(format!("The boost of the field [{name}] is not a number")))?;
        if !name.contains('*') {
            fields.push((Field::new(name, mapping), boost));
            continue;
        }
        for (known, _) in mapping.iter().filter(|(known, _)| glob::matches(name, known)) {
            fields.push((Field::new(known, mapping), boost));
        }
    }
    Ok(fields)
}

fn words(field: Field, text: &str, options: &Value) -> Result<Clause, Refusal> {
    let terms = field.analyse(text)?;
    let needed = terms_needed(options, terms.len())?;
    Ok(Clause::Terms { field, terms, needed })
}

fn phrase(field: Field, text: &str, is_prefix: bool) -> Result<Clause, Refusal> {
    Ok(Clause::Phrase { terms: field.analyse(text)?, field, is_prefix })
}

fn words_with_prefix(field: Field, text: &str, options: &Value) -> Result<Clause, Refusal> {
    let terms = field.analyse(text)?;
    let count = terms.len();
    let mut clauses = Vec::new();
    for (position, term) in terms.into_iter().enumerate() {
        clauses.push(Clause::Phrase {
            field: field.clone(),
            terms: vec![term],
            is_prefix: position + 1 == count,
        });
    }
    Ok(Clause::at_least(terms_needed(options, count)?, clauses))
}

/// Each word may be found in a different field.
fn across_fields(fields: &[(Field, f64)], text: &str, options: &Value) -> Result<Clause, Refusal> {
    let mut clauses = Vec::new();
    let text_field = fields.iter().find(|(field, _)| field.kind == Some(Kind::Text));
    let terms = match text_field {
        Some((field, _)) => field.analyse(text)?,
        None => vec![Scalar::Text(text.to_owned())],
    };
    for term in terms {
        let in_field = |(field, boost): &(Field, f64)| {
            (Clause::Terms { field: field.clone(), terms: vec![term.clone()], needed: 1 }, *boost)
        };
        clauses.push(Clause::Best(fields.iter().map(in_field).collect()));
    }
    Ok(Clause::at_least(terms_needed(options, clauses.len())?, clauses))
}

fn terms_needed(options: &Value, total: usize) -> Result<usize, Refusal> {
    let option_is =
        |option: &str, word| options[option].as_str().is_some_and(|given| given.eq_ignore_ascii_case(word));
    Ok(match minimum_should_match(options, total)? {
        _ if total == 0 && option_is("zero_terms_query", "all") => 0,
        _ if option_is("operator", "and") => total.max(1),
        given => given.unwrap_or(1).max(1),
    })
}
