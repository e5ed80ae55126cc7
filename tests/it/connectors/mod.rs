//! Connectors and remote models: secrets, where calls may go, and failures.

mod guardrails;
mod mutual_tls;

use devcluster::scripted::{Exchange, Scripted};
use serde_json::{Value, json};

use crate::support::model::with_model;
use crate::support::*;

const KEY: &str = "hunter2-hunter2";

fn connector(url: &str) -> Value {
    let action = json!({
        "action_type": "predict", "method": "POST", "url": format!("{url}/chat"),
        "headers": {"Authorization": "Bearer ${credential.key}"}, "request_body": r#"{"prompt": "${parameters.prompt}"}"#,
    });
    json!({"name": "c", "version": 1, "protocol": "http", "credential": {"key": KEY}, "actions": [action]})
}

fn try_model(masthand: &Masthand, connector: Value) -> Answer {
    masthand.ml(
        "POST",
        "models/_register",
        json!({"name": "m", "function_name": "remote", "connector": connector}),
    )
}

fn predict(masthand: &Masthand, model: &Answer) -> Answer {
    masthand.ml(
        "POST",
        &format!("models/{}/_predict", model.id("model_id")),
        json!({"parameters": {"prompt": "hi"}}),
    )
}

fn status(status: u16, text: &str) -> Exchange {
    Exchange { status: Some(status), sent: text.into(), ..Exchange::default() }
}

#[test]
fn a_credential_survives_a_restart_and_shows_nowhere() {
    let folder = tempfile::TempDir::new().unwrap();
    let flags = ["--data-dir", folder.path().to_str().unwrap()];
    let (masthand, model) = with_model(NOWHERE, &flags);
    let registered = try_model(&masthand, connector(&model.url));
    let id = masthand.ml("POST", "connectors/_create", connector(&model.url)).id("connector_id");
    model.expect([status(401, &format!("bad key {KEY}"))]);
    let all = json!({"query": {"match_all": {}}});
    let mut seen = vec![
        predict(&masthand, &registered).fails(401, "bad key [redacted]").to_string(),
        masthand.ml("GET", &format!("connectors/{id}"), Value::Null).ok().to_string(),
        masthand.ml("POST", "connectors/_search", all.clone()).ok().to_string(),
        masthand.ml("POST", "models/_search", all).ok().to_string(),
        masthand.stop(),
    ];
    seen.extend(
        folder
            .path()
            .read_dir()
            .unwrap()
            .map(|file| String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap()).into_owned()),
    );
    assert!(seen.iter().all(|text| !text.contains(KEY)));

    let again = [&flags[..], &["--trusted-endpoints", ".*", "--private-endpoints"]].concat();
    model.expect([Exchange::ok(json!({}))]);
    predict(&Masthand::start_with(NOWHERE, &again), &registered).ok();
    assert_eq!(model.received()[0]["headers"]["authorization"], format!("Bearer {KEY}"));

    let rekeyed = Masthand::spawn(
        command()
            .args(["serve", "--cluster", NOWHERE])
            .args(again)
            .env("MASTHAND_SECRET_KEY", "x".repeat(32)),
    );
    predict(&rekeyed, &registered).fails(500, "another secret_key");
}

#[test]
fn a_call_goes_only_where_it_is_trusted_to() {
    let model = Scripted::start().unwrap();
    try_model(&Masthand::start(NOWHERE), connector(&model.url)).fails(400, "--trusted-endpoints");
    let public_only = Masthand::start_with(NOWHERE, &["--trusted-endpoints", ".*"]);
    for url in [model.url.clone(), model.url.replace("127.0.0.1", "localhost")] {
        predict(&public_only, &try_model(&public_only, connector(&url))).fails(400, "private ip address");
    }
    assert!(model.received().is_empty());
}

#[test]
fn a_redirect_is_checked_like_the_first_address() {
    let ((masthand, model), elsewhere) = (with_model(NOWHERE, &[]), Scripted::start().unwrap());
    let registered = try_model(&masthand, connector(&model.url));
    let to = |url: &str| Exchange {
        headers: vec![("location".into(), format!("{url}/moved"))],
        ..status(307, "")
    };
    model.expect([to(&model.url), Exchange::ok(json!({})), to(&elsewhere.url)]);
    predict(&masthand, &registered).ok();
    predict(&masthand, &registered).fails(400, "redirects");
    assert!(elsewhere.received().is_empty());
}

#[test]
fn passing_failures_are_retried_and_a_slow_model_is_given_up_on() {
    let (masthand, model) = with_model(NOWHERE, &[]);
    let configured =
        |config| try_model(&masthand, with(connector(&model.url), json!({"client_config": config})));
    let retrying = configured(json!({"max_retry_times": 2, "retry_backoff_millis": 1}));
    model.expect([status(429, "busy"), status(503, "down"), Exchange::ok(json!({})), status(400, "wrong")]);
    predict(&masthand, &retrying).ok();
    predict(&masthand, &retrying).fails(400, "wrong");
    model.expect(vec![status(503, "down"); 4]);
    predict(&masthand, &retrying).fails(503, "down");
    assert_eq!(model.received().len(), 3);

    model.expect([Exchange { delay_ms: 600_000, ..Exchange::ok(json!({})) }]);
    predict(&masthand, &configured(json!({"read_timeout": 1}))).fails(500, "timed out");
}

#[test]
fn a_field_that_has_no_effect_is_named_and_one_that_would_restrict_is_refused() {
    let (masthand, model) = with_model(NOWHERE, &[]);
    let mut own = with(connector(&model.url), json!({"pool": 1, "client_config": {"truststore_path": "a"}}));
    own["actions"][0]["timeout"] = 1.into();
    let more = json!({"connector": own, "model_config": {}, "provisioned_by": "terraform", "guardrails": {"output_guardrail": {"regexp": []}},
        "batch_inference_config": {"max_items_per_request": 2, "dynamic_batching": {"enabled": true}}});
    let request = with(json!({"name": "m", "function_name": "remote"}), more);
    let registered = masthand.ml("POST", "models/_register", request.clone());
    for name in ["pool", "truststore_path", "timeout", "model_config", "regexp", "dynamic_batching"] {
        assert!(registered.warnings().contains(&format!("[{name}]")), "{name}: {}", registered.warnings());
    }
    let route = format!("models/{}", registered.id("model_id"));
    assert_eq!(masthand.ml("GET", &route, Value::Null).ok()["provisioned_by"], "terraform");
    assert!(masthand.ml("PUT", &route, json!({"model_id": "other"})).warnings().contains("[model_id]"));
    masthand
        .ml("POST", "models/_register", with(request, json!({"access_mode": "private"})))
        .fails(400, "access control");

    let agent = masthand.ml("POST", "agents/_register", json!({"name": "a", "type": "flow", "tenant": "t"}));
    let update =
        masthand.ml("PUT", &format!("agents/{}", agent.id("agent_id")), json!({"agent_id": "other"}));
    assert!(agent.warnings().contains("[tenant]") && update.warnings().contains("[agent_id]"));
}

#[test]
fn texts_are_split_into_calls_that_the_provider_takes() {
    let (masthand, model) = with_model(NOWHERE, &[]);
    let mut connector = connector(&model.url);
    connector["actions"][0]["request_body"] = r#"{"input": ${parameters.input}}"#.into();
    let limits = json!({"max_items_per_request": 3, "max_bytes_per_request": 6});
    let request = json!({"name": "m", "function_name": "remote", "connector": connector, "batch_inference_config": limits});
    let id = masthand.ml("POST", "models/_register", request).id("model_id");
    model.expect(vec![Exchange::ok(json!({})); 4]);
    let texts = json!({"text_docs": ["a", "b", "c", "éé", "dd", "far too long", "e"]});
    masthand.ml("POST", &format!("_predict/text_embedding/{id}"), texts).ok();
    let sent: Value = model.received().iter().map(|request| request["body"]["input"].clone()).collect();
    assert_eq!(sent, json!([["a", "b", "c"], ["éé", "dd"], ["far too long"], ["e"]]));
}
