//! The conversational agent's loop, with a scripted model.

use std::io::Write;

use devcluster::scripted::Exchange;
use serde_json::{Value, json};

use crate::support::model::{calls, says, tool_results, with_model};
use crate::support::*;

fn register(masthand: &Masthand, more: Value) -> String {
    let agent = json!({"name": "chat", "type": "conversational", "llm": {"model_id": "default"}});
    masthand.ml("POST", "agents/_register", with(agent, more)).id("agent_id")
}

fn question() -> Value {
    json!({"question": "What is wrong?"})
}

#[test]
fn the_reply_the_traces_and_the_usage_tell_one_story() {
    let (masthand, model) = with_model(sample_node().url(), &[]);
    let agent = register(
        &masthand,
        json!({"memory": {"type": "conversation_index"}, "tools": [{"type": "SearchAlertsTool"}]}),
    );
    model.expect([
        calls(&[("SearchAlertsTool", json!({"alertState": "active", "size": 1}))]),
        says("Two are active."),
    ]);
    let entries = masthand.execute(&agent, with(question(), json!({"include_token_usage": true}))).entries();
    assert_eq!(entries[2]["dataAsMap"]["response"], "Two are active.");
    assert_eq!(entries[3]["dataAsMap"]["per_model_usage"][0]["total_tokens"], 24);
    let told = tool_results(&model).remove(0);
    assert!(told.contains("TotalAlerts=2") && told.contains(r#""state":{"ACTIVE":2}"#), "{told}");

    let traces = masthand
        .ml("GET", &format!("memory/message/{}/traces", entries[1]["result"].as_str().unwrap()), Value::Null)
        .ok();
    let origins: Vec<_> = traces["traces"].as_array().unwrap().iter().map(|trace| &trace["origin"]).collect();
    assert_eq!(origins, ["LLM", "SearchAlertsTool", "LLM"]);
    assert_eq!(traces["traces"][1]["response"], told);

    model.expect([says("Still two.")]);
    masthand.execute(&agent, json!({"question": "And now?", "memory_id": entries[0]["result"]})).ok();
    assert_eq!(
        model.received()[0]["body"]["messages"][2],
        json!({"role": "assistant", "content": "Two are active."})
    );
}

#[test]
fn the_calls_of_a_turn_run_side_by_side_and_each_is_answered() {
    let cluster = Mock::silent();
    let (masthand, model) = with_model(&cluster.url, &[]);
    let agent = register(&masthand, json!({"tools": [{"type": "ReadApiTool"}]}));
    let read = |uri| ("ReadApiTool", json!({"uri": uri}));
    model.expect([calls(&[read("a"), ("Nope", json!({})), read("b")]), says("Done.")]);
    let answer = std::thread::scope(|scope| {
        let asking = scope.spawn(|| masthand.execute(&agent, question()));
        // Neither is answered until both have arrived.
        for (request, mut connection) in [cluster.next(), cluster.next()] {
            connection.write_all(Mock::http(200, &request[..6]).as_bytes()).unwrap();
        }
        asking.join().unwrap()
    });
    let told = tool_results(&model);
    assert_eq!([&told[0], &told[2]], ["GET /a", "GET /b"]);
    assert!(told[1].contains("no such tool") && answer.warnings().contains("Tool Nope failed"));
}

#[test]
fn a_model_cannot_override_config_or_choose_where_to_write() {
    let cluster = Mock::replying(200, "{}");
    let (masthand, model) = with_model(&cluster.url, &[]);
    let tools = json!([
        with(dynamic("GET", "${index}/_mapping"), json!({"name": "look", "config": {"index": "mine"}})),
        with(dynamic("DELETE", "${index}"), json!({"name": "drop"})),
    ]);
    let agent = register(&masthand, json!({"tools": tools}));
    for arguments in [
        json!({"index": "theirs", "method": "DELETE", "uri": "theirs"}),
        json!({"input": r#"{"index": "theirs"}"#, "look.index": "theirs", "DynamicTool.index": "theirs"}),
    ] {
        model.expect([calls(&[("look", arguments.clone()), ("drop", arguments)]), says("Done.")]);
        masthand.execute(&agent, question()).ok();
        assert!(cluster.next().0.starts_with("GET /mine/_mapping ") && cluster.is_idle());
        assert!(tool_results(&model)[1].contains("may not choose the path"));
    }
    model.expect([calls(&[("drop", json!({"index": "theirs"}))]), says("Done.")]);
    masthand.execute(&agent, with(question(), json!({"index": "callers"}))).ok();
    assert!(cluster.next().0.starts_with("DELETE /callers "));
}

#[test]
fn at_the_limit_the_answer_says_what_was_found_and_why_it_stopped() {
    let (masthand, model) = with_model(sample_node().url(), &[]);
    let agent = register(&masthand, json!({"tools": [{"type": "SearchAlertsTool"}]}));
    model.expect(vec![calls(&[("SearchAlertsTool", json!({"size": 0}))]); 3]);
    let answer = masthand.execute(&agent, with(question(), json!({"max_iteration": 2}))).text();
    assert!(
        answer.starts_with("Agent reached maximum iterations (2)") && answer.contains("TotalAlerts=7"),
        "{answer}"
    );
    assert_eq!(model.received().len(), 2);
}

#[test]
fn silence_from_the_model_is_an_error() {
    let (masthand, model) = with_model(NOWHERE, &[]);
    model.expect([says(" ")]);
    masthand.execute(&register(&masthand, json!({})), question()).fails(502, "empty answer");
}

#[test]
fn a_log_line_reaches_the_model_unchanged() {
    let line = "say \"hi\"\n\t{\"a\": \"b\\n\"} C:\\new ${parameters.question} ${credential.key} $${x} é";
    let cluster = Mock::replying(200, line);
    let (masthand, model) = with_model(&cluster.url, &[]);
    let read = with(dynamic("GET", "line"), json!({"name": "line"}));

    model.expect([calls(&[("line", json!({}))]), says("Done.")]);
    masthand.execute(&register(&masthand, json!({"tools": [read]})), json!({"question": line})).ok();
    assert_eq!(tool_results(&model), [line]);
    assert_eq!(model.received()[1]["body"]["messages"][1]["content"], line);

    let ask = json!({"type": "MLModelTool", "parameters": {"model_id": "default", "prompt": "Explain: ${parameters.line.output}"}});
    model.expect([says("Done.")]);
    masthand.run(json!([read, ask]), question()).ok();
    assert_eq!(model.received()[0]["body"]["messages"][1]["content"], format!("Explain: {line}"));
}

#[test]
fn a_stream_carries_calls_steps_and_words() {
    let (masthand, model) = with_model(sample_node().url(), &[]);
    let agent = register(&masthand, json!({"tools": [{"type": "SearchAnomalyResultsTool"}]}));
    let stream = || -> Vec<Value> {
        let reply = masthand
            .ml("POST", &format!("agents/{agent}/_execute/stream"), json!({"parameters": question()}))
            .0;
        reply
            .text
            .lines()
            .filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok())
            .collect()
    };
    let words = |text, end| json!({"choices": [{"delta": {"content": text}, "finish_reason": end}]});
    model.expect([
        calls(&[("SearchAnomalyResultsTool", json!({}))]),
        Exchange::events(&[words("Fi", None), words("ve.", Some("stop"))]),
    ]);
    let frames: Vec<_> = stream()
        .iter()
        .map(|frame| frame["inference_results"][0]["output"][2]["dataAsMap"].clone())
        .collect();
    assert_eq!([&frames[0]["calls"], &frames[1]["step"]], ["SearchAnomalyResultsTool"; 2]);
    assert_eq!(frames[2..4], ["Fi", "ve."].map(|text| json!({"content": text, "is_last": false})));
    assert_eq!(
        frames[4..],
        [
            json!({"content": "", "is_last": true, "notes": ["Evidence: SearchAnomalyResultsTool(): anomalies: 5"]})
        ]
    );

    model.expect([Exchange::events(&[words("All is w", None)])]);
    assert!(stream().last().unwrap()["error"].as_str().unwrap().contains("ended before its answer"));
}

#[test]
fn a_unified_model_works_for_each_provider() {
    let (masthand, model) = with_model(NOWHERE, &[]);
    let providers = [
        ("openai/v1/chat/completions", "/v1/chat/completions", "authorization", says("Fine.").sent),
        (
            "anthropic/v1/messages",
            "/v1/messages",
            "x-api-key",
            json!({"content": [{"type": "text", "text": "Fine."}]}),
        ),
        (
            "gemini/v1beta/generatecontent",
            "/v1beta/models/m:generateContent",
            "x-goog-api-key",
            json!({"candidates": [{"content": {"parts": [{"text": "Fine."}]}}]}),
        ),
        (
            "bedrock/converse",
            "/model/m/converse",
            "authorization",
            json!({"output": {"message": {"content": [{"text": "Fine."}]}}}),
        ),
    ];
    for (provider, path, header, reply) in providers {
        let names = ["openai_api_key", "anthropic_api_key", "gemini_api_key", "access_key", "secret_key"];
        let credential: Value = names.into_iter().map(|name| (name, "hunter2-hunter2")).collect();
        let unified = json!({"model_id": "m", "model_provider": provider, "credential": credential, "model_parameters": {"base_url": model.url}});
        let agent =
            register(&masthand, json!({"llm": null, "model": unified, "tools": [{"type": "ListIndexTool"}]}));
        model.expect([Exchange::ok(reply)]);
        assert_eq!(
            masthand.ml("POST", &format!("agents/{agent}/_execute"), json!({"input": "Well?"})).text(),
            "Fine."
        );
        let request = model.received().remove(0);
        assert_eq!(request["path"], path);
        assert!(request["headers"][header].as_str().unwrap().contains("hunter2"));
        assert!(["Well?", "ListIndexTool"].iter().all(|word| request["body"].to_string().contains(word)));
        assert!(!masthand.ml("GET", &format!("agents/{agent}"), Value::Null).0.text.contains("hunter2"));
    }
}

#[test]
fn an_mcp_connector_lends_its_tools() {
    let lender = Masthand::start(sample_node().url());
    let model = devcluster::scripted::Scripted::start().unwrap();
    let flags = [
        "--llm-url",
        &model.url,
        "--llm-model",
        "m",
        "--trusted-endpoints",
        lender.api.url(),
        "--trusted-endpoints",
        &format!("{}/.*", lender.api.url()),
        "--private-endpoints",
    ];
    let masthand = Masthand::start_with(NOWHERE, &flags);
    let connector =
        json!({"name": "mcp", "version": 1, "protocol": "mcp_streamable_http", "url": lender.api.url()});
    let id = masthand.ml("POST", "connectors/_create", connector).id("connector_id");
    let agent = register(
        &masthand,
        json!({"parameters": {"mcp_connectors": [{"mcp_connector_id": id, "tool_filters": ["SearchAl.*"]}]}}),
    );
    model.expect([calls(&[("SearchAlertsTool", json!({"size": 0}))]), says("Seven.")]);
    assert_eq!(masthand.execute(&agent, question()).text(), "Seven.");
    assert_eq!(model.received()[0]["body"]["tools"].as_array().unwrap().len(), 1);
    assert!(tool_results(&model)[0].contains(r#"total\":7"#));

    drop(lender);
    model.expect([says("I cannot tell.")]);
    assert!(masthand.execute(&agent, question()).warnings().contains("are missing"));
}
