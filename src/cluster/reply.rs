//! What the cluster answered, and the error that it amounts to.

use http::{HeaderValue, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{Error, Result, excerpt};

pub struct Reply {
    pub status: StatusCode,
    pub challenge: Option<HeaderValue>,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn success(self) -> Result<Self> {
        if self.status.is_success() { Ok(self) } else { Err(self.into_error()) }
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(|error| {
            let message = format!(
                "The cluster's reply cannot be read ({error}). Check that --cluster names OpenSearch itself."
            );
            Error::with_status(StatusCode::BAD_GATEWAY, message)
        })
    }

    fn into_error(self) -> Error {
        let json: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let redirected = !self.status.is_client_error() && !self.status.is_server_error();
        let status = if redirected { StatusCode::BAD_GATEWAY } else { self.status };
        let mut error = match &json["error"] {
            Value::String(message) => Error::with_status(status, message.as_str()),
            cause @ Value::Object(_) => from_cause(status, cause),
            _ => {
                let text = String::from_utf8_lossy(&self.body);
                let said = format!("The cluster answered {}: {}", self.status, excerpt(text.trim()));
                Error::with_status(status, said.trim_end_matches([':', ' ']))
            }
        };
        let advice = match status {
            _ if redirected => ". masthand follows no redirects: give --cluster the final URL.",
            StatusCode::UNAUTHORIZED => {
                ". Send the cluster's credentials in the Authorization header; for a command, set MASTHAND_USER and MASTHAND_PASSWORD."
            }
            StatusCode::TOO_MANY_REQUESTS => ". The cluster is overloaded: try again shortly.",
            _ => "",
        };
        error.message.push_str(advice);
        error.challenge = self.challenge.map(Box::new);
        error
    }
}

/// The kind comes from the innermost cause, as upstream's does; the message keeps the whole chain.
pub(super) fn from_cause(status: StatusCode, outermost: &Value) -> Error {
    // "all shards failed" says nothing when the shards gave a reason.
    let first = outermost["failed_shards"][0].get("reason").unwrap_or(outermost);
    let mut kind = "status_exception";
    let mut reasons: Vec<&str> = Vec::new();
    // The plugins repeat their message in a nameless cause.
    let chain = std::iter::successors(Some(first), |cause| {
        cause.get("caused_by").filter(|next| next["type"] != "exception")
    });
    for cause in chain {
        kind = cause["type"].as_str().unwrap_or(kind);
        let reason = cause["reason"].as_str().and_then(|reason| reason.split("\nWas expecting").next());
        reasons.extend(reason.filter(|reason| !reasons.iter().any(|earlier| earlier.contains(reason))));
    }
    let message = if reasons.is_empty() { kind.to_owned() } else { reasons.join(": ") };
    Error::new(status, kind.to_owned(), message)
}

impl Error {
    /// Whether the cluster said that it has no such route, as it does when a plugin is absent.
    pub(super) fn is_absent_route(&self) -> bool {
        self.status == StatusCode::BAD_REQUEST && self.message.starts_with("no handler found for uri")
    }
}
