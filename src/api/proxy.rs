//! Every route that masthand does not serve goes to the cluster, as the caller.

use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use http::StatusCode;

use super::ml_commons::envelope::no_handler;
use super::ml_commons::settings as ml_settings;
use super::request::Sender;
use super::{Shared, request};
use crate::cluster::Session;
use crate::core::error::Result;
use crate::core::limits;

pub async fn relay(State(app): State<Shared>, Sender(session): Sender, request: Request) -> Result<Response> {
    if request.uri().path().starts_with("/_masthand/") {
        return Ok(no_handler(&request));
    }
    let session = app.admission.for_pass_through(session).await?;
    let outcome = if ml_settings::may_hold_any(&request) {
        Box::pin(ml_settings::put(&app, session.clone(), request)).await
    } else {
        forward(&session, request).await
    };
    outcome.map_err(|error| session.permit.discourage_retry(error))
}

/// Marks a search that found nothing in masthand's store.
#[derive(Clone)]
pub struct NoneHere;

/// A task, model or connector that masthand does not have may be one of the cluster's own ML
/// Commons. The cluster's answer is used if it is a success.
pub async fn or_the_clusters(
    State(app): State<Shared>,
    Sender(session): Sender,
    request: Request,
    next: Next,
) -> Result<Response> {
    let (parts, body) = request.into_parts();
    let bytes = request::read_encoded(&parts.headers, body).await?;
    let ours = next.run(Request::from_parts(parts.clone(), bytes.clone().into())).await;
    if ![StatusCode::NOT_FOUND, StatusCode::METHOD_NOT_ALLOWED, StatusCode::NOT_IMPLEMENTED]
        .contains(&ours.status())
        && ours.extensions().get::<NoneHere>().is_none()
    {
        return Ok(ours);
    }
    let Ok(session) = app.admission.for_pass_through(session).await else { return Ok(ours) };
    let theirs = tokio::time::timeout(
        limits::get().client_time,
        forward(&session, Request::from_parts(parts, bytes.into())),
    )
    .await;
    Ok(theirs.ok().and_then(Result::ok).filter(|response| response.status().is_success()).unwrap_or(ours))
}

pub async fn forward(session: &Session, request: Request) -> Result<Response> {
    let (mut parts, body) = request.into_parts();
    let target = parts.uri.path_and_query().map_or("", |target| target.as_str());
    let body = (!body.is_end_stream()).then(|| reqwest::Body::wrap_stream(body.into_data_stream()));
    if body.is_none() {
        parts.headers.remove(http::header::CONTENT_LENGTH);
    }
    let response =
        session.relay(parts.method, target.strip_prefix('/').unwrap_or(target), parts.headers, body).await?;
    Ok(response.map(Body::new))
}
