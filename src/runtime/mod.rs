//! Runs agents and tools. It knows no tool in particular, and nothing of HTTP routes or SQL.

mod agents;
mod conversation;
mod flow;
mod long_term;
mod questions;
mod runs;
mod steps;
mod telemetry;
mod threads;

use std::sync::Arc;

pub use agents::agent::Agent;
pub use agents::assistant::Briefing;
use agents::catalog::Catalog;
pub use agents::catalog::ListedAgent;
pub use agents::files::{AgentFile, looks_like_agent_file};
pub use agents::import::MlCommonsImport;
pub use agents::mcp_catalog::{McpCatalog, OfferedTool};
use futures_util::future::{BoxFuture, try_join_all};
pub use long_term::Found;
use runs::background::RunningTasks;
pub use runs::event::{Event, EventKind, Listener, StepEnded};
pub use runs::evidence::Evidence;
pub use runs::request::{ChatClient, RunRequest};
use runs::run::{Audience, Run};
pub use steps::gate::Audit;
pub use steps::repairs::Looking;
use steps::runner::{Runner, deadline};
use steps::sharing::SharedReads;
use steps::step::Step;
pub use steps::triage::Look;
pub use telemetry::metrics::Metrics;
pub use telemetry::stats::Counter;
use telemetry::stats::Stats;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

use crate::core::error::{Code, Error, Result};
use crate::core::gap::Notes;
use crate::core::id::new_id;
use crate::core::limits::Limits;
use crate::core::reloadable::Reloadable;
use crate::core::work::within_run_timeout;
use crate::expr::parameters::Parameters;
use crate::history::History;
use crate::resources::Caller;
use crate::resources::containers::Containers;
use crate::resources::context_templates::ContextTemplates;
use crate::resources::mcp_tools::McpTools;
use crate::resources::memories::Memories;
use crate::resources::models::{ModelSettings, Models};
use crate::resources::tasks::Tasks;
use crate::store::{Collection, Store};
use crate::tools::{Entry, Reply};
use crate::triage::Mute;

/// Writes entries in the shape that the API gives them. Later steps and filters see a nested
/// agent's reply in that shape, and a task stores it.
pub type RenderEntries = fn(&[Entry]) -> String;

/// Everything that a way in, such as the REST API, can ask for.
pub struct Engine {
    pub agents: Catalog,
    pub containers: Containers,
    pub context_templates: ContextTemplates,
    pub history: History,
    pub mcp_tools: McpTools,
    pub memories: Memories,
    pub models: Models,
    /// These are the mutes in the settings file. The history has the others.
    pub mutes: Reloadable<Vec<Mute>>,
    /// This is where people reach the console, without a final slash, if that is known.
    pub public_url: Option<String>,
    pub shared_reads: SharedReads,
    pub tasks: Tasks,
    pub stats: Stats,
    pub metrics: Metrics,
    pub limits: Limits,
    /// This stands where upstream names a node, and is new at each start.
    pub node_id: String,
    render_entries: RenderEntries,
    running_tasks: RunningTasks,
    store: Arc<dyn Store>,
    /// There is one permit for each run or task that may be under way.
    run_slots: Arc<Semaphore>,
    is_stopping: watch::Sender<bool>,
}

/// A run that has its slot, its agent and its memory, so that only the work can still fail.
pub struct StartedRun {
    run: Run,
    _slot: OwnedSemaphorePermit,
}

impl StartedRun {
    /// Returns the IDs of the run's memory and of its message there.
    pub fn memory(&self) -> Option<(&str, Option<&str>)> {
        self.run.memory_ids()
    }
}

impl Engine {
    pub fn new(
        store: Arc<dyn Store>,
        files: Vec<AgentFile>,
        models: ModelSettings,
        mutes: Vec<Mute>,
        limits: Limits,
        render_entries: RenderEntries,
    ) -> Self {
        let node_id = new_id();
        Self {
            agents: Catalog::new(store.clone(), files, limits),
            containers: Containers::new(store.clone()),
            context_templates: ContextTemplates::new(store.clone()),
            history: History::new(store.clone()),
            mcp_tools: McpTools::new(store.clone()),
            memories: Memories::new(store.clone()),
            models: Models::new(store.clone(), models, limits),
            mutes: Reloadable::new(mutes),
            public_url: None,
            shared_reads: SharedReads::default(),
            tasks: Tasks::new(store.clone(), node_id.clone()),
            stats: Stats::default(),
            metrics: Metrics::default(),
            limits,
            node_id,
            is_stopping: watch::Sender::new(false),
            render_entries,
            running_tasks: RunningTasks::default(),
            store,
            run_slots: Arc::new(Semaphore::new(limits.runs as usize)),
        }
    }

    pub fn run_agent<'a>(
        &'a self,
        id: &'a str,
        request: RunRequest,
        caller: &'a Caller,
    ) -> BoxFuture<'a, Result<Reply>> {
        Box::pin(async move {
            let _slot = self.take_slot()?;
            let runner = Runner::new(self, caller);
            let run = async {
                let run = runner.prepare(id, self.agents.load(id, caller).await?, request).await?;
                runner.finish(run, Audience::Nobody, deadline(&self.limits)).await
            };
            self.stats.agents.count(run).await
        })
    }

    /// Starts a run, which [`Self::finish`] takes to its end. `id` names the agent in the audit log.
    pub async fn start(
        &self,
        id: &str,
        agent: Arc<Agent>,
        request: impl Into<RunRequest>,
        caller: &Caller,
    ) -> Result<StartedRun> {
        let _slot = self.take_slot()?;
        Ok(StartedRun { run: Runner::new(self, caller).prepare(id, agent, request.into()).await?, _slot })
    }

    /// Runs to the end. A `listener` is told of each event as it happens.
    pub async fn finish(
        &self,
        started: StartedRun,
        caller: &Caller,
        listener: Option<Listener<'_>>,
    ) -> Result<Reply> {
        let runner = Runner::new(self, caller);
        let audience = listener.map_or(Audience::Nobody, Audience::EventsAndWords);
        self.stats.agents.count(runner.finish(started.run, audience, deadline(&self.limits))).await
    }

    pub fn run_tool<'a>(
        &'a self,
        tool: &'a str,
        parameters: Parameters,
        caller: &'a Caller,
    ) -> BoxFuture<'a, Result<Reply>> {
        Box::pin(async move {
            let _slot = self.take_slot()?;
            let run = async {
                let step = Step::for_one_call(tool, parameters, &self.limits)?;
                Runner::new(self, caller).run_alone(&step, None).await
            };
            let (output, notes) = self.stats.tools.count(run).await?;
            Ok(Reply { entries: output.into_entries(), notes, ending: None })
        })
    }

    /// Runs a tool, and returns its answer as JSON text.
    pub async fn ask_tool(
        &self,
        tool: &str,
        mut parameters: Parameters,
        caller: &Caller,
    ) -> Result<(String, Notes)> {
        parameters.insert("format".to_owned(), "json".to_owned());
        let Reply { entries, notes, .. } = self.run_tool(tool, parameters, caller).await?;
        Ok((entries.into_iter().find_map(|entry| entry.result).unwrap_or_default(), notes))
    }

    /// Does work that calls outside under the limits of a run.
    pub async fn as_run<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let _slot = self.take_slot()?;
        within_run_timeout(self.limits.run_time, work).await
    }

    /// Stops the fixes and jobs that are under way, and resolves once nothing is running.
    pub async fn drained(&self) {
        self.is_stopping.send_replace(true);
        drop(self.run_slots.acquire_many(self.limits.runs).await);
    }

    pub async fn check_store(&self) -> Result<()> {
        self.store.get(Collection::Agents, "readiness").await.map(drop)
    }

    /// Whether any of these IDs has no record, whoever would own it.
    pub async fn lacks_any(&self, collection: Collection, ids: &[String]) -> Result<bool> {
        let records = try_join_all(ids.iter().map(|id| self.store.get(collection, id))).await?;
        Ok(records.iter().any(Option::is_none))
    }

    fn take_slot(&self) -> Result<OwnedSemaphorePermit> {
        self.run_slots.clone().try_acquire_owned().map_err(|_| {
            let most = self.limits.runs;
            let message =
                format!("The limit of {most} runs at once is reached (--max-runs). Try again shortly.");
            Error::new(Code::Throttled, message)
        })
    }
}
