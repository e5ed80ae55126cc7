//! A connector's built-in pre- and post-process functions, for embeddings and reranking.

use serde_json::{Value, json};

use super::connector::Action;
use super::{Remote, Values};
use crate::core::error::{Error, Result};
use crate::expr::fields::Fields;
use crate::expr::jsonpath::JsonPath;

const PRE: &str = "connector.pre_process.";
const POST: &str = "connector.post_process.";

fn unsupported(field: &str, function: &str) -> Error {
    match function.starts_with("connector.") {
        true => Error::bad_parameter(field, function, "masthand lacks this built-in function"),
        false => Error::invalid(format!(
            "The connector's {field} is a Painless script, which masthand cannot run. Use a built-in function, response_filter or output_processors."
        )),
    }
}

/// A pre-process script is skipped for a call with plain parameters, unless that asks for it.
pub fn require_no_script(action: &Action, values: &Values) -> Result<()> {
    let asked = values.get("pre_process_function.process_remote_inference_input") == Some("true");
    match (&action.pre_process_function, &action.post_process_function) {
        (Some(function), _) if asked => Err(unsupported("pre_process_function", function)),
        (_, Some(function)) if !function.starts_with(POST) => {
            Err(unsupported("post_process_function", function))
        }
        _ => Ok(()),
    }
}

impl Remote {
    /// The `inference_results` of a request with `parameters`, `text_docs`, or those and `query_text`.
    pub async fn predict(&self, request: Fields<'_>) -> Result<Vec<Value>> {
        let action = self.connector.action("predict")?;
        let mut given = Values::default();
        given.requested(&request.parameters("parameters")?);
        let mut results = Vec::new();
        for inputs in pre_process(action, request)? {
            let mut values = given.clone();
            inputs
                .as_object()
                .into_iter()
                .flatten()
                .for_each(|(name, value)| values.text(name, crate::expr::json::to_text(value)));
            let output = match action
                .post_process_function
                .as_deref()
                .and_then(|function| function.strip_prefix(POST))
            {
                None | Some("mlcommons.passthrough") => {
                    json!([{"name": "response", "dataAsMap": self.call("predict", &values).await?}])
                }
                Some(function) => {
                    let path = source_of(function)
                        .ok_or_else(|| unsupported("post_process_function", &format!("{POST}{function}")))?;
                    tensors(function, &path, &self.fetch(action, &values.over(&self.connector)).await?)?
                }
            };
            results.push(json!({"output": output, "status_code": 200}));
        }
        Ok(results)
    }
}

/// The parameters of each call to make.
fn pre_process(action: &Action, request: Fields) -> Result<Vec<Value>> {
    let Some(documents) = request.get("text_docs") else { return Ok(vec![json!({})]) };
    let texts: Vec<String> = serde_json::from_value(documents.clone())
        .map_err(|_| Error::invalid("[text_docs] must be a list of strings"))?;
    let query = request.text("query_text")?;
    let implied = format!("{PRE}default.{}", if query.is_some() { "rerank" } else { "embedding" });
    let function = action.pre_process_function.as_ref().unwrap_or(&implied);
    Ok(match function.strip_prefix(PRE) {
        Some("openai.embedding" | "default.embedding") => vec![json!({"input": texts})],
        Some("cohere.embedding") => vec![json!({"texts": texts})],
        Some("bedrock.embedding") => texts.iter().map(|text| json!({"inputText": text})).collect(),
        Some("cohere.rerank" | "default.rerank") => {
            vec![json!({"query": query, "documents": texts, "top_n": texts.len()})]
        }
        _ => return Err(unsupported("pre_process_function", function)),
    })
}

/// Where a post-process function reads the reply.
fn source_of(function: &str) -> Option<JsonPath> {
    let path = match function {
        "openai.embedding" => "$.data[*].embedding",
        "default.embedding" | "default.rerank" => "$[*]",
        "cohere.embedding" => "$.embeddings",
        "cohere_v2.embedding.float" => "$.embeddings.float",
        "bedrock.embedding" => "$.embedding",
        "bedrock_v2.embedding.float" => "$.embeddingsByType.float",
        "cohere.rerank" | "bedrock.rerank" => "$.results",
        _ => return None,
    };
    path.parse().ok()
}

fn tensors(function: &str, path: &JsonPath, reply: &Value) -> Result<Value> {
    let Ok(Value::Array(mut items)) = path.select(reply).map(|part| part.to_value()) else {
        return Err(Error::invalid(format!("The model's reply is not what {POST}{function} reads.")));
    };
    let tensor = |name, data: &[Value]| json!({"name": name, "data_type": "FLOAT32", "shape": [data.len()], "data": data});
    if function.ends_with("rerank") {
        items.sort_by_key(|item| item["index"].as_u64());
        let score = |item: &Value| {
            ["relevance_score", "relevanceScore", "score"].iter().find_map(|name| item.get(name).cloned())
        };
        return Ok(items.iter().map(|item| tensor("similarity", score(item).as_slice())).collect());
    }
    if items.first().is_some_and(Value::is_number) {
        items = vec![items.into()];
    }
    Ok(items.iter().filter_map(Value::as_array).map(|vector| tensor("sentence_embedding", vector)).collect())
}
