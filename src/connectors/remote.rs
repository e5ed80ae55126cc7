//! Calls a connector's action: signing, retries, and reading the reply whole or as it streams.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, StatusCode};
use http_body_util::{BodyExt, Limited};
use serde_json::{Value, json};
use sse_stream::SseStream;

use super::connector::{Action, ClientConfig};
use super::{Connector, Egress, Values};
use crate::core::error::{Code, Error, Result};
use crate::core::{limits, sigv4};
use crate::expr::fields::Parameters;
use crate::expr::jsonpath::JsonPath;
use crate::expr::processors::Chain;
use crate::llm::Interface;

/// A connector that is ready to be called.
#[derive(Clone)]
pub struct Remote {
    pub connector: Connector,
    pub credential: Parameters,
    pub egress: Arc<Egress>,
}

impl Remote {
    /// The reply as upstream's `dataAsMap`: after `response_filter`, and always an object.
    pub async fn call(&self, action: &str, values: &Values) -> Result<Value> {
        let (action, values) = (self.connector.action(action)?, values.over(&self.connector));
        super::functions::require_no_script(action, &values)?;
        as_map(self.fetch(action, &values).await?, &values)
    }

    /// The same, with each piece of the model's text handed over as it arrives.
    pub async fn stream(
        &self,
        values: &Values,
        interface: Interface,
        on_words: &mut (dyn FnMut(&str) + Send),
    ) -> Result<Value> {
        let (action, values) = (self.connector.action("predict")?, values.over(&self.connector));
        super::functions::require_no_script(action, &values)?;
        let mut body: Value = serde_json::from_str(&self.body(action, &values)?).unwrap_or_default();
        let Some(mut reply) = interface.start_stream(&mut body) else {
            return as_map(self.fetch(action, &values).await?, &values);
        };
        let response = self.send(action, &values, body.to_string()).await?;
        if !response
            .headers()
            .get(CONTENT_TYPE)
            .is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"))
        {
            return as_map(self.read_json(response).await?, &values);
        }
        let mut events = SseStream::new(
            Limited::new(reqwest::Body::from(response), limits::get().reply_size)
                .map_err(|error| std::io::Error::other(error.to_string())),
        );
        while let Some(event) = events.next().await {
            let Some(data) =
                event.map_err(|error| unreachable_service(&error))?.data.filter(|data| data != "[DONE]")
            else {
                continue;
            };
            let chunk: Value =
                serde_json::from_str(&self.redact(data)).map_err(|error| unreachable_service(&error))?;
            if !chunk["error"].is_null() {
                return Err(Error::new(
                    Code::BadReply,
                    format!("Error from remote service: {}", chunk["error"]),
                ));
            }
            reply.add(&chunk).inspect(|words| on_words(words));
        }
        reply
            .finish()
            .ok_or_else(|| Error::new(Code::BadReply, "The model's stream ended before its answer did."))
    }

    /// `values` already include the connector's own.
    pub(super) async fn fetch(&self, action: &Action, values: &Values) -> Result<Value> {
        self.read_json(self.send(action, values, self.body(action, values)?).await?).await
    }

    fn body(&self, action: &Action, values: &Values) -> Result<String> {
        let body = match &action.request_body {
            Some(template) => values.body(template)?,
            None => values.get("http_body").unwrap_or_default().to_owned(),
        };
        process(body, values, "input_processors")
    }

    pub(super) fn config(&self) -> ClientConfig {
        self.connector.client_config.clone().unwrap_or_default()
    }

    fn request(&self, action: &Action, values: &Values, body: String) -> Result<reqwest::Request> {
        let url = values.url(&action.url)?;
        if Values::default()
            .over(&self.connector)
            .url(&action.url)
            .is_ok_and(|own| own.origin() != url.origin())
        {
            return Err(Error::invalid(
                "A call's parameters cannot change the connector's host, which is sent its credentials.",
            ));
        }
        let mut request = reqwest::Request::new(action.method.parse().unwrap_or_default(), url);
        *request.headers_mut() = values.headers(&action.headers, &self.connector, &self.credential)?;
        request.headers_mut().entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        *request.body_mut() = (!body.is_empty()).then(|| body.into());
        if let Some((region, service)) = self.connector.aws_scope(&self.credential)? {
            let [access, secret, token] =
                ["access_key", "secret_key", "session_token"].map(|name| self.credential.get(name).cloned());
            let keys = sigv4::Keys::new(
                access.unwrap_or_default(),
                secret.unwrap_or_default(),
                token,
                None,
                "masthand",
            );
            sigv4::sign(&mut request, keys, region, service)
                .map_err(|error| Error::invalid(format!("Cannot sign the request: {error}")))?;
        }
        Ok(request)
    }

    /// Resolves with a response whose status is a success.
    async fn send(&self, action: &Action, values: &Values, body: String) -> Result<reqwest::Response> {
        let (config, started, mut retries) = (self.config(), Instant::now(), 0);
        loop {
            let request = self.request(action, values, body.clone())?;
            let error = match self.egress.client(request.url(), &config)?.execute(request).await {
                Ok(response) if response.status().is_success() => return Ok(response),
                Ok(response) => {
                    let status = Some(response.status())
                        .filter(|status| status.as_u16() >= 400)
                        .unwrap_or(StatusCode::BAD_GATEWAY);
                    let said: String =
                        self.read(response).await.unwrap_or_default().chars().take(2000).collect();
                    Error::relayed(status, format!("Error from remote service: {said}"))
                }
                Err(error) => unreachable_service(&error.without_url()),
            };
            let pause = backoff(&config, retries);
            let passing = error.status == StatusCode::TOO_MANY_REQUESTS || error.status.is_server_error();
            if !passing
                || i64::from(retries) == config.max_retry_times
                || (started.elapsed() + pause).as_secs() >= config.retry_timeout_seconds
            {
                return Err(error);
            }
            tokio::time::sleep(pause).await;
            retries += 1;
        }
    }

    async fn read(&self, response: reqwest::Response) -> Result<String> {
        let body = Limited::new(reqwest::Body::from(response), limits::get().reply_size).collect().await;
        Ok(self.redact(
            String::from_utf8_lossy(&body.map_err(|error| unreachable_service(&*error))?.to_bytes())
                .into_owned(),
        ))
    }

    async fn read_json(&self, response: reqwest::Response) -> Result<Value> {
        match self.read(response).await? {
            text if text.trim().is_empty() => {
                Err(Error::new(Code::BadReply, "Remote service returned empty response body"))
            }
            text => Ok(serde_json::from_str(&text).unwrap_or(text.into())),
        }
    }

    /// Services quote a key that they refuse. A short value is a stand-in, and would match ordinary words.
    pub(super) fn redact(&self, text: String) -> String {
        let secrets = self.credential.iter().filter(|(name, value)| {
            value.trim().len() >= 8 && !["region", "service_name"].contains(&name.as_str())
        });
        secrets.fold(text, |text, (_, secret)| text.replace(secret.trim(), "[redacted]"))
    }
}

/// A refusal of the egress's keeps its own words.
pub(super) fn unreachable_service(error: &(dyn std::error::Error + 'static)) -> Error {
    let causes: Vec<_> = std::iter::successors(Some(error), |error| error.source()).collect();
    causes.iter().find_map(|cause| cause.downcast_ref::<Error>().cloned()).unwrap_or_else(|| {
        Error::new(
            Code::RemoteUnreachable,
            format!("Error communicating with remote model: {}", causes[causes.len() - 1]),
        )
    })
}

fn backoff(config: &ClientConfig, retries: u32) -> Duration {
    let base = Duration::from_millis(config.retry_backoff_millis);
    let (grown, chance) =
        (base.saturating_mul(1 << retries.min(16)), (RandomState::new().hash_one(0) % 1000) as f64 / 1000.0);
    match config.retry_backoff_policy.as_str() {
        "exponential_equal_jitter" => grown.mul_f64(0.5 + chance / 2.0),
        "exponential_full_jitter" => grown.mul_f64(chance),
        _ => base,
    }
}

fn process(text: String, values: &Values, chain: &str) -> Result<String> {
    let Some(settings) = values.get(chain) else { return Ok(text) };
    let failed = |why: String| Error::bad_parameter(chain, settings, why);
    let settings = serde_json::from_str(settings).map_err(|error| failed(error.to_string()))?;
    Chain::parse(&settings).map_err(failed)?.run(text).map_err(|why| failed(why.to_owned()))
}

fn as_map(mut reply: Value, values: &Values) -> Result<Value> {
    if let Some(source) = values.get("response_filter") {
        let path: JsonPath =
            source.parse().map_err(|why| Error::bad_parameter("response_filter", source, why))?;
        reply = path.select(&reply).map(|part| part.to_value()).unwrap_or(reply.clone());
    }
    if values.get("output_processors").is_some() {
        let text = process(crate::expr::json::to_text(&reply), values, "output_processors")?;
        reply = serde_json::from_str::<Vec<Value>>(&text).map_or(text.into(), Value::from);
    }
    let inside =
        reply.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok()).filter(Value::is_object);
    Ok(if reply.is_object() { reply } else { inside.unwrap_or_else(|| json!({"response": reply})) })
}
