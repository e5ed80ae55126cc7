//! A request that masthand makes of a cluster.

use std::time::Duration;

use http::Method;
use serde_json::Value;

pub struct Request {
    pub method: Method,
    /// The path and query, already escaped, without a leading slash.
    pub target: String,
    pub body: Option<Body>,
    /// How long the request asks the cluster to wait. The deadline is longer by this much.
    pub wait: Duration,
}

pub enum Body {
    Json(String),
    /// One JSON value on each line, as `_bulk` and `_msearch` take them.
    Lines(String),
}

impl Request {
    pub fn new(method: Method, target: impl Into<String>, body: Option<&Value>) -> Self {
        let body = body.map(|body| Body::Json(body.to_string()));
        Self { method, target: target.into(), body, wait: Duration::ZERO }
    }

    pub fn get(target: impl Into<String>) -> Self {
        Self::new(Method::GET, target, None)
    }

    pub fn post(target: impl Into<String>, body: &Value) -> Self {
        Self::new(Method::POST, target, Some(body))
    }
}
