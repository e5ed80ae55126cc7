//! The keys of a `conditional` processor's routes.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use serde_json::Value;

use super::pattern::Pattern;
use crate::expr::json;

pub enum Condition {
    Exists(bool),
    Compare(&'static [Ordering], f64),
    Matches(Pattern),
    Contains(String),
    Equals(String),
}

impl Condition {
    pub fn parse(text: &str) -> Result<Self, String> {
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
            (_, Some(("regex", source)), _) => Self::Matches(Pattern::new(&format!(r"\A(?:{source})\z"))?),
            (_, Some(("contains", part)), _) => Self::Contains(part.to_owned()),
            (.., Some((orders, number))) => Self::Compare(orders, number),
            _ => Self::Equals(text.to_owned()),
        })
    }

    pub fn holds(&self, subject: &Value) -> bool {
        let present = !subject.is_null() && !subject.as_array().is_some_and(Vec::is_empty);
        let text = json::to_text(subject);
        match self {
            Self::Exists(wanted) => present == *wanted,
            _ if !present => false,
            Self::Compare(orders, number) => {
                text.trim().parse().is_ok_and(|actual: f64| orders.contains(&actual.total_cmp(number)))
            }
            Self::Matches(pattern) => pattern.is_found_in(&text),
            Self::Contains(part) => text.contains(part),
            Self::Equals(wanted) => text == *wanted,
        }
    }
}
