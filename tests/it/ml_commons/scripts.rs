//! Connectors' functions, with Painless run by a real node, and guardrails.

use super::*;

fn output(answer: &Answer) -> Value {
    answer.ok()["inference_results"][0]["output"].clone()
}

#[test]
fn scripts_run_on_the_cluster_and_values_stay_text() {
    let (masthand, model) = with_model(sample_node().url(), &["--read-only"]);
    let functions = json!({
        "pre_process_function": r#"return '{"parameters": {"prompt": "' + params.text_docs[0] + '"}}';"#,
        "post_process_function": r#"return '{"name": "said", "dataAsMap": {"response": "' + escape(params.text + ${parameters.prompt}) + '"}}';"#,
    });
    let registered = try_model(&masthand, connector(&model, functions), json!({}));
    assert_eq!(registered.warnings(), "");
    let id = registered.id("model_id");
    let awkward = "a \"b\"\t\\ \u{1}\r\n'; return 'é";
    model.expect([Exchange::ok(json!({"text": awkward})), Exchange::ok(json!({"text": "Said: "}))]);
    let answer =
        masthand.ml("POST", &format!("_predict/text_embedding/{id}"), json!({"text_docs": [awkward]}));
    assert_eq!(model.received()[0]["body"]["prompt"], awkward);
    assert_eq!(output(&answer), json!([{"name": "said", "dataAsMap": {"response": awkward.repeat(2)}}]));
    assert_eq!(
        masthand.tool("MLModelTool", json!({"model_id": id, "prompt": awkward})).text(),
        format!("Said: {awkward}")
    );
}

#[test]
fn a_connector_that_can_never_run_is_warned_about() {
    let (masthand, model) = with_model(sample_node().url(), &[]);
    for (action, warning) in [
        (json!({"post_process_function": "return (;"}), "compile error"),
        (json!({"pre_process_function": "connector.pre_process.tea"}), "no such built-in function"),
        (json!({"headers": {"Authorization": "${credential.token}"}}), "[credential.token]"),
        (json!({"request_body": r#"{"key": "${credential.key}"}"#}), "only in a header"),
        (json!({"request_body": r#"{"a": "${parameters.prompt}",}"#}), "is not JSON"),
        (json!({"action_type": "batch_predict"}), "no batch jobs"),
    ] {
        let created = masthand.ml("POST", "connectors/_create", connector(&model, action));
        assert!(created.warnings().contains(warning), "{}", created.warnings());
        created.id("connector_id");
    }
    let with_parameters = |parameters: Value| {
        let connector = with(connector(&model, json!({})), json!({"parameters": parameters}));
        masthand.ml("POST", "connectors/_create", connector).warnings()
    };
    assert!(with_parameters(json!({"response_filter": "$.a[["})).contains("[response_filter]"));
    assert!(with_parameters(json!({"output_processors": [{"type": "tea"}]})).contains("[output_processors]"));
    assert_eq!(
        with_parameters(json!({"output_processors": [{"type": "remove_jsonpath", "path": "$.a"}]})),
        ""
    );
    let with_oauth = with(connector(&model, json!({})), json!({"auth_config": {"type": "oauth2"}}));
    assert!(try_model(&masthand, with_oauth.clone(), json!({})).warnings().contains("no OAuth tokens"));
    assert!(masthand.ml("POST", "connectors/_create", with_oauth).warnings().contains("no OAuth tokens"));
}

#[test]
fn a_blueprints_call_may_name_its_algorithm_and_nest_its_tools() {
    let (masthand, model) = with_model(NOWHERE, &[]);
    let action = json!({"request_body": r#"{"a": 1${parameters.tool_configs:-}}"#});
    let id = try_model(&masthand, connector(&model, action), json!({})).id("model_id");
    let parameters = json!({"tool_configs": r#", "tools": [${parameters._tools:-}]"#, "_tools": r#"{"name": "b"}"#, "no_escape_params": "tool_configs,_tools"});
    model.expect([says("Fine.")]);
    masthand
        .ml("POST", &format!("models/{id}/_predict?algorithm=remote"), json!({"parameters": parameters}))
        .ok();
    assert_eq!(model.received()[0]["body"], json!({"a": 1, "tools": [{"name": "b"}]}));
}

#[test]
fn bedrocks_functions_make_its_requests_and_read_its_replies() {
    let (masthand, model) = with_model(NOWHERE, &[]);
    let predict = |[pre, post, body]: [&str; 3], request: Value, reply: Value| {
        let functions = json!({"request_body": body, "pre_process_function": format!("connector.pre_process.bedrock.{pre}"),
            "post_process_function": format!("connector.post_process.{post}")});
        let id = try_model(&masthand, connector(&model, functions), json!({})).id("model_id");
        model.expect([Exchange::ok(reply.clone()), Exchange::ok(reply)]);
        let answer = masthand.ml("POST", &format!("_predict/text_embedding/{id}"), request);
        (
            model.received().into_iter().map(|request| request["body"].clone()).collect::<Value>(),
            output(&answer),
        )
    };
    let both = r#"{"singleEmbeddingParams": {"text": {"value": "${parameters.text:-null}"}, "image": {"source": {"bytes": "${parameters.image:-null}"}}}}"#;
    let documents = json!({"text_docs": ["a cat", r#"{"image": "aGk="}"#]});
    let (sent, read) = predict(
        ["nova.embedding", "bedrock.nova.embedding", both],
        documents,
        json!({"embeddings": [{"embedding": [0.5]}]}),
    );
    assert_eq!(
        sent,
        json!([{"singleEmbeddingParams": {"text": {"value": "a cat"}}}, {"singleEmbeddingParams": {"image": {"source": {"bytes": "aGk="}}}}])
    );
    assert_eq!(
        read,
        json!([{"name": "sentence_embedding", "data_type": "FLOAT32", "shape": [1], "data": [0.5]}])
    );

    let titan =
        r#"{"inputText": "${parameters.inputText:-null}", "inputImage": "${parameters.inputImage:-null}"}"#;
    let binary = json!({"embeddingsByType": {"binary": [1, 0]}});
    let (sent, read) = predict(
        ["multimodal_embedding", "bedrock_v2.embedding.binary", titan],
        json!({"text_docs": [null, "aGk="]}),
        binary,
    );
    assert_eq!(
        (sent, &read[0]["data_type"]),
        (json!([{"inputText": null, "inputImage": "aGk="}]), &json!("BINARY"))
    );

    let rerank = r#"{"queries": ${parameters.queries}, "sources": ${parameters.sources}, "n": ${parameters.numberOfResults}}"#;
    let scores =
        json!({"results": [{"index": 1, "relevanceScore": 0.9}, {"index": 0, "relevanceScore": 0.1}]});
    let (sent, read) = predict(
        ["rerank", "bedrock.rerank", rerank],
        json!({"query_text": "q", "text_docs": ["a", "b"]}),
        scores,
    );
    assert_eq!(
        (&sent[0]["sources"][1]["inlineDocumentSource"]["textDocument"]["text"], &sent[0]["n"]),
        (&json!("b"), &json!(2))
    );
    assert_eq!((&read[0]["data"], &read[1]["data"]), (&json!([0.1]), &json!([0.9])));
}

#[test]
fn guardrails_refuse_requests_and_replies_and_hold_a_stream_back() {
    let node = scratch_node();
    node.api.ok("PUT", "stop", &json!({"mappings": {"properties": {"title": {"type": "text"}, "query": {"type": "percolator"}}}})).unwrap();
    node.api
        .ok("PUT", "stop/_doc/1?refresh=true", &json!({"query": {"match": {"title": "salary"}}}))
        .unwrap();
    let (masthand, model) = with_model(node.api.url(), &[]);
    let input = json!({"stop_words": [{"index_name": "stop", "source_fields": ["title"]}], "regex": ["(?s).*password.*"]});
    let guardrails = json!({"input_guardrail": input, "output_guardrail": {"regex": [r".*\d{4}-\d{4}.*"]}});
    let registered = try_model(&masthand, connector(&model, json!({})), json!({"guardrails": guardrails}));
    let id = registered.id("model_id");
    let ask = |prompt: &str| masthand.tool("MLModelTool", json!({"model_id": id, "prompt": prompt}));

    ask("The password?").fails(400, "guardrails triggered for user input");
    ask("Her Salary?").fails(400, "guardrails triggered for user input");
    assert!(model.received().is_empty());
    model.expect([says("Fine."), says("Ring 5550-0100.")]);
    assert!(ask("Well?").text().contains("Fine."));
    let parameters =
        json!({"parameters": {"prompt": "Who?", "_llm_interface": "openai/v1/chat/completions"}});
    let streamed = masthand.ml("POST", &format!("models/{id}/_predict/stream"), parameters).ok().to_string();
    assert!(
        streamed.contains("guardrails triggered for LLM output") && !streamed.contains("5550"),
        "{streamed}"
    );

    node.call("DELETE", "stop");
    ask("Well?").fails(404, "could not be applied");
}
