//! Long-term memory, and how long a container keeps things.

use std::cell::OnceCell;

use super::*;

#[test]
fn facts_are_added_updated_and_deleted_and_found_by_meaning() {
    let (masthand, model) = with_model(NOWHERE, &[]);
    let strategies = json!([{"type": "semantic", "namespace": ["user_id"]}, {"type": "SUMMARY", "namespace": ["agent_id"]}]);
    let embedding = json!({"embedding_model_id": embedding_model(&masthand, &model), "embedding_model_type": "TEXT_EMBEDDING", "embedding_dimension": 2});
    let container =
        container(&masthand, with(embedding, json!({"llm_id": "default", "strategies": strategies})));
    let at = |rest: &str| format!("memory_containers/{container}/memories{rest}");
    let stored = |memory_type: &str, field: &str| {
        let found = masthand.ml("POST", &at(&format!("/{memory_type}/_search")), json!({})).ok();
        found["hits"]["hits"]
            .as_array()
            .unwrap()
            .iter()
            .map(|hit| hit["_source"][field].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    let tell = |namespace: Value| {
        let messages = json!([{"role": "user", "content": [{"type": "text", "text": "Some news."}]}]);
        masthand
            .ml("POST", &at(""), json!({"messages": messages, "namespace": namespace, "infer": true}))
            .id("session_id")
    };

    model.expect([
        says("Handover"),
        says(r#"{"facts": ["Node 2 is old", "Logs are kept a week"]}"#),
        embeds(&[[1.0, 0.0], [0.0, 1.0]]),
    ]);
    let session = tell(json!({"user_id": "ana"}));
    eventually("two facts are stored", || stored("history", "action").len() == 2);
    assert_eq!(stored("sessions", "summary"), ["Handover"]);

    let search = |route: &str, more: Value| {
        model.expect([embeds(&[[0.1, 0.9]])]);
        masthand.ml("POST", &at(&format!("/long-term/{route}")), with(json!({"query": "old node"}), more))
    };
    let nearest = search("_semantic_search", json!({"namespace": {"user_id": "ana"}}));
    assert_eq!(nearest.ok()["hits"]["hits"][0]["_source"]["memory"], "Logs are kept a week");
    let [logs, node] = ids(&nearest).try_into().unwrap();
    assert_eq!(
        ids(&search("_hybrid_search", json!({"bm25_weight": 0.8, "k": "1"}))),
        std::slice::from_ref(&node)
    );
    assert!(ids(&search("_semantic_search", json!({"namespace": {"user_id": "bo"}}))).is_empty());

    let decisions = json!({"memory_decision": [
        {"id": "not shown", "event": "DELETE"},
        {"id": "not shown", "text": "Logs are large", "event": "UPDATE"},
        {"id": logs, "text": "Logs are kept a month", "event": "UPDATE"},
        {"id": node, "event": "DELETE"},
    ]});
    model.expect([
        says(r#"{"facts": ["Logs are kept a month"]}"#),
        embeds(&[[0.0, 1.0]]),
        says(&decisions.to_string()),
        embeds(&[[0.5, 0.5]]),
    ]);
    tell(json!({"user_id": "ana", "session_id": session}));
    eventually("the decisions are carried out", || stored("history", "action").len() == 5);
    assert_eq!(stored("history", "action"), ["ADD", "ADD", "ADD", "UPDATE", "DELETE"]);
    assert_eq!(stored("long-term", "memory"), ["Logs are kept a month", "Logs are large"]);

    model.expect([embeds(&[[0.6, 0.8]])]);
    masthand.ml("PUT", &at(&format!("/long-term/{logs}")), json!({"memory": "Logs are kept"})).ok();
    assert_eq!(
        masthand.ml("GET", &at(&format!("/long-term/{logs}")), Value::Null).ok()["memory_embedding"],
        json!([0.6, 0.8])
    );

    model.expect([says("Handover"), says("I would rather not.")]);
    tell(json!({"user_id": "bo"}));
    let plain_search = || masthand.ml("POST", &at("/long-term/_search"), json!({})).warnings();
    eventually("the failure is noted", || plain_search().contains("inference failed for 1 of"));
    let of = |user: &str| search("_semantic_search", json!({"namespace": {"user_id": user}})).warnings();
    assert!(of("bo").contains("may be missing") && of("ana").is_empty());
    let failures = json!({"query": {"match": {"error": "usable"}}});
    assert_eq!(masthand.ml("POST", &at("/history/_delete_by_query"), failures).ok()["deleted"], 1);
    assert_eq!(plain_search(), "");
}

#[test]
fn a_policy_keeps_the_newest_sessions_and_those_that_are_pinned() {
    // The flag only makes the rounds frequent.
    let masthand = Masthand::start_with(NOWHERE, &["--retention", "10s"]);
    let container = container(&masthand, json!({"retention_policy": {"sessions": {"max_count": 1}}}));
    let at = |rest: &str| format!("memory_containers/{container}/memories{rest}");
    masthand.ml("POST", &at("/sessions"), json!({"session_id": "kept", "pinned": true})).ok();
    for session in ["kept", "first", "second"] {
        masthand
            .ml("POST", &at(""), json!({"payload_type": "data", "namespace": {"session_id": session}}))
            .ok();
    }
    let listed =
        |memory_type: &str| ids(&masthand.ml("POST", &at(&format!("/{memory_type}/_search")), json!({})));
    eventually("a session is deleted", || listed("sessions").len() < 3);
    assert_eq!(listed("sessions"), ["kept", "second"]);
    assert_eq!(listed("working").len(), 2);
}

fn memories_in(masthand: &Masthand, container: &str, memory_type: &str) -> Answer {
    masthand.ml("POST", &format!("memory_containers/{container}/memories/{memory_type}/_search"), json!({}))
}

fn never_answers() -> Exchange {
    Exchange { delay_ms: 3_600_000, ..says("Too late.") }
}

/// Starts a server on a store, and has it acknowledge a conversation whose inference then hangs.
fn with_hanging_inference(serve: impl Fn() -> Masthand, model: &Scripted) -> (Masthand, String) {
    let masthand = serve();
    let configuration = json!({
        "llm_id": "default", "strategies": [{"type": "SEMANTIC", "namespace": ["user_id"]}],
        "embedding_model_id": embedding_model(&masthand, model), "embedding_model_type": "TEXT_EMBEDDING", "embedding_dimension": 2,
    });
    let container = container(&masthand, configuration);
    model.expect([never_answers()]);
    let messages = json!([{"role": "user", "content": [{"type": "text", "text": "Node 2 is old."}]}]);
    let memory =
        json!({"messages": messages, "namespace": {"user_id": "ana", "session_id": "s"}, "infer": true});
    masthand.ml("POST", &format!("memory_containers/{container}/memories"), memory).ok();
    eventually("the model is asked", || model.received().len() == 1);
    assert!(memories_in(&masthand, &container, "long-term").warnings().contains("has not ended for 1 of"));
    (masthand, container)
}

fn serve_with(model: &Scripted, store: [&str; 2]) -> Masthand {
    let mut command = command();
    command.args(["serve", "--cluster", NOWHERE, "--llm-url", &model.url, "--llm-model", "m"]).args(store);
    command.args(["--trusted-endpoints", &format!("{}/.*", model.url), "--private-endpoints"]);
    Masthand::spawn(command.env("MASTHAND_SECRET_KEY", "0123456789abcdef".repeat(4)))
}

/// Returns the first answer that claims to be whole. A store whose index is just being made gives a 503 first.
fn long_term_memories_once_inferred(masthand: &Masthand, container: &str) -> Value {
    let whole = OnceCell::new();
    eventually("the inference ends", || {
        let answer = memories_in(masthand, container, "long-term");
        answer.0.status != 503 && answer.warnings().is_empty() && whole.set(answer.ok()).is_ok()
    });
    whole.into_inner().unwrap()
}

fn assert_fact_is_inferred(masthand: &Masthand, container: &str) {
    let found = long_term_memories_once_inferred(masthand, container);
    assert_eq!(found["hits"]["total"]["value"], 1);
    assert_eq!(found["hits"]["hits"][0]["_source"]["memory"], "Node 2 is old");
}

#[test]
fn an_acknowledged_inference_is_finished_after_a_kill() {
    let (model, folder) = (Scripted::start().unwrap(), tempfile::tempdir().unwrap());
    let serve = || serve_with(&model, ["--data-dir", folder.path().to_str().unwrap()]);
    let (killed, container) = with_hanging_inference(serve, &model);
    drop(killed);
    model.expect([says(r#"{"facts": ["Node 2 is old"]}"#), embeds(&[[1.0, 0.0]])]);
    assert_fact_is_inferred(&serve(), &container);
}

#[test]
fn another_replica_finishes_the_inference_of_one_that_was_killed() {
    let (model, node) = (Scripted::start().unwrap(), scratch_node());
    let serve = || serve_with(&model, ["--store", node.api.url()]);
    let (killed, container) = with_hanging_inference(serve, &model);
    let survivor = serve();
    drop(killed);
    model.expect([says(r#"{"facts": ["Node 2 is old"]}"#), embeds(&[[1.0, 0.0]])]);
    assert_fact_is_inferred(&survivor, &container);
}

#[test]
fn an_inference_that_is_cut_short_three_times_has_failed() {
    let (model, folder) = (Scripted::start().unwrap(), tempfile::tempdir().unwrap());
    let serve = || serve_with(&model, ["--data-dir", folder.path().to_str().unwrap()]);
    let (_, container) = with_hanging_inference(serve, &model);
    for _ in 0..2 {
        model.expect([never_answers()]);
        let _killed = serve();
        eventually("the model is asked again", || model.received().len() == 1);
    }
    let masthand = serve();
    eventually("it has failed", || {
        memories_in(&masthand, &container, "long-term").warnings().contains("failed for 1")
    });
    assert!(memories_in(&masthand, &container, "history").ok().to_string().contains("stopped 3 times"));
}

#[test]
fn nothing_is_inferred_from_a_session_that_was_deleted_meanwhile() {
    let (model, folder) = (Scripted::start().unwrap(), tempfile::tempdir().unwrap());
    let serve = || serve_with(&model, ["--data-dir", folder.path().to_str().unwrap()]);
    let (killed, container) = with_hanging_inference(serve, &model);
    killed.ml("DELETE", &format!("memory_containers/{container}/memories/sessions/s"), Value::Null).ok();
    drop(killed);
    model.expect([]);
    let masthand = serve();
    assert_eq!(long_term_memories_once_inferred(&masthand, &container)["hits"]["total"]["value"], 0);
    assert!(model.received().is_empty() && ids(&memories_in(&masthand, &container, "history")).is_empty());
}

#[test]
fn retention_reaches_working_memories_that_have_no_session() {
    let masthand = Masthand::start_with(NOWHERE, &["--retention", "2s"]);
    let (usual, sessionless) =
        (container(&masthand, json!({})), container(&masthand, json!({"disable_session": true})));
    let add = |container: &str, namespace: Value| {
        let memory = json!({"payload_type": "data", "namespace": namespace});
        masthand
            .ml("POST", &format!("memory_containers/{container}/memories"), memory)
            .id("working_memory_id")
    };
    let pinned = json!({"session_id": "pinned", "pinned": true});
    masthand.ml("POST", &format!("memory_containers/{usual}/memories/sessions"), pinned).ok();
    let kept = [add(&usual, json!({"session_id": "pinned"}))];
    add(&usual, json!({"user_id": "ana"}));
    add(&sessionless, json!({"session_id": "s"}));
    eventually("only the pinned session's memory is left", || {
        ids(&memories_in(&masthand, &usual, "working")) == kept
            && ids(&memories_in(&masthand, &sessionless, "working")).is_empty()
    });
}

#[test]
fn a_caller_chooses_an_id_and_gets_no_memories_of_a_deleted_container_with_it() {
    let masthand = Masthand::start(NOWHERE);
    let create =
        |more: Value| masthand.ml("POST", "memory_containers/_create", with(json!({"name": "c"}), more));
    let chosen = json!({"memory_container_id": "on-call", "configuration": {"index_prefix": "own"}});
    assert_eq!(create(chosen.clone()).id("memory_container_id"), "on-call");
    create(chosen.clone()).fails(409, "'on-call' already exists");
    create(json!({"memory_container_id": "a:b"})).fails(400, "only letters");
    let warnings =
        create(json!({"colour": "red", "configuration": {"ttl": 3, "disable_history": true}})).warnings();
    assert!(
        warnings.contains("[colour]") && warnings.contains("[ttl]") && !warnings.contains("history"),
        "{warnings}"
    );

    let add = |memory: Value| masthand.ml("POST", "memory_containers/on-call/memories", memory);
    add(json!({"pinned": true})).fails(400, "Pin its session");
    assert_eq!(add(json!({"namespace": {"session_id": "s"}})).warnings(), "");
    masthand.ml("DELETE", "memory_containers/on-call?delete_all_memories=true", Value::Null).ok();
    create(chosen.clone()).ok();
    for memory_type in ["sessions", "working"] {
        assert!(ids(&memories_in(&masthand, "on-call", memory_type)).is_empty());
    }
    add(json!({"namespace": {"session_id": "s"}})).ok();
    masthand.ml("DELETE", "memory_containers/on-call", Value::Null).ok();
    create(chosen).fails(409, "its memories are still stored");
}

#[test]
fn a_dry_run_counts_what_retention_then_deletes() {
    let masthand = Masthand::start(sample_node().url());
    let set = |name: &str, value: Value| {
        let settings = json!({"persistent": {format!("plugins.ml_commons.memory.{name}"): value}});
        Answer(masthand.api.send("PUT", "_cluster/settings", &settings).unwrap())
    };
    assert_eq!(set("retention_enabled", json!(false)).warnings(), "");
    let id = container(
        &masthand,
        json!({"retention_policy": {"sessions": {"max_count": 1, "retention_days": 9}}}),
    );
    let at = |rest: &str| format!("memory_containers/{id}{rest}");
    for session in ["pinned", "old", "old", "new"] {
        masthand.ml("POST", &at("/memories"), json!({"namespace": {"session_id": session}})).ok();
    }
    masthand.ml("PUT", &at("/memories/sessions/pinned"), json!({"pinned": true})).ok();
    let change =
        |policy: Value| masthand.ml("PUT", &at(""), json!({"configuration": {"retention_policy": policy}}));
    change(json!({"sessions": {"retention_days": null}, "long-term": {"max_count": "5"}})).ok();
    change(json!({"sessions": {"max_counts": 1}})).fails(400, "max_counts");

    let dry_run = || masthand.ml("POST", &at("/_retention/_dry_run"), Value::Null).ok();
    let plan = dry_run();
    assert_eq!(
        plan["effective_policy"],
        json!({"sessions": {"max_count": 1}, "long_term": {"max_count": 5}})
    );
    assert_eq!(
        plan["would_delete"]["sessions"],
        json!({"total": 1, "by_reason": {"retention_days": 0, "max_count": 1}})
    );
    assert_eq!(plan["would_delete"]["working_memory"]["by_reason"]["cascade"], 2);
    assert_eq!([&plan["total_would_delete"], &plan["pinned_would_skip"]], [3, 1]);
    assert!(plan["warnings"].to_string().contains("retention is disabled cluster-wide"));
    let execute = || masthand.ml("POST", "memory_containers/_retention/_execute", Value::Null).id("status");
    assert_eq!(execute(), "retention_disabled");
    assert_eq!(ids(&memories_in(&masthand, &id, "working")).len(), 4);

    set("retention_enabled", json!(true)).ok();
    assert_eq!(execute(), "triggered");
    eventually("the old session goes", || ids(&memories_in(&masthand, &id, "sessions")) == ["pinned", "new"]);
    assert_eq!(ids(&memories_in(&masthand, &id, "working")).len(), 2);

    set("default_session_max_count", json!(0)).fails(400, "expected 1 to");
    set("default_session_max_count", json!(10)).ok();
    change(Value::Null).ok();
    assert_eq!(dry_run()["policy_source"], "none");
    let bare = container(&masthand, json!({}));
    let all = masthand.ml("POST", "memory_containers/_retention/_dry_run", Value::Null).ok();
    let of_bare =
        all["results"].as_array().unwrap().iter().find(|plan| plan["container_id"] == bare).unwrap();
    assert_eq!(of_bare["policy_source"], "default");
    assert_eq!(of_bare["effective_policy"], json!({"sessions": {"max_count": 10}}));
    masthand.ml("POST", "memory_containers/none/_retention/_dry_run", Value::Null).fails(404, "not found");
}
