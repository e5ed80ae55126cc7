//! A cluster as one caller sees it, for the length of one request.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use serde_json::Value;
use sha2::{Digest, Sha256};
use url::Url;

use super::client::{Cluster, transport_error};
use super::{Clusters, Credentials, Reply, routes};
use crate::error::{Error, Result};
use crate::limits;

#[derive(Clone)]
pub struct Session {
    clusters: Arc<Clusters>,
    pub(super) cluster: Arc<Cluster>,
    authorization: Option<HeaderValue>,
    request_id: Option<HeaderValue>,
    wrote: Arc<AtomicBool>,
    /// Why this caller may not write, if they may not.
    read_only: Option<&'static str>,
    first_call: Arc<OnceLock<Call>>,
    /// How long each node gets, if less than `--cluster-timeout`.
    patience: Option<Duration>,
}

/// A request as the audit log shows it. Its query is left out, as it may hold people's data.
pub struct Call {
    pub cluster: String,
    pub method: Method,
    pub path: String,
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
    pub fn new(method: Method, target: impl Into<String>, body: Option<&Value>) -> Self {
        Self {
            method,
            target: target.into(),
            body: body.map(|body| Body::Json(body.to_string())),
            wait: Duration::ZERO,
        }
    }

    pub fn get(target: impl Into<String>) -> Self {
        Self::new(Method::GET, target, None)
    }

    pub fn post(target: impl Into<String>, body: &Value) -> Self {
        Self::new(Method::POST, target, Some(body))
    }
}

/// A request on its way out.
pub(super) struct Outgoing<'a> {
    pub method: Method,
    pub target: &'a str,
    pub headers: HeaderMap,
    pub body: Option<reqwest::Body>,
    /// For each node tried, and the setting that gives it.
    pub deadline: (Duration, &'static str),
}

/// Why one node gave no answer.
pub(super) enum Failure {
    Transport(reqwest::Error),
    Final(Error),
}

impl Clusters {
    pub fn session(
        self: &Arc<Self>,
        mut authorization: Option<HeaderValue>,
        request_id: Option<HeaderValue>,
    ) -> Session {
        authorization.iter_mut().for_each(|header| header.set_sensitive(true));
        let (clusters, cluster) = (self.clone(), self.default.clone());
        Session {
            clusters,
            cluster,
            authorization,
            request_id,
            wrote: Arc::default(),
            read_only: None,
            patience: None,
            first_call: Arc::default(),
        }
    }
}

impl Session {
    /// The same caller on another cluster.
    pub fn on(&self, cluster: &str) -> Result<Self> {
        Ok(Self { cluster: self.clusters.named(cluster)?, ..self.clone() })
    }

    /// The same session, with its own record of [`Self::first_call`].
    pub fn for_step(&self) -> Self {
        Self { first_call: Arc::default(), ..self.clone() }
    }

    /// The same session, as if nothing had been sent yet.
    pub fn for_request(&self) -> Self {
        Self { wrote: Arc::default(), ..self.for_step() }
    }

    /// The same session, giving up on a silent node soon enough to try the others within `allowed`.
    pub(super) fn failing_over_within(&self, allowed: Duration) -> Self {
        let nodes = self.cluster.options.nodes.len().min(3) as u32;
        Self {
            patience: (nodes > 1).then(|| (allowed / nodes).min(self.cluster.options.timeout)),
            ..self.clone()
        }
    }

    /// The first request that was not about the caller's identity.
    pub fn first_call(&self) -> Option<&Call> {
        self.first_call.get()
    }

    pub fn forbid_writes(&mut self, reason: &'static str) {
        self.read_only = Some(reason);
    }

    pub fn may_write(&self) -> bool {
        self.read_only.is_none() && !self.cluster.options.read_only
    }

    /// The names that the `cluster` parameter takes.
    pub fn cluster_names(&self) -> Vec<&str> {
        self.clusters.names()
    }

    pub fn authorization(&self) -> Option<&HeaderValue> {
        self.authorization.as_ref()
    }

    pub(super) fn forwards_credentials(&self) -> bool {
        matches!(self.cluster.options.credentials, Credentials::Forwarded)
    }

    /// Stands for the caller in caches, which must not hold credentials.
    pub fn fingerprint(&self) -> [u8; 32] {
        let sent = self.authorization.as_ref().filter(|_| self.forwards_credentials());
        sent.map_or([0; 32], |header| Sha256::digest(header.as_bytes()).into())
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
        let (content_type, body) = match request.body {
            Some(Body::Json(text)) => (Some("application/json"), Some(Bytes::from(text).into())),
            Some(Body::Lines(text)) => (Some("application/x-ndjson"), Some(Bytes::from(text).into())),
            None => (None, None),
        };
        let headers =
            content_type.map(|kind| (CONTENT_TYPE, HeaderValue::from_static(kind))).into_iter().collect();
        let deadline = match self.patience {
            Some(patience) => (patience, "timeoutSeconds"),
            None => (self.cluster.options.timeout.saturating_add(request.wait), "--cluster-timeout"),
        };
        let reply = self
            .dispatch(
                Outgoing { method: request.method, target: &request.target, headers, body, deadline },
                read_whole,
            )
            .await?;
        if reply.status == StatusCode::UNAUTHORIZED && !self.forwards_credentials() {
            let message =
                "The cluster refused masthand's own account. Check its credentials in the settings.";
            return Err(Error::new(StatusCode::BAD_GATEWAY, "security_exception", message));
        }
        Ok(reply)
    }

    /// Sends a request that has to succeed, and parses its reply.
    pub async fn fetch<T: serde::de::DeserializeOwned>(&self, request: Request) -> Result<T> {
        self.send(request).await?.success()?.json()
    }

    /// Every request to a cluster leaves from here. A read moves on to the next node after any
    /// failure; a write only if no connection was made, so it is never sent twice.
    pub(super) async fn dispatch<T, F>(
        &self,
        mut outgoing: Outgoing<'_>,
        receive: impl Fn(reqwest::Response) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let mut failure = Error::internal("The cluster has no nodes.");
        for (position, node) in self.cluster.nodes() {
            let (url, writes) = self.permitted_url(node, &outgoing.method, outgoing.target)?;
            let mut request = reqwest::Request::new(outgoing.method.clone(), url);
            let copy =
                outgoing.body.as_ref().and_then(reqwest::Body::as_bytes).map(|bytes| bytes.to_vec().into());
            let streamed = outgoing.body.is_some() && copy.is_none();
            *request.body_mut() = copy.or_else(|| outgoing.body.take());
            *request.timeout_mut() = Some(outgoing.deadline.0);
            *request.headers_mut() = outgoing.headers.clone();
            if let Some(id) = &self.request_id {
                request.headers_mut().entry("x-opaque-id").or_insert_with(|| id.clone());
            }
            self.cluster.options.credentials.apply(&mut request, self.authorization.as_ref())?;

            // Set beforehand, because a run's deadline may end this call while it is under way.
            let wrote_before = self.wrote.fetch_or(writes, Ordering::Relaxed);
            let error = match async {
                receive(self.cluster.http.execute(request).await.map_err(Failure::Transport)?).await
            }
            .await
            {
                Ok(answer) => return Ok(answer),
                Err(Failure::Final(error)) => return Err(error),
                Err(Failure::Transport(error)) => error,
            };
            self.cluster.avoid(position);
            failure = transport_error(&error, node, outgoing.deadline.0, outgoing.deadline.1);
            if error.is_connect() {
                self.wrote.store(wrote_before, Ordering::Relaxed);
            }
            if streamed || (writes && !error.is_connect()) {
                break;
            }
        }
        Err(failure)
    }

    /// The final URL, which is what the read-only check has to see, and whether it writes.
    fn permitted_url(&self, node: &Url, method: &Method, target: &str) -> Result<(Url, bool)> {
        let url = Url::parse(&format!("{}/{target}", node.as_str().trim_end_matches('/')));
        let url = url.map_err(|error| Error::invalid(format!("Bad URI: {error}")))?;
        let Some(path) =
            url.path().strip_prefix(node.path().trim_end_matches('/')).filter(|path| path.starts_with('/'))
        else {
            return Err(Error::invalid("Bad URI: it leads outside the cluster's URL"));
        };
        if path != "/_plugins/_security/authinfo" {
            self.first_call.get_or_init(|| Call {
                cluster: self.cluster.name.clone(),
                method: method.clone(),
                path: path.to_owned(),
            });
        }
        let writes = routes::writes(method, path);
        match self
            .cluster
            .options
            .read_only
            .then_some("masthand is running with --read-only")
            .or(self.read_only)
        {
            Some(reason) if writes => {
                Err(Error::forbidden(format!("{method} {path} can change the cluster, and {reason}")))
            }
            _ => Ok((url, writes)),
        }
    }
}

async fn read_whole(mut response: reqwest::Response) -> Result<Reply, Failure> {
    let limit = limits::get().reply_size;
    let too_large = || {
        let message = format!(
            "The cluster's reply is larger than {} (--max-reply-size). Ask for less.",
            limits::size(limit)
        );
        Failure::Final(Error::invalid(message))
    };
    if response.content_length().is_some_and(|length| length > limit as u64) {
        return Err(too_large());
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(Failure::Transport)? {
        if body.len() + chunk.len() > limit {
            return Err(too_large());
        }
        // Memory counts only once it is written to, whereas growing by steps leaves copies behind.
        if body.len() > 1 << 20 && body.capacity() < limit {
            let _ = body.try_reserve_exact(limit - body.len());
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Reply {
        status: response.status(),
        challenge: response.headers().get(WWW_AUTHENTICATE).cloned(),
        body,
    })
}
