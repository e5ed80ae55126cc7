//! `cargo demo`: a real OpenSearch node, an invented incident, and masthand answering about it.

use std::net::TcpListener;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use devcluster::{Api, Node, sample};
use serde_json::{Value, json};

/// Starts OpenSearch with sample data, and runs masthand's agents against it.
#[derive(Parser)]
#[command(name = "cargo demo")]
struct Options {
    /// Exit after printing the answers
    #[arg(long)]
    once: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    println!("Starting a real OpenSearch node. The first run downloads about 300 MB.");
    let node = Node::start()?;
    sample::load(&node.api, jiff::Timestamp::now().as_millisecond())?;
    // One replica on one node is the commonest way to be yellow.
    node.api.ok("PUT", "host-metrics-1", &json!({"settings": {"number_of_replicas": 1}}))?;
    println!("Loaded sample data: an invented incident at a web shop, starting 40 minutes ago.");

    let address =
        TcpListener::bind("127.0.0.1:9292").or_else(|_| TcpListener::bind("127.0.0.1:0"))?.local_addr()?;
    let data_dir = node.folder().join("masthand").display().to_string();
    let arguments = [
        "masthand",
        "serve",
        "--listen",
        &address.to_string(),
        "--cluster",
        node.api.url(),
        "--data-dir",
        &data_dir,
        "--watch",
        "2s",
        "--agents",
        concat!(env!("CARGO_MANIFEST_DIR"), "/runbooks"),
    ]
    .map(str::to_owned);
    let server = std::thread::spawn(|| masthand::run(arguments));
    let masthand = Api::new(&format!("http://{address}"))?;
    while masthand.ok("GET", "_masthand/health", &Value::Null).is_err() {
        ensure!(!server.is_finished(), "masthand did not start");
        std::thread::sleep(Duration::from_millis(20));
    }

    let nodes = node.api.ok("GET", "_cat/nodes?format=json&full_id&h=id", &Value::Null)?;
    let dynamic = |uri, filter| json!({"method": "GET", "uri": uri, "response_filter": filter});
    let alerts = ask(&masthand, "SearchAlertsTool", json!({}), json!({"question": "Do I have any alerts?"}))?;
    ask(&masthand, "SearchAnomalyResultsTool", json!({}), json!({"question": "Do I have any anomalies?"}))?;
    ask(
        &masthand,
        "DynamicTool",
        dynamic("_cluster/health?wait_for_status=yellow&timeout=50s", "$.active_primary_shards"),
        json!({"question": "How many active primary shards are there?"}),
    )?;
    ask(
        &masthand,
        "DynamicTool",
        dynamic("/_nodes/${node_id}/stats", "$.thread_pool.index_searcher"),
        json!({"question": "How busy is the index searcher thread pool?", "node_id": nodes[0]["id"]}),
    )?;

    println!("\n> masthand triage\n");
    masthand::run(["masthand", "triage", "--cluster", node.api.url()]);

    println!(
        "\nThe watcher is on. Blocking writes to shop-logs, and lifting the block once it has been seen."
    );
    for (block, event) in [(json!(true), "opened"), (Value::Null, "closed")] {
        node.api.ok("PUT", "shop-logs/_settings", &json!({"index.blocks.write": block}))?;
        await_block(&masthand, event)?;
    }
    println!("\n> masthand history --since 5m\n");
    masthand::run(["masthand", "history", "--since", "5m", "--data-dir", &data_dir]);

    fix_and_undo(&masthand, &["--cluster", node.api.url(), "--data-dir", &data_dir])?;

    println!("\nWhile the demo is up, open {}/_masthand/ or try this:\n", masthand.url());
    println!(
        "  curl {}/_plugins/_ml/agents/{alerts}/_execute -H 'Content-Type: application/json' \\",
        masthand.url()
    );
    println!(
        r#"    -d '{{"parameters": {{"alertState": "active", "startTime": "now-1h", "format": "json"}}}}'"#
    );
    if !options.once {
        println!("\nOpenSearch is at {}. Ctrl-C stops both and deletes the sample.", node.api.url());
        server.join().ok().context("masthand failed")?;
    }
    Ok(())
}

/// Fixes the yellow cluster, and then takes that back, so that the console still has something to show.
fn fix_and_undo(masthand: &Api, settings: &[&str]) -> Result<()> {
    let run = |words: &[&str]| {
        println!("\n> masthand {}\n", words.join(" "));
        let code = masthand::run(["masthand"].iter().chain(words).chain(settings));
        ensure!(code == ExitCode::SUCCESS, "masthand {} failed", words[0]);
        Ok(())
    };
    let report = answer_of(masthand, "TriageTool")?;
    let yellow = report["findings"]
        .as_array()
        .into_iter()
        .flatten()
        .find(|finding| finding["check"] == "unassigned_shards");
    run(&[
        "fix",
        yellow.and_then(|finding| finding["id"].as_str()).context("the cluster is not yellow")?,
        "--yes",
    ])?;
    let history = answer_of(masthand, "HistoryTool")?;
    let fix = history["changes"].as_array().into_iter().flatten().find(|change| change["kind"] == "run");
    run(&[
        "undo",
        fix.and_then(|change| change["subject"].as_str()).context("the history has no run")?,
        "--yes",
    ])
}

fn answer_of(masthand: &Api, tool: &str) -> Result<Value> {
    let reply =
        masthand.ok("POST", &format!("_plugins/_ml/tools/_execute/{tool}"), &json!({"parameters": {}}))?;
    Ok(serde_json::from_str(
        reply["inference_results"][0]["output"][0]["result"].as_str().context("no result")?,
    )?)
}

/// Waits until the history has this event for the finding of the check `blocks`.
fn await_block(masthand: &Api, event: &str) -> Result<()> {
    for _ in 0..300 {
        let history = answer_of(masthand, "HistoryTool")?;
        let blocks =
            history["findings"].as_array().into_iter().flatten().filter(|past| past["check"] == "blocks");
        if blocks.flat_map(|past| past["events"].as_array()).flatten().any(|past| past["event"] == event) {
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(200));
    }
    bail!("the watcher never saw the finding as {event}")
}

/// Registers a flow agent with one tool, runs it and prints its answer. Returns the agent's ID.
fn ask(masthand: &Api, tool: &str, registered: Value, parameters: Value) -> Result<String> {
    let agent = json!({"name": tool, "type": "flow", "memory": {"type": "demo"}, "tools": [{"type": tool, "parameters": registered}]});
    let reply = masthand.ok("POST", "_plugins/_ml/agents/_register", &agent)?;
    let id = reply["agent_id"].as_str().context("no agent ID")?;
    let reply = masthand.ok(
        "POST",
        &format!("_plugins/_ml/agents/{id}/_execute"),
        &json!({"parameters": parameters}),
    )?;
    let answer = reply["inference_results"][0]["output"][0]["result"].as_str().context("no result")?;
    println!("\n> {}  ({tool})", parameters["question"].as_str().unwrap_or_default());
    // The reply is one line; a line for each item is easier on the eye.
    println!(
        "{}",
        answer
            .replace("Alert(id=", "\n  Alert(id=")
            .replace("{detectorId=", "\n  {detectorId=")
            .replace("]Total", "\n]Total")
    );
    Ok(id.to_owned())
}
