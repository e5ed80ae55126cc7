//! A task, model, connector or memory container that masthand does not have may be one of the cluster's own ML Commons.

use std::time::Instant;

use axum::Extension;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::header::ACCEPT_ENCODING;
use http::{Method, StatusCode};
use serde_json::{Value, json};

use super::envelope::{ProvidersReply, search_result, with_notes};
use crate::api::request::{self, Sender};
use crate::api::{Shared, proxy};
use crate::cluster::search::Hit;
use crate::cluster::{Session, failure, ml_commons};
use crate::core::error::{Code, Error, Result};
use crate::core::gap::Gap;
use crate::resources::Caller;
use crate::store::{Collection, Matches, Record, Revision, Unstored};

/// This much of the cluster's refusal is read, to tell why it refused.
const LONGEST_REFUSAL: usize = 1 << 20;

/// Marks a reply whose status does not tell whether the cluster is to be asked.
#[derive(Clone)]
pub enum Standing {
    /// The request is about something of masthand's, even if the reply is a 404.
    Final,
    /// masthand has nothing.
    NoneHere,
    /// masthand could not run the search on its own records. The cluster's answer gets this note.
    Unsearched(String),
    /// The cluster has to answer, whatever it says.
    LeftWithCluster,
}

/// Returns the reply that stands only if the cluster turns out to have no ML Commons.
pub fn left_with_cluster() -> Response {
    let message = "masthand runs with --models cluster, and the cluster has no ML Commons plugin.";
    (Extension(Standing::LeftWithCluster), Error::new(Code::PluginAbsent, message)).into_response()
}

/// Uses the cluster's answer if masthand has none. If the cluster cannot say, masthand's own answer
/// stands with a note, since it is not the whole truth.
pub async fn or_the_clusters(
    State(app): State<Shared>,
    Sender(session): Sender,
    request: Request,
    next: Next,
) -> Result<Response> {
    let (mut parts, body) = request.into_parts();
    let bytes = request::read_encoded(&parts.headers, body, &app.engine.limits).await?;
    let ours = next.run(Request::from_parts(parts.clone(), bytes.clone().into())).await;
    let is_search = parts.uri.path().ends_with("_search");
    let is_read = is_search || parts.method == Method::GET;
    let standing = ours.extensions().get::<Standing>().cloned();
    let is_not_here = match (&standing, ours.status()) {
        (Some(Standing::Final), _) => false,
        _ if ours.extensions().get::<ProvidersReply>().is_some() => false,
        (Some(_), _) => true,
        (None, StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED | StatusCode::NOT_IMPLEMENTED) => true,
        // A role of the cluster's own may allow what masthand's lists of roles do not.
        (None, StatusCode::FORBIDDEN) => is_read,
        (None, _) => false,
    };
    if !is_not_here {
        return Ok(ours);
    }
    let is_left_with_cluster = matches!(standing, Some(Standing::LeftWithCluster));
    // A refusal has to be read here, so it must not be compressed.
    parts.headers.remove(ACCEPT_ENCODING);
    let (error, refusal) =
        match ask_cluster(&app, session, Request::from_parts(parts, bytes.into()), is_read).await {
            Ok(Answer::Success(theirs)) => {
                return Ok(match standing {
                    Some(Standing::Unsearched(note)) => with_notes(theirs, &[note]),
                    _ => theirs,
                });
            }
            Ok(Answer::Refusal(error, theirs)) => (error, Some(theirs)),
            Err(error) => (error, None),
        };
    // "Not found" would tell a caller that a model is gone or a connector deleted, when the cluster may still have it.
    let is_verdict = !is_read && (failure::is_from_provider(&error) || !ml_commons::is_absent(&error));
    match refusal {
        _ if error.code == Code::RouteAbsent => Ok(ours),
        Some(theirs) if is_left_with_cluster || is_verdict => Ok(theirs),
        None if is_left_with_cluster => Err(error),
        _ if ml_commons::is_absent(&error) => Ok(ours),
        _ => Ok(with_notes(ours, &[could_not_ask(error)])),
    }
}

/// Answers a search with masthand's records and the cluster's, in one order. `search` ranks the
/// cluster's matches among masthand's own. `kind` starts the route, and `index` is where upstream keeps them.
pub async fn search_both<F: Future<Output = Result<Matches>>>(
    kind: &str,
    index: &str,
    body: &Value,
    search: impl Fn(Vec<Unstored>) -> F,
    caller: &Caller,
) -> Result<Response> {
    let started = Instant::now();
    let own = match search(Vec::new()).await {
        Ok(own) => own,
        // The cluster takes more of the query language, so its answer is better than none.
        Err(error) if error.status == StatusCode::BAD_REQUEST => {
            let note = format!("Only the cluster's own ML Commons was searched. masthand refused: {error}");
            return Ok((Extension(Standing::Unsearched(note)), error).into_response());
        }
        Err(error) => return Err(error),
    };
    if own.total == 0 {
        return Ok((Extension(Standing::NoneHere), search_result(index, own, started)).into_response());
    }
    Ok(match cluster_matches(kind, body, caller).await {
        Ok(theirs) if theirs.is_empty() => search_result(index, own, started).into_response(),
        Ok(theirs) => search_result(index, search(theirs).await?, started).into_response(),
        Err(error) => with_notes(search_result(index, own, started), &[could_not_ask(error)]),
    })
}

/// Does the same, but never hands on the cluster's own reply, because `search` leaves some of its matches out.
pub async fn search_merged<F: Future<Output = Result<Matches>>>(
    kind: &str,
    index: &str,
    body: &Value,
    search: impl Fn(Vec<Unstored>) -> F,
    caller: &Caller,
) -> Result<Response> {
    let started = Instant::now();
    let (theirs, notes) = match cluster_matches(kind, body, caller).await {
        Ok(theirs) => (theirs, Vec::new()),
        Err(error) => (Vec::new(), vec![could_not_ask(error)]),
    };
    Ok(with_notes(search_result(index, search(theirs).await?, started), &notes))
}

async fn cluster_matches(kind: &str, body: &Value, caller: &Caller) -> Result<Vec<Unstored>> {
    let everything = json!({"match_all": {}});
    let route = ml_commons::route(&format!("{kind}/_search"), &[])?;
    let hits = caller.cluster.ml_commons_hits(&route, body.get("query").unwrap_or(&everything)).await?;
    Ok(hits.into_iter().map(as_match).collect())
}

/// Returns what to tell of the cluster's own agents or memories beside a list of masthand's. `kind` starts their route.
pub async fn import_advice(
    app: &Shared,
    kind: &str,
    collection: Collection,
    search: &Value,
    is_empty: bool,
    caller: &Caller,
) -> Result<Vec<String>> {
    Ok(match caller.cluster.ml_commons_ids(kind, search).await {
        Ok(ids) if app.engine.could_import_any(collection, &ids).await? => vec![
            "The cluster's own ML Commons has matches that masthand lacks. Run `masthand import --from-ml-commons` to take them over."
                .to_owned(),
        ],
        Err(error) if is_empty && !error.is_silence() && !ml_commons::is_absent(&error) => vec![could_not_ask(error)],
        _ => Vec::new(),
    })
}

fn as_match(hit: Hit<Value>) -> Unstored {
    let revision = Revision {
        version: hit.version.unwrap_or(1),
        seq_no: hit.seq_no.unwrap_or(0),
        primary_term: hit.primary_term.unwrap_or(1),
    };
    // Ties keep the order of creation, so that pages neither repeat nor skip.
    let created = hit.source["created_time"].as_i64().unwrap_or(0).saturating_mul(1000);
    let record = Record { id: hit.id, revision, created, ..Record::new(hit.source) };
    Unstored { record, score: Some(hit.score.unwrap_or(1.0)) }
}

fn could_not_ask(error: Error) -> String {
    Gap::Unread(error.during("The cluster's own ML Commons could not be asked")).to_string()
}

enum Answer {
    Success(Response),
    Refusal(Error, Response),
}

async fn ask_cluster(app: &Shared, session: Session, request: Request, is_read: bool) -> Result<Answer> {
    // A prediction takes as long as its model does.
    let allowed = if is_read { app.engine.limits.client_time } else { app.engine.limits.run_time };
    let ask = async {
        let session = app.admission.for_pass_through(session).await?;
        let response = proxy::forward(app, &session, request).await?;
        if response.status().is_success() {
            return Ok(Answer::Success(response));
        }
        let (parts, body) = response.into_parts();
        let body = axum::body::to_bytes(body, LONGEST_REFUSAL).await.unwrap_or_default();
        Ok(Answer::Refusal(
            failure::from_reply(parts.status, &body),
            Response::from_parts(parts, body.into()),
        ))
    };
    let late = |_| Err(Error::new(Code::Timeout, format!("it gave no answer within {allowed:?}")));
    tokio::time::timeout(allowed, ask).await.unwrap_or_else(late)
}
