//! What operators watch masthand itself with: health, readiness, metrics and request IDs.

use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::{MatchedPath, Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, StatusCode};
use serde_json::{Value, json};
use tracing::Instrument;

use super::Shared;
use crate::cluster;

const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct RequestId(pub HeaderValue);

pub async fn health() -> Json<Value> {
    Json(json!({"status": "ok", "version": env!("CARGO_PKG_VERSION")}))
}

/// Only the store decides whether masthand is ready. When the cluster is down, people need masthand to tell them so.
pub async fn ready(State(app): State<Shared>) -> Response {
    let session = app.clusters.session(None, None);
    let (store, cluster) = tokio::join!(
        tokio::time::timeout(PROBE_TIMEOUT, app.engine.check_store()),
        tokio::time::timeout(PROBE_TIMEOUT, session.send(cluster::Request::get(""))),
    );
    let (store, cluster) = (matches!(store, Ok(Ok(()))), matches!(cluster, Ok(Ok(_))));
    let word = |up| if up { "reachable" } else { "unreachable" };
    let body = json!({"ready": store, "store": word(store), "cluster": word(cluster)});
    (if store { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }, Json(body)).into_response()
}

/// Prometheus asks for OpenMetrics. Whoever does not, such as `curl` for `promtool`, gets the older format.
pub async fn metrics(State(app): State<Shared>, headers: HeaderMap) -> impl IntoResponse {
    let stats = &app.engine.stats;
    let accepted = headers.get(ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let open_metrics = accepted.contains("application/openmetrics-text");
    let text = app.engine.metrics.encode(stats.agents.running() + stats.tools.running(), open_metrics);
    let content_type = if open_metrics {
        "application/openmetrics-text; version=1.0.0; charset=utf-8"
    } else {
        "text/plain; version=0.0.4; charset=utf-8"
    };
    ([(CONTENT_TYPE, content_type)], text)
}

/// Gives the request an ID, which its log lines, its calls to the cluster and its reply all carry.
pub async fn observe(State(app): State<Shared>, mut request: Request, next: Next) -> Response {
    let plain = |id: &&str| (1..=128).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_graphic());
    let given = ["x-opaque-id", "x-request-id"]
        .iter()
        .find_map(|name| request.headers().get(*name)?.to_str().ok().filter(plain));
    let id = given.map_or_else(crate::core::id::new_id, str::to_owned);
    let header = HeaderValue::from_str(&id).ok();
    if let Some(header) = &header {
        request.extensions_mut().insert(RequestId(header.clone()));
    }
    let route =
        request.extensions().get::<MatchedPath>().map_or("pass-through", MatchedPath::as_str).to_owned();

    let started = Instant::now();
    // The span has the highest level, so that warnings keep their ID when only they are logged.
    let mut response = next.run(request).instrument(tracing::error_span!("request", request_id = id)).await;
    app.engine.metrics.requests.record(&route, response.status().as_u16(), started.elapsed());
    if let Some(header) = header {
        response.headers_mut().entry("x-request-id").or_insert(header);
    }
    response
}
