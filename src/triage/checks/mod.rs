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
use super::report::{ReportBuilder, Scope};
use crate::core::error::Result;

/// A check that fails is listed as not checked, and keeps whatever it found before.
type Run = fn(&Case, &mut ReportBuilder) -> Result<()>;

pub struct Check {
    /// Scripts and mutes rely on this name.
    pub name: &'static str,
    pub scope: Scope,
    pub run: Run,
}

impl Check {
    const fn for_faults(name: &'static str, run: Run) -> Self {
        Self { name, scope: Scope::Faults, run }
    }

    const fn for_risks(name: &'static str, run: Run) -> Self {
        Self { name, scope: Scope::Risks, run }
    }
}

/// Causes come before their effects, which is also the order of findings of one severity.
const FAULTS: &[Check] = &[
    Check::for_faults("cluster", membership::availability),
    Check::for_faults("blocks", blocks::check),
    Check::for_faults("unassigned_shards", unassigned::check),
    Check::for_faults("missing_nodes", membership::missing_voters),
    Check::for_faults("manager_elections", membership::elections),
    Check::for_faults("disk", disk::watermarks),
    Check::for_faults("recoveries", recoveries::stuck),
    Check::for_faults("replica_lag", recoveries::replica_lag),
    Check::for_faults("pipelines", write_path::pipelines),
    Check::for_faults("write_aliases", write_path::aliases),
    Check::for_faults("vector_memory", plugins::vectors::check),
    Check::for_faults("shard_limit", limits::shards),
    Check::for_faults("field_limit", limits::fields),
    Check::for_faults("document_limit", limits::documents),
    Check::for_faults("search_contexts", limits::search_contexts),
    Check::for_faults("file_descriptors", limits::file_descriptors),
    Check::for_faults("script_compilations", limits::script_compilations),
    Check::for_faults("long_searches", tasks::long_searches),
    Check::for_faults("stuck_tasks", tasks::stuck),
    Check::for_faults("heap", memory::heap),
    Check::for_faults("garbage_collection", memory::garbage_collection),
    Check::for_faults("breakers", memory::breakers),
    Check::for_faults("slow_searches", latency::searches),
    Check::for_faults("slow_indexing", latency::indexing),
    Check::for_faults("cpu", cpu::saturation),
    Check::for_faults("rejections", overload::rejections),
    Check::for_faults("queues", overload::queues),
    Check::for_faults("backpressure", overload::backpressure),
    Check::for_faults("failing_writes", writes::check),
    Check::for_faults("failing_searches", searches::check),
    Check::for_faults("pending_tasks", tasks::pending),
    Check::for_faults("archived_settings", settings::archived),
    Check::for_faults("certificate", certificate::check),
    Check::for_faults("snapshots", backups::failures),
];

/// These find something only in a cluster that is watched. The last one judges all the checks before it.
const OF_THE_WATCHER: &[Check] = &[
    Check::for_faults("flapping_manager", trends::flapping_manager),
    Check::for_faults("silent_streams", trends::silent_streams),
    Check::for_faults("filling_disks", trends::filling_disks),
    Check::for_faults("runbooks", watcher::runbooks),
    Check::for_faults("notifications", watcher::notifications),
    Check::for_faults("changes", watcher::changes),
    Check::for_faults("watcher", watcher::itself),
];

/// The most pressing advice comes first.
const RISKS: &[Check] = &[
    Check::for_risks("restarts", membership::restarts),
    Check::for_risks("stopped_series", series::stopped),
    Check::for_risks("rollover", series::rollover),
    Check::for_risks("disk_forecast", disk::forecast),
    Check::for_risks("backups", backups::age),
    Check::for_risks("replicas", layout::replicas),
    Check::for_risks("quorum", membership::quorum),
    Check::for_risks("leftover_settings", settings::leftovers),
    Check::for_risks("field_types", series::field_types),
    Check::for_risks("hot_spots", cpu::hot_spots),
    Check::for_risks("balance", layout::balance),
    Check::for_risks("shard_count", layout::shard_count),
    Check::for_risks("shard_size", layout::shard_size),
    Check::for_risks("fielddata", hygiene::fielddata),
    Check::for_risks("deleted_documents", hygiene::deleted_documents),
    Check::for_risks("heap_size", hygiene::heap_size),
    Check::for_risks("versions", upgrade::mixed_versions),
    Check::for_risks("upgrade", upgrade::blockers),
    Check::for_risks("wildcard_deletes", settings::wildcard_deletes),
];

pub fn all() -> impl Iterator<Item = &'static Check> {
    FAULTS.iter().chain(plugins::CHECKS).chain(OF_THE_WATCHER).chain(RISKS)
}

pub fn names() -> impl Iterator<Item = &'static str> {
    all().map(|check| check.name)
}
