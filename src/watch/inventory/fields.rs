//! A definition as a flat list of fields, without its secrets.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::core::error::excerpt;
use crate::core::id::of_content;
use crate::expr::json::to_text;
use crate::triage::change::HIDDEN;

const SECRET_WORDS: [&str; 5] = ["password", "passwd", "secret", "credential", "authorization"];
/// These are harmless inside a name, as in `token_chars` or `keyword`.
const SECRET_ENDINGS: [&str; 2] = ["token", "key"];
const LONGEST_VALUE: usize = 2000;

/// The keys are dotted paths, such as `processors.0.set.field`.
pub type Fields = BTreeMap<String, Value>;

pub fn flatten(definition: &Value) -> Fields {
    let mut fields = Fields::new();
    add("", definition, &mut fields);
    fields
}

fn add(path: &str, value: &Value, fields: &mut Fields) {
    let below = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
    match value {
        Value::Null => {}
        Value::Object(members) if !members.is_empty() => {
            // A processor names a field in one member, and has what it writes there in another.
            let writes_secret = members.get("field").and_then(Value::as_str).is_some_and(names_secret);
            for (name, member) in members {
                if writes_secret && name == "value" {
                    fields.insert(below(name), HIDDEN.into());
                } else {
                    add(&below(name), member, fields);
                }
            }
        }
        Value::Array(items) if items.iter().any(|item| item.is_object() || item.is_array()) => {
            for (position, item) in items.iter().enumerate() {
                add(&below(&position.to_string()), item, fields);
            }
        }
        _ => _ = fields.insert(path.to_owned(), kept(path, value)),
    }
}

fn names_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    SECRET_WORDS.iter().any(|word| name.contains(word))
        || SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Returns a value as the history may hold it.
pub fn kept(name: &str, value: &Value) -> Value {
    let text = to_text(value);
    let has_login = text
        .split("://")
        .skip(1)
        .any(|rest| rest.split(['/', ' ']).next().is_some_and(|host| host.contains('@')));
    if names_secret(name) || has_login {
        HIDDEN.into()
    } else if text.len() > LONGEST_VALUE {
        // The digest shows a change that is past the part which is kept.
        format!("{} ({} bytes, digest {})", excerpt(&text), text.len(), of_content(&text)).into()
    } else {
        value.clone()
    }
}

/// Returns a value for a sentence.
pub fn shown(value: &Value) -> String {
    if value.is_null() { "unset".to_owned() } else { excerpt(&to_text(value)).into_owned() }
}
