//! Queries in PPL, which the SQL plugin runs.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use super::index_state::{IndexState, require_searchable};
use super::remotes::Placed;
use super::request::Request;
use super::session::Session;
use crate::core::error::{Code, Error, Result};
use crate::core::gap::{Gap, Notes};
use crate::expr::ppl::sources;
use crate::expr::uri;

/// The plugin gives no more rows than this unless its setting is changed, and does not say when it stops.
const USUAL_ROW_LIMIT: usize = 10_000;

pub struct PplResult {
    /// The plugin's reply as it came.
    pub text: String,
    /// Each row has its values under the names of their columns.
    pub rows: Vec<Map<String, Value>>,
    pub notes: Notes,
}

#[derive(Deserialize)]
struct Table {
    schema: Vec<Column>,
    datarows: Vec<Vec<Value>>,
    #[serde(default)]
    warnings: Vec<Value>,
}

#[derive(Deserialize)]
struct Column {
    name: String,
}

impl Session {
    pub async fn run_ppl(&self, query: &str) -> Result<PplResult> {
        let request = Request::post("_plugins/_ppl", &json!({"query": query}));
        let reply = self.send(request).await?.success().map_err(naming_the_plugin)?;
        let Table { schema, datarows, warnings } = reply.json()?;
        let mut notes = self.missed_by_ppl(query).await?;
        notes.judge(datarows.is_empty())?;
        for warning in warnings {
            notes.gap(Gap::Skipped(format!("The SQL plugin warns: {}", warning["message"])));
        }
        if datarows.len() == USUAL_ROW_LIMIT {
            notes.gap(Gap::Capped(format!("PPL gave {USUAL_ROW_LIMIT} rows, which is its usual limit.")));
        }
        let names = || schema.iter().map(|column| column.name.clone());
        let rows = datarows.into_iter().map(|row| names().zip(row).collect()).collect();
        Ok(PplResult { text: reply.into_text()?, rows, notes })
    }

    /// The plugin's reply does not say that a shard was lost or an index closed. A lost shard is an error, as in any search.
    async fn missed_by_ppl(&self, query: &str) -> Result<Notes> {
        let Some(indexes) = uri::segment(&sources(query).join(",")) else { return Ok(Notes::default()) };
        let mut notes = self.skipped_indexes(&indexes, 1).await?;
        let Placed { local, remote } = Placed::of(&indexes);
        if !remote.is_empty() {
            // Only a search tells of a remote cluster's shards.
            let body = json!({"size": 0, "terminate_after": 1});
            if let Err(error) = self.search::<IgnoredAny>(&format!("{remote}/_search"), &body).await {
                notes.gap(Gap::Unread(error));
            }
        }
        if local.is_empty() {
            return Ok(notes);
        }
        match self.index_states(&local).await {
            Ok(mut states) => {
                states.retain(|_, state| *state == IndexState::ShardLost);
                require_searchable(&states)?;
            }
            Err(error) => notes
                .gap(Gap::Unchecked(format!("Could not check for lost shards, which PPL skips: {error}"))),
        }
        Ok(notes)
    }

    /// Has the plugin plan a query without running it, which finds bad syntax and unknown fields.
    pub async fn explain_ppl(&self, query: &str) -> Result<()> {
        let request = Request::post("_plugins/_ppl/_explain", &json!({"query": query}));
        self.send(request).await?.success().map(drop).map_err(naming_the_plugin)
    }
}

fn naming_the_plugin(error: Error) -> Error {
    // Without the plugin, `_plugins/_ppl/_explain` is read as a route of an index named `_plugins`.
    if error.code == Code::RouteAbsent || error.status.as_u16() == 405 {
        return Error::new(
            Code::PluginAbsent,
            "PPL needs the SQL plugin (opensearch-sql), which the cluster lacks.",
        );
    }
    error
}
