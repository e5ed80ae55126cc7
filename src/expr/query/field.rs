//! A field of stored documents, and the values that a search sees in it.

use std::cmp::Ordering;

use serde_json::Value;
use unicode_segmentation::UnicodeSegmentation;

use super::{Document, Refusal};
use crate::expr::json;
use crate::time::TimeRange;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    /// The field is searched by its words, in lower case. `<name>.keyword` is the whole text.
    Text,
    Keyword,
    Number,
    Date,
    /// Every leaf below it is a keyword.
    Flat,
}

/// The top-level fields that can be searched.
pub type Mapping = &'static [(&'static str, Kind)];

#[derive(Clone)]
pub struct Field {
    path: String,
    /// A field that is not mapped has no kind, and matches nothing.
    pub kind: Option<Kind>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Scalar {
    Number(f64),
    Text(String),
}

impl Scalar {
    pub fn compare(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Number(a), Self::Number(b)) => a.total_cmp(b),
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            (Self::Number(_), _) => Ordering::Less,
            _ => Ordering::Greater,
        }
    }

    pub fn to_json(&self) -> Value {
        match self {
            Self::Number(number) if number.fract() == 0.0 => (*number as i64).into(),
            Self::Number(number) => (*number).into(),
            Self::Text(text) => text.as_str().into(),
        }
    }
}

impl Field {
    pub fn new(name: &str, mapping: Mapping) -> Self {
        let (top, below) = name.split_once('.').map_or((name, None), |(top, below)| (top, Some(below)));
        let (path, kind) =
            match (mapping.iter().find(|(known, _)| *known == top).map(|(_, kind)| *kind), below) {
                _ if name == "_id" => (name, Some(Kind::Keyword)),
                (Some(Kind::Text), Some("keyword")) => (top, Some(Kind::Keyword)),
                (Some(Kind::Flat), _) => (name, Some(Kind::Keyword)),
                (kind, None) => (name, kind),
                _ => (name, None),
            };
        Self { path: path.to_owned(), kind }
    }

    pub fn exists(&self, document: Document) -> bool {
        !self.leaves(document).is_empty()
    }

    pub fn values(&self, document: Document) -> Vec<Scalar> {
        self.leaves(document).iter().flat_map(|leaf| self.analyse(leaf).unwrap_or_default()).collect()
    }

    fn leaves(&self, document: Document) -> Vec<String> {
        let mut found = Vec::new();
        match self.kind {
            _ if self.path == "_id" => found.push(document.id.to_owned()),
            Some(_) => collect(document.body, &self.path, &mut found),
            None => {}
        }
        found
    }

    /// Returns the terms that indexing this text would give.
    pub fn analyse(&self, text: &str) -> Result<Vec<Scalar>, Refusal> {
        match self.kind {
            Some(Kind::Text) => {
                Ok(text.unicode_words().map(|word| Scalar::Text(word.to_lowercase())).collect())
            }
            _ => Ok(vec![self.term(text, false)?]),
        }
    }

    /// Returns one value as the field holds it. A period such as a day gives its end if `round_up`.
    pub fn term(&self, text: &str, round_up: bool) -> Result<Scalar, Refusal> {
        let refusal = |why: String| {
            Refusal::Value(format!("Invalid value [{text}] for the field [{}]: {why}", self.path))
        };
        match self.kind {
            Some(Kind::Number) => {
                text.parse().map(Scalar::Number).map_err(|_| refusal("expected a number".to_owned()))
            }
            Some(Kind::Date) => {
                let moment = text.parse::<TimeRange>().map_err(refusal)?;
                Ok(Scalar::Number(if round_up { moment.last } else { moment.first } as f64))
            }
            _ => Ok(Scalar::Text(text.to_owned())),
        }
    }
}

/// Gathers the leaves at a dotted path. Keys may hold dots themselves, as `first.output` does.
fn collect(value: &Value, path: &str, found: &mut Vec<String>) {
    match value {
        Value::Array(items) => {
            for item in items {
                collect(item, path, found);
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                let rest = match path.strip_prefix(key.as_str()) {
                    _ if path.is_empty() => Some(""),
                    Some("") => Some(""),
                    rest => rest.and_then(|rest| rest.strip_prefix('.')),
                };
                if let Some(rest) = rest {
                    collect(member, rest, found);
                }
            }
        }
        leaf if path.is_empty() && !leaf.is_null() => found.push(json::to_text(leaf)),
        _ => {}
    }
}
