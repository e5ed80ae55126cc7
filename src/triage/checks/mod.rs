//! The checks. Each is a pure function of the facts, and opens by naming those that it requires.

mod backups;
mod blocks;
mod certificate;
mod cpu;
pub(super) mod disk;
mod hygiene;
mod latency;
mod layout;
mod leftovers;
mod limits;
mod membership;
mod memory;
mod overload;
mod pipelines;
mod plugins;
mod recoveries;
mod room;
pub(super) mod routine;
mod searches;
mod series;
mod settings;
pub(super) mod streams;
mod tasks;
mod templates;
#[cfg(test)]
mod tests;
pub mod top_clients;
pub mod trends;
mod unassigned;
mod versions;
mod watcher;
mod write_aliases;
pub mod writes;

use super::case::Case;
use super::check::Check;
use super::report::ReportBuilder;
use crate::core::error::Result;

/// A check that fails is listed as not checked, and keeps whatever it found before.
pub fn run(check: Check, case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let run = match check {
        Check::Cluster => membership::availability,
        Check::Blocks => blocks::check,
        Check::UnassignedShards => unassigned::check,
        Check::MissingNodes => membership::missing_voters,
        Check::ManagerElections => membership::elections,
        Check::Disk => room::check,
        Check::Recoveries => recoveries::stuck,
        Check::Drains => routine::drains,
        Check::ReplicaLag => recoveries::replica_lag,
        Check::Pipelines => pipelines::check,
        Check::DroppedDocuments => streams::dropped::check,
        Check::WriteAliases => write_aliases::check,
        Check::LostDocuments => streams::lost::check,
        Check::HiddenDocuments => streams::hidden::check,
        Check::VectorMemory => plugins::vectors::check,
        Check::ShardLimit => limits::shards,
        Check::FieldLimit => limits::fields,
        Check::NewFields => streams::sources::new_fields,
        Check::DocumentLimit => limits::documents,
        Check::SearchContexts => limits::search_contexts,
        Check::FileDescriptors => limits::file_descriptors,
        Check::ScriptCompilations => limits::script_compilations,
        Check::LongSearches => tasks::long_searches,
        Check::StuckTasks => tasks::stuck,
        Check::Heap => memory::heap,
        Check::GarbageCollection => memory::garbage_collection,
        Check::Breakers => memory::breakers,
        Check::SlowSearches => latency::searches,
        Check::SlowIndexing => latency::indexing,
        Check::Cpu => cpu::saturation,
        Check::Rejections => overload::rejections,
        Check::Queues => overload::queues,
        Check::Backpressure => overload::backpressure,
        Check::FailingWrites => writes::check,
        Check::FailingSearches => searches::check,
        Check::Canary => watcher::canary,
        Check::PendingTasks => tasks::pending,
        Check::ArchivedSettings => settings::archived,
        Check::UnfinishedRuns => leftovers::unfinished_runs,
        Check::Certificate => certificate::check,
        Check::Snapshots => backups::failures,
        Check::NodeCertificates => plugins::certificates::check,
        Check::Alerts => plugins::alerts::check,
        Check::Anomalies => plugins::anomalies::check,
        Check::BlindSpots => plugins::blind_spots::check,
        Check::Lifecycle => plugins::lifecycle::check,
        Check::SnapshotPolicies => plugins::snapshot_policies::check,
        Check::UnmanagedIndexes => plugins::lifecycle::unmanaged,
        Check::TopQueries => plugins::top_queries::check,
        Check::Timeline => plugins::timeline::check,
        Check::FlappingManager => trends::flapping_manager,
        Check::SilentStreams => streams::sources::silences,
        Check::FillingDisks => trends::filling_disks,
        Check::Runbooks => watcher::runbooks,
        Check::Notifications => watcher::notifications,
        Check::Changes => watcher::changes,
        Check::Watcher => watcher::itself,
        Check::Restarts => membership::restarts,
        Check::Templates => templates::check,
        Check::FailedTasks => leftovers::failed_tasks,
        Check::DanglingIndexes => leftovers::dangling_indexes,
        Check::StoppedSeries => series::stopped,
        Check::Rollover => series::rollover,
        Check::DiskForecast => disk::forecast,
        Check::Backups => backups::age,
        Check::Replicas => layout::replicas,
        Check::Quorum => membership::quorum,
        Check::LeftoverSettings => settings::leftovers,
        Check::FieldTypes => series::field_types,
        Check::HotSpots => cpu::hot_spots,
        Check::Balance => layout::balance,
        Check::ShardCount => layout::shard_count,
        Check::ShardSize => layout::shard_size,
        Check::Fielddata => hygiene::fielddata,
        Check::DeletedDocuments => hygiene::deleted_documents,
        Check::HeapSize => hygiene::heap_size,
        Check::Versions => versions::mixed_versions,
        Check::WildcardDeletes => settings::wildcard_deletes,
        Check::Test => return Ok(()),
    };
    run(case, report)
}
