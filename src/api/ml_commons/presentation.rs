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
use crate::core::limits::DEEPEST;
use crate::core::memory::{Charge, tree_size};
use crate::core::work::{self, Stop};
use crate::expr::json;
use crate::expr::projection::Projection;

pub async fn apply(request: Request, next: Next) -> Result<Response> {
    let query = Query::of(request.uri());
    let pretty = query.flag("pretty")?;
    let mut filter = query.get("filter_path").map(Projection::from_filter_path);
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
    let bytes = axum::body::to_bytes(body, usize::MAX).await.map_err(unwritable)?;
    // An error is never filtered away.
    if !parts.status.is_success() {
        filter = None;
    }
    let presentation = Presentation { pretty, yaml, filter };
    let original = bytes.clone();
    let Some(text) =
        work::run_unless_quick(bytes.len(), move |stop| presentation.rewrite(&bytes, stop)).await?
    else {
        return Ok(Response::from_parts(parts, original.into()));
    };
    if yaml {
        parts.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/yaml"));
    }
    parts.headers.remove(CONTENT_LENGTH);
    Ok(Response::from_parts(parts, Body::from(text)))
}

struct Presentation {
    pretty: bool,
    yaml: bool,
    filter: Option<Projection>,
}

impl Presentation {
    /// Returns `None` if the body is not JSON.
    fn rewrite(&self, body: &[u8], stop: &Stop) -> Result<Option<String>> {
        let Ok(text) = std::str::from_utf8(body) else { return Ok(None) };
        // Indenting gives each value a line or two, with two spaces for each level.
        let indentation = 4 * json::depth(text) * json::value_count(text);
        let _charge = Charge::now(2 * body.len() + tree_size(body) + indentation)?;
        if json::depth(text) >= DEEPEST && (self.filter.is_some() || self.yaml) {
            return Err(Error::invalid(
                "The reply nests too deep for filter_path or format=yaml. Ask without them.",
            ));
        }
        let Ok(mut value) = serde_json::from_str::<Value>(text) else { return Ok(None) };
        if let Some(filter) = &self.filter {
            value = filter.apply(value, stop)?;
        }
        Ok(Some(if self.yaml {
            format!("---\n{}", serde_saphyr::to_string(&Quoting(&value)).map_err(unwritable)?)
        } else if self.pretty {
            format!("{value:#}\n")
        } else {
            value.to_string()
        }))
    }
}

fn unwritable(error: impl std::fmt::Display) -> Error {
    Error::internal(format!("The reply cannot be written: {error}"))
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
