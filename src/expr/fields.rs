//! Reads the fields of a request as leniently as upstream does: unknown ones are skipped, a number
//! may stand for a string, and null is the same as absent.

use serde_json::{Map, Value};

use crate::core::error::{Code, Error, Result};
use crate::expr::json;

/// As upstream keeps them: every value is text, and what was not a string is JSON.
pub type Parameters = indexmap::IndexMap<String, String>;

#[derive(Clone, Copy)]
pub struct Fields<'a>(&'a Map<String, Value>);

fn wrong_shape(name: &str, expected: &str, found: &Value) -> Error {
    let found = match found {
        Value::Object(_) => "an object",
        Value::Array(_) => "an array",
        Value::String(_) => "a string",
        Value::Number(_) => "a number",
        Value::Bool(_) => "a boolean",
        Value::Null => "null",
    };
    Error::new(Code::WrongShape, format!("[{name}] must be {expected}, but is {found}"))
}

impl<'a> Fields<'a> {
    pub fn of(name: &str, value: &'a Value) -> Result<Self> {
        value.as_object().map(Self).ok_or_else(|| wrong_shape(name, "an object", value))
    }

    /// True even if the value is null.
    pub fn mentions(self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn get(self, name: &str) -> Option<&'a Value> {
        self.0.get(name).filter(|value| !value.is_null())
    }

    /// The members that are not null.
    pub fn iter(self) -> impl Iterator<Item = (&'a String, &'a Value)> {
        self.0.iter().filter(|(_, value)| !value.is_null())
    }

    pub fn text(self, name: &str) -> Result<Option<String>> {
        match self.get(name) {
            Some(value @ (Value::Array(_) | Value::Object(_))) => Err(wrong_shape(name, "a string", value)),
            scalar => Ok(scalar.map(json::to_text)),
        }
    }

    pub fn flag(self, name: &str) -> Result<bool> {
        self.text(name)?.map_or(Ok(false), |text| parse_flag(&text))
    }

    pub fn integer(self, name: &str) -> Result<Option<i64>> {
        let parse = |text: String| match text.trim().parse::<f64>() {
            Ok(number) if number.fract() == 0.0 => Ok(number as i64),
            _ => Err(Error::bad_parameter(name, &text, "expected a whole number")),
        };
        self.text(name)?.map(parse).transpose()
    }

    pub fn object(self, name: &str) -> Result<Option<Self>> {
        self.get(name).map(|value| Self::of(name, value)).transpose()
    }

    pub fn members(self, name: &str) -> Result<Option<&'a Map<String, Value>>> {
        Ok(self.object(name)?.map(|fields| fields.0))
    }

    pub fn objects(self, name: &str) -> Result<Vec<Self>> {
        match self.get(name) {
            None => Ok(Vec::new()),
            Some(Value::Array(items)) => {
                items.iter().map(|item| Self::of(&format!("an item of {name}"), item)).collect()
            }
            Some(other) => Err(wrong_shape(name, "an array", other)),
        }
    }

    pub fn parameters(self, name: &str) -> Result<Parameters> {
        let members = self.object(name)?.into_iter().flat_map(|fields| fields.0);
        Ok(members.map(|(key, value)| (key.clone(), json::to_text(value))).collect())
    }
}

/// A parameter, unless it is blank or JSON's null.
pub fn given<'a>(parameters: &'a Parameters, name: &str) -> Option<&'a str> {
    parameters.get(name).map(String::as_str).filter(|text| !is_blank(text))
}

pub fn parse_whole(name: &str, text: &str) -> Result<usize> {
    let number = whole_number(text).and_then(|number| usize::try_from(number).ok());
    number.ok_or_else(|| Error::bad_parameter(name, text, "expected a whole number, 0 or more"))
}

pub fn parse_flag(text: &str) -> Result<bool> {
    let refusal = |_| {
        Error::invalid(format!(
            "Failed to parse value [{}] as only [true] or [false] are allowed.",
            crate::core::error::excerpt(text)
        ))
    };
    text.trim().to_ascii_lowercase().parse().map_err(refusal)
}

/// Whether a value counts as not given. JSON's null arrives as text.
pub fn is_blank(text: &str) -> bool {
    matches!(text.trim(), "" | "null")
}

/// `5`, `5.0` and `5e0` are all five.
pub fn whole_number(text: &str) -> Option<u64> {
    let number = text.trim().parse::<f64>().ok()?;
    (number >= 0.0 && number.fract() == 0.0).then_some(number as u64)
}
