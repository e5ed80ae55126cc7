//! Reads all the facts, each as soon as those that it needs are known.

use std::collections::BTreeMap;
use std::mem::take;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::SetOnce;

use super::carried::{Carried, carried_or};
use super::leftovers::{self, DanglingIndex, FailedTask};
use super::load::{self, Load};
use super::probe::Probe;
use super::sample::Sample;
use super::series::Catalog;
use super::state::{self, State, Version};
use super::visibility::{self, Visibility};
use super::{
    ClusterFacts, Fact, GatherOptions, allocation, freshness, idle_shards, indexes, mappings, node_info,
    pipelines, platform, plugins, recoveries, sampling, settings, snapshots, tasks, templates,
};
use crate::cluster::Session;
use crate::core::error::{Code, Error, Result};
use crate::time::now_in_millis;

impl ClusterFacts {
    pub async fn gather(session: &Session, options: &GatherOptions) -> Self {
        Self::gather_after(Carried::default(), session, options).await
    }

    /// If a sample is carried over, the window runs from that one to now, and nothing is waited for.
    pub async fn gather_after(carried: Carried, session: &Session, options: &GatherOptions) -> Self {
        let had_a_sample = carried.sample.is_some();
        let facts = Self::gather_through(carried, session, options).await;
        // A node that has been dropped knows of no manager, although the others have one.
        if facts.state.optional().is_none_or(State::has_manager) {
            return facts;
        }
        let Some(member) = state::node_with_a_manager(session).await else { return facts };
        let sample = facts.earlier_sample.into_known().filter(|_| had_a_sample);
        Self::gather_through(Carried { sample, ..Carried::default() }, &member, options).await
    }

    fn gather_through<'a>(
        carried: Carried,
        session: &'a Session,
        options: &'a GatherOptions,
    ) -> BoxFuture<'a, Self> {
        Box::pin(async move {
            let probe = Probe::new(session, options.deadline);
            let Carried { sample: earlier, idle, of_state: mut known, mut lasting } = carried;
            let mut version = None;
            if earlier.is_some() {
                version = Version::read(&probe).await.ok();
            }
            let has_that_version = |state: &Fact<State>| {
                version.as_ref().zip(state.optional()).is_some_and(|(version, state)| version.is_of(state))
            };
            if !has_that_version(&known.state) {
                known = Self::default();
                if let Fact::Read(mappings, _) = &mut lasting.mappings {
                    mappings.expire();
                }
            }
            let (known_nodes, lifecycle) = (take(&mut known.node_info), take(&mut lasting.plugins.lifecycle));
            (lasting.aliases, lasting.pipelines, lasting.templates) =
                (take(&mut known.aliases), take(&mut known.pipelines), take(&mut known.templates));

            let first_facts = SetOnce::new();
            let details = async {
                let _ = first_facts.set(Box::pin(Self::read_first(&probe, known)).await);
                Box::pin(first_facts.wait().await.read_details(&probe, lasting)).await
            };
            // The plugins are read with searches, which would be counted if they ran during the window.
            let samples_then_plugins = async {
                let samples = match earlier {
                    Some(earlier) => {
                        let mut latest = None;
                        if idle_shards::is_worth_it(&probe, &earlier, &idle)
                            && let Some(state) = first_facts.wait().await.state.optional()
                        {
                            latest =
                                Box::pin(idle_shards::sample_without(&probe, &earlier, &idle, state)).await;
                        }
                        let latest: Fact<Sample> = latest.map_or(Fact::NotCollected, Fact::whole);
                        (Fact::whole(earlier), carried_or(latest, || sampling::read(&probe)).await)
                    }
                    None => sampling::read_twice(&probe, options.window).await,
                };
                (samples, plugins::read(&probe, first_facts.wait().await, options, lifecycle).await)
            };
            let (details, ((earlier_sample, sample), plugins), node_info, running_tasks) = tokio::join!(
                Box::pin(details),
                Box::pin(samples_then_plugins),
                carried_or(known_nodes, || node_info::read(&probe)),
                tasks::read_running(&probe),
            );
            let Self {
                gathered_at,
                platform,
                state,
                coordination,
                health,
                settings,
                index_settings,
                names,
                ..
            } = first_facts.into_inner().unwrap_or_default();
            let mut facts = Self {
                is_of_one_state: has_that_version(&state),
                gathered_at,
                platform,
                state,
                coordination,
                health,
                settings,
                index_settings,
                names,
                since: options.since,
                earlier_sample,
                sample,
                plugins,
                node_info,
                running_tasks: running_tasks.into(),
                ..details
            };
            let (newest_documents, visibility, (failed_tasks, dangling_indexes), outsiders, load) = tokio::join!(
                facts.read_newest_documents(&probe),
                Box::pin(facts.read_visibility(&probe, options)),
                Box::pin(facts.read_leftovers(&probe, options)),
                state::read_outsiders(&probe, facts.state.optional()),
                Box::pin(facts.read_load(&probe, options)),
            );
            facts.newest_documents = newest_documents.unwrap_or_else(Fact::Failed);
            facts.visibility = visibility.unwrap_or_else(Fact::Failed).during("Searching as a reader would");
            (facts.failed_tasks, facts.dangling_indexes) = (failed_tasks, dangling_indexes);
            (facts.outsiders, facts.load) = (Fact::whole(outsiders), load);
            facts
        })
    }

    /// Reads what the node that is asked can say by itself, unless it is `known`.
    pub(super) async fn read_first(probe: &Probe, known: Self) -> Self {
        let gathered_at = now_in_millis();
        let (platform, state, coordination, health, settings, index_settings, names) = tokio::join!(
            platform::read(probe),
            carried_or(known.state, || state::read(probe)),
            state::read_coordination(probe),
            state::read_health(probe),
            settings::read(probe),
            carried_or(known.index_settings, || indexes::read_settings(probe, &indexes::SETTINGS)),
            carried_or(known.names, || indexes::read_names(probe)),
        );
        let mut facts = Self {
            gathered_at,
            platform,
            state,
            coordination: coordination.into(),
            health: health.into(),
            settings: settings.into(),
            index_settings,
            names,
            ..Self::default()
        };
        let errors =
            [facts.state.error(), facts.coordination.error(), facts.settings.error(), facts.names.error()];
        facts.platform.recognise_amazon(facts.health.optional(), errors.into_iter().flatten());
        facts
    }

    /// Reads the facts that can be read only once these first ones are there, unless they are `known`.
    async fn read_details(&self, probe: &Probe, known: Self) -> Self {
        let state = self.state.optional();
        let Self { aliases, mappings, pipelines, templates, repositories, .. } = known;
        let aliases_then_mappings = async {
            let aliases = carried_or(aliases, || indexes::read_aliases(probe, &self.names, state)).await;
            let catalog = Catalog::new(&self.index_settings, &self.names, &aliases, self.gathered_at);
            let mappings = mappings::read(
                probe,
                mappings.into_known().unwrap_or_default(),
                &self.index_settings,
                &catalog,
                state,
            )
            .await;
            (aliases, mappings)
        };
        let pipelines_then_templates = async {
            let pipelines = carried_or(pipelines, || pipelines::read(probe, state)).await;
            let templates = carried_or(templates, || templates::read(probe, &pipelines)).await;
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
            Box::pin(aliases_then_mappings),
            allocation::read(probe, &self.state, self.health.optional(), self.index_settings.optional()),
            recoveries::read(probe, &self.state),
            recoveries::read_replica_lag(probe, &self.index_settings),
            tasks::read_pending(probe, state),
            snapshots::read(probe, state, repositories.into_known().unwrap_or_default()),
        );
        Self {
            aliases,
            mappings: mappings.into(),
            allocation: allocation.into(),
            recoveries: recoveries.into(),
            replica_lag: replica_lag.into(),
            pending_tasks: pending_tasks.into(),
            repositories: repositories.into(),
            pipelines,
            templates,
            ..Self::default()
        }
    }

    async fn read_load(&self, probe: &Probe, options: &GatherOptions) -> Fact<Load> {
        if !self.window().is_ok_and(|window| load::is_heavy(&window))
            || self.require_every_node().is_err()
            || !probe.has_time()
        {
            return Fact::NotCollected;
        }
        load::read(probe, options.window.min(Duration::from_secs(2)) / 2).await.into()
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
}
