//! Scenarios: requests with their expected replies, which can be run against any server that speaks
//! the ML Commons API. `docs/testing.md` describes the format.

mod compare;
mod marks;
mod report;
mod run;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
pub use marks::Marks;
pub use report::Report;
pub use run::Subject;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::scripted::Exchange;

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
    /// The whole reply has to equal this.
    pub reply: Option<Value>,
    /// The reply has to include this: see [`compare::includes`].
    pub includes: Option<Value>,
    /// Each entry binds `{{name}}` to a top-level field of the reply, or to a JSON Pointer.
    #[serde(default)]
    pub save: BTreeMap<String, String>,
    /// `reply` holds times, sizes or IDs.
    #[serde(default)]
    pub varies: bool,
    /// The request is repeated until the reply is as expected.
    #[serde(default)]
    pub poll: bool,
    /// This names the deliberate difference that makes ML Commons answer otherwise. A step that has
    /// one must check its reply's body.
    pub differs: Option<String>,
    /// This says what it would take to run the step, which is therefore skipped.
    pub needs: Option<String>,
    /// A scripted model at `{{mock}}` is to receive and send these during the step.
    #[serde(default)]
    pub mock: Vec<Exchange>,
    /// A mark moves a recording's own expectations here.
    #[serde(skip)]
    recorded: Option<Recorded>,
}

/// What ML Commons did at a step that is marked as differing.
struct Recorded {
    status: u16,
    reply: Value,
    mock: Vec<Exchange>,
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

/// Returns the scenario files in a folder, sorted by name.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))?;
    let mut files: Vec<_> = entries.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "json" || extension == "yaml"));
    files.sort();
    Ok(files)
}
