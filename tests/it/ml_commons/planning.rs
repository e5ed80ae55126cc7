//! `plan_execute_and_reflect` agents.

use super::*;

fn plans(steps: &[&str], result: &str) -> Exchange {
    says(&json!({"steps": steps, "result": result}).to_string())
}

#[test]
fn the_planner_is_told_each_result_and_each_failure_that_the_executor_passes_over() {
    let (masthand, model) = with_model(NOWHERE, &[]);
    let tools = json!([{"type": "ListIndexTool", "description": "Lists the indexes."}]);
    let agent = agent(
        &masthand,
        "plan_execute_and_reflect",
        json!({"tools": tools, "memory": {"type": "conversation_index"}}),
    );
    model.expect([
        plans(&["List them", "Count them"], ""),
        calls(&[("ListIndexTool", json!({}))]),
        says("There are none."),
        plans(&[], "None."),
    ]);
    let answer = masthand
        .execute(&agent, json!({"question": "Any ${parameters.tools_prompt}?", "include_token_usage": true}));

    let first = messages(&model, 0)[0]["content"].as_str().unwrap().to_owned();
    assert!(
        first.contains("- ListIndexTool: Lists the indexes.")
            && first.contains("Any ${parameters.tools_prompt}?"),
        "{first}"
    );
    assert_eq!(messages(&model, 1)[0]["content"], "List them");
    assert!(last_prompt(&model).contains("There are none.\n<step-traces>\nTool ListIndexTool failed"));
    assert!(
        answer.warnings().contains("Tool ListIndexTool failed")
            && answer.warnings().contains("No tool succeeded")
    );
    let entries = answer.entries();
    assert_eq!(
        (&entries[2]["name"], &entries[4]["result"]),
        (&json!("executor_agent_memory_id"), &json!("None."))
    );
    assert_eq!(entries[5]["dataAsMap"]["per_model_usage"][0]["call_count"], 4);
}

#[test]
fn a_planned_step_cannot_aim_a_write_and_the_limit_of_steps_is_said() {
    let (masthand, model) = with_model(NOWHERE, &[]);
    let delete = with(dynamic("DELETE", "${parameters.question}"), json!({"name": "delete"}));
    let agent = agent(&masthand, "plan_execute_and_reflect", json!({"tools": [delete]}));
    model.expect([
        plans(&["logs"], ""),
        calls(&[("delete", json!({}))]),
        says("I could not."),
        says("Nothing was done."),
    ]);
    let answer = masthand.execute(&agent, json!({"question": "Tidy up", "max_steps": 1}));
    assert!(
        answer.text().starts_with("Max Steps Limit (1) Reached.")
            && answer.text().ends_with("Nothing was done.")
    );
    assert!(answer.warnings().contains("A model may not choose") && answer.warnings().contains("max_steps"));

    model.expect([plans(&[], "")]);
    masthand.execute(&agent, json!({"question": "Tidy up"})).fails(400, "neither a step nor a result");
}

#[test]
fn a_tool_that_is_taken_from_the_planner_is_taken_from_its_executor() {
    let (masthand, _model) = with_model(NOWHERE, &[]);
    let planner = agent(&masthand, "plan_execute_and_reflect", json!({"tools": [dynamic("DELETE", "logs")]}));
    let fetch = |id: &str| masthand.ml("GET", &format!("agents/{id}"), Value::Null).ok();
    for (name, tool) in [("b", "ListIndexTool"), ("c", "TriageTool")] {
        let change = json!({"name": name, "type": "plan_execute_and_reflect", "tools": [{"type": tool}]});
        masthand.ml("PUT", &format!("agents/{planner}"), change).ok();
        let executor = fetch(fetch(&planner)["parameters"]["executor_agent_id"].as_str().unwrap());
        assert_eq!(executor["tools"], fetch(&planner)["tools"]);
        assert_eq!(executor["tools"][0]["type"], tool);
    }
}

#[test]
fn an_executors_prompt_may_list_its_tools() {
    let (masthand, model) = with_model(NOWHERE, &[]);
    let parameters = json!({"executor_system_prompt": "Use [${parameters._tools.toString()}]"});
    let agent = agent(&masthand, "plan_execute_and_reflect", json!({"parameters": parameters}));
    model.expect([says(r#"{"steps": ["Look"]}"#), says("Nothing."), says(r#"{"result": "Nothing."}"#)]);
    masthand.execute(&agent, json!({"question": "Well?"})).ok();
    let prompt = &model.received()[1]["body"]["messages"][0]["content"];
    assert!(prompt.as_str().unwrap().starts_with(r#"Use [{"type":"function""#), "{prompt}");
}
