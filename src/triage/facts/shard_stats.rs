//! Reads shards' statistics into their small form as they are parsed, because a reply can have 100,000 of them.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::sample::{OWN_SEARCHES, ShardStats, ShardWork};

pub(super) const INDEX_METRICS: &str = "docs,store,indexing,search,get,translog,fielddata,refresh";
pub(super) const OF_SHARDS: [&str; 13] = [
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

/// In the nodes' statistics, each index has a list of objects whose one key is the shard's number.
#[derive(Default, Deserialize)]
#[serde(from = "BTreeMap<String, Vec<Numbered>>")]
pub(super) struct OfNode(pub Vec<ShardStats>);

#[derive(Deserialize)]
#[serde(from = "BTreeMap<u32, RawShard>")]
struct Numbered(Option<ShardStats>);

impl From<BTreeMap<u32, RawShard>> for Numbered {
    fn from(mut only: BTreeMap<u32, RawShard>) -> Self {
        Self(only.pop_first().map(|(number, shard)| shard.into_stats("", number)))
    }
}

impl From<BTreeMap<String, Vec<Numbered>>> for OfNode {
    fn from(by_index: BTreeMap<String, Vec<Numbered>>) -> Self {
        let mut shards = Vec::with_capacity(by_index.values().map(Vec::len).sum());
        for (index, mut copies) in by_index {
            copies.sort_by_key(|Numbered(shard)| shard.as_ref().map(|shard| shard.shard));
            shards.extend(
                copies
                    .into_iter()
                    .filter_map(|Numbered(shard)| Some(ShardStats { index: index.clone(), ..shard? })),
            );
        }
        Self(shards)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct RawShard {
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
    node: String,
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
    /// Only the indexes' statistics name the node.
    pub fn node(&self) -> &str {
        &self.routing.node
    }

    pub fn into_stats(mut self, index: &str, shard: u32) -> ShardStats {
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
