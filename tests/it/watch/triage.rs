//! What triage says when the watcher's record has a finding that it cannot show.

use serde_json::{Value, json};
use tempfile::TempDir;

use super::access::{ACCOUNT, secured};
use super::{Deployment, create, status_runbook};
use crate::support::{Printed, Scratch, eventually, scratch_node};

/// Returns a node on which only the runbook `status` finds anything, once it says `bad`.
fn node_with_status(text: &str) -> Scratch {
    let node = scratch_node();
    let disk = json!({"transient": {"cluster.routing.allocation.disk.threshold_enabled": false}});
    node.api.ok("PUT", "_cluster/settings", &disk).unwrap();
    create(node.api, "status");
    say(&node, text);
    node
}

fn say(node: &Scratch, text: &str) {
    node.api.ok("PUT", "status/_doc/1", &json!({"text": text})).unwrap();
}

fn triage(deployment: &Deployment) -> Value {
    let printed = Printed::by(deployment.command("triage").args(["--json", "--sample", "50ms"]));
    serde_json::from_str(&printed.out).unwrap_or_else(|_| panic!("{printed:?}"))
}

#[track_caller]
fn assert_unknown(report: &Value, words: &[&str]) {
    let reasons = report["not_checked"].to_string();
    assert!(report["status"] == "unknown" && words.iter().all(|word| reasons.contains(word)), "{report}");
}

#[test]
fn a_killed_watcher_or_a_damaged_store_is_never_ok() {
    let (node, runbooks) = (node_with_status("fine"), TempDir::new().unwrap());
    let deployment = Deployment::new(node.api.url(), &status_runbook(&runbooks), &[]);
    assert_eq!(triage(&deployment)["status"], "ok");
    let masthand = deployment.serve();
    say(&node, "bad");
    deployment.await_entry("findings", &["runbooks"]);
    assert_eq!(triage(&deployment)["status"], "critical");

    masthand.process.kill().unwrap();
    drop(masthand);
    eventually("the watcher's lease ended", || triage(&deployment)["status"] != "critical");
    assert_unknown(&triage(&deployment), &["The watcher stopped", "runbook status"]);

    let folder = deployment.folder.path();
    let database = rusqlite::Connection::open(folder.join("masthand.db")).unwrap();
    database.execute_batch("UPDATE records SET body = '{' WHERE id = 'default/state'").unwrap();
    drop(database);
    assert_unknown(&triage(&deployment), &["Cannot read what the watcher has found"]);
    for damage in ["not a database", ""] {
        std::fs::write(folder.join("masthand.db"), damage.repeat(100)).unwrap();
        assert_unknown(&triage(&deployment), &["Cannot read what the watcher has found"]);
    }
}

/// Root may read any folder, so this one is unreadable by being a file.
#[test]
fn a_data_folder_that_cannot_be_read_is_not_taken_for_an_empty_one() {
    let (node, file) = (node_with_status("fine"), tempfile::NamedTempFile::new().unwrap());
    let run = |arguments: &[&str]| {
        let mut command = crate::support::command();
        Printed::by(
            command.args(arguments).args(["--cluster", node.api.url(), "--data-dir"]).arg(file.path()),
        )
    };
    let report = serde_json::from_str(&run(&["triage", "--json", "--sample", "50ms"]).out).unwrap();
    assert_unknown(&report, &["cannot read the data folder"]);
    let history = run(&["history"]);
    assert!(history.code != 0 && history.err.contains("cannot read the data folder"), "{history:?}");
}

#[test]
fn a_caller_who_may_not_see_the_history_learns_only_that_something_is_hidden() {
    let (node, runbooks) = (node_with_status("bad"), TempDir::new().unwrap());
    let double = secured(node.api);
    let more = format!("{}\n[watch_account]\n{ACCOUNT}", status_runbook(&runbooks));
    let deployment = Deployment::new(double.api.url(), &more, &[])
        .with_variable("PASSWORD", devcluster::double::User::PASSWORD);
    let mut masthand = deployment.serve();
    deployment.await_entry("findings", &["runbooks"]);
    let mut report_for =
        |user| masthand.login(user).tool("TriageTool", json!({"sampleSeconds": 0.05})).data();
    assert_eq!(report_for("admin")["status"], "critical");
    let report = report_for("analyst");
    assert_unknown(&report, &["shown only to admins"]);
    assert!(!report.to_string().contains("runbook status"), "{report}");
}
