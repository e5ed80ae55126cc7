//! Where the shards are and what is happening to them. This takes a small part of the requests of a whole triage.

use std::time::Duration;

use serde_json::Value;

use super::probe::Probe;
use super::state::require_manager;
use super::{ClusterFacts, Fact, node_info, recoveries, sampling, snapshots};
use crate::cluster::Session;
use crate::core::error::Result;
use crate::expr::json::to_text;

const DEADLINE: Duration = Duration::from_secs(10);

pub struct Layout {
    /// Only the state, the settings, the names, one sample, the nodes and the recoveries are collected.
    pub facts: ClusterFacts,
    pub running_snapshots: Fact<Vec<String>>,
}

impl Layout {
    pub async fn read(session: &Session) -> Self {
        let probe = Probe::new(session, DEADLINE);
        let (first, sample, node_info) = tokio::join!(
            Box::pin(ClusterFacts::read_first(&probe, ClusterFacts::default())),
            Box::pin(sampling::read(&probe)),
            node_info::read(&probe)
        );
        let (recoveries, running) =
            tokio::join!(recoveries::read(&probe, &first.state), read_running_snapshots(&probe, &first));
        let facts = ClusterFacts {
            sample: sample.into(),
            node_info: node_info.into(),
            recoveries: recoveries.into(),
            ..first
        };
        Self { facts, running_snapshots: running.into() }
    }

    /// Adds the repositories and their snapshots.
    pub async fn with_repositories(mut self, session: &Session) -> Self {
        self.facts.repositories =
            snapshots::read(&Probe::new(session, 3 * DEADLINE), self.facts.state.optional(), Vec::new())
                .await
                .into();
        self
    }
}

async fn read_running_snapshots(probe: &Probe, facts: &ClusterFacts) -> Result<Vec<String>> {
    require_manager(facts.state.optional())?;
    let reply: Value = probe.get("_snapshot/_status?filter_path=snapshots.snapshot").await?;
    Ok(reply["snapshots"].as_array().into_iter().flatten().map(|one| to_text(&one["snapshot"])).collect())
}
