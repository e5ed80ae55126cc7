//! A capture is the facts in a file, from which triage gives the same findings without a cluster.

use std::io::{Read, Write};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::facts::ClusterFacts;
use crate::core::error::{Code, Error, Result};
use crate::core::limits;

const FORMAT: &str = "masthand-capture";
/// Adding a fact needs no new version. Changing one does, along with a way to read the old form.
const VERSION: u64 = 2;
const LARGEST: usize = 64 << 20;

/// What a capture still holds that its owner may not want to pass on.
pub const SENSITIVE_TEXT: &str = "the names of nodes, indexes, aliases, fields, pipelines, snapshots, monitors, detectors, \
    policies, runbooks and receivers; node attributes and allocation settings, which may hold addresses; the start of running searches' queries, \
    with their X-Opaque-Id; templates that name a missing pipeline; hosts that have stopped shipping; the bucket keys of alerts and the entities of anomalies; and error messages, which may quote any of these";

#[derive(Serialize)]
struct Written<'a> {
    format: &'a str,
    version: u64,
    written_by: &'a str,
    sensitive_text: &'a str,
    facts: &'a ClusterFacts,
}

#[derive(Deserialize)]
struct Header {
    format: Option<String>,
    version: Option<u64>,
}

#[derive(Deserialize)]
struct Body {
    facts: ClusterFacts,
}

fn too_large() -> Error {
    Error::new(Code::TooLarge, format!("A capture may be at most {}.", limits::size(LARGEST)))
}

pub fn write(facts: &ClusterFacts, mut file: impl Write) -> Result<()> {
    let written_by = concat!("masthand ", env!("CARGO_PKG_VERSION"));
    let capture =
        Written { format: FORMAT, version: VERSION, written_by, sensitive_text: SENSITIVE_TEXT, facts };
    let mut bytes = serde_json::to_vec(&capture).map_err(|error| Error::internal(error.to_string()))?;
    bytes.push(b'\n');
    if bytes.len() > LARGEST {
        return Err(too_large());
    }
    file.write_all(&bytes).map_err(|error| Error::internal(error.to_string()))
}

pub fn read(file: impl Read) -> Result<ClusterFacts> {
    let mut bytes = Vec::new();
    file.take(LARGEST as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| Error::invalid(error.to_string()))?;
    if bytes.len() > LARGEST {
        return Err(too_large());
    }
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let unreadable = |error| Error::invalid(format!("It is not a whole capture: {error}."));
    let header: Header = serde_json::from_slice(json).map_err(unreadable)?;
    match header.version.filter(|_| header.format.as_deref() == Some(FORMAT)) {
        None => Err(Error::invalid("It is not a capture. Make one with: masthand capture FILE")),
        Some(1) => {
            let mut body = serde_json::from_slice(json).map_err(unreadable)?;
            upgrade_version_1(&mut body);
            Ok(Body::deserialize(body).map_err(unreadable)?.facts)
        }
        Some(VERSION) => Ok(serde_json::from_slice::<Body>(json).map_err(unreadable)?.facts),
        Some(other) => Err(Error::invalid(format!(
            "It is a capture of version {other}, and this masthand reads up to version {VERSION}. Use a newer masthand."
        ))),
    }
}

/// Version 1 kept the gaps of some facts inside their values, and did not have the watcher's record.
fn upgrade_version_1(capture: &mut Value) {
    let with_gaps = |read: &mut Value| {
        let mut take = |name| read.get_mut(name).map(Value::take);
        json!({"read": take("found"), "gaps": take("gaps").unwrap_or(json!([]))})
    };
    if let Some(facts) = capture.get_mut("facts").and_then(Value::as_object_mut) {
        facts.insert("watched".to_owned(), json!({"not_applicable": true}));
    }
    for plugin in ["/facts/plugins/alerting", "/facts/plugins/detection"] {
        for (name, fact) in capture.pointer_mut(plugin).and_then(Value::as_object_mut).into_iter().flatten() {
            *fact = match (name.as_str(), fact.get_mut("read")) {
                ("scheduler", Some(Value::Null)) => json!({"not_applicable": true}),
                ("scheduler", _) => continue,
                (_, Some(read)) => with_gaps(read),
                ("bad_fields" | "dry_runs", None) => with_gaps(fact),
                (_, None) => continue,
            };
            if let Some(gaps) = fact.get_mut("gaps").and_then(Value::as_array_mut) {
                gaps.retain(|gap| gap.get("plugin_absent").is_none());
            }
        }
    }
}
