//! Turns the ways in which a cluster fails into errors. Only this file reads the cluster's wording,
//! which it turns into codes for everything else.

use std::time::Duration;

use http::{HeaderValue, StatusCode};
use serde_json::Value;
use url::Url;

use super::hosting::Hosting;
use crate::core::error::{Code, Error, excerpt};

/// Returns the error that a reply with a status other than 2xx amounts to.
pub fn from_reply(status: StatusCode, body: &[u8]) -> Error {
    let quoted = || {
        let sentence =
            format!("The cluster answered {status}: {}", excerpt(String::from_utf8_lossy(body).trim()));
        sentence.trim_end_matches([':', ' ']).to_owned()
    };
    if !status.is_client_error() && !status.is_server_error() {
        let advice = "masthand follows no redirects: give --cluster the final URL.";
        return Error::new(Code::BadReply, format!("{}. {advice}", quoted()));
    }
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    let mut error = match &json["error"] {
        Value::String(message) => classified(status, "status_exception", message.clone()),
        cause @ Value::Object(_) => from_cause(status, cause),
        _ => Error::relayed(status, quoted()),
    };
    match status {
        _ if is_from_provider(&error) => {}
        StatusCode::UNAUTHORIZED => {
            error.code = Code::Unauthenticated;
            error.message.push_str(
                ". Send the cluster's credentials in the Authorization header; for a command, set MASTHAND_USER and MASTHAND_PASSWORD.",
            );
        }
        StatusCode::TOO_MANY_REQUESTS => {
            error.message.push_str(". The cluster is overloaded: try again shortly.")
        }
        _ => {}
    }
    error
}

/// Returns an error if Amazon's service has turned the request away before it reached OpenSearch. A
/// domain does that with a 401, and Serverless with an empty 404.
pub fn blocked_by_amazon(status: StatusCode, hosting: Hosting, body: &[u8]) -> Option<Error> {
    let message = match status {
        StatusCode::NOT_FOUND if hosting == Hosting::AmazonServerless && body.is_empty() => {
            "Amazon OpenSearch Serverless does not have this route.".to_owned()
        }
        StatusCode::UNAUTHORIZED => {
            let json: Value = serde_json::from_slice(body).ok()?;
            let said = json["Message"].as_str().filter(|said| said.contains("is not allowed"))?;
            format!(
                "Amazon OpenSearch Service does not offer this, whatever the credentials. {}",
                excerpt(said)
            )
        }
        _ => return None,
    };
    Some(Error::new(Code::RouteBlocked, message))
}

/// Whether a refusal of the root or of the Security plugin's route is in Elasticsearch's words.
pub fn is_from_elasticsearch(status: StatusCode, challenge: Option<&HeaderValue>, body: &[u8]) -> bool {
    let challenge = challenge.map(|header| String::from_utf8_lossy(header.as_bytes())).unwrap_or_default();
    let says = |words: &str| String::from_utf8_lossy(body).contains(words);
    match status {
        StatusCode::UNAUTHORIZED => {
            challenge.contains("Open Distro Security")
                || (challenge.contains(r#"realm="security""#) && says("security_exception"))
        }
        // Up to version 7, Elasticsearch reads the Security plugin's route as a document in an index `_plugins`.
        StatusCode::FORBIDDEN => says("] is unauthorized") || says("indices:data/read/get"),
        StatusCode::NOT_FOUND => says("index_not_found_exception") && says("_plugins"),
        _ => false,
    }
}

/// The type comes from the innermost cause, as upstream's does. The message keeps the whole chain.
pub fn from_cause(status: StatusCode, outermost: &Value) -> Error {
    // "all shards failed" says nothing when the shards gave a reason.
    let first = outermost["failed_shards"][0].get("reason").unwrap_or(outermost);
    // The plugins repeat their message in a nameless cause, which is left out.
    let chain = std::iter::successors(Some(first), |cause| {
        cause.get("caused_by").filter(|next| next["type"] != "exception")
    });
    let mut type_name = "status_exception";
    let mut reasons: Vec<&str> = Vec::new();
    for cause in chain {
        type_name = cause["type"].as_str().unwrap_or(type_name);
        // A query's parser goes on to list every token that it could have taken.
        if let Some(reason) =
            cause["reason"].as_str().and_then(|reason| reason.split("\nWas expecting").next())
            && !reasons.iter().any(|earlier| earlier.contains(reason))
        {
            reasons.push(reason);
        }
    }
    // The SQL plugin and ML Commons' executions give a general reason, and the cause in `details`.
    if let Some(details) = outermost["details"].as_str().filter(|details| !reasons.contains(details)) {
        reasons.push(details);
    }
    let message = match (&reasons[..], first["index"].as_str()) {
        ([], _) => type_name.to_owned(),
        (["closed"], Some(index)) => format!("The index [{index}] is closed. Open it, or leave it out."),
        _ => reasons.join(": "),
    };
    classified(status, type_name, message)
}

fn classified(status: StatusCode, type_name: &str, message: String) -> Error {
    let says = |words: &str| message.contains(words);
    let code = match (status.as_u16(), type_name) {
        (400, _) if message.starts_with("no handler found for uri") => Code::RouteAbsent,
        (400, _) if says("[plugins.ml_commons.") && says("not recognized") => Code::MlSettingUnknown,
        (400, _) if message.starts_with("compile error") => Code::ScriptBroken,
        (400, _)
            if says("unknown query [") || says("unknown field [neural") || says("unknown field [knn]") =>
        {
            Code::QueryUnknown
        }
        (_, "index_not_found_exception") => Code::IndexMissing,
        (_, "index_closed_exception") => Code::IndexClosed,
        (_, "resource_already_exists_exception") => Code::IndexExists,
        (_, "too_long_http_line_exception") => Code::UriTooLong,
        (_, "timeout_exception") => Code::Timeout,
        (403, _) if says("alerting/monitor/search") => Code::MonitorSearchRefused,
        (403, _) if says("no permissions for []") => Code::SystemIndexRefused,
        (403, "security_exception") => Code::ActionRefused,
        _ if says("Configured indices are not found") => Code::IndexMissing,
        // Alerting says the first to a caller without a team. Anomaly Detection says the second when
        // it cannot add its filter to a query.
        _ if says("backend roles") || says("BoolQuery") => Code::FilteredByBackendRole,
        (400, _) if says("failed to parse date field") => Code::BadDate,
        (500, "alerting_exception") => Code::AlertingFailed,
        _ => Code::Relayed,
    };
    Error { code, type_name: type_name.to_owned().into(), ..Error::relayed(status, message) }
}

/// Whether an error, and its status, are those of a model's provider and not the cluster's own.
pub fn is_from_provider(error: &Error) -> bool {
    error.message.starts_with("Error from remote service")
}

/// Whether an alert's error says that its trigger fired and one of its actions then failed.
pub fn is_failed_action(alert_error: &str) -> bool {
    alert_error.starts_with("Failed running action")
}

/// Whether a stopped detector's error says that it stopped itself. Any other error is left over from
/// before its operator stopped it. Older releases use the second wording.
pub fn is_self_stop(task_error: &str) -> bool {
    task_error.starts_with("Stopped analysis") || task_error.starts_with("Stopped detector")
}

/// How long one node has to answer, and the setting that says so.
#[derive(Clone, Copy)]
pub struct Deadline {
    pub allowed: Duration,
    pub setting: &'static str,
}

pub fn from_transport(
    error: &reqwest::Error,
    node: &Url,
    name: Option<&str>,
    Deadline { allowed, setting }: Deadline,
) -> Error {
    let (address, authority) = match name {
        Some(name) => (format!("the url of [clusters.{name}]"), "its ca"),
        None => ("--cluster".to_owned(), "--cluster-ca"),
    };
    let mut cause: &dyn std::error::Error = error;
    while let Some(deeper) = cause.source() {
        cause = deeper;
    }
    if error.is_connect() {
        let advice = format!("Check that it is running, and that {address} and {authority} are right.");
        Error::new(Code::Unreachable, format!("Cannot connect to the cluster at {node}: {cause}. {advice}"))
    } else if error.is_timeout() {
        let advice = format!("Check its load, or raise {setting}.");
        let message = format!("The cluster at {node} timed out: no full answer within {allowed:?}. {advice}");
        Error::new(Code::Timeout, message)
    } else {
        let advice = format!("Check the node's log, and whether {address} should start with http or https.");
        Error::new(
            Code::ConnectionBroke,
            format!("The connection to the cluster at {node} broke: {cause}. {advice}"),
        )
    }
}
