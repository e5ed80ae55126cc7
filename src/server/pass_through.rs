//! Every route that masthand does not serve goes to the cluster, as the caller.

use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::response::Response;

use super::Shared;
use super::envelope::no_handler;
use super::request::Sender;
use crate::cluster::Session;
use crate::error::Result;

pub async fn relay(State(app): State<Shared>, Sender(session): Sender, request: Request) -> Result<Response> {
    if request.uri().path().starts_with("/_masthand/") {
        return Ok(no_handler(&request));
    }
    let session = app.admission.for_pass_through(session).await?;
    forward(&session, request).await.map_err(|error| session.discourage_retry(error))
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
