//! How each node was started.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::counters::at;
use super::probe::Probe;
use crate::core::error::Result;
use crate::expr::json::to_text;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeInfo {
    pub name: String,
    pub version: String,
    pub java_version: Option<String>,
    pub plugins: BTreeSet<String>,
    pub processors: Option<u64>,
    pub initial_heap_bytes: Option<u64>,
    pub heap_bytes: Option<u64>,
    pub lacks_compressed_pointers: bool,
    pub locks_memory: bool,
}

impl NodeInfo {
    /// Returns the major and minor version.
    pub fn release(&self) -> Option<(u64, u64)> {
        let mut numbers = self.version.split('.').map(str::parse);
        Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
    }
}

pub(super) async fn read(probe: &Probe) -> Result<BTreeMap<String, NodeInfo>> {
    #[derive(Deserialize)]
    struct Reply {
        nodes: BTreeMap<String, Value>,
    }
    let wanted = [
        "name",
        "version",
        "plugins.name",
        "os.allocated_processors",
        "jvm.version",
        "jvm.mem",
        "jvm.using_compressed_ordinary_object_pointers",
        "process.mlockall",
    ];
    let wanted = wanted.map(|path| format!("nodes.*.{path}")).join(",");
    let target = format!("_nodes/_all/jvm,os,process,plugins?{}&filter_path={wanted}", probe.node_timeout());
    let Reply { nodes } = probe.get(target).await?;
    Ok(nodes.into_iter().map(|(id, node)| (id, from_reply(&node))).collect())
}

fn from_reply(node: &Value) -> NodeInfo {
    let plugins = node["plugins"].as_array().into_iter().flatten();
    NodeInfo {
        name: to_text(&node["name"]),
        version: to_text(&node["version"]),
        java_version: at(node, "jvm.version").as_str().map(str::to_owned),
        plugins: plugins.map(|plugin| to_text(&plugin["name"])).collect(),
        processors: at(node, "os.allocated_processors").as_u64().filter(|count| *count > 0),
        initial_heap_bytes: at(node, "jvm.mem.heap_init_in_bytes").as_u64(),
        heap_bytes: at(node, "jvm.mem.heap_max_in_bytes").as_u64(),
        lacks_compressed_pointers: at(node, "jvm.using_compressed_ordinary_object_pointers") == "false",
        locks_memory: at(node, "process.mlockall") == true,
    }
}
