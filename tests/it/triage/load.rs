//! Rejections, breakers and the heap, on a node that is small enough to overload.

use std::sync::atomic::{AtomicBool, Ordering};

use devcluster::Node;
use serde_json::{Value, json};

use super::Patient;

/// Keeps sending a request from several clients for as long as `look` takes.
fn under_load(patient: &Patient, (uri, body): (&str, Value), look: impl FnOnce()) {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let stopped = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let _stop = Stop(&stopped);
        for _ in 0..6 {
            scope.spawn(|| {
                while !stopped.load(Ordering::Relaxed) {
                    patient.cluster.send("POST", uri, &body).unwrap();
                }
            });
        }
        look();
    });
}

#[test]
fn what_is_refused_now_is_a_finding_and_what_was_refused_once_is_not() {
    let settings = "thread_pool.write.size: 1\nthread_pool.write.queue_size: 1\nindices.breaker.total.use_real_memory: false\n";
    let node = Node::start_configured(settings, "256m").unwrap();
    let patient = Patient::new(&node.api);
    patient.create("orders", 0, json!({}));
    patient.call("POST", "orders/_doc?refresh=true", json!({"item": "fig"}));

    under_load(&patient, ("orders/_doc", json!({"item": "plum"})), || {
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
    under_load(&patient, ("orders/_search", hungry), || {
        patient.await_findings(|findings| {
            findings
                .iter()
                .any(|finding| finding["summary"] == "The request circuit breaker is refusing requests")
        });
    });
}

/// A real heap cannot be held that full without killing its node, so the statistics are changed on the way.
#[test]
fn a_heap_that_stays_full() {
    let node = crate::support::scratch_node();
    let mut stats = node.call("GET", "_nodes/stats/jvm");
    let memory = &mut stats["nodes"].as_object_mut().unwrap().values_mut().next().unwrap()["jvm"]["mem"];
    assert!(memory["pools"]["old"]["used_in_bytes"].is_u64());
    memory["pools"]["old"]["used_in_bytes"] =
        (memory["heap_max_in_bytes"].as_u64().unwrap() / 100 * 96).into();
    let cluster = crate::support::Mock::replying(200, &stats.to_string());
    let report = crate::support::Masthand::start(&cluster.url).tool("TriageTool", json!({})).data();
    assert_eq!(
        (&report["status"], &report["findings"][0]["check"], &report["findings"][0]["subjects"]),
        (&json!("critical"), &json!("heap"), &json!(["node-1"]))
    );
}
