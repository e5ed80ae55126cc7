//! What is stored survives crashes and full disks, and moves between stores.

use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

fn serve_in(folder: &Path, cluster: &str) -> Masthand {
    Masthand::start_with(cluster, &["--data-dir", folder.to_str().unwrap()])
}

/// `None` unless the server acknowledged it.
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

fn said(command: &mut Command) -> (bool, String) {
    let output = command.output().unwrap();
    (output.status.success(), String::from_utf8(output.stderr).unwrap())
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

fn fixture(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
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
    assert_eq!(String::from_utf8(while_serving.stdout).unwrap(), whole);
    assert_holds_format_1(&local);
    assert_holds_format_1(&Masthand::start_with(sample_node().url(), &store));
}

#[test]
fn agents_of_ml_commons_keep_their_ids() {
    let agent = |id, tool| json!({"_id": id, "_source": {"name": id, "type": "flow", "created_time": 7, "tools": [{"type": tool}]}});
    let hits = json!({"total": {"value": 2}, "hits": [agent("good", "SearchAlertsTool"), agent("odd", "VectorDBTool")]});
    let cluster = Mock::replying(
        200,
        &json!({"timed_out": false, "_shards": {"total": 1, "successful": 1}, "hits": hits}).to_string(),
    );
    let folder = TempDir::new().unwrap();
    let (succeeded, report) = said(
        command()
            .args(["import", "--from-ml-commons", "--cluster", &cluster.url, "--data-dir"])
            .arg(folder.path()),
    );
    assert!(succeeded && report.contains(r#""odd" is imported but cannot run"#), "{report}");
    let masthand = serve_in(folder.path(), sample_node().url());
    assert_eq!(masthand.ml("GET", "agents/good", Value::Null).ok()["created_time"], 7);
    assert!(masthand.execute("good", json!({})).text().ends_with("TotalAlerts=7"));
    masthand.execute("odd", json!({})).fails(400, "Tool not found: VectorDBTool");
}
