//! Predictions, with a connector's built-in pre- and post-process functions for embeddings and reranking.

use serde::Deserialize;
use serde_json::{Value, json};
use serde_with::serde_as;

use super::connector::Action;
use super::remote::{BUILT_IN_POST_PROCESS, Remote, unsupported_function};
use crate::core::effect::Permit;
use crate::core::error::{Error, Result};
use crate::expr::json::to_text;
use crate::expr::lenient::{Text, TextMap};
use crate::expr::parameters::Parameters;
use crate::expr::template::{Origin, Variables};

const BUILT_IN_PRE_PROCESS: &str = "connector.pre_process.";

#[serde_as]
#[derive(Deserialize)]
pub struct PredictRequest {
    #[serde_as(as = "Option<TextMap>")]
    parameters: Option<Parameters>,
    text_docs: Option<Value>,
    #[serde_as(as = "Option<Text>")]
    query_text: Option<String>,
}

/// The result of one call to a model.
pub enum Prediction {
    /// The reply as an object, when no post-process function reads it.
    Reply(Value),
    Tensors(Vec<Tensor>),
}

pub struct Tensor {
    pub name: &'static str,
    pub data: Vec<Value>,
}

impl Remote {
    /// Some providers embed one text at a time, so a request may take several calls.
    pub async fn predict(&self, request: &PredictRequest, permit: &Permit) -> Result<Vec<Prediction>> {
        let action = self.connector.action("predict")?;
        let post_process = action.post_process_function.as_deref();
        let built_in = post_process.and_then(|function| function.strip_prefix(BUILT_IN_POST_PROCESS));
        let mut predictions = Vec::new();
        for inputs in pre_process(action, request)? {
            let mut variables = Variables::new(self.limits.template_size);
            variables.push_with_prompts(request.parameters.as_ref().unwrap_or(&Parameters::new()));
            for (name, value) in inputs.as_object().into_iter().flatten() {
                variables.set(Origin::Caller, name, to_text(value));
            }
            let invocation = self.prediction(&variables, permit)?;
            predictions.push(match built_in {
                None | Some("mlcommons.passthrough") => {
                    Prediction::Reply(self.call_whole(&invocation).await?)
                }
                Some(function) => {
                    let read = reader_of(function)?;
                    Prediction::Tensors(tensors(function, read(self.fetch(&invocation).await?))?)
                }
            });
        }
        Ok(predictions)
    }
}

/// Returns the parameters of each call to make.
fn pre_process(action: &Action, request: &PredictRequest) -> Result<Vec<Value>> {
    let Some(documents) = &request.text_docs else { return Ok(vec![json!({})]) };
    let texts = Vec::<String>::deserialize(documents)
        .map_err(|_| Error::invalid("[text_docs] must be a list of strings"))?;
    let query = &request.query_text;
    let implied =
        format!("{BUILT_IN_PRE_PROCESS}default.{}", if query.is_some() { "rerank" } else { "embedding" });
    let function = action.pre_process_function.as_ref().unwrap_or(&implied);
    Ok(match function.strip_prefix(BUILT_IN_PRE_PROCESS) {
        Some("openai.embedding" | "default.embedding") => vec![json!({"input": texts})],
        Some("cohere.embedding") => vec![json!({"texts": texts})],
        Some("bedrock.embedding") => texts.iter().map(|text| json!({"inputText": text})).collect(),
        Some("cohere.rerank" | "default.rerank") => {
            vec![json!({"query": query, "documents": texts, "top_n": texts.len()})]
        }
        _ => return Err(unsupported_function("pre_process_function", function)),
    })
}

/// Returns how a post-process function finds its list of vectors or scores in a reply.
fn reader_of(function: &str) -> Result<fn(Value) -> Option<Value>> {
    fn at(mut reply: Value, pointer: &str) -> Option<Value> {
        reply.pointer_mut(pointer).map(Value::take)
    }
    Ok(match function {
        "openai.embedding" => |reply| {
            Some(reply["data"].as_array()?.iter().filter_map(|item| item.get("embedding").cloned()).collect())
        },
        "default.embedding" | "default.rerank" => |reply| match reply {
            Value::Object(members) => Some(members.into_values().collect()),
            other => Some(other),
        },
        "cohere.embedding" => |reply| at(reply, "/embeddings"),
        "cohere_v2.embedding.float" => |reply| at(reply, "/embeddings/float"),
        "bedrock.embedding" => |reply| at(reply, "/embedding"),
        "bedrock_v2.embedding.float" => |reply| at(reply, "/embeddingsByType/float"),
        "cohere.rerank" | "bedrock.rerank" => |reply| at(reply, "/results"),
        _ => {
            return Err(unsupported_function(
                "post_process_function",
                &format!("{BUILT_IN_POST_PROCESS}{function}"),
            ));
        }
    })
}

fn tensors(function: &str, found: Option<Value>) -> Result<Vec<Tensor>> {
    let Some(Value::Array(mut items)) = found else {
        return Err(Error::invalid(format!(
            "The model's reply is not what {BUILT_IN_POST_PROCESS}{function} reads."
        )));
    };
    if function.ends_with("rerank") {
        items.sort_by_key(|item| item["index"].as_u64());
        let similarity = |item: &Value| {
            let score = ["relevance_score", "relevanceScore", "score"].iter().find_map(|name| item.get(name));
            Tensor { name: "similarity", data: score.cloned().into_iter().collect() }
        };
        return Ok(items.iter().map(similarity).collect());
    }
    if items.first().is_some_and(Value::is_number) {
        items = vec![items.into()];
    }
    let vectors = items.iter().filter_map(Value::as_array);
    Ok(vectors.map(|vector| Tensor { name: "sentence_embedding", data: vector.clone() }).collect())
}
