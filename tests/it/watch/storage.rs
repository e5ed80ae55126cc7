//! The watcher on a data folder that is full, open to others, or cut off in the middle of a sample.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::{Deployment, Hook, block, create};
use crate::support::{Masthand, NOWHERE, Printed, sample_node, scratch_node};

/// A limit on the size of files fails writes as a full disk does, and needs no privileges.
#[test]
fn it_starts_and_notifies_on_a_full_disk() {
    for has_run_before in [false, true] {
        let hook = Hook::start();
        let deployment = Deployment::new(sample_node().url(), "", &[("webhook", &hook.url)]);
        if has_run_before {
            Masthand::start_with(NOWHERE, &["--data-dir", deployment.folder.path().to_str().unwrap()]).stop();
        }
        let serve = deployment.command("serve");
        let mut limited = Command::new("/bin/sh");
        limited.env_clear().envs(deployment.variables.clone());
        limited.args(["-c", r#"trap '' XFSZ; ulimit -f 0; exec "$@""#, "sh"]);
        let _masthand = Masthand::spawn(limited.arg(serve.get_program()).args(serve.get_args()));
        hook.await_event("opened", "alerts");
        hook.await_message(&["cannot store its history", "full disk"]);
    }
}

#[test]
fn only_the_owner_can_read_what_is_in_an_open_folder() {
    let deployment = Deployment::new(NOWHERE, "", &[]);
    let folder = deployment.folder.path();
    fs::set_permissions(folder, fs::Permissions::from_mode(0o755)).unwrap();
    let files = || fs::read_dir(folder).unwrap().map(Result::unwrap);
    for _ in ["new", "left open by an earlier release"] {
        let masthand = deployment.serve();
        assert_eq!(Printed::by(deployment.command("export").arg(folder.join("export"))).code, 0);
        let mut modes = Vec::from_iter(files().map(|file| {
            format!(
                "{} {:o}",
                file.file_name().display(),
                file.metadata().unwrap().permissions().mode() & 0o777
            )
        }));
        modes.sort();
        let names = ["export", "lock", "masthand.db", "masthand.db-shm", "masthand.db-wal", "secret.key"];
        assert_eq!(modes, names.map(|name| format!("{name} 600")));
        masthand.process.kill().unwrap();
        drop(masthand);
        for file in files() {
            fs::set_permissions(file.path(), fs::Permissions::from_mode(0o644)).unwrap();
        }
    }
}

#[test]
fn a_change_is_recorded_once_although_the_watcher_stopped_before_saving_its_inventory() {
    let node = scratch_node();
    create(node.api, "orders");
    let deployment = Deployment::new(node.api.url(), "", &[]);
    let masthand = deployment.serve();
    let database = rusqlite::Connection::open(deployment.folder.path().join("masthand.db")).unwrap();
    let refuse_inventory = "CREATE TRIGGER refuse BEFORE UPDATE ON records WHEN NEW.id = 'default/inventory'
         BEGIN SELECT RAISE(FAIL, 'refused'); END";
    database.execute_batch(refuse_inventory).unwrap();
    block(node.api, "orders", true);
    deployment.await_entry("changes", &["index.blocks.write"]);
    masthand.stop();

    database.execute_batch("DROP TRIGGER refuse").unwrap();
    let _masthand = deployment.serve();
    block(node.api, "orders", false);
    deployment.await_entry("changes", &["to unset"]);
    let changes = deployment.history(&[])["changes"].take();
    assert_eq!(changes.as_array().unwrap().len(), 2, "{changes}");
}
