//! Writes and searches that fail or drag while they are watched.

use serde_json::{Value, json};

use super::{Patient, Traffic, costly_query, subjects};
use crate::support::scratch_node;

/// Every fault here needs a window in which several requests end.
const WINDOW: f64 = 0.5;

fn writes(uri: &'static str) -> impl Fn(usize) -> (&'static str, Value) + Sync {
    move |_| (uri, json!({"item": "fig"}))
}

#[test]
fn a_pipeline_that_fails_and_one_that_is_gone() {
    let node = scratch_node();
    let patient = Patient::new(node.api).watching(WINDOW);
    let processors = json!([{"rename": {"field": "absent", "target_field": "other"}}]);
    patient.call("PUT", "_ingest/pipeline/enrich", json!({"processors": processors}));
    patient.create("orders", 0, json!({"default_pipeline": "enrich"}));
    patient.under(Traffic::steady(writes("orders/_doc")), || {
        let finding = patient.finding("pipelines", "The processor rename");
        assert_eq!(
            (&finding["severity"], subjects(&finding)),
            (&json!("critical"), vec!["enrich", "orders"])
        );
        patient.apply(&finding);

        node.call("DELETE", "_ingest/pipeline/enrich");
        let finding = patient.finding("pipelines", "there is no such pipeline");
        assert_eq!(finding["severity"], "critical");
        patient.cure(&finding);
        patient.call("POST", "orders/_doc", json!({}));
        patient.is_healthy();
    });
    let beside_a_good_writer = |number: usize| {
        (if number % 4 == 3 { "orders/_doc" } else { "orders/_doc?pipeline=absent" }, json!({}))
    };
    patient.under(Traffic::steady(beside_a_good_writer), || {
        patient.finding("failing_writes", "a pipeline that does not exist");
    });
}

#[test]
fn a_rollover_alias_that_is_blocked_or_has_lost_its_write_index() {
    let node = scratch_node();
    let patient = Patient::new(node.api).watching(WINDOW);
    let alone = json!({"number_of_replicas": 0});
    patient.call(
        "PUT",
        "logs-000001",
        json!({"settings": alone, "aliases": {"logs": {"is_write_index": true}}}),
    );
    for _ in 0..2 {
        patient.call("POST", "logs/_rollover", json!({"settings": alone}));
    }
    node.call("PUT", "logs-000001/_block/write");
    patient.is_healthy();

    node.call("PUT", "logs-000003/_block/write");
    assert_eq!(patient.is_cured_of("blocks", "index.blocks.write", "logs-000003")["severity"], "critical");

    node.call("POST", "logs-000003/_close");
    patient.is_cured_of("write_aliases", "is closed", "logs-000003");

    node.call("DELETE", "logs-000003");
    patient.under(Traffic::steady(writes("logs/_doc")), || {
        let findings =
            patient.await_findings(|findings| findings.iter().any(|one| one["severity"] == "critical"));
        assert_eq!((findings.len(), &findings[0]["check"]), (1, &json!("write_aliases")), "{findings:?}");
        assert_eq!(findings[0]["effects"][0]["check"], "failing_writes");
        patient.cure(&findings[0]);
        assert_eq!(patient.call("POST", "logs/_doc", json!({}))["_index"], "logs-000002");
        patient.is_healthy();
    });
}

#[test]
fn an_alias_that_was_made_for_reading_matters_only_if_clients_write_to_it() {
    let node = scratch_node();
    let patient = Patient::new(node.api).watching(WINDOW);
    let aliases = json!({"reports": {"is_write_index": false}});
    patient.call("PUT", "reports-000001", json!({"settings": {"number_of_replicas": 0}, "aliases": aliases}));
    patient.is_healthy();
    patient.under(Traffic::steady(writes("reports/_doc")), || {
        patient.finding("failing_writes", "the alias reports, which has no write index");
    });
}

#[test]
fn writes_that_a_mapping_refuses_are_an_outage_and_conflicts_are_not() {
    let node = scratch_node();
    let patient = Patient::new(node.api).watching(WINDOW);
    patient.create("orders", 0, json!({}));
    patient.call("PUT", "orders/_doc/1", json!({"count": 1}));
    patient.under(Traffic::steady(|_| ("orders/_doc", json!({"count": "many"}))), || {
        assert_eq!(patient.finding("failing_writes", "a mapping")["severity"], "critical");
    });
    patient.is_healthy();

    let harmless = |number: usize| match number % 4 {
        0 => ("orders/_create/1", json!({"count": 2})),
        1 => ("orders/_update/absent", json!({"doc": {"count": 2}})),
        2 => ("orders/_doc/1?if_seq_no=9&if_primary_term=1", json!({"count": 2})),
        _ => ("orders/_bulk", json!("{\"delete\":{\"_id\":\"absent\"}}\n")),
    };
    patient.under(Traffic::steady(harmless), || patient.stays_healthy(5));
    let stale = |_| ("orders/_update/1?if_seq_no=9&if_primary_term=1", json!({"doc": {"count": 2}}));
    patient.under(Traffic::steady(stale), || patient.stays_healthy(2));
}

#[test]
fn searches_that_fail_are_an_outage_and_a_stray_one_is_not() {
    let node = scratch_node();
    let patient = Patient::new(node.api).watching(WINDOW);
    patient.create("orders", 0, json!({}));
    node.api.load((0..9).map(|n| json!({"_index": "orders", "_source": {"n": n, "note": "a b"}}))).unwrap();
    patient.set("transient", json!({"search.max_buckets": 2}));
    for body in [json!({"aggs": {"all": {"terms": {"field": "n"}}}}), json!({"sort": "note"})] {
        patient.under(Traffic::steady(|_| ("orders/_search", body.clone())), || {
            assert_eq!(patient.finding("failing_searches", "")["severity"], "critical");
        });
    }
    patient.is_healthy();
    let mostly_good =
        |number: usize| (if number % 5 == 4 { "absent/_search" } else { "orders/_search" }, json!({}));
    patient.under(Traffic::steady(mostly_good), || patient.stays_healthy(5));
}

#[test]
fn scrolls_at_their_limit() {
    let node = scratch_node();
    let patient = Patient::new(node.api);
    patient.create("orders", 0, json!({}));
    patient.call("POST", "orders/_doc?refresh=true", json!({}));
    patient.set("persistent", json!({"search.max_open_scroll_context": 3}));
    let scroll = || node.api.send("GET", "orders/_search?scroll=5m", &Value::Null).unwrap().status;
    assert_eq!([scroll(), scroll(), scroll()], [200; 3]);
    assert_ne!(scroll(), 200);
    let finding = patient.is_cured_of("search_contexts", "search.max_open_scroll_context=3", "node-1");
    assert!(finding["severity"] == "critical" && scroll() == 200);
}

#[test]
fn scripts_that_are_no_longer_compiled() {
    let node = scratch_node();
    let patient = Patient::new(node.api).watching(WINDOW);
    patient.create("orders", 0, json!({}));
    patient.call("POST", "orders/_doc?refresh=true", json!({}));
    patient.set("transient", json!({"script.context.filter.max_compilations_rate": "1/5m"}));
    let each_new =
        |number: usize| ("orders/_search", json!({"query": {"script": {"script": format!("{number} > 0")}}}));
    patient.under(Traffic::steady(each_new), || drop(patient.finding("script_compilations", "params")));
}

#[test]
fn a_long_search_is_named_with_its_sender_and_cancelled() {
    let node = scratch_node();
    let mut patient = Patient::new(node.api).watching(WINDOW);
    patient.parameters["stuckSeconds"] = 3.into();
    patient.create("orders", 0, json!({}));
    node.api.load((0..50_000).map(|_| json!({"_index": "orders", "_source": {}}))).unwrap();
    std::thread::scope(|scope| {
        let search = scope.spawn(|| {
            let request = node.api.request("POST", "orders/_search", &costly_query()).unwrap();
            devcluster::Api::finish(request.header("X-Opaque-Id", "weekly-report")).unwrap()
        });
        let finding = patient.finding("long_searches", "the X-Opaque-Id weekly-report");
        assert!(
            subjects(&finding).contains(&"orders")
                && finding["cause"].as_str().unwrap().contains("ms of CPU")
        );
        patient.apply(&finding);
        assert!(search.join().unwrap().text.contains("cancelled"));
    });
    patient.is_healthy();
}

#[test]
fn slow_searches_name_their_index() {
    let node = scratch_node();
    let patient = Patient::new(node.api).watching(2.0);
    patient.create("orders", 0, json!({}));
    node.api.load((0..150).map(|_| json!({"_index": "orders", "_source": {}}))).unwrap();
    patient.under(Traffic::steady(|_| ("orders/_search", costly_query())), || {
        patient.await_report(|report| report.to_string().contains("Searches of orders are slow"));
    });
}
