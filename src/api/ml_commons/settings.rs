//! Programs set ML Commons up with `PUT _cluster/settings`. masthand takes an admin's settings
//! for itself, and keeps them from a cluster that has no such plugin.

use axum::Json;
use axum::extract::Request;
use axum::response::Response;
use http::Method;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use serde_json::{Value, json};

use super::envelope::with_notes;
use crate::api::request::{self, Query};
use crate::api::{Shared, proxy};
use crate::cluster::{self, Session};
use crate::core::error::{Code, Result};
use crate::core::work;
use crate::expr::projection::Projection;
use crate::resources::containers::RetentionSettings;
use crate::resources::settings::SettingChange;
use crate::runtime::Audit;

const PREFIX: &str = "plugins.ml_commons.";

/// One setting of a request, under its whole dotted name.
struct Setting<'a> {
    layer: &'static str,
    name: String,
    value: &'a Value,
}

pub fn may_hold_any(request: &Request) -> bool {
    request.method() == Method::PUT
        && request.uri().path() == "/_cluster/settings"
        && !request.headers().contains_key(CONTENT_ENCODING)
}

pub async fn put(app: &Shared, session: &Session, request: Request) -> Result<Response> {
    let limits = &app.engine.limits;
    let (mut parts, body) = request.into_parts();
    let bytes = request::read(&parts.headers, body, limits).await?;
    let body = request::parse(&bytes, limits).unwrap_or_default();
    let mut settings = Vec::new();
    for layer in ["persistent", "transient"] {
        flatten(layer, "", &body[layer], &mut settings);
    }
    let (own, others): (Vec<_>, Vec<_>) =
        settings.into_iter().partition(|setting| setting.name.starts_with(PREFIX));
    let caller = if own.is_empty() { None } else { Some(app.admission.admit(session.for_step()).await?) };
    let Some(admin) = caller.filter(|caller| caller.is_admin()) else {
        parts.headers.insert(CONTENT_LENGTH, bytes.len().into());
        return proxy::forward(app, session, Request::from_parts(parts, bytes.into())).await;
    };

    let mut honoured = Vec::new();
    let mut notes = Vec::new();
    for Setting { layer, name, value } in &own {
        let short_name = &name[PREFIX.len()..];
        let of_retention = RetentionSettings::checked(short_name, value)?;
        match of_retention.or(app.engine.models.checked_setting(short_name, value)?) {
            Some(value) => honoured.push(SettingChange { layer, name: short_name, value }),
            None => notes.push(format!("[{name}] has no effect on masthand.")),
        }
    }
    let apply = async {
        let reply = send_to_cluster(&admin.cluster, &body, &others).await?;
        app.engine.models.save_settings(&honoured).await.map(|()| reply)
    };
    let mut reply =
        Audit::new(Some(&admin.owner), "pass-through", &admin.cluster.permit).record(apply).await?;
    if let Some(filter) = Query::of(&parts.uri).get("filter_path") {
        let projection = Projection::from_filter_path(filter);
        reply = work::run(move |stop| projection.apply(reply, stop)).await?;
    }
    Ok(with_notes(Json(reply), &notes))
}

/// Sends the whole request, or only the `others` if the cluster does not know the settings of ML Commons.
async fn send_to_cluster(session: &Session, whole: &Value, others: &[Setting<'_>]) -> Result<Value> {
    let put =
        |body: &Value| session.fetch(cluster::Request::new(Method::PUT, "_cluster/settings", Some(body)));
    match put(whole).await {
        Err(error) if error.code == Code::MlSettingUnknown => {}
        answered => return answered,
    }
    if others.is_empty() {
        return Ok(json!({"acknowledged": true, "persistent": {}, "transient": {}}));
    }
    let mut rest = json!({});
    for Setting { layer, name, value } in others {
        rest[layer][name] = (*value).clone();
    }
    put(&rest).await
}

fn flatten<'a>(layer: &'static str, name: &str, value: &'a Value, settings: &mut Vec<Setting<'a>>) {
    if let Value::Object(members) = value {
        for (key, member) in members {
            flatten(layer, format!("{name}.{key}").trim_start_matches('.'), member, settings);
        }
    } else if !name.is_empty() {
        settings.push(Setting { layer, name: name.to_owned(), value });
    }
}
