//! What masthand costs a large cluster, and what such a cluster costs masthand.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use devcluster::Api;
use devcluster::crowd::{Cost, Crowd, Size};
use serde_json::{Value, json};

use crate::server::Server;

const MB_IN_A_MIB: f64 = 1.048_576;
const SAMPLES: usize = 4;
const INTERVAL: &str = "5s";
/// At the usual interval, one sample in this many reads everything.
const SAMPLES_IN_A_ROUND: f64 = 20.0;

fn megabytes(bytes: usize) -> f64 {
    bytes as f64 / 1e6
}

fn triage(masthand: &Server) -> Result<()> {
    let report = masthand.result_of("TriageTool", json!({}))?;
    ensure!(report.starts_with(r#"{"status":"ok""#), "triage said {report}");
    Ok(())
}

fn print_row(name: &str, cost: &Cost, times: usize, masthand: &Server, cpu: Duration) -> Result<()> {
    let manager = cost.of_the_manager();
    println!(
        "| {name} | {} | {:.1} | {}; {:.2} | {:.2} | {:.0} |",
        cost.requests.len() / times,
        megabytes(cost.bytes() / times),
        manager.requests.len() / times,
        megabytes(manager.bytes() / times),
        cpu.as_secs_f64() / times as f64,
        masthand.peak_mebibytes()? * MB_IN_A_MIB
    );
    Ok(())
}

/// Returns what the watcher's next sample costs, which ends by asking for the counters of searches.
fn next_sample(crowd: &Crowd) -> Result<Cost> {
    let (mut cost, began) = (Cost::default(), Instant::now());
    while cost.count("search_backpressure/search") == 0 {
        ensure!(began.elapsed() < Duration::from_secs(120), "the watcher took no sample");
        std::thread::sleep(Duration::from_millis(20));
        cost.requests.extend(crowd.take_cost().requests);
    }
    Ok(cost)
}

fn watch(crowd: &Crowd, node: &Api) -> Result<()> {
    let masthand = Server::masthand_with(&crowd.api, &["--watch", INTERVAL])?;
    let first = next_sample(crowd)?;
    print_row("The watcher's first sample", &first, 1, &masthand, masthand.coarse_cpu_time()?)?;
    for (name, changes) in [("A sample", false), ("A sample after a change", true)] {
        let (mut cost, cpu) = (Cost::default(), masthand.coarse_cpu_time()?);
        for number in 0..SAMPLES {
            if changes {
                node.ok(
                    "PUT",
                    "_cluster/settings",
                    &json!({"persistent": {"cluster.metadata.round": number}}),
                )?;
            }
            cost.requests.extend(next_sample(crowd)?.requests);
        }
        print_row(name, &cost, SAMPLES, &masthand, masthand.coarse_cpu_time()? - cpu)?;
        if !changes {
            // Only the very first sample asks for the shards' statistics twice, to have a window.
            let twice = first
                .requests
                .iter()
                .find(|(uri, _)| uri.contains("level=shards"))
                .map_or(0, |(_, bytes)| *bytes);
            let mean = (megabytes(first.bytes() - twice)
                + (SAMPLES_IN_A_ROUND - 1.0) * megabytes(cost.bytes() / SAMPLES))
                / SAMPLES_IN_A_ROUND;
            println!("| The mean of one whole sample and 19 such | | {mean:.1} | | | |");
        }
    }
    Ok(())
}

fn measure_at(node: &Api, size: Size) -> Result<()> {
    node.ok("DELETE", "*?expand_wildcards=all", &Value::Null)?;
    let crowd = Crowd::start(node, size)?;
    let live = if size.are_all_live { size.indexes } else { size.indexes / 10 };
    println!("\n{} nodes, and {} indexes of which {live} are live:\n", size.nodes, size.indexes);
    println!(
        "| Work | Requests | MB read | Of the manager: requests; MB | CPU, s | Peak MB |\n|---|--:|--:|--:|--:|--:|"
    );
    // The first look has the replies made.
    Server::masthand(&crowd.api)?.result_of("TriageTool", json!({"timeoutSeconds": 100}))?;
    triage(&Server::masthand(&crowd.api)?)?;
    for (name, people) in [("One triage", 1), ("Four at once", 4)] {
        let masthand = Server::masthand(&crowd.api)?;
        crowd.take_cost();
        std::thread::scope(|scope| {
            let asking = Vec::from_iter((0..people).map(|_| scope.spawn(|| triage(&masthand))));
            asking.into_iter().try_for_each(|one| one.join().map_err(|_| anyhow!("a caller panicked"))?)
        })?;
        print_row(name, &crowd.take_cost(), 1, &masthand, masthand.coarse_cpu_time()?)?;
        for page in ["indexes?list=indexes&sort=growth", "shards"].into_iter().filter(|_| people > 1) {
            let cpu = masthand.coarse_cpu_time()?;
            masthand.api.ok("GET", &format!("_masthand/{page}"), &Value::Null)?;
            print_row(
                &format!("Then the page `{page}`"),
                &crowd.take_cost(),
                1,
                &masthand,
                masthand.coarse_cpu_time()? - cpu,
            )?;
        }
    }
    if size.are_all_live { Ok(()) } else { watch(&crowd, node) }
}

pub fn measure(node: &Api) -> Result<()> {
    println!("\n## A large cluster");
    measure_at(node, Size { nodes: 20, indexes: 2000, are_all_live: false })?;
    measure_at(node, Size { nodes: 200, indexes: 20_000, are_all_live: false })?;
    measure_at(node, Size { nodes: 200, indexes: 20_000, are_all_live: true })
}
