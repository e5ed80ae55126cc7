//! Keeps the parameter tables in `docs/` the same as the tools' parameter structs.

use std::fs;
use std::path::Path;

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
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
    let pages: Vec<_> = fs::read_dir(docs)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        .collect();
    // Each of these has the parameters of another tool, whose table serves both.
    let twins = ["CatIndexTool", "NeuralSparseSearchTool", "McpSseTool"];
    let schemas = REGISTRY
        .iter()
        .filter(|kind| !twins.contains(&kind.name))
        .filter(|kind| kind.schema["properties"].as_object().is_some_and(|members| !members.is_empty()))
        .map(|kind| (kind.name, kind.schema.clone()))
        .chain([("every tool", schema_of::<Common>())]);
    for (name, schema) in schemas {
        let marker = format!("<!-- parameters of {name} -->\n");
        let page = pages.iter().find(|page| fs::read_to_string(page).unwrap().contains(&marker));
        let page = page.unwrap_or_else(|| panic!("no page in docs/ has the line {marker}"));
        let text = fs::read_to_string(page).unwrap();
        let (before, rest) = text.split_once(&marker).unwrap();
        let (_, after) = rest.split_once("<!-- end -->").unwrap();
        let current = format!("{before}{marker}{}<!-- end -->{after}", table(&schema));
        if std::env::var_os("UPDATE_DOCS").is_some() {
            fs::write(page, current).unwrap();
        } else {
            assert!(current == text, "{} is stale: run UPDATE_DOCS=1 cargo test table", page.display());
        }
    }
}
