//! `cargo evaluate`: how many everyday questions `masthand ask` gets right with a real model.
//! `docs/ask.md` has the method and the figures.

mod model;
mod shop;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::Parser;
use devcluster::{Api, Node};
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;
use shop::Fault;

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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Question {
    ask: String,
    fault: Option<Fault>,
    /// A right answer has each of these patterns as whole words, and none of those in `lacks`.
    has: Vec<String>,
    #[serde(default)]
    lacks: Vec<String>,
}

impl Question {
    fn is_answered_by(&self, answer: &str) -> Result<bool> {
        let plain = Regex::new(r"(\d),(\d{3})")?.replace_all(answer, "$1$2").replace(['*', '`'], "");
        for (patterns, is_wanted) in [(&self.has, true), (&self.lacks, false)] {
            for pattern in patterns {
                if Regex::new(&format!(r"(?is)(^|[^\w.])({pattern})(\W|$)"))?.is_match(&plain) != is_wanted {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    let model = if options.own_model { None } else { Some(model::start()?) };
    let node = Node::start()?;
    shop::load(&node.api)?;
    let mut scores = Vec::new();
    for file in &options.files {
        scores.push(evaluate(file, &node.api, model.as_ref().map(|(url, _)| url.as_str()))?);
    }
    println!("\n| Questions | Right | Median, s | Slowest, s |\n|---|--:|--:|--:|\n{}", scores.join("\n"));
    Ok(())
}

/// Prints each answer with its mark, and returns a row of the table.
fn evaluate(file: &Path, node: &Api, model_url: Option<&str>) -> Result<String> {
    let text = std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
    let questions: Vec<Question> = serde_saphyr::from_str(&text)?;
    let (mut right, mut times) = (0, Vec::new());
    for question in &questions {
        question.fault.map(|fault| fault.set(node, true)).transpose()?;
        let started = Instant::now();
        let reply = ask(&question.ask, node, model_url)?;
        let took = started.elapsed();
        question.fault.map(|fault| fault.set(node, false)).transpose()?;

        let answer = reply["answer"].as_str().unwrap_or_default();
        let is_right = question.is_answered_by(answer)?;
        right += usize::from(is_right);
        times.push(took);
        println!("{} {took:.1?} {}", if is_right { "right" } else { "WRONG" }, question.ask);
        for call in reply["tools"].as_array().into_iter().flatten() {
            println!("    {} {}", call["tool"], call["input"].as_str().unwrap_or_default());
        }
        println!("    {answer:?}");
    }
    times.sort();
    let seconds = |time: Option<&Duration>| time.map_or(0.0, Duration::as_secs_f64);
    let (median, slowest) = (seconds(times.get(times.len() / 2)), seconds(times.last()));
    Ok(format!("| {} | {right} of {} | {median:.1} | {slowest:.1} |", file.display(), questions.len()))
}

fn ask(question: &str, node: &Api, model_url: Option<&str>) -> Result<Value> {
    let folder = tempfile::tempdir()?;
    let mut command = Command::new(env!("CARGO_BIN_EXE_masthand"));
    command.args(["ask", "--json", "--cluster", node.url(), "--data-dir"]).arg(folder.path());
    if let Some(url) = model_url {
        command.args(["--llm-url", url, "--llm-model", model::NAME]);
    }
    let output = command.arg(question).output()?;
    serde_json::from_slice(&output.stdout)
        .with_context(|| String::from_utf8_lossy(&output.stderr).into_owned())
}
