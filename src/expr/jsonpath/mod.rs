//! JSONPath as users of upstream's Jayway dialect write it.
//!
//! It differs from RFC 9535 in that a definite path gives a bare value, a filter tests an object
//! itself, several names give an object, and a function may end the path. A path runs on the JSON
//! text, and each match is printed as it is found, so nothing but the result takes memory.

mod edit;
mod function;
mod pushdown;
mod segment;
mod syntax;
#[cfg(test)]
mod tests;

pub use edit::Destination;
use function::Function;
use segment::{Segment, Walk};

use super::json::{Printer, RawJson, Style};
use super::pattern::CompileBudget;
use crate::core::error::Error;
use crate::core::limits::Limits;
use crate::core::work::Stop;

#[derive(Debug)]
pub struct JsonPath {
    segments: Vec<Segment>,
    ending: Ending,
}

#[derive(Debug)]
enum Ending {
    Nodes,
    /// `$['a','b']` makes an object of those members.
    Members(Vec<String>),
    /// The function is applied to each match.
    Function(Function),
    /// In `$.sum($.a[*].b)`, the function is applied to all matches together.
    Aggregate(Function),
}

/// What a path selected.
#[derive(Debug, PartialEq)]
pub enum Selection {
    /// A single string comes without its quotes.
    Text(String),
    Json(String),
}

/// Why a path selected nothing.
#[derive(Debug, thiserror::Error)]
pub enum Miss {
    #[error("the path does not exist")]
    NoSuchPath,
    #[error("{0}")]
    WrongType(&'static str),
    /// The path reached a limit or was stopped, so what it would have selected is unknown.
    #[error(transparent)]
    Aborted(#[from] Error),
}

/// One item of a selection.
enum Item<'a> {
    Node(RawJson<'a>),
    /// The named members of an object.
    Members(RawJson<'a>, &'a [String]),
    /// The names in an object.
    Keys(RawJson<'a>),
    Count(usize),
    Double(f64),
}

impl JsonPath {
    /// What the path's regular expressions compile to is taken from `budget`.
    pub fn parse(text: &str, limits: &Limits, budget: &mut CompileBudget) -> Result<Self, String> {
        let (segments, ending) = syntax::parse(text, limits.depth, budget)?;
        Ok(Self { segments, ending })
    }

    /// Returns the selection with its numbers as the source spelled them. It may be as large as the
    /// document, or as a template.
    pub fn select(&self, root: RawJson, limits: &Limits, stop: &Stop) -> Result<Selection, Miss> {
        let size = root.text().len();
        // A list adds brackets, and a union may repeat a few matches.
        let limit = limits.template_size.max(size + size / 4);
        self.select_into(root, Printer::new(Style::SOURCE, limit), stop)
    }

    pub(super) fn select_into(
        &self,
        root: RawJson,
        mut out: Printer,
        stop: &Stop,
    ) -> Result<Selection, Miss> {
        // The leading names and single positions have to exist.
        let definite = self.segments.iter().take_while(|segment| segment.is_definite()).count();
        let (leading, rest) = self.segments.split_at(definite);
        let start = segment::follow(leading, root).ok_or(Miss::NoSuchPath)?;
        let item = match &self.ending {
            _ if rest.is_empty() => self.item(start)?.ok_or(Miss::NoSuchPath)?,
            Ending::Aggregate(function) => {
                let mut totals = function::Totals::default();
                Walk::new(stop).visit(rest, start, &mut |node| {
                    totals.add(node);
                    Ok::<_, Miss>(())
                })?;
                totals.result(*function)?
            }
            _ => {
                out.push("[");
                Walk::new(stop).visit(rest, start, &mut |node| {
                    if let Some(item) = self.item(node)? {
                        out.separate();
                        item.print(&mut out, stop)?;
                    }
                    Ok::<_, Miss>(())
                })?;
                out.push("]");
                return Ok(Selection::Json(out.finish()?));
            }
        };
        if let Item::Node(node) = item
            && node.is_string()
        {
            out.push_unquoted(node);
            return Ok(Selection::Text(out.finish()?));
        }
        item.print(&mut out, stop)?;
        Ok(Selection::Json(out.finish()?))
    }

    fn item<'a>(&'a self, node: RawJson<'a>) -> Result<Option<Item<'a>>, Miss> {
        match &self.ending {
            Ending::Nodes => Ok(Some(Item::Node(node))),
            Ending::Members(names) => Ok(node.is_object().then_some(Item::Members(node, names))),
            Ending::Function(function) | Ending::Aggregate(function) => function.apply(node).map(Some),
        }
    }
}

impl Item<'_> {
    fn print(&self, out: &mut Printer, stop: &Stop) -> Result<(), Error> {
        match self {
            Self::Node(node) => out.push_json(*node),
            Self::Count(count) => out.push(&count.to_string()),
            Self::Double(number) if number.is_finite() => out.push(&super::java::double(*number)),
            Self::Double(_) => out.push("null"),
            Self::Members(object, names) => {
                out.push("{");
                for name in *names {
                    stop.check()?;
                    if let Some(value) = object.get(name) {
                        out.push_name(name);
                        out.push_json(value);
                    }
                }
                out.push("}");
            }
            Self::Keys(object) => {
                out.push("[");
                for (name, _) in object.members() {
                    out.separate();
                    out.push_json(name);
                }
                out.push("]");
            }
        }
        out.check()
    }
}

impl Selection {
    pub fn into_text(self) -> String {
        let (Self::Text(text) | Self::Json(text)) = self;
        text
    }
}
