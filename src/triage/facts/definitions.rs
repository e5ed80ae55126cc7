//! What people have defined in a cluster, in full. No check needs it, but the watcher tells changes by it.

use std::collections::BTreeMap;
use std::time::Duration;

use http::StatusCode;
use serde::Deserialize;
use serde_json::Value;

use super::indexes::{self, IndexSettings};
use super::probe::Probe;
use crate::cluster::{Request, Session};
use crate::core::error::{Code, Result};

/// The keys are the names of templates or of pipelines.
pub type ByName = BTreeMap<String, Value>;

pub struct Definitions {
    pub cluster_settings: Result<SettingLayers>,
    pub index_settings: Result<IndexSettings>,
    pub templates: Result<ByName>,
    pub index_templates: Result<ByName>,
    pub component_templates: Result<ByName>,
    pub pipelines: Result<ByName>,
    pub search_pipelines: Result<ByName>,
}

#[derive(Deserialize)]
pub struct SettingLayers {
    pub persistent: ByName,
    pub transient: ByName,
}

impl Definitions {
    pub async fn read(session: &Session, deadline: Duration) -> Self {
        let probe = Probe::new(session, deadline);
        let of_indexes = async {
            tokio::join!(
                probe.get("_cluster/settings?local=true&flat_settings=true"),
                indexes::read_settings(&probe, &["*"])
            )
        };
        let (
            (cluster_settings, index_settings),
            templates,
            index_templates,
            component_templates,
            pipelines,
            search_pipelines,
        ) = tokio::join!(
            of_indexes,
            read_by_name(&probe, "_template?local=true"),
            read_listed(&probe, "index_template"),
            read_listed(&probe, "component_template"),
            read_by_name(&probe, "_ingest/pipeline"),
            read_by_name(&probe, "_search/pipeline"),
        );
        Self {
            cluster_settings,
            index_settings,
            templates,
            index_templates,
            component_templates,
            pipelines,
            search_pipelines,
        }
    }
}

pub(super) async fn read_by_name(probe: &Probe, target: &str) -> Result<ByName> {
    let reply = probe.in_time(probe.session.send(Request::get(target))).await?;
    // A cluster that has no pipelines answers 404 with an empty object.
    if reply.status == StatusCode::NOT_FOUND && reply.json::<ByName>().is_ok_and(|all| all.is_empty()) {
        return Ok(ByName::new());
    }
    match reply.success() {
        Err(error) if error.code == Code::RouteAbsent => Ok(ByName::new()),
        reply => reply?.json(),
    }
}

/// Reads a reply of the form `{"index_templates": [{"name": ..., "index_template": ...}]}`.
async fn read_listed(probe: &Probe, kind: &str) -> Result<ByName> {
    let reply: BTreeMap<String, Vec<Value>> = probe.get(format!("_{kind}?local=true")).await?;
    let mut by_name = ByName::new();
    for entry in reply.into_values().flatten() {
        by_name.insert(entry["name"].as_str().unwrap_or_default().to_owned(), entry[kind].clone());
    }
    Ok(by_name)
}
