//! `masthand init` and `masthand check`.

use std::collections::BTreeSet;
use std::path::Path;

use devcluster::double::{Double, Security, Setup, User};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::secured::security;
use crate::support::*;

/// masthand asks for the root only where no Security plugin has said that this is OpenSearch.
const WITHOUT_SECURITY: &str = "cluster:monitor/main";

fn run_in(folder: &Path, words: &[&str], variables: &[(&str, &str)]) -> Printed {
    Printed::by(
        command()
            .current_dir(folder)
            .env("MASTHAND_DATA_DIR", "data")
            .envs(variables.iter().copied())
            .args(words),
    )
}

fn as_user(name: &str) -> [(&str, &str); 2] {
    [("MASTHAND_USER", name), ("MASTHAND_PASSWORD", User::PASSWORD)]
}

/// Returns every action of the role that `init` writes for a cluster.
pub fn actions_for(cluster: &str, variables: &[(&str, &str)]) -> Vec<String> {
    let folder = TempDir::new().unwrap();
    let printed = run_in(folder.path(), &["init", "--cluster", cluster], variables);
    assert_eq!(printed.code, 0, "{printed:?}");
    let role: Value =
        serde_json::from_slice(&std::fs::read(folder.path().join("masthand-role.json")).unwrap()).unwrap();
    let on_indexes = role["index_permissions"].as_array().unwrap().iter().map(|one| &one["allowed_actions"]);
    let lists = on_indexes.chain([&role["cluster_permissions"]]);
    lists
        .flat_map(|list| list.as_array().unwrap())
        .map(|action| action.as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn what_init_writes_passes_check_and_is_never_overwritten() {
    let folder = TempDir::new().unwrap();
    let run = |words: &[&str]| run_in(folder.path(), words, &[]);
    assert!(run(&["init", "--cluster", NOWHERE]).err.contains("Cannot connect"));
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);

    let written = run(&["init", "--cluster", sample_node().url()]);
    assert!(written.code == 0 && written.out.contains("lacks: Alerting, Anomaly Detection"), "{written:?}");
    let checked = run(&["check", "--config", "masthand.toml"]);
    assert!(checked.code == 0 && checked.out.contains("pages nobody"), "{checked:?}");
    assert!(!folder.path().join("data").exists());

    std::fs::write(folder.path().join("masthand.toml"), "# mine").unwrap();
    assert!(run(&["init", "--cluster", sample_node().url()]).err.contains("exists already"));
    assert_eq!(std::fs::read_to_string(folder.path().join("masthand.toml")).unwrap(), "# mine");
}

/// The Security plugin judges a request by its action's name, which a node logs as it registers the task.
#[test]
fn the_role_has_the_actions_that_a_real_node_sees_and_no_others() {
    let node = scratch_node().with_sample();
    node.api.ok("PUT", "yellow", &json!({"settings": {"replication.type": "SEGMENT"}})).unwrap();
    node.api
        .ok("PUT", "_snapshot/backups", &json!({"type": "fs", "settings": {"location": "roles"}}))
        .unwrap();
    node.call("PUT", "_snapshot/backups/nightly?wait_for_completion");
    let role = actions_for(node.api.url(), &[]);
    let actions_during = |work: &dyn Fn()| {
        let trace = |level| json!({"transient": {"logger.org.opensearch.tasks.TaskManager": level}});
        let log = || std::fs::read_to_string(node.folder.join("console.log")).unwrap();
        node.api.ok("PUT", "_cluster/settings", &trace(json!("TRACE"))).unwrap();
        let start = log().len();
        work();
        let lines = log().split_off(start);
        node.api.ok("PUT", "_cluster/settings", &trace(Value::Null)).unwrap();
        // Nodes send each other the actions that end in brackets, and the upkeep of shards.
        let registered =
            regex::Regex::new(r" register \d+ \[\w+\] \[((?:cluster|indices):[^\[\]]+)\] ").unwrap();
        let actions = registered.captures_iter(&lines).map(|found| found[1].to_owned());
        // A node also cancels, in its own name, the requests of a client that has gone.
        let own = ["seq_no", "publishCheckpoint", "tasks/cancel"];
        BTreeSet::from_iter(actions.filter(|action| !own.iter().any(|words| action.contains(words))))
    };
    let deployment = Deployment::new(node.api.url(), "", &[]);

    let tried = actions_during(&|| assert_eq!(deployment.run(&["check"]).code, 0));
    let granted = BTreeSet::from_iter(role.iter().map(|action| action.trim_end_matches('*').to_owned()));
    assert_eq!(Vec::from_iter(tried.symmetric_difference(&granted)), [WITHOUT_SECURITY]);

    let used = actions_during(&|| {
        let _watcher = deployment.serve();
        for words in [
            "triage",
            "alerts",
            "anomalies",
            "indexes",
            "top --sample 100ms",
            "can-stop node-1",
            "can-upgrade 3.5.0",
        ] {
            let printed = deployment.run(&Vec::from_iter(words.split(' ')));
            assert!(!printed.out.is_empty(), "{printed:?}");
        }
        for runbook in ["all-green", "disk-space", "last-hour", "slow-cluster"] {
            deployment.run(&["run", &format!("{}/runbooks/{runbook}.yaml", env!("CARGO_MANIFEST_DIR"))]);
        }
    });
    assert!(used.len() > 20, "{used:?}");
    assert_eq!(Vec::from_iter(used.difference(&granted)), [WITHOUT_SECURITY]);
}

#[test]
fn check_names_each_right_that_a_login_lacks() {
    let double = Double::start(sample_node().url(), Setup::secured(security())).unwrap();
    let folder = TempDir::new().unwrap();
    let init = ["init", "--cluster", double.api.url()];
    assert!(run_in(folder.path(), &init, &[]).err.contains("MASTHAND_USER"));
    assert!(run_in(folder.path(), &init, &as_user("admin")).out.contains("api/roles/masthand"));
    let settings = std::fs::read_to_string(folder.path().join("masthand.toml")).unwrap();
    assert!(!settings.contains(User::PASSWORD));

    let check_as = |user: &str, password: Option<&str>| {
        std::fs::write(
            folder.path().join("own.toml"),
            settings.replace("user = \"masthand\"", &format!("user = '{user}'")),
        )
        .unwrap();
        let variables = Vec::from_iter(password.map(|password| ("MASTHAND_WATCH_PASSWORD", password)));
        run_in(folder.path(), &["check", "--config", "own.toml"], &variables)
    };
    let allowed = check_as("admin", Some(User::PASSWORD));
    assert!(
        allowed.code == 0 && allowed.out.contains("Alerting, Anomaly Detection, Index Management"),
        "{allowed:?}"
    );
    for (user, password, words) in [
        ("admin", None, "MASTHAND_WATCH_PASSWORD"),
        ("admin", Some("wrong"), "refused masthand's own account"),
        (
            "reader",
            Some(User::PASSWORD),
            "Alerting is refused. Grant cluster:admin/opendistro/_scheduled_jobs/stats\n",
        ),
        ("monitor", Some(User::PASSWORD), "indices:data/read/field_caps*"),
    ] {
        let printed = check_as(user, password);
        assert!(printed.code == 1 && printed.out.contains(words), "{printed:?}");
    }
}

#[test]
fn the_role_has_system_indexes_only_where_they_need_a_permission() {
    for system_index_permissions in [false, true] {
        let setup = Setup::secured(Security { system_index_permissions, ..security() });
        let double = Double::start(sample_node().url(), setup).unwrap();
        let actions = actions_for(double.api.url(), &as_user("admin"));
        assert_eq!(actions.contains(&"system:admin/system_index".to_owned()), system_index_permissions);
    }
}

#[test]
fn check_goes_on_after_a_failure_and_sends_no_message() {
    let (up, revoked) = (Hook::start(), Hook::start());
    revoked.answer(404);
    let receivers = [("webhook", &*up.url), ("slack", &revoked.url), ("alertmanager", NOWHERE)];
    let deployment =
        Deployment::new(sample_node().url(), &format!("[clusters.eu]\nurl = '{NOWHERE}'"), &receivers);
    let printed = deployment.run(&["check"]);
    for words in [
        "ok      Cluster default",
        "missing Cluster eu: Cannot connect",
        "ok      Receiver webhook",
        "missing Receiver slack: It answered 404",
        "missing Receiver alertmanager: It cannot be reached",
        "Missing: 3.",
    ] {
        assert!(printed.out.contains(words), "{words}: {printed:?}");
    }
    assert!(printed.code == 1 && !printed.out.contains("s3cret") && up.messages().iter().all(Value::is_null));
    assert!(deployment.run(&["check", "--watch", "off"]).out.contains("no receiver is ever notified"));
}

#[test]
fn check_is_not_fooled_by_a_proxy_a_dead_address_or_a_store_that_only_reads() {
    let node = scratch_node();
    let double = Double::start(node.api.url(), Setup::default()).unwrap();
    double.stage("/_snapshot", 404, json!({"message": "Not Found"}));
    double.stage(
        "/masthand-history/_bulk",
        403,
        json!({"error": {"type": "security_exception", "reason": "no writes"}}),
    );
    let urls = format!("{},{NOWHERE}", double.api.url());
    let printed = Deployment::new(&urls, &format!("listen = '9292'\nstore = '{}'", double.api.url()), &[])
        .run(&["check"]);
    for words in [
        "missing The server",
        "URL number 2 does not work",
        "Snapshots could not be tried",
        "missing Store",
        "Missing: 4.",
    ] {
        assert!(printed.out.contains(words), "{words}: {printed:?}");
    }
}
