//! Turns text parameters into a tool's parameter struct, taking values as people type them and
//! naming the parameter when one is wrong.

use std::borrow::Cow;
use std::fmt::Display;

use serde::de::value::{SeqDeserializer, StrDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, Visitor};
use serde::forward_to_deserialize_any;
use serde_json::Value;

use super::arguments::Arguments;
use crate::core::error::{Code, Error, Result};
use crate::expr::json;
use crate::expr::parameters::{is_blank, whole_number};

pub fn all<T: DeserializeOwned>(arguments: &Arguments) -> Result<T> {
    T::deserialize(ParameterReader { arguments, registering: false, names: &[], current: None })
        .map_err(Error::from)
}

/// Checks what is known at registration: not what is missing, nor what placeholders will supply.
pub fn check_given<T: DeserializeOwned>(arguments: &Arguments) -> Result<()> {
    match T::deserialize(ParameterReader { arguments, registering: true, names: &[], current: None }) {
        Ok(_) | Err(Problem::Missing(_)) => Ok(()),
        Err(problem) => Err(problem.into()),
    }
}

/// Returns the names of a parameter struct's fields, with their aliases.
pub fn field_names<T: DeserializeOwned>() -> &'static [&'static str] {
    let mut names = FieldNames(&[]);
    // The struct only has to ask for its fields, so the failure to read it does not matter.
    let _ = T::deserialize(&mut names);
    names.0
}

/// Notes which fields a struct asks for.
struct FieldNames(&'static [&'static str]);

impl<'de> Deserializer<'de> for &mut FieldNames {
    type Error = Problem;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        self.0 = names;
        self.deserialize_any(visitor)
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Problem> {
        Err(expected("nothing"))
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

/// Reads a JSON array, `[a, b]`, `a,b` or one bare item.
pub fn list(text: &str) -> Result<Vec<String>, &'static str> {
    let text = text.trim();
    let scalar = |item: &Value| !item.is_array() && !item.is_object() && !item.is_null();
    let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
    match json::parse_relaxed(text) {
        Some(Value::Array(items)) if items.iter().all(scalar) => {
            Ok(items.iter().map(json::to_text).collect())
        }
        Some(Value::String(item)) => Ok(vec![item]),
        Some(Value::Array(_)) => Err(r#"expected a list of strings, such as ["a", "b"]"#),
        _ if bare.contains(['[', ']', '"']) || bare.starts_with('{') => {
            Err(r#"expected a list of strings, such as ["a", "b"]"#)
        }
        _ => Ok(bare.split(',').map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()),
    }
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("Parameter [{0}] is required")]
    Missing(&'static str),
    #[error("{0}")]
    Value(String),
    #[error("{0}")]
    Named(Error),
}

impl de::Error for Problem {
    fn custom<T: Display>(message: T) -> Self {
        Self::Value(message.to_string())
    }

    fn missing_field(name: &'static str) -> Self {
        Self::Missing(name)
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        match problem {
            Problem::Named(error) => error,
            other => Self::new(Code::BadParameter, other.to_string()),
        }
    }
}

/// Offers a struct the parameters that it has fields for.
struct ParameterReader<'a> {
    arguments: &'a Arguments<'a>,
    registering: bool,
    names: &'static [&'static str],
    current: Option<(&'static str, Cow<'a, str>)>,
}

impl<'de> Deserializer<'de> for ParameterReader<'_> {
    type Error = Problem;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        if self.registering {
            refuse_near_misses(self.arguments, names)?;
        }
        visitor.visit_map(Self { names, ..self })
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_map(self)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

/// Other names may be there to fill placeholders, but `alert_state` can only be a slip.
fn refuse_near_misses(arguments: &Arguments, names: &[&str]) -> Result<(), Problem> {
    let folded = |name: &str| name.replace(['_', '-'], "").to_lowercase();
    let is_placeholder = |given: &str| {
        let spellings = [format!("${{parameters.{given}"), format!("${{{given}")];
        arguments
            .names()
            .filter_map(|name| arguments.raw(name))
            .any(|value| spellings.iter().any(|text| value.contains(text)))
    };
    for given in arguments.names().filter(|given| !names.contains(given)) {
        if let Some(meant) =
            names.iter().find(|name| folded(name) == folded(given)).filter(|_| !is_placeholder(given))
        {
            return Err(Problem::Value(format!("Unknown parameter [{given}]: did you mean [{meant}]?")));
        }
    }
    Ok(())
}

impl<'de> MapAccess<'de> for ParameterReader<'_> {
    type Error = Problem;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Problem> {
        while let Some(&name) = self.names.split_off_first() {
            if self.registering && self.arguments.is_template(name) {
                continue;
            }
            let value = self.arguments.filled(name).map_err(|error| Problem::Named(error.into()))?;
            if let Some(value) = value.filter(|value| !is_blank(value)) {
                self.current = Some((name, value));
                return seed.deserialize(StrDeserializer::new(name)).map(Some);
            }
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Problem> {
        let (name, value) = self.current.take().unwrap_or_default();
        seed.deserialize(Text(value.trim()))
            .map_err(|problem| Problem::Named(Error::bad_parameter(name, &value, problem)))
    }
}

/// One parameter's text, read as whatever type its field has.
struct Text<'a>(&'a str);

fn expected(what: &str) -> Problem {
    Problem::Value(format!("expected {what}"))
}

impl<'de> Deserializer<'de> for Text<'_> {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_str(self.0)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_some(self)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_bool(self.0.to_ascii_lowercase().parse().map_err(|_| expected("true or false"))?)
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_u64(whole_number(self.0).ok_or_else(|| expected("a whole number, 0 or more"))?)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_f64(self.0.parse().map_err(|_| expected("a number, such as 0.5"))?)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_seq(SeqDeserializer::new(
            list(self.0).map_err(<Problem as de::Error>::custom)?.into_iter(),
        ))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        choices: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        let text = whole_number(self.0).map_or_else(|| self.0.to_owned(), |number| number.to_string());
        let choice = choices.iter().find(|choice| choice.eq_ignore_ascii_case(&text));
        visitor.visit_enum(StrDeserializer::new(
            choice.ok_or_else(|| expected(&format!("one of {}", choices.join(", "))))?,
        ))
    }

    forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 f32 char str string bytes byte_buf unit unit_struct newtype_struct tuple
        tuple_struct map struct identifier ignored_any
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn lists_as_people_write_them() {
        for text in [r#"["a","b"]"#, "['a', 'b']", "[a,b]", "a, b", " a,b,\r\n"] {
            assert_eq!(list(text).unwrap(), ["a", "b"], "{text}");
        }
        assert_eq!(list("1e5").unwrap(), ["1e5"]);
        assert_eq!(list("[]").unwrap(), [""; 0]);
        for text in [r#"["a""#, r#"{"a":1}"#, "[[1]]", "[null]"] {
            assert!(list(text).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::expr::seeded())]
        #[test]
        fn a_json_array_of_any_strings_survives(items in any::<Vec<String>>()) {
            prop_assert_eq!(list(&Value::from(items.clone()).to_string()).unwrap(), items);
        }
    }
}
