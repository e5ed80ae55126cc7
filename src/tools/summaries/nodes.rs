//! `NodeSummaryTool`.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Summary, bulleted, listed};
use crate::cluster::Request;
use crate::core::effect::Effect;
use crate::core::error::Result;
use crate::expr::java::byte_size;
use crate::expr::json::to_text;
use crate::expr::number::percentage;
use crate::time::span;
use crate::tools::{Context, Output, Typed};
use crate::triage::facts::nodes::{self, Node, Nodes};
use crate::triage::words::count;

const UNKNOWN: &str = "unknown";

/// Gives the cluster's name, its OpenSearch version, and its nodes with their heap, disk and CPU.
#[derive(Deserialize, JsonSchema)]
pub struct NodeSummary {}

impl Typed for NodeSummary {
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let (health, Nodes { nodes, notes, .. }): (Value, _) = tokio::try_join!(
            context.cluster.fetch(Request::get("_cluster/health?local=true")),
            Box::pin(nodes::read(context.cluster)),
        )?;
        let versions: BTreeSet<_> =
            nodes.iter().map(|node| node.info.as_ref().map_or(UNKNOWN, |info| &info.version)).collect();
        let mut lines = vec![format!(
            "The cluster {} has {}, and runs OpenSearch version {}.",
            to_text(&health["cluster_name"]),
            count(nodes.len(), "node"),
            listed(versions)
        )];
        lines.extend(bulleted(nodes.iter().map(described)));
        lines.push(match nodes.iter().find(|node| node.is_manager) {
            Some(manager) => format!("The cluster manager (master) node is {}.", manager.name),
            None => "There is no cluster manager (master) node.".to_owned(),
        });
        lines.push(format!(
            "The health is {}, with {} active shards and {} unassigned.",
            to_text(&health["status"]),
            health["active_shards"],
            health["unassigned_shards"]
        ));
        Ok(Output::new(Summary(lines), notes))
    }
}

fn described(Node { name, stats, info, .. }: &Node) -> String {
    let Some(stats) = stats else { return format!("Node {name}: it gave no statistics.") };
    let percent = |number: Option<u64>| number.map(|number| format!("{number}%"));
    let [heap, most_heap, disk, free, cpu, java, uptime] = [
        percent(stats.heap_percent),
        stats.heap_bytes.map(byte_size),
        stats.disk.map(|disk| percentage(disk.used_share())),
        stats.disk.map(|disk| byte_size(disk.free)),
        percent(stats.host_cpu_percent),
        info.as_ref().and_then(|info| info.java_version.clone()),
        stats.uptime_millis.map(|uptime| span(uptime as i64)),
    ]
    .map(|figure| figure.unwrap_or_else(|| UNKNOWN.to_owned()));
    format!(
        "Node {name}: heap {heap} used of {most_heap}, disk {disk} used with {free} free, CPU {cpu}, Java {java}, up for {uptime}, roles {}.",
        Vec::from_iter(stats.roles.iter().map(String::as_str)).join(",")
    )
}
