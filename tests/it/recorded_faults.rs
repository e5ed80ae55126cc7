//! Holds the double to recordings of failing monitors and lifecycle policies. See `recordings.rs`.

use devcluster::Api;
use devcluster::double::{Double, Security, Setup, User};
use devcluster::sample::indexes::{LIFECYCLE, MONITORS};
use serde_json::{Value, json};

use crate::recordings::read_json;
use crate::support::*;

/// One file of recorded exchanges.
pub struct Recording(Vec<Value>);

impl Recording {
    pub fn read(name: &str) -> Self {
        Self(read_json(name).as_array().unwrap().clone())
    }

    /// Returns the exchanges whose description has these words.
    fn all(&self, words: &str) -> Vec<&Value> {
        let is_about = |exchange: &&Value| exchange["about"].as_str().unwrap().contains(words);
        let exchanges: Vec<_> = self.0.iter().filter(is_about).collect();
        assert!(!exchanges.is_empty(), "no recording is about: {words}");
        exchanges
    }

    /// Returns the reply of the first exchange whose description has these words.
    pub fn reply(&self, words: &str) -> &Value {
        &self.all(words)[0]["reply"]
    }

    /// Sends the matching requests to the double, and requires the same status and the same `essence`.
    fn replay(&self, api: &Api, words: &str, essence: impl Fn(&Value) -> Value) {
        for exchange in self.all(words) {
            let request = &exchange["request"];
            let api = match exchange["user"].as_str().and_then(|user| user.split(' ').next()) {
                Some(name) => api.with_login(name, User::PASSWORD),
                None => api.clone(),
            };
            let reply = api
                .send(request["method"].as_str().unwrap(), request["uri"].as_str().unwrap(), &request["body"])
                .unwrap();
            assert_eq!(
                (&json!(reply.status), essence(&reply.json())),
                (&exchange["status"], essence(&exchange["reply"])),
                "{}",
                exchange["about"]
            );
        }
    }
}

fn refusal(reply: &Value) -> Value {
    let action = reply["error"]["reason"].as_str().and_then(|reason| reason.split(" and User").next());
    json!([reply["error"]["type"], action])
}

fn secured(node: &Scratch, system_index_permissions: bool) -> Double {
    let user = |name, roles| User { name, roles, backend_roles: &[] };
    let users = vec![
        user("admin", &["all_access"]),
        user("sysadm", &["all_access", "system:admin/system_index"]),
        user("readernb", &["alerting_read_access", "anomaly_read_access"]),
        user("mon", &["cluster_monitor"]),
        user("dry", &["cluster:admin/opendistro/alerting/monitor/execute"]),
        user("smr", &["snapshot_management_read_access"]),
        user("ismr", &["cluster:admin/opendistro/ism/managedindex/retry"]),
    ];
    let security = Security { users, system_index_permissions, ..Security::default() };
    Double::start(node.api.url(), Setup::secured(security)).unwrap()
}

/// Recreates the recorded monitors, and the indexes that they search.
pub fn load_monitors(node: &Scratch, faults: &Recording) {
    for (index, host_type) in [("app", "keyword"), ("remap", "text")] {
        let mappings = json!({"properties": {"host": {"type": host_type}}});
        node.api
            .ok("PUT", index, &json!({"settings": {"number_of_replicas": 0}, "mappings": mappings}))
            .unwrap();
        node.api.load([json!({"_index": index, "_source": {"host": "web-1"}})]).unwrap();
    }
    let stored =
        |id: &Value, kind: &str, job: &Value| json!({"_index": MONITORS, "_id": id, "_source": {kind: job}});
    let mut documents = Vec::new();
    for exchange in faults.all(": the monitor") {
        let reply = &exchange["reply"];
        if let Some(monitor) = reply.get("monitor") {
            documents.push(stored(&reply["_id"], "monitor", monitor));
        }
    }
    // The monitor whose index was deleted is recorded only by its runs. It is the healthy one on another index.
    let mut orphan =
        faults.reply("Healthy bucket monitor that does not trigger: the monitor")["monitor"].clone();
    orphan["name"] = "bucket index gone".into();
    orphan["inputs"][0]["search"]["indices"] = json!(["gone-b"]);
    documents.push(stored(&json!("dBzvs6IByIccS5_NW9gS"), "monitor", &orphan));
    let workflow = faults.reply("the workflow (name and schedule)");
    documents.push(stored(&workflow["_id"], "workflow", &workflow["workflow"]));
    let metadata = &faults.reply("has a later execution than the last error")["hits"]["hits"][0];
    documents.push(stored(&metadata["_id"], "workflow_metadata", &metadata["_source"]["workflow_metadata"]));
    node.create(MONITORS, documents);
}

#[test]
#[ignore = "needs the recordings"]
fn the_double_runs_monitors_as_recorded() {
    let node = scratch_node();
    let faults = Recording::read("monitoring-faults.json");
    load_monitors(&node, &faults);
    let double = Double::start(node.api.url(), Setup::plugins()).unwrap();
    let errors = |reply: &Value| {
        let triggers = reply["trigger_results"].as_object().into_iter().flat_map(|all| all.values());
        let trigger_errors: Vec<_> = triggers.map(|trigger| &trigger["error"]).collect();
        json!([reply["error"], reply["input_results"]["error"], trigger_errors])
    };
    for words in
        ["as text): dry run", "parameter): dry run", "deleted): dry run", "trigger: dry run", "cut down"]
    {
        faults.replay(&double.api, words, errors);
    }
    faults.replay(&double.api, "field capabilities of the monitor's", Value::clone);
    faults.replay(&double.api, "that metadata through the monitor search route", |reply| {
        reply["hits"]["total"].clone()
    });
    // The plugin's two records of one run are a few milliseconds apart.
    faults.replay(&double.api, "the workflow's last run in the stats", |reply| {
        let jobs = &reply["nodes"].as_object().unwrap().values().next().unwrap()["jobs_info"];
        json!(jobs["iRzvs6IByIccS5_NXtjq"]["last_execution_time"].as_i64().unwrap() / 1000)
    });

    let double = secured(&node, false);
    for index in [
        ".opensearch-alerting-config-lock",
        ".opensearch-alerting-finding-history-2026.12.26-1",
        ".opensearch-alerting-queries-000001",
    ] {
        node.call("PUT", index);
    }
    for words in [
        "With Security: dry run",
        "With Security: Alerting stats",
        "Certificates as admin",
        "Certificates as a reader",
        "One node: number_of_replicas on a plugin's",
        "One node: auto_expand_replicas",
        "One node: a system index and an ordinary one",
        "One node: a pattern",
    ] {
        faults.replay(&double.api, words, refusal);
    }
    faults.replay(&secured(&node, true).api, "system_indices.permission.enabled on", refusal);
}

/// Stores the recorded cluster's policies and managed indexes.
pub fn load_lifecycle(node: &Scratch, lifecycle: &Recording) {
    let stored = |id: &str, kind: &str, document: &Value| json!({"_index": LIFECYCLE, "_id": id, "_source": {kind: document}});
    let mut documents = Vec::new();
    for (index, managed) in lifecycle.reply("explain of everything").as_object().unwrap() {
        if managed.is_object() {
            documents.push(stored(index, "managed_index", managed));
        }
    }
    for (words, kind) in [("Seven policies", "policy"), ("two enabled, one stopped", "sm_policy")] {
        for listed in lifecycle.reply(words)["policies"].as_array().unwrap() {
            documents.push(stored(listed["_id"].as_str().unwrap(), kind, &listed[kind]));
        }
    }
    for (position, metadata) in
        lifecycle.reply("Stalled: each policy")["policies"].as_array().unwrap().iter().enumerate()
    {
        documents.push(stored(&format!("metadata-{position}"), "sm_metadata", metadata));
    }
    node.create(LIFECYCLE, documents);
}

#[test]
#[ignore = "needs the recordings"]
fn the_double_manages_indexes_as_recorded() {
    let node = scratch_node();
    let lifecycle = Recording::read("lifecycle-routes.json");
    let double = Double::start(node.api.url(), Setup::plugins()).unwrap();
    let api = &double.api;
    for route in ["_ism/explain", "_ism/policies", "_sm/policies", "_sm/policies/*/_explain"] {
        let uri = format!("/_plugins/{route}");
        let exchanges = lifecycle.all("New cluster");
        let exchange = exchanges.iter().find(|exchange| exchange["request"]["uri"] == uri).unwrap();
        let reply = api.send("GET", &uri, &Value::Null).unwrap();
        assert_eq!((&json!(reply.status), &reply.json()), (&exchange["status"], &exchange["reply"]), "{uri}");
    }

    load_lifecycle(&node, &lifecycle);
    for words in
        ["explain of everything", "size=0 gives", "Stalled: each policy", "Attaching a policy that does not"]
    {
        lifecycle.replay(api, words, Value::clone);
    }
    lifecycle.replay(api, "size above 10000", refusal);
    for words in ["Seven policies", "second page of two", "two enabled, one stopped"] {
        lifecycle.replay(api, words, |reply| {
            let ids: Vec<_> =
                reply["policies"].as_array().unwrap().iter().map(|policy| &policy["_id"]).collect();
            json!([ids, reply["total_policies"]])
        });
    }

    let outcome = |reply: &Value| {
        json!([reply["updated_indices"], reply["failures"], reply["failed_indices"][0]["reason"]])
    };
    let is_as_recorded = |index: &str, words: &str| {
        let progress = |managed: &Value| {
            json!([
                managed["enabled"],
                managed["action"]["failed"],
                managed["step"]["step_status"],
                managed["info"]["message"]
            ])
        };
        let explained = api.ok("GET", "_plugins/_ism/explain", &Value::Null).unwrap();
        assert_eq!(progress(&explained[index]), progress(&lifecycle.reply(words)[index]), "{words}");
    };
    let set = |index: &str, name: &str, value: Value| {
        let setting = format!("index.plugins.index_state_management.{name}");
        api.ok("PUT", &format!("{index}/_settings"), &json!({setting: value})).unwrap();
    };
    api.ok("PUT", "quick-000001", &json!({"aliases": {"quick": {"is_write_index": true}}})).unwrap();
    set("quick-000001", "rollover_alias", "quick".into());
    set("quick-d-000001", "rollover_skip", true.into());
    for words in [
        "Retry of an index that",
        "Retry of an unmanaged",
        "Retry after",
        "Retry without",
        "Attaching the policy",
    ] {
        lifecycle.replay(api, words, outcome);
    }
    api.ok("POST", "_plugins/_ism/retry/quick-d-000001", &Value::Null).unwrap();
    is_as_recorded("quick-000001", "Right after that retry");
    double.run_lifecycle().unwrap();
    is_as_recorded("quick-000001", "after the repair and the retry");
    is_as_recorded("quick-b-000001", "after a retry without repair");
    is_as_recorded("quick-d-000001", "after rollover_skip was set");
    let off = json!({"persistent": {"plugins.index_state_management.enabled": false}});
    api.ok("PUT", "_cluster/settings", &off).unwrap();
    is_as_recorded("logs-000002", "an index that is due to roll over");

    let double = secured(&node, false);
    for words in [
        "explain as admin",
        "explain without ISM rights",
        "retry with the retry",
        "Security: snapshot policies",
    ] {
        lifecycle.replay(&double.api, words, refusal);
    }
}

#[test]
#[ignore = "needs the recordings"]
fn the_double_refuses_field_capabilities_and_system_indexes_as_recorded() {
    let node = scratch_node().with_sample();
    node.api.ok("PUT", "app", &json!({"mappings": {"properties": {"host": {"type": "keyword"}}}})).unwrap();
    let user = |name, roles| User { name, roles, backend_roles: &[] };
    let users = vec![
        user("admin", &["all_access"]),
        user("fields", &["indices:data/read/field_caps"]),
        user(
            "sysplug",
            &[
                "anomaly_read_access",
                "system:admin/system_index on .opendistro-anomaly-results*",
                "system:admin/system_index on .opendistro-anomaly-detectors",
            ],
        ),
    ];
    let security = Security { users, system_index_permissions: true, ..Security::default() };
    let double = Double::start(node.api.url(), Setup::secured(security)).unwrap();
    let replay = |user: &str, exchange: &Value| {
        let request = &exchange["request"];
        let (method, path) = (request["method"].as_str().unwrap(), request["path"].as_str().unwrap());
        let reply = double.api.with_login(user, User::PASSWORD).send(method, path, &request["body"]).unwrap();
        assert_eq!(json!(reply.status), exchange["status"], "{path}");
        reply.json()
    };
    let field_caps = read_json("plugin-faults/field-caps-with-the-documented-role.json");
    assert_eq!(replay("fields", &field_caps["documented_role"]), field_caps["documented_role"]["reply"]);
    assert_eq!(
        replay("admin", &field_caps["admin"])["fields"]["host"],
        field_caps["admin"]["reply"]["fields"]["host"]
    );
    for (user, file) in [("admin", "cluster-state"), ("sysplug", "detector-tasks")] {
        let exchange = read_json(&format!("plugin-faults/system-index-permission-{file}.json"));
        assert_eq!(refusal(&replay(user, &exchange)), refusal(&exchange["reply"]));
    }
}
