//! When a reply counts as the expected one.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

/// In a reply that varies, these members need only be of the same JSON type.
const VOLATILE: [&str; 16] = [
    "task_id",
    "took",
    "_seq_no",
    "_score",
    "max_score",
    "worker_node",
    "message_id",
    "create_time",
    "created_time",
    "updated_time",
    "last_update_time",
    "last_updated_time",
    "last_modified",
    "terminated_early",
    "uuid",
    "index_uuid",
];

/// Objects may have more members than expected, and so may an array that ends in `{{...}}`. `{{*}}`
/// stands for any text in a string, for any value on its own, and for any key.
pub fn includes(expected: &Value, actual: &Value) -> bool {
    match (expected, actual) {
        (Value::Object(expected), Value::Object(actual)) => {
            expected.iter().all(|(key, member)| match actual.get(key) {
                Some(found) => includes(member, found),
                None if key == "{{*}}" => actual.values().any(|found| includes(member, found)),
                None => member.is_null(),
            })
        }
        (Value::Array(expected), Value::Array(actual)) => {
            let (expected, has_length) = match expected.split_last() {
                Some((last, first)) if last == "{{...}}" => (first, actual.len() >= first.len()),
                _ => (&expected[..], actual.len() == expected.len()),
            };
            has_length && expected.iter().zip(actual).all(|(a, b)| includes(a, b))
        }
        (Value::String(pattern), _) if pattern == "{{*}}" => true,
        (Value::String(pattern), Value::String(text)) => {
            let parts: Vec<_> = pattern.split("{{*}}").map(regex::escape).collect();
            Regex::new(&format!(r"(?s)\A{}\z", parts.join(".*"))).is_ok_and(|regex| regex.is_match(text))
        }
        _ => expected == actual,
    }
}

/// Whether an expectation says anything of a body. One that is all wildcards does not, unless it asks
/// for an ID, which is all that some replies hold.
pub fn checks_something(expected: &Value) -> bool {
    match expected {
        Value::Null => false,
        Value::Object(members) => members
            .iter()
            .any(|(key, member)| key.ends_with("_id") || member.is_null() || checks_something(member)),
        Value::Array(items) => items.is_empty() || items.iter().any(checks_something),
        Value::String(text) => text != "{{*}}" && text != "{{...}}",
        Value::Bool(_) | Value::Number(_) => true,
    }
}

/// Whether two replies are equal, apart from what is volatile if the step `varies`.
pub fn same(expected: &Value, actual: &Value, varies: bool) -> bool {
    match (expected, actual) {
        _ if !varies => expected == actual,
        // A node's answer stands under its ID, which differs from cluster to cluster.
        (Value::Object(expected), Value::Object(actual))
            if expected.len() == 1 && actual.len() == 1 && expected.keys().all(|key| key.len() == 22) =>
        {
            expected.values().zip(actual.values()).all(|(a, b)| same(a, b, true))
        }
        (Value::Object(expected), Value::Object(actual))
            if expected.get("name").is_some_and(|name| name == "parent_interaction_id") =>
        {
            actual.get("name") == expected.get("name")
        }
        (Value::Object(expected), Value::Object(actual)) => {
            let member_fits = |(key, member): (&String, &Value)| match actual.get(key) {
                Some(found) if VOLATILE.contains(&key.as_str()) => {
                    std::mem::discriminant(member) == std::mem::discriminant(found)
                }
                // A hit that is sorted by a time has that time here.
                Some(found) if key == "sort" && member[0].as_u64().is_some_and(|time| time > 1 << 40) => {
                    found[0].is_u64()
                }
                Some(found) => same(member, found, true),
                None => false,
            };
            expected.len() == actual.len() && expected.iter().all(member_fits)
        }
        (Value::Array(expected), Value::Array(actual)) => {
            expected.len() == actual.len() && expected.iter().zip(actual).all(|(a, b)| same(a, b, true))
        }
        (Value::String(expected), Value::String(actual)) => {
            without_volatile_words(expected) == without_volatile_words(actual)
        }
        _ => expected == actual,
    }
}

/// Blanks out index UUIDs, sizes on disk, and long numbers such as times.
fn without_volatile_words(text: &str) -> std::borrow::Cow<'_, str> {
    static WORDS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[,=][\w-]{22}[,\n]|[0-9.]+k?b\b|[0-9]{9,}").expect("a fixed pattern"));
    WORDS.replace_all(text, "#")
}

fn without_twin_results(reply: &Value) -> Option<Value> {
    let mut reply = reply.clone();
    let entries = reply.pointer_mut("/inference_results/0/output")?.as_array_mut()?;
    let twin =
        entries.iter_mut().filter_map(Value::as_object_mut).find(|entry| entry.contains_key("dataAsMap"))?;
    twin.shift_remove("result")?;
    Some(reply)
}

/// Some deliberate differences touch too many recorded steps to be marked one by one. Returns the
/// name of the one that explains why these replies differ.
pub fn general_difference(recorded: &Value, actual: &Value, varies: bool) -> Option<&'static str> {
    let (theirs, ours) = (&recorded["error"], &actual["error"]);
    let message = if theirs.get("details").is_some() { "details" } else { "reason" };
    let says_more = theirs[message]
        .as_str()
        .zip(ours[message].as_str())
        .is_some_and(|(theirs, ours)| ours.starts_with(theirs));
    // These messages come from Java's parsers.
    let of_a_parser = theirs["type"]
        .as_str()
        .is_some_and(|kind| ["pars", "json_", "number_"].iter().any(|start| kind.starts_with(start)));
    if theirs["type"] == ours["type"] && (says_more || of_a_parser) {
        return Some("error-messages");
    }
    if without_twin_results(actual).is_some_and(|actual| same(recorded, &actual, varies)) {
        return Some("result-and-map");
    }
    // Upstream writes to a model's document several times for each deployment.
    let mut renumbered = actual.as_object()?.clone();
    if let Some(version) =
        renumbered.get_mut("_version").filter(|_| recorded["_index"] == ".plugins-ml-model")
    {
        *version = recorded["_version"].clone();
        return same(recorded, &renumbered.into(), varies).then_some("model-deployment");
    }
    let specified = recorded
        .to_string()
        .replace(", user_requested_tenant_access=null", "")
        .replace(", clusters=null", "");
    same(&serde_json::from_str(&specified).ok()?, actual, varies).then_some("alert-fields")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_partial_expectation_still_checks_what_it_names() {
        let actual = json!({"a": "x (y) z", "list": [1, 2], "more": true});
        assert!(includes(&json!({"a": "x ({{*}}z", "list": ["{{*}}", 2], "absent": null}), &actual));
        assert!(includes(&json!({"{{*}}": [1, "{{...}}"]}), &actual));
        assert!(!includes(&json!({"{{*}}": [2, "{{...}}"]}), &actual));
        for wrong in
            [json!({"a": "x"}), json!({"list": [1]}), json!({"absent": "{{*}}"}), json!({"more": null})]
        {
            assert!(!includes(&wrong, &actual), "{wrong}");
        }
    }

    #[test]
    fn a_varying_reply_may_differ_only_in_what_is_volatile() {
        let recorded = json!({"took": 1, "total": 3, "text": "1,open,4.9kb"});
        assert!(same(&recorded, &json!({"took": 9, "total": 3, "text": "1,open,208b"}), true));
        assert!(!same(&recorded, &json!({"took": 9, "total": 4, "text": "1,open,208b"}), true));
        assert!(!same(&recorded, &json!({"took": 9, "total": 3, "text": "2,open,208b"}), true));
        assert!(!same(&recorded, &json!({"total": 3, "text": "1,open,208b"}), true));
    }
}
