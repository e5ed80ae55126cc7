//! The cluster's state and health, as the node that is asked knows them. That needs no manager.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};

use super::probe::Probe;
use crate::cluster::Session;
use crate::core::error::{Code, Error, Result};

/// A node that is frozen must not hold up the report for longer than this.
const ASKING_A_NODE: Duration = Duration::from_secs(1);

/// OpenSearch knows each kind of block by a number.
pub mod block {
    pub const NOT_RECOVERED: &str = "1";
    pub const NO_MANAGER: &str = "2";
    pub const CLOSED: &str = "4";
    pub const WRITE: &str = "8";
    pub const CREATE_INDEX: &str = "10";
    pub const FLOOD: &str = "12";
}

#[derive(Serialize, Deserialize)]
pub struct Health {
    pub cluster_name: String,
    pub status: String,
    pub number_of_nodes: usize,
    pub number_of_data_nodes: usize,
}

#[derive(Serialize, Deserialize)]
pub struct State {
    pub cluster_uuid: Option<String>,
    /// This is new whenever anything in the state has changed.
    pub state_uuid: Option<String>,
    /// The manager's ID.
    pub cluster_manager_node: Option<String>,
    /// The keys are the nodes' IDs.
    pub nodes: BTreeMap<String, Member>,
    #[serde(default)]
    pub blocks: Blocks,
    #[serde(default)]
    pub routing_table: RoutingTable,
}

#[derive(Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    /// This is new at each start of the node.
    pub ephemeral_id: Option<String>,
    /// A capture does not hold this.
    #[serde(default, skip_serializing)]
    pub transport_address: Option<String>,
    /// Nor does it hold these, because a remote store keeps its repositories' settings among them.
    #[serde(default, skip_serializing)]
    pub attributes: BTreeMap<String, String>,
}

/// The innermost keys are the blocks' numbers.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Blocks {
    pub global: BTreeMap<String, Block>,
    pub indices: BTreeMap<String, BTreeMap<String, Block>>,
}

#[derive(Serialize, Deserialize)]
pub struct Block {
    pub description: String,
    #[serde(default)]
    pub levels: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct RoutingTable {
    pub indices: BTreeMap<String, Routing>,
}

#[derive(Serialize, Deserialize)]
pub struct Routing {
    pub shards: BTreeMap<u32, Vec<ShardCopy>>,
}

#[derive(Serialize, Deserialize)]
pub struct ShardCopy {
    pub state: CopyState,
    pub primary: bool,
    /// The ID of the node that holds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    #[serde(default, rename = "searchOnly", skip_serializing_if = "std::ops::Not::not")]
    pub search_only: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unassigned_info: Option<Box<Unassigned>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recovery_source: Option<Box<RecoverySource>>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum CopyState {
    Unassigned,
    Initializing,
    Relocating,
    #[serde(other)]
    Started,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Unassigned {
    pub reason: String,
    pub details: String,
    pub allocation_status: String,
    /// When the copy became unassigned, in ISO 8601.
    pub at: String,
}

/// The snapshot that a copy is being restored from.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct RecoverySource {
    pub repository: String,
    pub snapshot: String,
    /// The index's name in the snapshot.
    pub index: String,
}

/// Who elects the cluster manager.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Coordination {
    /// Each election raises the term.
    pub term: u64,
    #[serde(rename = "last_committed_config")]
    pub voters: Vec<String>,
    #[serde(rename = "voting_config_exclusions")]
    pub exclusions: Vec<Exclusion>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Exclusion {
    pub node_id: String,
    pub node_name: String,
}

impl ShardCopy {
    pub fn is_serving(&self) -> bool {
        matches!(self.state, CopyState::Started | CopyState::Relocating)
    }
}

impl State {
    pub fn has_manager(&self) -> bool {
        !self.blocks.global.contains_key(block::NO_MANAGER)
    }

    /// Whether the state can be taken as the whole truth. That of a node which has just started is empty.
    pub fn is_settled(&self) -> bool {
        self.has_manager() && !self.blocks.global.contains_key(block::NOT_RECOVERED)
    }

    /// Returns each shard's index, number and copies.
    pub fn shards(&self) -> impl Iterator<Item = (&str, u32, &[ShardCopy])> {
        self.routing_table.indices.iter().flat_map(|(index, routing)| {
            routing.shards.iter().map(move |(number, copies)| (index.as_str(), *number, copies.as_slice()))
        })
    }

    pub fn is_moving_shards(&self) -> bool {
        let mut copies = self.shards().flat_map(|(.., copies)| copies);
        copies.any(|copy| matches!(copy.state, CopyState::Initializing | CopyState::Relocating))
    }

    pub fn has_index(&self, index: &str) -> bool {
        self.routing_table.indices.contains_key(index)
    }

    pub fn has_every_primary(&self, index: &str) -> bool {
        let Some(routing) = self.routing_table.indices.get(index) else { return true };
        routing.shards.values().flatten().all(|copy| !copy.primary || copy.is_serving())
    }

    pub fn has_no_primary(&self, index: &str) -> bool {
        let mut copies = self
            .routing_table
            .indices
            .get(index)
            .into_iter()
            .flat_map(|routing| routing.shards.values().flatten());
        !copies.any(ShardCopy::is_serving)
    }

    pub fn has_block(&self, index: &str, number: &str) -> bool {
        self.blocks.indices.get(index).is_some_and(|blocks| blocks.contains_key(number))
    }

    pub fn is_closed(&self, index: &str) -> bool {
        self.has_block(index, block::CLOSED)
    }

    /// Whether a block makes the cluster refuse to show the index's mapping and aliases.
    pub fn hides_metadata(&self, index: &str) -> bool {
        let mut blocks = self.blocks.indices.get(index).into_iter().flat_map(BTreeMap::values);
        blocks.any(|block| block.levels.iter().any(|level| level == "metadata_read"))
    }

    /// Returns a node's name, or its ID if it has left.
    pub fn node_name<'a>(&'a self, id: &'a str) -> &'a str {
        self.nodes.get(id).map_or(id, |node| &node.name)
    }
}

/// Fails at once without a cluster manager, because a request to it would wait for an election.
pub(super) fn require_manager(state: Option<&State>) -> Result<()> {
    if state.is_some_and(|state| !state.has_manager()) {
        return Err(Error::new(Code::NoClusterManager, "The cluster has no cluster manager."));
    }
    Ok(())
}

pub(super) async fn read_health(probe: &Probe) -> Result<Health> {
    probe.get("_cluster/health?local=true").await
}

pub(super) async fn read(probe: &Probe) -> Result<State> {
    let of_copies = [
        "state",
        "primary",
        "node",
        "searchOnly",
        "unassigned_info",
        "recovery_source.repository",
        "recovery_source.snapshot",
        "recovery_source.index",
    ];
    let of_copies = of_copies.map(|field| format!("routing_table.indices.*.shards.*.{field}")).join(",");
    let parts = "version,cluster_manager_node,nodes,blocks,routing_table";
    let wanted = "cluster_uuid,state_uuid,cluster_manager_node,nodes.*.name,nodes.*.ephemeral_id,nodes.*.transport_address,nodes.*.attributes,blocks";
    probe.get_large(format!("_cluster/state/{parts}?local=true&filter_path={wanted},{of_copies}")).await
}

/// A node that loses its manager keeps the state's UUID, so the two together tell one state from another.
#[derive(Deserialize)]
pub(super) struct Version {
    state_uuid: String,
    cluster_manager_node: String,
}

impl Version {
    pub(super) async fn read(probe: &Probe) -> Result<Self> {
        probe.get("_cluster/state/version,cluster_manager_node?local=true").await
    }

    pub(super) fn is_of(&self, state: &State) -> bool {
        state.is_settled()
            && state.state_uuid.as_ref() == Some(&self.state_uuid)
            && state.cluster_manager_node.as_ref() == Some(&self.cluster_manager_node)
    }
}

pub(super) async fn read_coordination(probe: &Probe) -> Result<Coordination> {
    #[derive(Deserialize)]
    struct Reply {
        metadata: Metadata,
    }
    #[derive(Deserialize)]
    struct Metadata {
        cluster_coordination: Coordination,
    }
    // A pattern that matches no index spares the node from writing out every mapping.
    let target =
        "_cluster/state/metadata/no-such-index*?local=true&filter_path=metadata.cluster_coordination";
    Ok(probe.get::<Reply>(target).await?.metadata.cluster_coordination)
}

/// Asks each node in `--cluster` who it is, if the cluster has fewer members than that or lacks a shard.
/// Returns the names of those that are no members, by their IDs. A node that gives no answer is simply not among them.
pub(super) async fn read_outsiders(probe: &Probe, state: Option<&State>) -> BTreeMap<String, String> {
    #[derive(Deserialize)]
    struct Reply {
        nodes: BTreeMap<String, Member>,
    }
    let sessions = probe.session.on_each_node();
    let lacks_a_shard =
        |state: &State| state.shards().any(|(.., copies)| !copies.iter().all(ShardCopy::is_serving));
    let Some(state) = state
        .filter(|state| sessions.len() > 1 && (state.nodes.len() < sessions.len() || lacks_a_shard(state)))
    else {
        return BTreeMap::new();
    };
    let ask = async |session: &Session| {
        Probe::new(session, ASKING_A_NODE).get::<Reply>("_nodes/_local/os?filter_path=nodes.*.name").await
    };
    let replies = join_all(sessions.iter().map(ask)).await.into_iter().flatten();
    let nodes = replies.flat_map(|reply| reply.nodes).filter(|(id, _)| !state.nodes.contains_key(id));
    nodes.map(|(id, node)| (id, node.name)).collect()
}

/// Returns a session with the first node in `--cluster` that knows of a cluster manager.
pub(super) async fn node_with_a_manager(session: &Session) -> Option<Session> {
    let nodes = Some(session.on_each_node()).filter(|nodes| nodes.len() > 1)?;
    let mut questions = Vec::new();
    for node in &nodes {
        questions.push(knows_a_manager(node));
    }
    let answers = join_all(questions).await;
    nodes.into_iter().nth(answers.iter().position(|knows_one| *knows_one)?)
}

async fn knows_a_manager(node: &Session) -> bool {
    read(&Probe::new(node, ASKING_A_NODE)).await.is_ok_and(|state| state.has_manager())
}
