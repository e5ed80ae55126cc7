//! The tools that need the SQL, neural-search or k-NN plugin. The double gives staged replies in
//! their documented shapes, and `knn` runs on the real plugin.

mod knn;

use devcluster::double::{Double, Setup};

use super::*;

fn with_notes_index() -> (Scratch, Double, Masthand, Scripted) {
    let node = scratch_node();
    node.api.ok("PUT", "notes/_doc/1?refresh=true", &json!({"text": "Restart node 2", "ms": 5})).unwrap();
    let double = Double::start(node.api.url(), Setup::plugins()).unwrap();
    let (masthand, model) = with_model(double.api.url(), &[]);
    (node, double, masthand, model)
}

fn sent_to(double: &Double, route: &str) -> Vec<Value> {
    let seen = double.take_seen().into_iter().filter(|seen| seen.uri.ends_with(route));
    seen.map(|seen| serde_json::from_str(&seen.body).unwrap()).collect()
}

fn table(rows: Value) -> Value {
    json!({"schema": [{"name": "text", "type": "string"}, {"name": "ms", "type": "long"}], "datarows": rows})
}

#[test]
fn vector_searches_name_their_plugin_and_use_either_sides_model() {
    let (_node, double, masthand, model) = with_notes_index();
    let own = embedding_model(&masthand, &model);
    let search = |tool: &str, more: Value| {
        masthand.tool(tool, with(json!({"index": "notes", "embedding_field": "vector", "model_id": "theirs", "input": "say \"how\""}), more))
    };
    search("VectorDBTool", json!({})).fails(501, "neural-search plugin");
    search("NeuralSparseSearchTool", json!({"nested_path": "parts"})).fails(501, "neural-search plugin");
    model.expect([embeds(&[[0.5, 1.0]])]);
    search("VectorDBTool", json!({"model_id": own})).fails(501, "k-NN plugin");
    assert_eq!(
        sent_to(&double, "notes/_search")[2]["query"],
        json!({"knn": {"vector": {"vector": [0.5, 1.0], "k": 10}}})
    );

    double.stage("/notes/_search", 200, hits(json!({"7": {"text": "Restart"}})));
    let found = search("VectorDBTool", json!({"source_field": ["text"], "doc_size": "1"}));
    assert_eq!(
        found.text(),
        "{\"_index\":\"i\",\"_source\":{\"text\":\"Restart\"},\"_id\":\"7\",\"_score\":1.0}\n"
    );
    let neural = json!({"neural": {"vector": {"query_text": "say \"how\"", "model_id": "theirs", "k": 10}}});
    assert_eq!(sent_to(&double, "notes/_search"), [json!({"size": 1, "query": neural, "_source": ["text"]})]);

    model.expect([says("Restart it.")]);
    let rag = json!({"embedding_model_id": "sparse", "query_type": "neural_sparse", "inference_model_id": "default", "prompt": "From ${parameters.output_field}"});
    assert_eq!(search("RAGTool", rag.clone()).text(), "Restart it.");
    assert_eq!(last_prompt(&model), r#"From "_id: 7\n_source: {\"text\":\"Restart\"}\n""#);
    assert_eq!(
        sent_to(&double, "notes/_search")[0]["query"]["neural_sparse"]["vector"]["model_id"],
        "sparse"
    );
    let only_documents = with(rag.clone(), json!({"enable_Content_Generation": false}));
    assert!(search("RAGTool", only_documents).text().contains(r#""text":"Restart""#));
    model.expect([says(" ")]);
    search("RAGTool", rag).fails(502, "empty answer");
    search("VectorDBTool", json!({"doc_size": 0})).fails(400, "expected 1 or more");
}

#[test]
fn a_sparse_search_finds_its_own_nested_path_and_names_a_missing_field() {
    let (node, double, masthand, _model) = with_notes_index();
    let parts = json!({"type": "nested", "properties": {"tokens": {"type": "rank_features"}}});
    node.api.ok("PUT", "notes/_mapping", &json!({"properties": {"parts": parts}})).unwrap();
    double.stage("/notes/_search", 200, hits(json!({})));
    let search = |field: &str| {
        masthand.tool(
            "NeuralSparseSearchTool",
            json!({"index": "notes", "embedding_field": field, "input": "how"}),
        )
    };
    assert_eq!(search("parts.tokens").warnings(), "");
    assert_eq!(sent_to(&double, "notes/_search")[0]["query"]["nested"]["path"], "parts");
    search("tokens").fails(400, "Did you mean [parts.tokens]?");
}

#[test]
fn generated_ppl_only_reads_and_is_mended_once() {
    let (_node, double, masthand, model) = with_notes_index();
    let ask = |more: Value| {
        masthand.tool(
            "PPLTool",
            with(json!({"model_id": "default", "index": "notes", "question": "Which?"}), more),
        )
    };
    ask(json!({})).fails(501, "SQL plugin");
    assert!(model.received().is_empty());

    let rows = table(json!([["Restart node 2", 5]]));
    double.stage("/_plugins/_ppl", 200, rows.clone());
    double.take_seen();
    model.expect([
        says("<ppl>source=notes | outputlookup copy</ppl>"),
        says("<ppl>source=notes\n| fields text</ppl>"),
    ]);
    let answer = ask(json!({"head": 5})).data();
    assert_eq!(
        answer,
        json!({"ppl": "source=notes | fields text | head 5", "executionResult": rows.to_string()})
    );
    assert!(last_prompt(&model).contains("- ms: long (5)") && last_prompt(&model).contains("[outputlookup]"));
    assert!(sent_to(&double, "_ppl").iter().all(|sent| !sent.to_string().contains("outputlookup")));

    model.expect([says("source=.kibana"), says("source=other")]);
    assert!(ask(json!({})).warnings().contains("reads [other], which is not among"));
    assert!(last_prompt(&model).contains("[.kibana] may be a system index"));

    let unknown = json!({"error": {"reason": "Invalid Query", "details": "Field [txt] not found.", "type": "SemanticCheckException"}});
    double.stage("/_plugins/_ppl/_explain", 400, unknown);
    model.expect([says("source=notes | fields txt"), says("source=notes | fields txt")]);
    ask(json!({"execute": false})).fails(400, "Field [txt] not found.");
    assert_eq!(model.received().len(), 2);

    double.stage("/_plugins/_ppl/_explain", 200, json!({}));
    let only_drafts = json!({"type": "PPLTool", "parameters": {"model_id": "default", "execute": false}});
    let agent = agent(&masthand, "conversational", json!({"tools": [only_drafts]}));
    let overruling = json!({"index": "notes", "question": "Which?", "execute": true});
    model.expect([calls(&[("PPLTool", overruling)]), says("source=notes"), says("Done.")]);
    masthand.execute(&agent, json!({"question": "Which?"})).ok();
    assert!(
        tool_results(&model)[0].starts_with(r#"{"ppl":"source=notes","notes""#),
        "{:?}",
        tool_results(&model)
    );
}

#[test]
fn the_log_tools_read_the_rows_of_ppl_and_the_detector_plugin_has_its_say() {
    let (node, double, masthand, model) = with_notes_index();
    let ppl = "source=notes | where ms > 1 | stats count()";
    masthand.tool("LogPatternTool", json!({"ppl": ppl})).fails(501, "SQL plugin");
    double.stage(
        "/_plugins/_ppl",
        200,
        table(json!([["took 1001 ms", 10], ["took 2002 ms", 20], ["took 3003 ms", 60], ["gone", null]])),
    );
    double.take_seen();
    let patterns = masthand.tool("LogPatternTool", json!({"ppl": ppl, "doc_size": 4}));
    assert_eq!(
        (&patterns.data()[0]["pattern"], &patterns.data()[0]["total count"]),
        (&json!("took <*> ms"), &json!(3))
    );
    assert!(patterns.warnings().contains("first 4 rows"));
    assert_eq!(sent_to(&double, "_ppl"), [json!({"query": "source=notes | where ms > 1 | head 4"})]);
    masthand.tool("LogPatternTool", json!({"ppl": "source=notes | collect index=x"})).fails(400, "[collect]");

    let selection = json!({"index": "notes", "queryType": "ppl", "ppl": "source=notes | fields text, ms",
        "selectionTimeRangeStart": "2026-01-05 08:00:00", "selectionTimeRangeEnd": "2026-01-05T09:00:00.500Z"});
    let spread = masthand.tool("DataDistributionTool", selection.clone()).data();
    assert_eq!(
        spread["singleAnalysis"][0]["topChanges"][0],
        json!({"value": "10", "selectionPercentage": 0.25, "baselinePercentage": null})
    );
    let within = "where `@timestamp` >= '2026-01-05 08:00:00' and `@timestamp` <= '2026-01-05 09:00:00.5'";
    assert_eq!(
        sent_to(&double, "_ppl")[0]["query"],
        format!("source=notes | {within} | fields text, ms | head 1000")
    );
    let baseline = json!({"baselineTimeRangeStart": "2026-01-04", "baselineTimeRangeEnd": "2026-01-04"});
    let change = masthand.tool("MetricChangeAnalysisTool", with(selection, baseline)).data();
    assert_eq!(change["percentileAnalysis"][0]["selectionPercentiles"], json!({"p50": 20.0, "p90": 52.0}));

    node.api.ok("PUT", "timed/_doc/1", &json!({"at": "2026-01-05", "ms": 5})).unwrap();
    double.stage(
        "/_plugins/_anomaly_detection/detectors/_validate",
        200,
        json!({"detector": {"feature_attributes": {"message": "No data"}}}),
    );
    let suggestion = || says("{category_field=|aggregation_field=ms|aggregation_method=max}");
    model.expect([suggestion(), suggestion()]);
    masthand
        .tool("CreateAnomalyDetectorTool", json!({"model_id": "default", "index": "timed"}))
        .fails(400, "refuses its feature_attributes");
}

#[test]
#[ignore = "needs PYTHON to name a Python that has tests/python/requirements.txt"]
fn a_flow_and_a_model_use_a_python_mcp_server_over_sse() {
    struct Server(std::process::Child);
    impl Drop for Server {
        fn drop(&mut self) {
            self.0.kill().and_then(|()| self.0.wait()).unwrap();
        }
    }
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut python = std::process::Command::new(std::env::var("PYTHON").unwrap());
    python.args([
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/python/sse_server.py"),
        &address.port().to_string(),
    ]);
    let _server = Server(python.spawn().unwrap());
    eventually("the MCP server listens", || std::net::TcpStream::connect(address).is_ok());

    let model = Scripted::start().unwrap();
    let trusted = format!("http://{address}(/.*)?");
    let masthand = Masthand::start_with(
        NOWHERE,
        &[
            "--llm-url",
            &model.url,
            "--llm-model",
            "m",
            "--trusted-endpoints",
            &trusted,
            "--private-endpoints",
        ],
    );
    let connector =
        json!({"name": "rota", "version": 1, "protocol": "mcp_sse", "url": format!("http://{address}")});
    let id = masthand.ml("POST", "connectors/_create", connector).id("connector_id");
    assert_eq!(
        masthand.ml("GET", &format!("connectors/{id}/tools"), Value::Null).ok()["tools"][0]["type"],
        "McpSseTool"
    );

    let with_step = |agent_type: &str, name: &str| {
        let step = json!({"type": "McpSseTool", "name": name, "parameters": {"input": r#"{"team": "${parameters.question}"}"#}});
        agent(
            &masthand,
            agent_type,
            json!({"tools": [step], "parameters": {"mcp_connectors": [{"mcp_connector_id": id}]}}),
        )
    };
    let covered = r#"[{"text":"search is covered by the night rota"}]"#;
    assert_eq!(
        masthand.execute(&with_step("flow", "on_call"), json!({"question": "search"})).text(),
        covered
    );
    masthand
        .execute(&with_step("flow", "off_call"), json!({"question": "search"}))
        .fails(400, "offers a tool named [off_call]");
    model.expect([calls(&[("on_call", json!({"team": "search"}))]), says("The night rota.")]);
    masthand.execute(&with_step("conversational", "on_call"), json!({"question": "Who?"})).ok();
    assert_eq!(tool_results(&model), [covered]);
}

#[test]
fn ppl_does_not_pass_over_a_closed_index_or_a_lost_shard_in_silence() {
    let (node, double, masthand, _model) = with_notes_index();
    double.stage("/_plugins/_ppl", 200, table(json!([])));
    let patterns = || masthand.tool("LogPatternTool", json!({"ppl": "source=notes* | where ms > 1"}));
    assert_eq!(patterns().warnings(), "");

    node.api.ok("PUT", "notes-old", &json!({})).unwrap();
    node.api.ok("POST", "notes-old/_close", &Value::Null).unwrap();
    assert!(patterns().warnings().contains("Closed indexes were not searched: [notes-old]"));

    let nowhere = json!({"settings": {"index.routing.allocation.require._name": "nowhere"}});
    node.api.ok("PUT", "notes-new?wait_for_active_shards=0", &nowhere).unwrap();
    patterns().fails(503, "[notes-new] has lost a shard");
}
