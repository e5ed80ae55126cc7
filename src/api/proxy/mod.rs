//! Passes a request on to the cluster as the caller, streaming both ways.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::response::Response;
use http::Method;
use http::header::CONTENT_LENGTH;

use super::App;
use crate::cluster::{Session, routes};
use crate::core::effect::Effect;
use crate::core::error::Result;
use crate::core::owner::Owner;
use crate::runtime::Audit;

/// A write waits this long for the cluster to say who is calling, which only the audit log needs.
const PATIENCE: Duration = Duration::from_secs(2);

/// A request that may write is recorded in the audit log.
pub async fn forward(app: &App, session: &Session, request: Request) -> Result<Response> {
    let session = session.for_step();
    if !may_write(request.method(), request.uri().path()) {
        return relay(&session, request).await;
    }
    let sender = sender(app, &session).await;
    let mut audit = Audit::new(sender.as_ref(), "pass-through", &session.permit);
    let outcome = relay(&session, request).await;
    audit.status = outcome.as_ref().map_or_else(|error| error.status, Response::status).as_u16();
    outcome
}

/// Dot segments are resolved on the way out, so a path that has any could turn into another route.
fn may_write(method: &Method, path: &str) -> bool {
    let is_dots = |segment: &str| matches!(&*segment.to_ascii_lowercase().replace("%2e", "."), "." | "..");
    routes::effect(method, path) == Effect::Writes || path.split(['/', '\\']).any(is_dots)
}

/// The cluster judges the request itself, so one whose sender is not known is still passed on.
async fn sender(app: &App, session: &Session) -> Option<Owner> {
    let admitted = tokio::time::timeout(PATIENCE, app.admission.admit(session.clone())).await;
    Some(admitted.ok()?.ok()?.owner)
}

async fn relay(session: &Session, request: Request) -> Result<Response> {
    let (mut parts, body) = request.into_parts();
    let target = parts.uri.path_and_query().map_or("", |target| target.as_str());
    let body = (!body.is_end_stream()).then(|| reqwest::Body::wrap_stream(body.into_data_stream()));
    if body.is_none() {
        parts.headers.remove(CONTENT_LENGTH);
    }
    let response =
        session.relay(parts.method, target.strip_prefix('/').unwrap_or(target), parts.headers, body).await?;
    Ok(response.map(Body::new))
}
