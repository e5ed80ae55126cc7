//! The facts that only a plugin has. A plugin that is not installed has nothing to report.

pub mod alerting;
pub mod certificates;
pub mod detection;
pub mod dry_runs;
pub mod lifecycle;
pub mod log_changes;
pub mod monitor_fields;
pub mod snapshot_policies;
pub mod top_queries;
pub mod vectors;

use alerting::Alerting;
use certificates::NodeCertificates;
use detection::Detection;
use lifecycle::Lifecycle;
use log_changes::LogChanges;
use serde::{Deserialize, Serialize};
use snapshot_policies::SnapshotPolicy;
use top_queries::TopQuery;
use vectors::VectorMemory;

use super::probe::Probe;
use super::{ClusterFacts, Fact, GatherOptions};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PluginFacts {
    pub alerting: Alerting,
    pub detection: Detection,
    /// A capture has none, because they quote documents.
    #[serde(skip)]
    pub log_changes: Fact<Vec<LogChanges>>,
    pub lifecycle: Fact<Lifecycle>,
    pub snapshot_policies: Fact<Vec<SnapshotPolicy>>,
    pub vector_memory: Fact<VectorMemory>,
    pub top_queries: Fact<Vec<TopQuery>>,
    pub certificates: Fact<NodeCertificates>,
}

/// `first` has the facts that the asked node gave by itself.
pub(super) async fn read(
    probe: &Probe,
    first: &ClusterFacts,
    options: &GatherOptions,
    carried: Fact<Lifecycle>,
) -> PluginFacts {
    let now = first.gathered_at;
    let monitoring = async {
        let (alerting, detection) = tokio::join!(
            Box::pin(alerting::read(probe, first, options)),
            Box::pin(detection::read(probe, options.since))
        );
        let mut log_changes = Fact::NotCollected;
        if options.may_quote_documents {
            log_changes = log_changes::read(probe, &alerting, &detection, now, options.deadline).await;
        }
        (alerting, detection, log_changes)
    };
    let (
        (alerting, detection, log_changes),
        lifecycle,
        snapshot_policies,
        vector_memory,
        top_queries,
        certificates,
    ) = tokio::join!(
        Box::pin(monitoring),
        async {
            if carried.optional().is_some() { carried } else { lifecycle::read(probe, &first.state).await }
        },
        snapshot_policies::read(probe),
        vectors::read(probe),
        top_queries::read(probe, options.since, now),
        certificates::read(probe, &first.platform),
    );
    PluginFacts {
        alerting,
        detection,
        log_changes,
        lifecycle,
        snapshot_policies,
        vector_memory,
        top_queries,
        certificates,
    }
}

/// How many nodes a request for statistics did not reach.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeCounts {
    pub failed: usize,
}
