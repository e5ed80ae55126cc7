//! Flow agents: precedence, chaining and what the reply holds.

use serde_json::{Value, json};

use crate::support::*;

/// A step that has the cluster repeat its `word` parameter.
fn echo(name: &str, more: Value) -> Value {
    let body = r#"{"tokenizer": "keyword", "text": "${word}"}"#;
    let parameters = json!({"request_body": body, "response_filter": "tokens[0].token"});
    with(with(dynamic("POST", "_analyze"), json!({"name": name, "parameters": parameters})), more)
}

fn saying(name: &str, word: &str) -> Value {
    echo(name, json!({"parameters": {"word": word}}))
}

fn shown(step: Value) -> Value {
    with(step, json!({"include_output_in_agent_response": true}))
}

fn masthand() -> Masthand {
    Masthand::start(sample_node().url())
}

fn results(answer: Answer) -> String {
    let entry =
        |entry: &Value| format!("{}={}", entry["name"].as_str().unwrap(), entry["result"].as_str().unwrap());
    answer.entries().as_array().unwrap().iter().map(entry).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_reply_holds_the_last_step_and_those_that_ask_to_be_in_it() {
    let masthand = masthand();
    assert_eq!(results(masthand.run(json!([shown(saying("a", "1"))]), json!({}))), "response=1");
    let steps = json!([shown(saying("a", "1")), saying("b", "2"), shown(saying("", "3"))]);
    assert_eq!(results(masthand.run(steps, json!({}))), "a=1 DynamicTool=3");
}

#[test]
fn each_layer_outranks_the_one_before() {
    let masthand = masthand();
    let pinned = with(saying("c", "registered"), json!({"config": {"word": "config"}}));
    let agent = masthand.register(json!([
        shown(saying("a", "registered")),
        shown(saying("b", "registered")),
        pinned
    ]));
    for (parameters, expected) in [
        (json!({}), "a=registered b=registered c=config"),
        (json!({"word": "plain"}), "a=plain b=plain c=config"),
        (
            json!({"b.word": "name", "DynamicTool.word": "type", "word": "plain", "c.word": "name"}),
            "a=type b=name c=config",
        ),
        (
            json!({"b.word": "name", "a.input": {"word": 1700000000000i64}, "c.input": "{word: 'relaxed'}"}),
            "a=1700000000000 b=name c=relaxed",
        ),
    ] {
        assert_eq!(results(masthand.execute(&agent, parameters)), expected);
    }
}

#[test]
fn the_agents_own_parameters_only_fill_placeholders() {
    let masthand = masthand();
    let tools = json!([shown(echo("a", json!({}))), {"type": "SearchAlertsTool", "name": "b", "parameters": {"size": 0}}]);
    let agent = json!({"name": "n", "type": "flow", "tools": tools, "parameters": {"word": "fallback", "alertState": "ERROR"}});
    let agent = masthand.ml("POST", "agents/_register", agent).id("agent_id");
    assert_eq!(results(masthand.execute(&agent, json!({}))), "a=fallback b=Alerts=[]TotalAlerts=7");
}

#[test]
fn output_reaches_later_steps_unchanged() {
    let nasty = "say \"hi\" a/b \\ \n é😀 ${parameters.secret}";
    let through_input = echo(
        "b",
        json!({"parameters": {"input": r#"{"word": "<${parameters.a.output}> ${parameters.none:-default}"}"#}}),
    );
    let steps = json!([echo("a", json!({})), through_input, saying("c", "${parameters.b.output}!")]);
    let answer = masthand().run(steps, json!({"a.word": nasty, "secret": "leak", "a.output": "forged"}));
    assert_eq!(answer.text(), format!("<{nasty}> default!"));
}

#[test]
fn a_filtered_output_selects_what_the_next_tool_reads() {
    let first = json!({"type": "SearchAlertsTool", "name": "firing", "parameters": {
        "alertState": "ACTIVE", "searchString": "checkout", "format": "json", "output_filter": "$.alerts[*].monitor_id",
    }});
    let history =
        |parameters| json!({"type": "SearchAlertsTool", "name": "history", "parameters": parameters});
    for parameters in [
        json!({"input": r#"{"monitorIds": ${parameters.firing.output}, "size": 0}"#}),
        json!({"monitorIds": "${parameters.firing.output}", "size": 0}),
    ] {
        let answer = masthand().run(json!([shown(first.clone()), history(parameters)]), json!({}));
        assert_eq!(results(answer), r#"firing.output=["m-checkout"] history=Alerts=[]TotalAlerts=2"#);
    }
}

#[test]
fn a_placeholder_without_a_value_is_not_searched_for() {
    let masthand = masthand();
    for parameters in
        [json!({"monitorId": "${parameters.m}"}), json!({"input": r#"{"monitorId": "${parameters.m}"}"#})]
    {
        let tools = json!([{"type": "SearchAlertsTool", "parameters": parameters}]);
        masthand.run(tools, json!({})).fails(400, "the placeholder [m] has no value");
    }
}

#[test]
fn selected_tools_picks_and_orders_the_steps() {
    let masthand = masthand();
    let agent =
        masthand.register(json!([shown(saying("a", "1")), shown(saying("b", "2")), saying("c", "3")]));
    let select = |names: Value| masthand.execute(&agent, json!({"selected_tools": names}));
    assert_eq!(results(select(json!(["c", "b", "a"]))), "b=2 a=1");
    assert_eq!(results(select(json!(["a", "a"]))), "a=1 a=1");
    assert_eq!(results(select(json!("c"))), "response=3");
    assert!(select(json!(["b", "nope"])).warnings().contains("[nope], which is not a step"));
    select(json!([])).fails(400, "no tool configured");
    select(json!(vec!["a"; 101])).fails(400, "at most 100 steps");
}

#[test]
fn output_filter_and_return_data_as_map() {
    let masthand = masthand();
    let agent = masthand.register(json!([saying("a", "text"), saying("b", r#"{"k":{"n":1.50}}"#)]));
    let last = |parameters: Value| masthand.execute(&agent, parameters);
    assert_eq!(results(last(json!({"b.output_filter": "k"}))), r#"b.output={"n":1.50}"#);
    assert_eq!(results(last(json!({"b.output_filter": "$..nope"}))), "b.output=[]");
    assert_eq!(
        results(last(json!({"output_filter": "k", "selected_tools": "b"}))),
        r#"response={"k":{"n":1.50}}"#
    );
    for path in ["$.nope", "$["] {
        let answer = last(json!({"b.output_filter": path}));
        assert!(answer.warnings().contains("output_filter of step [b] was not applied"));
        assert_eq!(results(answer), r#"b.output={"k":{"n":1.50}}"#);
    }
    let as_map = last(json!({"return_data_as_map": true})).entries();
    assert_eq!(as_map, json!([{"name": "b.output", "dataAsMap": {"output": {"k": {"n": 1.5}}}}]));
}

#[test]
fn a_failing_step_is_named_and_ends_the_run() {
    let node = scratch_node();
    let steps = json!([
        shown(saying("a", "1")),
        with(dynamic("GET", "nope/_search"), json!({"name": "broken"})),
        dynamic("PUT", "later")
    ]);
    let answer = Masthand::start(node.api.url()).run(steps, json!({}));
    let error = json!({"type": "IndexNotFoundException", "reason": "System Error", "details": "no such index [nope] (in step [broken])", "step": "broken"});
    assert_eq!(answer.0.json(), json!({"error": error, "status": 404}));
    assert_eq!(node.api.send("HEAD", "later", &Value::Null).unwrap().status, 404);
}
