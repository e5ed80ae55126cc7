//! One request to the double, and the means to answer it.

use std::collections::HashMap;

use axum::http::{Method, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::{Failure, Outcome, Seen, Shared, narrow};

pub struct Call<'a> {
    pub(super) shared: &'a Shared,
    pub request: Seen,
    pub path: String,
    /// Of a repeated parameter the last counts.
    pub parameters: HashMap<String, String>,
}

impl Call<'_> {
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.get(name).map(String::as_str)
    }

    pub(super) fn number(&self, name: &str, default: usize) -> Outcome<usize> {
        let Some(text) = self.parameter(name) else { return Ok(default) };
        let reason = format!("Failed to parse int parameter [{name}]");
        text.parse().map_err(|_| Failure::new(400, "illegal_argument_exception", &reason))
    }

    pub(super) fn accept_only(&self, names: &[&str]) -> Outcome<()> {
        match self.parameters.keys().find(|name| *name != "filter_path" && !names.contains(&name.as_str())) {
            None => Ok(()),
            Some(name) => {
                let reason = format!("request [{}] contains unrecognized parameter: [{name}]", self.path);
                Err(Failure::new(400, "illegal_argument_exception", &reason))
            }
        }
    }

    pub(super) fn json_body(&self) -> Outcome {
        serde_json::from_str(&self.request.body)
            .map_err(|_| Failure::new(400, "parse_exception", "request body or source parameter is required"))
    }

    /// Asks the node with the plugin's own privileges.
    pub(super) async fn node(&self, method: Method, uri: &str, body: Option<&Value>) -> Outcome {
        let mut request = self.shared.client.request(method, format!("{}/{uri}", self.shared.node));
        if let Some(body) = body {
            request = request.json(body);
        }
        let response = request.send().await.map_err(node_is_down)?;
        let status = response.status();
        let reply = response.json().await.map_err(node_is_down)?;
        if status.is_success() { Ok(reply) } else { Err(Failure(status.as_u16(), reply)) }
    }

    pub(super) async fn search(&self, indexes: &str, mut body: Value) -> Outcome {
        body["version"] = true.into();
        body["seq_no_primary_term"] = true.into();
        self.node(Method::POST, &format!("{indexes}/_search"), Some(&body)).await
    }

    /// Replaces some fields of a stored document. It is searchable on return.
    pub(super) async fn update(&self, hit: &Value, changes: Value) -> Outcome {
        let text = |field: &str| hit[field].as_str().unwrap_or_default();
        let mut target = format!("{}/_update/{}?refresh=true", text("_index"), text("_id"));
        if hit.get("_routing").is_some() {
            target += &format!("&routing={}", text("_routing"));
        }
        self.node(Method::POST, &target, Some(&json!({"doc": changes}))).await
    }

    /// Passes the request on to the node, as far as Security lets it.
    pub(super) async fn forward(&self) -> Outcome<Response> {
        self.require_for_core_route()?;
        if self.is_refused_field_caps() {
            return Ok(axum::Json(json!({"indices": [], "fields": {}})).into_response());
        }
        self.protect_system_indexes().await?;
        let mut body = self.request.body.clone();
        if let Some(prefix) = self.shared.setup.protected_prefix
            && self.is_direct_read()
            && !self.may_read_system_indexes()
        {
            let mut search = serde_json::from_str(&body).unwrap_or_else(|_| json!({}));
            narrow(&mut search, json!({"bool": {"must_not": {"prefix": {"_index": prefix}}}}));
            body = search.to_string();
        }
        let url = format!("{}{}", self.shared.node, self.request.uri);
        let mut request = self.shared.client.request(self.request.method.clone(), url);
        if !body.is_empty() {
            let given = self.request.headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
            request = request.header(header::CONTENT_TYPE, given.unwrap_or("application/json")).body(body);
        }
        let response = request.send().await.map_err(node_is_down)?;
        let status = response.status();
        let headers = response.headers().clone();
        Ok((status, headers, response.bytes().await.map_err(node_is_down)?).into_response())
    }

    /// Passes a GET on to the node, for a reply that the double goes on to change.
    pub(super) async fn forward_for_json(&self) -> Outcome {
        self.require_for_core_route()?;
        self.node(Method::GET, self.request.uri.trim_start_matches('/'), None).await
    }

    pub fn is_direct_read(&self) -> bool {
        !self.path.starts_with("/_") && (self.path.ends_with("/_search") || self.path.ends_with("/_count"))
    }
}

fn node_is_down(error: reqwest::Error) -> Failure {
    Failure::new(502, "double_exception", &format!("the node behind the double failed: {error}"))
}
