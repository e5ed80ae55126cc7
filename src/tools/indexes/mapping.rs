//! `IndexMappingTool`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Indexes, no_results};
use crate::cluster::Request;
use crate::core::effect::Effect;
use crate::core::error::Result;
use crate::core::gap::Notes;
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
        let target = format!(
            "{}?flat_settings=true&expand_wildcards=open,closed&local={}",
            indexes.segment,
            self.local.unwrap_or(false)
        );
        let by_name: BTreeMap<String, Described> = context.cluster.fetch(Request::get(target)).await?;
        let indexes =
            by_name.into_iter().map(|(index, described)| Described { index, ..described }).collect();
        Ok(Output::new(
            Mappings { indexes, asked: self.index },
            context.cluster.hidden_indexes().await?.into_iter().collect::<Notes>(),
        ))
    }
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
