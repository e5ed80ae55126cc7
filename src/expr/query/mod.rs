//! The part of OpenSearch's search DSL that people use on agents, tasks and memories, evaluated
//! over JSON documents. Whatever else a request holds is refused by name.

mod aggregation;
mod clause;
mod field;

use std::cmp::Ordering;

pub use aggregation::Tally;
use clause::Clause;
use field::{Field, Scalar};
pub use field::{Kind, Mapping};
use serde_json::{Map, Value};

use super::json;
use super::projection::Projection;
use crate::core::error::Error;
use crate::core::work::Stop;

const MAX_WINDOW: usize = 10_000;
/// Every match that is kept holds a value for each sort field.
const MAX_SORT_FIELDS: usize = 32;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// The request is not shaped like a search that can be run.
    #[error("{0}")]
    Shape(String),
    #[error("{0}")]
    Value(String),
}

/// A stored document, as a search sees it.
#[derive(Clone, Copy)]
pub struct Document<'a> {
    pub id: &'a str,
    pub body: &'a Value,
}

pub struct Search {
    query: Clause,
    /// Each entry is a field and whether its order is descending. `None` stands for the score.
    sort: Vec<(Option<Field>, bool)>,
    aggregations: Vec<aggregation::Terms>,
    pub from: usize,
    pub size: usize,
    /// `None` leaves `_source` out.
    pub source: Option<Projection>,
}

/// What a matching document is sorted by.
pub struct Rank {
    pub score: f64,
    keys: Vec<Option<Scalar>>,
    /// The values that each aggregation counts it under, until it has been counted.
    buckets: Vec<Vec<Scalar>>,
}

impl Search {
    pub fn parse(body: &Value, mapping: Mapping) -> Result<Self, Refusal> {
        let mut search = Self {
            query: Clause::all(),
            sort: Vec::new(),
            aggregations: Vec::new(),
            from: 0,
            size: 10,
            source: Some(Projection::default()),
        };
        for (key, value) in clause::object("the search", body)? {
            match key.as_str() {
                "query" => search.query = Clause::parse(value, mapping)?,
                "from" => search.from = count(key, value)?,
                "size" => search.size = count(key, value)?,
                "sort" => {
                    search.sort = one_or_many(value)
                        .iter()
                        .map(|key| sort_keys(key, mapping))
                        .collect::<Result<Vec<_>, _>>()?
                        .concat()
                }
                "aggs" | "aggregations" => search.aggregations = aggregation::parse(value, mapping)?,
                "_source" => search.source = source(value)?,
                // Totals are always exact, and hits always carry their versions.
                "track_total_hits" | "version" | "seq_no_primary_term" => {}
                other => {
                    return Err(Refusal::Shape(format!(
                        "[{other}] is not supported in a search of stored resources; use query, aggs, sort, from, size and _source"
                    )));
                }
            }
        }
        if search.sort.len() > MAX_SORT_FIELDS {
            return Err(Refusal::Value(format!("[sort] may name at most {MAX_SORT_FIELDS} fields")));
        }
        if search.from.saturating_add(search.size) > MAX_WINDOW {
            return Err(Refusal::Value(format!(
                "Result window is too large, from + size must be at most [{MAX_WINDOW}]"
            )));
        }
        Ok(search)
    }

    /// Returns where the document stands, or `None` if it does not match.
    pub fn rank(&self, document: Document, stop: &Stop) -> Result<Option<Rank>, Error> {
        Ok(self.query.score(document, stop)?.map(|score| self.rank_of_match(document, score)))
    }

    /// Returns where a document stands that is known to match.
    pub fn rank_of_match(&self, document: Document, score: f64) -> Rank {
        let key = |(field, descending): &(Option<Field>, bool)| match field {
            None => Some(Scalar::Number(score)),
            Some(field) => {
                let values = field.values(document).into_iter();
                if *descending { values.max_by(Scalar::compare) } else { values.min_by(Scalar::compare) }
            }
        };
        let buckets = self.aggregations.iter().map(|terms| terms.values(document)).collect();
        Rank { score, keys: self.sort.iter().map(key).collect(), buckets }
    }

    /// Returns the result of each aggregation, by its name.
    pub fn aggregations(&self, tally: Tally) -> Map<String, Value> {
        tally.into_results(&self.aggregations)
    }

    /// Returns the part of a document that the request's `_source` asks for, or null if it wants none.
    pub fn source_of(&self, body: Value, stop: &Stop) -> Result<Value, Error> {
        match &self.source {
            Some(projection) => projection.apply(body, stop),
            None => Ok(Value::Null),
        }
    }

    /// Orders the best match first. A document without a sort field comes last in either direction.
    pub fn compare(&self, a: &Rank, b: &Rank) -> Ordering {
        if self.sort.is_empty() {
            return b.score.total_cmp(&a.score);
        }
        let mut orders =
            a.keys.iter().zip(&b.keys).zip(&self.sort).map(|(keys, (_, descending))| match keys {
                (Some(a), Some(b)) if *descending => b.compare(a),
                (Some(a), Some(b)) => a.compare(b),
                (a, b) => a.is_none().cmp(&b.is_none()),
            });
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }
}

impl Rank {
    pub fn of_score(score: f64) -> Self {
        Self { score, keys: Vec::new(), buckets: Vec::new() }
    }

    pub fn count_in(&mut self, tally: &mut Tally) {
        tally.add(std::mem::take(&mut self.buckets));
    }

    /// Returns a hit's `sort`, if the search had one.
    pub fn sort_values(&self) -> Option<Value> {
        (!self.keys.is_empty())
            .then(|| self.keys.iter().map(|key| key.as_ref().map_or(Value::Null, Scalar::to_json)).collect())
    }
}

fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn count(name: &str, value: &Value) -> Result<usize, Refusal> {
    let number =
        json::to_text(value).parse::<f64>().ok().filter(|number| *number >= 0.0 && number.fract() == 0.0);
    number
        .map(|number| number as usize)
        .ok_or_else(|| Refusal::Value(format!("[{name}] must be a whole number, 0 or more, but is {value}")))
}

fn sort_keys(spec: &Value, mapping: Mapping) -> Result<Vec<(Option<Field>, bool)>, Refusal> {
    let key = |name: &str, options: &Value| {
        if options.is_object() {
            clause::only_options("sort", options, &["order", "unmapped_type"])?;
        }
        let order = options.as_str().or(options["order"].as_str()).map(str::to_ascii_lowercase);
        let descending = match order.as_deref() {
            None => name == "_score",
            Some("asc") => false,
            Some("desc") => true,
            Some(other) => {
                return Err(Refusal::Value(format!("the sort order [{other}] is neither asc nor desc")));
            }
        };
        let field = Field::new(name, mapping);
        match field.kind {
            _ if name == "_score" => Ok((None, descending)),
            Some(Kind::Text) => Err(Refusal::Value(format!(
                "Text fields cannot be sorted on: [{name}]. Use a keyword field, such as name.keyword."
            ))),
            None if options.get("unmapped_type").is_none() => {
                Err(Refusal::Value(format!("No mapping found for [{name}] in order to sort on")))
            }
            _ => Ok((Some(field), descending)),
        }
    };
    match spec {
        Value::String(name) => Ok(vec![key(name, &Value::Null)?]),
        other => clause::object("sort", other)?.iter().map(|(name, options)| key(name, options)).collect(),
    }
}

fn source(spec: &Value) -> Result<Option<Projection>, Refusal> {
    let paths = |value: &Value| {
        one_or_many(value).iter().filter(|path| !path.is_null()).map(json::to_text).collect::<Vec<_>>()
    };
    Ok(match spec {
        Value::Bool(wanted) => wanted.then(Projection::default),
        Value::Object(members) => {
            clause::only_options("_source", spec, &["includes", "excludes", "include", "exclude"])?;
            let either = |a, b| members.get(a).or(members.get(b)).map(paths).unwrap_or_default();
            Some(Projection::from_source(&either("includes", "include"), &either("excludes", "exclude")))
        }
        list => Some(Projection::from_source(&paths(list), &[])),
    })
}
