//! `cargo evaluate`: how many everyday questions `masthand ask` gets right with a real model.
//! `docs/guides/ask.md` has the figures.
//!
//! # A file of questions
//!
//! It is a YAML list. Only the answer's lead, which is its first line, is marked, and a lead of over 500 bytes is wrong.
//!
//! ```yaml
//! - {ask: "How many alerts are active?", number: 362, contradicts: ["no active alerts"]}
//! - {ask: "Which index is yellow?", fault: yellow, names: [customers]}
//! - {ask: "What type is amount in orders?", has: [double], lacks: ["keyword|text"]}
//! - {ask: "Who is on call?", unanswerable: true}
//! ```
//!
//! | Key | Meaning |
//! |---|---|
//! | `ask` | The question |
//! | `fault` | `yellow`, `red` or `write_block`, planted for this question only |
//! | `number` | The lead's first number, not counting those of the question or of a filter that is written out. "No" is 0 |
//! | `names` | The lead has each of these, and no other name of their kind that the question lacks. The kinds are in `shop::NAMES` |
//! | `has`, `lacks` | Regular expressions for whole words, in any letter case. The lead has all of `has`, and none of `lacks` |
//! | `contradicts` | Such expressions for the opposite of the truth. They are looked for in the whole answer |
//! | `unanswerable` | The cluster cannot say, so there has to be no answer and an exit code other than 0 |
//!
//! A question needs `number`, `names` or `has`, or else `unanswerable`. An answer is a contradiction if it matches
//! `contradicts`, or if its lead has a sentence that no tool said. To decline a question that has an answer is not right.
//!
//! # The cluster
//!
//! `devcluster` is green, and has one node, `node-1`: OpenSearch 3.5.0 on Java 25.0.2, with the roles cluster_manager,
//! data and ingest among others. What has no time below is three days old.
//!
//! | Monitor | Severity | Alerts | More |
//! |---|---|---|---|
//! | checkout 5xx rate | 1 | 118 active, 31 completed | Watches shop-logs. One active alert is 33 min old, and one completed 25 h |
//! | search latency | 3 | 243 active, 58 completed | Watches shop-logs. One completed alert is 38 min old |
//! | disk /var/lib (db) | 2 | 16 acknowledged | Watches host-metrics-*. One alert is 41 min old, and about db-2 |
//! | nightly backup | 2 | 1 error, 10 h old | Fails with "no such index [backup-runs]" |
//! | order queue depth | 4 | | Disabled. Watches queue-metrics |
//! | canary errors | 5 | 1 deleted, 50 h old | The monitor is deleted, so there are 5 |
//! | orders at risk | 1 | 1 active, 29 min old | A workflow |
//!
//! That makes 469 alerts: 362 active, 89 completed, 16 acknowledged, 1 error and 1 deleted. Every monitor runs each minute.
//!
//! | Detector | State | Anomalies, by grade |
//! |---|---|---|
//! | checkout-latency | Running, on shop-logs | 9003: 9000 of 0.3; 0.4 (25 h ago); 0.75 (35 min); 0.92 (37 min, p99_ms 2480 for 210) |
//! | disk-wait-by-host | Running, on host-metrics-* | 3017: 2816 of 0.55; 200 of 0.85; 1.0 (40 min, host db-2, io_wait_ms 186 for 4) |
//! | card-declines | Stopped: "no such index [payments]" | 1: 0.61 (36 min, declines 41 for 3) |
//!
//! That makes 12021 anomalies. No index has replicas. Two more indexes hold the results of card-declines.
//!
//! | Index | Shards | Documents, for each n from 0 |
//! |---|---|---|
//! | orders | 3 | 1250. `placed` (date). `status` (keyword): refunded below 50, shipped below 350, else paid (900). `country` (keyword), by n % 10: 5 DE (625), 3 FR (375), 2 US (250). `amount` (double): n % 250 + 1 |
//! | customers | 1 | 340. `tier` (keyword): gold below 85, else basic. `age` (integer): 18 + n % 60. `bio` (text) and `last_address` (ip) are empty |
//! | shop-logs | 1 | 720, one each 10 s for the last 2 h. `@timestamp` (date); `service`, `level`, `host` (keyword); `status`, `took_ms` (long); `message` (text). 240 each of checkout, search and catalog, and 180 each of web-1 to web-4. 37 are ERROR with status 503, all checkout, in the last 38 min, on web-1 (18) and web-3 (19), take 2000 to 2696 ms, and say "db-2 has no space left on device". The other 683 are INFO with status 200, and take 40 to 199 ms |
//!
//! | Fault | Meaning |
//! |---|---|
//! | `yellow` | customers wants a replica, for which there is no node |
//! | `red` | The new index invoices requires the rack r9, which no node has |
//! | `write_block` | orders has `index.blocks.write` |

mod marking;
mod model;
mod shop;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::Parser;
use devcluster::{Api, Node};
use marking::{Mark, Question};
use serde_json::Value;

/// Puts questions to masthand ask on a real OpenSearch node, and marks the answers.
#[derive(Parser)]
#[command(name = "cargo evaluate")]
struct Options {
    /// Files of questions
    #[arg(default_values = ["benches/ask/tuning.yaml", "benches/ask/unseen.yaml"])]
    files: Vec<PathBuf>,
    /// Use the model that MASTHAND_LLM_URL and MASTHAND_LLM_MODEL name, instead of starting one
    #[arg(long)]
    own_model: bool,
    /// `cargo bench` passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let sets: Vec<_> = options.files.iter().map(|file| read(file)).collect::<Result<_>>()?;
    let model = if options.own_model { None } else { Some(model::start()?) };
    let node = Node::start()?;
    shop::load(&node.api)?;
    let mut rows = String::new();
    for (file, questions) in options.files.iter().zip(&sets) {
        let figures = evaluate(questions, &node.api, model.as_ref().map(|(url, _)| url.as_str()))?;
        rows += &format!("\n| {} | {figures} |", file.display());
    }
    println!("\n| Questions | Right | Declined | Wrong | Contradictions | Median, s | Slowest, s |");
    println!("|---|--:|--:|--:|--:|--:|--:|{rows}");
    Ok(())
}

fn read(file: &Path) -> Result<Vec<Question>> {
    let text = std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
    let questions: Vec<Question> = serde_saphyr::from_str(&text)?;
    for question in &questions {
        question.check().with_context(|| question.ask.clone())?;
    }
    Ok(questions)
}

/// Prints each answer with its mark, and returns the figures for a row of the table.
fn evaluate(questions: &[Question], node: &Api, model_url: Option<&str>) -> Result<String> {
    let (mut marks, mut times) = (Vec::new(), Vec::new());
    for question in questions {
        question.fault.map(|fault| fault.set(node, true)).transpose()?;
        let started = Instant::now();
        let output = ask(&question.ask, node, model_url)?;
        let took = started.elapsed();
        question.fault.map(|fault| fault.set(node, false)).transpose()?;

        let complaint = String::from_utf8_lossy(&output.stderr).into_owned();
        let reply: Value = serde_json::from_slice(&output.stdout).context(complaint.clone())?;
        let mark = question.mark(&reply, output.status.success())?;
        println!("{mark:?} {took:.1?} {}", question.ask);
        for call in reply["tools"].as_array().into_iter().flatten() {
            println!("    {} {}", call["tool"], call["input"].as_str().unwrap_or_default());
        }
        println!("    {:?}", reply["answer"].as_str().unwrap_or(complaint.trim()));
        marks.push(mark);
        times.push(took);
    }
    times.sort();
    let seconds = |time: Option<&Duration>| time.map_or(0.0, Duration::as_secs_f64);
    let (median, slowest) = (seconds(times.get(times.len() / 2)), seconds(times.last()));
    let [right, declined, wrong, contradictions] =
        [Mark::Right, Mark::Declined, Mark::Wrong, Mark::Contradiction]
            .map(|wanted| marks.iter().filter(|mark| **mark == wanted).count());
    Ok(format!(
        "{right} of {} | {declined} | {wrong} | {contradictions} | {median:.1} | {slowest:.1}",
        marks.len()
    ))
}

fn ask(question: &str, node: &Api, model_url: Option<&str>) -> Result<Output> {
    let folder = tempfile::tempdir()?;
    let mut command = Command::new(env!("CARGO_BIN_EXE_masthand"));
    command.args(["ask", "--json", "--cluster", node.url(), "--data-dir"]).arg(folder.path());
    if let Some(url) = model_url {
        command.args(["--llm-url", url, "--llm-model", model::NAME]);
    }
    Ok(command.arg(question).output()?)
}
