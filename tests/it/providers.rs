//! What providers ask of a client, with replies in the shapes of their documentation.

use aws_smithy_eventstream::frame::write_message_to;
use aws_smithy_types::event_stream::{Header, HeaderValue, Message};
use devcluster::scripted::{Exchange, Scripted};
use serde_json::{Value, json};

use crate::support::model::{calls, says, tool_results, with_model};
use crate::support::*;

fn register(masthand: &Masthand, more: Value) -> String {
    let agent = json!({"name": "chat", "type": "conversational", "tools": [{"type": "NodeSummaryTool"}]});
    masthand.ml("POST", "agents/_register", with(agent, more)).id("agent_id")
}

fn with_default_model(masthand: &Masthand) -> String {
    register(masthand, json!({"llm": {"model_id": "default"}}))
}

fn with_provider(masthand: &Masthand, provider: &str, url: &str, credential: Value) -> String {
    let parameters = json!({"base_url": url, "region": "us-east-1"});
    let model = json!({"model_provider": provider, "model_id": "m", "credential": credential, "model_parameters": parameters});
    register(masthand, json!({"model": model}))
}

fn question() -> Value {
    json!({"question": "What is wrong?"})
}

/// Returns the `content` of each frame, or its `error`.
fn streamed(masthand: &Masthand, agent: &str) -> Vec<Value> {
    let reply =
        masthand.ml("POST", &format!("agents/{agent}/_execute/stream"), json!({"parameters": question()}));
    let frames =
        reply.0.text.lines().filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok());
    let content = |frame: Value| {
        frame
            .get("error")
            .unwrap_or(&frame["inference_results"][0]["output"][2]["dataAsMap"]["content"])
            .clone()
    };
    frames.map(content).collect()
}

fn aws_events(events: &[(&'static str, Value)]) -> Exchange {
    let mut bytes = Vec::new();
    for (event, payload) in events {
        let message = Message::new(payload.to_string())
            .add_header(Header::new(":message-type", HeaderValue::String("event".into())))
            .add_header(Header::new(":event-type", HeaderValue::String((*event).into())));
        write_message_to(&message, &mut bytes).unwrap();
    }
    let headers = vec![("content-type".into(), "application/vnd.amazon.eventstream".into())];
    Exchange { bytes, headers, ..Exchange::ok(Value::Null) }
}

#[test]
fn gemini_and_bedrock_stream_their_words() {
    let (masthand, model) = with_model(NOWHERE, &[]);
    let credential = json!({"gemini_api_key": "hunter2"});
    let agent = with_provider(&masthand, "gemini/v1beta/generatecontent", &model.url, credential);
    let words = |text| json!({"content": {"role": "model", "parts": [{"text": text}]}});
    let last = with(words("ne."), json!({"finishReason": "STOP"}));
    model.expect([Exchange::events(&[json!({"candidates": [words("Fi")]}), json!({"candidates": [last]})])]);
    assert_eq!(streamed(&masthand, &agent), ["Fi", "ne.", ""]);
    assert_eq!(model.received()[0]["path"], "/v1beta/models/m:streamGenerateContent?alt=sse");

    let credential = json!({"access_key": "AKIDEXAMPLE", "secret_key": "hunter2"});
    let agent = with_provider(&masthand, "bedrock/converse", &model.url, credential);
    let delta = |delta| ("contentBlockDelta", json!({"contentBlockIndex": 0, "delta": delta}));
    let start =
        json!({"contentBlockIndex": 0, "start": {"toolUse": {"toolUseId": "t1", "name": "NodeSummaryTool"}}});
    let stop = |reason| ("messageStop", json!({"stopReason": reason}));
    model.expect([
        aws_events(&[
            ("contentBlockStart", start),
            delta(json!({"toolUse": {"input": "{}"}})),
            stop("tool_use"),
        ]),
        aws_events(&[delta(json!({"text": "Do"})), delta(json!({"text": "wn."})), stop("end_turn")]),
    ]);
    assert_eq!(streamed(&masthand, &agent)[2..], ["Do", "wn.", ""]);
    let request = model.received().remove(1);
    assert_eq!(request["path"], "/model/m/converse-stream");
    assert_eq!(request["body"]["messages"][2]["content"][0]["toolResult"]["toolUseId"], "t1");
}

#[test]
fn the_operator_adds_fields_and_the_request_fits_the_context() {
    let flags = ["--llm-request", r#"{"reasoning_effort": "none"}"#, "--llm-context", "2048"];
    let (masthand, model) = with_model(sample_node().url(), &flags);
    let agent =
        register(&masthand, json!({"llm": {"model_id": "default"}, "tools": [{"type": "SearchIndexTool"}]}));
    let search = || calls(&[("SearchIndexTool", json!({"index": "shop-logs", "query": {"size": 100}}))]);
    model.expect([search(), search(), says("Many.")]);
    assert!(masthand.execute(&agent, question()).warnings().contains("cut to fit the model's context"));
    let body = model.received().remove(2)["body"].take();
    assert_eq!(
        (&body["reasoning_effort"], &body["messages"][1]["content"]),
        (&json!("none"), &question()["question"])
    );
    assert!(body.to_string().len() < 2048 * 3, "{body}");
}

#[test]
fn a_wait_that_is_asked_for_is_kept_or_reported() {
    let (masthand, model) = with_model(NOWHERE, &[]);
    let agent = with_default_model(&masthand);
    let busy = |seconds: &str| Exchange {
        status: Some(429),
        headers: vec![("retry-after".into(), seconds.into())],
        ..Exchange::default()
    };
    model.expect([busy("2"), says("Fine.")]);
    let started = std::time::Instant::now();
    assert_eq!(masthand.execute(&agent, question()).text(), "Fine.");
    assert!(started.elapsed().as_secs() >= 2);

    model.expect([busy("3600"), says("Fine.")]);
    masthand.execute(&agent, question()).fails(429, "tried again in 3600 s");
}

#[test]
fn an_overload_inside_a_stream_is_tried_again_unless_words_have_gone_out() {
    let (masthand, model) = with_model(NOWHERE, &[]);
    let agent = with_provider(
        &masthand,
        "anthropic/v1/messages",
        &model.url,
        json!({"anthropic_api_key": "hunter2"}),
    );
    let overloaded = json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}});
    let start =
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}});
    let words =
        json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Fine."}});
    let end = json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}});
    let whole = Exchange::events(&[start.clone(), words.clone(), end]);
    model.expect([Exchange::events(&[start.clone(), overloaded.clone()]), whole.clone()]);
    assert_eq!(streamed(&masthand, &agent), ["Fine.", ""]);

    model.expect([Exchange::events(&[start, words, overloaded]), whole]);
    assert!(streamed(&masthand, &agent)[1].as_str().unwrap().contains("overloaded_error"));
}

#[test]
fn a_web_page_or_a_cut_call_is_an_error() {
    let (masthand, model) = with_model(NOWHERE, &[]);
    let agent = with_default_model(&masthand);
    model.expect([Exchange::ok("<!DOCTYPE html><html><body>Sign in</body></html>".into())]);
    masthand.execute(&agent, question()).fails(502, "web page");

    let mut cut = calls(&[("NodeSummaryTool", json!({}))]);
    cut.sent["choices"][0]["finish_reason"] = "length".into();
    model.expect([cut]);
    masthand.execute(&agent, question()).fails(502, "nothing was run");
}

#[test]
fn azure_keeps_its_version_in_the_query() {
    let (masthand, model) = with_model(NOWHERE, &[]);
    let url = format!("{}/openai/deployments/d?api-version=2024-10-21", model.url);
    let agent =
        with_provider(&masthand, "openai/v1/chat/completions", &url, json!({"openai_api_key": "hunter2"}));
    model.expect([says("Fine.")]);
    masthand.execute(&agent, question()).ok();
    let request = model.received().remove(0);
    assert_eq!(request["path"], "/openai/deployments/d/chat/completions?api-version=2024-10-21");
    assert_eq!(request["headers"]["api-key"], "hunter2");
}

fn refusal(message: &str) -> Exchange {
    let error = json!({"error": {"message": message, "type": "invalid_request_error"}});
    Exchange { status: Some(400), ..Exchange::ok(error) }
}

fn no_tools_with_reasoning() -> Exchange {
    refusal(
        "Function tools with reasoning_effort are not supported for m in /v1/chat/completions. \
         To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
    )
}

fn paths(model: &Scripted) -> Value {
    model.received().iter().map(|request| request["path"].clone()).collect()
}

#[test]
fn a_model_that_takes_tools_only_on_the_responses_api_is_asked_there() {
    let (masthand, model) = with_model(NOWHERE, &[]);
    let agent = with_default_model(&masthand);
    let reasoning = json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"});
    let call = json!({"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "NodeSummaryTool", "arguments": "{}"});
    let answer = json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "It is down."}]});
    let response = |items| Exchange::ok(json!({"status": "completed", "error": null, "output": items}));
    let turns = [no_tools_with_reasoning(), response(json!([reasoning, call])), response(json!([answer]))];
    model.expect(turns.clone());
    assert_eq!(masthand.execute(&agent, question()).text(), "It is down.");
    assert_eq!(paths(&model), json!(["/v1/chat/completions", "/v1/responses", "/v1/responses"]));
    let body = model.received().remove(2)["body"].take();
    assert_eq!(
        (&body["store"], &body["tools"][0]["name"], body.get("messages")),
        (&json!(false), &call["name"], None)
    );
    let input = body["input"].as_array().unwrap();
    assert_eq!(input[1..4], [json!({"role": "user", "content": "What is wrong?"}), reasoning, call]);
    assert!(input[4]["type"] == "function_call_output" && input[4]["call_id"] == "call_1");

    model.expect([no_tools_with_reasoning()].into_iter().chain(turns));
    assert!(streamed(&masthand, &agent).contains(&json!("It is down.")));

    let cut = json!({"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}, "output": [answer]});
    model.expect([no_tools_with_reasoning(), Exchange::ok(cut)]);
    assert!(masthand.execute(&agent, question()).warnings().contains("max_output_tokens"));

    let url = format!("{}/openai/deployments/d?api-version=2024-10-21", model.url);
    let on_azure = with_provider(&masthand, "openai", &url, json!({"openai_api_key": "hunter2"}));
    model.expect([no_tools_with_reasoning(), response(json!([answer]))]);
    masthand.execute(&on_azure, question()).ok();
    assert!(paths(&model)[1] == "/openai/v1/responses" && model.received()[1]["body"]["model"] == "d");
}

#[test]
fn without_the_responses_api_a_model_is_asked_not_to_reason() {
    let (masthand, model) = with_model(NOWHERE, &[]);
    let agent = with_default_model(&masthand);
    let absent = Exchange { status: Some(404), ..Exchange::ok("no such route".into()) };
    model.expect([no_tools_with_reasoning(), absent.clone(), says("Fine.")]);
    assert_eq!(masthand.execute(&agent, question()).text(), "Fine.");
    assert_eq!(model.received()[2]["body"]["reasoning_effort"], "none");

    model.expect([no_tools_with_reasoning(), absent, refusal("'reasoning_effort' does not support 'none'")]);
    masthand.execute(&agent, question()).fails(404, "wants OpenAI's Responses API");
}

#[test]
fn only_the_fields_that_masthand_chose_give_way_to_a_refusal() {
    let model = Mock::by(|request| {
        let exchange = if request.contains(r#""max_tokens""#) {
            refusal(
                "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
            )
        } else if request.contains(r#""temperature""#) {
            refusal("Unsupported value: 'temperature' does not support 0 with this model.")
        } else if request.contains(r#""max_completion_tokens":900"#) {
            refusal("This request got as far as the model.")
        } else {
            refusal("The limit was lost.")
        };
        Mock::http(400, &exchange.sent.to_string())
    });
    let ask = |fields: &str| {
        let folder = tempfile::tempdir().unwrap();
        let flags =
            ["--cluster", NOWHERE, "--llm-url", &model.url, "--llm-model", "m", "--llm-request", fields];
        Printed::by(
            command().args(["ask", "What is wrong?"]).args(flags).env("MASTHAND_DATA_DIR", folder.path()),
        )
        .err
    };
    let said = ask(r#"{"max_tokens": 900}"#);
    assert!(said.contains("as far as the model"), "{said}");
    let said = ask(r#"{"max_tokens": 900, "temperature": 0}"#);
    assert!(said.contains("'temperature' does not support"), "{said}");
}

#[test]
fn the_lines_that_ollama_streams_are_joined() {
    let (masthand, model) = with_model(NOWHERE, &[]);
    let action = json!({"action_type": "predict", "method": "POST", "url": format!("{}/api/generate", model.url), "request_body": r#"{"prompt": "${parameters.prompt}"}"#});
    let connector = json!({"name": "c", "version": 1, "protocol": "http", "credential": {"key": "none"}, "actions": [action]});
    let registration = json!({"name": "m", "function_name": "remote", "connector": connector});
    let id = masthand.ml("POST", "models/_register", registration).id("model_id");
    let lines = [("Fi", false), ("ne.", false), ("", true)]
        .map(|(text, done)| json!({"response": text, "done": done}).to_string());
    model.expect([Exchange::ok(lines.join("\n").into())]);
    let step = json!({"type": "MLModelTool", "parameters": {"model_id": id, "prompt": "Well?"}});
    assert_eq!(masthand.run(json!([step]), json!({})).text(), "Fine.");
}

#[test]
fn a_borrowed_tool_is_called_by_its_own_name_and_its_structured_result_is_kept() {
    let (masthand, model) = with_model(NOWHERE, &[]);
    let connector = json!({"name": "mcp", "version": 1, "protocol": "mcp_streamable_http", "url": format!("{}/", model.url), "parameters": {"endpoint": "/mcp"}});
    let id = masthand.ml("POST", "connectors/_create", connector).id("connector_id");
    let borrowing = json!({"llm": {"model_id": "default"}, "tools": [], "parameters": {"mcp_connectors": [{"mcp_connector_id": id}]}});
    let agent = register(&masthand, borrowing);
    let greeting = json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}});
    model.expect([
        mcp("initialize", Some(greeting)),
        mcp("notifications/initialized", None),
        mcp(
            "tools/list",
            Some(json!({"tools": [{"name": "logs.count", "inputSchema": {"type": "object"}}]})),
        ),
        mcp("tools/call", Some(json!({"content": [], "structuredContent": {"lines": 41}}))),
        calls(&[("logs_count", json!({}))]),
        says("There are 41."),
    ]);
    assert_eq!(masthand.execute(&agent, question()).text(), "There are 41.");
    assert_eq!(called_over_mcp(&model), "logs.count");
    assert!(tool_results(&model)[0].contains("41"));
}

pub fn mcp(method: &str, result: Option<Value>) -> Exchange {
    let answer = match result {
        Some(result) => Exchange::ok(json!({"jsonrpc": "2.0", "result": result})),
        None => Exchange { status: Some(202), ..Exchange::default() },
    };
    Exchange { received: json!({"path": "/mcp", "body": {"method": method}}), ..answer }
}

fn called_over_mcp(server: &Scripted) -> Value {
    let call = server.received().into_iter().find(|request| request["body"]["method"] == "tools/call");
    call.unwrap()["body"]["params"]["name"].take()
}
