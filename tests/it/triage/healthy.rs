//! A cluster like one in production, with nothing wrong.

use serde_json::{Value, json};

use super::{Patient, Traffic};
use crate::support::three_nodes;

#[test]
fn under_traffic_and_housekeeping_it_gives_no_finding_in_20_runs() {
    let nodes = three_nodes();
    let patient = Patient::new(&nodes[0].api).watching(1.0);
    let call = |method: &str, uri: &str| drop(patient.call(method, uri, Value::Null));
    let line = || json!({"@timestamp": jiff::Timestamp::now().to_string(), "message": "order placed"});

    patient.call("PUT", "_index_template/metrics", json!({"index_patterns": ["metrics"], "data_stream": {}}));
    let first = json!({"settings": {"number_of_shards": 2, "number_of_replicas": 2}, "aliases": {"logs": {"is_write_index": true}}});
    patient.call("PUT", "logs-000001", first);
    for index in ["logs", "metrics", "orders", "archive-2024", "old-orders"] {
        patient.call("POST", &format!("{index}/_doc"), line());
    }
    call("GET", "_cluster/health?wait_for_status=green&timeout=60s");
    call("POST", "logs/_rollover");
    call("PUT", "logs-000001,archive-2024/_block/write");
    call("POST", "logs-000001/_shrink/shrunk-logs-000001");
    let location = format!("healthy-{}", jiff::Timestamp::now().as_millisecond());
    patient.call("PUT", "_snapshot/backups", json!({"type": "fs", "settings": {"location": location}}));
    call("GET", "_cluster/health?wait_for_status=green&timeout=60s");
    call("PUT", "_snapshot/backups/nightly-0?wait_for_completion=true");

    let clients = |number: usize| match number % 8 {
        0 | 1 => ("logs/_doc", line()),
        2 => ("metrics/_doc", line()),
        3 => ("orders/_create/only-once", line()),
        _ => ("logs,metrics,orders/_search", json!({"query": {"match": {"message": "order"}}})),
    };
    patient.under(Traffic::steady(clients), || {
        for run in 0..20 {
            // None of these is waited for, so that triage meets shards that are starting or closing.
            match run {
                2 | 12 => call("POST", "logs/_rollover?wait_for_active_shards=0"),
                4 => call("PUT", "logs-000002/_block/write"),
                6 => call("POST", "metrics/_rollover?wait_for_active_shards=0"),
                8 => call("POST", "old-orders/_close?wait_for_active_shards=0"),
                10 => call("PUT", "_snapshot/backups/nightly-1"),
                14 => call("PUT", "fresh?wait_for_active_shards=0"),
                _ => {}
            }
            patient.stays_healthy(1);
        }
    });
}
