//! `_search` over agents and `filter_path`, held to what a real node does with the same documents.

use serde_json::{Value, json};

use crate::support::*;

fn agents() -> Value {
    json!([
        {"name": "Disk check", "type": "flow", "description": "Counts the blue indexes", "parameters": {"team": "ops"},
         "tools": [{"type": "ListIndexTool", "name": "lister"}]},
        {"name": "disk_usage-v2", "type": "conversational_flow", "description": "Finds RED documents, and blue ones",
         "tools": [{"type": "SearchAlertsTool"}, {"type": "ListIndexTool"}], "memory": {"type": "conversation_index"}},
        {"name": "größe * 2", "type": "flow", "parameters": {"team": "dev"}},
    ])
}

#[test]
fn queries_select_what_opensearch_selects() {
    let node = scratch_node();
    let masthand = Masthand::start(node.api.url());
    let words = json!({"type": "text", "fields": {"keyword": {"type": "keyword"}}});
    let flat = json!({"type": "flat_object"});
    let properties = json!({
        "name": words, "description": {"type": "text"}, "type": {"type": "keyword"}, "is_hidden": {"type": "boolean"},
        "created_time": {"type": "date"}, "tools": flat, "parameters": flat, "memory": flat,
    });
    node.api.ok("PUT", "twin", &json!({"mappings": {"dynamic": false, "properties": properties}})).unwrap();
    let mut ids = Vec::new();
    for agent in agents().as_array().unwrap() {
        let id = masthand.ml("POST", "agents/_register", agent.clone()).id("agent_id");
        node.api.load([json!({"_index": "twin", "_id": id, "_source": masthand.ml("GET", &format!("agents/{id}"), Value::Null).ok()})]).unwrap();
        ids.push(id);
    }

    let (blue, flow) = (json!({"match": {"description": "BLUE"}}), json!({"term": {"type": "flow"}}));
    let queries = json!([
        {"match_all": {}}, {"match_none": {}}, blue, flow,
        {"match": {"name": "disk"}}, {"match": {"name": "v2 GRÖßE"}}, {"match": {"name": "*"}}, {"match": {"type": "flow"}},
        {"match": {"description": {"query": "red blue", "operator": "AND"}}},
        {"match": {"description": {"query": "the blue ones", "minimum_should_match": "100%"}}},
        {"term": {"name": "Disk"}}, {"term": {"name.keyword": {"value": "DISK CHECK", "case_insensitive": true}}},
        {"term": {"is_hidden": false}}, {"term": {"nope": 1}}, {"term": {"tools.type": "ListIndexTool"}}, {"term": {"parameters": "dev"}},
        {"terms": {"parameters.team": ["ops", "dev"]}}, {"terms": {"type": []}}, {"ids": {"values": [ids[1], "nope"]}},
        {"range": {"created_time": {"gte": "now-1d/d", "lte": "now/d"}}}, {"range": {"created_time": {"lt": "2020-01-01"}}},
        {"range": {"name.keyword": {"gt": "Disk check", "lte": "e"}}},
        {"exists": {"field": "description"}}, {"exists": {"field": "memory"}},
        {"prefix": {"name": "dis"}}, {"prefix": {"name.keyword": "größe *"}}, {"wildcard": {"name.keyword": "?isk*"}},
        {"bool": {}}, {"bool": {"must": blue, "must_not": [flow]}}, {"bool": {"should": [blue, flow]}},
        {"bool": {"filter": flow, "should": blue}}, {"bool": {"should": [blue, flow], "minimum_should_match": 2}},
    ]);
    let by_name = queries
        .as_array()
        .unwrap()
        .iter()
        .map(|query| json!({"query": query, "sort": "name.keyword", "_source": false}));
    let shapes = [
        json!({"sort": [{"type": "desc"}, {"name.keyword": {"order": "desc"}}], "from": 1, "size": "1", "_source": ["name", "tools.type"]}),
        json!({"sort": ["name.keyword"], "_source": {"includes": ["param*", "name", "*.type"], "excludes": "name"}}),
        json!({"size": 0}),
    ];
    for body in by_name.chain(shapes) {
        let filter = "?filter_path=hits.total,hits.hits._id,**._source,hits.hits.sort";
        let real = node.api.ok("POST", &format!("twin/_search{filter}"), &body).unwrap();
        assert_eq!(masthand.ml("GET", &format!("agents/_search{filter}"), body.clone()).ok(), real, "{body}");
    }

    for filter in ["name,tools.type", "-tools,-*_time", "**.type", "t*.*,-**.name", "nope", "memory.**"] {
        let real = node.call("GET", &format!("twin/_source/{}", ids[1]));
        let wrapped = filter.split(',').map(|path| {
            path.strip_prefix('-').map_or(format!("_source.{path}"), |path| format!("-_source.{path}"))
        });
        let filtered = node.call(
            "GET",
            &format!("twin/_doc/{}?filter_path={}", ids[1], wrapped.collect::<Vec<_>>().join(",")),
        );
        let ours = masthand.ml("GET", &format!("agents/{}?filter_path={filter}", ids[1]), Value::Null).ok();
        assert_eq!(&ours, filtered.get("_source").unwrap_or(&json!({})), "{filter} on {real}");
    }
}

#[test]
fn the_rest_of_the_dsl_is_refused_by_name() {
    let masthand = Masthand::start(NOWHERE);
    for (body, words) in [
        (json!({"query": {"bool": {"must": [{"fuzzy": {"name": "a"}}]}}}), "unknown query [fuzzy]"),
        (
            json!({"query": {"match": {"name": {"query": "a", "fuzziness": 1}}}}),
            "does not support [fuzziness]",
        ),
        (json!({"highlight": {}}), "[highlight] is not supported"),
        (json!({"sort": "name"}), "name.keyword"),
        (json!({"sort": {"nope": "asc"}}), "No mapping found for [nope]"),
        (json!({"size": -1}), "[size] must be a whole number"),
        (json!({"from": 1e30}), "Result window is too large"),
        (
            json!({"query": {"range": {"created_time": {"gte": "soon"}}}}),
            "[soon] for the field [created_time]",
        ),
    ] {
        masthand.ml("POST", "agents/_search", body).fails(400, words);
    }
}

#[test]
fn replies_can_be_pretty_or_yaml_and_errors_are_never_filtered() {
    let masthand = Masthand::start(NOWHERE);
    let get =
        |query: &str| masthand.ml("GET", &format!("tools/AgentTool/?filter_path=name&{query}"), Value::Null);
    assert_eq!(get("pretty").0.text, "{\n  \"name\": \"AgentTool\"\n}\n");
    assert_eq!(get("format=yaml&human=true").0.text, "---\nname: \"AgentTool\"\n");
    masthand.ml("GET", "tools/Nope?filter_path=name", Value::Null).fails(404, "Failed to find tool");
}
