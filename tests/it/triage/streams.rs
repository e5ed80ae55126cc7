//! Documents that are lost on their way from a client to its readers, as one window shows it.

use serde_json::{Value, json};

use super::{Patient, Traffic, subjects};
use crate::support::{eventually, scratch_node};

const WINDOW: f64 = 1.0;

fn put_pipeline(patient: &Patient, name: &str, processors: Value) {
    patient.call("PUT", &format!("_ingest/pipeline/{name}"), json!({"processors": processors}));
}

fn payment(number: usize) -> (&'static str, Value) {
    ("payments/_doc", json!({"n": number, "when": "soon"}))
}

#[test]
fn a_pipeline_that_drops_everything_is_named_and_one_that_samples_is_not() {
    let node = scratch_node();
    let patient = Patient::new(node.api).watching(WINDOW);
    put_pipeline(&patient, "inner", json!([{"drop": {"if": "ctx.n % 2 == 0"}}]));
    put_pipeline(&patient, "outer", json!([{"pipeline": {"name": "inner"}}]));
    patient.create("payments", 0, json!({"final_pipeline": "outer"}));
    patient.under(Traffic::steady(payment), || {
        patient.stays_healthy(3);
        let swallowing = json!({"field": "when", "formats": ["ISO8601"], "on_failure": [{"drop": {}}]});
        for (processor, words) in [
            (json!({"drop": {}}), "The processor drop (number 1) of the pipeline inner drops them"),
            (json!({"date": swallowing}), "The processor date (number 1) of the pipeline inner fails"),
        ] {
            put_pipeline(&patient, "inner", json!([processor]));
            let finding = patient.only_finding("dropped_documents", words, "payments");
            assert_eq!(finding["severity"], "critical");
        }
    });
}

#[test]
fn an_index_that_never_refreshes_is_a_finding_only_if_it_is_read() {
    let node = scratch_node();
    let patient = Patient::new(node.api).watching(WINDOW);
    patient.create("payments", 0, json!({"refresh_interval": -1}));
    patient.under(Traffic::steady(payment), || patient.stays_healthy(3));
    let with_reader =
        |number: usize| if number % 3 == 2 { ("payments/_search", json!({})) } else { payment(number) };
    patient.under(Traffic::steady(with_reader), || {
        patient.is_cured_of("hidden_documents", "index.refresh_interval=-1", "payments");
    });
}

#[test]
fn a_read_alias_on_an_empty_index() {
    let node = scratch_node();
    let patient = Patient::new(node.api).watching(WINDOW);
    patient.create("products_blue", 0, json!({}));
    patient.create("products_green", 0, json!({}));
    node.api.load((0..500).map(|n| json!({"_index": "products_blue", "_source": {"n": n}}))).unwrap();
    node.call("PUT", "products_green/_alias/shop");
    patient.under(Traffic::steady(|_| ("shop/_search", json!({}))), || {
        patient.only_finding("hidden_documents", "and not to products_blue", "shop");
        node.call("DELETE", "products_green/_alias/shop");
        node.call("PUT", "products_blue/_alias/shop");
        patient.is_healthy();
    });
}

#[test]
fn lookups_that_miss_excuse_no_refused_write() {
    let node = scratch_node();
    let patient = Patient::new(node.api).watching(WINDOW);
    patient.create("payments", 0, json!({}));
    patient.call("PUT", "payments/_doc/1", json!({"n": 1}));
    let traffic = |number: usize| match number % 2 {
        0 => ("payments/_doc", json!({"n": "many"})),
        _ => ("payments/_mget", json!({"ids": Vec::from_iter(100..120)})),
    };
    patient.under(Traffic::steady(traffic), || {
        assert_eq!(patient.finding("failing_writes", "")["severity"], "critical");
    });
}

#[test]
fn shard_indexing_pressure_is_offered_and_then_names_the_index() {
    let node = scratch_node();
    // A busy node reads its counters a moment apart, which in a short window looks like a loss.
    let patient = Patient::new(node.api).watching(4.0 * WINDOW);
    for index in ["payments", "visits"] {
        patient.create(index, 0, json!({}));
        patient.call("POST", &format!("{index}/_doc"), json!({"n": 1}));
    }
    let traffic = |number: usize| match number % 3 {
        0 => ("payments/_doc", json!({"n": "many"})),
        1 => ("payments/_doc", json!({"n": 1})),
        _ => ("visits/_doc", json!({"n": 1})),
    };
    patient.under(Traffic::steady(traffic), || {
        patient.apply(&patient.finding("failing_writes", "shard_indexing_pressure.enabled"));
        let finding = patient.finding("failing_writes", "Writes to payments are failing");
        assert!(!subjects(&finding).contains(&"visits"), "{finding}");
    });
}

#[test]
fn a_template_that_names_a_missing_pipeline_is_mended_before_or_after_the_rollover() {
    let node = scratch_node();
    let patient = Patient::new(node.api).watching(WINDOW);
    let template = |pipeline: Value| {
        let settings = json!({"number_of_replicas": 0, "default_pipeline": pipeline});
        let body =
            json!({"index_patterns": ["events"], "data_stream": {}, "template": {"settings": settings}});
        patient.call("PUT", "_index_template/team", body);
    };
    let write =
        || patient.call("POST", "events/_doc", json!({"@timestamp": jiff::Timestamp::now().to_string()}));
    template(json!("_none"));
    write();
    template(json!("absent"));
    patient.follows_advice("templates", "The template team");

    template(json!("absent"));
    node.call("POST", "events/_rollover");
    patient.is_cured_of("pipelines", "index.default_pipeline=absent", "team");
    node.call("POST", "events/_rollover");
    assert_eq!(write()["_index"], ".ds-events-000003");
}

#[test]
fn a_background_reindex_that_ended_with_failures() {
    let node = scratch_node();
    let patient = Patient::new(node.api);
    for (index, value) in [("old", json!("many")), ("new", json!(1))] {
        patient.create(index, 0, json!({}));
        patient.call("POST", &format!("{index}/_doc?refresh=true"), json!({"n": value}));
    }
    let copy = json!({"source": {"index": "old"}, "dest": {"index": "new"}});
    patient.call("POST", "_reindex?wait_for_completion=false", copy);
    eventually("the task ended", || {
        node.api.send("GET", ".tasks/_count", &Value::Null).unwrap().json()["count"] == 1
    });
    let advice = patient.advice("failed_tasks", "mapper_parsing_exception");
    assert!(subjects(&advice).contains(&"new") && !advice.to_string().contains("many"), "{advice}");
}
