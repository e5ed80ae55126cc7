//! A cluster that keeps its own ML Commons, which the double plays with staged replies.

use devcluster::double::{Double, Security, Setup, User};

use super::*;

fn double() -> Double {
    Double::start(sample_node().url(), Setup::plugins()).unwrap()
}

fn stage(double: &Double, route: &str, status: u16, body: Value) {
    double.stage(&format!("/_plugins/_ml/{route}"), status, body);
}

fn bodies_sent_to(double: &Double, route: &str) -> Vec<Value> {
    let seen = double.take_seen().into_iter().filter(|seen| seen.uri.ends_with(route));
    seen.map(|seen| serde_json::from_str(&seen.body).unwrap()).collect()
}

#[test]
fn agents_and_tools_call_the_clusters_model_as_the_caller_even_when_read_only() {
    let double = double();
    let reply = says("All is well.").sent;
    stage(
        &double,
        "models/theirs/_predict",
        200,
        json!({"inference_results": [{"output": [{"name": "response", "dataAsMap": reply}]}]}),
    );
    let mut masthand = Masthand::start_with(double.api.url(), &["--read-only"]);
    masthand.login("ana");
    let parameters = json!({"_llm_interface": "openai/v1/chat/completions"});
    let id =
        agent(&masthand, "conversational", json!({"llm": {"model_id": "theirs"}, "parameters": parameters}));
    double.take_seen();
    assert_eq!(
        masthand.execute(&id, json!({"question": "Is ${parameters.key} set?"})).text(),
        "All is well."
    );

    let call = double.take_seen().into_iter().find(|seen| seen.uri.ends_with("_predict")).unwrap();
    assert!(call.headers["authorization"].to_str().unwrap().starts_with("Basic "));
    let sent = &serde_json::from_str::<Value>(&call.body).unwrap()["parameters"];
    assert_eq!(sent["prompt"], r"Is $\u007bparameters.key} set?");
    let unescaped: Vec<_> = sent["no_escape_params"].as_str().unwrap().split(',').collect();
    assert!(
        ["prompt", "tool_configs", "_interactions"].iter().all(|name| unescaped.contains(name)),
        "{sent}"
    );

    assert!(
        masthand
            .tool("MLModelTool", json!({"model_id": "theirs", "prompt": "Hello"}))
            .text()
            .contains("All is well.")
    );
    masthand
        .tool("MLModelTool", json!({"model_id": "nobodys", "prompt": "Hello"}))
        .fails(404, "Failed to find model");
}

#[test]
fn searches_show_both_and_the_clusters_connector_can_be_deleted() {
    let double = double();
    let (masthand, model) = with_model(double.api.url(), &[]);
    assert!(
        !try_model(&masthand, connector(&model, json!({})), json!({"name": "a"}))
            .warnings()
            .contains("--models cluster")
    );
    stage(
        &double,
        "models/_search",
        200,
        hits(json!({"theirs": {"name": "b", "algorithm": "TEXT_EMBEDDING"}})),
    );
    let own = try_model(&masthand, connector(&model, json!({})), json!({"name": "c"}));
    assert!(own.warnings().contains("--models cluster"));

    let search = json!({"sort": [{"name.keyword": "desc"}], "size": 2, "aggs": {"kinds": {"terms": {"field": "algorithm"}}}});
    let found = masthand.ml("POST", "models/_search", search);
    assert_eq!(ids(&found), [own.id("model_id"), "theirs".to_owned()]);
    assert_eq!(found.ok()["hits"]["total"]["value"], 3);
    assert_eq!(
        found.ok()["aggregations"]["kinds"]["buckets"][1],
        json!({"key": "TEXT_EMBEDDING", "doc_count": 1})
    );

    stage(&double, "models/_search", 503, json!({"error": "busy"}));
    let partial = masthand.ml("POST", "models/_search", json!({}));
    assert!(ids(&partial).len() == 2 && partial.warnings().contains("could not be asked"));

    stage(&double, "connectors/free", 200, json!({"result": "deleted"}));
    stage(
        &double,
        "connectors/used",
        409,
        json!({"error": {"type": "status_exception", "reason": "1 models are still using this connector"}}),
    );
    assert_eq!(masthand.ml("DELETE", "connectors/free", Value::Null).ok()["result"], "deleted");
    masthand.ml("DELETE", "connectors/used", Value::Null).fails(409, "still using");
    assert_eq!(masthand.ml("DELETE", "connectors/nobodys", Value::Null).ok()["result"], "not_found");
}

#[test]
fn a_refusal_by_the_cluster_or_a_provider_is_not_told_as_not_found() {
    let double = double();
    let (masthand, model) = with_model(double.api.url(), &[]);
    let question = json!({"parameters": {"prompt": "x"}});
    for (status, reason) in [
        (403, "Model is disabled."),
        (503, "It is busy."),
        (401, "Error from remote service: bad key"),
        (404, "Error from remote service: no such model"),
    ] {
        let refusal = json!({"error": {"type": "status_exception", "reason": reason}});
        stage(&double, "models/theirs/_predict", status, refusal.clone());
        stage(&double, "connectors/theirs", status, refusal);
        masthand.ml("POST", "models/theirs/_predict", question.clone()).fails(status, reason);
        masthand.ml("DELETE", "connectors/theirs", Value::Null).fails(status, reason);
        let of_a_tool = masthand.tool("MLModelTool", json!({"model_id": "theirs", "prompt": "x"}));
        assert!(!of_a_tool.fails(status, reason).to_string().contains("cluster's credentials"));
    }

    let own = format!(
        "models/{}/_predict",
        try_model(&masthand, connector(&model, json!({})), json!({})).id("model_id")
    );
    stage(&double, &own, 403, json!({"error": "not allowed"}));
    model.expect([Exchange { status: Some(404), ..Exchange::ok(json!({"error": "no such model"})) }]);
    masthand.ml("POST", &own, question).fails(404, "no such model");
}

#[test]
fn a_list_says_what_is_not_imported_even_beside_masthands_own() {
    let double = double();
    let (masthand, _model) = with_model(double.api.url(), &[]);
    let agents = || masthand.ml("POST", "agents/_search", json!({"query": {"match_all": {}}})).warnings();
    stage(&double, "agents/_search", 503, json!({"error": "busy"}));
    assert!(agents().contains("could not be asked"));

    let own = agent(&masthand, "flow", json!({}));
    stage(&double, "agents/_search", 200, hits(json!({own.clone(): {}})));
    assert_eq!(agents(), "");
    stage(&double, "agents/_search", 200, hits(json!({own: {}, "old": {}})));
    assert!(agents().contains("masthand import"));

    stage(&double, "memory/_search", 200, hits(json!({"m1": {}})));
    stage(&double, "memory/message/x1", 200, json!({"message_id": "x1"}));
    assert!(masthand.ml("GET", "memory", Value::Null).warnings().contains("masthand import"));
    masthand.ml("GET", "memory/message/x1", Value::Null).fails(404, "masthand import");
}

#[test]
fn with_models_cluster_registrations_go_to_the_cluster() {
    let double = double();
    let (masthand, model) = with_model(double.api.url(), &["--models", "cluster"]);
    masthand.ml("POST", "model_groups/_register", json!({"name": "g"})).fails(501, "no ML Commons");

    stage(&double, "models/_register", 200, json!({"model_id": "made-there"}));
    stage(
        &double,
        "connectors/_create",
        400,
        json!({"error": {"type": "illegal_argument_exception", "reason": "Not trusted there"}}),
    );
    assert_eq!(try_model(&masthand, connector(&model, json!({})), json!({})).id("model_id"), "made-there");
    masthand.ml("POST", "connectors/_create", connector(&model, json!({}))).fails(400, "Not trusted there");

    double.take_seen();
    let provider =
        json!({"model_id": "gpt", "model_provider": "openai", "credential": {"openai_api_key": "stand-in"}});
    let id = agent(&masthand, "conversational", json!({"model": provider}));
    assert_eq!(
        masthand.ml("GET", &format!("agents/{id}"), Value::Null).ok()["llm"]["model_id"],
        "made-there"
    );
    assert_eq!(
        bodies_sent_to(&double, "_register")[0]["connector"]["credential"]["openai_api_key"],
        "stand-in"
    );

    let mcp = json!({"name": "rota", "version": 1, "protocol": "mcp_sse", "url": format!("{}/", model.url)});
    masthand.ml("POST", "connectors/_create", mcp).id("connector_id");
}

fn secured_double() -> Double {
    let user = |name, roles, backend_roles| User { name, roles, backend_roles };
    let users = vec![
        user("admin", &["all_access"], &[]),
        user("ana", &["ml_full_access"], &["night"]),
        user("bo", &["ml_full_access"], &["day"]),
        user("cy", &["ml_read_access"], &[]),
    ];
    Double::start(sample_node().url(), Setup::secured(Security { users, ..Security::default() })).unwrap()
}

#[test]
fn an_import_brings_memories_with_their_owners_and_reports_models() {
    let double = secured_double();
    let time = "2026-01-05T08:00:00.123456789Z";
    let old = json!({"name": "old", "type": "conversational", "llm": {"model_id": "theirs"}, "memory": {"type": "conversation_index"}});
    let odd = json!({"name": "odd", "type": "flow", "tools": [{"type": "TeaTool"}, {"type": "MLModelTool", "parameters": {"model_id": "gone"}}]});
    stage(&double, "agents/old", 200, old.clone());
    stage(&double, "agents/_search", 200, hits(json!({"old": old, "odd": odd})));
    stage(&double, "models/theirs", 200, json!({"name": "theirs"}));
    stage(&double, "memory/m1", 200, json!({"name": "Disk?"}));
    stage(&double, "memory/_search", 200, hits(json!({})));
    double.stage(
        "/.plugins-ml-memory-meta/_search",
        200,
        hits(json!({"m1": {"name": "Disk?", "user": "ana", "create_time": time}})),
    );
    let message = json!({"memory_id": "m1", "create_time": time, "input": "Disk?", "response": "Full.", "trace_number": null});
    double.stage("/.plugins-ml-memory-message/_search", 200, hits(json!({"x1": message})));
    stage(&double, "memory_containers/c1/memories/", 200, hits(json!({})));
    stage(
        &double,
        "memory_containers/c1/memories/sessions/_search",
        200,
        hits(json!({"s1": {"memory_container_id": "c1", "owner_id": "ana", "summary": "Heap"}})),
    );
    stage(
        &double,
        "memory_containers/_search",
        200,
        hits(json!({"c1": {"name": "chat", "owner": {"name": "ana", "backend_roles": ["night"]}}})),
    );

    let mut before = Masthand::start(double.api.url());
    before
        .login("ana")
        .execute("old", json!({"question": "Disk?"}))
        .fails(404, "masthand import --from-ml-commons");
    before.ml("GET", "memory/m1", Value::Null).fails(404, "masthand import --from-ml-commons");
    let found = before.ml("POST", "agents/_search", json!({"query": {"match_all": {}}}));
    assert!(found.warnings().contains("masthand import --from-ml-commons"));
    assert!(
        !before.execute("never", json!({})).fails(404, "Failed to find agent").to_string().contains("import")
    );

    let folder = tempfile::tempdir().unwrap();
    let in_folder = |arguments: &[&str]| {
        let mut command = command();
        command.args(arguments).args(["--cluster", double.api.url(), "--data-dir"]).arg(folder.path());
        command
    };
    let printed = Printed::by(
        in_folder(&["import", "--from-ml-commons"])
            .env("MASTHAND_USER", "admin")
            .env("MASTHAND_PASSWORD", User::PASSWORD),
    );
    for words in [
        r#""old" calls the model "theirs" through the cluster"#,
        r#"the model "gone", which the cluster does not show"#,
        r#""odd" is imported but cannot run"#,
        "Imported 6 records",
    ] {
        assert!(printed.err.contains(words), "{}", printed.err);
    }

    let mut after = Masthand::spawn(&mut in_folder(&["serve", "--listen", "127.0.0.1:0"]));
    assert_eq!(
        after.login("ana").ml("GET", "memory/m1/messages", Value::Null).ok()["messages"][0]["response"],
        "Full."
    );
    assert_eq!(
        after.ml("GET", "memory_containers/c1/memories/sessions/s1", Value::Null).ok()["summary"],
        "Heap"
    );
    // The original container still answers for this session, which must not bring it back.
    after.ml("DELETE", "memory_containers/c1/memories/sessions/s1", Value::Null).ok();
    after.ml("GET", "memory_containers/c1/memories/sessions/s1", Value::Null).fails(404, "not found");
    let list = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"});
    let request = after
        .api
        .request("POST", "/mcp", &list)
        .unwrap()
        .header("accept", "application/json, text/event-stream");
    assert!(request.send().unwrap().text().unwrap().contains(r#"The agent \"odd\" cannot run"#));
    assert!(
        after
            .api
            .send("GET", "/_masthand/agents", &Value::Null)
            .unwrap()
            .json()
            .to_string()
            .contains("Tool not found: TeaTool")
    );
    after.login("bo").ml("GET", "memory/m1/messages", Value::Null).fails(404, "not found");
}

#[test]
fn a_reader_searches_and_changes_nothing_and_a_container_is_its_teams() {
    let double = secured_double();
    let (mut masthand, model) = with_model(double.api.url(), &[]);
    let id = try_model(masthand.login("ana"), connector(&model, json!({})), json!({})).id("model_id");
    masthand.ml("POST", "memory", json!({"name": "mine"})).ok();
    let shared = masthand
        .ml("POST", "memory_containers/_create", json!({"name": "c", "backend_roles": ["day"]}))
        .id("memory_container_id");
    let private = container(&masthand, json!({}));
    let sessions = format!("memory_containers/{shared}/memories/sessions");
    masthand.ml("POST", &sessions, json!({"session_id": "anas"})).ok();

    assert_eq!(ids(&masthand.login("cy").ml("POST", "models/_search", json!({}))), std::slice::from_ref(&id));
    masthand.ml("POST", "connectors/_search", json!({})).ok();
    assert!(ids(&masthand.ml("POST", "memory/_search", json!({}))).is_empty());
    masthand
        .ml("POST", &format!("models/{id}/_predict"), json!({"parameters": {"prompt": "x"}}))
        .fails(403, "ml_full_access");
    masthand.tool("MLModelTool", json!({"model_id": id, "prompt": "x"})).fails(403, "ml_full_access");
    masthand.ml("DELETE", &format!("models/{id}"), Value::Null).fails(403, "ml_full_access");
    masthand.ml("POST", "memory", json!({})).fails(403, "ml_full_access");

    assert_eq!(
        ids(&masthand.login("bo").ml("POST", "memory_containers/_search", json!({}))),
        std::slice::from_ref(&shared)
    );
    masthand.ml("GET", &format!("memory_containers/{private}"), Value::Null).fails(403, "backend_roles");
    masthand.ml("GET", &format!("{sessions}/anas"), Value::Null).fails(404, "Memory not found");
    masthand.ml("POST", &sessions, json!({"session_id": "anas"})).fails(403, "taken");
    let everything = json!({"query": {"match_all": {}}});
    assert_eq!(masthand.ml("POST", &format!("{sessions}/_delete_by_query"), everything).ok()["deleted"], 0);
    masthand.ml("DELETE", &format!("memory_containers/{shared}"), Value::Null).fails(403, "creator");
}

#[test]
fn what_was_imported_is_listed_once_and_stays_deleted() {
    let double = double();
    let flow = json!({"name": "old", "type": "flow", "tools": [{"type": "ListIndexTool"}]});
    let time = "2026-01-05T08:00:00Z";
    stage(&double, "agents/_search", 200, hits(json!({"a1": flow})));
    stage(&double, "context_management", 200, json!({"templates": [{"name": "short", "hooks": {}}]}));
    stage(&double, "memory/m1", 200, json!({"name": "Disk?"}));
    stage(&double, "memory/m1/_search", 200, hits(json!({"x1": {"memory_id": "m1", "create_time": time}})));
    stage(&double, "memory/_search", 200, hits(json!({"m1": {"name": "Disk?", "create_time": time}})));
    stage(&double, "memory_containers/c", 200, json!({"name": "original"}));
    for id in ["c1", "c2"] {
        stage(&double, &format!("memory_containers/{id}/memories/"), 200, hits(json!({})));
        let session = hits(json!({"s1": {"memory_container_id": id}}));
        stage(&double, &format!("memory_containers/{id}/memories/sessions/_search"), 200, session);
    }
    let containers = json!({"c1": {"name": "box"}, "c2": {"name": "lt"}});
    stage(&double, "memory_containers/_search", 200, hits(containers.clone()));
    let folder = tempfile::tempdir().unwrap();
    let in_folder = |arguments: &[&str]| {
        let mut command = command();
        command.args(arguments).args(["--cluster", double.api.url(), "--data-dir"]).arg(folder.path());
        command
    };
    let import = || Printed::by(&mut in_folder(&["import", "--from-ml-commons"])).err;
    let told = import();
    assert!(told.contains("Imported 8 records"), "{told}");

    let masthand = Masthand::spawn(&mut in_folder(&["serve"]));
    let listed =
        || ids(&masthand.ml("POST", "memory_containers/_search", json!({"query": {"match_all": {}}})));
    assert_eq!(listed(), ["c1", "c2"]);
    let deleted =
        ["agents/a1", "context_management/short", "memory/m1", "memory_containers/c2/memories/sessions/s1"];
    for route in deleted.into_iter().chain(["memory_containers/c1"]) {
        masthand.ml("DELETE", route, Value::Null).ok();
    }
    assert_eq!(listed(), ["c2"]);
    double.take_seen();
    for method in ["GET", "DELETE"] {
        masthand.ml(method, "memory_containers/c1", Value::Null).fails(404, "Failed to find");
    }
    masthand.ml("POST", "memory_containers/c1/memories/sessions/_search", json!({})).fails(404, "not found");
    assert!(double.take_seen().iter().all(|seen| !seen.uri.contains("memory_containers")));
    assert!(
        !masthand.ml("GET", "memory/m1", Value::Null).fails(404, "not found").to_string().contains("import")
    );
    assert_eq!(masthand.ml("POST", "agents/_search", json!({})).warnings(), "");
    drop(masthand);

    let told = import();
    assert!(told.contains("7 records are left out") && told.contains("Imported 0 records"), "{told}");
    let masthand = Masthand::spawn(&mut in_folder(&["serve"]));
    masthand.ml("DELETE", "memory_containers/c2", Value::Null).ok();
    stage(&double, "memory_containers/_search", 200, hits(with(containers, json!({"c3": {"name": "new"}}))));
    assert_eq!(ids(&masthand.ml("POST", "memory_containers/_search", json!({}))), ["c3"]);
    let same_id = json!({"name": "mine", "memory_container_id": "c3"});
    masthand.ml("POST", "memory_containers/_create", same_id).fails(409, "already exists");
}
