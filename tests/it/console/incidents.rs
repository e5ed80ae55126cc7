//! An incident from its notification to its history, on the pages that each step links to.

use serde_json::{Value, json};

use super::Page;
use crate::support::Hook;
use crate::support::{Masthand, NOWHERE, Settings, eventually, sample_node, scratch_node};

#[test]
fn the_overview_has_every_cluster_and_an_outage_comes_first() {
    let node = scratch_node();
    let clusters = [("busy", sample_node().url()), ("down", NOWHERE)];
    let named = clusters.map(|(name, url)| format!("[clusters.{name}]\nurl = '{url}'\n")).concat();
    let masthand = Settings::new(&format!("cluster = '{}'\n{named}", node.api.url())).serve(&[]);
    let page = Page::open(&masthand, "");
    assert_eq!(page.all(r#"<section class="cluster" aria-label="(\w+)""#), ["down", "busy", "default"]);
    assert!(page.link("checkout 5xx rate").ends_with("cluster=busy"));
    page.says("Its alerts and anomalies are not known");
    let of_a_workflow = Page::open(&masthand, &page.link("orders at risk: 1 active alert")).rows();
    assert!(of_a_workflow.iter().any(|row| row.contains("errors and a backlog")), "{of_a_workflow:?}");
    let of_the_quiet_cluster = page.html.rsplit("<section class=\"cluster\"").next().unwrap();
    assert!(!of_the_quiet_cluster.contains("searches failed"), "triage counted the chart's searches");
}

#[test]
fn a_notification_leads_to_its_finding_for_as_long_as_the_history_has_it() {
    let node = scratch_node().with_sample();
    let (hook, slack, alertmanager) = (Hook::start(), Hook::start(), Hook::start());
    let mut toml = format!("cluster = '{}'\nwatch = '300ms'\n", node.api.url());
    for kind in ["webhook", "slack", "alertmanager"] {
        toml += &format!("[[notify]]\nkind = '{kind}'\nurl = {{ env = '{kind}' }}\n");
    }
    let settings = Settings::new(&toml);
    let masthand =
        settings.serve(&[("webhook", &hook.url), ("slack", &slack.url), ("alertmanager", &alertmanager.url)]);
    hook.await_message(&["checkout 5xx rate"]);
    let block = |value: Value| {
        node.api.ok("PUT", "shop-logs/_settings", &json!({"index.blocks.write": value})).unwrap()
    };

    block(json!(true));
    let message = hook.await_event("opened", "blocks");
    let url = message["url"].as_str().unwrap();
    slack.await_message(&[&format!("\\n{}\\n", url.replace('&', "&amp;"))]);
    alertmanager.await_message(&[&format!(r#""generatorURL":"{url}""#)]);
    let address = url.strip_prefix(masthand.api.url()).unwrap();
    let page = Page::open(&masthand, address);
    page.says(message["finding"]["cause"].as_str().unwrap())
        .says("first seen by the watcher")
        .says("Copy as curl");
    let changes = page.text.split("What changed just before").nth(1).unwrap().split("Fixes").next().unwrap();
    assert!(changes.contains("index.blocks.write"), "{changes}");
    let related = page.rows().join("\n");
    assert!(related.contains("checkout 5xx rate") && related.contains("checkout-latency"), "{related}");
    assert!(!related.contains("nightly backup") && !related.contains("disk-wait"), "{related}");

    block(Value::Null);
    hook.await_event("closed", "blocks");
    let of_an_earlier_finding = Page::open(&masthand, "").link("checkout-latency: 2 anomalies");
    eventually("a later change is told apart", || {
        let text = Page::open(&masthand, &of_an_earlier_finding).text;
        let (before, since) = text.split_once("What changed since it opened").unwrap_or((&text, ""));
        !before.contains("index.blocks.write") && since.contains("index.blocks.write")
    });
    Page::open(&masthand, address).says("This has ended");
    let summary = message["finding"]["summary"].as_str().unwrap();
    let history = Page::open(&masthand, "history");
    history.says(summary).says("index.blocks.write").says("does not go back this far").says("Old heap peak");
    let at = |time: &Value| Page::open(&masthand, &format!("history?at={}", time.as_str().unwrap()));
    at(&message["opened"]).says(message["finding"]["cause"].as_str().unwrap()).says("as recorded at");
    at(&json!("2h")).says("Not all that was wrong then is known").lacks("no finding");
    assert_nodes_are_listed(&masthand);
}

fn assert_nodes_are_listed(masthand: &Masthand) {
    eventually("the disk was forecast", || {
        Page::open(masthand, "nodes").text.contains("A forecast takes more than a day")
    });
    let rows = Page::open(masthand, "nodes").rows();
    assert!(rows.len() == 1 && rows[0].contains("high watermark at") && rows[0].contains(" 9 "), "{rows:?}");
}
