//! A tool as a model sees it: its schema, what the model may not set, and how to get more.

use serde_json::{Map, Value, json};

use super::tool::Tool;
use crate::core::effect::Effect;
use crate::expr::parameters::Parameters;

/// A model may not set these, because they choose what runs, with whose history, or how a request is built.
const RESERVED: [&str; 24] = [
    "agent_id",
    "model_id",
    "connector_id",
    "connector_action",
    "http_body",
    "response_filter",
    "skip_validating_missing_parameters",
    "no_escape_params",
    "input_processors",
    "output_processors",
    "output_filter",
    "selected_tools",
    "memory_id",
    "parent_interaction_id",
    "regenerate_interaction_id",
    "_scratchpad_notes",
    "max_iteration",
    "max_steps",
    "executor_agent_id",
    "embedding_model_id",
    "inference_model_id",
    "memory_container_id",
    "context_management_name",
    "mcp_connectors",
];

/// These are accepted, but are not worth their bytes in a brief schema.
const RARE: &[&str] = &[
    "timeoutSeconds",
    "stuckSeconds",
    "ppl",
    "queryType",
    "dsl",
    "topN",
    "variable_count_threshold",
    "doc_size",
    "traceFieldName",
    "alertIndex",
    "workflowIds",
    "monitorIds",
    "counts",
    "local",
    "include_unloaded_segments",
    "return_raw_response",
    "hasTriggers",
    "highCardinality",
    "lastUpdateTime",
    "sortFrom",
    "alertIds",
    "sampleSeconds",
    "series",
    "stream",
    "monitorNamePattern",
    "detectorNamePattern",
    "top_n_pattern",
    "sample_log_size",
    "include_hidden",
    "realTime",
    "timeField",
    "logFieldName",
    "pattern_field",
    "disabled",
    "seconds",
];

fn is_reserved(name: &str) -> bool {
    RESERVED.contains(&name.rsplit('.').next().unwrap_or(name)) || name.contains("prompt")
}

pub fn without_reserved(mut arguments: Parameters) -> Parameters {
    arguments.retain(|name, _| !is_reserved(name));
    arguments
}

impl Tool {
    pub fn description(&self) -> &str {
        self.tool_type.schema["description"].as_str().unwrap_or_default()
    }

    /// `fixed` parameters are left out, and `preset` ones are not required. A `brief` schema
    /// describes only the parameters that are objects.
    pub fn schema_for_model(&self, fixed: &Parameters, preset: &Parameters, brief: bool) -> Value {
        let (mut properties, required): (Map<_, _>, Vec<_>) = match self.built.inputs() {
            Some(names) => {
                let described = |name: String| {
                    let own = self.tool_type.schema["properties"]
                        .get(&name)
                        .filter(|_| self.effect() != Effect::Writes);
                    (name, own.cloned().unwrap_or_else(|| json!({"type": "string"})))
                };
                (names.into_iter().map(described).collect(), Vec::new())
            }
            None => (
                self.tool_type.schema["properties"].as_object().cloned().unwrap_or_default(),
                self.tool_type.required().collect(),
            ),
        };
        properties.retain(|name, _| {
            !(fixed.contains_key(name) || is_reserved(name) || (brief && RARE.contains(&name.as_str())))
        });
        for property in properties.values_mut().filter_map(Value::as_object_mut) {
            // A name and a type say enough of anything but an object.
            let is_described = !brief || property.get("type").is_some_and(|kind| kind == "object");
            property.retain(|member, _| {
                ["type", "enum", "items"].contains(&member.as_str())
                    || (member == "description" && is_described)
            });
        }
        let required: Vec<_> = required
            .into_iter()
            .filter(|name| properties.contains_key(*name) && !preset.contains_key(*name))
            .collect();
        let mut schema = json!({"type": "object", "properties": properties});
        if !required.is_empty() {
            schema["required"] = json!(required);
        }
        schema
    }

    /// Returns advice on how to get the part of an output that did not fit.
    pub fn advice(&self) -> &'static str {
        let ways = [
            ("startIndex", "For the next rows, add the number shown to startIndex. Or narrow the filters."),
            (
                "at",
                "The newest entries were cut. A size of 3 gives the newest. Or narrow it with since or at.",
            ),
            ("limit", "Use sort, such as store.size:desc, with limit. Or name fewer indices."),
            ("filter", "Pick a part with filter, a JSONPath such as $.nodes.*.name or $[100:200]."),
            ("query", "Ask for fewer hits or fields (size, from, _source), or aggregate."),
        ];
        let known =
            ways.iter().find(|(parameter, _)| self.tool_type.schema["properties"].get(parameter).is_some());
        known.map_or("Ask about less at a time.", |(_, advice)| advice)
    }
}
