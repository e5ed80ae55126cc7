//! `masthand ask`.

use devcluster::scripted::Scripted;
use serde_json::{Value, json};

use crate::support::model::{calls, says};
use crate::support::*;

#[test]
fn the_answer_and_the_tools_used_are_shown_as_plain_text() {
    let model = Scripted::start().unwrap();
    let ask = |more: &[&str]| {
        model.expect([
            calls(&[("ReadApiTool", json!({"uri": "_cluster/health", "filter": "status"}))]),
            says("It is \u{1b}[2Jgreen."),
        ]);
        let flags = [
            "ask",
            "why is it yellow?",
            "--cluster",
            sample_node().url(),
            "--llm-url",
            &model.url,
            "--llm-model",
            "m",
        ];
        Printed::by(command().args(flags).args(more).env("MASTHAND_LLM_KEY", "hunter2-hunter2"))
    };
    let printed = ask(&[]);
    assert_eq!((printed.code, printed.out.as_str()), (0, "It is \\u{1b}[2Jgreen.\n"));
    assert!(printed.err.starts_with("[ReadApiTool {\"uri\""), "{}", printed.err);
    let request = model.received().remove(0);
    assert_eq!(
        (&request["headers"]["authorization"], &request["body"]["stream"]),
        (&json!("Bearer hunter2-hunter2"), &json!(true))
    );
    assert_eq!(
        serde_json::from_str::<Value>(&ask(&["--json"]).out).unwrap()["tools"][0]["output"],
        "\"green\""
    );
}

#[test]
fn without_a_model_it_says_what_to_set() {
    let printed = Printed::by(command().args(["ask", "well?", "--cluster", NOWHERE]));
    assert!(printed.code == 1 && printed.err.contains("--llm-url and --llm-model"), "{}", printed.err);
}
