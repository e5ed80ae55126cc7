//! What one of the watcher's samples can spare the next, so that what changes rarely is read rarely.

use std::collections::{BTreeMap, BTreeSet};

use super::counters::Counter;
use super::plugins::lifecycle::ManagedIndex;
use super::sample::Sample;
use super::{ClusterFacts, Fact, idle_shards};
use crate::core::error::Result;
use crate::time::MINUTE;

/// Whatever was carried over is read anew this often, in case it has changed without a sign.
const WHOLE_SAMPLE_EVERY: i64 = 10 * MINUTE;
/// To explain the lifecycle, the cluster manager sends all indexes' metadata. The plugin's own job runs this often.
const LIFECYCLE_EVERY: i64 = 5 * MINUTE;
const FEW_INDEXES: usize = 500;

#[derive(Default)]
pub struct Carried {
    /// The next window starts with this sample.
    pub(super) sample: Option<Sample>,
    /// The shards of these indexes keep their statistics from that sample.
    pub(super) idle: BTreeSet<String>,
    /// These hold for as long as the cluster's state is the one among them.
    pub(super) of_state: ClusterFacts,
    /// The readers of these know by themselves what is still true.
    pub(super) lasting: ClusterFacts,
}

impl Carried {
    /// `searches` are each node's counters after the searches that the last sample made itself.
    pub fn over(last: ClusterFacts, searches: BTreeMap<String, BTreeMap<Counter, u64>>, now: i64) -> Self {
        let is_due = |period: i64| now / period != last.gathered_at / period;
        let (is_whole, is_lifecycle_due) = (is_due(WHOLE_SAMPLE_EVERY), is_due(LIFECYCLE_EVERY));
        let mut carried = Self::default();
        if !is_whole {
            carried.idle = idle_shards::indexes(&last);
        }
        let ClusterFacts { state, index_settings, names, aliases, pipelines, templates, node_info, .. } =
            last;
        let (nodes, indexes) =
            state.optional().map_or((0, 0), |state| (state.nodes.len(), state.routing_table.indices.len()));
        carried.lasting.mappings = last.mappings;
        if !is_whole {
            carried.lasting.repositories = last.repositories;
        }
        if !is_whole && last.is_of_one_state {
            carried.of_state = ClusterFacts {
                state,
                index_settings,
                names,
                aliases,
                pipelines,
                templates,
                ..Default::default()
            };
            if node_info.optional().is_some_and(|all| all.len() == nodes) {
                carried.of_state.node_info = node_info;
            }
        }
        // Once a retry has succeeded, the failure would be judged against aliases that have moved on.
        let is_retrying = last
            .plugins
            .lifecycle
            .optional()
            .is_some_and(|all| all.managed.values().any(ManagedIndex::is_retrying));
        if !is_lifecycle_due && !is_retrying && indexes > FEW_INDEXES {
            carried.lasting.plugins.lifecycle = last.plugins.lifecycle;
        }
        if let Fact::Read(mut sample, _) = last.sample {
            for (id, counters) in searches {
                sample.nodes.entry(id).and_modify(|node| node.counters.extend(counters));
            }
            carried.sample = Some(sample);
        }
        carried
    }

    /// Forgets the sample unless it was taken at a time that `fits`.
    pub fn with_sample_if(self, fits: impl Fn(i64) -> bool) -> Self {
        Self { sample: self.sample.filter(|sample| fits(sample.at)), ..self }
    }
}

/// Reads a fact only if it was not carried over.
pub(super) async fn carried_or<T, Read: Future<Output = Result<T>>>(
    carried: Fact<T>,
    read: impl FnOnce() -> Read,
) -> Fact<T> {
    match carried {
        Fact::Read(..) => carried,
        _ => Box::pin(read()).await.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::triage::facts::plugins::lifecycle::Lifecycle;
    use crate::triage::facts::state::Routing;
    use crate::triage::testing::healthy;

    #[test]
    fn a_lifecycle_is_read_again_while_a_step_is_being_retried() {
        for (status, has_given_up, is_carried) in
            [("completed", false, true), ("failed", false, false), ("failed", true, true)]
        {
            let mut facts = healthy();
            for number in 0..FEW_INDEXES {
                facts
                    .state
                    .edit()
                    .routing_table
                    .indices
                    .insert(format!("more-{number}"), Routing { shards: BTreeMap::new() });
            }
            let mut index = ManagedIndex::default();
            (index.step.step_status, index.action.failed) = (status.to_owned(), has_given_up);
            let managed = BTreeMap::from([("logs-000003".to_owned(), index)]);
            facts.plugins.lifecycle = Fact::whole(Lifecycle { managed, ..Lifecycle::default() });
            let now = facts.gathered_at;
            let carried = Carried::over(facts, BTreeMap::new(), now);
            assert_eq!(carried.lasting.plugins.lifecycle.optional().is_some(), is_carried, "{status}");
        }
    }
}
