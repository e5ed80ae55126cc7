//! Agents: their definitions, and running them. Knows no tool in particular, and nothing of HTTP
//! routes or SQL.

mod catalog;
mod definition;
pub mod fields;
mod flow;
mod step;

use std::sync::Arc;

use crate::cluster::Session;
use crate::error::Result;
use crate::store::Store;
use crate::tools::{Context, Parameters};
use catalog::Catalog;
use definition::ToolSpec;
pub use flow::Reply;
use step::{Scope, Step};

/// Everything that a surface such as the REST API can ask for.
pub struct Engine {
    pub agents: Catalog,
}

impl Engine {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { agents: Catalog::new(store) }
    }

    pub async fn run_agent(&self, id: &str, parameters: &Parameters, cluster: &Session) -> Result<Reply> {
        self.agents.load(id).await?.run(parameters, &Context { cluster }).await
    }

    /// Runs one tool, whose caller is also its author.
    pub async fn run_tool(&self, kind: &str, parameters: Parameters, cluster: &Session) -> Result<Reply> {
        let step = Step::build(ToolSpec { kind: kind.to_owned(), parameters, ..ToolSpec::default() })?;
        let none = Parameters::new();
        let scope = Scope { agent: &none, request: &none, outputs: Parameters::new() };
        let finished = step.run(&scope, &Context { cluster }, true).await?;
        Ok(Reply { entries: finished.entries, notes: finished.notes })
    }
}
