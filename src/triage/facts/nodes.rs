//! The cluster's nodes, for whoever lists them. The `_cat` APIs wait for a node that hangs, and these reads do not.

use std::time::Duration;

use super::node_info::{self, NodeInfo};
use super::probe::Probe;
use super::sample::NodeStats;
use super::sampling;
use super::settings::{self, ClusterSettings};
use super::state;
use crate::cluster::Session;
use crate::core::error::Result;
use crate::core::gap::{Gap, Notes};
use crate::triage::words::some_of;

const DEADLINE: Duration = Duration::from_secs(9);

pub struct Nodes {
    /// The fullest disk comes first, after any node that did not answer.
    pub nodes: Vec<Node>,
    pub unassigned_shards: u64,
    /// These say where the disks' watermarks are.
    pub settings: Option<ClusterSettings>,
    pub notes: Notes,
}

/// `stats` and `info` are `None` if the node did not give them.
pub struct Node {
    pub name: String,
    pub address: Option<String>,
    pub is_manager: bool,
    pub shards: u64,
    pub stats: Option<NodeStats>,
    pub info: Option<NodeInfo>,
}

pub async fn read(session: &Session) -> Result<Nodes> {
    let probe = Probe::new(session, DEADLINE);
    let (state, stats, info, settings) = tokio::join!(
        state::read(&probe),
        sampling::read_resources(&probe),
        node_info::read(&probe),
        settings::read(&probe)
    );
    let state = state.map_err(|error| error.during("Cannot list the nodes"))?;
    let mut notes = Notes::default();
    let mut stats = or_gap(stats, "Cannot read the nodes' statistics", &mut notes);
    let mut info = or_gap(info, "Cannot read the nodes' versions", &mut notes);
    let settings = or_gap(settings, "Cannot read the watermarks", &mut notes);
    if state.cluster_manager_node.is_none() {
        notes.gap(Gap::Unchecked("There is no cluster manager, so this list may be out of date.".to_owned()));
    }

    let holders: Vec<_> =
        state.shards().flat_map(|(.., copies)| copies).map(|copy| copy.node.as_ref()).collect();
    let shards_on = |id: Option<&String>| holders.iter().filter(|holder| **holder == id).count() as u64;
    let mut nodes = Vec::new();
    for (id, member) in &state.nodes {
        nodes.push(Node {
            name: member.name.clone(),
            address: member.transport_address.clone(),
            is_manager: state.cluster_manager_node.as_ref() == Some(id),
            shards: shards_on(Some(id)),
            stats: stats.as_mut().and_then(|all| all.remove(id)),
            info: info.as_mut().and_then(|all| all.remove(id)),
        });
    }
    let silent: Vec<_> = nodes.iter().filter(|node| node.stats.is_none()).map(|node| &node.name).collect();
    if !silent.is_empty() {
        notes.gap(Gap::Skipped(format!("No statistics came from {}.", some_of(silent))));
    }
    let fullness = |node: &Node| {
        node.stats.as_ref().and_then(|stats| stats.disk).map_or(f64::INFINITY, |disk| disk.used_share())
    };
    nodes.sort_by(|a, b| fullness(b).total_cmp(&fullness(a)).then(a.name.cmp(&b.name)));
    Ok(Nodes { nodes, unassigned_shards: shards_on(None), settings, notes })
}

fn or_gap<T>(read: Result<T>, activity: &str, notes: &mut Notes) -> Option<T> {
    read.map_err(|error| notes.gap(Gap::Unread(error.during(activity)))).ok()
}
