//! The watcher's own account, and who may see what it saw.

use devcluster::double::{Double, Security, Setup, User};
use serde_json::json;

use super::{Deployment, Hook, block, create};
use crate::support::{Masthand, NOWHERE, scratch_node};

pub fn secured(node: &devcluster::Api) -> Double {
    let user = |name, roles| User { name, roles, backend_roles: &[] };
    let users = vec![
        user("admin", &["all_access"][..]),
        user("watcher", &["all_access"]),
        user("oncall", &["on_call"]),
        user("analyst", &["ml_full_access", "cluster_monitor"]),
    ];
    Double::start(node.url(), Setup::secured(Security { users, ..Security::default() })).unwrap()
}

pub const ACCOUNT: &str = "user = 'watcher'\npassword = { env = 'PASSWORD' }";

#[test]
fn its_account_admits_nobody_and_its_history_is_for_admins_and_named_roles() {
    let node = scratch_node();
    create(node.api, "orders");
    let double = secured(node.api);
    let more = format!("history_roles = ['on_call']\n[watch_account]\n{ACCOUNT}");
    let deployment = Deployment::new(double.api.url(), &more, &[]).with_variable("PASSWORD", User::PASSWORD);
    let mut masthand = deployment.serve();
    block(node.api, "orders", true);
    deployment.await_entry("findings", &["blocks"]);

    masthand.tool("HistoryTool", json!({})).fails(401, "");
    masthand.login("analyst").tool("HistoryTool", json!({})).fails(403, "--history-roles");
    assert!(!masthand.tool("TriageTool", json!({"sampleSeconds": 0.05})).text().contains("went from unset"));
    for user in ["oncall", "admin"] {
        assert_eq!(
            masthand.login(user).tool("HistoryTool", json!({})).data()["findings"][0]["check"],
            "blocks"
        );
    }
    masthand.stop();

    // A server that starts during an outage admits guests, who must not see a secured cluster's past.
    let restarted =
        Masthand::start_with(NOWHERE, &["--data-dir", deployment.folder.path().to_str().unwrap()]);
    restarted.tool("HistoryTool", json!({})).fails(503, "Cannot tell who is calling");
}

#[test]
fn an_open_cluster_does_not_vouch_for_the_history_of_a_secured_one() {
    let node = scratch_node();
    let double = secured(node.api);
    let more = format!("[clusters.EU]\nurl = '{}'\n[clusters.EU.watch_account]\n{ACCOUNT}", double.api.url());
    let deployment = Deployment::new(node.api.url(), &more, &[]).with_variable("PASSWORD", User::PASSWORD);
    let mut masthand = deployment.serve();
    crate::support::eventually("it was sampled", || deployment.history(&["eu"])["last_sample"].is_string());
    masthand.tool("HistoryTool", json!({})).ok();
    masthand.tool("HistoryTool", json!({"cluster": "eu"})).fails(401, "");
    masthand.login("analyst").tool("HistoryTool", json!({"cluster": "eu"})).fails(403, "--history-roles");
    masthand.login("admin").tool("HistoryTool", json!({"cluster": "eu"})).ok();
}

#[test]
fn a_watcher_without_an_account_says_that_it_is_shut_out() {
    let (node, hook) = (scratch_node(), Hook::start());
    let double = secured(node.api);
    let deployment = Deployment::new(double.api.url(), "", &[("webhook", &hook.url)]);
    let _masthand = deployment.serve();
    assert_eq!(hook.await_event("opened", "watcher")["finding"]["severity"], "critical");
}

#[test]
fn a_read_key_sees_the_history_only_if_its_role_is_named() {
    let key = "a key of sixteen letters or more";
    for (roles, status) in [("[]", 403), ("['read']", 200)] {
        let more = format!(
            "history_roles = {roles}\n[[api_keys]]\nname = 'a'\nrole = 'read'\nkey = {{ env = 'KEY' }}"
        );
        let deployment = Deployment::new(NOWHERE, &more, &[]).with_variable("KEY", key);
        let mut masthand = deployment.serve();
        masthand.api = masthand.api.with_login("a", key);
        assert_eq!(masthand.tool("HistoryTool", json!({})).0.status, status);
    }
}
