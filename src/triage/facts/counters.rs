//! The counters in a node's statistics. They run from the node's start, so only their growth between
//! two samples says what is happening now.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Counter {
    // The node that a client asked counts each document, and each search, by its status.
    WritesSucceeded,
    WritesRefused,
    WritesBroken,
    SearchesSucceeded,
    SearchesRefused,
    SearchesBroken,
    /// These count every search that is over, and those among them that gave an answer.
    SearchesEnded,
    SearchesCompleted,
    WriteBytesReceived,
    /// This is no counter, but what the node is handling at the moment.
    WriteBytesInFlight,
    IngestedDocuments,
    IngestFailures,
    /// These count requests, whatever became of them.
    SingleUpdates,
    MultipleLookups,
    /// Such a search first asks each shard whether it can match at all.
    PrefilteredSearches,

    // The node that holds a shard counts these.
    /// A request measures a little more here than where it was received.
    WriteBytesAtPrimaries,
    Indexed,
    Deleted,
    /// Lucene refused the document, or its version conflicted.
    IndexFailures,
    TranslogOperations,
    Gets,
    MissingGets,
    Queries,
    Fetches,
    /// Each query, separate fetch and prefilter is one of these, even if it fails at once.
    ShardSearchTasks,

    IndexingPressureRejections,
    BackpressureCancellations,
    AdmissionRejections,
    ScriptCompilationsRefused,
    FielddataEvictions,

    // The node caches these for a second, so each comes with the time at which it was measured.
    ProcessClock,
    CpuMillis,
    JvmClock,
    GcMillis,
    OldCollections,

    /// An earlier capture may have a counter that no check uses any more.
    #[serde(other)]
    Unused,
}

/// masthand's own searches are counted in these, like anyone's.
pub(super) const OF_SEARCHES: [Counter; 9] = [
    Counter::SearchesSucceeded,
    Counter::SearchesRefused,
    Counter::SearchesBroken,
    Counter::PrefilteredSearches,
    Counter::Fetches,
    Counter::ShardSearchTasks,
    Counter::SearchesEnded,
    Counter::SearchesCompleted,
    Counter::Queries,
];

/// Where each counter is in a node's statistics. A counter with several places is their sum.
const PLACES: &[(Counter, &str)] = &[
    (Counter::WritesSucceeded, "indices.status_counter.doc_status.success"),
    (Counter::WritesRefused, "indices.status_counter.doc_status.user_error"),
    (Counter::WritesBroken, "indices.status_counter.doc_status.system_failure"),
    // Before 3.4, documents were counted here, and searches not at all.
    (Counter::WritesSucceeded, "indices.indexing.doc_status.2xx"),
    (Counter::WritesRefused, "indices.indexing.doc_status.4xx"),
    (Counter::WritesBroken, "indices.indexing.doc_status.5xx"),
    (Counter::SearchesSucceeded, "indices.status_counter.search_response_status.success"),
    (Counter::SearchesRefused, "indices.status_counter.search_response_status.user_error"),
    (Counter::SearchesBroken, "indices.status_counter.search_response_status.system_failure"),
    (Counter::PrefilteredSearches, "indices.search.request.can_match.total"),
    (Counter::Fetches, "indices.search.fetch_total"),
    (Counter::ShardSearchTasks, "search_backpressure.search_shard_task.completion_count"),
    (Counter::SingleUpdates, "usage.rest_actions.document_update_action"),
    (Counter::MultipleLookups, "usage.rest_actions.document_mget_action"),
    (Counter::MultipleLookups, "usage.rest_actions.document_multi_term_vectors_action"),
    (Counter::SearchesEnded, "search_backpressure.search_task.completion_count"),
    (Counter::SearchesCompleted, "indices.search.request.took.total"),
    (Counter::WriteBytesReceived, "indexing_pressure.memory.total.coordinating_in_bytes"),
    (Counter::WriteBytesInFlight, "indexing_pressure.memory.current.coordinating_in_bytes"),
    (Counter::WriteBytesAtPrimaries, "indexing_pressure.memory.total.primary_in_bytes"),
    (Counter::IngestedDocuments, "ingest.total.count"),
    (Counter::IngestFailures, "ingest.total.failed"),
    (Counter::Indexed, "indices.indexing.index_total"),
    (Counter::Indexed, "indices.indexing.noop_update_total"),
    (Counter::Deleted, "indices.indexing.delete_total"),
    (Counter::IndexFailures, "indices.indexing.index_failed"),
    (Counter::TranslogOperations, "indices.translog.operations"),
    (Counter::Gets, "indices.get.total"),
    (Counter::MissingGets, "indices.get.missing_total"),
    (Counter::Queries, "indices.search.query_total"),
    (Counter::IndexingPressureRejections, "indexing_pressure.memory.total.coordinating_rejections"),
    (Counter::IndexingPressureRejections, "indexing_pressure.memory.total.primary_rejections"),
    (Counter::IndexingPressureRejections, "indexing_pressure.memory.total.replica_rejections"),
    (Counter::IndexingPressureRejections, "segment_replication_backpressure.total_rejected_requests"),
    (
        Counter::BackpressureCancellations,
        "search_backpressure.search_task.cancellation_stats.cancellation_count",
    ),
    (
        Counter::BackpressureCancellations,
        "search_backpressure.search_shard_task.cancellation_stats.cancellation_count",
    ),
    (Counter::AdmissionRejections, "admission_control.global_cpu_usage.transport.rejection_count.search"),
    (Counter::AdmissionRejections, "admission_control.global_cpu_usage.transport.rejection_count.indexing"),
    (Counter::AdmissionRejections, "admission_control.global_io_usage.transport.rejection_count.search"),
    (Counter::AdmissionRejections, "admission_control.global_io_usage.transport.rejection_count.indexing"),
    (Counter::ScriptCompilationsRefused, "script.compilation_limit_triggered"),
    (Counter::FielddataEvictions, "indices.fielddata.evictions"),
    (Counter::ProcessClock, "process.timestamp"),
    (Counter::CpuMillis, "process.cpu.total_in_millis"),
    (Counter::JvmClock, "jvm.timestamp"),
    (Counter::GcMillis, "jvm.gc.collectors.young.collection_time_in_millis"),
    (Counter::GcMillis, "jvm.gc.collectors.old.collection_time_in_millis"),
    (Counter::OldCollections, "jvm.gc.collectors.old.collection_count"),
];

/// Returns the value at a path such as `jvm.mem`, or null.
pub(super) fn at<'a>(stats: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(stats, |value, name| &value[name])
}

/// Returns the counters that this node's version has.
pub(super) fn extract(stats: &Value) -> BTreeMap<Counter, u64> {
    let mut counters = BTreeMap::new();
    for &(counter, path) in PLACES {
        if let Some(count) = at(stats, path).as_u64() {
            let sum: &mut u64 = counters.entry(counter).or_default();
            *sum = sum.saturating_add(count);
        }
    }
    // A node leaves out a kind of request until it has had one.
    if at(stats, "usage.rest_actions").is_object() {
        for counter in [Counter::SingleUpdates, Counter::MultipleLookups] {
            counters.entry(counter).or_default();
        }
    }
    // Versions before 3.4 leave out a status until they have counted one.
    if at(stats, "indices.indexing.doc_status").is_object() {
        for counter in [Counter::WritesSucceeded, Counter::WritesRefused, Counter::WritesBroken] {
            counters.entry(counter).or_default();
        }
    }
    counters
}
