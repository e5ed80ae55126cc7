//! The checks, by name. `checks/` has what each one does.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, IntoEnumIterator, IntoStaticStr};

use crate::core::error::nearest;

/// Scripts, mutes and stored findings rely on these names. The checks run in this order, in which causes
/// come before their effects, and findings of one severity keep it.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    EnumIter,
    IntoStaticStr,
    Serialize,
    Deserialize,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Check {
    #[default]
    Cluster,
    Blocks,
    UnassignedShards,
    MissingNodes,
    ManagerElections,
    Disk,
    Recoveries,
    Drains,
    ReplicaLag,
    Pipelines,
    Templates,
    DroppedDocuments,
    WriteAliases,
    LostDocuments,
    HiddenDocuments,
    VectorMemory,
    ShardLimit,
    FieldLimit,
    NewFields,
    DocumentLimit,
    SearchContexts,
    FileDescriptors,
    ScriptCompilations,
    LongSearches,
    StuckTasks,
    Heap,
    GarbageCollection,
    Breakers,
    SlowSearches,
    SlowIndexing,
    Cpu,
    Rejections,
    Queues,
    Backpressure,
    FailingWrites,
    FailingSearches,
    Canary,
    PendingTasks,
    ArchivedSettings,
    UnfinishedRuns,
    Certificate,
    Snapshots,
    NodeCertificates,
    Alerts,
    Anomalies,
    BlindSpots,
    Lifecycle,
    SnapshotPolicies,
    UnmanagedIndexes,
    TopQueries,
    Timeline,
    FlappingManager,
    SilentStreams,
    FillingDisks,
    Runbooks,
    Notifications,
    Changes,
    /// This judges whether the checks before it could see.
    Watcher,
    Restarts,
    FailedTasks,
    DanglingIndexes,
    StoppedSeries,
    Rollover,
    DiskForecast,
    Backups,
    Replicas,
    Quorum,
    LeftoverSettings,
    FieldTypes,
    HotSpots,
    Balance,
    ShardCount,
    ShardSize,
    Fielddata,
    DeletedDocuments,
    HeapSize,
    Versions,
    WildcardDeletes,
    /// This is no check. It marks the finding that `masthand test-notify` makes up.
    Test,
}

impl Check {
    pub fn all() -> impl Iterator<Item = Self> {
        Self::iter().filter(|check| *check != Self::Test)
    }

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|check| check.name() == name)
    }

    /// Reads a name as a person typed it. The error names the nearest check, or else all of them.
    pub fn typed(text: &str) -> Result<Self, String> {
        let name = text.trim().to_lowercase().replace('-', "_");
        Self::named(&name).ok_or_else(|| match nearest(&name, Self::all().map(Self::name)) {
            Some(nearest) => format!("there is no check [{name}]. Did you mean [{nearest}]?"),
            None => format!(
                "there is no check [{name}]. The checks are {}",
                Vec::from_iter(Self::all().map(Self::name)).join(", ")
            ),
        })
    }

    /// Whether it only gives advice, or explains what another check finds, so that its gaps cannot hide a fault.
    pub fn only_advises(self) -> bool {
        matches!(
            self,
            Self::UnmanagedIndexes
                | Self::TopQueries
                | Self::Timeline
                | Self::Restarts
                | Self::Templates
                | Self::FailedTasks
                | Self::DanglingIndexes
                | Self::StoppedSeries
                | Self::Rollover
                | Self::DiskForecast
                | Self::Backups
                | Self::Replicas
                | Self::Quorum
                | Self::LeftoverSettings
                | Self::FieldTypes
                | Self::HotSpots
                | Self::Balance
                | Self::ShardCount
                | Self::ShardSize
                | Self::Fielddata
                | Self::DeletedDocuments
                | Self::HeapSize
                | Self::Versions
                | Self::WildcardDeletes
        )
    }

    /// Whether some of its findings are made only in a cluster that is watched.
    pub fn needs_the_watcher(self) -> bool {
        matches!(
            self,
            Self::DroppedDocuments
                | Self::LostDocuments
                | Self::HiddenDocuments
                | Self::NewFields
                | Self::Canary
                | Self::Snapshots
                | Self::FlappingManager
                | Self::SilentStreams
                | Self::FillingDisks
                | Self::Runbooks
                | Self::Notifications
                | Self::Changes
                | Self::Watcher
        )
    }

    /// Whether it finds what clients lose, as opposed to the cause of that.
    pub fn is_a_loss(self) -> bool {
        matches!(
            self,
            Self::Pipelines
                | Self::DroppedDocuments
                | Self::HiddenDocuments
                | Self::LostDocuments
                | Self::FailingWrites
                | Self::FailingSearches
                | Self::SilentStreams
                | Self::Canary
        )
    }

    /// Whether what it finds usually follows from some other fault, whether or not triage can tell which.
    pub fn is_a_symptom(self) -> bool {
        matches!(
            self,
            Self::ReplicaLag
                | Self::HiddenDocuments
                | Self::LongSearches
                | Self::StuckTasks
                | Self::Heap
                | Self::GarbageCollection
                | Self::Breakers
                | Self::SlowSearches
                | Self::SlowIndexing
                | Self::Cpu
                | Self::Rejections
                | Self::Queues
                | Self::Backpressure
                | Self::FailingWrites
                | Self::FailingSearches
                | Self::Canary
                | Self::PendingTasks
                | Self::SilentStreams
        )
    }

    /// Whether it is about what the cluster's own monitoring found, and not about the cluster.
    pub fn is_about_monitoring(self) -> bool {
        matches!(self, Self::Alerts | Self::Anomalies | Self::BlindSpots)
    }
}
