//! JSON where the way it was written matters: number spellings, repeated keys, relaxed syntax.

use std::collections::{HashMap, HashSet};
use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::java;
use crate::core::limits;

/// Parsed JSON whose parts can be written back with their numbers as the source spelled them.
pub struct Document {
    /// Boxed, because `spellings` is keyed by the address of each number.
    root: Box<Value>,
    spellings: HashMap<usize, Box<str>>,
}

impl Document {
    pub fn parse(text: &str) -> serde_json::Result<Self> {
        let mut root: Box<Value> = serde_json::from_str(text)?;
        let mut spellings = HashMap::new();
        for_each_double(&mut root, text, |node, spelling| {
            spellings.insert(address(node), spelling.into());
        });
        Ok(Self { root, spellings })
    }

    pub fn root(&self) -> &Value {
        &self.root
    }

    /// Appends a node of this document as compact JSON.
    pub fn write(&self, node: &Value, out: &mut String) {
        write_with(node, out, &|number| match self.spellings.get(&address(number)) {
            Some(spelling) => spelling.to_string(),
            None => number.to_string(),
        });
    }
}

/// Identifies a node for as long as it stays where it is.
pub fn address(node: &Value) -> usize {
    std::ptr::from_ref(node).addr()
}

/// Visits each number that was parsed as a double, with its spelling in `text`.
fn for_each_double(root: &mut Value, text: &str, mut visit: impl FnMut(&mut Value, &str)) {
    let mut spellings =
        tokens(text).filter(|token| token.starts_with(|c: char| c == '-' || c.is_ascii_digit()));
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

/// The strings, words and punctuation of valid JSON, without the white space between them.
fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let bytes = rest.as_bytes();
        let length = match bytes.first()? {
            b'"' => {
                let mut end = 1;
                while *bytes.get(end)? != b'"' {
                    end += if bytes[end] == b'\\' { 2 } else { 1 };
                }
                end + 1
            }
            b'{' | b'}' | b'[' | b']' | b',' | b':' => 1,
            _ => bytes.iter().position(|byte| b",]} \t\r\n".contains(byte)).unwrap_or(bytes.len()),
        };
        let token;
        (token, rest) = rest.split_at_checked(length)?;
        Some(token)
    })
}

/// How deep the brackets of JSON text go.
pub fn depth(text: &str) -> usize {
    let depths = tokens(text).scan(0usize, |depth, token| {
        *depth = match token {
            "{" | "[" => *depth + 1,
            "}" | "]" => depth.saturating_sub(1),
            _ => *depth,
        };
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

/// About how many values JSON text holds.
pub fn value_count(text: &str) -> usize {
    tokens(text).filter(|token| matches!(*token, "," | "{" | "[")).count()
}

/// `text` on one line, if it is exactly one JSON value.
pub fn compact(text: &str) -> Option<String> {
    serde_json::from_str::<de::IgnoredAny>(text).ok()?;
    Some(tokens(text).collect())
}

/// The object or array that `text` holds, if it is one.
pub fn parse_structure(text: &str) -> Option<Value> {
    serde_json::from_str(text).ok().filter(|value: &Value| value.is_object() || value.is_array())
}

pub fn quote(text: &str) -> String {
    Value::from(text).to_string()
}

fn write_with(node: &Value, out: &mut String, spell: &dyn Fn(&Value) -> String) {
    match node {
        Value::Number(_) => out.push_str(&spell(node)),
        Value::Array(items) => write_all(out, ['[', ']'], items, |item, out| write_with(item, out, spell)),
        Value::Object(members) => write_all(out, ['{', '}'], members, |(key, value), out| {
            out.push_str(&quote(key));
            out.push(':');
            write_with(value, out, spell);
        }),
        other => out.push_str(&other.to_string()),
    }
}

/// Appends items between brackets, with commas between them.
pub fn write_all<T>(
    out: &mut String,
    [open, close]: [char; 2],
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(T, &mut String),
) {
    out.push(open);
    for (position, item) in items.into_iter().enumerate() {
        if position > 0 {
            out.push(',');
        }
        write(item, out);
    }
    out.push(close);
}

/// A value as a parameter holds it: a string as it is, anything else as JSON with Java's doubles.
pub fn to_text(value: &Value) -> String {
    if let Value::String(text) = value {
        return text.clone();
    }
    let mut out = String::new();
    write_with(value, &mut out, &|node| node.as_number().map(java::number).unwrap_or_default());
    out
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
    serde_json::from_str(text).ok().or_else(|| {
        // The relaxed parser has no depth limit of its own; this count is an upper bound.
        (text.matches(['{', '[']).count() <= limits::DEEPEST).then(|| json5::from_str(text).ok())?
    })
}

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

    fn rewritten(text: &str) -> String {
        let document = Document::parse(text).unwrap();
        let mut out = String::new();
        document.write(document.root(), &mut out);
        out
    }

    #[test]
    fn numbers_keep_their_spelling() {
        let text = r#"{"b":1.50,"s":"2.0 \" 3","a":[1.0E-4,7,-0.0,123456789012345678901234567890]}"#;
        assert_eq!(rewritten(text), text);
        assert_eq!(rewritten(" 1.0E7 "), "1.0E7");
    }

    #[test]
    fn a_repeated_key_never_swaps_numbers() {
        assert_eq!(rewritten(r#"{"a":1.10,"b":2.5,"a":3.5}"#), r#"{"a":3.5,"b":2.5}"#);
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
            prop_assert_eq!(rewritten(&pretty), value.to_string());
            prop_assert_eq!(parse_strict(&pretty).unwrap(), value);
        }
    }
}
