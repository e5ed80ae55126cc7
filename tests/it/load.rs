//! Which index and which client: `masthand indexes`, `masthand top`, and the findings that name a client.

use std::sync::atomic::{AtomicBool, Ordering};

use devcluster::Api;
use devcluster::double::{Double, Setup};
use serde_json::{Value, json};

use crate::support::{Deployment, Masthand, NOWHERE, StopOnDrop, create, eventually, scratch_node};

fn names(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|item| item["name"].as_str().unwrap()).collect()
}

#[test]
fn streams_are_listed_with_their_indexes_sorted_and_searched() {
    let node = scratch_node();
    for (index, documents) in [("logs-000001", 3), ("logs-000002", 4), ("logs-000003", 5), ("orders", 20)] {
        create(node.api, index);
        node.api.load((0..documents).map(|_| json!({"_index": index, "_source": {}}))).unwrap();
    }
    node.call("PUT", "orders/_alias/Shop");
    node.api
        .ok("PUT", "_snapshot/backups", &json!({"type": "fs", "settings": {"location": "listed"}}))
        .unwrap();
    node.api
        .ok("PUT", "_snapshot/backups/nightly?wait_for_completion", &json!({"indices": "orders"}))
        .unwrap();
    node.call("POST", "logs-000001/_close");
    node.call("PUT", "yellow");
    let commands = Deployment::new(node.api.url(), "", &[]);
    let list = |words: &[&str]| commands.json(0, &[&["indexes"], words].concat());

    let streams = list(&["--sort", "Documents"])["streams"].take();
    assert_eq!(names(&streams), ["orders", "logs-*", "yellow"]);
    assert_eq!(
        (&streams[0]["last_backup"]["snapshot"], &streams[1]["last_backup"]["state"]),
        (&json!("nightly"), &json!("none"))
    );
    assert_eq!(
        (&streams[1]["documents"], &streams[1]["indexes"][0]["health"]),
        (&json!(9), &json!("closed"))
    );
    assert_eq!(streams[0]["daily_growth_bytes"], streams[0]["bytes"]);
    assert_eq!(names(&list(&["--sort", "health", "-n", "1"])["streams"]), ["yellow"]);
    assert_eq!(names(&list(&["shop"])["streams"]), ["orders"]);
    assert_eq!(
        names(&list(&["LOGS-*", "--each", "--sort", "-name"])["indexes"]),
        ["logs-000003", "logs-000002", "logs-000001"]
    );
    assert!(commands.run(&["indexes"]).out.contains("3 of 3 streams."));
    assert_eq!(commands.run(&["indexes", "--sort", "colour"]).code, 2);
    for command in ["indexes", "top"] {
        let down = Deployment::new(NOWHERE, "", &[]).run(&[command]);
        assert!(down.code == 1 && down.out.is_empty() && down.err.contains("Cannot connect"), "{down:?}");
    }
}

fn keep_searching(
    cluster: &Api,
    client: &str,
    index: &str,
    query: impl Fn(usize) -> Value,
    stopped: &AtomicBool,
) {
    for number in (0..).take_while(|_| !stopped.load(Ordering::Relaxed)) {
        let request =
            cluster.request("POST", &format!("{index}/_search"), &json!({"query": query(number)})).unwrap();
        assert_eq!(Api::finish(request.header("X-Opaque-Id", client)).unwrap().status, 200);
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}

#[test]
fn top_and_triage_name_the_client_and_the_shape_and_no_value() {
    let node = scratch_node();
    for index in ["orders", "catalog"] {
        create(node.api, index);
        node.api.load((0..150).map(|_| json!({"_index": index, "_source": {"owner": "someone"}}))).unwrap();
    }
    let costly = |number| {
        let script = "long sum = 0; for (int n = 0; n < 400000; n++) { sum += Math.sqrt(n) } return sum < 0";
        json!({"bool": {"filter": {"script": {"script": script}}, "must_not": {"term": {"owner": format!("s3cret-{number}")}}}})
    };
    let (commands, masthand, stopped) =
        (Deployment::new(node.api.url(), "", &[]), Masthand::start(node.api.url()), AtomicBool::new(false));
    std::thread::scope(|scope| {
        let _stop = StopOnDrop(&stopped);
        scope.spawn(|| keep_searching(node.api, "weekly-report", "orders", costly, &stopped));
        scope.spawn(|| keep_searching(node.api, "shop", "catalog", |_| json!({"match_all": {}}), &stopped));
        eventually("top saw a costly search end", || {
            commands.json(0, &["top"])["indexes"][0]["name"] == "orders"
        });
        let top = commands.json(0, &["top"]);
        assert_eq!(
            (names(&top["clients"])[0], &top["sources"]),
            ("weekly-report", &json!(["shard_counters", "running_tasks"]))
        );
        assert!(names(&top["shapes"])[0].contains("must_not:[{term:{owner:{value:?}}}]"), "{top}");
        assert!(
            top["coverage"].to_string().contains("missed") && !top.to_string().contains("s3cret"),
            "{top}"
        );
        assert!(commands.run(&["top", "--sample", "1s"]).out.contains("weekly-report"));
        assert!(
            masthand.api.send("GET", "_masthand/top", &Value::Null).unwrap().text.contains("weekly-report")
        );
        eventually("triage named the client", || {
            masthand
                .tool("TriageTool", json!({"sampleSeconds": 2}))
                .text()
                .contains("The top client is weekly-report")
        });
    });
}

#[test]
fn top_adds_what_query_insights_has_kept() {
    let node = scratch_node();
    let double = Double::start(node.api.url(), Setup::default()).unwrap();
    let query = |source: Value| json!({"indices": ["orders"], "username": "ada", "source": source, "measurements": {"latency": {"number": 900}}});
    let search = json!({"query": {"term": {"owner": {"value": "s3cret"}}}});
    double.stage(
        "/_insights/top_queries",
        200,
        json!({"top_queries": [query(search.to_string().into()), query(search)]}),
    );
    let top = Masthand::start(double.api.url()).tool("TopTool", json!({"seconds": "0.1"})).data();
    assert_eq!(
        (names(&top["clients"]), names(&top["shapes"])),
        (vec!["ada"], vec!["{query:{term:{owner:{value:?}}}}"])
    );
    assert_eq!(
        (&top["sources"][2], &top["clients"][0]["busy_millis"]),
        (&json!("query_insights"), &json!(1800))
    );
}
