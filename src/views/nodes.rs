//! The cluster's nodes, with their disks, heaps and shards.

use std::collections::BTreeMap;

use crate::cluster::{Request, Session};
use crate::core::error::Result;
use crate::core::gap::{Gap, Notes};
use crate::triage::facts::sample::Disk;
use crate::triage::facts::settings::ClusterSettings;
use crate::triage::words::some_of;
use crate::triage::{room_before_high_watermark, watermark_passed};

const NODES: &str = "_cat/nodes?format=json&local=true&bytes=b&s=name&\
    h=name,ip,version,node.roles,cluster_manager,heap.percent,heap.max,cpu,disk.total,disk.avail,uptime";
const SHARDS: &str = "_cat/allocation?format=json&local=true&h=node,shards";
const WATERMARKS: &str = "_cluster/settings?local=true&include_defaults=true&flat_settings=true&\
    filter_path=transient,persistent,defaults.cluster*";

/// A row of a `_cat` API, in which every value is text.
type Row = BTreeMap<String, Option<String>>;

pub struct Nodes {
    /// The fullest disk comes first, after any node that did not answer.
    pub nodes: Vec<Node>,
    pub unassigned_shards: Option<u64>,
    pub notes: Notes,
}

/// A figure is `None` if the node did not give it.
pub struct Node {
    pub name: String,
    /// These are its address, version, roles and uptime, as far as they are known.
    pub details: Vec<String>,
    pub is_manager: bool,
    pub disk: Option<DiskUse>,
    pub heap_percent: Option<u64>,
    pub heap_bytes: Option<u64>,
    pub cpu_percent: Option<u64>,
    pub shards: Option<u64>,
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
    let (rows, allocation, settings) = tokio::join!(
        session.fetch::<Vec<Row>>(Request::get(NODES)),
        session.fetch::<Vec<Row>>(Request::get(SHARDS)),
        session.fetch::<ClusterSettings>(Request::get(WATERMARKS)),
    );
    let rows = rows.map_err(|error| error.during("Cannot list the nodes"))?;
    let mut notes = Notes::default();
    if let Err(error) = &allocation {
        notes.gap(Gap::Unread(error.clone().during("Cannot count the shards")));
    }
    if let Err(error) = &settings {
        notes.gap(Gap::Unread(error.clone().during("Cannot read the watermarks")));
    }
    // A node that holds no data has no row there.
    let shards_of = |name: &str| {
        let row = allocation.as_ref().ok()?.iter().find(|row| text(row, "node") == Some(name));
        row.map_or(Some(0), |row| number(row, "shards"))
    };

    let mut nodes = Vec::new();
    for row in &rows {
        let name = text(row, "name").unwrap_or_default();
        let total = number(row, "disk.total").filter(|total| *total > 0);
        let disk = total.zip(number(row, "disk.avail")).map(|(total, free)| Disk { free, total });
        let mut details: Vec<_> = ["ip", "version", "node.roles"]
            .into_iter()
            .filter_map(|column| Some(text(row, column)?.replace(',', ", ")))
            .collect();
        if let Some(uptime) = text(row, "uptime") {
            details.push(format!("up for {uptime}"));
        }
        nodes.push(Node {
            name: name.to_owned(),
            details,
            is_manager: text(row, "cluster_manager") == Some("*"),
            disk: disk.map(|disk| DiskUse::new(disk, settings.as_ref().ok())),
            heap_percent: number(row, "heap.percent"),
            heap_bytes: number(row, "heap.max"),
            cpu_percent: number(row, "cpu"),
            shards: shards_of(name),
        });
    }
    let silent: Vec<_> =
        nodes.iter().filter(|node| node.heap_percent.is_none()).map(|node| &node.name).collect();
    if !silent.is_empty() {
        notes.gap(Gap::Skipped(format!("No statistics came from {}.", some_of(silent))));
    }
    let fullness = |node: &Node| node.disk.as_ref().map_or(f64::INFINITY, DiskUse::share);
    nodes.sort_by(|a, b| fullness(b).total_cmp(&fullness(a)));
    Ok(Nodes { nodes, unassigned_shards: shards_of("UNASSIGNED"), notes })
}

fn text<'a>(row: &'a Row, column: &str) -> Option<&'a str> {
    row.get(column)?.as_deref().filter(|text| !text.is_empty())
}

fn number(row: &Row, column: &str) -> Option<u64> {
    text(row, column)?.parse().ok()
}
