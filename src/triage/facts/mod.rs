//! The facts that triage rests on. They are plain data, so a check gives the same answer on a live
//! cluster and on a capture. Each can fail by itself, so a broken cluster still gives all that it can.

pub mod allocation;
pub mod counters;
pub mod definitions;
pub mod deviation;
mod fact;
pub mod flow;
pub mod freshness;
pub mod indexes;
pub mod layout;
pub mod leftovers;
pub mod mappings;
pub mod node_info;
pub mod nodes;
mod options;
pub mod pipelines;
pub mod platform;
pub mod plugins;
mod probe;
pub mod recoveries;
pub mod runs;
pub mod sample;
pub mod sampling;
pub mod series;
pub mod settings;
pub mod snapshots;
pub mod state;
pub mod streams;
pub mod tasks;
pub mod templates;
pub mod visibility;
pub mod watched;
mod way;
pub mod window;

use std::collections::{BTreeMap, BTreeSet};

use allocation::Allocation;
pub use fact::Fact;
use indexes::{Alias, IndexSettings, Names};
use leftovers::{DanglingIndex, FailedTask};
use mappings::Mappings;
use node_info::NodeInfo;
pub use options::GatherOptions;
use pipelines::Pipelines;
use platform::Platform;
use plugins::PluginFacts;
use probe::Probe;
use recoveries::{Recovery, ReplicaLag};
use runs::Runs;
use sample::Sample;
use serde::{Deserialize, Serialize};
use series::Catalog;
use settings::ClusterSettings;
use snapshots::Repository;
use state::{Coordination, Health, State};
use streams::{Stream, Streams};
use tasks::{PendingTask, RunningTasks};
use templates::Templates;
use tokio::sync::OnceCell;
use visibility::Visibility;
use watched::Watched;
use window::Window;

use crate::cluster::Session;
use crate::cluster::hosting::Hosting;
use crate::core::error::{Code, Error, Result};
use crate::time::now_in_millis;

/// Times are epoch milliseconds. A capture is this struct, so a change to a field needs a migration there.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ClusterFacts {
    /// When the gathering began, which is "now" to every check.
    pub gathered_at: i64,
    /// Where recent alerts and anomalies begin.
    pub since: i64,
    pub platform: Platform,
    pub state: Fact<State>,
    pub coordination: Fact<Coordination>,
    pub health: Fact<Health>,
    pub settings: Fact<ClusterSettings>,
    /// The nodes' counters at the start of the window, and at its end. Any two samples will do.
    pub earlier_sample: Fact<Sample>,
    pub sample: Fact<Sample>,
    /// The keys are the nodes' IDs.
    pub node_info: Fact<BTreeMap<String, NodeInfo>>,
    pub index_settings: Fact<IndexSettings>,
    pub names: Fact<Names>,
    pub aliases: Fact<BTreeMap<String, Alias>>,
    pub mappings: Fact<Mappings>,
    /// The time of the newest document, for each series' live index that took no write in the window.
    pub newest_documents: Fact<BTreeMap<String, i64>>,
    pub visibility: Fact<Visibility>,
    pub pipelines: Fact<Pipelines>,
    pub templates: Fact<Templates>,
    pub failed_tasks: Fact<Vec<FailedTask>>,
    pub dangling_indexes: Fact<Vec<DanglingIndex>>,
    /// These nodes answer at an address in `--cluster`, but are not in the cluster. The keys are their IDs.
    pub outsiders: Fact<BTreeMap<String, String>>,
    pub allocation: Fact<Allocation>,
    pub recoveries: Fact<Vec<Recovery>>,
    pub replica_lag: Fact<Vec<ReplicaLag>>,
    pub pending_tasks: Fact<Vec<PendingTask>>,
    pub running_tasks: Fact<RunningTasks>,
    pub repositories: Fact<Vec<Repository>>,
    pub plugins: PluginFacts,
    /// Whoever gathers the facts adds this from the watcher's record.
    pub watched: Fact<Watched>,
    /// They add this too. It comes from the same store, so `watched` answers for a failure to read it.
    pub runs: Fact<Runs>,
}

/// The facts that can be read only once the first ones are known.
struct Details {
    aliases: Fact<BTreeMap<String, Alias>>,
    mappings: Result<Mappings>,
    allocation: Result<Allocation>,
    recoveries: Result<Vec<Recovery>>,
    replica_lag: Result<Vec<ReplicaLag>>,
    pending_tasks: Result<Vec<PendingTask>>,
    repositories: Result<Vec<Repository>>,
    pipelines: Fact<Pipelines>,
    templates: Result<Templates>,
}

impl ClusterFacts {
    pub async fn gather(session: &Session, options: &GatherOptions) -> Self {
        Self::gather_after(None, session, options).await
    }

    /// With an `earlier` sample, the window runs from that one to now, and nothing is waited for.
    pub async fn gather_after(earlier: Option<Sample>, session: &Session, options: &GatherOptions) -> Self {
        let had_earlier = earlier.is_some();
        let facts = Box::pin(Self::gather_through(earlier, session, options)).await;
        // A node that has been dropped knows of no manager, although the others have one.
        if facts.state.optional().is_none_or(State::has_manager) {
            return facts;
        }
        let Some(member) = state::node_with_a_manager(session).await else { return facts };
        let earlier = match facts.earlier_sample {
            Fact::Read(sample, _) if had_earlier => Some(sample),
            _ => None,
        };
        Box::pin(Self::gather_through(earlier, &member, options)).await
    }

    async fn gather_through(earlier: Option<Sample>, session: &Session, options: &GatherOptions) -> Self {
        let probe = Probe::new(session, options.deadline);
        let first_facts = OnceCell::new();
        let read_first = || first_facts.get_or_init(|| Box::pin(Self::read_first(&probe)));
        let details = async { read_first().await.read_details(&probe).await };
        // The plugins are read with searches, which would be counted if they ran during the window.
        let samples_then_plugins = async {
            let samples = match earlier {
                Some(earlier) => (Fact::whole(earlier), sampling::read(&probe).await.into()),
                None => sampling::read_twice(&probe, options.window).await,
            };
            (samples, plugins::read(&probe, read_first().await, options).await)
        };
        let (details, ((earlier_sample, sample), plugins), node_info, running_tasks) = tokio::join!(
            Box::pin(details),
            Box::pin(samples_then_plugins),
            node_info::read(&probe),
            tasks::read_running(&probe),
        );
        let mut facts = Self {
            since: options.since,
            earlier_sample,
            sample,
            plugins,
            node_info: node_info.into(),
            running_tasks: running_tasks.into(),
            aliases: details.aliases,
            mappings: details.mappings.into(),
            allocation: details.allocation.into(),
            recoveries: details.recoveries.into(),
            replica_lag: details.replica_lag.into(),
            pending_tasks: details.pending_tasks.into(),
            repositories: details.repositories.into(),
            pipelines: details.pipelines,
            templates: details.templates.into(),
            ..first_facts.into_inner().unwrap_or_default()
        };
        let (newest_documents, visibility, (failed_tasks, dangling_indexes), outsiders) = tokio::join!(
            facts.read_newest_documents(&probe),
            Box::pin(facts.read_visibility(&probe, options)),
            Box::pin(facts.read_leftovers(&probe, options)),
            state::read_outsiders(&probe, facts.state.optional()),
        );
        facts.newest_documents = newest_documents.unwrap_or_else(Fact::Failed);
        facts.visibility = visibility.unwrap_or_else(Fact::Failed).during("Searching as a reader would");
        (facts.failed_tasks, facts.dangling_indexes) = (failed_tasks, dangling_indexes);
        facts.outsiders = Fact::whole(outsiders);
        facts
    }

    /// Reads what the node that is asked can say by itself.
    async fn read_first(probe: &Probe) -> Self {
        let gathered_at = now_in_millis();
        let (platform, state, coordination, health, settings, index_settings, names) = tokio::join!(
            platform::read(probe),
            state::read(probe),
            state::read_coordination(probe),
            state::read_health(probe),
            settings::read(probe),
            indexes::read_settings(probe, &indexes::SETTINGS),
            indexes::read_names(probe),
        );
        let mut facts = Self {
            gathered_at,
            platform,
            state: state.into(),
            coordination: coordination.into(),
            health: health.into(),
            settings: settings.into(),
            index_settings: index_settings.into(),
            names: names.into(),
            ..Self::default()
        };
        let errors =
            [facts.state.error(), facts.coordination.error(), facts.settings.error(), facts.names.error()];
        facts.platform.recognise_amazon(facts.health.optional(), errors.into_iter().flatten());
        facts
    }

    async fn read_details(&self, probe: &Probe) -> Details {
        let state = self.state.optional();
        let aliases_then_mappings = async {
            let aliases = Fact::from(indexes::read_aliases(probe, &self.names, state).await);
            let catalog = Catalog::new(&self.index_settings, &self.names, &aliases, self.gathered_at);
            let mappings = mappings::read(probe, &self.index_settings, &catalog, state).await;
            (aliases, mappings)
        };
        let pipelines_then_templates = async {
            let pipelines = Fact::from(pipelines::read(probe, state).await);
            let templates = templates::read(probe, &pipelines).await;
            (pipelines, templates)
        };
        let (
            (pipelines, templates),
            (aliases, mappings),
            allocation,
            recoveries,
            replica_lag,
            pending_tasks,
            repositories,
        ) = tokio::join!(
            Box::pin(pipelines_then_templates),
            aliases_then_mappings,
            allocation::read(probe, &self.state, self.health.optional(), self.index_settings.optional()),
            recoveries::read(probe, &self.state),
            recoveries::read_replica_lag(probe, &self.index_settings),
            tasks::read_pending(probe, state),
            snapshots::read(probe, state),
        );
        Details {
            aliases,
            mappings,
            allocation,
            recoveries,
            replica_lag,
            pending_tasks,
            repositories,
            pipelines,
            templates,
        }
    }

    /// A request that needs a frozen node would hold up the report until its deadline.
    fn require_every_node(&self) -> Result<()> {
        if self.sample.required()?.silent.is_empty() {
            return Ok(());
        }
        Err(Error::new(Code::Timeout, "It was not tried, because a node gives no answer."))
    }

    /// These give only advice, which the watcher does not keep.
    async fn read_leftovers(
        &self,
        probe: &Probe,
        options: &GatherOptions,
    ) -> (Fact<Vec<FailedTask>>, Fact<Vec<DanglingIndex>>) {
        if options.also_searched.is_some() {
            return (Fact::NotCollected, Fact::NotCollected);
        }
        let (tasks, indexes) = tokio::join!(
            async {
                self.require_every_node()?;
                leftovers::read_failed_tasks(probe, self.state.required()?, self.gathered_at).await
            },
            async {
                self.require_every_node()?;
                leftovers::read_dangling(probe).await
            },
        );
        (tasks.into(), Fact::of_plugin(indexes))
    }

    async fn read_visibility(&self, probe: &Probe, options: &GatherOptions) -> Result<Fact<Visibility>> {
        self.require_every_node()?;
        let (length, streams) = (self.window()?.length().as_millis(), self.streams(&self.catalog()));
        visibility::read(probe, &streams, self.mappings.optional(), length, options.also_searched.as_ref())
            .await
    }

    async fn read_newest_documents(&self, probe: &Probe) -> Result<Fact<BTreeMap<String, i64>>> {
        freshness::read(probe, &self.catalog(), self.mappings.required()?, &self.window()?).await
    }

    /// Returns why the cluster told nothing of itself, if it did not.
    pub fn total_failure(&self) -> Option<&Error> {
        self.health.error().filter(|_| self.state.error().is_some() && self.sample.error().is_some())
    }

    /// Names the facts that were not read, among those that many checks use but can do without.
    pub fn unread_shared_facts(&self) -> impl Iterator<Item = &'static str> {
        // This names every field, so that whoever adds one has to say which kind it is. A check that
        // lacks one of the others records that as its own gap.
        let Self {
            gathered_at: _,
            since: _,
            platform: _,
            state,
            coordination,
            health,
            settings,
            earlier_sample,
            sample,
            node_info,
            index_settings,
            names,
            aliases,
            mappings: _,
            newest_documents: _,
            visibility: _,
            pipelines: _,
            templates: _,
            failed_tasks: _,
            dangling_indexes: _,
            outsiders: _,
            allocation: _,
            recoveries: _,
            replica_lag: _,
            pending_tasks: _,
            running_tasks: _,
            repositories: _,
            plugins,
            watched: _,
            runs,
        } = self;
        let facts = [
            ("state", !state.optional().is_some_and(State::is_settled)),
            ("health", health.may_hide_results()),
            ("coordination", coordination.may_hide_results()),
            ("settings", settings.may_hide_results()),
            ("window", earlier_sample.may_hide_results() || sample.may_hide_results()),
            ("node info", node_info.may_hide_results()),
            ("index settings", index_settings.may_hide_results()),
            ("names", names.may_hide_results()),
            ("aliases", aliases.may_hide_results()),
            ("runs", runs.error().is_some()),
            ("certificates", plugins.certificates.may_hide_results()),
            ("vector memory", plugins.vector_memory.may_hide_results()),
        ];
        facts.into_iter().filter(|(_, is_unread)| *is_unread).map(|(name, _)| name)
    }

    /// Returns the watcher's record if it is running, and so up to date.
    pub fn running_watcher(&self) -> Option<&Watched> {
        match &self.watched {
            Fact::Read(watched, gaps) if gaps.is_empty() => Some(watched),
            _ => None,
        }
    }

    /// Returns the names of the cluster's nodes, with those that the watcher has seen leave.
    pub fn node_names(&self) -> BTreeSet<&str> {
        let present =
            self.state.optional().into_iter().flat_map(|state| state.nodes.values()).map(|node| &node.name);
        let remembered = self.watched.optional().into_iter().flat_map(|watched| watched.node_names.values());
        present.chain(remembered).map(String::as_str).collect()
    }

    pub fn is_allocation_switched_off(&self) -> bool {
        self.settings.optional().is_some_and(|settings| settings.allocation_switch().is_some())
    }

    /// Returns both samples, for a check that needs to know what is happening now.
    pub fn window(&self) -> Result<Window<'_>> {
        let latest = self.sample.required()?;
        Ok(Window { earlier: self.earlier_sample.required()?, latest })
    }

    /// Works out the streams, and what clients did to each during the window.
    pub fn streams<'a>(&'a self, catalog: &Catalog<'a>) -> Streams<'a> {
        let open = self
            .state
            .optional()
            .into_iter()
            .flat_map(|state| state.routing_table.indices.keys().filter(|index| !state.is_closed(index)));
        let aliases = self.names.optional().into_iter().flat_map(|names| &names.aliases);
        let aliases = aliases.map(|alias| (alias.name.as_str(), alias.indices.as_slice()));
        Streams::new(open.map(String::as_str), aliases, catalog, self.window().ok())
    }

    /// Returns the names of all that a stream's requests pass through.
    pub fn way_of<'a>(&'a self, stream: &'a Stream) -> BTreeSet<&'a str> {
        way::of(stream, self.index_settings.optional(), self.pipelines.optional(), self.templates.optional())
    }

    /// Returns how long a document of this index waits to be refreshed, in milliseconds.
    pub fn refresh_interval(&self, index: &str) -> i64 {
        let own = self
            .index_settings
            .optional()
            .and_then(|settings| settings.value(index, indexes::REFRESH_INTERVAL));
        let default = self
            .settings
            .optional()
            .and_then(|settings| settings.get("cluster.default.index.refresh_interval"));
        own.or(default).and_then(settings::parse_millis).unwrap_or(1000)
    }

    /// Whether the index is on Amazon's warm storage, where it has the block of a full disk for good.
    pub fn is_ultrawarm(&self, index: &str) -> bool {
        let setting = |name| self.index_settings.optional()?.value(index, name);
        setting("index.blocks.ultrawarm_allow_delete") == Some("true")
            || (self.platform.hosting != Hosting::SelfManaged
                && setting("index.routing.allocation.require.box_type") == Some("warm"))
    }

    /// Works out which indexes form series, and which of them still take writes.
    pub fn catalog(&self) -> Catalog<'_> {
        Catalog::new(&self.index_settings, &self.names, &self.aliases, self.gathered_at)
    }
}
