//! The watched cluster: a pooled client that acts as the caller, and ways of reading alerts and
//! anomalies that never mistake "could not see" for "none".

pub mod alerts;
pub mod anomalies;
mod clause;
pub mod detectors;
mod facts;
mod identity;
pub mod monitors;
mod pass_through;
mod reply;
mod routes;
pub mod search;
pub mod stored;
mod watched;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::header::{AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderValue, Method, StatusCode};
use serde_json::Value;
use sha2::{Digest, Sha256};
use url::Url;

use crate::error::{Error, Result};
use facts::Facts;
pub use identity::Identity;
pub use reply::Reply;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REPLY: usize = 100 << 20;

pub struct Options {
    pub url: Url,
    pub timeout: Duration,
    pub pass_through_timeout: Duration,
    pub read_only: bool,
    /// Whether to read the plugins' indexes on a secured cluster that lacks the plugins.
    pub direct_reads: bool,
    /// Authorities to trust in place of the system's.
    pub ca: Option<Vec<reqwest::Certificate>>,
    pub insecure: bool,
}

pub struct Cluster {
    client: reqwest::Client,
    options: Options,
    facts: Facts,
}

impl Cluster {
    /// Makes no connection, so that masthand starts while the cluster is down.
    pub fn new(options: Options) -> reqwest::Result<Self> {
        let mut client = reqwest::Client::builder()
            // Either would take the caller's credentials somewhere other than the cluster.
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(CONNECT_TIMEOUT.min(options.timeout))
            .user_agent(concat!("masthand/", env!("CARGO_PKG_VERSION")))
            .tls_danger_accept_invalid_certs(options.insecure);
        if let Some(authorities) = &options.ca {
            client = client.tls_certs_only(authorities.clone());
        } else if options.url.scheme() == "http" {
            // Spares reading the system's certificates, the slowest part of starting.
            client = client.tls_certs_only([]);
        }
        Ok(Self { client: client.build()?, options, facts: Facts::default() })
    }

    pub fn session(self: &Arc<Self>, mut authorization: Option<HeaderValue>) -> Session {
        if let Some(header) = &mut authorization {
            header.set_sensitive(true);
        }
        let read_only = self.options.read_only.then_some("masthand is running with --read-only");
        Session { cluster: self.clone(), authorization, wrote: AtomicBool::new(false), read_only }
    }
}

/// The cluster as one caller sees it, for the length of one request.
pub struct Session {
    cluster: Arc<Cluster>,
    authorization: Option<HeaderValue>,
    wrote: AtomicBool,
    /// Why this session may not write, if it may not.
    read_only: Option<&'static str>,
}

pub struct Request {
    pub method: Method,
    /// The path and query, already escaped, without a leading slash.
    pub target: String,
    pub body: Option<Body>,
    /// How long the request asks the cluster to wait, which is added to the deadline.
    pub wait: Duration,
}

pub enum Body {
    Json(String),
    Lines(String),
}

impl Request {
    pub fn get(target: impl Into<String>) -> Self {
        Self { method: Method::GET, target: target.into(), body: None, wait: Duration::ZERO }
    }

    pub fn post(target: impl Into<String>, body: &Value) -> Self {
        Self { method: Method::POST, body: Some(Body::Json(body.to_string())), ..Self::get(target) }
    }
}

impl Session {
    pub fn forbid_writes(&mut self, reason: &'static str) {
        self.read_only.get_or_insert(reason);
    }

    pub fn has_credentials(&self) -> bool {
        self.authorization.is_some()
    }

    /// Clients send a request again on 502, 503 and 504, which must not repeat a write.
    pub fn discourage_retry(&self, mut error: Error) -> Error {
        if self.wrote.load(Ordering::Relaxed) && matches!(error.status.as_u16(), 502..=504) {
            error.status = StatusCode::INTERNAL_SERVER_ERROR;
            error.message.push_str(" A write may have been applied: check before running this again.");
        }
        error
    }

    /// Sends a request and returns whatever the cluster answers, errors included.
    pub async fn send(&self, request: Request) -> Result<Reply> {
        let deadline = self.cluster.options.timeout.saturating_add(request.wait);
        let complete = |outgoing: reqwest::RequestBuilder| match request.body {
            Some(Body::Json(text)) => outgoing.header(CONTENT_TYPE, "application/json").body(text),
            Some(Body::Lines(text)) => outgoing.header(CONTENT_TYPE, "application/x-ndjson").body(text),
            None => outgoing,
        };
        let mut response = self.dispatch(request.method, &request.target, deadline, complete).await?;
        let failed = |error| self.transport_error(&error, deadline);
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            if body.len() + chunk.len() > MAX_REPLY {
                let message =
                    format!("The cluster's reply is larger than {} MB. Ask for less.", MAX_REPLY >> 20);
                return Err(Error::invalid(message));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Reply {
            status: response.status(),
            challenge: response.headers().get(WWW_AUTHENTICATE).cloned(),
            body,
        })
    }

    /// Sends a request that has to succeed, and parses its reply.
    pub async fn fetch<T: serde::de::DeserializeOwned>(&self, request: Request) -> Result<T> {
        self.send(request).await?.success()?.json()
    }

    /// Every request to the cluster leaves from here, so none gets past the read-only check.
    async fn dispatch(
        &self,
        method: Method,
        target: &str,
        deadline: Duration,
        complete: impl FnOnce(reqwest::RequestBuilder) -> reqwest::RequestBuilder,
    ) -> Result<reqwest::Response> {
        let options = &self.cluster.options;
        let base = options.url.as_str().trim_end_matches('/');
        let url = Url::parse(&format!("{base}/{target}"))
            .map_err(|error| Error::invalid(format!("Bad URI: {error}")))?;
        let Some(path) = url.path().strip_prefix(options.url.path().trim_end_matches('/')) else {
            return Err(Error::invalid("Bad URI: it leads outside the cluster's URL"));
        };
        let writes = routes::writes(&method, path);
        if let Some(reason) = self.read_only.filter(|_| writes) {
            return Err(Error::forbidden(format!("{method} {path} can change the cluster, and {reason}")));
        }
        let mut request = complete(self.cluster.client.request(method, url).timeout(deadline));
        if let Some(header) = &self.authorization {
            request = request.header(AUTHORIZATION, header);
        }
        let sent = request.send().await;
        if writes && !sent.as_ref().is_err_and(reqwest::Error::is_connect) {
            self.wrote.store(true, Ordering::Relaxed);
        }
        sent.map_err(|error| self.transport_error(&error, deadline))
    }

    fn transport_error(&self, error: &reqwest::Error, deadline: Duration) -> Error {
        let url = &self.cluster.options.url;
        let mut cause: &dyn std::error::Error = error;
        while let Some(deeper) = cause.source() {
            cause = deeper;
        }
        let (status, kind, message) = if error.is_connect() {
            let advice = "Check that it is running, and that --cluster and --cluster-ca are right.";
            (
                StatusCode::SERVICE_UNAVAILABLE,
                "connect_exception",
                format!("Cannot connect to the cluster at {url}: {cause}. {advice}"),
            )
        } else if error.is_timeout() {
            let is_relayed = deadline == self.cluster.options.pass_through_timeout;
            let advice = format!(
                "Check its load, or raise {}.",
                if is_relayed { "--pass-through-timeout" } else { "--cluster-timeout" }
            );
            (
                StatusCode::GATEWAY_TIMEOUT,
                "timeout_exception",
                format!("The cluster at {url} timed out: no full answer within {deadline:?}. {advice}"),
            )
        } else {
            let advice = "Check the node's log, and whether --cluster should start with http or https.";
            (
                StatusCode::BAD_GATEWAY,
                "transport_exception",
                format!("The connection to the cluster at {url} broke: {cause}. {advice}"),
            )
        };
        Error::new(status, kind, message)
    }

    /// Stands for the caller in caches, which must not hold credentials.
    pub fn fingerprint(&self) -> [u8; 32] {
        Sha256::digest(self.authorization.as_ref().map_or(&[][..], HeaderValue::as_bytes)).into()
    }
}
