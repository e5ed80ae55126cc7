//! The tools that have a model write something, and their checks against a real index.

use super::*;

fn with_orders() -> (Scratch, Masthand, Scripted) {
    let node = scratch_node();
    let properties = json!({"at": {"type": "date"}, "shop": {"type": "keyword"}, "total": {"type": "double"}, "remark": {"type": "text"},
        "buyer": {"properties": {"town": {"type": "keyword"}}}, "items": {"type": "nested", "properties": {"cost": {"type": "double"}}}});
    node.api.ok("PUT", "orders", &json!({"mappings": {"properties": properties}})).unwrap();
    node.api
        .ok(
            "PUT",
            "orders/_doc/1?refresh=true",
            &json!({"at": "2026-01-05", "shop": "east", "total": 4.5, "remark": "${parameters.question}"}),
        )
        .unwrap();
    let (masthand, model) = with_model(node.api.url(), &[]);
    (node, masthand, model)
}

#[test]
fn a_query_is_mended_once_for_each_kind_of_fault() {
    let (node, masthand, model) = with_orders();
    let plan = |more: Value| {
        masthand.tool(
            "QueryPlanningTool",
            with(json!({"model_id": "default", "question": "east", "index_name": "orders"}), more),
        )
    };
    let good = r#"{"query":{"term":{"shop":"east"}},"aggs":{"sum":{"sum":{"field":"total"}}}}"#;
    for (bad, complaint) in [
        (r#"{"query": {"term": {"shops": "east"}}}"#, "no field [shops]"),
        (r#"{"aggs": {"sum": {"sum": {"field": "totl"}}}}"#, "no field [totl]"),
        (r#"{"query": {"range": {"at": {"gte": "last tuesday"}}}}"#, "The cluster refuses the query"),
        (r#"{"query": {"resembles": {"shop": "east"}}}"#, "unknown query [resembles]"),
        (r#"{"aggs": {"top": {"terms": {"field": "remark"}}}}"#, "Text fields are not optimised"),
        (r#"{"aggs": {"a": {"filters": {"filters": {"b": {"term": {"_shop": 1}}}}}}}"#, "no field [_shop]"),
        (r#"{"query": {"range": {"items.cost": {"gt": 1}}}}"#, "inside the nested field [items]"),
        (r#"{"aggs": {"a": {"max": {"field": "items.cost"}}}}"#, "inside the nested field [items]"),
        (
            r#"{"query": {"nested": {"path": "items", "query": {"term": {"shop": "a"}}}}}"#,
            "[shop] is not a nested field",
        ),
        (
            r#"{"aggs": {"a": {"nested": {"path": "items"}}, "b": {"max": {"field": "items.cost"}}}}"#,
            "inside the nested",
        ),
        (r#"{"query": {"match": {"buyer": "Oslo"}}}"#, "[buyer] is an object"),
        (r#"{"size": 50000}"#, "Result window is too large"),
        (r#"{"sort": ["when"]}"#, "No mapping found for [when]"),
        (r#"{"query": {"term": {"shop": "east"}}"#, "not valid JSON"),
    ] {
        model.expect([says(bad), says(&format!("```json\n{good}\n```"))]);
        let answer = plan(json!({}));
        assert_eq!(answer.text(), good);
        assert!(last_prompt(&model).contains(complaint), "{}", last_prompt(&model));
        assert!(
            answer.warnings().contains("first draft was refused")
                && answer.warnings().contains("the cluster accepts it")
        );
    }
    assert!(
        last_prompt(&model).contains("- shop: keyword")
            && last_prompt(&model).contains("${parameters.question}")
    );

    model.expect([says(r#"{"query": {"term": {"remark": "Hi There"}}}"#)]);
    assert!(plan(json!({})).warnings().contains("the text field [remark]"));

    let nested = r#"{"query":{"nested":{"path":"items","query":{"term":{"items.cost":1}}}},"post_filter":{"exists":{"field":"buyer"}}}"#;
    model.expect([says(nested)]);
    assert_eq!(plan(json!({})).text(), nested);
    let there_and_back = r#"{"aggs":{"a":{"nested":{"path":"items"},"aggs":{"b":{"max":{"field":"items.cost"}},"c":{"reverse_nested":{},"aggs":{"d":{"max":{"field":"total"}}}}}}}}"#;
    model.expect([says(there_and_back)]);
    assert_eq!(plan(json!({})).text(), there_and_back);
    let copied = json!({"properties": {"tags": {"type": "nested", "include_in_root": true, "properties": {"n": {"type": "long"}}}}});
    node.api.ok("PUT", "tagged", &json!({"mappings": copied})).unwrap();
    model.expect([says(r#"{"query": {"term": {"tags.n": 1}}}"#)]);
    assert!(plan(json!({"index_name": "tagged"})).warnings().contains("Unless the mapping copies"));
    model.expect([says(r#"{"_source": {"includes": ["sho*", "price"]}, "fields": [{"field": "at"}]}"#)]);
    let warnings = plan(json!({})).warnings();
    assert!(
        warnings.contains("[price]") && warnings.matches("asks for the field").count() == 1,
        "{warnings}"
    );

    let bad = || says(r#"{"query": {"term": {"shops": "east"}}}"#);
    model.expect([bad(), bad(), bad(), bad(), says("No idea.")]);
    plan(json!({})).fails(400, "refused twice");
    let fallen_back =
        plan(json!({"fallback_query": r#"{"query": {"match": {"remark": "${parameters.question}"}}}"#}));
    assert!(
        fallen_back.text().contains(r#""remark": "east""#)
            && fallen_back.warnings().contains("does not answer the question")
    );
    assert!(plan(json!({})).warnings().contains("a query that matches everything"));

    let agent = agent(&masthand, "conversational", json!({"tools": [{"type": "QueryPlanningTool"}]}));
    model.expect([
        calls(&[("QueryPlanningTool", json!({"question": "east", "index_name": "orders"}))]),
        says(good),
        says("Done."),
    ]);
    masthand.execute(&agent, json!({"question": "What did the east sell?"})).ok();
    assert!(tool_results(&model)[0].starts_with(&good[..good.len() - 1]), "{:?}", tool_results(&model));
}

#[test]
fn a_monitor_a_detector_and_an_insight_are_held_to_the_mapping() {
    let (_node, masthand, model) = with_orders();
    let form = |more: Value| {
        let filters = json!([{"fieldName": [{"label": "shop"}], "fieldValue": "east", "operator": "is"}]);
        let search = json!({"indices": ["orders"], "timeField": "at", "filters": filters, "aggregations": [{"aggregationType": "sum", "fieldName": "total"}]});
        json!({"name": "sales", "search": with(search, more), "triggers": [{"severity": 1, "thresholdEnum": "BELOW"}]}).to_string()
    };
    for (fault, complaint) in [
        (json!({"timeField": "shop"}), "not a date field"),
        (json!({"timeField": null}), "not a date field"),
        (json!({"filters": [{"fieldName": "shop", "operator": "resembles"}]}), "[operator] is one of"),
        (json!({"filters": [{"fieldName": "items.cost", "operator": "is"}]}), "inside the nested field"),
        (json!({"bucketValue": "five"}), "[bucketValue] is a number"),
        (json!({"aggregations": [{"aggregationType": "avg"}]}), "needs a [fieldName]"),
        (json!({"indices": ["order"]}), "no such index [order]"),
        (
            json!({"aggregations": [{"aggregationType": "avg", "fieldName": "shop"}]}),
            "The cluster refuses it",
        ),
    ] {
        model.expect([says(&form(fault)), says(&form(json!({})))]);
        let answer = masthand.tool("CreateAlertTool", json!({"model_id": "default", "indices": "orders"}));
        assert_eq!(answer.text(), form(json!({})));
        assert!(
            last_prompt(&model).contains(complaint) && answer.warnings().contains("its timeField is a date"),
            "{}",
            last_prompt(&model)
        );
    }

    let suggests = |field: &str| {
        says(&format!("{{category_field=shop|aggregation_field={field},shop|aggregation_method=avg,count}}"))
    };
    model.expect([suggests("remark"), suggests("total")]);
    let detector =
        masthand.tool("CreateAnomalyDetectorTool", json!({"model_id": "default", "index": "ord*"}));
    assert_eq!(detector.data()["aggregationField"], "total,shop");
    assert!(
        last_prompt(&model).contains("needs a numeric field")
            && detector.warnings().contains("no Anomaly Detection plugin")
    );

    model.expect([says("- shop: where it was sold\nprice: made up"), says("No."), says("Still no.")]);
    let insight = masthand
        .tool("IndexInsightTool", json!({"model_id": "default", "indexName": "orders", "taskType": "all"}));
    let content = insight.data()["content"].as_str().unwrap().to_owned();
    assert!(
        content.contains(r#""unique_terms":["east"]"#)
            && content.ends_with(r#"{"shop":"where it was sold"}"#),
        "{content}"
    );
    assert!(insight.warnings().contains("Nested fields are left out: [items.cost]"));
    assert!(insight.warnings().contains("LOG_RELATED_INDEX_CHECK is missing"));

    model.expect([says("No."), says(r#"{"is_log_index": false, "log_message_field": "made up"}"#)]);
    let check = json!({"model_id": "default", "indexName": "orders", "taskType": "LOG_RELATED_INDEX_CHECK"});
    let mended = masthand.tool("IndexInsightTool", check);
    assert_eq!(
        mended.data()["content"],
        r#"{"is_log_index":false,"log_message_field":null,"trace_id_field":null}"#
    );
    assert!(mended.warnings().contains("first draft was refused"));
}
