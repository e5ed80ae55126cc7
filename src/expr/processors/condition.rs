//! The conditions of a `conditional` processor's routes, and of a step's `when` and `expect`.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use crate::core::error::Error;
use crate::core::work::Stop;
use crate::expr::pattern::{CompileBudget, Pattern};

pub enum Condition {
    Exists(bool),
    Compare(&'static [Ordering], f64),
    Matches(Pattern),
    Contains(String),
    Equals(String),
}

impl Condition {
    pub fn parse(text: &str, budget: &mut CompileBudget) -> Result<Self, String> {
        let operators: [(_, &[_]); 5] = [
            (">=", &[Greater, Equal]),
            ("<=", &[Less, Equal]),
            ("==", &[Equal]),
            (">", &[Greater]),
            ("<", &[Less]),
        ];
        let comparison = operators
            .into_iter()
            .find_map(|(symbol, orders)| Some((orders, text.strip_prefix(symbol)?.trim().parse().ok()?)));
        Ok(match (text, text.split_once(':'), comparison) {
            ("exists", ..) => Self::Exists(true),
            ("null" | "not_exists", ..) => Self::Exists(false),
            (_, Some(("regex", source)), _) => Self::Matches(Pattern::whole(source, "s", budget)?),
            (_, Some(("contains", part)), _) => Self::Contains(part.to_owned()),
            (.., Some((orders, number))) => Self::Compare(orders, number),
            _ => Self::Equals(text.to_owned()),
        })
    }

    /// The subject is `None` if it is missing, null or an empty array.
    pub fn holds(&self, subject: Option<&str>, stop: &Stop) -> Result<bool, Error> {
        stop.check()?;
        let Some(text) = subject else { return Ok(matches!(self, Self::Exists(false))) };
        Ok(match self {
            Self::Exists(wanted) => *wanted,
            Self::Compare(orders, number) => {
                text.trim().parse().is_ok_and(|actual: f64| orders.contains(&actual.total_cmp(number)))
            }
            Self::Matches(pattern) => pattern.is_match(text, stop)?,
            Self::Contains(part) => text.contains(part),
            Self::Equals(wanted) => text == wanted,
        })
    }
}
