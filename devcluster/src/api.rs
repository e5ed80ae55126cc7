//! A small blocking HTTP client for talking to a node, the double or masthand.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use serde_json::Value;

#[derive(Clone)]
pub struct Api {
    url: String,
    login: Option<(String, String)>,
    client: Client,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Reply {
    /// The body as JSON; a body that is not JSON becomes a JSON string.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| self.text.as_str().into())
    }
}

impl Api {
    pub fn new(url: &str) -> Result<Self> {
        let mut client = Client::builder().no_proxy().timeout(Duration::from_secs(120));
        if url.starts_with("http:") {
            client = client.tls_certs_only([]);
        }
        Ok(Self { url: url.trim_end_matches('/').to_owned(), login: None, client: client.build()? })
    }

    /// The same server, whose certificate comes from the authority in this PEM file.
    pub fn trusting(&self, authority: &std::path::Path) -> Result<Self> {
        let authority = reqwest::Certificate::from_pem(&std::fs::read(authority)?)?;
        Ok(Self { client: Client::builder().no_proxy().tls_certs_only([authority]).build()?, ..self.clone() })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn with_login(&self, user: &str, password: &str) -> Self {
        Self { login: Some((user.to_owned(), password.to_owned())), ..self.clone() }
    }

    /// Starts a request. A null `body` sends none, and a string is sent as it is.
    pub fn request(&self, method: &str, uri: &str, body: &Value) -> Result<RequestBuilder> {
        let url = format!("{}/{}", self.url, uri.trim_start_matches('/'));
        let mut request = self.client.request(method.parse()?, url);
        if let Some((user, password)) = &self.login {
            request = request.basic_auth(user, Some(password));
        }
        Ok(match body {
            Value::Null => request,
            Value::String(text) => request.header(CONTENT_TYPE, "application/json").body(text.clone()),
            json => request.json(json),
        })
    }

    pub fn finish(request: RequestBuilder) -> Result<Reply> {
        let response = request.send()?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Ok(Reply { status, headers, text: response.text()? })
    }

    pub fn send(&self, method: &str, uri: &str, body: &Value) -> Result<Reply> {
        Self::finish(self.request(method, uri, body)?).with_context(|| format!("{method} {uri}"))
    }

    /// Sends a request that has to succeed.
    pub fn ok(&self, method: &str, uri: &str, body: &Value) -> Result<Value> {
        let reply = self.send(method, uri, body)?;
        ensure!(reply.status < 300, "{method} {uri} answered {}: {}", reply.status, reply.text);
        Ok(reply.json())
    }

    /// Indexes documents shaped like search hits: `_index`, `_source`, and optionally `_id`,
    /// `_routing` and `_version`. They are searchable on return.
    pub fn load(&self, documents: impl IntoIterator<Item = Value>) -> Result<()> {
        let mut lines = String::new();
        for document in documents {
            let mut action = serde_json::Map::new();
            for (from, to) in
                [("_index", "_index"), ("_id", "_id"), ("_routing", "routing"), ("_version", "version")]
            {
                if let Some(value) = document.get(from) {
                    action.insert(to.into(), value.clone());
                }
            }
            if action.contains_key("version") {
                action.insert("version_type".into(), "external".into());
            }
            lines += &format!("{{\"index\":{}}}\n{}\n", Value::from(action), document["_source"]);
        }
        let reply = self.ok("POST", "_bulk?refresh=true&filter_path=errors,items.*.error", &lines.into())?;
        ensure!(reply["errors"] == false, "a document was rejected: {}", reply["items"][0]);
        Ok(())
    }
}
