//! JSON where the way it was written matters: number spellings, repeated keys, relaxed syntax.

mod printer;
mod raw;

use std::collections::HashSet;
use std::fmt;

pub use printer::{Printer, Style, short_escape, too_large};
pub use raw::RawJson;
use raw::Tokens;
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::core::error::Error;
use crate::core::memory::{Charge, tree_size};
use crate::core::{limits, work};

/// Visits each number that was parsed as a double, with its spelling in `text`.
fn for_each_double(root: &mut Value, text: &str, mut visit: impl FnMut(&mut Value, &str)) {
    let mut spellings =
        Tokens(text).filter(|token| token.starts_with(|c: char| c == '-' || c.is_ascii_digit()));
    let mut pending = vec![root];
    while let Some(node) = pending.pop() {
        match node {
            Value::Array(items) => pending.extend(items.iter_mut().rev()),
            Value::Object(members) => pending.extend(members.values_mut().rev()),
            Value::Number(number) => {
                // A repeated key puts the two sequences out of step, so each pairing is checked.
                let spelling =
                    spellings.next().filter(|text| number.is_f64() && text.parse().ok() == number.as_f64());
                if let Some(spelling) = spelling {
                    visit(node, spelling);
                }
            }
            _ => {}
        }
    }
}

/// Returns how deep the brackets of JSON text go.
pub fn depth(text: &str) -> usize {
    let depths = Tokens(text).scan(0usize, |depth, token| {
        *depth = match token {
            "{" | "[" => *depth + 1,
            "}" | "]" => depth.saturating_sub(1),
            _ => *depth,
        };
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

/// Returns about how many values JSON text holds.
pub fn value_count(text: &str) -> usize {
    Tokens(text).filter(|token| matches!(*token, "," | "{" | "[")).count()
}

/// Returns `text` on one line, if it is exactly one JSON value.
pub fn compact(text: &str) -> Option<String> {
    serde_json::from_str::<de::IgnoredAny>(text).ok()?;
    Some(Tokens(text).collect())
}

/// Parses `text` if it is JSON, and charges the request for the tree. It fails for want of memory.
pub fn parse_tree(text: &str) -> Result<Option<Value>, Error> {
    work::linear(text.len(), || {
        if RawJson::parse(text).is_none() {
            return Ok(None);
        }
        let _tree = Charge::now(tree_size(text.as_bytes()))?;
        Ok(serde_json::from_str(text).ok())
    })
}

pub fn quote(text: &str) -> String {
    Value::from(text).to_string()
}

/// Returns a value as a parameter holds it: a string as it is, anything else as JSON with Java's doubles.
pub fn to_text(value: &Value) -> String {
    if let Value::String(text) = value {
        return text.clone();
    }
    let json = value.to_string();
    let mut out = Printer::unlimited(Style::JAVA, json.len());
    out.push_json(RawJson::from_checked(&json));
    out.into_text()
}

/// Parses a request. A repeated key is an error, since one of its values would be lost, and an
/// integer too long for 64 bits becomes a string of its digits.
pub fn parse_strict(text: &str) -> serde_json::Result<Value> {
    serde_json::from_str::<UniqueKeys>(text)?;
    let mut root = serde_json::from_str(text)?;
    for_each_double(&mut root, text, |node, spelling| {
        if spelling != "-0" && !spelling.contains(['.', 'e', 'E']) {
            *node = spelling.into();
        }
    });
    Ok(root)
}

/// Parses JSON that may have unquoted keys, single quotes or trailing commas.
pub fn parse_relaxed(text: &str) -> Option<Value> {
    if let Ok(value) = serde_json::from_str(text) {
        return Some(value);
    }
    // The relaxed parser has no depth limit of its own, and this count is an upper bound.
    if text.matches(['{', '[']).count() > limits::DEEPEST {
        return None;
    }
    json5::from_str(text).ok()
}

/// Parsing as this checks that no object repeats a key.
struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self, A::Error> {
        let mut seen = HashSet::new();
        while let Some((key, Self)) = members.next_entry::<String, Self>()? {
            if let Some(key) = seen.replace(key) {
                return Err(de::Error::custom(format!("Duplicate field '{key}'")));
            }
        }
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_str<E>(self, _: &str) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }
}

#[cfg(test)]
pub mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    pub fn any_json() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            (-1e9..1e9).prop_map(Value::from),
            any::<String>().prop_map(Value::from),
        ];
        leaf.prop_recursive(3, 24, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec(("[a-c\"\\\\ ]{0,2}", inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    #[test]
    fn parameters_become_text_as_upstream_spells_them() {
        let parsed = parse_strict(r#"[1.50,1e3,0.0001,20,null,"é",123456789012345678901234567890]"#).unwrap();
        let texts: Vec<_> = parsed.as_array().unwrap().iter().map(to_text).collect();
        assert_eq!(texts, ["1.5", "1000.0", "1.0E-4", "20", "null", "é", "123456789012345678901234567890"]);
    }

    #[test]
    fn strict_parsing_refuses_repeated_keys_and_deep_nesting() {
        assert!(parse_strict(r#"[{"a":1,"a":2}]"#).unwrap_err().to_string().contains("Duplicate field 'a'"));
        assert!(parse_strict(&"[".repeat(100_000)).unwrap_err().to_string().contains("recursion limit"));
    }

    #[test]
    fn relaxed_parsing_takes_what_people_type() {
        assert_eq!(parse_relaxed("{notes:'a', n: 5,}"), Some(json!({"notes": "a", "n": 5})));
        assert_eq!(parse_relaxed(&"{a:".repeat(100_000)), None);
    }

    proptest! {
        #![proptest_config(crate::expr::seeded())]
        #[test]
        fn pretty_json_compacts_to_the_same_value(value in any_json()) {
            let pretty = serde_json::to_string_pretty(&value).unwrap();
            prop_assert_eq!(compact(&pretty).unwrap(), value.to_string());
            prop_assert_eq!(parse_strict(&pretty).unwrap(), value);
        }
    }
}
