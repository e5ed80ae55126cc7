//! Agents, their memories and their tasks. Knows no tool in particular, and nothing of HTTP routes
//! or SQL.

mod audit;
mod caller;
mod catalog;
mod definition;
pub mod fields;
mod flow;
mod import;
mod memory;
mod run;
mod shaping;
mod stats;
mod step;
mod tasks;

use std::sync::Arc;

use http::StatusCode;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::error::{Error, Result};
use crate::limits;
use crate::metrics::Metrics;
use crate::store::{Collection, Store};
use crate::tools::{Given, Parameters, Reply};
pub use caller::{Caller, Standing};
use catalog::Catalog;
pub use import::agents_of_ml_commons;
use memory::Memories;
pub use memory::Window;
use run::Runner;
pub use stats::Counter;
use stats::Stats;
use tasks::Tasks;

/// Everything that a surface such as the REST API can ask for.
pub struct Engine {
    pub agents: Catalog,
    pub memories: Memories,
    pub tasks: Tasks,
    pub stats: Stats,
    /// Stands where upstream names a node. New at each start.
    pub node_id: String,
    pub metrics: Metrics,
    store: Arc<dyn Store>,
    /// One for each run or task that may be under way.
    places: Arc<Semaphore>,
}

impl Engine {
    pub fn new(store: Arc<dyn Store>) -> Self {
        let node_id = crate::store::new_id();
        Self {
            agents: Catalog::new(store.clone()),
            memories: Memories::new(store.clone()),
            tasks: Tasks::new(store.clone(), node_id.clone()),
            stats: Stats::default(),
            node_id,
            metrics: Metrics::default(),
            store,
            places: Arc::new(Semaphore::new(limits::get().runs as usize)),
        }
    }

    pub async fn run_agent(&self, id: &str, parameters: Parameters, caller: &Caller) -> Result<Reply> {
        let _place = self.take_place()?;
        let given = Given { parameters, unfilled: Vec::new() };
        self.stats.agents.count(Runner::new(self, caller).run_agent(id, given)).await
    }

    pub async fn run_tool(&self, kind: &str, parameters: Parameters, caller: &Caller) -> Result<Reply> {
        let _place = self.take_place()?;
        self.stats.tools.count(Runner::new(self, caller).run_tool(kind, parameters)).await
    }

    fn take_place(&self) -> Result<OwnedSemaphorePermit> {
        self.places.clone().try_acquire_owned().map_err(|_| {
            let message = format!(
                "The limit of {} runs at once is reached (--max-runs). Try again shortly.",
                limits::get().runs
            );
            Error::with_status(StatusCode::TOO_MANY_REQUESTS, message)
        })
    }

    /// Resolves once nothing is running.
    pub async fn drained(&self) {
        drop(self.places.acquire_many(limits::get().runs).await);
    }

    pub async fn check_store(&self) -> Result<()> {
        self.store.get(Collection::Agents, "readiness").await.map(drop)
    }
}
