//! JSONPath as users of upstream's Jayway dialect write it.
//!
//! A path is cut into stages, each translated to RFC 9535 and run by `serde_json_path`. What lies
//! between the stages is where the dialects differ: a definite path gives a bare value, a filter
//! tests an object itself, several names give an object, and a function may end the path.

mod edit;
mod function;
mod predicate;
mod reach;
mod syntax;
#[cfg(test)]
mod tests;

use std::str::FromStr;

pub use edit::Destination;
use function::Function;
use serde_json::Value;
use serde_json_path::JsonPath as Rfc;
use syntax::Segment;

use super::json::{self, Document};

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Miss {
    #[error("the path does not exist")]
    NoSuchPath,
    #[error("{0}")]
    WrongType(&'static str),
}

#[derive(Debug)]
pub struct JsonPath {
    /// The leading names and single indexes, which have to exist.
    anchor: Rfc,
    stages: Vec<Stage>,
    ending: Ending,
    levels: Vec<reach::Level>,
}

#[derive(Debug)]
enum Stage {
    Select(Rfc),
    /// Tests each element of an array, or an object itself.
    Filter(Rfc),
    /// Tests every object at any depth.
    DeepFilter(Rfc),
}

#[derive(Debug)]
enum Ending {
    Nodes,
    Members(Vec<String>),
    /// Applied to each match.
    Function(Function),
    /// `$.sum($.a[*].b)`: applied to all matches together.
    Aggregate(Function),
}

/// What a path selected, borrowing from the document where it can.
#[derive(Debug)]
pub enum Selection<'a> {
    Node(&'a Value),
    Members(Vec<(&'a String, &'a Value)>),
    Computed(Value),
    List(Vec<Selection<'a>>),
}

impl FromStr for JsonPath {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (segments, ending) = syntax::parse(text)?;
        Self::compile(&segments, ending)
    }
}

impl JsonPath {
    fn compile(segments: &[Segment], ending: Ending) -> Result<Self, String> {
        let definite = segments.iter().take_while(|segment| matches!(segment, Segment::Definite(_))).count();
        let (leading, rest) = segments.split_at(definite);
        let anchor = compile(&leading.iter().map(Segment::as_rfc).collect::<String>())?;
        let stages = rest.iter().map(|segment| {
            let path = compile(segment.as_rfc())?;
            Ok(match segment {
                Segment::Definite(_) | Segment::Indefinite(_) => Stage::Select(path),
                Segment::Filter(_) => Stage::Filter(path),
                Segment::DeepFilter(_) => Stage::DeepFilter(path),
            })
        });
        Ok(Self {
            levels: reach::levels(segments, &ending),
            anchor,
            stages: stages.collect::<Result<_, String>>()?,
            ending,
        })
    }
}

fn compile(segments: &str) -> Result<Rfc, String> {
    Rfc::parse(&format!("${segments}"))
        .map_err(|error| format!("cannot read {segments}: {}", error.message()))
}

/// More matches than this mean that `..` is multiplying itself.
const MAX_MATCHES: usize = 5_000_000;

impl JsonPath {
    pub fn select<'a>(&self, root: &'a Value) -> Result<Selection<'a>, Miss> {
        let nodes = self.nodes(root)?;
        match (&self.ending, &nodes[..]) {
            (Ending::Aggregate(function), [node]) if self.stages.is_empty() => function.apply(node),
            (Ending::Aggregate(function), _) => function.apply_to_all(nodes),
            (_, [node]) if self.stages.is_empty() => self.finish(node)?.ok_or(Miss::NoSuchPath),
            _ => {
                let matches = nodes.into_iter().filter_map(|node| self.finish(node).transpose());
                Ok(Selection::List(matches.collect::<Result<_, _>>()?))
            }
        }
    }

    fn nodes<'a>(&self, root: &'a Value) -> Result<Vec<&'a Value>, Miss> {
        let mut nodes = vec![self.anchor.query(root).first().ok_or(Miss::NoSuchPath)?];
        for stage in &self.stages {
            let mut next = Vec::new();
            for node in nodes {
                stage.apply(node, &mut next);
                if next.len() > MAX_MATCHES {
                    return Err(Miss::WrongType("the path matches more than 5,000,000 values"));
                }
            }
            nodes = next;
        }
        Ok(nodes)
    }

    fn finish<'a>(&self, node: &'a Value) -> Result<Option<Selection<'a>>, Miss> {
        Ok(match &self.ending {
            Ending::Function(function) => Some(function.apply(node)?),
            Ending::Members(names) => node.as_object().map(|members| {
                Selection::Members(names.iter().filter_map(|name| members.get_key_value(name)).collect())
            }),
            Ending::Nodes | Ending::Aggregate(_) => Some(Selection::Node(node)),
        })
    }
}

impl Stage {
    fn apply<'a>(&self, node: &'a Value, found: &mut Vec<&'a Value>) {
        match (self, node) {
            (Self::Select(path), _) | (Self::Filter(path), Value::Array(_)) => found.extend(path.query(node)),
            (Self::Filter(test), _) => found.extend(passes(test, node).then_some(node)),
            (Self::DeepFilter(test), Value::Object(members)) => {
                found.extend(passes(test, node).then_some(node));
                members.values().for_each(|member| self.apply(member, found));
            }
            (Self::DeepFilter(_), Value::Array(items)) => {
                items.iter().for_each(|item| self.apply(item, found))
            }
            (Self::DeepFilter(_), _) => {}
        }
    }
}

/// An RFC filter tests the children of a node, so the node is made the only child of an array.
fn passes(test: &Rfc, node: &Value) -> bool {
    !test.query(&Value::Array(vec![node.clone()])).is_empty()
}

impl Selection<'_> {
    /// Compact JSON in source order, with numbers as `document` spelled them.
    pub fn to_json(&self, document: &Document) -> String {
        let mut out = String::new();
        self.write(document, &mut out);
        out
    }

    /// The same, but a string is bare.
    pub fn to_text(&self, document: &Document) -> String {
        match self {
            Self::Node(Value::String(text)) => text.clone(),
            other => other.to_json(document),
        }
    }

    pub fn to_value(&self) -> Value {
        match self {
            Self::Node(node) => (*node).clone(),
            Self::Computed(value) => value.clone(),
            Self::List(items) => items.iter().map(Self::to_value).collect(),
            Self::Members(members) => {
                members.iter().map(|(name, value)| ((*name).clone(), (*value).clone())).collect()
            }
        }
    }

    fn write(&self, document: &Document, out: &mut String) {
        match self {
            Self::Node(node) => document.write(node, out),
            Self::Computed(value) => out.push_str(&json::to_text(value)),
            Self::List(items) => {
                json::write_all(out, ['[', ']'], items, |item, out| item.write(document, out))
            }
            Self::Members(members) => json::write_all(out, ['{', '}'], members, |(name, value), out| {
                out.push_str(&json::quote(name));
                out.push(':');
                document.write(value, out);
            }),
        }
    }
}
