//! What a write is aimed at, as opposed to what it writes. A model may fill in only the latter.

use serde_json::Value;

use super::path_of;
use crate::cluster::{Body, Request};

/// The body of these is a document, whose members name nothing in the cluster.
const TAKES_A_DOCUMENT: [&str; 3] = ["_doc", "_create", "_update"];

/// The body of these says what to act on, by name, by ID or with a query.
const AIMED_BY_THE_BODY: [&str; 15] = [
    "_reindex",
    "_aliases",
    "_alias",
    "_delete_by_query",
    "_update_by_query",
    "_restore",
    "_restore_from_remote",
    "_modify",
    "_acknowledge",
    "_execute",
    "_sql",
    "_ppl",
    "_start",
    "reroute",
    "scroll",
];

/// In any other body, members with these names still point at indexes.
const NAMING_MEMBERS: [&str; 9] = [
    "index",
    "_index",
    "indices",
    "index_patterns",
    "alias",
    "aliases",
    "data_stream",
    "source_index",
    "target_index",
];

/// Returns the request without what it writes. Two requests with the same target touch the same things.
pub fn of(request: &Request) -> String {
    let has_segment =
        |names: &[&str]| path_of(&request.target).split('/').any(|segment| names.contains(&segment));
    let in_body = match &request.body {
        None => String::new(),
        Some(Body::Lines(lines)) => bulk_actions(lines),
        Some(Body::Json(_)) if has_segment(&TAKES_A_DOCUMENT) => String::new(),
        Some(Body::Json(text)) => match serde_json::from_str(text) {
            Ok(body) if !has_segment(&AIMED_BY_THE_BODY) => outline(body).to_string(),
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

/// Keeps the names of a body's members, such as which setting is changed, and only those values
/// that name indexes. A list of plain values counts as one value.
fn outline(body: Value) -> Value {
    match body {
        Value::Object(members) => {
            let member = |(name, value): (String, Value)| {
                let names_indexes =
                    NAMING_MEMBERS.contains(&name.as_str()) && !(name == "index" && value.is_object());
                (name, if names_indexes { value } else { outline(value) })
            };
            members.into_iter().map(member).collect()
        }
        Value::Array(items) if items.iter().any(Value::is_object) => items.into_iter().map(outline).collect(),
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
            ("notes/_bulk", "{\"index\":{}}\n{\"delete\":\"?\"}\n"),
        ] {
            assert!(!is_aimed_by(target, body), "{target}");
        }
    }
}
