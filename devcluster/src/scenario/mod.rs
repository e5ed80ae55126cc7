//! Scenarios: requests with their expected replies, which can be run against any server that speaks
//! the ML Commons API. `docs/testing.md` describes the format.

mod compare;
mod marks;
mod report;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
pub use marks::Marks;
pub use report::{Report, Subject};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    pub about: String,
    pub steps: Vec<Step>,
}

#[derive(Deserialize)]
pub struct Step {
    pub request: Request,
    #[serde(default = "ok")]
    pub status: u16,
    /// The whole reply.
    pub reply: Option<Value>,
    /// Part of the reply: see [`compare::includes`].
    pub includes: Option<Value>,
    /// Binds `{{name}}` to a top-level field of the reply, or to a JSON Pointer.
    #[serde(default)]
    pub save: BTreeMap<String, String>,
    /// `reply` holds times, sizes or IDs.
    #[serde(default)]
    pub varies: bool,
    /// Repeat the request until the reply is as expected.
    #[serde(default)]
    pub poll: bool,
    /// Names the deliberate difference that makes ML Commons answer otherwise.
    pub differs: Option<String>,
    /// What it would take to run this step, which is therefore skipped.
    pub needs: Option<String>,
    /// What a scripted model at `{{mock}}` is to receive and send during the step.
    #[serde(default)]
    pub mock: Vec<crate::scripted::Exchange>,
}

fn ok() -> u16 {
    200
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    pub method: String,
    pub uri: String,
    /// A string is sent as it is.
    #[serde(default)]
    pub body: Value,
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
}

pub fn load(file: &Path) -> Result<Vec<Scenario>> {
    read(file)
}

/// Reads a YAML or JSON file.
pub fn read<T: DeserializeOwned>(file: &Path) -> Result<T> {
    let parse = || -> Result<T> {
        let text = std::fs::read_to_string(file)?;
        let is_json = file.extension().is_some_and(|extension| extension == "json");
        Ok(if is_json { serde_json::from_str(&text)? } else { serde_saphyr::from_str(&text)? })
    };
    parse().with_context(|| format!("cannot read {}", file.display()))
}

/// The scenario files in a folder, by name.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))?;
    let mut files: Vec<_> = entries.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "json" || extension == "yaml"));
    files.sort();
    Ok(files)
}
