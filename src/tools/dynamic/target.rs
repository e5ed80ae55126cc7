//! What a write is aimed at, as opposed to what it writes. A model may fill in only the latter.

use serde_json::Value;

use super::path_of;
use crate::cluster::{Body, Request};

/// The body of these is a document, whose members name nothing in the cluster.
const TAKES_A_DOCUMENT: [&str; 3] = ["_doc", "_create", "_update"];

/// Returns the request without what it writes. Two requests with the same target touch the same things.
/// A body is part of the target unless its route is known to take only content.
pub fn of(request: &Request) -> String {
    let segments: Vec<_> = path_of(&request.target).split('/').collect();
    let in_body = match &request.body {
        None => String::new(),
        Some(Body::Lines(lines)) => bulk_actions(lines),
        Some(Body::Json(text)) => match (&segments[..], serde_json::from_str(text)) {
            ([_, route, ..], _) if TAKES_A_DOCUMENT.contains(route) => String::new(),
            // A cluster setting's text can name nodes, as an allocation filter does.
            (["_cluster", "settings"], Ok(body)) => outline(body, Value::is_string).to_string(),
            ([_, "_settings" | "_mapping"], Ok(body)) => outline(body, |_| false).to_string(),
            _ => text.clone(),
        },
    };
    format!("{} {} {in_body}", request.method, request.target)
}

/// Returns the lines of a `_bulk` request that name an index and an ID, without their documents.
fn bulk_actions(body: &str) -> String {
    let mut actions = String::new();
    let mut lines = body.lines();
    while let Some(action) = lines.next() {
        actions.push_str(action);
        let has_document =
            serde_json::from_str::<Value>(action).is_ok_and(|action| action.get("delete").is_none());
        if has_document {
            lines.next();
        }
    }
    actions
}

/// Keeps the names of a body's members, such as which setting is changed, and the values that `is_kept` picks.
fn outline(body: Value, is_kept: fn(&Value) -> bool) -> Value {
    match body {
        Value::Object(members) => {
            members.into_iter().map(|(name, value)| (name, outline(value, is_kept))).collect()
        }
        Value::Array(items) => items.into_iter().map(|item| outline(item, is_kept)).collect(),
        value if is_kept(&value) => value,
        _ => Value::Null,
    }
}

#[cfg(test)]
mod tests {
    use http::Method;

    use super::*;

    /// Whether the text at `?` is part of the target.
    fn is_aimed_by(target: &str, body: &str) -> bool {
        let with = |value: &str| {
            let text = body.replace('?', value);
            let body = if target.contains("_bulk") { Body::Lines(text) } else { Body::Json(text) };
            of(&Request { body: Some(body), ..Request::new(Method::POST, target.replace("{}", value), None) })
        };
        with("1") != with("2")
    }

    #[test]
    fn the_path_the_query_and_what_a_body_names_are_the_target() {
        for (target, body) in [
            ("logs-{}/_close", "{}"),
            ("logs/_doc?routing={}", "{}"),
            ("_reindex", r#"{"dest": {"index": "?"}}"#),
            ("logs/_delete_by_query", r#"{"query": {"term": {"level": "?"}}}"#),
            ("_aliases", r#"{"actions": [{"remove_index": {"index": "?"}}]}"#),
            ("_snapshot/backups/now", r#"{"indices": ["?"]}"#),
            ("_cluster/settings", r#"{"persistent": {"setting-?": 5}}"#),
            ("_cluster/settings", r#"{"persistent": {"cluster.routing.allocation.exclude._name": "?"}}"#),
            ("_plugins/_ism/add/logs", r#"{"policy_id": "?"}"#),
            ("_plugins/_security/api/internalusers", r#"[{"op": "remove", "path": "/?"}]"#),
            (
                "_bulk",
                "{\"index\":{}}\n{\"a\":1}\n{\"delete\":{\"_id\":\"1\"}}\n{\"delete\":{\"_id\":\"?\"}}\n",
            ),
        ] {
            assert!(is_aimed_by(target, body), "{target}");
        }
    }

    #[test]
    fn what_is_written_is_not() {
        for (target, body) in [
            ("notes/_doc", r#"{"index": "?"}"#),
            ("logs/_settings", r#"{"index": {"number_of_replicas": ?}}"#),
            ("_cluster/settings", r#"{"persistent": {"cluster.max_shards_per_node": ?}}"#),
            ("notes/_bulk", "{\"index\":{}}\n{\"delete\":\"?\"}\n"),
        ] {
            assert!(!is_aimed_by(target, body), "{target}");
        }
    }
}
