//! Registering, reading and deleting agents, and requests that are wrong. No cluster is needed.

use std::io::Write;

use devcluster::Api;
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn an_agent_is_echoed_in_upstreams_shape_and_can_be_deleted() {
    let masthand = Masthand::start(NOWHERE);
    let request = r#"{"memory": {"type": "demo", "x": 1}, "is_hidden": true, "created_time": 1, "colour": "red", "llm": null,
        "parameters": {"f": 1.50, "list": ["a", 1], "no": null},
        "tools": [{"config": {"size": 5}, "type": "SearchAlertsTool", "name": "", "parameters": {}}],
        "description": true, "type": "FLOW", "name": 7}"#;
    let id = masthand.ml("POST", "agents/_register", request.into()).id("agent_id");
    let route = format!("agents/{id}");
    let stored = masthand.ml("GET", &route, Value::Null);
    let time = &stored.ok()["created_time"];
    let expected = json!({
        "name": "7", "type": "FLOW", "description": "true",
        "tools": [{"type": "SearchAlertsTool", "include_output_in_agent_response": false, "config": {"size": "5"}}],
        "parameters": {"f": "1.5", "list": "[\"a\",1]", "no": "null"},
        "memory": {"type": "demo"}, "created_time": time, "last_updated_time": time, "is_hidden": false,
    });
    assert_eq!(stored.0.text, expected.to_string());
    assert!(time.as_i64().unwrap() > 1_700_000_000_000);

    masthand.execute(&id, json!({})).fails(503, "Cannot connect");
    let deleted = masthand.ml("DELETE", &route, Value::Null).ok();
    assert_eq!(
        [&deleted["_id"], &deleted["result"], &deleted["_version"]],
        [&json!(id), &json!("deleted"), &json!(2)]
    );

    let reason = format!("Failed to find agent with the provided agent id: {id}");
    let cause = json!({"type": "status_exception", "reason": reason});
    let standard = json!({"error": with(json!({"root_cause": [cause]}), cause.clone()), "status": 404});
    assert_eq!(masthand.ml("GET", &route, Value::Null).0.json(), standard);
    let execute = json!({"error": {"type": "OpenSearchStatusException", "reason": "System Error", "details": reason}, "status": 404});
    assert_eq!(masthand.execute(&id, json!({})).0.json(), execute);
    masthand.ml("DELETE", &route, Value::Null).fails(404, "Fail to find ml agent");
}

#[test]
fn bad_registrations() {
    let masthand = Masthand::start(NOWHERE);
    let agent = |more| with(json!({"name": "a", "type": "flow"}), more);
    let alerts = |more| agent(json!({"tools": [with(json!({"type": "SearchAlertsTool"}), more)]}));
    let many: Vec<_> = (0..101).map(|n| json!({"type": "SearchAlertsTool", "name": n})).collect();
    let (argument, shape) = ("illegal_argument_exception", "parsing_exception");
    for (body, kind, words) in [
        (Value::Null, "parse_exception", "request body is required"),
        (json!("not json"), "json_parse_exception", "not valid JSON"),
        (json!(r#"{"name":"a","type":"#), "json_e_o_f_exception", "ends too soon"),
        (json!(r#"{"name":"a","name":"b"}"#), "json_parse_exception", "Duplicate field 'name'"),
        (json!("[".repeat(100_000)), "json_parse_exception", "nesting limit of 128"),
        (json!([]), shape, "must be an object, but is an array"),
        (agent(json!({"name": null})), argument, "Agent name can't be null"),
        (agent(json!({"name": " "})), argument, "cannot be empty or exceed"),
        (agent(json!({"name": "😀".repeat(65)})), argument, "cannot be empty or exceed"),
        (agent(json!({"name": {}})), shape, "[name] must be a string"),
        (agent(json!({"type": "robot"})), argument, "Invalid Agent Type"),
        (agent(json!({"tools": {}})), shape, "[tools] must be an array"),
        (agent(json!({"tools": [{}]})), argument, "tool type is null"),
        (agent(json!({"tools": many})), argument, "at most 100 steps"),
        (
            agent(json!({"tools": [{"type": "DynamicTool"}, {"type": "DynamicTool"}]})),
            argument,
            "Duplicate tool defined",
        ),
        (
            agent(json!({"tools": [{"type": "searchalertstool"}]})),
            argument,
            "Tool not found: searchalertstool. The tools are SearchAlertsTool",
        ),
        (alerts(json!({"include_output_in_agent_response": "yes"})), argument, "only [true] or [false]"),
        (
            alerts(json!({"name": "mine", "parameters": {"size": "many"}})),
            argument,
            "[size]: expected a whole number, 0 or more (in step [mine])",
        ),
        (alerts(json!({"config": {"alertState": "FIRING"}})), argument, "[alertState]"),
        (alerts(json!({"parameters": {"input": {"size": -1}}})), argument, "[size]"),
        (alerts(json!({"parameters": {"alert_state": "ACTIVE"}})), argument, "did you mean [alertState]?"),
        (alerts(json!({"parameters": {"output_filter": "$["}})), argument, "[output_filter]"),
    ] {
        assert_eq!(masthand.ml("POST", "agents/_register", body).fails(400, words)["type"], kind, "{words}");
    }
}

#[test]
fn bad_executions() {
    let masthand = Masthand::start(NOWHERE);
    let route = format!("agents/{}/_execute", masthand.register(json!([])));
    let error = masthand.ml("POST", &route, json!({})).fails(400, "Agent input data can not be empty.");
    assert_eq!([&error["type"], &error["reason"]], ["IllegalArgumentException", "Invalid Request"]);
    masthand.ml("POST", &route, json!({"parameters": null})).fails(400, "no tool configured");
    masthand.ml("POST", &route, json!({"parameters": ["q"]})).fails(400, "[parameters] must be an object");
    masthand.ml("POST", &route, json!({"input": ["q"]})).fails(400, "has no [text]");
    masthand
        .ml("POST", &format!("{route}?colour=red"), json!({}))
        .fails(400, "unrecognized parameter: [colour]");
    masthand.ml("GET", &route, Value::Null).fails(405, "and method [GET], allowed: [POST]");
    masthand.ml("GET", "agents/%FF", Value::Null).fails(400, "UTF-8");
    masthand.tool("NoSuchTool", json!({})).fails(400, "Tool not found: NoSuchTool");
    masthand
        .ml("POST", "tools/_execute/DynamicTool", json!({}))
        .fails(400, "Tool input data can not be empty.");
}

fn register_raw(masthand: &Masthand, headers: &[(&str, &str)], body: Vec<u8>) -> Answer {
    let request =
        masthand.api.request("POST", "_plugins/_ml/agents/_register", &Value::Null).unwrap().body(body);
    Answer(
        Api::finish(headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)))
            .unwrap(),
    )
}

const JSON: (&str, &str) = ("Content-Type", "Application/JSON; charset=utf-8");
const AGENT: &[u8] = b"{\r\n\"name\": \"a\",\r\n\"type\": \"flow\"\r\n}\r\n";

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn bodies_as_editors_and_clients_send_them() {
    let masthand = Masthand::start(NOWHERE);
    let zipped = [JSON, ("Content-Encoding", "gzip")];
    register_raw(&masthand, &[JSON], [b"\xEF\xBB\xBF", AGENT].concat()).ok();
    register_raw(&masthand, &zipped, gzip(AGENT)).ok();
    register_raw(&masthand, &zipped, AGENT.into()).fails(400, "cannot be read");
    register_raw(&masthand, &zipped, gzip(&vec![b' '; 11 << 20])).fails(413, "limit of 10 MB");
    register_raw(&masthand, &[JSON], b"\xFF\xFE{\0}\0".into()).fails(400, "Save it as UTF-8");
    register_raw(&masthand, &[("Content-Type", "text/plain")], AGENT.into())
        .fails(406, "[text/plain] is not supported");
}

#[test]
fn a_web_page_cannot_drive_the_server() {
    let masthand = Masthand::start_with(NOWHERE, &["--allowed-hosts", "ops.example"]);
    let send = |header| register_raw(&masthand, &[JSON, header], AGENT.into());
    send(("Origin", "http://page.example")).fails(403, "another origin");
    send(("Origin", "null")).fails(403, "another origin");
    send(("Sec-Fetch-Site", "cross-site")).fails(403, "another origin");
    send(("Host", "rebound.example:9292")).fails(403, "--allowed-hosts");
    send(("Origin", masthand.api.url())).ok();
    send(("Host", "OPS.example:443")).ok();
}
