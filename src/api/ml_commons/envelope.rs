//! Upstream's shapes for errors, notes and write results.

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use http::header::{ALLOW, RETRY_AFTER, WARNING, WWW_AUTHENTICATE};
use http::{HeaderValue, Method, StatusCode, Uri};
use percent_encoding::{CONTROLS, utf8_percent_encode};
use serde_json::{Value, json};

use crate::cluster::failure::is_from_provider;
use crate::core::error::Error;
use crate::expr::query::Rank;
use crate::runtime::Found;
use crate::store::{Matches, Revision};

/// Clients refuse replies with too many or too long headers.
const MAX_WARNINGS: usize = 8;
const MAX_WARNING_LENGTH: usize = 400;

/// Marks a failure whose status is a provider's, so that its 404 does not mean that masthand lacks the model.
#[derive(Clone)]
pub struct ProvidersReply;

/// An error is sent in OpenSearch's standard envelope, unless an execution failed.
impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let cause = json!({"type": self.type_name, "reason": self.message});
        let body = json!({"root_cause": [cause], "type": self.type_name, "reason": self.message});
        failure(self, body)
    }
}

/// Returns the envelope of a failed execution, which names Java classes and keeps the message in `details`.
pub fn execution_failure(error: Error) -> Response {
    let reason = if error.status == StatusCode::BAD_REQUEST { "Invalid Request" } else { "System Error" };
    let body = json!({"type": class_name(&error.type_name), "reason": reason, "details": error.message});
    failure(error, body)
}

fn failure(error: Error, mut body: Value) -> Response {
    if error.status.is_server_error() {
        tracing::warn!(status = error.status.as_u16(), reason = ?error.message, "a request failed");
    }
    let provider = is_from_provider(&error).then_some(Extension(ProvidersReply));
    if let Some(step) = error.step {
        body["step"] = String::from(step).into();
    }
    if !error.notes.is_empty() {
        body["notes"] = json!(error.notes);
    }
    let challenge = error.challenge.map(|challenge| [(WWW_AUTHENTICATE, *challenge)]);
    let retry = (error.status == StatusCode::TOO_MANY_REQUESTS).then_some([(RETRY_AFTER, "1")]);
    let body = Json(json!({"error": body, "status": error.status.as_u16()}));
    with_notes((error.status, provider, challenge, retry, body), &error.notes)
}

/// Undoes the way OpenSearch derives an error's type from its class.
fn class_name(kind: &str) -> String {
    let dropped_prefix = ["status_exception", "security_exception", "timeout_exception"].contains(&kind);
    let words = kind.split('_').flat_map(|word| {
        let mut letters = word.chars();
        letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters)
    });
    format!("{}{}", if dropped_prefix { "OpenSearch" } else { "" }, words.collect::<String>())
}

/// Returns what OpenSearch's HTTP layer answers before a request reaches a handler.
pub fn plain_failure(status: StatusCode, message: String) -> Response {
    (status, Json(json!({"error": message, "status": status.as_u16()}))).into_response()
}

pub fn no_handler(request: &Request) -> Response {
    let message = format!("no handler found for uri [{}] and method [{}]", request.uri(), request.method());
    (StatusCode::BAD_REQUEST, Json(json!({"error": message}))).into_response()
}

/// Gives the router's empty 405 the body that OpenSearch gives it.
pub fn explain_wrong_method(method: &Method, uri: &Uri, response: Response) -> Response {
    match response.headers().get(ALLOW).cloned() {
        Some(allow) if !response.headers().contains_key(http::header::CONTENT_TYPE) => {
            let methods: Vec<_> =
                allow.to_str().unwrap_or_default().split(',').filter(|method| *method != "HEAD").collect();
            let message = format!(
                "Incorrect HTTP method for uri [{uri}] and method [{method}], allowed: [{}]",
                methods.join(", ")
            );
            ([(ALLOW, allow)], plain_failure(response.status(), message)).into_response()
        }
        _ => response,
    }
}

/// Notes travel as `Warning` headers, so that upstream's text stays exact.
pub fn with_notes(body: impl IntoResponse, notes: &[String]) -> Response {
    let mut response = body.into_response();
    let mut shown = notes.to_vec();
    if shown.len() > MAX_WARNINGS {
        let rest = shown.split_off(MAX_WARNINGS - 1).len();
        shown.push(format!("There are {rest} more notes."));
    }
    for note in shown {
        if let Some(value) = warning(&note) {
            response.headers_mut().append(WARNING, value);
        }
    }
    response
}

fn warning(note: &str) -> Option<HeaderValue> {
    let mut text = utf8_percent_encode(note, CONTROLS).to_string();
    if text.len() > MAX_WARNING_LENGTH {
        text.replace_range(MAX_WARNING_LENGTH.., "...");
    }
    HeaderValue::from_str(&format!("299 masthand \"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")))
        .ok()
}

pub fn search_result(index: &str, matches: Matches, started: std::time::Instant) -> Json<Value> {
    let scores =
        matches.page.iter().filter(|(_, rank)| rank.sort_values().is_none()).map(|(_, rank)| rank.score);
    let max_score = scores.reduce(f64::max);
    let hits = matches.page.into_iter().map(|(record, rank)| {
        let sort = rank.sort_values();
        let mut hit = json!({
            "_index": index,
            "_id": record.short_id(),
            "_version": record.revision.version,
            "_seq_no": record.revision.seq_no,
            "_primary_term": record.revision.primary_term,
            "_score": sort.is_none().then_some(rank.score),
        });
        for (name, value) in [("_source", record.body), ("sort", sort.unwrap_or_default())] {
            if !value.is_null() {
                hit[name] = value;
            }
        }
        hit
    });
    let mut result = json!({
        "took": started.elapsed().as_millis(),
        "timed_out": false,
        "_shards": {"total": 1, "successful": 1, "skipped": 0, "failed": 0},
        "hits": {"total": {"value": matches.total, "relation": "eq"}, "max_score": max_score, "hits": hits.collect::<Vec<_>>()},
    });
    if !matches.aggregations.is_empty() {
        result["aggregations"] = matches.aggregations.into();
    }
    Json(result)
}

/// Returns the reply to a search whose hits masthand has scored itself, the best first.
pub fn scored_result(index: &str, found: Found, started: std::time::Instant) -> Json<Value> {
    let page: Vec<_> = found.into_iter().map(|(record, score)| (record, Rank::of_score(score))).collect();
    search_result(
        index,
        Matches { total: page.len() as u64, page, aggregations: Default::default() },
        started,
    )
}

/// `index` is where upstream would have kept the document.
pub fn write_result(index: &str, id: &str, result: &str, revision: Revision) -> Json<Value> {
    Json(json!({
        "_index": index,
        "_id": id,
        "_version": revision.version,
        "result": result,
        "forced_refresh": true,
        "_shards": {"total": 1, "successful": 1, "failed": 0},
        "_seq_no": revision.seq_no,
        "_primary_term": revision.primary_term,
    }))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::expr::seeded())]
        #[test]
        fn any_note_is_one_quoted_header_value(note in r#"(["\\\r\n\x00]|\PC){0,300}"#) {
            let header = warning(&note).unwrap();
            let quoted = header.to_str().unwrap().strip_prefix("299 masthand ").unwrap();
            prop_assert!(serde_json::from_str::<String>(quoted).is_ok());
        }
    }
}
