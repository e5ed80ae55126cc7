//! Readers for fields of the plugins' documents, which vary by release and by who wrote them.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::expr::json;

/// Reads a string, or a number stored in a keyword field.
pub fn text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(match Value::deserialize(deserializer)? {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => json::to_text(&other),
    })
}
