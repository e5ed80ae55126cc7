//! The routes for connectors, remote models and model groups.

use std::collections::HashMap;
use std::time::Instant;

use axum::extract::{Path, State};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use http::{StatusCode, Uri};
use serde_json::{Value, json};

use super::envelope::{search_result, write_result};
use super::stream;
use crate::api::proxy::NoneHere;
use crate::api::request::{Body, Id, Member, Query, Sender};
use crate::api::{Shared, ml};
use crate::core::error::{Error, Result};
use crate::resources::models::Resource;

type Answer = Result<Json<Value>>;

pub fn routes() -> Router<Shared> {
    let mut routes = Router::new()
        .route(&ml("connectors/_create"), post(create_connector))
        .route(&ml("connectors/{id}/tools"), get(lent_tools))
        .route(&ml("model_groups/_register"), post(register_group))
        .route(&ml("models/_register"), post(register))
        .route(&ml("models/{id}/_deploy"), post(deploy))
        .route(&ml("models/{id}/_undeploy"), post(undeploy))
        .route(&ml("models/{id}/_predict"), post(predict))
        .route(&ml("models/{id}/_predict/stream"), post(stream::predict))
        .route(&ml("_predict/{function}/{id}"), post(predict));
    for (name, resource) in
        [("connectors", Resource::Connector), ("models", Resource::Model), ("model_groups", Resource::Group)]
    {
        routes = routes
            .route(&ml(&format!("{name}/_search")), get(search).post(search).layer(Extension(resource)))
            .route(
                &ml(&format!("{name}/{{id}}")),
                get(read).put(update).delete(delete).layer(Extension(resource)),
            );
    }
    routes
}

fn index(resource: Resource) -> &'static str {
    match resource {
        Resource::Connector => ".plugins-ml-connector",
        Resource::Model => ".plugins-ml-model",
        Resource::Group => ".plugins-ml-model-group",
    }
}

async fn read(
    State(app): State<Shared>,
    Extension(resource): Extension<Resource>,
    Member(caller): Member,
    Id(id): Id,
) -> Answer {
    Ok(Json(app.engine.models.get(resource, &id, &caller).await?))
}

async fn search(
    State(app): State<Shared>,
    Extension(resource): Extension<Resource>,
    Member(caller): Member,
    body: Body,
) -> Result<(Option<Extension<NoneHere>>, Json<Value>)> {
    let started = Instant::now();
    let matches = app.engine.models.search(resource, &body.required()?, &caller).await?;
    Ok((
        (matches.total == 0).then_some(Extension(NoneHere)),
        search_result(index(resource), matches, started),
    ))
}

async fn update(
    State(app): State<Shared>,
    Extension(resource): Extension<Resource>,
    Member(caller): Member,
    Id(id): Id,
    body: Body,
) -> Answer {
    Ok(write_result(
        index(resource),
        &id,
        "updated",
        app.engine.models.update(resource, &id, &body.required()?, &caller).await?,
    ))
}

async fn delete(
    State(app): State<Shared>,
    Extension(resource): Extension<Resource>,
    Member(caller): Member,
    Id(id): Id,
) -> Answer {
    match (app.engine.models.delete(resource, &id, &caller).await, resource) {
        (Err(error), Resource::Connector) if error.status == StatusCode::NOT_FOUND => Ok(write_result(
            index(resource),
            &id,
            "not_found",
            crate::store::Revision { version: 1, seq_no: 0, primary_term: 1 },
        )),
        (Err(error), Resource::Model) if error.status == StatusCode::NOT_FOUND => {
            Err(Error::not_found("Failed to find model"))
        }
        (outcome, _) => Ok(write_result(index(resource), &id, "deleted", outcome?)),
    }
}

async fn create_connector(State(app): State<Shared>, Member(caller): Member, body: Body) -> Answer {
    Ok(Json(json!({"connector_id": app.engine.models.create_connector(&body.required()?, &caller).await?})))
}

async fn lent_tools(State(app): State<Shared>, Member(caller): Member, Id(id): Id) -> Answer {
    let lent =
        app.engine.as_run(async { app.engine.models.mcp_client(&id, &caller).await?.tools().await }).await?;
    let tools = lent.into_iter().map(|tool| json!({"name": tool.offer.name, "type": "McpStreamableHttpTool", "description": tool.offer.description, "input_schema": tool.offer.schema.to_string()}));
    Ok(Json(json!({"tools": tools.collect::<Vec<_>>()})))
}

async fn register_group(State(app): State<Shared>, Member(caller): Member, body: Body) -> Answer {
    Ok(Json(
        json!({"model_group_id": app.engine.models.register_group(&body.required()?, &caller).await?, "status": "CREATED"}),
    ))
}

async fn register(State(app): State<Shared>, sender: Sender, uri: Uri, body: Body) -> Answer {
    let (at_once, caller) =
        (Query::checked(&uri, &["deploy"])?.flag("deploy")?, sender.into_member(&app).await?);
    let id = app.engine.models.register(&body.required()?, &caller).await?;
    if at_once {
        app.engine.models.deploy(&id, &caller).await?;
    }
    Ok(Json(
        json!({"task_id": app.engine.tasks.record_done("REGISTER_MODEL", &id, &caller).await?, "status": "CREATED", "model_id": id}),
    ))
}

async fn deploy(State(app): State<Shared>, Member(caller): Member, Id(id): Id) -> Answer {
    app.engine.models.deploy(&id, &caller).await?;
    let task_id = app.engine.tasks.record_done("DEPLOY_MODEL", &id, &caller).await?;
    Ok(Json(json!({"task_id": task_id, "task_type": "DEPLOY_MODEL", "status": "COMPLETED"})))
}

async fn undeploy(State(app): State<Shared>, Member(caller): Member, Id(id): Id) -> Answer {
    let result = if app.engine.models.undeploy(&id, &caller).await? { "undeployed" } else { "not_found" };
    Ok(Json(json!({&app.engine.node_id: {"stats": {id: result}}})))
}

async fn predict(
    State(app): State<Shared>,
    Member(caller): Member,
    Path(path): Path<HashMap<String, String>>,
    body: Body,
) -> Answer {
    let model = app.engine.models.ready(path.get("id").map_or("", String::as_str), &caller).await?;
    Ok(Json(app.engine.as_run(model.predict(&body.required()?)).await?))
}
