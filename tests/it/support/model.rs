//! A scripted model behind a running masthand.

use devcluster::scripted::{Exchange, Scripted};
use serde_json::{Value, json};

use super::{Masthand, with};

/// The scripted model is masthand's `default` one, and connectors may call it too.
pub fn with_model(cluster: &str, flags: &[&str]) -> (Masthand, Scripted) {
    let model = Scripted::start().unwrap();
    let trusted = format!("{}/.*", model.url);
    let own =
        ["--llm-url", &model.url, "--llm-model", "m", "--trusted-endpoints", &trusted, "--private-endpoints"];
    (Masthand::start_with(cluster, &[&own, flags].concat()), model)
}

fn turn(message: Value, why: &str) -> Exchange {
    let message = with(json!({"role": "assistant"}), message);
    Exchange::ok(
        json!({"choices": [{"message": message, "finish_reason": why}], "usage": {"prompt_tokens": 10, "completion_tokens": 2}}),
    )
}

pub fn says(text: &str) -> Exchange {
    turn(json!({"content": text}), "stop")
}

pub fn calls(tools: &[(&str, Value)]) -> Exchange {
    let calls = tools.iter().enumerate().map(|(n, (name, arguments))| {
        json!({"id": format!("call_{n}"), "type": "function", "function": {"name": name, "arguments": arguments.to_string()}})
    });
    turn(json!({"tool_calls": calls.collect::<Vec<_>>()}), "tool_calls")
}

/// What the model was told of its calls, by the time of its last request.
pub fn tool_results(model: &Scripted) -> Vec<String> {
    let last = model.received().pop().unwrap();
    let results =
        last["body"]["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "tool");
    results.map(|message| message["content"].as_str().unwrap().to_owned()).collect()
}
