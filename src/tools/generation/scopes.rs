//! Parts a search by the documents that each clause sees: the whole ones, or those of one nested field.

use serde_json::{Value, json};

/// The clauses that see the documents of one nested `path`, or the whole ones if there is none.
pub struct Scope {
    pub path: Option<String>,
    pub queries: Value,
    pub aggregations: Value,
}

pub fn of_search(body: &Value) -> Vec<Scope> {
    let mut waiting = vec![Scope {
        path: None,
        queries: json!([body["query"], body["post_filter"]]),
        aggregations: json!([body["aggs"], body["aggregations"]]),
    }];
    let mut scopes = Vec::new();
    while let Some(mut scope) = waiting.pop() {
        take_inner(&mut scope.queries, &mut waiting);
        take_inner(&mut scope.aggregations, &mut waiting);
        scopes.push(scope);
    }
    scopes
}

/// Moves each query or aggregation that leads to other documents out of `clauses`.
fn take_inner(clauses: &mut Value, inner: &mut Vec<Scope>) {
    if clauses["nested"]["path"].is_string() || clauses["reverse_nested"].is_object() {
        let taken = clauses.take();
        let path = taken["nested"]["path"].as_str().or(taken["reverse_nested"]["path"].as_str());
        inner.push(Scope {
            path: path.map(str::to_owned),
            queries: taken["nested"]["query"].clone(),
            aggregations: json!([taken["aggs"], taken["aggregations"]]),
        });
        return;
    }
    match clauses {
        Value::Array(items) => items.iter_mut().for_each(|item| take_inner(item, inner)),
        Value::Object(members) => members.values_mut().for_each(|member| take_inner(member, inner)),
        _ => {}
    }
}
