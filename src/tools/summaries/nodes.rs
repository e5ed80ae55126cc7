//! `NodeSummaryTool`.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Summary, bulleted, listed};
use crate::cluster::Request;
use crate::core::effect::Effect;
use crate::core::error::Result;
use crate::core::gap::Notes;
use crate::expr::json::to_text;
use crate::tools::{Context, Output, Typed};
use crate::triage::words::count;

const COLUMNS: &str = "name,version,jdk,node.roles,cluster_manager,heap.percent,heap.max,cpu,disk.used_percent,disk.avail,uptime";

/// Gives the cluster's name, its OpenSearch version, and its nodes with their heap, disk and CPU.
#[derive(Deserialize, JsonSchema)]
pub struct NodeSummary {}

impl Typed for NodeSummary {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let (health, nodes): (Value, Vec<Value>) = tokio::try_join!(
            context.cluster.fetch(Request::get("_cluster/health?local=true")),
            context.cluster.fetch(Request::get(format!(
                "_cat/nodes?format=json&s=disk.used_percent:desc,name&h={COLUMNS}"
            ))),
        )?;
        let versions: BTreeSet<_> = nodes.iter().filter_map(|node| node["version"].as_str()).collect();
        let manager =
            nodes.iter().filter(|node| node["cluster_manager"] == "*").map(|node| cell(node, "name"));
        let mut lines = vec![format!(
            "The cluster {} has {}, and runs OpenSearch version {}.",
            cell(&health, "cluster_name"),
            count(nodes.len(), "node"),
            listed(versions)
        )];
        lines.extend(bulleted(nodes.iter().map(|node| {
            let [name, heap, most_heap, disk, free, cpu, java, uptime, roles] =
                ["name", "heap.percent", "heap.max", "disk.used_percent", "disk.avail", "cpu", "jdk", "uptime", "node.roles"]
                    .map(|column| cell(node, column));
            format!(
                "Node {name}: heap {heap}% used of {most_heap}, disk {disk}% used with {free} free, CPU {cpu}%, \
                 Java {java}, up for {uptime}, roles {roles}."
            )
        })));
        lines.push(format!("The cluster manager (master) node is {}.", listed(manager)));
        lines.push(format!(
            "The health is {}, with {} active shards and {} unassigned.",
            cell(&health, "status"),
            health["active_shards"],
            health["unassigned_shards"]
        ));
        Ok(Output::new(Summary(lines), Notes::default()))
    }
}

/// A node that does not answer has no figures.
fn cell(row: &Value, column: &str) -> String {
    if row[column].is_null() { "unknown".to_owned() } else { to_text(&row[column]) }
}
