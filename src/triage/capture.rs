//! A capture is the facts in a file, from which triage gives the same findings without a cluster.

use std::collections::BTreeMap;
use std::io::{Read, Write};

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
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
            let upgraded = upgrade_version_1(json).map_err(unreadable)?;
            Ok(serde_json::from_slice::<Body>(&upgraded).map_err(unreadable)?.facts)
        }
        Some(VERSION) => Ok(serde_json::from_slice::<Body>(json).map_err(unreadable)?.facts),
        Some(other) => Err(Error::invalid(format!(
            "It is a capture of version {other}, and this masthand reads up to version {VERSION}. Use a newer masthand."
        ))),
    }
}

/// Version 1 kept the gaps of the plugins' facts inside their values, and did not have the watcher's record.
/// The other facts stay text, because a tree of them would take many times their size.
fn upgrade_version_1(json: &[u8]) -> serde_json::Result<Vec<u8>> {
    #[derive(Serialize, Deserialize)]
    struct Unparsed {
        facts: BTreeMap<String, Box<RawValue>>,
    }
    let mut capture: Unparsed = serde_json::from_slice(json)?;
    capture.facts.insert("watched".to_owned(), to_raw_value(&json!({"not_applicable": true}))?);
    if let Some(text) = capture.facts.get_mut("plugins") {
        let mut plugins = serde_json::from_str(text.get())?;
        move_gaps_out_of_values(&mut plugins);
        *text = to_raw_value(&plugins)?;
    }
    serde_json::to_vec(&capture)
}

fn move_gaps_out_of_values(plugins: &mut Value) {
    let with_gaps = |read: &mut Value| {
        let mut take = |name| read.get_mut(name).map(Value::take);
        json!({"read": take("found"), "gaps": take("gaps").unwrap_or(json!([]))})
    };
    for plugin in ["alerting", "detection"] {
        for (name, fact) in plugins.get_mut(plugin).and_then(Value::as_object_mut).into_iter().flatten() {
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
