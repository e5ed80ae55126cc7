//! Reads the fields of a request as leniently as upstream does: unknown ones are skipped, a number
//! may stand for a string, and null is the same as absent.

use serde_json::{Map, Value};

use crate::core::error::{Code, Error, Result};
use crate::expr::json;

use super::parameters::Parameters;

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

    pub fn get(self, name: &str) -> Option<&'a Value> {
        self.0.get(name).filter(|value| !value.is_null())
    }

    pub fn text(self, name: &str) -> Result<Option<String>> {
        match self.get(name) {
            Some(value @ (Value::Array(_) | Value::Object(_))) => Err(wrong_shape(name, "a string", value)),
            scalar => Ok(scalar.map(json::to_text)),
        }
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

    pub fn parameters(self, name: &str) -> Result<Parameters> {
        let members = self.object(name)?.into_iter().flat_map(|fields| fields.0);
        Ok(members.map(|(key, value)| (key.clone(), json::to_text(value))).collect())
    }
}
