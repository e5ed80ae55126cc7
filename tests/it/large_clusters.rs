//! A large cluster is read once for everyone who looks, and only as far as it has changed.

use devcluster::crowd::{Crowd, Size};
use devcluster::double::{Double, Security, Setup, User};
use serde_json::{Value, json};

use crate::support::{Deployment, Hook, Masthand, block, create, eventually, scratch_node};

const SAMPLE: &str = "level=shards&groups";

fn patient_triage(masthand: &Masthand) -> Value {
    masthand.tool("TriageTool", json!({"timeoutSeconds": 100})).data()
}

#[test]
fn thousands_of_live_indexes_are_ok_and_four_people_share_one_read() {
    let node = scratch_node();
    let crowd = Crowd::start(node.api, Size { nodes: 20, indexes: 2100, are_all_live: true }).unwrap();
    let masthand = Masthand::start(crowd.api.url());
    let reports = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(|| patient_triage(&masthand))).map(|one| one.join().unwrap())
    });
    for report in &reports {
        assert_eq!(report["status"], "ok", "{report}");
    }
    assert_eq!(reports.iter().filter(|report| report["age_millis"].is_u64()).count(), 3);
    assert_eq!(crowd.take_cost().count(SAMPLE), 2);
}

#[test]
fn a_read_is_shared_only_with_the_same_rights() {
    let node = scratch_node();
    let crowd = Crowd::start(node.api, Size { nodes: 10, indexes: 600, are_all_live: false }).unwrap();
    let user = |name, roles| User { name, roles, backend_roles: &[] };
    let users = vec![
        user("ada", &["all_access"]),
        user("bo", &["all_access"]),
        user("cy", &["all_access", "masked"]),
        user("guest", &["own_index"]),
    ];
    let double =
        Double::start(crowd.api.url(), Setup::secured(Security { users, ..Security::default() })).unwrap();
    let mut masthand = Masthand::start(double.api.url());
    assert!(patient_triage(masthand.login("ada"))["age_millis"].is_null());
    assert!(patient_triage(masthand.login("bo"))["remarks"][0].as_str().unwrap().contains("same rights"));
    assert!(patient_triage(masthand.login("cy"))["age_millis"].is_null());
    let refused = patient_triage(masthand.login("guest"));
    assert!(refused["age_millis"].is_null() && refused["status"] == "unknown", "{refused}");
}

#[test]
fn callers_get_the_watchers_sample_with_its_age() {
    let node = scratch_node();
    let crowd = Crowd::start(node.api, Size { nodes: 10, indexes: 600, are_all_live: false }).unwrap();
    let deployment =
        Deployment::new(crowd.api.url(), "watch_timeout = '100s'", &[]).with_variable("MASTHAND_WATCH", "1h");
    let masthand = Masthand::spawn(&mut deployment.command("serve"));
    eventually("the sample was taken", || crowd.take_cost().count("search_backpressure/search") > 0);
    let report = masthand.tool("TriageTool", json!({})).data();
    assert!(
        report["status"] == "ok" && report["remarks"][0].as_str().unwrap().contains("by the watcher"),
        "{report}"
    );
    for page in ["indexes", "shards"] {
        assert!(
            masthand
                .api
                .send("GET", &format!("_masthand/{page}"), &Value::Null)
                .unwrap()
                .text
                .contains("app0-")
        );
    }
    assert_eq!(crowd.take_cost().count(SAMPLE), 0);
}

#[test]
fn the_watcher_reads_again_only_what_may_have_changed() {
    let (node, hook) = (scratch_node(), Hook::start());
    for number in 1..=5 {
        let settings = json!({"settings": {"number_of_replicas": 0, "number_of_shards": if number < 5 { 10 } else { 1 }}});
        node.api.ok("PUT", &format!("logs-00000{number}"), &settings).unwrap();
    }
    create(node.api, "orders");
    node.api
        .ok("PUT", "_snapshot/backups", &json!({"type": "fs", "settings": {"location": "carried"}}))
        .unwrap();
    node.call("PUT", "_snapshot/backups/nightly?wait_for_completion");
    let double = Double::start(node.api.url(), Setup::default()).unwrap();
    // With this limit, 40 idle shards are worth leaving out.
    let deployment = Deployment::new(double.api.url(), "max_reply_size = '300KB'", &[("webhook", &hook.url)]);
    let _masthand = deployment.serve();
    let asked_in_three_samples = || {
        double.take_seen();
        deployment.await_samples(3);
        Vec::from_iter(double.take_seen().into_iter().map(|seen| seen.uri)).join("\n")
    };
    let costly = [
        "nodes,blocks,routing_table",
        "/_mapping",
        "/_settings/",
        "/backups/nightly?",
        "/_resolve",
        "include_all=true&level=shards",
    ];
    // The first samples read everything, and so does one in each ten minutes.
    let is_light = |asked: &str| {
        asked.contains("/logs-000005,orders/_stats") && costly.iter().all(|words| !asked.contains(words))
    };
    let mut asked = asked_in_three_samples();
    for _ in 0..4 {
        if !is_light(&asked) {
            asked = asked_in_three_samples();
        }
    }
    assert!(is_light(&asked), "{asked}");

    // One search of an idle index, or one refused delete, is enough to have every shard read.
    for (method, uri) in [("GET", "logs-000002/_search"), ("DELETE", "orders/_doc/absent")] {
        double.take_seen();
        node.api.send(method, uri, &Value::Null).unwrap();
        deployment.await_samples(3);
        let is_whole =
            double.take_seen().iter().any(|seen| seen.uri.contains("include_all=true&level=shards"));
        assert!(is_whole, "{uri}");
    }

    node.api.load((0..5).map(|_| json!({"_index": "logs-000001", "_source": {}}))).unwrap();
    eventually("an idle index that woke up was counted", || {
        let history = deployment.run(&["run", "HistoryTool", "stream=logs-*"]).out;
        history.replace([' ', '\n'], "").contains(r#""visible_documents":5.0"#)
    });
    block(node.api, "orders", true);
    hook.await_event("opened", "blocks");
    assert_eq!(hook.messages().len(), 1);
}
