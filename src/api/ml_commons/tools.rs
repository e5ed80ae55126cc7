//! The routes that describe tools. They say nothing about any cluster, so anyone may ask.

use axum::Json;
use http::Uri;
use serde_json::{Value, json};

use crate::api::request::{Id, Query};
use crate::core::error::{Error, Result, excerpt};
use crate::tools::{self, REGISTRY, ToolType};

pub async fn list(uri: Uri) -> Result<Json<Value>> {
    Query::checked(&uri, &[])?;
    Ok(Json(REGISTRY.iter().map(described).collect()))
}

pub async fn get(Id(name): Id, uri: Uri) -> Result<Json<Value>> {
    Query::checked(&uri, &[])?;
    let missing = || {
        Error::not_found(format!(
            "Failed to find tool information with the provided tool name: {}",
            excerpt(&name)
        ))
    };
    Ok(Json(described(tools::named(&name).ok_or_else(missing)?)))
}

fn described(tool: &ToolType) -> Value {
    json!({
        "name": tool.name,
        "description": tool.schema["description"],
        "type": tool.name,
        "version": "undefined",
        "attributes": {"input_schema": tool.full_schema().to_string(), "strict": false},
    })
}
