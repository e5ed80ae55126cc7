//! What the history holds, and the ways of asking for it.

use devcluster::double::Setup;
use serde_json::{Value, json};

use super::{Post, block, create};
use crate::support::{Masthand, NOWHERE, Printed, eventually, scratch_node};

#[test]
fn every_kind_of_change_is_recorded_with_its_values() {
    let node = scratch_node().with_sample();
    let double = devcluster::double::Double::start(node.api.url(), Setup::plugins()).unwrap();
    let put = |uri: &str, body: Value| node.api.ok("PUT", uri, &body).unwrap();
    let pipeline = |value: &str| json!({"processors": [{"set": {"field": "tag", "value": value}}]});
    put("_ingest/pipeline/tagger", pipeline("old"));
    create(node.api, "doomed");
    let post = Post::new(double.api.url(), "", &[]);
    let _masthand = post.serve();
    assert_eq!(post.history(&[])["changes"], json!([]));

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
        post.await_entry("changes", words);
    }
    node.call("POST", "doomed/_close");
    post.await_entry("changes", &[r#""kind":"index""#, "doomed", r#""new":"closed""#]);
    node.call("DELETE", "doomed");
    put("spare", json!({"settings": {"number_of_replicas": 1}}));
    post.await_entry("changes", &["The index doomed was deleted."]);
    post.await_entry("changes", &["The index spare was created."]);
    post.await_entry("changes", &[r#""kind":"health""#, r#""old":"green","new":"yellow""#]);
}

#[test]
fn a_fault_that_is_over_can_be_asked_about_in_every_way_and_moves_with_an_export() {
    let node = scratch_node();
    create(node.api, "orders");
    let post = Post::new(node.api.url(), "", &[]);
    let masthand = post.serve();
    block(node.api, "orders", true);
    let opened = post.await_entry("findings", &["blocks"])["opened"].take();
    let triage = Printed::by(post.command("triage").args(["--sample", "50ms"])).out;
    assert!(triage.contains("index.blocks.write went from unset to true"), "{triage}");
    block(node.api, "orders", false);
    let past = post.await_entry("findings", &["blocks", r#""event":"closed""#]);
    assert!(past["opened"] == opened && past["fix"][0]["method"] == "PUT", "{past}");

    let by_tool = masthand.tool("HistoryTool", json!({"since": "1H", "series": "true"})).data();
    assert_eq!(by_tool["findings"], json!([past]));
    assert!(by_tool["series"][0]["nodes"]["node-1"]["disk_used_bytes"].as_f64().unwrap() > 0.0);
    let time_of_day = &opened.as_str().unwrap()[11..16];
    assert_eq!(post.history(&["--at", time_of_day])["findings"][0]["id"], past["id"]);
    assert_eq!(post.history(&["--at", "now"])["findings"], json!([]));
    let text = Printed::by(&mut post.command("history")).out;
    assert!(["GAP", "change", "ENDED", "Disks"].iter().all(|word| text.contains(word)), "{text}");
    masthand.tool("HistoryTool", json!({"since": "yesterday"})).fails(400, "[since]");
    assert!(masthand.tool("HistoryTool", json!({"size": 1})).warnings().contains("only the newest 1"));
    masthand.stop();

    let file = post.folder.path().join("export.ndjson");
    assert_eq!(Printed::by(post.command("export").arg(&file)).code, 0);
    let moved = Post::new(NOWHERE, &format!("store = '{}'", node.api.url()), &[]);
    assert_eq!(Printed::by(moved.command("import").arg(&file)).code, 0);
    for list in ["findings", "changes"] {
        assert_eq!(moved.history(&[])[list], post.history(&[])[list]);
    }
}

#[test]
fn time_that_was_not_watched_is_a_gap_and_old_entries_become_one() {
    let kinds = |history: Value| {
        Vec::from_iter(history["gaps"].as_array().unwrap().iter().map(|gap| gap["kind"].clone()))
    };
    let post = Post::new(NOWHERE, "", &[]);
    assert_eq!(kinds(post.history(&[])), ["no_record"]);
    assert!(Masthand::start(NOWHERE).tool("HistoryTool", json!({})).warnings().contains("1 gap"));

    let masthand = post.serve();
    assert_eq!(kinds(post.history(&[])), ["no_record", "could_not_see"]);
    masthand.process.kill().unwrap();
    drop(masthand);
    eventually("the dead watcher showed", || kinds(post.history(&[])).contains(&json!("not_running")));
    post.serve().stop();
    assert_eq!(
        kinds(post.history(&[])),
        ["no_record", "could_not_see", "not_running", "could_not_see", "not_running"]
    );

    let _masthand = Masthand::spawn(post.command("serve").args(["--history-retention", "1ms"]));
    eventually("the old gaps were deleted", || {
        kinds(post.history(&[])) == ["no_record", "not_running", "could_not_see"]
    });
}

#[test]
fn a_database_and_an_export_of_format_2_open_whole() {
    let fixture = |name: &str| format!("{}/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"));
    let expected: Value = devcluster::scenario::read(fixture("format-2-history.json").as_ref()).unwrap();
    let (copied, imported) =
        (Post::new(NOWHERE, "history_retention = 'off'", &[]), Post::new(NOWHERE, "", &[]));
    std::fs::copy(fixture("format-2.db"), copied.folder.path().join("masthand.db")).unwrap();
    assert_eq!(Printed::by(imported.command("import").arg(fixture("format-2.ndjson"))).code, 0);
    let period =
        ["--since", expected["since"].as_str().unwrap(), "--until", expected["until"].as_str().unwrap()];
    for post in [&copied, &imported] {
        assert_eq!(post.history(&period), expected);
    }

    // The watcher takes up its stored state too, in which a message is still waiting.
    let hook = super::Hook::start();
    let resumed = Post::new(NOWHERE, "history_retention = 'off'", &[("webhook", &hook.url)]);
    std::fs::copy(fixture("format-2.db"), resumed.folder.path().join("masthand.db")).unwrap();
    let masthand = resumed.serve();
    hook.await_event("closed", "blocks");
    let agents = masthand.ml("POST", "agents/_search", json!({"query": {"match_all": {}}})).ok();
    assert_eq!(agents["hits"]["hits"][0]["_source"]["tools"][0]["when"]["is"], "red");
}
