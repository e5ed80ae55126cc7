//! The routes for connectors, remote models and model groups.

use std::collections::HashMap;

use axum::extract::{Path, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use http::Uri;
use serde_json::{Value, json};

use super::envelope::{with_notes, write_result};
use super::fallback::{Standing, left_with_cluster, search_both};
use super::{inference, path, stream};
use crate::api::Shared;
use crate::api::request::{Body, Id, Member, Query, Reader, Sender};
use crate::connectors::{ConnectorFields, McpTool};
use crate::core::error::{Code, Error, Result};
use crate::expr::lenient;
use crate::resources::models::Resource;
use crate::resources::tasks::TaskType;
use crate::runtime::Audit;
use crate::store::Revision;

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
    for resource in [Resource::Connector, Resource::Model, Resource::Group] {
        let name = route_name(resource);
        routes = routes
            .route(&path(&format!("{name}/_search")), get(search).post(search).layer(Extension(resource)))
            .route(
                &path(&format!("{name}/{{id}}")),
                get(read).put(update).delete(delete).layer(Extension(resource)),
            );
    }
    routes
}

fn route_name(resource: Resource) -> &'static str {
    match resource {
        Resource::Connector => "connectors",
        Resource::Model => "models",
        Resource::Group => "model_groups",
    }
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
    Reader(caller): Reader,
    Id(id): Id,
) -> JsonReply {
    Ok(Json(app.engine.models.get(resource, &id, &caller).await?))
}

async fn search(
    State(app): State<Shared>,
    Extension(resource): Extension<Resource>,
    Reader(caller): Reader,
    body: Body,
) -> Result<Response> {
    let body = body.required()?;
    let search = |of_cluster| app.engine.models.search(resource, &body, of_cluster, &caller);
    search_both(route_name(resource), index(resource), &body, search, &caller).await
}

async fn update(
    State(app): State<Shared>,
    Extension(resource): Extension<Resource>,
    Member(caller): Member,
    Id(id): Id,
    body: Body,
) -> Result<Response> {
    let (revision, notes) = app.engine.models.update(resource, &id, &body.required()?, &caller).await?;
    Ok(with_notes(write_result(index(resource), &id, "updated", revision), &notes.sentences()))
}

async fn delete(
    State(app): State<Shared>,
    Extension(resource): Extension<Resource>,
    Member(caller): Member,
    Id(id): Id,
) -> Result<Response> {
    match (app.engine.models.delete(resource, &id, &caller).await, resource) {
        (Err(error), Resource::Connector) if error.code == Code::NotFound => {
            let revision = Revision { version: 1, seq_no: 0, primary_term: 1 };
            Ok((Extension(Standing::NoneHere), write_result(index(resource), &id, "not_found", revision))
                .into_response())
        }
        (Err(error), Resource::Model) if error.code == Code::NotFound => {
            Err(Error::not_found("Failed to find model"))
        }
        (outcome, _) => Ok(write_result(index(resource), &id, "deleted", outcome?).into_response()),
    }
}

async fn create_connector(State(app): State<Shared>, Member(caller): Member, body: Body) -> Result<Response> {
    let mut request = body.required()?;
    // masthand's agents speak to an MCP server themselves, so they need its credential here.
    if app.engine.models.are_left_with_cluster() && !lenient::read::<ConnectorFields>(&request)?.is_for_mcp()
    {
        return Ok(left_with_cluster());
    }
    let chosen_id = app.engine.take_chosen_id(Resource::Connector, &mut request, &caller).await?;
    let (id, notes) =
        app.engine.models.create_connector(chosen_id, lenient::read(&request)?, &caller).await?;
    Ok(with_notes(Json(json!({"connector_id": id})), &notes.sentences()))
}

async fn mcp_tools_of_connector(State(app): State<Shared>, Member(caller): Member, Id(id): Id) -> JsonReply {
    let list = async {
        let client = app.engine.models.mcp_client(&id, &caller).await?;
        let mut tools = Vec::new();
        for McpTool { definition, .. } in client.tools().await? {
            tools.push(json!({
                "name": definition.name,
                "type": client.tool_type(),
                "description": definition.description,
                "input_schema": definition.schema.to_string(),
            }));
        }
        Ok(tools)
    };
    Ok(Json(json!({"tools": app.engine.as_run(list).await?})))
}

async fn register_group(State(app): State<Shared>, Member(caller): Member, body: Body) -> Result<Response> {
    if app.engine.models.are_left_with_cluster() {
        return Ok(left_with_cluster());
    }
    let mut request = body.required()?;
    let chosen_id = app.engine.take_chosen_id(Resource::Group, &mut request, &caller).await?;
    let (id, notes) = app.engine.models.register_group(chosen_id, lenient::read(&request)?, &caller).await?;
    Ok(with_notes(Json(json!({"model_group_id": id, "status": "CREATED"})), &notes.sentences()))
}

async fn register(State(app): State<Shared>, sender: Sender, uri: Uri, body: Body) -> Result<Response> {
    let deploys = Query::checked(&uri, &["deploy"])?.flag("deploy")?;
    let caller = sender.into_member(&app).await?;
    if app.engine.models.are_left_with_cluster() {
        return Ok(left_with_cluster());
    }
    let mut request = body.required()?;
    let chosen_id = app.engine.take_chosen_id(Resource::Model, &mut request, &caller).await?;
    let (id, notes) = app.engine.models.register(chosen_id, lenient::read(&request)?, &caller).await?;
    if deploys {
        app.engine.models.deploy(&id, &caller).await?;
    }
    let task_id = app.engine.tasks.create_completed(TaskType::RegisterModel, &id, &caller).await?;
    Ok(with_notes(Json(json!({"task_id": task_id, "status": "CREATED", "model_id": id})), &notes.sentences()))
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
    sender: Sender,
    Path(segments): Path<HashMap<String, String>>,
    uri: Uri,
    body: Body,
) -> JsonReply {
    // Upstream's blueprints name the algorithm, which the body of the request shows anyway.
    Query::checked(&uri, &["algorithm"])?;
    let caller = sender.into_member(&app).await?;
    let model =
        app.engine.models.own_callable(segments.get("id").map_or("", String::as_str), &caller).await?;
    let body = body.required()?;
    model.validate_input(&body)?;
    let session = caller.cluster.for_step();
    let predict = app.engine.as_run(model.predict(&body, &session));
    let audit = Audit::new(Some(&caller.owner), "_predict", &session.permit);
    let reply = inference::of_predictions(audit.record(predict).await?);
    model.validate_output(&reply)?;
    Ok(Json(reply))
}
