//! Indexes on remote clusters. The node is its own remote `far`, and nothing listens for `gone`.

use super::*;
use crate::support::model::{says, with_model};

fn with_remotes() -> Scratch {
    let node = scratch_node();
    let order = |index| json!({"_index": index, "_source": {"@timestamp": *NOW, "message": "paid", "buyer": {"age": 30}}});
    node.api.load([order("orders-1"), order("orders-1"), order("orders-old")]).unwrap();
    node.call("PUT", "orders-empty");
    node.call("PUT", "orders-1/_alias/sales");
    node.call("POST", "orders-old/_close");
    let own =
        node.call("GET", "_nodes/transport")["nodes"].as_object().unwrap().values().next().unwrap().clone();
    let unused = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let remotes = json!({"far": {"seeds": [own["transport_address"]]}, "gone": {"seeds": [unused], "skip_unavailable": true}});
    node.api.ok("PUT", "_cluster/settings", &json!({"persistent": {"cluster.remote": remotes}})).unwrap();
    node
}

#[test]
fn remote_indexes_are_listed_and_described() {
    let node = with_remotes();
    let (masthand, model) = with_model(node.api.url(), &[]);
    let list = |indexes: &str| masthand.tool("ListIndexTool", json!({"indices": indexes, "format": "json"}));
    let listed = list("far:orders*");
    assert_eq!(listed.column("index"), "far:orders-1 far:orders-empty far:orders-old");
    assert_eq!(listed.column("status"), "open open close");
    let rows = listed.data()["indices"].take();
    assert_eq!(json!([rows[0]["docs"], rows[1]["docs"], rows[2]["docs"]]), json!([2, 0, null]));
    assert_eq!(list("orders-1,far:sales").column("index"), "orders-1 far:orders-1");
    assert_eq!(
        (list("far:nothing*").data()["total"].take(), list("far:nothing*").warnings()),
        (json!(0), String::new())
    );
    list("far:nothing").fails(404, "no such index");

    let describe = |index: &str| masthand.tool("IndexMappingTool", json!({"index": index, "format": "json"}));
    let described = describe("far:orders*");
    let indexes = described.data()["indices"].take();
    let fields = &indexes[0]["mappings"]["properties"];
    assert_eq!(fields["message"], json!({"type": "text", "fields": {"keyword": {"type": "keyword"}}}));
    assert_eq!(fields["buyer"]["properties"]["age"]["type"], "long");
    assert_eq!(indexes[1]["mappings"], json!({}));
    is_noted(&described, "The fields of [far:orders-old] could not be read");

    model.expect([says(r#"{"query": {"match": {"message": "paid"}}}"#)]);
    let question =
        json!({"model_id": "default", "index_name": "far:orders-1", "question": "Which are paid?"});
    is_noted(&masthand.tool("QueryPlanningTool", question), "the cluster accepts it");
}

#[test]
fn a_remote_cluster_that_is_down_or_unknown_is_never_taken_for_empty() {
    let node = with_remotes();
    let masthand = Masthand::start(node.api.url());
    let ask_all = |index: &str| {
        let range =
            json!({"index": index, "selectionTimeRangeStart": "now-1d", "selectionTimeRangeEnd": "now"});
        [
            masthand.tool("ListIndexTool", json!({"indices": index})),
            masthand.tool("IndexMappingTool", json!({"index": index})),
            masthand.tool("SearchIndexTool", json!({"index": index, "query": {"size": 1}})),
            masthand.tool("LogPatternTool", json!({"index": index})),
            masthand.tool("DataDistributionTool", range),
            masthand.tool("IndexInsightTool", json!({"indexName": index, "taskType": "STATISTICAL_DATA"})),
            get(&masthand, &format!("{index}/_count")),
        ]
    };
    for answer in ask_all("gone:orders*") {
        answer.fails(503, "_remote/info");
    }
    for answer in ask_all("fra:orders*") {
        answer.fails(404, "No remote cluster is named [fra]");
    }
    for answer in ask_all("orders-1,gone:orders*") {
        answer.ok();
        is_noted(&answer, "[gone] is not connected");
    }
    for answer in &ask_all("far:orders*")[2..] {
        is_noted(answer, "Closed indexes were not searched: [far:orders-old]");
    }
    for uri in ["_cat/indices/far:orders*", "far:orders*/_mapping", "far:orders*/_stats"] {
        is_noted(&get(&masthand, uri), "does not reach remote clusters");
    }
    is_noted(&get(&masthand, "gone:orders*/_field_caps?fields=*"), "[gone] is not connected");
}
