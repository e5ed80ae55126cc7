//! What large replies cost in memory, on requests that masthand accepts.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use devcluster::Api;
use serde_json::{Value, json};

use crate::load::{Calls, Request};
use crate::server::Server;

const DOCUMENTS: usize = 2000;
/// This many of each shape's documents make a reply of about 20 MB.
const DOCUMENT_SIZE: usize = 10_000;
const CROWD: usize = 32;
const CROWDED_BUDGET: &str = "256MB";

/// Returns documents of the shapes that cost the most to parse, to escape and to copy.
fn shapes() -> [(&'static str, Value); 4] {
    let fields: Value =
        (0..DOCUMENT_SIZE / 17).map(|n| (format!("field{n}"), json!(n as f64 + 0.5))).collect();
    let line = r#"GET /a?b=c <a href="d">'e' took 15 ms and gave status 200 to the client at host seven"#;
    [
        ("fields", fields),
        ("digits", json!({"values": vec![0; DOCUMENT_SIZE / 2]})),
        ("objects", json!({"values": vec![json!({"": []}); DOCUMENT_SIZE / 8]})),
        ("markup", json!({"message": line.repeat(DOCUMENT_SIZE / line.len())})),
    ]
}

enum Way {
    /// The tool is the first step of a flow, whose filter applies.
    Flow,
    Tool,
    /// The output is cut to a model's budget.
    Mcp,
}

struct Workload {
    name: &'static str,
    way: Way,
    tool: &'static str,
    parameters: Value,
}

fn workloads(index: &str) -> Vec<Workload> {
    let uri = format!("{index}/_search?size={DOCUMENTS}");
    let with = |mut base: Value, more: Value| {
        for (name, value) in more.as_object().into_iter().flatten() {
            base[name] = value.clone();
        }
        base
    };
    let search = |more| with(json!({"index": index, "query": {"size": DOCUMENTS}}), more);
    let dynamic = |more| with(json!({"method": "GET", "uri": uri}), more);
    let around = json!({"index": index, "doc_id": "1000", "timestamp_field": "time", "count": DOCUMENTS / 2});
    let processors = json!({"output_processors": [
        {"type": "remove_jsonpath", "paths": ["$.._score"]},
        {"type": "for_each", "path": "$.hits.hits", "processors": [{"type": "set_field", "path": "$.seen", "value": true}]},
        {"type": "regex_replace", "pattern": "_index", "replacement": "index"},
    ]});
    let workload = |name, way, tool, parameters| Workload { name, way, tool, parameters };
    vec![
        workload("SearchIndexTool", Way::Tool, "SearchIndexTool", search(json!({}))),
        workload("as JSON", Way::Tool, "SearchIndexTool", search(json!({"format": "json"}))),
        workload(
            "with the raw response",
            Way::Tool,
            "SearchIndexTool",
            search(json!({"return_raw_response": true})),
        ),
        workload("for a model", Way::Mcp, "SearchIndexTool", search(json!({}))),
        workload("SearchAroundDocumentTool", Way::Tool, "SearchAroundDocumentTool", around),
        workload("DynamicTool", Way::Tool, "DynamicTool", dynamic(json!({}))),
        workload(
            "with `$.._source`",
            Way::Tool,
            "DynamicTool",
            dynamic(json!({"response_filter": "$.._source"})),
        ),
        workload("with three processors", Way::Tool, "DynamicTool", dynamic(processors)),
        workload(
            "with `output_filter`",
            Way::Flow,
            "DynamicTool",
            dynamic(json!({"output_filter": "$.hits"})),
        ),
        workload(
            "with `return_data_as_map`",
            Way::Flow,
            "DynamicTool",
            dynamic(json!({"return_data_as_map": true})),
        ),
        workload(
            "ReadApiTool for a model",
            Way::Mcp,
            "ReadApiTool",
            json!({"uri": uri, "filter": "$..hits[*]._source"}),
        ),
    ]
}

impl Workload {
    fn request(&self, masthand: &Server) -> Result<Request> {
        Ok(match self.way {
            Way::Tool => Request::post(
                &format!("_plugins/_ml/tools/_execute/{}", self.tool),
                &json!({"parameters": self.parameters}),
            ),
            Way::Mcp => {
                let call = json!({"name": self.tool, "arguments": self.parameters});
                Request::post(
                    "mcp",
                    &json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}),
                )
            }
            Way::Flow => {
                let step = json!({"type": self.tool, "parameters": self.parameters, "include_output_in_agent_response": true});
                let agent = json!({"name": "large", "type": "flow", "tools": [step, {"type": "ReadFromScratchPadTool"}]});
                let registered = masthand.api.ok("POST", "_plugins/_ml/agents/_register", &agent)?;
                let id = registered["agent_id"].as_str().context("no agent_id")?;
                Request::post(&format!("_plugins/_ml/agents/{id}/_execute"), &json!({"parameters": {}}))
            }
        })
    }

    /// Returns the growth of a new server's peak memory in bytes, and the time in milliseconds.
    fn measure(&self, cluster: &Api, reply_size: usize) -> Result<(f64, u128)> {
        let masthand = Server::masthand(cluster)?;
        let calls = Calls::new(masthand.api.url(), vec![vec![self.request(&masthand)?]]);
        let idle = masthand.peak_mebibytes()?;
        let started = Instant::now();
        let answer = calls.replies()?.remove(0);
        let took = started.elapsed().as_millis();
        let is_whole = match self.way {
            Way::Mcp => answer.contains("truncated"),
            Way::Tool | Way::Flow => answer.len() > reply_size * 9 / 10,
        };
        ensure!(is_whole, "{} answered {}", self.name, &answer[..answer.floor_char_boundary(500)]);
        Ok(((masthand.peak_mebibytes()? - idle) * 1_048_576.0, took))
    }
}

/// Loads the documents, and returns the size of the reply that lists them.
fn load(cluster: &Api, index: &str, source: &Value) -> Result<usize> {
    // The default format would read a time of four digits as a year.
    let time = json!({"type": "date", "format": "epoch_millis"});
    let mappings = json!({"dynamic": false, "properties": {"time": time}});
    cluster.ok("PUT", index, &json!({"settings": {"number_of_replicas": 0}, "mappings": mappings}))?;
    for first in (0..DOCUMENTS).step_by(200) {
        cluster.load((first..first + 200).map(|n| {
            let mut document = json!({"_index": index, "_id": n.to_string(), "_source": source});
            document["_source"]["time"] = n.into();
            document
        }))?;
    }
    Ok(cluster.send("GET", &format!("{index}/_search?size={DOCUMENTS}"), &Value::Null)?.text.len())
}

pub fn large_replies(cluster: &Api) -> Result<()> {
    println!(
        "\n## Memory for a large reply\n\nEach cell is the growth of the peak, as a multiple of the reply, and the time.\n"
    );
    let mut indexes = Vec::new();
    print!("| Request |");
    for (index, source) in shapes() {
        let size = load(cluster, index, &source)?;
        print!(" {index}, {:.0} MB |", size as f64 / 1e6);
        indexes.push((index, size, workloads(index)));
    }
    println!("\n|---|{}", "--:|".repeat(indexes.len()));
    for (row, workload) in indexes[0].2.iter().enumerate() {
        print!("| {} |", workload.name);
        for (_, size, workloads) in &indexes {
            let (growth, took) = workloads[row].measure(cluster, *size)?;
            print!(" {:.1}x, {took} ms |", growth / *size as f64);
        }
        println!();
    }
    crowd(cluster, indexes[0].0)?;
    for (index, ..) in indexes {
        cluster.ok("DELETE", index, &Value::Null)?;
    }
    Ok(())
}

/// Sends more large requests at once than the memory budget holds.
fn crowd(cluster: &Api, index: &str) -> Result<()> {
    let masthand = Server::masthand_with(cluster, &["--max-memory", CROWDED_BUDGET])?;
    let body = json!({"parameters": {"index": index, "query": {"size": DOCUMENTS}}});
    let ask = || Ok(masthand.api.send("POST", "_plugins/_ml/tools/_execute/SearchIndexTool", &body)?.status);
    let statuses = std::thread::scope(|scope| {
        let callers: Vec<_> = (0..CROWD).map(|_| scope.spawn(ask)).collect();
        callers
            .into_iter()
            .map(|caller| caller.join().ok().context("a caller panicked")?)
            .collect::<Result<Vec<_>>>()
    })?;
    let count = |wanted| statuses.iter().filter(|status| **status == wanted).count();
    ensure!(count(200) + count(429) == CROWD, "the statuses were {statuses:?}");
    println!(
        "\nOf {CROWD} such searches at once, with `--max-memory {CROWDED_BUDGET}`, {} were answered and {} got 429. The peak was {:.0} MiB.",
        count(200),
        count(429),
        masthand.peak_mebibytes()?
    );
    Ok(())
}
