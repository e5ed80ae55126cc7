//! One reading of every node's statistics, with those of the shards that it holds.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::counters::{self, Counter, at};
use super::fact::Fact;
use super::probe::Probe;
use super::state;
use crate::cluster::Session;
use crate::core::error::Result;
use crate::time::now_in_millis;

const METRICS: &str = "jvm,os,process,fs,thread_pool,breaker,ingest,script,indexing_pressure,indices";
/// A version that lacks one of these refuses the whole request.
const NEWER_METRICS: &str =
    "search_backpressure,search_pipeline,admission_control,segment_replication_backpressure";
const INDEX_METRICS: &str = "docs,store,indexing,search,get,translog,fielddata";
const OF_NODES: [&str; 25] = [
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
    "indices.status_counter",
    "indices.indexing",
    "indices.search",
    "indices.get",
    "indices.translog",
    "indices.fielddata",
    "indices.shards.*.*.docs",
];
const OF_SHARDS: [&str; 9] = [
    "routing.primary",
    "store.size_in_bytes",
    "indexing.index_total",
    "indexing.index_time_in_millis",
    "indexing.is_throttled",
    "indexing.max_last_index_request_timestamp",
    "search.query_total",
    "search.query_time_in_millis",
    "search.query_failed",
];

#[derive(Clone, Serialize, Deserialize)]
pub struct Sample {
    /// When the reply arrived, in epoch milliseconds.
    pub at: i64,
    /// The keys are the nodes' IDs.
    pub nodes: BTreeMap<String, NodeStats>,
    /// The IDs of the nodes that gave no answer.
    pub silent: Vec<String>,
    /// The cluster manager's term, if the caller may read it.
    pub term: Option<u64>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeStats {
    pub name: String,
    pub roles: BTreeSet<String>,
    pub attributes: BTreeMap<String, String>,
    pub uptime_millis: Option<u64>,
    pub heap_bytes: Option<u64>,
    pub heap_percent: Option<u64>,
    /// The young generation fills and empties all the time, so only the old one shows pressure.
    pub old_generation_bytes: Option<u64>,
    pub memory_bytes: Option<u64>,
    pub swap_bytes: u64,
    pub host_cpu_percent: Option<u64>,
    pub process_cpu_percent: Option<u64>,
    pub open_files: u64,
    pub most_files: Option<u64>,
    /// The fullest data path, which is the one that watermarks are held to.
    pub disk: Option<Disk>,
    pub open_scrolls: u64,
    pub open_pits: u64,
    pub fielddata_bytes: u64,
    /// Whether search backpressure really cancels searches. By default it only counts them.
    pub enforces_backpressure: bool,
    pub counters: BTreeMap<Counter, u64>,
    pub pools: BTreeMap<String, Pool>,
    pub breakers: BTreeMap<String, Breaker>,
    /// Every pipeline of the cluster is listed, used or not. `None` means that the node did not say.
    pub ingest_pipelines: Option<BTreeMap<String, Pipeline>>,
    pub search_pipelines: Option<BTreeSet<String>>,
    pub shards: Vec<ShardStats>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Disk {
    pub free: u64,
    pub total: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Pool {
    pub active: i64,
    pub queue: i64,
    pub rejected: i64,
    pub completed: i64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Breaker {
    /// A negative limit is no limit.
    pub limit_size_in_bytes: i64,
    pub estimated_size_in_bytes: i64,
    pub tripped: i64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Pipeline {
    pub documents: u64,
    pub failed: u64,
    /// Each processor's type and tag, and its failures, including those that the pipeline handled.
    pub processors: Vec<(String, u64)>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ShardStats {
    pub index: String,
    pub shard: u32,
    pub primary: bool,
    pub documents: u64,
    pub deleted_documents: u64,
    pub bytes: u64,
    pub is_throttled: bool,
    /// In epoch milliseconds. Versions of 2.x do not say, and a restart forgets it.
    pub last_write: Option<i64>,
    pub work: ShardWork,
}

/// The counters of one copy of a shard.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ShardWork {
    pub indexed: u64,
    pub index_millis: u64,
    pub queries: u64,
    pub query_millis: u64,
    pub failed_queries: u64,
}

impl Disk {
    pub fn used(self) -> u64 {
        self.total.saturating_sub(self.free)
    }

    pub fn used_share(self) -> f64 {
        self.used() as f64 / self.total as f64
    }
}

impl NodeStats {
    /// `search` and `warm` nodes hold search replicas and searchable snapshots.
    pub fn holds_shards(&self) -> bool {
        self.roles.iter().any(|role| role.starts_with("data") || role == "search" || role == "warm")
    }

    pub fn may_be_manager(&self) -> bool {
        self.roles.contains("cluster_manager") || self.roles.contains("master")
    }
}

impl Sample {
    pub fn shards(&self) -> impl Iterator<Item = &ShardStats> {
        self.nodes.values().flat_map(|node| &node.shards)
    }

    pub fn primaries(&self) -> impl Iterator<Item = &ShardStats> {
        self.shards().filter(|shard| shard.primary)
    }
}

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
}

/// The sections of a shard's statistics share no name, so one struct reads them all.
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
}

impl RawShard {
    fn into_stats(self, index: &str, shard: u32) -> ShardStats {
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
                queries: self.search.query_total,
                query_millis: self.search.query_time_in_millis,
                failed_queries: self.search.query_failed,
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
        }
    }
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
        processors: processors
            .map(|(name, processor)| (name.clone(), processor["stats"]["failed"].as_u64().unwrap_or(0)))
            .collect(),
    }
}

async fn read_stats(probe: &Probe) -> Result<Reply> {
    let of_nodes = OF_NODES.map(|path| format!("nodes.*.{path}")).join(",");
    let of_shards = OF_SHARDS.map(|path| format!("nodes.*.indices.shards.*.*.{path}")).join(",");
    let query = format!("level=shards&{}&filter_path=_nodes,{of_nodes},{of_shards}", probe.node_timeout());
    match probe.get(format!("_nodes/stats/{METRICS},{NEWER_METRICS}/{INDEX_METRICS}?{query}")).await {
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
    let (reply, coordination) = tokio::join!(read_stats(probe), state::read_coordination(probe));
    let Reply { coverage, nodes } = reply?;
    let failures = coverage["failures"].as_array().into_iter().flatten();
    Ok(Sample {
        at: now_in_millis(),
        silent: failures.map(|failure| failure["node_id"].as_str().unwrap_or("unknown").to_owned()).collect(),
        nodes: nodes.into_iter().map(|(id, node)| (id, node.into())).collect(),
        term: coordination.ok().map(|coordination| coordination.term),
    })
}

/// Brings a sample's counters of searches up to now. A window that starts with this sample then leaves
/// out the searches that triage made after it, which would pass for clients' successes or failures.
pub async fn skip_own_searches(session: &Session, deadline: Duration, sample: &mut Sample) -> Result<()> {
    let probe = Probe::new(session, deadline);
    let wanted = "_nodes,nodes.*.indices.status_counter,nodes.*.indices.search,nodes.*.search_backpressure.search_task";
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
