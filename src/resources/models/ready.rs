//! A model that is about to be called, with its rate limit and its interface.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use http::StatusCode;
use serde_json::{Value, json};

use super::registry::DEPLOYED;
use super::{Models, Resource};
use crate::connectors::Remote;
use crate::core::error::{Code, Error, Result};
use crate::expr::fields::Fields;
use crate::expr::json::to_text;
use crate::resources::Caller;

/// The ID of the model in the operator's settings.
pub const DEFAULT: &str = "default";

pub struct Model {
    pub name: String,
    pub remote: Remote,
    id: String,
    document: Value,
    next_calls: Arc<Mutex<HashMap<String, Instant>>>,
}

impl Models {
    /// Deploys the model if need be.
    pub async fn ready(&self, id: &str, caller: &Caller) -> Result<Model> {
        caller.require_stored_access()?;
        let (remote, document) = if id == DEFAULT {
            let remote = self.settings.default.clone().ok_or_else(|| {
                Error::invalid("There is no default model. Give masthand --llm-url and --llm-model.")
            })?;
            (remote, json!({"name": DEFAULT}))
        } else {
            let unknown = |error: Error| {
                if error.status == StatusCode::NOT_FOUND {
                    Error::not_found("Failed to find model")
                } else {
                    error
                }
            };
            let record = self.find(Resource::Model, id, caller).await.map_err(unknown)?;
            if record.body["is_enabled"] == false {
                return Err(Error::new(Code::Disabled, "Model is disabled."));
            }
            if record.body["model_state"] != DEPLOYED {
                if record.body["deploy_setting"]["is_auto_deploy_enabled"] == false {
                    return Err(Error::invalid("Model not ready yet. Please deploy the model first."));
                }
                self.set_state(id, DEPLOYED).await?;
            }
            match record.body["connector_id"].as_str() {
                Some(connector) => (self.remote(connector, caller).await?, record.body),
                None => (self.opened(&record.body["connector"], &record).await?, record.body),
            }
        };
        Ok(Model {
            name: to_text(&document["name"]),
            remote,
            id: id.to_owned(),
            document,
            next_calls: self.next_calls.clone(),
        })
    }
}

impl Model {
    /// Counts a call against the model's `rate_limiter`, which allows a burst of one unit's calls.
    pub fn admit_call(&self) -> Result<()> {
        let Some((interval, unit)) = pace(&self.document)? else { return Ok(()) };
        let (mut next_calls, now) =
            (self.next_calls.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
        let due = next_calls.entry(self.id.clone()).or_insert(now);
        let ahead = due.saturating_duration_since(now);
        if ahead + interval > unit.max(interval) {
            return Err(Error::new(Code::Throttled, "Request is throttled at model level."));
        }
        *due = now + ahead + interval;
        Ok(())
    }

    /// The `inference_results` of a `_predict` request.
    pub async fn predict(&self, request: &Value) -> Result<Value> {
        validate(&self.document, "input", Some(request))?;
        self.admit_call()?;
        let reply = json!({"inference_results": self.remote.predict(Fields::of("the request body", request)?).await?});
        validate(&self.document, "output", Some(&reply)).map(|()| reply)
    }
}

/// Whether a model's `rate_limiter` and `interface` can be used.
pub fn check(model: &Value) -> Result<()> {
    pace(model).and(validate(model, "input", None)).and(validate(model, "output", None))
}

/// The time between calls, and the unit in which the limit is given.
fn pace(model: &Value) -> Result<Option<(Duration, Duration)>> {
    let Some(limiter) = model.get("rate_limiter") else { return Ok(None) };
    let units = [
        ("milliseconds", 1),
        ("seconds", 1000),
        ("minutes", 60_000),
        ("hours", 3_600_000),
        ("days", 86_400_000),
    ];
    let unit = units
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(&to_text(&limiter["unit"])))
        .map(|(_, millis)| Duration::from_millis(*millis));
    let limit = to_text(&limiter["limit"]).parse::<f64>().ok().filter(|limit| (0.001..1e9).contains(limit));
    let pace = unit.zip(limit).map(|(unit, limit)| Some((unit.div_f64(limit), unit)));
    pace.ok_or_else(|| {
        Error::bad_parameter(
            "rate_limiter",
            &limiter.to_string(),
            "expected a limit above 0, and a unit from MILLISECONDS to DAYS",
        )
    })
}

fn validate(model: &Value, side: &str, instance: Option<&Value>) -> Result<()> {
    let Some(text) = model["interface"][side].as_str() else { return Ok(()) };
    let unusable = |why: String| Error::bad_parameter(&format!("interface.{side}"), text, why);
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    // Without loaders, a `$ref` can reach no file and no host.
    compiler.use_loader(Box::new(boon::SchemeUrlLoader::new()));
    compiler
        .add_resource(
            "model:interface",
            serde_json::from_str(text).map_err(|error| unusable(error.to_string()))?,
        )
        .map_err(|error| unusable(error.to_string()))?;
    let schema =
        compiler.compile("model:interface", &mut schemas).map_err(|error| unusable(error.to_string()))?;
    let Some(instance) = instance else { return Ok(()) };
    schemas
        .validate(instance, schema)
        .map_err(|error| Error::new(Code::Rejected, format!("Error validating {side} schema: {error}")))
}
