//! What the watcher sees of a stream's way, without any client.

use serde_json::json;

use super::{Deployment, Hook, create};
use crate::support::scratch_node;

#[test]
fn the_canary_is_off_by_default_leaves_nothing_behind_and_pages_when_it_fails() {
    let node = scratch_node();
    Deployment::new(node.api.url(), "", &[]).serve().stop();
    assert_eq!(node.call("GET", "_cat/indices?format=json&expand_wildcards=all"), json!([]));

    let hook = Hook::start();
    let deployment = Deployment::new(node.api.url(), "watch_canary = true", &[("webhook", &hook.url)]);
    let _masthand = deployment.serve();
    deployment.await_samples(3);
    let stats = node.call("GET", "masthand-canary/_stats")["_all"]["primaries"].take();
    assert!(
        stats["indexing"]["delete_total"].as_u64() > Some(0) && stats["docs"]["count"].as_u64() <= Some(1)
    );
    assert!(hook.events_of("canary").is_empty());

    // Searches then find nothing, and no counter of the nodes shows it.
    let filter = json!({"filter_query": {"query": {"match_none": {}}}});
    node.api.ok("PUT", "_search/pipeline/blind", &json!({"request_processors": [filter]})).unwrap();
    let route = |name: &str| {
        node.api
            .ok("PUT", "masthand-canary/_settings", &json!({"index.search.default_pipeline": name}))
            .unwrap()
    };
    route("blind");
    hook.await_message(&["opened", "canary", "a search did not find it"]);
    route("_none");
    hook.await_event("closed", "canary");
}

#[test]
fn the_history_has_changes_of_aliases_and_mappings() {
    let node = scratch_node();
    create(node.api, "blue");
    create(node.api, "green");
    node.call("PUT", "blue/_alias/shop");
    let deployment = Deployment::new(node.api.url(), "", &[]);
    let _masthand = deployment.serve();
    let actions =
        json!([{"remove": {"index": "blue", "alias": "shop"}}, {"add": {"index": "green", "alias": "shop"}}]);
    node.api.ok("POST", "_aliases", &json!({"actions": actions})).unwrap();
    node.api.ok("PUT", "green/_mapping", &json!({"dynamic": "strict"})).unwrap();
    deployment.await_entry("changes", &[r#""kind":"alias""#, "shop", "green"]);
    deployment.await_entry("changes", &[r#""kind":"mapping""#, "green", "strict"]);
}
