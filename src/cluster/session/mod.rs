//! A cluster as one caller sees it, for the length of one request.

mod recognition;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use sha2::{Digest, Sha256};
use url::Url;

use super::account::Credentials;
use super::cache::Fingerprint;
use super::client::{Cluster, Clusters};
use super::failure::{self, Deadline};
use super::reply::{NodeFailure, Reply};
use super::request::{Body, Request};
use super::routes;
use crate::core::effect::{Call, Effect, Permit};
use crate::core::error::{Code, Error, Result};
use crate::core::limits::{LONGEST_URL, Limits};
use crate::core::memory::{COPIES, Charge};

#[derive(Clone)]
pub struct Session {
    clusters: Arc<Clusters>,
    pub(super) cluster: Arc<Cluster>,
    authorization: Option<HeaderValue>,
    request_id: Option<HeaderValue>,
    /// What may be sent for this caller, to a cluster or anywhere else.
    pub permit: Permit,
    /// How long each node has to answer, if that is less than `--cluster-timeout`.
    node_timeout: Option<Duration>,
    /// Whether the requests only have the cluster ask a model, which their route alone does not tell.
    is_calling_outside: bool,
    /// This is the position of the one node that may be asked, if the others may not.
    only_node: Option<usize>,
}

/// A request on its way out.
pub(super) struct Outgoing<'a> {
    pub method: Method,
    pub target: &'a str,
    pub headers: HeaderMap,
    pub body: Option<reqwest::Body>,
    pub deadline: Deadline,
}

impl Clusters {
    /// Opens a session on the default cluster.
    pub fn session(
        self: &Arc<Self>,
        mut authorization: Option<HeaderValue>,
        request_id: Option<HeaderValue>,
    ) -> Session {
        if let Some(header) = &mut authorization {
            header.set_sensitive(true);
        }
        let mut permit = Permit::default();
        if self.default.options.read_only {
            permit.restrict_to_reads("masthand is running with --read-only");
        }
        Session {
            clusters: self.clone(),
            cluster: self.default.clone(),
            authorization,
            request_id,
            permit,
            node_timeout: None,
            is_calling_outside: false,
            only_node: None,
        }
    }
}

impl Session {
    /// Returns the same caller's session on another cluster.
    pub fn on(&self, cluster: &str) -> Result<Self> {
        Ok(Self { cluster: self.clusters.named(cluster)?, ..self.clone() })
    }

    /// Models, scripts and stop words belong to the default cluster, whichever one a step asks about.
    pub fn on_default_cluster(&self) -> Self {
        Self { cluster: self.clusters.default.clone(), ..self.clone() }
    }

    pub(super) fn calling_outside(&self) -> Self {
        Self { is_calling_outside: true, ..self.clone() }
    }

    /// Returns a session for each of the cluster's addresses, which asks no other.
    pub fn on_each_node(&self) -> Vec<Self> {
        (0..self.cluster.options.nodes.len())
            .map(|position| Self { only_node: Some(position), ..self.clone() })
            .collect()
    }

    /// Returns the same session with a record of calls of its own.
    pub fn for_step(&self) -> Self {
        Self { permit: self.permit.for_step(), ..self.clone() }
    }

    /// Returns the same session as if nothing had been sent yet.
    pub fn for_request(&self) -> Self {
        Self { permit: self.permit.for_request(), ..self.clone() }
    }

    /// Returns the same session, giving up on a silent node soon enough to try others within `allowed`.
    pub fn failing_over_within(&self, allowed: Duration) -> Self {
        let nodes = self.cluster.options.nodes.len().min(3) as u32;
        let node_timeout = (nodes > 1).then(|| (allowed / nodes).min(self.cluster.options.timeout));
        Self { node_timeout, ..self.clone() }
    }

    pub fn limits(&self) -> &Limits {
        &self.cluster.options.limits
    }

    /// Returns the name that this session's cluster has in the settings.
    pub fn cluster_name(&self) -> &str {
        &self.cluster.name
    }

    /// Returns the names that the `cluster` parameter takes.
    pub fn cluster_names(&self) -> Vec<&str> {
        self.clusters.names()
    }

    /// Returns the URL of the node that is asked first, without a login or a final slash.
    pub fn address(&self) -> String {
        let Some((_, node)) = self.cluster.nodes().next() else { return String::new() };
        format!("{}{}", node.origin().ascii_serialization(), node.path().trim_end_matches('/'))
    }

    pub fn is_on_default_cluster(&self) -> bool {
        Arc::ptr_eq(&self.cluster, &self.clusters.default)
    }

    /// Whether masthand signs in to the cluster as itself.
    pub fn has_own_credentials(&self) -> bool {
        let options = &self.cluster.options;
        options.certificate.is_some()
            || matches!(options.credentials, Credentials::Own(Some(_)) | Credentials::Aws(_))
    }

    pub fn authorization(&self) -> Option<&HeaderValue> {
        self.authorization.as_ref()
    }

    pub(super) fn forwards_credentials(&self) -> bool {
        matches!(self.cluster.options.credentials, Credentials::Forwarded)
    }

    pub fn fingerprint(&self) -> Fingerprint {
        let sent = self.authorization.as_ref().filter(|_| self.forwards_credentials());
        sent.map_or([0; 32], |header| Sha256::digest(header.as_bytes()).into())
    }

    /// Sends a request and returns whatever the cluster answers, errors included.
    pub fn send(&self, request: Request) -> BoxFuture<'_, Result<Reply>> {
        Box::pin(async move {
            // A template can make a large body of a small request.
            let mut body_charge = Charge::default();
            if let Some(Body::Json(text) | Body::Lines(text)) = &request.body {
                body_charge.grow(text.len() * COPIES).await?;
            }
            let mut headers = HeaderMap::new();
            let body = request.body.map(|body| {
                let (content_type, text) = match body {
                    Body::Json(text) => ("application/json", text),
                    Body::Lines(text) => ("application/x-ndjson", text),
                };
                headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
                Bytes::from(text).into()
            });
            let deadline = self.deadline(request.wait);
            let outgoing =
                Outgoing { method: request.method, target: &request.target, headers, body, deadline };
            let reply =
                self.dispatch(outgoing, |response| Reply::read(response, self.limits().reply_size)).await?;
            self.unless_turned_away(reply)
        })
    }

    /// Fails if the request was refused in a way that no caller can mend.
    fn unless_turned_away(&self, reply: Reply) -> Result<Reply> {
        if let Some(error) = failure::blocked_by_amazon(reply.status, reply.hosting, &reply.body) {
            return Err(error);
        }
        if reply.status == StatusCode::UNAUTHORIZED && !self.forwards_credentials() {
            let message =
                "The cluster refused masthand's own account. Check its credentials in the settings.";
            return Err(Error::new(Code::AccountRefused, message));
        }
        Ok(reply)
    }

    /// Returns how long one node has to answer a request that asks it to wait for this long.
    pub(super) fn deadline(&self, wait: Duration) -> Deadline {
        match self.node_timeout {
            Some(allowed) => Deadline { allowed, setting: "timeoutSeconds" },
            None => Deadline {
                allowed: self.cluster.options.timeout.saturating_add(wait),
                setting: "--cluster-timeout",
            },
        }
    }

    /// Sends a request that has to succeed, and parses its reply.
    pub async fn fetch<T: serde::de::DeserializeOwned>(&self, request: Request) -> Result<T> {
        self.send(request).await?.success()?.json()
    }

    /// Does the same for a type that keeps little of the reply, and so is not charged for a tree of it.
    pub async fn fetch_summary<T: serde::de::DeserializeOwned>(&self, request: Request) -> Result<T> {
        self.send(request).await?.success()?.summary()
    }

    /// Every caller's request leaves from here, once the permit allows it and unless the cluster is
    /// another product.
    pub(super) async fn dispatch<T, F>(
        &self,
        outgoing: Outgoing<'_>,
        receive: impl Fn(reqwest::Response) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T, NodeFailure>>,
    {
        let effect = self.admit(&outgoing)?;
        let (failure, has_left) = match self.require_opensearch().await {
            Err(failure) => (failure, false),
            Ok(()) => match self.try_nodes(outgoing, effect, receive).await {
                Ok(answer) => return Ok(answer),
                Err(failure) => {
                    let has_left = failure.code != Code::Unreachable;
                    (failure, has_left)
                }
            },
        };
        if effect == Effect::Writes && !has_left {
            self.permit.write_never_left();
        }
        Err(failure)
    }

    /// A read moves on to the next node after any failure. Any other request does so only if no
    /// connection was made, so it is never sent twice.
    async fn try_nodes<T, F>(
        &self,
        mut outgoing: Outgoing<'_>,
        effect: Effect,
        receive: impl Fn(reqwest::Response) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T, NodeFailure>>,
    {
        let mut failure = no_nodes();
        for (position, node) in
            self.cluster.nodes().filter(|(position, _)| self.only_node.is_none_or(|only| only == *position))
        {
            let (url, _) = resolve(node, outgoing.target)?;
            let is_streamed = outgoing.body.as_ref().is_some_and(|body| body.as_bytes().is_none());
            let request = self.build(&mut outgoing, url).await?;
            let exchange = async {
                receive(self.cluster.http.get().execute(request).await.map_err(NodeFailure::Transport)?).await
            };
            let error = match exchange.await {
                Ok(answer) => return Ok(answer),
                Err(NodeFailure::Final(error)) => return Err(error),
                Err(NodeFailure::Transport(error)) => error,
            };
            self.cluster.avoid(position);
            let name = (!self.is_on_default_cluster()).then(|| self.cluster_name());
            failure = failure::from_transport(&error, node, name, outgoing.deadline);
            if is_streamed || (effect != Effect::Reads && !error.is_connect()) {
                break;
            }
        }
        Err(failure)
    }

    /// Asks the permit for a request, by the path that the cluster will see.
    fn admit(&self, Outgoing { method, target, .. }: &Outgoing<'_>) -> Result<Effect> {
        let (_, node) = self.cluster.nodes().next().ok_or_else(no_nodes)?;
        let (_, path) = resolve(node, target)?;
        let effect =
            if self.is_calling_outside { Effect::CallsOutside } else { routes::effect(method, &path) };
        self.permit.admit(Call {
            effect,
            destination: self.cluster.name.clone(),
            method: method.clone(),
            path,
        })?;
        Ok(effect)
    }

    /// A body that is held in memory is copied, so that it can be sent to another node too.
    async fn build(&self, outgoing: &mut Outgoing<'_>, url: Url) -> Result<reqwest::Request> {
        let mut request = reqwest::Request::new(outgoing.method.clone(), url);
        let copy =
            outgoing.body.as_ref().and_then(reqwest::Body::as_bytes).map(|bytes| bytes.to_vec().into());
        *request.body_mut() = copy.or_else(|| outgoing.body.take());
        *request.timeout_mut() = Some(outgoing.deadline.allowed);
        *request.headers_mut() = outgoing.headers.clone();
        if let Some(id) = &self.request_id {
            request.headers_mut().entry("x-opaque-id").or_insert_with(|| id.clone());
        }
        self.cluster.options.credentials.apply(&mut request, self.authorization.as_ref()).await?;
        Ok(request)
    }
}

fn no_nodes() -> Error {
    Error::internal("The cluster has no nodes.")
}

/// Returns the URL of `target` on a node, and its path without the node's own prefix.
fn resolve(node: &Url, target: &str) -> Result<(Url, String)> {
    let url = Url::parse(&format!("{}/{target}", node.as_str().trim_end_matches('/')));
    let url = url.map_err(|error| Error::invalid(format!("Bad URI: {error}")))?;
    if url.as_str().len() > LONGEST_URL {
        return Err(Error::new(Code::UriTooLong, format!("The URI is longer than {LONGEST_URL} bytes.")));
    }
    let path =
        url.path().strip_prefix(node.path().trim_end_matches('/')).filter(|path| path.starts_with('/'));
    let path = path.ok_or_else(|| Error::invalid("Bad URI: it leads outside the cluster's URL"))?.to_owned();
    Ok((url, path))
}
