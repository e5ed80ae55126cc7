//! Reads requests by OpenSearch's rules, and refuses bad ones in its words.

use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::response::{IntoResponse, Response};
use http::header::{AUTHORIZATION, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderMap, StatusCode, Uri};
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::error::Category;

use super::Shared;
use super::ml_commons::envelope::plain_failure;
use super::operations::RequestId;
use crate::cluster::Session;
use crate::core::error::{Code, Error, Result, excerpt};
use crate::core::limits::{self, Limits};
use crate::core::memory::{Charge, nested_tree_size};
use crate::core::work;
use crate::expr::parameters::parse_flag;
use crate::expr::{json, lenient};
use crate::resources::Caller;
use crate::transport::body::{self, ReadFailure};

const BYTES_PER_VALUE: usize = 128;
const COMMON: [&str; 5] = ["pretty", "filter_path", "format", "human", "error_trace"];

/// A route's query parameters. Any other than these and the common ones is refused.
pub struct Query(Vec<(String, String)>);

impl Query {
    pub fn of(uri: &Uri) -> Self {
        Self(url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect())
    }

    pub fn checked(uri: &Uri, accepted: &[&str]) -> Result<Self> {
        let query = Self::of(uri);
        match query
            .0
            .iter()
            .find(|(name, _)| !accepted.contains(&name.as_str()) && !COMMON.contains(&name.as_str()))
        {
            Some((name, _)) => Err(Error::invalid(format!(
                "request [{}] contains unrecognized parameter: [{}]",
                uri.path(),
                excerpt(name)
            ))),
            None => Ok(query),
        }
    }

    /// If a parameter is repeated, its last value counts.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().rev().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// A parameter without a value is true.
    pub fn flag(&self, name: &str) -> Result<bool> {
        self.get(name).map_or(Ok(false), |value| if value.is_empty() { Ok(true) } else { parse_flag(value) })
    }
}

/// A session with the request's credentials, whose sender has not been identified yet.
pub struct Sender(pub Session);

impl FromRequestParts<Shared> for Sender {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &Shared) -> Result<Self> {
        let request_id = parts.extensions.get::<RequestId>().map(|id| id.0.clone());
        Ok(Self(app.clusters.session(parts.headers.get(AUTHORIZATION).cloned(), request_id)))
    }
}

impl Sender {
    /// Returns the caller, if they may use stored resources.
    pub async fn into_member(self, app: &Shared) -> Result<Caller> {
        let caller = app.admission.admit(self.0).await?;
        caller.require_stored_access().map(|()| caller)
    }

    /// Returns the caller, if they may read models, connectors, tasks and memories.
    pub async fn into_reader(self, app: &Shared) -> Result<Caller> {
        let caller = app.admission.admit(self.0).await?;
        caller.require_read_access().map(|()| caller)
    }
}

/// A caller who may read models, connectors, tasks and memories, on a route without query parameters of its own.
pub struct Reader(pub Caller);

impl FromRequestParts<Shared> for Reader {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &Shared) -> Result<Self> {
        Query::checked(&parts.uri, &[])?;
        Sender::from_request_parts(parts, app).await?.into_reader(app).await.map(Self)
    }
}

/// A caller who may use stored resources, on a route without query parameters of its own.
pub struct Member(pub Caller);

impl FromRequestParts<Shared> for Member {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &Shared) -> Result<Self> {
        Query::checked(&parts.uri, &[])?;
        Sender::from_request_parts(parts, app).await?.into_member(app).await.map(Self)
    }
}

/// The one variable part of a route's path.
pub struct Id(pub String);

impl FromRequestParts<Shared> for Id {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &Shared) -> Result<Self> {
        let Path(id) = Path::from_request_parts(parts, app)
            .await
            .map_err(|rejection| Error::invalid(rejection.body_text()))?;
        Ok(Self(id))
    }
}

/// A JSON body, if the request has one.
pub struct Body(pub Option<Value>);

impl Body {
    pub fn read<T: DeserializeOwned>(self) -> Result<T> {
        lenient::read(&self.required()?)
    }

    pub fn required(self) -> Result<Value> {
        self.0.ok_or_else(|| Error::new(Code::BodyMissing, "request body is required"))
    }
}

impl FromRequest<Shared> for Body {
    type Rejection = Response;

    async fn from_request(request: Request, app: &Shared) -> Result<Self, Response> {
        let limits = &app.engine.limits;
        let (parts, body) = request.into_parts();
        let bytes = read(&parts.headers, body, limits).await.map_err(IntoResponse::into_response)?;
        if bytes.trim_ascii().is_empty() {
            return Ok(Self(None));
        }
        // Requiring JSON also keeps a web page from posting here without the browser asking first.
        let content_type =
            parts.headers.get(CONTENT_TYPE).map(|value| String::from_utf8_lossy(value.as_bytes()));
        let refusal = match &content_type {
            Some(given) if is_json(given) => {
                return parse(&bytes, limits)
                    .map(|body| Self(Some(body)))
                    .map_err(IntoResponse::into_response);
            }
            Some(given) => format!("Content-Type header [{given}] is not supported"),
            None => "Content-Type header is missing".to_owned(),
        };
        Err(plain_failure(StatusCode::NOT_ACCEPTABLE, refusal))
    }
}

pub fn is_json(content_type: &str) -> bool {
    let essence = content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    matches!(essence.as_str(), "application/json" | "application/x-ndjson") || essence.ends_with("+json")
}

pub async fn read(headers: &HeaderMap, body: axum::body::Body, limits: &Limits) -> Result<bytes::Bytes> {
    // The decompression layer removes this header from what it can decode.
    if headers.get(CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
        return Err(Error::new(Code::UnsupportedEncoding, "The only Content-Encoding accepted is gzip."));
    }
    read_encoded(headers, body, limits).await
}

/// Reads a whole body as it was sent, within the limits of size and time.
pub async fn read_encoded(
    headers: &HeaderMap,
    body: axum::body::Body,
    limits: &Limits,
) -> Result<bytes::Bytes> {
    let too_large = || {
        let message = format!(
            "The request is larger than the limit of {} (--max-request-size).",
            limits::size(limits.request_size)
        );
        Error::new(Code::TooLarge, message)
    };
    let announced =
        headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
    if announced.is_some_and(|length| length > limits.request_size) {
        return Err(too_large());
    }
    let too_slow =
        |_| Error::new(Code::SlowClient, "The request's body did not arrive in time (--client-timeout).");
    let reading = tokio::time::timeout(limits.client_time, body::read_request(body, limits.request_size));
    match reading.await.map_err(too_slow)? {
        Ok(whole) => {
            whole.charge.keep();
            Ok(whole.bytes.into())
        }
        Err(ReadFailure::TooLarge) => Err(too_large()),
        Err(ReadFailure::Refused(error)) => Err(error),
        Err(ReadFailure::Transport(error)) => {
            Err(Error::invalid(format!("The request body cannot be read: {error}")))
        }
    }
}

pub fn parse(bytes: &[u8], limits: &Limits) -> Result<Value> {
    work::linear(bytes.len(), || parse_checked(bytes, limits))
}

fn parse_checked(bytes: &[u8], limits: &Limits) -> Result<Value> {
    let text = std::str::from_utf8(bytes).map_err(|error| {
        Error::new(Code::BadJson, format!("The request body is not UTF-8 ({error}). Save it as UTF-8."))
    })?;
    let text = text.trim_start_matches('\u{feff}');
    if json::depth(text) >= limits.depth {
        let message =
            format!("The request body reaches the nesting limit of {} (--max-depth).", limits.depth);
        return Err(Error::new(Code::BadJson, message));
    }
    // Parsed, a value takes hundreds of times the two bytes that it can be written in.
    let most = (limits.request_size / BYTES_PER_VALUE).max(10_000);
    if json::value_count(text) > most {
        let message = format!(
            "The request holds more than {most} JSON values, which is what --max-request-size allows."
        );
        return Err(Error::new(Code::TooLarge, message));
    }
    Charge::now(nested_tree_size(bytes))?.keep();
    json::parse_strict(text).map_err(|error| match error.classify() {
        Category::Eof => Error::new(Code::TruncatedJson, format!("The request body ends too soon: {error}")),
        _ => Error::new(Code::BadJson, format!("The request body is not valid JSON: {error}")),
    })
}
