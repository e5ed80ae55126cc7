//! What receivers hear.

use std::sync::atomic::Ordering;

use axum::response::IntoResponse;
use http::StatusCode;
use serde_json::json;

use super::{Deployment, Hook, block, create, metrics};
use crate::support::{NOWHERE, Printed, eventually, scratch_node};

#[test]
fn a_fault_is_told_once_whatever_happens_to_the_watcher() {
    let (node, hook) = (scratch_node(), Hook::start());
    create(node.api, "orders");
    let deployment = Deployment::new(node.api.url(), "", &[("webhook", &hook.url)]);
    let masthand = deployment.serve();
    block(node.api, "orders", true);
    let opened = hook.await_event("opened", "blocks");
    assert_eq!((&opened["cluster"], &opened["finding"]["subjects"]), (&json!("default"), &json!(["orders"])));
    let change = &opened["finding"]["changes"][0];
    assert_eq!(
        (&change["field"], &change["old"], &change["new"]),
        (&json!("index.blocks.write"), &json!(null), &json!("true"))
    );
    let text = metrics(&masthand);
    assert!(
        text.contains(r#"masthand_findings{cluster="default",check="blocks",severity="#)
            && !text.contains("orders"),
        "{text}"
    );

    deployment.await_samples(2);
    masthand.process.kill().unwrap();
    drop(masthand);
    assert!(!deployment.serve().stop().contains("s3cret"));
    assert_eq!(hook.events_of("blocks"), ["opened"]);

    block(node.api, "orders", false);
    let _masthand = deployment.serve();
    let closed = hook.await_event("closed", "blocks");
    assert_eq!(closed["finding"]["id"], opened["finding"]["id"]);
    assert_eq!(closed["not_before"], deployment.await_entry("findings", &["blocks"])["last_seen"]);
    assert_eq!(hook.messages().len(), 2, "{:?}", hook.messages());
    deployment.await_entry("changes", &["index.blocks.write", "to unset"]);
}

#[test]
fn messages_wait_for_a_failing_receiver_across_a_restart_and_the_others_hear_of_it() {
    let (node, failing, other) = (scratch_node(), Hook::start(), Hook::start());
    create(node.api, "orders");
    failing.answer(503);
    let deployment =
        Deployment::new(node.api.url(), "", &[("webhook", &failing.url), ("webhook", &other.url)]);
    let masthand = deployment.serve();
    block(node.api, "orders", true);
    let complaint = other.await_event("opened", "notifications");
    assert!(complaint["finding"]["cause"].as_str().unwrap().contains("503"));
    assert!(
        masthand
            .tool("TriageTool", json!({"sampleSeconds": 0.05}))
            .text()
            .contains("The receiver webhook takes no")
    );
    block(node.api, "orders", false);
    other.await_event("closed", "blocks");
    let log = masthand.stop();
    assert!(
        log.contains("cannot notify")
            && !format!("{log}{complaint}{}", deployment.history(&[])).contains("s3cret")
    );

    failing.answer(200);
    let _masthand = deployment.serve();
    other.await_event("closed", "notifications");
    assert_eq!(failing.events_of("blocks"), ["opened", "closed"]);
    assert_eq!(failing.messages().len(), 2);
}

#[test]
fn a_message_that_is_refused_for_good_blocks_no_other_and_is_reported_with_the_reason() {
    let (node, picky, other) = (scratch_node(), Hook::start(), Hook::start());
    create(node.api, "orders");
    let refusal = (StatusCode::BAD_REQUEST, "invalid_payload for /s3cret");
    picky.refuse(move |body| body.contains(r#""check":"blocks""#).then(|| refusal.into_response()));
    let double =
        devcluster::double::Double::start(node.api.url(), devcluster::double::Setup::plugins()).unwrap();
    let deployment =
        Deployment::new(double.api.url(), "", &[("webhook", &picky.url), ("webhook", &other.url)]);
    let masthand = deployment.serve();
    block(node.api, "orders", true);
    let complaint = other.await_event("opened", "notifications");
    assert_eq!(complaint["finding"]["cause"], "It answered 400 Bad Request: invalid_payload for /*");

    drop(double);
    assert_eq!(picky.await_event("opened", "cluster")["finding"]["severity"], "critical");
    assert!(!masthand.stop().contains("s3cret"));
}

#[test]
fn a_message_that_is_too_large_arrives_without_its_details() {
    let hook = Hook::start();
    hook.refuse(|body| {
        (!body.contains("refused the full message")).then(|| StatusCode::PAYLOAD_TOO_LARGE.into_response())
    });
    let deployment = Deployment::new(NOWHERE, "", &[("webhook", &hook.url)]);
    let _masthand = deployment.serve();
    assert_eq!(hook.await_event("opened", "cluster")["finding"]["severity"], "critical");
}

#[test]
fn a_receiver_that_asks_for_a_pause_gets_it_and_the_others_hear_of_that() {
    let (busy, other) = (Hook::start(), Hook::start());
    busy.refuse(|_| {
        Some((StatusCode::TOO_MANY_REQUESTS, [("retry-after", "900")], "rate_limited").into_response())
    });
    let deployment = Deployment::new(NOWHERE, "", &[("slack", &busy.url), ("webhook", &other.url)]);
    let _masthand = deployment.serve();
    other.await_message(&["notifications", "429", "rate_limited"]);
    deployment.await_samples(4);
    assert_eq!(busy.received.attempts.load(Ordering::SeqCst), 1);
}

#[test]
fn a_runbooks_failed_expectation_is_a_finding_whose_text_cannot_ping_slack() {
    let (node, slack) = (scratch_node(), Hook::start());
    create(node.api, "status");
    let say = |text: &str| node.api.ok("PUT", "status/_doc/1", &json!({"text": text})).unwrap();
    say("fine");
    let folder = tempfile::TempDir::new().unwrap();
    let more = super::status_runbook(&folder);
    let deployment = Deployment::new(node.api.url(), &more, &[("slack", &slack.url)]);
    let _masthand = deployment.serve();

    say("<!channel> *now*");
    let message = slack.await_message(&["CRITICAL on default", "runbook status", "&lt;!channel&gt;"]);
    assert!(message["mrkdwn"] == false && !message["text"].as_str().unwrap().contains('<'));
    node.call("DELETE", "status/_doc/1");
    deployment.await_entry("gaps", &["could_not_see", "runbooks"]);
    deployment.await_samples(4);
    assert_eq!(slack.messages().len(), 1, "a runbook that fails to run closes nothing");
    say("fine");
    slack.await_message(&["ENDED on default", "runbook status"]);
}

#[test]
fn a_cluster_that_is_down_is_critical_even_when_the_store_is_down_with_it() {
    let (hook, heartbeat) = (Hook::start(), Hook::start());
    let more = format!("store = '{NOWHERE}'\nheartbeat = {{ env = 'HEARTBEAT' }}");
    let deployment =
        Deployment::new(NOWHERE, &more, &[("webhook", &hook.url)]).with_variable("HEARTBEAT", &heartbeat.url);
    let _masthand = crate::support::Masthand::spawn(&mut deployment.command("serve"));
    assert_eq!(hook.await_event("opened", "cluster")["finding"]["severity"], "critical");
    hook.await_message(&["cannot store its history"]);
    eventually("the heartbeat went on", || heartbeat.messages().len() > 2);
}

#[test]
fn a_test_message_says_which_receivers_took_it() {
    let hook = Hook::start();
    let deployment =
        Deployment::new(NOWHERE, "", &[("webhook", &hook.url), ("slack", &format!("{NOWHERE}/s3cret"))]);
    let printed = Printed::by(&mut deployment.command("test-notify"));
    assert!(
        printed.out.starts_with("webhook: It took the message.\nslack: It cannot be reached"),
        "{printed:?}"
    );
    assert!(printed.code == 1 && !format!("{printed:?}").contains("s3cret"));
    assert_eq!(hook.messages()[0]["event"], "test");
}

#[test]
fn settings_that_would_leave_a_fault_untold_are_refused_at_start() {
    let runbook = concat!(env!("CARGO_MANIFEST_DIR"), "/runbooks/last-hour.yaml");
    for (more, words) in [
        ("[[notify]]\nkind = 'mail'\nurl = { env = 'HOME' }", "webhook, slack, alertmanager or pagerduty"),
        ("[[notify]]\nkind = 'Slack'\nurl = { env = 'UNSET' }", "UNSET is not set"),
        ("[[notify]]\nkind = 'slack'\nurl = 'https://s3cret'", "a secret is written"),
        ("[[notify]]\nkind = 'slack'\nurl = { env = 'BAD' }", "not a URL"),
        (
            "[[notify]]\nkind = 'slack'\nurl = { env = 'BAD' }\nmin_severity = 'high'",
            "neither warning nor critical",
        ),
        ("watch_runbooks = ['nothing']", "neither a YAML or JSON file"),
        (&format!("watch_runbooks = ['{runbook}']"), "none of its steps has an [expect]"),
    ] {
        let printed = Printed::by(
            &mut Deployment::new(NOWHERE, more, &[]).with_variable("BAD", "s3cret").command("serve"),
        );
        assert!(
            printed.code == 1 && printed.err.contains(words) && !printed.err.contains("s3cret"),
            "{printed:?}"
        );
    }
}
