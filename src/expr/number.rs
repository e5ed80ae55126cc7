//! Numbers as people read them.

use serde_json::Value;

use super::json::to_text;

/// Writes a number with two decimals, or four for a fraction. Anything else is written as it is.
pub fn rounded(value: &Value) -> String {
    let Some(number) = value.as_f64() else {
        return if value.is_null() { String::new() } else { to_text(value) };
    };
    let scale = if number.abs() < 1.0 { 1e4 } else { 1e2 };
    ((number * scale).round() / scale).to_string()
}
