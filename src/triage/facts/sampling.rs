//! Takes samples of the nodes' statistics.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use serde_with::{As, FromInto, Same};

use super::counters::{self, Counter, at};
use super::fact::Fact;
use super::probe::Probe;
use super::sample::{Breaker, Disk, NodeStats, OWN_SEARCHES, Pipeline, Pool, ProcessorStats, Sample};
use super::shard_stats::{INDEX_METRICS, OF_SHARDS, OfNode, RawShard};
use super::state;
use crate::cluster::Session;
use crate::core::error::Result;
use crate::time::now_in_millis;

const METRICS: &str = "jvm,os,process,fs,thread_pool,breaker,ingest,script,indexing_pressure,indices";
/// A version that lacks one of these refuses the whole request.
const NEWER_METRICS: &str = "search_backpressure,search_pipeline,admission_control,segment_replication_backpressure,shard_indexing_pressure";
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
    "shard_indexing_pressure.stats.*.memory.*.coordinating_in_bytes",
    "indices.status_counter",
    "indices.indexing",
    "indices.search",
    "indices.get",
    "indices.translog",
    "indices.fielddata",
    "indices.shards.*.*.docs",
];
#[derive(Deserialize)]
struct Reply {
    #[serde(rename = "_nodes")]
    coverage: Value,
    /// Each node's tree of JSON is dropped as soon as it is read, because hundreds of them take tens of megabytes.
    #[serde(default, with = "As::<BTreeMap<Same, FromInto<RawNode>>>")]
    nodes: BTreeMap<String, NodeStats>,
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
    shards: OfNode,
    #[serde(flatten)]
    rest: serde_json::Map<String, Value>,
}

impl From<RawNode> for NodeStats {
    fn from(node: RawNode) -> Self {
        let mut stats = Value::Object(node.rest);
        stats["indices"] = Value::Object(node.indices.rest);
        let number = |path| at(&stats, path).as_u64();
        let positive = |path| number(path).filter(|number| *number > 0);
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
            shards: node.indices.shards.0,
            work: RawShard::deserialize(&stats["indices"]).ok().map(|all| all.into_stats("", 0).work),
            arrived_bytes: arrived_bytes(&stats["shard_indexing_pressure"]["stats"]),
        }
    }
}

/// The keys of `by_shard` are such as `[orders][0]`.
fn arrived_bytes(by_shard: &Value) -> BTreeMap<String, u64> {
    let mut by_index: BTreeMap<String, u64> = BTreeMap::new();
    for (shard, stats) in members(by_shard) {
        if let Some((index, _)) = shard.strip_prefix('[').and_then(|rest| rest.rsplit_once("][")) {
            let bytes = |of: &str| stats["memory"][of]["coordinating_in_bytes"].as_u64().unwrap_or(0);
            // What still waits in a busy node's queue has not been stored yet, and is not lost either.
            let sum = by_index.entry(index.to_owned()).or_default();
            *sum = sum.saturating_add(bytes("total").saturating_sub(bytes("current")));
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

async fn read_stats(probe: &Probe, level: &str, node_timeout: &str) -> Result<Reply> {
    let of_nodes = OF_NODES.map(|path| format!("nodes.*.{path}")).join(",");
    let of_shards = OF_SHARDS.map(|path| format!("nodes.*.indices.shards.*.*.{path}")).join(",");
    let query = format!(
        "level={level}&groups={OWN_SEARCHES}&{node_timeout}&filter_path=_nodes,{of_nodes},{of_shards}"
    );
    match probe
        .get_large(format!("_nodes/stats/{METRICS},{NEWER_METRICS}/{INDEX_METRICS}?include_all=true&{query}"))
        .await
    {
        Err(error) if error.status == http::StatusCode::BAD_REQUEST => {
            probe.get_large(format!("_nodes/stats/{METRICS}/{INDEX_METRICS}?{query}")).await
        }
        reply => reply,
    }
}

/// Reads only what the nodes have of heap, disk and CPU, which costs far less than a whole sample.
pub(super) async fn read_resources(probe: &Probe) -> Result<BTreeMap<String, NodeStats>> {
    let Reply { nodes, .. } = probe.get(format!("_nodes/stats/jvm,fs,os?{}", probe.node_timeout())).await?;
    Ok(nodes)
}

pub(super) async fn read(probe: &Probe) -> Result<Sample> {
    read_at(probe, "shards").await
}

/// The sample's nodes have no shards.
pub(super) async fn read_nodes_alone(probe: &Probe) -> Result<Sample> {
    read_at(probe, "node").await
}

async fn read_at(probe: &Probe, level: &str) -> Result<Sample> {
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
        (usage, read_stats(probe, level, &probe.node_timeout_of(share)).await)
    };
    let ((usage, reply), coordination) = tokio::join!(usage_then_stats, state::read_coordination(probe));
    let Reply { coverage, mut nodes } = reply?;
    // Without these counts, more failures count as real, and none as harmless.
    for (id, own) in usage.iter().flat_map(|usage| members(&usage["nodes"])) {
        if let Some(node) = nodes.get_mut(id) {
            node.counters.extend(counters::extract(&json!({"usage": own})));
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
        delay_of_shards: 0,
        slow: silent.iter().filter(has_answered).filter(has_timed_out).cloned().collect(),
        silent,
        nodes,
        term: coordination.ok().map(|coordination| coordination.term),
    })
}

/// `coverage` is a reply's `_nodes`.
fn failed_nodes(coverage: &Value) -> Vec<String> {
    let failures = coverage["failures"].as_array().into_iter().flatten();
    failures.map(|failure| failure["node_id"].as_str().unwrap_or("unknown").to_owned()).collect()
}

/// Returns each node's counters of searches as they are now. A window that starts with these leaves
/// out the searches that triage has made, which would pass for clients' successes or failures.
pub async fn read_searches(
    session: &Session,
    deadline: Duration,
) -> Result<BTreeMap<String, BTreeMap<Counter, u64>>> {
    let probe = Probe::new(session, deadline);
    let wanted = "_nodes,nodes.*.indices.status_counter,nodes.*.indices.search,nodes.*.search_backpressure.*.completion_count";
    let target = format!(
        "_nodes/stats/indices,search_backpressure/search?{}&filter_path={wanted}",
        probe.node_timeout()
    );
    let mut by_node = BTreeMap::new();
    for (id, node) in probe.get::<Reply>(target).await?.nodes {
        let mut counters = node.counters;
        counters.retain(|counter, _| counters::OF_SEARCHES.contains(counter));
        by_node.insert(id, counters);
    }
    Ok(by_node)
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
