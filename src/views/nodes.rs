//! The cluster's nodes, with their disks, heaps and shards.

use std::time::Duration;

use serde_json::Value;

use crate::cluster::{Request, Session};
use crate::core::error::Result;
use crate::core::gap::{Gap, Notes};
use crate::time::span;
use crate::triage::facts::sample::{Disk, fullest_disk};
use crate::triage::facts::settings::ClusterSettings;
use crate::triage::words::some_of;
use crate::triage::{room_before_high_watermark, watermark_passed};

/// The `_cat` APIs wait for a node that hangs. These do not, so the others can still be shown.
const STATE: &str = "_cluster/state/nodes,cluster_manager_node,routing_nodes?local=true&\
    filter_path=cluster_manager_node,nodes.*.name,nodes.*.transport_address,routing_nodes.nodes.*.state,routing_nodes.unassigned.state";
const STATISTICS: &str = "_nodes/stats/jvm,fs,os?timeout=2s&\
    filter_path=nodes.*.roles,nodes.*.jvm.uptime_in_millis,nodes.*.jvm.mem.heap_*,nodes.*.fs.total,nodes.*.fs.data,nodes.*.os.cpu.percent";
const WATERMARKS: &str = "_cluster/settings?local=true&include_defaults=true&flat_settings=true&\
    filter_path=transient,persistent,defaults.cluster*";
const PATIENCE: Duration = Duration::from_secs(9);

pub struct Nodes {
    /// The fullest disk comes first, after any node that did not answer.
    pub nodes: Vec<Node>,
    pub unassigned_shards: u64,
    pub notes: Notes,
}

/// A figure is `None` if the node did not give it.
pub struct Node {
    pub name: String,
    /// These are its address, roles and uptime, as far as they are known.
    pub details: Vec<String>,
    pub is_manager: bool,
    pub disk: Option<DiskUse>,
    pub heap_percent: Option<u64>,
    pub heap_bytes: Option<u64>,
    pub cpu_percent: Option<u64>,
    pub shards: u64,
}

pub struct DiskUse {
    pub used_bytes: u64,
    pub total_bytes: u64,
    /// Where the high watermark is, as a share of the disk.
    pub high_watermark: Option<f64>,
    /// The name of the highest watermark that it is past.
    pub watermark_passed: Option<&'static str>,
}

impl DiskUse {
    fn new(disk: Disk, settings: Option<&ClusterSettings>) -> Self {
        let used_bytes = disk.total.saturating_sub(disk.free);
        let room = settings.and_then(|settings| room_before_high_watermark(disk, settings));
        Self {
            used_bytes,
            total_bytes: disk.total,
            high_watermark: room.map(|room| (used_bytes as f64 + room) / disk.total as f64),
            watermark_passed: settings.and_then(|settings| watermark_passed(disk, settings)),
        }
    }

    pub fn share(&self) -> f64 {
        self.used_bytes as f64 / self.total_bytes as f64
    }
}

pub async fn read(session: Session) -> Result<Nodes> {
    let session = session.failing_over_within(PATIENCE);
    let (state, statistics, settings) = tokio::join!(
        session.fetch::<Value>(Request::get(STATE)),
        session.fetch::<Value>(Request::get(STATISTICS)),
        session.fetch::<ClusterSettings>(Request::get(WATERMARKS)),
    );
    let state = state.map_err(|error| error.during("Cannot list the nodes"))?;
    let mut notes = Notes::default();
    let statistics = statistics.unwrap_or_else(|error| {
        notes.gap(Gap::Unread(error.during("Cannot read the nodes' statistics")));
        Value::Null
    });
    if let Err(error) = &settings {
        notes.gap(Gap::Unread(error.clone().during("Cannot read the watermarks")));
    }
    if state["cluster_manager_node"].is_null() {
        notes.gap(Gap::Unchecked("There is no cluster manager, so this list may be out of date.".to_owned()));
    }

    let shards_in = |copies: &Value| copies.as_array().map_or(0, Vec::len) as u64;
    let mut nodes = Vec::new();
    for (id, member) in state["nodes"].as_object().into_iter().flatten() {
        let figures = &statistics["nodes"][id];
        let heap = &figures["jvm"]["mem"];
        let has_data_role = figures["roles"].as_array().is_some_and(|roles| roles.contains(&"data".into()));
        let disk = fullest_disk(&figures["fs"], has_data_role);
        nodes.push(Node {
            name: member["name"].as_str().unwrap_or(id).to_owned(),
            details: details(member, figures),
            is_manager: state["cluster_manager_node"] == **id,
            disk: disk.map(|disk| DiskUse::new(disk, settings.as_ref().ok())),
            heap_percent: heap["heap_used_percent"].as_u64(),
            heap_bytes: heap["heap_max_in_bytes"].as_u64(),
            cpu_percent: figures["os"]["cpu"]["percent"].as_u64(),
            shards: shards_in(&state["routing_nodes"]["nodes"][id]),
        });
    }
    let silent: Vec<_> =
        nodes.iter().filter(|node| node.heap_percent.is_none()).map(|node| &node.name).collect();
    if !silent.is_empty() {
        notes.gap(Gap::Skipped(format!("No statistics came from {}.", some_of(silent))));
    }
    let fullness = |node: &Node| node.disk.as_ref().map_or(f64::INFINITY, DiskUse::share);
    nodes.sort_by(|a, b| fullness(b).total_cmp(&fullness(a)).then(a.name.cmp(&b.name)));
    Ok(Nodes { nodes, unassigned_shards: shards_in(&state["routing_nodes"]["unassigned"]), notes })
}

fn details(member: &Value, figures: &Value) -> Vec<String> {
    let mut details = Vec::from_iter(member["transport_address"].as_str().map(str::to_owned));
    let roles: Vec<_> = figures["roles"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    if !roles.is_empty() {
        details.push(roles.join(", "));
    }
    if let Some(uptime) = figures["jvm"]["uptime_in_millis"].as_i64() {
        details.push(format!("up for {}", span(uptime)));
    }
    details
}
