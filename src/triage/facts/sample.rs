//! One reading of every node's statistics, with those of the shards that it holds.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::counters::Counter;

/// masthand puts its own searches in this group, which the shards count apart.
pub const OWN_SEARCHES: &str = "masthand";

#[derive(Clone, Serialize, Deserialize)]
pub struct Sample {
    /// When the reply arrived, in epoch milliseconds.
    pub at: i64,
    /// The shards' statistics are this many milliseconds younger, if they were read apart from the nodes'.
    #[serde(skip)]
    pub delay_of_shards: i64,
    /// The keys are the nodes' IDs.
    pub nodes: BTreeMap<String, NodeStats>,
    /// The IDs of the nodes that gave no statistics.
    pub silent: Vec<String>,
    /// These are the silent nodes that did answer a simpler question, and so are only slow.
    #[serde(default)]
    pub slow: Vec<String>,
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
    /// This is the work of all its shards, whether or not they are listed.
    #[serde(skip)]
    pub work: Option<ShardWork>,
    /// The bytes that the node has passed on to each index. Only shard indexing pressure counts them.
    pub arrived_bytes: BTreeMap<String, u64>,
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
    pub processors: Vec<ProcessorStats>,
}

/// Earlier captures have only the first two fields, as a list.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ProcessorStats {
    /// This is its type and its tag.
    pub name: String,
    /// These include the failures that the pipeline handled.
    pub failed: u64,
    /// A processor with a condition counts only the documents that meet it.
    pub documents: u64,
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

/// The counters of one copy of a shard. Those of queries leave out masthand's own.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ShardWork {
    pub indexed: u64,
    pub index_millis: u64,
    pub queries: u64,
    pub query_millis: u64,
    pub failed_queries: u64,
    pub deleted: u64,
    /// Most of these are version conflicts.
    pub failed_writes: u64,
    pub lookups: u64,
    pub missed_lookups: u64,
    /// These are the refreshes that searches can see.
    pub refreshes: u64,
    pub translog_bytes: u64,
}

impl ShardWork {
    pub fn since(self, earlier: Self) -> Self {
        self.combine(earlier, u64::saturating_sub)
    }

    pub fn plus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }

    fn combine(self, other: Self, operation: fn(u64, u64) -> u64) -> Self {
        Self {
            indexed: operation(self.indexed, other.indexed),
            index_millis: operation(self.index_millis, other.index_millis),
            queries: operation(self.queries, other.queries),
            query_millis: operation(self.query_millis, other.query_millis),
            failed_queries: operation(self.failed_queries, other.failed_queries),
            deleted: operation(self.deleted, other.deleted),
            failed_writes: operation(self.failed_writes, other.failed_writes),
            lookups: operation(self.lookups, other.lookups),
            missed_lookups: operation(self.missed_lookups, other.missed_lookups),
            refreshes: operation(self.refreshes, other.refreshes),
            translog_bytes: operation(self.translog_bytes, other.translog_bytes),
        }
    }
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
    /// Returns the IDs of the nodes that answered nothing at all.
    pub fn unresponsive(&self) -> impl Iterator<Item = &String> {
        self.silent.iter().filter(|id| !self.slow.contains(id))
    }

    pub fn shards(&self) -> impl Iterator<Item = &ShardStats> {
        self.nodes.values().flat_map(|node| &node.shards)
    }

    pub fn primaries(&self) -> impl Iterator<Item = &ShardStats> {
        self.shards().filter(|shard| shard.primary)
    }
}
