//! `masthand ask`, with a scripted model. `cargo evaluate` tries a real one.

use devcluster::scripted::{Exchange, Scripted};
use serde_json::{Value, json};

use crate::support::model::{calls, says, with_model};
use crate::support::*;

fn ask(script: impl IntoIterator<Item = Exchange>, flags: &[&str]) -> (Printed, Scripted) {
    let model = Scripted::start().unwrap();
    model.expect(script);
    let mut ask = command();
    ask.args(["ask", "any alerts?", "--cluster", sample_node().url()]).args(flags);
    ask.args(["--llm-url", &model.url, "--llm-model", "m"]).env("MASTHAND_LLM_KEY", "hunter2-hunter2");
    (Printed::by(&mut ask), model)
}

fn counts_active_alerts() -> Exchange {
    calls(&[("count_alerts", json!({"state": "active"}))])
}

#[test]
fn the_answer_is_plain_text_with_its_evidence_beneath() {
    let (printed, model) = ask([counts_active_alerts(), says("There are \u{1b}[2Jnone.")], &[]);
    assert_eq!(printed.code, 0);
    let start =
        "There are \\u{1b}[2Jnone.\n\nEvidence\n  count_alerts(state=active): Found 2 active alerts.\n";
    assert!(printed.out.starts_with(start), "{}", printed.out);
    let request = model.received().remove(0);
    assert_eq!(
        (&request["headers"]["authorization"], &request["body"]["stream"]),
        (&json!("Bearer hunter2-hunter2"), &json!(true))
    );
    assert!(request["body"].to_string().len() < 6000, "most of a small context has to be left for results");
}

#[test]
fn a_number_that_no_tool_gave_is_flagged_in_text_and_in_json() {
    let script = || [counts_active_alerts(), says("There are 2, on 977 hosts.")];
    assert!(ask(script(), &[]).0.err.contains("numbers that no tool gave: 977."));
    let reply: Value = serde_json::from_str(&ask(script(), &["--json"]).0.out).unwrap();
    assert_eq!(reply["unsupported_numbers"], json!(["977"]));
    assert_eq!(reply["evidence"][0]["found"], "Found 2 active alerts.");
    assert!(reply["triage_verdict"].as_str().unwrap().starts_with("critical: "), "{reply}");
    assert!(reply["tools"][0]["output"].as_str().unwrap().starts_with("Found 2"));
}

#[test]
fn without_a_tool_that_succeeded_there_is_no_answer() {
    let failing = || calls(&[("SearchAlertsTool", json!({"sortString": "invented"}))]);
    let all_clear = || says("All is well.");
    for script in
        [vec![all_clear(), all_clear()], vec![failing(), all_clear(), all_clear()], vec![failing(); 4]]
    {
        for flags in [&[][..], &["--json"]] {
            let (printed, _) = ask(script.clone(), flags);
            assert_eq!(printed.code, 1, "{printed:?}");
            assert!(!printed.out.contains("All is well") && printed.err.contains("no answer"), "{printed:?}");
        }
    }
}

#[test]
fn a_model_that_gives_up_after_a_failure_gets_another_try() {
    let failing = calls(&[("count_documents", json!({"index": "nope"}))]);
    let (printed, _) = ask([failing, says("There are none."), counts_active_alerts(), says("Two.")], &[]);
    assert_eq!((printed.code, printed.out.lines().next()), (0, Some("Two.")));
    assert!(printed.out.contains("count_documents(index=nope) FAILED"), "{}", printed.out);
}

#[test]
fn a_local_model_is_offered_every_tool_only_on_request() {
    let script =
        || [calls(&[("ReadApiTool", json!({"uri": "_cluster/health", "filter": "status"}))]), says("Green.")];
    for (flags, is_offered) in [(&[][..], false), (&["--all-tools", "--llm-context", "32000"], true)] {
        let (printed, model) = ask(script(), flags);
        assert_eq!(printed.code, 0, "{printed:?}");
        assert_eq!(model.received()[0]["body"]["tools"].to_string().contains("ReadApiTool"), is_offered);
    }
}

#[test]
fn a_conversational_agent_has_the_same_as_notes() {
    let (masthand, model) = with_model(sample_node().url(), &[]);
    let agent = json!({"name": "a", "type": "conversational", "llm": {"model_id": "default"}, "tools": [{"type": "SearchAlertsTool"}]});
    let agent = masthand.ml("POST", "agents/_register", agent).id("agent_id");
    let notes = || masthand.execute(&agent, json!({"question": "Any alerts?"})).warnings();
    model.expect([calls(&[("SearchAlertsTool", json!({"alertState": "ACTIVE"}))]), says("There are 977.")]);
    let given = notes();
    assert!(
        given.contains("SearchAlertsTool(alertState=ACTIVE): alerts: 2") && given.contains("977"),
        "{given}"
    );
    model.expect([says("There are none.")]);
    assert!(notes().contains("No tool succeeded"));
}

#[test]
fn without_a_model_it_says_what_to_set() {
    let printed = Printed::by(command().args(["ask", "well?", "--cluster", NOWHERE]));
    assert!(printed.code == 1 && printed.err.contains("--llm-url and --llm-model"), "{}", printed.err);
}
