//! `/_masthand/api/mutes`: mutes and maintenance windows for programs.

use axum::extract::State;
use axum::routing::{delete, get};
use axum::{Json, Router};
use http::Uri;
use serde_json::{Value, json};

use super::Shared;
use super::request::{Body, Id, Query, Sender};
use crate::core::error::Result;
use crate::resources::Caller;
use crate::views::muting::Muting;

pub fn routes() -> Router<Shared> {
    Router::new()
        .route("/_masthand/api/mutes", get(list).post(add))
        .route("/_masthand/api/mutes/{id}", delete(end))
}

/// Returns the caller, on the cluster that the query names.
async fn caller(app: &Shared, Sender(session): Sender, uri: &Uri) -> Result<Caller> {
    let mut caller = app.admission.admit(session).await?;
    if let Some(name) = Query::checked(uri, &["cluster"])?.get("cluster") {
        caller.cluster = caller.cluster.on(name)?;
    }
    Ok(caller)
}

async fn list(State(app): State<Shared>, sender: Sender, uri: Uri) -> Result<Json<Value>> {
    let caller = caller(&app, sender, &uri).await?;
    Ok(Json(json!({"mutes": Muting::open(&app.engine, &caller, caller.person()).await?.list().await?})))
}

async fn add(State(app): State<Shared>, sender: Sender, uri: Uri, body: Body) -> Result<Json<Value>> {
    let caller = caller(&app, sender, &uri).await?;
    Ok(Json(json!(Muting::open(&app.engine, &caller, caller.person()).await?.add(body.read()?).await?)))
}

async fn end(State(app): State<Shared>, sender: Sender, uri: Uri, Id(id): Id) -> Result<Json<Value>> {
    let caller = caller(&app, sender, &uri).await?;
    Ok(Json(json!({"mutes": Muting::open(&app.engine, &caller, caller.person()).await?.end(&id).await?})))
}
