//! `NodeSummaryTool`.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::listed;
use crate::cluster::Request;
use crate::core::effect::Effect;
use crate::core::error::Result;
use crate::expr::java::byte_size;
use crate::expr::json::to_text;
use crate::expr::number::percentage;
use crate::time::span;
use crate::tools::{Context, Output, Statement, Statements, Topic, Typed};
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
        let all = [
            of_cluster(&to_text(&health["cluster_name"]), &nodes),
            of_resources(&nodes),
            of_shards(&health, &nodes),
        ];
        Ok(Output::new(Statements { all: all.concat(), ..Statements::default() }, notes))
    }
}

fn of_cluster(name: &str, nodes: &[Node]) -> Vec<Statement> {
    let versions: BTreeSet<_> =
        nodes.iter().map(|node| node.info.as_ref().map_or(UNKNOWN, |info| &info.version)).collect();
    let versions = match versions.len() {
        1 => format!("runs only OpenSearch version {}", listed(versions)),
        _ => format!("runs the OpenSearch versions {}", listed(versions)),
    };
    let members = format!("{} ({})", count(nodes.len(), "node"), listed(nodes.iter().map(|node| &node.name)));
    let manager = match nodes.iter().find(|node| node.is_manager) {
        Some(manager) => format!("The cluster manager (master) node is {}.", manager.name),
        None => "There is no cluster manager (master) node.".to_owned(),
    };
    let holds_data = |node: &&Node| {
        node.stats.as_ref().is_some_and(|stats| stats.roles.iter().any(|role| role.starts_with("data")))
    };
    let data_nodes = Vec::from_iter(nodes.iter().filter(holds_data).map(|node| &node.name));
    vec![
        Statement::new(format!("The cluster {name} has {members}, and {versions}."))
            .about([
                Topic::Count,
                Topic::Which,
                Topic::Any,
                Topic::Total,
                Topic::Name,
                Topic::Enabled,
                Topic::Size,
            ])
            .about([Topic::Version, Topic::Distinct])
            .of(Topic::Node),
        Statement::new(format!("The cluster is called {name}, and {versions}."))
            .asked_by([Topic::Cluster])
            .about([Topic::Which, Topic::Name, Topic::Version, Topic::Source, Topic::Enabled])
            .of(Topic::Cluster),
        Statement::new(manager).asked_by([Topic::Manager]).about([Topic::Which, Topic::Name]).of(Topic::Node),
        Statement::new(format!(
            "The cluster has {}: {}.",
            count(data_nodes.len(), "data node"),
            listed(data_nodes)
        ))
        .asked_by([Topic::Data])
        .asked_by([Topic::Node])
        .about([Topic::Count, Topic::Which, Topic::Any])
        .of(Topic::Node),
    ]
}

fn of_resources(nodes: &[Node]) -> Vec<Statement> {
    let heap = each(nodes, "The heap", |node| {
        let stats = node.stats.as_ref()?;
        Some((
            stats.heap_percent?,
            format!("is {}% used of {}", stats.heap_percent?, byte_size(stats.heap_bytes?)),
        ))
    });
    let disk = each(nodes, "The disk", |node| {
        let disk = node.stats.as_ref()?.disk?;
        let words = format!("is {} used, with {} free", percentage(disk.used_share()), byte_size(disk.free));
        Some(((disk.used_share() * 1000.0) as u64, words))
    });
    let cpu = each(nodes, "The CPU", |node| {
        node.stats.as_ref()?.host_cpu_percent.map(|cpu| (cpu, format!("is at {cpu}%")))
    });
    let uptime = each(nodes, "The process", |node| {
        node.stats
            .as_ref()?
            .uptime_millis
            .map(|uptime| (uptime, format!("has been up for {}", span(uptime as i64))))
    });
    let java = each(nodes, "The Java version", |node| {
        Some((0, format!("is {}", node.info.as_ref()?.java_version.as_ref()?)))
    });
    let roles = each(nodes, "The roles", |node| {
        Some((
            0,
            format!(
                "are {}",
                Vec::from_iter(node.stats.as_ref()?.roles.iter().map(String::as_str)).join(", ")
            ),
        ))
    });
    let address = each(nodes, "The address", |node| Some((0, format!("is {}", node.address.as_ref()?))));
    let amounts = [Topic::Size, Topic::Share, Topic::Most, Topic::Least, Topic::Health, Topic::Total];
    vec![
        heap.asked_by([Topic::Heap]).about(amounts),
        disk.asked_by([Topic::Disk]).about(amounts),
        cpu.asked_by([Topic::Cpu]).about(amounts),
        uptime.asked_by([Topic::Uptime]).about([Topic::Duration, Topic::When, Topic::Moment, Topic::Count]),
        java.asked_by([Topic::Java]).about([Topic::Version, Topic::Enabled]),
        roles.asked_by([Topic::Role]),
        address.asked_by([Topic::Address]).asked_by([Topic::Node]),
    ]
}

/// Says one thing of every node. `figure` gives a number to sort by and the words, or `None` if the node
/// did not answer. Those nodes come first, and then the highest numbers.
fn each(nodes: &[Node], what: &str, figure: impl Fn(&Node) -> Option<(u64, String)>) -> Statement {
    let mut figures = Vec::from_iter(
        nodes.iter().map(|node| (&node.name, figure(node).unwrap_or((u64::MAX, format!("is {UNKNOWN}"))))),
    );
    figures.sort_by_key(|(_, (number, _))| Reverse(*number));
    let each = listed(figures.iter().map(|(name, (_, words))| format!("of {name} {words}")));
    let names = nodes.iter().map(|node| node.name.as_str());
    Statement::new(format!("{what} {each}.")).about([Topic::Which, Topic::Node, Topic::Each]).about(names)
}

fn of_shards(health: &Value, nodes: &[Node]) -> Vec<Statement> {
    let [active, primaries, unassigned, moving, starting] = [
        "active_shards",
        "active_primary_shards",
        "unassigned_shards",
        "relocating_shards",
        "initializing_shards",
    ]
    .map(|name| to_text(&health[name]));
    let by_node = listed(nodes.iter().map(|node| format!("{} ({})", node.name, node.shards)));
    let statements = [
        Statement::new(format!("Active shards: {active}, of which {primaries} are primaries, {moving} are relocating and {starting} initializing."))
            .asked_by([Topic::Shard])
            .about([Topic::Active, Topic::Primary, Topic::Total]),
        Statement::new(format!("Unassigned shards: {unassigned}. The cluster's health is {}.", to_text(&health["status"])))
            .asked_by([Topic::Unassigned])
            .sequel(),
        Statement::new(format!("The shards, by node: {by_node}.")).asked_by([Topic::Shard]).asked_by([Topic::Node]).about([Topic::Each, Topic::Most]),
    ];
    statements.map(|statement| statement.about([Topic::Count, Topic::Any]).of(Topic::Shard)).into()
}
