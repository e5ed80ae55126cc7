//! The checks. Each is a pure function of the facts, and opens by naming those that it requires.

mod backups;
mod blocks;
mod certificate;
mod cpu;
pub(super) mod disk;
mod hygiene;
mod latency;
mod layout;
mod limits;
mod membership;
mod memory;
mod overload;
mod plugins;
mod recoveries;
mod searches;
mod series;
mod settings;
mod tasks;
#[cfg(test)]
mod tests;
pub mod trends;
mod unassigned;
mod upgrade;
mod watcher;
mod write_path;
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
        Check::Disk => disk::watermarks,
        Check::Recoveries => recoveries::stuck,
        Check::ReplicaLag => recoveries::replica_lag,
        Check::Pipelines => write_path::pipelines,
        Check::WriteAliases => write_path::aliases,
        Check::VectorMemory => plugins::vectors::check,
        Check::ShardLimit => limits::shards,
        Check::FieldLimit => limits::fields,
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
        Check::PendingTasks => tasks::pending,
        Check::ArchivedSettings => settings::archived,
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
        Check::SilentStreams => trends::silent_streams,
        Check::FillingDisks => trends::filling_disks,
        Check::Runbooks => watcher::runbooks,
        Check::Notifications => watcher::notifications,
        Check::Changes => watcher::changes,
        Check::Watcher => watcher::itself,
        Check::Restarts => membership::restarts,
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
        Check::Versions => upgrade::mixed_versions,
        Check::Upgrade => upgrade::blockers,
        Check::WildcardDeletes => settings::wildcard_deletes,
        Check::Test => return Ok(()),
    };
    run(case, report)
}
