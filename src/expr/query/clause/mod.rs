//! Query clauses. A score counts what matched, which puts better matches first without BM25.

mod text;

use std::cmp::Ordering;

use serde_json::{Map, Value, json};

use super::field::{Field, Kind, Scalar};
use super::{Document, Mapping, Refusal, one_or_many};
use crate::core::error::Error;
use crate::core::work::Stop;
use crate::expr::{glob, json};

/// Clients send these options by default, and they change nothing here.
const IGNORED_OPTIONS: [&str; 9] = [
    "boost",
    "_name",
    "adjust_pure_negative",
    "lenient",
    "rewrite",
    "prefix_length",
    "max_expansions",
    "fuzzy_transpositions",
    "auto_generate_synonyms_phrase_query",
];

pub enum Clause {
    /// Scores the number of these terms that the field has, if that is enough.
    Terms {
        field: Field,
        terms: Vec<Scalar>,
        needed: usize,
    },
    Pattern {
        field: Field,
        pattern: String,
        ignore_case: bool,
    },
    /// A value fails a bound if it compares to it in one of the listed ways.
    Range {
        field: Field,
        bounds: Vec<(Scalar, &'static [Ordering])>,
    },
    Exists(Field),
    Phrase {
        field: Field,
        terms: Vec<Scalar>,
        is_prefix: bool,
    },
    /// Scores as the best of these clauses does, after each has been multiplied by its boost.
    Best(Vec<(Clause, f64)>),
    /// The query has to hold within one item of the list at `path`.
    Nested {
        path: String,
        query: Box<Clause>,
    },
    Bool {
        must: Vec<Clause>,
        filter: Vec<Clause>,
        must_not: Vec<Clause>,
        should: Vec<Clause>,
        needed: usize,
    },
}

pub fn object<'a>(what: &str, value: &'a Value) -> Result<&'a Map<String, Value>, Refusal> {
    value.as_object().ok_or_else(|| Refusal::Shape(format!("[{what}] must be an object")))
}

pub fn only_options(what: &str, options: &Value, known: &[&str]) -> Result<(), Refusal> {
    match object(what, options)?
        .keys()
        .find(|key| !known.contains(&key.as_str()) && !IGNORED_OPTIONS.contains(&key.as_str()))
    {
        Some(key) => {
            Err(Refusal::Shape(format!("[{what}] does not support [{key}] in a search of stored resources")))
        }
        None => Ok(()),
    }
}

fn only_member<'a>(what: &str, value: &'a Value) -> Result<(&'a str, &'a Value), Refusal> {
    let mut members = object(what, value)?.iter().filter(|(key, _)| *key != "boost" && *key != "_name");
    match (members.next(), members.next()) {
        (Some((key, value)), None) => Ok((key, value)),
        _ => Err(Refusal::Shape(format!("[{what}] must have exactly one member"))),
    }
}

pub fn scalar(what: &str, value: &Value) -> Result<String, Refusal> {
    match value {
        Value::Null | Value::Array(_) | Value::Object(_) => {
            Err(Refusal::Shape(format!("[{what}] needs a string, number or boolean")))
        }
        value => Ok(json::to_text(value)),
    }
}

/// Reads `{"field": "text"}` or `{"field": {"<key>": "text", ...}}`.
pub fn field_and_text<'a>(
    what: &str,
    body: &'a Value,
    options: &[&str],
    mapping: Mapping,
) -> Result<(Field, String, &'a Value), Refusal> {
    let (name, spec) = only_member(what, body)?;
    let text = match spec {
        Value::Object(members) => {
            only_options(what, spec, options)?;
            members.get(options[0]).or(members.get(what)).unwrap_or(&Value::Null)
        }
        short => short,
    };
    Ok((Field::new(name, mapping), scalar(what, text)?, spec))
}

/// Reads `2`, `-1` or `75%`, and returns how many of `total` that is.
pub fn minimum_should_match(spec: &Value, total: usize) -> Result<Option<usize>, Refusal> {
    let Some(text) = spec.get("minimum_should_match").map(json::to_text) else { return Ok(None) };
    let number: i32 = text.trim_end_matches('%').parse().map_err(|_| {
        Refusal::Value(format!(
            "[minimum_should_match] must be a whole number or a percentage, but is {text}"
        ))
    })?;
    let amount = number.unsigned_abs() as usize;
    let amount = if text.ends_with('%') { total * amount / 100 } else { amount };
    Ok(Some(if number < 0 { total.saturating_sub(amount) } else { amount }))
}

impl Clause {
    pub fn all() -> Self {
        Self::at_least(0, Vec::new())
    }

    pub fn at_least(needed: usize, should: Vec<Self>) -> Self {
        Self::Bool { must: Vec::new(), filter: Vec::new(), must_not: Vec::new(), should, needed }
    }

    pub fn parse(query: &Value, mapping: Mapping) -> Result<Self, Refusal> {
        let (kind, body) = only_member("query", query)?;
        match kind {
            "match_all" => only_options(kind, body, &[]).map(|()| Self::all()),
            "match_none" => only_options(kind, body, &[]).map(|()| Self::at_least(1, Vec::new())),
            "match" => text::parse_match(body, mapping),
            "match_phrase" | "match_phrase_prefix" => text::parse_phrase(kind, body, mapping),
            "multi_match" => text::parse_multi_match(body, mapping),
            "nested" => {
                only_options(kind, body, &["path", "query", "score_mode", "ignore_unmapped"])?;
                let query = Box::new(Self::parse(&body["query"], mapping)?);
                Ok(Self::Nested { path: scalar(kind, &body["path"])?, query })
            }
            "term" | "prefix" | "wildcard" => Self::term(kind, body, mapping),
            "terms" => only_member(kind, body)
                .and_then(|(name, values)| Self::one_of(kind, Field::new(name, mapping), values)),
            "ids" => only_options(kind, body, &["values"])
                .and_then(|()| Self::one_of(kind, Field::new("_id", mapping), &body["values"])),
            "range" => Self::range(body, mapping),
            "exists" => {
                only_options(kind, body, &["field"])?;
                Ok(Self::Exists(Field::new(&scalar(kind, &body["field"])?, mapping)))
            }
            "bool" => Self::boolean(body, mapping),
            other => Err(Refusal::Shape(format!(
                "unknown query [{other}]: a search of stored resources takes match_all, match_none, match, \
                 match_phrase, match_phrase_prefix, multi_match, term, terms, ids, range, exists, prefix, wildcard, \
                 nested and bool"
            ))),
        }
    }

    fn term(kind: &str, body: &Value, mapping: Mapping) -> Result<Self, Refusal> {
        let (field, text, spec) = field_and_text(kind, body, &["value", kind, "case_insensitive"], mapping)?;
        let ignore_case = json::to_text(&spec["case_insensitive"]) == "true";
        let literal = || text.replace('\\', "\\\\").replace('*', "\\*").replace('?', "\\?");
        let pattern = match kind {
            "term" if field.kind == Some(Kind::Date) => {
                let bounds = vec![
                    (field.term(&text, false)?, &[Ordering::Less][..]),
                    (field.term(&text, true)?, &[Ordering::Greater][..]),
                ];
                return Ok(Self::Range { field, bounds });
            }
            "term" if !ignore_case => {
                return Ok(Self::Terms { terms: vec![field.term(&text, false)?], field, needed: 1 });
            }
            _ if matches!(field.kind, Some(Kind::Date | Kind::Number)) => {
                return Err(Refusal::Value(format!("[{kind}] works only on text and keyword fields")));
            }
            "term" => literal(),
            "prefix" => literal() + "*",
            _ => text,
        };
        Ok(Self::Pattern {
            field,
            pattern: if ignore_case { pattern.to_lowercase() } else { pattern },
            ignore_case,
        })
    }

    fn one_of(kind: &str, field: Field, values: &Value) -> Result<Self, Refusal> {
        let terms = one_or_many(values)
            .iter()
            .map(|value| field.term(&scalar(kind, value)?, false))
            .collect::<Result<_, _>>()?;
        Ok(Self::Terms { field, terms, needed: 1 })
    }

    fn range(body: &Value, mapping: Mapping) -> Result<Self, Refusal> {
        use Ordering::{Equal, Greater, Less};
        let (name, spec) = only_member("range", body)?;
        only_options(
            "range",
            spec,
            &["gt", "gte", "lt", "lte", "from", "to", "include_lower", "include_upper", "format"],
        )?;
        let usual = |format: &str| {
            format == "epoch_millis" || format.contains("date_optional_time") || format.contains("date_time")
        };
        if let Some(format) = spec["format"].as_str().filter(|format| !format.split("||").all(usual)) {
            return Err(Refusal::Value(format!(
                "[range] does not support the format [{format}]; use epoch milliseconds or ISO 8601"
            )));
        }
        let field = Field::new(name, mapping);
        let mut bounds = Vec::new();
        for (key, value) in object("range", spec)?.iter().filter(|(_, value)| !value.is_null()) {
            let (round_up, failing): (_, &[_]) = match key.as_str() {
                "from" if spec["include_lower"] == false => (true, &[Less, Equal]),
                "to" if spec["include_upper"] == false => (false, &[Greater, Equal]),
                "gt" => (true, &[Less, Equal]),
                "gte" | "from" => (false, &[Less]),
                "lt" => (false, &[Greater, Equal]),
                "lte" | "to" => (true, &[Greater]),
                _ => continue,
            };
            bounds.push((field.term(&scalar("range", value)?, round_up)?, failing));
        }
        Ok(Self::Range { field, bounds })
    }

    fn boolean(body: &Value, mapping: Mapping) -> Result<Self, Refusal> {
        only_options("bool", body, &["must", "filter", "must_not", "should", "minimum_should_match"])?;
        let clauses = |name| {
            body.get(name)
                .map_or(&[][..], one_or_many)
                .iter()
                .map(|query| Self::parse(query, mapping))
                .collect::<Result<Vec<_>, _>>()
        };
        let must = clauses("must")?;
        let filter = clauses("filter")?;
        let must_not = clauses("must_not")?;
        let should = clauses("should")?;
        let only_optional = must.is_empty() && filter.is_empty() && !should.is_empty();
        let needed = minimum_should_match(body, should.len())?.unwrap_or(0).max(only_optional.into());
        Ok(Self::Bool { must, filter, must_not, should, needed })
    }

    /// Returns the document's score, or `None` if it does not match.
    pub fn score(&self, document: Document, stop: &Stop) -> Result<Option<f64>, Error> {
        stop.check()?;
        match self {
            Self::Terms { field, terms, needed } => {
                let mut values = field.values(document);
                values.sort_by(Scalar::compare);
                let is_present =
                    |term: &&Scalar| values.binary_search_by(|value| value.compare(term)).is_ok();
                let found = terms.iter().filter(is_present).count();
                Ok((found >= *needed).then_some(found.max(1) as f64))
            }
            Self::Pattern { field, pattern, ignore_case } => {
                for value in field.values(document) {
                    stop.check()?;
                    let Scalar::Text(text) = value else { continue };
                    let text = if *ignore_case { text.to_lowercase() } else { text };
                    if glob::matches_until(pattern, &text, stop)? {
                        return Ok(Some(1.0));
                    }
                }
                Ok(None)
            }
            Self::Range { field, bounds } => {
                let within = |value: &Scalar| {
                    bounds.iter().all(|(bound, failing)| !failing.contains(&value.compare(bound)))
                };
                Ok(field.values(document).iter().any(within).then_some(1.0))
            }
            Self::Exists(field) => Ok(field.exists(document).then_some(1.0)),
            Self::Phrase { field, terms, is_prefix } => {
                let is_found = text::has_phrase(&field.values(document), terms, *is_prefix);
                Ok(is_found.then_some(terms.len() as f64))
            }
            Self::Best(alternatives) => {
                let mut scores = Vec::new();
                for (clause, boost) in alternatives {
                    if let Some(score) = clause.score(document, stop)? {
                        scores.push(score * boost);
                    }
                }
                Ok(scores.into_iter().reduce(f64::max))
            }
            Self::Nested { path, query } => {
                for item in one_or_many(&document.body[path]).iter().filter(|item| item.is_object()) {
                    if let Some(score) =
                        query.score(Document { body: &json!({path: item}), ..document }, stop)?
                    {
                        return Ok(Some(score));
                    }
                }
                Ok(None)
            }
            Self::Bool { must, filter, must_not, should, needed } => {
                let mut total = 0.0;
                for clause in must {
                    let Some(score) = clause.score(document, stop)? else { return Ok(None) };
                    total += score;
                }
                for clause in filter {
                    if clause.score(document, stop)?.is_none() {
                        return Ok(None);
                    }
                }
                for clause in must_not {
                    if clause.score(document, stop)?.is_some() {
                        return Ok(None);
                    }
                }
                let mut matched = 0;
                for clause in should {
                    if let Some(score) = clause.score(document, stop)? {
                        total += score;
                        matched += 1;
                    }
                }
                Ok((matched >= *needed).then_some(f64::max(total, 1.0)))
            }
        }
    }
}
