//! Upstream's `inference_results`, the envelope of every execution and prediction.

use serde_json::{Value, json};

use crate::connectors::{Prediction, Tensor};
use crate::tools::Entry;

/// Returns the body of an execution's reply.
pub fn of_entries(entries: &[Entry]) -> Value {
    of_owned_entries(entries.to_vec())
}

/// Does the same without copying the outputs, which may be large.
pub fn of_owned_entries(entries: Vec<Entry>) -> Value {
    let mut envelope = json!({"inference_results": [{"output": null}]});
    envelope["inference_results"][0]["output"] = entries.into_iter().map(entry).collect();
    envelope
}

/// Returns the body of a prediction's reply.
pub fn of_predictions(predictions: Vec<Prediction>) -> Value {
    let result = |prediction| {
        let output: Value = match prediction {
            Prediction::Reply(data) => json!([entry(Entry::data("response", data))]),
            Prediction::Tensors(tensors) => tensors.into_iter().map(tensor).collect(),
        };
        json!({"output": output, "status_code": 200})
    };
    json!({"inference_results": predictions.into_iter().map(result).collect::<Value>()})
}

fn entry(Entry { name, result, data }: Entry) -> Value {
    let mut entry = json!({"name": name});
    if let Some(result) = result {
        entry["result"] = result.into();
    }
    if let Some(data) = data {
        entry["dataAsMap"] = data;
    }
    entry
}

fn tensor(Tensor { name, data }: Tensor) -> Value {
    json!({"name": name, "data_type": "FLOAT32", "shape": [data.len()], "data": data})
}
