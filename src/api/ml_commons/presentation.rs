//! The query parameters that shape any reply: `filter_path`, `pretty` and `format`.

use axum::body::Body;
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use http::HeaderValue;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::DoubleQuoted;

use crate::api::request::Query;
use crate::core::error::{Error, Result};
use crate::expr::projection::Projection;

pub async fn apply(request: Request, next: Next) -> Result<Response> {
    let query = Query::of(request.uri());
    let (pretty, filter) =
        (query.flag("pretty")?, query.get("filter_path").map(Projection::from_filter_path));
    let yaml = match query.get("format").map(str::to_ascii_lowercase).as_deref() {
        None | Some("json") => false,
        Some("yaml") => true,
        Some(other) => return Err(Error::bad_parameter("format", other, "expected json or yaml")),
    };
    let response = next.run(request).await;
    if !pretty && !yaml && filter.is_none() {
        return Ok(response);
    }

    let (mut parts, body) = response.into_parts();
    let failed =
        |error: &dyn std::error::Error| Error::internal(format!("The reply cannot be written: {error}"));
    let bytes = axum::body::to_bytes(body, usize::MAX).await.map_err(|error| failed(&error))?;
    let Ok(mut value) = serde_json::from_slice::<Value>(&bytes) else {
        return Ok(Response::from_parts(parts, bytes.into()));
    };
    // An error is never filtered away.
    if let Some(filter) = filter.filter(|_| parts.status.is_success()) {
        value = filter.apply(value);
    }
    let text = if yaml {
        parts.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/yaml"));
        format!("---\n{}", serde_saphyr::to_string(&Quoting(&value)).map_err(|error| failed(&error))?)
    } else if pretty {
        format!("{value:#}\n")
    } else {
        value.to_string()
    };
    parts.headers.remove(CONTENT_LENGTH);
    Ok(Response::from_parts(parts, Body::from(text)))
}

/// OpenSearch's YAML quotes every string.
struct Quoting<'a>(&'a Value);

impl Serialize for Quoting<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::String(text) => DoubleQuoted(text).serialize(serializer),
            Value::Array(items) => serializer.collect_seq(items.iter().map(Quoting)),
            Value::Object(members) => {
                serializer.collect_map(members.iter().map(|(key, member)| (key, Quoting(member))))
            }
            scalar => scalar.serialize(serializer),
        }
    }
}
