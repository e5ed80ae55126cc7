//! The functions that may end a Jayway path.

use serde_json::Value;

use super::{Miss, Selection};

#[derive(Debug, Clone, Copy)]
pub enum Function {
    Length,
    Keys,
    /// Counts from the end if negative.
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

    pub fn apply(self, node: &Value) -> Result<Selection<'_>, Miss> {
        match (self, node) {
            (Self::Length, Value::Object(members)) => Ok(Selection::Computed(members.len().into())),
            (Self::Keys, Value::Object(members)) => {
                Ok(Selection::Computed(members.keys().cloned().collect()))
            }
            (Self::Keys, _) => Ok(Selection::Computed(Value::Null)),
            (_, Value::Array(items)) => self.apply_to_all(items.iter().collect()),
            (Self::Length, _) => Ok(Selection::Computed(Value::Null)),
            _ => Err(Miss::WrongType("its function needs an array; over many matches write $.sum($.a[*].b)")),
        }
    }

    pub fn apply_to_all(self, items: Vec<&Value>) -> Result<Selection<'_>, Miss> {
        let numbers = || items.iter().filter_map(|item| item.as_f64());
        let sum = || numbers().reduce(|sum, number| sum + number);
        let result = match self {
            Self::Length => return Ok(Selection::Computed(items.len().into())),
            Self::Keys => return Err(Miss::WrongType("keys() needs an object")),
            Self::Element(position) => {
                let position = if position < 0 { position + items.len() as i64 } else { position };
                let item = usize::try_from(position).ok().and_then(|position| items.get(position));
                return item.map(|item| Selection::Node(item)).ok_or(Miss::NoSuchPath);
            }
            Self::Sum => sum(),
            Self::Avg => sum().map(|sum| sum / numbers().count() as f64),
            Self::Min => numbers().reduce(f64::min),
            Self::Max => numbers().reduce(f64::max),
        };
        result
            .map(|number| Selection::Computed(number.into()))
            .ok_or(Miss::WrongType("its function found no numbers"))
    }
}
