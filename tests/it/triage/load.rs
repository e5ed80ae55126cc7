//! Rejections, breakers, queues and backpressure, on nodes that are small enough to overload.

use devcluster::Node;
use serde_json::json;

use super::{Patient, Traffic};

#[test]
fn what_is_refused_now_is_a_finding_and_what_was_refused_once_is_not() {
    let settings = "thread_pool.write.size: 1\nthread_pool.write.queue_size: 1\nindices.breaker.total.use_real_memory: false\n";
    let node = Node::start_configured(settings, "256m").unwrap();
    let patient = Patient::new(&node.api);
    patient.create("orders", 0, json!({}));
    patient.call("POST", "orders/_doc?refresh=true", json!({"item": "fig"}));

    patient.under(Traffic::flood(|_| ("orders/_doc", json!({"item": "plum"}))), || {
        drop(patient.only_finding("rejections", "thread_pool.write.queue_size", "node-1"))
    });
    patient.is_healthy();
    assert!(patient.report()["remarks"][0].as_str().unwrap().contains("by write on node-1"));

    let hungry = json!({"aggs": {"items": {"terms": {"field": "item.keyword"}}}});
    patient.set("transient", json!({"indices.breaker.request.limit": "1kb"}));
    assert_eq!(node.api.send("POST", "orders/_search", &hungry).unwrap().status, 429);
    assert_eq!(
        patient.is_cured_of("breakers", "indices.breaker.request.limit=1kb", "node-1")["severity"],
        "critical"
    );
    assert!(patient.report()["remarks"].to_string().contains("of request on node-1"));

    patient.set("transient", json!({"indices.breaker.request.overhead": 1e9}));
    patient.under(Traffic::flood(|_| ("orders/_search", hungry.clone())), || {
        patient.await_findings(|findings| {
            findings
                .iter()
                .any(|finding| finding["summary"] == "The request circuit breaker is refusing requests")
        });
    });
}

#[test]
fn a_node_with_too_little_room_and_then_a_setting_that_it_no_longer_knows() {
    const FEATURE: &str = "opensearch.experimental.feature.telemetry.enabled: true
";
    let cramped = "indexing_pressure.memory.limit: 50kb
thread_pool.search.size: 1
";
    let mut node = Node::start_configured(&format!("{cramped}{FEATURE}"), "256m").unwrap();
    let api = node.api.clone();
    let patient = Patient::new(&api).watching(1.0);
    patient.create("orders", 0, json!({}));
    api.load((0..100).map(|_| json!({"_index": "orders", "_source": {}}))).unwrap();

    patient.under(Traffic::steady(|_| ("orders/_doc", json!({"text": "x".repeat(60_000)}))), || {
        patient.finding("backpressure", "indexing_pressure.memory.limit=50kb");
    });
    patient.under(Traffic::flood(|_| ("orders/_search", super::costly_query())), || {
        patient.finding("queues", "The search queue stays filled");
    });

    patient.set("persistent", json!({"telemetry.tracer.enabled": false}));
    node.kill();
    for (file, old, new) in [("opensearch.yml", FEATURE, ""), ("jvm.options", "-Xms256m", "-Xms128m")] {
        let path = node.folder().join("config").join(file);
        std::fs::write(&path, std::fs::read_to_string(&path).unwrap().replace(old, new)).unwrap();
    }
    node.restart().unwrap();
    patient.is_cured_of("archived_settings", "telemetry.tracer.enabled", "");
    patient.advice("heap_size", "starts smaller than it may grow");
}
