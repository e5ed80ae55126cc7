//! Backups that are proved by restoring them.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::{assert_refused, fill, finding_of, text};
use crate::support::{Deployment, Hook, Scratch, scratch_node};

/// Returns the folder of the repository.
fn back_up(node: &Scratch, folder: &str) -> std::path::PathBuf {
    for index in ["orders", "payments"] {
        fill(node.api, index, json!({"number_of_replicas": 0}));
    }
    node.api
        .ok("PUT", "_snapshot/backups", &json!({"type": "fs", "settings": {"location": folder}}))
        .unwrap();
    node.call("PUT", "_snapshot/backups/nightly?wait_for_completion");
    let nodes = node.call("GET", "_nodes/settings")["nodes"].take();
    let repositories = &nodes.as_object().unwrap().values().next().unwrap()["settings"]["path"]["repo"];
    Path::new(text(repositories.get(0).unwrap_or(repositories))).join(folder)
}

fn delete_data_files(folder: &Path) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        if entry.path().is_dir() {
            delete_data_files(&entry.path());
        } else if entry.file_name().to_string_lossy().starts_with("__") {
            fs::remove_file(entry.path()).unwrap();
        }
    }
}

fn assert_no_copy_is_left(node: &Scratch) {
    assert_eq!(node.call("GET", "_cat/indices?h=index&s=index&expand_wildcards=all"), "orders\npayments\n");
}

#[test]
fn a_snapshot_without_its_data_files_fails_and_is_a_finding_until_one_restores() {
    let node = scratch_node();
    let deployment = Deployment::new(node.api.url(), "", &[]);
    assert_refused(&deployment, &["verify-backup"], "no such snapshot");
    let folder = back_up(&node, "verified");
    node.api.ok("POST", "payments/_doc?refresh", &json!({})).unwrap();
    let message = deployment.json(0, &["verify-backup"])["message"].take();
    for words in [
        "orders (200 documents, as many as it has)",
        "payments (200 documents; it has changed since, and has 201)",
    ] {
        assert!(text(&message).contains(words), "{message}");
    }
    assert_no_copy_is_left(&node);
    assert_refused(&deployment, &["verify-backup", "refunds"], "[refunds]");
    assert_refused(&deployment, &["verify-backup", "--read-only"], "read-only");

    delete_data_files(&folder);
    node.call("POST", "_snapshot/backups/_verify");
    let run = deployment.json(1, &["verify-backup", "ord*"]);
    assert!(text(&run["message"]).contains("orders cannot be restored"), "{run}");
    assert_no_copy_is_left(&node);
    let finding = finding_of(&deployment, "snapshots");
    assert_eq!(
        (text(&finding["severity"]), text(&finding["summary"])),
        ("critical", "The snapshot nightly in backups cannot be restored")
    );

    node.api
        .ok("PUT", "_snapshot/second", &json!({"type": "fs", "settings": {"location": "verified-again"}}))
        .unwrap();
    node.call("PUT", "_snapshot/second/fresh?wait_for_completion");
    deployment.json(0, &["verify-backup", "--all"]);
    assert_eq!(
        finding_of(&deployment, "snapshots")["id"],
        finding["id"],
        "another repository says nothing of this one"
    );
    node.call("DELETE", "_snapshot/backups/nightly");
    node.call("PUT", "_snapshot/backups/mended?wait_for_completion");
    deployment.json(0, &["verify-backup"]);
    assert_eq!(deployment.run(&["triage"]).code, 0);

    fs::remove_dir_all(folder.join("indices")).unwrap();
    deployment.json(1, &["verify-backup"]);
    assert!(
        text(&finding_of(&deployment, "snapshots")["summary"])
            .contains("mended in backups cannot be restored")
    );
}

#[test]
fn the_watcher_verifies_on_a_schedule_and_pages_only_for_a_failure() {
    let (node, hook) = (scratch_node(), Hook::start());
    let folder = back_up(&node, "scheduled");
    let deployment = Deployment::new(node.api.url(), "watch_verify_backup = '5s'", &[("webhook", &hook.url)]);
    let _masthand = deployment.serve();
    deployment.await_entry("changes", &["ended as succeeded", "It restores"]);
    deployment.await_samples(3);
    assert_eq!(hook.messages(), [json!(null); 0]);

    delete_data_files(&folder);
    hook.await_message(&["critical", "The snapshot nightly in backups cannot be restored"]);
    deployment.await_samples(3);
    assert_eq!(hook.messages().len(), 1, "{:?}", hook.messages());
}
