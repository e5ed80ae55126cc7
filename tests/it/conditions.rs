//! A step's `when` and `expect`.

use serde_json::{Value, json};

use crate::support::*;

fn health(more: Value) -> Value {
    let step = json!({"name": "health", "parameters": {"response_filter": "$.status"}});
    with(with(dynamic("GET", "_cluster/health"), step), more)
}

fn when(value: &str, is: impl Into<Value>) -> Value {
    json!({"when": {"value": value, "is": is.into()}})
}

#[test]
fn a_step_is_skipped_visibly_unless_its_condition_holds() {
    let node = scratch_node();
    let masthand = Masthand::start(node.api.url());
    let create = |index: &str, is: &str| {
        let step = with(dynamic("PUT", index), when("${parameters.health.output}", is));
        with(
            step,
            json!({"name": index, "parameters": {"request_body": {"settings": {"number_of_replicas": 0}}}}),
        )
    };
    let otherwise = with(dynamic("GET", "_cat/indices?h=index"), when("${if-red.output}", "not_exists"));
    let answer = masthand.run(
        json!([health(json!({})), create("if-red", "red"), create("if-up", "regex:green|yellow"), otherwise]),
        json!({}),
    );
    assert_eq!(answer.text().trim(), "if-up");
    assert!(
        answer
            .warnings()
            .contains("Step [if-red] was skipped: it runs when its value is [red], and that is [green].")
    );

    let agent = masthand.register(json!([health(when("${parameters.count}", ">5"))]));
    assert_eq!(masthand.execute(&agent, json!({"count": 6})).text(), "green");
    assert!(masthand.execute(&agent, json!({"count": "5"})).text().contains("was skipped"));
    masthand.execute(&agent, json!({})).fails(400, "count");
}

#[test]
fn a_failed_expectation_is_in_the_reply_even_from_a_nested_agent() {
    let masthand = Masthand::start(sample_node().url());
    let inner = masthand.register(json!([health(json!({"expect": "purple"}))]));
    let nodes = with(dynamic("GET", "_cat/health?h=node.total"), json!({"expect": 1}));
    let answer =
        masthand.run(json!([{"type": "AgentTool", "parameters": {"agent_id": inner}}, nodes]), json!({}));
    assert_eq!(answer.entries()[0]["result"], "1\n");
    assert_eq!(answer.data(), json!([{"step": "health", "expected": "purple", "actual": "green"}]));
}

#[test]
fn the_command_exits_3_on_a_failed_expectation() {
    for (expected, code) in [("green", 0), ("red", 3)] {
        let file = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
        let agent = json!({"name": "a", "type": "flow", "tools": [health(json!({"expect": expected}))]});
        std::fs::write(&file, agent.to_string()).unwrap();
        let mut run = command();
        run.args(["run", "--cluster", sample_node().url(), "--data-dir", "/nonexistent"]).arg(file.path());
        let printed = Printed::by(&mut run);
        assert_eq!(
            (printed.code, printed.err.contains("was expected to give")),
            (code, code == 3),
            "{printed:?}"
        );
    }
}

#[test]
fn a_condition_that_could_never_be_judged_is_refused() {
    let masthand = Masthand::start(NOWHERE);
    for (more, words) in [
        (when("${parameters.helth.output}", "red"), "[helth], which is not an earlier step"),
        (when("x", "regex:("), "[when] cannot be used"),
        (when("parameters.health.output", "red"), "has no placeholder"),
        (when("x", Value::Null), "[is] is one value"),
        (json!({"when": "red"}), "[when] has the keys"),
        (json!({"when": null}), "[when] has the keys"),
        (json!({"when": {"value": "x", "equals": "x"}}), "[when] has the keys"),
        (json!({"expect": ["green"]}), "[expect] is one value"),
    ] {
        masthand.try_register(json!([health(more)])).fails(400, words);
    }
    let chat = json!({"name": "a", "type": "conversational", "llm": {"model_id": "m"}, "tools": [health(json!({"expect": "green"}))]});
    masthand.ml("POST", "agents/_register", chat).fails(400, "are for flows");
}
