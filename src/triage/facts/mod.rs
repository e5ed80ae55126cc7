//! The facts that triage rests on. They are plain data, so a check gives the same answer on a live
//! cluster and on a capture. Each can fail by itself, so a broken cluster still gives all that it can.

pub mod allocation;
mod carried;
pub mod counters;
pub mod definitions;
pub mod deviation;
mod fact;
pub mod flow;
pub mod freshness;
mod gathering;
mod idle_shards;
pub mod indexes;
pub mod layout;
pub mod leftovers;
pub mod load;
pub mod mappings;
pub mod node_info;
pub mod nodes;
mod options;
pub mod pipelines;
pub mod platform;
pub mod plugins;
mod probe;
mod query_shape;
pub mod recoveries;
pub mod runs;
pub mod sample;
pub mod sampling;
pub mod series;
pub mod settings;
mod shard_stats;
pub mod snapshots;
pub mod state;
pub mod streams;
pub mod tasks;
pub mod templates;
pub mod top;
pub mod visibility;
pub mod watched;
mod way;
pub mod window;

use std::collections::{BTreeMap, BTreeSet};

use allocation::Allocation;
pub use carried::Carried;
pub use fact::Fact;
use indexes::{Alias, IndexSettings, Names};
use leftovers::{DanglingIndex, FailedTask};
use load::Load;
use mappings::Mappings;
use node_info::NodeInfo;
pub use options::GatherOptions;
use pipelines::Pipelines;
use platform::Platform;
use plugins::PluginFacts;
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
use visibility::Visibility;
use watched::Watched;
use window::Window;

use crate::cluster::hosting::Hosting;
use crate::core::error::{Error, Result};

/// Times are epoch milliseconds. A capture is this struct, so a change to a field needs a migration there.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ClusterFacts {
    /// When the gathering began, which is "now" to every check.
    pub gathered_at: i64,
    /// Where recent alerts and anomalies begin.
    pub since: i64,
    /// The cluster had this state before anything else was read, so no fact is older than it.
    #[serde(skip)]
    pub is_of_one_state: bool,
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
    /// This is collected only while the nodes are busy.
    pub load: Fact<Load>,
    pub repositories: Fact<Vec<Repository>>,
    pub plugins: PluginFacts,
    /// Whoever gathers the facts adds this from the watcher's record.
    pub watched: Fact<Watched>,
    /// They add this too. It comes from the same store, so `watched` answers for a failure to read it.
    pub runs: Fact<Runs>,
}

impl ClusterFacts {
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
            is_of_one_state: _,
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
            load: _,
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
