//! Long-term memory, and how long a container keeps things.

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
