//! Turns a JSON Schema into the subset of OpenAPI's that Gemini takes. It refuses a whole request for
//! one member that it does not know.

use serde_json::{Map, Value, json};

const KEPT_AS_THEY_ARE: [&str; 12] = [
    "title",
    "description",
    "default",
    "nullable",
    "pattern",
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "required",
];
/// References may form a circle, or multiply a schema without end.
const DEEPEST: usize = 12;
const MOST_REFERENCES: usize = 200;

pub fn accepted(schema: &Value) -> Value {
    Converter { root: schema, references_left: MOST_REFERENCES }.convert(schema, 0).into()
}

struct Converter<'a> {
    root: &'a Value,
    references_left: usize,
}

impl Converter<'_> {
    fn convert(&mut self, schema: &Value, depth: usize) -> Map<String, Value> {
        let mut accepted = Map::new();
        let Some(members) = schema.as_object().filter(|_| depth < DEEPEST) else {
            accepted.insert("type".to_owned(), "object".into());
            return accepted;
        };
        for (name, member) in members {
            match (name.as_str(), member) {
                ("$ref", Value::String(reference)) => {
                    let mut whole = self.follow(reference, depth);
                    whole.append(&mut accepted);
                    accepted = whole;
                }
                ("allOf", Value::Array(parts)) => {
                    parts.iter().for_each(|part| merge(self.convert(part, depth + 1), &mut accepted));
                }
                ("anyOf" | "oneOf", Value::Array(choices)) => {
                    let choices = choices.iter().map(|choice| self.convert(choice, depth + 1)).collect();
                    add_choices(choices, &mut accepted);
                }
                ("type", Value::Array(types)) => {
                    let choices = types.iter().map(|one| {
                        let choice =
                            json!({"type": one, "items": members.get("items").filter(|_| one == "array")});
                        self.convert(&choice, depth + 1)
                    });
                    add_choices(choices.collect(), &mut accepted);
                }
                ("properties", Value::Object(properties)) => {
                    let converted = properties.iter().map(|(name, one)| (name, self.convert(one, depth + 1)));
                    accepted.insert(name.clone(), converted.collect());
                }
                ("items", Value::Object(_)) if !schema["type"].is_array() => {
                    _ = accepted.insert(name.clone(), self.convert(member, depth + 1).into())
                }
                // Gemini has lists of choices for strings alone.
                ("enum", Value::Array(choices)) if choices.iter().all(Value::is_string) => {
                    accepted.insert(name.clone(), member.clone());
                }
                ("const", Value::String(_)) => {
                    accepted
                        .extend([("type".to_owned(), json!("string")), ("enum".to_owned(), json!([member]))]);
                }
                _ if name == "type" || KEPT_AS_THEY_ARE.contains(&name.as_str()) => {
                    accepted.insert(name.clone(), member.clone());
                }
                _ => {}
            }
        }
        if accepted.get("type").is_some_and(|kind| kind == "array") {
            accepted.entry("items").or_insert(json!({"type": "string"}));
        }
        accepted
    }

    fn follow(&mut self, reference: &str, depth: usize) -> Map<String, Value> {
        let root = self.root;
        let target = reference.strip_prefix('#').and_then(|pointer| root.pointer(pointer));
        self.references_left = self.references_left.saturating_sub(1);
        self.convert(target.filter(|_| self.references_left > 0).unwrap_or(&Value::Null), depth + 1)
    }
}

fn merge(part: Map<String, Value>, accepted: &mut Map<String, Value>) {
    for (name, more) in part {
        match (accepted.get_mut(&name), more) {
            (Some(Value::Object(known)), Value::Object(more)) => known.extend(more),
            (Some(Value::Array(known)), Value::Array(more)) => known.extend(more),
            (_, more) => _ = accepted.insert(name, more),
        }
    }
}

/// Gemini has no type `null`, but a flag for it.
fn add_choices(mut choices: Vec<Map<String, Value>>, accepted: &mut Map<String, Value>) {
    let all = choices.len();
    choices.retain(|choice| choice.get("type").is_none_or(|kind| kind != "null"));
    if choices.len() < all {
        accepted.insert("nullable".to_owned(), true.into());
    }
    match <[_; 1]>::try_from(choices) {
        Ok([only]) => accepted.extend(only),
        Err(several) => _ = accepted.insert("anyOf".to_owned(), several.into()),
    }
}
