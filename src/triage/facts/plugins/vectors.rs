//! The native memory in which the k-NN plugin keeps its graphs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::triage::facts::Fact;
use crate::triage::facts::probe::Probe;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct VectorMemory {
    pub circuit_breaker_triggered: bool,
    /// The keys are the nodes' IDs.
    pub nodes: BTreeMap<String, GraphCache>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct GraphCache {
    /// This is the share of `knn.memory.circuit_breaker.limit` that is in use.
    pub graph_memory_usage_percentage: f64,
    pub cache_capacity_reached: bool,
    pub indices_in_cache: BTreeMap<String, CachedIndex>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CachedIndex {
    pub graph_memory_usage_percentage: f64,
}

pub(super) async fn read(probe: &Probe) -> Fact<VectorMemory> {
    let stats =
        "circuit_breaker_triggered,graph_memory_usage_percentage,cache_capacity_reached,indices_in_cache";
    let reply = probe.get(format!("_plugins/_knn/stats/{stats}?{}", probe.node_timeout())).await;
    Fact::of_plugin(reply).during("Cannot read the statistics of k-NN")
}
