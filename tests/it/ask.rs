//! `masthand ask`, with a scripted model. `cargo evaluate` tries a real one.

use devcluster::sample::alert;
use devcluster::scripted::{Exchange, Scripted};
use serde_json::{Value, json};

use crate::support::model::{calls, says, with_model};
use crate::support::*;

const CAPABLE: [&str; 3] = ["--all-tools", "--llm-context", "32000"];

fn ask_at(
    cluster: &str,
    question: &str,
    script: impl IntoIterator<Item = Exchange>,
    flags: &[&str],
) -> (Printed, Scripted) {
    let model = Scripted::start().unwrap();
    model.expect(script);
    let mut ask = command();
    ask.args(["ask", question, "--cluster", cluster]).args(flags);
    ask.args(["--llm-url", &model.url, "--llm-model", "m"]).env("MASTHAND_LLM_KEY", "hunter2-hunter2");
    (Printed::by(&mut ask), model)
}

fn ask(question: &str, script: impl IntoIterator<Item = Exchange>, flags: &[&str]) -> (Printed, Scripted) {
    ask_at(sample_node().url(), question, script, flags)
}

fn picks(tool: &str) -> Exchange {
    calls(&[(tool, json!({}))])
}

fn lead(printed: &Printed) -> &str {
    assert_eq!(printed.code, 0, "{printed:?}");
    printed.out.lines().next().unwrap()
}

#[test]
fn the_answer_is_a_tools_statement_with_its_evidence_beneath() {
    let (printed, model) = ask("any active alerts?", [picks("count_alerts")], &[]);
    assert_eq!(lead(&printed), "Found 2 active alerts.");
    assert!(
        printed.out.contains("\nEvidence\n  count_alerts(state=active): Found 2 active"),
        "{}",
        printed.out
    );
    let request = model.received().remove(0);
    assert_eq!(request["headers"]["authorization"], "Bearer hunter2-hunter2");
    assert!(request["body"].to_string().len() < 6000, "it has to fit a small context");

    let reply: Value =
        serde_json::from_str(&ask("any active alerts?", [picks("count_alerts")], &["--json"]).0.out).unwrap();
    for text in [&reply["answer"], &reply["evidence"][0]["found"], &reply["tools"][0]["output"]] {
        assert!(text.as_str().unwrap().starts_with("Found 2 active alerts."), "{reply}");
    }
    assert_eq!(reply["unsupported_numbers"], json!([]));
    assert!(reply["triage_verdict"].as_str().unwrap().starts_with("critical: "), "{reply}");
}

#[test]
fn a_small_models_wrong_pick_or_made_up_filter_changes_nothing() {
    let made_up = json!({"index": "shop-logs", "filter": "service:search AND took_ms:>500", "period": "1s"});
    for script in [calls(&[("count_documents", made_up)]), picks("get_nodes"), says("There are none.")] {
        let (printed, _) = ask("how many errors are in the logs?", [script], &[]);
        assert_eq!(lead(&printed), "Found 37 documents in shop-logs with level:ERROR.");
    }
}

#[test]
fn the_answer_leads_with_what_was_asked() {
    for (question, tool, expected) in [
        ("which monitor is switched off?", "get_monitors", "1 monitor is disabled: order queue depth."),
        ("what is took_ms mapped as", "get_index", "In shop-logs, the field took_ms has the type long."),
        ("slowest request in shop-logs?", "count_documents", "The largest took_ms in shop-logs is 2696."),
        ("anomalies above 0.92?", "get_anomalies", "Found 1 anomaly with a grade above 0.92."),
        ("how many alerts and anomalies?", "count_alerts", "Found 7 alerts. Found 5 anomalies."),
    ] {
        assert_eq!(lead(&ask(question, [picks(tool)], &[]).0), expected);
    }
}

#[test]
fn a_fix_is_in_masthands_words_and_acknowledged_alerts_are_not_none() {
    let node = scratch_node().with_sample();
    node.api.ok("PUT", "shop-logs/_settings", &json!({"blocks.write": true})).unwrap();
    let monitor = json!({"monitor_id": "m-gate", "monitor_name": "prod_payments_gateway"});
    node.api
        .load((0..33).map(|n| alert(&format!("g{n}"), "ACKNOWLEDGED", minutes_ago(9), monitor.clone())))
        .unwrap();
    for flags in [&[][..], &CAPABLE] {
        let script = [picks("diagnose_cluster"), says("Update the index settings to disable writes.")];
        let (printed, _) = ask_at(node.api.url(), "why do writes fail?", script, flags);
        assert!(lead(&printed).contains("shop-logs"), "{printed:?}");
        assert!(
            printed.out.contains(r#""index.blocks.write":null"#) && !printed.out.contains("disable writes"),
            "{printed:?}"
        );
    }
    let ask = |question| ask_at(node.api.url(), question, [picks("count_alerts")], &[]).0;
    assert_eq!(
        lead(&ask("any alerts from the gateway monitor?")),
        "Found 33 alerts from the monitor prod_payments_gateway."
    );
    assert!(ask("is the gateway monitor firing?").out.contains("33 acknowledged"));
}

#[test]
fn what_no_tool_can_answer_is_said_to_have_no_answer() {
    for (question, tool, why) in [
        ("will it rain?", "get_nodes", "No tool says anything about that"),
        ("how many snapshots does the cluster have?", "get_nodes", "There is no answer"),
        ("how many alerts from the billing monitor?", "count_alerts", "could not apply [billing]"),
        ("how many alerts were there yesterday?", "count_alerts", "could not apply [yesterday]"),
        ("how many documents are in the returns index?", "count_documents", "no index [returns]"),
        ("delete shop-logs", "get_index", "only reads"),
    ] {
        let (printed, _) = ask(question, [picks(tool)], &["--json"]);
        assert!(printed.code == 1 && printed.err.contains(why), "{printed:?}");
        assert!(printed.out.starts_with(r#"{"answer":null"#), "{printed:?}");
    }
    let (printed, _) = ask_at(NOWHERE, "any alerts?", [picks("count_alerts")], &[]);
    assert!(printed.code == 1 && printed.out.contains("count_alerts() FAILED"), "{printed:?}");
    assert!(printed.err.contains("Triage could not be run"), "{printed:?}");
}

#[test]
fn a_capable_model_chooses_the_statement_and_adds_no_words() {
    let script = [picks("get_monitors"), says("Restart it! 1 monitor is disabled: order queue depth.")];
    let (printed, _) = ask("¿qué está apagado?", script, &CAPABLE);
    assert_eq!(lead(&printed), "1 monitor is disabled: order queue depth.");
    assert!(!printed.out.contains("Restart"), "{printed:?}");

    let script = [
        calls(&[("ReadApiTool", json!({"uri": "_cluster/health", "filter": "status"}))]),
        says("It is red."),
    ];
    let (printed, _) = ask("colour?", script, &CAPABLE);
    assert!(lead(&printed).starts_with("ReadApiTool") && printed.out.contains("green"), "{printed:?}");
    assert!(!printed.out.contains("It is red"), "{printed:?}");
}

#[test]
fn a_capable_model_has_no_answer_without_a_tool_that_gave_one() {
    let failing = || calls(&[("SearchAlertsTool", json!({"sortString": "invented"}))]);
    let all_clear = || says("All is well.");
    for script in [
        vec![all_clear(), all_clear()],
        vec![failing(), all_clear(), all_clear()],
        vec![picks("get_nodes"), failing(), all_clear()],
        vec![failing(), picks("get_nodes"), all_clear()],
        vec![picks("get_nodes"), says("NO ANSWER")],
        vec![failing(); 10],
    ] {
        let (printed, _) = ask("any alerts?", script, &CAPABLE);
        assert_eq!(printed.code, 1, "{printed:?}");
        assert!(!printed.out.contains("All is well") && printed.err.contains("no answer"), "{printed:?}");
    }
}

#[test]
fn the_chat_and_the_console_have_the_same_answer() {
    let (masthand, model) = with_model(sample_node().url(), &[]);
    let question = "how many alerts are active?";
    let chat = json!({"threadId": "t", "runId": "r", "tools": [], "messages": [{"role": "user", "content": question}]});
    model.expect([says("There are 977."), says("There are 977.")]);
    let events =
        masthand.api.request("POST", "_masthand/ag-ui", &chat).unwrap().send().unwrap().text().unwrap();
    assert!(events.contains(r#""delta":"Found 2 active alerts."#) && !events.contains("are 977"), "{events}");

    let form = masthand.api.request("POST", "_masthand/ask", &Value::Null).unwrap();
    let address = form.body(format!("question={question}")).send().unwrap().url().clone();
    let page = || {
        masthand
            .api
            .request("GET", &format!("_masthand/ask?{}", address.query().unwrap()), &Value::Null)
            .unwrap()
            .send()
            .unwrap()
            .text()
            .unwrap()
    };
    eventually("the run ended", || !page().contains("still running"));
    assert!(page().contains(r#"answer">Found 2 active alerts."#) && !page().contains("are 977"));
}

#[test]
fn a_conversational_agent_has_its_evidence_as_notes() {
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
