//! Keeps the parameter tables in `docs/` the same as the tools' parameter structs.

use serde_json::Value;

use super::REGISTRY;
use super::tool::{Common, schema_of};

fn table(schema: &Value) -> String {
    let mut table = String::from("| Parameter | Type | Meaning |\n|---|---|---|\n");
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let kind = match property["enum"].as_array() {
            Some(choices) => choices
                .iter()
                .map(|choice| format!("`{}`", choice.as_str().unwrap()))
                .collect::<Vec<_>>()
                .join(", "),
            None => property["type"].as_str().unwrap_or("JSON").replace("array", "list"),
        };
        let required =
            schema["required"].as_array().is_some_and(|names| names.contains(&name.as_str().into()));
        let meaning = property["description"].as_str().unwrap_or_else(|| panic!("{name} has no doc comment"));
        table += &format!("| `{name}` | {kind} | {}{meaning} |\n", if required { "Required. " } else { "" });
    }
    table
}

#[test]
fn parameter_tables_are_current() {
    // Each of these has the parameters of another tool, whose table serves both.
    let twins = ["CatIndexTool", "NeuralSparseSearchTool", "McpSseTool"];
    let schemas = REGISTRY
        .iter()
        .filter(|kind| !twins.contains(&kind.name))
        .filter(|kind| kind.schema["properties"].as_object().is_some_and(|members| !members.is_empty()))
        .map(|kind| (kind.name, kind.schema.clone()))
        .chain([("every tool", schema_of::<Common>())]);
    for (name, schema) in schemas {
        crate::core::manual::assert_table(&format!("parameters of {name}"), &table(&schema));
    }
}
