//! A task, model or connector that masthand does not have may be one of the cluster's own ML Commons.

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use http::StatusCode;
use http::header::ACCEPT_ENCODING;

use super::envelope::with_notes;
use crate::api::request::{self, Sender};
use crate::api::{Shared, proxy};
use crate::cluster::{Session, failure};
use crate::core::error::{Code, Error, Result};
use crate::core::gap::Gap;

/// This much of the cluster's refusal is read, to tell why it refused.
const LONGEST_REFUSAL: usize = 1 << 20;

/// Marks a search that found nothing in masthand's store.
#[derive(Clone)]
pub struct NoneHere;

/// Uses the cluster's answer if masthand has none and the cluster's is a success. If the cluster
/// cannot say, masthand's own answer stands with a note, since it is not the whole truth.
pub async fn or_the_clusters(
    State(app): State<Shared>,
    Sender(session): Sender,
    request: Request,
    next: Next,
) -> Result<Response> {
    let (mut parts, body) = request.into_parts();
    let bytes = request::read_encoded(&parts.headers, body, &app.engine.limits).await?;
    let ours = next.run(Request::from_parts(parts.clone(), bytes.clone().into())).await;
    let is_not_here = matches!(
        ours.status(),
        StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED | StatusCode::NOT_IMPLEMENTED
    );
    if !is_not_here && ours.extensions().get::<NoneHere>().is_none() {
        return Ok(ours);
    }
    // A refusal has to be read here, so it must not be compressed.
    parts.headers.remove(ACCEPT_ENCODING);
    match ask_cluster(&app, session, Request::from_parts(parts, bytes.into())).await {
        Ok(theirs) => Ok(theirs),
        Err(error) if error.code == Code::RouteAbsent || matches!(error.status.as_u16(), 404 | 405) => {
            Ok(ours)
        }
        Err(error) => {
            let gap = Gap::Unread(error.during("The cluster's own ML Commons could not be asked"));
            Ok(with_notes(ours, &[gap.to_string()]))
        }
    }
}

async fn ask_cluster(app: &Shared, session: Session, request: Request) -> Result<Response> {
    let allowed = app.engine.limits.client_time;
    let ask = async {
        let session = app.admission.for_pass_through(session).await?;
        let response = proxy::forward(app, &session, request).await?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = axum::body::to_bytes(response.into_body(), LONGEST_REFUSAL).await.unwrap_or_default();
        Err(failure::from_reply(status, &body))
    };
    let late = |_| Err(Error::new(Code::Timeout, format!("it gave no answer within {allowed:?}")));
    tokio::time::timeout(allowed, ask).await.unwrap_or_else(late)
}
