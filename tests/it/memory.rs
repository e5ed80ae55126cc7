//! What a conversation's memory keeps, in what order, and for how long.

use std::io::{Read, Write};

use serde_json::{Value, json};

use crate::support::*;

fn conversation(masthand: &Masthand, tools: Value) -> String {
    let memory = json!({"type": "conversation_index"});
    let agent = json!({"name": "a", "type": "conversational_flow", "memory": memory, "tools": tools});
    masthand.ml("POST", "agents/_register", agent).id("agent_id")
}

fn new_memory(masthand: &Masthand, name: &str) -> String {
    masthand.ml("POST", "memory", json!({"name": name})).id("memory_id")
}

/// Returns one field of each item that a list route gives.
fn listed(masthand: &Masthand, route: &str, field: &str) -> Vec<String> {
    let page = masthand.ml("GET", route, Value::Null).ok();
    let items = page.as_object().unwrap().values().next().unwrap().as_array().unwrap();
    items.iter().map(|item| item[field].as_str().unwrap_or_default().to_owned()).collect()
}

fn lists_are_paged_in_order(masthand: &Masthand) {
    let memories = ["a", "b", "c"].map(|name| new_memory(masthand, name));
    let messages = format!("memory/{}/messages", memories[0]);
    let add = |message| masthand.ml("POST", &messages, message).id("message_id");
    let first = add(json!({"input": "1"}));
    for number in [3, 1, 2] {
        add(json!({"input": format!("trace {number}"), "parent_message_id": first, "trace_number": number}));
    }
    for input in ["2", "3", "4"] {
        add(json!({"input": input}));
    }
    assert_eq!(listed(masthand, "memory", "name"), ["a", "c", "b"]);
    assert_eq!(listed(masthand, "memory?next_token=1&max_results=1", "name"), ["c"]);
    assert_eq!(listed(masthand, &format!("{messages}?next_token=1&max_results=2"), "input"), ["2", "3"]);
    assert!(listed(masthand, &format!("{messages}?next_token=1e19&max_results=1e19"), "input").is_empty());
    let traces = format!("memory/message/{first}/traces?next_token=1");
    assert_eq!(listed(masthand, &traces, "input"), ["trace 2", "trace 3"]);

    masthand.ml("DELETE", &format!("memory/{}", memories[0]), Value::Null).ok();
    masthand.ml("GET", &format!("memory/message/{first}"), Value::Null).fails(404, "not found");
}

#[test]
fn lists_are_paged_in_order_in_both_stores() {
    lists_are_paged_in_order(&Masthand::start(NOWHERE));
    let node = scratch_node();
    lists_are_paged_in_order(&Masthand::start_with(NOWHERE, &["--store", node.api.url()]));
}

#[test]
fn regenerating_replaces_the_old_answer_only_if_the_new_run_succeeds() {
    let masthand = Masthand::start(NOWHERE);
    let saying = |words| json!([{"type": "WriteToScratchPadTool", "parameters": {"notes": words}}]);
    let memory = new_memory(&masthand, "m");
    let messages = format!("memory/{memory}/messages");
    masthand
        .execute(&conversation(&masthand, saying("old")), json!({"question": "q", "memory_id": memory}))
        .ok();
    let old = listed(&masthand, &messages, "message_id").remove(0);
    let old_trace = listed(&masthand, &format!("memory/message/{old}/traces"), "message_id").remove(0);
    let again = json!({"memory_id": memory, "regenerate_interaction_id": old});

    let failing = conversation(&masthand, json!([dynamic("GET", "down")]));
    masthand.execute(&failing, again.clone()).fails(503, "Cannot connect");
    let responses = listed(&masthand, &messages, "response");
    assert_eq!(responses[0], "Wrote to scratchpad: old");
    assert!(responses[1].starts_with("Agent execution failed"), "{responses:?}");
    masthand.ml("GET", &format!("memory/message/{old_trace}"), Value::Null).ok();

    masthand.execute(&conversation(&masthand, saying("new")), again).ok();
    assert_eq!(listed(&masthand, &messages, "response"), [&responses[1], "Wrote to scratchpad: new"]);
    masthand.ml("GET", &format!("memory/message/{old_trace}"), Value::Null).fails(404, "not found");
}

#[test]
fn a_caller_who_hangs_up_leaves_the_traces_of_the_steps_that_ran() {
    let cluster = Mock::silent();
    let masthand = Masthand::start_with(&cluster.url, &["--cluster-timeout", "1h"]);
    let step = |name: &str| with(dynamic("PUT", name), json!({"name": name}));
    let agent = conversation(&masthand, json!([step("first"), step("second"), step("third")]));
    let memory = new_memory(&masthand, "m");
    let body = json!({"parameters": {"question": "q", "memory_id": memory}}).to_string();
    let mut caller = std::net::TcpStream::connect(masthand.api.url().trim_start_matches("http://")).unwrap();
    let headers =
        format!("Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {}", body.len());
    write!(caller, "POST /_plugins/_ml/agents/{agent}/_execute HTTP/1.1\r\n{headers}\r\n\r\n{body}").unwrap();
    cluster.next().1.write_all(Mock::http(200, "created").as_bytes()).unwrap();
    let (_, mut second) = cluster.next();
    drop(caller);
    assert_eq!(second.read(&mut [0]).unwrap(), 0, "masthand hangs up on the cluster");

    let messages = format!("memory/{memory}/messages");
    eventually("the run is recorded", || listed(&masthand, &messages, "response")[0].contains("hung up"));
    let traces = format!("memory/message/{}/traces", listed(&masthand, &messages, "message_id")[0]);
    assert_eq!(listed(&masthand, &traces, "origin"), ["first", "second"]);
    let responses = listed(&masthand, &traces, "response");
    assert!(responses[0] == "created" && responses[1].contains("may have taken effect"), "{responses:?}");
    assert!(cluster.is_idle());
}
