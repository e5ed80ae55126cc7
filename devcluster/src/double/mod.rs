//! A stand-in for the Alerting, Anomaly Detection, Index Management and Security plugins, in front
//! of a real node.
//!
//! It stores only the plugins' settings. Each route works on the node's documents and shapes the reply
//! as the plugin would, misleading answers included. Every other route goes to the node untouched.

mod alerting;
mod anomaly;
mod call;
mod dry_run;
mod lifecycle;
mod security;
mod settings;
mod tls;

use std::sync::{Arc, Mutex};

use anyhow::Result;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use call::Call;
pub use security::{Security, User};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::{Api, Certificates};

/// Which plugins the double plays.
#[derive(Clone, Default)]
pub struct Setup {
    /// Alerting, Anomaly Detection and Index Management.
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

    /// The other plugins behind Security, with system indexes protected as in its demo settings.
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
    settings: settings::PluginSettings,
    /// The status and body for each path that a test has taken over.
    staged: Mutex<Vec<(String, u16, Value)>>,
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
            settings: settings::PluginSettings::default(),
            staged: Mutex::default(),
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

    /// From now on, gives this answer to every request whose path starts with `path`. It stands for a
    /// plugin that fails, or for one that the double does not play.
    pub fn stage(&self, path: &str, status: u16, body: Value) {
        self.shared.staged.lock().expect("no holder panics").insert(0, (path.to_owned(), status, body));
    }

    /// Runs the lifecycle job of each index whose rollover has been retried.
    pub fn run_lifecycle(&self) -> Result<()> {
        self.api.ok("POST", "_double/lifecycle", &Value::Null).map(drop)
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
    if let Some((status, body)) = staged(call) {
        return Ok(Failure(status, body).into_response());
    }
    let setup = &call.shared.setup;
    let secured = setup.security.is_some();
    let segments: Vec<_> = call.path.split('/').skip(1).collect();
    let reply = match segments[..] {
        ["_plugins", "_security", "authinfo"] if secured => security::authinfo(call),
        ["_plugins", "_security", "dashboardsinfo"] if secured => security::dashboardsinfo(call),
        ["_plugins", "_security", "api", "certificates"] if secured => security::certificates(call),
        ["_cluster", "settings"] if secured && call.request.uri.contains("filter_by_backend_roles") => {
            security::filter_settings(call)
        }
        _ if call.is_silently_refused() => call.search("no-such-index*", json!({})).await,
        _ if setup.plugins => match plugin_route(call, &segments).await {
            Some(reply) => reply,
            None => return call.forward().await,
        },
        _ => return call.forward().await,
    };
    Ok(Json(reply?).into_response())
}

fn staged(call: &Call<'_>) -> Option<(u16, Value)> {
    let staged = call.shared.staged.lock().expect("no holder panics");
    let (_, status, body) = staged.iter().find(|(path, ..)| call.path.starts_with(path))?;
    Some((*status, body.clone()))
}

/// Returns `None` for a route that no plugin has a part in.
async fn plugin_route(call: &Call<'_>, segments: &[&str]) -> Option<Outcome> {
    Some(match *segments {
        ["_plugins", "_alerting", ref rest @ ..] => match *rest {
            ["monitors", "alerts"] => alerting::alerts(call).await,
            ["monitors", "_search"] => alerting::search(call).await,
            ["monitors", id] => alerting::monitor(call, id).await,
            ["monitors", id, "_execute"] => dry_run::execute(call, id).await,
            ["monitors", _, "_acknowledge", "alerts"] => alerting::acknowledge(call).await,
            ["stats"] | ["stats", "jobs_info"] => alerting::stats(call).await,
            _ => return None,
        },
        ["_plugins", "_anomaly_detection", "detectors", ref rest @ ..] => match *rest {
            ["_search"] => anomaly::search(call, "detector", anomaly::DETECTORS).await,
            ["results", "_search"] => anomaly::search(call, "result", anomaly::RESULTS).await,
            ["tasks", "_search"] => anomaly::search(call, "tasks", anomaly::TASKS).await,
            [id] => anomaly::detector(call, id).await,
            [id, "_start"] => anomaly::start(call, id).await,
            _ => return None,
        },
        ["_plugins", "_ism", "explain"] => lifecycle::explain(call).await,
        ["_plugins", "_ism", "explain", indexes] => lifecycle::explain_named(call, indexes).await,
        ["_plugins", "_ism", "retry", indexes] => lifecycle::retry(call, indexes).await,
        ["_plugins", "_ism", "add", indexes] => lifecycle::add(call, indexes).await,
        ["_plugins", "_ism", "policies"] => {
            lifecycle::policies(call, "policy", "cluster:admin/opendistro/ism/policy/search").await
        }
        ["_plugins", "_sm", "policies"] => {
            let action = "cluster:admin/opensearch/snapshot_management/policy/search";
            lifecycle::policies(call, "sm_policy", action).await
        }
        ["_plugins", "_sm", "policies", "*", "_explain"] => lifecycle::explain_snapshot_policies(call).await,
        ["_double", "lifecycle"] => lifecycle::run_retried_rollovers(call).await,
        ["_cluster", "settings"] if settings::is_update(call) => settings::update_cluster(call),
        ["_cluster", "settings"] if settings::is_flat_read(call) => settings::read_cluster(call).await,
        [indexes, "_settings"] if settings::is_update(call) => settings::update_indexes(call, indexes),
        [_, "_settings", ..] if settings::is_flat_read(call) => settings::read_indexes(call).await,
        _ => return None,
    })
}
