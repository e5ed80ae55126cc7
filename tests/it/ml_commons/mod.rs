//! The agents, tools and connectors of ML Commons that need a model, and living beside the plugin itself.

mod beside;
mod chat;
mod containers;
mod context;
mod generation;
mod planning;
mod plugin_tools;
mod scripts;
mod web_search;

use devcluster::scripted::{Exchange, Scripted};
use serde_json::{Value, json};

use crate::support::model::*;
use crate::support::*;

/// Returns a connector that posts `{"prompt": ...}` to the scripted model, with `more` in its action.
fn connector(model: &Scripted, more: Value) -> Value {
    let action = json!({"action_type": "predict", "method": "POST", "url": format!("{}/ask", model.url), "request_body": r#"{"prompt": "${parameters.prompt}"}"#});
    json!({"name": "scripted", "version": 1, "protocol": "http", "credential": {"key": "stand-in"}, "actions": [with(action, more)]})
}

fn try_model(masthand: &Masthand, connector: Value, more: Value) -> Answer {
    masthand.ml(
        "POST",
        "models/_register",
        with(json!({"name": "m", "function_name": "remote", "connector": connector}), more),
    )
}

/// Registers a model that embeds texts, and is answered as OpenAI would.
fn embedding_model(masthand: &Masthand, model: &Scripted) -> String {
    let action = json!({"request_body": r#"{"input": ${parameters.input}}"#, "post_process_function": "connector.post_process.openai.embedding"});
    try_model(masthand, connector(model, action), json!({})).id("model_id")
}

fn embeds(vectors: &[[f64; 2]]) -> Exchange {
    Exchange::ok(
        json!({"data": vectors.iter().map(|vector| json!({"embedding": vector})).collect::<Value>()}),
    )
}

/// Registers an agent that has the default model and a scratchpad, with `more` in its definition.
fn agent(masthand: &Masthand, agent_type: &str, more: Value) -> String {
    let tools = json!([{"type": "WriteToScratchPadTool", "name": "note"}]);
    let usual = json!({"name": "a", "type": agent_type, "llm": {"model_id": "default"}, "tools": tools});
    masthand.ml("POST", "agents/_register", with(usual, more)).id("agent_id")
}

fn container(masthand: &Masthand, configuration: Value) -> String {
    masthand
        .ml("POST", "memory_containers/_create", json!({"name": "c", "configuration": configuration}))
        .id("memory_container_id")
}

/// Returns the messages of the model's request with this position, without the system prompt.
fn messages(model: &Scripted, position: usize) -> Vec<Value> {
    model.received()[position]["body"]["messages"].as_array().unwrap()[1..].to_vec()
}

fn last_prompt(model: &Scripted) -> String {
    messages(model, model.received().len() - 1).pop().unwrap()["content"].as_str().unwrap().to_owned()
}

fn hits(sources: Value) -> Value {
    let hits: Vec<_> = sources
        .as_object()
        .unwrap()
        .iter()
        .map(|(id, source)| json!({"_index": "i", "_id": id, "_score": 1.0, "_source": source}))
        .collect();
    json!({"timed_out": false, "_shards": {"total": 1, "successful": 1, "failed": 0}, "hits": {"total": {"value": hits.len()}, "hits": hits}})
}

fn ids(found: &Answer) -> Vec<String> {
    found.ok()["hits"]["hits"]
        .as_array()
        .unwrap()
        .iter()
        .map(|hit| hit["_id"].as_str().unwrap().to_owned())
        .collect()
}
