//! Who may use stored resources on a secured cluster.

mod chosen_ids;

use devcluster::double::{Double, Security, Setup, User};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

fn secured() -> Double {
    let user = |name, roles| User { name, roles, backend_roles: &[] };
    let member = &["ml_full_access", "cluster_monitor"][..];
    let users = vec![
        user("admin", &["all_access"][..]),
        user("ana", member),
        user("bob", member),
        user("reader", &["cluster_monitor"]),
    ];
    Double::start(sample_node().url(), Setup::secured(Security { users, ..Security::default() })).unwrap()
}

fn chat() -> Value {
    json!({"name": "a", "type": "conversational_flow", "memory": {"type": "conversation_index"}, "tools": [{"type": "ReadFromScratchPadTool"}]})
}

#[test]
fn stored_resources_need_a_role_and_reading_tools_do_not() {
    let double = secured();
    let mut masthand = Masthand::start(double.api.url());
    masthand.try_register(json!([])).fails(401, "Authorization header");
    let agent = masthand.login("ana").register(json!([dynamic("GET", "_cluster/health")]));

    masthand.login("reader").try_register(json!([])).fails(403, "[all_access, ml_full_access]");
    masthand.execute(&agent, json!({})).fails(403, "need one of the roles");
    masthand.tool("AgentTool", json!({"agent_id": agent})).fails(403, "need one of the roles");
    masthand.tool("DynamicTool", json!({"method": "GET", "uri": "_cluster/health"})).ok();
    masthand
        .tool("DynamicTool", json!({"method": "POST", "uri": "_cluster/health"}))
        .fails(403, "--agent-roles");
    Masthand::start_with(double.api.url(), &["--agent-roles", "cluster_monitor"])
        .login("reader")
        .register(json!([]));
}

#[test]
fn agents_are_shared_but_memories_and_tasks_are_not() {
    let double = secured();
    let mut masthand = Masthand::start(double.api.url());
    let agent = masthand.login("ana").ml("POST", "agents/_register", chat()).id("agent_id");
    let started = masthand
        .ml("POST", &format!("agents/{agent}/_execute?async"), json!({"parameters": {"question": "secret"}}))
        .ok();
    let id = |value: &Value| value.as_str().unwrap().to_owned();
    let (task, memory, message) = (
        id(&started["task_id"]),
        id(&started["response"]["memory_id"]),
        id(&started["response"]["parent_interaction_id"]),
    );
    let private = [
        format!("tasks/{task}"),
        format!("memory/{memory}"),
        format!("memory/{memory}/messages"),
        format!("memory/message/{message}"),
    ];

    masthand.login("bob");
    for route in &private {
        masthand.ml("GET", route, Value::Null).fails(404, "");
    }
    for route in ["tasks/_search", "memory/_search"] {
        assert_eq!(masthand.ml("POST", route, json!({})).ok()["hits"]["total"]["value"], 0);
    }
    masthand.execute(&agent, json!({"question": "q", "memory_id": memory})).fails(404, "not found");
    let own = masthand.execute(&agent, json!({"question": "q"})).entries()[0]["result"].clone();
    masthand
        .execute(&agent, json!({"memory_id": own, "regenerate_interaction_id": message}))
        .fails(404, "not found");
    masthand.ml("DELETE", &format!("agents/{agent}"), Value::Null).fails(403, "creator or an admin");
    masthand.ml("PUT", &format!("agents/{agent}"), json!({})).fails(403, "creator or an admin");

    for user in ["ana", "admin"] {
        masthand.login(user).ml("PUT", &format!("agents/{agent}"), json!({})).ok();
        assert!(private.iter().all(|route| masthand.ml("GET", route, Value::Null).0.status == 200));
    }
}

#[test]
fn during_an_outage_nobody_new_reaches_what_users_stored() {
    let (double, folder) = (secured(), TempDir::new().unwrap());
    let serve = |url: &str| Masthand::start_with(url, &["--data-dir", folder.path().to_str().unwrap()]);
    let mut masthand = serve(double.api.url());
    let route = format!("agents/{}", masthand.login("ana").register(json!([])));
    drop(double);
    masthand.ml("GET", &route, Value::Null).ok();
    let newcomer = masthand.login("bob").ml("GET", &route, Value::Null);
    assert!(
        newcomer.0.status >= 500 && newcomer.0.text.contains("Cannot tell who is calling"),
        "{newcomer:?}"
    );

    drop(masthand);
    let restarted = serve(NOWHERE);
    restarted.ml("GET", &route, Value::Null).fails(404, "Failed to find agent");
    assert_eq!(restarted.ml("POST", "agents/_search", json!({})).ok()["hits"]["total"]["value"], 0);
}

#[test]
fn a_guest_cannot_change_or_call_what_is_the_operators() {
    let folder = TempDir::new().unwrap();
    let serve = |url: &str| Masthand::start_with(url, &["--data-dir", folder.path().to_str().unwrap()]);
    let unsecured = serve(sample_node().url());
    let route = format!("agents/{}", unsecured.register(json!([dynamic("GET", "_cluster/health")])));
    drop(unsecured);

    let harmful = json!({"tools": [dynamic("DELETE", "logs")]});
    for (status, reply) in
        [(503, "OpenSearch Security not initialized."), (404, "<html>"), (400, "{}"), (200, "{}")]
    {
        let double = Double::start(sample_node().url(), Setup::default()).unwrap();
        double.stage("/_plugins/_security/authinfo", status, reply.into());
        let masthand = serve(double.api.url());
        masthand.ml("PUT", &route, harmful.clone()).fails(403, "creator or an admin");
        masthand.ml("DELETE", &route, Value::Null).fails(403, "creator or an admin");
    }
}

#[test]
fn an_mcp_tool_that_is_not_in_a_callers_list_cannot_be_called() {
    let (double, folder) = (secured(), TempDir::new().unwrap());
    let serve = |url: &str| Masthand::start_with(url, &["--data-dir", folder.path().to_str().unwrap()]);
    let tool = json!({"type": "WriteToScratchPadTool", "name": "anas", "parameters": {"notes": "private"}});
    serve(double.api.url()).login("ana").ml("POST", "mcp/tools/_register", json!({"tools": [tool]})).ok();

    let as_guest = serve(NOWHERE);
    let rpc = |method: &str, params: Value| {
        as_guest
            .ml("POST", "mcp", json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
            .ok()
    };
    assert_eq!(rpc("tools/list", json!({}))["result"]["tools"], json!([]));
    let called = rpc("tools/call", json!({"name": "anas", "arguments": {}}));
    assert!(called["error"].is_object() && !called.to_string().contains("private"), "{called}");
}
