//! The pages of streams and shards.

use serde_json::{Value, json};

use super::Page;
use crate::support::{Deployment, Hook, block, create, eventually, scratch_node};

#[test]
fn a_stream_has_its_way_its_figures_over_time_and_only_its_own_history() {
    let (node, hook) = (scratch_node(), Hook::start());
    let put = |uri: &str, body: Value| node.api.ok("PUT", uri, &body).unwrap();
    put("_ingest/pipeline/enrich", json!({"processors": [{"set": {"field": "seen", "value": true}}]}));
    let template = json!({"settings": {"number_of_replicas": 0, "default_pipeline": "enrich"}});
    put("_index_template/for-logs", json!({"index_patterns": ["logs-*"], "template": template}));
    put("logs-000001", json!({"aliases": {"all-logs": {"is_write_index": true}}}));
    create(node.api, "orders");
    let deployment = Deployment::new(node.api.url(), "", &[("webhook", &hook.url)]);
    let masthand = deployment.serve();
    node.api.ok("POST", "all-logs/_doc?refresh", &json!({})).unwrap();
    for index in ["orders", "logs-000001"] {
        block(node.api, index, true);
        hook.await_message(&["opened", index]);
    }

    let address = Page::open(&masthand, "indexes?search=all-logs").lacks("orders").link("logs-*");
    eventually("its series were drawn", || {
        Page::open(&masthand, &address).text.contains("Visible peak 1 documents")
    });
    let page = Page::open(&masthand, &address);
    for words in [
        "Templates for-logs",
        "Ingest pipelines enrich",
        "all-logs for writes",
        "Arrived peak",
        "Stored peak",
        "live write index",
        "index.blocks.write",
    ] {
        page.says(words);
    }
    page.lacks("orders");
    assert_eq!(
        ["indexes/logs-000001", "indexes/absent"].map(|address| Page::open(&masthand, address).status),
        [200, 404]
    );

    node.call("PUT", "yellow");
    put(
        "racked?wait_for_active_shards=0",
        json!({"settings": {"number_of_replicas": 0, "routing.allocation.require.rack": "r9"}}),
    );
    let map = Page::open(&masthand, "shards");
    map.says("yellow[0] replica")
        .says("more copies than data nodes")
        .says("racked[0] primary")
        .says(r#"rack:"r9""#);
    map.says("node-1 3 shards");
    Page::open(&masthand, "shards?search=yellow").lacks("racked");
    assert!(Page::open(&masthand, "indexes?sort=health").rows()[0].starts_with("racked red"));
}
