//! The vector tools on the real k-NN plugin, with its Lucene engine.

use devcluster::Node;

use super::*;

/// Note `n` has the vector `[n, 0]` at its top level, in a nested field, and in a nested field of that.
fn node_with_notes() -> Node {
    let plugin = std::env::var_os("KNN_PLUGIN").expect("KNN_PLUGIN names the plugin's zip file");
    let node = Node::start_with_plugin(plugin.as_ref()).unwrap();
    let vector =
        json!({"type": "knn_vector", "dimension": 2, "method": {"name": "hnsw", "engine": "lucene"}});
    let lines = json!({"type": "nested", "properties": {"vector": vector}});
    let parts = json!({"type": "nested", "properties": {"vector": vector, "lines": lines}});
    let mappings = json!({"properties": {"vector": vector, "parts": parts}});
    node.api.ok("PUT", "notes", &json!({"settings": {"index.knn": true}, "mappings": mappings})).unwrap();
    let note = |n: u32| {
        let parts = json!([{"vector": [n, 0], "lines": [{"vector": [n, 0]}]}]);
        json!({"_index": "notes", "_id": n.to_string(), "_source": {"text": format!("note {n}"), "vector": [n, 0], "parts": parts}})
    };
    node.api.load((1..=20).map(note)).unwrap();
    node
}

#[test]
#[ignore = "needs KNN_PLUGIN to name the zip file of the k-NN plugin"]
fn the_nearest_documents_are_found_however_their_vectors_are_nested() {
    let node = node_with_notes();
    let (masthand, model) = with_model(node.api.url(), &[]);
    let own = embedding_model(&masthand, &model);
    let usual = json!({"index": "notes", "input": "restart", "source_field": ["text"], "format": "json"});
    let search = |more: Value| {
        model.expect([embeds(&[[7.1, 0.0]])]);
        masthand.tool("VectorDBTool", with(with(usual.clone(), json!({"model_id": own})), more))
    };
    for (field, given_path, is_ignored) in [
        ("vector", None, false),
        ("parts.vector", None, false),
        ("parts.vector", Some("parts"), false),
        ("parts.lines.vector", None, false),
        ("parts.lines.vector", Some("parts"), true),
        ("vector", Some("parts"), true),
    ] {
        let found = search(json!({"embedding_field": field, "nested_path": given_path}));
        assert_eq!(found.column("_id"), "7 8", "{field} under {given_path:?}");
        assert_eq!(found.warnings().contains("[nested_path] was ignored"), is_ignored, "{found:?}");
    }
    assert_eq!(search(json!({"embedding_field": "vector", "doc_size": 15})).data()["total"], 15);
    search(json!({"embedding_field": "vectr"})).fails(400, "vectr");
    search(json!({"embedding_field": "text"})).fails(400, "not knn_vector");

    model.expect([embeds(&[[3.0, 0.0]]), says("Note 3 says so.")]);
    let rag = json!({"embedding_field": "parts.vector", "embedding_model_id": own, "inference_model_id": "default", "doc_size": 1});
    assert_eq!(masthand.tool("RAGTool", with(usual, rag)).data()["answer"], "Note 3 says so.");
    assert!(last_prompt(&model).contains("note 3"));
}
