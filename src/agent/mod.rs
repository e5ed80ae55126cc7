//! Agents, their memories and their tasks. Knows no tool in particular, and nothing of HTTP routes
//! or SQL.

mod caller;
mod catalog;
mod definition;
pub mod fields;
mod flow;
mod memory;
mod run;
mod shaping;
mod stats;
mod step;
mod tasks;

use std::sync::Arc;

use crate::error::Result;
use crate::store::Store;
use crate::tools::{Given, Parameters, Reply};
pub use caller::{Caller, Standing};
use catalog::Catalog;
use memory::Memories;
pub use memory::Window;
use run::Runner;
pub use stats::Counter;
use stats::Stats;
use step::Step;
use tasks::Tasks;

/// Everything that a surface such as the REST API can ask for.
pub struct Engine {
    pub agents: Catalog,
    pub memories: Memories,
    pub tasks: Tasks,
    pub stats: Stats,
    /// Stands where upstream names a node. New at each start.
    pub node_id: String,
}

impl Engine {
    pub fn new(store: Arc<dyn Store>) -> Self {
        let node_id = crate::store::new_id();
        Self {
            agents: Catalog::new(store.clone()),
            memories: Memories::new(store.clone()),
            tasks: Tasks::new(store, node_id.clone()),
            stats: Stats::default(),
            node_id,
        }
    }

    pub async fn run_agent(&self, id: &str, parameters: Parameters, caller: &Caller) -> Result<Reply> {
        let given = Given { parameters, unfilled: Vec::new() };
        self.stats.agents.count(Runner::new(self, caller).run_to_end(id, given)).await
    }

    pub async fn run_tool(&self, kind: &str, parameters: Parameters, caller: &Caller) -> Result<Reply> {
        let runner = Runner::new(self, caller);
        self.stats.tools.count(Step::run_once(kind, parameters, &runner.next_step(kind)?)).await
    }
}
