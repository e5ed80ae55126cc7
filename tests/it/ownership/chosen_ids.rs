//! IDs that callers choose for their agents, connectors, models and groups.

use devcluster::scripted::{Exchange, Scripted};

use super::*;
use crate::support::model::with_model;

fn connector(model: &Scripted) -> Value {
    let action = json!({"action_type": "predict", "method": "POST", "url": format!("{}/ask", model.url), "request_body": "{}"});
    json!({"name": "c", "version": 1, "protocol": "http", "credential": {"key": "stand-in"}, "actions": [action]})
}

fn remote_model(model: &Scripted, id: &str) -> Value {
    json!({"model_id": id, "name": "m", "function_name": "remote", "connector": connector(model)})
}

fn noting(id: &str, notes: &str) -> Value {
    json!({"agent_id": id, "name": "a", "type": "flow", "tools": [{"type": "WriteToScratchPadTool", "parameters": {"notes": notes}}]})
}

fn count(masthand: &Masthand, kind: &str) -> Value {
    masthand.ml("POST", &format!("{kind}/_search"), json!({"query": {"match_all": {}}})).ok()["hits"]["total"]
        ["value"]
        .take()
}

#[test]
fn a_chosen_id_is_kept_and_a_duplicate_changes_nothing() {
    let double = secured();
    let (mut masthand, model) = with_model(double.api.url(), &[]);
    for (route, field, request) in [
        ("agents/_register", "agent_id", noting("", "a")),
        ("connectors/_create", "connector_id", connector(&model)),
        ("model_groups/_register", "model_group_id", json!({"name": "g"})),
        (
            "models/_register",
            "model_id",
            with(remote_model(&model, ""), json!({"model_group_id": "On-call"})),
        ),
    ] {
        let under = |id: &str| with(request.clone(), json!({field: id}));
        let label = field.replace('_', " ");
        let created = masthand.login("ana").ml("POST", route, under("On-call"));
        assert_eq!((created.id(field), created.warnings()), ("On-call".to_owned(), String::new()));
        let own_route = format!("{}/On-call", route.split('/').next().unwrap());
        let stored = masthand.ml("GET", &own_route, Value::Null).ok();
        for user in ["ana", "bob", "admin"] {
            masthand
                .login(user)
                .ml("POST", route, under("On-call"))
                .fails(409, &format!("{label} 'On-call' already exists"));
        }
        assert_eq!(masthand.ml("GET", &own_route, Value::Null).ok(), stored);
        masthand.ml("POST", route, under("_search")).fails(400, &format!("{label} must not start with '_'"));
    }
    assert_eq!(masthand.ml("GET", "model_groups/On-call", Value::Null).ok()["latest_version"], 1);
    masthand.ml("POST", "models/_register", remote_model(&model, "m_1")).fails(400, "model chunk");
}

#[test]
fn of_many_callers_one_gets_an_id_and_the_others_leave_nothing_behind() {
    let (masthand, model) = with_model(sample_node().url(), &[]);
    let provider = json!({"model_provider": "openai", "model_id": "m", "credential": {"openai_api_key": "stand-in"}, "model_parameters": {"base_url": model.url}});
    let planner = json!({"agent_id": "planner", "name": "p", "type": "plan_execute_and_reflect", "model": provider, "memory": {"type": "conversation_index"}});
    let mut statuses: Vec<_> = std::thread::scope(|scope| {
        let racing: Vec<_> = (0..8)
            .map(|_| scope.spawn(|| masthand.ml("POST", "agents/_register", planner.clone()).0.status))
            .collect();
        racing.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    statuses.sort();
    assert_eq!(statuses, [200, 409, 409, 409, 409, 409, 409, 409]);
    assert_eq!((count(&masthand, "agents"), count(&masthand, "models")), (json!(2), json!(1)));
}

#[test]
fn an_id_that_is_in_use_elsewhere_cannot_be_taken() {
    let (double, folder) = (secured(), TempDir::new().unwrap());
    std::fs::write(folder.path().join("runbook.json"), chat().to_string()).unwrap();
    let (mut masthand, model) = with_model(double.api.url(), &["--agents", folder.path().to_str().unwrap()]);
    double.stage("/_plugins/_ml/models/theirs", 200, json!({"name": "in the cluster"}));
    masthand
        .login("admin")
        .ml("POST", "agents/_register", noting("runbook", "a"))
        .fails(409, "already exists");
    masthand.ml("POST", "models/_register", remote_model(&model, "default")).fails(409, "already exists");
    masthand
        .ml("POST", "models/_register", remote_model(&model, "theirs"))
        .fails(409, "cluster's own ML Commons");
    assert_eq!(count(&masthand, "agents"), 1);

    // Ana's agent names a model that does not exist, or no longer does.
    masthand.login("ana").register(json!([{"type": "MLModelTool", "parameters": {"model_id": "writer"}}]));
    masthand
        .login("bob")
        .ml("POST", "models/_register", remote_model(&model, "writer"))
        .fails(409, "someone else's record");
    masthand.ml("POST", "models/_register", remote_model(&model, "write")).ok();
    masthand.login("ana").ml("POST", "models/_register", remote_model(&model, "writer")).ok();
}

#[test]
fn nothing_of_a_deleted_record_passes_to_the_next_under_its_id() {
    let double = secured();
    let (mut masthand, model) = with_model(double.api.url(), &[]);
    let limited = with(remote_model(&model, "m"), json!({"rate_limiter": {"limit": 1, "unit": "DAYS"}}));
    for user in ["ana", "bob"] {
        masthand.login(user).ml("POST", "agents/_register", noting("a", user)).ok();
        assert!(masthand.execute("a", json!({})).text().contains(user));
        masthand.ml("DELETE", "agents/a", Value::Null).ok();

        masthand.ml("POST", "models/_register", limited.clone()).ok();
        model.expect([Exchange::ok(json!({}))]);
        masthand.ml("POST", "models/m/_predict", json!({"parameters": {}})).ok();
        masthand.ml("POST", "models/m/_predict", json!({"parameters": {}})).fails(429, "throttled");
        masthand.ml("POST", "models/m/_undeploy", Value::Null).ok();
        masthand.ml("DELETE", "models/m", Value::Null).ok();
    }
}
