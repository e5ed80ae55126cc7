//! Context managers.

use super::*;

fn managed(masthand: &Masthand, hooks: Value) -> String {
    agent(
        masthand,
        "conversational",
        json!({"memory": {"type": "conversation_index"}, "context_management": {"name": "own", "hooks": hooks}}),
    )
}

fn notes(text: &str) -> Exchange {
    calls(&[("note", json!({"notes": text}))])
}

#[test]
fn a_window_keeps_a_call_with_its_result_and_an_output_is_cut_with_a_note() {
    let (masthand, model) = with_model(NOWHERE, &[]);
    let window = json!([{"type": "SlidingWindowManager", "config": {"max_messages": "3"}}]);
    let cut = json!([{"type": "ToolsOutputTruncateManager", "config": {"max_output_length": 23}}]);
    let agent = managed(&masthand, json!({"pre_llm": window, "POST_TOOL": cut, "POST_MEMORY": window}));
    model.expect([notes("one"), notes("étude"), says("Done.")]);
    let answer = masthand.execute(&agent, json!({"question": "First"}));
    assert_eq!(
        tool_results(&model),
        ["Wrote to scratchpad: ét... [Output truncated - original length: 26 characters]"]
    );
    assert!(answer.warnings().contains("only the first 23 characters"));

    let memory_id = &answer.entries()[0]["result"];
    for question in ["Second", "Third"] {
        model.expect([says("Done.")]);
        masthand.execute(&agent, json!({"question": question, "memory_id": memory_id})).ok();
    }
    assert_eq!(
        messages(&model, 0).iter().map(|message| &message["content"]).collect::<Vec<_>>(),
        ["Second", "Done.", "Third"]
    );
}

#[test]
fn the_oldest_turns_become_a_summary_once_it_is_active_and_stay_if_that_fails() {
    let (masthand, model) = with_model(NOWHERE, &[]);
    let summarizing = |tokens: u64| {
        let config = json!({"preserve_recent_messages": 2, "activation": {"tokens_exceed": tokens}});
        managed(&masthand, json!({"PRE_LLM": [{"type": "SummarizationManager", "config": config}]}))
    };
    model.expect([notes("one"), notes("two"), says("It noted one."), says("Done.")]);
    masthand.execute(&summarizing(1), json!({"question": "Go"})).ok();
    assert!(messages(&model, 2)[0]["content"].as_str().unwrap().contains("Wrote to scratchpad: one"));
    assert_eq!(messages(&model, 3)[1]["content"], "A summary of what came before: It noted one.");
    assert_eq!(tool_results(&model), ["Wrote to scratchpad: two"]);

    model.expect([notes("one"), notes("two"), Exchange { status: Some(400), ..says("") }, says("Done.")]);
    assert!(
        masthand
            .execute(&summarizing(1), json!({"question": "Go"}))
            .warnings()
            .contains("was not summarised")
    );
    assert_eq!(tool_results(&model).len(), 2);

    model.expect([notes("one"), notes("two"), says("Done.")]);
    masthand.execute(&summarizing(100_000), json!({"question": "Go"})).ok();
    assert_eq!(model.received().len(), 3);
}
