//! What the nodes did between two samples.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use super::counters::Counter;
use super::sample::{NodeStats, Sample, ShardStats, ShardWork};

#[derive(Clone, Copy)]
pub struct Window<'a> {
    pub earlier: &'a Sample,
    pub latest: &'a Sample,
}

/// One node in both samples. Counters that fell, as after a restart, have not grown.
#[derive(Clone, Copy)]
pub struct NodeWindow<'a> {
    pub id: &'a str,
    pub earlier: &'a NodeStats,
    pub latest: &'a NodeStats,
}

impl<'a> Window<'a> {
    pub fn length(&self) -> Duration {
        Duration::from_millis(self.latest.at.saturating_sub(self.earlier.at).max(1).unsigned_abs())
    }

    /// Returns the time in which the shards did their work. A rate of theirs is by this, and not by the length.
    pub fn seconds_of_shards(&self) -> f64 {
        let longer_by = self.latest.delay_of_shards - self.earlier.delay_of_shards;
        (self.length().as_millis() as f64 + longer_by as f64).max(1.0) / 1000.0
    }

    /// Whether this many failures are an outage, as opposed to one client that tries now and then.
    pub fn is_steady(&self, failures: u64) -> bool {
        failures >= self.length().as_secs() / 5
    }

    /// Returns the nodes of the latest sample. One that the earlier sample lacks shows no growth.
    pub fn nodes(&self) -> impl Iterator<Item = NodeWindow<'a>> + use<'a> {
        let earlier = &self.earlier.nodes;
        let nodes = self.latest.nodes.iter();
        nodes.map(|(id, latest)| NodeWindow { id, earlier: earlier.get(id).unwrap_or(latest), latest })
    }

    /// Returns how much a counter grew on all nodes together.
    pub fn growth(&self, counter: Counter) -> u64 {
        self.nodes().fold(0, |sum, node| sum.saturating_add(node.growth(counter)))
    }

    /// Returns a value in the latest sample, on all nodes together.
    pub fn latest_sum(&self, counter: Counter) -> u64 {
        let values = self.latest.nodes.values().filter_map(|node| node.counters.get(&counter));
        values.fold(0, |sum, value| sum.saturating_add(*value))
    }

    /// Returns how many tasks a thread pool finished on all nodes together.
    pub fn completed(&self, pool: &str) -> u64 {
        self.nodes().fold(0, |sum, node| sum.saturating_add(node.completed(pool)))
    }

    /// Returns the names of the nodes whose version lacks a counter.
    pub fn lacking(&self, counter: Counter) -> Vec<&'a str> {
        let nodes = self.latest.nodes.values().filter(|node| !node.counters.contains_key(&counter));
        nodes.map(|node| node.name.as_str()).collect()
    }

    /// Returns the work that each index did, on all copies of its shards.
    pub fn work_by_index(&self) -> BTreeMap<&'a str, ShardWork> {
        let mut by_index: BTreeMap<_, ShardWork> = BTreeMap::new();
        for (shard, work) in self.nodes().flat_map(|node| node.shards()) {
            let sum = by_index.entry(shard.index.as_str()).or_default();
            *sum = sum.plus(work);
        }
        by_index
    }
}

impl<'a> NodeWindow<'a> {
    pub fn name(&self) -> &'a str {
        &self.latest.name
    }

    pub fn growth(&self, counter: Counter) -> u64 {
        let count = |node: &NodeStats| node.counters.get(&counter).copied().unwrap_or(0);
        count(self.latest).saturating_sub(count(self.earlier))
    }

    pub fn completed(&self, pool: &str) -> u64 {
        self.growth_of(|node| Some(node.pools.get(pool)?.completed))
    }

    pub fn growth_of(&self, count: impl Fn(&NodeStats) -> Option<i64>) -> u64 {
        let Some((earlier, latest)) = count(self.earlier).zip(count(self.latest)) else { return 0 };
        latest.saturating_sub(earlier).max(0).unsigned_abs()
    }

    /// Returns each shard that the node held throughout, with the work that it did.
    pub fn shards(&self) -> impl Iterator<Item = (&'a ShardStats, ShardWork)> + use<'a> {
        let key = |shard: &'a ShardStats| (shard.index.as_str(), shard.shard);
        let (earlier, mut by_key) = (&self.earlier.shards, None);
        self.latest.shards.iter().enumerate().filter_map(move |(position, shard)| {
            // Samples list their shards in order, so a shard is looked for only after one has come or gone.
            let before = earlier.get(position).filter(|before| key(before) == key(shard)).or_else(|| {
                let all: &HashMap<_, _> =
                    by_key.get_or_insert_with(|| earlier.iter().map(|shard| (key(shard), shard)).collect());
                all.get(&key(shard)).copied()
            })?;
            Some((shard, shard.work.since(before.work)))
        })
    }
}
