//! Turns a service's reply into a prediction's output entries, by a built-in function or a script.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use serde_with::skip_serializing_none;

use super::painless;
use super::payload::Payload;
use super::processing::process_reply;
use crate::cluster::Session;
use crate::core::error::{Code, Error, Result, excerpt};
use crate::expr::json::parse_tree;

/// The names of the built-in functions start with this. Any other function is a Painless script.
pub const BUILT_IN: &str = "connector.post_process.";

/// One item of a prediction: a tensor, a text or an object. Scripts and the cluster write it in this shape.
#[skip_serializing_none]
#[derive(Default, Serialize, Deserialize)]
pub struct OutputEntry {
    name: Option<String>,
    data_type: Option<String>,
    shape: Option<Vec<u64>>,
    pub data: Option<Vec<Value>>,
    result: Option<Value>,
    #[serde(rename = "dataAsMap")]
    pub data_as_map: Option<Value>,
}

/// The result of one call to a model.
pub type Prediction = Vec<OutputEntry>;

impl OutputEntry {
    pub(super) fn response(reply: Value) -> Self {
        Self { name: Some("response".to_owned()), data_as_map: Some(reply), ..Self::default() }
    }

    /// Returns all that the entry holds, with its object or its text where a reply would have it.
    pub(super) fn as_reply(&self) -> Value {
        match (&self.data_as_map, &self.result) {
            (Some(reply), None) => reply.clone(),
            (None, Some(text)) => json!({"response": text}),
            _ => json!(self),
        }
    }

    fn tensor(name: &str, data_type: &str, data: Vec<Value>) -> Self {
        Self {
            name: Some(name.to_owned()),
            data_type: Some(data_type.to_owned()),
            shape: Some(vec![data.len() as u64]),
            data: Some(data),
            ..Self::default()
        }
    }
}

/// Returns a prediction as the one object that agents and tools read.
pub fn reply_of(mut prediction: Prediction) -> Value {
    match prediction.first_mut() {
        Some(OutputEntry { data_as_map: Some(reply), .. }) => reply.take(),
        Some(OutputEntry { result: Some(text), .. }) => json!({"response": text}),
        _ => json!({"response": prediction}),
    }
}

/// Reads `inference_results`, as a cluster's ML Commons gives them.
pub fn predictions_in(reply: &Value) -> Option<Vec<Prediction>> {
    let results = reply["inference_results"].as_array()?;
    results.iter().map(|result| Prediction::deserialize(&result["output"]).ok()).collect()
}

/// Returns a function that gives `None` if a reply is not what it reads.
pub(super) fn built_in(name: &str) -> Result<fn(&Value) -> Option<Prediction>> {
    Ok(match name {
        "openai.embedding" => |reply| embeddings(&each(&reply["data"], "embedding")?, "FLOAT32"),
        "bedrock.nova.embedding" => |reply| embeddings(&each(&reply["embeddings"], "embedding")?, "FLOAT32"),
        "default.embedding" => |reply| embeddings(&members(reply), "FLOAT32"),
        "cohere.embedding" => |reply| embeddings(&reply["embeddings"], "FLOAT32"),
        "cohere_v2.embedding.float" => |reply| embeddings(&reply["embeddings"]["float"], "FLOAT32"),
        "cohere_v2.embedding.int8" => |reply| embeddings(&reply["embeddings"]["int8"], "INT8"),
        "cohere_v2.embedding.uint8" => |reply| embeddings(&reply["embeddings"]["uint8"], "UINT8"),
        "cohere_v2.embedding.binary" => |reply| embeddings(&reply["embeddings"]["binary"], "BINARY"),
        "cohere_v2.embedding.ubinary" => |reply| embeddings(&reply["embeddings"]["ubinary"], "UBINARY"),
        "bedrock.embedding" => |reply| embeddings(&reply["embedding"], "FLOAT32"),
        "bedrock_v2.embedding.float" => |reply| embeddings(&reply["embeddingsByType"]["float"], "FLOAT32"),
        "bedrock_v2.embedding.binary" => |reply| embeddings(&reply["embeddingsByType"]["binary"], "BINARY"),
        "cohere.rerank" | "bedrock.rerank" => |reply| similarities(&reply["results"]),
        "default.rerank" => |reply| similarities(&members(reply)),
        "bedrock.batch_job_arn" => |reply| {
            let mut job = reply.as_object()?.clone();
            job.insert("processedJobArn".to_owned(), reply["jobArn"].as_str()?.replace('/', "%2F").into());
            Some(vec![OutputEntry::response(job.into())])
        },
        "mlcommons.passthrough" => |reply| match predictions_in(reply) {
            Some(predictions) => Some(predictions.into_iter().flatten().collect()),
            None if reply.is_object() => Some(vec![OutputEntry::response(reply.clone())]),
            None => Some(vec![OutputEntry::response(json!({"response": reply}))]),
        },
        _ => {
            let function = format!("{BUILT_IN}{name}");
            return Err(Error::bad_parameter(
                "post_process_function",
                &function,
                "there is no such built-in function",
            ));
        }
    })
}

fn each(list: &Value, member: &str) -> Option<Value> {
    list.as_array()?.iter().map(|item| item.get(member).cloned()).collect()
}

fn members(reply: &Value) -> Value {
    reply.as_object().map_or_else(|| reply.clone(), |members| members.values().cloned().collect())
}

/// `found` is one vector, or a list of them.
fn embeddings(found: &Value, data_type: &str) -> Option<Prediction> {
    let vectors = if found[0].is_number() { std::slice::from_ref(found) } else { found.as_array()? };
    let tensor = |vector: &Vec<Value>| OutputEntry::tensor("sentence_embedding", data_type, vector.clone());
    Some(vectors.iter().filter_map(Value::as_array).map(tensor).collect())
}

fn similarities(results: &Value) -> Option<Prediction> {
    let mut results: Vec<_> = results.as_array()?.iter().collect();
    results.sort_by_key(|result| result["index"].as_u64());
    let similarity = |result: &Value| {
        let score =
            ["relevance_score", "relevanceScore", "score"].iter().find_map(|name| result.get(name))?;
        Some(OutputEntry::tensor("similarity", "FLOAT32", vec![score.clone()]))
    };
    results.into_iter().map(similarity).collect()
}

/// A script that returns JSON has written entries. Any other text is the response, and null leaves the reply as it was.
pub(super) async fn run_script(
    source: &str,
    reply: Value,
    payload: &Payload<'_>,
    session: &Session,
) -> Result<Prediction> {
    let params = match &reply {
        Value::Object(members) => members.clone(),
        other => Map::from_iter([("result".to_owned(), other.clone())]),
    };
    let returned =
        painless::run(source, params, |name| payload.get(name), session).await.map_err(|error| {
            // The service has answered, so a script's failure is no fault of the request.
            let error = if error.status.as_u16() == 400 { script_failure(error.message) } else { error };
            error.during("The post_process_function failed")
        })?;
    let response =
        async |reply| Ok(vec![OutputEntry::response(process_reply(reply, payload, session.limits()).await?)]);
    let Some(text) = returned else { return response(reply).await };
    let Some(written) = parse_tree(&text)?.filter(|value| value.is_object() || value.is_array()) else {
        return response(text.into()).await;
    };
    let mut processed = process_reply(written, payload, session.limits()).await?;
    let entries = match processed.get_mut("response") {
        Some(list @ Value::Array(_)) => list.take(),
        Some(_) => return Ok(vec![OutputEntry::response(processed)]),
        None => json!([processed]),
    };
    serde_json::from_value(entries).map_err(|error| {
        let message = format!(
            "The post_process_function returned [{}], which is no output entry: {error}",
            excerpt(&text)
        );
        script_failure(message)
    })
}

fn script_failure(message: String) -> Error {
    Error { type_name: "m_l_exception".into(), ..Error::new(Code::Failed, message) }
}
