//! The functions that may end a Jayway path.

use super::segment::element;
use super::{Item, Miss};
use crate::expr::json::RawJson;

#[derive(Debug, Clone, Copy)]
pub enum Function {
    Length,
    Keys,
    /// A negative position counts from the end.
    Element(i64),
    Sum,
    Min,
    Max,
    Avg,
}

impl Function {
    pub fn parse(name: &str, argument: &str) -> Result<Self, String> {
        Ok(match (name, argument.trim()) {
            ("length" | "size", "") => Self::Length,
            ("keys", "") => Self::Keys,
            ("first", "") => Self::Element(0),
            ("last", "") => Self::Element(-1),
            ("index", position) => {
                Self::Element(position.parse().map_err(|_| "index() takes a whole number")?)
            }
            ("sum", "") => Self::Sum,
            ("min", "") => Self::Min,
            ("max", "") => Self::Max,
            ("avg", "") => Self::Avg,
            _ => {
                return Err(format!(
                    "{name}({argument}) is not supported; the functions are length, size, keys, first, last, index, \
                     sum, min, max and avg"
                ));
            }
        })
    }

    pub(super) fn apply(self, node: RawJson<'_>) -> Result<Item<'_>, Miss> {
        match self {
            Self::Length if node.is_object() || node.is_array() => Ok(Item::Count(node.children().count())),
            Self::Keys if node.is_object() => Ok(Item::Keys(node)),
            Self::Length | Self::Keys => Ok(Item::Node(RawJson::NULL)),
            _ if !node.is_array() => {
                Err(Miss::WrongType("its function needs an array; over many matches write $.sum($.a[*].b)"))
            }
            Self::Element(position) => element(node, position).map(Item::Node).ok_or(Miss::NoSuchPath),
            Self::Sum | Self::Min | Self::Max | Self::Avg => {
                let mut totals = Totals::default();
                for element in node.elements() {
                    totals.add(element);
                }
                totals.result(self)
            }
        }
    }
}

/// What the numbers among some values come to.
#[derive(Default)]
pub(super) struct Totals {
    count: usize,
    sum: f64,
    min: f64,
    max: f64,
}

impl Totals {
    pub fn add(&mut self, value: RawJson) {
        let Some(number) = value.as_number() else { return };
        self.min = if self.count == 0 { number } else { self.min.min(number) };
        self.max = if self.count == 0 { number } else { self.max.max(number) };
        self.sum += number;
        self.count += 1;
    }

    pub fn result(&self, function: Function) -> Result<Item<'static>, Miss> {
        if self.count == 0 {
            return Err(Miss::WrongType("its function found no numbers"));
        }
        Ok(Item::Double(match function {
            Function::Min => self.min,
            Function::Max => self.max,
            Function::Avg => self.sum / self.count as f64,
            _ => self.sum,
        }))
    }
}
