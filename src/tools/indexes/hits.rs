//! Search hits as upstream prints them.

use serde_json::{Map, Value};

use crate::expr::json;

/// The members in upstream's order. It prints `NaN` for the score of a sorted search, which is not
/// JSON; here that is `null`.
pub fn printed(hit: &Value, members: &[&str]) -> Value {
    let present = members.iter().filter_map(|name| Some(((*name).to_owned(), without_nulls(hit.get(name)?))));
    present.collect::<Map<_, _>>().into()
}

fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(members) => members
            .iter()
            .filter(|(_, member)| !member.is_null())
            .map(|(key, member)| (key.clone(), without_nulls(member)))
            .collect(),
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        scalar => scalar.clone(),
    }
}

/// JSON as Gson writes it. These characters can occur only inside strings.
pub fn html_safe(value: &Value) -> String {
    let mut out = String::new();
    for character in json::to_text(value).chars() {
        match character {
            '<' | '>' | '&' | '=' | '\'' | '\u{2028}' | '\u{2029}' => {
                out.push_str(&format!("\\u{:04x}", u32::from(character)))
            }
            _ => out.push(character),
        }
    }
    out
}
