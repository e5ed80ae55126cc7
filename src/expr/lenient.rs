//! Adapters for `serde_with` that read a request's body as leniently as upstream does: a number
//! or a boolean may stand for a string, and unknown fields are skipped, or kept as [`Unread`] for a note.
//!
//! A request is a struct of optional fields, each with one of these adapters, and is read by [`read`].

use std::fmt;
use std::marker::PhantomData;

use indexmap::IndexMap;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_with::de::DeserializeAsWrap;
use serde_with::{DeserializeAs, Same};

use super::json;
use super::parameters::Parameters;
use crate::core::error::{Code, Error, Result, excerpt};
use crate::core::gap::Notes;

/// Reads a request's body. A field of the wrong type is named in the error.
pub fn read<'a, T: Deserialize<'a>>(body: &'a Value) -> Result<T> {
    let read = serde_path_to_error::deserialize::<_, DeserializeAsWrap<T, Object>>(body);
    read.map(DeserializeAsWrap::into_inner).map_err(|error| {
        let path = error.path();
        let name = if path.iter().len() == 0 { "the request body".to_owned() } else { path.to_string() };
        Error::new(Code::WrongShape, format!("[{name}] {}", error.inner()))
    })
}

/// The fields of a request that nothing else reads. A request's struct holds this with `#[serde(flatten)]`.
#[derive(Clone, Default, serde::Deserialize)]
pub struct Unread(IndexMap<String, IgnoredAny>);

impl Unread {
    /// `place` says whose fields they are, as in `a model`.
    pub fn add_note(&self, place: &str, notes: &mut Notes) {
        if !self.0.is_empty() {
            let names = self.0.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            notes.hint(format!("masthand ignores these fields of {place}: [{}].", excerpt(&names)));
        }
    }
}

impl FromIterator<String> for Unread {
    fn from_iter<Names: IntoIterator<Item = String>>(names: Names) -> Self {
        Self(names.into_iter().map(|name| (name, IgnoredAny)).collect())
    }
}

/// Reads a string, or a number or a boolean as its text.
pub struct Text;

/// Reads an object as [`Parameters`].
pub struct TextMap;

/// Reads an object with the adapter `As`. A derived struct would also take an array.
pub struct Object<As = Same>(PhantomData<As>);

/// Reads an array, each item with the adapter `As`.
pub struct List<As>(PhantomData<As>);

impl<'de> DeserializeAs<'de, String> for Text {
    fn deserialize_as<D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::Array(_) => Err(wrong_type("a string", "an array")),
            Value::Object(_) => Err(wrong_type("a string", "an object")),
            Value::String(text) => Ok(text),
            scalar => Ok(json::to_text(&scalar)),
        }
    }
}

impl<'de> DeserializeAs<'de, Parameters> for TextMap {
    fn deserialize_as<D: Deserializer<'de>>(deserializer: D) -> Result<Parameters, D::Error> {
        let members: serde_json::Map<String, Value> = Object::<Same>::deserialize_as(deserializer)?;
        Ok(members.into_iter().map(|(name, value)| (name, json::to_text(&value))).collect())
    }
}

impl<'de, T, As: DeserializeAs<'de, T>> DeserializeAs<'de, T> for Object<As> {
    fn deserialize_as<D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
        deserializer.deserialize_any(Container::<T, As> { expected: AN_OBJECT, read: PhantomData })
    }
}

impl<'de, T, As: DeserializeAs<'de, T>> DeserializeAs<'de, Vec<T>> for List<As> {
    fn deserialize_as<D: Deserializer<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
        deserializer.deserialize_any(Container::<Vec<T>, Vec<As>> { expected: AN_ARRAY, read: PhantomData })
    }
}

const AN_OBJECT: &str = "an object";
const AN_ARRAY: &str = "an array";

fn wrong_type<E: de::Error>(expected: &str, found: &str) -> E {
    E::custom(format!("must be {expected}, but is {found}"))
}

/// Accepts one kind of container, and refuses every other type in JSON's words rather than Rust's.
struct Container<T, As> {
    expected: &'static str,
    read: PhantomData<(T, As)>,
}

impl<'de, T, As: DeserializeAs<'de, T>> Visitor<'de> for Container<T, As> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.expected)
    }

    fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<T, A::Error> {
        if self.expected != AN_OBJECT {
            return Err(wrong_type(self.expected, AN_OBJECT));
        }
        As::deserialize_as(MapAccessDeserializer::new(members))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<T, A::Error> {
        if self.expected != AN_ARRAY {
            return Err(wrong_type(self.expected, AN_ARRAY));
        }
        As::deserialize_as(SeqAccessDeserializer::new(items))
    }

    fn visit_str<E: de::Error>(self, _: &str) -> Result<T, E> {
        Err(wrong_type(self.expected, "a string"))
    }

    fn visit_bool<E: de::Error>(self, _: bool) -> Result<T, E> {
        Err(wrong_type(self.expected, "a boolean"))
    }

    fn visit_i64<E: de::Error>(self, _: i64) -> Result<T, E> {
        Err(wrong_type(self.expected, "a number"))
    }

    fn visit_u64<E: de::Error>(self, _: u64) -> Result<T, E> {
        Err(wrong_type(self.expected, "a number"))
    }

    fn visit_f64<E: de::Error>(self, _: f64) -> Result<T, E> {
        Err(wrong_type(self.expected, "a number"))
    }

    fn visit_unit<E: de::Error>(self) -> Result<T, E> {
        Err(wrong_type(self.expected, "null"))
    }
}
