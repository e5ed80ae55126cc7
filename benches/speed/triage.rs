//! Triage on a node with 2,000 shards, and on a capture of a much larger cluster.

use std::io::Read;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use devcluster::Api;
use serde_json::{Map, Value, json};

use crate::data;
use crate::server::{Server, masthand, peak_mebibytes};

const WINDOW: Duration = Duration::from_secs(1);
const RUNS: usize = 15;
const NODES: usize = 100;
/// Each index has five primaries and their replicas, which makes 20,000 shards.
const INDEXES: usize = 2000;

fn print_row(name: &str, mut times: Vec<Duration>, peak: f64) {
    times.sort();
    let millis = |position: usize| times[position].as_millis();
    println!(
        "| {name} | {} | {} | {:.0} |",
        millis(times.len() / 2),
        millis(times.len() - 1),
        peak * 1.048_576
    );
}

/// Replaces what the cluster holds with 2,000 shards and the sample incident.
pub fn prepare(cluster: &Api) -> Result<()> {
    cluster.ok("DELETE", "*?expand_wildcards=all", &Value::Null)?;
    data::create_shards(cluster)?;
    devcluster::sample::load(cluster, jiff::Timestamp::now().as_millisecond())
}

pub fn live(cluster: &Api) -> Result<()> {
    let masthand = Server::masthand(cluster)?;
    let mut report = String::new();
    let mut times = Vec::new();
    for _ in 0..2 * RUNS {
        let started = Instant::now();
        report = masthand.result_of("TriageTool", json!({}))?;
        times.push(started.elapsed().saturating_sub(WINDOW));
    }
    let is_right = report.contains("400 replicas of 100 indexes unassigned: too few nodes")
        && report.contains("checkout 5xx rate");
    ensure!(is_right, "triage said {report}");
    println!(
        "\n## Triage\n\nThe report on 2,000 shards and the sample incident has {} bytes.\n",
        report.len()
    );
    println!("| Input | Median, ms | Slowest, ms | Peak MB |\n|---|--:|--:|--:|");
    // The first half of the runs lets the node compile its code for statistics.
    print_row("2,000 shards, beyond the window", times.split_off(RUNS), masthand.peak_mebibytes()?);
    Ok(())
}

pub fn from_a_large_capture() -> Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    let capture = large_capture()?.to_string();
    std::fs::write(&file, &capture)?;
    let mut times = Vec::new();
    let mut peak: f64 = 0.0;
    for _ in 0..RUNS {
        let started = Instant::now();
        let mut command = masthand();
        let mut child =
            command.args(["triage", "--json", "--from"]).arg(file.path()).stdout(Stdio::piped()).spawn()?;
        // The high-water mark can be read only while the process lives.
        while child.try_wait()?.is_none() {
            peak = peak.max(peak_mebibytes(child.id()).unwrap_or(0.0));
            std::thread::sleep(Duration::from_millis(1));
        }
        times.push(started.elapsed());
        let mut report = String::new();
        child.stdout.context("no output")?.read_to_string(&mut report)?;
        ensure!(report.contains("A block stops writes on 1 index"), "triage said {report}");
    }
    print_row(
        &format!("A capture of 100 nodes and 20,000 shards, {} MB", capture.len() / 1_000_000),
        times,
        peak,
    );
    Ok(())
}

/// Multiplies the nodes and indexes of the tests' real capture, and blocks the index `orders`.
fn large_capture() -> Result<Value> {
    let mut capture: Value = serde_json::from_str(include_str!("../../tests/fixtures/capture-1.json"))?;
    let facts = &mut capture["facts"];
    let first = |nodes: &Value| {
        nodes.as_object().and_then(|nodes| nodes.values().next().cloned()).context("no nodes")
    };
    let stats = first(&facts["sample"]["read"]["nodes"])?;
    let info = first(&facts["node_info"]["read"])?;

    let mut shards_by_node = vec![Vec::new(); NODES];
    for number in 0..INDEXES {
        let index = format!("app{}-{:06}", number / 20, number % 20 + 1);
        let mut routing = Map::new();
        for shard in 0..5 {
            let copies = [true, false].map(|primary| json!({"state": "STARTED", "primary": primary}));
            routing.insert(shard.to_string(), json!(copies));
            for copy in 0..2 {
                let mut copy_stats = stats["shards"][0].clone();
                copy_stats["index"] = index.as_str().into();
                copy_stats["shard"] = shard.into();
                copy_stats["primary"] = (copy == 0).into();
                shards_by_node[(number * 10 + shard * 2 + copy) % NODES].push(copy_stats);
            }
        }
        facts["state"]["read"]["routing_table"]["indices"][&index] = json!({"shards": routing});
        facts["index_settings"]["read"][&index] = facts["index_settings"]["read"]["orders"].clone();
        facts["mappings"]["read"]["indexes"][&index] = facts["mappings"]["read"]["indexes"]["orders"].clone();
        facts["names"]["read"]["indices"].as_array_mut().context("no names")?.push(json!({"name": index}));
    }
    for (number, shards) in shards_by_node.into_iter().enumerate() {
        let name = format!("data-{number}");
        let mut node = stats.clone();
        node["name"] = name.as_str().into();
        node["shards"] = shards.into();
        facts["earlier_sample"]["read"]["nodes"][&name] = node.clone();
        facts["sample"]["read"]["nodes"][&name] = node;
        facts["node_info"]["read"][&name] = info.clone();
        facts["state"]["read"]["nodes"][&name] = json!({"name": name});
    }
    facts["health"]["read"]["number_of_data_nodes"] = (NODES + 3).into();
    let blocks = &mut facts["state"]["read"]["blocks"]["indices"];
    blocks["orders"] = blocks["archive-2024"].clone();
    Ok(capture)
}
