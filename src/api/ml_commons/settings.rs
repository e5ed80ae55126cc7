//! Programs set ML Commons up with `PUT _cluster/settings`. masthand takes an admin's settings
//! for itself, and keeps them from a cluster that has no such plugin.

use axum::Json;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use http::Method;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use serde_json::{Map, Value, json};

use super::envelope::with_notes;
use crate::api::request::{self, Query};
use crate::api::{Shared, proxy};
use crate::cluster::{self, Session};
use crate::core::error::{Code, Result};
use crate::expr::projection::Projection;

const PREFIX: &str = "plugins.ml_commons.";
const LAYERS: [&str; 2] = ["persistent", "transient"];

pub fn may_hold_any(request: &Request) -> bool {
    request.method() == Method::PUT
        && request.uri().path() == "/_cluster/settings"
        && !request.headers().contains_key(CONTENT_ENCODING)
}

fn flatten(name: &str, value: &Value, flat: &mut Map<String, Value>) {
    match value {
        Value::Object(members) => members
            .iter()
            .for_each(|(key, member)| flatten(format!("{name}.{key}").trim_start_matches('.'), member, flat)),
        leaf => drop(flat.insert(name.to_owned(), leaf.clone())),
    }
}

pub async fn put(app: &Shared, session: Session, request: Request) -> Result<Response> {
    let (mut parts, body) = request.into_parts();
    let bytes = request::read(&parts.headers, body).await?;
    let body = request::parse(&bytes).unwrap_or_default();
    let [persistent, transient] = LAYERS.map(|layer| {
        let mut flat = Map::new();
        flatten("", &body[layer], &mut flat);
        flat.retain(|name, _| !name.is_empty());
        flat
    });
    let all = || {
        LAYERS
            .into_iter()
            .zip([&persistent, &transient])
            .flat_map(|(layer, flat)| flat.iter().map(move |(name, value)| (layer, name.as_str(), value)))
    };

    let own: Vec<_> =
        all().filter_map(|(layer, name, value)| Some((layer, name.strip_prefix(PREFIX)?, value))).collect();
    if own.is_empty() || !app.admission.admit(session.clone()).await?.is_admin() {
        parts.headers.insert(CONTENT_LENGTH, bytes.len().into());
        return proxy::forward(&session, Request::from_parts(parts, bytes.into())).await;
    }
    let (mut honoured, mut notes) = (Vec::new(), Vec::new());
    for (layer, name, value) in own {
        match app.engine.models.checked_setting(name, value)? {
            Some(value) => honoured.push((layer, name, value)),
            None => notes.push(format!("[{PREFIX}{name}] has no effect on masthand.")),
        }
    }

    let send = async |body: &Value| {
        session.fetch::<Value>(cluster::Request::new(Method::PUT, "_cluster/settings", Some(body))).await
    };
    let mut reply = match send(&body).await {
        Err(error) if error.code == Code::MlSettingUnknown => {
            let mut rest = json!({});
            all()
                .filter(|(_, name, _)| !name.starts_with(PREFIX))
                .for_each(|(layer, name, value)| rest[layer][name] = value.clone());
            if rest == json!({}) {
                json!({"acknowledged": true, "persistent": {}, "transient": {}})
            } else {
                send(&rest).await?
            }
        }
        other => other?,
    };
    app.engine.models.save_settings(&honoured).await?;
    if let Some(filter) = Query::of(&parts.uri).get("filter_path") {
        reply = Projection::from_filter_path(filter).apply(reply);
    }
    Ok(with_notes(Json(reply).into_response(), &notes))
}
