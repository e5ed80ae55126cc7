//! Turns the cluster's reply into the tool's answer, without letting a filter hide a failure.

use http::StatusCode;
use indexmap::IndexMap;

use serde_json::Value;
use serde_json::value::RawValue;

use super::completeness;
use super::narrowing::Narrowed;

use crate::cluster::{Reply, Session};
use crate::core::error::{Error, Result};
use crate::expr::json;
use crate::expr::jsonpath::{JsonPath, Miss, Selection};
use crate::tools::output::{Answer, Content, Output};

enum Picked {
    /// A string that a filter picked, or a reply that is not JSON.
    Text(String),
    Json(String),
}

impl Answer for Picked {
    fn text(&self) -> Content {
        let (Self::Text(text) | Self::Json(text)) = self;
        Content::Text(text.clone())
    }

    fn json(&self, _notes: &[String]) -> String {
        match self {
            Self::Text(text) => json::quote(text),
            Self::Json(text) => text.clone(),
        }
    }
}

pub async fn read(
    reply: Reply,
    target: &str,
    filter: Option<&(String, JsonPath)>,
    cluster: &Session,
) -> Result<Output> {
    let path = super::path_of(target);
    // Health answers 408, with its usual body, when the status it waited for did not come.
    let waited_in_vain = reply.status == StatusCode::REQUEST_TIMEOUT
        && path.starts_with("_cluster/health")
        && reply.json::<Value>().is_ok_and(|body| body.get("error").is_none());
    let reply = if waited_in_vain { reply } else { reply.success()? };
    let text = String::from_utf8(reply.body).map_err(|_| {
        Error::invalid("The cluster's reply is not text. Leave out format=cbor or format=smile.")
    })?;

    let mut notes = completeness::gaps(&text, target, cluster).await?;
    if waited_in_vain {
        notes.hint("The cluster did not reach the state that the request waited for.");
    }
    let picked = match filter {
        Some((source, filter)) => pick(&text, source, filter)?,
        None if serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok() => Picked::Json(text),
        None => Picked::Text(text),
    };
    Ok(Output::new(picked, notes))
}

/// The answer from the reply to a narrowed request. `None` if it takes the whole reply to give an
/// answer, or to explain why there is none.
pub async fn read_narrowed(
    reply: Reply,
    narrowed: &Narrowed,
    filter: &JsonPath,
    cluster: &Session,
) -> Result<Option<Output>> {
    // A proxy may allow only the route as it was written.
    if reply.status.is_client_error() && reply.status != StatusCode::TOO_MANY_REQUESTS {
        return Ok(None);
    }
    let Ok(text) = String::from_utf8(reply.success()?.body) else { return Ok(None) };
    let notes = completeness::gaps(&text, &narrowed.target, cluster).await?;
    let searched = if narrowed.within_node { nodes_of(&text).as_ref().and_then(only) } else { Some(&*text) };
    Ok(searched.and_then(|text| select(text, filter).ok()?.ok()).map(|picked| Output::new(picked, notes)))
}

fn select(text: &str, filter: &JsonPath) -> serde_json::Result<Result<Picked, Miss>> {
    let document = filter.parse_reached(text)?;
    Ok(filter.select(document.root()).map(|selection| match selection {
        Selection::Node(Value::String(text)) => Picked::Text(text.clone()),
        selection => Picked::Json(selection.to_json(&document)),
    }))
}

/// An object whose members are not parsed.
type Members<'a> = IndexMap<String, &'a RawValue>;

fn members_of(text: &str) -> Option<Members<'_>> {
    serde_json::from_str(text).ok()
}

fn nodes_of(text: &str) -> Option<Members<'_>> {
    members_of(members_of(text)?.swap_remove("nodes")?.get())
}

fn only<'a>(nodes: &Members<'a>) -> Option<&'a str> {
    nodes.values().next().filter(|_| nodes.len() == 1).map(|node| node.get())
}

fn pick(text: &str, source: &str, filter: &JsonPath) -> Result<Picked> {
    let failed =
        |why: String| Error::invalid(format!("The response_filter [{source}] cannot be applied: {why}"));
    let not_json =
        |_| failed("the reply is not JSON. For a _cat API, add format=json to the uri.".to_owned());
    let mut selection = select(text, filter).map_err(not_json)?;
    if let Err(Miss::NoSuchPath) = selection
        && let Some(node) = nodes_of(text).as_ref().and_then(only)
    {
        selection = select(node, filter).map_err(not_json)?;
    }
    selection
        .map_err(|miss| failed(if miss == Miss::NoSuchPath { why_missing(text) } else { miss.to_string() }))
}

fn why_missing(text: &str) -> String {
    match (nodes_of(text).map(|nodes| nodes.len()), members_of(text)) {
        (Some(0), _) => {
            "no node answered. Check the node ID with GET _cat/nodes?full_id&h=id,name.".to_owned()
        }
        (Some(nodes @ 2..), _) => {
            format!("the reply has {nodes} nodes and no such path. Start the path with $.nodes.*")
        }
        (_, Some(members)) => {
            let keys: Vec<_> = members.keys().take(20).map(String::as_str).collect();
            format!("the reply has no such path. It starts with the keys [{}]", keys.join(", "))
        }
        _ => "the reply has no such path".to_owned(),
    }
}
