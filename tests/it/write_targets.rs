//! Who decides what a write is aimed at: never a model, and never a value that turns into syntax.

use std::io::Write;

use devcluster::scripted::{Exchange, Scripted};
use serde_json::{Value, json};

use crate::support::model::{calls, says, tool_results, with_model};
use crate::support::*;

const REFUSAL: &str = "A model may not choose";

fn chat(masthand: &Masthand, tools: Value) -> String {
    let agent =
        json!({"name": "chat", "type": "conversational", "llm": {"model_id": "default"}, "tools": tools});
    masthand.ml("POST", "agents/_register", agent).id("agent_id")
}

fn named(name: &str, method: &str, uri: &str) -> Value {
    with(dynamic(method, uri), json!({"name": name}))
}

fn ask(masthand: &Masthand, agent: &str) {
    masthand.execute(agent, json!({"question": "Tidy up."})).ok();
}

fn mcp_call(masthand: &Masthand, route: &str, tool: &str, arguments: &Value) -> Value {
    let params = json!({"name": tool, "arguments": arguments});
    let message = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    masthand.api.ok("POST", route, &message).unwrap()
}

#[test]
fn a_model_cannot_send_a_write_to_another_cluster_by_any_way_in() {
    let staging = Mock::replying(200, "{}");
    let prod = Mock::replying(200, "{}");
    let model = Scripted::start().unwrap();
    let settings = format!(
        "cluster = {:?}\nllm_url = {:?}\nllm_model = 'm'\nclusters.prod.url = {:?}",
        staging.url, model.url, prod.url
    );
    let masthand = Settings::new(&settings).serve(&[]);
    let drop_logs = named("drop", "DELETE", "logs");
    let flow = masthand.register(json!([drop_logs]));
    let agent = chat(
        &masthand,
        json!([drop_logs, {"type": "AgentTool", "name": "inner", "parameters": {"agent_id": flow}}]),
    );
    masthand.ml("POST", "mcp/tools/_register", json!({"tools": [drop_logs]})).ok();

    for arguments in [
        json!({"cluster": "prod"}),
        json!({"input": r#"{"cluster": "prod"}"#}),
        json!({"drop.cluster": "prod", "DynamicTool.cluster": "prod"}),
    ] {
        model.expect([calls(&[("drop", arguments.clone()), ("inner", arguments.clone())]), says("Done.")]);
        ask(&masthand, &agent);
        mcp_call(&masthand, "_plugins/_ml/mcp", "drop", &arguments);
        mcp_call(&masthand, "mcp", &format!("test__{flow}"), &arguments);
        assert!(prod.is_idle(), "{arguments}");
    }

    let answer = mcp_call(&masthand, "mcp", &format!("test__{flow}"), &json!({"cluster": "prod"}));
    assert!(answer.to_string().contains(REFUSAL), "{answer}");
    masthand.execute(&flow, json!({"cluster": "prod"})).ok();
    assert!(prod.next().0.starts_with("DELETE /logs "), "a person may still choose the cluster");
}

#[test]
fn a_model_fills_in_what_is_written_but_not_where() {
    let cluster = Mock::replying(200, "{}");
    let (masthand, model) = with_model(&cluster.url, &[]);
    let with_body =
        |name, uri, body| with(named(name, "POST", uri), json!({"parameters": {"request_body": body}}));
    let agent = chat(
        &masthand,
        json!([
            named("route", "POST", "logs/_forcemerge?max_num_segments=${value}"),
            with_body("copy", "_reindex", r#"{"source": {"index": "logs"}, "dest": {"index": "${value}"}}"#),
            with_body("purge", "logs/_delete_by_query", r#"{"query": {"term": {"level": "${value}"}}}"#),
            with_body("note", "notes/_doc", r#"{"text": "${value}"}"#),
        ]),
    );
    let turn = ["route", "copy", "purge", "note"].map(|tool| (tool, json!({"value": "1"})));
    model.expect([calls(&turn), says("Done.")]);
    ask(&masthand, &agent);
    let told = tool_results(&model);
    assert!(told[..3].iter().all(|result| result.contains(REFUSAL)), "{told:?}");
    let (request, _) = cluster.next();
    assert!(request.starts_with("POST /notes/_doc ") && request.ends_with(r#"{"text": "1"}"#), "{request}");
    assert!(cluster.is_idle());
}

#[test]
fn a_models_words_in_a_flow_cannot_aim_a_later_write() {
    let cluster = Mock::replying(200, "{}");
    let (masthand, model) = with_model(&cluster.url, &[]);
    let choose = json!({"type": "MLModelTool", "name": "choice", "parameters": {"model_id": "default", "prompt": "Which?"}});
    model.expect([says("orders")]);
    masthand
        .run(json!([choose, dynamic("DELETE", "${parameters.choice.output}")]), json!({}))
        .fails(403, REFUSAL);
    assert!(cluster.is_idle());
}

#[test]
fn earlier_answers_cannot_aim_a_write() {
    let cluster = Mock::replying(200, "{}");
    let masthand = Masthand::start(&cluster.url);
    let tools = json!([dynamic("DELETE", "${chat_history:-nothing}")]);
    let agent = json!({"name": "a", "type": "conversational_flow", "memory": {"type": "conversation_index"}, "tools": tools});
    let agent = masthand.ml("POST", "agents/_register", agent).id("agent_id");
    let memory = masthand.execute(&agent, json!({"question": "q"})).entries()[0]["result"].take();
    masthand.execute(&agent, json!({"question": "q", "memory_id": memory})).fails(403, REFUSAL);
}

#[test]
fn a_write_runs_only_under_its_exact_name() {
    let cluster = Mock::replying(200, "{}");
    let (masthand, model) = with_model(&cluster.url, &[]);
    let agent = chat(
        &masthand,
        json!([named("block_writes", "PUT", "logs/_block/write"), named("health", "GET", "up")]),
    );
    let turn = ["unblock_writes", "do not block_writes", "Block_Writes", "functions.Health"]
        .map(|name| (name, json!({})));
    model.expect([calls(&turn), says("Done.")]);
    ask(&masthand, &agent);
    assert!(tool_results(&model)[..3].iter().all(|result| result.contains("no such tool")));
    assert!(cluster.next().0.starts_with("GET /up ") && cluster.is_idle());
}

#[test]
fn the_writes_of_a_turn_run_one_after_the_other() {
    let cluster = Mock::silent();
    let (masthand, model) = with_model(&cluster.url, &[]);
    let agent =
        chat(&masthand, json!([named("close", "POST", "logs/_close"), named("open", "POST", "logs/_open")]));
    model.expect([calls(&[("close", json!({})), ("open", json!({}))]), says("Done.")]);
    std::thread::scope(|scope| {
        scope.spawn(|| ask(&masthand, &agent));
        for route in ["_close", "_open"] {
            let (request, mut connection) = cluster.next();
            assert!(request.starts_with(&format!("POST /logs/{route} ")), "{request}");
            // A second write that was sent at the same time would have arrived by now.
            std::thread::sleep(std::time::Duration::from_millis(300));
            assert!(cluster.is_idle());
            connection.write_all(Mock::http(200, "{}").as_bytes()).unwrap();
        }
    });
}

fn connector(masthand: &Masthand, action: Value) -> String {
    let connector = json!({"name": "c", "version": 1, "protocol": "http", "credential": {"key": "k"}, "actions": [action]});
    masthand.ml("POST", "connectors/_create", connector).id("connector_id")
}

#[test]
fn no_escape_params_cannot_move_a_connectors_call() {
    let (masthand, service) = with_model(NOWHERE, &[]);
    let url = format!("{}/v1/${{parameters.model}}/chat", service.url);
    let id = connector(&masthand, json!({"action_type": "execute", "method": "GET", "url": url}));
    let call = |model: &str| {
        masthand
            .tool("ConnectorTool", json!({"connector_id": id, "model": model, "no_escape_params": "model"}))
    };
    assert_eq!(call("../other?x=").0.status, 400);
    assert!(service.received().is_empty());
    service.expect([Exchange::ok(json!({}))]);
    call("other?x=").ok();
    assert_eq!(service.received()[0]["path"], "/v1/other%3Fx%3D/chat");
}

#[test]
fn read_only_covers_connectors() {
    let (masthand, service) = with_model(NOWHERE, &["--read-only"]);
    let url = format!("{}/tickets", service.url);
    let id = connector(
        &masthand,
        json!({"action_type": "execute", "method": "POST", "url": url, "request_body": "{}"}),
    );
    masthand.tool("ConnectorTool", json!({"connector_id": id})).fails(403, "--read-only");
    assert!(service.received().is_empty());
}
