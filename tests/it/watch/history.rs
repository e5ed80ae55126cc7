//! What the history holds, and the ways of asking for it.

use devcluster::double::Setup;
use serde_json::{Value, json};

use super::{Deployment, block, create};
use crate::support::{Masthand, NOWHERE, Printed, eventually, scratch_node};

#[test]
fn every_kind_of_change_is_recorded_with_its_values() {
    let node = scratch_node().with_sample();
    let double = devcluster::double::Double::start(node.api.url(), Setup::plugins()).unwrap();
    let put = |uri: &str, body: Value| node.api.ok("PUT", uri, &body).unwrap();
    let pipeline = |value: &str| json!({"processors": [{"set": {"field": "tag", "value": value}}]});
    put("_ingest/pipeline/tagger", pipeline("old"));
    create(node.api, "doomed");
    let deployment = Deployment::new(double.api.url(), "", &[]);
    let _masthand = deployment.serve();
    assert_eq!(deployment.history(&[])["changes"], json!([]));

    put("_cluster/settings", json!({"transient": {"search.max_buckets": 77}}));
    put("_ingest/pipeline/tagger", pipeline("new"));
    put("_index_template/shop", json!({"index_patterns": ["nothing-*"]}));
    put("_component_template/part", json!({"template": {"settings": {"number_of_shards": 2}}}));
    put("_template/legacy", json!({"index_patterns": ["nothing-else-*"]}));
    put("_search/pipeline/finder", json!({"description": "empty"}));
    put("doomed/_settings", json!({"refresh_interval": "9s"}));
    for (index, script) in [
        (
            ".opendistro-alerting-config",
            "if (ctx._source.monitor != null) { ctx._source.monitor.enabled = false }",
        ),
        (".opendistro-anomaly-detectors", "ctx._source.indices = ['elsewhere']"),
    ] {
        node.api
            .ok("POST", &format!("{index}/_update_by_query?refresh"), &json!({"script": script}))
            .unwrap();
    }
    for words in [
        &[
            r#""kind":"cluster_setting""#,
            "search.max_buckets",
            r#""field":"transient","old":null,"new":"77""#,
        ][..],
        &[r#""kind":"pipeline""#, "tagger", r#""old":"old","new":"new""#],
        &[r#""kind":"index_template""#, "shop", "created", "nothing-*"],
        &[r#""kind":"component_template""#, "part"],
        &[r#""kind":"template""#, "legacy"],
        &[r#""kind":"search_pipeline""#, "finder"],
        &[r#""kind":"index_setting""#, "doomed", r#""new":"9s""#],
        &[r#""kind":"monitor""#, "checkout 5xx rate", r#""field":"enabled","old":true,"new":false"#],
        &[r#""kind":"detector""#, r#""new":["elsewhere"]"#],
    ] {
        deployment.await_entry("changes", words);
    }
    node.call("POST", "doomed/_close");
    deployment.await_entry("changes", &[r#""kind":"index""#, "doomed", r#""new":"closed""#]);
    node.call("DELETE", "doomed");
    put("spare", json!({"settings": {"number_of_replicas": 1}}));
    deployment.await_entry("changes", &["The index doomed was deleted."]);
    deployment.await_entry("changes", &["The index spare was created."]);
    deployment.await_entry("changes", &[r#""kind":"health""#, r#""old":"green","new":"yellow""#]);
}

#[test]
fn a_fault_that_is_over_can_be_asked_about_in_every_way_and_moves_with_an_export() {
    let node = scratch_node();
    create(node.api, "orders");
    let deployment = Deployment::new(node.api.url(), "", &[]);
    let masthand = deployment.serve();
    block(node.api, "orders", true);
    let opened = deployment.await_entry("findings", &["blocks"])["opened"].take();
    let triage = Printed::by(deployment.command("triage").args(["--sample", "50ms"])).out;
    assert!(triage.contains("index.blocks.write went from unset to true"), "{triage}");
    block(node.api, "orders", false);
    let past = deployment.await_entry("findings", &["blocks", r#""event":"closed""#]);
    assert!(past["opened"] == opened && past["fix"][0]["method"] == "PUT", "{past}");

    let by_tool = masthand.tool("HistoryTool", json!({"since": "1H", "series": "true"})).data();
    assert_eq!(by_tool["findings"], json!([past]));
    assert!(by_tool["series"][0]["nodes"]["node-1"]["disk_used_bytes"].as_f64().unwrap() > 0.0);
    let time_of_day = &opened.as_str().unwrap()[11..16];
    assert_eq!(deployment.history(&["--at", time_of_day])["findings"][0]["id"], past["id"]);
    assert_eq!(deployment.history(&["--at", "now"])["findings"], json!([]));
    let text = Printed::by(&mut deployment.command("history")).out;
    assert!(["GAP", "change", "ENDED", "Disks"].iter().all(|word| text.contains(word)), "{text}");
    masthand.tool("HistoryTool", json!({"since": "yesterday"})).fails(400, "[since]");
    assert!(masthand.tool("HistoryTool", json!({"size": 1})).warnings().contains("only the newest 1"));
    masthand.stop();

    let file = deployment.folder.path().join("export.ndjson");
    assert_eq!(Printed::by(deployment.command("export").arg(&file)).code, 0);
    let moved = Deployment::new(NOWHERE, &format!("store = '{}'", node.api.url()), &[]);
    assert_eq!(Printed::by(moved.command("import").arg(&file)).code, 0);
    for list in ["findings", "changes"] {
        assert_eq!(moved.history(&[])[list], deployment.history(&[])[list]);
    }
}

#[test]
fn time_that_was_not_watched_is_a_gap_and_old_entries_become_one() {
    let kinds = |history: Value| {
        Vec::from_iter(history["gaps"].as_array().unwrap().iter().map(|gap| gap["kind"].clone()))
    };
    let deployment = Deployment::new(NOWHERE, "", &[]);
    assert_eq!(kinds(deployment.history(&[])), ["no_record"]);
    assert!(Masthand::start(NOWHERE).tool("HistoryTool", json!({})).warnings().contains("1 gap"));

    let masthand = deployment.serve();
    assert_eq!(kinds(deployment.history(&[])), ["no_record", "could_not_see"]);
    masthand.process.kill().unwrap();
    drop(masthand);
    eventually("the dead watcher showed", || kinds(deployment.history(&[])).contains(&json!("not_running")));
    deployment.serve().stop();
    assert_eq!(
        kinds(deployment.history(&[])),
        ["no_record", "could_not_see", "not_running", "could_not_see", "not_running"]
    );

    let _masthand = Masthand::spawn(deployment.command("serve").args(["--history-retention", "1ms"]));
    eventually("the old gaps were deleted", || {
        kinds(deployment.history(&[])) == ["no_record", "not_running", "could_not_see"]
    });
}

#[test]
fn a_stop_is_a_gap_in_its_minute_and_what_ended_meanwhile_ended_between_two_times() {
    let (node, slack) = (scratch_node(), super::Hook::start());
    create(node.api, "orders");
    let deployment = Deployment::new(node.api.url(), "", &[("slack", &slack.url)]);
    let page = |masthand: &Masthand, query: &str| {
        masthand.api.send("GET", &format!("_masthand/history{query}"), &Value::Null).unwrap().text
    };
    deployment.serve().stop();
    let masthand = deployment.serve();
    let restart = deployment.await_entry("gaps", &["not_running"])["end"].take();
    let minute = page(&masthand, &format!("?at={}", &restart.as_str().unwrap()[11..16]));
    assert!(
        minute.contains("The watcher was not running.") && !minute.contains("no finding open"),
        "{minute}"
    );

    block(node.api, "orders", true);
    slack.await_message(&["orders"]);
    masthand.stop();
    block(node.api, "orders", false);
    let masthand = deployment.serve();
    let past = deployment.await_entry("findings", &["blocks", r#""event":"closed""#]);
    assert_eq!(past["events"].as_array().unwrap().last().unwrap()["not_before"], past["last_seen"]);
    let second = |field: &str| past[field].as_str().unwrap()[..19].replace('T', " ");
    let between = format!("between {} and {}", second("last_seen"), second("closed"));
    slack.await_message(&["ENDED", &between]);
    assert!(Printed::by(&mut deployment.command("history")).out.contains(&format!("Ended {between}")));
    assert!(page(&masthand, "").contains(&format!("Ended {between}")));
}

#[test]
fn a_database_and_an_export_of_format_2_open_whole() {
    let fixture = |name: &str| format!("{}/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"));
    let expected: Value = devcluster::scenario::read(fixture("format-2-history.json").as_ref()).unwrap();
    let (copied, imported) =
        (Deployment::new(NOWHERE, "history_retention = 'off'", &[]), Deployment::new(NOWHERE, "", &[]));
    std::fs::copy(fixture("format-2.db"), copied.folder.path().join("masthand.db")).unwrap();
    assert_eq!(Printed::by(imported.command("import").arg(fixture("format-2.ndjson"))).code, 0);
    let period =
        ["--since", expected["since"].as_str().unwrap(), "--until", expected["until"].as_str().unwrap()];
    for deployment in [&copied, &imported] {
        let mut history = deployment.history(&period);
        // The release that wrote the expected answer did not print this field.
        history.as_object_mut().unwrap().remove("last_good_sample");
        assert_eq!(history, expected);
    }

    // The watcher takes up its stored state too, in which a message is still waiting.
    let hook = super::Hook::start();
    let resumed = Deployment::new(NOWHERE, "history_retention = 'off'", &[("webhook", &hook.url)]);
    std::fs::copy(fixture("format-2.db"), resumed.folder.path().join("masthand.db")).unwrap();
    let masthand = resumed.serve();
    hook.await_event("closed", "blocks");
    let agents = masthand.ml("POST", "agents/_search", json!({"query": {"match_all": {}}})).ok();
    assert_eq!(agents["hits"]["hits"][0]["_source"]["tools"][0]["when"]["is"], "red");
}
