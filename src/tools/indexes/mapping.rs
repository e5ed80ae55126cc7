//! `IndexMappingTool`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Indexes, no_results, remote_mapping};
use crate::cluster::Request;
use crate::cluster::remotes::Placed;
use crate::core::effect::Effect;
use crate::core::error::Result;
use crate::core::gap::{Gap, Notes};
use crate::expr::java;
use crate::tools::output::{Answer, Content, listing};
use crate::tools::{Context, Output, Typed};

/// Gives the mappings and settings of indexes.
#[derive(Deserialize, JsonSchema)]
pub struct IndexMapping {
    /// Names or patterns.
    #[schemars(required)]
    index: Option<Indexes>,
    /// Ask only the node that gets the request, which works without a cluster manager.
    local: Option<bool>,
}

#[derive(Deserialize, Serialize)]
struct Described {
    #[serde(skip_deserializing)]
    index: String,
    mappings: Map<String, Value>,
    settings: BTreeMap<String, Value>,
}

impl Typed for IndexMapping {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let Some(indexes) = self.index.as_ref().filter(|indexes| !indexes.segment.is_empty()) else {
            let mut notes = Notes::default();
            notes.hint("No [index] was given.");
            return Ok(Output::new(Mappings { indexes: Vec::new(), asked: self.index }, notes));
        };
        let Placed { local, remote } = Placed::of(&indexes.segment);
        let mut indexes = Vec::new();
        if !local.is_empty() {
            let target = format!(
                "{local}?flat_settings=true&expand_wildcards=open,closed&local={}",
                self.local.unwrap_or(false)
            );
            let by_name: BTreeMap<String, Described> = context.cluster.fetch(Request::get(target)).await?;
            indexes.extend(by_name.into_iter().map(|(index, described)| Described { index, ..described }));
        }
        let mut notes: Notes = context.cluster.hidden_indexes().await?.into_iter().collect();
        if !remote.is_empty() {
            indexes.extend(describe_remote(&remote, context, &mut notes).await?);
            notes.judge(indexes.is_empty())?;
        }
        Ok(Output::new(Mappings { indexes, asked: self.index }, notes))
    }
}

async fn describe_remote(remote: &str, context: &Context<'_>, notes: &mut Notes) -> Result<Vec<Described>> {
    let (listed, more_notes) = context.cluster.remote_indexes(remote, false).await?;
    notes.append(more_notes);
    if listed.is_empty() {
        return Ok(Vec::new());
    }
    let mut by_name = remote_mapping::read(context.cluster, remote).await?;
    let sentence =
        "A remote cluster tells only the names and types of an open index's fields, and no settings.";
    notes.gap(Gap::MissingDetails(sentence.to_owned()));
    let mut described = Vec::new();
    for index in listed {
        let mappings = by_name.remove(&index.name).unwrap_or_else(|| {
            notes.gap(Gap::MissingDetails(format!("The fields of [{}] could not be read.", index.name)));
            Map::new()
        });
        described.push(Described { index: index.name, mappings, settings: BTreeMap::new() });
    }
    Ok(described)
}

struct Mappings {
    indexes: Vec<Described>,
    asked: Option<Indexes>,
}

impl Answer for Mappings {
    fn gist(&self) -> Option<String> {
        Some(format!("indexes with their mappings: {}", self.indexes.len()))
    }

    fn text(&self) -> Content {
        if self.indexes.is_empty() {
            return Content::Text(no_results("index", self.asked.as_ref()));
        }
        let line = |(key, value): (&String, &Value)| format!("{key}={}\n", java::value(value));
        let section = |described: &Described| {
            let mappings: String = described.mappings.iter().map(line).collect();
            let settings: String = described.settings.iter().map(line).collect();
            format!("index: {}\n\nmappings:\n{mappings}\n\nsettings:\n{settings}\n\n", described.index)
        };
        Content::Text(self.indexes.iter().map(section).collect())
    }

    fn json(&self, notes: &[String]) -> String {
        listing(self.indexes.len() as u64, "indices", &self.indexes, notes)
    }
}
