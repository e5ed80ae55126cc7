//! Shards that are being copied: recoveries, and replicas that follow by segment replication.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::counters::at;
use super::fact::Fact;
use super::indexes::IndexSettings;
use super::probe::Probe;
use super::state::State;
use crate::core::error::Result;
use crate::expr::json::to_text;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Recovery {
    pub index: String,
    pub shard: u64,
    pub stage: String,
    /// The name of the node that receives the copy.
    pub target: String,
    pub running_millis: i64,
    pub bytes: u64,
    pub copied_bytes: u64,
    pub replayed_operations: u64,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ReplicaLag {
    pub index: String,
    pub node: String,
    pub bytes_behind: u64,
    pub millis_behind: i64,
}

pub(super) async fn read(probe: &Probe, state: &Fact<State>) -> Result<Vec<Recovery>> {
    if !state.required()?.is_moving_shards() {
        return Ok(Vec::new());
    }
    // Amazon's service refuses this route unless it names indexes.
    let reply: BTreeMap<String, Value> =
        probe.get("_all/_recovery?active_only=true&expand_wildcards=all").await?;
    let mut recoveries = Vec::new();
    for (index, of_index) in reply {
        for shard in of_index["shards"].as_array().into_iter().flatten() {
            let number = |path| at(shard, path).as_u64().unwrap_or(0);
            recoveries.push(Recovery {
                index: index.clone(),
                shard: number("id"),
                stage: to_text(&shard["stage"]),
                target: to_text(at(shard, "target.name")),
                running_millis: shard["total_time_in_millis"].as_i64().unwrap_or(0),
                bytes: number("index.size.total_in_bytes")
                    .saturating_sub(number("index.size.reused_in_bytes")),
                copied_bytes: number("index.size.recovered_in_bytes"),
                replayed_operations: number("translog.recovered"),
            });
        }
    }
    Ok(recoveries)
}

pub(super) async fn read_replica_lag(
    probe: &Probe,
    settings: &Fact<IndexSettings>,
) -> Result<Vec<ReplicaLag>> {
    let mut indexes = settings.required()?.iter();
    if !indexes.any(|(_, settings)| settings.get("index.replication.type") == Some("SEGMENT")) {
        return Ok(Vec::new());
    }
    let target = format!("_cat/segment_replication?format=json&bytes=b&time=ms&{}", probe.node_timeout());
    let rows: Vec<Value> = probe.get(target).await?;
    let lag = |row: &Value| ReplicaLag {
        // A shard is written as `[index][0]`.
        index: to_text(&row["shardId"])
            .trim_start_matches('[')
            .split(']')
            .next()
            .unwrap_or_default()
            .to_owned(),
        node: to_text(&row["target_node"]),
        bytes_behind: to_text(&row["bytes_behind"]).parse().unwrap_or(0),
        millis_behind: to_text(&row["current_lag"]).parse().unwrap_or(0),
    };
    Ok(rows.iter().map(lag).filter(|lag| lag.millis_behind > 0).collect())
}
