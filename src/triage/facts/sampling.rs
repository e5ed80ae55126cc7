//! Takes samples of the nodes' statistics.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::counters::{self, at};
use super::fact::Fact;
use super::probe::Probe;
use super::sample::{
    Breaker, Disk, NodeStats, OWN_SEARCHES, Pipeline, Pool, ProcessorStats, Sample, ShardStats, ShardWork,
};
use super::state;
use crate::cluster::Session;
use crate::core::error::Result;
use crate::time::now_in_millis;

const METRICS: &str = "jvm,os,process,fs,thread_pool,breaker,ingest,script,indexing_pressure,indices";
/// A version that lacks one of these refuses the whole request.
const NEWER_METRICS: &str = "search_backpressure,search_pipeline,admission_control,segment_replication_backpressure,shard_indexing_pressure";
const INDEX_METRICS: &str = "docs,store,indexing,search,get,translog,fielddata,refresh";
const OF_NODES: [&str; 26] = [
    "name",
    "roles",
    "attributes",
    "jvm",
    "os",
    "process",
    "fs.total",
    "fs.data",
    "thread_pool",
    "breakers",
    "ingest",
    "script",
    "indexing_pressure",
    "search_backpressure",
    "search_pipeline.total_request",
    "search_pipeline.pipelines.*.request",
    "admission_control",
    "segment_replication_backpressure",
    "shard_indexing_pressure.stats.*.memory.total.coordinating_in_bytes",
    "indices.status_counter",
    "indices.indexing",
    "indices.search",
    "indices.get",
    "indices.translog",
    "indices.fielddata",
    "indices.shards.*.*.docs",
];
const OF_SHARDS: [&str; 13] = [
    "routing.primary",
    "store.size_in_bytes",
    "indexing.index_t*",
    "indexing.index_failed",
    "indexing.delete_total",
    "indexing.is_throttled",
    "indexing.max_last_index_request_timestamp",
    "search.query_t*",
    "search.query_failed",
    "search.groups.*.query_*",
    "get.*total",
    "refresh.external_total",
    "translog.size_in_bytes",
];

#[derive(Deserialize)]
struct Reply {
    #[serde(rename = "_nodes")]
    coverage: Value,
    #[serde(default)]
    nodes: BTreeMap<String, RawNode>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RawNode {
    name: String,
    roles: BTreeSet<String>,
    attributes: BTreeMap<String, String>,
    thread_pool: BTreeMap<String, Pool>,
    breakers: BTreeMap<String, Breaker>,
    indices: RawIndices,
    #[serde(flatten)]
    rest: serde_json::Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RawIndices {
    /// Each index has a list of objects, whose one key is the shard's number.
    shards: BTreeMap<String, Vec<BTreeMap<u32, RawShard>>>,
    #[serde(flatten)]
    rest: serde_json::Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RawShard {
    routing: RawSection,
    docs: RawSection,
    store: RawSection,
    indexing: RawSection,
    search: RawSection,
    get: RawSection,
    refresh: RawSection,
    translog: RawSection,
}

/// One struct reads each section of a shard's statistics.
#[derive(Default, Deserialize)]
#[serde(default)]
struct RawSection {
    primary: bool,
    count: u64,
    deleted: u64,
    size_in_bytes: u64,
    index_total: u64,
    index_time_in_millis: u64,
    is_throttled: bool,
    max_last_index_request_timestamp: i64,
    query_total: u64,
    query_time_in_millis: u64,
    query_failed: u64,
    groups: BTreeMap<String, RawSection>,
    index_failed: u64,
    delete_total: u64,
    total: u64,
    missing_total: u64,
    external_total: u64,
}

impl RawShard {
    fn into_stats(mut self, index: &str, shard: u32) -> ShardStats {
        let own = self.search.groups.remove(OWN_SEARCHES).unwrap_or_default();
        ShardStats {
            index: index.to_owned(),
            shard,
            primary: self.routing.primary,
            documents: self.docs.count,
            deleted_documents: self.docs.deleted,
            bytes: self.store.size_in_bytes,
            is_throttled: self.indexing.is_throttled,
            last_write: Some(self.indexing.max_last_index_request_timestamp).filter(|time| *time > 0),
            work: ShardWork {
                indexed: self.indexing.index_total,
                index_millis: self.indexing.index_time_in_millis,
                queries: self.search.query_total.saturating_sub(own.query_total),
                query_millis: self.search.query_time_in_millis.saturating_sub(own.query_time_in_millis),
                failed_queries: self.search.query_failed.saturating_sub(own.query_failed),
                deleted: self.indexing.delete_total,
                failed_writes: self.indexing.index_failed,
                lookups: self.get.total,
                missed_lookups: self.get.missing_total,
                refreshes: self.refresh.external_total,
                translog_bytes: self.translog.size_in_bytes,
            },
        }
    }
}

impl From<RawNode> for NodeStats {
    fn from(node: RawNode) -> Self {
        let mut stats = Value::Object(node.rest);
        stats["indices"] = Value::Object(node.indices.rest);
        let number = |path| at(&stats, path).as_u64();
        let positive = |path| number(path).filter(|number| *number > 0);
        let mut shards = Vec::new();
        for (index, copies) in node.indices.shards {
            shards
                .extend(copies.into_iter().flatten().map(|(number, shard)| shard.into_stats(&index, number)));
        }
        Self {
            disk: fullest_disk(&stats["fs"], node.roles.contains("data")),
            name: node.name,
            roles: node.roles,
            // Remote stores keep their repositories' settings among the attributes.
            attributes: node
                .attributes
                .into_iter()
                .filter(|(name, _)| !name.contains("repository"))
                .collect(),
            uptime_millis: number("jvm.uptime_in_millis"),
            heap_bytes: positive("jvm.mem.heap_max_in_bytes"),
            heap_percent: number("jvm.mem.heap_used_percent"),
            old_generation_bytes: number("jvm.mem.pools.old.used_in_bytes"),
            memory_bytes: positive("os.mem.total_in_bytes"),
            swap_bytes: number("os.swap.total_in_bytes").unwrap_or(0),
            host_cpu_percent: number("os.cpu.percent"),
            process_cpu_percent: number("process.cpu.percent"),
            open_files: number("process.open_file_descriptors").unwrap_or(0),
            most_files: positive("process.max_file_descriptors"),
            open_scrolls: number("indices.search.scroll_current").unwrap_or(0),
            open_pits: number("indices.search.point_in_time_current").unwrap_or(0),
            fielddata_bytes: number("indices.fielddata.memory_size_in_bytes").unwrap_or(0),
            enforces_backpressure: stats["search_backpressure"]["mode"] == "enforced",
            counters: counters::extract(&stats),
            pools: node.thread_pool,
            breakers: node.breakers,
            ingest_pipelines: stats.get("ingest").map(|ingest| {
                members(&ingest["pipelines"])
                    .map(|(name, pipeline)| (name.clone(), read_pipeline(pipeline)))
                    .collect()
            }),
            search_pipelines: stats
                .get("search_pipeline")
                .map(|all| members(&all["pipelines"]).map(|(name, _)| name.clone()).collect()),
            shards,
            arrived_bytes: arrived_bytes(&stats["shard_indexing_pressure"]["stats"]),
        }
    }
}

/// The keys of `by_shard` are such as `[orders][0]`.
fn arrived_bytes(by_shard: &Value) -> BTreeMap<String, u64> {
    let mut by_index: BTreeMap<String, u64> = BTreeMap::new();
    for (shard, stats) in members(by_shard) {
        if let Some((index, _)) = shard.strip_prefix('[').and_then(|rest| rest.rsplit_once("][")) {
            let sum = by_index.entry(index.to_owned()).or_default();
            *sum = sum.saturating_add(at(stats, "memory.total.coordinating_in_bytes").as_u64().unwrap_or(0));
        }
    }
    by_index
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// Returns the disk that the watermarks are judged on, from the `fs` of a node's statistics.
fn fullest_disk(fs: &Value, has_data_role: bool) -> Option<Disk> {
    let disk = |path: &Value| {
        let bytes = |name: &str| path[name].as_u64();
        let mut free = bytes("available_in_bytes")?;
        // A search node of 2.x sets most of its disk aside for its file cache, and counts all of that
        // as taken. A warm node of 3.x reports how much remote data it can address instead.
        if !has_data_role && path["type"] != "warm" {
            let cache = bytes("cache_reserved_in_bytes").unwrap_or(0);
            free = free.saturating_add(cache.saturating_sub(bytes("cache_utilized").unwrap_or(0)));
        }
        Some(Disk { free, total: bytes("total_in_bytes").filter(|total| *total > 0)? })
    };
    fs["data"].as_array().into_iter().flatten().filter_map(disk).min().or_else(|| disk(&fs["total"]))
}

fn read_pipeline(pipeline: &Value) -> Pipeline {
    let processors = pipeline["processors"].as_array().into_iter().flatten().flat_map(members);
    Pipeline {
        documents: pipeline["count"].as_u64().unwrap_or(0),
        failed: pipeline["failed"].as_u64().unwrap_or(0),
        processors: processors.map(read_processor).collect(),
    }
}

fn read_processor((name, processor): (&String, &Value)) -> ProcessorStats {
    let count = |name: &str| processor["stats"][name].as_u64().unwrap_or(0);
    ProcessorStats { name: name.clone(), failed: count("failed"), documents: count("count") }
}

async fn read_stats(probe: &Probe, node_timeout: &str) -> Result<Reply> {
    let of_nodes = OF_NODES.map(|path| format!("nodes.*.{path}")).join(",");
    let of_shards = OF_SHARDS.map(|path| format!("nodes.*.indices.shards.*.*.{path}")).join(",");
    let query = format!(
        "level=shards&groups={OWN_SEARCHES}&{node_timeout}&filter_path=_nodes,{of_nodes},{of_shards}"
    );
    match probe
        .get(format!("_nodes/stats/{METRICS},{NEWER_METRICS}/{INDEX_METRICS}?include_all=true&{query}"))
        .await
    {
        Err(error) if error.status == http::StatusCode::BAD_REQUEST => {
            probe.get(format!("_nodes/stats/{METRICS}/{INDEX_METRICS}?{query}")).await
        }
        reply => reply,
    }
}

/// Reads only what the nodes have of heap, disk and CPU, which costs far less than a whole sample.
pub(super) async fn read_resources(probe: &Probe) -> Result<BTreeMap<String, NodeStats>> {
    let Reply { nodes, .. } = probe.get(format!("_nodes/stats/jvm,fs,os?{}", probe.node_timeout())).await?;
    Ok(nodes.into_iter().map(|(id, node)| (id, node.into())).collect())
}

pub(super) async fn read(probe: &Probe) -> Result<Sample> {
    let usage_then_stats = async {
        let target = format!(
            "_nodes/usage/rest_actions?{}&filter_path=_nodes,nodes.*.rest_actions",
            probe.node_timeout_of(0.1)
        );
        let usage = probe.get::<Value>(target).await;
        // Statistics can take a busy node seconds, which are worth waiting for unless some node is frozen.
        let share = match &usage {
            Ok(usage) if usage["_nodes"]["failed"] == 0 => 0.4,
            Ok(_) => 0.1,
            Err(_) => 0.2,
        };
        (usage, read_stats(probe, &probe.node_timeout_of(share)).await)
    };
    let ((usage, reply), coordination) = tokio::join!(usage_then_stats, state::read_coordination(probe));
    let Reply { coverage, mut nodes } = reply?;
    // Without these counts, more failures count as real, and none as harmless.
    for (id, own) in usage.iter().flat_map(|usage| members(&usage["nodes"])) {
        if let Some(node) = nodes.get_mut(id) {
            node.rest.insert("usage".to_owned(), own.clone());
        }
    }
    let silent = failed_nodes(&coverage);
    let has_answered = |id: &&String| {
        usage
            .as_ref()
            .is_ok_and(|usage| usage["_nodes"].is_object() && !failed_nodes(&usage["_nodes"]).contains(id))
    };
    // A node that is shutting down fails at once, and is not slow.
    let has_timed_out = |id: &&String| {
        let mut failures = coverage["failures"].as_array().into_iter().flatten();
        failures.any(|failure| {
            failure["node_id"] == **id
                && failure["caused_by"]["type"] == "receive_timeout_transport_exception"
        })
    };
    Ok(Sample {
        at: now_in_millis(),
        slow: silent.iter().filter(has_answered).filter(has_timed_out).cloned().collect(),
        silent,
        nodes: nodes.into_iter().map(|(id, node)| (id, node.into())).collect(),
        term: coordination.ok().map(|coordination| coordination.term),
    })
}

/// `coverage` is a reply's `_nodes`.
fn failed_nodes(coverage: &Value) -> Vec<String> {
    let failures = coverage["failures"].as_array().into_iter().flatten();
    failures.map(|failure| failure["node_id"].as_str().unwrap_or("unknown").to_owned()).collect()
}

/// Brings a sample's counters of searches up to now. A window that starts with this sample then leaves
/// out the searches that triage made after it, which would pass for clients' successes or failures.
pub async fn skip_own_searches(session: &Session, deadline: Duration, sample: &mut Sample) -> Result<()> {
    let probe = Probe::new(session, deadline);
    let wanted = "_nodes,nodes.*.indices.status_counter,nodes.*.indices.search,nodes.*.search_backpressure.*.completion_count";
    let target = format!(
        "_nodes/stats/indices,search_backpressure/search?{}&filter_path={wanted}",
        probe.node_timeout()
    );
    for (id, node) in probe.get::<Reply>(target).await?.nodes {
        let Some(earlier) = sample.nodes.get_mut(&id) else { continue };
        let counters = NodeStats::from(node).counters.into_iter();
        earlier.counters.extend(counters.filter(|(counter, _)| counters::OF_SEARCHES.contains(counter)));
    }
    Ok(())
}

/// Returns the earlier sample and the latest. If only one could be read, it counts as the latest.
pub(super) async fn read_twice(probe: &Probe, window: Duration) -> (Fact<Sample>, Fact<Sample>) {
    let first = match read(probe).await {
        Ok(first) => first,
        Err(error) => return (Fact::Failed(error.clone()), Fact::Failed(error)),
    };
    let second = probe.in_time(async {
        tokio::time::sleep(window).await;
        read(probe).await
    });
    match second.await {
        Ok(second) => (Fact::whole(first), Fact::whole(second)),
        Err(error) => (Fact::Failed(error), Fact::whole(first)),
    }
}
