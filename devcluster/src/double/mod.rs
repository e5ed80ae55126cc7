//! A stand-in for the Alerting, Anomaly Detection and Security plugins, in front of a real node.
//!
//! It stores nothing: each route runs a real search and reshapes the reply as the plugin would,
//! misleading answers included. Every other route goes to the node untouched.

mod alerting;
mod anomaly;
mod security;
mod tls;

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
pub use security::{Security, User};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::{Api, Certificates};

/// Which plugins the double plays.
#[derive(Clone, Default)]
pub struct Setup {
    /// Alerting and Anomaly Detection.
    pub plugins: bool,
    pub security: Option<Security>,
    /// Direct searches silently miss indexes with this prefix, as they miss system indexes.
    pub protected_prefix: Option<&'static str>,
    /// Serve HTTPS with these.
    pub certificates: Option<Arc<Certificates>>,
}

impl Setup {
    pub fn plugins() -> Self {
        Self { plugins: true, ..Self::default() }
    }

    /// Both plugins behind Security, with system indexes protected as in its demo settings.
    pub fn secured(security: Security) -> Self {
        Self {
            plugins: true,
            security: Some(security),
            protected_prefix: Some(".opendistro-"),
            certificates: None,
        }
    }
}

/// A request that reached the double.
#[derive(Clone, Debug)]
pub struct Seen {
    pub method: Method,
    pub uri: String,
    pub headers: HeaderMap,
    pub body: String,
}

pub struct Double {
    pub api: Api,
    shared: Arc<Shared>,
    _stop: oneshot::Sender<()>,
}

struct Shared {
    node: String,
    client: reqwest::Client,
    setup: Setup,
    seen: Mutex<Vec<Seen>>,
    /// `plugins.scheduled_jobs.enabled`, which the node itself would refuse as unknown.
    scheduling: AtomicBool,
}

impl Double {
    pub fn start(node_url: &str, setup: Setup) -> Result<Self> {
        let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
        listener.set_nonblocking(true)?;
        let by_certificate =
            setup.security.as_ref().is_some_and(|security| security.certificate_user.is_some());
        let tls = setup
            .certificates
            .as_ref()
            .map(|certificates| certificates.acceptor(by_certificate))
            .transpose()?;
        let api = match &setup.certificates {
            Some(certificates) => Api::new(&format!("https://{}", listener.local_addr()?))?
                .trusting(&certificates.file("ca.pem"))?,
            None => Api::new(&format!("http://{}", listener.local_addr()?))?,
        };
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
        let shared = Arc::new(Shared {
            node: node_url.to_owned(),
            client,
            setup,
            seen: Mutex::default(),
            scheduling: true.into(),
        });
        let router =
            Router::new().fallback(handle).layer(DefaultBodyLimit::disable()).with_state(shared.clone());
        let (stop, stopped) = oneshot::channel();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        std::thread::spawn(move || {
            runtime.block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener).expect("a bound listener");
                tokio::select! {
                    _ = axum::serve(tls::Port(listener, tls), router) => {}
                    _ = stopped => {}
                }
            })
        });
        Ok(Self { api, shared, _stop: stop })
    }

    /// The requests that arrived since the last call.
    pub fn take_seen(&self) -> Vec<Seen> {
        std::mem::take(&mut self.shared.seen.lock().expect("no holder panics"))
    }
}

/// An answer that is not 200.
struct Failure(u16, Value);

type Outcome<T = Value> = Result<T, Failure>;

impl Failure {
    fn new(status: u16, kind: &str, reason: &str) -> Self {
        let error = json!({"root_cause": [{"type": kind, "reason": reason}], "type": kind, "reason": reason});
        Self(status, json!({"error": error, "status": status}))
    }

    fn is(&self, kind: &str) -> bool {
        self.1["error"]["type"] == kind
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.0).unwrap_or(StatusCode::BAD_GATEWAY);
        match self.1 {
            Value::String(text) => {
                let challenge = (self.0 == 401)
                    .then_some([(header::WWW_AUTHENTICATE, r#"Basic realm="OpenSearch Security""#)]);
                (status, challenge, text).into_response()
            }
            json => (status, Json(json)).into_response(),
        }
    }
}

/// One request, and the means to answer it.
struct Call<'a> {
    shared: &'a Shared,
    request: Seen,
    path: String,
    /// Of a repeated parameter the last counts.
    parameters: HashMap<String, String>,
}

impl Call<'_> {
    fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.get(name).map(String::as_str)
    }

    fn accept_only(&self, names: &[&str]) -> Outcome<()> {
        match self.parameters.keys().find(|name| *name != "filter_path" && !names.contains(&name.as_str())) {
            None => Ok(()),
            Some(name) => {
                let reason = format!("request [{}] contains unrecognized parameter: [{name}]", self.path);
                Err(Failure::new(400, "illegal_argument_exception", &reason))
            }
        }
    }

    fn search_body(&self) -> Outcome {
        serde_json::from_str(&self.request.body)
            .map_err(|_| Failure::new(400, "parse_exception", "request body or source parameter is required"))
    }

    /// Asks the node with the plugin's own privileges.
    async fn node(&self, method: Method, uri: &str, body: Option<&Value>) -> Outcome {
        let mut request = self.shared.client.request(method, format!("{}/{uri}", self.shared.node));
        if let Some(body) = body {
            request = request.json(body);
        }
        let response = request.send().await.map_err(node_is_down)?;
        let status = response.status().as_u16();
        let reply = response.json().await.map_err(node_is_down)?;
        if status == 200 { Ok(reply) } else { Err(Failure(status, reply)) }
    }

    async fn search(&self, indexes: &str, mut body: Value) -> Outcome {
        body["version"] = true.into();
        body["seq_no_primary_term"] = true.into();
        self.node(Method::POST, &format!("{indexes}/_search"), Some(&body)).await
    }

    async fn forward(&self) -> Outcome<Response> {
        self.require_for_core_route()?;
        let mut body = self.request.body.clone();
        if let Some(prefix) = self
            .shared
            .setup
            .protected_prefix
            .filter(|_| self.is_direct_read() && !self.may_read_system_indexes())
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
        let (status, headers) = (response.status(), response.headers().clone());
        Ok((status, headers, response.bytes().await.map_err(node_is_down)?).into_response())
    }

    fn is_direct_read(&self) -> bool {
        !self.path.starts_with("/_") && (self.path.ends_with("/_search") || self.path.ends_with("/_count"))
    }
}

fn node_is_down(error: reqwest::Error) -> Failure {
    Failure::new(502, "double_exception", &format!("the node behind the double failed: {error}"))
}

/// Adds a filter to a search body's query.
fn narrow(body: &mut Value, filter: Value) {
    let query = body.get("query").cloned().unwrap_or_else(|| json!({"match_all": {}}));
    body["query"] = json!({"bool": {"must": query, "filter": filter}});
}

fn hits_of(reply: &mut Value) -> impl Iterator<Item = &mut Value> {
    reply["hits"]["hits"].as_array_mut().into_iter().flatten()
}

fn remove(object: &mut Value, key: &str) {
    if let Some(members) = object.as_object_mut() {
        members.shift_remove(key);
    }
}

async fn handle(
    State(shared): State<Arc<Shared>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let request =
        Seen { method, uri: uri.to_string(), headers, body: String::from_utf8_lossy(&body).into_owned() };
    shared.seen.lock().expect("no holder panics").push(request.clone());
    let parameters =
        url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
    let call = Call { shared: &shared, request, path: uri.path().to_owned(), parameters };
    route(&call).await.into_response()
}

async fn route(call: &Call<'_>) -> Outcome<Response> {
    if call.request.uri.len() > 4096 {
        return Err(Failure::new(
            400,
            "too_long_http_line_exception",
            "An HTTP line is larger than 4096 bytes.",
        ));
    }
    let setup = &call.shared.setup;
    let segments: Vec<_> = call.path.split('/').skip(1).collect();
    let reply = match segments[..] {
        ["_plugins", "_alerting", "monitors", last] if setup.plugins => match last {
            "alerts" => alerting::alerts(call).await,
            "_search" => alerting::search(call).await,
            id => alerting::monitor(call, id).await,
        },
        ["_plugins", "_alerting", "stats"] if setup.plugins => alerting::stats(call).await,
        ["_cluster", "settings"] if setup.plugins && call.request.body.contains(alerting::SCHEDULING) => {
            alerting::switch_scheduling(call)
        }
        ["_plugins", "_anomaly_detection", "detectors", ref rest @ ..] if setup.plugins => match rest {
            ["_search"] => anomaly::search(call, "detector", anomaly::DETECTORS).await,
            ["results", "_search"] => anomaly::search(call, "result", anomaly::RESULTS).await,
            ["tasks", "_search"] => anomaly::search(call, "tasks", anomaly::TASKS).await,
            [id] => anomaly::detector(call, id).await,
            _ => return call.forward().await,
        },
        ["_plugins", "_security", "authinfo"] if setup.security.is_some() => security::authinfo(call),
        ["_plugins", "_security", "dashboardsinfo"] if setup.security.is_some() => {
            security::dashboardsinfo(call)
        }
        ["_cluster", "settings"]
            if setup.security.is_some() && call.request.uri.contains("filter_by_backend_roles") =>
        {
            security::filter_settings(call)
        }
        _ if call.is_silently_refused() => call.search("no-such-index*", json!({})).await,
        _ => return call.forward().await,
    };
    Ok(Json(reply?).into_response())
}
