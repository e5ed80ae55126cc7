//! Checks against recordings of the real plugins. The recordings are not part of this repository:
//! `RECORDINGS=<folder> cargo test --test it recordings -- --ignored` runs them.

use std::path::PathBuf;

use devcluster::double::{Double, Setup};
use devcluster::sample::indexes::LIVE_ALERTS;
use devcluster::{Reply, scenario};
use serde_json::{Value, json};

use crate::support::*;

const SCHEDULING: &str = "plugins.scheduled_jobs.enabled";

fn folder() -> PathBuf {
    std::env::var_os("RECORDINGS").expect("RECORDINGS names the folder of recordings").into()
}

fn read(name: &str) -> String {
    std::fs::read_to_string(folder().join(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}

pub fn read_json(name: &str) -> Value {
    serde_json::from_str(&read(name)).unwrap()
}

fn lines(name: &str) -> Vec<Value> {
    read(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Recreates the recorded cluster's indexes, under their real mappings.
fn load(node: &Scratch) {
    let documents = ["alerts", "monitors", "detectors", "anomaly-results"]
        .map(|kind| (kind, lines(&format!("{kind}.ndjson"))));
    for (name, index) in read_json("indexes.json").as_object().unwrap() {
        let Some((kind, _)) =
            documents.iter().find(|(_, all)| all.iter().any(|document| document["_index"] == **name))
        else {
            continue;
        };
        let own = index["mapping"].get("properties").map(|_| index["mapping"].clone());
        let mappings = own.unwrap_or_else(|| read_json(&format!("../mappings/{kind}.json")));
        let settings =
            json!({"number_of_replicas": 0, "hidden": index["settings"]["index.hidden"] == "true"});
        node.api
            .ok(
                "PUT",
                name,
                &json!({"settings": settings, "mappings": mappings, "aliases": index["aliases"]}),
            )
            .unwrap();
    }
    node.api.load(documents.into_iter().flat_map(|(_, all)| all)).unwrap();
}

#[test]
#[ignore = "needs the recordings"]
fn every_real_alert_prints_as_upstream_prints_it() {
    let node = scratch_node();
    load(&node);
    let (alerts, printed) = (lines("alerts.ndjson"), lines("alerts-printed.ndjson"));
    assert_eq!(alerts.len(), printed.len());
    both_ways(node.api, |masthand| {
        for expected in &printed {
            let state =
                &alerts.iter().find(|alert| alert["_id"] == expected["_id"]).unwrap()["_source"]["state"];
            let text = masthand
                .tool("SearchAlertsTool", json!({"alertIds": [expected["_id"]], "alertState": state}))
                .text();
            // 3.5 prints two fields that the specification lacks.
            let alert = expected["printed"]
                .as_str()
                .unwrap()
                .replace(", user_requested_tenant_access=null", "")
                .replace(", clusters=null", "");
            assert_eq!(text, format!("Alerts=[{alert}]TotalAlerts=1"));
        }
    });
    println!("{} alerts print as recorded, with and without the plugin", printed.len());
}

#[test]
#[ignore = "needs the recordings"]
fn every_real_anomaly_is_listed_once_with_its_features() {
    let node = scratch_node();
    load(&node);
    let is_anomaly = |result: &&Value| {
        result["_source"]["anomaly_grade"].as_f64() > Some(0.0)
            && !result["_index"].as_str().unwrap().contains("_flattened_")
    };
    let expected = lines("anomaly-results.ndjson").iter().filter(is_anomaly).count();
    both_ways(node.api, |masthand| {
        let answer = masthand.anomalies(json!({"size": 1000})).data();
        let anomalies = answer["anomalies"].as_array().unwrap();
        assert_eq!((&answer["total"], anomalies.len()), (&json!(expected), expected));
        assert!(anomalies.iter().all(|anomaly| anomaly["features"][0]["actual"].is_number()
            && anomaly["features"][0]["expected"].is_number()));
    });
    println!("{expected} anomalies are listed, with and without the plugin");
}

/// Whether an exchange uses a route in a way that masthand does.
fn is_used(exchange: &Value) -> bool {
    let uri = exchange["request"]["uri"].as_str().unwrap();
    let (path, query) = uri.split_once('?').unwrap_or((uri, ""));
    let segments: Vec<_> = path.split('/').skip(1).collect();
    let route = matches!(
        segments[..],
        ["_plugins", "_alerting", "stats"]
            | ["_plugins", "_alerting", "monitors", _]
            | ["_plugins", "_anomaly_detection", "detectors", _]
            | ["_plugins", "_anomaly_detection", "detectors", "results" | "tasks", "_search"]
    );
    route && !["filter_path", "task=", "only_query", "missing="].iter().any(|option| query.contains(option))
}

/// The parts of a reply that masthand reads.
fn essence(status: u64, reply: &Value) -> Value {
    let each = |items: &Value, part: &dyn Fn(&Value) -> Value| {
        items.as_array().into_iter().flatten().map(part).collect::<Vec<_>>()
    };
    if status != 200 {
        // A 400 is the node's own, and masthand reads only its status.
        let cause = (status != 400 && status != 405).then(|| &reply["error"]["type"]);
        return json!({"status": status, "cause": cause});
    }
    let has_jobs = |node: &Value| {
        node["jobs_info"]
            .as_object()
            .is_some_and(|jobs| jobs.values().any(|job| job["running_on_time"] == true))
    };
    json!({
        "scheduler": [reply[SCHEDULING], reply["nodes"].as_object().map(|nodes| nodes.values().any(has_jobs))],
        "alerts": reply["alerts"],
        "totalAlerts": reply["totalAlerts"],
        "name": [reply["monitor"]["name"], reply["anomaly_detector"]["name"]],
        "shards": [reply["_shards"]["total"], reply["_shards"]["successful"]],
        "total": reply["hits"]["total"],
        "hits": each(&reply["hits"]["hits"], &|hit| {
            let source = &hit["_source"];
            json!([hit["_id"], hit["_version"], source["name"], source["state"], source["anomaly_grade"], source["monitor_user"]["name"]])
        }),
    })
}

/// Without a full sort the order of hits depends on how the index was written.
fn in_any_order(mut essence: Value) -> Value {
    for list in ["alerts", "hits"] {
        if let Some(items) = essence.get_mut(list).and_then(Value::as_array_mut) {
            items.sort_by_key(|item| item.get("id").unwrap_or(&item[0]).to_string());
        }
    }
    essence
}

#[test]
#[ignore = "needs the recordings"]
fn the_double_answers_as_the_real_plugins_did() {
    let node = scratch_node();
    let double = Double::start(node.api.url(), Setup::plugins()).unwrap();
    let recorded = [read_json("alerting-routes.json"), read_json("anomaly-routes.json")];
    let exchanges: Vec<_> = recorded
        .iter()
        .flat_map(|all| all.as_array().unwrap())
        .filter(|exchange| is_used(exchange))
        .collect();
    let about = |exchange: &Value| exchange["about"].as_str().unwrap().to_owned();
    let (mut held, mut differences) = (0, Vec::new());
    let mut replay = |wanted: &dyn Fn(&str) -> bool| {
        let before = held;
        for exchange in exchanges.iter().filter(|exchange| wanted(&about(exchange))) {
            let request = &exchange["request"];
            let reply: Reply = double
                .api
                .send(request["method"].as_str().unwrap(), request["uri"].as_str().unwrap(), &request["body"])
                .unwrap();
            let real = in_any_order(essence(exchange["status"].as_u64().unwrap(), &exchange["reply"]));
            let doubled = in_any_order(essence(reply.status.into(), &reply.json()));
            if real != doubled {
                differences.push(format!("{}\n  real:   {real}\n  double: {doubled}", about(exchange)));
            }
            held += 1;
        }
        assert!(held > before, "a phase matched no recording");
    };

    replay(&|about| about.starts_with("New cluster"));
    load(&node);
    // The recorded results are a sample, which holds every graded result but few of the others.
    let needs_every_result = ["every stored result", "holds an error", "not a bool", "GET with a body"];
    replay(&|about| {
        !["New cluster", "Earlier", "Later", "Scheduler health"]
            .iter()
            .chain(&needs_every_result)
            .any(|words| about.contains(words))
    });
    replay(&|about| about.ends_with("monitors are being run"));
    double.api.ok("PUT", "_cluster/settings", &json!({"persistent": {SCHEDULING: false}})).unwrap();
    replay(&|about| about.ends_with("so no monitor runs"));
    let results = ".opendistro-anomaly-results-history-2026.12.25-1";
    node.call("POST", &format!("{LIVE_ALERTS},{results}/_close"));
    replay(&|about| about.contains("index is closed"));
    node.lose_shard(LIVE_ALERTS);
    node.lose_shard(results);
    replay(&|about| about.contains("index is lost"));

    assert!(differences.is_empty(), "{} of {held} differ:\n{}", differences.len(), differences.join("\n"));
    println!("the double matches {held} recorded exchanges");
}

#[test]
#[ignore = "needs the recordings"]
fn ml_commons_replies_match_or_differ_on_purpose() {
    let node = scratch_node();
    let masthand = Masthand::start(node.api.url());
    let marks = scenario::Marks::load(&crate::scenarios::folder().join("recorded/marks.yaml")).unwrap();
    let mut files = scenario::files_in(&folder().join("ml-commons")).unwrap();
    files.extend(scenario::files_in(&folder().join("ml-commons-more")).unwrap());
    // It needs a server on which nothing has happened yet.
    files.sort_by_key(|file| !file.ends_with("fresh-cluster.json"));
    let mut report = scenario::Report::default();
    for file in files {
        let mut scenarios = scenario::load(&file).unwrap();
        marks.apply(&file, &mut scenarios).unwrap();
        report.run(&masthand.api, &file, &scenarios, scenario::Subject::MasthandAgainstRecording).unwrap();
    }
    println!("{report}");
    assert!(report.passed());
}
