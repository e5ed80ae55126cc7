//! What is stored survives crashes and full disks, and moves between stores.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use devcluster::double::{Double, Setup};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

/// The fixture of format 2 is encrypted with this key.
const KEY: &str = "a key for tests, of at least 32 characters";
const OTHER_KEY: &str = "another key for tests, just as long as that";

/// An empty key is the same as none.
fn with_store(subcommand: &str, store: &str, key: &str) -> Command {
    let mut command = command();
    command.args([subcommand, "--store", store]).env("MASTHAND_SECRET_KEY", key);
    command
}

fn serve_in(folder: &Path, cluster: &str) -> Masthand {
    Masthand::start_with(cluster, &["--data-dir", folder.to_str().unwrap()])
}

/// Returns the agent's ID if the server acknowledged it.
pub fn try_to_register(masthand: &Masthand, description: &str) -> Option<String> {
    let agent = json!({"name": "a", "type": "flow", "description": description, "tools": [{"type": "ReadFromScratchPadTool"}]});
    Some(
        masthand.api.ok("POST", "_plugins/_ml/agents/_register", &agent).ok()?["agent_id"]
            .as_str()?
            .to_owned(),
    )
}

pub fn assert_all_stored(masthand: &Masthand, agents: &[String]) {
    let search = json!({"size": 0, "query": {"ids": {"values": agents}}});
    assert_eq!(masthand.ml("POST", "agents/_search", search).ok()["hits"]["total"]["value"], agents.len());
}

/// Runs a command, and returns whether it succeeded and what it wrote to standard error.
fn said(command: &mut Command) -> (bool, String) {
    let printed = Printed::by(command);
    (printed.code == 0, printed.err)
}

#[test]
fn kill_9_during_1000_registrations_loses_none_that_was_acknowledged() {
    let folder = TempDir::new().unwrap();
    let (masthand, acknowledged) = (serve_in(folder.path(), sample_node().url()), Mutex::new(Vec::new()));
    std::thread::scope(|scope| {
        for _ in 0..1000 {
            scope.spawn(|| {
                let Some(agent) = try_to_register(&masthand, "") else { return };
                let mut acknowledged = acknowledged.lock().unwrap();
                acknowledged.push(agent);
                if acknowledged.len() == 500 {
                    masthand.process.kill().unwrap();
                }
            });
        }
    });
    drop(masthand);
    let acknowledged = acknowledged.into_inner().unwrap();
    assert!(acknowledged.len() >= 500);
    assert_all_stored(&serve_in(folder.path(), NOWHERE), &acknowledged);
}

/// A limit on the size of files fails writes as a full disk does, and needs no privileges.
#[test]
fn a_full_disk_refuses_writes_and_keeps_serving() {
    let folder = TempDir::new().unwrap();
    let mut limited = Command::new("/bin/sh");
    limited.env_clear().args([
        "-c",
        r#"trap '' XFSZ; ulimit -f 1000; exec "$@""#,
        "sh",
        env!("CARGO_BIN_EXE_masthand"),
    ]);
    let masthand =
        Masthand::spawn(limited.args(["serve", "--cluster", NOWHERE, "--data-dir"]).arg(folder.path()));
    let stored: Vec<_> = (0..100).map_while(|_| try_to_register(&masthand, &"x".repeat(50_000))).collect();
    assert!((1..100).contains(&stored.len()));
    masthand
        .ml(
            "POST",
            "agents/_register",
            json!({"name": "a", "type": "flow", "description": "x".repeat(500_000)}),
        )
        .fails(500, "its disk");
    masthand.execute(&stored[0], json!({})).ok();
    drop(masthand);
    let masthand = serve_in(folder.path(), NOWHERE);
    assert_all_stored(&masthand, &stored);
    assert!(try_to_register(&masthand, "").is_some());
}

#[test]
fn a_folder_in_use_or_from_a_newer_release_is_refused() {
    let folder = TempDir::new().unwrap();
    let refusal =
        || said(command().args(["serve", "--listen", "127.0.0.1:0", "--data-dir"]).arg(folder.path())).1;
    let first = serve_in(folder.path(), NOWHERE);
    assert!(refusal().contains("another masthand is using it"));
    first.stop();
    rusqlite::Connection::open(folder.path().join("masthand.db"))
        .unwrap()
        .pragma_update(None, "user_version", 99)
        .unwrap();
    assert!(refusal().contains("written by a newer masthand"));
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// Only the first line of an export says which format it is.
fn format_1_exported_today() -> String {
    let whole = std::fs::read_to_string(fixture("format-1.ndjson")).unwrap();
    whole.replacen(r#"{"masthand_export":1}"#, r#"{"masthand_export":4}"#, 1)
}

fn assert_holds_format_1(masthand: &Masthand) {
    let replies: serde_json::Map<String, Value> =
        devcluster::scenario::read(&fixture("format-1.json")).unwrap();
    for (route, expected) in &replies {
        assert_eq!(&masthand.ml("GET", route, Value::Null).ok(), expected, "{route}");
    }
    let agent = replies.keys().find_map(|route| route.strip_prefix("agents/")).unwrap();
    assert_eq!(
        masthand.execute(agent, json!({"question": "Any alerts?", "selected_tools": "alerts"})).text(),
        "Alerts=[]TotalAlerts=7"
    );
}

#[test]
fn a_database_of_format_1_opens_whole() {
    let folder = TempDir::new().unwrap();
    std::fs::copy(fixture("format-1.db"), folder.path().join("masthand.db")).unwrap();
    assert_holds_format_1(&serve_in(folder.path(), sample_node().url()));
}

/// Creates the indexes that a release left, and requires every read to give what it gave.
fn assert_indexes_open_whole(name: &str, key: &str) {
    let node = scratch_node();
    let indexes: serde_json::Map<String, Value> = devcluster::scenario::read(&fixture(name)).unwrap();
    for (index, dump) in &indexes {
        node.api.ok("PUT", index, &dump["definition"]).unwrap();
        let documents = dump["documents"].as_array().unwrap().iter();
        node.api
            .load(documents.map(|source| json!({"_index": index, "_id": source["id"], "_source": source})))
            .unwrap();
    }
    let exported = || Printed::by(&mut with_store("export", node.api.url(), key)).out;
    let whole = format_1_exported_today();
    assert_eq!(exported(), whole);

    let masthand =
        Masthand::spawn(with_store("serve", node.api.url(), key).args(["--cluster", sample_node().url()]));
    let messages = masthand.ml("GET", "memory/fwqkqXc4sDbrrobmNW3x/messages", Value::Null).ok();
    assert_eq!(messages["messages"][0]["message_id"], "9KXAec8X0P6q5ASNoJ2k");
    let by_time = json!({"query": {"range": {"created": {"gt": 0}}}});
    eventually("every index is migrated", || {
        node.api.ok("POST", "masthand-*,-*key-check*/_count", &by_time).unwrap()["count"] == 5
    });
    assert_eq!(exported(), whole);
    assert_holds_format_1(&masthand);
}

#[test]
fn indexes_of_format_1_open_whole_even_with_a_key() {
    assert_indexes_open_whole("format-1-indexes.json", OTHER_KEY);
}

#[test]
fn indexes_of_format_2_open_whole() {
    assert_indexes_open_whole("format-2-indexes.json", KEY);
}

#[test]
fn an_export_of_format_1_moves_to_opensearch_and_back() {
    let (node, folder) = (scratch_node(), TempDir::new().unwrap());
    let (store, export) = (["--store", node.api.url()], folder.path().join("export.ndjson"));
    let import = |file: &Path| said(command().arg("import").args(store).arg(file)).1;
    let whole = std::fs::read_to_string(fixture("format-1.ndjson")).unwrap();
    std::fs::write(&export, whole.trim_end().rsplit_once('\n').unwrap().0).unwrap();
    assert!(import(&export).contains("the file is incomplete"));
    std::fs::write(&export, format!("\u{feff}{}", whole.replace('\n', "\r\n"))).unwrap();
    assert!(import(&export).contains("; 0 were there already"));
    assert!(import(&export).contains("Imported 0 records"));

    assert!(said(command().arg("export").args(store).arg(&export)).0);
    assert!(said(command().arg("import").arg(&export).arg("--data-dir").arg(folder.path())).0);
    let local = serve_in(folder.path(), sample_node().url());
    let while_serving = command().arg("export").arg("--data-dir").arg(folder.path()).output().unwrap();
    assert_eq!(String::from_utf8(while_serving.stdout).unwrap(), format_1_exported_today());
    assert_holds_format_1(&local);
    assert_holds_format_1(&Masthand::start_with(sample_node().url(), &store));
}

#[test]
fn agents_of_ml_commons_keep_their_ids() {
    let agent = |id, tool| json!({"_id": id, "_source": {"name": id, "type": "flow", "created_time": 7, "tools": [{"type": tool}]}});
    let hits =
        json!({"total": {"value": 2}, "hits": [agent("good", "SearchAlertsTool"), agent("odd", "TeaTool")]});
    let cluster = Double::start(sample_node().url(), Setup::plugins()).unwrap();
    let found = json!({"timed_out": false, "_shards": {"total": 1, "successful": 1}, "hits": hits});
    cluster.stage("/_plugins/_ml/agents/_search", 200, found);
    let folder = TempDir::new().unwrap();
    let (succeeded, report) = said(
        command()
            .args(["import", "--from-ml-commons", "--cluster", cluster.api.url(), "--data-dir"])
            .arg(folder.path()),
    );
    assert!(succeeded && report.contains(r#""odd" is imported but cannot run"#), "{report}");
    let masthand = serve_in(folder.path(), sample_node().url());
    assert_eq!(masthand.ml("GET", "agents/good", Value::Null).ok()["created_time"], 7);
    assert!(masthand.execute("good", json!({})).text().ends_with("TotalAlerts=7"));
    masthand.execute("odd", json!({})).fails(400, "Tool not found: TeaTool");
}

#[test]
fn questions_and_outputs_are_encrypted_and_a_wrong_key_loses_nothing() {
    let node = scratch_node();
    let serve =
        |key| Masthand::spawn(with_store("serve", node.api.url(), key).args(["--cluster", node.api.url()]));
    let without_key = serve("");
    let old = without_key.ml("POST", "memory", json!({"name": "from before"})).id("memory_id");

    let masthand = serve(KEY);
    let tools = json!([{"type": "WriteToScratchPadTool"}]);
    let agent = json!({"name": "a", "type": "conversational_flow", "memory": {"type": "conversation_index"}, "tools": tools});
    let agent = masthand.ml("POST", "agents/_register", agent).id("agent_id");
    let run = json!({"parameters": {"question": "private question", "notes": "private output"}});
    let task = masthand.ml("POST", &format!("agents/{agent}/_execute?async=true"), run).id("task_id");
    let task = format!("tasks/{task}");
    eventually("the task ends", || masthand.ml("GET", &task, Value::Null).id("state") == "COMPLETED");
    let stored = node.call("GET", "masthand-*/_search?size=100").to_string();
    assert!(stored.contains("from before") && !stored.contains("private"), "{stored}");

    let folder = TempDir::new().unwrap();
    let backup = folder.path().join("backup.ndjson");
    assert!(said(with_store("export", node.api.url(), KEY).arg(&backup)).0);
    let whole = std::fs::read_to_string(&backup).unwrap();
    let wrong_key = serve(OTHER_KEY);
    for (replica, key, problem) in
        [(&without_key, "", "no secret key is set"), (&wrong_key, OTHER_KEY, "does not decrypt")]
    {
        replica.ml("GET", &task, Value::Null).fails(500, problem);
        replica.ml("DELETE", &task, Value::Null).fails(500, problem);
        replica.ml("POST", "memory/_search", json!({})).fails(500, problem);
        replica.ml("POST", "memory", json!({"name": "new"})).fails(500, problem);
        replica.ml("PUT", &format!("memory/{old}"), json!({"name": "changed"})).fails(500, problem);
        replica.ml("GET", &format!("agents/{agent}"), Value::Null).ok();
        let (succeeded, error) = said(with_store("export", node.api.url(), key).arg(&backup));
        assert!(!succeeded && error.contains(problem), "{error}");
    }
    assert!(without_key.stop().contains("are not encrypted"));
    assert_eq!(std::fs::read_to_string(&backup).unwrap(), whole);
    assert_eq!(Printed::by(&mut with_store("export", node.api.url(), KEY)).out, whole);

    assert!(said(command().arg("import").arg(&backup).arg("--data-dir").arg(folder.path())).0);
    for holder in [&masthand, &serve_in(folder.path(), node.api.url())] {
        let search = json!({"query": {"match": {"name": "private before"}}});
        assert_eq!(holder.ml("POST", "memory/_search", search).ok()["hits"]["total"]["value"], 2);
        assert!(holder.ml("GET", &task, Value::Null).0.text.contains("private output"));
    }
}

#[test]
fn a_failed_export_leaves_the_earlier_backup_and_nothing_else() {
    let folder = TempDir::new().unwrap();
    let backup = folder.path().join("backup.ndjson");
    std::fs::write(&backup, "earlier").unwrap();
    assert!(!said(with_store("export", NOWHERE, "").arg(&backup)).0);
    assert_eq!(std::fs::read_to_string(&backup).unwrap(), "earlier");
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn a_proxy_in_front_of_the_store_cannot_say_that_a_record_is_missing() {
    let no_shards = r#"{"timed_out":false,"_shards":{"total":0,"successful":0},"hits":{"hits":[]}}"#;
    for (status, body) in [
        (404, "<html>Not Found</html>"),
        (404, r#"{"message":"no route"}"#),
        (200, "<html>"),
        (200, no_shards),
    ] {
        let proxy = Mock::replying(status, body);
        let masthand = Masthand::start_with(NOWHERE, &["--store", &proxy.url]);
        for (method, route) in [
            ("GET", "agents/a"),
            ("DELETE", "tasks/a"),
            ("GET", "memory"),
            ("POST", "agents/_search"),
            ("POST", "memory"),
        ] {
            let body = if method == "POST" { json!({}) } else { Value::Null };
            let reply = masthand.ml(method, route, body).0;
            assert!(reply.status >= 500 && reply.text.contains("store failed"), "{route}: {reply:?}");
        }
        assert_eq!(masthand.api.send("GET", "_masthand/ready", &Value::Null).unwrap().status, 503);
    }
}

/// Writes an export that holds these records, each as its collection, ID, parent and body.
fn write_export(path: &Path, records: &[(&str, String, Option<&str>, String)]) -> String {
    let mut text = "{\"masthand_export\":4}\n".to_owned();
    for (collection, id, parent, body) in records {
        let line = json!({"collection": collection, "id": id, "parent": parent, "owner": null, "created": 1, "body": body});
        text += &format!("{line}\n");
    }
    text += &format!("{}\n", json!({"records": records.len()}));
    std::fs::write(path, &text).unwrap();
    text
}

fn completed_task(ended: i64, results: &str) -> String {
    let start =
        r#""task_type":"AGENT_EXECUTION","function_name":"AGENT","state":"COMPLETED","worker_node":["n"]"#;
    let times = format!(r#""create_time":1,"last_update_time":{ended}"#);
    format!(r#"{{{start},{times},"is_async":true,"response":{{"inference_results":{results}}}}}"#)
}

/// Returns a cluster without Security, whose callers are admins and so may see imported records.
fn empty_cluster() -> Mock {
    Mock::replying(404, "{}")
}

/// Runs a check with the flags for each store, both empty.
fn in_both_stores(check: impl Fn([&str; 2])) {
    let folder = TempDir::new().unwrap();
    check(["--data-dir", folder.path().to_str().unwrap()]);
    let node = scratch_node();
    check(["--store", node.api.url()]);
}

#[test]
fn deep_and_large_records_are_searched_exported_and_deleted() {
    let deep = format!("{}1{}", "[".repeat(135), "]".repeat(135));
    let mut records = vec![("tasks", "deep".to_owned(), None, completed_task(1, &deep))];
    for n in 0..9 {
        records.push((
            "tasks",
            format!("large-{n}"),
            None,
            completed_task(1, &json!("x".repeat(1 << 20)).to_string()),
        ));
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    let whole = write_export(file.path(), &records);
    let cluster = empty_cluster();
    in_both_stores(|store| {
        let piped = std::fs::File::open(file.path()).unwrap();
        assert!(said(command().arg("import").args(store).stdin(piped)).1.contains("Imported 10 records"));
        // The limit on a tool's reply is far below what the records come to, and does not apply to them.
        let flags = [&store[..], &["--max-reply-size", "512KB"]].concat();
        assert!(Printed::by(command().arg("export").args(&flags)).out == whole);

        let masthand = Masthand::start_with(&cluster.url, &flags);
        assert_eq!(masthand.ml("GET", "tasks/deep", Value::Null).0.text, records[0].3);
        let search = json!({"query": {"term": {"state": "COMPLETED"}}, "_source": ["state"]});
        assert_eq!(masthand.ml("POST", "tasks/_search", search).ok()["hits"]["total"]["value"], 10);
        assert!(masthand.ml("POST", "tasks/_search", json!({"size": 1})).0.text.contains(&deep));
        masthand.ml("DELETE", "tasks/deep", Value::Null).ok();
    });
}

#[test]
fn retention_deletes_only_what_has_not_changed_for_that_long() {
    let now = jiff::Timestamp::now();
    let days_ago = |days: i64| now - jiff::SignedDuration::from_hours(24 * days);
    let memory = |days| {
        json!({"create_time": "2020-01-01T00:00:00Z", "updated_time": days_ago(days).to_string()}).to_string()
    };
    let message = json!({"input": "q", "updated_time": "2020-01-01T00:00:00Z"}).to_string();
    let agent =
        json!({"name": "a", "type": "flow", "created_time": 1, "last_updated_time": 1, "is_hidden": false});
    let file = tempfile::NamedTempFile::new().unwrap();
    let records = [
        ("agents", "old".into(), None, agent.to_string()),
        ("tasks", "old".into(), None, completed_task(days_ago(31).as_millisecond(), "[]")),
        ("tasks", "recent".into(), None, completed_task(days_ago(29).as_millisecond(), "[]")),
        ("memories", "old".into(), None, memory(31)),
        ("memories", "recent".into(), None, memory(29)),
        ("messages", "old".into(), Some("old"), message.clone()),
        ("messages", "recent".into(), Some("recent"), message),
    ];
    write_export(file.path(), &records);
    let cluster = empty_cluster();
    in_both_stores(|store| {
        assert!(said(command().arg("import").args(store).arg(file.path())).0);
        let masthand = Masthand::start_with(&cluster.url, &[&store[..], &["--retention", "30D"]].concat());
        let status = |route: &str| masthand.ml("GET", route, Value::Null).0.status;
        for kind in ["tasks", "memory", "memory/message"] {
            eventually("the old one is deleted", || status(&format!("{kind}/old")) == 404);
        }
        for route in ["agents/old", "tasks/recent", "memory/recent", "memory/message/recent"] {
            assert_eq!(status(route), 200, "{route}");
        }
    });
    for unclear in ["30", "0d", "6M", "1y"] {
        let refusal = said(command().args(["serve", "--retention", unclear])).1;
        assert!(refusal.contains("--retention") && refusal.contains("such as"), "{refusal}");
    }
}

#[test]
fn a_database_and_an_export_of_format_3_open_whole() {
    let assert_whole = |masthand: Masthand| {
        let replies: serde_json::Map<String, Value> =
            devcluster::scenario::read(&fixture("format-3.json")).unwrap();
        for (route, expected) in &replies {
            assert_eq!(&masthand.ml("GET", route, Value::Null).ok(), expected, "{route}");
        }
        let agent = replies.keys().find(|route| route.starts_with("agents/")).unwrap();
        let reopened = json!({"threadId": "night", "runId": "r", "messages": []});
        let events = masthand.ml("POST", &format!("{agent}/_execute/stream"), reopened).ok().to_string();
        assert!(events.contains("Node 2 is full.") && events.contains("toolCallId"), "{events}");
    };
    let folder = TempDir::new().unwrap();
    std::fs::copy(fixture("format-3.db"), folder.path().join("masthand.db")).unwrap();
    assert_whole(serve_in(folder.path(), NOWHERE));

    let node = scratch_node();
    let (imported, told) = said(with_store("import", node.api.url(), KEY).arg(fixture("format-3.ndjson")));
    assert!(imported, "{told}");
    assert_whole(Masthand::spawn(with_store("serve", node.api.url(), KEY).args([
        "--listen",
        "127.0.0.1:0",
        "--cluster",
        NOWHERE,
    ])));
}

#[test]
fn a_database_and_an_export_of_format_4_open_whole() {
    let documents = |export: &str| -> Vec<Value> {
        let mut lines: Vec<&str> = export.lines().filter(|line| line.contains(r#""collection""#)).collect();
        lines.sort_unstable();
        lines.into_iter().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let expected = documents(&std::fs::read_to_string(fixture("format-4.ndjson")).unwrap());
    let run =
        expected.iter().find(|document| document["collection"] == "runs").unwrap()["id"].as_str().unwrap();
    let assert_whole = |store: &[&str]| {
        let output_of = |words: &[&str]| Printed::by(command().args(words).args(store)).out;
        assert_eq!(documents(&output_of(&["export"])), expected);
        let history = output_of(&["history", "--since", "2027-01-01", "--until", "2027-01-03"]);
        for words in [&format!("ada began the run {run}"), "reindexing", "orders"] {
            assert!(history.contains(words), "{words}: {history}");
        }
    };
    let folder = TempDir::new().unwrap();
    std::fs::copy(fixture("format-4.db"), folder.path().join("masthand.db")).unwrap();
    assert_whole(&["--data-dir", folder.path().to_str().unwrap()]);

    let node = scratch_node();
    let (imported, told) = said(with_store("import", node.api.url(), "").arg(fixture("format-4.ndjson")));
    assert!(imported, "{told}");
    assert_whole(&["--store", node.api.url()]);
}
