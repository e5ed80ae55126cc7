//! Mutes, maintenance and reloads of a server that keeps running.

use devcluster::Api;
use devcluster::Certificates;
use serde_json::{Value, json};

use super::{Deployment, Hook, block, create};
use crate::support::{Masthand, NOWHERE, Printed, Settings, eventually, scratch_node};

#[test]
fn a_mute_reaches_the_watcher_expires_and_is_in_the_history_and_the_export() {
    let (node, hook) = (scratch_node(), Hook::start());
    create(node.api, "orders");
    let deployment =
        Deployment::new(node.api.url(), "", &[("webhook", &hook.url)]).with_variable("USER", "ada");
    let _masthand = deployment.serve();

    let set = deployment.run(&["mute", "Blocks", "ord*", "--for", "2H", "--reason", "a migration"]);
    assert!(set.code == 0 && set.err.is_empty(), "{set:?}");
    deployment.await_samples(2);
    block(node.api, "orders", true);
    let muted = deployment.await_entry("findings", &["a migration"]);
    deployment.await_samples(3);
    assert_eq!((hook.messages().len(), deployment.run(&["triage"]).code), (0, 0));
    assert!(deployment.run(&["mute", "--list"]).out.contains("by ada: a migration"));
    assert!(deployment.run(&["export"]).out.contains("a migration"));

    assert_eq!(deployment.run(&["unmute", set.out.split(' ').nth(1).unwrap()]).code, 0);
    hook.await_event("opened", "blocks");
    assert_eq!(deployment.run(&["mute", muted["incident"].as_str().unwrap(), "--for", "5s"]).code, 0);
    assert!(hook.await_event("changed", "blocks")["caveat"].as_str().unwrap().contains("muted"));
    for words in ["ada began a mute of blocks on ord*", "ada ended the mute", "expired"] {
        deployment.await_entry("changes", &[words]);
    }

    for (words, code, message) in [
        (&["mute", "blocs", "--for", "1h"][..], 2, "Did you mean [blocks]"),
        (&["mute", "blocks", "--for", "2"], 2, "such as 30d"),
        (&["mute", "0123456789ab", "--for", "1h"], 1, "no open finding"),
        (&["maintenance", "--for", "1h", "--node", "node-2"], 2, "Did you mean [node-1]"),
        (&["unmute", "maintenance"], 1, "no stored mute"),
    ] {
        let printed = deployment.run(words);
        assert!(printed.code == code && printed.err.contains(message), "{printed:?}");
    }
}

#[test]
fn admins_mute_through_any_replica() {
    let (node, hook) = (scratch_node(), Hook::start());
    let key = |name| format!("[[api_keys]]\nname = '{name}'\nrole = '{name}'\nkey = {{ env = '{name}' }}\n");
    let settings = format!("store = '{}'\n{}{}", node.api.url(), key("admin"), key("read"));
    let deployment = Deployment::new(node.api.url(), &settings, &[("webhook", &hook.url)])
        .with_variable("admin", "a-long-key-for-an-admin")
        .with_variable("read", "a-long-key-for-a-reader");
    let (_watching, other) = (deployment.serve(), deployment.serve());
    let (admin, reader) = (
        other.api.with_login("", "a-long-key-for-an-admin"),
        other.api.with_login("", "a-long-key-for-a-reader"),
    );
    let post_form = |api: &Api, form: &'static str| {
        Api::finish(api.request("POST", "_masthand/mutes", &Value::Null).unwrap().body(form)).unwrap()
    };

    let window = json!({"maintenance": true, "for": "30m"});
    assert_eq!(reader.send("POST", "_masthand/api/mutes", &window).unwrap().status, 403);
    assert_eq!(post_form(&reader, "maintenance=true&for=30m").status, 403);
    let set = admin.ok("POST", "_masthand/api/mutes", &window).unwrap();
    assert_eq!(admin.ok("GET", "_masthand/api/mutes", &Value::Null).unwrap()["mutes"][0]["by"], "key:admin");
    assert!(
        post_form(&admin, "check=alerts&subject=&for=1h&reason=%3Cb%3E")
            .text
            .contains("by key:admin: &lt;b&gt;")
    );
    deployment.await_samples(2);

    node.call("PUT", "yellow");
    deployment.await_entry("findings", &["too few nodes", "maintenance"]);
    create(node.api, "orders");
    block(node.api, "orders", true);
    hook.await_event("opened", "blocks");
    assert!(hook.events_of("unassigned_shards").is_empty());
    admin
        .ok("DELETE", &format!("_masthand/api/mutes/{}", set["id"].as_str().unwrap()), &Value::Null)
        .unwrap();
    hook.await_event("opened", "unassigned_shards");
}

fn reload(masthand: &Masthand, outcome: &str) {
    masthand.process.hang_up().unwrap();
    let log = masthand.log.lock().unwrap();
    eventually(outcome, || log.try_iter().any(|line| line.contains(outcome)));
}

#[test]
fn sighup_reloads_and_keeps_what_works_if_the_new_settings_are_broken() {
    let (node, hook, folder) = (scratch_node(), Hook::start(), tempfile::tempdir().unwrap());
    create(node.api, "orders");
    block(node.api, "orders", true);
    let [old, new] = [(); 2].map(|()| Certificates::generate().unwrap());
    let base = |certificates: &Certificates| {
        let (certificate, key) = (certificates.file("server.pem"), certificates.file("server.key"));
        format!("agents = {:?}\ntls_cert = {certificate:?}\ntls_key = {key:?}", folder.path())
    };
    let deployment = Deployment::new(node.api.url(), &base(&old), &[]).with_variable("HOOK0", &hook.url);
    let mut masthand = deployment.serve();
    let rewrite = |more: &str| {
        let other =
            Deployment::new(node.api.url(), &format!("{}\n{more}", base(&new)), &[("webhook", &hook.url)]);
        std::fs::copy(other.settings.path(), deployment.settings.path()).unwrap();
    };

    let runbook = super::status_runbook(&folder);
    rewrite(&format!("{}\n[[mute]]\ncheck = 'blocks'\nreason = 'known'", runbook.lines().last().unwrap()));
    create(node.api, "status");
    node.api.ok("PUT", "status/_doc/1", &json!({"text": "broken"})).unwrap();
    reload(&masthand, "reloaded");
    hook.await_event("opened", "runbooks");
    masthand.api = masthand.api.trusting(&new.file("ca.pem")).unwrap();
    assert!(masthand.execute("status", json!({})).0.text.contains("broken"));

    rewrite("[[mute]]\ncheck = 'nothing'\nreason = 'known'");
    reload(&masthand, "stay in force");
    assert_eq!(masthand.tool("TriageTool", json!({})).data()["muted"][0]["reason"], "known");
    assert!(hook.events_of("blocks").is_empty());
}

#[test]
fn a_length_of_time_in_the_file_points_to_the_command() {
    let settings = Settings::new(&format!(
        "cluster = '{NOWHERE}'\n[[mute]]\ncheck = 'disk'\nreason = 'known'\nexpires = '2h'"
    ));
    assert!(
        Printed::by(&mut settings.command("triage")).err.contains("masthand mute CHECK SUBJECT --for 2h")
    );
}
