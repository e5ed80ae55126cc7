//! Where each ingest pipeline can send a document. The processors' own values may be secrets, so none is kept.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::definitions;
use super::probe::Probe;
use super::state::{State, require_manager};
use crate::core::error::Result;

/// The keys are the pipelines' names.
#[derive(Default, Serialize, Deserialize)]
pub struct Pipelines(pub BTreeMap<String, Outline>);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outline {
    pub processors: Vec<Processor>,
    pub on_failure: Vec<Processor>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Processor {
    pub kind: String,
    pub is_conditional: bool,
    /// This is set if it calls another pipeline by a fixed name.
    pub calls: Option<String>,
    /// Whether it sets `_index`.
    pub redirects: bool,
    pub ignores_failure: bool,
    pub on_failure: Vec<Processor>,
}

/// What becomes of a document that does not reach its index.
#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Dropped,
    Redirected,
}

impl Pipelines {
    /// Returns a pipeline with all that it calls, however deeply.
    pub fn reached_from<'a>(&'a self, name: &'a str) -> BTreeSet<&'a str> {
        let (mut reached, mut waiting) = (BTreeSet::new(), vec![name]);
        while let Some(name) = waiting.pop() {
            let Some(outline) = self.0.get(name).filter(|_| reached.insert(name)) else { continue };
            let mut processors = Vec::from_iter(outline.processors.iter().chain(&outline.on_failure));
            while let Some(processor) = processors.pop() {
                waiting.extend(processor.calls.as_deref());
                processors.extend(&processor.on_failure);
            }
        }
        reached
    }

    /// Returns the pipeline for whose lack every document fails that is sent through `name`, if there is one.
    pub fn missing_from<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        let (mut seen, mut waiting) = (BTreeSet::new(), vec![name]);
        while let Some(name) = waiting.pop() {
            let Some(outline) = self.0.get(name) else { return Some(name) };
            if seen.insert(name) && outline.on_failure.is_empty() {
                let is_unguarded = |one: &&Processor| {
                    !one.is_conditional && !one.ignores_failure && one.on_failure.is_empty()
                };
                waiting.extend(
                    outline.processors.iter().filter(is_unguarded).filter_map(|one| one.calls.as_deref()),
                );
            }
        }
        None
    }

    /// Returns what these handlers of a failure can do with the document, and whether they always do.
    pub fn fate_in(&self, handlers: &[Processor]) -> Option<(Fate, bool)> {
        let mut waiting = Vec::from_iter(handlers.iter().map(|handler| (handler, true)));
        let (mut seen, mut fates) = (BTreeSet::new(), Vec::new());
        while let Some((processor, is_reached)) = waiting.pop() {
            let is_certain = is_reached && !processor.is_conditional;
            if processor.kind == "drop" {
                fates.push((Fate::Dropped, is_certain));
            } else if processor.redirects {
                fates.push((Fate::Redirected, is_certain));
            }
            waiting.extend(processor.on_failure.iter().map(|handler| (handler, false)));
            if let Some(called) =
                processor.calls.as_ref().filter(|name| seen.insert(*name)).and_then(|name| self.0.get(name))
            {
                waiting.extend(called.processors.iter().map(|inner| (inner, is_certain)));
            }
        }
        fates.into_iter().max_by_key(|(fate, is_certain)| (*is_certain, *fate == Fate::Dropped))
    }
}

fn processors_in(list: &Value) -> Vec<Processor> {
    let entries = list.as_array().into_iter().flatten().filter_map(Value::as_object).flatten();
    entries.map(|(kind, options)| processor(kind, options)).collect()
}

fn processor(kind: &str, options: &Value) -> Processor {
    let is_on = |name: &str| options[name] == true || options[name] == "true";
    let script = options["source"].as_str().unwrap_or_default();
    Processor {
        kind: kind.to_owned(),
        is_conditional: options.get("if").is_some(),
        calls: options["name"]
            .as_str()
            .filter(|name| kind == "pipeline" && !name.contains("{{"))
            .map(str::to_owned),
        redirects: kind == "date_index_name"
            || (kind == "set" && options["field"] == "_index")
            || script.contains("_index"),
        ignores_failure: is_on("ignore_failure") || is_on("ignore_missing_pipeline"),
        on_failure: processors_in(&options["on_failure"]),
    }
}

pub fn outline(definition: &Value) -> Outline {
    Outline {
        processors: processors_in(&definition["processors"]),
        on_failure: processors_in(&definition["on_failure"]),
    }
}

pub(super) async fn read(probe: &Probe, state: Option<&State>) -> Result<Pipelines> {
    require_manager(state)?;
    let definitions = definitions::read_by_name(probe, "_ingest/pipeline").await?;
    Ok(Pipelines(definitions.iter().map(|(name, definition)| (name.clone(), outline(definition))).collect()))
}
