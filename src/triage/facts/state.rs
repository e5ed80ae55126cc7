//! The cluster's state and health, as the node that is asked knows them. That needs no manager.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Probe;
use crate::core::error::Result;

const NO_MANAGER_BLOCK: &str = "2";
const CLOSED_BLOCK: &str = "4";

#[derive(Deserialize)]
pub struct Health {
    pub cluster_name: String,
    pub status: String,
    pub number_of_nodes: usize,
    pub number_of_data_nodes: usize,
}

#[derive(Deserialize)]
pub struct State {
    /// By ID.
    pub nodes: BTreeMap<String, Member>,
    #[serde(default)]
    pub blocks: Blocks,
    #[serde(default)]
    routing_table: RoutingTable,
}

#[derive(Deserialize)]
pub struct Member {
    pub name: String,
}

/// Blocks are keyed by their number.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Blocks {
    pub global: BTreeMap<String, Block>,
    pub indices: BTreeMap<String, BTreeMap<String, Block>>,
}

#[derive(Deserialize)]
pub struct Block {
    pub description: String,
    #[serde(default)]
    pub levels: Vec<String>,
}

#[derive(Default, Deserialize)]
struct RoutingTable {
    indices: BTreeMap<String, Routing>,
}

#[derive(Deserialize)]
struct Routing {
    shards: BTreeMap<u32, Vec<ShardCopy>>,
}

#[derive(Deserialize)]
pub struct ShardCopy {
    pub state: CopyState,
    pub primary: bool,
    #[serde(default, rename = "searchOnly")]
    pub search_only: bool,
    pub unassigned_info: Option<Unassigned>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum CopyState {
    Unassigned,
    Initializing,
    #[serde(other)]
    Serving,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Unassigned {
    pub reason: String,
    pub details: String,
    pub allocation_status: String,
}

impl State {
    pub fn has_manager(&self) -> bool {
        !self.blocks.global.contains_key(NO_MANAGER_BLOCK)
    }

    /// Each shard's index, number and copies.
    pub fn shards(&self) -> impl Iterator<Item = (&str, u32, &[ShardCopy])> {
        self.routing_table.indices.iter().flat_map(|(index, routing)| {
            routing.shards.iter().map(move |(number, copies)| (index.as_str(), *number, copies.as_slice()))
        })
    }

    pub fn has_index(&self, index: &str) -> bool {
        self.routing_table.indices.contains_key(index)
    }

    pub fn has_every_primary(&self, index: &str) -> bool {
        let mut copies = self
            .routing_table
            .indices
            .get(index)
            .into_iter()
            .flat_map(|routing| routing.shards.values().flatten());
        copies.all(|copy| !copy.primary || copy.state == CopyState::Serving)
    }

    pub fn is_closed(&self, index: &str) -> bool {
        self.blocks.indices.get(index).is_some_and(|blocks| blocks.contains_key(CLOSED_BLOCK))
    }

    pub(super) fn hides_mapping(&self, index: &str) -> bool {
        let mut blocks = self.blocks.indices.get(index).into_iter().flat_map(BTreeMap::values);
        blocks.any(|block| block.levels.iter().any(|level| level == "metadata_read"))
    }
}

impl Probe {
    pub(super) async fn health(&self) -> Result<Health> {
        self.get("_cluster/health?local=true").await
    }

    pub(super) async fn state(&self) -> Result<State> {
        let of_copies = [
            "state",
            "primary",
            "searchOnly",
            "unassigned_info.reason",
            "unassigned_info.details",
            "unassigned_info.allocation_status",
        ];
        let of_copies = of_copies.map(|field| format!("routing_table.indices.*.shards.*.{field}")).join(",");
        self.get(format!(
            "_cluster/state/nodes,blocks,routing_table?local=true&filter_path=nodes.*.name,blocks,{of_copies}"
        ))
        .await
    }
}
