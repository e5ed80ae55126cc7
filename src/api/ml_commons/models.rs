//! The routes for connectors, remote models and model groups.

use std::collections::HashMap;
use std::time::Instant;

use axum::extract::{Path, State};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use http::Uri;
use serde_json::{Value, json};

use super::envelope::{search_result, write_result};
use super::fallback::NoneHere;
use super::{inference, path, stream};
use crate::api::Shared;
use crate::api::request::{Body, Id, Member, Query, Sender};
use crate::core::error::{Code, Error, Result};
use crate::resources::models::Resource;
use crate::resources::tasks::TaskType;
use crate::runtime::Audit;

type JsonReply = Result<Json<Value>>;

pub fn routes() -> Router<Shared> {
    let mut routes = Router::new()
        .route(&path("connectors/_create"), post(create_connector))
        .route(&path("connectors/{id}/tools"), get(mcp_tools_of_connector))
        .route(&path("model_groups/_register"), post(register_group))
        .route(&path("models/_register"), post(register))
        .route(&path("models/{id}/_deploy"), post(deploy))
        .route(&path("models/{id}/_undeploy"), post(undeploy))
        .route(&path("models/{id}/_predict"), post(predict))
        .route(&path("models/{id}/_predict/stream"), post(stream::predict))
        .route(&path("_predict/{function}/{id}"), post(predict));
    for (name, resource) in
        [("connectors", Resource::Connector), ("models", Resource::Model), ("model_groups", Resource::Group)]
    {
        routes = routes
            .route(&path(&format!("{name}/_search")), get(search).post(search).layer(Extension(resource)))
            .route(
                &path(&format!("{name}/{{id}}")),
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
) -> JsonReply {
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
) -> JsonReply {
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
) -> JsonReply {
    match (app.engine.models.delete(resource, &id, &caller).await, resource) {
        (Err(error), Resource::Connector) if error.code == Code::NotFound => Ok(write_result(
            index(resource),
            &id,
            "not_found",
            crate::store::Revision { version: 1, seq_no: 0, primary_term: 1 },
        )),
        (Err(error), Resource::Model) if error.code == Code::NotFound => {
            Err(Error::not_found("Failed to find model"))
        }
        (outcome, _) => Ok(write_result(index(resource), &id, "deleted", outcome?)),
    }
}

async fn create_connector(State(app): State<Shared>, Member(caller): Member, body: Body) -> JsonReply {
    Ok(Json(json!({"connector_id": app.engine.models.create_connector(body.read()?, &caller).await?})))
}

async fn mcp_tools_of_connector(State(app): State<Shared>, Member(caller): Member, Id(id): Id) -> JsonReply {
    let listed =
        app.engine.as_run(async { app.engine.models.mcp_client(&id, &caller).await?.tools().await }).await?;
    let tools = listed.into_iter().map(|tool| json!({"name": tool.definition.name, "type": "McpStreamableHttpTool", "description": tool.definition.description, "input_schema": tool.definition.schema.to_string()}));
    Ok(Json(json!({"tools": tools.collect::<Vec<_>>()})))
}

async fn register_group(State(app): State<Shared>, Member(caller): Member, body: Body) -> JsonReply {
    Ok(Json(
        json!({"model_group_id": app.engine.models.register_group(body.read()?, &caller).await?, "status": "CREATED"}),
    ))
}

async fn register(State(app): State<Shared>, sender: Sender, uri: Uri, body: Body) -> JsonReply {
    let deploys = Query::checked(&uri, &["deploy"])?.flag("deploy")?;
    let caller = sender.into_member(&app).await?;
    let id = app.engine.models.register(body.read()?, &caller).await?;
    if deploys {
        app.engine.models.deploy(&id, &caller).await?;
    }
    let task_id = app.engine.tasks.create_completed(TaskType::RegisterModel, &id, &caller).await?;
    Ok(Json(json!({"task_id": task_id, "status": "CREATED", "model_id": id})))
}

async fn deploy(State(app): State<Shared>, Member(caller): Member, Id(id): Id) -> JsonReply {
    app.engine.models.deploy(&id, &caller).await?;
    let task_id = app.engine.tasks.create_completed(TaskType::DeployModel, &id, &caller).await?;
    Ok(Json(json!({"task_id": task_id, "task_type": "DEPLOY_MODEL", "status": "COMPLETED"})))
}

async fn undeploy(State(app): State<Shared>, Member(caller): Member, Id(id): Id) -> JsonReply {
    let result = if app.engine.models.undeploy(&id, &caller).await? { "undeployed" } else { "not_found" };
    Ok(Json(json!({&app.engine.node_id: {"stats": {id: result}}})))
}

async fn predict(
    State(app): State<Shared>,
    Member(caller): Member,
    Path(segments): Path<HashMap<String, String>>,
    body: Body,
) -> JsonReply {
    let model = app.engine.models.callable(segments.get("id").map_or("", String::as_str), &caller).await?;
    let body = body.required()?;
    model.validate_input(&body)?;
    let request = crate::expr::lenient::read(&body)?;
    let permit = caller.cluster.permit.for_step();
    let predict = app.engine.as_run(async { model.admit_call()?.predict(&request, &permit).await });
    let reply = inference::of_predictions(
        Audit::new(Some(&caller.owner), "_predict", &permit).record(predict).await?,
    );
    model.validate_output(&reply)?;
    Ok(Json(reply))
}
