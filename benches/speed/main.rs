//! `cargo benchmark`: masthand's release build against the bare requests that it stands for.
//! `docs/performance.md` has the method and the figures. It reads `/proc`, so it needs Linux.

mod agents;
mod data;
mod guest;
mod load;
mod mcp;
mod memory;
mod race;
mod relay;
mod scale;
mod searches;
mod server;
mod triage;
mod watch;

use std::time::Duration;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use devcluster::{Api, Node};
use race::Race;

/// Measures masthand on a real OpenSearch node, and prints Markdown.
#[derive(Parser)]
#[command(name = "cargo benchmark")]
struct Options {
    /// What to measure [default: everything]
    parts: Vec<Part>,
    /// How many turns of one second each contender gets
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Also measure the ML Commons of this test cluster, over plain HTTP and on its own data
    #[arg(long, value_name = "URL")]
    ml_commons: Option<String>,
    /// Another build of masthand to measure, such as target/dist/masthand
    #[arg(long, value_name = "FILE")]
    binary: Option<std::path::PathBuf>,
    /// `cargo bench` passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Agents,
    Searches,
    Mcp,
    Reply,
    Memory,
    Growth,
    Triage,
    Watch,
    Large,
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(binary) = &options.binary {
        server::BINARY.get_or_init(|| binary.clone());
    }
    let race = Race { rounds: options.rounds, turn: Duration::from_secs(1) };
    let wanted = |part| options.parts.is_empty() || options.parts.contains(&part);

    if let Some(url) = &options.ml_commons {
        agents::against_ml_commons(&race, &Api::new(url)?)?;
    }
    let node = Node::start_for_benchmark()?;
    let cluster = &node.api;
    let version = cluster.ok("GET", "", &().into())?["version"]["number"].take();
    println!("OpenSearch {version}, on {} cores.", std::thread::available_parallelism()?);
    if wanted(Part::Agents) || wanted(Part::Searches) || wanted(Part::Growth) {
        data::load_alerts_and_results(cluster)?;
    }
    if wanted(Part::Agents) {
        agents::against_bare_requests(&race, cluster)?;
    }
    if wanted(Part::Searches) {
        searches::without_the_cache(&race, cluster)?;
    }
    if wanted(Part::Mcp) {
        mcp::against_the_official_server(&race, cluster)?;
    }
    if wanted(Part::Reply) {
        scale::large_reply(cluster)?;
    }
    if wanted(Part::Memory) {
        memory::large_replies(cluster)?;
    }
    if wanted(Part::Growth) {
        scale::growth(&race, cluster)?;
    }
    if wanted(Part::Triage) || wanted(Part::Watch) {
        triage::prepare(cluster)?;
    }
    if wanted(Part::Triage) {
        triage::live(cluster)?;
        triage::from_a_large_capture()?;
    }
    if wanted(Part::Watch) {
        watch::measure(cluster)?;
    }
    if wanted(Part::Large) {
        guest::measure(cluster)?;
    }
    Ok(())
}
