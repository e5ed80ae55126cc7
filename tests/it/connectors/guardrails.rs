//! A guardrail judges what its reader will get, however that is spelt or split on the way.

use super::*;
use crate::support::model::says;

const OUTPUT_REFUSED: &str = "guardrails triggered for LLM output";
const INPUT_REFUSED: &str = "guardrails triggered for user input";

fn guarded(masthand: &Masthand, connector: Value, guardrails: Value) -> String {
    let model =
        json!({"name": "m", "function_name": "remote", "connector": connector, "guardrails": guardrails});
    masthand.ml("POST", "models/_register", model).id("model_id")
}

fn ask(masthand: &Masthand, id: &str, parameters: Value) -> Answer {
    masthand.ml("POST", &format!("models/{id}/_predict"), json!({"parameters": parameters}))
}

fn patterns() -> Value {
    json!({"regex": [".*leaked.*", ".*Müller.*", r".*top\ssecret.*", r"\d{4}"]})
}

#[test]
fn a_reply_is_refused_in_every_spelling_and_on_every_path() {
    let (masthand, model) = with_model(NOWHERE, &[]);
    let id = guarded(&masthand, connector(&model.url), json!({"output_guardrail": patterns()}));
    let agent = json!({"name": "a", "type": "conversational", "llm": {"model_id": id}});
    let agent = masthand.ml("POST", "agents/_register", agent).id("agent_id");
    let parameters = json!({"parameters": {"prompt": "hi", "question": "hi", "_llm_interface": "openai/v1/chat/completions"}});
    for reply in [
        status(200, "{\"response\":\"le\",\"done\":false}\n{\"response\":\"aked\",\"done\":true}"),
        status(200, r#"{"response": "M\u00fcller"}"#),
        status(200, r#"{"response": "Mu\u0308ller"}"#),
        status(200, "{\n  \"response\": \"top\\nsecret\"\n}"),
        status(200, r#"{"content": [{"type": "text", "text": "le"}, {"type": "text", "text": "aked"}]}"#),
        status(400, r#"{"error": {"failed_generation": "M\u00fcller"}}"#),
        says(r#"Here: {"final_answer": "M\u00fcller"}"#),
        says("1234"),
        Exchange::events(&["le", "aked"].map(|text| json!({"choices": [{"delta": {"content": text}}]}))),
    ] {
        for route in [
            format!("models/{id}/_predict"),
            format!("models/{id}/_predict/stream"),
            format!("agents/{agent}/_execute"),
            format!("agents/{agent}/_execute/stream"),
        ] {
            model.expect([reply.clone()]);
            let text = masthand.ml("POST", &route, parameters.clone()).0.text;
            assert!(
                text.contains(OUTPUT_REFUSED) && !text.contains("aked") && !text.contains("ller"),
                "{route}: {text}"
            );
        }
    }
    model.expect([says("Mr Miller, in 2026.")]);
    ask(&masthand, &id, json!({"prompt": "hi"})).ok();
}

#[test]
fn what_a_processor_or_a_script_makes_of_a_reply_is_judged_too() {
    let (masthand, model) = with_model(sample_node().url(), &[]);
    let guardrails = json!({"output_guardrail": patterns()});
    let plain = guarded(&masthand, connector(&model.url), guardrails.clone());
    let mut scripted = connector(&model.url);
    scripted["actions"][0]["post_process_function"] = "return params.said.replace('-', '');".into();
    let scripted = guarded(&masthand, scripted, guardrails);
    model.expect(vec![Exchange::ok(json!({"said": "le-aked", "pin": 1234})); 4]);
    ask(&masthand, &plain, json!({"prompt": "hi"})).ok();
    let joining = json!([{"type": "regex_replace", "pattern": "-", "replacement": ""}]);
    ask(&masthand, &plain, json!({"prompt": "hi", "output_processors": joining})).fails(400, OUTPUT_REFUSED);
    ask(&masthand, &plain, json!({"prompt": "hi", "response_filter": "$.pin"})).fails(400, OUTPUT_REFUSED);
    ask(&masthand, &scripted, json!({"prompt": "hi"})).fails(400, OUTPUT_REFUSED);
}

#[test]
fn a_request_is_refused_in_every_spelling_and_in_its_url() {
    let node = scratch_node();
    let mappings = json!({"properties": {"title": {"type": "text"}, "query": {"type": "percolator"}}});
    node.api.ok("PUT", "stop", &json!({"mappings": mappings})).unwrap();
    node.api
        .ok("PUT", "stop/_doc/1?refresh=true", &json!({"query": {"match": {"title": "salary"}}}))
        .unwrap();
    let (masthand, model) = with_model(node.api.url(), &[]);
    let mut connector = connector(&model.url);
    connector["actions"][0]["url"] = format!("{}/chat?q=${{parameters.q:-}}", model.url).into();
    let input = with(patterns(), json!({"stop_words": [{"index_name": "stop", "source_fields": ["title"]}]}));
    let id = guarded(&masthand, connector, json!({"input_guardrail": input}));
    for parameters in [
        json!({"prompt": "top\nsecret"}),
        json!({"prompt": "Her\nsalary"}),
        json!({"prompt": r"M\u00fcller", "no_escape_params": "prompt"}),
        json!({"prompt": "hi", "q": "Müller"}),
    ] {
        ask(&masthand, &id, parameters).fails(400, INPUT_REFUSED);
    }
    assert!(model.received().is_empty());
}

#[test]
fn a_judge_sees_all_that_the_caller_sends_and_gets() {
    let (masthand, model) = with_model(NOWHERE, &[]);
    let with_body = |body: &str| {
        let mut connector = connector(&model.url);
        connector["actions"][0]["request_body"] = body.into();
        connector
    };
    let judge = try_model(&masthand, with_body(r#"{"judge": "${parameters.question}"}"#)).id("model_id");
    let side = json!({"model_id": judge, "response_validation_regex": "\"accept\""});
    let body = r#"{"question": "${parameters.question:-}", "more": "${parameters.more:-}"}"#;
    let id = guarded(
        &masthand,
        with_body(body),
        json!({"type": "model", "input_guardrail": side, "output_guardrail": side}),
    );
    let verdict = |word: &str| Exchange::ok(json!({"response": word}));
    let judged = |position: usize| model.received()[position]["body"]["judge"].as_str().unwrap().to_owned();
    for parameters in [json!({"more": "rude"}), json!({"question": "kind", "more": "rude"})] {
        model.expect([verdict("reject")]);
        ask(&masthand, &id, parameters).fails(400, INPUT_REFUSED);
        assert!(judged(0).contains("rude"));
    }
    let lines = "{\"response\":\"M\\u00fc\",\"done\":false}\n{\"response\":\"ller\",\"done\":true}";
    model.expect([verdict("accept"), status(200, lines), verdict("reject")]);
    ask(&masthand, &id, json!({"question": "kind"})).fails(400, OUTPUT_REFUSED);
    assert!(judged(0) == "kind" && judged(2).contains("Müller"));
}
