//! The watcher on real nodes, from a fault to its messages and its history.

mod access;
mod drill;
mod history;
mod incidents;
mod mutes;
mod notifications;
mod outages;
mod prometheus;
mod storage;
mod streams;
mod triage;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Deployment, Hook, Masthand, block, create};

/// Writes the runbook `status`, which expects the text of one document to be `fine`. Returns its settings.
fn status_runbook(folder: &TempDir) -> String {
    let runbook = "name: status\ntype: flow\ntools:\n  - type: DynamicTool\n    name: text\n    expect: fine\n    \
        parameters: {method: GET, uri: status/_doc/1, response_filter: $._source.text}\n";
    std::fs::write(folder.path().join("status.yaml"), runbook).unwrap();
    format!("agents = '{}'\nwatch_runbooks = ['status:critical']", folder.path().display())
}

fn metrics(masthand: &Masthand) -> String {
    masthand.api.send("GET", "_masthand/metrics", &Value::Null).unwrap().text
}
