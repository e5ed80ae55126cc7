//! The tools that say what changed in the logs. They need no SQL plugin.

pub mod analysis;
pub mod distribution;
mod filter;
mod lines;
pub mod metrics;
mod mining;
pub mod patterns;
mod ranges;
mod traces;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::output::{Answer, Content, Output, with_notes};
use crate::cluster::search::MAX_WINDOW;
use crate::core::error::{Error, Result};
use crate::core::gap::{Gap, Notes};
use crate::expr::json::to_text;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "u64")]
struct Positive(usize);

impl TryFrom<u64> for Positive {
    type Error = String;

    fn try_from(count: u64) -> Result<Self, String> {
        let within = (1..=u64::from(MAX_WINDOW)).contains(&count);
        within
            .then_some(Self(count as usize))
            .ok_or_else(|| format!("expected a whole number from 1 to {MAX_WINDOW}"))
    }
}

fn no_ppl() -> Error {
    Error::invalid("masthand does not run PPL for this tool. Give the same condition in the query DSL.")
}

/// An answer that upstream gives as a JSON object.
struct Analysed {
    data: Value,
    /// What would change the meaning of the figures, and so is in the text as well.
    caveats: Vec<String>,
}

impl Analysed {
    fn output(data: Value, caveats: Vec<String>, more: Notes) -> Output {
        let mut notes: Notes = caveats.iter().cloned().map(Gap::Capped).collect();
        notes.append(more);
        Output::new(Self { data, caveats }, notes)
    }
}

impl Answer for Analysed {
    fn text(&self) -> Content {
        let mut data = self.data.clone();
        if !self.caveats.is_empty() {
            data["notes"] = self.caveats.clone().into();
        }
        Content::Text(to_text(&data))
    }

    fn json(&self, notes: &[String]) -> String {
        with_notes(self.data.clone(), notes)
    }
}

/// Mining takes too long for a thread that serves requests.
async fn in_background<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::internal(error.to_string()))
}
