//! Agents, their memories and their tasks. Knows no tool in particular, and nothing of HTTP routes
//! or SQL.

mod audit;
mod background;
mod catalog;
mod conversation;
mod event;
mod files;
mod flow;
mod import;
mod mcp_catalog;
mod mcp_tools;
mod metrics;
mod run;
mod schedule;
mod shaping;
mod stats;
mod step;
mod turn;

use std::sync::Arc;

use crate::resources::Caller;
use crate::resources::memories::Memories;
use background::Tasks;
use catalog::Catalog;
pub use event::Event;
pub use files::{AgentFiles, looks_like_agent_file, read_agent_file};
pub use flow::Agent;
pub use import::agents_of_ml_commons;
pub use mcp_catalog::{McpCatalog, Offer};
use run::Runner;
use serde_json::Value;
pub use stats::Counter;
use stats::Stats;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use self::event::Observer;
use self::run::{Run, deadline, within_deadline};
use self::step::{Finished, Step};
use crate::core::error::{Code, Error, Result};
use crate::core::limits;
use crate::resources::agents::definition::Definition;
use crate::resources::models::{ModelSettings, Models};
use crate::runtime::metrics::Metrics;
use crate::store::{Collection, Revision, Store};
use crate::tools::{Given, Parameters, Reply};

/// Everything that a surface such as the REST API can ask for.
pub struct Engine {
    pub agents: Catalog,
    pub memories: Memories,
    pub models: Models,
    pub tasks: Tasks,
    pub stats: Stats,
    /// Stands where upstream names a node. New at each start.
    pub node_id: String,
    pub metrics: Metrics,
    store: Arc<dyn Store>,
    /// One for each run or task that may be under way.
    places: Arc<Semaphore>,
}

/// A run that has its place, its agent and its memory, so that only the work can still fail.
pub struct Started {
    run: Run,
    _place: OwnedSemaphorePermit,
}

impl Started {
    /// The IDs of its memory and of its message there.
    pub fn memory(&self) -> Option<(&str, &str)> {
        self.run.turn.as_ref().map(|turn| (turn.memory_id.as_str(), turn.message_id.as_str()))
    }
}

impl Engine {
    pub fn new(store: Arc<dyn Store>, files: AgentFiles, models: ModelSettings) -> Self {
        let node_id = crate::core::id::new_id();
        Self {
            agents: Catalog::new(store.clone(), files),
            memories: Memories::new(store.clone()),
            models: Models::new(store.clone(), models),
            tasks: Tasks::new(store.clone(), node_id.clone()),
            stats: Stats::default(),
            node_id,
            metrics: Metrics::default(),
            store,
            places: Arc::new(Semaphore::new(limits::get().runs as usize)),
        }
    }

    /// Returns the new ID, and a note if the agent is of a kind that cannot be run.
    pub async fn register_agent(&self, request: Value, caller: &Caller) -> Result<(String, Option<String>)> {
        caller.require_author()?;
        let check = |request: &Value| Agent::build(Definition::parse(request)?).map(drop);
        self.agents.register(&self.models.adopt(request, caller, check).await?, caller).await
    }

    pub async fn update_agent(&self, id: &str, mut request: Value, caller: &Caller) -> Result<Revision> {
        if request.get("model").is_some() {
            caller.require_owner(&self.agents.get(id, caller).await?.owner, "An agent")?;
            request = self.models.adopt(request, caller, |_| Ok(())).await?;
        }
        self.agents.update(id, &request, caller).await
    }

    pub async fn run_agent(&self, id: &str, given: Given, caller: &Caller) -> Result<Reply> {
        let _place = self.take_place()?;
        let runner = Runner::new(self, caller);
        self.stats
            .agents
            .count(async { runner.finish(runner.prepare(id, given).await?, None, deadline()).await })
            .await
    }

    pub async fn start(&self, id: &str, parameters: Parameters, caller: &Caller) -> Result<Started> {
        Ok(Started {
            _place: self.take_place()?,
            run: Runner::new(self, caller).prepare(id, parameters.into()).await?,
        })
    }

    /// The same for an agent that is not registered.
    pub async fn start_unregistered(
        &self,
        definition: &Value,
        parameters: Parameters,
        caller: &Caller,
    ) -> Result<Started> {
        let agent = Arc::new(Agent::build(Definition::parse(definition)?)?);
        Ok(Started {
            _place: self.take_place()?,
            run: Runner::new(self, caller).prepare_agent("unregistered", agent, parameters.into()).await?,
        })
    }

    pub async fn watch(&self, started: Started, caller: &Caller, watcher: Observer<'_>) -> Result<Reply> {
        self.stats
            .agents
            .count(Runner::new(self, caller).finish(started.run, Some(watcher), deadline()))
            .await
    }

    pub async fn run_tool(&self, kind: &str, parameters: Parameters, caller: &Caller) -> Result<Reply> {
        let _place = self.take_place()?;
        let run =
            async { Runner::new(self, caller).run_tool(&Step::for_one_call(kind, parameters)?, None).await };
        let Finished { entries, notes, .. } = self.stats.tools.count(run).await?;
        Ok(Reply { entries, notes })
    }

    /// Runs a tool, and gives its JSON and its notes.
    pub async fn ask_tool(
        &self,
        kind: &str,
        mut parameters: Parameters,
        caller: &Caller,
    ) -> Result<(String, Vec<String>)> {
        parameters.insert("format".to_owned(), "json".to_owned());
        let Reply { entries, notes } = self.run_tool(kind, parameters, caller).await?;
        Ok((entries.into_iter().find_map(|entry| entry.result).unwrap_or_default(), notes))
    }

    /// Work that calls out, under the limits of a run.
    pub async fn as_run<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let _place = self.take_place()?;
        within_deadline(work).await
    }

    fn take_place(&self) -> Result<OwnedSemaphorePermit> {
        self.places.clone().try_acquire_owned().map_err(|_| {
            let message = format!(
                "The limit of {} runs at once is reached (--max-runs). Try again shortly.",
                limits::get().runs
            );
            Error::new(Code::Throttled, message)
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
