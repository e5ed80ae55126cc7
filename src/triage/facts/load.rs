//! The nodes' disks, heaps, thread pools and breakers. Counters run from a node's start, so only a
//! second reading shows what is happening now.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;

use super::Probe;
use crate::core::error::Result;

const PAUSE: Duration = Duration::from_millis(200);
/// A pool that has rejected work and is still busy is watched for this many pauses.
const MOST_PAUSES: u32 = 5;

pub struct Load {
    /// By ID.
    pub nodes: BTreeMap<String, Node>,
    /// The first reading, if there was more than one.
    pub earlier: BTreeMap<String, Node>,
    pub watched: Duration,
    /// The IDs of the nodes that gave no answer.
    pub silent: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Node {
    pub name: String,
    pub roles: Vec<String>,
    pub thread_pool: BTreeMap<String, Pool>,
    pub breakers: BTreeMap<String, Breaker>,
    jvm: Value,
    fs: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Pool {
    pub active: i64,
    pub queue: i64,
    pub rejected: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Breaker {
    pub limit_size_in_bytes: i64,
    pub estimated_size_in_bytes: i64,
    pub tripped: i64,
}

impl Node {
    pub fn heap_bytes(&self) -> Option<u64> {
        self.jvm["mem"]["heap_max_in_bytes"].as_u64().filter(|bytes| *bytes > 0)
    }

    /// The young generation fills and empties all the time, so only the old one shows pressure.
    pub fn old_generation_bytes(&self) -> Option<u64> {
        self.jvm["mem"]["pools"]["old"]["used_in_bytes"].as_u64()
    }

    /// The free and total bytes of the fullest data path, which is what watermarks are held to.
    pub fn disk_bytes(&self) -> Option<(u64, u64)> {
        let sizes = |path: &Value| {
            path["available_in_bytes"]
                .as_u64()
                .zip(path["total_in_bytes"].as_u64().filter(|total| *total > 0))
        };
        self.fs["data"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(sizes)
            .min()
            .or_else(|| sizes(&self.fs["total"]))
    }

    fn refusals(&self) -> i64 {
        let counts = self
            .thread_pool
            .values()
            .map(|pool| pool.rejected)
            .chain(self.breakers.values().map(|breaker| breaker.tripped));
        counts.fold(0, |sum, count| sum.saturating_add(count.max(0)))
    }

    fn may_reject_again(&self) -> bool {
        self.thread_pool.values().any(|pool| pool.rejected > 0 && pool.queue > 0)
    }
}

#[derive(Deserialize)]
struct Stats {
    _nodes: Value,
    #[serde(default)]
    nodes: BTreeMap<String, Node>,
}

impl Probe {
    pub(super) async fn load(&self) -> Result<Load> {
        let target = format!(
            "_nodes/stats/jvm,fs,thread_pool,breaker?{}&filter_path=_nodes,nodes.*.name,nodes.*.roles,\
             nodes.*.jvm.mem,nodes.*.fs.total,nodes.*.fs.data,nodes.*.thread_pool,nodes.*.breakers",
            self.node_timeout()
        );
        let started = Instant::now();
        let Stats { _nodes: coverage, nodes } = self.get(&target).await?;
        let failures = coverage["failures"].as_array().into_iter().flatten();
        let silent =
            failures.map(|failure| failure["node_id"].as_str().unwrap_or("unknown").to_owned()).collect();
        let mut load = Load { nodes, earlier: BTreeMap::new(), watched: Duration::ZERO, silent };
        let refusals =
            |nodes: &BTreeMap<String, Node>| nodes.values().map(Node::refusals).collect::<Vec<_>>();
        let at_first = refusals(&load.nodes);
        for pause in (1..=MOST_PAUSES).filter(|_| at_first.iter().any(|count| *count > 0)) {
            tokio::time::sleep_until(started + PAUSE * pause).await;
            let Ok(Stats { nodes, .. }) = self.get(&target).await else { break };
            let previous = std::mem::replace(&mut load.nodes, nodes);
            if pause == 1 {
                load.earlier = previous;
            }
            load.watched = PAUSE * pause;
            if refusals(&load.nodes) != at_first || !load.nodes.values().any(Node::may_reject_again) {
                break;
            }
        }
        Ok(load)
    }
}
